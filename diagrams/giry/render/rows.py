"""Puts the items of a sketch in rows, and everything in one order from left to right.

A wire that passes some rows has a lane: a vertical stretch with one place in that order. So a wire can bend or cross
another only just after it starts and just before it ends, and never beside a shape.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from giry.core import limits
from giry.render import engine
from giry.render.geometry import Form
from giry.render.sketch import Item, Sketch

_WIRE_WEIGHT = 100
_LARGEST_FOR_DOT = 6000


@dataclass(eq=False)
class Column:
    """An item, or the lane of a wire. It fills the rows from `low` to `high`, and a lower `place` is further left."""

    item: Item | None
    low: int
    high: int
    place: float = 0.0
    below: list[Step] = field(default_factory=list)
    above: list[Step] = field(default_factory=list)

    @property
    def form(self) -> Form | None:
        return self.item.form if self.item else None


class Step(NamedTuple):
    """A piece of wire between two neighbouring rows. Ports that may be reordered are all 0 until they are settled."""

    start: Column
    start_port: int
    end: Column
    end_port: int


class _Face(NamedTuple):
    """The space between two wires: the item that opened it, and those that end in it."""

    mark: int
    floor: int
    hanging: tuple[int, ...] = ()


class _Sweep:
    """Follows a planar sketch upwards. It lists wires and items from left to right, and what must lie below what."""

    def __init__(self, sketch: Sketch) -> None:
        self.marks = count(1)
        self.after: dict[int, int] = {}
        self.item_marks: dict[int, int] = {}
        self.wire_marks: dict[int, int] = {}
        self.stacked: list[tuple[int, int]] = []
        sources = sketch.sources()
        faces = [_Face(self._insert(0), 0)]
        grounded: set[int] = set()
        for i, item in enumerate(sketch.items):
            first = item.offset or 0
            left, right = faces[first], faces[first + len(item.inputs)]
            inner = faces[first + 1 : first + len(item.inputs)]
            self.stacked += [(below, i) for face in inner for below in face.hanging]
            if item.inputs:
                self.item_marks[i] = mark = self._insert(self.wire_marks[item.inputs[-1]])
                if any(sources[wire][0] in grounded for wire in item.inputs):
                    grounded.add(i)
            else:
                # A state goes above an effect on the inputs, as in `discard ; w`, and beside any other.
                self.stacked += [(below, i) for below in (left.floor, *set(left.hanging) - grounded)]
                self.item_marks[i] = mark = self._insert(left.mark)
                if i:
                    grounded.add(i)
            opened = []
            for wire in item.outputs:
                self.wire_marks[wire] = self._insert(mark)
                mark = self._insert(self.wire_marks[wire])
                opened.append(_Face(mark, i))
            if not item.inputs:
                right = _Face(self._insert(mark), left.floor)
            merged = right._replace(hanging=(*left.hanging, *right.hanging, i))
            faces[first : first + len(item.inputs) + 1] = [left, *opened[:-1], right] if opened else [merged]

    def _insert(self, before: int) -> int:
        mark = next(self.marks)
        self.after[mark], self.after[before] = self.after.get(before, 0), mark
        return mark

    def places(self) -> dict[int, int]:
        places: dict[int, int] = {}
        mark = self.after[0]
        while mark:
            places[mark], mark = len(places), self.after[mark]
        return places


def _rows(sketch: Sketch, stacked: Iterable[tuple[int, int]]) -> list[int]:
    """Copiers have thin rows of their own, between those of the boxes. In a network, so have the ends of boxes."""
    last = len(sketch.items) - 1
    thin = [item.form is Form.COPY for item in sketch.items]
    # A slight pull downwards settles the items that could slide along their wires.
    weights = defaultdict(int, {(0, i): 1 for i in range(1, last)} | dict.fromkeys(stacked, 1))
    for start, _, end, _ in sketch.links():
        weights[start, end] += _WIRE_WEIGHT * (100 if sketch.items[end].is_output else 1)
        thin[end] |= not sketch.planar and not thin[start] and sketch.items[end].form in (Form.DISCARD, Form.OUTPUT)
    edges = [(a, b, int(thin[a] or not thin[b]), weight) for (a, b), weight in weights.items() if a < b < last]
    ranks = engine.ranks(edges) if edges else {0: 0}
    levels = [2 * ranks[i] + thin[i] for i in range(last)]
    numbers = {level: row for row, level in enumerate(sorted(set(levels)))}
    return [*(numbers[level] for level in levels), len(numbers)]


def _after_crossings(sketch: Sketch) -> Iterator[tuple[int, int]]:
    """Where some legs of a copier cross, what reads its other legs waits too, so that it is level with its peers."""
    readers = defaultdict(list)
    for start, _, end, _ in sketch.links():
        if sketch.items[start].form is Form.COPY:
            readers[start].append(end)
    for ends in readers.values():
        if sketch.items[first := min(ends)].form is Form.CROSSING:
            yield from ((first, end) for end in ends)


def _let_legs_cross(sketch: Sketch, rows: list[int]) -> None:
    """In a copy of several wires, the legs themselves cross. Two legs of one copier never do: that is a swap."""
    sources = sketch.sources()
    for item, row in zip(sketch.items, rows):
        if item.form is Form.CROSSING:
            legs = [sources[item.inputs[i]] for i in item.order]
            are_legs = all(sketch.items[at].form is Form.COPY and rows[at] == row - 1 for at, _ in legs)
            if are_legs and sorted(legs, key=lambda leg: leg[0]) == sorted(legs):
                item.inputs, item.order = [item.inputs[i] for i in item.order], range(len(legs))


def arrange(sketch: Sketch) -> list[Column]:
    """The items in their order, and then the lanes."""
    sweep = _Sweep(sketch) if sketch.planar else None
    rows = _rows(sketch, [*sweep.stacked, *_after_crossings(sketch)] if sweep else ())
    _let_legs_cross(sketch, rows)
    columns = [Column(item, row, row) for item, row in zip(sketch.items, rows)]
    lanes: dict[int, Column] = {}
    for i, start_port, j, end_port in sketch.links():
        start, end = columns[i], columns[j]
        start_port *= sketch.planar or start.form is not Form.COPY
        wire = sketch.items[j].inputs[end_port]
        end_port *= not sketch.items[j].any_order
        if end.low > start.high + 1:
            lane = lanes[wire] = Column(None, start.high + 1, end.low - 1)
            steps = [Step(start, start_port, lane, 0), Step(lane, 0, end, end_port)]
        else:
            steps = [Step(start, start_port, end, end_port)]
        for step in steps:
            step.start.above.append(step)
            step.end.below.append(step)
    everything = [*columns, *lanes.values()]
    if sweep:
        places = sweep.places()
        for column, mark in zip(everything, [*sweep.item_marks.values(), *map(sweep.wire_marks.__getitem__, lanes)]):
            column.place = places[mark]
    else:
        _place_by_dot(everything)
    return everything


def _place_by_dot(columns: list[Column]) -> None:
    numbers = {column: i for i, column in enumerate(columns)}
    steps = [step for column in columns for step in column.above]
    edges = [(numbers[s.start], numbers[s.end], _middle(s.end) - _middle(s.start)) for s in steps]
    found = engine.positions(edges) if 0 < sum(length for *_, length in edges) <= _LARGEST_FOR_DOT else {}
    for column, i in numbers.items():
        column.place = found.get(i, numbers[column.above[0].end] if column.item is None else i)
    renumber(columns)


def settle_ports(columns: Iterable[Column]) -> None:
    """Give each item that takes its inputs in any order the one in which they arrive."""
    for column in columns:
        if column.item and column.item.any_order:
            arriving = sorted(column.below, key=lambda step: (step.start.place, step.start_port))
            column.below = [step._replace(end_port=port) for port, step in enumerate(arriving)]
            for old, new in zip(arriving, column.below):
                old.start.above[old.start.above.index(old)] = new


def _middle(column: Column) -> int:
    return (column.low + column.high) // 2


def renumber(columns: Iterable[Column]) -> None:
    for place, column in enumerate(sorted(columns, key=lambda column: column.place)):
        column.place = place


def by_row(columns: Iterable[Column]) -> list[list[Column]]:
    """What each row holds, from left to right."""
    rows = defaultdict(list)
    for column in sorted(columns, key=lambda column: column.place):
        limits.tick()
        for row in range(column.low, column.high + 1):
            rows[row].append(column)
    return [rows[row] for row in range(len(rows))]
