"""The weights in tables: fractions, balls around irrational numbers, and rational functions of real params."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq, fmpq_mpoly_ctx

from giry.core.errors import Declined
from giry.core.expr import FALSE, TRUE, Expr, Num, Symbol, fold, lt, num, substitute
from giry.core.limits import NUMBER_BITS, bulk_allocation, tick
from giry.core.printing import show_number
from giry.core.types import REAL
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular

Number: TypeAlias = Any
"""An `fmpq`, an `arb` or a `Ratio`. Balls and ratios never meet."""

_PRECISION = 192
_FIELD = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_ON_BALLS: dict[str, Callable[..., arb]] = {
    **{
        name: getattr(arb, name) for name in ("pi", "exp", "log", "sqrt", "sin", "cos", "gamma", "lgamma", "min", "max")
    },
    "abs": abs,
    "pow": operator.pow,
    "floor": arb.floor,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "factorial": lambda n: (n + 1).gamma(),
    "beta": lambda a, b: a.gamma() * b.gamma() / (a + b).gamma(),
    "choose": lambda n, k: (
        (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()
        if k > -1 and k < n + 1
        else arb(0 if k <= -1 or k >= n + 1 else math.nan)
    ),
}
_COMPARISONS = {"lt": (operator.lt, operator.ge), "le": (operator.le, operator.gt), "eq": (operator.eq, operator.ne)}
_LONGEST_FRACTION = 400  # bits
_HIGHEST_DEGREE = 5_000


@contextmanager
def working() -> Iterator[None]:
    """The setting in which finite programs are tabulated."""
    try:
        with ctx.workprec(_PRECISION), bulk_allocation():
            yield
    except RecursionError:
        raise Declined("The boxes are nested too deeply to tabulate.") from None


class Numbers:
    """Reads expressions as numbers. Only the `indeterminates` may occur in them.

    The `obligations` are conditions on these that must hold for all of their values if the numbers are to be right.
    """

    def __init__(self, indeterminates: Sequence[Symbol] = ()) -> None:
        self.indeterminates = indeterminates
        self.obligations: dict[Expr, None] = {}
        self.ring = fmpq_mpoly_ctx.get(("x", len(indeterminates)))
        one = self.ring.constant(1)
        self.known: dict[Expr, Number] = {x: Ratio(gen, one) for x, gen in zip(indeterminates, self.ring.gens())}

    def of(self, expr: Expr) -> Number:
        return fold(expr, self._visit, self.known)

    def at(self, expr: Expr, point: Mapping[Expr, Expr], roughly: bool) -> Number:
        """The weight at a point. Working on numbers is far quicker than substituting, but knows fewer exact values."""
        with suppress(NotTabular):
            values = {symbol: arb(self.of(value)) if roughly else self.of(value) for symbol, value in point.items()}
            number = fold(expr, self._visit, values)
            if not isinstance(number, arb) or (roughly and not is_doubtful(number)):
                return number
        return self.weight(substitute(expr, point))

    def weight(self, expr: Expr) -> Number:
        """A number of which it is known whether it is 0."""
        number = self.of(expr)
        if is_doubtful(number):
            raise NotTabular
        return number

    def as_value(self, number: Number) -> Expr:
        """A constant, or else a symbol that stands for the number."""
        if isinstance(number, fmpq):
            return num(to_fraction(number))
        symbol = Symbol(shown(number) if isinstance(number, arb) else "mass", REAL)
        self.known[symbol] = number
        return symbol

    def settled(self, expr: Expr) -> Expr:
        """A comparison or `floor` as a constant, if the numbers decide it."""
        if expr.op != "floor" and expr.op not in _COMPARISONS:
            return expr
        try:
            operands = [self.of(arg) for arg in expr.args]
        except NotTabular:
            return expr
        difference = simplest(operands[0] - operands[1] if expr.op in _COMPARISONS else operands[0])
        if isinstance(difference, Ratio):
            return expr
        if expr.op == "floor":
            whole = arb(difference).floor().unique_fmpz()
            return expr if whole is None else num(int(whole))
        holds, fails = _COMPARISONS[expr.op]
        return TRUE if holds(difference, 0) else FALSE if fails(difference, 0) else expr

    def _visit(self, node: Expr, args: Sequence[Number]) -> Number:
        if node in self.known:
            return self.known[node]
        if isinstance(node, Num):
            return fmpq(*node.value.as_integer_ratio())
        try:
            if node.op in _FIELD:
                result = _FIELD[node.op](*args)
            elif node.op == "pow" and _is_whole(args[1]) and bits(args[0]) * abs(args[1]) <= NUMBER_BITS:
                result = args[0] ** int(args[1])
            elif node.op == "choose" and _is_whole(args[0]) and _is_whole(args[1]) and min(args) >= 0:
                result = fmpq(math.comb(int(args[0]), int(args[1])))
            elif node.op == "choose" and isinstance(args[0], Ratio) and _is_whole(args[1]) and args[1] >= 0:
                self.obligations[lt(int(args[1]) - 1, self.as_value(args[0]))] = None
                result = math.prod([(args[0] - i) / (i + 1) for i in range(int(args[1]))], start=fmpq(1))
            elif node.op in _ON_BALLS and not self.indeterminates:
                result = _ON_BALLS[node.op](*map(arb, args))
            else:
                raise NotTabular
        except ZeroDivisionError:
            raise NotTabular from None
        if isinstance(result, arb) and not result.is_finite():
            raise NotTabular
        return simplest(result)


def product(powers: Sequence[tuple[Number, int]], most_bits: float) -> Number:
    """Multiplied in pairs, to keep the fractions short. If the result would be too long, it is a ball."""
    has_params = any(isinstance(base, Ratio) for base, _ in powers)
    if not has_params and sum(bits(base) * exponent for base, exponent in powers) > most_bits:
        powers = [(arb(base), exponent) for base, exponent in powers]
    level = [base**exponent for base, exponent in powers] or [fmpq(1)]
    while len(level) > 1:
        tick()
        level = [*map(operator.mul, level[::2], level[1::2]), *level[len(level) // 2 * 2 :]]
    return level[0]


def _is_whole(number: Number) -> bool:
    return isinstance(number, fmpq) and number.q == 1 and abs(number) <= _HIGHEST_DEGREE


def simplest(number: Number) -> Number:
    if isinstance(number, Ratio) and (constant := number.constant()) is not None:
        return constant
    return number


def is_zero(number: Number) -> bool:
    return bool(number == 0)


def is_doubtful(number: Number) -> bool:
    """Whether this is a ball that holds both 0 and other numbers."""
    return isinstance(number, arb) and number.contains(0) and not number.is_zero()


def bits(number: Number) -> int:
    return number.height_bits() - 1 if isinstance(number, fmpq) else 0


def to_fraction(number: fmpq) -> Fraction:
    return Fraction(int(number.p), int(number.q))


def shown(number: Number, in_full: bool = False) -> str:
    """A fraction if it is short or wanted in full, and otherwise a rounded decimal."""
    if isinstance(number, fmpq) and (in_full or bits(number) <= _LONGEST_FRACTION):
        return show_number(to_fraction(number))
    text = arb(number).str(30, radius=False) if in_full else arb(number).mid().str(12, radius=False)
    mantissa, mark, exponent = text.partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + mark + exponent.lstrip("+")
