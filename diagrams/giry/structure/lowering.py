"""From a diagram to the program that it means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from giry.core.boxes import Abstract, Defined, Frame, Loop, Primitive, distinct_boxes
from giry.core.builder import Builder, close, mass
from giry.core.diagram import Diagram, Node, Op, check_size
from giry.core.errors import GiryError
from giry.core.expr import Expr, Symbol, le, num, symbols_in
from giry.core.limits import bulk_allocation
from giry.core.membership import contains, coordinates, member
from giry.core.program import INVERSIONS, Call, Fault, Kind, Plate, Program, Rescale
from giry.core.types import ANY, Interval, Type, item_types
from giry.core.values import Value, leaves
from giry.structure.simplify import has_pins, prune, simplify

_programs: WeakKeyDictionary[Op, Program] = WeakKeyDictionary()

_ZERO_MASS = {
    "update": "This update is undefined: the evidence has probability 0.",
    "given": "What is given here has probability 0.",
    "normalize": "This cannot be normalised: its total mass, or probability, is 0.",
    "proportional": "This cannot be normalised: its total mass is 0.",
    "dagger": "This inversion is undefined at an observation of probability 0.",
    "conditional": "This conditional is undefined at an observation of probability 0.",
}


def fresh_inputs(dom: Sequence[Type], names: Sequence[str] = ()) -> tuple[Value, ...]:
    names = names or (["x"] if len(dom) == 1 else [f"x{i + 1}" for i in range(len(dom))])
    return tuple(map(coordinates, dom, names))


def lower(diagram: Diagram, inputs: Sequence[Value] | None = None, sealed: bool = True) -> Program:
    """The program of a diagram. Give two diagrams the same `inputs` to compare them."""
    inputs = diagram.arguments or fresh_inputs(diagram.dom) if inputs is None else inputs
    builder = Builder()
    with bulk_allocation():
        return simplify(builder.finish(inputs, run(builder, diagram, inputs)), sealed)


def total_mass(diagram: Diagram, values: Sequence[Value] = (), at: Sequence[Value] = ()) -> Expr:
    """The mass of a diagram at these inputs, or its density `at` these outputs, as an expression."""
    builder = Builder()
    for value, point in zip(leaves(run(builder, diagram, values)), leaves(tuple(at))):
        builder.pin(value, point)
    (program,), args = close(simplify(builder.finish()))
    return mass(program, args)


def run(builder: Builder, diagram: Diagram, values: Sequence[Value]) -> tuple[Value, ...]:
    """Add what a diagram does with these values to a program."""

    def visit(node: Node) -> Sequence[Value]:
        op = node.op
        if isinstance(op, Loop):
            return _run_loop(builder, op, node.inputs)
        return builder.inline(program_of(op), node.inputs, name=node.name if len(op.flows) == 1 else None)

    return diagram.run(values, visit)


def program_of(op: Op) -> Program:
    """The program of a box, or of one round of a loop. Inner boxes go first, so that nothing recurses deeply."""
    if isinstance(op, Primitive):
        return op.program
    stack = [op]
    while stack:
        top = stack[-1]
        if top in _programs:
            stack.pop()
        elif waiting := [inner for inner in _inner_boxes(top) if inner not in _programs]:
            stack += waiting
        else:
            _programs[top] = _lower_box(top)
    return _programs[op]


def _inner_boxes(op: Op) -> list[Op]:
    inner = distinct_boxes(op.body, opened=False) if isinstance(op, Defined | Frame | Loop) else []
    return [box for box in inner if isinstance(box, Defined | Frame | Loop)]


def _lower_box(op: Op) -> Program:
    builder = Builder()
    if isinstance(op, Frame):
        return _lower_frame(op)
    inputs = (op.arguments if isinstance(op, Defined) else ()) or fresh_inputs(op.dom)
    if isinstance(op, Abstract):
        outputs = tuple(unknown(type) for type in op.cod)
        builder.statements.append(Call(tuple(leaves(inputs)), tuple(symbols_in(*leaves(outputs))), op.signature))
        return builder.finish(inputs, outputs)
    assert isinstance(op, Defined | Loop)
    outputs = run(builder, op.body, inputs)
    if isinstance(op, Defined):
        if op.kind <= Kind.CHANNEL < op.body.kind:
            _require_measure(
                builder, op.body, inputs, outputs, Fault(f"A weight of `{op.label}` is negative.", op.span)
            )
        for output, inferred, declared in zip(outputs, op.body.cod, op.cod):
            if not contains(declared, inferred):
                fault = Fault(f"A result of `{op.label}` lies outside its type `{declared}`.", op.span)
                builder.require(member(output, declared), fault)
    return simplify(builder.finish(inputs, outputs), sealed=False)


def _require_measure(
    builder: Builder, body: Diagram, inputs: Sequence[Value], outputs: Sequence[Value], fault: Fault
) -> None:
    """If the body that has just run holds a random variable, require that the weight of its outputs is not negative."""
    if body.kind == Kind.WEIGHTED and builder.finish().signed:
        builder.require(le(0, total_mass(body, inputs, at=outputs)), fault)


def unknown(type: Type) -> Value:
    """A value with a fresh symbol at every leaf."""
    items = item_types(type)
    return Symbol("y", type) if items is None else tuple(map(unknown, items))


def _run_loop(builder: Builder, loop: Loop, values: Sequence[Value]) -> Sequence[Value]:
    body = program_of(loop)
    carried, fixed = values[: len(loop.cod)], values[len(loop.cod) :]
    if not carried and not has_pins(body.statements):
        row = loop.index or Symbol("row", Interval(num(0), num(loop.count - 1), integer=True))
        once = Builder()
        once.inline(body, fixed)
        (closed,), captured = close(once.finish())
        args = tuple(symbol for symbol in captured if symbol is not row)
        if closed.statements:
            builder.statements.append(Plate(args, (), replace(closed, inputs=(*args, row)), loop.count))
        return ()
    check_size(loop.count)
    for count in range(loop.count):
        outer: Mapping[Expr, Expr] = {loop.index: num(count)} if loop.index else {}
        carried = builder.inline(body, (*carried, *fixed), outer)
    return carried


def _lower_frame(frame: Frame) -> Program:
    if ANY in frame.dom:
        raise GiryError(f"The types of the wires of this `{frame.label}` are unclear: write `id[T]`.", frame.span)
    inputs = fresh_inputs(frame.dom)
    own, seen = inputs[: len(frame.body.dom)], inputs[len(frame.body.dom) :]
    builder = Builder()
    state, *predicates = frame.operands if frame.label == "update" else [frame.body]
    outputs = run(builder, state, own)
    _require_measure(builder, state, own, outputs, Fault("This normalises a negative weight.", frame.span))
    for predicate in predicates:
        if lower(predicate, sealed=False).signed:
            fault = Fault("The predicate of this update takes a negative value.", frame.span)
            builder.require(le(0, total_mass(predicate, outputs)), fault)
        run(builder, predicate, outputs)
    for value, at in zip(leaves(outputs[: frame.observed]), leaves(seen)):
        builder.pin(value, at)
    try:
        body = simplify(builder.finish(inputs, outputs[frame.observed :]))
    except GiryError as error:
        raise error.at(frame.span) from None
    # A factor that does not depend on what is drawn here cancels.
    drawn = {symbol for statement in body.statements for symbol in statement.symbols}
    kept = tuple(s for s in body.statements if not isinstance(s, Rescale) or drawn.intersection(symbols_in(*s.args)))
    (total,), args = close(prune(Program((), kept)))
    # Where a cancelled inversion is undefined the mass here is 0 too, and that must count as the inversion's.
    cancelled = (s for s in body.statements if isinstance(s, Rescale) and (symbols_in(*s.args) or s.body.params))
    inherited = [s.cause for s in cancelled if s.cause in INVERSIONS and s not in kept]
    rescale = Rescale(args, (), total, [*inherited, frame.label][0], Fault(_ZERO_MASS[frame.label], frame.span))
    return replace(body, statements=(rescale, *kept) if total.statements else kept)
