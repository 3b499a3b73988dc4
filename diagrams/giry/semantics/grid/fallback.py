"""Trying one rule before another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from giry.semantics.grid.bodies import Rule, Sample
from giry.semantics.grid.estimates import Estimate, Index
from giry.semantics.grid.landmarks import Landmark
from giry.semantics.grid.lattice import Lattice
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.scopes import Scope

_MOMENTS_REACH = 7


class Fallback(Rule):
    """A quick rule, and a sure one for the points at which that misses the tolerance."""

    def __init__(self, quick: Rule, sure: Rule) -> None:
        self.quick, self.sure, self.wires, self.statistics = quick, sure, sure.wires, sure.statistics

    @property
    def landmarks(self) -> Sequence[Landmark]:
        return self.sure.landmarks

    def integrate(self, scope: Scope) -> Estimate:
        result = self.quick.integrate(scope)
        if len(missed := np.flatnonzero(~(result.error < 30 * scope.goal(result.log) + 1e-14 * np.abs(result.log)))):
            # A rough mass tells the sure rule where it need not take pains. Moments reach further out than that.
            rough, again = result.log[missed] - _MOMENTS_REACH, scope.at(missed)
            floor = rough if again.floor is None else np.fmax(rough, again.floor)
            result.put(
                missed, self.sure.integrate(again.above(floor if isinstance(self.quick, Lattice) else again.floor))
            )
        return result

    def profile(self, scope: Scope) -> Profile | None:
        found = self.quick.profile(scope)
        return found if found and found.error < 30 * scope.tolerance else self.sure.profile(scope)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        # With many outer points the sure rule is the faster, as it takes them all at once.
        return (scope.size < 50 and self.quick.draw(scope, points, rng)) or self.sure.draw(scope, points, rng)
