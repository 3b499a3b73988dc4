"""What is integrated: wires with their ranges, and weights that multiply."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from giry.core.expr import FALSE, ONE, Expr, Symbol, all_of, le, lt, negate, substitute
from giry.core.membership import count_values
from giry.core.ranges import is_discrete, range_of_type
from giry.core.types import Finite, Interval
from giry.semantics.grid.terms import free

_MOST_LISTED = 400


class Wire(NamedTuple):
    """A variable of integration. Its bounds may mention older wires, and a missing one is infinite."""

    symbol: Symbol
    lo: Expr | None = None
    hi: Expr | None = None

    @staticmethod
    def of(symbol: Symbol) -> Wire:
        type = symbol.type
        return Wire(symbol, type.lo, type.hi) if isinstance(type, Interval) else Wire(symbol)

    @property
    def is_real(self) -> bool:
        return not is_discrete(self.symbol.type)

    @property
    def is_listed(self) -> bool:
        """Whether it has so few values that all of them are simply tried."""
        count = count_values(self.symbol.type)
        return isinstance(self.symbol.type, Finite) or (count is not None and count <= _MOST_LISTED)

    @property
    def bounds(self) -> list[Expr]:
        return [bound for bound in (self.lo, self.hi) if bound is not None]

    @property
    def limiters(self) -> frozenset[Symbol]:
        return frozenset().union(*map(free, self.bounds))

    def holds(self, value: Expr) -> Expr:
        below = lt if self.is_real else le
        return all_of([*([below(self.lo, value)] if self.lo else []), *([below(value, self.hi)] if self.hi else [])])

    def loosened(self) -> tuple[Wire, Expr]:
        """The wire with constant bounds, and the weight that makes up for it."""
        if not self.limiters:
            return self, ONE
        hull = range_of_type(self.symbol.type).to_type()
        return Wire(self.symbol, hull.lo, hull.hi), self.holds(self.symbol)


@dataclass(frozen=True, eq=False)
class Integrand:
    """The measure on `outputs` that is got by integrating the product of the weights, and of `signed`, over the wires.

    `dense` says of each value that was observed whether a density was taken there, and not a probability.
    """

    wires: tuple[Wire, ...] = ()
    weights: tuple[Expr, ...] = ()
    outputs: tuple[Expr, ...] = ()
    signed: Expr = ONE
    dense: tuple[bool, ...] = ()

    def weighed(self, *weights: Expr) -> Integrand:
        return replace(self, weights=(*self.weights, *(weight for weight in weights if weight is not ONE)))

    def by_sign(self) -> list[tuple[int, Integrand]]:
        """The positive and the negative part, each with its sign."""
        if self.signed is ONE:
            return [(1, self)]
        # What has no value in floats goes with the negative part, so that it is not taken for 0.
        parts = ((1, lt(0, self.signed)), (-1, negate(le(0, self.signed))))
        unsigned = replace(self, signed=ONE)
        return [(sign, unsigned.weighed(test, self.signed)) for sign, test in parts if test is not FALSE]

    def exprs(self) -> list[Expr]:
        return [*self.weights, *self.outputs, self.signed, *(bound for wire in self.wires for bound in wire.bounds)]

    def fixed(self, values: Mapping[Symbol, Expr]) -> Integrand:
        """With these values in place of some wires, whose own bounds are dropped."""
        wires, weights = [], list(self.weights)
        for wire in self.wires:
            if wire.symbol not in values:
                kept, weight = (wire, ONE) if wire.limiters.isdisjoint(values) else wire.loosened()
                wires.append(kept)
                weights += [] if weight is ONE else [weight]

        def put(expr: Expr) -> Expr:
            return expr if free(expr).isdisjoint(values) else substitute(expr, values)

        outputs = tuple(map(put, self.outputs))
        return Integrand(tuple(wires), tuple(map(put, weights)), outputs, put(self.signed), self.dense)
