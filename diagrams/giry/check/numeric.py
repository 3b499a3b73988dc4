"""The numeric method: claims are tried at many scales of their inputs, on the discretised semantics."""

from __future__ import annotations

from giry.check.goals import Comparison, Definedness, Goal
from giry.check.verdicts import Outcome
from giry.core.errors import NotApplicable


def decide(goal: Goal) -> Outcome:
    if not isinstance(goal, Comparison | Definedness):
        raise NotApplicable
    programs = [goal.program] if isinstance(goal, Definedness) else [goal.left, goal.right]
    if any(program.abstract for program in programs):
        raise NotApplicable
    import numpy as np

    from giry.check.numeric_points import Trials
    from giry.check.numeric_verdicts import compare, inspect

    with np.errstate(all="ignore"):
        trials = Trials(programs)
        return compare(goal, trials) if isinstance(goal, Comparison) else inspect(trials)
