"""Moments as masses of their own. These are computed in logarithms, so they serve where values overflow."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import ONE, ZERO, Expr, Num, exp, total
from giry.core.ranges import range_of
from giry.semantics.grid.estimates import ROUNDING
from giry.semantics.grid.integrals import Integral, signed_total
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.measures import Measure
from giry.semantics.grid.terms import log_terms

_LARGEST_LOG = math.log(np.finfo(float).max)


def has_one_sign(measure: Measure, output: int) -> bool:
    ranges = [range_of(branch.outputs[output]) for branch in measure.branches]
    return all(each.lo >= 0 for each in ranges) or all(each.hi <= 0 for each in ranges)


def mean_of(measure: Measure, output: int, log_mass: float) -> tuple[float, float]:
    """The mean, which is NaN if its integral diverges, and its error relative to the mean magnitude."""
    parts = [part for branch in measure.branches for part in replace(branch, signed=branch.outputs[output]).by_sign()]
    log, sign, error = _mass(measure, parts, "mean")
    return sign * _exp(log - log_mass, "mean"), error


def sd_of(measure: Measure, output: int, log_mass: float, mean: float) -> tuple[float, float]:
    """The sd, which is NaN if its integral diverges, and its relative error."""
    parts = [(1, branch.weighed(branch.outputs[output] ** 2)) for branch in measure.branches]
    log, _, error = _mass(measure, parts, "sd")
    if math.isnan(size := _exp((log - log_mass) / 2, "sd")) or not size:
        return size, error
    share = max(1 - (mean / size) ** 2, ROUNDING)
    return size * math.sqrt(share), error / share


def _mass(measure: Measure, parts: list[tuple[int, Integrand]], what: str) -> tuple[float, float, float]:
    integrals = [(sign, Integral(_collected(part))) for sign, part in parts]
    log, sign, error = (float(x[0]) for x in signed_total(integrals, measure.scope))
    if math.isinf(log):
        return log, 1, 0
    if math.isnan(log) or not error <= measure.tolerance:
        raise measure.refusal(f"The {what} over {{}} may or may not exist: its integrand is too large for floats.")
    return log, sign, error + ROUNDING * abs(log)


def _exp(log: float, what: str) -> float:
    if _LARGEST_LOG < log < math.inf:
        raise Declined(f"The {what} exists, but at about exp({log:.6g}) it is too large for floats.")
    return math.exp(log) if log < math.inf else math.nan


def _collected(integrand: Integrand) -> Integrand:
    """With like exponents added up. At the brink of divergence they cancel, which floats would not show far out."""
    scales: dict[Expr, Expr] = {}
    for term in (term for weight in integrand.weights for term in log_terms(weight)):
        scale, rest = term.args if term.op == "mul" and isinstance(term.args[0], Num) else (ONE, term)
        scales[rest] = scales.get(rest, ZERO) + scale
    return replace(integrand, weights=(exp(total([s * rest for rest, s in scales.items() if s is not ZERO])),))
