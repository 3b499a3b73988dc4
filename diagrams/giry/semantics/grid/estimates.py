"""Batches of weighted results, and how they multiply and add."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

ROUNDING = 2.0**-53
HOPELESS = 1e3
"""The largest relative error that is recorded."""


class Estimate(NamedTuple):
    """The last axis runs over the batch. `log` is the logarithm of a mass, and NaN where it could not be computed.

    The rest have a row for each statistic, whose mean is `base + shift`: two parts, so that a spread far below the
    mean's last digit survives. A moment that does not exist is not finite. `error` is relative: to the mass, and for
    the moments to the spread.
    """

    log: Array
    error: Array
    base: Array
    shift: Array
    sd: Array

    @staticmethod
    def of(log: Array, statistics: int = 0) -> Estimate:
        return Estimate(log, np.zeros(len(log)), *np.zeros((3, statistics, len(log))))

    @property
    def mean(self) -> Array:
        return self.base + self.shift

    @property
    def unit(self) -> Array:
        """What the errors of moments are relative to: the sd, unless that is only the rounding of a constant."""
        size = np.abs(self.mean)
        return np.maximum(np.where(self.sd < 1e-14 * size, 1e-6 * size, self.sd), 1e-300)

    def take(self, index: Index | Mask | slice) -> Estimate:
        return Estimate(*(field[..., index] for field in self))

    def put(self, index: Index | Mask, other: Estimate) -> None:
        for field, values in zip(self, other):
            field[..., index] = values

    def placed(self, index: Index | Mask, size: int) -> Estimate:
        """These entries at their places in a larger batch, which has mass 0 elsewhere."""
        whole = Estimate.of(np.full(size, -np.inf), len(self.base))
        whole.put(index, self)
        return whole

    def weighed(self, logs: Array | float) -> Estimate:
        return self._replace(log=self.log + logs)

    def times(self, other: Estimate) -> Estimate:
        """Two independent parts together: masses multiply, and statistics add."""
        log, error = log_product([self.log, other.log]), self.error + other.error
        if not len(self.base) or not len(other.base):
            return Estimate(log, error, *(self if len(self.base) else other)[2:])
        base, rest = two_sum(self.base, other.base)
        return Estimate(log, error, base, self.shift + other.shift + rest, np.hypot(self.sd, other.sd))

    def pooled(self, starts: Index) -> Estimate:
        """The sum of each run of entries. Entries that could not be computed are left out."""
        sizes = np.diff(starts, append=len(self.log))
        logs = np.where(np.isnan(self.log), -np.inf, self.log)
        top = np.maximum.reduceat(logs, starts)
        relative = logs - np.repeat(np.where(np.isfinite(top), top, 0), sizes)
        weights = np.exp(relative)
        total = np.add.reduceat(weights, starts)
        log = np.where(np.isfinite(top), top + np.log(total), top)
        total[total == 0] = 1

        def average(values: Array) -> Array:
            result: Array = np.add.reduceat(np.where(weights > 0, weights * values, 0), starts, axis=-1) / total
            return result

        error = np.fmin(average(self.error), HOPELESS)
        if not len(self.base):
            return Estimate(log, error, *np.zeros((3, 0, len(log))))
        heaviest = np.maximum.reduceat(np.where(relative == 0, np.arange(len(logs)), 0), starts)
        base = np.where(np.isfinite(top), self.base[:, heaviest], 0)
        offsets = (self.base - np.repeat(base, sizes, axis=1)) + self.shift
        shift = average(offsets)
        # Square roots of weights reach twice as far into the tails, as squares of values need.
        roots = np.exp(relative / 2)
        spreads = np.where(roots > 0, roots * np.hypot(offsets - np.repeat(shift, sizes, axis=1), self.sd), 0)
        unit = np.maximum(np.maximum.reduceat(spreads, starts, axis=1), 1e-300)
        parts = (spreads / np.repeat(unit, sizes, axis=1)) ** 2
        squares = np.add.reduceat(parts, starts, axis=1)
        # A light entry far out may carry much of a variance, and then so does its error.
        slips = np.add.reduceat(np.where(parts > 0, parts * self.error, 0), starts, axis=1) / squares
        error = np.fmin(np.fmax(error, np.fmax.reduce(slips) / 2), HOPELESS)
        return Estimate(log, error, base, shift, unit * np.sqrt(squares / total))

    def total(self) -> Estimate:
        return self.pooled(np.zeros(1, np.intp))


def joined(parts: Sequence[Estimate]) -> Estimate:
    return parts[0] if len(parts) == 1 else Estimate(*(np.concatenate(fields, axis=-1) for fields in zip(*parts)))


def added(parts: Sequence[Estimate]) -> Estimate:
    """The sum of several batches, entry by entry."""
    if len(parts) == 1:
        return parts[0]
    size, count = len(parts[0].log), len(parts)
    entries = joined(parts).take(np.arange(size * count).reshape(count, size).T.ravel())
    result = entries.pooled(np.arange(size) * count)
    result.log[np.isnan(entries.log).reshape(size, count).any(axis=1)] = np.nan
    return result


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what rounding lost."""
    total = a + b
    part = total - a
    lost = (a - (total - part)) + (b - part)
    return total, np.where(np.isfinite(lost), lost, 0)


def log_product(logs: Sequence[Array]) -> Array:
    """The sum of logarithms, in which a weight of 0 wins over one that has no value."""
    total = logs[0]
    for log in logs[1:]:
        total = total + log
    if np.isnan(total).any():
        for log in logs:
            total = np.where(log == -np.inf, -np.inf, total)
    return total


def chosen(logs: Array, groups: Index, wanted: Index, rng: np.random.Generator) -> Index:
    """For each of `wanted`, a random entry of that group, by weight. `groups` is sorted."""
    logs = np.where(np.isnan(logs), -np.inf, logs)
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    totals = np.repeat(np.logaddexp.reduceat(logs, starts), np.diff(starts, append=len(logs)))
    edges = np.concatenate([[0], np.cumsum(np.nan_to_num(np.exp(logs - totals)))])
    first, last = np.searchsorted(groups, wanted), np.searchsorted(groups, wanted, side="right")
    targets = edges[first] + rng.random(len(wanted)) * (edges[last] - edges[first])
    picks: Index = np.clip(np.searchsorted(edges, targets, side="right") - 1, first, last - 1)
    return picks
