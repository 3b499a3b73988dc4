"""An integrand with its plan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from giry.core.expr import Expr, Symbol, apply, exp
from giry.semantics.grid.bodies import Body
from giry.semantics.grid.estimates import Array, Estimate, added
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.landmarks import Landmark
from giry.semantics.grid.planning import plan
from giry.semantics.grid.scopes import Scope
from giry.semantics.grid.terms import by_age, free


class Integral:
    """The mass of an integrand without its signed factor, and the means and spreads of some statistics."""

    def __init__(self, integrand: Integrand, statistics: Sequence[Expr] = ()) -> None:
        self.integrand, self.statistics = integrand, statistics

    def exprs(self) -> list[Expr]:
        return self.integrand.exprs()

    @cached_property
    def free(self) -> list[Symbol]:
        return by_age(frozenset().union(*map(free, self.exprs())) - {wire.symbol for wire in self.integrand.wires})

    @cached_property
    def body(self) -> Body:
        return plan(self.integrand, self.statistics)

    @property
    def landmarks(self) -> Sequence[Landmark]:
        return self.body.landmarks

    def integrate(self, scope: Scope) -> Estimate:
        return self.body.evaluate(scope)

    def as_expression(self) -> Expr:
        return exp(apply("logmass", *self.free, data=self))


class Height(NamedTuple):
    """A value of `sign * exp(log)` at each point. Its error is relative to `exp(log)`, the sum of its parts' sizes."""

    log: Array
    sign: Array
    error: Array


def signed_total(parts: Sequence[tuple[int, Integral]], scope: Scope) -> Height:
    masses = [integral.integrate(scope) for _, integral in parts]
    total = added(masses) if masses else Estimate.of(np.full(scope.size, -np.inf))
    shares = (sign * np.nan_to_num(np.exp(mass.log - total.log)) for (sign, _), mass in zip(parts, masses))
    return Height(total.log, sum(shares, np.zeros(scope.size)), total.error)
