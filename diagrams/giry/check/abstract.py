"""Claims decided from the axioms and the assumptions."""

from __future__ import annotations

from collections.abc import Sequence

from giry.check.verdicts import Outcome
from giry.core.claims import Assertion, Equation
from giry.core.errors import NotApplicable


def prove(equation: Equation, facts: Sequence[Assertion]) -> Outcome:
    """A proof from the axioms and these assumptions and proved checks. `uses` names the facts that it took."""
    raise NotApplicable


def search_models(equation: Equation, assumptions: Sequence[Assertion]) -> Outcome:
    """`refuted` by a finite model of the assumptions, or `tested` in so many of them."""
    raise NotApplicable


def require_consistent(assumptions: Sequence[Assertion]) -> None:
    """Raise a located error if the assumptions are shown to contradict each other."""
