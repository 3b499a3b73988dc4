"""The landmarks that panels do not start from: those that cannot be solved for, and the many kinks of a plate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from giry.core.limits import ROWS, tick
from giry.semantics.grid.estimates import Array, Mask
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Kind, Survey, cuts_at, side_of, unbound
from giry.semantics.grid.panels import NODES, Panels
from giry.semantics.grid.placing import placed
from giry.semantics.grid.scopes import Scope

_SECTIONS, _NARROWINGS = 8, 17


class Crossed(NamedTuple):
    """A landmark lies between these fractions of each panel, unless they are 0.

    A `sharp` one spoils the panel's rule. One that is `sought` might hide mass, so it is found in any case.
    """

    lo: Array
    hi: Array
    sharp: Mask
    sought: Mask


class Crossings:
    def __init__(self, wire: Wire, survey: Survey, scope: Scope) -> None:
        self.wire, self.scope = wire, scope
        many = [place for place in survey.places if place.kind == Kind.KINK and unbound(place.value, scope)]
        self.kinks = [cuts_at(place, scope, ROWS).value for place in many]
        inner = Scope({wire.symbol: np.zeros(())}, scope)
        marks = [mark for mark in survey.unsolved if mark.kind >= Kind.KINK or not unbound(mark.expr, inner)]
        self.sides = [side_of(mark, inner) for mark in marks]
        self.sharp = np.array([mark.kind >= Kind.KINK for mark in marks], bool)
        self.sought = np.array([mark.kind != Kind.STEPS and not unbound(mark.expr, inner) for mark in marks], bool)

    def _changes(self, panels: Panels, fractions: Array) -> Mask:
        offsets = panels.offsets(fractions)[0]
        inner = placed(self.wire, panels, offsets, self.scope)
        sides = np.nan_to_num([inner.full(side).reshape(offsets.shape) for side in self.sides])
        changes: Mask = np.diff(sides, axis=2) != 0
        return changes

    def within(self, panels: Panels) -> Crossed:
        """The landmark that is nearest to the middle of each panel."""
        count = len(panels.owner)
        lo, hi, sharp, sought = np.zeros(count), np.zeros(count), np.zeros(count, bool), np.zeros(count, bool)
        splittable = ~panels.is_exact & ~panels.is_last & ~(panels.far - panels.near < 1e-5 * panels.near)
        if self.sides:
            changes = self._changes(panels, NODES) & splittable[:, None]
            gap, crossed = (
                (changes.any(axis=0) * (1 - np.abs(NODES[1:] - 0.5))).argmax(axis=1),
                np.logical_or.reduce(changes, axis=2),
            )
            lo, hi = (NODES[gap + side] * crossed.any(axis=0) for side in (0, 1))
            sharp, sought = crossed[self.sharp].any(axis=0), crossed[self.sought].any(axis=0)
        for kinks in self.kinks:
            if len(kinks):
                values = kinks[:, panels.owner]
                fractions = np.nan_to_num(panels.fractions(values))
                nearest = np.abs(fractions - 0.5).argmin(axis=0), np.arange(count)
                # Rounding may leave a kink a hair inside the panel that was cut at it.
                offset = panels.sign * (values[nearest] - panels.anchor)
                clear = np.minimum(offset - panels.near, panels.far - offset) > 4e-15 * (np.abs(panels.anchor) + offset)
                inside = splittable & clear & (np.abs(fractions[nearest] - 0.5) < 0.5 - 1e-12)
                lo, hi = (np.where(inside, fractions[nearest], end) for end in (lo, hi))
                sharp |= inside
        return Crossed(lo, hi, sharp, sought)

    def located(self, panels: Panels, crossed: Crossed) -> Array:
        """The exact fractions, or 0."""
        result, vague = crossed.hi.copy(), crossed.lo < crossed.hi
        if vague.any():
            panels, lo, hi = panels.take(vague), crossed.lo[vague], crossed.hi[vague]
            for _ in range(_NARROWINGS):
                tick()
                fractions = np.linspace(lo, hi, _SECTIONS + 1, axis=1)
                first = self._changes(panels, fractions).any(axis=0).argmax(axis=1)
                lo, hi = (fractions[np.arange(len(first)), first + side] for side in (0, 1))
            result[vague] = hi
        return result
