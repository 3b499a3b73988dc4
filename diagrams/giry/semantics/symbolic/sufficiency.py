"""Whether a statistic is sufficient.

It is when any two observations with the same statistic have proportional likelihoods:
f(x, y) · f(x', y') = f(x', y) · f(x, y') for all x and x', and for almost all y and y' on one level set.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from flint import arb, arb_mat

from giry.core.errors import Declined
from giry.core.program import Program
from giry.core.values import leaves
from giry.semantics.symbolic.algebra.balls import Point, ball, sign_of
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import derivative
from giry.semantics.symbolic.algebra.points import points
from giry.semantics.symbolic.algebra.ring import Rat, variable
from giry.semantics.symbolic.algebra.signs import ZERO
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.comparing import differ_at, residue, split_short_range
from giry.semantics.symbolic.measure.densities import Chart, names_of
from giry.semantics.symbolic.measure.pieces import Piece, flat, moving, solved_for_any
from giry.semantics.symbolic.measure.running import Run
from giry.semantics.symbolic.sides import variables_of


class Loss(NamedTuple):
    """Two observations with one statistic, and two inputs that they tell apart differently.

    `densities[i][j]` is that of observation j at input i.
    """

    inputs: Sequence[Sequence[Rat]]
    observations: Sequence[Sequence[Rat]]
    densities: Sequence[Sequence[Sequence[Term]]]
    point: Point


class Sufficiency:
    """`models` are two copies of the model with inputs of their own, which the run has declared."""

    def __init__(self, run: Run, models: Sequence[Program], statistic: Program, cases: Sequence[Facts]) -> None:
        self.run, self.models, self.statistic = run, models, statistic
        self.chart = Chart(names_of(models[0]))
        self.measures = [self.chart.express(flat(run.pieces(model, facts) for facts in cases)) for model in models]
        self.doubtful = False

    def find_loss(self) -> Loss | None:
        """None is a proof."""
        if len({self.chart.place(piece).pattern for piece in self.measures[0]}) > 1:
            raise Declined("The model has both atoms and a density.")
        # Showing it for every pair of observations needs no inverse of the statistic, but can refute nothing.
        with suppress(Declined):
            if all(holds for pair in self._all_pairs(dense=False) for holds in pair.cases(self._is_proportional)):
                return None
        for pair in self._all_pairs(dense=True):
            if loss := next(filter(None, pair.cases(self._loss_at)), None):
                return loss
        if self.doubtful:
            raise Declined("The algebra can neither factor the density through the statistic, nor show that it fails.")
        return None

    def _all_pairs(self, dense: bool) -> Iterator[Piece]:
        """By symmetry it is enough to look where the left side is not 0."""
        return (pair for first, second in product(*self.measures) for pair in self._pairs(first, second, dense))

    def _pairs(self, first: Piece, second: Piece, dense: bool) -> list[Piece]:
        """Values `("y", j, i)` are the observations, and `("t", j, i)` their statistics, which are equal."""
        pairs = [Piece(Facts(), Term.of(1))]
        for j, piece in enumerate((first, second)):
            fresh = {x: variable(x.data, x.integer, x.dense and dense) for x in piece.variables}
            moved = replace(piece, weight=Term.of(1), variables=tuple(fresh.values()))
            parts = moved.substituted({x: new.rat for x, new in fresh.items()})
            pairs = flat(self._joined(pair, part, j) for pair in pairs for part in parts)
        for i in range(sum(key[:2] == ("t", 0) for key in pairs[0].values if isinstance(key, tuple)) if pairs else 0):
            pairs = flat(found for pair in pairs for found in pair.cases(partial(self._on_level_set, i)))
        return pairs

    def _joined(self, pair: Piece, part: Piece, j: int) -> list[Piece]:
        # The first observation stays free, so only the second's dense variables may be solved for.
        own = replace(pair, variables=tuple(x for x in part.variables if x.dense))
        seen = [(("y", j, i), value) for i, value in part.values.items()]
        found = []
        for case in own.with_values(seen).where(part.facts.constraints):
            args = arguments_of(self.statistic, [case.values[key] for key, _ in seen])
            for result in self.run.pieces(self.statistic, case.facts, args):
                if result.variables:
                    raise Declined("A statistic must be a function.")
                found += case.with_values((("t", j, i), t) for i, t in result.values.items()).within([result.facts])
        return found

    def _on_level_set(self, i: int, pair: Piece) -> list[Piece]:
        one, two = (pair.values["t", j, i].value(pair.facts) for j in (0, 1))
        if candidates := moving(pair, two - one):
            parts = solved_for_any(replace(pair, weight=Term.of(1)), candidates, two - one)
            return [part.with_values([(("solved", i), Term.of(one))]) for part in parts]
        return [pair] * pair.facts.holds(two - one, ZERO)

    def _likelihoods(self, pair: Piece) -> tuple[list[tuple[Rat, ...]], list[list[list[Term]]]]:
        facts, positions = pair.facts, range(len(self.chart.names))
        seen = [tuple(pair.values["y", j, i].value(facts) for i in positions) for j in (0, 1)]
        return seen, [[self._density(measure, y, facts) for y in seen] for measure in self.measures]

    def _is_proportional(self, pair: Piece) -> bool:
        gap = residue(*cross_products(self._likelihoods(pair)[1]), pair.facts)
        return gap is not None and not gap.factor

    def _loss_at(self, pair: Piece) -> Loss | None:
        facts, (seen, table) = pair.facts, self._likelihoods(pair)
        left, right = cross_products(table)
        if (gap := residue(left, right, facts)) is not None and not gap.factor:
            return None
        free = [x for y in seen for value in y for x in value.variables]
        for point in points(facts, [*variables_of(self.run), *free]):
            if differ_at(left, right, point) and self._is_regular(pair, seen[0], point):
                inputs = [[self.run.given[x].factor for x in model.input_symbols] for model in self.models]
                return Loss(inputs, seen, table, point)
        split_short_range(gap, facts)
        self.doubtful = True
        return None

    def _density(self, measure: Sequence[Piece], y: Sequence[Rat], facts: Facts) -> list[Term]:
        return [weight for piece in measure if (weight := self.chart.weight_at_point(piece, y, facts))]

    def _is_regular(self, pair: Piece, y: Sequence[Rat], point: Point) -> bool:
        """Whether the statistics that were solved for move freely with y, so that the pair is not in a null set."""
        solved = [t.factor for key, t in pair.values.items() if isinstance(key, tuple) and key[0] == "solved"]
        xs = list(dict.fromkeys(x for value in y for x in value.variables if x.dense))
        slopes = [[derivative(t, x) for x in xs] for t in solved]

        def volume() -> arb:
            jacobian = arb_mat([[ball(slope, point) for slope in row] for row in slopes])
            return (jacobian * jacobian.transpose()).det()

        return not solved or bool(xs and sign_of(volume))


def cross_products(table: Sequence[Sequence[Sequence[Term]]]) -> tuple[list[Term], list[Term]]:
    """The two sides of the equation for sufficiency."""
    (own, crossed), (other_crossed, other_own) = table
    return [a * b for a in own for b in other_own], [a * b for a in crossed for b in other_crossed]


def arguments_of(program: Program, values: Sequence[Term]) -> list[Term]:
    """From a value for each leaf of the inputs, to one for each input symbol."""
    pattern = leaves(program.inputs)
    return [values[pattern.index(symbol)] for symbol in program.input_symbols]
