"""The distribution of one wire, interpolated between the nodes of its panels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from giry.semantics.grid.estimates import Array, Index
from giry.semantics.grid.panels import NODES, SIZE, TO_LEGENDRE, WEIGHTS, Panels

_MOST_PEAKS = 4


def _shares(panels: Panels, logs: Array, fractions: Array) -> Array:
    """The part of each panel's mass that lies before a fraction of it."""
    values = np.nan_to_num(np.exp(logs - np.nanmax(logs[:, 1:-1], axis=1, initial=-1e300)[:, None]), posinf=0)
    series = values[:, 1:-1] @ TO_LEGENDRE
    shares = legendre.legval(2 * fractions - 1, legendre.legint(series.T, lbnd=-1), tensor=False) / (2 * series[:, 0])
    if panels.whole.any():
        offsets = panels.offsets(fractions[:, None])[0]
        masses = np.exp(logs + np.log(WEIGHTS) - np.max(logs + np.log(WEIGHTS), axis=1, keepdims=True))
        counted = (masses * (panels.nodes()[0] < offsets)).sum(axis=1) / masses.sum(axis=1)
        shares = np.where(panels.is_exact, counted, shares)
    power = (logs[:, 0] - logs[:, 10]) / (5 * np.log(10))
    return np.asarray(np.clip(np.nan_to_num(np.where(panels.is_last, fractions**power, shares)), 0, 1))


def values_at(panels: Panels, logs: Array, shares: Array) -> Array:
    """The value in each panel before which this share of its mass lies."""
    lo, hi = np.zeros(len(shares)), np.ones(len(shares))
    for _ in range(30):
        short = _shares(panels, logs, middle := (lo + hi) / 2) < shares
        lo, hi = np.where(short, middle, lo), np.where(short, hi, middle)
    offsets = panels.offsets(hi[:, None])[0][:, 0]
    values: Array = panels.anchor + panels.sign * np.where(panels.whole, np.floor(offsets) + 0.5, offsets)
    return values


@dataclass(frozen=True, eq=False)
class Profile:
    """`logs` has the integrand times the slope at each panel's nodes. `masses` are logarithms too."""

    panels: Panels
    logs: Array
    errors: Array
    masses: Array
    error: float

    @cached_property
    def _sorted(self) -> tuple[Index, Array, Array]:
        """The panels from left to right, their left edges, and the share of the mass before each."""
        p = self.panels
        offsets = np.where(p.sign > 0, p.near, -p.far)
        order = np.lexsort((offsets, p.low, p.anchor))
        shares = np.exp(self.masses[order] - self.log_mass)
        return order, (p.anchor + offsets)[order], np.concatenate([[0], np.cumsum(shares)])

    @cached_property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce(self.masses))

    def _locate(self, x: Array, low: Array | float = 0) -> tuple[Index, Panels, Array]:
        order, edges, _ = self._sorted
        rank = np.maximum(np.searchsorted(edges, x, side="right") - 1, 0)
        p = self.panels.take(order[rank])
        return rank, p, p._replace(low=p.low - low).fractions(x)

    def below(self, x: Array) -> Array:
        """The share of the mass that lies at or below x."""
        order, edges, before = self._sorted
        whole = self.panels.whole.any()
        rank, p, fractions = self._locate(x := np.floor(x) + 0.5 if whole else x)
        logs = self.logs[order[rank]]
        shares = _shares(p, logs, fractions)
        inside = np.where((p.sign > 0) == (p.far < np.inf), shares, 1 - shares)
        if not whole:
            return before[rank] + inside * np.diff(before)[rank]
        slopes = [self.density(end + 0.5) - self.density(end - 0.5) for end in (x, np.nan_to_num(edges[rank]))]
        integral = inside * (np.exp(logs - self.log_mass) @ WEIGHTS)
        return before[rank] + integral - np.where(p.is_exact, 0, slopes[0] - slopes[1]) / 24

    def density(self, x: Array) -> Array:
        rank, p, fractions = self._locate(x)
        values = np.nan_to_num(np.exp(self.logs[self._sorted[0][rank]] - self.log_mass))
        between = legendre.legval(2 * fractions - 1, (values[:, 1:-1] @ TO_LEGENDRE).T, tensor=False)
        offsets = p.sign * (x - p.anchor)
        counted = (values * WEIGHTS * (p.near[:, None] + 0.5 + np.arange(SIZE) == offsets[:, None])).sum(axis=1)
        density = np.where(p.is_exact, counted, between / p.offsets(fractions[:, None])[1][:, 0])
        return np.where((offsets >= p.near) & (offsets <= p.far), np.maximum(np.nan_to_num(density), 0), 0)

    @cached_property
    def _series(self) -> tuple[Array, Array, Array, Array]:
        """Each panel's Legendre series, whether that is of the logarithm, its error, and the largest logarithm."""
        top = np.nanmax(self.logs[:, 1:-1], axis=1, initial=-1e300)
        logs = self.logs[:, 1:-1] - top[:, None]
        series = [values @ TO_LEGENDRE for values in (np.nan_to_num(np.exp(logs)), logs)]
        plain, logged = (np.abs(terms[:, -2:]).sum(axis=1) for terms in series)
        by_log = logged < np.maximum(100 * plain, 1e-9)
        return np.where(by_log[:, None], series[1], series[0]), by_log, np.where(by_log, logged, plain), top

    def log_at(self, x: Array, low: Array) -> tuple[Array, Array]:
        """The logarithm of the integrand, and its error."""
        rank, p, fractions = self._locate(x, low)
        index = self._sorted[0][rank]
        series, by_log, slip, top = (part[index] for part in self._series)
        value = legendre.legval(2 * fractions - 1, series.T, tensor=False)
        log, error = np.where(by_log, value, np.log(value)), np.where(by_log, slip, slip / value)
        # Where the series is no good, a straight line between nodes at least leads the next search the right way.
        after = np.clip(np.searchsorted(NODES, fractions), 1, SIZE - 1)
        share = np.clip((fractions - NODES[after - 1]) / np.diff(NODES)[after - 1], 1e-9, 1 - 1e-9)
        straight = (1 - share) * self.logs[index, after - 1] + share * self.logs[index, after]
        good = (error >= 0) & (error < 0.1) & ~p.is_last
        log = np.where(good, log + top, straight) - np.log(p.offsets(np.maximum(fractions, NODES[0])[:, None])[1][:, 0])
        return log, np.where(good, error, 0.5) + np.fmin(self.errors[index, np.minimum(after, SIZE - 2)], 0.5)

    def peaks(self) -> list[tuple[float, float]]:
        """The places and widths of the heaviest peaks."""
        offsets, slopes = self.panels.offsets(NODES[1:-1])
        order = np.argsort(x := (self.panels.anchor[:, None] + self.panels.sign[:, None] * offsets).ravel())
        x, logs = x[order], np.nan_to_num((self.logs[:, 1:-1] - np.log(slopes)).ravel()[order], nan=-1e300)
        peaks: list[tuple[float, float]] = []
        crests = 1 + np.flatnonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]))
        for crest in sorted(crests, key=lambda i: -logs[i])[:_MOST_PEAKS]:
            width = np.abs(x[logs < logs[crest] - 0.5] - x[crest]).min(initial=np.inf)
            if 0 < width < np.inf and all(abs(x[crest] - at) > other for at, other in peaks):
                peaks.append((float(x[crest]), float(width)))
        return peaks

    def points(self) -> Array:
        """Values that are dense where the distribution has detail."""
        p = self.panels.take(self.masses > self.log_mass - 12)
        return (p.anchor[:, None] + p.sign[:, None] * p.offsets(NODES)[0]).ravel()
