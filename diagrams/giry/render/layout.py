"""From a diagram to its picture, flowing upwards: sketch it, arrange it, spread it out and draw it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from giry.core import limits
from giry.core.boxes import Defined, Frame, Loop
from giry.core.diagram import Diagram
from giry.render import frames, shapes
from giry.render.geometry import ENCLOSURES, Form, Label, Picture, line
from giry.render.rows import Column, arrange, by_row, settle_ports
from giry.render.sketch import Item, Sketch, check_size, sketch
from giry.render.spacing import Place, Room, spread
from giry.render.style import Style
from giry.render.typeset import Text
from giry.render.untangle import untangle
from giry.render.wires import Passage, between_rows

DEEPEST_FRAME = 8

_ROW_GAP = 11.0
_NOTE_GAP = 2.5
_LAST_STRETCH = 7.0


class Layout:
    """Lays out the diagrams of one picture. A frame that occurs several times is laid out once."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self._enclosed: dict[tuple[object, ...], Picture] = {}

    def diagram(self, diagram: Diagram) -> tuple[Picture, Sketch]:
        """The picture starts at height 0. The labels of its boundary have room, but are not drawn yet."""
        drawn = sketch(diagram, self.style)
        picture = self._picture(drawn, self.style.opened, 0)
        if not drawn.planar and picture.outputs:
            picture = picture.extended(0, picture.outputs[0][1] + _LAST_STRETCH)
        return picture, drawn

    def _picture(self, drawn: Sketch, opened: int, depth: int) -> Picture:
        inner = {item: self._enclosure(item, opened, depth) for item in drawn.items if item.form in ENCLOSURES}
        check_size(len(drawn.items) + sum(len(picture.shapes) for picture in inner.values()))
        columns = arrange(drawn)
        if not drawn.planar:
            untangle(columns)
            settle_ports(columns)
        rows = by_row(columns)
        places = spread(rows, {column: self._room(column, drawn, inner) for column in columns}, drawn.planar)
        return self._draw(rows, places, inner)

    def _room(self, column: Column, drawn: Sketch, inner: dict[Item, Picture]) -> Room:
        item, extent = column.item, self.style.extent
        if item is None:
            return Room()
        is_last = item is drawn.items[-1]
        notes = drawn.notes_outside if is_last else item.notes
        beside = [(0.0, extent(note)[0] + _NOTE_GAP if note else 0.0) for note in notes]
        if item.form is Form.EDGE:
            names = drawn.names if is_last else drawn.input_names
            return Room(beside=beside or [(extent(name)[0] / 2,) * 2 for name in names])
        if picture := inner.get(item):
            ports = [x for x, _ in picture.inputs], [x for x, _ in picture.outputs]
            return Room(picture.shapes[0].bounds.width / 2, fixed=ports, beside=beside)
        return shapes.room(item, self.style, drawn.planar)._replace(beside=beside)

    def _draw(
        self, rows: Sequence[Sequence[Column]], places: dict[Column, Place[float]], inner: dict[Item, Picture]
    ) -> Picture:
        picture, floor = Picture(), 0.0
        floors: list[float] = []
        for number, row in enumerate(rows):
            limits.tick()
            items = [(column.item, places[column]) for column in row if column.item]
            heights = [
                inner[item].shapes[0].bounds.height if item in inner else shapes.height(item, place, self.style)
                for item, place in items
            ]
            top = floor + max(heights)
            note_height = max((self.style.extent(note)[1] for item, _ in items for note in item.notes), default=0.0)
            ceiling = top + (note_height and note_height + _NOTE_GAP)
            for (item, place), height in zip(items, heights):
                bottom = floor + (top - floor - height) * _lift(item)
                if item in inner:
                    picture.include(inner[item].moved((place.left + place.right) / 2, bottom))
                else:
                    picture.include(shapes.draw(item, place, bottom, bottom + height, self.style))
                picture.wires += [line((x, floor), (x, bottom)) for x in place.inputs[: len(item.inputs)]]
                picture.wires += [line((x, bottom + height), (x, ceiling)) for x in place.outputs[: len(item.outputs)]]
                picture.labels += self._notes(item.notes, place.outputs, bottom + height + _NOTE_GAP)
            steps = [step for column in row if column.high == number for step in column.above]
            passages = [
                Passage(places[a].outputs[port], places[b].inputs[other], len(a.above) * (a.form is Form.COPY))
                for a, port, b, other in steps
            ]
            is_flat = top == floor and number > 0 and items[0][0].form is not Form.COPY
            wires, gap = between_rows(passages, 0 if is_flat else _ROW_GAP / (1.6 if note_height else 1))
            picture.include(Picture(wires=wires).moved(0, ceiling))
            after = ceiling + gap
            floors.append(floor)
            lanes = (column for column in row if column.item is None and column.high == number)
            picture.wires += [line((places[a].left, floors[a.low]), (places[a].left, ceiling)) for a in lanes]
            floor = after
        picture.inputs = [(x, 0.0) for x in places[rows[0][0]].outputs]
        picture.outputs = [(x, floor) for x in places[rows[-1][0]].inputs]
        return picture

    def _notes(self, notes: Sequence[Text | None], ports: Sequence[float], y: float) -> list[Label]:
        sizes = map(self.style.extent, notes)
        return [
            Label(note, (x + _NOTE_GAP + across / 2, y + along / 2))
            for note, x, (across, along) in zip(notes, ports, sizes)
            if note
        ]

    def _enclosure(self, item: Item, opened: int, depth: int) -> Picture:
        op = item.op
        assert isinstance(op, Frame | Loop | Defined)
        opened -= isinstance(op, Defined)
        if (key := (op, opened, depth, *item.notes)) not in self._enclosed:
            drawn = frames.contents(op, replace(self.style, opened=opened), enclosing=depth + 1 < DEEPEST_FRAME)
            drawn.notes_outside = item.notes
            body = self._picture(drawn, opened, depth + 1)
            self._enclosed[key] = frames.framed(item, body, self.style)
        return self._enclosed[key]


def _lift(item: Item) -> float:
    """Where in a taller row an item stands: what ends hugs the row below, and what starts or branches the one above."""
    return 1.0 if item.form is Form.COPY or not item.inputs else 0.5 * bool(item.outputs)
