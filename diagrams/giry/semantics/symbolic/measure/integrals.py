"""Integrals over one real variable, by recognising the kernel. Each formula is used only where it converges."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import comb, factorial
from typing import NamedTuple

from flint import fmpq

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import constant_part, erf, exp, lgamma, linear_parts, log, pi, rising
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, standing_variable, total
from giry.semantics.symbolic.algebra.signs import NON_ZERO, POS, Constraint, shifted
from giry.semantics.symbolic.algebra.terms import Term, added

_HALF = fmpq(1, 2)
_HIGHEST_ORDER = 30


class NoKernel(Declined):
    """The integrand has none of the known shapes."""


class Diverges(Exception):
    """The integral of the absolute value is infinite."""


class Shape(NamedTuple):
    """`outside · Σ multiplier[k] x^k · Π |base|^power · exp(rest)`"""

    outside: Term
    multiplier: list[Rat]
    powers: dict[Rat, Rat]
    rest: Rat


def shape_of(weight: Term, x: Atom) -> Shape:
    multiplier = weight.factor.polynomial_in(x)
    parts, rest = linear_parts(weight.log, [each for each in weight.log.atoms if each.kind == "log" and each.has(x)])
    if multiplier is None or any(power.has(x) for power in parts.values()):
        raise NoKernel
    if any(each.has(x) and each is not x for each in rest.atoms):
        raise NoKernel
    constant = constant_part(rest, x) if _laurent(rest, x) else rat(0)
    return Shape(
        Term.exp(constant), multiplier, {each.args[0]: power for each, power in parts.items()}, rest - constant
    )


def _laurent(value: Rat, x: Atom) -> dict[int, Rat]:
    """The coefficients of the powers of x, negative ones included, or nothing if it is no such sum."""
    below = value.denominator.coefficients(x) or []
    if any(below[:-1]):
        return {}
    above = value.numerator.coefficients(x) or []
    return {power - len(below) + 1: part / below[-1] for power, part in enumerate(above) if part}


def _exponent(rest: Rat, x: Atom, facts: Facts, kept: int = 0) -> dict[int, Rat]:
    """The coefficients that are not 0, and that of the power `kept`, for which 0 is no special case."""
    if rest and not (parts := _laurent(rest, x)):
        raise NoKernel
    return {k: part for k, part in parts.items() if k == kept or facts.holds(part, NON_ZERO)} if rest else {}


def _converges(facts: Facts, *positives: Rat) -> None:
    if not all(facts.holds(value, POS) for value in positives):
        raise Diverges


def integral_over(weight: Term, x: Atom, lo: Rat | None, hi: Rat | None, facts: Facts) -> Term:
    """The facts say nothing of x, and show that lo < hi."""
    shape = shape_of(weight, x)
    if lo is None and hi is None:
        return shape.outside * _whole_line(shape, x, facts)
    if lo is not None and hi is not None and (elementary := _by_antiderivative(shape, x, lo, hi, facts)):
        return shape.outside * elementary
    moved, t = onto_half_line(weight, x, lo, hi, facts)
    shape = shape_of(moved, t)
    terms = (
        Term.of(part) * _half_line(shape, t, power, facts)
        for power, part in enumerate(shape.multiplier)
        if part and (len(shape.multiplier) == 1 or facts.holds(part, NON_ZERO))
    )
    return shape.outside * added(terms, facts)


def half_line_variable() -> Atom:
    return standing_variable("half line", integer=False)


def onto_half_line(weight: Term, x: Atom, lo: Rat | None, hi: Rat | None, facts: Facts) -> tuple[Term, Atom]:
    """The integrand in a variable that runs from 0 to ∞."""
    t = half_line_variable()
    (inside,) = facts.where([Constraint(t.rat, POS)])
    if lo is not None and hi is not None:
        moved = weight.substituted({x: (lo + hi * t.rat) / (t.rat + 1)}, inside)
        degree = len(moved.factor.denominator.coefficients(t) or [0]) - 1
        return Term(moved.factor * (t.rat + 1) ** degree, moved.log + log(hi - lo) - log(t.rat + 1) * (degree + 2)), t
    return weight.substituted({x: lo + t.rat if lo is not None else (hi or rat(0)) - t.rat}, inside), t


def _whole_line(shape: Shape, x: Atom, facts: Facts) -> Term:
    exponent = _exponent(shape.rest, x, facts, kept=1)
    powers = {base: power for base, power in shape.powers.items() if facts.holds(power, NON_ZERO)}
    if not powers and set(exponent) <= {1, 2}:
        _converges(facts, precision := exponent.get(2, rat(0)) * -2)
        mean = exponent.get(1, rat(0)) / precision
        moments = _even_moments(shape.multiplier, mean, lambda k: rising(rat(_HALF), k) * (2 / precision) ** k)
        return Term(moments, precision * mean * mean / 2 + log(pi() * 2 / precision) / 2)
    if exponent or not 1 <= len(powers) <= 2:
        raise NoKernel
    (centre, spread, lead, order), *others = (_bell(base, -power, x, facts) for base, power in powers.items())
    if others:
        ((other_centre, other_spread, other_lead, other_order),) = others
        if order != 1 or other_order != 1 or len(shape.multiplier) > 1:
            raise NoKernel
        # Two Cauchy kernels: their widths add.
        width = exp(log(spread) / 2, facts) + exp(log(other_spread) / 2, facts)
        peak = shape.multiplier[0] * pi() * width / (width * width + (centre - other_centre) ** 2)
        return Term(peak, -log(lead * other_lead) - log(spread * other_spread) / 2)
    degree = max((k for k, part in enumerate(shape.multiplier) if k and facts.holds(part, NON_ZERO)), default=0)
    _converges(facts, order * 2 - degree - 1)
    moments = _even_moments(
        shape.multiplier[: degree + 1],
        centre,
        lambda k: rising(rat(_HALF), k) * spread**k / rising(order - _HALF - k, k),
    )
    mass = log(pi() * spread) / 2 - log(lead * spread) * order + lgamma(order - _HALF) - lgamma(order)
    return Term(moments, mass)


def truncated_normal(weight: Term, x: Atom, lo: Rat | None, hi: Rat | None, facts: Facts) -> Term:
    """A polynomial times a Gaussian kernel on any interval. This needs the error function, which has no source."""
    shape = shape_of(weight, x)
    exponent = _exponent(shape.rest, x, facts, kept=1)
    if shape.powers or not set(exponent) <= {1, 2} or not facts.holds(precision := exponent.get(2, rat(0)) * -2, POS):
        raise NoKernel
    mean, stretch = exponent.get(1, rat(0)) / precision, exp(log(precision / 2) / 2, facts)
    # Integrating by parts leaves a constant times the kernel, and a polynomial times the kernel at the ends.
    parts = shifted(shape.multiplier, mean, rat(1))
    boundary = [rat(0)] * len(parts)
    for k in reversed(range(1, len(parts))):
        boundary[k - 1] = -parts[k] / precision
        parts[k - 2] += parts[k] * (k - 1) / precision
    terms = []
    for end, side in ((hi, 1), (lo, -1)):
        share = rat(side) if end is None else erf((end - mean) * stretch)
        terms.append(Term(parts[0] * share * side / 2, log(pi() * 2 / precision) / 2))
        if end is not None:
            terms.append(Term(shifted(boundary, end - mean, rat(1))[0] * side, -precision * (end - mean) ** 2 / 2))
    return shape.outside * Term.exp(precision * mean * mean / 2) * added(terms, facts)


def _bell(base: Rat, order: Rat, x: Atom, facts: Facts) -> tuple[Rat, Rat, Rat, Rat]:
    """A quadratic with no real root, as `lead · ((x - centre)² + spread)`."""
    parts = base.polynomial_in(x) or []
    if len(parts) != 3 or not facts.holds(parts[2], NON_ZERO):
        raise NoKernel
    centre = -parts[1] / (parts[2] * 2)
    if not facts.holds(spread := parts[0] / parts[2] - centre * centre, POS):
        raise NoKernel
    return centre, spread, parts[2], order


def _even_moments(multiplier: Sequence[Rat], centre: Rat, moment: Callable[[int], Rat]) -> Rat:
    """The mean of a polynomial under a symmetric law, whose central moment of order 2k is given."""
    return total(part * moment(k) for k, part in enumerate(shifted(multiplier, centre, rat(1))[::2]))


def _half_line(shape: Shape, t: Atom, extra: int, facts: Facts) -> Term:
    """∫ t^(order - 1) times the other powers and the exponential."""
    powers = dict(shape.powers)
    order = powers.pop(t.rat, rat(0)) + extra + 1
    powers = {base: power for base, power in powers.items() if facts.holds(power, NON_ZERO)}
    exponent = _exponent(shape.rest, t, facts)
    if not powers and not exponent:
        raise Diverges
    if not powers and len(exponent) == 1:
        ((k, slope),) = exponent.items()
        _converges(facts, -slope, order / k)
        return Term(rat(fmpq(1, abs(k))), lgamma(order / k) - log(slope) * (order / k))
    if not powers and len(exponent) == 2 and sum(exponent) == 0:
        k = max(exponent)
        _converges(facts, -exponent[k], -exponent[-k])
        return Term.of(fmpq(1, k)) * _bessel(order / k, -exponent[k], -exponent[-k], facts)
    if exponent:
        raise NoKernel
    constant, lead, k, power = _binomial(powers, t, facts)
    _converges(facts, order / k, -power - order / k)
    beta = lgamma(order / k) + lgamma(-power - order / k) - lgamma(-power)
    return Term(rat(fmpq(1, k)), beta + log(constant) * power + log(constant / lead) * (order / k))


def _binomial(powers: dict[Rat, Rat], t: Atom, facts: Facts) -> tuple[Rat, Rat, int, Rat]:
    """The powers as one of `|constant + lead · t^k|`, which has no root above 0."""
    product, (power, *others) = rat(1), powers.values()
    for base in powers:
        product *= base
    parts = product.polynomial_in(t) or []
    if any(other != power for other in others) or len(parts) < 2 or any(parts[1:-1]):
        raise NoKernel
    if not facts.holds(parts[0] * parts[-1], POS):
        raise NoKernel
    return parts[0], parts[-1], len(parts) - 1, power


def _bessel(order: Rat, rate: Rat, scale: Rat, facts: Facts) -> Term:
    """∫ t^(order - 1) exp(-rate·t - scale/t), which is elementary when the order is half an odd number."""
    twice = (order * 2).whole
    if twice is None or twice % 2 == 0 or abs(twice) > _HIGHEST_ORDER:
        raise NoKernel
    n, z = abs(twice) // 2, exp(log(rate * scale) / 2, facts) * 2
    series = total(fmpq(factorial(k) * comb(n + k, k) * comb(n, k)) / (z * 2) ** k for k in range(n + 1))
    return Term(series, log(scale / rate) * order / 2 + log(pi()) / 2 - log(rate * scale) / 4 - z)


def _by_antiderivative(shape: Shape, x: Atom, lo: Rat, hi: Rat, facts: Facts) -> Term | None:
    """A polynomial times `exp(c·x)`, or times a power of a line whose root lies outside the interval."""
    exponent = _laurent(shape.rest, x)
    if not shape.powers and (not shape.rest or set(exponent) == {1}):
        if not shape.rest or not facts.holds(exponent[1], NON_ZERO):
            return Term.of(total(c * (hi ** (k + 1) - lo ** (k + 1)) / (k + 1) for k, c in enumerate(shape.multiplier)))
        ends = [Term(_primitive(shape.multiplier, exponent[1], end), exponent[1] * end) for end in (hi, lo)]
        return added([ends[0], -ends[1]], facts)
    if shape.rest or len(shape.powers) != 1:
        return None
    ((base, power),) = shape.powers.items()
    line = base.polynomial_in(x) or []
    if len(line) != 2 or not facts.holds(line[1], NON_ZERO):
        return None
    root = -line[0] / line[1]
    if not facts.holds((lo - root) * (hi - root), POS):
        return None
    side = facts.sign(lo - root)
    return Term.exp(log(line[1]) * power) * added(
        _power_ends(shape.multiplier, root, side, power, lo, hi, facts), facts
    )


def _primitive(multiplier: Sequence[Rat], slope: Rat, at: Rat) -> Rat:
    return total(
        part * factorial(k) * (-1) ** k / slope ** (k + 1) for k, part in enumerate(shifted(multiplier, at, rat(1)))
    )


def _power_ends(
    multiplier: Sequence[Rat], root: Rat, side: int, power: Rat, lo: Rat, hi: Rat, facts: Facts
) -> Iterator[Term]:
    for k, part in enumerate(shifted(multiplier, root, rat(side))):
        order = power + k + 1
        for end, sign in ((hi, side), (lo, -side)):
            if facts.holds(order, NON_ZERO):
                yield Term(part * sign / order, log(end - root) * order)
            else:
                yield Term.of(part * sign * log(end - root))
