"""Chains whose steps have kinks, or are narrow: each wire's weight is tabulated, and then read by the next integral.

Unlike a network's, the nodes of each integral follow the step. A table carries the error of each entry, so what is
passed on counts exactly as much as later evidence makes it count.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from giry.core.expr import Expr, Symbol, apply, num
from giry.semantics.grid import progress
from giry.semantics.grid.bodies import Body, Rule, Sample, batches
from giry.semantics.grid.estimates import Estimate, Index, joined
from giry.semantics.grid.landmarks import Kind, Landmark, unbound
from giry.semantics.grid.line import Line
from giry.semantics.grid.network import Network
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.scopes import Scope

_MOST_KINKS = 8


class _Table:
    """A wire's tabulated weight, which stands in an expression where an `Integral` would."""

    def __init__(self, line: Line, profile: Profile, scope: Scope) -> None:
        x, self.profile = line.wire.symbol, profile
        self.free = [x]
        places = [place for place in line.survey.places if place.kind == Kind.KINK and not unbound(place.value, scope)]
        kinks = np.unique([scope.full(place.value)[0] for place in places])
        self.landmarks = [Landmark(x - _constant(kink), Kind.KINK) for kink in kinks[np.isfinite(kinks)][:_MOST_KINKS]]
        self.landmarks += [Landmark((x - _constant(at)) / _constant(width), Kind.PEAK) for at, width in profile.peaks()]

    def exprs(self) -> list[Expr]:
        return []

    def integrate(self, scope: Scope) -> Estimate:
        log, error = self.profile.log_at(scope.full(self.free[0]), scope.low(self.free[0]))
        return Estimate.of(log)._replace(error=error)


def _constant(value: float) -> Expr:
    return num(Fraction(value))


class Filter(Rule):
    """`path` has the positions of a network's wires along the chain. Only the last may have statistics."""

    def __init__(self, network: Network, path: Sequence[int]) -> None:
        self.network, self.path, self.wires, self.statistics = network, path, network.wires, network.statistics

    @staticmethod
    def of(network: Network, last: Symbol | None) -> Filter | None:
        """None unless the network is a chain of reals, with all that is asked for at one end."""
        neighbours: list[list[int]] = [[] for _ in network.wires]
        for axes in network.factors:
            for i in axes:
                neighbours[i] += [j for j in axes if j != i]
        asked = {i for value in network.values for i in network.axes(value)}
        asked |= {network.position[last]} if last in network.position else set()
        ends = [i for i, others in enumerate(neighbours) if len(others) == 1 and asked <= {i}]
        if not ends or max(map(len, neighbours)) > 2 or not all(wire.is_real for wire in network.wires):
            return None
        path = [ends[-1], *neighbours[ends[-1]]]
        while len(path) < len(neighbours):
            path += [i for i in neighbours[path[-1]] if i != path[-2]]
        return Filter(network, path[::-1])

    @property
    def landmarks(self) -> Sequence[Landmark]:
        return self.network.landmarks

    def _lines(self, scope: Scope) -> Iterator[Line]:
        """The integral over each wire of its weight given all earlier ones. They stop early if the weight is 0."""
        factors, inner = self.network.factors, list[Line]()
        strict = Scope({}, scope, tolerance=max(scope.tolerance / (10 * len(self.path)), 3e-14))
        for step, (i, j) in enumerate(pairwise(self.path), 1):
            progress.report(f"step {step:,} of {len(self.path):,}")
            yield (line := Line(self.wires[i], Body(factors[i,].terms, (), inner)))
            if (profile := line.profile(strict)) is None:
                return
            weight = apply("logmass", line.wire.symbol, data=_Table(line, profile, scope))
            inner = [Line(line.wire, Body([weight, *factors[min(i, j), max(i, j)].terms], (), ()))]
        yield Line(self.wires[self.path[-1]], Body(factors[self.path[-1],].terms, self.network.values, inner))

    def integrate(self, scope: Scope) -> Estimate:
        parts = []
        for here in map(scope.at, batches(scope.size, 1)):
            *_, last = self._lines(here)
            found = last.integrate(here)
            parts.append(found if last.statistics == self.statistics else Estimate.of(found.log, self.statistics))
        return joined(parts)

    def profile(self, scope: Scope) -> Profile | None:
        *_, last = self._lines(scope)
        return last.profile(scope)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        sample = {wire.symbol: np.zeros(len(points)) for wire in self.wires}
        for point in np.unique(points)[:, None]:
            here, mine = scope.at(point), points == point
            *earlier, last = self._lines(here)
            same = np.zeros(int(mine.sum()), np.intp)
            drawn = last.draw(here, same, rng)
            for line in reversed(earlier):
                drawn = line.body.completed(here, same, {line.wire.symbol: drawn[line.wire.symbol]}, rng) | drawn
            for symbol, values in drawn.items():
                sample[symbol][mine] = values
        return sample
