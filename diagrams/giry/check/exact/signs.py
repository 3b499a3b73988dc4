"""The signs of polynomials on the range of some real params. Every answer of yes is a proof.

Each param is written as a share of its range. A polynomial in shares between 0 and 1 is a combination of products of
them and their complements, and it has a sign if all of the coefficients have.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly

from giry.core.expr import Expr, negate, substitute
from giry.core.limits import tick
from giry.core.ranges import conjuncts, evident
from giry.core.types import Interval
from giry.semantics.finite.numbers import Number, Numbers
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular

_MOST_TERMS = 70_000
_RAISINGS = 12
_HIGHEST_FACTORED = 400


class _End(NamedTuple):
    at: fmpq_mpoly
    is_open: bool


_Ends = tuple[_End | None, _End | None]


class Region:
    """`boxes` each give ends for every param, in terms of the earlier ones, and each holds all of their values."""

    def __init__(self, numbers: Numbers, point: Mapping[Expr, Expr]) -> None:
        self.numbers, self.ring = numbers, numbers.ring
        self.excluded: frozenset[str] = frozenset()  # irreducible polynomials whose roots are left out
        self._signs: dict[str, tuple[int, bool]] = {}
        declared = []
        for symbol in numbers.indeterminates:
            type = symbol.type
            assert isinstance(type, Interval)
            declared.append((self._end(type.lo, type.open_lo, point), self._end(type.hi, type.open_hi, point)))
        wheres = dict.fromkeys(part for x in numbers.indeterminates for part in conjuncts(substitute(x.where, point)))
        self.facts = [where for where in wheres if where.args]
        self.is_thin = any(fact.op not in ("lt", "le", "not") for fact in self.facts)
        narrowed = self._narrowed(declared)
        self.boxes = [declared, narrowed] if self.facts else [declared]

    def _polynomial(self, expr: Expr) -> fmpq_mpoly | None:
        with suppress(NotTabular):
            if (ratio := self._ratio(self.numbers.of(expr))).bottom.is_one():
                return ratio.top
        return None

    def _ratio(self, number: Number) -> Ratio:
        return number if isinstance(number, Ratio) else Ratio(self.ring.constant(number), self.ring.constant(1))

    def _end(self, bound: Expr | None, is_open: bool, point: Mapping[Expr, Expr]) -> _End | None:
        at = None if bound is None else self._polynomial(substitute(bound, point))
        return None if at is None else _End(at, is_open)

    def _narrowed(self, declared: Sequence[_Ends]) -> list[_Ends]:
        """A `where` that is linear in its last param gives that param another end."""
        box = list(declared)
        for fact in self.facts:
            gap = self._polynomial(fact.args[1] - fact.args[0]) if fact.op in ("lt", "le") else None
            if gap is not None and not gap.is_constant():
                i = max(i for i, degree in enumerate(gap.degrees()) if degree)
                if (slope := gap.derivative(i)).is_constant():
                    end = _End(self.ring.gen(i) - gap / slope, fact.op == "lt")
                    box[i] = (end, box[i][1]) if slope.leading_coefficient() > 0 else (box[i][0], end)
        return box

    def holds(self, condition: Expr) -> bool:
        if evident(condition) or condition in self.facts:
            return True
        match condition.op, condition.args:
            case "and", _:
                return all(map(self.holds, conjuncts(condition)))
            case "or", (left, right):
                return self.holds(left) or self.holds(right)
            case "not", (inner,) if inner.op in ("lt", "le"):
                return self._is_positive(self._gap(*inner.args[::-1]), strictly=inner.op == "le")
            case "not", (inner,) if inner.op == "eq":
                return not (gap := self._gap(*inner.args).top).is_zero() and not self.roots(gap)
            case "not", (inner,) if inner.op == "and":
                return any(self.holds(negate(part)) for part in conjuncts(inner))
            case "lt" | "le", (left, right):
                return self._is_positive(self._gap(left, right), strictly=condition.op == "lt")
            case "eq", (left, right):
                return self._gap(left, right).top.is_zero()
        return False

    def is_within(self, gap: Ratio, allowed: fmpq) -> bool:
        return self._is_positive(gap + allowed, strictly=False) and self._is_positive(
            gap * -1 + allowed, strictly=False
        )

    def roots(self, polynomial: fmpq_mpoly) -> frozenset[str]:
        """The irreducible factors that might be 0 somewhere."""
        if self._sign(polynomial)[1]:
            return frozenset()
        return (
            frozenset(str(factor) for factor, _ in _factored(polynomial)[1] if not self._sign(factor)[1])
            - self.excluded
        )

    def _gap(self, small: Expr, large: Expr) -> Ratio:
        return self._ratio(self.numbers.of(large) - self.numbers.of(small))

    def _is_positive(self, ratio: Ratio, strictly: bool) -> bool:
        """Wherever the ratio is defined."""
        if ratio.top.is_zero():
            return not strictly
        sign = 1
        for polynomial in (ratio.top, ratio.bottom):
            if not (own := self._sign(polynomial)[0]):
                scale, factors = _factored(polynomial)
                own = math.prod([self._sign(f)[0] for f, power in factors if power % 2], start=1 if scale > 0 else -1)
            sign *= own
        return sign > 0 and not (strictly and self.roots(ratio.top))

    def _sign(self, polynomial: fmpq_mpoly) -> tuple[int, bool]:
        """1 if it is never negative, -1 if it is never positive, else 0; and whether it is also never 0."""
        if (key := str(polynomial)) not in self._signs:
            signs = [self._sign_on(polynomial, box) for box in self.boxes]
            self._signs[key] = max(signs, key=lambda sign: (sign[1], abs(sign[0])))
        return self._signs[key]

    def _sign_on(self, polynomial: fmpq_mpoly, box: Sequence[_Ends]) -> tuple[int, bool]:
        pieces, gens = [polynomial], self.ring.gens()
        for i, (lo, hi) in reversed(list(enumerate(box))):
            tick()
            if len(pieces) > 16 or math.prod(degree + 1 for degree in pieces[0].degrees()) > _MOST_TERMS:
                return 0, False
            x = gens[i]
            shares = [lo.at + (hi.at - lo.at) * x if hi else lo.at + x] if lo else [hi.at - x] if hi else [x, -x]
            if any(piece.degrees()[i] > 0 for piece in pieces):
                pieces = [piece.compose(*gens[:i], share, *gens[i + 1 :]) for piece in pieces for share in shares]
        signs = [self._sign_in_shares(piece, box) for piece in pieces]
        return (signs[0][0], all(strict for _, strict in signs)) if len({s for s, _ in signs}) == 1 else (0, False)

    def _sign_in_shares(self, polynomial: fmpq_mpoly, box: Sequence[_Ends]) -> tuple[int, bool]:
        """A share s of a bounded range becomes 1 / (1 + t), so that every variable lies in [0, ∞]."""
        if polynomial.is_zero():
            return 0, False
        degrees, gens = polynomial.degrees(), self.ring.gens()
        bounded = [bool(lo and hi) for lo, hi in box]
        flipped = {
            tuple(d - e if flip else e for e, d, flip in zip(powers, degrees, bounded)): coefficient
            for powers, coefficient in polynomial.terms()
        }
        shifted = self.ring.from_dict(flipped).compose(*(t + 1 if flip else t for t, flip in zip(gens, bounded)))
        raiser = math.prod((1 + t for t, degree in zip(gens, degrees) if degree > 1), start=self.ring.constant(1))
        for raisings in range(_RAISINGS):
            tick()
            if len(signs := {1 if coefficient > 0 else -1 for coefficient in shifted.coeffs()}) == 1:
                tops = [degree + raisings * (degree > 1) for degree in degrees]
                return signs.pop(), _has_every_corner(shifted, box, tops)
            if raiser.is_one() or len(shifted) * len(raiser) > _MOST_TERMS:
                break
            shifted *= raiser
        return 0, False


def _factored(polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    """Factoring cannot be interrupted. Only repeated factors are quick to find at any degree."""
    if any(part.total_degree() > _HIGHEST_FACTORED for part, _ in polynomial.factor_squarefree()[1]):
        raise NotTabular
    return polynomial.factor()


def _has_every_corner(polynomial: fmpq_mpoly, box: Sequence[_Ends], degrees: Sequence[int]) -> bool:
    """Whether some term is not 0 at each corner that the ranges include."""
    corners = {}
    for i, (lo, hi) in enumerate(box):
        ends = [(hi, 0), (lo, degrees[i])] if lo and hi else [(lo or hi, 0)]
        if degrees[i] and (powers := [power for end, power in ends if not (end and end.is_open)]):
            corners[i] = powers
    present = {tuple(powers[i] for i in corners) for powers in polynomial.monoms()}
    return all(corner in present for corner in itertools.product(*corners.values()))
