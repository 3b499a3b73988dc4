"""Sums over one integer variable: the hypergeometric series that have closed forms, times any polynomial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from math import factorial

from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import exp, lgamma, linear_parts, log, rising
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, rat, total
from giry.semantics.symbolic.algebra.signs import NON_ZERO, POS, shifted
from giry.semantics.symbolic.algebra.terms import Term, added
from giry.semantics.symbolic.measure.integrals import Diverges, NoKernel

_FEW_TERMS = 3
_MOST_MISSING = 40
_Moment = Callable[[int], Rat]


@dataclass
class _Series:
    """`exp(constant + j · slope) · Π Γ(c + j)^up[c] · Π Γ(c - j)^down[c]`"""

    constant: Rat
    slope: Rat
    up: dict[Rat, int]
    down: dict[Rat, int]

    def at(self, j: Rat, facts: Facts) -> Rat:
        """The logarithm of a term."""
        arguments = [*((c + j, n) for c, n in self.up.items()), *((c - j, n) for c, n in self.down.items())]
        if not all(facts.holds(argument, POS) for argument, _ in arguments):
            raise NoKernel
        return self.constant + self.slope * j + total(lgamma(argument) * n for argument, n in arguments)

    def starting_at(self, origin: Rat) -> _Series:
        up, down = {c + origin: n for c, n in self.up.items()}, {c - origin: n for c, n in self.down.items()}
        return _Series(self.constant + self.slope * origin, self.slope, up, down)


def _series_of(logarithm: Rat, x: Atom, lo: Rat, hi: Rat | None, facts: Facts) -> _Series:
    holders = [each for each in logarithm.atoms if each.has(x) and each is not x]
    parts, rest = linear_parts(logarithm, holders)
    line = rest.polynomial_in(x)
    if line is None or len(line) > 2:
        raise NoKernel
    series = _Series(line[0], line[1] if len(line) == 2 else rat(0), {}, {})
    counts: dict[int, Counter[Rat]] = {1: Counter(), -1: Counter()}
    for each, power in parts.items():
        argument = each.args[0].polynomial_in(x) if each.kind in ("log", "lgamma") else None
        if argument is None or len(argument) != 2 or (n := power.whole) is None:
            raise NoKernel
        if each.kind == "lgamma" and (direction := argument[1].whole) in counts:
            counts[direction or 0][argument[0]] += n
        elif each.kind == "log" and facts.holds(argument[1], NON_ZERO):
            # |c ± x| is a quotient of two gamma functions.
            offset = argument[0] / argument[1]
            direction = 1 if facts.holds(offset + lo, POS) else -1
            if direction < 0 and (hi is None or not facts.holds(-offset - hi, POS)):
                raise NoKernel
            counts[direction].update({offset * direction + 1: n, offset * direction: -n})
            series.constant += log(argument[1]) * n
        else:
            raise NoKernel
    series.up, series.down = ({c: n for c, n in counts[side].items() if n} for side in (1, -1))
    return series


def sum_over(weight: Term, x: Atom, lo: Rat | None, hi: Rat | None, facts: Facts) -> Term:
    """The facts say nothing of x, and show that lo ≤ hi."""
    if lo is None:
        if hi is None:
            return added([sum_over(weight, x, rat(0), None, facts), sum_over(weight, x, None, rat(-1), facts)], facts)
        if any(each.kind in ("root", "exp") and each.has(x) for each in atoms_of(weight.mask)):
            raise NoKernel
        return sum_over(weight.substituted({x: -x.rat}, facts), x, -hi, None, facts)
    if hi is not None and (last := (hi - lo).whole) is not None and last < _FEW_TERMS:
        return added((weight.substituted({x: lo + j}, facts) for j in range(last + 1)), facts)
    if (multiplier := weight.factor.polynomial_in(x)) is None:
        raise NoKernel
    while len(multiplier) > 1 and not facts.holds(multiplier[-1], NON_ZERO):
        multiplier.pop()
    series = _series_of(weight.log, x, lo, hi, facts)
    if not series.up and not series.down and hi is not None:
        return _finite_geometric(series, multiplier, lo, hi, facts)
    with suppress(NoKernel):
        return _sum_of_series(series, multiplier, lo, hi, facts)
    # A range that a condition has cut short is the whole range, less the terms that are missing.
    before = _missing([c + lo for c, n in series.up.items() if n < 0])
    after = _missing([c - hi for c, n in series.down.items() if n < 0]) if hi is not None else 0
    ends = [*(lo - i - 1 for i in range(before)), *((hi or rat(0)) + i + 1 for i in range(after))]
    missing = [Term(-shifted(multiplier, j, rat(1))[0], series.at(j, facts)) for j in ends]
    return added(
        [_sum_of_series(series, multiplier, lo - before, None if hi is None else hi + after, facts), *missing], facts
    )


def _sum_of_series(series: _Series, multiplier: Sequence[Rat], lo: Rat, hi: Rat | None, facts: Facts) -> Term:
    whole, moment = _closed(series.starting_at(lo), None if hi is None else hi - lo, facts)
    return whole * Term.of(_mean(shifted(multiplier, lo, rat(1)), moment))


def _missing(arguments: Sequence[Rat]) -> int:
    wholes = [n - 1 for argument in arguments if (n := argument.whole) is not None]
    return min(wholes) if wholes and min(wholes) <= _MOST_MISSING else 0


def _mean(multiplier: Sequence[Rat], falling: _Moment) -> Rat:
    """The mean of a polynomial, from those of the falling factorials, by Newton's forward differences."""
    values = [total(part * j**k for k, part in enumerate(multiplier)) for j in range(len(multiplier))]
    result = rat(0)
    for k in range(len(multiplier)):
        if values[0]:
            result += values[0] * falling(k) / factorial(k)
        values = [after - before for before, after in pairwise(values)]
    return result


def _closed(series: _Series, last: Rat | None, facts: Facts) -> tuple[Term, _Moment]:
    """The sum from 0, and the factorial moments of the law that it normalises."""
    first = series.at(rat(0), facts)
    # The ratio of successive terms is sign · exp(slope) · Π (upper + j) / Π (lower + j) / (1 + j).
    powers = Counter(series.up)
    powers[rat(1)] += 1
    for c, n in series.down.items():
        powers[1 - c] -= n
    if last is not None:
        powers[-last] -= 1
    elif series.down:
        raise NoKernel
    upper, lower = list(powers.elements()), list(Counter({c: -n for c, n in powers.items()}).elements())
    sign = (-1) ** (sum(series.down.values()) % 2)
    if lower and len(upper) + (last is not None) == 2:
        if len(lower) > 1 or sign < 0 or series.slope:
            raise NoKernel
        return _gauss(first, upper if last is None else [-last, *upper], lower[0], last, facts)
    z = exp(series.slope, facts)
    if not lower and not upper and last is None:
        return Term.exp(first + z), lambda k: z**k
    if not lower and not upper and last is not None and sign < 0:
        return Term.exp(first + log(z + 1) * last), lambda k: rising(last - k + 1, k) * (z / (z + 1)) ** k
    if not lower and len(upper) == 1 and last is None:
        if not facts.holds(1 - z, POS):
            raise Diverges
        return Term.exp(first - log(1 - z) * upper[0]), lambda k: rising(upper[0], k) * (z / (1 - z)) ** k
    raise NoKernel


def _gauss(first: Rat, upper: Sequence[Rat], c: Rat, last: Rat | None, facts: Facts) -> tuple[Term, _Moment]:
    """₂F₁(a, b; c; 1), by Gauss's theorem, or by Chu and Vandermonde's if it ends."""
    a, b = upper

    def moment(k: int) -> Rat:
        below = rising(c - a - b - k, k)
        if last is None and not facts.holds(c - a - b - k, POS):
            raise Diverges
        if not facts.holds(below, NON_ZERO):
            raise NoKernel
        return rising(a, k) * rising(b, k) / below

    if last is not None:
        return Term.exp(first + _log_rising(c - b, last, facts) - _log_rising(c, last, facts)), moment
    if not facts.holds(c - a - b, POS):
        raise Diverges
    return Term.exp(first + lgamma(c) + lgamma(c - a - b) - lgamma(c - a) - lgamma(c - b)), moment


def _log_rising(start: Rat, steps: Rat, facts: Facts) -> Rat:
    """log |start (start + 1) … (start + steps - 1)|"""
    if not facts.surely_positive(1 - start - steps) and facts.holds(start, POS):
        return lgamma(start + steps) - lgamma(start)
    if facts.holds(1 - start - steps, POS):
        return lgamma(1 - start) - lgamma(1 - start - steps)
    raise NoKernel


def _finite_geometric(series: _Series, multiplier: Sequence[Rat], lo: Rat, hi: Rat, facts: Facts) -> Term:
    z = exp(series.slope, facts)
    if not facts.holds(z - 1, NON_ZERO):
        count = hi - lo + 1
        return Term(
            _mean(shifted(multiplier, lo, rat(1)), lambda k: rising(count - k, k + 1) / (k + 1)), series.constant
        )

    def tail(start: Rat) -> Term:
        """For z above 1 this diverges, but the difference of two is a rational identity."""
        mean = _mean(shifted(multiplier, start, rat(1)), lambda k: (z / (1 - z)) ** k * factorial(k))
        return Term(mean / (1 - z), series.at(start, facts))

    return added([tail(lo), -tail(hi + 1)], facts)
