"""Diagrams as their authors wrote them: immutable, with copiers, crossings and a left-to-right order.

A diagram is a list of parts, each a node or a smaller diagram, so composing never copies. `circuit` lays it all
flat, and `graph` is that as a networkx DAG. Wires are numbered, and each is made once and used once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from giry.core import limits
from giry.core.errors import Mismatch, Span
from giry.core.expr import Symbol
from giry.core.membership import contains, meet
from giry.core.program import Kind, Signature
from giry.core.types import ANY, Type, show_wires
from giry.core.values import Value

if TYPE_CHECKING:
    import networkx as nx

Flow = Type | int
"""The type of an output, or the position of the input whose type it has."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Op:
    """Something with ordered inputs and outputs.

    `size` counts boxes after unrolling. `free` holds the wire names and loop counters that it mentions and does not
    bind. `abstract` is an abstract box in it, if there is one.
    """

    dom: tuple[Type, ...]
    flows: tuple[Flow, ...]
    label: str = ""
    kind: Kind = Kind.FUNCTION
    size: int = 1
    free: frozenset[Symbol] = frozenset()
    abstract: Signature | None = None

    @cached_property
    def cod(self) -> tuple[Type, ...]:
        return tuple(self.dom[flow] if isinstance(flow, int) else flow for flow in self.flows)

    @property
    def shape(self) -> str:
        return f"{show_wires(self.dom)} -> {show_wires(self.cod)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label + ' : ' if self.label else ''}{self.shape}>"


class Wire(Op):
    """A node whose outputs are all among its inputs."""

    flows: tuple[int, ...]


class Copy(Wire):
    """A copier with any number of legs. With none it is a discard."""


class Permute(Wire):
    """Wires that cross: output i is input `flows[i]`."""


def copier(legs: int) -> Copy:
    return Copy(dom=(ANY,), flows=(0,) * legs, label="copy" if legs else "discard", size=0)


class Node(NamedTuple):
    """`offset` counts the wires that pass on the left, or is None if the author gave no order.

    `name` is what a block calls the node's result.
    """

    op: Op
    inputs: tuple[Any, ...]  # wires, or during `Diagram.run` what travels on them
    outputs: tuple[int, ...]
    offset: int | None = None
    span: Span | None = None
    name: str | None = None


class Circuit(NamedTuple):
    """Nodes in an order in which they can run. The inputs are the first wires."""

    nodes: tuple[Node, ...]
    types: tuple[Type, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Diagram(Op):
    """`planar` says that every node has an offset. `intervene` rebuilds a block or network with some names set."""

    parts: tuple[Node, ...] = ()
    outputs: tuple[int, ...] = ()
    names: tuple[str | None, ...] = ()
    arguments: tuple[Value, ...] = ()  # its inputs under the names that the author gave them, if all have one
    planar: bool = True
    weight: int = 0  # nodes of every sort, for the limit on size
    intervene: Callable[[Mapping[str, Value]], Diagram] | None = field(default=None)

    @cached_property
    def only_node(self) -> Node | None:
        """The one part that the diagram consists of, if that has all of its wires in their order."""
        if len(self.parts) != 1 or (node := self.parts[0]).offset != 0:
            return None
        return node if (node.inputs, node.outputs) == (tuple(range(len(self.dom))), self.outputs) else None

    @cached_property
    def circuit(self) -> Circuit:
        types = list(self.dom)
        nodes = []

        def place(node: Node) -> Sequence[int]:
            made = tuple(range(len(types), len(types) + len(node.op.flows)))
            types.extend(types[node.inputs[flow]] if isinstance(flow, int) else flow for flow in node.op.flows)
            nodes.append(node._replace(outputs=made))
            return made

        inputs = tuple(range(len(self.dom)))
        outputs = self.run(inputs, place, boxes_only=False)
        return Circuit(tuple(nodes), tuple(types), inputs, outputs)

    def run(
        self, inputs: Sequence[Any], visit: Callable[[Node], Sequence[Any] | Expansion], boxes_only: bool = True
    ) -> tuple[Any, ...]:
        """Send anything along the wires, without recursion.

        `visit` gets each node with what arrives as its `inputs`. It returns what leaves, or an `Expansion` to run
        instead. If `boxes_only`, copiers and crossings just pass things on.
        """
        stack = [_Level(self, iter(self.parts), dict(enumerate(inputs)), Node(self, (), (), 0))]
        while True:
            level = stack[-1]
            wires, around = level.wires, level.around
            for op, sources, targets, offset, span, name in level.parts:
                arriving = tuple([wires[wire] for wire in sources])
                if boxes_only and isinstance(op, Wire):
                    wires.update(zip(targets, [arriving[flow] for flow in op.flows]))
                    continue
                offset = None if offset is None or around.offset is None else offset + around.offset
                node = Node(op, arriving, targets, offset, span or around.span, name or around.name)
                result = Expansion(op, arriving) if isinstance(op, Diagram) else visit(node)
                if isinstance(result, Expansion):
                    stack.append(_Level(result.body, iter(result.body.parts), dict(enumerate(result.inputs)), node))
                    break
                wires.update(zip(targets, result))
            else:
                leaving = tuple([wires[wire] for wire in level.diagram.outputs])
                stack.pop()
                if not stack:
                    return leaving
                stack[-1].wires.update(zip(around.outputs, leaving))

    @cached_property
    def graph(self) -> nx.MultiDiGraph[Any]:
        """The frozen DAG. Nodes are `("in", i)`, `("out", i)` and numbers; an edge has `ports` and a `type`."""
        import networkx as nx

        nodes, types, inputs, outputs = self.circuit
        graph: nx.MultiDiGraph[Any] = nx.MultiDiGraph()
        source: dict[int, tuple[Any, int]] = {wire: (("in", i), 0) for i, wire in enumerate(inputs)}
        graph.add_nodes_from((end for end, _ in source.values()), label="input")

        def connect(target: Any, wires: Sequence[int]) -> None:
            for port, wire in enumerate(wires):
                graph.add_edge(source[wire][0], target, key=wire, ports=(source[wire][1], port), type=types[wire])

        for index, node in enumerate(nodes):
            graph.add_node(index, label=node.op.label, op=node.op, span=node.span)
            connect(index, node.inputs)
            source.update({wire: (index, port) for port, wire in enumerate(node.outputs)})
        for i, wire in enumerate(outputs):
            graph.add_node(("out", i), label="output", name=self.names[i])
            connect(("out", i), [wire])
        frozen: nx.MultiDiGraph[Any] = nx.freeze(graph)  # type: ignore[no-untyped-call,unused-ignore]
        return frozen


@dataclass(frozen=True, slots=True)
class Expansion:
    body: Diagram
    inputs: Sequence[Any]


class _Level(NamedTuple):
    diagram: Diagram
    parts: Iterator[Node]
    wires: dict[int, Any]
    around: Node


def check_size(boxes: int) -> None:
    limits.at_most(limits.BOXES, boxes, "boxes after unrolling")


class Wiring:
    """Builds a diagram. Wires are checked by type, and may be used any number of times.

    An input's type narrows to what its readers need, unless the inputs are `fixed`.
    """

    def __init__(self, dom: Sequence[Type], fixed: bool = False) -> None:
        self.dom = list(dom)
        self.inputs = tuple(range(len(dom)))
        self.flows: list[Flow] = list(dom if fixed else self.inputs)
        self.parts: list[Node] = []

    def type(self, wire: int) -> Type:
        flow = self.flows[wire]
        return self.dom[flow] if isinstance(flow, int) else flow

    def add(
        self, op: Op, wires: Sequence[int], offset: int | None = None, span: Span | None = None, name: str | None = None
    ) -> tuple[int, ...]:
        given = [self.flows[wire] for wire in wires]
        if len(wires) != len(op.dom) or not all(map(self._accepts, op.dom, given)):
            arriving, taken = show_wires([self.type(wire) for wire in wires]), show_wires(op.dom)
            taker = f"`{op.label}`" if op.label else "the next part"
            raise Mismatch(f"The wires do not match: `{arriving}` arrives, but {taker} takes `{taken}`.", span)
        return self.add_unchecked(op, wires, offset, span, name)

    def add_unchecked(
        self, op: Op, wires: Sequence[int], offset: int | None = None, span: Span | None = None, name: str | None = None
    ) -> tuple[int, ...]:
        """Add a part whose inputs have been checked by value."""
        flows = self.flows
        made = tuple(range(len(flows), len(flows) + len(op.flows)))
        flows.extend([flows[wires[flow]] if isinstance(flow, int) else flow for flow in op.flows])
        if isinstance(op, Diagram) and (only := op.only_node):
            op, span, name = only.op, only.span or span, only.name or name
        self.parts.append(Node(op, tuple(wires), made, offset, span, name))
        return made

    def _accepts(self, wanted: Type, flow: Flow) -> bool:
        if not isinstance(flow, int):
            return wanted is flow or contains(wanted, flow)
        narrowed = meet(self.dom[flow], wanted)
        self.dom[flow] = narrowed or self.dom[flow]
        return narrowed is not None

    def finish(self, outputs: Sequence[int], names: Sequence[str | None] = (), label: str = "") -> Diagram:
        flows = tuple([self.flows[wire] for wire in outputs])
        parts, ends = self._with_copiers(outputs)
        ops = [part.op for part in parts]
        size = sum([op.size for op in ops])
        weight = sum([op.weight if isinstance(op, Diagram) else 1 for op in ops]) + 1
        check_size(max(size, weight // 10, len(outputs)))
        return Diagram(
            dom=tuple(self.dom),
            flows=flows,
            label=label,
            kind=max([op.kind for op in ops], default=Kind.FUNCTION),
            size=size,
            weight=weight,
            free=frozenset().union(*[op.free for op in ops if op.free]),
            abstract=next((op.abstract for op in ops if op.abstract), None),
            parts=tuple(parts),
            outputs=ends,
            names=tuple(names) or (None,) * len(outputs),
            planar=all(part.offset is not None and getattr(part.op, "planar", True) for part in parts),
        )

    def _with_copiers(self, outputs: Sequence[int]) -> tuple[list[Node], tuple[int, ...]]:
        """A wire that is used twice gets a copier, and one that is never used a discard."""
        uses = [0] * len(self.flows)
        for wires in (*[part.inputs for part in self.parts], outputs):
            for wire in wires:
                uses[wire] += 1
        if uses.count(1) == len(uses):
            return self.parts, tuple(outputs)
        parts: list[Node] = []
        legs: dict[int, Iterator[int]] = {}
        fresh = len(uses)

        def branch(wires: Sequence[int], span: Span | None) -> None:
            nonlocal fresh
            for wire in wires:
                if uses[wire] != 1:
                    made = tuple(range(fresh, fresh + uses[wire]))
                    parts.append(Node(copier(len(made)), (wire,), made, None, span))
                    legs[wire], fresh = iter(made), fresh + len(made)

        def take(wires: Sequence[int]) -> tuple[int, ...]:
            return tuple([next(legs[wire]) if wire in legs else wire for wire in wires])

        branch(self.inputs, None)
        for part in self.parts:
            parts.append(part._replace(inputs=take(part.inputs), offset=None))
            branch(part.outputs, part.span)
        return parts, take(outputs)
