"""Feeding values to families, functions and diagrams."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from giry.core import combinators as make
from giry.core import limits
from giry.core.boxes import LONGEST_LABEL, abstract, observation, point, primitive
from giry.core.builder import Builder, required
from giry.core.diagram import Diagram
from giry.core.errors import Unclear, nearest
from giry.core.expr import FALSE, Constant, Expr, Label, fold, if_else, num, rebuild, subterms
from giry.core.families import Family, family_law
from giry.core.membership import contains, coordinates, list_values, meet
from giry.core.printing import show
from giry.core.program import Call, Draw, Fault, Kind, Let, Program, Require, Sum
from giry.core.ranges import is_numeric
from giry.core.types import ANY, REAL, Finite, Product, Type, item_types
from giry.core.values import Value, leaves, map_leaves, substitute_value, with_leaves
from giry.structure.lowering import run, unknown
from giry.syntax.arithmetic import choice
from giry.syntax.context import Application, Context, same_sort
from giry.syntax.terms import Function, Hint, Term
from giry.syntax.tree import Syntax


def short_label(context: Context, node: Syntax, otherwise: str) -> str:
    return context.text(node) if node.end - node.start <= LONGEST_LABEL else otherwise


def apply_family(context: Context, family: Family, node: Syntax, given: Sequence[Syntax] | None, hint: Hint) -> Diagram:
    """With `given` None the name stands bare, and every parameter is a wire."""
    slots, word = _slots(context, family, node, given)
    values = {name: context.value(slot) for name, slot in slots.items() if slot is not None and not slot.is_name("_")}
    holes = sorted((name for name in slots if name not in values), key=lambda name: (slots[name] or node).start)
    size = _size(context, family, node, values, dict(zip(holes, hint or ())))
    types = dict(zip(slots, family.parameter_types(size)))
    inputs = {name: coordinates(types[name], name) for name in holes}
    builder = Builder()
    arguments: list[Value] = []
    for name, slot in slots.items():
        role = f"The {word if word and name == next(reversed(slots)) else name} of `{family.name}`"
        value = inputs[name] if name in inputs else context.checked(values[name], types[name], slot or node, role)
        arguments.append(map_leaves(builder.defined, value))
    if word is not None and word in family.also:
        arguments[-1] = map_leaves(family.also[word], arguments[-1])
    fault = context.fault(node, f"`{family.name}` has no distribution at these parameters.")
    if (defined := family.defined(*arguments)) is FALSE:
        raise context.error(node, fault.message)
    builder.require(defined, fault)
    law, shape = family_law(family, size)
    args = leaves(tuple(arguments))
    result = substitute_value(shape, law.binding(args, builder.draw(law, args)))
    program = builder.finish(inputs.values(), [result])
    box = primitive(
        context.text(node),
        [types[name] for name in holes],
        [family.output_type(arguments)],
        Kind.CHANNEL,
        program,
        family.name,
    )
    return make.single(box, context.span(node))


def _slots(
    context: Context, family: Family, node: Syntax, given: Sequence[Syntax] | None
) -> tuple[dict[str, Syntax | None], str | None]:
    """What is written for each parameter, and the word that names the last one."""
    names = list(family.parameters)
    slots: dict[str, Syntax | None] = dict.fromkeys(names)
    usage = f"`{family.name}({', '.join(names)})`"
    word = None
    if given is not None and len(given) != len(names):
        raise context.error(node, f"{usage} takes {len(names)} argument{'s' * (len(names) > 1)}, not {len(given)}.")
    for name, argument in zip(names, given or ()):
        if argument.kind == "keyword":
            key, argument = argument.children
            name = names[-1] if key.text in family.also else key.text
            if name not in slots:
                close = nearest(key.text, [*names, *family.also])
                raise context.error(key, f"{usage} has no parameter `{key.text}`.{close}")
            word = key.text if name == names[-1] else word
        if slots[name] is not None:
            raise context.error(argument, f"The {name} of {usage} is given twice.")
        slots[name] = argument
    if family.needs_word and word is None:
        options = " or ".join(f"`{family.name}({'_, ' * (len(names) - 1)}{w}=_)`" for w in (names[-1], *family.also))
        raise context.error(node, f"Books differ on this parameter, so name it: {options}.")
    return slots, word


def _size(context: Context, family: Family, node: Syntax, values: dict[str, Value], arriving: dict[str, Type]) -> int:
    sized = [name for name, type in family.parameters.items() if not isinstance(type, Type)]
    types = [context.type_of(values[name]) for name in sized if name in values]
    types += [arriving[name] for name in sized if name in arriving]
    size = next((len(items) for items in map(item_types, types) if items), 0)
    if sized and not size:
        advice = "Give it a list, or declare a box whose argument has a type such as `Simplex(3)`."
        raise Unclear(f"The size of the {sized[0]} of `{family.name}` is unclear here. {advice}", context.span(node))
    if size > limits.MATRIX_SIZE and any(item_types((item_types(t) or [t])[0]) for t in family.parameter_types(1)):
        raise context.error(node, f"This matrix is too large: the limit is {limits.MATRIX_SIZE} rows.")
    return size


def apply_diagram(context: Context, callee: Diagram | Function, node: Syntax, given: Sequence[Syntax]) -> Term:
    is_function = isinstance(callee, Function)
    diagram = callee.diagram if isinstance(callee, Function) else callee
    name = short_label(context, node.children[0], "this diagram")
    if len(given) != len(diagram.dom):
        count = len(diagram.dom)
        raise context.error(
            node, f"`{name} : {diagram.shape}` takes {count} argument{'s' * (count != 1)}, not {len(given)}."
        )
    values: list[Value | None] = []
    for argument, type in zip(given, diagram.dom):
        if argument.kind == "keyword":
            raise context.error(argument, f"The arguments of `{name}` go by position, not by name.")
        is_hole, role = argument.is_name("_"), f"This argument of `{name}`"
        values.append(None if is_hole else context.checked(context.value(argument), type, argument, role, is_function))
    if is_function and None not in values:
        builder = Builder()
        outputs = run(builder, diagram, [map_leaves(builder.defined, value) for value in values if value is not None])
        results = _as_values(context, builder.finish(outputs=outputs), {})
        operations = sum(len(node.args) > 0 for node in subterms(*leaves(results)))
        limits.at_most(limits.INLINED_OPERATIONS, operations, "operations once its functions are written out")
        for result, type in zip(results, diagram.cod):
            if not contains(type, inferred := context.type_of(result)):  # It has been required to lie there.
                context.typed[result] = meet(type, inferred) or type
                if isinstance(result, Expr) and result.op == "require":
                    result.known_type = context.typed[result]
        return results[0] if len(results) == 1 else results
    if not given:
        return diagram
    feeds = [
        make.identity()
        if value is None
        else make.single(point(value, context.type_of(value) if type == ANY else type, context.text(argument)))
        for value, type, argument in zip(values, diagram.dom, given)
    ]
    fed = make.sequence(make.parallel(*feeds, spans=context.spans(given)), diagram)
    if (intervene := diagram.intervene) is not None:
        fed = make.intervenable(fed, lambda settings: make.sequence(make.parallel(*feeds), intervene(settings)))
    return Function(fed) if is_function else fed


def _as_values(context: Context, program: Program, known: dict[Expr, Expr]) -> tuple[Value, ...]:
    """The outputs of a deterministic program, as expressions that are undefined where it is."""
    needs: list[tuple[Expr, Fault]] = []
    for statement in program.statements:
        args = [fold(arg, rebuild, known) for arg in statement.args]
        results: Sequence[Expr] = args
        if isinstance(statement, Require):
            needs.append((args[0], statement.fault))
        elif isinstance(statement, Call):
            results = _application(context, statement, args)
        elif isinstance(statement, Draw):  # from a table with one sure value in each row
            *options, sure = leaves(tuple(list_values(statement.symbols[0].type, limits.ENTRIES) or ()))
            for option in options:
                sure = if_else(statement.law.density_at(args, [option]), option, sure)
            results = [sure]
        elif isinstance(statement, Sum):
            arms = [_as_values(context, arm, dict(zip(arm.input_symbols, args))) for arm in statement.arms]
            results = leaves(choice(args[-1], {num(i): arm for i, arm in enumerate(arms)}))
        else:
            assert isinstance(statement, Let)
        known.update(zip(statement.symbols, results))
    outputs: Value = map_leaves(lambda leaf: fold(leaf, rebuild, known), program.outputs)
    for condition, fault in reversed(needs):
        outputs = required(condition, fault, outputs)
    assert isinstance(outputs, tuple)
    return outputs


def _application(context: Context, call: Call, args: Sequence[Expr]) -> Sequence[Expr]:
    signature = call.signature
    arguments = with_leaves(tuple(map(unknown, signature.dom)), args)
    assert isinstance(arguments, tuple)
    name = f"{signature.name}({', '.join(map(show, arguments))})"
    results = tuple(coordinates(type, name) for type in signature.cod)
    application = Application(abstract(signature), arguments, results)
    context.module.applications.update({leaf: application for leaf in leaves(results) if leaf.op == "symbol"})  # type: ignore[misc]
    return leaves(results)


def ket(context: Context, node: Syntax) -> Diagram:
    points = []
    for entry in node.children:
        value = context.value(entry)
        type = context.type_of(value)
        if isinstance(value, Constant):
            points.append(_constant_ket(value, type, (type.alias, type.values if isinstance(type, Finite) else ())))
        else:
            points.append(make.single(point(value, type, context.text(entry)), context.span(node)))
    return points[0] if len(points) == 1 else make.parallel(*points)


@lru_cache(4096)
def _constant_ket(value: Expr, type: Type, spelling: object) -> Diagram:
    """Tables repeat the same few kets. Equal types may differ in name or order, so their spelling is in the key."""
    return make.single(point(value, type))


def is_predicate(context: Context, values: Sequence[Value], hint: Hint, node: Syntax, shown: str = "") -> Diagram:
    """`is(v, …)` on the wires that will arrive. One tuple may stand for several wires."""
    if hint is not None and len(values) == 1 and isinstance(whole := values[0], tuple) and len(whole) == len(hint) > 1:
        values = values if item_types(hint[0]) and len(item_types(hint[0]) or ()) == len(whole) else whole
    boxes = []
    for i, value in enumerate(values):
        type = hint[i] if hint is not None and i < len(hint) and hint[i] != ANY else _widest(context, value)
        value = context.coerced(value, type)
        if not same_sort(context.type_of(value), type) or (isinstance(value, Label) and value not in _members(type)):
            close = nearest(show(value), map(show, _members(type)))
            raise context.error(node, f"`{show(value)}` cannot be seen on a wire of type `{type}`.{close}")
        boxes.append(make.single(observation(value, type, shown), context.span(node)))
    return boxes[0] if len(boxes) == 1 else make.parallel(*boxes)


def _members(type: Type) -> Sequence[Expr]:
    return type.values if isinstance(type, Finite) else ()


def _widest(context: Context, value: Value) -> Type:
    if isinstance(value, tuple):
        return Product(tuple(_widest(context, item) for item in value))
    if isinstance(value, Label) and len(types := context.module.labels.get(value.text, [])) > 1:
        return Finite(tuple(dict.fromkeys(option for type in types for option in type.values)))
    type = context.type_of(value)
    return REAL if is_numeric(type) else type
