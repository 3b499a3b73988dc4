"""Whether two programs give the same measure, and where they do not."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from flint import arb

from giry.core.errors import Declined
from giry.core.expr import Expr, fold, rebuild
from giry.core.program import INVERSIONS, Let, Program
from giry.core.values import leaves
from giry.semantics.symbolic.algebra.balls import Point, ball, sign_at, sign_of
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import constant_part, linear_parts
from giry.semantics.symbolic.algebra.points import is_smooth_at, points
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, polynomial, ring
from giry.semantics.symbolic.algebra.signs import NEG, NON_NEG, POS, ZERO, Constraint
from giry.semantics.symbolic.algebra.terms import Term, added
from giry.semantics.symbolic.algebra.writing import shown
from giry.semantics.symbolic.measure.densities import Chart, Place, names_of
from giry.semantics.symbolic.measure.elimination import whole_range
from giry.semantics.symbolic.measure.running import Run
from giry.semantics.symbolic.sides import (
    Failure,
    Side,
    find_failure,
    hidden_gaps,
    require_no_doubt,
    require_some_mass,
    side_of,
    variables_of,
)

_SHORT_RANGE = 64
_MOST_DOUBTS = 12


class OneSided(Declined):
    """The sides agree, but at some input only one is defined. No other method can do better."""


class Difference(NamedTuple):
    """The densities at a place differ at this point. Given `other`, it is their ratios between the two that differ."""

    place: Place
    left: Sequence[Term]
    right: Sequence[Term]
    point: Point
    other: Point | None = None


def ball_of_sum(terms: Sequence[Term], point: Point) -> arb:
    return sum((term.ball(point) for term in terms), arb(0))


def before_shared_functions(left: Program, right: Program) -> tuple[Program, Program] | None:
    """The programs without the last operations on their outputs, as far as both do the same ones."""
    spelled = []
    for program in (left, right):
        known: dict[Expr, Expr] = {}
        for let in (statement for statement in program.statements if isinstance(statement, Let)):
            known[let.symbols[0]] = fold(let.args[0], rebuild, known)
        spelled.append([fold(leaf, rebuild, known) for leaf in leaves(program.outputs)])
    pairs = dict.fromkeys(pending := list(zip(*spelled)), True)
    while pending:
        one, two = pair = pending.pop()
        if one.args and (one.op, len(one.args)) == (two.op, len(two.args)) and one.data is two.data:
            pairs[pair] = False
            pending += (fresh := [operands for operands in zip(one.args, two.args) if operands not in pairs])
            pairs.update(dict.fromkeys(fresh, True))
    kept = [pair for pair, is_kept in pairs.items() if is_kept]
    if len(kept) == len(pairs):
        return None
    return replace(left, outputs=tuple(one for one, _ in kept)), replace(right, outputs=tuple(two for _, two in kept))


class Comparer:
    """Compares two programs in the cases that a run has declared."""

    def __init__(self, run: Run, cases: Sequence[Facts], within: Rat | None = None) -> None:
        self.runs = run.apart(), run.apart()
        self.cases, self.within = cases, within
        self.sides: list[Side] = []
        self._doubts: list[str] = []

    def compare(self, left: Program, right: Program) -> Difference | Failure | None:
        """None is a proof."""
        declined = None
        for program, run in zip((left, right), self.runs):
            try:
                self.sides.append(side_of(program, run, self.cases))
            except Declined as reason:
                self.sides.append(Side(run, [], []))
                declined = declined or reason
        if any(run.lazy and (run.failures or run.empty) for run in self.runs):
            raise Declined("A lazy run cannot tell whether its stops are reached.")
        # Only a side that stops early somewhere can hide the gap of an update.
        for program, side in zip((left, right), self.sides):
            if program.partial and side.run.given and (declined or side.run.failures or side.run.has_dropped):
                side.gaps += hidden_gaps(program, side.run, self.cases)
        if declined:
            if failure := self._failure():
                return failure
            raise declined
        require_some_mass(replace(self.sides[0], gaps=[gap for side in self.sides for gap in side.gaps]), self.cases)
        if failure := self._failure():
            return failure
        chart = Chart(names_of(left))
        for side in self.sides:
            side.pieces = chart.express(side.pieces, side.run.opaque)
        if difference := self._difference(chart):
            return difference
        for run in self.runs:
            require_no_doubt(run, self.sides)
        if self._doubts:
            raise Declined(self._doubts[0])
        self._require_same_gaps()
        return None

    def _failure(self) -> Failure | None:
        return next(filter(None, (find_failure(run, self.sides) for run in self.runs)), None)

    def _require_same_gaps(self) -> None:
        for side, other in zip(self.sides, reversed(self.sides)):
            for gap, stop in side.gaps:
                own = [case for case, found in gap.cases(other.gap_at) if not found] if stop.cause in INVERSIONS else []
                if own:
                    raise (OneSided if any(next(points(case), None) is not None for case in own) else Declined)(
                        "The sides agree wherever both are defined, but one may be undefined at an observation of "
                        "probability 0. Compare them `almost surely`."
                    )

    def _difference(self, chart: Chart) -> Difference | None:
        """Wherever either side has mass, both must have the same."""
        regions: dict[Place, dict[tuple[Constraint, ...], Facts]] = {}
        for piece in (piece for side in self.sides for piece in side.pieces):
            regions.setdefault(chart.place(piece), {})[tuple(piece.facts.constraints)] = piece.facts
        for place, own in regions.items():

            def work(
                facts: Facts, place: Place = place, own: Iterable[Iterable[Constraint]] = own
            ) -> Difference | None:
                return self._at(chart, place, facts) if any(map(facts.satisfy, own)) else None

            for start in own.values() if len(own) <= 2 else self.cases:
                for _, difference in start.cases(work):
                    if difference or len(self._doubts) > _MOST_DOUBTS:
                        return difference
        return None

    def _at(self, chart: Chart, place: Place, facts: Facts) -> Difference | None:
        if any(side.gap_at(facts) for side in self.sides):
            return None
        left, right = ([w for p in side.pieces if (w := chart.weight_at(p, place, facts))] for side in self.sides)
        known = [*variables_of(self.runs[0]), *filter(None, place.coordinates)]
        is_on_edge = any(run.has_pinned for run in self.runs) and not self.runs[0].is_generic(facts)
        # Far-shifted gamma functions are slow to bring to one form, and a single point often tells them apart.
        is_heavy = len(left) == len(right) == 1 and _has_far_shift(left[0].log - right[0].log)
        is_worth_it = is_heavy and self.within is None and not is_on_edge
        if is_worth_it and (difference := differing(place, left, right, facts, known, attempts=1)):
            return difference
        gap = residue(left, right, facts)
        if gap is not None and not gap.factor:
            return None
        if self.within is not None:
            if gap is None or any(place.pattern):
                raise Declined("`within` compares only scalars and tables.")
            if facts.holds(self.within - facts.magnitude(gap.value(facts)), NON_NEG):
                return None
        if is_on_edge:
            self._doubts.append("The sides may differ where an observation lies on the edge of a support.")
            return None
        # Points at which the sides agree are the slow ones, so only a few are tried before a split.
        if difference := differing(place, left, right, facts, known, attempts=2):
            return difference
        split_short_range(gap, facts)
        if difference := differing(place, left, right, facts, known):
            return difference
        text = shown(gap, facts) if gap else "…"
        self._doubts.append(
            f"The sides differ by {'a formula' if text == '…' else f'`{text}`'} that the algebra cannot reduce to 0, "
            "though it finds no point where they differ."
        )
        return None


def _has_far_shift(logarithm: Rat) -> bool:
    arguments = (each.args[0] for each in logarithm.atoms if each.kind == "lgamma")
    return any(abs(c) > _SHORT_RANGE // 4 for argument in arguments for c in argument.num.coeffs())


def residue(left: Sequence[Term], right: Sequence[Term], facts: Facts) -> Term | None:
    """The difference, with the equations that could not be solved taken into account. None if it is too large."""
    try:
        if len(left) == len(right) == 1 and left[0].factor == right[0].factor:
            left = [Term(left[0].factor, right[0].log + _modulo(left[0].log - right[0].log, facts))]
        terms = [*left, *(-term for term in right)]
        gap = added(_by_shape(terms, facts) if len(terms) > 2 else terms, facts)
        return Term(_modulo(gap.factor, facts), gap.log)
    except Declined:
        return None


def _by_shape(terms: Sequence[Term], facts: Facts) -> list[Term]:
    """The sums of those that are proportional in the first dense variable, as the parts of a mixture are."""
    xs = atoms_of(reduce(or_, (term.log.mask for term in terms)) & ring().dense)
    groups: dict[Rat, list[Term]] = {}
    for term in terms:
        groups.setdefault(term.log - constant_part(term.log, *xs[:1]), []).append(term)
    return [added(group, facts) for group in groups.values()]


def _modulo(value: Rat, facts: Facts) -> Rat:
    for zero, signs in facts.region.constraints:
        if signs == ZERO and value:
            divisor = zero.parts()[0]
            value = polynomial(value.parts()[0] % divisor) / value.denominator
    return value


def split_short_range(gap: Term | None, facts: Facts) -> None:
    """What is not 0 as a formula may be 0 at each of a few whole numbers."""
    for x in atoms_of(gap.mask & ring().variables) if gap else ():
        if (ends := whole_range(facts, x)) and 0 < ends[1] - ends[0] <= _SHORT_RANGE:
            raise Split.on(x.rat - ends[0], (ZERO, POS, NEG))


def differing(
    place: Place, left: Sequence[Term], right: Sequence[Term], facts: Facts, known: Sequence[Atom], attempts: int = 40
) -> Difference | None:
    """A point near which the two sums surely differ."""
    parts = [part for term in (*left, *right) for part in (term.factor, term.log)]
    known = [*known, *(x for part in parts for x in part.variables)]
    integrals = [each for part in parts for each in atoms_of(part.mask) if each.kind == "integral"]
    candidates = (point for point in points(facts, known, attempts) if all(is_smooth_at(part, point) for part in parts))
    if not integrals:
        for point in candidates:
            if differ_at(left, right, point):
                return Difference(place, left, right, point)
        return None
    # An integral with no closed form is still positive, and cancels between points that agree on its variables.
    stripped = [[_without_integrals(term) for term in terms] for terms in (left, right)]
    if len(left) > 1 or len(right) > 1:
        return None
    for point in islice(candidates, 6):
        if not left or not right:
            return Difference(place, left, right, point) if sign_at([*left, *right][0].factor, point) else None
        ratio = stripped[0][0].logarithm() - stripped[1][0].logarithm()
        fixed = {
            x: value for x, value in point.items() if x not in place.coordinates or any(i.has(x) for i in integrals)
        }
        for other in points(facts, known, 12, fixed):
            if is_smooth_at(ratio, other) and sign_of(partial(_change, ratio, point, other)):
                return Difference(place, stripped[0], stripped[1], point, other)
    return None


def differ_at(left: Sequence[Term], right: Sequence[Term], point: Point) -> bool:
    return bool(sign_of(lambda: ball_of_sum(left, point) - ball_of_sum(right, point)))


def _change(value: Rat, start: Point, end: Point) -> arb:
    return ball(value, end) - ball(value, start)


def _without_integrals(term: Term) -> Term:
    parts, rest = linear_parts(term.log, [each for each in term.log.atoms if each.kind == "integral"])
    return Term(term.factor, rest) if all(part.rational is not None for part in parts.values()) else term
