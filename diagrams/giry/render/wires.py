"""The curves of wires between two rows.

Bends all have one shape, so two of them cross only if their ends change places. A copier's legs are rounder, and
could cross a neighbour twice or run into another dot. Where they would, they are made more like bends.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from giry.render.geometry import DOT_RADIUS, Point, Wire, line

_KAPPA = 0.5523  # makes a Bézier curve a quarter of an ellipse
_DOT_CLEARANCE = DOT_RADIUS + 3.0
_TALLEST = 160.0
_MOST_COMPARED = 150
_STEEPNESSES = [0.0, 0.2, 0.35, 0.5, 0.75, 1.0]

_T = np.linspace(0, 1, 65)[:, None]
_BERNSTEIN = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])
_LEVELS = np.linspace(0.03, 1, 40) ** 2


class Passage(NamedTuple):
    """Where a wire leaves one row and where it reaches the next."""

    start: float
    end: float
    legs: int  # of the dot at which it starts, if it does

    @property
    def is_leg(self) -> bool:
        return self.legs > 1

    @property
    def width(self) -> float:
        return abs(self.end - self.start)


def bend_height(width: float) -> float:
    return min(8 + 2.6 * width**0.5, _TALLEST) if width > 0.01 else 0.0


def leg_height(width: float) -> float:
    return min(max(13.0, 3.9 * width**0.5), _TALLEST)


def curve(start: Point, end: Point, steepness: float = 1.0) -> Wire:
    """Arrives vertically. It leaves vertically too, or with a `steepness` of 0 sideways."""
    (x, y), (end_x, end_y) = start, end
    if abs(x - end_x) < 1e-5:
        return line(start, end)
    rise = _KAPPA * (end_y - y)
    return start, (x + _KAPPA * (end_x - x) * (1 - steepness), y + rise * steepness), (end_x, end_y - rise), end


def _is_clean(passages: Sequence[Passage], wires: Sequence[Wire], height: float) -> bool:
    """Whether every wire keeps off the dots, and no two cross more often than they must."""
    dots = np.array(sorted({passage.start for passage in passages if passage.legs}))
    near = np.concatenate([dots - DOT_RADIUS, dots + DOT_RADIUS])
    traces = _BERNSTEIN @ np.array(wires)
    for passage, trace in zip(passages, traces):
        away = (near - passage.start) * np.sign(passage.end - passage.start)
        passed = away[(away > 2 * DOT_RADIUS) & (away < passage.width)]
        if len(passed) and np.interp(passed.min(), abs(trace[:, 0] - passage.start), trace[:, 1]) < _DOT_CLEARANCE:
            return False
    if len(passages) > _MOST_COMPARED:
        return True
    xs = np.array([[trace[0, 0], *np.interp(_LEVELS * height, trace[:, 1], trace[:, 0])] for trace in traces])
    sides = np.sign(xs[:, None] - xs[None])
    return bool((abs(np.diff(sides)).sum(axis=2) == abs(sides[..., -1] - sides[..., 0])).all())


def between_rows(passages: Sequence[Passage], least: float) -> tuple[list[Wire], float]:
    """The wires from height 0, and the height that they need."""
    height = max([least, *((leg_height if p.is_leg else bend_height)(p.width) for p in passages)])
    ends = [passage.end for passage in sorted(passages)]
    # The eye cannot follow wires that cross at a shallow angle.
    height *= 1.0 if ends == sorted(ends) else 1.35
    if not any(passage.legs for passage in passages):
        return [curve((p.start, 0), (p.end, height)) for p in passages], height
    steepnesses = _STEEPNESSES[-1:] if len(passages) > _MOST_COMPARED else _STEEPNESSES
    if ends == sorted(ends):
        # With nothing to cross, a short leg turns early and goes on straight.
        tops = [min(leg_height(p.width), height) if p.is_leg else height for p in passages]
        wires = [curve((p.start, 0), (p.end, top), 1 - p.is_leg) for p, top in zip(passages, tops)]
        if _is_clean(passages, wires, height) and len(steepnesses) > 1:
            return [*wires, *(line((p.end, top), (p.end, height)) for p, top in zip(passages, tops))], height
    else:
        steepnesses = steepnesses[1:] or steepnesses
    for growth, steepness in product(range(8), steepnesses):
        grown = height * 1.3**growth
        wires = [curve((p.start, 0), (p.end, grown), steepness if p.is_leg else 1) for p in passages]
        if _is_clean(passages, wires, grown):
            break
    return wires, grown
