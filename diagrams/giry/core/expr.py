"""Scalar expressions: immutable and shared, so `is` compares them and hashing takes constant time.

Tuples and matrices are Python tuples of scalars (see `values`). A condition is an expression that is 0 or 1.

    add sub mul div pow           two operands; 0^0 is 1
    exp log abs floor sin cos gamma
    eq lt le not and or if        `and`, `or` and `if` look at later operands only when they must
    case                          (x, *results): `data` maps a constant to the index of its result; the last is the rest
    lookup                        (row,): `data` is a Column
    mass                          (*args): the total mass of the closed Program `data` at these inputs
    require                       (condition, value): `data` is a Fault. No program holds one; see `builder`
    the keys of `DERIVED`         kept whole for stable floats and printing; `definition` spells them out

Whether a value is defined is said by requirements alone. So `0 * x` is 0 even where x has no value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from giry.core import rationals
from giry.core.limits import tick

if TYPE_CHECKING:
    from giry.core.types import Type

T = TypeVar("T")


class Expr:
    """An operation on operands. Build one with `apply`, the operators or the functions below."""

    __slots__ = ("__weakref__", "args", "data", "known_type", "op", "partial")

    def __init__(self, op: str, args: tuple[Expr, ...] = (), data: Any = None) -> None:
        self.op = op
        self.args = args
        self.data = data
        self.partial: bool = op == "require" or True in [arg.partial for arg in args]
        self.known_type: Type | None = None

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, lift(other))

    def __radd__(self, other: Operand) -> Expr:
        return apply("add", lift(other), self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("sub", self, lift(other))

    def __rsub__(self, other: Operand) -> Expr:
        return apply("sub", lift(other), self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, lift(other))

    def __rmul__(self, other: Operand) -> Expr:
        return apply("mul", lift(other), self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, lift(other))

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("div", lift(other), self)

    def __pow__(self, other: Operand) -> Expr:
        return apply("pow", self, lift(other))

    def __rpow__(self, other: Operand) -> Expr:
        return apply("pow", lift(other), self)

    def __neg__(self) -> Expr:
        return apply("mul", MINUS_ONE, self)

    def __repr__(self) -> str:
        from giry.core.printing import show

        return show(self)


class Num(Expr):
    """An exact rational. Build one with `num`."""

    __slots__ = ("value",)

    def __init__(self, value: Fraction) -> None:
        super().__init__("num")
        self.value = value


class Label(Expr):
    """A value such as `ill`. Build one with `label`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        super().__init__("label")
        self.text = text


class Symbol(Expr):
    """A scalar variable, distinct from every other.

    The bounds of its type may mention older symbols, and `serial` sorts by age. `where` is a further condition
    that an input or param meets, from a `where` type.
    """

    __slots__ = ("is_param", "name", "serial", "type", "where")

    def __init__(self, name: str, type: Type, is_param: bool = False) -> None:
        super().__init__("symbol")
        self.name = name
        self.type = type
        self.is_param = is_param
        self.serial = next(_serials)
        self.where: Expr = TRUE


Operand = Expr | int | Fraction
Constant = Num | Label

_serials = count()
_shared: WeakValueDictionary[Any, Any] = WeakValueDictionary()


def num(value: int | Fraction) -> Num:
    key = value.as_integer_ratio()
    found: Num | None = _shared.get(key)
    if found is None:
        found = _shared[key] = Num(value if isinstance(value, Fraction) else Fraction(value))
    return found


def label(text: str) -> Label:
    found: Label | None = _shared.get(text)
    if found is None:
        found = _shared[text] = Label(text)
    return found


def lift(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else num(operand)


ZERO = FALSE = num(0)
ONE = TRUE = num(1)
MINUS_ONE = num(-1)
HALF = num(Fraction(1, 2))
PI = Expr("pi")


class CaseKeys(dict[Expr, int]):
    """The `data` of a `case`. One table is shared by all expressions with the same keys."""

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other


def apply(op: str, *args: Expr, data: Any = None) -> Expr:
    """The operation on these operands, worked out if that gives a constant or one of them."""
    simpler = _simplified(op, args, data)
    if simpler is not None:
        return simpler
    key = (op, args, data)
    found: Expr | None = _shared.get(key)
    if found is None:
        found = _shared[key] = Expr(op, args, data)
    return found


_COMPARISONS = {"lt": operator.lt, "le": operator.le}


def _simplified(op: str, args: tuple[Expr, ...], data: Any) -> Expr | None:
    if not args:
        return None
    first, last = args[0], args[-1]
    if isinstance(first, Num):
        if op in rationals.EXACT and isinstance(last, Num):
            value = rationals.EXACT[op](first.value, last.value)
            return None if value is None else num(value)
        if op == "if":
            return last if first is FALSE else args[1]
        if op in ("and", "or"):
            return first if (first is FALSE) == (op == "and") else last
        if op == "not":
            return TRUE if first is FALSE else FALSE
        if op == "require" and first is not FALSE:
            return last
        if op == "lookup" and first.value.denominator == 1 and 0 <= first.value < len(data):
            return num(data[int(first.value)])
        if op in _COMPARISONS and isinstance(last, Num):
            return TRUE if _COMPARISONS[op](first.value, last.value) else FALSE
    if op == "case":
        return args[1 + data.get(first, len(args) - 2)] if isinstance(first, Constant) else None
    if op == "eq" and isinstance(first, Constant) and isinstance(last, Constant):
        return TRUE if first is last else FALSE
    return _by_identity(op, args)


def _by_identity(op: str, args: tuple[Expr, ...]) -> Expr | None:
    first, last = args[0], args[-1]
    if (op, last) in _RIGHT_UNITS:
        return first
    if (op == "add" and first is ZERO) or (op == "mul" and first is ONE):
        return last
    if first.partial or last.partial:
        return None
    if op == "mul" and (first is ZERO or last is ZERO):
        return ZERO
    if op == "pow" and (first is ONE or last is ZERO):
        return ONE
    if (op == "and" and last is FALSE) or (op == "or" and last is TRUE) or (op == "if" and args[1] is last):
        return last
    if first is last and op in ("eq", "le", "lt", "sub"):
        return TRUE if op in ("eq", "le") else ZERO
    return None


_RIGHT_UNITS = {("add", ZERO), ("sub", ZERO), ("mul", ONE), ("div", ONE), ("pow", ONE), ("and", TRUE), ("or", FALSE)}


def _function(op: str) -> Callable[..., Expr]:
    return lambda *operands: apply(op, *map(lift, operands))


exp, log, sqrt, absolute, floor = map(_function, ["exp", "log", "sqrt", "abs", "floor"])
gamma, factorial, choose, beta, sigmoid = map(_function, ["gamma", "factorial", "choose", "beta", "sigmoid"])
eq, lt, le, negate, if_else = map(_function, ["eq", "lt", "le", "not", "if"])

DERIVED: dict[str, Callable[..., Expr]] = {
    "sqrt": lambda x: x**HALF,
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "factorial": lambda n: gamma(n + 1),
    "lgamma": lambda x: log(gamma(x)),
    "beta": lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
    "choose": lambda n, k: if_else(
        apply("and", lt(-1, k), lt(k, n + 1)), gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)), 0
    ),
    "min": lambda x, y: if_else(le(x, y), x, y),
    "max": lambda x, y: if_else(le(y, x), x, y),
}


def definition(expr: Expr) -> Expr:
    """A derived operation, or a `case`, in terms of the others."""
    if expr.op != "case":
        return DERIVED[expr.op](*expr.args)
    subject, *results = expr.args
    chain = results[-1]
    for key, index in reversed(expr.data.items()):
        chain = if_else(eq(subject, key), results[index], chain)
    return chain


def case(subject: Expr, rows: Mapping[Expr, Expr], rest: Expr | None = None) -> Expr:
    """The result that `rows` gives for the subject. With no `rest`, the last row serves every other value."""
    keys, results = list(rows), list(rows.values())
    if rest is None:
        keys, rest = keys[:-1], results.pop()
    if not subject.partial and all(result is rest for result in results):
        return rest
    table = _shared.setdefault(("keys", *keys), CaseKeys({key: index for index, key in enumerate(keys)}))
    return apply("case", subject, *results, rest, data=table)


def _balanced(op: str, unit: Expr) -> Callable[[Iterable[Expr]], Expr]:
    def combine(operands: Iterable[Expr]) -> Expr:
        level = list(operands) or [unit]
        while len(level) > 1:
            paired = [apply(op, left, right) for left, right in zip(level[::2], level[1::2])]
            level = paired + level[2 * len(paired) :]
        return level[0]

    return combine


total, product = _balanced("add", ZERO), _balanced("mul", ONE)
all_of, any_of = _balanced("and", TRUE), _balanced("or", FALSE)


def subterms(*roots: Expr, skip: Callable[[Expr], bool] | None = None) -> Iterator[Expr]:
    """Each distinct subterm once, operands first. What `skip` accepts is neither entered nor yielded."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen and not (skip and skip(node)):
            seen.add(node)
            if len(seen) % 4096 == 0:
                tick()
            stack.append((node, True))
            stack.extend([(arg, False) for arg in reversed(node.args)])


def fold(root: Expr, visit: Callable[[Expr, Sequence[T]], T], memo: dict[Expr, T] | None = None) -> T:
    """Compute bottom-up without recursion. `memo` holds results that are known, and gains the new ones."""
    results: dict[Expr, T] = {} if memo is None else memo
    stack = [root]
    while stack:
        node = stack.pop()
        if node not in results:
            if waiting := [arg for arg in node.args if arg not in results]:
                stack += (node, *waiting[::-1])
            else:
                results[node] = visit(node, [results[arg] for arg in node.args])
                if not len(results) % 4096:
                    tick()
    return results[root]


def rebuild(node: Expr, args: Sequence[Expr]) -> Expr:
    """The same operation on other operands."""
    operands = tuple(args)
    return node if operands == node.args else apply(node.op, *operands, data=node.data)


def substitute(root: Expr, replacements: Mapping[Any, Expr]) -> Expr:
    """Replace symbols, or any subterms, all at once. Constants in give a constant out, if it is rational."""
    if not root.args:
        return replacements.get(root, root)
    return fold(root, lambda node, args: replacements.get(node) or rebuild(node, args))


def symbols_in(*roots: Expr) -> list[Symbol]:
    """The symbols that occur, each once. Params inside the program of a `mass` are not among them."""
    return [node for node in subterms(*roots) if isinstance(node, Symbol)]


def linear_form(root: Expr) -> dict[Expr, Fraction]:
    """The rational coefficient of each term of a sum, with that of `ONE` as its constant. None of them is 0."""
    form: dict[Expr, Fraction] = {}
    factors = {root: Fraction(1)}
    for node in reversed(list(subterms(root))):
        if not (factor := factors.get(node)):
            continue
        match node.op, node.args:
            case "add" | "sub", (left, right):
                parts = [(left, factor), (right, factor if node.op == "add" else -factor)]
            case ("mul", (Num() as scale, rest)) | ("mul", (rest, Num() as scale)):
                parts = [(rest, factor * scale.value)]
            case "div", (rest, Num() as scale) if scale.value:
                parts = [(rest, factor / scale.value)]
            case "require", (_, rest):
                parts = [(rest, factor)]
            case _:
                term, factor = (ONE, factor * node.value) if isinstance(node, Num) else (node, factor)
                form[term], parts = form.get(term, 0) + factor, []
        for part, share in parts:
            factors[part] = factors.get(part, 0) + share
    return {term: factor for term, factor in form.items() if factor}


def to_float(value: Fraction) -> float:
    """The nearest float, which may be infinite."""
    try:
        return value.numerator / value.denominator
    except OverflowError:
        return math.inf if value > 0 else -math.inf
