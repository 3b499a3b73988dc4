"""Giving a wire its values on some panels."""

from __future__ import annotations

import numpy as np

from giry.core.expr import Expr
from giry.semantics.grid.estimates import Array, two_sum
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Cuts, Kind, Place, cuts_at
from giry.semantics.grid.panels import Panels
from giry.semantics.grid.scopes import Scope


def bound_at(bound: Expr | None, infinity: float, scope: Scope) -> Cuts:
    if bound is None:
        zeros = np.zeros((1, scope.size))
        return Cuts(zeros + infinity, zeros, zeros, sharp=True)
    return cuts_at(Place(bound, None, Kind.KINK), scope, 1)


def placed(wire: Wire, panels: Panels, offsets: Array, scope: Scope, tolerance: float | None = None) -> Scope:
    """The scope in which the wire lies at these offsets, given with a row for each panel."""
    x, width = wire.symbol, offsets.shape[1]
    anchor, steps = panels.anchor[:, None], panels.sign[:, None] * offsets
    values: dict[Expr, Array] = {x: (anchor + steps).ravel()}
    lows: dict[Expr, Array] = {}
    if wire.is_real and (offsets[:, width // 4] < 1e-4 * np.abs(panels.anchor)).any():
        value, low = two_sum(anchor, steps + panels.low[:, None])
        values[x], lows[x] = value.ravel(), np.where(offsets < 1e-3 * np.abs(anchor), low, 0).ravel()
    # The distance to a bound is known better than the value is.
    for bound, sign in ((wire.lo, 1), (wire.hi, -1)):
        if bound is not None and wire.is_real and (distance := x - bound if sign > 0 else bound - x) is not x:
            edge = bound_at(bound, 0, scope)
            gap = (panels.anchor - edge.value[0, panels.owner]) + (panels.low - edge.low[0, panels.owner])
            values[distance] = (sign * (gap[:, None] + steps)).ravel()
            lows |= {distance: np.zeros(())} if lows or scope.precise else {}
    return Scope(values, scope, np.repeat(panels.owner, width), lows, tolerance)
