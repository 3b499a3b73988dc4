"""The density of a function of several wires at an edge of its range, where no stretch is left to integrate over."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import Symbol
from giry.core.ranges import range_of
from giry.core.types import REAL
from giry.semantics.grid.integrals import Integral, signed_total
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.pins import moving_wires, pinned
from giry.semantics.grid.scopes import Scope

_STEPS = np.array([0, 1e-6, 1e-9, 1e-12])
_SETTLED = 1e-8


def edges_of(integrand: Integrand) -> dict[float, int]:
    """The ends of the first output's range, each with the way inwards."""
    value = integrand.outputs[0]
    if len(moving_wires(integrand, value)) < 2:
        return {}
    ends = range_of(value)
    return {float(end): way for end, way in ((ends.lo, 1), (ends.hi, -1)) if -1e300 < end < 1e300}


def missed_at(integrand: Integrand, edge: float) -> float:
    """The logarithm of what the density at an edge lacks of its limit. With free symbols this cannot be told."""
    at = Symbol("t", REAL)
    parts = [Integral(part) for part in pinned(replace(integrand, dense=()), at) if part.dense == (True,)]
    if all(part.free in ([at], []) for part in parts):
        with np.errstate(all="ignore"):
            places = edge + edges_of(integrand)[edge] * max(1, abs(edge)) * _STEPS * (1 if edge else _STEPS)
            scope = Scope({at: places}, Scope(tolerance=_SETTLED / 30), np.zeros(len(places), np.intp))
            found = signed_total([(1, part) for part in parts], scope)
        there, far, near, nearest = found.log.tolist()
        if abs(there - nearest) < 1e-6 or (there == -np.inf and (nearest == -np.inf or nearest + 1 < near < far - 1)):
            return -np.inf
        if there == -np.inf and abs(near - nearest) + found.error[-1] < _SETTLED:
            return float(nearest)
    raise refusal_at(edge)


def refusal_at(edge: float) -> Declined:
    return Declined(
        f"The density of a function of several wires is needed at {edge:g}, the edge of its range, "
        "where it is only a limit. Try a value just inside."
    )
