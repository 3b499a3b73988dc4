"""An integrand with its plan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from giry.core.expr import ONE, Expr, Symbol, apply, exp
from giry.semantics.grid.bodies import Body
from giry.semantics.grid.estimates import Estimate
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.landmarks import Landmark
from giry.semantics.grid.planning import plan
from giry.semantics.grid.scopes import Scope
from giry.semantics.grid.terms import by_age, free


class Integral:
    """The mass of an integrand, with the means and spreads of some statistics. By default that is its signed factor."""

    def __init__(self, integrand: Integrand, statistics: Sequence[Expr] | None = None) -> None:
        self.integrand = integrand
        self.statistics = [integrand.signed][: integrand.signed is not ONE] if statistics is None else statistics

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
        """The signed mass, in terms of the free symbols."""
        size = exp(apply("logmass", *self.free, data=self))
        return size * apply("average", *self.free, data=self) if self.statistics else size
