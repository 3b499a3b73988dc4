"""What a finite program comes to: factors, outputs, and the places where it might be undefined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from flint import fmpq

from giry.core.expr import Expr
from giry.core.limits import tick
from giry.core.program import UPDATES, Fault
from giry.core.values import Value
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.sums import possible
from giry.semantics.finite.tables import Factor, Key, Table, relevant
from giry.semantics.finite.values import MOST_ROWS, Variables, Varying

_NEARBY = 24


class Failure(Expr):
    """What a computation gives in place of a value. `cause` is `require`, `unclear`, or that of a `Rescale`."""

    __slots__ = ("cause", "fault")

    def __init__(self, cause: str, fault: Fault) -> None:
        super().__init__("failure")
        self.cause, self.fault = cause, fault

    @property
    def is_fault(self) -> bool:
        """Whether it is a mistake, and not a division by a mass of 0 that just leaves the result undefined."""
        return self.cause in ("require", "proportional")

    @property
    def is_update(self) -> bool:
        return self.cause in UPDATES


UNCLEAR = Failure("unclear", Fault("A weight or condition is beyond exact tables."))


class Hazard(NamedTuple):
    """The program fails if its first `after` factors reach a row of `where`."""

    after: int
    where: Factor
    failure: Failure


class Division(NamedTuple):
    """After so many factors, the weight is divided by masses that depend on params, and so might be 0."""

    after: int
    scope: tuple[int, ...]
    masses: Mapping[Key, Ratio]
    cause: str


@dataclass
class Trace:
    factors: list[Factor]
    hazards: list[Hazard] = field(default_factory=list)
    divisions: list[Division] = field(default_factory=list)
    outputs: list[Varying] = field(default_factory=list)

    def leading_to(self, hazard: Hazard) -> list[Factor]:
        return [*self.factors[: hazard.after], hazard.where]

    def reaches(self, variables: Variables, hazard: Hazard) -> bool:
        """A few nearby factors usually rule a hazard out, which keeps a long program with many of them linear."""
        if hazard.after > _NEARBY:
            places, pending = set(range(hazard.after - _NEARBY // 2, hazard.after)), list(hazard.where.scope)
            for variable in pending:
                if len(places) < _NEARBY and (place := self._first_uses[variable]) < hazard.after:
                    pending += self.factors[place].scope[:-1]
                    places.add(place)
            if not possible(variables, [*(self.factors[place] for place in sorted(places)), hazard.where], ()):
                return False
        return bool(possible(variables, self.leading_to(hazard), ()))

    @cached_property
    def _first_uses(self) -> dict[int, int]:
        places = reversed(range(len(self.factors)))
        return defaultdict(lambda: len(self.factors), {v: i for i in places for v in self.factors[i].scope})

    def failure_at(self, hazard: Hazard) -> Failure:
        """A hazard that is reached for most values of real params may not be for all."""
        tables = [factor.table for factor in relevant(self.leading_to(hazard), ())]
        return UNCLEAR if any(table.has_params for table in tables) else hazard.failure

    def add_arm(self, variables: Variables, arm: Trace, first: int, selector: int, choice: Value) -> None:
        """Add a trace that counts only where the selector has this value. Its own variables start at `first`.

        Elsewhere each of them takes its first value, with weight 1.
        """
        others = [value for value in variables.domains[selector] if value != choice]

        def gated(factor: Factor, idle: list[Key]) -> Factor:
            scope = (selector, *factor.scope)
            rows = {(choice, *key): weight for key, weight in factor.table.rows.items()}
            rows.update({(other, *key): fmpq(1) for other in others for key in idle})
            return Factor(scope, Table(variables.axes(scope), rows), factor.defines)

        start, bound = len(self.factors), set[int]()
        self.hazards += [Hazard(start + after, gated(where, []), failure) for after, where, failure in arm.hazards]
        for factor in arm.factors:
            tick()
            binds = bool(factor.scope) and factor.scope[-1] >= first and factor.scope[-1] not in bound
            bound.update(factor.scope)
            if (cells := len(others) * variables.cells(read := factor.scope[: len(factor.scope) - binds])) > MOST_ROWS:
                raise NoRoom(cells, MOST_ROWS)
            resting = variables.domains[factor.scope[-1]][:1] if binds else ()
            self.factors.append(gated(factor, [(*key, *resting) for key in variables.keys(read)]))
