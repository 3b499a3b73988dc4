"""Sums of diagrams and choices between them, each as one box."""

from __future__ import annotations

from collections.abc import Sequence

from giry.core.boxes import Primitive, primitive
from giry.core.builder import Builder, close
from giry.core.diagram import Diagram
from giry.core.errors import Mismatch, Unclear
from giry.core.expr import ONE, Expr, any_of, linear_form, symbols_in, total
from giry.core.membership import coordinates, count_values, join, list_values, meet
from giry.core.program import Kind, Sum
from giry.core.tables import as_table
from giry.core.types import ANY, Product, Refined, Type
from giry.core.values import equal, leaves, with_leaves
from giry.structure.lowering import fresh_inputs, run, unknown
from giry.structure.simplify import simplify

_FEW_TUPLES = 64


def mixture(
    text: str, weights: Sequence[Expr], arms: Sequence[Diagram], dom: Sequence[Type] | None = None
) -> Primitive:
    """Σ weight · arm. `dom` gives types to bare wires."""
    is_channel = (
        all(arm.kind <= Kind.CHANNEL for arm in arms) and bool(arms[0].cod) and linear_form(total(weights)) == {ONE: 1}
    )
    return _sum(text, arms, weights, None, Kind.CHANNEL if is_channel else Kind.WEIGHTED, dom)


def switch(text: str, index: Expr, arms: Sequence[Diagram], dom: Sequence[Type] | None = None) -> Primitive:
    """The arm with this index."""
    return _sum(text, arms, [ONE] * len(arms), index, max(arm.kind for arm in arms), dom)


def _sum(
    text: str,
    arms: Sequence[Diagram],
    weights: Sequence[Expr],
    index: Expr | None,
    kind: Kind,
    hint: Sequence[Type] | None,
) -> Primitive:
    dom, cod = _common_type(arms, hint)
    inputs = fresh_inputs(dom)
    programs = []
    builder = Builder()
    for weight, arm in zip(weights, arms):
        inner = Builder()
        inner.weigh(builder.defined(weight), signed=not cod)
        programs.append(simplify(inner.finish(outputs=run(inner, arm, inputs)), sealed=False))
    closed, args = close(*programs)
    if index is not None and kind <= Kind.CHANNEL and len(cod) == 1 and (table := as_table(index, closed, cod[0])):
        return primitive(text, dom, cod, kind, builder.finish(inputs, builder.draw(*table)), "case")
    shapes = tuple(map(unknown, cod))
    chosen = () if index is None else (builder.defined(index),)
    statement = Sum((*args, *chosen), tuple(symbols_in(*leaves(shapes))), closed, bool(chosen), kind <= Kind.CHANNEL)
    outputs = with_leaves(shapes, builder.sum(statement))
    assert isinstance(outputs, tuple)
    return primitive(text, dom, cod, kind, builder.finish(inputs, outputs), "Σ" if index is None else "case")


def _common_type(arms: Sequence[Diagram], hint: Sequence[Type] | None) -> tuple[list[Type], list[Type]]:
    shapes = " and ".join(list(dict.fromkeys(f"`{arm.shape}`" for arm in arms[:50]))[:4])
    mismatch = Mismatch(f"These must have the same inputs and outputs, but they are {shapes}.")
    if len({(len(arm.dom), len(arm.cod)) for arm in arms}) != 1:
        raise mismatch
    dom = []
    for position in range(len(arms[0].dom)):
        common: Type | None = ANY
        for arm in arms:
            common = common and meet(common, arm.dom[position])
        if common is None:
            raise mismatch
        if common == ANY and (hint is None or position >= len(hint) or hint[position] == ANY):
            raise Unclear("The type of a bare wire is unclear here: write `id[T]`.")
        dom.append(hint[position] if common == ANY and hint else common)
    cod = [_union([dom[f] if isinstance(f, int) else f for f in flows]) for flows in zip(*(arm.flows for arm in arms))]
    if None in cod:
        raise mismatch
    return dom, [type for type in cod if type is not None]


def _union(types: Sequence[Type]) -> Type | None:
    """As `join`, but a few tuples stay a few: a mixture of two urns is not one of all combinations of their entries."""
    joined = join(types)
    listed = (
        [list_values(type, _FEW_TUPLES) for type in dict.fromkeys(types)] if isinstance(joined, Product) else [None]
    )
    values = list(dict.fromkeys(value for part in listed for value in part or ()))
    if joined is None or None in listed or not len(values) < min(count_values(joined) or 0, _FEW_TUPLES):
        return joined
    pattern = coordinates(joined, "y")
    return Refined(joined, pattern, any_of(equal(pattern, value) for value in values))
