"""The nodes of a diagram that are not wiring."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from giry.core import limits
from giry.core.builder import Builder
from giry.core.diagram import Diagram, Op, check_size
from giry.core.errors import Span
from giry.core.expr import Constant, Expr, Symbol
from giry.core.membership import coordinates
from giry.core.printing import show
from giry.core.program import Kind, Program, Signature
from giry.core.ranges import type_of
from giry.core.types import Type
from giry.core.values import Value, leaves, map_leaves

LONGEST_LABEL = 40


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Abstract(Op):
    """A box of which only the type is known."""

    signature: Signature


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Primitive(Op):
    """A box that a program defines: a family, a function, a predicate, a mixture or a table.

    `source` is its text, which the label may shorten. Its first inputs stand in that text under the names in `reads`.
    """

    program: Program
    source: str = ""
    reads: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Point(Primitive):
    """A point state on one wire."""

    value: Value


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Defined(Op):
    """A named box that a diagram defines. It is drawn as one node. Its results must lie in its own output types.

    `arguments` are its inputs under the names that the author gave them, if any.
    """

    body: Diagram
    arguments: tuple[Value, ...]
    span: Span | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Frame(Op):
    """The body, rescaled to total 1 for each input, after its first `observed` outputs are made its last inputs.

    `label` is normalize, update, given, proportional, conditional or dagger. `operands` are what the author wrote:
    `(c, w)` for a dagger, `(w, r, …)` for an update, and otherwise the body.
    """

    body: Diagram
    observed: int
    operands: tuple[Diagram, ...]
    span: Span | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Loop(Op):
    """The body, `count` times. Its outputs feed its first inputs in the next round, and its other inputs stay.

    `index` is the round's number, from 0, if the body mentions it.
    """

    body: Diagram
    count: int
    index: Symbol | None


def abstract(signature: Signature) -> Abstract:
    name, dom, cod = signature.name, signature.dom, signature.cod
    return Abstract(dom=dom, flows=cod, label=name, kind=signature.kind, abstract=signature, signature=signature)


def primitive(
    text: str, dom: Sequence[Type], cod: Sequence[Type], kind: Kind, program: Program, brief: str = ""
) -> Primitive:
    """The box is labelled with its source text, or if that is long with `brief`."""
    return Primitive(
        dom=tuple(dom),
        flows=tuple(cod),
        label=brief if brief and len(text) > LONGEST_LABEL else text,
        kind=kind,
        free=program.free,
        abstract=program.abstract,
        program=program,
        source=text,
    )


def point(value: Value, type: Type | None = None, text: str = "") -> Point:
    """`text` is how the author wrote the value, which says more than its formula unless it is a constant."""
    builder = Builder()
    program = builder.finish(outputs=[map_leaves(builder.let, value)])
    text = text if text and not isinstance(value, Constant) else show(value)
    box = primitive(text, (), [type or type_of(value)], Kind.FUNCTION, program, text[: LONGEST_LABEL - 1] + "…")
    return Point(
        **{**vars(box), "source": f"|({text})>" if re.search(r"[<>=|]|(if|not|and|or)", text) else f"|{text}>"},
        value=value,
    )


def weighing(weight: Expr, text: str = "") -> Primitive:
    """A scalar, which is a random variable once the wires that it mentions become its inputs."""
    builder = Builder()
    builder.weigh(weight, signed=True)
    return primitive(text or show(weight), (), (), Kind.WEIGHTED, builder.finish(), "weight")


def observation(value: Value, type: Type, shown: str = "") -> Primitive:
    """The predicate `is(value)` on a wire of this type."""
    builder, wire = Builder(), coordinates(type, "y")
    for leaf, at in zip(leaves(wire), leaves(value), strict=True):
        builder.pin(leaf, at)
    return primitive(f"is({shown or show(value)})", (type,), (), Kind.WEIGHTED, builder.finish([wire]), "is")


def defined(signature: Signature, body: Diagram, arguments: Sequence[Value] = (), span: Span | None = None) -> Defined:
    return Defined(
        dom=signature.dom,
        flows=signature.cod,
        label=signature.name,
        kind=signature.kind,
        size=max(body.size, 1),
        abstract=body.abstract,
        body=body,
        arguments=tuple(arguments),
        span=span,
    )


def frame(
    cause: str, body: Diagram, observed: int = 0, operands: Sequence[Diagram] = (), span: Span | None = None
) -> Frame:
    return Frame(
        dom=body.dom + body.cod[:observed],
        flows=body.cod[observed:],
        label=cause,
        kind=Kind.CHANNEL,
        size=body.size + 1,
        free=body.free,
        abstract=body.abstract,
        body=body,
        observed=observed,
        operands=tuple(operands) or (body,),
        span=span,
    )


def loop(body: Diagram, count: int, index: Symbol | None = None, label: str = "") -> Loop:
    """A loop that carries no wire is never unrolled, so it may be much longer."""
    limits.at_most(limits.ROWS, count, "rounds")
    size = max(body.size, 1) * (count if body.cod else 1)
    check_size(size)
    return Loop(
        dom=body.dom,
        flows=body.cod,
        label=label or f"× {count}",
        kind=body.kind,
        size=size,
        free=body.free - {index},
        abstract=body.abstract,
        body=body,
        count=count,
        index=index if index in body.free else None,
    )


def distinct_boxes(*diagrams: Diagram, opened: bool = True) -> list[Op]:
    """Each node's operation once. If `opened`, also those inside defined boxes, frames and loops."""
    found: dict[Op, None] = {}
    pending = list(diagrams)
    while pending:
        for part in pending.pop().parts:
            if (op := part.op) not in found:
                found[op] = None
                if isinstance(op, Diagram):
                    pending.append(op)
                elif opened and isinstance(op, Defined | Frame | Loop):
                    pending.append(op.body)
    return [op for op in found if not isinstance(op, Diagram)]
