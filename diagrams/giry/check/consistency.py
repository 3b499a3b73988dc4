"""Assumptions that cannot hold: they equate concrete diagrams that differ, or leave an update no mass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from giry.check.abstract import QUICK, Prover, normalising_frames
from giry.check.goals import comparison
from giry.check.linearity import linear_disproof
from giry.check.methods import decide_goal
from giry.check.theory import Theory, as_rule
from giry.check.verdicts import Verdict
from giry.core import combinators as make
from giry.core.boxes import Abstract, Defined, Frame, Loop, distinct_boxes, weighing
from giry.core.claims import Assertion, Claim, Deterministic, Equal, Equation, equation
from giry.core.diagram import Diagram, Wire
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
    if _is_all_abstract([side for assumption in assumptions for side in assumption.claim.diagrams()]):
        return
    vocabulary = Vocabulary()
    facts = [*assumptions, *(replace(a, claim=claim) for a in assumptions for claim in _consequences(a.claim))]
    steps = [(fact.name, step) for fact in facts for step in fact.claim.equations]
    with suppress(OutOfTime), time_budget(_SECONDS):
        rules = Theory(as_rule(steps[0][1], vocabulary), facts, False, vocabulary).rules
        for name, step in steps:
            if used := _clash(as_rule(step, vocabulary), rules):
                raise _contradiction(used, assumptions)
            if (others := linear_disproof(step, assumptions, QUICK // 8)) is not None:
                raise _contradiction([name, *others], assumptions)


def _is_all_abstract(diagrams: Sequence[Diagram]) -> bool:
    """If so, every equation holds and every mass is 1 in the model where each type has one value."""
    boxes = [box for box in distinct_boxes(*diagrams) if not isinstance(box, Wire | Frame | Defined | Loop)]
    types = dict.fromkeys(type for op in (*diagrams, *boxes) for type in op.dom + op.cod)
    return all(isinstance(box, Abstract) for box in boxes) and all(map(is_abstract, types))


def _consequences(claim: Claim) -> Iterator[Claim]:
    """Equal diagrams have equal totals, and if one is a function, both are."""
    for step in claim.equations:
        sides = (step.left, step.right)
        yield Equal(sides=tuple(map(_total, sides)), reasons=(None,))
        if any(side.kind == Kind.FUNCTION for side in sides):
            yield Deterministic(f=max(sides, key=lambda side: side.kind))


def _total(diagram: Diagram) -> Diagram:
    return make.sequence(diagram, make.discard(len(diagram.cod)))


def _contradiction(used: Sequence[str], assumptions: Sequence[Assertion]) -> GiryError:
    *others, last = [assumption for assumption in assumptions if assumption.name in used]
    names = " and ".join(f"`{assumption.name}`" for assumption in others) or "the axioms"
    return GiryError(f"The assumption `{last.name}` contradicts {names}: no boxes can meet them all.", last.span)


def _clash(goal: Rule, rules: Sequence[Rule]) -> Sequence[str]:
    """The facts by which the left side rewrites to two concrete diagrams that differ, if it does."""
    exploration = Exploration(goal.left, goal.dom, rules, goal.right)
    reached = dict.fromkeys([goal.left, *islice(exploration, QUICK // 2)])
    concrete = [form for form in reached if not any(factor.box.op.abstract for factor in form.factors)]
    for other in concrete[1:_COMPARED]:
        if _differ(goal, concrete[0], other):
            proofs = {form: Proof(exploration.path(form)) for form in (concrete[0], other)}
            for form, proof in proofs.items():
                replay(Rule("", goal.dom, goal.left, form), proof)
            return [name for proof in proofs.values() for rule in proof.rules for name in rule.uses]
    return ()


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
    assumed = [side for assumption in assumptions for side in assumption.claim.diagrams()]
    for frame in sorted(normalising_frames(claim), key=lambda frame: frame.size)[:_COMPARED]:
        if not frame.abstract and not any(map(is_abstract, frame.dom)):
            decide_goal(comparison(equation(_total(make.single(frame)), make.discard(frame.dom))), "proof")
        elif not _is_all_abstract([frame.body, *assumed]):
            nothing = make.sequence(make.discard(frame.dom), make.single(weighing(ZERO)))
            if Prover(equation(_total(frame.body), nothing), assumptions).quickly():
                message = f"This {frame.label} is undefined in every model: its mass, or probability, is always 0."
                raise ZeroMass(message, frame.span)
