"""Observing a function of the draws by its density.

What holds almost surely may fail all along one level set: `x · y` is 0 wherever y is, whatever x, and `1 / x` comes
near 0 without getting there. So unless the level is as good as any other, the density is found at every level first.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from giry.core import expr
from giry.core.errors import Declined
from giry.core.ranges import conjuncts
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.reading import Reader
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, ring, variable
from giry.semantics.symbolic.algebra.signs import NON_ZERO, ZERO, Constraint
from giry.semantics.symbolic.measure.elimination import projected
from giry.semantics.symbolic.measure.pieces import Piece, flat, moving, solved_for, solved_for_any, touches

_NO_LIMIT = "The algebra cannot take the limit of the density at an observed value."


class Pinched(Declined):
    """A density is a limit that no sum over the hidden draws sees. No other method can do better."""


def observed(piece: Piece, candidates: Sequence[Atom], gap: Rat) -> list[Piece]:
    """The piece times δ(gap), with one of the candidates integrated out."""
    if any(_shifts(gap, x, piece.facts) for x in gap.variables):
        return solved_for_any(piece, candidates, gap)
    for x in candidates:
        with suppress(Declined):
            level = variable(x.data, dense=True)
            return flat(_at_zero(part, level) for part in solved_for(piece, x, gap - level.rat, level))
    raise Declined(_NO_LIMIT)


def require_no_pinch(weight: expr.Expr, piece: Piece, read: Reader) -> None:
    """Decline a density that is 0 at a point on which both ends of its support close in, as `Uniform(x, 2x)` at 0.

    It grows as the support shrinks, so the draws that come near the point may leave a limit above 0.
    """
    if weight.op != "if" or weight.args[2] is not expr.ZERO or weight.args[1].op != "div":
        return
    ends = [end for end in conjuncts(weight.args[0]) if end.op in ("le", "lt")]
    if len(ends) != 2 or ends[0].args[1] is not ends[1].args[0] or read.is_true(weight.args[0]):
        return
    below, above = (read.value(end.args[1] - end.args[0]) for end in ends)
    if below and above:
        shared = below.numerator / (below / above).numerator
        if moving(piece, shared) and touches(piece.facts, [Constraint(shared, ZERO)], {}):
            raise Pinched("A support shrinks to the observed value, so the density there is a limit that is not found.")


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
