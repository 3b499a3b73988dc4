"""An update rule that the algebra has found: as a diagram to prove, and as source to print."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from giry.core import combinators as make
from giry.core.boxes import Defined, distinct_boxes, primitive
from giry.core.builder import Builder
from giry.core.diagram import Diagram
from giry.core.errors import Declined
from giry.core.expr import symbols_in
from giry.core.membership import coordinates, member
from giry.core.program import Draw, Fault, Kind
from giry.core.types import PosDef, Type, show_wires
from giry.core.values import Value, inverse, leaves
from giry.semantics.symbolic.algebra.ring import new_ring
from giry.semantics.symbolic.forms import distinct_names, show_list, writable
from giry.semantics.symbolic.rules import find_rule
from giry.structure.lowering import fresh_inputs, lower


@dataclass(frozen=True)
class Rule:
    """The arguments are the prior's inputs and then the observation. Some results are yet to be `inverted`."""

    names: Sequence[str]
    types: Sequence[Type]
    arguments: Sequence[Value]
    results: Sequence[Value]
    inverted: Sequence[bool]

    @property
    def cod(self) -> Sequence[Type]:
        return self.types[: len(self.results)]

    def diagram(self) -> Diagram:
        builder, results = Builder(), list(map(_inverted, self.results, self.inverted))
        for result, type in zip(results, self.cod):
            builder.require(member(result, type), Fault(f"A result of the rule lies outside its type `{type}`."))
        return make.single(primitive("h", self.types, self.cod, Kind.FUNCTION, builder.finish(self.arguments, results)))

    def source(self, name: str) -> str:
        arguments = ", ".join(f"{each}: {writable(type)}" for each, type in zip(self.names, self.types))
        texts = [
            f"inv({show_list(r)})" if inverted else show_list(r) for r, inverted in zip(self.results, self.inverted)
        ]
        body = texts[0] if len(texts) == 1 else f"({', '.join(texts)})"
        return f"fun {name}({arguments}) -> {show_wires(self.cod)} = {body}"


def _written_names(diagram: Diagram) -> list[str] | None:
    """What the author calls the inputs, if each has one name."""
    for box in distinct_boxes(diagram, opened=False):
        if isinstance(box, Defined) and box.arguments and box.dom == diagram.dom:
            stems = [{str(symbol).partition("[")[0] for symbol in symbols_in(*leaves(a))} for a in box.arguments]
            if all(len(stem) == 1 for stem in stems) and len(stems) == len(box.dom):
                return [stem.pop() for stem in stems]
    return None


def input_names(diagram: Diagram, otherwise: str) -> list[str]:
    """What the author, or else a family, calls the inputs."""
    if written := _written_names(diagram):
        return written
    dom = diagram.dom
    program = lower(diagram)
    called = {
        arg: formal.name.partition("[")[0]
        for statement in reversed(program.statements)
        if isinstance(statement, Draw)
        for arg, formal in zip(statement.args, statement.law.inputs)
    }
    numbered = [otherwise if len(dom) == 1 else f"{otherwise}{i + 1}" for i in range(len(dom))]
    return [called.get(leaves(value)[0], name) for value, name in zip(program.inputs, numbered)]


def observation_of(cod: Sequence[Type]) -> tuple[list[str], list[Type]]:
    """Names and types for arguments that take a model's outputs."""
    return ["y"] if len(cod) == 1 else [f"y{i + 1}" for i in range(len(cod))], list(map(writable, cod))


def candidate_rule(prior: Diagram, model: Diagram, like: Diagram | None = None) -> Rule:
    """`like` is another rule for the pair, whose names for the arguments are taken."""
    joint = make.keeping(prior, model)
    seen_names, seen_types = observation_of(joint.cod[len(prior.cod) :])
    wanted = (like and _written_names(like)) or [*input_names(prior, "p"), *seen_names]
    names = distinct_names(wanted, {param.name for param in lower(joint).params})
    types = [*joint.dom, *seen_types]
    arguments = tuple(map(coordinates, types, names))
    old, seen = arguments[: len(joint.dom)], arguments[len(joint.dom) :]
    observed = lower(joint, old)
    matrices = [isinstance(type, PosDef) for type in joint.dom]
    if any(matrices):
        # The update of a covariance is often linear in its inverse.
        with suppress(Declined), new_ring():
            builder, inverses = Builder(), fresh_inputs(joint.dom)
            outputs = builder.inline(lower(prior), list(map(_inverted, inverses, matrices)))
            found = find_rule(observed, builder.finish(inverses, outputs), seen, linear=True)
            return Rule(names, types, arguments, found, matrices)
    with new_ring():
        return Rule(names, types, arguments, find_rule(observed, lower(prior), seen), [False] * len(old))


def _inverted(value: Value, wanted: bool) -> Value:
    return inverse(tuple(tuple(leaves(row)) for row in value)) if wanted and isinstance(value, tuple) else value
