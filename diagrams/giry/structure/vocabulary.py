"""From diagrams to normal forms, with one generator for all boxes that are the same by definition."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from giry.core import limits
from giry.core.boxes import Abstract, Defined, Frame, Loop, Primitive, distinct_boxes
from giry.core.combinators import fork, identity, parallel, select, sequence
from giry.core.diagram import Diagram, Expansion, Node, Op
from giry.core.types import Space, Type, item_types
from giry.structure.lowering import program_of
from giry.structure.normal import Factor, Form, Generator, normalised

_CONCRETE_BOXES = 1000  # Longer concrete loops are for the engines, which need not write them out.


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

        outputs = diagram.run(range(arity), visit)
        return normalised(arity, factors, outputs)

    def generator(self, key: Hashable, op: Op, body: Form | None = None) -> Generator:
        return self.generators.setdefault(key, Generator(op, op.kind, len(self.generators), body))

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
            case Defined() if _opens(op):
                return op.body
            case Loop() if _opens(op):
                return _unrolled(op)
            case Loop():
                round = program_of(op)
                closed = replace(round, inputs=(*round.inputs, op.index)) if op.index else round
                return self.generator((closed.key, op.dom, op.count), op)
        return self.generator(op, op)


def is_abstract(type: Type) -> bool:
    return isinstance(type, Space) or any(map(is_abstract, dict.fromkeys(item_types(type) or ())))


def _opens(op: Op) -> bool:
    """A box stays shut if opening it would lose what its declaration says of it."""
    if isinstance(op, Loop) and op.index is None:
        return op.count * max(op.body.size, 1) <= (limits.BOXES if op.abstract else _CONCRETE_BOXES)
    return isinstance(op, Defined) and op.body.kind <= op.kind


def _unrolled(loop: Loop) -> Diagram:
    carried, width = len(loop.cod), len(loop.dom)
    if carried == width:
        return sequence(identity(width), *[loop.body] * loop.count)
    step = fork(loop.body, select(width, range(carried, width)))
    return sequence(identity(width), *[step] * loop.count, parallel(identity(carried), select(width - carried, [])))
