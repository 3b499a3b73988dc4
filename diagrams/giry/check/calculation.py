"""Rules between the concrete parts of diagrams that also hold abstract boxes. The engines prove them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from giry.check.goals import comparison
from giry.check.methods import decide_goal
from giry.check.verdicts import Verdict
from giry.core.claims import equation
from giry.core.errors import GiryError
from giry.core.limits import seconds_left, time_budget
from giry.core.program import Program, Rescale
from giry.core.types import Type
from giry.structure.normal import Factor, Form, pieces, standalone
from giry.structure.proofs import Rule
from giry.structure.vocabulary import is_abstract

_PAIRS = 12

_Part = tuple[tuple[Type, ...], Form]


def excludes_cases(*programs: Program) -> bool:
    """Whether a verdict on these programs may leave out inputs, params or models at which something has mass 0."""
    return any(
        isinstance(s, Rescale) and s.cause != "proportional" and bool(s.args or s.body.params or s.body.abstract)
        for program in programs
        for inner in program.walk()
        for s in inner.statements
    )


def calculated_rules(goal: Rule, facts: Sequence[Rule]) -> list[Rule]:
    left, right = (list(_concrete_parts(side, goal.dom)) for side in (goal.left, goal.right))
    known = [part for rule in facts for side in (rule.left, rule.right) for part in _concrete_parts(side, rule.dom)]
    left, right = [part for part in left if part not in right], [part for part in right if part not in left]
    wires = [(part, (part[0], Form(part[1].arity, (), tuple(range(part[1].arity))))) for part in left + right]
    pairs = [
        (dom, first, second)
        for (dom, first), (other_dom, second) in dict.fromkeys(
            [*product(left, right), *wires, *product(left + right, known)]
        )
        if dom == other_dom and len(first.outputs) == len(second.outputs) and first != second
    ]
    return [Rule("calculation", *pair) for pair in pairs[:_PAIRS] if _is_proved(*pair)]


def _is_proved(dom: tuple[Type, ...], first: Form, second: Form) -> bool:
    try:
        with time_budget(seconds_left() / 4):
            goal = comparison(equation(first.diagram(dom), second.diagram(dom)))
            return not excludes_cases(goal.left, goal.right) and decide_goal(goal, "proof").verdict == Verdict.PROVED
    except GiryError:
        return False


def _concrete_parts(form: Form, dom: Sequence[Type]) -> Iterator[_Part]:
    """Each layer of concrete boxes between abstract ones, and each connected piece of a layer."""
    depth, layers = [0] * form.arity, dict[int, list[Factor]]()
    for factor in form.factors:
        op, level = factor.box.op, max([depth[v] for v in factor.inputs], default=0)
        if op.abstract or any(map(is_abstract, op.dom + op.cod)):
            level += 1
        else:
            layers.setdefault(level, []).append(factor)
        depth += [level] * len(factor.outputs)
    types = form.types(dom)
    for layer in layers.values():
        fed = set(range(form.width)).difference(v for factor in layer for v in factor.outputs)
        for part in [layer, *pieces(layer, fed)][:_PAIRS]:
            inside, made = set(part), {v for factor in part for v in factor.outputs}
            inputs = sorted({v for factor in part for v in factor.inputs} - made)
            read = [*(v for factor in form.factors if factor not in inside for v in factor.inputs), *form.outputs]
            yield (
                tuple(types[v] for v in inputs),
                standalone(part, inputs, [v for v in dict.fromkeys(read) if v in made]),
            )
