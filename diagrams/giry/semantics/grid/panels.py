"""Gauss–Legendre panels: where they start, and where their nodes lie.

A panel covers the offsets from `near` to `far` on one side of an anchor, which is a landmark. So the nodes crowd
towards the anchor at no loss of precision. An end panel touches its anchor, or infinity. It shrinks by ever larger
ratios, and when it has shrunk by 76 powers of ten, what is left is taken to be a power law.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from giry.semantics.grid.estimates import Array, Index, Mask
from giry.semantics.grid.landmarks import Cuts

ORDER = 20
_EDGE = 1e-9
_points, _weights = legendre.leggauss(ORDER)
NODES: Array = np.concatenate([[_EDGE], (_points + 1) / 2, [1 - _EDGE]])
"""From 0 to 1. The outer two only keep watch on the edges, and have next to no weight."""
WEIGHTS: Array = np.concatenate([[1e-40], _weights / 2, [1e-40]])
SIZE = ORDER + 2
TO_LEGENDRE: Array = legendre.legvander(_points, ORDER - 1) * _weights[:, None] * (np.arange(ORDER) + 0.5)
_EDGE_SLOPES = np.pad(2 * legendre.legval([-1, 1], legendre.legder(TO_LEGENDRE.T)).T, ((0, 0), (1, 1)))
SMOOTH_WIDTH = 80  # integers; a shorter stretch is not summed as an integral
LAST_DEPTH = 7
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
        return np.asarray((self.near == 0) | (self.far == np.inf))

    @property
    def is_last(self) -> Mask:
        return self.depth >= LAST_DEPTH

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
        long = self.whole & ~self.is_exact & ~self.is_last & (slopes.min(axis=1) >= SMOOTH_WIDTH)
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
    value, low, scale = (np.concatenate(parts) for parts in zip(*(cut[:3] for cut in every)))
    sharp = np.concatenate([np.full(len(cut.value), cut.sharp) for cut in every])
    inside = (value >= lo.value) & (value <= hi.value) & np.isfinite(value)
    inside[:2] = (lo.value - hi.value) + (lo.low - hi.low) < 0
    inside &= inside[0]
    # With nothing finite to hold on to, start from 0.
    adrift = inside[:1] & ~(inside & np.isfinite(value)).any(axis=0)
    value, low, scale = (
        np.vstack([field, np.full(size, fill)]) for field, fill in ((value, whole / 2), (low, 0), (scale, 0))
    )
    inside = np.vstack([inside, adrift])
    rows, owner = np.nonzero(inside)
    value, low, scale, sharp = value[inside], low[inside], scale[inside], np.append(sharp, True)[rows]
    order = np.lexsort((low, value, owner))
    value, low, scale, sharp, owner = value[order], low[order], scale[order], sharp[order], owner[order]
    scale = np.where((scale > 0) & (scale < np.inf), scale, np.nan)
    # A kink on a peak, as in a Laplace density, has the peak's scale on both of its sides.
    firsts = np.flatnonzero(np.r_[True, (np.diff(owner) != 0) | (value[1:] != value[:-1]) | (low[1:] != low[:-1])])
    scale = np.repeat(np.fmin.reduceat(scale, firsts), np.diff(firsts, append=len(scale))) if len(scale) else scale
    # Peaks that overlap need only one anchor.
    cell = np.floor(value / 2 ** np.ceil(np.log2(2 * scale)))
    keep = np.ones(len(value), bool)
    keep[1:] = sharp[1:] | (cell[1:] != cell[:-1]) | (np.diff(value) > 4 * scale[1:]) | (scale[:-1] > 2 * scale[1:])
    keep[1:] |= owner[1:] != owner[:-1]
    value, low, scale, owner = value[keep], low[keep], scale[keep], owner[keep]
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
