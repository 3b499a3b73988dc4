"""FLINT cannot be interrupted, so a product of polynomials that would overrun the clock is refused beforehand."""

from __future__ import annotations

from flint import fmpq_mpoly

from giry.core.errors import Declined
from giry.core.limits import tick

TOO_LARGE = "The formulas grow too large for exact algebra."
_MOST_WORK = 30_000_000
_SHORT_NUMBER = 1024  # bits


def times(left: fmpq_mpoly, right: fmpq_mpoly) -> fmpq_mpoly:
    tick()
    if (pairs := len(left) * len(right)) > 16:
        # The longest coefficient is usually at an end or in the middle.
        bits = max(p.coefficient(i).height_bits() for p in (left, right) for i in (0, len(p) // 2, len(p) - 1))
        if pairs * (1 + bits / _SHORT_NUMBER) ** 1.5 > _MOST_WORK:
            raise Declined(TOO_LARGE)
    return left * right
