"""What a picture of a diagram shows, before anything has a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from giry.core.boxes import Defined, Frame, Loop
from giry.core.diagram import Copy, Diagram, Op, Permute
from giry.core.errors import GiryError
from giry.core.types import ANY, Type
from giry.render import naming
from giry.render.geometry import Form
from giry.render.style import Style
from giry.render.typeset import SMALL, Text, formula, prose

MOST_NODES = 20_000

_OUTPUTS_AT_EDGE = 6
_LONGEST_TYPE = 24
_WIDEST_IN_TRIANGLE = 32.0


@dataclass(eq=False)
class Item:
    """A node of the picture. `notes` stand beside its outputs. Output i of a crossing is its input `order[i]`.

    With `any_order`, its inputs may change places, as when its label says which is which.
    """

    form: Form
    inputs: list[int]
    outputs: list[int]
    label: Text | None = None
    op: Op | None = None
    offset: int | None = None
    notes: Sequence[Text | None] = field(default_factory=list)
    order: Sequence[int] = ()
    any_order: bool = False
    is_blunt: bool = False  # a triangle with its corners cut off, since its label is long
    is_output: bool = False  # a copier that also stands for a leg to the edge


@dataclass
class Sketch:
    """The items can run in this order. The first is the edge where the inputs start, and the last where outputs end.

    If `planar`, the offsets give the author's order from left to right. `names` label the outputs at the edge.
    """

    items: list[Item]
    planar: bool
    input_names: list[Text | None]
    names: list[Text | None]
    notes_outside: Sequence[Text | None] = ()  # the notes of the frame around it, for which its outputs leave room

    def sources(self) -> dict[int, tuple[int, int]]:
        """The item and port at which each wire starts."""
        return {wire: (i, port) for i, item in enumerate(self.items) for port, wire in enumerate(item.outputs)}

    def links(self) -> list[tuple[int, int, int, int]]:
        """For each wire, the item and port where it starts and those where it ends."""
        sources = self.sources()
        return [(*sources[wire], i, port) for i, item in enumerate(self.items) for port, wire in enumerate(item.inputs)]


def check_size(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise GiryError(f"This is too large to draw: it has over {MOST_NODES:,} nodes.")


def _form(op: Op, opened: bool, enclosing: bool) -> Form:
    if isinstance(op, Copy):
        return Form.COPY if op.flows else Form.DISCARD
    if isinstance(op, Permute):
        return Form.CROSSING
    if enclosing and (isinstance(op, Frame | Loop) or (opened and isinstance(op, Defined))):
        return Form.FRAME if isinstance(op, Frame) else Form.PLATE if isinstance(op, Loop) else Form.DEFINITION
    if op.dom:
        return Form.BOX if op.flows else Form.EFFECT
    return Form.STATE if op.flows else Form.SCALAR


def _note(name: str | None, type: Type, style: Style) -> Text | None:
    shown = str(type) if style.types and type != ANY else ""
    shown = shown if len(shown) <= _LONGEST_TYPE else shown[: _LONGEST_TYPE - 1] + "…"
    text = " : ".join(filter(None, [name, shown]))
    return formula(text, SMALL) if text else None


def _title(op: Op, form: Form) -> Text | None:
    if isinstance(op, Copy | Permute):
        return None
    if form is Form.FRAME:
        return prose("†") if op.label == "dagger" else prose(op.label, SMALL)
    if form is Form.PLATE and isinstance(op, Loop):
        count = f"× {op.count}"
        return formula(count if op.label == count else f"{op.label} ({op.count} times)", SMALL)
    return formula(op.label, SMALL) if form is Form.DEFINITION else formula(op.label)


def sketch(diagram: Diagram, style: Style, outermost: bool = True, enclosing: bool = True) -> Sketch:
    """Unless `enclosing`, frames and loops are closed boxes."""
    # The weight also counts the parts that hold the nodes. It refuses a huge diagram before that is laid flat.
    check_size(max(diagram.weight // 20, len(diagram.dom), len(diagram.cod)))
    nodes, types, inputs, outputs = diagram.circuit
    check_size(len(nodes))
    # A wire that leaves a frame shows its type outside.
    untyped = set() if outermost else set(outputs)
    wire_names = naming.wire_names(nodes)
    arguments = naming.argument_names(nodes, inputs) if outermost else {}
    known: dict[int, str | None] = {**wire_names, **arguments}
    items = [Item(Form.EDGE, [], list(inputs))]
    for node in nodes:
        short = naming.short_dagger(node.op) if style.daggers == "box" else None
        form = _form(node.op, style.opened > 0, enclosing and not short)
        item = Item(form, list(node.inputs), list(node.outputs), short or _title(node.op, form), node.op, node.offset)
        if item.label:
            item.notes = [_note(wire_names.get(w), ANY if w in untyped else types[w], style) for w in node.outputs]
        item.order = node.op.flows if isinstance(node.op, Permute) else ()
        item.any_order = not diagram.planar and naming.reads_by_name(node, [known.get(wire) for wire in node.inputs])
        if isinstance(node.op, Copy):
            known.update(dict.fromkeys(node.outputs, known.get(node.inputs[0])))
        items.append(item)
    items.append(Item(Form.EDGE, list(outputs), []))
    names = diagram.names if outermost else (None,) * len(outputs)
    if not diagram.planar:
        items = _without_needless_wiring(items)
    _blunt_wide_triangles(items)
    drawn = Sketch(
        items,
        diagram.planar,
        [_note(arguments.get(wire), types[wire], style) if outermost else None for wire in inputs],
        [formula(name, SMALL) if name else None for name in names],
    )
    crowded = style.outputs == "near" or (style.outputs == "auto" and len(outputs) > _OUTPUTS_AT_EDGE)
    _label_outputs_once(drawn, near=crowded and not diagram.planar and all(names))
    return drawn


def _blunt_wide_triangles(items: Sequence[Item]) -> None:
    """If one word is too long for a triangle, all words get the same shape. Single letters keep their triangles."""
    widths = {item: item.label.width for item in items if item.label and item.form in (Form.STATE, Form.EFFECT)}
    if max(widths.values(), default=0) > _WIDEST_IN_TRIANGLE:
        for item, width in widths.items():
            item.is_blunt = width > _WIDEST_IN_TRIANGLE * 0.75


def _without_needless_wiring(items: Sequence[Item]) -> list[Item]:
    """Where the author gave no order, wires cross where they must, and a named wire has one copier with no idle leg."""
    same: dict[int, int] = {}
    owner: dict[int, Item] = {}
    kept = []
    for item in items:
        item.inputs = [same.get(wire, wire) for wire in item.inputs]
        if item.form is Form.CROSSING:
            same.update(zip(item.outputs, [item.inputs[i] for i in item.order]))
            continue
        if isinstance(item.op, Copy) and (parent := owner.get(item.inputs[0])):
            parent.outputs.remove(item.inputs[0])
            parent.outputs += item.outputs
            owner.update(dict.fromkeys(item.outputs, parent))
            continue
        if item.form is Form.COPY and item.offset is None:
            owner.update(dict.fromkeys(item.outputs, item))
        kept.append(item)
    for item in kept:
        item.inputs = [same.get(wire, wire) for wire in item.inputs]
        if item.form is Form.COPY and len(item.outputs) == 1:
            same[item.outputs[0]] = item.inputs[0]
        elif item.form is Form.COPY and not item.outputs:
            item.form = Form.DISCARD
    return [item for item in kept if item.form is not Form.COPY or len(item.outputs) > 1]


def _label_outputs_once(drawn: Sketch, near: bool) -> None:
    """If `near`, each output ends beside its source. A copier there stands for it, if the source shows its name."""
    sources, (*items, edge) = drawn.sources(), drawn.items
    ends = []
    for wire, name in zip(edge.inputs, drawn.names):
        at, port = sources[wire]
        copier = items[at] if items[at].form is Form.COPY else None
        at, port = sources[copier.inputs[0]] if copier else (at, port)
        notes = list(items[at].notes)
        is_noted = bool(notes) and notes[port] == name
        if is_noted and not (copier or near):
            items[at].notes = [*notes[:port], None, *notes[port + 1 :]]
        label = items[at].label
        is_shown = is_noted or (label and name and label.source == name.source)
        if near and is_shown and copier and not copier.is_output:
            copier.outputs.remove(wire)
            copier.is_output = True
        else:
            ends.append(Item(Form.OUTPUT, [wire], [], None if is_shown else name))
    if near:
        drawn.items, drawn.names = [*items, *ends, Item(Form.EDGE, [], [])], []
