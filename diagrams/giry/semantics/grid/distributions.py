"""Densities, distribution functions, quantiles and samples of a state's outputs. They run inside `measure.working`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import Expr, Symbol, le
from giry.core.limits import tick
from giry.core.ranges import is_discrete
from giry.core.types import INT, REAL, Interval, Type
from giry.semantics.grid.edges import edges_of, missed_at
from giry.semantics.grid.estimates import Array, chosen
from giry.semantics.grid.integrals import Integral
from giry.semantics.grid.integrands import Integrand, Wire
from giry.semantics.grid.line import Line
from giry.semantics.grid.measures import Measure, points, summed
from giry.semantics.grid.pins import Unsolved, pinned
from giry.semantics.grid.planning import plan
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.scopes import Scope

_SECTIONS = 8
_FEW_POINTS = 8  # so many densities are integrated afresh, which keeps their digits in the tails
_CURVE_POINTS = 400
_MOST_BARS = 2000


class Distribution:
    """The one output of a measure. It is tabulated once if it is an integer, or has a density in closed form.

    What is left, such as atoms, is integrated afresh under each threshold.
    """

    def __init__(self, measure: Measure, type: Type) -> None:
        self.measure, self.discrete = measure, is_discrete(type)
        self.whole = isinstance(type, Interval) and type.integer
        self.symbol = Symbol("value", INT if self.whole else REAL)
        self.profiles: list[tuple[float, Profile]] = []
        self.dense: list[Integrand] = []
        self.rest: list[Integrand] = []
        self.by_table = False
        for branch in measure.branches:
            self._add(replace(branch, outputs=branch.outputs * 2, dense=()))
        masses = [*(log for log, _ in self.profiles), *summed(self.rest, measure.scope).log]
        self.log_mass = float(np.logaddexp.reduce(masses))
        # A second route to the same mass shows if any was lost.
        measure.require_accurate(abs(self.log_mass - measure.log_mass) / max(1, abs(self.log_mass)))

    def _add(self, branch: Integrand) -> None:
        try:
            parts = pinned(branch, self.symbol)
        except Unsolved:
            parts = []
        if not parts or not (self.whole or all(part.dense == (True,) for part in parts)):
            self.rest.append(branch)
            return
        self.dense += parts
        scope = self.measure.scope
        for part in parts:
            body = plan(replace(part, wires=(Wire(self.symbol), *part.wires)), (), first=self.symbol)
            rule, *others = body.rules
            rest = replace(body, rules=others).evaluate(scope)
            self.by_table |= not isinstance(rule, Line)
            floor = self.measure.log_mass - rest.log - 3
            if rest.log[0] != -np.inf and (profile := rule.profile(Scope({}, scope).above(floor))):
                self.measure.require_accurate(profile.error + float(rest.error[0]))
                self.profiles.append((profile.log_mass + float(rest.log[0]), profile))

    def _shares(self, branches: list[Integrand], x: Array) -> Array:
        masses = summed(branches, points({self.symbol: x}, self.measure.tolerance))
        shares = np.exp(masses.log - self.log_mass)
        self.measure.require_accurate(float(np.max(np.where(shares > 0, np.minimum(shares, 1) * masses.error, shares))))
        return shares

    def cdf(self, x: Array) -> Array:
        finite = np.nan_to_num(x)
        below = self._shares([branch.weighed(le(branch.outputs[0], self.symbol)) for branch in self.rest], finite)
        for log, profile in self.profiles:
            below += np.exp(log - self.log_mass) * profile.below(finite)
        return np.where(np.isfinite(x), np.clip(below, 0, 1), np.maximum(np.sign(x), 0))

    def density(self, x: Array) -> Array:
        """For a discrete output, the probability."""
        if self.by_table and not self.rest and len(x) > _FEW_POINTS:
            return self._interpolated(x)
        atoms = [part for branch in self.rest for part in pinned(branch, self.symbol)]
        if self.rest and not self.discrete:
            raise Declined("This output has no density: some of its values have a probability above 0.")
        possible = np.isfinite(x) & ((x == np.floor(x)) | (not self.whole))
        density = np.where(possible, self._shares([*self.dense, *atoms], np.where(possible, x, 0)), 0)
        for branch in self.measure.branches:
            for edge in edges_of(branch):
                if edge in x:
                    density[x == edge] += np.exp(missed_at(branch, edge) - self.log_mass)
        return density

    def quantile(self, levels: Array) -> Array:
        """The least value at which the distribution function reaches each level, by searching the floats in order."""
        largest = np.array(np.finfo(float).max).view(np.int64)
        lo, hi = np.full(len(levels), -largest), np.full(len(levels), largest)
        targets = levels * (1 - 1e-12 * (self.discrete or bool(self.rest)))
        fractions, rows = np.arange(_SECTIONS + 1), np.arange(len(levels))
        while (hi - 1 > lo).any():
            tick()
            step = np.maximum(hi // _SECTIONS - lo // _SECTIONS, 1)
            marks = np.minimum(lo[:, None] + step[:, None] * np.minimum(fractions, _SECTIONS - 1), hi[:, None])
            marks[:, -1] = hi
            reached = self.cdf(_floats(marks[:, 1:-1]).ravel()).reshape(len(levels), -1) >= targets[:, None]
            first = np.concatenate([reached, np.ones((len(levels), 1), bool)], axis=1).argmax(axis=1)
            lo, hi = marks[rows, first], marks[rows, first + 1]
        found = _floats(hi)
        return np.array([float(f"{x:.15g}") for x in found]) if self.rest else found

    def curve(self) -> tuple[Array, Array]:
        """Values that cover the mass, and the density at each."""
        far, lo, left, right, hi, beyond = self.quantile(np.array([1e-4, 0.02, 0.25, 0.75, 0.98, 1 - 1e-4]))
        lo, hi = max(far, lo - 2 * (right - left)), min(beyond, hi + 2 * (right - left))
        if self.whole:
            x: Array = np.unique(np.rint(np.linspace(lo, hi, _MOST_BARS)))
        else:
            x = np.concatenate([np.linspace(lo, hi, _CURVE_POINTS), *(p.points() for _, p in self.profiles)])
            x = np.unique(x[(x >= lo) & (x <= hi)])
        return x, self.density(x) if self.rest else self._interpolated(x)

    def _interpolated(self, x: Array) -> Array:
        return sum((np.exp(log - self.log_mass) * profile.density(x) for log, profile in self.profiles), 0 * x)


def _floats(ranks: np.typing.NDArray[np.int64]) -> Array:
    return np.sign(ranks) * np.abs(ranks).view(np.float64)


def joint_density(measure: Measure, outputs: list[int], columns: list[Array]) -> Array:
    symbols, parts = measure.pinned(outputs)
    if not all(all(part.dense) for part in parts):
        raise Declined("These outputs have no joint density: one is discrete, or a function of the other.")
    masses = summed(parts, points(dict(zip(symbols, columns)), measure.tolerance))
    density = np.exp(masses.log - measure.log_mass)
    measure.require_accurate(float(np.max(np.nan_to_num(density * masses.error)) / max(density.max(), 1e-300)))
    return density


def sample(measure: Measure, count: int, rng: np.random.Generator) -> Array:
    """A row for each scalar output. Labels are given by their codes."""
    integrals, scope = [Integral(branch) for branch in measure.branches], measure.scope
    masses = np.array([integral.integrate(scope).log[0] if len(integrals) > 1 else 0 for integral in integrals])
    picks = chosen(masses, np.zeros(len(masses), np.intp), np.zeros(count, np.intp), rng)
    result = np.zeros((len(measure.branches[0].outputs), count))
    for index in np.unique(picks):
        integral, here = integrals[index], np.zeros(int((picks == index).sum()), np.intp)
        values: dict[Expr, Array] = dict(integral.body.draw(scope, here, rng).items())
        if len(values) < len(integral.integrand.wires):
            raise measure.refusal("No sample of {} can be drawn.")
        drawn = Scope(values, scope, here)
        result[:, picks == index] = [drawn.full(output) for output in integral.integrand.outputs]
    return result
