"""The mass of a measure with no params, and the moments and probabilities of its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count

from flint import arb, fmpq

from giry.core.errors import Declined
from giry.core.expr import Expr, sqrt, symbols_in
from giry.core.limits import tick
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.ranges import is_numeric
from giry.core.types import Type, item_types
from giry.core.values import Value, leaves
from giry.semantics.query import Marginal, Moment, Query
from giry.semantics.symbolic.algebra.balls import Point, as_float, exact_at, sign_at
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.points import points
from giry.semantics.symbolic.algebra.reading import constant
from giry.semantics.symbolic.algebra.ring import Atom, Rat
from giry.semantics.symbolic.algebra.signs import ZERO, Constraint, of_number
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.comparing import ball_of_sum
from giry.semantics.symbolic.forms import Part
from giry.semantics.symbolic.measure.densities import Chart, Place
from giry.semantics.symbolic.measure.elimination import eliminate_hidden
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run

_MOST_PROBABILITIES = 20_000


def are_gaussian(pieces: Sequence[Piece]) -> bool:
    """Whether each is a normal kernel on its region, so that the error function may give its numbers."""
    return all(x.dense and len(p.weight.log.polynomial_in(x) or ()) == 3 for p in pieces for x in p.variables)


def masses(pieces: Sequence[Piece]) -> list[Term] | None:
    """Terms whose sum is the total mass, or None if that is infinite."""
    totals = eliminate_hidden([replace(piece, values={}) for piece in pieces], are_gaussian(pieces))
    if any(piece.infinite and next(points(piece.facts), None) is not None for piece in totals):
        return None
    if any(piece.infinite or piece.facts.constraints for piece in totals):
        raise Declined("A closed form was found, but not shown to be finite.")
    return [piece.weight for piece in totals]


def _power_of(pieces: Sequence[Piece], power: int, split: bool = False) -> list[Term] | None:
    """The integral of a power of the only value. With `split`, each sign by itself, so that it converges absolutely."""

    def weighted(sign: int, piece: Piece) -> list[Piece]:
        value = piece.values[0]
        if not value.factor or (split and piece.facts.sign(value.factor) != sign):
            return []
        factor = value * value if power == 2 else value if sign > 0 else -value
        # Over one variable, a kernel diverges just when the absolute value does.
        is_trusted = split or power == 2 or len(piece.variables) == 1
        return [replace(piece, weight=piece.weight * factor, positive=piece.positive and is_trusted)]

    sides = [
        masses(flat(found for piece in pieces for found in piece.cases(partial(weighted, sign))))
        for sign in ((1, -1) if split else (1,))
    ]
    return None if None in sides else [*(sides[0] or []), *(-term for side in sides[1:] for term in side or [])]


def _only(pieces: Sequence[Piece], positions: Sequence[int]) -> list[Piece]:
    return [replace(piece, values={i: piece.values[at] for i, at in enumerate(positions)}) for piece in pieces]


def _mean_and_sd(pieces: Sequence[Piece], mass: Sequence[Term]) -> tuple[Moment, Moment]:
    squares = _power_of(pieces, 2)
    if squares is None:
        with suppress(Declined):
            pieces = eliminate_hidden(pieces)
    firsts = _power_of(pieces, 1, split=squares is None and any(len(piece.variables) > 1 for piece in pieces))
    if firsts is None:
        return None, None

    def mean(terms: Sequence[Term] = firsts) -> arb:
        return ball_of_sum(terms, {}) / ball_of_sum(mass, {})

    def sd() -> arb:
        return (mean(squares or []) - mean() * mean()).nonnegative_part().sqrt()

    return as_float(mean), None if squares is None else as_float(sd)


def _known_moments(parts: Sequence[Part]) -> dict[int, tuple[Moment, Moment]]:
    """Those that the entries of the families give, by the position of the output's leaf."""
    found: dict[Expr, tuple[Moment, Moment]] = {}
    for family, _, arguments, point in parts[0].draws if len(parts) == 1 else ():
        if family.moments and not symbols_in(*leaves(arguments)):
            for leaf, (mean, variance) in zip(leaves(point), family.moments(*arguments)):
                found[leaf] = float_of(mean), float_of(sqrt(variance))
    return {i: found[leaf] for i, leaf in enumerate(leaves(parts[0].outputs)) if leaf in found} if found else {}


def constant_of(expr: Expr) -> Term:
    return Run().reader(Piece(Facts(), Term.of(1))).term(expr)


def float_of(expr: Expr) -> float:
    return as_float(partial(constant_of(expr).ball, {}))


def _probabilities(pieces: Sequence[Piece], values: Sequence[Value], mass: Sequence[Term]) -> dict[str, float]:
    chart = Chart(["y"] * len(leaves(values[0])))
    placed = [(piece, chart.place(piece)) for piece in chart.express(pieces, are_gaussian(pieces))]

    def probability(points: Sequence[tuple[Piece, Point | None]]) -> arb:
        return sum((p.weight.ball(point) for p, point in points if point is not None), arb(0)) / ball_of_sum(mass, {})

    table = {}
    for value in values:
        outputs = [constant(leaf) for leaf in leaves(value)]
        found = [(piece, _point_at(piece, place, outputs)) for piece, place in placed]
        table[show(value).strip('"')] = as_float(partial(probability, found))
    return table


def _point_at(piece: Piece, place: Place, outputs: Sequence[Rat]) -> Point | None:
    """The coordinates at which the piece has these outputs, if it has mass there."""
    tick()
    point: dict[Atom, fmpq] = {}
    for value, x, wanted in zip(*place, outputs):
        if x:
            offset, slope = (exact_at(part, point) for part in value.polynomial_in(x) or ())
            if (step := ((wanted - offset) / slope).rational) is None or x.dense:
                raise Declined("The algebra cannot list the probabilities of this wire.")
            point[x] = step
    conditions = [
        *(Constraint(value - wanted, ZERO) for value, wanted in zip(place.values, outputs)),
        *piece.facts.constraints,
    ]
    for value, allowed in conditions:
        if any(step.q != 1 for step in point.values()) or not of_number(_sure_sign(value, point)) & allowed:
            return None
    return point


def _sure_sign(value: Rat, point: Point) -> int:
    if (sign := sign_at(value, point)) is None:
        raise Declined("The algebra cannot list the probabilities of this wire.")
    return sign


def marginals(
    query: Query, pieces: Sequence[Piece], mass: Sequence[Term], parts: Sequence[Part]
) -> tuple[Marginal, ...]:
    """`parts` are the closed form, if there is one."""
    known, positions, seen = _known_moments(parts), count(), list[int]()

    def moments(type: Type) -> tuple[Moment, Moment]:
        if (items := item_types(type)) is not None:
            means, sds = zip(*map(moments, items))
            return means, sds
        seen.append(next(positions))
        if not is_numeric(type):
            return None, None
        return known.get(seen[-1]) or _mean_and_sd(_only(pieces, seen[-1:]), mass)

    found = []
    for type, name in zip(query.cod, query.names):
        seen.clear()
        mean, sd = moments(type)
        values = list_values(type, _MOST_PROBABILITIES)
        table = _probabilities(_only(pieces, seen), values, mass) if values else None
        found.append(Marginal(name, mean, sd, table))
    return tuple(found)
