"""Trying methods in turn, each in its share of the time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from giry.core.errors import Declined, NotApplicable
from giry.core.limits import OutOfTime, seconds_left, time_budget

T = TypeVar("T")


def first_answer(shares: Mapping[str, float], attempt: Callable[[str], T]) -> T:
    """The answer of the first method that has one, or else `Declined` with the reason of each.

    A method's share is of the time that is left when it starts.
    """
    reasons = []
    for name, share in shares.items():
        try:
            with time_budget(share * seconds_left()):
                return attempt(name)
        except NotApplicable:
            continue
        except Declined as reason:
            reasons.append(str(reason))
        except OutOfTime:
            reasons.append(f"The {name} method ran out of time; `--timeout` gives it more.")
        except (ArithmeticError, MemoryError, RecursionError, ValueError) as failure:
            # Numerical libraries report singular or oversized work in these ways, and another method may still do.
            reasons.append(f"The {name} method broke down: {str(failure) or type(failure).__name__}.")
    raise Declined(" ".join(dict.fromkeys(reasons)))
