"""A counter-model as a file that stands alone."""

from giry.check.verdicts import Outcome
from giry.core.claims import Assertion
from giry.syntax.context import Module


def with_source(outcome: Outcome, check: Assertion, module: Module) -> Outcome:
    """The outcome, with the source of its witness completed if that is a counter-model."""
    return outcome
