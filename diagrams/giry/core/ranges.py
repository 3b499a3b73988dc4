"""Quick, sound bounds on an expression, from the types of its symbols.

They give computed wires their types and discharge the requirements that are plain to see. They speak only of
points where the expression is defined.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from giry.core import rationals
from giry.core.expr import FALSE, Constant, Expr, Num, Symbol, num, subterms
from giry.core.types import ANY, BIT, Finite, Interval, Product, Refined, Type
from giry.core.values import Value

Bound = Fraction | float  # a float is infinite
_LONGEST_BOUND = 2000  # bits; a longer bound is given up, so that long chains stay cheap


class Range(NamedTuple):
    lo: Bound = -math.inf
    hi: Bound = math.inf
    open_lo: bool = True
    open_hi: bool = True
    integer: bool = False

    @property
    def positive(self) -> bool:
        return self.lo > 0 or (self.lo == 0 and self.open_lo)

    def negated(self) -> Range:
        return Range(-self.hi, -self.lo, self.open_hi, self.open_lo, self.integer)

    def to_type(self) -> Interval:
        lo, open_lo = _lower_bound(self)
        hi, open_hi = _lower_bound(self.negated())
        return Interval(lo, None if hi is None else num(-hi.value), self.integer, open_lo, open_hi)


_0, _1 = Fraction(0), Fraction(1)
_EVERYTHING = Range()
_POSITIVE = Range(_0)
_NOT_NEGATIVE = Range(_0, open_lo=False)
_FIXED = {
    "pi": Range(Fraction(314, 100), Fraction(315, 100)),
    "sin": Range(-_1, _1, False, False),
    "cos": Range(-_1, _1, False, False),
    "sigmoid": Range(_0, _1),
    "beta": _POSITIVE,
}
_CONDITIONS = {"eq", "lt", "le", "not", "and", "or"}


def type_of(value: Value) -> Type:
    """The narrowest type that is plain to see."""
    if isinstance(value, tuple):
        return Product(tuple(map(type_of, value)))
    if value.known_type is None:
        for node in subterms(value, skip=lambda node: node.known_type is not None):
            node.known_type = _infer(node)
    return value.known_type or ANY


def range_of(expr: Expr) -> Range:
    if isinstance(expr, Num):
        return Range(expr.value, expr.value, False, False, expr.value.denominator == 1)
    return range_of_type(type_of(expr))


def range_of_type(type: Type) -> Range:
    match type:
        case Interval(lo, hi, integer, open_lo, open_hi):
            low, high = Range() if lo is None else range_of(lo), Range() if hi is None else range_of(hi)
            return Range(low.lo, high.hi, open_lo or low.open_lo, open_hi or high.open_hi, integer)
        case Finite(values) if is_numeric(type):
            return _hull([range_of(value) for value in values])
        case Refined(base):
            return range_of_type(base)
    return Range()


def is_numeric(type: Type) -> bool:
    if isinstance(type, Refined):
        return is_numeric(type.base)
    return isinstance(type, Interval) or (isinstance(type, Finite) and all(v.op == "num" for v in type.values))


def is_discrete(type: Type) -> bool:
    """Whether a scalar type is countable."""
    if isinstance(type, Refined):
        return is_discrete(type.base)
    return isinstance(type, Finite) or (isinstance(type, Interval) and type.integer)


def join_scalars(types: Sequence[Type]) -> Type | None:
    """The narrowest scalar type that contains all of these, if there is one."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    if all(isinstance(type, Finite) for type in distinct):
        return Finite(tuple(dict.fromkeys(v for type in distinct if isinstance(type, Finite) for v in type.values)))
    return _hull([range_of_type(type) for type in distinct]).to_type() if all(map(is_numeric, distinct)) else None


def evident(condition: Expr) -> bool:
    """Whether the types show that the condition holds. False means only that they don't."""
    match condition.op, condition.args:
        case "num", _:
            return condition is not FALSE
        case "and", _:
            return all(evident(part) for part in conjuncts(condition))
        case "or", (left, right):
            return evident(left) or evident(right)
        case "lt" | "le", (left, right):
            return _below(left, right, strictly=condition.op == "lt")
        case "eq", (left, right):
            return right.op == "floor" and right.args[0] is left and range_of(left).integer
        case "not", (inner,) if inner.op == "eq":
            return _below(*inner.args, strictly=True) or _below(*inner.args[::-1], strictly=True)
    return False


def conjuncts(condition: Expr) -> list[Expr]:
    parts, stack = [], [condition]
    while stack:
        node = stack.pop()
        if node.op == "and":
            stack += node.args[::-1]
        else:
            parts.append(node)
    return parts


def _below(left: Expr, right: Expr, *, strictly: bool, depth: int = 4) -> bool:
    if left is right:
        return not strictly
    small, large = range_of(left), range_of(right)
    if small.hi < large.lo or (small.hi == large.lo and (not strictly or small.open_hi or large.open_lo)):
        return True
    if depth == 0:
        return False
    # A bound that is itself an expression, as in `0..n`, says more than its range does.
    upper, lower = type_of(left), type_of(right)
    through = []
    if isinstance(upper, Interval) and upper.hi is not None and upper.hi.op != "num":
        through.append((upper.hi, right, upper.open_hi))
    if isinstance(lower, Interval) and lower.lo is not None and lower.lo.op != "num":
        through.append((left, lower.lo, lower.open_lo))
    return any(_below(a, b, strictly=strictly and not gap, depth=depth - 1) for a, b, gap in through)


def _infer(node: Expr) -> Type:
    if isinstance(node, Symbol):
        return node.type
    if isinstance(node, Constant):
        return Finite((node,))
    if node.op in _CONDITIONS:
        return BIT
    if node.op in ("if", "case", "require"):
        return join_scalars([type_of(arg) for arg in node.args[1:]]) or ANY
    return (_FIXED.get(node.op) or _range(node, *[range_of(arg) for arg in node.args[:2]])).to_type()


def _range(node: Expr, x: Range = _EVERYTHING, y: Range = _EVERYTHING) -> Range:
    match node.op:
        case "add":
            return _sum(x, y)
        case "sub":
            gap = _sum(x, y.negated())
            if gap.lo < 0 and _below(node.args[1], node.args[0], strictly=False):
                return gap._replace(lo=_0, open_lo=_below(node.args[1], node.args[0], strictly=True))
            return gap
        case "mul":
            return _power(x, 2) if node.args[0] is node.args[1] else _product(x, y)
        case "div":
            return _product(x, _reciprocal(y))
        case "pow" if y.lo == y.hi and y.integer:
            return _power(x, int(y.lo))
        case "pow" | "sqrt" if x.lo >= 0 or node.op == "sqrt":
            within_one = x.hi <= 1 and (node.op == "sqrt" or y.lo >= 0)
            whole = node.op == "pow" and x.integer and y.integer and y.lo >= 0
            return Range(_0, _1 if within_one else math.inf, x.positive, not within_one, whole)
        case "exp":
            return (
                Range(_1, open_lo=x.positive) if x.lo >= 0 else Range(_0, _1, True, False) if x.hi <= 0 else _POSITIVE
            )
        case "log" if x.lo >= 1:
            return Range(_0, open_lo=x.lo > 1 or x.open_lo)
        case "log" if x.hi <= 1:
            return Range(hi=_0, open_hi=x.hi < 1 or x.open_hi)
        case "abs":
            return _magnitude(x)
        case "floor":
            lo, hi = (end if isinstance(end, float) else Fraction(math.floor(end)) for end in (x.lo, x.hi))
            return Range(lo, hi, False, False, True)
        case "gamma" if x.positive:
            return _POSITIVE
        case "factorial":
            return Range(_1, open_lo=False, integer=True) if x.integer else _POSITIVE
        case "choose":
            return _NOT_NEGATIVE._replace(integer=x.integer and y.integer)
        case "max":
            return _maximum(x, y)
        case "min":
            return _maximum(x.negated(), y.negated()).negated()
        case "lookup":
            return Range(node.data.extremes[0], node.data.extremes[1], False, False, node.data.denominator == 1)
        case "mass" if not node.data.signed:
            return _NOT_NEGATIVE
    return Range()


def _sum(x: Range, y: Range) -> Range:
    lo, hi = (a if isinstance(a, float) else b if isinstance(b, float) else a + b for a, b in zip(x[:2], y[:2]))
    return Range(lo, hi, x.open_lo or y.open_lo, x.open_hi or y.open_hi, x.integer and y.integer)


def _product(x: Range, y: Range) -> Range:
    corners = []
    for a, open_a in ((x.lo, x.open_lo), (x.hi, x.open_hi)):
        for b, open_b in ((y.lo, y.open_lo), (y.hi, y.open_hi)):
            if a == 0 or b == 0:
                corner: Bound = _0
            elif isinstance(a, float) or isinstance(b, float):
                corner = math.inf if (a > 0) == (b > 0) else -math.inf
            else:
                corner = a * b
            unreached = (open_a or open_b) and not ((a == 0 and not open_a) or (b == 0 and not open_b))
            corners.append(Range(corner, corner, unreached, unreached, x.integer and y.integer))
    return _hull(corners)


def _reciprocal(x: Range) -> Range:
    if x.lo < 0:
        return _reciprocal(x.negated()).negated() if x.hi <= 0 else Range()
    lo, hi = (math.inf if end == 0 else _0 if isinstance(end, float) else 1 / end for end in (x.hi, x.lo))
    return Range(lo, hi, x.open_hi, x.open_lo) if x.hi > 0 else Range()


def _magnitude(x: Range) -> Range:
    if x.lo >= 0 or x.hi <= 0:
        return x if x.lo >= 0 else x.negated()
    return _hull([x, x.negated()])._replace(lo=_0, open_lo=False)


def _power(x: Range, exponent: int) -> Range:
    if exponent < 0:
        return _reciprocal(_power(x, -exponent))
    base = x if exponent % 2 else _magnitude(x)
    if exponent == 0 or exponent > 64:
        return Range(_0, open_lo=base.positive, integer=x.integer) if base.lo >= 0 else Range(integer=x.integer)
    return base._replace(lo=base.lo**exponent, hi=base.hi**exponent)


def _maximum(x: Range, y: Range) -> Range:
    lo, open_lo = max((x.lo, x.open_lo), (y.lo, y.open_lo))
    return _hull([x, y])._replace(lo=lo, open_lo=open_lo)


def _hull(ranges: Sequence[Range]) -> Range:
    lo, open_lo = min((r.lo, r.open_lo) for r in ranges)
    hi, closed_hi = max((r.hi, not r.open_hi) for r in ranges)
    return Range(lo, hi, open_lo, not closed_hi, all(r.integer for r in ranges))


def _lower_bound(bounds: Range) -> tuple[Num | None, bool]:
    lo, is_open = bounds.lo, bounds.open_lo
    if not isinstance(lo, float) and rationals.bits(lo) > _LONGEST_BOUND:
        lo, is_open = (_0, True) if lo > 0 else (-math.inf, True)
    if isinstance(lo, float):
        return None, False
    if bounds.integer:
        return num(math.floor(lo) + 1 if is_open else math.ceil(lo)), False
    return num(lo), is_open
