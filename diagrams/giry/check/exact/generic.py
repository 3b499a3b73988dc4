"""When a result that was computed with real params as indeterminates holds for all of their values.

It holds wherever every requirement is met and no mass that is divided by is 0. At a root of such a mass, either
the division is reached, and those params do not count; or it is not, and then the result is the limit of the nearby
ones, since a normalised weight is at most 1.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from giry.check.exact.signs import Region
from giry.core.program import INVERSIONS, UPDATES
from giry.semantics.finite.inputs import Inputs
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular
from giry.semantics.finite.sums import Contraction
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.traces import Division, Trace


class Generic:
    def __init__(self, tabulator: Tabulator, inputs: Inputs, traces: Sequence[Trace]) -> None:
        self.tabulator, self.inputs, self.traces = tabulator, inputs, traces
        self.region = Region(tabulator.numbers, tabulator.params)

    def confirm(self, signed: bool, compared: bool) -> bool:
        """Raise `NotTabular` unless the result holds for all params that count. Say whether some might not count."""
        tabulator, region = self.tabulator, self.region
        sure = [
            d.masses[()].top for trace in self.traces for d in trace.divisions if d.cause in UPDATES and not d.scope
        ]
        region.excluded = frozenset().union(*map(region.roots, sure))
        while tabulator.numbers.obligations:
            if not region.holds(tabulator.numbers.obligations.popitem()[0]):
                raise NotTabular
        inner = list(filter(self._may_vanish, tabulator.inner_divisions))
        outer = [list(filter(self._may_vanish, trace.divisions)) for trace in self.traces]
        causes = {division.cause for divisions in (inner, *outer) for division in divisions}
        if "proportional" in causes or (compared and (causes or region.excluded) and (signed or region.is_thin)):
            raise NotTabular
        if compared and not causes.isdisjoint(INVERSIONS):
            if any(division.cause in INVERSIONS for division in inner):
                raise NotTabular
            left, right = ([(d.cause, self._risks(t, d)) for d in ds] for t, ds in zip(self.traces, outer))
            for own, other in ((left, right), (right, left)):
                excused = set().union(*(risks for _, risks in other))
                if any(cause in INVERSIONS and not risks <= excused for cause, risks in own):
                    raise NotTabular
        return bool(causes or region.excluded)

    def _may_vanish(self, division: Division) -> bool:
        return any(self.region.roots(mass.top) for mass in division.masses.values())

    def _risks(self, trace: Trace, division: Division) -> set[Hashable]:
        """Where the division is reached with a mass of 0: at an input, one polynomial is 0 and some others are not."""
        given = self.inputs.scope
        keep = tuple(dict.fromkeys(given + division.scope))
        reached = Contraction(self.tabulator.variables, trace.factors[: division.after], keep, rounding=False).run()[0]
        risks: set[Hashable] = set()
        for key, weight in reached.items():
            if (mass := division.masses.get(tuple([key[keep.index(v)] for v in division.scope]))) is not None:
                spared = self.region.roots(weight.top) if isinstance(weight, Ratio) else frozenset()
                risks.update((key[: len(given)], root, spared) for root in self.region.roots(mass.top) - spared)
        return risks
