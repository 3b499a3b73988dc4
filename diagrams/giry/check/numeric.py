"""The numeric method."""

from giry.check.goals import Goal
from giry.check.verdicts import Outcome
from giry.core.errors import NotApplicable


def decide(goal: Goal) -> Outcome:
    raise NotApplicable
