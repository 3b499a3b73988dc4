"""How far to trust a panel, and where to split it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from giry.semantics.grid.estimates import HOPELESS, Array, Estimate, Index, Mask
from giry.semantics.grid.panels import LAST_DEPTH, NODES, ORDER, SIZE, SMOOTH_WIDTH, TO_LEGENDRE, WEIGHTS, Panels

_WINDOW = 30  # how far, in logarithms, a panel's mass is followed down from its peak
# The last eight terms of the Legendre series, and how far it misses the two edges.
_checks = np.zeros((SIZE, 10))
_checks[1:-1, :8] = TO_LEGENDRE[:, -8:]
_checks[1:-1, 8:] = -TO_LEGENDRE @ legendre.legvander(2 * NODES[[0, -1]] - 1, ORDER - 1).T
_checks[0, 8] = _checks[-1, 9] = 1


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


def examine(panels: Panels, nodes: Estimate, tabulating: bool = False) -> tuple[Estimate, Findings]:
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
    slips[0] = _slip(density) + (np.abs(density @ _checks[:, 6:8]).sum(axis=1) if tabulating else 0)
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
    broken = np.logical_or.reduce(unknown | ((nodes.error.reshape(count, SIZE) > 1) & (logs > -1e12)), axis=1)
    narrow = (panels.far - panels.near) / panels.near
    stuck = (narrow < 1e-14) | (broken & (narrow < 1e-2))
    # Where floats give out, the mass may go on as it does here for many more powers of e.
    slips[0][:, broken] += np.maximum(1, 100 / narrow[broken])
    found = Findings(
        slips,
        hidden,
        restless,
        stuck,
        broken,
        np.where(start <= NODES[0], 0, start),
        np.where(stop >= NODES[-1], 1, stop),
    )
    if panels.whole.any():
        # What Euler and Maclaurin leave out grows as the fourth power of the logarithm's slope.
        offsets, slopes = panels.offsets(NODES)
        pace = np.nan_to_num((steps - np.diff(np.log(slopes), axis=1)) / np.diff(offsets, axis=1), nan=1)[:, 1:-1]
        rough = (density[:, 1:-2] * WEIGHTS[1:-2] * np.minimum(np.abs(pace), 1) ** 4).sum(axis=1) / 100
        slips[0] += panels.whole * np.where(slopes.min(axis=1) < SMOOTH_WIDTH, 1, rough)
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
    moments = (np.where(steady, old, new) for old, new in zip(first[2:], (mean, np.zeros(sd.shape), sd)))
    slip = doubt + (doubt1 + doubt2).max(axis=0, initial=0)
    return Estimate(first.log - np.log(rate), first.error, *moments), np.fmin(slip, HOPELESS)


def shortfalls(panels: Panels, sums: Estimate, found: Findings) -> tuple[Estimate, Array, Mask]:
    """Each owner's total, each panel's part of its error, and the restless panels. They must be sorted by owner."""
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
        floor = np.where(whole.unit > whole.sd, whole.unit, 1e-300)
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
    return panels.split(first, second, zoomed, 1 + outer * (panels.depth == LAST_DEPTH - 2))
