"""Assumptions that cannot hold: they equate concrete diagrams that differ, or leave an update no mass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from giry.check.abstract import QUICK, Prover, normalising_frames
from giry.check.goals import comparison
from giry.check.methods import decide_goal
from giry.check.theory import Theory, as_rule
from giry.check.verdicts import Verdict
from giry.core import combinators as make
from giry.core.boxes import Abstract, distinct_boxes, weighing
from giry.core.claims import Assertion, Claim, Deterministic, Equal, Equation, equation
from giry.core.diagram import Wire
from giry.core.errors import GiryError, ZeroMass
from giry.core.expr import ZERO
from giry.core.limits import OutOfTime, time_budget
from giry.core.program import Kind
from giry.core.types import BIT
from giry.structure.normal import Form
from giry.structure.proofs import Proof, Rule, replay
from giry.structure.search import Exploration
from giry.structure.vocabulary import Vocabulary, is_abstract

_SECONDS = 3.0
_COMPARED = 6


def require_consistent(assumptions: Sequence[Assertion]) -> None:
    """Raise a located error if the assumptions are shown to contradict each other."""
    equations = [step for assumption in assumptions for step in assumption.claim.equations]
    boxes = distinct_boxes(*(side for step in equations for side in (step.left, step.right)))
    # If all is abstract, the model in which each type has one value meets every assumption.
    if all(
        isinstance(box, Abstract) and all(map(is_abstract, box.dom + box.cod))
        for box in boxes
        if not isinstance(box, Wire)
    ):
        return
    vocabulary = Vocabulary()
    facts = [*assumptions, *(replace(a, claim=claim) for a in assumptions for claim in _consequences(a.claim))]
    with suppress(OutOfTime), time_budget(_SECONDS):
        goals = [as_rule(step, vocabulary) for fact in facts for step in fact.claim.equations]
        rules = Theory(goals[0], facts, False, vocabulary).rules
        for goal in goals:
            _require_one_value(goal, rules, assumptions)


def _consequences(claim: Claim) -> Iterator[Claim]:
    """Equal diagrams have equal totals, and if one is a function, both are."""
    for step in claim.equations:
        sides = (step.left, step.right)
        yield Equal(sides=tuple(make.sequence(side, make.discard(len(step.cod))) for side in sides), reasons=(None,))
        if any(side.kind == Kind.FUNCTION for side in sides):
            yield Deterministic(f=max(sides, key=lambda side: side.kind))


def _require_one_value(goal: Rule, rules: Sequence[Rule], assumptions: Sequence[Assertion]) -> None:
    """All concrete diagrams that the left side rewrites to must be equal."""
    exploration = Exploration(goal.left, goal.dom, rules, goal.right)
    reached = dict.fromkeys([goal.left, *islice(exploration, QUICK // 2)])
    concrete = [form for form in reached if not any(factor.box.op.abstract for factor in form.factors)]
    for other in concrete[1:_COMPARED]:
        if _differ(goal, concrete[0], other):
            paths = [exploration.path(form) for form in (concrete[0], other)]
            for form, path in zip((concrete[0], other), paths):
                replay(Rule("", goal.dom, goal.left, form), Proof(path))
            used = {name for path in paths for step in path for name in step.rule.uses}
            *others, last = [assumption for assumption in assumptions if assumption.name in used]
            names = " and ".join(f"`{assumption.name}`" for assumption in others)
            problem = f"`{last.name}` contradicts {names or 'itself'}"
            raise GiryError(
                f"The assumption {problem}: it follows that two different concrete diagrams are equal.", last.span
            )


def _differ(goal: Rule, first: Form, second: Form) -> bool:
    """Whether they differ for certain. With params, they might agree at some values."""
    used = {v for form in (first, second) for v in (*form.outputs, *(v for f in form.factors for v in f.inputs))}
    if any(is_abstract(type) for v, type in enumerate(goal.dom) if v in used):
        return False
    # An abstract input that nothing reads is taken to have a value.
    dom = [BIT if is_abstract(type) else type for type in goal.dom]
    try:
        both = comparison(equation(first.diagram(dom), second.diagram(dom)))
        return not both.params and decide_goal(both, "proof").verdict == Verdict.REFUTED
    except GiryError:
        return False


def require_mass(claim: Equation, assumptions: Sequence[Assertion]) -> None:
    """Raise if an update in a claim about abstract boxes is shown to have mass 0 always."""
    for frame in normalising_frames(claim)[:_COMPARED]:
        alone = make.single(frame)
        if not frame.abstract and not any(map(is_abstract, frame.dom)):
            emptied = make.sequence(alone, make.discard(len(frame.cod)))
            decide_goal(comparison(equation(emptied, make.discard(frame.dom))), "proof")
            continue
        mass = make.sequence(frame.body, make.discard(len(frame.cod)))
        nothing = make.sequence(make.discard(frame.dom), make.single(weighing(ZERO)))
        if Prover(equation(mass, nothing), assumptions).quickly():
            raise ZeroMass(
                f"This {frame.label} is undefined in every model: its mass, or probability, is always 0.", frame.span
            )
