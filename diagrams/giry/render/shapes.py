"""The size and the outline of each sort of item, flowing upwards."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence

from giry.render.geometry import DOT_RADIUS, Bounds, Form, Label, Picture, Point, Shape, Wire, line, point_on
from giry.render.sketch import Item
from giry.render.spacing import Place, Room
from giry.render.style import Style

_PADDING = 5.0
_LEAST_HALF = 11.0
_GROUND_BARS = ((0.0, 6.5), (2.6, 4.2), (5.2, 1.8))
_WIDEST_TRIANGLE = 34.0
_DOT_CLEARANCE = DOT_RADIUS + 3.5
_HEADROOM = 4.0  # legs may sweep over the end of a wire
_KAPPA = 0.5523  # makes a Bézier curve a quarter of an ellipse


def bend(start: Point, end: Point) -> Wire:
    """Leaves and arrives vertically."""
    if abs(start[0] - end[0]) < 0.01:
        return line(start, end)
    middle = (start[1] + end[1]) / 2
    return start, (start[0], middle), (end[0], middle), end


def leg(dot: Point, tip: Point, steepness: float = 0.0) -> Wire:
    """Leaves sideways, or with a `steepness` of 1 upwards, and arrives vertically."""
    (x, y), (tip_x, tip_y) = dot, tip
    if abs(x - tip_x) < 0.01:
        return line(dot, tip)
    first = x + _KAPPA * (tip_x - x) * (1 - steepness), y + _KAPPA * (tip_y - y) * steepness
    return dot, first, (tip_x, tip_y - _KAPPA * (tip_y - y)), tip


def _height_at(curve: Wire, x: float) -> float:
    """For a curve that goes one way across the flow."""
    low, high, way = 0.0, 1.0, math.copysign(1, curve[3][0] - curve[0][0])
    for _ in range(16):
        t = (low + high) / 2
        low, high = (t, high) if way * (point_on(curve, t)[0] - x) < 0 else (low, t)
    return point_on(curve, low)[1]


def _clearing_leg(x: float, tip: Point, dots: Sequence[float]) -> Wire | None:
    """The flattest leg from height 0 that passes well above the other dots in its row."""
    way = math.copysign(1, tip[0] - x)
    nearest = bisect_left(dots, x) + round(way)
    if not 0 <= nearest < len(dots) or way * (tip[0] - dots[nearest]) < -_DOT_CLEARANCE:
        turned = tip[0], min(tip[1], _leg_height(abs(tip[0] - x)))
        return (*leg((x, 0), turned), *line(turned, tip)[1 : 4 if turned != tip else 1])
    legs = (leg((x, 0), tip, tenths / 10) for tenths in range(2, 11))
    return next((c for c in legs if _height_at(c, dots[nearest] - way * DOT_RADIUS) >= _DOT_CLEARANCE), None)


def crossing_gap(ends: Sequence[tuple[float, float, bool]], least: float) -> tuple[list[Wire], float]:
    """The wires between two rows, from height 0, and the height that they need.

    For each wire, `ends` has where it starts, where it ends, and whether it is a copier's leg.
    """
    height = max([least, *((_leg_height if is_leg else _bend_height)(abs(b - a)) for a, b, is_leg in ends)])
    dots = sorted({a for a, _, is_leg in ends if is_leg})
    # Legs that cross need more height, or the eye cannot follow them.
    tips = [b for _, b, is_leg in sorted(ends) if is_leg]
    height *= 1.0 if tips == sorted(tips) else 1.35
    while True:
        wires = [_clearing_leg(a, (b, height), dots) if is_leg else bend((a, 0), (b, height)) for a, b, is_leg in ends]
        if all(wires):
            return list(filter(None, wires)), height
        height *= 1.3


def _bend_height(width: float) -> float:
    return min(8 + 2.6 * width**0.5, 60) if width > 0.01 else 0.0


def _leg_height(width: float) -> float:
    return min(max(13.0, 3.9 * width**0.5), 60)


def room(item: Item, style: Style, planar: bool) -> Room:
    across, along = style.extent(item.label)
    stretch = 45.0 if planar else 6.0
    match item.form:
        case Form.BOX:
            return Room(max(_LEAST_HALF, across / 2 + _PADDING), stretch)
        case Form.STATE | Form.EFFECT:
            is_triangle = max(across, along) <= _WIDEST_TRIANGLE
            return Room(max(14.0, across * 0.85 + 7) if is_triangle else across / 2 + _PADDING + 1, stretch / 3)
        case Form.SCALAR:
            return Room(across / 2 + 12)
        case Form.DISCARD:
            return Room(_GROUND_BARS[0][1])
    return Room(max(DOT_RADIUS, across / 2))


def height(item: Item, place: Place[float], style: Style) -> float:
    across, along = style.extent(item.label)
    width = place.right - place.left
    match item.form:
        case Form.BOX:
            return max(20.0, along + 2 * _PADDING - 1)
        case Form.STATE | Form.EFFECT:
            return _pointed(across, along, width)[1]
        case Form.SCALAR:
            return along + 13
        case Form.DISCARD:
            return _GROUND_BARS[-1][0] + _HEADROOM
        case Form.OUTPUT:
            return DOT_RADIUS + along + 2 * bool(along) + _HEADROOM
        case Form.CROSSING:
            return _bend_height(max(abs(place.inputs[i] - x) for i, x in zip(item.order, place.outputs))) * 1.15
        case Form.CAP:
            return _leg_height(width / 2)
    return 0.0


def _pointed(across: float, along: float, width: float) -> tuple[float, float]:
    """How far a triangle has straight sides, and its whole height. A long label needs them, or it would be huge."""
    depth = along + 2
    if max(across, along) <= _WIDEST_TRIANGLE:
        return 0.0, max(23.0, depth / (1 - (across + 1) / width))
    return depth + 2, depth + 2 + min(11.0, width / 2)


def draw(item: Item, place: Place[float], bottom: float, top: float, style: Style) -> Picture:
    """The marks of any item but an enclosure."""
    left, right = place.left, place.right
    x, y = (left + right) / 2, (bottom + top) / 2
    inputs, outputs = tuple((at, bottom) for at in place.inputs), tuple((at, top) for at in place.outputs)
    across, along = style.extent(item.label)
    points: tuple[Point, ...]
    match item.form:
        case Form.EDGE:
            return Picture()
        case Form.CROSSING:
            return Picture(wires=[bend(inputs[flow], end) for flow, end in zip(item.order, outputs)])
        case Form.CAP:
            pairs = zip(inputs, inputs[len(inputs) // 2 :])
            return Picture(wires=[_arch(start, end, top) for start, end in pairs])
        case Form.BOX:
            points = Bounds(left, bottom, right, top).corners
        case Form.STATE | Form.EFFECT:
            base, tip, way = (top, bottom, -1) if item.form is Form.STATE else (bottom, top, 1)
            shoulder = base + way * _pointed(across, along, right - left)[0]
            points = tuple(dict.fromkeys([(left, base), (right, base), (right, shoulder), (x, tip), (left, shoulder)]))
            y = base + way * (along / 2 + (2 if shoulder == base else 3))
        case Form.SCALAR:
            corners = [(x - across / 2, top), (left, y), (x - across / 2, bottom)]
            points = (*corners, *((2 * x - at, level) for at, level in reversed(corners)))
        case Form.DISCARD:
            points = tuple((x + side * half, bottom + rise) for rise, half in _GROUND_BARS for side in (-1, 1))
        case _:
            points, y = ((x, bottom),), top - _HEADROOM - along / 2
    return Picture([Shape(item.form, points, inputs, outputs, item.label and Label(item.label, (x, y)))])


def _arch(start: Point, end: Point, top: float) -> Wire:
    summit = ((start[0] + end[0]) / 2, top)
    return (*reversed(leg(summit, start)), *leg(summit, end)[1:])
