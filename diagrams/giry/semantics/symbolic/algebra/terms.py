"""Products kept in logarithms, so that `p^y` and `(1 - p)^1000000` stay small."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from flint import arb

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra import functions
from giry.semantics.symbolic.algebra.balls import Point, ball
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.ring import Atom, Degenerate, Number, Rat, rat
from giry.semantics.symbolic.algebra.signs import NON_ZERO, POS, ZERO

_SMALL_POWER = 4


@dataclass(frozen=True, slots=True)
class Term:
    """`factor · exp(log)`"""

    factor: Rat
    log: Rat

    @staticmethod
    def of(value: Number) -> Term:
        return Term(rat(value), rat(0))

    @staticmethod
    def exp(log: Rat) -> Term:
        return Term(rat(1), log)

    @property
    def mask(self) -> int:
        return self.factor.mask | self.log.mask

    def has(self, x: Atom) -> bool:
        return self.factor.has(x) or self.log.has(x)

    def __mul__(self, other: Term) -> Term:
        return Term(self.factor * other.factor, self.log + other.log)

    def __truediv__(self, other: Term) -> Term:
        return Term(self.factor / other.factor, self.log - other.log)

    def __neg__(self) -> Term:
        return Term(-self.factor, self.log)

    def value(self, facts: Facts) -> Rat:
        return self.factor * functions.exp(self.log, facts) if self.log and self.factor else self.factor

    def logarithm(self) -> Rat:
        """Of the absolute value."""
        return functions.log(self.factor) + self.log

    def absorbed(self) -> Term:
        """A positive term, with all but a rational constant in the logarithm."""
        if self.factor.rational is not None:
            return self
        scale = abs(self.factor.factors()[0])
        return Term(rat(scale), functions.log(self.factor / scale) + self.log)

    def substituted(self, images: Mapping[Atom, Rat], facts: Facts) -> Term:
        return Term(functions.substitute(self.factor, images, facts), functions.substitute(self.log, images, facts))

    def under(self, facts: Facts) -> Term:
        return Term(facts.reduce(self.factor), facts.reduce(self.log)) if facts.solved else self

    def ball(self, point: Point) -> arb:
        return ball(self.factor, point) * ball(self.log, point).exp()


def added(terms: Iterable[Term], facts: Facts) -> Term:
    """The sum, as a multiple of the first term."""
    groups: dict[Rat, Rat] = {}
    for term in terms:
        groups[term.log] = groups[term.log] + term.factor if term.log in groups else term.factor
    kept = [(log, factor) for log, factor in groups.items() if factor]
    if not kept:
        return Term.of(0)
    common = rat(0) if any(not log for log, _ in kept) else kept[0][0]
    factor = sum((factor * functions.exp(log - common, facts) for log, factor in kept), rat(0))
    return Term(factor, common) if factor else Term.of(0)


def gamma(value: Rat, facts: Facts) -> Term:
    if not facts.holds(value, POS):
        raise Degenerate("the gamma function of a number that is not above 0")
    return Term.exp(functions.lgamma(value))


def power(base: Term, exponent: Rat, facts: Facts) -> Term:
    whole = exponent.whole
    if whole is not None and abs(whole) <= _SMALL_POWER:
        if whole < 0 and not facts.holds(base.factor, NON_ZERO):
            raise Degenerate
        return Term(base.factor**whole, base.log * whole)
    if facts.holds(base.factor, ZERO):
        if (sign := facts.sign(exponent)) < 0:
            raise Degenerate
        return Term.of(1 - sign)
    magnitude = base.logarithm() * exponent
    if (exponent / 2).is_integral or facts.holds(base.factor, POS):
        return Term.exp(magnitude)
    if not exponent.is_integral:
        raise Declined("A power of a negative number has no normal form.")
    return Term(1 - (exponent - functions.floor(exponent / 2) * 2) * 2, magnitude)
