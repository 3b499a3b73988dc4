"""Integrals with no closed form. They stay as atoms, and their tails tell whether they are finite."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from flint import fmpq

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import integral, is_on_line, log
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, rat
from giry.semantics.symbolic.algebra.signs import NEG, NON_NEG, NON_ZERO, POS, ZERO, Constraint
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.measure.integrals import NoKernel, onto_half_line, truncated_normal

Scale = tuple[fmpq, fmpq, int]
"""`(c, k, m)` is `exp(c·s) · s^k · log(s)^m`, as s grows. Tuples compare as these do."""

_0, _1 = fmpq(0), fmpq(1)
_ONE, _LOG, _LINE, _LINE_LOG = (_0, _0, 0), (_0, _0, 1), (_0, _1, 0), (_0, _1, 1)


def opaque_integral(weight: Term, x: Atom, lo: Rat | None, hi: Rat | None, facts: Facts) -> Term:
    on_line = lo is None and hi is None
    if x.dense:
        with suppress(NoKernel):
            return truncated_normal(weight, x, lo, hi, facts)
    if not facts.surely_positive(weight.factor):
        raise NoKernel
    if x.integer and (lo != 0 or hi is not None):
        raise NoKernel
    if x.dense and not on_line:
        weight, x = onto_half_line(weight, x, lo, hi, facts)
    return Term.exp(integral(weight.logarithm(), x, on_line, facts))


class _Unclear(Declined):
    def __init__(self) -> None:
        super().__init__("A total mass has no closed form, and is not shown to be finite.")


class _Growth(NamedTuple):
    """A sum of scales with coefficients, up to a bounded multiple of the `error` scale."""

    terms: dict[Scale, Rat]
    error: Scale | None = None

    def plus(self, other: _Growth) -> _Growth:
        return _gathered([*self.terms.items(), *other.terms.items()], [self.error, other.error])

    def times(self, other: _Growth) -> _Growth:
        terms = [(_product(a, b), c * d) for a, c in self.terms.items() for b, d in other.terms.items()]
        errors = [
            _product(one.error, scale)
            for one, two in ((self, other), (other, self))
            for scale in (*two.terms, two.error)
            if one.error and scale
        ]
        return _gathered(terms, errors)

    def lead(self, facts: Facts) -> tuple[Scale, Rat]:
        for scale in sorted(self.terms, reverse=True):
            if facts.holds(self.terms[scale], NON_ZERO):
                return scale, self.terms[scale]
        raise _Unclear


def _product(left: Scale, right: Scale, power: int = 1) -> Scale:
    return left[0] + right[0] * power, left[1] + right[1] * power, left[2] + right[2] * power


def _gathered(terms: Iterable[tuple[Scale, Rat]], errors: Iterable[Scale | None]) -> _Growth:
    error, sums = max(filter(None, errors), default=None), dict[Scale, Rat]()
    for scale, part in terms:
        if error is None or scale > error:
            sums[scale] = sums.get(scale, rat(0)) + part
    return _Growth({scale: part for scale, part in sums.items() if part}, error)


def _growth(value: Rat, t: Atom, end: _Growth, facts: Facts) -> _Growth:
    inner = [each for each in value.atoms if each.has(t)]
    known = [end if each is t else _growth_of_atom(each, t, end, facts) for each in inner]

    def of_polynomial(part: Rat) -> _Growth:
        result = _Growth({})
        for powers, coefficient in part.collect(inner).items():
            factors = [growth for growth, power in zip(known, powers) for _ in range(power)]
            result = result.plus(reduce(_Growth.times, factors, _Growth({_ONE: coefficient})))
        return result

    below = of_polynomial(value.denominator)
    scale, lead = below.lead(facts)
    smaller = max((other for other in (*below.terms, below.error) if other and other < scale), default=None)
    inverse = _Growth({_product(_ONE, scale, -1): 1 / lead}, smaller and _product(smaller, scale, -2))
    return of_polynomial(value).times(inverse)


def _growth_of_atom(each: Atom, t: Atom, end: _Growth, facts: Facts) -> _Growth:
    if each.kind in ("sin", "cos"):
        return _Growth({}, _ONE)
    if each.kind not in ("exp", "log", "lgamma", "root"):
        raise _Unclear
    inner = _growth(each.args[0], t, end, facts)
    scale, lead = inner.lead(facts)
    is_exact = inner.error is None and len(inner.terms) == 1
    logarithm = _gathered([(_LINE, rat(scale[0])), (_LOG, rat(scale[1]))], [_ONE])
    if each.kind == "exp" and is_exact and scale == _LINE and (rate := lead.rational) is not None:
        return _Growth({(rate, _0, 0): rat(1)})
    if each.kind == "exp" and scale < _ONE:
        return _Growth({_ONE: rat(1)}, scale)
    if each.kind == "exp" and (scale == _ONE or facts.holds(lead, NEG)):
        return _Growth({}, _ONE if scale <= _LOG else (_0, -_1, 0))
    if each.kind == "root" and is_exact and lead == 1 and not scale[2]:
        return _Growth({(scale[0] / each.data, scale[1] / each.data, 0): lead})
    if each.kind == "log" and not scale[2]:
        return logarithm
    if each.kind == "lgamma" and scale <= _ONE and not scale[2]:
        return logarithm.times(_Growth({_ONE: rat(-1)}))
    if each.kind == "lgamma" and scale == _LINE and all(other == _LINE or other <= _ONE for other in inner.terms):
        # Stirling's formula.
        less_half = inner.plus(_Growth({_ONE: rat(fmpq(-1, 2))}))
        return less_half.times(_Growth({_LOG: rat(1)})).plus(_Growth({_LINE: lead * (log(lead) - 1)}, _ONE))
    raise _Unclear


def _decays(integrand: _Growth, facts: Facts) -> bool:
    """Whether the exponential of this is integrable at infinity."""
    beyond = integrand.plus(_Growth({_LOG: rat(1)}))
    for scale in sorted(beyond.terms, reverse=True):
        if scale >= _LOG and facts.holds(beyond.terms[scale], NON_ZERO):
            return facts.holds(beyond.terms[scale], NEG)
    if any(scale and _ONE < scale < _LOG for scale in beyond.terms) or (beyond.error or _ONE) > _ONE:
        raise _Unclear
    return False


def is_finite(each: Atom, facts: Facts) -> bool:
    """Whether an `integral` atom stands for a finite number. Declines if that is not clear."""
    t, integrand = each.data, facts.reduce(each.args[0])
    ends = [(_Growth({_LINE: rat(1)}), 0)]
    if is_on_line(t):
        ends.append((_Growth({_LINE: rat(-1)}), 0))
    elif t.dense:
        ends.append((_Growth({(_0, -_1, 0): rat(1)}), -2))
    for end, stretch in ends:
        if not _decays(_growth(integrand, t, end, facts).plus(_Growth({_LOG: rat(stretch)})), facts):
            return False
    # Between the ends it must be continuous.
    (inside,) = facts.where([] if is_on_line(t) else [Constraint(t.rat, NON_NEG if t.integer else POS)])
    inner = [part for part in atoms_of(integrand.mask) if part.has(t) and part.args]
    divisors = [value.denominator for value in (integrand, *(part.args[0] for part in inner))]
    for value in (*divisors, *(part.args[0] for part in inner if part.kind in ("log", "lgamma"))):
        if any(factor.has(t) and inside.signs(factor) & ZERO for factor, _ in value.factors()[1]):
            raise _Unclear
    return True
