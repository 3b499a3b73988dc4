"""Which values lie in a type, and how types compare."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from giry.core.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Expr,
    Num,
    Symbol,
    all_of,
    any_of,
    case,
    eq,
    floor,
    le,
    lt,
    num,
    substitute,
)
from giry.core.ranges import conjuncts, evident, is_numeric, join_scalars, range_of_type, type_of
from giry.core.types import (
    ANY,
    POS,
    REAL,
    Counts,
    Finite,
    Interval,
    PosDef,
    Product,
    Refined,
    Simplex,
    Type,
    item_types,
)
from giry.core.values import Matrix, Value, bind, equal, inverse, leaves, minors, quadratic_form

_LISTABLE = 4096


def coordinates(type: Type, name: str, is_param: bool = False) -> Value:
    """A value that ranges over the whole type as its fresh symbols range over theirs.

    Each symbol stands bare at some leaf. Bounds are triangular, so the symbols serve as variables of integration:
    Simplex(3) gives `[x0, x1, 1 - x0 - x1]` with x0 in [0, 1] and x1 in [0, 1 - x0].
    """
    match type:
        case Product(items):
            return tuple(coordinates(item, f"{name}[{i}]", is_param) for i, item in enumerate(items))
        case Simplex(size):
            return _shares(ONE, size, False, name, is_param)
        case Counts(whole, size):
            return _shares(whole, size, True, name, is_param)
        case PosDef(size):
            return _positive_definite(size, name, is_param)
        case Refined(base, pattern, condition):
            value = coordinates(base, name, is_param)
            holds = substitute(condition, bind(pattern, value))
            for leaf in leaves(value):
                if isinstance(leaf, Symbol):
                    leaf.where = all_of([leaf.where, holds])
            return value
    return Symbol(name, type, is_param)


def _shares(whole: Expr, size: int, integer: bool, name: str, is_param: bool) -> Value:
    shares, left = [], whole
    for i in range(size - 1):
        shares.append(Symbol(f"{name}[{i}]", Interval(ZERO, left, integer), is_param))
        left -= shares[-1]
    return (*shares, left)


def _positive_definite(size: int, name: str, is_param: bool) -> Matrix:
    matrix: Matrix = ()
    for i in range(size):
        row = [Symbol(f"{name}[{i}][{j}]", REAL, is_param) for j in range(i)]
        # The new diagonal entry must exceed this for the Schur complement to be positive.
        least = Interval(quadratic_form(inverse(matrix), row), open_lo=True) if i else POS
        corner = Symbol(f"{name}[{i}][{i}]", least, is_param)
        if i:
            corner.known_type = POS
        matrix = (*((*old, new) for old, new in zip(matrix, row)), (*row, corner))
    return matrix


def member(value: Value, type: Type) -> Expr:
    """The condition that the value lies in the type, less the parts that are plain to see."""
    if type == ANY:
        return TRUE
    if isinstance(type, Refined):
        inside = member(value, type.base)
        return inside if inside is FALSE else all_of([inside, substitute(type.condition, bind(type.pattern, value))])
    items = item_types(type)
    if not isinstance(value, tuple):
        return FALSE if items is not None else _member_of_scalar_type(value, type)
    if items is None or len(items) != len(value):
        return FALSE
    parts = [member(item, item_type) for item, item_type in zip(value, items)]
    if FALSE in parts:
        return FALSE
    if isinstance(type, Simplex | Counts):
        left = ONE if isinstance(type, Simplex) else type.total
        for share in leaves(value)[:-1]:
            left -= share
        parts = [member(item, replace(items[0], hi=None)) for item in value]  # type: ignore[call-arg]
        parts.append(eq(leaves(value)[-1], left))
    if isinstance(type, PosDef):
        matrix = tuple(tuple(leaves(row)) for row in value)
        minor = minors(matrix)
        parts.append(equal(matrix, tuple(zip(*matrix))))
        parts += [lt(0, minor(tuple(range(k)), tuple(range(k)))) for k in range(2, type.size + 1)]
    return _unless_evident(all_of(parts))


def _member_of_scalar_type(value: Expr, type: Type) -> Expr:
    own = type_of(value)
    if own in (type, ANY):
        return TRUE
    if isinstance(type, Finite):
        listed = list_values(own)
        if listed is not None and (type.members.issuperset(listed) or type.members.isdisjoint(listed)):
            return TRUE if type.members.issuperset(listed) else FALSE
        if listed is None and not is_numeric(own):
            return FALSE
        return any_of(eq(value, option) for option in type.values if listed is not None or option.op == "num")
    if not isinstance(type, Interval):
        return FALSE
    if not is_numeric(own):
        if not isinstance(own, Finite):
            return FALSE
        return case(value, {v: member(v, type) if v.op == "num" else FALSE for v in own.values})
    parts = [eq(value, floor(value))] if type.integer else []
    if type.lo is not None:
        parts.append((lt if type.open_lo else le)(type.lo, value))
    if type.hi is not None:
        parts.append((lt if type.open_hi else le)(value, type.hi))
    return _unless_evident(all_of(parts))


def _unless_evident(condition: Expr) -> Expr:
    return all_of(part for part in conjuncts(condition) if not evident(part))


def count_values(type: Type) -> int | None:
    """How many values a type has, or at most has under a `where`. None if they cannot be listed."""
    match type:
        case Finite(values):
            return len(values)
        case Interval(Num() as lo, Num() as hi, True):
            return max(0, math.floor(hi.value) - math.ceil(lo.value) + 1)
        case Counts(Num() as whole, size):
            return math.comb(int(whole.value) + size - 1, size - 1)
        case Product(items):
            counts = [count_values(item) for item in items]
            return None if None in counts else math.prod(count or 0 for count in counts)
        case Refined(base):
            return count_values(base)
    return None


def list_values(type: Type, most: int = _LISTABLE) -> list[Value] | None:
    """All values of a type in their order, if there are few enough."""
    count = count_values(type)
    return None if count is None or count > most else list(_each_value(type))


def _each_value(type: Type) -> Iterator[Value]:
    match type:
        case Finite(values):
            yield from values
        case Interval(Num() as lo, Num() as hi):
            yield from map(num, range(math.ceil(lo.value), math.floor(hi.value) + 1))
        case Counts(Num() as whole, size):
            slots = int(whole.value) + size - 1
            for bars in itertools.combinations(range(slots), size - 1):
                yield tuple(num(right - left - 1) for left, right in itertools.pairwise((-1, *bars, slots)))
        case Product(items):
            yield from itertools.product(*map(_each_value, items))
        case Refined(base):
            yield from (value for value in _each_value(base) if member(value, type) is not FALSE)


def contains(outer: Type, inner: Type) -> bool:
    """Whether a wire of the inner type may feed an input of the outer one."""
    if outer in (inner, ANY):
        return True
    if isinstance(inner, Refined) and contains(outer, inner.base):
        return True
    items = item_types(inner)
    if isinstance(outer, Product) and items is not None:
        return len(items) == len(outer.items) and all(map(contains, outer.items, items))
    if isinstance(outer, Interval) and isinstance(inner, Interval):
        return member(Symbol("x", inner), outer) is TRUE
    listed = list_values(inner)
    return listed is not None and all(member(value, outer) is TRUE for value in listed)


def same_type(left: Type, right: Type) -> bool:
    return contains(left, right) and contains(right, left)


def join(types: Sequence[Type]) -> Type | None:
    """A narrow type that contains all of these, if there is one."""
    distinct = list(dict.fromkeys(types))
    widest = distinct[0]
    for type in distinct[1:]:
        widest = type if contains(type, widest) else widest
    if all(contains(widest, type) for type in distinct):
        return widest
    rows = [items for items in map(item_types, distinct) if items is not None]
    if not rows:
        return join_scalars(distinct)
    if len(rows) != len(distinct) or len(set(map(len, rows))) != 1:
        return None
    items = [join(column) for column in zip(*rows)]
    return None if None in items else Product(tuple(item for item in items if item is not None))


def meet(left: Type, right: Type) -> Type | None:
    """The type of a wire that feeds inputs of both types, if there is one."""
    if contains(right, left) or contains(left, right):
        return left if contains(right, left) else right
    if isinstance(left, Product) and isinstance(right, Product) and len(left.items) == len(right.items):
        items = list(map(meet, left.items, right.items))
        return None if None in items else Product(tuple(item for item in items if item is not None))
    for few, other in ((left, right), (right, left)):
        if (listed := list_values(few)) is not None and item_types(few) is None:
            common = leaves(tuple(value for value in listed if member(value, other) is TRUE))
            return Finite(tuple(common)) if common else None
    if isinstance(left, Interval) and isinstance(right, Interval):
        a, b = range_of_type(left), range_of_type(right)
        low = left if (a.lo, a.open_lo) >= (b.lo, b.open_lo) else right
        high = left if (a.hi, not a.open_hi) <= (b.hi, not b.open_hi) else right
        overlap = Interval(low.lo, high.hi, a.integer or b.integer, low.open_lo, high.open_hi)
        both = range_of_type(overlap).to_type()
        if max(a.lo, b.lo) < min(a.hi, b.hi) and contains(left, both) and contains(right, both):
            return both
    return None


def substitute_type(type: Type, replacements: Mapping[Any, Expr]) -> Type:
    """Replace the symbols in a type's bounds and conditions."""
    match type:
        case Interval(lo, hi) if (lo and lo.op != "num") or (hi and hi.op != "num"):
            return replace(type, lo=lo and substitute(lo, replacements), hi=hi and substitute(hi, replacements))
        case Counts(whole):
            return replace(type, total=substitute(whole, replacements))
        case Product(items):
            return replace(type, items=tuple(substitute_type(item, replacements) for item in items))
        case Refined(base, _, condition):
            base, condition = substitute_type(base, replacements), substitute(condition, replacements)
            return replace(type, base=base, condition=condition)
    return type


def exprs_in(type: Type) -> list[Expr]:
    """The bounds and conditions of a type."""
    match type:
        case Interval(lo, hi):
            return [bound for bound in (lo, hi) if bound is not None]
        case Counts(whole):
            return [whole]
        case Product(items):
            return [expr for item in dict.fromkeys(items) for expr in exprs_in(item)]
        case Refined(base, _, condition):
            return [*exprs_in(base), condition]
    return []
