"""From diagrams to normal forms, with one generator for all boxes that are the same by definition."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from giry.core import limits
from giry.core.boxes import Abstract, Defined, Frame, Loop, Primitive, distinct_boxes, primitive
from giry.core.diagram import Diagram, Expansion, Node, Op, Wiring
from giry.core.expr import num
from giry.core.program import Kind
from giry.core.types import Space, Type, item_types
from giry.structure.lowering import program_of
from giry.structure.normal import Factor, Form, Generator, normalised
from giry.structure.specialise import specialise

_SHORT_LOOP = 1000  # boxes. The engines need not write out a concrete loop, or a loop over data.


class Vocabulary:
    """Only forms from one vocabulary can be compared."""

    def __init__(self) -> None:
        self.generators: dict[Hashable, Generator] = {}
        self._meanings: dict[Op, Generator | Diagram] = {}

    def form(self, diagram: Diagram) -> Form:
        factors: list[Factor] = []
        fresh = arity = len(diagram.dom)

        def visit(node: Node) -> Sequence[int] | Expansion:
            nonlocal fresh
            limits.tick()
            meaning = self._meanings.get(node.op) or self._meaning(node.op)
            if isinstance(meaning, Diagram):
                return Expansion(meaning, node.inputs)
            outputs = tuple(range(fresh, fresh := fresh + len(node.outputs)))
            factors.append(Factor(meaning, node.inputs, outputs))
            return outputs

        with limits.bulk_allocation():
            return normalised(arity, factors, diagram.run(range(arity), visit))

    def generator(self, key: Hashable, op: Op, body: Form | None = None) -> Generator:
        return self.generators.setdefault(key, Generator(op, self.kind(op), len(self.generators), body))

    def kind(self, op: Op) -> Kind:
        return op.kind

    def opens(self, op: Op) -> bool:
        """A box stays shut if opening it would lose what its declaration says of it, or take long for nothing."""
        if not isinstance(op, Loop):
            return isinstance(op, Defined) and op.body.kind <= op.kind
        counting = [box for box in distinct_boxes(op.body, opened=False) if op.index in box.free]
        most = limits.BOXES if op.abstract and not counting else _SHORT_LOOP
        return op.count * max(op.body.size, 1) <= most and all(isinstance(box, Primitive) for box in counting)

    def _meaning(self, op: Op) -> Generator | Diagram:
        """What a box opens into, or its generator. Inner boxes go first, so that nothing recurses deeply."""
        stack, meanings = [op], self._meanings
        while stack:
            top = stack.pop()
            if top not in meanings:
                entered = top.body if isinstance(top, Frame | Defined) else None
                inner = distinct_boxes(entered, opened=False) if entered else []
                if waiting := [box for box in inner if box not in meanings]:
                    stack += [top, *reversed(waiting)]
                else:
                    meanings[top] = self._interpreted(top)
        return meanings[op]

    def _interpreted(self, op: Op) -> Generator | Diagram:
        match op:
            case Abstract():
                return self.generator(op.signature, op)
            case Primitive():
                return self.generator((op.program.key, op.dom, op.kind), op)
            case Frame():
                body = self.form(op.body)
                return self.generator((body, op.dom, op.observed), op, body)
            case Defined() if self.opens(op):
                return op.body
            case Loop() if self.opens(op):
                return _unrolled(op)
            case Loop():
                round = program_of(op)
                closed = replace(round, inputs=(*round.inputs, op.index)) if op.index else round
                return self.generator((closed.key, op.dom, op.count), op)
        return self.generator(op, op)


def is_abstract(type: Type) -> bool:
    return isinstance(type, Space) or any(map(is_abstract, dict.fromkeys(item_types(type) or ())))


def _unrolled(loop: Loop) -> Diagram:
    wiring = Wiring(loop.dom)
    carried, fixed = wiring.inputs[: len(loop.cod)], wiring.inputs[len(loop.cod) :]

    def place(round: int, node: Node) -> Sequence[int]:
        op = node.op
        if isinstance(op, Primitive) and loop.index in op.free and loop.index:
            op = primitive(op.label, op.dom, op.cod, op.kind, specialise(op.program, {loop.index: num(round)}))
        return wiring.add_unchecked(op, node.inputs)

    for round in range(loop.count):
        limits.tick()
        carried = loop.body.run((*carried, *fixed), partial(place, round))
    return wiring.finish(carried)
