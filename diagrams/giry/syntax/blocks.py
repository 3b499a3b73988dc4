"""Blocks of statements with named wires."""

from __future__ import annotations

import itertools
from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence

from giry.core import combinators as make
from giry.core.boxes import loop, primitive
from giry.core.builder import Builder
from giry.core.diagram import Diagram, check_size
from giry.core.errors import GiryError, TooLarge
from giry.core.expr import Expr, Num, le, num, substitute, symbols_in
from giry.core.membership import contains, coordinates, join, list_values
from giry.core.program import Kind
from giry.core.types import Finite, Interval, Type, show_wires
from giry.core.values import Value, leaves
from giry.structure.lowering import lower
from giry.syntax.application import is_predicate, short_label
from giry.syntax.builtins import row_counter, rows_of
from giry.syntax.canvas import Canvas
from giry.syntax.context import Context
from giry.syntax.terms import Rows, Term, Unavailable, is_value
from giry.syntax.tree import Syntax
from giry.syntax.typeforms import name_parts

_SMALL_IMAGE = 64


class _OutlivesLoop(Exception):
    """A name was read that is bound only inside this folded loop, whose last round must then be written out."""


def compile_block(
    context: Context, node: Syntax, dom: Sequence[Type], inputs: Sequence[Value], arguments: Mapping[str, Term]
) -> Diagram:
    # `do` compiles the block again later, when further names may hide built-ins.
    mentioned = {part.text for part in node.walk()}
    outer = ChainMap({name: context.scope[name] for name in mentioned if name in context.scope})

    def build(
        settings: Mapping[str, Value], last: Mapping[str, int] | None, peeled: set[Syntax]
    ) -> tuple[Diagram, Counter[str]]:
        current, context.scope = context.scope, outer
        try:
            while True:
                block = _Block(context, Canvas(context, dom, inputs), dict(arguments), peeled, settings, last or {})
                try:
                    return block.compile(node), block.bindings
                except _OutlivesLoop as needed:
                    peeled.add(needed.args[0])
        finally:
            context.scope = current

    def intervene(settings: Mapping[str, Value]) -> Diagram:
        bindings = build(settings, None, set())[1]
        for name in settings:
            if not bindings[name]:
                raise GiryError(f"No statement binds `{name}`, so `do` has none to replace.")
        return build(settings, bindings, set())[0]

    return make.intervenable(build({}, None, set())[0], intervene)


class _Block:
    """`settings` replace the binding of a name whose number is in `last`. With settings, loops are written out."""

    def __init__(
        self,
        context: Context,
        canvas: Canvas,
        scope: dict[str, Term],
        peeled: set[Syntax],
        settings: Mapping[str, Value],
        last: Mapping[str, int],
    ) -> None:
        self.context, self.canvas, self.scope = context, canvas, scope
        self.peeled, self.settings, self.last = peeled, settings, last
        self.bindings: Counter[str] = Counter()
        self.rounds = 1  # how often the present statement stands in the program once loops are written out

    def compile(self, node: Syntax) -> Diagram:
        *statements, ending = node.children
        with self.context.within(self.scope):
            self.run(statements)
            results = ending.children if ending else []
            wires = [
                self.canvas.wire(
                    self.context.value(result), span=self.context.span(result), text=self.context.text(result)
                )
                for result in results
            ]
        return self.canvas.wiring.finish(wires, [result.text if result.kind == "NAME" else None for result in results])

    def run(self, statements: Sequence[Syntax]) -> None:
        for statement in statements:
            try:
                getattr(self, "_" + statement.kind)(statement)
            except GiryError as error:
                raise error.at(self.context.span(statement)) from None

    def _state(self, node: Syntax) -> Diagram:
        term = self.context.term(node)
        if is_value(term):
            raise self.context.error(node, "`~` needs a state, but this is a value. To name a value, write `=`.")
        state = self.context.as_diagram(term, node)
        if state.dom:
            raise self.context.error(node, f"`~` needs a state, but this is `{state.shape}`. Give it its arguments.")
        return state

    def _draw(self, node: Syntax) -> None:
        names, state = node.children[0].children, self._state(node.children[1])
        if all(self._replaces(name.text) for name in names) and len(state.cod) == len(names):
            values: Sequence[Value] = [coordinates(type, name.text) for type, name in zip(state.cod, names)]
            self.context.typed.update(zip(values, state.cod))
        else:
            title = ", ".join(name.text for name in names)
            wires = self.canvas.place(state, (), self.context.span(node), title)
            titles = [name.text for name in names] if len(names) == len(wires) else [title] * len(wires)
            values = list(map(self.canvas.read, wires, titles))
        if len(values) != len(names) and not (len(values) == 1 and isinstance(values[0], tuple)):
            raise self.context.error(
                node, f"This names {len(names)} wires, but the state has `{show_wires(state.cod)}`."
            )
        self._bind(node.children[0], values[0] if len(values) == 1 else tuple(values))

    def _assign(self, node: Syntax) -> None:
        names, written = node.children
        term = self.context.term(written)
        if isinstance(term, Diagram) and term.cod and not term.dom:
            raise self.context.error(written, "This is a state. To draw from it, write `~` in place of `=`.")
        if isinstance(term, Rows) and len(names.children) == 1:
            self.scope[names.children[0].text] = term
            return
        self._bind(names, self.context.as_value(term, written), self.context.text(written))

    def _bind(self, names: Syntax, value: Value, formula: str | None = None) -> None:
        """Name a value. With a `formula` it is computed, and gets a wire of its own unless it is a constant."""
        parts: dict[str, Value] = {}
        name_parts(self.context, names, value, parts)  # type: ignore[arg-type]
        span = self.context.span(names)
        for name, part in parts.items():
            if self._replaces(name):
                wire = self.canvas.wire(self.settings[name], self._joined(part, self.settings[name]), span, name)
                part = self.canvas.read(wire, name)
            elif formula and (
                self.canvas.wires_behind(symbols_in(*leaves(part))) or any(x.partial for x in leaves(part))
            ):
                part = self.canvas.read(
                    self.canvas.wire(part, self._narrowest(part), span, name, formula if part is value else ""), name
                )
            self.bindings[name] += 1
            self.scope[name] = part

    def _replaces(self, name: str) -> bool:
        return name in self.settings and self.bindings[name] + 1 == self.last.get(name)

    def _joined(self, *values: Value) -> Type | None:
        return join([self.context.type_of(value) for value in values])

    def _narrowest(self, value: Value) -> Type:
        """The values that it can take, if they are few enough to list."""
        type = self.context.type_of(value)
        symbols = [] if isinstance(value, tuple) or not value.args else symbols_in(value)
        choices = [list_values(symbol.type, _SMALL_IMAGE) or () for symbol in symbols[:7]]
        points = list(itertools.islice(itertools.product(*choices), _SMALL_IMAGE + 1))
        if not isinstance(type, Interval) or not isinstance(value, Expr) or not 0 < len(symbols) < 7:
            return type
        image = {substitute(value, dict(zip(symbols, leaves(point)))) for point in points[:_SMALL_IMAGE]}
        numbers = sorted((x for x in image if isinstance(x, Num)), key=lambda x: x.value)
        if not 0 < len(points) <= _SMALL_IMAGE or len(numbers) < len(image):
            return type
        listed = Finite(tuple(numbers))
        span = Interval(numbers[0], numbers[-1], integer=True)
        return type if contains(listed, type) else span if type.integer and contains(listed, span) else listed

    def _observe(self, node: Syntax) -> None:
        written, state = node.children[0], self._state(node.children[1])
        values = [self.context.value(entry) for entry in written.children]
        seen = [tuple(values)] if len(values) > len(state.cod) == 1 else values
        shown = short_label(self.context, written, "y") if len(state.cod) == 1 else ""
        observed = make.sequence(state, is_predicate(self.context, seen, state.cod, written, shown))
        self.canvas.place(observed, (), self.context.span(node))

    def _weigh(self, node: Syntax) -> None:
        (written,) = node.children
        term = self.context.term(written)
        if isinstance(term, Diagram) and term.abstract and not (term.dom or term.cod or lower(term).signed):
            self.canvas.place(term, (), self.context.span(node))  # As nodes, so that the axioms see its boxes.
            return
        weight, builder = self.context.as_number(term, written), Builder()
        builder.require(le(0, weight), self.context.fault(written, "`observe` weighs by a negative value here."))
        builder.weigh(weight)
        box = primitive(self.context.text(written), (), (), Kind.WEIGHTED, builder.finish(), "observe")
        self.canvas.place(make.single(box), (), self.context.span(node))

    def _for(self, node: Syntax) -> None:
        pattern, written, *body = node.children
        rows = rows_of(self.context, written)
        count = rows.count if isinstance(rows, Rows) else len(rows)
        folded = count - (node in self.peeled)
        written_out = self.settings.keys() & (_bound_in(node) | {name.text for name in pattern.walk()})
        if not isinstance(rows, Rows) or folded < 2 or written_out or not self._fold(node, rows, folded):
            folded = 0
        outer, self.rounds = self.rounds, self.rounds * (count - folded)
        check_size(self.rounds * max(len(body), 1))
        for row in range(max(0, folded - 1), count):
            self._bind(pattern, rows.at(num(row)) if isinstance(rows, Rows) else rows[row])
            if row >= folded:
                self.run(body)
            elif rebound := {name.text for name in pattern.walk()} & _bound_in(node):
                self.scope.update(dict.fromkeys(rebound, Unavailable(_OutlivesLoop(node))))
        self.rounds = outer

    def _fold(self, node: Syntax, rows: Rows, count: int) -> bool:
        """Compile the body once, for a symbolic row. This fails if it needs a fixed row, or types keep growing."""
        context, canvas = self.context, self.canvas
        pattern, _, *body = node.children
        bound = _bound_in(node)
        own = {name.text for name in pattern.walk()}
        known = {name: context.scope.get(name) for name in sorted({part.text for part in node.walk()} - own)}
        values: dict[str, Value] = {name: x for name, x in known.items() if isinstance(x, Expr | tuple)}
        carried = [name for name in values if name in bound]
        read = canvas.wires_behind(symbols_in(*leaves(tuple(x for name, x in values.items() if name not in bound))))
        types = [context.type_of(values[name]) for name in carried]
        row = row_counter(count)
        for _ in range(3):
            inputs = list(map(coordinates, types, carried))
            inner = Canvas(
                context, [*types, *map(canvas.wiring.type, read)], [*inputs, *(canvas.carried[w] for w in read)]
            )
            block = _Block(context, inner, dict(zip(carried, inputs)), self.peeled, {}, {})
            # Reading one of these before the body binds it would need the value from the round before.
            block.scope.update({name: Unavailable(GiryError(name)) for name in bound - set(carried)})
            block.rounds = self.rounds * (count if carried else 1)
            try:
                with context.within(block.scope):
                    block._bind(pattern, rows.at(row))
                    block.run(body)
                    results = [inner.wire(context.as_value(block.scope[name], node)) for name in carried]
                    round = inner.wiring.finish(results, carried)
            except TooLarge:
                raise
            except GiryError:
                return False
            if all(map(contains, types, round.cod)):
                break
            widened = [join(pair) for pair in zip(types, round.cod)]
            if None in widened:
                return False
            types = [type for type in widened if type is not None]
        else:
            return False
        title = f"{context.text(pattern)} ∈ {short_label(context, node.children[1], 'data')}"
        wires = [*(canvas.wire(values[name]) for name in carried), *read]
        outputs = canvas.wiring.add_unchecked(loop(round, count, row, title), wires, None, context.span(node))
        self.scope.update(dict.fromkeys(bound - set(carried), Unavailable(_OutlivesLoop(node))))
        self.scope.update({name: canvas.read(wire, name) for name, wire in zip(carried, outputs)})
        return True


def _bound_in(loop: Syntax) -> set[str]:
    """The names that the statements of a loop bind."""
    binders = (
        part for statement in loop.children[2:] for part in statement.walk() if part.kind in ("names", "patterns")
    )
    return {name.text for binder in binders for name in binder.walk() if name.kind == "NAME"} - {"_"}
