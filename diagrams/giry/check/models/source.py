"""A model as Giry declarations."""

from __future__ import annotations

import re

from giry.check.models.evaluation import Model
from giry.check.models.tables import Row, Shape, Table
from giry.core.printing import show
from giry.core.program import Kind
from giry.core.types import Type, item_types
from giry.core.values import leaves
from giry.semantics.finite.kets import show_case, show_state


def declarations(model: Model) -> dict[str, str]:
    """A declaration for each abstract type and box, by its name."""
    types = {str(space): f"type {space} = {type}" for space, type in model.stage.world.spaces.items()}
    return types | {box.name: _box(shape, model.table(box)) for box, shape in model.stage.shapes.items()}


def _box(shape: Shape, table: Table) -> str:
    box = shape.signature
    entries = [_entry(row, shape) for row in table]
    cod = " * ".join(map(str, box.cod))
    if not box.dom and box.kind == Kind.CHANNEL:
        return f"state {box.name} : {cod} = {entries[0]}"
    stem = "x"
    while re.search(rf"\b{stem}", " ".join([*entries, *(show(key) for key in shape.keys)])):
        stem += "x"  # An argument would hide a label of the same name.
    names = [stem] if len(box.dom) == 1 else [f"{stem}{i + 1}" for i in range(len(box.dom))]
    head = f"{box.name}({', '.join(f'{name}: {type}' for name, type in zip(names, box.dom))})"
    head = f"pred {head}" if box.kind == Kind.WEIGHTED else f"{'box' if box.kind else 'fun'} {head} -> {cod}"
    if len(set(entries)) == 1:
        return f"{head} = {entries[0]}"
    scalars = [scalar for name, type in zip(names, box.dom) for scalar in _scalars(name, type)]
    keys = [f"{scalar} <= {show(cut)}" if cut else scalar for scalar, cut in zip(scalars, shape.thresholds)]
    text = f"{head} = {show_case(keys, dict(zip(shape.keys, entries)))}"
    return re.sub(r",\n}$|\n +", lambda gap: " }" if gap[0][0] == "," else " ", text) if len(text) <= 110 else text


def _scalars(name: str, type: Type) -> list[str]:
    items = item_types(type)
    return [name] if items is None else [x for i, item in enumerate(items) for x in _scalars(f"{name}[{i}]", item)]


def _entry(row: Row, shape: Shape) -> str:
    if shape.kind == Kind.FUNCTION:
        (values,) = row
        return show(values if len(values) > 1 else values[0])
    return show_state({tuple(leaves(values)): weight for values, weight in row.items()}, shape.columns[0], shape.cod)
