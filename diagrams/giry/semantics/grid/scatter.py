"""Random points near the landmarks of some wires, and at many scales away from them. They follow no distribution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from giry.core.expr import Expr
from giry.core.limits import tick
from giry.semantics.grid.estimates import Array
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import Landmark, Survey, cuts_at, landmarks_of
from giry.semantics.grid.operations import listed
from giry.semantics.grid.placing import bound_at
from giry.semantics.grid.scopes import Scope

_MOST_LANDMARKS = 200


def surveys_of(wires: Sequence[Wire], marks: Sequence[Landmark]) -> list[Survey]:
    """Each wire's landmarks, in terms of the wires before it."""
    surveys = []
    for wire in reversed(wires):
        tick()
        surveys.append(Survey.of(wire.symbol, marks[:_MOST_LANDMARKS]))
        marks = marks if wire.is_listed else [*surveys[-1].seen_from_outside(wire.bounds), *landmarks_of(wire.bounds)]
    return surveys[::-1]


def scatter(
    wires: Sequence[Wire],
    surveys: Sequence[Survey],
    scope: Scope,
    rng: np.random.Generator,
    decades: float = 3,
    digits: int | None = None,
) -> Scope:
    """The scope with a value for each wire at each of its points, which is NaN where the wire has none.

    Scales range over so many `decades` either way. With `digits` the values are short decimals, and may be landmarks.
    """
    values: dict[Expr, Array] = {}
    for wire, survey in zip(wires, surveys):
        tick()
        known = Scope(values, scope)
        if wire.is_listed:
            values[wire.symbol] = rng.choice(listed(wire.symbol.type), scope.size)
        else:
            values[wire.symbol] = _near_landmarks(wire, survey, known, rng, decades, digits)
    return Scope(values, scope)


def _near_landmarks(
    wire: Wire, survey: Survey, scope: Scope, rng: np.random.Generator, decades: float, digits: int | None
) -> Array:
    size = scope.size
    lo, hi = bound_at(wire.lo, -np.inf, scope).value[0], bound_at(wire.hi, np.inf, scope).value[0]
    magnitude = 10 ** (decades * rng.uniform(-1, 1, size) * rng.choice([0.3, 1], size))
    signs = rng.choice([-1, 1], size)
    plain = np.where(np.isfinite(lo), lo + magnitude, np.where(np.isfinite(hi), hi - magnitude, signs * magnitude))
    value = np.where(np.isfinite(hi - lo), lo + (hi - lo) / (1 + magnitude), plain)
    if digits:
        value = rounded(value, digits)
    if cuts := [cuts_at(place, scope, 64) for place in survey.places]:
        which, offsets = rng.integers(len(cuts), size=size), rng.normal(size=size) * rng.choice([1, 1, 3], size)
        wanted = rng.random(size) < (0.3 if digits else 0.75)
        for i, cut in enumerate(cuts):
            if len(cut.value):
                row = rng.integers(len(cut.value), size=size), np.arange(size)
                step = np.where(np.isfinite(cut.scale[row]), cut.scale[row], magnitude * rng.choice([1, 1e-3], size))
                near = cut.value[row] + step * offsets
                near = (
                    np.where(rng.random(size) < 0.3, rounded(cut.value[row], 12), rounded(near, 9)) if digits else near
                )
                near = near if wire.is_real else np.round(near)
                value = np.where(wanted & (which == i) & (near > lo) & (near < hi), near, value)
    if not wire.is_real:
        value = np.clip(np.round(value), np.ceil(lo), np.floor(hi))
        return np.where((value >= lo) & (value <= hi), value, np.nan)
    return np.where((value > lo) & (value < hi), value, np.nan)


def rounded(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])
