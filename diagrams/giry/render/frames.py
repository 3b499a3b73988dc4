"""Frames, plates and opened boxes: what they hold, and the outline and title around it."""

from __future__ import annotations

from giry.core import combinators as make
from giry.core.boxes import Defined, Frame, Loop
from giry.core.diagram import Diagram
from giry.render.geometry import Bounds, Form, Label, Picture, Point, Shape
from giry.render.sketch import Item, Sketch, sketch
from giry.render.style import Style

_MARGIN = 7.0
_INSET = 3.0


def contents(op: Frame | Loop | Defined, style: Style, enclosing: bool) -> Sketch:
    """A frame's observed outputs bend round into inputs, as Cho and Jacobs draw disintegration."""
    if not isinstance(op, Frame) or not op.observed:
        return sketch(op.body, style, outermost=False, enclosing=enclosing)
    body, first = _beside_observers(op)
    drawn = sketch(body, style, outermost=False, enclosing=enclosing)
    edge, bent = drawn.items[-1], slice(first, first + 2 * op.observed)
    wires = edge.inputs[bent]
    if drawn.planar:
        drawn.items[-1:-1] = [Item(Form.CAP, wires, [], offset=first)]
    else:
        pairs = zip(wires, wires[op.observed :])
        drawn.items[-1:-1] = [Item(Form.CAP, list(pair), [], any_order=True) for pair in pairs]
    del edge.inputs[bent], drawn.names[bent]
    return drawn


def _beside_observers(frame: Frame) -> tuple[Diagram, int]:
    """The body with its observed outputs next to the inputs that observe them, and where those wires start."""
    body, observers = frame.body, make.identity(frame.dom[len(frame.body.dom) :])
    if frame.label == "dagger":
        c, w = frame.operands
        body = make.keeping(w, c)
    elif body.dom:
        body = make.sequence(body, make.swap(len(body.cod), frame.observed))
    else:
        return make.parallel(observers, body), 0
    return make.parallel(body, observers), len(frame.cod)


def framed(item: Item, body: Picture, style: Style) -> Picture:
    """The body in its outline, which is the first shape, centred on x = 0 and standing on y = 0."""
    assert item.label
    bounds = style.bounds(body).padded(_MARGIN)
    bounds = bounds._replace(
        bottom=body.inputs[0][1] if body.inputs else bounds.bottom,
        top=body.outputs[0][1] if body.outputs else bounds.top,
    )
    across, along = style.extent(item.label)
    if style.flow == "right":
        bounds, centre = _title_at_side(bounds, across, along, item.form is Form.PLATE)
    else:
        bounds, centre = _title_at_end(bounds, across, along, item.form is Form.PLATE, body)
    picture = Picture([Shape(item.form, bounds.corners, label=Label(item.label, centre))])
    picture.adjoin(body)
    return picture.extended(bounds.bottom, bounds.top).moved(-bounds.centre[0], -bounds.bottom)


def _title_at_side(bounds: Bounds, across: float, along: float, is_plate: bool) -> tuple[Bounds, Point]:
    left, bottom, right, top = bounds
    growth = max(0, along + 2 * _INSET + 2 - bounds.height) / 2
    bottom, top = bottom - growth, top + growth
    if is_plate:
        return Bounds(left, bottom, right + across, top), (right + across / 2 - _INSET, top - _INSET - 1 - along / 2)
    return Bounds(left - across, bottom, right, top), (left - across / 2 + _INSET, bottom + _INSET + 1 + along / 2)


def _title_at_end(bounds: Bounds, across: float, along: float, is_plate: bool, body: Picture) -> tuple[Bounds, Point]:
    """In an upper corner, or for a plate a lower one. The outline grows to keep the title off the wires."""
    left, bottom, right, top = bounds
    bottom, top = (bottom - along, top) if is_plate else (bottom, top + along)
    y = bottom + _INSET + along / 2 if is_plate else top - _INSET - along / 2
    passing = [x for x, _ in (body.inputs if is_plate else body.outputs)]
    needed, inset = across + 2 * _INSET + 2, _INSET + 1 + across / 2
    leftwards = max(0, needed - (min(passing, default=right) - left))
    rightwards = max(0, needed - (right - max(passing, default=left)))
    if rightwards < leftwards + _MARGIN:
        return Bounds(left, bottom, right + rightwards, top), (right + rightwards - inset, y)
    return Bounds(left - leftwards, bottom, right, top), (left - leftwards + inset, y)
