"""Gauss–Legendre panels: where their nodes lie, how far to trust them, and where to split them.

A panel covers the offsets from `near` to `far` on one side of an anchor, which is a landmark. So the nodes crowd
towards the anchor at no loss of precision. An end panel touches its anchor, or infinity. It shrinks by ever larger
ratios, and when it has shrunk by 76 powers of ten, what is left is taken to be a power law.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, Mask
from giry.semantics.grid.landmarks import Cuts

ORDER = 20
_EDGE = 1e-9
_points, _weights = legendre.leggauss(ORDER)
NODES: Array = np.concatenate([[_EDGE], (_points + 1) / 2, [1 - _EDGE]])
"""From 0 to 1. The outer two only keep watch on the edges, and have next to no weight."""
WEIGHTS: Array = np.concatenate([[1e-40], _weights / 2, [1e-40]])
SIZE = ORDER + 2
TO_LEGENDRE: Array = legendre.legvander(_points, ORDER - 1) * _weights[:, None] * (np.arange(ORDER) + 0.5)
_checks = np.zeros((SIZE, 10))
_checks[1:-1, :8] = TO_LEGENDRE[:, -8:]
_checks[1:-1, 8:] = -TO_LEGENDRE @ legendre.legvander(2 * NODES[[0, -1]] - 1, ORDER - 1).T
_checks[0, 8] = _checks[-1, 9] = 1
_EDGE_SLOPES = np.pad(2 * legendre.legval([-1, 1], legendre.legder(TO_LEGENDRE.T)).T, ((0, 0), (1, 1)))
_SMOOTH_WIDTH = 80  # integers; a shorter stretch is not summed as an integral
_LAST_DEPTH = 7
_WINDOW = 30  # how far, in logarithms, a panel's mass is followed down from its peak
_REACH = 5  # widths of a peak that its first panel covers


class Panels(NamedTuple):
    """`owner` says which integral of a batch each panel belongs to. `whole` marks sums over integers."""

    owner: Index
    anchor: Array
    low: Array
    sign: Array
    near: Array
    far: Array
    depth: Array
    whole: Mask

    def take(self, index: Index | Mask | slice) -> Panels:
        return Panels._make(field[index] for field in self)

    @staticmethod
    def joined(parts: Sequence[Panels]) -> Panels:
        return Panels._make(map(np.concatenate, zip(*parts)))

    @property
    def is_end(self) -> Mask:
        return (self.near == 0) | (self.far == np.inf)

    @property
    def is_last(self) -> Mask:
        return self.depth >= _LAST_DEPTH

    @property
    def is_exact(self) -> Mask:
        return self.whole & (self.far - self.near <= SIZE)

    def offsets(self, v: Array) -> tuple[Array, Array]:
        """The offsets at these fractions of each panel, and their slopes. An end panel has its end at 0."""
        near, far = self.near[:, None], self.far[:, None]
        span = np.log1p((far - near) / near)
        offsets = near * np.exp(v * span)
        slopes = offsets * span
        v = np.broadcast_to(v, offsets.shape)
        first, last = self.near == 0, self.far == np.inf
        offsets[first], slopes[first] = far[first] * v[first], far[first]
        offsets[last] = near[last] / v[last]
        slopes[last] = offsets[last] / v[last]
        return offsets, slopes

    def nodes(self, between_integers: bool = True) -> tuple[Array, Array]:
        """The offsets of the nodes, and the logarithms of what turns a density there into one against `WEIGHTS`."""
        offsets, slopes = self.offsets(NODES)
        if (last := self.is_last).any():
            offsets[last] = slopes[last] = self.take(last).offsets(10 ** (-np.arange(SIZE) / 2))[0]
        if (exact := self.is_exact).any():
            offsets[exact] = self.near[exact, None] + 0.5 + np.arange(SIZE)
            slopes[exact] = (offsets[exact] < self.far[exact, None]) / WEIGHTS
            offsets[exact] = np.minimum(offsets[exact], self.far[exact, None] - 0.5)
        return offsets if between_integers else np.floor(offsets) + 0.5, np.log(slopes)

    def log_weights(self) -> Array:
        """A long sum is its integral less a 24th of the change in slope, by Euler and Maclaurin."""
        if not self.whole.any():
            return np.log(WEIGHTS)
        slopes = self.offsets(NODES)[1]
        change = (_EDGE_SLOPES[1] / slopes[:, -1:] - _EDGE_SLOPES[0] / slopes[:, :1]) / slopes
        long = self.whole & ~self.is_exact & ~self.is_last & (slopes.min(axis=1) >= _SMOOTH_WIDTH)
        return np.log(WEIGHTS - np.where(long[:, None], change / 24, 0))

    def fractions(self, values: Array) -> Array:
        """Where these values, one in the last axis for each panel, lie in it."""
        offsets = np.clip(self.sign * ((values - self.anchor) - self.low), self.near, self.far)
        between = np.log1p((offsets - self.near) / self.near) / np.log1p((self.far - self.near) / self.near)
        return np.where(self.near == 0, offsets / self.far, np.where(self.far == np.inf, self.near / offsets, between))

    def split(self, first: Array, second: Array, zoomed: Mask, hurry: Array) -> Panels:
        """Cut each panel at two fractions, which may be the same. `zoomed` end panels go one level deeper."""
        cuts = np.sort(self.offsets(np.stack([first, second], axis=1))[0], axis=1)
        near, far = self.near[:, None], self.far[:, None]
        cuts = np.where(self.whole[:, None], np.clip(np.round(cuts), near + 1, far - 1), np.clip(cuts, near, far))
        edges = np.concatenate([near, cuts, far], axis=1)
        parts = self._replace(depth=self.depth + zoomed * hurry).take(np.repeat(np.arange(len(first)), 3))
        parts = parts._replace(near=edges[:, :3].ravel(), far=edges[:, 1:].ravel())
        return parts._replace(depth=parts.depth * (parts.is_end & ~parts.is_exact)).take(parts.near < parts.far)


def first_panels(lo: Cuts, hi: Cuts, cuts: Sequence[Cuts], whole: bool) -> Panels:
    """Panels between the bounds, anchored at them and at the cuts, for each point of a batch."""
    size = lo.value.shape[1]
    if whole:
        sides = [(cut, side) for cut in cuts for side in ((0.5, -0.5) if cut.sharp else (0.5,))]
        cuts = [cut._replace(value=np.round(cut.value) + side, low=0 * cut.low) for cut, side in sides]
        lo, hi = lo._replace(value=np.ceil(lo.value) - 0.5), hi._replace(value=np.floor(hi.value) + 0.5)
    every = [lo, hi, *cuts]
    value, low, scale = (np.concatenate([cut[i] for cut in every]) for i in range(3))
    sharp = np.concatenate([np.full(len(cut.value), cut.sharp) for cut in every])
    inside = (value >= lo.value) & (value <= hi.value) & np.isfinite(value)
    inside[:2] = (lo.value - hi.value) + (lo.low - hi.low) < 0
    inside &= inside[0]
    # With nothing finite to hold on to, start from 0.
    adrift = np.flatnonzero(inside[0] & ~(inside & np.isfinite(value)).any(axis=0))
    rows, owner = np.nonzero(inside)
    value, low, scale, sharp, owner = (
        np.concatenate([field, np.full(len(adrift), fill, field.dtype) if fill is not None else adrift])
        for field, fill in zip(
            (value[inside], low[inside], scale[inside], sharp[rows], owner), (whole / 2, 0, np.nan, 1, None)
        )
    )
    order = np.lexsort((low, value, owner)) if size > 1 else np.lexsort((low, value))
    value, low, scale, sharp, owner = (field[order] for field in (value, low, scale, sharp, owner))
    scale = np.where((scale > 0) & (scale < np.inf), scale, np.nan)
    # Peaks that overlap need only one anchor.
    cell = np.floor(value / 2 ** np.ceil(np.log2(2 * scale)))
    keep = np.ones(len(value), bool)
    keep[1:] = sharp[1:] | (cell[1:] != cell[:-1]) | (np.diff(value) > 4 * scale[1:]) | (scale[:-1] > 2 * scale[1:])
    keep[1:] |= owner[1:] != owner[:-1]
    value, low, scale, owner = (field[keep] for field in (value, low, scale, owner))
    gaps = np.diff(value) + np.diff(low)
    left = np.flatnonzero((owner[1:] == owner[:-1]) & (gaps > 0))
    gap = gaps[left]
    share = np.floor(gap / 2) if whole else gap / 2
    ends = np.concatenate([left, left + 1])
    length = np.concatenate([share, np.where(gap == np.inf, gap, gap - share)])
    sign = np.repeat([1.0, -1.0], len(left))
    guess = np.where(length < np.inf, length, np.maximum(1, np.abs(value[ends])))
    reach = np.where(np.isnan(scale[ends]), guess, _REACH * scale[ends])
    reach = np.maximum(np.round(reach), SIZE) if whole else reach
    reach = np.where(length < 2 * reach, length, reach)
    twice = np.tile(ends, 2)
    near, far = np.concatenate([np.zeros(len(sign)), reach]), np.concatenate([reach, length])
    flags = np.full(len(near), whole)
    panels = Panels(owner[twice], value[twice], low[twice], np.tile(sign, 2), near, far, np.zeros(len(near)), flags)
    return panels.take(np.isfinite(panels.anchor) & (near < far))


class Findings(NamedTuple):
    """What the nodes of each panel say. `slips` are the errors of its mass, first and second moment, in its own units.

    `hidden` is the logarithm of the mass that might lie between nodes. `restless` panels must be split whatever their
    mass, and `stuck` ones cannot be. The mass lies between the fractions `start` and `stop`.
    """

    slips: Array
    hidden: Array
    restless: Mask
    stuck: Mask
    broken: Mask
    start: Array
    stop: Array

    def take(self, index: Index | Mask) -> Findings:
        return Findings._make(field[..., index] for field in self)


def _slip(values: Array) -> Array:
    """The error of each panel's rule, from how fast its Legendre series falls and how well that predicts the edges."""
    checks = np.abs(values @ _checks)
    earlier, tail = checks[..., :4].sum(axis=-1), checks[..., 4:8].sum(axis=-1)
    result: Array = tail * np.fmin(2 * tail / earlier, 1) ** 3 + NODES[1] * (checks[..., 8] + checks[..., 9])
    return result


def examine(panels: Panels, nodes: Estimate) -> tuple[Estimate, Findings]:
    """Each panel's integral, from the integrand at its nodes times their slopes."""
    count = len(panels.owner)
    raw = nodes.log.reshape(count, SIZE)
    unknown = ~(raw < np.inf)
    logs = np.where(unknown, -np.inf, raw)
    sums = nodes._replace(log=(logs + panels.log_weights()).ravel()).pooled(np.arange(count) * SIZE)
    top = logs.max(axis=1)
    alive, blur = np.isfinite(sums.log), np.nan_to_num(1e-13 * np.abs(top), posinf=0)
    density = np.exp(logs - np.where(alive, sums.log, np.inf)[:, None])
    slips = np.zeros((3, max(1, len(sums.base)), count))
    slips[0] = _slip(density)
    is_end, steps = panels.is_end & ~panels.is_exact, np.diff(logs, axis=1)
    # Towards an end, the mass in each decade should fall.
    rise = -steps[:, 0] + np.log(NODES[0] / NODES[1]) + 0.5
    watched = is_end & ((panels.far == np.inf) | (np.abs(steps[:, 1]) < 10))
    restless = watched & (rise > 0)
    if len(sums.base):
        shape = (len(sums.base), count, SIZE)
        offsets = (nodes.base.reshape(shape) - sums.base[..., None]) + (
            nodes.shift.reshape(shape) - sums.shift[..., None]
        )
        unit = np.where((sums.sd > 0) & (sums.sd < np.inf), sums.sd, 1)[..., None]
        spreads = np.hypot(offsets, nodes.sd.reshape(shape))
        slips[1] = _slip(np.where(density > 0, density * offsets, 0))
        slips[2] = _slip(np.where(density > 0, density * (spreads / unit) ** 2, 0))
        sizes = np.log(np.hypot(nodes.mean.reshape(shape)[..., :2], nodes.sd.reshape(shape)[..., :2]))
        restless |= (
            watched & (rise + 2 * (sizes[..., 0] - sizes[..., 1]) > 0).any(axis=0) & np.isfinite(sums.sd).any(axis=0)
        )
        # Values that overflow count only once it is clear how much weight they have.
        finite = np.isfinite(spreads) if np.isfinite(sums.mean).all() else np.isfinite(nodes.mean.reshape(shape))
        restless |= (
            (finite.any(axis=2) & ~finite.all(axis=2)).any(axis=0)
            & (top - logs.min(axis=1) > _WINDOW)
            & ~np.isfinite(sums.sd).all(axis=0)
        )
    crests = (steps[:, :-1] > 0) & (steps[:, 1:] <= 0)
    drops = np.where(crests, np.fmax(*(np.where(np.isfinite(d), d, 0) for d in (steps[:, :-1], -steps[:, 1:]))), 0)
    boldness = np.where(crests.sum(axis=1) > 1, 8, 2)[:, None]
    hidden = np.where(drops > 1.5 + blur[:, None], logs[:, 1:-1] + boldness * drops - 3, -np.inf).max(axis=1)
    heavy = logs >= (top - _WINDOW - blur)[:, None]
    marks = np.concatenate([[0], NODES, [1]])
    start, stop = marks[heavy.argmax(axis=1)], marks[SIZE + 1 - heavy[:, ::-1].argmax(axis=1)]
    broken = (unknown | (nodes.error.reshape(count, SIZE) > 1) & (logs > -1e12)).any(axis=1)
    narrow = (panels.far - panels.near) / panels.near
    stuck = (narrow < 1e-14) | (broken & (narrow < 1e-2))
    slips[0][:, broken] += 1
    found = Findings(
        slips, hidden, restless, stuck, broken, np.where(start <= _EDGE, 0, start), np.where(stop >= 1 - _EDGE, 1, stop)
    )
    if panels.whole.any():
        # What Euler and Maclaurin leave out grows as the fourth power of the logarithm's slope.
        offsets, slopes = panels.offsets(NODES)
        pace = np.nan_to_num((steps - np.diff(np.log(slopes), axis=1)) / np.diff(offsets, axis=1), nan=1)[:, 1:-1]
        rough = (density[:, 1:-2] * WEIGHTS[1:-2] * np.minimum(np.abs(pace), 1) ** 4).sum(axis=1) / 100
        slips[0] += panels.whole * np.where(slopes.min(axis=1) < _SMOOTH_WIDTH, 1, rough)
    settled = panels.is_exact | panels.is_last
    slips[..., settled], hidden[settled], restless[settled], stuck[settled] = 0, -np.inf, False, True
    slips[0][:, panels.is_exact & broken] = 1
    if (last := panels.is_last & alive).any():
        tails, slips[0][:, last] = _power_laws(nodes.take(np.repeat(last, SIZE)))
        sums.put(last, tails)
    return sums, found


def _power_laws(nodes: Estimate) -> tuple[Estimate, Array]:
    """The rest of each tail and its error, from nodes half a decade apart."""
    first, middle, last = (nodes.take(slice(i, None, SIZE)) for i in (0, 10, 20))

    def rates(moment: int, spread: bool = False) -> tuple[Array, Array]:
        def logs(node: Estimate) -> Array:
            size = np.abs(node.mean) if moment == 1 and not spread else np.hypot(node.mean, node.sd)
            return node.log + moment * np.log(np.maximum(size, 1e-300)) if moment else node.log

        rate, later = (
            np.fmin((logs(a) - logs(b)) / (5 * np.log(10)), 1e3) for a, b in ((first, middle), (middle, last))
        )
        rate = np.where(np.isnan(logs(middle)) | (logs(middle) == np.inf), 0, rate)
        straight = np.abs(rate - later) < 1e-6
        # A tail that does not fall yet, but is bending down, may still have an integral.
        doubt = np.where(
            rate > 1e-9,
            np.abs(rate - later) / rate**2,
            np.where(straight | ~(later > rate) | (later == 1e3), 0, HOPELESS),
        )
        return np.where(rate > 1e-9, rate, np.where(doubt > 0, 1e-3, 0)), np.nan_to_num(doubt)

    (rate, doubt), (rate1, doubt1), (rate2, doubt2) = map(rates, range(3))
    mean = first.mean * rate / rate1
    size = np.hypot(first.mean, first.sd)
    sd = size * np.sqrt(np.maximum(rate / rate2 - np.nan_to_num(mean / size) ** 2, 0))
    steady = (np.abs(rate1 - rate) < 1e-12) & (np.abs(rate2 - rate) < 1e-12)
    unknown = ~(middle.log < np.inf) | ~(first.log < np.inf)
    rate, doubt = np.where(unknown, 1, rate), np.where(unknown, HOPELESS, doubt)
    # A mean needs the typical size of the values to have one, and not only their centre.
    mean = np.where(np.isfinite(middle.sd) & (rates(1, spread=True)[0] == 0), np.nan, mean)
    moments = (np.where(steady, old, new) for old, new in zip(first[2:], (mean, 0, sd)))
    slip = doubt + (doubt1 + doubt2).max(axis=0, initial=0)
    return Estimate(first.log - np.log(rate), first.error, *moments), np.fmin(slip, HOPELESS)


def shortfalls(panels: Panels, sums: Estimate, found: Findings) -> tuple[Estimate, Array, Mask]:
    """The total of each owner, whose panels are adjacent; each panel's part of its relative error; and which are restless."""
    owner, outwards = panels.owner, (panels.far == np.inf) & (found.start == 0)
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    totals = sums.pooled(starts)
    sizes = np.diff(starts, append=len(owner))
    whole = totals.take(np.repeat(np.arange(len(starts)), sizes))
    relative = np.where(np.isfinite(whole.log), sums.log - whole.log, -np.inf)
    share, (slip0, slip1, slip2) = np.exp(relative), found.slips
    errors = np.where(share > 0, share * slip0[0], 0)
    if len(sums.base):
        gaps = np.abs((sums.base - whole.base) + (sums.shift - whole.shift))
        floor = np.maximum(1e-6 * np.abs(whole.mean), 1e-300)
        reach = np.where(share > 0, share * (gaps + np.nan_to_num(sums.sd, posinf=0)), 0)
        typical = np.maximum(np.fmin(np.repeat(np.add.reduceat(reach, starts, axis=1), sizes, axis=1), whole.sd), floor)
        first = share * (slip1 + gaps * slip0) / typical
        unit = np.maximum(whole.sd, floor) / np.exp(relative / 2)
        second = slip2 * (sums.sd / unit) ** 2 + 2 * (gaps / unit) * (slip1 / unit) + slip0 * (gaps / unit) ** 2
        errors = np.maximum(errors, np.nan_to_num(np.fmax(first, second / 2), posinf=HOPELESS).max(axis=0))
    errors += np.nan_to_num(np.exp(np.minimum(found.hidden - whole.log, 10)))
    totals.log[(totals.log == -np.inf) & np.logical_or.reduceat(found.broken, starts)] = np.nan
    return totals, errors, found.restless & (whole.log < np.inf) & ((relative > -1490) | outwards)


def refined(panels: Panels, found: Findings, at: Array | None = None, outer: bool = False) -> Panels:
    """Split each panel around its mass, towards its end, or in half. Where `at` is a number, split there."""
    narrow = (found.stop - found.start < 0.6) & ~found.restless
    zoomed = panels.is_end & ~(narrow & (found.start > 0))
    ratio = 4.0 ** -(2.0**panels.depth)
    middle = np.where(zoomed, ratio, 0.5)
    first = np.where(narrow & (found.start > 0), found.start, np.where(narrow & ~zoomed, found.stop, middle))
    second = np.where(narrow & (found.stop < 1), found.stop, first)
    if at is not None:
        first, second, zoomed = np.where(at > 0, at, first), np.where(at > 0, at, second), zoomed & ~(at > 0)
    # An outer wire's tails end sooner, so that the wires inside can follow it all the way.
    return panels.split(first, second, zoomed, 1 + outer * (panels.depth == _LAST_DEPTH - 2))
