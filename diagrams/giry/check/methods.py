"""The methods for concrete goals, in their order."""

from __future__ import annotations

from importlib import import_module

from giry.check.goals import Goal
from giry.check.verdicts import Outcome, Verdict
from giry.core.attempts import first_answer
from giry.core.claims import Claim
from giry.core.errors import Declined

# Each method with its share of the time that is left. They are imported on use.
_METHODS = {
    "auto": {"exact": 0.8, "algebra": 0.5, "numeric": 1.0},
    "grid": {"numeric": 1.0},
    "proof": {"factorisation": 0.2, "exact": 0.8, "algebra": 1.0},
}


def decide_goal(goal: Goal, method: str = "auto") -> Outcome:
    """The first answer, or else the reason of each method for giving none. `proof` leaves out the numeric method."""

    def attempt(name: str) -> Outcome:
        outcome: Outcome = import_module(f"giry.check.{name}").decide(goal)
        return outcome

    # Numbers cannot show that a rule or a factorisation exists, so no time is kept for them.
    shares = _METHODS["proof" if method == "auto" and isinstance(goal, Claim) else method]
    try:
        return first_answer(shares, attempt)
    except Declined as reasons:
        return Outcome(Verdict.UNKNOWN, "none", str(reasons) or "No method applies to this claim.")
