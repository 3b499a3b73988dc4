"""The mass of a measure with no params, and the moments and probabilities of its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flint import arb

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.core.membership import count_values, list_values
from giry.core.printing import show
from giry.core.ranges import is_numeric
from giry.core.types import Type, item_types
from giry.core.values import Value, leaves
from giry.semantics.query import Marginal, Moment
from giry.semantics.symbolic.algebra.balls import as_float
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.points import points
from giry.semantics.symbolic.algebra.reading import constant
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.comparing import ball_of_sum
from giry.semantics.symbolic.measure.densities import Chart
from giry.semantics.symbolic.measure.elimination import eliminate_hidden
from giry.semantics.symbolic.measure.pieces import Piece, flat

_MOST_PROBABILITIES = 20_000


def masses(pieces: Sequence[Piece]) -> list[Term] | None:
    """Terms whose sum is the total mass, or None if that is infinite."""
    totals = eliminate_hidden([replace(piece, values={}) for piece in pieces])
    if any(piece.infinite and next(points(piece.facts), None) is not None for piece in totals):
        return None
    if any(piece.infinite or piece.facts.constraints for piece in totals):
        raise Declined("A closed form was found, but not shown to be finite.")
    return [piece.weight for piece in totals]


def _power_of(pieces: Sequence[Piece], position: int, power: int, split: bool = False) -> list[Term] | None:
    """The integral of a power of an output. With `split`, each sign by itself, which shows absolute convergence."""

    def weighted(piece: Piece, sign: int) -> list[Piece]:
        value = piece.values[position]
        if not value.factor or (split and piece.facts.sign(value.factor) != sign):
            return []
        factor = value * value if power == 2 else value if sign > 0 else -value
        return [replace(piece, weight=piece.weight * factor, positive=piece.positive and (split or power == 2))]

    sides = [
        masses(flat(found for piece in pieces for found in piece.cases(lambda case, s=sign: weighted(case, s))))
        for sign in ((1, -1) if split else (1,))
    ]
    return None if None in sides else [*(sides[0] or []), *(-term for side in sides[1:] for term in side or [])]


def _mean_and_sd(pieces: Sequence[Piece], position: int, mass: Sequence[Term]) -> tuple[Moment, Moment]:
    squares = _power_of(pieces, position, 2)
    if (firsts := _power_of(pieces, position, 1, split=squares is None)) is None:
        return None, None

    def mean(terms: Sequence[Term] = firsts) -> arb:
        return ball_of_sum(terms, {}) / ball_of_sum(mass, {})

    def sd() -> arb:
        return (mean(squares or []) - mean() * mean()).nonnegative_part().sqrt()

    return as_float(mean), None if squares is None else as_float(sd)


def _probabilities(
    pieces: Sequence[Piece], positions: Sequence[int], type: Type, mass: Sequence[Term]
) -> dict[str, float]:
    values = list_values(type, _MOST_PROBABILITIES)
    if values is None:
        raise Declined(f"The type `{type}` has too many values for the algebra to list.")
    chart, facts = Chart(["y"] * len(positions)), Facts()
    own = chart.express([replace(p, values={i: p.values[at] for i, at in enumerate(positions)}) for p in pieces])
    table = {}
    for value in values:
        tick()
        point = [constant(leaf) for leaf in leaves(value)]
        terms = [term for piece in own if (term := chart.weight_at_point(piece, point, facts))]
        table[show(value).strip('"')] = as_float(lambda own=terms: ball_of_sum(own, {}) / ball_of_sum(mass, {}))
    return table


def marginals(
    pieces: Sequence[Piece],
    mass: Sequence[Term],
    outputs: Sequence[Value],
    cod: Sequence[Type],
    names: Sequence[str | None],
) -> tuple[Marginal, ...]:
    positions = iter(range(len(leaves(tuple(outputs)))))
    seen: list[int] = []

    def moments(type: Type) -> tuple[Moment, Moment]:
        if (items := item_types(type)) is not None:
            means, sds = zip(*map(moments, items))
            return means, sds
        seen.append(next(positions))
        return _mean_and_sd(pieces, seen[-1], mass) if is_numeric(type) else (None, None)

    found = []
    for type, name in zip(cod, names):
        seen.clear()
        mean, sd = moments(type)
        table = None if count_values(type) is None else _probabilities(pieces, seen, type, mass)
        found.append(Marginal(name, mean, sd, table))
    return tuple(found)
