"""Deciding claims: the order of the methods, and how their answers combine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module

from giry.check import abstract
from giry.check.goals import Definedness, Goal, comparison
from giry.check.verdicts import Outcome, Verdict
from giry.core.boxes import Defined, Primitive, distinct_boxes
from giry.core.claims import Assertion, Claim, Conjugate, Equal, Equation, Not, Sufficient
from giry.core.diagram import Diagram, Op
from giry.core.errors import Declined, GiryError, NotApplicable
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, seconds_left, time_budget
from giry.core.program import Program, Require, Rescale
from giry.structure.lowering import lower

# Each method for concrete goals, with its share of the time that is left. They are imported on use.
_METHODS = {"auto": {"exact": 0.8, "algebra": 0.5, "numeric": 1.0}, "grid": {"numeric": 1.0}}
_OPPOSITE = {Verdict.PROVED: Verdict.REFUTED, Verdict.REFUTED: Verdict.PROVED}

_Attempt = tuple[str, float, Callable[[], Outcome]]


def _first_answer(attempts: Iterable[_Attempt]) -> Outcome:
    reasons = []
    for name, share, attempt in attempts:
        try:
            with time_budget(share * seconds_left()):
                return attempt()
        except NotApplicable:
            continue
        except Declined as reason:
            reasons.append(str(reason))
        except OutOfTime:
            reasons.append(f"The {name} method ran out of time; `--timeout` gives it more.")
    return Outcome(Verdict.UNKNOWN, "none", " ".join(dict.fromkeys(reasons)) or "No method applies to this claim.")


def decide_goal(goal: Goal, method: str = "auto") -> Outcome:
    def attempt(name: str) -> Outcome:
        outcome: Outcome = import_module(f"giry.check.{name}").decide(goal)
        return outcome

    return _first_answer((name, share, partial(attempt, name)) for name, share in _METHODS[method].items())


def has_obligations(program: Program) -> bool:
    """Whether the program could be ill-typed or improper somewhere."""
    return any(
        isinstance(statement, Require) or (isinstance(statement, Rescale) and statement.cause == "proportional")
        for inner in program.walk()
        for statement in inner.statements
    )


@dataclass
class Checker:
    """Decides the checks of one file. `unproved` holds the boxes whose total of 1 has been declared but not proved."""

    assertions: Sequence[Assertion]
    method: str = "auto"
    timeout: float = DEFAULT_SECONDS
    unproved: frozenset[Op] = frozenset()
    outcomes: dict[Assertion, Outcome] = field(default_factory=dict)

    def decide(self, check: Assertion) -> Outcome:
        if check not in self.outcomes:
            earlier = self.assertions[: self.assertions.index(check)]
            if any(diagram.abstract for diagram in check.claim.diagrams()):
                # Earlier checks are lemmas for this one.
                for lemma in earlier:
                    if not lemma.assumed and lemma not in self.outcomes and _can_be_a_fact(lemma.claim):
                        self._decide_lemma(lemma)
            with time_budget(self.timeout):
                self.outcomes[check] = self.decide_claim(check.claim, earlier)
        return self.outcomes[check]

    def _decide_lemma(self, lemma: Assertion) -> None:
        try:
            self.decide(lemma)
        except GiryError:
            return  # It is reported when the lemma itself is asked for.

    def decide_claim(self, claim: Claim, earlier: Sequence[Assertion]) -> Outcome:
        if isinstance(claim, Not):
            return _negated(self.decide_claim(claim.claim, earlier))
        if not claim.equations:
            assert isinstance(claim, Conjugate | Sufficient)
            if (box := next(filter(None, (diagram.abstract for diagram in claim.diagrams())), None)) is not None:
                return Outcome(Verdict.UNKNOWN, "none", f"This needs densities, but `{box.name}` is abstract.")
            return decide_goal(claim, self.method)
        steps = [self.decide_equation(equation, earlier, claim) for equation in claim.equations]
        return steps[0] if len(steps) == 1 else _combined(claim, steps)

    def decide_equation(self, equation: Equation, earlier: Sequence[Assertion], claim: Claim | None = None) -> Outcome:
        if equation.left.abstract or equation.right.abstract:
            return self._decide_abstract(equation, earlier, claim)
        by_axioms = _first_answer(
            [("structure", 0.3, partial(abstract.prove, equation, ()))] if self.method == "auto" else []
        )
        sides = (equation.left, equation.right)
        if by_axioms.verdict == Verdict.PROVED and not self._is_delicate(sides):
            return by_axioms
        outcome = decide_goal(comparison(equation, claim), self.method)
        if by_axioms.verdict == Verdict.PROVED and outcome.verdict in (Verdict.TESTED, Verdict.UNKNOWN):
            with time_budget(self.timeout / 4):
                if (confirmed := self._if_well_defined(by_axioms, sides)).verdict == Verdict.PROVED:
                    return confirmed
        return outcome

    def _decide_abstract(self, equation: Equation, earlier: Sequence[Assertion], claim: Claim | None) -> Outcome:
        assumptions = [assertion for assertion in earlier if assertion.assumed]
        facts = [
            fact
            for fact in earlier
            if (equation.by is None or fact.name in equation.by)
            and _can_be_a_fact(fact.claim)
            and (fact.assumed or (fact in self.outcomes and self.outcomes[fact].verdict == Verdict.PROVED))
        ]
        attempts: list[_Attempt] = [("structure", 0.6, partial(abstract.prove, equation, facts))]
        if not (isinstance(claim, Equal) and claim.within):
            attempts.append(("counter-model", 1.0, partial(abstract.search_models, equation, assumptions)))
        outcome = _first_answer(attempts)
        if outcome.verdict != Verdict.PROVED:
            return outcome
        # A lemma stands for the assumptions behind it.
        behind = {fact.name: (fact.name,) if fact.assumed else self.outcomes[fact].uses for fact in facts}
        used = {name for fact in outcome.uses for name in behind[fact]}
        outcome = replace(outcome, uses=tuple(fact.name for fact in assumptions if fact.name in used))
        return self._if_well_defined(outcome, (equation.left, equation.right))

    def _is_delicate(self, sides: Sequence[Diagram]) -> bool:
        """Whether the sides might be undefined somewhere, which the axioms do not see."""
        return not self.unproved.isdisjoint(distinct_boxes(*sides)) or any(lower(side).partial for side in sides)

    def _if_well_defined(self, proof: Outcome, sides: Sequence[Diagram]) -> Outcome:
        """A proof from the axioms takes every box to be what it is declared to be."""
        boxes = distinct_boxes(*sides)
        if doubtful := [box.label for box in boxes if box in self.unproved]:
            detail = f"This follows from the axioms if `{doubtful[0]}` has total 1, which is not proved."
            return replace(proof, verdict=Verdict.TESTED, detail=detail)
        if any(isinstance(box, Primitive | Defined) for box in boxes):
            for program in filter(has_obligations, map(lower, sides)):
                defined = decide_goal(Definedness(program))
                if defined.verdict == Verdict.REFUTED and not program.abstract:
                    return defined
                if defined.verdict != Verdict.PROVED:
                    detail = (
                        "The sides are equal by the axioms, but it is not proved that their values are all defined."
                    )
                    return Outcome(Verdict.UNKNOWN, proof.method, detail)
        return proof


def _can_be_a_fact(claim: Claim) -> bool:
    return bool(claim.equations) and not (isinstance(claim, Equal) and claim.within)


def _negated(outcome: Outcome) -> Outcome:
    if outcome.verdict == Verdict.REFUTED and outcome.method == "grid":
        detail = "The claim fails on the grid, but that rests on an error estimate and proves nothing."
        return replace(outcome, verdict=Verdict.UNKNOWN, detail=detail, steps=())
    verdict = _OPPOSITE.get(outcome.verdict, Verdict.UNKNOWN)
    return replace(
        outcome,
        verdict=verdict,
        detail=f"The claim under `not` is {outcome.verdict}. {outcome.detail}".strip(),
        steps=(),
    )


def _combined(claim: Claim, steps: Sequence[Outcome]) -> Outcome:
    order = list(Verdict)
    worst = max(steps, key=lambda step: order.index(step.verdict))
    uses = tuple(dict.fromkeys(name for step in steps for name in step.uses))
    if isinstance(claim, Conjugate):
        detail = (
            f"The update rule is not deterministic. {worst.detail}"
            if steps[0].verdict == Verdict.REFUTED
            else worst.detail
        )
        return replace(
            steps[-1] if worst.verdict == steps[-1].verdict != Verdict.REFUTED else worst, detail=detail, uses=uses
        )
    if worst.verdict == Verdict.PROVED:
        method = ", ".join(dict.fromkeys(step.method for step in steps))
        return Outcome(Verdict.PROVED, method, f"All {len(steps)} steps hold.", uses=uses, steps=tuple(steps))
    detail = f"Step {steps.index(worst) + 1} of {len(steps)} is {worst.verdict}. {worst.detail}"
    return replace(worst, detail=detail.strip(), uses=(), derivation=None, steps=tuple(steps))
