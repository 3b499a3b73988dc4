"""Tables as source text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flint import arb

from giry.core.expr import Expr, Label, Num, Symbol
from giry.core.printing import show, show_ket
from giry.core.types import Finite, Refined, Type, item_types
from giry.core.values import Value, leaves, substitute_value, with_leaves
from giry.semantics.finite.numbers import bits, shown
from giry.semantics.finite.tables import Key, Rows

_FEW_KETS = 8
_SHORT_FRACTION = 64  # bits


def shaped(shapes: Sequence[Value], key: Key) -> tuple[Value, ...]:
    """One value for each wire, from all of their leaves."""
    values = with_leaves(tuple(shapes), leaves(key))
    assert isinstance(values, tuple)
    return values


def ordering(types: Sequence[Type]) -> Callable[[Key], Any]:
    """Sorts leaves in the order of their types."""
    ranks: list[dict[Value, int]] = []
    pending = list(reversed(types))
    while pending:
        type = pending.pop()
        if (items := item_types(type)) is not None:
            pending += reversed(items)
        else:
            base = type.base if isinstance(type, Refined) else type
            ranks.append({value: i for i, value in enumerate(base.values)} if isinstance(base, Finite) else {})
    return lambda key: [rank.get(x, x.value if isinstance(x, Num) else 0) for rank, x in zip(ranks, key)]


def show_state(rows: Rows, shapes: Sequence[Value], types: Sequence[Type]) -> str:
    """A sum of kets, or with no wires a number."""
    if not rows:
        return "0"
    # A wall of long fractions tells a reader less than their decimals.
    crowded = len(rows) > _FEW_KETS and max(map(bits, rows.values())) > _SHORT_FRACTION
    weights = {key: shown(arb(weight) if crowded else weight) for key, weight in rows.items()}
    if not shapes:
        return weights[()]
    terms = [(weights[key], show_ket(shaped(shapes, key))) for key in sorted(rows, key=ordering(types))]
    return " + ".join(ket if weight == "1" else weight + ket for weight, ket in terms).replace("> + -", "> - ")


def show_case(names: Sequence[str], rows: Mapping[tuple[Value, ...], str | None], otherwise: str | None = None) -> str:
    """A `case` on the wires with these names. A row of None is undefined."""
    patterns = [(tupled([show(value) for value in key]), text) for key, text in rows.items()]
    lines = [f"  {pattern}: {text}," if text else f"  # {pattern} is undefined" for pattern, text in patterns]
    return "\n".join([f"case {tupled(names)} {{", *lines, *([f"  _: {otherwise},"] if otherwise else []), "}"])


def tupled(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def text_of(value: Value) -> str:
    """A value as the name of a state."""
    return value.text if isinstance(value, Label) else show(value)


def wire_name(wire: Value) -> str | None:
    """The name that the symbols of a wire share, if they do."""
    names = {leaf.name.partition("[")[0] for leaf in leaves(wire) if isinstance(leaf, Symbol) and not leaf.is_param}
    return names.pop() if len(names) == 1 else None


def spelt(point: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in point.items())


def show_point(params: Sequence[Symbol], wires: Sequence[Value], point: Mapping[Expr, Expr]) -> dict[str, str]:
    """The values of params and inputs, under their names."""
    entries: list[tuple[str, Value]] = [(param.name, param) for param in params]
    for wire in wires:
        own = [(leaf.name, leaf) for leaf in leaves(wire) if isinstance(leaf, Symbol) and not leaf.is_param]
        entries += [(name, wire)] if (name := wire_name(wire)) else own
    return {name: show(substitute_value(value, point)) for name, value in entries}
