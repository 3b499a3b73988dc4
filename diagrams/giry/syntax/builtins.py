"""The built-in names that build diagrams or read lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from giry.core import combinators as make
from giry.core.boxes import loop, primitive
from giry.core.builder import Builder
from giry.core.diagram import Diagram
from giry.core.errors import nearest
from giry.core.expr import Expr, Label, Num, Symbol, choose, num, product
from giry.core.laws import flat_law
from giry.core.membership import contains, join, member
from giry.core.program import Kind
from giry.core.ranges import is_discrete, is_numeric
from giry.core.types import REAL, Counts, Finite, Interval, Product, Refined, Type, show_wires
from giry.core.values import Value, substitute_value
from giry.syntax.application import is_predicate, short_label
from giry.syntax.arithmetic import add_up
from giry.syntax.context import Context
from giry.syntax.terms import Hint, Rows, Term
from giry.syntax.tree import Syntax
from giry.syntax.typeforms import wires

STRUCTURE: dict[str, Callable[[], Diagram]] = {
    "id": make.identity,
    "copy": make.copy,
    "discard": make.discard,
    "swap": make.swap,
}


def typed(context: Context, node: Syntax) -> Diagram:
    """`id[X]`, `swap[X, Y]`, `uniform[T]` and the like."""
    name = node.children[0].text.rstrip("[ \t")
    groups = [wires(context, group) for group in node.children[1:]]
    if len(groups) != (2 if name == "swap" else 1):
        raise context.error(node, "Write `swap[X, Y]`." if name == "swap" else f"Write `{name}[X]` or `{name}[X * Y]`.")
    if name == "swap":
        return make.swap(groups[0] + groups[1], len(groups[0]))
    if name == "uniform":
        return make.parallel(*(_uniform(context, node, type) for type in groups[0]))
    return {"id": make.identity, "copy": make.copy, "discard": make.discard}[name](groups[0])


def _cardinality(type: Type) -> Expr | None:
    match type:
        case Finite(values):
            return num(len(values))
        case Interval(Expr() as lo, Expr() as hi) if is_discrete(type):
            return hi - lo + 1
        case Counts(total, size):
            return choose(total + size - 1, size - 1)
        case Product(items) if all(counts := [_cardinality(item) for item in items]):
            return product(count for count in counts if count)
    return None


def draw_flat(builder: Builder, type: Type, count: Expr | None = None) -> Value:
    """Draw from counting or Lebesgue measure on a type, or given its number of values from the uniform law."""
    if isinstance(type, Refined):
        value = draw_flat(builder, type.base, count)
        builder.weigh(member(value, type))
        return value
    if isinstance(type, Product) and count is None:
        return tuple(draw_flat(builder, item) for item in type.items)
    law, args, shape = flat_law(type, count)
    return substitute_value(shape, law.binding(args, builder.draw(law, args)))


def _uniform(context: Context, node: Syntax, type: Type) -> Diagram:
    count = _cardinality(type.base if isinstance(type, Refined) else type)
    if count is None:
        raise context.error(
            node, f"`uniform` needs a finite type, not `{type}`. On an interval, write `Uniform(lo, hi)`."
        )
    builder = Builder()
    builder.require(member(count, Interval(num(1))), context.fault(node, f"The type `{type}` is empty."))
    program = builder.finish(outputs=[draw_flat(builder, type, count)])
    kind = Kind.WEIGHTED if isinstance(type, Refined) else Kind.CHANNEL
    state = make.single(primitive(f"uniform[{type}]", (), [type], kind, program, "uniform"), context.span(node))
    return make.normalize(state, span=context.span(node)) if isinstance(type, Refined) else state


def sequence_of(context: Context, node: Syntax) -> Rows | tuple[Value, ...]:
    term = context.term(node)
    sequence = term if isinstance(term, Rows) else context.as_value(term, node)
    if isinstance(sequence, Expr):
        raise context.error(node, "Expected a list here, but this is a single value.")
    return sequence


def rows_of(context: Context, node: Syntax) -> Rows | tuple[Value, ...]:
    """A list, as `Rows` if its entries are constants."""
    sequence = sequence_of(context, node)
    return sequence if isinstance(sequence, Rows) else Rows.of_values(sequence) or sequence


def row_counter(count: int) -> Symbol:
    return Symbol("i", Interval(num(0), num(count - 1), integer=True))


def _zip(context: Context, node: Syntax, arguments: Sequence[Syntax], _: Hint) -> Term:
    lists = [rows_of(context, argument) for argument in arguments]
    counts = [rows.count if isinstance(rows, Rows) else len(rows) for rows in lists]
    if len(set(counts)) != 1:
        raise context.error(
            node, f"`zip` needs lists of one length, but these have {' and '.join(map(str, counts))} entries."
        )
    if len(columns := [rows for rows in lists if isinstance(rows, Rows)]) == len(lists):
        return Rows(counts[0], lambda row: tuple(column.at(row) for column in columns))
    return tuple(zip(*(rows.listed() if isinstance(rows, Rows) else rows for rows in lists)))


def _len(context: Context, node: Syntax, arguments: Sequence[Syntax], _: Hint) -> Term:
    sequence = sequence_of(context, arguments[0])
    return num(sequence.count if isinstance(sequence, Rows) else len(sequence))


def _sum(context: Context, node: Syntax, arguments: Sequence[Syntax], _: Hint) -> Term:
    return add_up(context.span(node), sequence_of(context, arguments[0]))


def _csv(context: Context, node: Syntax, arguments: Sequence[Syntax], _: Hint) -> Term:
    path, *heading = (context.value(argument) for argument in arguments)
    if not isinstance(path, Label) or len(heading) > 1 or not all(isinstance(h, Label | Num) for h in heading):
        raise context.error(node, 'Write `csv("file.csv", "heading")`.')
    column = (
        None
        if not heading
        else heading[0].text
        if isinstance(heading[0], Label)
        else context.whole_number(arguments[1])
    )
    return context.files.column(path.text, context.source, column)


def _likelihood(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    model, data = context.diagram(arguments[0], hint), rows_of(context, arguments[1])

    def seen(value: Value) -> Diagram:
        return make.sequence(model, is_predicate(context, [value], model.cod, arguments[1]))

    if isinstance(data, tuple) or data.count == 0:
        return make.fork(*map(seen, data)) if isinstance(data, tuple) and data else make.discard(model.dom)
    row = row_counter(data.count)
    label = f"y ∈ {short_label(context, arguments[1], 'data')}"
    body = make.sequence(model, is_predicate(context, [data.at(row)], model.cod, arguments[1], "y"))
    return make.single(loop(body, data.count, row, label), context.span(node))


def output_position(context: Context, state: Diagram, node: Syntax) -> int:
    """The output that a name, quoted or not, or a position refers to."""
    if node.kind in ("NAME", "STRING"):
        if node.text in state.names:
            return state.names.index(node.text)
        names = [name for name in state.names if name]
        advice = nearest(node.text, names) or (f" Its outputs are {', '.join(names[:12])}." if names else "")
        raise context.error(node, f"This diagram has no output named `{node.text}`.{advice}")
    position = context.whole_number(node)
    if position >= len(state.cod):
        raise context.error(
            node, f"There is no output {position} in `{show_wires(state.cod)}`: positions count from 0."
        )
    return position


def _marginal(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    state = context.diagram(arguments[0], hint)
    return make.marginal(state, [output_position(context, state, name) for name in arguments[1:]])


def _settings(context: Context, state: Diagram, arguments: Sequence[Syntax]) -> dict[int, tuple[Value, Syntax]]:
    settings: dict[int, tuple[Value, Syntax]] = {}
    for argument in arguments:
        if argument.kind != "keyword":
            raise context.error(argument, "Expected `name=value` here.")
        name, written = argument.children
        if (position := output_position(context, state, name)) in settings:
            raise context.error(name, f"`{name.text}` is set twice.")
        type = _settable(context, state.cod[position])
        labels = [value for value in type.values if isinstance(value, Label)] if isinstance(type, Finite) else []
        # A state of the variable wins over a global name that happens to be spelt like it.
        local = len(context.scope.maps) > 1 and written.text in context.scope.maps[0]
        own = [value for value in labels if value.text == written.text and not local]
        if labels and not own and written.kind == "NAME" and written.text not in context.scope:
            close = nearest(written.text, [value.text for value in labels]) or f" Its values are {type}."
            raise context.error(written, f"`{name.text}` has no value `{written.text}`.{close}")
        settings[position] = (own[0] if own else context.value(written)), written
    return settings


def _given(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    state = context.diagram(arguments[0], hint)
    settings = _settings(context, state, arguments[1:]).items()
    seen = {i: is_predicate(context, [value], [state.cod[i]], written) for i, (value, written) in settings}
    return make.given(state, seen, context.span(node))


def _settable(context: Context, type: Type) -> Type:
    """An intervention may set a value that the replaced statement could not have given."""
    if isinstance(type, Product):
        return Product(tuple(_settable(context, item) for item in type.items))
    if isinstance(type, Finite) and isinstance(first := type.values[0], Label):
        declared = context.module.labels.get(first.text, [])
        return (
            type if type in declared else join([type, *(other for other in declared if contains(other, type))]) or type
        )
    return REAL if is_numeric(type) else type


def _do(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    state = context.diagram(arguments[0], hint)
    settings = {}
    for i, (value, written) in _settings(context, state, arguments[1:]).items():
        name = state.names[i] or ""
        settings[name] = context.checked(value, _settable(context, state.cod[i]), written, f"The value of `{name}`")
    return make.do(state, settings)


def dagger(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    prior = context.diagram(arguments[1])
    return make.dagger(context.diagram(arguments[0], prior.cod), prior, context.span(node))


def _conditional(context: Context, node: Syntax, arguments: Sequence[Syntax], hint: Hint) -> Term:
    joint, observed = context.diagram(arguments[0], hint), context.whole_number(arguments[1])
    if observed > len(joint.cod):
        raise context.error(arguments[1], f"This is more outputs than `{joint.shape}` has.")
    return make.conditional(joint, observed, context.span(node))


def _counted(combinator: Callable[[Diagram, int], Diagram]) -> Builtin:
    return lambda context, _, given, hint: combinator(context.diagram(given[0], hint), context.whole_number(given[1]))


Builtin = Callable[[Context, Syntax, Sequence[Syntax], Hint], Term]

# For each name, its usage and its meaning. A usage that ends in … takes any number of further arguments.
BUILTINS: dict[str, tuple[str, Builtin]] = {
    "dagger": ("c, w", dagger),
    "conditional": ("f, k", _conditional),
    "normalize": ("f", lambda c, node, given, hint: make.normalize(c.diagram(given[0], hint), span=c.span(node))),
    "is": ("v, …", lambda c, node, given, hint: is_predicate(c, [c.value(v) for v in given], hint, node)),
    "likelihood": ("d, ys", _likelihood),
    "repeat": ("f, n", _counted(make.repeat)),
    "iid": ("f, n", _counted(make.iid)),
    "marginal": ("w, …", _marginal),
    "given": ("w, …", _given),
    "do": ("w, …", _do),
    "zip": ("xs, …", _zip),
    "len": ("xs", _len),
    "sum": ("xs", _sum),
    "csv": ("file, …", _csv),
}
