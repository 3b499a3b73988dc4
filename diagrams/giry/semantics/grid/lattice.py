"""Several real wires at once, where the integrand is smooth: the trapezoid rule in the axes of each peak.

On such integrands that rule converges faster than any power of its spacing, and needs some twenty nodes along each
axis where panels need hundreds. The nodes are flooded outwards until they carry no weight, and their spacing grows
exponentially far from the peak.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from giry.core.expr import Expr
from giry.core.limits import tick
from giry.semantics.grid import progress
from giry.semantics.grid.bodies import BATCH, Body, Rule, Sample, batches
from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, chosen, joined, two_sum
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Kind, Landmark, Survey, side_of
from giry.semantics.grid.modes import Mode, climb
from giry.semantics.grid.scatter import scatter, surveys_of
from giry.semantics.grid.scopes import Scope
from giry.semantics.grid.terms import free

_STRAIGHT = 4.0  # widths of a peak within which the spacing is about even
_WIDEST, _FINER = 1.1, 0.74
_MOST_MODES = 24
_MOST_POINTS = {2: 150_000, 3: 2_500_000}
_MOST_POINTS_EVER = 8_000_000
_MIXING_STEPS = 25
_ROUGH = 0.03


class Unfit(Exception):
    """The integrand is not smooth enough, or its tails are too heavy. The argument is a rough logarithm, if any."""


class _Level(NamedTuple):
    """The nodes of one mode's lattice, in steps along its axes, and what they hold."""

    steps: Index
    nodes: Estimate


class Settled(NamedTuple):
    total: Estimate
    modes: list[Mode]
    levels: list[_Level]
    spacing: float


def warped(u: Array) -> tuple[Array, Array]:
    """Distances from the peak in its widths, and the logarithm of the volume that a unit of u stands for."""
    return _STRAIGHT * np.sinh(u / _STRAIGHT), np.log(np.cosh(u / _STRAIGHT)).sum(axis=-1)


def unwarped(distances: Array) -> Array:
    return _STRAIGHT * np.arcsinh(distances / _STRAIGHT)


class Lattice(Rule):
    """Where it cannot reach the tolerance, its error is `HOPELESS`, and its mass rough or NaN."""

    def __init__(self, block: Sequence[Wire], body: Body) -> None:
        self.block, self.body, self.statistics = block, body, body.statistics
        self.wires = [*block, *body.wires]
        # With so few nodes, each call costs more than the nodes in it do.
        self.is_cheap = len(block) == 2 and not body.rules and not body.inexact

    @cached_property
    def surveys(self) -> list[Survey]:
        return surveys_of(self.block, self.body.landmarks)

    @cached_property
    def landmarks(self) -> Sequence[Landmark]:
        return self.surveys[0].seen_from_outside(self.block[0].bounds)

    def placed(self, scope: Scope, centres: Array, offsets: Array) -> tuple[Scope, Array]:
        """The scope at points whose coordinates range over all reals, and the logarithm of that map's Jacobian."""
        centres, offsets = (part.reshape(-1, len(self.block)) for part in np.broadcast_arrays(centres, offsets))
        volume = np.zeros(len(centres))
        scope = Scope({}, scope, np.zeros(len(centres), np.intp), tolerance=scope.tolerance / 2)
        for (x, lo, hi), centre, offset in zip(self.block, centres.T, offsets.T):
            z, lows = centre + offset, dict[Expr, Array]()
            if lo is not None and hi is not None:
                width = np.maximum(scope.value(hi) - scope.value(lo), 0)
                above, below = width / (1 + np.exp(-z)), width / (1 + np.exp(z))
                values = {x - lo: above, hi - x: below, x: scope.value(lo) + above}
                volume += np.log(above) - np.logaddexp(0, z)
            elif (bound := lo or hi) is not None:
                distance = np.exp(z)
                values = {
                    x - lo if lo else bound - x: distance,
                    x: scope.value(bound) + (distance if lo else -distance),
                }
                volume += z
            else:
                values = {x: z}
                if (np.abs(offset) < 1e-4 * np.abs(centre)).mean() > 0.2:
                    lows[x] = two_sum(centre, offset)[1]
            scope = Scope(values, scope, lows=lows)
        return scope, volume

    @staticmethod
    def coordinate(wire: Wire, scope: Scope) -> Array:
        x, lo, hi = wire
        above, below = (np.log(scope.full(end)) if end else np.zeros(()) for end in (lo and x - lo, hi and hi - x))
        return above - below if lo else below if hi else scope.full(x)

    def _evaluate(self, scope: Scope, centres: Array, offsets: Array) -> Estimate:
        inner, volume = self.placed(scope, centres, offsets)
        return self.body.evaluate(inner).weighed(volume)

    def find_modes(self, scope: Scope) -> list[Mode]:
        rough = Scope({}, scope, tolerance=1e-5)

        def height(centres: Array, offsets: Array) -> Array:
            logs = self._evaluate(rough, centres, offsets).log.reshape(
                np.broadcast_shapes(centres.shape, offsets.shape)[:-1]
            )
            return np.where(logs < np.inf, logs, -np.inf)

        tried, climbed = (48, 6) if self.body.rules or self.body.inexact else (256, 8 * len(self.block))
        rng = np.random.default_rng(0)
        drawn = scatter(self.block, self.surveys, scope.at(np.zeros(tried, np.intp)), rng)
        points = np.stack([self.coordinate(wire, drawn) for wire in self.block], axis=1)
        points = points[np.isfinite(points).all(axis=1)]
        heights = height(points, 0 * points) if len(points) else np.zeros(0)
        ranked = np.argsort(-heights)[: np.isfinite(heights).sum()]
        # The best starts, and others from all over the better half.
        spread = ranked[climbed // 3 : len(ranked) // 2][:: max(1, len(ranked) * 3 // (4 * climbed))]
        starts = points[np.concatenate([ranked[: climbed // 3], spread])]
        modes = climb(height, starts) if len(starts) else []
        if not 0 < len(modes) <= _MOST_MODES:
            raise Unfit
        return modes

    def nodes(self, scope: Scope, modes: Sequence[Mode], mode: Mode, u: Array) -> Estimate:
        """The mode's share of the integrand, per unit of volume in its warped coordinates."""
        distances, volume = warped(u)
        offsets = distances @ mode.frame.T
        if len(modes) > 1:
            claims = [m.height - (m.whitened(offsets + (mode.centre - m.centre)) ** 2).sum(axis=1) / 2 for m in modes]
            volume = volume + (mode.height - (distances**2).sum(axis=1) / 2) - np.logaddexp.reduce(claims)
        parts = [self._evaluate(scope, mode.centre, offsets[part]) for part in batches(len(u), BATCH)]
        return joined(parts).weighed(volume + mode.log_volume)

    def _flood(
        self, scope: Scope, modes: Sequence[Mode], mode: Mode, spacing: float, seeds: Array, guess: Estimate
    ) -> tuple[_Level, float]:
        """The nodes that are connected to the seeds by ones with weight, and the share of the weight at their rim."""
        size = len(self.block)
        span = 1 << (62 // size)
        strides = span ** np.arange(size)
        neighbours = np.concatenate([strides, -strides])
        fresh = _distinct(
            (np.clip(np.round(seeds / spacing), -span // 4, span // 4).astype(np.intp) + span // 2) @ strides
        )
        around = neighbours
        if self.is_cheap:
            around = np.array(list(product(range(-2, 3), repeat=size))) @ strides
            fresh = _distinct((fresh[:, None] + around).ravel())
        seen, levels, rim = fresh, [], 0.0
        if not len(fresh):
            raise Unfit
        faint = scope.tolerance * (spacing / 2) ** size / 30
        while len(fresh):
            tick()
            progress.report(f"{len(seen):,} nodes around a peak of {size} wires")
            steps = fresh[:, None] // strides % span - span // 2
            nodes = self.nodes(scope, modes, mode, steps * spacing).weighed(size * np.log(spacing))
            weights = _importance(nodes, guess)
            heavy = weights > faint
            too_far = np.abs(steps[heavy]).max(initial=0) > min(40 * _STRAIGHT / spacing, span // 2 - 4)
            if too_far or len(seen) * len(modes) > _MOST_POINTS.get(size, _MOST_POINTS_EVER) or np.isinf(weights).any():
                raise Unfit
            levels.append(_Level(steps, nodes))
            rim += float(weights[~heavy].sum())
            near = _distinct((fresh[heavy, None] + around).ravel())
            fresh = near[seen[np.minimum(np.searchsorted(seen, near), len(seen) - 1)] != near]
            seen = np.sort(np.concatenate([seen, fresh]), kind="stable")
        whole = _Level(np.concatenate([level.steps for level in levels]), joined([level.nodes for level in levels]))
        # Where floats give out, there may be more weight beyond.
        keys, unknown = (whole.steps + span // 2) @ strides, ~np.isfinite(whole.nodes.log) | (whole.nodes.error > 1)
        if unknown.any():
            brink = np.isin(keys, keys[unknown, None] + neighbours)
            rim += 10 * float(_importance(whole.nodes.take(brink), guess).sum())
        return whole, rim

    def _require_smooth(self, scope: Scope, mode: Mode, offsets: Array) -> None:
        symbols = {wire.symbol for wire in self.block}
        for mark in self.body.landmarks:
            if mark.kind >= Kind.KINK and not symbols.isdisjoint(free(mark.expr)):
                inner, _ = self.placed(scope, mode.centre, offsets)
                if np.ptp(inner.full(side_of(mark, inner))):
                    raise Unfit

    def settle(self, scope: Scope) -> Settled:
        modes, size = self.find_modes(scope), len(self.block)
        ball = np.array([u for u in product(range(-4, 5), repeat=size) if np.dot(u, u) <= 16 - 2 * size], float)
        spacing, changes = (first := _WIDEST * _FINER ** (2 * self.is_cheap)), [1.0]
        total = joined([self.nodes(scope, modes, mode, ball) for mode in modes]).total()
        scope = Scope({}, scope, tolerance=min(float(scope.goal(total.log + 3)[0]), max(scope.tolerance, 1e-3)))
        found = [(mode, warped(ball * spacing)[0] @ mode.frame.T) for mode in modes]
        while True:
            levels, rim = [], 0.0
            for mode in modes:
                seeds = np.concatenate([mode.whitened(offsets + (m.centre - mode.centre)) for m, offsets in found])
                try:
                    level, lost = self._flood(scope, modes, mode, spacing, unwarped(seeds), total)
                except Unfit:
                    raise Unfit(*total.log[: int(changes[-1] < _ROUGH)]) from None
                levels.append(level)
                rim += lost
            earlier, total = total, joined([level.nodes for level in levels]).total()
            found = []
            for mode, (steps, nodes) in zip(modes, levels):
                offsets = warped(steps.astype(float) * spacing)[0] @ mode.frame.T
                found.append((mode, offsets[_importance(nodes, total) > scope.tolerance * (spacing / 2) ** size / 30]))
                if spacing == first:
                    self._require_smooth(scope, mode, offsets)
            if spacing < first:
                changes.append(max(_difference(total, earlier), 1e-16))
                error = _error(changes, cautious=self.is_cheap) + 2 * rim
                if error < max(scope.tolerance * 10, 4 * total.error[0]) and total.error[0] < 1e-3:
                    return Settled(total._replace(error=total.error + error), modes, levels, spacing)
                if (len(changes) > 4 and changes[-1] > changes[-4] / 100) or not np.isfinite(changes[-1]):
                    raise Unfit(*total.log[: int(changes[-1] < _ROUGH)])
            spacing *= _FINER ** (1.5 if self.is_cheap else 1)

    def integrate(self, scope: Scope) -> Estimate:
        result = Estimate.of(np.full(scope.size, np.nan), self.statistics)
        result.error[:], credit = HOPELESS, 6
        for point in np.random.default_rng(0).permutation(scope.size)[:, None]:
            try:
                result.put(point, self.settle(scope.at(point))[0])
                credit += 1
            except Unfit as failure:
                result.log[point] = failure.args or np.nan
                if not (credit := credit - 1):
                    break
        return result

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        sample = {wire.symbol: np.full(len(points), np.nan) for wire in self.block}
        for point in np.unique(points)[:, None]:
            try:
                inner = self._draw_at(scope.at(point), int((points == point).sum()), rng)
            except Unfit:
                return {}
            for symbol, values in sample.items():
                values[points == point] = inner.full(symbol)
        return self.body.completed(scope, points, sample, rng)

    def _draw_at(self, scope: Scope, count: int, rng: np.random.Generator) -> Scope:
        """Cells are proposed by their nodes' weights, and Metropolis steps correct for the slope within them."""
        _, modes, levels, spacing = self.settle(scope)
        steps, logs = np.concatenate([level.steps for level in levels]), joined([level.nodes for level in levels]).log
        owners = np.repeat(np.arange(len(modes)), [len(level.steps) for level in levels])
        cells = chosen(logs, 0 * owners, np.zeros(count * _MIXING_STEPS, np.intp), rng).reshape(-1, count)
        centres, offsets, excess = *np.zeros((2, count, len(self.block))), np.full(count, -np.inf)
        for picks in cells:
            u = (steps[picks] + rng.random(centres.shape) - 0.5) * spacing
            for i, mode in enumerate(modes):
                if len(mine := np.flatnonzero(owners[picks] == i)):
                    proposed = self.nodes(scope, modes, mode, u[mine]).log - logs[picks[mine]]
                    taken = np.log(rng.random(len(mine))) < proposed - excess[mine]
                    moved = mine[taken]
                    centres[moved], offsets[moved] = mode.centre, warped(u[moved])[0] @ mode.frame.T
                    excess[moved] = proposed[taken]
        return self.placed(scope, centres, offsets)[0]


def _distinct(keys: Index) -> Index:
    keys = np.sort(keys)
    distinct: Index = keys[np.diff(keys, prepend=-1) != 0]
    return distinct


def _importance(nodes: Estimate, total: Estimate) -> Array:
    """Each node's part in the mass or in a variance, whichever is larger."""
    unit = total.unit
    spreads = np.hypot((nodes.base - total.base) + (nodes.shift - total.shift), nodes.sd) / unit
    weights = np.exp(nodes.log - total.log)
    return np.where(weights > 0, weights * np.nan_to_num(spreads, nan=np.inf).max(axis=0, initial=1) ** 2, 0)


def _difference(new: Estimate, old: Estimate) -> float:
    unit = new.unit
    moved = np.maximum(np.abs((new.base - old.base) + (new.shift - old.shift)), np.abs(new.sd - old.sd)) / unit
    return float(np.max([abs(new.log[0] - old.log[0]), *moved[:, 0]]))


def _error(changes: Sequence[float], cautious: bool) -> float:
    """The last change is about the error of the level before. It may be small by luck, so the trend counts too."""
    if len(changes) < 3:
        return 60 * changes[-1]
    fall = min(1, changes[-2] / changes[-3])
    return 2 * max(
        changes[-1] * (3 if changes[-1] > changes[-2] / 10 else 1),
        changes[-2] * (max(fall, 0.05) if cautious else fall / 5),
    )
