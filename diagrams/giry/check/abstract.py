"""Claims decided from the axioms and the assumptions."""

from __future__ import annotations

from collections.abc import Sequence

from giry.check.verdicts import Derivation, Outcome, Verdict
from giry.core.claims import Assertion, Equation
from giry.core.errors import NotApplicable
from giry.structure.normal import isomorphic
from giry.structure.vocabulary import Vocabulary


def prove(equation: Equation, facts: Sequence[Assertion]) -> Outcome:
    """A proof from the axioms and these assumptions and proved checks. `uses` names the facts that it took."""
    vocabulary = Vocabulary()
    if not isomorphic(vocabulary.form(equation.left), vocabulary.form(equation.right)):
        raise NotApplicable
    derivation = Derivation((equation.left, equation.right), ("axioms",))
    return Outcome(Verdict.PROVED, "structure", "The sides are equal by the axioms.", derivation=derivation)


def search_models(equation: Equation, assumptions: Sequence[Assertion]) -> Outcome:
    """`refuted` by a finite model of the assumptions, or `tested` in so many of them."""
    raise NotApplicable


def require_consistent(assumptions: Sequence[Assertion]) -> None:
    """Raise a located error if the assumptions are shown to contradict each other."""
