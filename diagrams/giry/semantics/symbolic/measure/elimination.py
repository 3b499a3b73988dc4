"""Integrating and summing variables out of a piece."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import constant_part, exp, linear_parts, log, lowered
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, monomial, rat, variable
from giry.semantics.symbolic.algebra.signs import NEG, NON_NEG, POS, ZERO, Constraint, flipped, of_number
from giry.semantics.symbolic.algebra.solving import sign_from_lines
from giry.semantics.symbolic.algebra.terms import Term, added
from giry.semantics.symbolic.algebra.writing import shown
from giry.semantics.symbolic.measure.integrals import Diverges, NoKernel, half_line_variable, integral_over
from giry.semantics.symbolic.measure.pieces import Piece, flat, merged, moving, solved_for, without_floors
from giry.semantics.symbolic.measure.series import sum_over
from giry.semantics.symbolic.measure.tails import opaque_integral

_FEW_VALUES = 2
_MOST_VALUES = 400
_HIGHEST_EXPANDED = 40
_MOST_ORDERS = 24
_SUBSTITUTIONS = 2
_ENDS = ("lower end", "upper end")

Formula = Callable[[Term, Atom, Rat | None, Rat | None, Facts], Term]


class Span(NamedTuple):
    """The range of a variable. Under the `guards`, which are free of it, that is all that the facts say of it."""

    lo: Rat | None
    hi: Rat | None
    guards: list[Constraint]


def span_of(x: Atom, facts: Facts) -> Span | None:
    """None if the range is empty."""
    guards: list[Constraint] = []
    lines: list[Constraint] = []

    def ask(value: Rat) -> int:
        sign = facts.sign(value)
        (lines if value.has(x) else guards).append(Constraint(value, of_number(sign)))
        return sign

    if any(value.has(x) for value in facts.solved.values()):
        raise NoKernel
    for value, signs in (constraint for constraint in facts.region.constraints if constraint.value.has(x)):
        if len(value.polynomial_in(x) or ()) == 2:
            lines.append(Constraint(value, signs))
        elif not of_number(sign_from_lines(value, x, ask, facts)) & signs:
            return None
    ends: dict[int, list[Rat]] = {1: [], -1: []}
    for value, signs in lines:
        offset, slope = value.polynomial_in(x) or []
        if not (direction := ask(slope)):
            guards.append(Constraint(offset, signs))
            continue
        at, side = -offset / slope, signs if direction > 0 else flipped(signs)
        for way in [1] * (not side & NEG) + [-1] * (not side & POS):
            rounded = -facts.floor(at * -way) if side & ZERO else facts.floor(at * way) + 1
            ends[way].append(rounded * way if x.integer else at)
    lo, hi = (tightest(ends[way], way, facts, guards) for way in (1, -1))
    if lo is not None and hi is not None:
        guards.append(Constraint(hi - lo, NON_NEG if x.integer else POS))
    return Span(lo, hi, guards)


def tightest(ends: Sequence[Rat], way: int, facts: Facts, guards: list[Constraint]) -> Rat | None:
    best = None
    for end in ends:
        if best is None or not facts.signs((end - best) * way) & NEG or not facts.holds((best - end) * way, NON_NEG):
            best = end
    if best is not None:
        guards += [Constraint((best - end) * way, NON_NEG) for end in ends]
    return best


def _unit(*_: object) -> Term:
    return Term.of(1)


def projected(facts: Facts, variables: Sequence[Atom]) -> list[Facts]:
    """Where the facts hold for some values of these variables."""
    pieces = Piece(facts, Term.of(1), tuple(variables)).within([facts])
    for x in sorted(variables, key=lambda x: -x.index):
        pieces = flat(_by_formula(piece, x, _unit) for piece in pieces)
    return [piece.facts for piece in pieces]


def _by_formula(piece: Piece, x: Atom, formula: Formula) -> list[Piece]:
    def apply(part: Piece) -> Piece | None:
        values = dict(part.values)
        lo, hi = (values.pop(end).factor if end in values else None for end in _ENDS)
        try:
            weight = formula(part.weight, x, lo, hi, part.facts)
        except Diverges:
            if not part.positive:
                raise Declined(f"The integral over `{x.data}` does not converge absolutely.") from None
            return replace(part, weight=Term.of(1), values=values, infinite=True)
        except Split as split:
            if any(option.value.has(x) or option.value.has(half_line_variable()) for option in split.options):
                raise NoKernel from None
            raise
        weight = weight.absorbed() if part.never_vanishes else weight
        return replace(part, weight=weight, values=values) if weight.factor else None

    def over_span(case: Piece) -> list[Piece]:
        if x not in case.variables or (span := span_of(x, case.facts)) is None:
            return [case] * (x not in case.variables)
        if x.dense and any(each.kind == "lgamma" and each.has(x) for each in case.weight.log.atoms):
            case = replace(case, weight=Term(case.weight.factor, lowered(case.weight.log, case.facts)))
        # As values of the piece, the ends follow it into each narrower case.
        bounded = case.with_values((key, Term.of(end)) for key, end in zip(_ENDS, span[:2]) if end is not None)
        parts = bounded.swapping(x, None).within(case.facts.without(x, span.guards))
        return [found for part in parts for found in part.cases(apply) if found]

    return flat(piece.cases(over_span))


def whole_range(facts: Facts, x: Atom) -> tuple[int, int] | None:
    """Whole numbers between which an integer variable surely lies."""
    ends = [(bound.upper, bound.at.whole) for bound in facts.region.bounds.get(x, ())]
    lows, highs = ([at for upper, at in ends if upper == side and at is not None] for side in (False, True))
    return (max(lows), min(highs)) if x.integer and lows and highs else None


def enumerated(piece: Piece, x: Atom, most: int = _MOST_VALUES) -> list[Piece]:
    """One piece for each value of a variable with a short range."""
    if (ends := whole_range(piece.facts, x)) is None or ends[1] - ends[0] >= most:
        raise NoKernel
    rest = piece.swapping(x, None)
    return flat(rest.substituted({x: rat(value)}) for value in range(ends[0], ends[1] + 1))


def _expanded(piece: Piece, x: Atom) -> list[Piece]:
    """With whole powers multiplied out, and one piece for each exponential or root in that product."""
    facts, weight = piece.facts, piece.weight
    logs = [each for each in weight.log.atoms if each.kind == "log" and each.has(x)]
    factor, logarithm = weight.factor, weight.log
    powers = linear_parts(weight.log, logs)[0]
    sums = {each.args[0]: power.whole or 0 for each, power in powers.items() if not each.args[0].polynomial_in(x)}
    if math.prod(math.comb(len(base.num) + n - 1, n) for base, n in sums.items() if n > 0) > _HIGHEST_EXPANDED:
        raise NoKernel
    for each, power in powers.items():
        if x.dense and len(each.args[0].polynomial_in(x) or ()) == 2 and not (power / 2).is_integral:
            facts.sign(each.args[0])
        if 0 < (power.whole or 0) <= _HIGHEST_EXPANDED:
            factor, logarithm = factor * exp(each.rat * power, facts), logarithm - each.rat * power
    if (below := factor.denominator).has(x):
        factor, logarithm = factor * facts.magnitude(below), logarithm - log(below)
    inner = [each for each in factor.atoms if each.has(x) and each.kind in ("exp", "root")]
    groups = factor.collect(inner)
    parts = [Term(part / factor.denominator, logarithm + log(monomial(zip(inner, n)))) for n, part in groups.items()]
    return [replace(piece, weight=part, positive=piece.positive and len(parts) == 1) for part in parts]


def _substitutes(piece: Piece, x: Atom) -> Iterator[Rat]:
    """Functions of x in which the integrand might be simpler. Where x also stands bare, an inverse would spoil it."""
    inner = [each for each in atoms_of(piece.weight.mask) if each.has(x) and each is not x]
    degree = _degree(piece.weight.log, x)
    in_logs = any(each.kind == "log" and x in each.args[0].atoms for each in inner)
    for each in inner:
        if each.kind == "exp" and degree <= (own := _degree(each.args[0], x)) and not (own and in_logs):
            yield each.rat
    yield from (each.rat for each in inner if each.kind == "root")
    logs = [each for each in inner if each.kind == "log" and not degree]
    yield from (each.rat for each in logs if not _is_power(piece, each))
    yield from (each.args[0] for each in logs if len(each.args[0].polynomial_in(x) or ()) > 2)


def _degree(value: Rat, x: Atom) -> int:
    return max(len(part.coefficients(x) or ()) for part in (value.numerator, value.denominator)) - 1


def _is_power(piece: Piece, logarithm: Atom) -> bool:
    nested = any(each.has(logarithm) for each in piece.weight.log.atoms if each is not logarithm)
    return (
        not nested and not piece.weight.factor.has(logarithm) and not piece.weight.log.partial(logarithm).has(logarithm)
    )


def _substituting(piece: Piece, x: Atom, value: Rat) -> list[Piece]:
    """The piece with a function of x as its newest variable, in place of x."""
    u = variable(x.data, dense=True)

    def changed(facts: Facts) -> list[Piece]:
        case, reduced = piece.under(facts), facts.reduce(value)
        if x not in moving(case, reduced):
            raise NoKernel
        return solved_for(case, x, reduced - u.rat, u)

    return flat(parts for _, parts in piece.facts.cases(changed))


def eliminate(piece: Piece, x: Atom, depth: int = _SUBSTITUTIONS) -> list[Piece]:
    """The piece without a variable that none of its values reads."""
    if x not in piece.variables or piece.infinite:
        return [piece]
    formula = sum_over if x.integer else integral_over

    def after_expanding() -> list[Piece]:
        parts = flat(piece.cases(lambda case: _expanded(case, x)))
        if len(parts) == 1 and parts[0].weight == piece.weight:
            raise NoKernel
        if len(parts) > 1 and depth:
            return flat(eliminate(part, x, depth - 1) for part in parts)
        return flat(_by_formula(part, x, formula) for part in parts)

    def after_substituting(value: Rat) -> list[Piece]:
        return flat(eliminate(part, part.variables[-1], depth - 1) for part in _substituting(piece, x, value))

    ways: list[Callable[[], list[Piece]]] = [
        lambda: enumerated(piece, x, _FEW_VALUES),
        lambda: _by_formula(piece, x, formula),
        after_expanding,
        lambda: enumerated(piece, x),
    ]
    if x.dense and depth:
        ways += [partial(after_substituting, value) for value in _substitutes(piece, x)]
    for way in ways:
        try:
            return way()
        except Declined:
            continue
    raise NoKernel


def _stuck(piece: Piece, x: Atom) -> NoKernel:
    part = Term(
        piece.weight.factor if piece.weight.factor.has(x) else rat(1),
        piece.weight.log - constant_part(piece.weight.log, x),
    )
    verb = "summed" if x.integer else "integrated"
    return NoKernel(
        f"The wire `{x.data}` cannot be {verb} out in closed form: its weight is `{shown(part, piece.facts)}`."
    )


def _tied(bound: Rat, hidden: Sequence[Atom]) -> Atom | None:
    """The newest of several dense variables in which a bound is linear."""
    tied = [x for x in hidden if bound.has(x)]
    return tied[-1] if len(tied) > 1 and all(x.dense and len(bound.polynomial_in(x) or ()) == 2 for x in tied) else None


def eliminate_hidden(pieces: Sequence[Piece], opaque: bool = False) -> list[Piece]:
    """Every hidden variable goes, in the first order that works. With `opaque`, an integral may stay as an atom."""
    failures = 0

    def search(piece: Piece) -> list[Piece]:
        nonlocal failures
        hidden = piece.hidden
        if not hidden:
            return [piece]
        if piece.infinite:
            return flat(map(search, _by_formula(piece, hidden[-1], _unit)))
        reason = None
        for x in reversed(hidden):
            try:
                return flat(search(part) for found in merged(eliminate(piece, x)) for part in without_floors(found))
            except NoKernel as inner:
                reason = reason or (inner if inner.args else _stuck(piece, x))
                if (failures := failures + 1) > _MOST_ORDERS:
                    raise reason from None
        # A bound such as x < y is one on a single variable once y - x is that variable.
        for value, _ in piece.facts.region.constraints:
            if tied := _tied(value, hidden):
                if (failures := failures + _MOST_ORDERS // 4) > _MOST_ORDERS:
                    break
                with suppress(Declined):
                    return flat(map(search, _substituting(piece, tied, value)))
        raise reason or NoKernel

    def last_resort(piece: Piece) -> list[Piece]:
        bounds = [value for value, _ in piece.facts.region.constraints if any(map(value.has, piece.hidden))]
        if len(bounds) == 1 and (x := _tied(bounds[0], piece.hidden)):
            with suppress(Declined):
                return _substituting(piece, x, bounds[0])
        parts = _by_formula(piece, piece.hidden[-1], opaque_integral) if piece.hidden else [piece]
        # Signed parts that are not known to be finite must not cancel.
        if not piece.positive and any(each.kind == "integral" for p in parts for each in atoms_of(p.weight.mask)):
            raise NoKernel
        return parts

    def settle(piece: Piece) -> list[Piece]:
        nonlocal failures
        failures = 0
        try:
            return search(piece)
        except NoKernel as reason:
            if not opaque:
                raise
            try:
                return flat(map(settle, flat(map(last_resort, eliminate_easy(piece)))))
            except NoKernel:
                raise reason from None

    return merged(flat(settle(part) for piece in pieces for part in without_floors(piece)))


def eliminate_easy(piece: Piece) -> list[Piece]:
    """Those of its hidden variables go that can, with no search for an order."""
    pieces = [piece]
    for x in reversed(piece.hidden):
        with suppress(NoKernel):
            pieces = flat(eliminate(part, x) for part in pieces)
    return pieces


class Infinite(Declined):
    """A total mass is infinite wherever these facts hold."""

    def __init__(self, facts: Facts) -> None:
        super().__init__("A total mass may be infinite.")
        self.facts = facts


def total_weight(pieces: Sequence[Piece], facts: Facts) -> Term:
    """The sum, in one case, of pieces whose variables have gone."""
    terms = []
    for piece in pieces:
        if piece.infinite and piece.variables:
            raise Infinite(piece.facts)
        if facts.satisfy(piece.facts.constraints):
            if piece.infinite:
                raise Infinite(facts)
            terms.append(piece.weight.under(facts))
    return added(terms, facts)
