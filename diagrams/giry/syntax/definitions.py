"""Declarations of boxes, states, predicates, functions and diagrams."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from giry.core import combinators as make
from giry.core.boxes import abstract, defined, primitive
from giry.core.builder import Builder
from giry.core.diagram import Diagram
from giry.core.errors import Mismatch
from giry.core.expr import le
from giry.core.membership import coordinates
from giry.core.program import Kind, Signature
from giry.core.types import Type, show_wires
from giry.core.values import Value
from giry.structure.vocabulary import is_abstract
from giry.syntax.blocks import compile_block
from giry.syntax.builtins import draw_flat
from giry.syntax.canvas import Canvas
from giry.syntax.context import Context, same_sort
from giry.syntax.terms import Function, Term, is_value
from giry.syntax.tree import Syntax
from giry.syntax.typeforms import name_parts, one_wire, wires

_KINDS = {"fun": Kind.FUNCTION, "box": Kind.CHANNEL, "state": Kind.CHANNEL, "pred": Kind.WEIGHTED}


class _Arguments(NamedTuple):
    dom: tuple[Type, ...]
    inputs: tuple[Value, ...]
    scope: dict[str, Term]


def _arguments(context: Context, node: Syntax | None) -> _Arguments:
    entries = node.children if node else []
    dom = tuple(one_wire(context, entry.children[1]) for entry in entries)
    inputs = tuple(coordinates(type, "x") for type in dom)
    context.typed.update(zip(inputs, dom))
    scope: dict[str, Term] = {}
    for entry, value in zip(entries, inputs):
        name_parts(context, entry.children[0], value, scope, fresh=True)
    return _Arguments(dom, inputs, scope)


def diagram(context: Context, node: Syntax) -> Term:
    name, written, body = node.children
    arguments = _arguments(context, written)
    if body.kind == "block":
        result = compile_block(context, body, *arguments)
    else:
        with context.within(arguments.scope):
            result = _over_arguments(context, arguments, context.diagram(body))
    return replace(
        result, label=name.text, arguments=arguments.inputs if result.dom == arguments.dom else result.arguments
    )


def _over_arguments(context: Context, arguments: _Arguments, body: Diagram) -> Diagram:
    """The body with the arguments as its first inputs."""
    if not arguments.dom and not body.free:
        return body
    canvas = Canvas(context, arguments.dom + body.dom, arguments.inputs)
    return canvas.wiring.finish(canvas.place(body, canvas.wiring.inputs[len(arguments.dom) :]), body.names)


def box(context: Context, node: Syntax) -> Term:
    head, name, first, _, body = node.children
    sort = head.children[0].text
    arguments = _arguments(context, first if node.kind == "with_arguments" else None)
    signature = _signature(context, node, sort, arguments)
    if body is None:
        result = make.single(abstract(signature), context.span(name))
    else:
        if body.kind == "block":
            inner = compile_block(context, body, *arguments)
        else:
            with context.within(arguments.scope):
                inner = _body(context, body, sort, signature, arguments)
        inner = _fitted(context, name, body, signature, inner)
        signature = replace(signature, kind=signature.kind if sort == "pred" else min(signature.kind, inner.kind))
        result = make.single(
            defined(signature, inner, arguments.inputs, context.span(name)), context.span(name), inner.names
        )
        result = replace(result, intervene=inner.intervene, arguments=arguments.inputs)
    return Function(result) if sort == "fun" else result


def _signature(context: Context, node: Syntax, sort: str, arguments: _Arguments) -> Signature:
    _, name, first, second, _ = node.children
    has_arrow = sort in ("box", "fun")
    if (second is not None) != has_arrow or (sort == "state" and node.kind != "signed"):
        usage = {"state": "state w : X", "pred": "pred r : X` or `pred r(x: X) = …"}
        form = usage.get(sort, f"{sort} f : X -> Y` or `{sort} f(x: X) -> Y = …")
        raise context.error(name, f"A {sort} is declared as `{form}`.")
    written = wires(context, first) if node.kind == "signed" else arguments.dom
    dom, cod = ((), written) if sort == "state" else (written, wires(context, second) if has_arrow else ())
    return Signature(name.text, dom, cod, _KINDS[sort])


def _body(context: Context, node: Syntax, sort: str, signature: Signature, arguments: _Arguments) -> Diagram:
    if node.kind == "density":
        return _over_arguments(context, arguments, _density(context, node, signature))
    hint = signature.dom[len(arguments.dom) :]
    term = context.term(node, hint)
    if sort == "fun" and not hint and (is_value(term) or (isinstance(term, Diagram) and not term.cod)):
        value, count = context.as_value(term, node), len(signature.cod)
        if count != 1 and not (isinstance(value, tuple) and len(value) == count):
            raise context.error(
                node, f"`{signature.name}` has {count} outputs, so it must return a tuple of that length."
            )
        canvas = Canvas(context, arguments.dom, arguments.inputs)
        results = value if isinstance(value, tuple) and count != 1 else (value,)
        entries = node.ungrouped().children
        written = entries if node.ungrouped().kind in ("tuple", "list") and count != 1 else [node] * count
        coerced = map(context.coerced, results, signature.cod)
        return canvas.wiring.finish(
            [
                canvas.wire(result, span=context.span(node), text=context.text(entry))
                for result, entry in zip(coerced, written)
            ]
        )
    if is_value(term) and signature.cod:
        advice = f"Write a ket, `|{context.text(node)[:30]}>`, or declare a `fun`."
        raise context.error(node, f"A {sort} gives a state, but this is a value. {advice}")
    return _over_arguments(context, arguments, context.as_diagram(term, node, hint))


def _density(context: Context, node: Syntax, signature: Signature) -> Diagram:
    word, pattern, written = node.children
    if not signature.cod or signature.kind != Kind.CHANNEL or any(map(is_abstract, signature.cod)):
        raise context.error(word, "Only a box or state with outputs of concrete types can have a density.")
    builder = Builder()
    outputs = tuple(draw_flat(builder, type) for type in signature.cod)
    context.typed.update(zip(outputs, signature.cod))
    scope: dict[str, Term] = {}
    name_parts(context, pattern, outputs[0] if len(outputs) == 1 else outputs, scope, fresh=True)
    with context.within(scope):
        density = context.number(written)
    builder.require(le(0, density), context.fault(written, f"The density of `{signature.name}` is negative somewhere."))
    builder.weigh(density)
    state = make.single(primitive(word.text, (), signature.cod, Kind.WEIGHTED, builder.finish(outputs=outputs)))
    return make.normalize(state, "proportional", context.span(node)) if word.text == "proportional" else state


def _fitted(context: Context, name: Syntax, node: Syntax, signature: Signature, body: Diagram) -> Diagram:
    """The body on the declared inputs. Its results are checked by value when it is lowered."""
    declared = f"{show_wires(signature.dom)} -> {show_wires(signature.cod)}"
    mismatch = Mismatch(
        f"`{name.text}` is declared as `{declared}`, but its body is `{body.shape}`.", context.span(node)
    )
    if len(body.dom) != len(signature.dom) or len(body.cod) != len(signature.cod):
        raise mismatch
    if body.dom != signature.dom:
        body = replace(
            make.sequence(make.identity(signature.dom), body, spans=[None, context.span(node)]),
            intervene=body.intervene,
        )
    if not all(map(same_sort, body.cod, signature.cod)):
        raise mismatch
    if signature.kind == Kind.FUNCTION and body.kind != Kind.FUNCTION:
        raise context.error(
            node, f"A `fun` is made of values and functions, but this may be random. Declare `{name.text}` as a `box`."
        )
    return body
