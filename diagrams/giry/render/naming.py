"""The names that a picture can give to wires and daggers."""

from __future__ import annotations

import re
from collections.abc import Sequence

from giry.core.boxes import Frame, Loop, Primitive
from giry.core.diagram import Copy, Node, Op, Wire
from giry.core.expr import Symbol
from giry.render.typeset import Text, daggered

_MOST_IN_NAME = 4


def short_dagger(op: Op) -> Text | None:
    """The name of a dagger whose channel and prior are each a few boxes in sequence."""
    if not isinstance(op, Frame) or op.label != "dagger":
        return None
    names = []
    for operand in op.operands:
        if operand.size > _MOST_IN_NAME or operand.weight > 20 * _MOST_IN_NAME:
            return None
        nodes, _, wires, outputs = operand.circuit
        steps = zip([wires, *(node.outputs for node in nodes)], [*(node.inputs for node in nodes), outputs])
        if any(isinstance(node.op, Wire | Frame | Loop) for node in nodes) or any(a != b for a, b in steps):
            return None
        names.append(" ; ".join(node.op.label for node in nodes) or "id")
    return daggered(*names)


def wire_names(nodes: Sequence[Node]) -> dict[int, str]:
    """A statement gives its name to all of its nodes, but only the wires that leave them are its result."""
    readers: dict[int, list[Node]] = {}
    names = {}
    for node in reversed(nodes):
        if isinstance(node.op, Wire) and node.outputs:
            for made, flow in zip(node.outputs, node.op.flows):
                readers.setdefault(node.inputs[flow], []).extend(readers.pop(made, ()))
            continue
        readers.update({wire: [node] for wire in node.inputs})
        parts = node.name.split(", ") if node.name and node.name != node.op.label else []
        for wire, name in zip(node.outputs, parts if len(parts) == len(node.outputs) else ()):
            if all(after.name != node.name or name in _mentioned(after.op) for after in readers.get(wire, ())):
                names[wire] = name
    return names


def _mentioned(op: Op) -> set[str]:
    return set(re.findall(r"[\w']+", op.label)) - {"_"}


def argument_names(nodes: Sequence[Node], inputs: Sequence[int]) -> dict[int, str]:
    """The names by which formulas read the inputs of the diagram, where they agree."""
    origin = {wire: wire for wire in inputs}
    found: dict[int, set[str]] = {wire: set() for wire in inputs}
    for op, read, made, offset, *_ in nodes:
        if isinstance(op, Copy) and read[0] in origin:
            origin.update(dict.fromkeys(made, origin[read[0]]))
        elif isinstance(op, Primitive) and offset is None:
            for wire, value in zip(read, op.program.inputs):
                if wire in origin and isinstance(value, Symbol) and value.name in _mentioned(op):
                    found[origin[wire]].add(value.name)
    return {wire: min(names) for wire, names in found.items() if len(names) == 1}


def reads_by_name(node: Node, names: Sequence[str | None]) -> bool:
    """True of a network's tables, and of a formula that mentions each of the named wires that it reads."""
    if not isinstance(node.op, Primitive):
        return False
    is_table = node.name == node.op.label
    return is_table or (len(set(names)) == len(names) and _mentioned(node.op).issuperset(names))


def _statement(node: Node) -> int | None:
    return node.span and node.span.line
