"""Types, and the patterns that name the parts of a value."""

from __future__ import annotations

from dataclasses import replace

from giry.core import limits
from giry.core.builder import split_requirements
from giry.core.errors import nearest
from giry.core.expr import FALSE, Constant, Expr, Label, Num, Symbol, all_of, label, le, lt, symbols_in
from giry.core.membership import coordinates
from giry.core.ranges import range_of
from giry.core.types import BUILT_IN, REAL, Counts, Finite, Interval, PosDef, Product, Refined, Simplex, Type, vector
from giry.core.values import Value
from giry.syntax.context import Consequence, Context
from giry.syntax.terms import Term, Wires
from giry.syntax.tree import Syntax

_USAGE = {
    "Vector": "Vector(n) or Vector(n, T)",
    "Simplex": "Simplex(n)",
    "Counts": "Counts(k, n)",
    "PosDef": "PosDef(n)",
}


def wires(context: Context, node: Syntax) -> tuple[Type, ...]:
    node = node.ungrouped()
    if node.kind in ("wires", "product"):
        groups = [wires(context, part) for part in node.children if part.kind != "TIMES"]
        limits.at_most(limits.ENTRIES, sum(map(len, groups)), "wires")
        return tuple(type for group in groups for type in group)
    if node.kind != "NAME":
        type = _compound(context, node)
        limits.at_most(limits.ENTRIES, type.entries, "entries in one value")
        return (type,)
    declared = context.module.names.get(node.text)
    if isinstance(declared, Wires):
        return declared.types
    if node.text in context.module.broken:
        raise Consequence(node.text)
    if node.text in (*BUILT_IN, "I") and declared is None:
        return (BUILT_IN[node.text],) if node.text in BUILT_IN else ()
    if node.text in _USAGE:
        raise context.error(node, f"This type needs its size: {_USAGE[node.text]}.")
    known = [*BUILT_IN, *(name for name, term in context.module.names.items() if isinstance(term, Wires))]
    raise context.error(node, f"`{node.text}` is not a type.{nearest(node.text, known)}")


def one_wire(context: Context, node: Syntax) -> Type:
    types = wires(context, node)
    if len(types) != 1:
        raise context.error(node, f"Expected the type of one wire, but this is {len(types)}. A pair is `(A, B)`.")
    return types[0]


def _compound(context: Context, node: Syntax) -> Type:
    match node.kind, node.children:
        case "tuple", items:
            return Product(tuple(one_wire(context, item) for item in items))
        case "set", items:
            return _finite(context, items)
        case "range", [first, last]:
            lo, hi = _whole_bound(context, first), _whole_bound(context, last)
            if le(lo, hi) is FALSE:
                raise context.error(node, "This range is empty.")
            return Interval(lo, hi, integer=True)
        case "list", [first, last]:
            lo, hi = _bound(context, first), _bound(context, last)
            if lt(lo, hi) is FALSE:
                raise context.error(node, "An interval's lower bound must be below its upper bound.")
            return Interval(lo, hi)
        case "call", [head, *arguments] if head.kind == "NAME" and head.text in _USAGE:
            return _sized(context, node, head.text, arguments)
        case "field", _:
            raise context.error(node, "Named entries belong in a `type` declaration, followed by `where`.")
    raise context.error(node, "Expected a type here, such as `Real`, `{a, b}`, `1..6`, `[0, 1]` or `(A, B)`.")


def _sized(context: Context, node: Syntax, name: str, arguments: list[Syntax]) -> Type:
    def size(argument: Syntax, most: int = limits.ENTRIES) -> int:
        if (count := context.whole_number(argument, least=1)) > most:
            raise context.error(argument, f"This size is too large: the limit is {most:,}.")
        return count

    match name, arguments:
        case "Vector", [n, *item] if len(item) < 2:
            return vector(size(n), one_wire(context, item[0]) if item else REAL)
        case "Simplex", [n]:
            return Simplex(size(n))
        case "Counts", [k, n]:
            return Counts(_whole_bound(context, k), size(n))
        case "PosDef", [n]:
            return PosDef(size(n, limits.MATRIX_SIZE))
    raise context.error(node, f"Write this type as {_USAGE[name]}.")


def _bound(context: Context, node: Syntax) -> Expr:
    bound = context.number(node)
    if bound.partial or not all(symbol.is_param for symbol in symbols_in(bound)):
        raise context.error(node, "A type may use only constants and params, in ways that are always defined.")
    return bound


def _whole_bound(context: Context, node: Syntax) -> Expr:
    bound = _bound(context, node)
    if not range_of(bound).integer:
        raise context.error(node, "Expected a whole number here. An interval of reals is `[lo, hi]`.")
    return bound


def _finite(context: Context, items: list[Syntax]) -> Finite:
    values: dict[Expr, None] = {}
    for item in items:
        is_label = item.kind == "NAME" and not isinstance(context.scope.get(item.text), Num)
        value = label(item.text) if is_label else context.value(item)
        if not isinstance(value, Constant):
            raise context.error(item, "Expected a label or a fixed number here.")
        if value in values:
            raise context.error(item, f"`{context.text(item)}` is listed twice.")
        if isinstance(value, Label) and item.kind == "NAME" and isinstance(context.scope.get(item.text), Expr | tuple):
            raise context.error(item, f"`{item.text}` already names a value, so it cannot be a label.")
        values[value] = None
    type = Finite(tuple(values))
    context.module.declare_labels(type)
    return type


def declared(context: Context, name: str, node: Syntax, where: Syntax | None) -> tuple[Type, ...]:
    """The wires of `type NAME = … where …`."""
    types = wires(context, node) if where is None else (_refined(context, node, where),)
    if len(types) != 1:
        return types
    type = replace(types[0], alias=name)
    if isinstance(type, Finite):
        context.module.declare_labels(type)
    return (type,)


def _refined(context: Context, node: Syntax, where: Syntax) -> Refined:
    inner = node.children[0].ungrouped()
    fields = inner.children if inner.kind == "tuple" else [inner]
    if len(node.children) != 1 or any(field.kind != "field" for field in fields):
        raise context.error(node, "Name the entries that `where` speaks of, as in `(l: Pos, n: Pos) where l < n`.")
    types = [one_wire(context, field.children[1]) for field in fields]
    values = [coordinates(type, field.children[0].text) for field, type in zip(fields, types)]
    scope: dict[str, Term] = {}
    for field, value in zip(fields, values):
        name_parts(context, field.children[0], value, scope)
    with context.within(scope):
        condition, needs = split_requirements(context.condition(where))
    holds = all_of([*needs, condition])
    return (
        Refined(types[0], values[0], holds)
        if len(fields) == 1
        else Refined(Product(tuple(types)), tuple(values), holds)
    )


def name_parts(context: Context, pattern: Syntax, value: Value, scope: dict[str, Term], fresh: bool = False) -> None:
    """Bind a pattern's names. `fresh` symbols also take those names, for messages and witnesses."""
    if pattern.kind == "NAME":
        if pattern.text in scope:
            raise context.error(pattern, f"`{pattern.text}` is named twice here.")
        if pattern.text != "_":
            scope[pattern.text] = value
        if fresh:
            _rename(value, pattern.text)
    elif len(pattern.children) == 1:
        name_parts(context, pattern.children[0], value, scope, fresh)
    elif not isinstance(value, tuple) or len(value) != len(pattern.children):
        raise context.error(pattern, f"This names {len(pattern.children)} entries of a `{context.type_of(value)}`.")
    else:
        for part, item in zip(pattern.children, value):
            name_parts(context, part, item, scope, fresh)


def _rename(value: Value, name: str) -> None:
    if isinstance(value, tuple):
        for i, item in enumerate(value):
            _rename(item, f"{name}[{i}]")
    elif isinstance(value, Symbol) and not value.is_param:
        value.name = name
