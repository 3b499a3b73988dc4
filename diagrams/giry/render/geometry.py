"""A finished picture: shapes, wires and labels at their places. Every output format reads this and nothing else.

Lengths are in points, and y runs upwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from giry.render.typeset import Text

Point = tuple[float, float]

DOT_RADIUS = 2.6
LINE_WIDTH = 0.7
_NUDGE = 1e-5 / 3


class Form(StrEnum):
    BOX = "box"
    STATE = "state"
    EFFECT = "effect"
    SCALAR = "scalar"
    COPY = "copy"
    DISCARD = "discard"
    OUTPUT = "output"  # a hollow dot: the wire is an output, though it does not run to the edge
    FRAME = "frame"
    PLATE = "plate"
    DEFINITION = "definition"
    # These are only wires in a finished picture.
    CROSSING = "crossing"
    CAP = "cap"
    EDGE = "edge"


ENCLOSURES = (Form.FRAME, Form.PLATE, Form.DEFINITION)
DOTS = (Form.COPY, Form.OUTPUT)


class Bounds(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def corners(self) -> tuple[Point, ...]:
        return (self.left, self.bottom), (self.right, self.bottom), (self.right, self.top), (self.left, self.top)

    def padded(self, margin: float) -> Bounds:
        return Bounds(self.left - margin, self.bottom - margin, self.right + margin, self.top + margin)


def bounds_of(points: Iterable[Point]) -> Bounds:
    xs, ys = zip(*(list(points) or [(0.0, 0.0)]))
    return Bounds(min(xs), min(ys), max(xs), max(ys))


class Label(NamedTuple):
    text: Text
    centre: Point

    @property
    def bounds(self) -> Bounds:
        (x, y), half_width, half_height = self.centre, self.text.width / 2, self.text.height / 2
        return Bounds(x - half_width, y - half_height, x + half_width, y + half_height)


class Shape(NamedTuple):
    """`points` are a polygon's corners, a dot's centre, or the two ends of each bar of a ground symbol."""

    form: Form
    points: tuple[Point, ...]
    inputs: tuple[Point, ...] = ()
    outputs: tuple[Point, ...] = ()
    label: Label | None = None

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.points).padded(DOT_RADIUS * (self.form in DOTS))


Wire = tuple[Point, ...]
"""A start, and then two control points and an end for each cubic Bézier curve."""


def line(start: Point, end: Point) -> Wire:
    return start, start, end, end


def curves(wire: Wire) -> Iterator[Wire]:
    return (wire[i : i + 4] for i in range(0, len(wire) - 1, 3))


def is_line(curve: Wire) -> bool:
    return curve[0] == curve[1] and curve[2] == curve[3]


def decimal(number: float) -> str:
    return f"{round(number, 2) + 0.0:.2f}".rstrip("0").rstrip(".")


@dataclass
class Picture:
    """An enclosure comes before the shapes in it. `inputs` and `outputs` are where the boundary wires end."""

    shapes: list[Shape] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    inputs: list[Point] = field(default_factory=list)
    outputs: list[Point] = field(default_factory=list)

    @property
    def all_labels(self) -> list[Label]:
        return [*(shape.label for shape in self.shapes if shape.label), *self.labels]

    @property
    def bounds(self) -> Bounds:
        boxes = [shape.bounds for shape in self.shapes] + [label.bounds for label in self.all_labels]
        corners = [point for box in boxes for point in (box[:2], box[2:])]
        return bounds_of([*corners, *(point for wire in self.wires for point in wire)])

    def include(self, other: Picture) -> None:
        """Add another picture's marks, but not its boundary."""
        self.shapes += other.shapes
        self.wires += other.wires
        self.labels += other.labels

    def adjoin(self, other: Picture) -> None:
        """Add another picture with its boundary."""
        self.include(other)
        self.inputs += other.inputs
        self.outputs += other.outputs

    def mapped(self, move: Callable[[Point], Point]) -> Picture:
        """Text moves, but stays upright."""

        def points(old: Iterable[Point]) -> tuple[Point, ...]:
            return tuple(map(move, old))

        def label(old: Label) -> Label:
            return Label(old.text, move(old.centre))

        shapes = [
            Shape(form, points(outline), points(inputs), points(outputs), name and label(name))
            for form, outline, inputs, outputs, name in self.shapes
        ]
        wires, labels = list(map(points, self.wires)), list(map(label, self.labels))
        return Picture(shapes, wires, labels, list(points(self.inputs)), list(points(self.outputs)))

    def moved(self, dx: float, dy: float) -> Picture:
        return self.mapped(lambda point: (point[0] + dx, point[1] + dy))

    def extended(self, bottom: float, top: float) -> Picture:
        """With its boundary wires drawn on to these heights."""
        inputs, outputs = [(x, bottom) for x, _ in self.inputs], [(x, top) for x, _ in self.outputs]
        wires = [*map(line, inputs, self.inputs), *self.wires, *map(line, self.outputs, outputs)]
        return Picture(list(self.shapes), wires, list(self.labels), inputs, outputs)

    def finished(self) -> Picture:
        """Rounded, and with each wire in one piece from shape to shape."""
        # The nudge keeps one point, computed in two ways, from being rounded in two directions.
        picture = self.mapped(lambda point: (round(point[0] + _NUDGE, 2), round(point[1] + _NUDGE, 2)))
        ports = {point for shape in picture.shapes for point in (*shape.inputs, *shape.outputs)}
        pieces = [wire for wire in picture.wires if len(set(wire)) > 1]
        joints = {wire[-1] for wire in pieces} - ports
        onward = {wire[0]: wire for wire in pieces if wire[0] in joints}
        picture.wires = []
        for first in pieces:
            if first[0] not in joints:
                points = list(first)
                while piece := onward.pop(points[-1], None):
                    points += piece[1:]
                picture.wires.append(_merge_lines(tuple(points)))
        return picture


def _merge_lines(wire: Wire) -> Wire:
    """A wire has no corners, so lines that follow each other are one line."""
    merged: list[Wire] = []
    for curve in curves(wire):
        if merged and is_line(curve) and is_line(merged[-1]):
            curve = line(merged.pop()[0], curve[-1])
        merged.append(curve)
    return (wire[0], *(point for curve in merged for point in curve[1:]))
