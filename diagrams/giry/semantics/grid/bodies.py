"""The tree of integrals: a rule integrates some wires out of a body, which holds terms and further rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from giry.core.expr import ZERO, Expr, Symbol
from giry.core.limits import tick
from giry.semantics.grid.estimates import ROUNDING, Array, Estimate, Index, chosen, joined, log_product
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Landmark, landmarks_of
from giry.semantics.grid.operations import listed
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.scopes import Scope, integrals_in

BATCH = 1 << 14
_HUGE = 1e290
Sample = dict[Symbol, Array]


class Rule(ABC):
    """A way to integrate over `wires`, at each point of a flat scope. It has so many statistics, or none."""

    wires: Sequence[Wire]
    statistics: int

    @property
    @abstractmethod
    def landmarks(self) -> Sequence[Landmark]:
        """What the wires outside should know of."""

    @abstractmethod
    def integrate(self, scope: Scope) -> Estimate: ...

    @abstractmethod
    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        """Values of the wires, drawn once at each of these points of the scope."""

    def profile(self, scope: Scope) -> Profile | None:
        """The distribution of the wire that the plan was told to put first, or None if it has no mass."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Body:
    """The sum of `terms` is the logarithm of a weight. `values` are this level's parts of the statistics."""

    terms: Sequence[Expr]
    values: Sequence[Expr]
    rules: Sequence[Rule]

    @cached_property
    def statistics(self) -> int:
        return max([len(self.values), *(rule.statistics for rule in self.rules)])

    @cached_property
    def landmarks(self) -> list[Landmark]:
        own = landmarks_of([*self.terms, *self.values])
        return list(dict.fromkeys([*own, *(mark for rule in self.rules for mark in rule.landmarks)]))

    @cached_property
    def inexact(self) -> list[Expr]:
        return [expr for expr in (*self.terms, *self.values) if integrals_in(expr)]

    @property
    def wires(self) -> list[Wire]:
        return [wire for rule in self.rules for wire in rule.wires]

    def log(self, scope: Scope) -> Array:
        return log_product([scope.value(term) for term in self.terms] or [np.zeros(())])

    def noise(self, scope: Scope) -> Array:
        """About how far rounding moves the sum of the terms."""
        return ROUNDING / 2 * sum((np.abs(scope.value(term)) for term in self.terms), np.zeros(()))

    def own(self, scope: Scope) -> Estimate:
        """The terms and values alone, flattened."""
        tick()
        log, noise = self.log(scope), self.noise(scope)
        # Far out, huge terms may cancel to nonsense, which must not pass for mass.
        log = np.where((noise > 1e-2) & (noise < np.inf), log - 16 * noise, log)
        error = sum(map(scope.error, self.inexact), noise)
        result = Estimate.of(np.broadcast_to(log, scope.shape).ravel(), len(self.values))
        result.error[:] = np.broadcast_to(error, scope.shape).ravel()
        for row, value in enumerate(self.values):
            if value is not ZERO:
                result.base[row] = scope.full(value).ravel()
                result.shift[row] = np.broadcast_to(scope.low(value), scope.shape).ravel() if scope.precise else 0
        if self.values and not (np.abs(result.base) < _HUGE).all():
            scope.ground.overflowed = True
        return result

    def evaluate(self, scope: Scope) -> Estimate:
        result = self.own(scope)
        if scope.floor is not None:
            scope = Scope({}, scope).above(scope.floor - result.log if len(self.rules) == 1 else None)
        for rule in self.rules:
            alive = np.flatnonzero(np.isfinite(result.log))
            if len(alive) == scope.size:
                result = result.times(rule.integrate(scope))
            else:
                inner = rule.integrate(scope.at(alive)) if len(alive) else Estimate.of(np.zeros(0), rule.statistics)
                whole = Estimate.of(np.zeros(scope.size), rule.statistics)
                whole.put(alive, inner)
                result = result.times(whole)
        return result

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        return {symbol: values for rule in self.rules for symbol, values in rule.draw(scope, points, rng).items()}

    def completed(self, scope: Scope, points: Index, sample: Sample, rng: np.random.Generator) -> Sample:
        """A sample of the wires around this body, and with it one of the wires inside."""
        if not self.rules:
            return sample
        keys = np.stack([points, *sample.values()])
        _, first, inverse = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        inner = Scope({symbol: values[first] for symbol, values in sample.items()}, scope, points[first])
        return sample | self.draw(inner, inverse.ravel(), rng)


class Listing(Rule):
    """The sum over all values of a finite wire."""

    def __init__(self, wire: Wire, body: Body) -> None:
        self.symbol, self.body, self.statistics = wire.symbol, body, body.statistics
        self.wires = [wire, *body.wires]
        self.values = listed(wire.symbol.type)

    @property
    def landmarks(self) -> Sequence[Landmark]:
        return self.body.landmarks

    def _table(self, scope: Scope, points: Index) -> Estimate:
        values = np.tile(self.values, len(points))
        return self.body.evaluate(Scope({self.symbol: values}, scope, np.repeat(points, len(self.values))))

    def integrate(self, scope: Scope) -> Estimate:
        count, parts = len(self.values), []
        for points in batches(scope.size, BATCH // count):
            table = self._table(scope, points)
            parts.append(table.pooled(np.arange(len(points)) * count))
            parts[-1].log[np.isnan(table.log).reshape(-1, count).any(axis=1)] = np.nan
        return joined(parts)

    def draw(self, scope: Scope, points: Index, rng: np.random.Generator) -> Sample:
        every, count = np.arange(scope.size), len(self.values)
        picks = chosen(self._table(scope, every).log, np.repeat(every, count), points, rng)
        return self.body.completed(scope, points, {self.symbol: self.values[picks % count]}, rng)


def batches(count: int, size: int) -> list[Index]:
    return [np.arange(start, min(count, start + max(1, size))) for start in range(0, count, max(1, size))]
