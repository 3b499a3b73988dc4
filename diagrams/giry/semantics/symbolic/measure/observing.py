"""Observing a function of the draws by its density.

What holds almost surely may fail all along one level set: `x · y` is 0 wherever y is, whatever x, and `1 / x` comes
near 0 without getting there. So unless the level is as good as any other, the density is found at every level first.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, ring, variable
from giry.semantics.symbolic.algebra.signs import NON_ZERO, ZERO
from giry.semantics.symbolic.measure.elimination import projected
from giry.semantics.symbolic.measure.pieces import Piece, flat, solved_for, solved_for_any

_NO_LIMIT = "The algebra cannot take the limit of the density at an observed value."


def observed(piece: Piece, candidates: Sequence[Atom], gap: Rat) -> list[Piece]:
    """The piece times δ(gap), with one of the candidates integrated out."""
    if any(_shifts(gap, x, piece.facts) for x in gap.variables):
        return solved_for_any(piece, candidates, gap)
    for x in candidates:
        with suppress(Declined):
            level = variable(x.data, dense=True)
            return flat(_at_zero(part, level) for part in solved_for(piece, x, gap - level.rat, level))
    raise Declined(_NO_LIMIT)


def _shifts(gap: Rat, x: Atom, facts: Facts) -> bool:
    """Whether this is a dense variable that only moves one level set to another."""
    line = gap.polynomial_in(x) or ()
    return x.dense and len(line) == 2 and not line[1].mask & ring().dense and facts.holds(line[1], NON_ZERO)


def _at_zero(piece: Piece, level: Atom) -> list[Piece]:
    """Where nothing lies at level 0, nothing may come near it either."""
    found = solved_for(piece, level, level.rat)
    for region in projected(piece.facts, [x for x in piece.variables if x.dense and x is not level]):
        for start in region.without(level, []):
            for case, is_near in start.cases(partial(_comes_near_zero, region, level)):
                if is_near and not any(part.facts.where(case.constraints) for part in found):
                    raise Declined(_NO_LIMIT)
    return found


def _comes_near_zero(region: Facts, level: Atom, facts: Facts) -> bool:
    own = (constraint for constraint in region.constraints if constraint.value.has(level))
    return all(facts.holds(substitute(value, {level: rat(0)}, facts), signs | ZERO) for value, signs in own)
