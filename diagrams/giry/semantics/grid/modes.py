"""The peaks of a smooth function of several reals, by Newton's method from many starts at once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from giry.core.limits import tick
from giry.semantics.grid.estimates import Array

_MOST_STEPS = 80
_STRIDES = np.array([30, 4, 1.5, 1, 0.5, 0.1, 1e-2, 1e-4, 1e-7])

Height = Callable[[Array, Array], Array]
"""The logarithm of the function at centres plus offsets, which have their coordinates along the last axis."""


class Mode(NamedTuple):
    """Near `centre + frame @ u` the function is about `exp(height - |u|² / 2)`."""

    centre: Array
    frame: Array
    height: float

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.frame)[1])

    def whitened(self, offsets: Array) -> Array:
        return offsets @ np.linalg.inv(self.frame).T


def climb(height: Height, starts: Array) -> list[Mode]:
    """The peaks with any mass, heaviest first. There are none if a climb that did not end might have found more."""
    centres, (count, size) = starts.copy(), starts.shape
    frames = np.eye(size) * np.maximum(1e-3 * np.abs(starts), 0.1)[:, None, :]
    axes = np.eye(size)
    pairs = list(combinations(range(size), 2))
    directions = np.concatenate([axes, [axes[i] + axes[j] for i, j in pairs]])
    heights = height(centres, 0 * centres)
    gains, modes = np.full(count, np.inf), list[Mode]()
    for turn in range(_MOST_STEPS):
        tick()
        # Far from a peak the heights are so large that rounding would drown a short difference.
        reach = np.maximum(0.03, 1e-5 * np.sqrt(np.abs(heights)))[:, None]
        steps = np.einsum("mij,kj->mki", frames, np.concatenate([directions, -directions])) * reach[..., None]
        ahead, behind = np.split(height(centres[:, None], steps) - heights[:, None], 2, axis=1)
        valid = np.isfinite((ahead + behind).sum(axis=1))
        slopes = np.where(valid[:, None], (ahead - behind)[:, :size] / (2 * reach), 0)
        bends = np.where(valid[:, None], -(ahead + behind) / reach**2, 100 * (directions**2).sum(axis=1))
        curvature = bends[:, :size, None] * axes
        for k, (i, j) in enumerate(pairs, size):
            curvature[:, i, j] = curvature[:, j, i] = (bends[:, k] - bends[:, i] - bends[:, j]) / 2
        values, vectors = np.linalg.eigh(curvature)
        scaling = (
            vectors
            / np.sqrt(np.maximum(np.abs(values), np.maximum(1e-3, 1e-9 * np.abs(values).max(axis=1, keepdims=True))))[
                :, None, :
            ]
        )
        frames, pull = frames @ scaling, np.einsum("mij,mi->mj", scaling, slopes)
        moves = np.einsum("mij,mj->mi", frames, pull)[:, None, :] * _STRIDES[:, None]
        trials = height(centres[:, None], moves)
        rows, best = np.arange(len(centres)), trials.argmax(axis=1)
        gains = np.maximum(trials[rows, best] - heights, 0)
        centres, heights = centres + moves[rows, best] * (gains > 0)[:, None], heights + gains
        level = (values.min(axis=1) > 0.2) & (values.max(axis=1) < 5) | (turn > 20) & (values.min(axis=1) > 0)
        arrived = valid & (gains < 1e-2) & level
        going = ~arrived & np.isfinite(frames).all(axis=(1, 2)) & (np.abs(np.linalg.slogdet(frames)[1]) < 300)
        for i in np.flatnonzero(arrived).tolist():
            if all(np.linalg.norm(mode.whitened(centres[i] - mode.centre)) > 1 for mode in modes):
                modes.append(Mode(centres[i], frames[i], float(heights[i])))
        for mode in modes:
            # A climb that has entered a known peak, and is no higher than that predicts, will end there.
            distances = (mode.whitened(centres - mode.centre) ** 2).sum(axis=1)
            going &= (distances > 4) | (heights > mode.height + 0.1)
        if modes and turn > 12:
            going &= heights + 40 * gains > max(mode.height for mode in modes) - 50 + turn / 2
        centres, frames, heights = centres[going], frames[going], heights[going]
        if not len(centres):
            break
    if not modes or (heights > max(mode.height for mode in modes) + 1).any():
        return []
    modes.sort(key=lambda mode: -mode.height - mode.log_volume)
    return [mode for mode in modes if mode.height + mode.log_volume > modes[0].height + modes[0].log_volume - 40]
