"""The size and the outline of each sort of item, flowing upwards."""

from __future__ import annotations

from giry.render.geometry import DOT_RADIUS, Bounds, Form, Label, Picture, Point, Shape, Wire
from giry.render.sketch import Item
from giry.render.spacing import Place, Room
from giry.render.style import Style
from giry.render.wires import bend_height, curve, leg_height

_PADDING = 5.0
_LEAST_HALF = 11.0
_GROUND_BARS = ((0.0, 6.5), (2.6, 4.2), (5.2, 1.8))
_HEADROOM = 4.0  # legs may sweep over the end of a wire


def room(item: Item, style: Style, planar: bool) -> Room:
    across, _ = style.extent(item.label)
    stretch = 45.0 if planar else 14.0
    match item.form:
        case Form.BOX:
            return Room(max(_LEAST_HALF, across / 2 + _PADDING), stretch)
        case Form.STATE | Form.EFFECT:
            return Room(across / 2 + _PADDING + 1 if item.is_blunt else max(14.0, across * 0.88 + 8), stretch / 3)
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
            return max(20.0, along + 2 * _PADDING - 3)
        case Form.STATE | Form.EFFECT:
            return _pointed(item, across, along, width)[1]
        case Form.SCALAR:
            return along + 13
        case Form.DISCARD:
            return _GROUND_BARS[-1][0] + _HEADROOM
        case Form.OUTPUT:
            return DOT_RADIUS + along + 2 * bool(along) + _HEADROOM
        case Form.CROSSING:
            return bend_height(max(abs(place.inputs[i] - x) for i, x in zip(item.order, place.outputs))) * 1.15
        case Form.CAP:
            return leg_height(width / 2)
    return 0.0


def _pointed(item: Item, across: float, along: float, width: float) -> tuple[float, float]:
    """How far a triangle has straight sides, and its whole height."""
    depth = along + 2
    if not item.is_blunt:
        return 0.0, max(23.0, depth / (1 - (across + 3) / width))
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
            return Picture(wires=[curve(inputs[flow], end) for flow, end in zip(item.order, outputs)])
        case Form.CAP:
            pairs = zip(inputs, inputs[len(inputs) // 2 :])
            return Picture(wires=[_arch(start, end, top) for start, end in pairs])
        case Form.BOX:
            points = Bounds(left, bottom, right, top).corners
        case Form.STATE | Form.EFFECT:
            base, tip, way = (top, bottom, -1) if item.form is Form.STATE else (bottom, top, 1)
            shoulder = base + way * _pointed(item, across, along, right - left)[0]
            points = tuple(dict.fromkeys([(left, base), (right, base), (right, shoulder), (x, tip), (left, shoulder)]))
            y = base + way * (along / 2 + (2 if shoulder == base else 3))
        case Form.SCALAR:
            corners = [(x - across / 2, top), (left, y), (x - across / 2, bottom)]
            points = (*corners, *((2 * x - at, level) for at, level in reversed(corners)))
        case Form.DISCARD:
            points = tuple((x + side * half, bottom + rise) for rise, half in _GROUND_BARS for side in (-1, 1))
        case _:
            points, y = ((x, bottom),), top - _HEADROOM - along / 2
    form = Form.OUTPUT if item.is_output else item.form
    return Picture([Shape(form, points, inputs, outputs, Label(item.label, (x, y)) if item.label else None)])


def _arch(start: Point, end: Point, top: float) -> Wire:
    summit = ((start[0] + end[0]) / 2, top)
    return (*reversed(curve(summit, start, 0)), *curve(summit, end, 0)[1:])
