"""Proofs as objects, and the checker that replays them. It trusts the normal form, and nothing of the search.

A step names a rule and a context: a form with a hole. It is valid if one side of the rule, put in the hole, gives
the form before, and the other side the form after. So a step cannot see a rule's inner wires, or close a cycle.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from giry.core.membership import contains
from giry.core.types import Type
from giry.structure.normal import Factor, Form, Variables, applied, isomorphic, normalised, renamed, without_unread


@dataclass(frozen=True, eq=False)
class Rule:
    """An equation between forms with these inputs. `uses` names the facts that it rests on.

    A rule that is not `reversible` may only give its left side for its right.
    """

    name: str
    dom: tuple[Type, ...]
    left: Form
    right: Form
    uses: tuple[str, ...] = ()
    reversible: bool = True


class Context(NamedTuple):
    """The factors `before` run, then a hole that reads `inputs` and makes `results`, then those `after`.

    Variables from `fresh` on are unused.
    """

    arity: int
    before: Sequence[Factor]
    inputs: Variables
    results: Variables
    after: Sequence[Factor]
    outputs: Variables
    fresh: int

    def around(self, side: Form) -> tuple[list[Factor], list[int]]:
        """The factors and outputs with this in the hole."""
        inside, results = applied(side, self.inputs, self.fresh)
        names = list(range(self.fresh))
        for result, variable in zip(self.results, results, strict=True):
            names[result] = variable
        return [*self.before, *inside, *renamed(self.after, names)], [names[v] for v in self.outputs]

    def filled(self, side: Form) -> Form:
        return normalised(self.arity, *self.around(side))


class Step(NamedTuple):
    """`forward` says that the rule's left side gives way to its right."""

    rule: Rule
    forward: bool
    context: Context

    @property
    def sides(self) -> tuple[Form, Form]:
        return (self.rule.left, self.rule.right) if self.forward else (self.rule.right, self.rule.left)


class InvalidProof(AssertionError):
    """The search gave a proof that does not replay. This is a fault in Giry."""


class Proof(NamedTuple):
    """Steps from each side of an equation to one form."""

    from_left: Sequence[Step] = ()
    from_right: Sequence[Step] = ()

    @property
    def rules(self) -> list[Rule]:
        """In order from the left side to the right."""
        return [step.rule for step in (*self.from_left, *reversed(self.from_right))]


def replay(goal: Rule, proof: Proof) -> list[Form]:
    """The forms that a proof passes through, from the left side to the right."""
    left, right = _followed(goal.dom, goal.left, proof.from_left), _followed(goal.dom, goal.right, proof.from_right)
    if not isomorphic(left[-1], right.pop()):
        raise InvalidProof("the two halves do not meet")
    return left + right[::-1]


def _followed(dom: Sequence[Type], start: Form, steps: Sequence[Step]) -> list[Form]:
    forms = [start]
    for step in steps:
        (old, new), context = step.sides, step.context
        allowed = (step.forward or step.rule.reversible) and _is_scoped(context) and is_typed(step, dom)
        if not allowed or not isomorphic(context.filled(old), forms[-1]):
            raise InvalidProof(f"a step by {step.rule.name} does not apply")
        forms.append(context.filled(new))
    return forms


def _is_scoped(context: Context) -> bool:
    """Whether each variable is made once, before it is read."""
    made = set(range(context.arity))
    parts = [
        *(factor[1:] for factor in context.before),
        (context.inputs, context.results),
        *(factor[1:] for factor in context.after),
        (context.outputs, ()),
    ]
    for inputs, outputs in parts:
        if not made.issuperset(inputs) or not made.isdisjoint(outputs):
            return False
        made.update(outputs)
    return max(made, default=-1) < context.fresh


def is_typed(step: Step, dom: Sequence[Type]) -> bool:
    """Whether the hole's inputs lie in the rule's types, as shown by the boxes that make them or must read them."""
    context = step.context
    known: dict[int, list[Type]] = {v: [dom[v]] if v < context.arity else [] for v in context.inputs}
    for factor in context.before:
        for v, type in zip(factor.outputs, factor.box.op.cod):
            known.get(v, []).append(type)

    def fits() -> bool:
        pairs = zip(context.inputs, step.rule.dom, strict=True)
        return all(any(contains(wanted, type) for type in known[v]) for v, wanted in pairs)

    if fits():
        return True
    for factor in without_unread(*context.around(step.sides[0])):
        for v, type in zip(factor.inputs, factor.box.op.dom):
            known.get(v, []).append(type)
    return fits()
