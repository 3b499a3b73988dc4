"""The methods for concrete goals, in their order."""

from __future__ import annotations

from importlib import import_module

from giry.check.goals import Goal
from giry.check.verdicts import Outcome, Verdict
from giry.core.errors import Declined, NotApplicable
from giry.core.limits import OutOfTime, seconds_left, time_budget

# Each method with its share of the time that is left. They are imported on use.
_METHODS = {
    "auto": {"exact": 0.8, "algebra": 0.5, "numeric": 1.0},
    "grid": {"numeric": 1.0},
    "proof": {"exact": 0.8, "algebra": 1.0},
}


def decide_goal(goal: Goal, method: str = "auto") -> Outcome:
    """The first answer, or else the reason of each method for giving none. `proof` leaves out the numeric method."""
    reasons = []
    for name, share in _METHODS[method].items():
        try:
            with time_budget(share * seconds_left()):
                outcome: Outcome = import_module(f"giry.check.{name}").decide(goal)
                return outcome
        except NotApplicable:
            continue
        except Declined as reason:
            reasons.append(str(reason))
        except OutOfTime:
            reasons.append(f"The {name} method ran out of time; `--timeout` gives it more.")
    return Outcome(Verdict.UNKNOWN, "none", " ".join(dict.fromkeys(reasons)) or "No method applies to this claim.")
