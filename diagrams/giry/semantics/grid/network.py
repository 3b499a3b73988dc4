"""Many wires with little between them, as in a chain: one set of nodes for each wire, and a tensor contraction.

The nodes of a real wire start where a pass from the oldest wire to the newest expects its mass. Then all marginals are
computed, the panels on which a marginal is not resolved are split, and so on until none is left.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from giry.core.expr import ZERO, Expr, Symbol
from giry.core.limits import tick
from giry.semantics.contraction import floats
from giry.semantics.contraction.plan import Plan
from giry.semantics.contraction.run import Messages, contract
from giry.semantics.grid import progress
from giry.semantics.grid.bodies import Body, Rule, Sample, batches
from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, chosen, joined
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Cuts, Kind, Landmark, Survey, cuts_at
from giry.semantics.grid.line import Line
from giry.semantics.grid.operations import listed
from giry.semantics.grid.panels import SIZE, WEIGHTS, Panels, first_panels
from giry.semantics.grid.placing import bound_at, placed
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.refinement import examine, refined, shortfalls
from giry.semantics.grid.scopes import Scope
from giry.semantics.grid.terms import free, log_terms

_PARTICLES = 12
_MOST_SWEEPS = 24
_MOST_CELLS = 200_000_000
_LARGEST_TABLE = 16_000_000
_BATCH_CELLS = 4_000_000
_NODES_EXPECTED = 150


class _Scout(Line):
    """A wire's integrand, averaged over a few likely values of the wires before it."""

    def __init__(self, wire: Wire, body: Body, particles: Mapping[Expr, Array]) -> None:
        super().__init__(wire, body, smooth=wire.is_real)
        self.particles = particles
        self.places, self.survey = self.survey.places, Survey((), (), ())

    def start(self, scope: Scope) -> Panels:
        few = Scope(
            {x: values[1::3] for x, values in self.particles.items()}, scope, np.zeros(_PARTICLES // 3, np.intp)
        )
        cuts = []
        for place in self.places:
            moving = not self.particles.keys().isdisjoint(free(place.value))
            cut = cuts_at(place, few if moving else scope, 12)
            cuts.append(
                Cuts(
                    cut.value.reshape(-1, 1), cut.low.reshape(-1, 1), cut.scale.reshape(-1, 1), cut.sharp and not moving
                )
            )
        lo, hi = bound_at(self.wire.lo, -np.inf, scope), bound_at(self.wire.hi, np.inf, scope)
        return first_panels(lo, hi, cuts, not self.wire.is_real)

    def at_nodes(self, panels: Panels, scope: Scope) -> Estimate:
        offsets, slopes = panels.nodes(self.smooth)
        inner = placed(self.wire, panels, offsets, scope)
        both = Scope({x: values[:, None] for x, values in self.particles.items()}, inner)
        logs = np.nan_to_num(self.body.own(both).log, nan=-np.inf, neginf=-np.inf).reshape(-1, inner.size)
        return Estimate.of(np.logaddexp.reduce(logs) + slopes.ravel())


class _Grid:
    """The nodes of one wire. A finite wire has no panels."""

    def __init__(self, wire: Wire, panels: Panels | None) -> None:
        self.panels = panels
        if panels is None:
            self.values = listed(wire.symbol.type)
            self.lows, self.weights = None, np.zeros(len(self.values))
            return
        offsets, self.slopes = panels.nodes(wire.is_real)
        inner = placed(wire._replace(lo=None, hi=None), panels, offsets, Scope({}, Scope(), np.zeros(1, np.intp)))
        self.values, self.lows = inner.value(wire.symbol), inner.lows.get(wire.symbol)
        self.weights = (self.slopes + np.log(WEIGHTS)).ravel()


class Network(Rule):
    """`values` are the statistics, each a function of a few wires."""

    def __init__(self, wires: Sequence[Wire], terms: Sequence[Expr], values: Sequence[Expr]) -> None:
        loose = [wire.loosened() for wire in wires]
        self.wires, self.values, self.statistics = [wire for wire, _ in loose], values, len(values)
        self.position = {wire.symbol: i for i, wire in enumerate(wires)}
        # How many of a wire's own terms come before another wire reads it. Later ones normalise its readers.
        self.before_read: dict[int, int] = {}
        groups: dict[tuple[int, ...], list[Expr]] = {(i,): [] for i in range(len(wires))}
        for term in (*terms, *(term for _, weight in loose for term in log_terms(weight))):
            if (axes := self.axes(term)) not in groups:
                self.before_read.update({i: len(groups[i,]) for i in axes if i not in self.before_read})
            groups.setdefault(axes, []).append(term)
        self.factors = {axes: Body(group, (), ()) for axes, group in groups.items()}
        self.most_nodes = 10_000
        self.open = [i for i, wire in enumerate(self.wires) if not wire.is_listed]

    def axes(self, expr: Expr) -> tuple[int, ...]:
        return tuple(sorted(self.position[symbol] for symbol in free(expr) if symbol in self.position))

    @cached_property
    def cost(self) -> int:
        sizes = [len(listed(wire.symbol.type)) if wire.is_listed else _NODES_EXPECTED for wire in self.wires]
        return Plan([*self.factors, *filter(None, map(self.axes, self.values))], sizes).cost

    @cached_property
    def has_kinks(self) -> bool:
        """Whether some kink moves with two real wires, so that no fixed nodes can follow it."""
        marks = (mark for body in self.factors.values() for mark in body.landmarks if mark.kind >= Kind.KINK)
        return any(sum(self.wires[i].is_real for i in self.axes(mark.expr)) > 1 for mark in marks)

    @cached_property
    def landmarks(self) -> Sequence[Landmark]:
        hidden = {self.wires[i].symbol for i in self.open}
        marks = (
            mark for body in self.factors.values() for mark in body.landmarks if hidden.isdisjoint(free(mark.expr))
        )
        every = list(dict.fromkeys(marks))
        return every[:: 1 + len(every) // 24]

    def _scope(self, axes: Sequence[int], grids: Sequence[_Grid], scope: Scope) -> Scope:
        """These wires along new axes, in front of the batch's."""
        shapes = {self.wires[i].symbol: (grids[i], (-1, *[1] * (len(axes) - k))) for k, i in enumerate(axes)}
        values: dict[Expr, Array] = {x: grid.values.reshape(shape) for x, (grid, shape) in shapes.items()}
        lows: dict[Expr, Array] = {x: g.lows.reshape(shape) for x, (g, shape) in shapes.items() if g.lows is not None}
        return Scope(values, scope, lows=lows, tolerance=max(scope.tolerance / len(self.factors), 1e-14))

    def _table(self, axes: tuple[int, ...], grids: Sequence[_Grid], scope: Scope) -> tuple[Array, Array]:
        """A factor's logarithms, and the error at its heaviest entry."""
        body, inner = self.factors[axes], self._scope(axes, grids, scope)
        logs = np.broadcast_to(body.log(inner), inner.shape)
        logs = np.where(logs < np.inf, logs, -np.inf)
        logs = logs + grids[axes[0]].weights[:, None] if len(axes) == 1 else logs
        if not body.inexact:
            return logs, np.zeros(scope.size)
        errors, heaviest = body.own(inner).error.reshape(-1, scope.size), logs.reshape(-1, scope.size).argmax(axis=0)
        return logs, errors[heaviest, np.arange(scope.size)]

    def _contracted(self, tables: Sequence[floats.Weights], sizes: Sequence[int], keep: tuple[int, ...]) -> Array:
        """The weights of the kept wires. The batch is one more, and comes last."""
        batch = len(self.wires)
        plan = Plan([(*axes, batch) for axes in self.factors], sizes, (*keep, batch))
        plan.require_room()
        return floats.to_logs(contract(plan, floats.FLOATS, tables))

    def _statistic(self, value: Expr, logs: Array, grids: Sequence[_Grid], scope: Scope) -> Estimate:
        """The value at each combination of its wires' nodes, with the batch first."""
        inner = self._scope(self.axes(value), grids, scope)
        entries = Body((), [value], ()).own(inner)._replace(log=logs.ravel())
        return entries.take(np.arange(inner.size).reshape(-1, scope.size).T.ravel())

    def _summed(self, grids: Sequence[_Grid], scope: Scope, rows: Sequence[int]) -> Estimate:
        """The mass on these nodes, and some of the statistics."""
        logs, errors = zip(*(self._table(axes, grids, scope) for axes in self.factors))
        # Each point of the batch is scaled by itself, so that most tables fit in plain floats.
        tops = [np.nan_to_num(table.reshape(-1, scope.size).max(axis=0), neginf=0) for table in logs]
        tables = [floats.from_logs(table - top) for table, top in zip(logs, tops)]
        sizes = [*(len(grid.values) for grid in grids), scope.size]
        result = Estimate.of(self._contracted(tables, sizes, ()) + sum(tops), self.statistics)
        result.error[:] = sum(errors)
        for row in rows:
            entries = self._statistic(
                self.values[row], self._contracted(tables, sizes, self.axes(self.values[row])), grids, scope
            )
            pooled = entries.pooled(np.arange(scope.size) * (len(entries.log) // scope.size))
            result.base[row], result.shift[row], result.sd[row] = (field[0] for field in pooled[2:])
        return result

    def integrate(self, scope: Scope) -> Estimate:
        if self.open:
            return joined([self._settle(scope.at(point))[0] for point in batches(scope.size, 1)])
        grids = [_Grid(wire, None) for wire in self.wires]
        rows = [row for row, value in enumerate(self.values) if value is not ZERO]
        return joined(
            [self._summed(grids, scope.at(part), rows) for part in batches(scope.size, _BATCH_CELLS // self.cost)]
        )

    def _first_grids(self, scope: Scope) -> list[_Grid]:
        newest: list[list[tuple[int, ...]]] = [[] for _ in self.wires]
        for axes in self.factors:
            newest[axes[-1]].append(axes)
        readers = Counter(i for axes in self.factors for i in axes)
        rng, particles, grids = np.random.default_rng(0), dict[Symbol, Array](), []
        rough, levels = Scope({}, scope, tolerance=1e-3), (np.arange(_PARTICLES) + 0.5) / _PARTICLES
        for wire, factors in zip(self.wires, newest):
            tick()
            if wire.is_listed:
                grids.append(_Grid(wire, None))
                particles[wire.symbol] = rng.choice(grids[-1].values, _PARTICLES)
                continue
            parents: dict[Expr, Array] = {
                x: particles[x] for axes in factors for i in axes[:-1] for x in [self.wires[i].symbol]
            }
            terms = [term for axes in factors for term in self.factors[axes].terms]
            if is_parameter := readers[position := self.position[wire.symbol]] > 4 and not parents:
                terms = terms[: self.before_read[position]]
            scout = _Scout(wire, Body(terms, (), ()), parents)
            grids.append(grid := _Grid(wire, panels := scout.settle(rough)[1]))
            order = np.argsort(grid.values)
            logs = (scout.at_nodes(panels, rough).log + np.tile(np.log(WEIGHTS), len(panels.owner)))[order]
            shares = np.cumsum(np.nan_to_num(np.exp(logs - logs.max()), nan=1))
            picks = grid.values[order][np.searchsorted(shares, levels * shares[-1])]
            # A parameter of many steps takes its median, lest an unlikely scale make all their nodes fine.
            particles[wire.symbol] = np.full(_PARTICLES, np.median(picks)) if is_parameter else rng.permutation(picks)
        return grids

    def _settle(self, scope: Scope, tabulating: bool = False) -> tuple[Estimate, list[_Grid], dict[int, Profile]]:
        grids = self._first_grids(scope)
        tables: dict[tuple[int, ...], floats.Weights] = {}
        errors: dict[tuple[int, ...], float] = {}
        result = Estimate.of(np.full(1, np.nan), self.statistics)
        result.error[:], profiles = HOPELESS, dict[int, Profile]()
        homes = [self.axes(value) for value in self.values]
        for sweep in range(_MOST_SWEEPS):
            plan = Plan(list(self.factors), [len(grid.values) for grid in grids])
            crowded = sum(plan.cells) > _MOST_CELLS or max(plan.cells) > _LARGEST_TABLE
            if crowded or max(len(grids[i].values) for i in self.open) > self.most_nodes:
                result.error[:] = max(
                    result.error[0],
                    HOPELESS * any(len(home) != 1 or home[0] not in self.open for home in homes if home),
                )
                break
            for axes in self.factors:
                if axes not in tables:
                    progress.report(f"sweep {sweep + 1} over {len(self.wires):,} wires")
                    logs, error = self._table(axes, grids, scope)
                    tables[axes], errors[axes] = floats.from_logs(logs[..., 0]), float(error[0])
            messages = Messages(plan, floats.FLOATS, [tables[axes] for axes in self.factors])
            marginals = dict(zip(self.open, map(floats.to_logs, messages.marginals(self.open))))
            counts = [len(grids[i].values) // SIZE for i in self.open]
            panels = Panels.joined([p._replace(owner=p.owner + i) for i in self.open if (p := grids[i].panels)])
            densities = np.concatenate(list(marginals.values())).reshape(-1, SIZE) - np.log(WEIGHTS)
            nodes, offset = Estimate.of(densities.ravel(), self.statistics), np.cumsum([0, *counts])
            own = {
                row: self.open.index(home[0])
                for row, home in enumerate(homes)
                if len(home) == 1 and home[0] in marginals
            }
            for row, k in own.items():
                part = self._statistic(self.values[row], marginals[self.open[k]], grids, scope)
                place = slice(offset[k] * SIZE, offset[k + 1] * SIZE)
                nodes.base[row, place], nodes.shift[row, place] = part.base[0], part.shift[0]
            sums, found = examine(panels, nodes, tabulating)
            found.slips[0][:, panels.is_last | (panels.whole & ~panels.is_exact)] = 1
            totals, shortfall, restless = shortfalls(panels, sums, found)
            result = Estimate.of(floats.to_logs(messages.result).reshape(1), self.statistics)
            result.error[:] = min(shortfall.sum() + sum(errors.values()), HOPELESS)
            for row, k in own.items():
                result.base[row], result.shift[row], result.sd[row] = (field[row, k] for field in totals[2:])
            for k, i in enumerate(self.open):
                mine = slice(offset[k], offset[k + 1])
                errors_at_nodes = np.zeros(densities[mine].shape)
                profiles[i] = Profile(
                    panels.take(mine), densities[mine], errors_at_nodes, sums.log[mine], float(result.error[0])
                )
            goal = 10 * scope.tolerance
            split = (
                (shortfall > goal / len(shortfall)) & (shortfall.sum() > goal) | restless & panels.is_end
            ) & ~found.stuck
            if not split.any() or sweep == _MOST_SWEEPS - 1:
                if rest := [row for row, home in enumerate(homes) if home and row not in own]:
                    joint = self._summed(grids, scope, rest)
                    result.base[rest], result.shift[rest], result.sd[rest] = (field[rest] for field in joint[2:])
                break
            # With tables of three wires, panels that carry nothing are too dear to keep.
            weight = np.maximum(sums.log, found.hidden) - result.log
            dead = (weight < np.log(goal) - 20) & ~split & (max(map(len, self.factors)) > 2) & (result.error < 0.1)
            finer = Panels.joined([panels.take(~split & ~dead), refined(panels.take(split), found.take(split))])
            order = np.argsort(finer.owner, kind="stable")
            changed = np.unique(panels.owner[split | dead])
            for i, start, stop in zip(
                changed, *(np.searchsorted(finer.owner[order], changed, side) for side in ("left", "right"))
            ):
                grids[i] = _Grid(
                    self.wires[i], finer.take(order[start:stop])._replace(owner=np.zeros(stop - start, np.intp))
                )
            stale = set(changed.tolist())
            tables = {axes: table for axes, table in tables.items() if stale.isdisjoint(axes)}
        return result, grids, profiles

    def profile(self, scope: Scope) -> Profile | None:
        """That of the first wire."""
        return self._settle(scope, tabulating=True)[2].get(0)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        sample = {wire.symbol: np.zeros(len(points)) for wire in self.wires}
        for part in batches(scope.size, 1 if self.open else _BATCH_CELLS // self.cost):
            here, mine = scope.at(part), (points >= part[0]) & (points <= part[-1])
            grids = self._settle(here)[1] if self.open else [_Grid(wire, None) for wire in self.wires]
            picks = self._backwards(grids, here, points[mine] - part[0], rng)
            for i, wire in enumerate(self.wires):
                sample[wire.symbol][mine] = grids[i].values[picks[i]]
        return sample

    def _backwards(
        self, grids: Sequence[_Grid], scope: Scope, points: Index, rng: np.random.Generator
    ) -> dict[int, Index]:
        """Nodes drawn by undoing the contraction: each step's summed wires, given those that it keeps."""
        batch, count = len(self.wires), len(points)
        plan = Plan([(*axes, batch) for axes in self.factors], [*(len(g.values) for g in grids), scope.size], (batch,))
        tables = [floats.from_logs(self._table(axes, grids, scope)[0]) for axes in self.factors]
        slots, picks = Messages(plan, floats.FLOATS, tables).slots, {batch: points}
        for left, right, *_ in reversed(plan.steps):
            tick()
            if summed := [i for i in dict.fromkeys((*plan.scopes[left], *plan.scopes[right])) if i not in picks]:
                cells = np.indices([len(grids[i].values) for i in summed]).reshape(len(summed), 1, -1)
                logs = np.zeros((count, cells.shape[2]))
                for slot in (left, right):
                    index = tuple(
                        cells[summed.index(i)] if i in summed else picks[i][:, None] for i in plan.scopes[slot]
                    )
                    logs += floats.to_logs(slots[slot])[index]
                every = np.arange(count)
                cell = chosen(logs.ravel(), np.repeat(every, cells.shape[2]), every, rng) % cells.shape[2]
                picks.update(zip(summed, cells[:, 0, cell]))
        return picks
