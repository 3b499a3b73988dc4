"""Deciding claims: the order of the methods, and how their answers combine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from giry.check.abstract import Prover, is_about_abstract
from giry.check.calculation import excludes_cases
from giry.check.consistency import require_mass
from giry.check.convergence import is_shown_to_converge, may_diverge
from giry.check.goals import comparison
from giry.check.methods import decide_goal
from giry.check.obligations import if_well_defined, may_be_undefined
from giry.check.verdicts import Outcome, Verdict
from giry.core.claims import Assertion, Claim, Conjugate, Equal, Equation, Not, Sufficient
from giry.core.diagram import Op
from giry.core.errors import GiryError
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, seconds_left, time_budget
from giry.structure.lowering import lower

T = TypeVar("T")

_OPPOSITE = {Verdict.PROVED: Verdict.REFUTED, Verdict.REFUTED: Verdict.PROVED}
_WHERE_DEFINED = "It is not checked that every density is finite, nor that every conditioning is defined."
_MAY_DIVERGE = "The sides are equal if they exist, but an integral in them is not shown to converge."
_OUT_OF_TIME = Outcome(Verdict.UNKNOWN, "none", "The time ran out; `--timeout` gives more.")


def _within(share: float, attempt: Callable[[], T | None]) -> T | None:
    """What the attempt gives in this share of the time that is left."""
    with suppress(OutOfTime), time_budget(share * seconds_left()):
        return attempt()
    return None


@dataclass
class Checker:
    """Decides the checks of one file. `unproved` holds the boxes whose total of 1 has been declared but not proved."""

    assertions: Sequence[Assertion]
    method: str = "auto"
    timeout: float = DEFAULT_SECONDS
    unproved: frozenset[Op] = frozenset()
    outcomes: dict[Assertion, Outcome] = field(default_factory=dict)
    _lemmas: dict[Assertion, bool] = field(default_factory=dict)

    def decide(self, check: Assertion) -> Outcome:
        if check not in self.outcomes:
            earlier = self.assertions[: self.assertions.index(check)]
            # Lemmas have time of their own.
            for step in _positive(check.claim).equations:
                for fact in _allowed(step, earlier):
                    if fact not in self._lemmas:
                        self._lemmas[fact] = fact.assumed or self._is_lemma(fact)
            with time_budget(self.timeout):
                self.outcomes[check] = self.decide_claim(check.claim, earlier)
        return self.outcomes[check]

    def _is_lemma(self, check: Assertion) -> bool:
        claim = check.claim
        if not claim.equations or (isinstance(claim, Equal) and claim.within):
            return False
        try:
            outcome = self.decide(check)
            # Rewriting keeps track of the cases that a lemma leaves out only if it proved the lemma itself.
            is_tracked = set(outcome.method.split(", ")) <= {"structure", "rewriting"}
            return outcome.verdict == Verdict.PROVED and (
                is_tracked or not excludes_cases(*map(lower, claim.diagrams()))
            )
        except GiryError:
            return False  # It is reported when the check itself is asked for.

    def decide_claim(self, claim: Claim, earlier: Sequence[Assertion]) -> Outcome:
        if isinstance(claim, Not):
            return _negated(self.decide_claim(claim.claim, earlier))
        if not claim.equations:
            assert isinstance(claim, Conjugate | Sufficient)
            return self._decide_existence(claim, earlier)
        steps = []
        for done, equation in enumerate(claim.equations):
            # A hard step leaves time for the others.
            with time_budget(seconds_left() * (1 if done == len(claim.equations) - 1 else 0.6)):
                steps.append(self.decide_equation(equation, earlier, claim))
        return steps[0] if len(steps) == 1 else _combined(claim, steps)

    def _decide_existence(self, claim: Conjugate | Sufficient, earlier: Sequence[Assertion]) -> Outcome:
        box = next(filter(None, (diagram.abstract for diagram in claim.diagrams())), None)
        if box is None:
            return _within(1, lambda: decide_goal(claim, self.method)) or _OUT_OF_TIME
        for other in earlier:
            if isinstance(claim, Conjugate) and isinstance(other.claim, Conjugate) and other.claim.h:
                with suppress(GiryError):
                    if (
                        outcome := self.decide_claim(replace(claim, h=other.claim.h), earlier)
                    ).verdict == Verdict.PROVED:
                        return replace(outcome, detail=f"The update rule is that of {other.name}. {outcome.detail}")
        return Outcome(Verdict.UNKNOWN, "none", f"This needs densities, but `{box.name}` is abstract.")

    def decide_equation(self, equation: Equation, earlier: Sequence[Assertion], claim: Claim | None = None) -> Outcome:
        prover = Prover(
            equation, [fact for fact in _allowed(equation, earlier) if fact.assumed or self._lemmas.get(fact)]
        )
        decide = self._decide_abstract if is_about_abstract(equation) else self._decide_concrete
        outcome = _within(1, lambda: decide(prover, earlier, claim)) or _OUT_OF_TIME
        # A lemma stands for the assumptions behind it.
        taken = [fact for fact in prover.facts if fact.name in outcome.uses]
        behind = {name for fact in taken for name in ([fact.name] if fact.assumed else self.outcomes[fact].uses)}
        return replace(outcome, uses=tuple(fact.name for fact in earlier if fact.name in behind))

    def _decide_concrete(self, prover: Prover, _: Sequence[Assertion], claim: Claim | None) -> Outcome:
        equation = prover.equation
        if self.method != "auto":
            return decide_goal(comparison(equation, claim), self.method)
        outcome = self._decide_if_convergent(prover, claim)
        if outcome.verdict != Verdict.PROVED or not may_diverge(equation):
            return outcome
        by_engines = outcome.derivation is None
        if _within(0.6, lambda: is_shown_to_converge(equation, by_engines)):
            return outcome
        tried = None if by_engines else _within(0.9, lambda: decide_goal(comparison(equation, claim)))
        if tried and tried.verdict != Verdict.UNKNOWN:
            return tried
        return Outcome(Verdict.UNKNOWN, outcome.method, _MAY_DIVERGE)

    def _decide_if_convergent(self, prover: Prover, claim: Claim | None) -> Outcome:
        equation = prover.equation
        if (proof := _within(0.3, prover.by_axioms)) and not may_be_undefined(equation, self.unproved):
            return proof
        outcome = _within(0.9, lambda: decide_goal(comparison(equation, claim))) or _OUT_OF_TIME
        # The axioms do not see rows that only one side defines, which is what that advice is about.
        if outcome.verdict in _OPPOSITE or "almost surely" in outcome.detail:
            return outcome
        proof = _within(0.5, prover.quickly)
        confirmed = proof and _within(1, lambda: if_well_defined(proof, equation, self.unproved))
        if not confirmed or confirmed.verdict not in _OPPOSITE:
            return outcome
        is_unchecked = outcome.verdict == Verdict.UNKNOWN and may_be_undefined(equation, ())
        if confirmed.verdict == Verdict.PROVED and is_unchecked:
            return replace(confirmed, detail=f"{confirmed.detail} {_WHERE_DEFINED}")
        return confirmed

    def _decide_abstract(self, prover: Prover, earlier: Sequence[Assertion], claim: Claim | None) -> Outcome:
        """Short searches for a proof and for a counter-model come before long ones."""
        equation, assumptions = prover.equation, [assertion for assertion in earlier if assertion.assumed]
        _within(0.2, lambda: require_mass(equation, assumptions))

        def vetted(proof: Outcome | None) -> Outcome | None:
            return proof and if_well_defined(proof, equation, self.unproved)

        proof = vetted(_within(0.8, prover.by_axioms) or _within(0.4, prover.quickly))
        if proof and proof.verdict != Verdict.UNKNOWN:
            return proof
        from giry.check.models.search import Search

        premises = [step for assumption in assumptions for step in assumption.claim.equations]
        models = Search(equation, premises, claim.within if isinstance(claim, Equal) else None)
        if refutation := _within(0.4, models.quickly):
            return refutation
        proof = proof or vetted(_within(0.5, prover.thoroughly))
        if proof and proof.verdict != Verdict.UNKNOWN:
            return proof
        if refutation := _within(0.9, models.thoroughly):
            return refutation
        return models.summary(proof.detail if proof else _why_no_proof(equation, assumptions))


def _why_no_proof(equation: Equation, assumptions: Sequence[Assertion]) -> str:
    if equation.by is not None and (proof := _within(0.5, Prover(equation, assumptions).quickly)):
        return f"No proof was found by {', '.join(equation.by)} alone, but there is one by {', '.join(proof.uses)}."
    return "No proof was found; a chain of smaller steps may help."


def _positive(claim: Claim) -> Claim:
    while isinstance(claim, Not):
        claim = claim.claim
    return claim


def _allowed(equation: Equation, earlier: Sequence[Assertion]) -> Sequence[Assertion]:
    """The engines need no lemmas, so a concrete equation gets only those that it names."""
    if equation.by is None:
        return earlier if is_about_abstract(equation) else ()
    return [fact for fact in earlier if fact.name in equation.by]


def _negated(outcome: Outcome) -> Outcome:
    if outcome.verdict == Verdict.REFUTED and outcome.method == "grid":
        detail = "The claim fails on the grid, but that rests on an error estimate and proves nothing."
        return replace(outcome, verdict=Verdict.UNKNOWN, detail=detail, steps=())
    detail = f"The claim under `not` is {outcome.verdict}. {outcome.detail}".strip()
    return replace(outcome, verdict=_OPPOSITE.get(outcome.verdict, Verdict.UNKNOWN), detail=detail, steps=())


def _combined(claim: Claim, steps: Sequence[Outcome]) -> Outcome:
    worst = max(steps, key=lambda step: list(Verdict).index(step.verdict))
    uses = tuple(dict.fromkeys(name for step in steps for name in step.uses)) if worst.verdict == Verdict.PROVED else ()
    if isinstance(claim, Conjugate):
        if steps[0].verdict == Verdict.REFUTED:
            return replace(steps[0], detail=f"The update rule is not deterministic. {steps[0].detail}")
        return replace(steps[-1] if worst.verdict == steps[-1].verdict else worst, uses=uses)
    if worst.verdict == Verdict.PROVED:
        method = ", ".join(dict.fromkeys(step.method for step in steps))
        return Outcome(Verdict.PROVED, method, f"All {len(steps)} steps hold.", uses=uses, steps=tuple(steps))
    first = next(step for step in steps if step.verdict != Verdict.PROVED)
    places = [f"Step {steps.index(step) + 1} of {len(steps)} is {step.verdict}." for step in (first, worst)]
    detail = " ".join([*dict.fromkeys(places), worst.detail]).strip()
    return replace(worst, detail=detail, uses=(), derivation=None, steps=tuple(steps))
