"""The normal form: wires are variables and boxes are factors.

A copier is a shared variable, a swap is nothing, and a channel that nobody reads is gone. Equal functions of equal
variables merge; random boxes never do.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from giry.core import limits
from giry.core.boxes import Abstract, Defined, Loop, Primitive
from giry.core.combinators import fork, identity, parallel, select, sequence
from giry.core.diagram import Diagram, Expansion, Node, Op
from giry.core.program import Kind
from giry.core.types import Type


class Factor(NamedTuple):
    op: Op
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class NormalForm(NamedTuple):
    """Factors in an order in which they can run. The first `arity` variables are the inputs."""

    arity: int
    types: Sequence[Type]
    factors: Sequence[Factor]
    outputs: tuple[int, ...]


def generator(op: Op) -> Hashable:
    """Equal for boxes that are the same by definition."""
    if isinstance(op, Abstract):
        return op.signature
    return op.program.key if isinstance(op, Primitive) else op


def normal_form(diagram: Diagram) -> NormalForm:
    types = list(diagram.dom)
    factors: list[Factor] = []
    computed: dict[Hashable, tuple[int, ...]] = {}

    def visit(node: Node) -> Sequence[int] | Expansion:
        op, inputs = node.op, node.inputs
        if (body := _opened(op)) is not None:
            return Expansion(body, inputs)
        key = (generator(op), inputs) if op.kind == Kind.FUNCTION else None
        if key in computed:
            return computed[key]
        outputs = tuple(range(len(types), len(types) + len(op.flows)))
        types.extend(op.cod)
        factors.append(Factor(op, inputs, outputs))
        if key is not None:
            computed[key] = outputs
        return outputs

    outputs = diagram.run(range(len(diagram.dom)), visit)
    return NormalForm(len(diagram.dom), types, _without_unread(factors, outputs), outputs)


def _opened(op: Op) -> Diagram | None:
    """What a box stands for, unless opening it would lose what its declaration says of it."""
    if isinstance(op, Defined) and op.body.kind <= op.kind:
        return op.body
    if isinstance(op, Loop) and op.index is None and op.count * op.body.weight <= limits.BOXES:
        carried, width = len(op.cod), len(op.dom)
        if carried == width:
            return sequence(*[op.body] * op.count)
        step = fork(op.body, select(width, range(carried, width)))
        return sequence(*[step] * op.count, parallel(identity(carried), select(width - carried, [])))
    return None


def _without_unread(factors: Sequence[Factor], outputs: Sequence[int]) -> list[Factor]:
    read, kept = set(outputs), []
    for factor in reversed(factors):
        if factor.op.kind == Kind.WEIGHTED or not read.isdisjoint(factor.outputs):
            read.update(factor.inputs)
            kept.append(factor)
    return kept[::-1]
