"""Named wires: diagrams and values that mention wires by name become nodes that read those wires."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from giry.core.boxes import Loop, Point, Primitive, point, primitive
from giry.core.builder import split_requirements
from giry.core.combinators import single
from giry.core.diagram import Diagram, Node, Op, Wiring
from giry.core.errors import Span
from giry.core.expr import Symbol, symbols_in
from giry.core.membership import coordinates
from giry.core.printing import show
from giry.core.types import Type
from giry.core.values import Value, leaves, map_leaves
from giry.structure.lowering import lower, program_of
from giry.syntax.context import Context


class Canvas:
    """A diagram being built, on which each wire carries a value made of fresh symbols."""

    def __init__(self, context: Context, dom: Sequence[Type], inputs: Sequence[Value]) -> None:
        self.context = context
        self.wiring = Wiring(dom, fixed=True)
        self.carried: dict[int, Value] = {}
        self.whole: dict[Value, int] = {}
        self.home: dict[Symbol, int] = {}
        for wire, value in enumerate(inputs):
            self._carry(wire, value)

    def _carry(self, wire: int, value: Value) -> None:
        self.carried[wire] = value
        self.whole[value] = wire
        self.home.update({symbol: wire for symbol in symbols_in(*leaves(value)) if not symbol.is_param})
        self.context.typed[value] = self.wiring.type(wire)

    def read(self, wire: int, name: str) -> Value:
        """The value by which expressions refer to a wire."""
        if wire not in self.carried:
            self._carry(wire, coordinates(self.wiring.type(wire), name))
        return self.carried[wire]

    def wires_behind(self, symbols: Sequence[Symbol] | frozenset[Symbol]) -> list[int]:
        """The wires that carry these symbols, after drawing the abstract functions that they wait for."""
        for symbol in sorted(symbols, key=lambda symbol: symbol.serial):
            if symbol not in self.home and (application := self.context.module.applications.get(symbol)):
                arguments = [self.wire(value, type) for value, type in zip(application.arguments, application.op.dom)]
                for wire, result in zip(self.wiring.add_unchecked(application.op, arguments), application.results):
                    self._carry(wire, result)
        return sorted({self.home[symbol] for symbol in symbols if symbol in self.home})

    def wire(
        self, value: Value, type: Type | None = None, span: Span | None = None, name: str | None = None, text: str = ""
    ) -> int:
        """A wire that carries this value."""
        if value in self.whole:
            return self.whole[value]
        return self._add(point(value, type or self.context.type_of(value), text), (), span, name)[0]

    def place(
        self, diagram: Diagram, wires: Sequence[int] = (), span: Span | None = None, name: str | None = None
    ) -> Sequence[int]:
        """Add a diagram, whose inputs have been checked."""
        if not self.wires_behind(diagram.free):
            return self.wiring.add_unchecked(diagram, wires, None, span, name)

        def visit(node: Node) -> Sequence[int]:
            return self._add(node.op, node.inputs, node.span or span, name)

        return diagram.run(wires, visit)

    def _add(self, op: Op, wires: Sequence[int], span: Span | None, name: str | None) -> Sequence[int]:
        read = self.wires_behind(op.free)
        if isinstance(op, Point) and op.value in self.whole:
            return [self.whole[op.value]]
        if read:
            label, source = op.label, op.source if isinstance(op, Primitive) else op.label
            if isinstance(op, Point) and map_leaves(lambda x: split_requirements(x)[0], op.value) in self.whole:
                label = f"as {op.cod[0]}"
            program = lower(single(op), sealed=False) if isinstance(op, Loop) else program_of(op)
            closed = replace(program, inputs=(*(self.carried[wire] for wire in read), *program.inputs))
            op = primitive(label, [*map(self.wiring.type, read), *op.dom], op.cod, op.kind, closed)
            op = replace(op, source=source, reads=tuple(show(self.carried[wire]) for wire in read))
        return self.wiring.add_unchecked(op, [*read, *wires], None, span, name)


def closed(context: Context, diagram: Diagram) -> Diagram:
    """The diagram with the abstract functions that its values apply drawn as nodes."""
    if not diagram.free:
        return diagram
    canvas = Canvas(context, diagram.dom, ())
    return canvas.wiring.finish(canvas.place(diagram, canvas.wiring.inputs), diagram.names)
