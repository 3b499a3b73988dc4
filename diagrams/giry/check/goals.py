"""What a method is asked to decide about concrete diagrams.

A method is a module with `decide(goal) -> Outcome`. It raises `Declined` with its reason if it cannot answer,
`NotApplicable` if the goal is not of its sort, and `ZeroMass` if an update has mass 0 for all inputs and params.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from giry.core.boxes import Defined, distinct_boxes
from giry.core.claims import Claim, Conjugate, Equal, Equation, Sufficient
from giry.core.expr import Symbol
from giry.core.membership import same_type
from giry.core.program import Program
from giry.core.types import Type
from giry.core.values import Value
from giry.structure.lowering import fresh_inputs, lower


@dataclass(frozen=True, eq=False)
class Comparison:
    """Do two programs, which share their inputs, give the same measure for all inputs and params?

    A `Require` that fails with positive probability on either side refutes this. Inputs and params at which a
    `Rescale` meets mass 0 don't count, unless its cause is dagger or conditional and the other side is defined: then
    the verdict is at best unknown. `claim` is where this came from, for methods that can use its parts.
    """

    left: Program
    right: Program
    cod: tuple[Type, ...]
    within: Fraction | None = None
    claim: Claim | None = None

    @cached_property
    def params(self) -> list[Symbol]:
        return sorted({*self.left.params, *self.right.params}, key=lambda param: param.serial)


@dataclass(frozen=True, eq=False)
class Definedness:
    """For all inputs and params, does each `Require` hold almost surely, and is each `proportional` mass in (0, ∞)?"""

    program: Program


Goal = Comparison | Definedness | Sufficient | Conjugate
"""A `Conjugate` is a goal only when it has no h. With one, it is the `claim` of a comparison."""


def comparison(equation: Equation, claim: Claim | None = None) -> Comparison:
    inputs = _named_inputs(equation)
    within = claim.within if isinstance(claim, Equal) else None
    return Comparison(lower(equation.left, inputs), lower(equation.right, inputs), equation.cod, within, claim)


def _named_inputs(equation: Equation) -> tuple[Value, ...]:
    """Inputs under the names that some box in the claim has for them, so that a witness uses the author's words."""
    dom = equation.left.dom
    if arguments := equation.left.arguments or equation.right.arguments:
        return arguments
    for box in distinct_boxes(equation.right, equation.left, opened=False) if dom else ():
        if isinstance(box, Defined) and len(box.arguments) >= len(dom) and all(map(same_type, box.dom, dom)):
            return box.arguments[: len(dom)]
    return fresh_inputs(dom)
