"""Adaptive integration over one real or integer wire, for a whole batch of outer points at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from giry.core.expr import Expr
from giry.core.ranges import type_of
from giry.core.types import BIT
from giry.semantics.grid import progress
from giry.semantics.grid.bodies import BATCH, Body, Rule, Sample, batches
from giry.semantics.grid.crossings import Crossed, Crossings
from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, Mask, chosen, joined
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Landmark, Survey, cuts_at, landmarks_of
from giry.semantics.grid.panels import SIZE, WEIGHTS, Panels, first_panels
from giry.semantics.grid.placing import bound_at, placed
from giry.semantics.grid.profiles import Profile, values_at
from giry.semantics.grid.refinement import Findings, examine, refined, shortfalls
from giry.semantics.grid.scopes import Scope

_OWNERS = 2048
_MOST_ROUNDS = 70
_MOST_PANELS = 40_000  # shared by a batch, though each integral may have a few hundred
_FORCED_PANELS = 200
_NOISE = 1e11
_SHARING = 3  # the logarithm of how many panels may share an error
_PROFILE_REACH = 1e-24

_Table = list[tuple[Panels, Estimate]]


class _State(NamedTuple):
    """All that is known of some panels. Every array runs over them along its last axis."""

    panels: Panels
    sums: Estimate
    found: Findings
    crossed: Crossed

    def take(self, index: Index | Mask) -> _State:
        return _State._make(type(part)._make(field[..., index] for field in part) for part in self)

    @staticmethod
    def gathered(states: Sequence[_State]) -> _State:
        """Sorted by owner."""
        kinds = zip(*states)
        whole = _State._make(type(kind[0])._make(np.concatenate(f, axis=-1) for f in zip(*kind)) for kind in kinds)
        return whole.take(np.argsort(whole.panels.owner, kind="stable"))


class Line(Rule):
    """Over an integer wire that is not `smooth`, no sum may be taken for an integral."""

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
        if scope.floor is not None:
            inner.above((scope.floor[panels.owner, None] - slopes - _SHARING).ravel())
        return self.body.evaluate(inner).weighed(slopes.ravel())

    def settle(self, scope: Scope, table: _Table | None = None) -> tuple[Estimate, Panels, Array]:
        """The integrals, and the panels that they end with, in the order of their owners, with the mass of each.

        A `table` gains the nodes of every panel. Then they must also serve to interpolate, and far into the tails.
        """
        result = Estimate.of(np.full(scope.size, -np.inf), self.statistics)
        fresh, crossings = self.start(scope), Crossings(self.wire, self.survey, scope)
        done, kept = [(fresh.take(slice(0)), np.zeros(0))], list[_State]()
        for turn in range(_MOST_ROUNDS if len(fresh.owner) else 0):
            parts = (fresh.take(part) for part in batches(len(fresh.owner), BATCH // SIZE))
            state = _State.gathered([*kept, *(self._examined(part, scope, crossings, table) for part in parts)])
            panels, sums, found, crossed = state
            progress.report(f"{len(panels.owner):,} panels along `{self.wire.symbol.name}`")
            totals, errors, restless = shortfalls(panels, sums, found)
            starts = np.flatnonzero(np.diff(panels.owner, prepend=-1))
            counts = np.diff(starts, append=len(errors))
            # Nothing is gained below the noise in the integrand.
            goal = np.repeat(
                np.maximum(scope.goal(totals.log, panels.owner[starts]), 4 * np.minimum(totals.error, 0.1)), counts
            )
            crowd = np.repeat(counts, counts)
            # The errors of many panels are far from adding up.
            goal = np.maximum(goal, scope.tolerance * np.minimum(crowd / 4, 12) * (crowd > 40))
            log = np.repeat(totals.log, counts)
            share = np.nan_to_num(np.exp(sums.log - log))
            errors += 1e-3 * crossed.sharp * share
            restless |= (panels.far == np.inf) & (share > _PROFILE_REACH) & (table is not None)
            unmet = np.repeat(np.add.reduceat(errors, starts), counts) > goal
            split = (unmet & (errors > goal / crowd)) | restless | (crossed.sought & (crowd < _FORCED_PANELS))
            # Where logarithms are so large that they are all noise, it is enough to climb to the top.
            climbing = (np.maximum(sums.log, found.hidden) >= log - 2) & (found.stop - found.start < 0.6)
            split = np.where(np.isfinite(log) & (np.abs(log) > _NOISE), climbing | restless, split)
            split &= ~found.stuck & (crowd < max(600, _MOST_PANELS // scope.size)) & (turn < _MOST_ROUNDS - 1)
            busy = np.logical_or.reduceat(split, starts)
            totals.error[:] = np.fmin(totals.error + np.add.reduceat(errors, starts), HOPELESS)
            result.put(panels.owner[starts[~busy]], totals.take(~busy))
            going = np.repeat(busy, counts)
            done.append((panels.take(~going), sums.log[~going]))
            if not busy.any():
                break
            kept, (panels, _, found, crossed) = [state.take(going & ~split)], state.take(split)
            fresh = refined(
                panels, found, crossings.located(panels, crossed), bool(self.body.rules or self.body.inexact)
            )
        panels = Panels.joined([part for part, _ in done])
        order = np.argsort(panels.owner, kind="stable")
        return result, panels.take(order), np.concatenate([logs for _, logs in done])[order]

    def _examined(self, panels: Panels, scope: Scope, crossings: Crossings, table: _Table | None) -> _State:
        nodes = self.at_nodes(panels, scope)
        sums, found = examine(panels, nodes, tabulating=table is not None)
        if table is not None:
            table.append((panels, nodes))
        if not self.smooth:
            found.slips[0][:, ~panels.is_exact] += 1
        crossed = crossings.within(panels)
        if crossings.sides and crossed.sharp.any() and not self.body.rules:
            # A condition may hold between two nodes at which it fails, so the mass without it is at stake.
            unconditional = Line(self.wire, Body(self._unconditional_terms, (), ()), self.smooth)
            logs = unconditional.at_nodes(panels.take(crossed.sharp), scope).log.reshape(-1, SIZE)
            at_stake = np.fmax.reduce(logs + np.log(WEIGHTS), axis=1)
            found.hidden[crossed.sharp] = np.fmax(found.hidden[crossed.sharp], at_stake)
        return _State(panels, sums, found, crossed)

    @cached_property
    def _unconditional_terms(self) -> list[Expr]:
        return [term for term in self.body.terms if term.op != "logabs" or type_of(term.args[0]) != BIT]

    def _nodes(self, panels: Panels, scope: Scope) -> Estimate:
        return joined([self.at_nodes(panels.take(part), scope) for part in batches(len(panels.owner), BATCH // SIZE)])

    def profile(self, scope: Scope) -> Profile | None:
        seen: _Table = []
        total, panels, masses = self.settle(scope, seen)
        if total.log[0] == -np.inf:
            return None
        every = zip(*(field.tolist() for field in Panels.joined([part for part, _ in seen])))
        places = {panel: place for place, panel in enumerate(every)}
        kept = np.array([places[panel] for panel in zip(*(field.tolist() for field in panels))])
        nodes = joined([nodes for _, nodes in seen]).take((kept[:, None] * SIZE + np.arange(SIZE)).ravel())
        error = float(total.error[0]) if np.isfinite(total.log[0]) else HOPELESS
        return Profile(panels, nodes.log.reshape(-1, SIZE), nodes.error.reshape(-1, SIZE), masses, error)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        _, panels, logs = self.settle(scope)
        used, which = np.unique(chosen(logs, panels.owner, points, rng), return_inverse=True)
        panels = panels.take(used)
        values = values_at(
            panels.take(which), self._nodes(panels, scope).log.reshape(-1, SIZE)[which], rng.random(len(which))
        )
        return self.body.completed(scope, points, {self.wire.symbol: values}, rng)
