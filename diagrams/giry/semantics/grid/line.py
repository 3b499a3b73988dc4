"""Adaptive integration over one real or integer wire, for a whole batch of outer points at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from giry.core.expr import Expr
from giry.core.limits import tick
from giry.semantics.grid import progress
from giry.semantics.grid.bodies import BATCH, Body, Rule, Sample, batches
from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, Mask, chosen, joined, two_sum
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Cuts, Kind, Landmark, Place, Survey, cuts_at, landmarks_of, side_of, unbound
from giry.semantics.grid.panels import NODES, SIZE, Findings, Panels, examine, first_panels, refined, shortfalls
from giry.semantics.grid.profiles import Profile, values_at
from giry.semantics.grid.scopes import Scope

_OWNERS = 2048
_MOST_ROUNDS = 70
_MOST_PANELS = 40_000  # shared by a batch, though each integral may have a few hundred
_FORCED_PANELS = 200


def bound_at(bound: Expr | None, infinity: float, scope: Scope) -> Cuts:
    if bound is None:
        return Cuts(np.full((1, scope.size), infinity), *np.zeros((2, 1, scope.size)), sharp=True)
    return cuts_at(Place(bound, None, Kind.KINK), scope, 1)


def placed(wire: Wire, panels: Panels, offsets: Array, scope: Scope, tolerance: float | None = None) -> Scope:
    """The scope in which the wire lies at these offsets, given with a row for each panel."""
    x, width = wire.symbol, offsets.shape[1]
    anchor, steps = panels.anchor[:, None], panels.sign[:, None] * offsets
    values: dict[Expr, Array] = {x: (anchor + steps).ravel()}
    lows: dict[Expr, Array] = {}
    if wire.is_real and (offsets[:, width // 4] < 1e-4 * np.abs(panels.anchor)).any():
        value, low = two_sum(anchor, steps + panels.low[:, None])
        values[x], lows[x] = value.ravel(), np.where(offsets < 1e-3 * np.abs(anchor), low, 0).ravel()
    # The distance to a bound is known better than the value is.
    for bound, sign in ((wire.lo, 1), (wire.hi, -1)):
        if bound is not None and wire.is_real and (distance := x - bound if sign > 0 else bound - x) is not x:
            edge = bound_at(bound, 0, scope)
            gap = (panels.anchor - edge.value[0, panels.owner]) + (panels.low - edge.low[0, panels.owner])
            values[distance] = (sign * (gap[:, None] + steps)).ravel()
            lows |= {distance: np.zeros(())} if lows or scope.precise else {}
    return Scope(values, scope, np.repeat(panels.owner, width), lows, tolerance)


class Line(Rule):
    """An integer wire that is not `smooth` has no meaning between the integers, so each value with weight is visited."""

    def __init__(self, wire: Wire, body: Body, smooth: bool = True) -> None:
        self.wire, self.body, self.smooth, self.statistics = wire, body, smooth, body.statistics
        self.wires = [wire, *body.wires]

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.wire.symbol, self.body.landmarks)

    @cached_property
    def landmarks(self) -> Sequence[Landmark]:
        return [*self.survey.seen_from_outside(self.wire.bounds), *landmarks_of(self.wire.bounds)]

    def integrate(self, scope: Scope) -> Estimate:
        parts = [scope] if scope.size <= _OWNERS else map(scope.at, batches(scope.size, _OWNERS))
        return joined([self.settle(part)[0] for part in parts])

    def start(self, scope: Scope) -> Panels:
        most = 128 if scope.size == 1 and not self.body.rules else 12
        cuts = [cuts_at(place, scope, most) for place in self.survey.places]
        lo, hi = bound_at(self.wire.lo, -np.inf, scope), bound_at(self.wire.hi, np.inf, scope)
        return first_panels(lo, hi, cuts, not self.wire.is_real)

    def at_nodes(self, panels: Panels, scope: Scope) -> Estimate:
        offsets, slopes = panels.nodes(self.smooth)
        inner = placed(self.wire, panels, offsets, scope, max(scope.tolerance / 2, 1e-14))
        return self.body.evaluate(inner).weighed(slopes.ravel())

    def settle(self, scope: Scope) -> tuple[Estimate, Panels, Array]:
        """The integrals, and the panels that they end with, in the order of their owners, with the mass of each."""
        result = Estimate.of(np.full(scope.size, -np.inf), self.statistics)
        fresh = self.start(scope)
        done: list[tuple[Panels, Array]] = [(fresh.take(slice(0)), np.zeros(0))]
        kept: list[tuple[Panels, Estimate, Findings, Array]] = []
        for turn in range(_MOST_ROUNDS if len(fresh.owner) else 0):
            kept += [self._examined(fresh.take(part), scope) for part in batches(len(fresh.owner), BATCH // SIZE)]
            panels, sums, found, crossings = _gathered(kept)
            progress.report(f"{len(panels.owner):,} panels along `{self.wire.symbol.name}`")
            totals, errors, restless = shortfalls(panels, sums, found)
            starts = np.flatnonzero(np.diff(panels.owner, prepend=-1))
            counts = np.diff(starts, append=len(errors))
            # Nothing is gained below the noise in the integrand.
            goal = np.repeat(np.maximum(scope.tolerance, 4 * np.minimum(totals.error, 0.1)), counts)
            crowd = np.repeat(counts, counts)
            share = np.nan_to_num(np.exp(sums.log - np.repeat(totals.log, counts)))
            errors = np.where(crossings[0] > 0, np.maximum(errors, 1e-3 * share * crossings[1]), errors)
            unmet = np.repeat(np.add.reduceat(errors, starts), counts) > goal
            sought = (crossings[0] > 0) & (crossings[2] > 0) & (crowd < _FORCED_PANELS)
            split = ((unmet & (errors > goal / crowd)) | restless | sought) & ~found.stuck
            split &= (crowd < max(400, _MOST_PANELS // len(starts))) & (turn < _MOST_ROUNDS - 1)
            busy = np.logical_or.reduceat(split, starts)
            totals.error[:] = np.fmin(totals.error + np.add.reduceat(errors, starts), HOPELESS)
            result.put(panels.owner[starts[~busy]], totals.take(~busy))
            going = np.repeat(busy, counts)
            done.append((panels.take(~going), sums.log[~going]))
            if not busy.any():
                break
            stay = going & ~split
            kept = [(panels.take(stay), sums.take(stay), found.take(stay), crossings[:, stay])]
            splitting = panels.take(split)
            fresh = refined(splitting, found.take(split), self._located(splitting, crossings[:, split], scope))
        panels = Panels.joined([part for part, _ in done])
        order = np.argsort(panels.owner, kind="stable")
        return result, panels.take(order), np.concatenate([logs for _, logs in done])[order]

    def _examined(self, panels: Panels, scope: Scope) -> tuple[Panels, Estimate, Findings, Array]:
        tick()
        sums, found = examine(panels, self.at_nodes(panels, scope))
        if not self.smooth:
            found.slips[0][:, ~panels.is_exact] += 1
        return panels, sums, found, self._crossings(panels, scope)

    def _watched(self, scope: Scope) -> list[tuple[Expr, bool, bool]]:
        """For landmarks that are not all among the cuts: what changes at them, if they are sharp, and if all are sought."""
        inner = Scope({self.wire.symbol: np.zeros(())}, scope)
        marks = [(mark, not unbound(mark.expr, inner)) for mark in self.survey.unsolved]
        marks += [(mark, False) for mark in self.survey.solved_kinks if unbound(mark.expr, inner)]
        return [
            (side_of(mark, inner), mark.kind >= Kind.KINK, single and mark.kind != Kind.STEPS)
            for mark, single in marks
            if single or mark.kind >= Kind.KINK
        ]

    def _sides(self, panels: Panels, fractions: Array, scope: Scope) -> Array:
        offsets = panels.offsets(fractions)[0]
        inner = placed(self.wire, panels, offsets, scope)
        return np.nan_to_num([inner.full(side).reshape(offsets.shape) for side, _, _ in self._watched(scope)])

    def _crossings(self, panels: Panels, scope: Scope) -> Array:
        """For each panel: the node after a landmark that it crosses, or 0; if that is sharp; and if it is sought."""
        if not (watched := self._watched(scope)):
            return np.zeros((3, len(panels.owner)))
        changes: Mask = np.diff(self._sides(panels, NODES, scope), axis=2) != 0
        changes[:, panels.is_exact | panels.is_last | (panels.far - panels.near < 1e-5 * panels.near)] = False
        central = changes.any(axis=0) * (SIZE - np.abs(np.arange(SIZE - 1) - SIZE / 2))
        crossed, flags = changes.any(axis=2), np.array([kinds for _, *kinds in watched], float)
        return np.vstack([(central.argmax(axis=1) + 1) * crossed.any(axis=0), np.minimum(flags.T @ crossed, 1)])

    def _located(self, panels: Panels, crossings: Array, scope: Scope) -> Array:
        """The fraction at which each panel crosses a landmark, or 0."""
        result, crossing = np.zeros(len(panels.owner)), crossings[0] > 0
        if crossing.any():
            panels, after = panels.take(crossing), crossings[0, crossing].astype(np.intp)
            lo, hi = NODES[after - 1], NODES[after]
            for _ in range(17):
                tick()
                fractions = np.linspace(lo, hi, 9, axis=1)
                first = (np.diff(self._sides(panels, fractions, scope), axis=2) != 0).any(axis=0).argmax(axis=1)
                lo, hi = (fractions[np.arange(len(first)), first + i] for i in (0, 1))
            result[crossing] = hi
        return result

    def _logs(self, panels: Panels, scope: Scope) -> Array:
        parts = [self.at_nodes(panels.take(part), scope).log for part in batches(len(panels.owner), BATCH // SIZE)]
        return np.concatenate(parts).reshape(-1, SIZE)

    def profile(self, scope: Scope) -> Profile | None:
        total, panels, masses = self.settle(scope)
        if total.log[0] == -np.inf:
            return None
        logs, heavy = np.full((len(masses), SIZE), -np.inf), masses > total.log[0] - 60
        logs[heavy] = self._logs(panels.take(heavy), scope) if heavy.any() else 0
        return Profile(panels, logs, masses, float(total.error[0]) if heavy.any() else HOPELESS)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        _, panels, logs = self.settle(scope)
        used, which = np.unique(chosen(logs, panels.owner, points, rng), return_inverse=True)
        panels = panels.take(used)
        values = values_at(panels.take(which), self._logs(panels, scope)[which], rng.random(len(which)))
        return self.body.completed(scope, points, {self.wire.symbol: values}, rng)


def _gathered(parts: Sequence[tuple[Panels, Estimate, Findings, Array]]) -> tuple[Panels, Estimate, Findings, Array]:
    panels = Panels.joined([part[0] for part in parts])
    order = np.argsort(panels.owner, kind="stable")
    found = Findings._make(np.concatenate(fields, axis=-1)[..., order] for fields in zip(*(part[2] for part in parts)))
    crossings = np.concatenate([part[3] for part in parts], axis=1)[:, order]
    return panels.take(order), joined([part[1] for part in parts]).take(order), found, crossings
