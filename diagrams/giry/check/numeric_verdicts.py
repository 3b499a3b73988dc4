"""From numbers at trial points to a verdict. Only a gap far beyond the error, which survives a jitter, refutes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from giry.check.goals import Comparison
from giry.check.numeric_points import Points, Trials, shown
from giry.check.verdicts import Outcome, Verdict, Witness
from giry.core.errors import Declined, ZeroMass
from giry.core.limits import OutOfTime
from giry.core.membership import list_values
from giry.core.program import INVERSIONS
from giry.core.ranges import is_discrete
from giry.core.types import Product
from giry.core.values import leaves
from giry.semantics.grid.answers import leaf_types
from giry.semantics.grid.comparison import Densities
from giry.semantics.grid.estimates import Array, Mask
from giry.semantics.grid.flatten import Obligation
from giry.semantics.grid.integrals import Height
from giry.semantics.grid.obligations import breaches, divisors
from giry.semantics.grid.operations import number
from giry.semantics.grid.scopes import integrals_in

_ROUNDS, _POINTS = 6, 32
_TIGHT, _LOOSE = 1e-13, 1e-7  # how closely determined outputs must agree, to count as equal and as possibly equal
_WORST_ERROR = 1e-6
_FAINT, _UNSEEN = -25, -300  # logarithms below which a value may have cancelled to 0, or underflowed
_RESTS = "This rests on the error estimate of the discretised semantics."


class _Gaps(NamedTuple):
    """The sides at each point, and their difference and its error in units of `exp(unit)`, the larger's size."""

    left: Height
    right: Height
    unit: Array
    gap: Array
    error: Array
    stratum: Array


def _gaps(densities: Densities, points: Points, slacks: tuple[float, float]) -> _Gaps:
    """Compare on the thinnest stratum that holds the point. `slacks` are for the left and the right."""
    scope, count = points.scope(densities.outputs), len(points.origin)
    sizes = np.where(np.abs(points.outputs) < 1e100, np.abs(points.outputs), 0)
    inputs = [np.where(np.abs(values) < 1e100, np.abs(values), 0) for values in points.inputs.values()]
    largest = np.max([np.zeros(count), *sizes, *inputs], axis=0)
    sides = [
        densities.heights(side, scope, slack * (sizes if slack == _TIGHT else largest + 0 * sizes))
        for side, slack in enumerate(slacks)
    ]
    stratum = (np.where(points.origin == 0, sides[0].log, sides[1].log) != -np.inf).argmax(axis=0)
    left, right = (Height(*(part[stratum, np.arange(count)] for part in side)) for side in sides)
    unit = np.maximum(left.log, right.log)
    a, b = (np.exp(side.log - np.where(unit == -np.inf, 0, unit)) for side in (left, right))
    error = np.where(a > 0, a * left.error, 0) + np.where(b > 0, b * right.error, 0) + 1e-13 * (1 + np.abs(unit))
    if densities.signed:
        error += 1e-13 * (1 + largest) ** 2 * np.exp(-unit)
    # Off the stratum that gave it, a point may lie in a null set.
    stray = (np.where(points.origin == 0, left.log, right.log) == -np.inf) & any(map(any, densities.strata))
    lost = stray | np.any([~(side.log < np.inf) for side in sides], axis=(0, 1)) | np.isnan(points.outputs).any(axis=0)
    error = np.where(lost, np.inf, np.where(unit == -np.inf, 0, error))
    return _Gaps(left, right, unit, a * left.sign - b * right.sign, error, stratum)


@dataclass
class _Tally:
    agreed: int = 0
    tried: int = 0
    offered: int = 0
    divergent: Witness | None = None
    worst: float = 0.0
    doubt: Witness | None = None
    one_sided: bool = False
    undefined: list[Obligation] = field(default_factory=list)


def _undefined(trials: Trials, points: Points) -> Outcome | None:
    """The refutation by a value that is undefined or ill-typed, if there is one."""
    for flat in trials.flats:
        for obligation in flat.obligations:
            if not obligation.cause and (broken := breaches(obligation, points.scope())).any():
                witness = Witness(points.named_inputs(int(broken.argmax())))
                return Outcome(Verdict.REFUTED, "grid", obligation.fault.message, witness)
    return None


def inspect(trials: Trials) -> Outcome:
    rounds = _ROUNDS if trials.symbols else 1
    for _ in range(rounds):
        points = trials.settings(_POINTS if trials.symbols else 1)
        if refutation := _undefined(trials, points):
            return refutation
        for obligation in trials.flats[0].obligations:
            if (
                obligation.cause == "proportional"
                and (broken := np.isinf(logs := divisors(obligation, points.scope()))).any()
            ):
                point = int(broken.argmax())
                detail = (
                    f"This cannot be normalised: its total mass is {'0' if logs[point] < 0 else 'infinite'}. {_RESTS}"
                )
                return Outcome(Verdict.REFUTED, "grid", detail, Witness(points.named_inputs(point)))
    return Outcome(Verdict.TESTED, "grid", "All values were defined wherever they were tried.")


def compare(goal: Comparison, trials: Trials) -> Outcome:
    types = [leaf for type in goal.cod for leaf in leaf_types(type)]
    densities, tally = Densities([flat.branches for flat in trials.flats], types), _Tally()
    table = list_values(Product(goal.cod), 4096 if goal.within is not None else 64)
    count = _POINTS if densities.width < 2 else _POINTS // 4
    if table:
        count = len(table) * (max(1, count // len(table)) if trials.symbols else 1)
    try:
        for _ in range(_ROUNDS if trials.symbols or not table else 1):
            versions = trials.with_outputs(trials.settings(count), 0 if table else len(types))
            if table:
                entries = np.tile(
                    [[number(leaf) for leaf in leaves(value)] for value in table], (count // len(table), 1)
                )
                versions = [version._replace(outputs=entries.T) for version in versions]
            if refutation := _undefined(trials, versions[0]) or _round(goal, trials, densities, versions, tally):
                return refutation
    except OutOfTime:
        if tally.agreed < _POINTS // 2:
            raise
    return _verdict(goal, trials, densities, tally)


def _defined(trials: Trials, points: Points, tally: _Tally) -> Mask:
    """Where neither side divides by a mass of 0."""
    count = len(points.origin)
    undefined, inverted = np.zeros((2, 2, count), bool)
    for side, flat in enumerate(trials.flats):
        for obligation in flat.obligations:
            if obligation.cause:
                logs = divisors(obligation, points.scope())
                undefined[side] |= ~np.isfinite(logs)
                if (logs == np.inf).any() and integrals_in(obligation.condition):
                    tally.divergent = tally.divergent or Witness(points.named_inputs(int((logs == np.inf).argmax())))
                inverted[side] |= (logs == -np.inf) & (obligation.cause in INVERSIONS)
                tally.undefined += [obligation] * int((logs == -np.inf).sum() == count)
    tally.one_sided |= bool((inverted & ~undefined[::-1]).any())
    defined: Mask = ~(undefined[0] | undefined[1])
    return defined


def _round(
    goal: Comparison, trials: Trials, densities: Densities, versions: Sequence[Points], tally: _Tally
) -> Outcome | None:
    tally.offered += len(versions[0].origin)
    if not len(index := np.flatnonzero(_defined(trials, versions[0], tally))):
        return None
    versions = [version.take(index) for version in versions]

    def allowed(gaps: _Gaps) -> Array:
        return np.minimum(float(goal.within) * np.exp(-gaps.unit), 2) if goal.within else np.zeros(len(gaps.unit))

    found = _gaps(densities, versions[0], (_TIGHT, _TIGHT))
    if not tally.divergent and len(infinite := np.flatnonzero(found.unit == np.inf)[:4]):
        # A density may have a pole, so there it must also diverge close by.
        nearby = versions if any(map(any, densities.strata)) else versions[:1]
        lasting = np.all([densities.diverges(v.take(infinite).scope(densities.outputs)) for v in nearby], axis=0)
        if lasting.any():
            tally.divergent = Witness(versions[0].named_inputs(int(infinite[lasting.argmax()])))
    excess = np.abs(found.gap) - allowed(found)
    usable = (found.error < _WORST_ERROR) | (excess > 1e3 * found.error)
    agreed = usable & (excess <= 10 * found.error + 1e-10)
    tally.tried += len(index)
    tally.agreed += int(agreed.sum())
    tally.worst = max(tally.worst, float(np.maximum(excess, found.error)[agreed].max(initial=0)))
    suspects = np.flatnonzero(usable & ~agreed & (found.unit > _UNSEEN))
    # The likeliest points make the plainest witnesses.
    for point in suspects[np.argsort(np.abs(found.unit[suspects]))][:6, None]:
        direction = float(np.sign(found.gap[point[0]]))
        narrow = -_LOOSE if densities.cumulative else _TIGHT
        slacks = (narrow, _LOOSE) if direction > 0 else (_LOOSE, narrow)
        again = [_gaps(densities, version.take(point), slacks) for version in versions]
        margins = [float((direction * gaps.gap - allowed(gaps))[0]) for gaps in again]
        errors = [float(gaps.error[0]) for gaps in again]
        if min(margins) > max(max(margins) / 1.1, 10 * max(errors)):
            witness = _witness(densities, versions[0].take(point), again[0])
            cancelled = again[0].unit[0] < _FAINT and min(again[0].left.log[0], again[0].right.log[0]) == -np.inf
            if min(margins) > 1e3 * max(errors) + 1e-8 and not cancelled:
                detail = f"The sides differ by {min(margins) / max(errors):.0e} times the error. {_RESTS}"
                return Outcome(Verdict.REFUTED, "grid", detail, witness)
            tally.doubt = tally.doubt or witness
    return None


def _witness(densities: Densities, point: Points, gaps: _Gaps) -> Witness:
    ket = "|" + ", ".join(shown(x, value) for x, value in zip(densities.outputs, point.outputs[:, 0])) + ">"
    stratum = densities.strata[int(gaps.stratum[0])]
    if not densities.outputs:
        at = ""
    elif densities.cumulative:
        at = f"the probability that no output is above {ket}"
    elif any(stratum) and any(not dense and not is_discrete(x.type) for dense, x in zip(stratum, densities.outputs)):
        free = ", ".join(str(i) for i, dense in enumerate(stratum) if dense)
        at = f"the density at {ket}, where outputs {free} fix the others,"
    else:
        at = f"the {'density at' if any(stratum) else 'probability of'} {ket}"
    digits = min(15, max(6, 3 - int(math.log10(abs(gaps.gap[0])))))
    left, right = (f"{side.sign[0] * np.exp(side.log[0]):.{digits}g}" for side in (gaps.left, gaps.right))
    return Witness(point.named_inputs(0), at, left, right)


def _verdict(goal: Comparison, trials: Trials, densities: Densities, tally: _Tally) -> Outcome:
    if tally.one_sided:
        raise Declined("One side is undefined at an observation of probability 0. Try `almost surely`.")
    if tally.divergent:
        where = ", ".join(tally.divergent.lines())
        raise Declined(f"A side has no value, because its integral diverges{where and ': '}{where}.")
    if not tally.tried and tally.undefined:
        if not trials.symbols:
            raise ZeroMass(*tally.undefined[0].fault)
        raise Declined("An update had mass 0 at all values of the inputs and params that were tried.")
    if tally.doubt:
        raise Declined(f"The sides seem to differ, but too little to be sure: {', '.join(tally.doubt.lines())}.")
    if tally.agreed < max(1, tally.tried // 4):
        raise Declined("The sides could not be computed closely enough to compare them.")
    what = "values" if not densities.outputs else "distribution functions" if densities.cumulative else "densities"
    places = f"{tally.agreed} points" if tally.agreed > 1 else "the one point"
    scales = ", with inputs and params from about 0.001 to 1,000" if trials.symbols else ""
    closely = (
        f"are within {float(goal.within):g}" if goal.within else f"agree to a relative {max(tally.worst, 1e-15):.0e}"
    )
    skipped = tally.offered - tally.agreed
    rest = (
        f"Skipped: {skipped} more, at which a side was undefined or not known closely."
        if skipped
        else "None was skipped."
    )
    return Outcome(Verdict.TESTED, "grid", f"The {what} {closely} at {places}{scales}. {rest}")
