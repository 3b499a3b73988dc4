"""Operations on FLINT's polynomials that refuse what would take too long."""

from __future__ import annotations

import math
from collections.abc import Sequence

from flint import fmpq, fmpq_mpoly

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics import products
from giry.semantics.products import TOO_LARGE

# FLINT cannot be interrupted, so sizes are what keeps one operation short.
_MOST_TERMS = 100_000
_HIGHEST_DEGREE = 400


def reduced(poly: fmpq_mpoly, old: fmpq_mpoly, new: fmpq_mpoly) -> fmpq_mpoly:
    while not (split := divmod(poly, old))[0].is_zero():
        poly = split[1] + times(split[0], new)
    return poly


def cancelled(left: fmpq_mpoly, right: fmpq_mpoly) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    if right.is_one() or left.is_one():
        return left, right
    shared = left.gcd(right)
    return (left, right) if shared.is_one() else (left / shared, right / shared)


def times(left: fmpq_mpoly, right: fmpq_mpoly) -> fmpq_mpoly:
    if len(product := products.times(left, right)) > _MOST_TERMS or product.total_degree() > _HIGHEST_DEGREE:
        raise Declined(TOO_LARGE)
    return product


def coefficients_of(poly: fmpq_mpoly, index: int) -> list[fmpq_mpoly]:
    generator, parts = poly.context().gen(index), []
    while True:
        poly, rest = divmod(poly, generator)
        parts.append(rest)
        if poly.is_zero():
            return parts


def factored(poly: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    tick()
    if poly.is_constant():
        return poly.leading_coefficient(), []
    if poly.total_degree() == 1:
        # FLINT is slow to find that a line has no factors.
        parts = poly.coeffs()
        content = fmpq(math.gcd(*(int(c.p) for c in parts)), math.lcm(*(int(c.q) for c in parts)))
        content = content if parts[0] > 0 else -content
        return content, [(poly / content, 1)]
    if len(poly) > _MOST_TERMS // 10:
        raise Declined(TOO_LARGE)
    constant, factors = poly.factor()
    return constant, [(factor, int(power)) for factor, power in factors]


def composed(poly: fmpq_mpoly, changes: Sequence[tuple[int, fmpq_mpoly, fmpq_mpoly]]) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    """The polynomial at these quotients, over the common denominator that its degrees call for."""
    degrees = poly.degrees()
    changes = [change for change in changes if degrees[change[0]] > 0]

    def horner(part: fmpq_mpoly, level: int) -> fmpq_mpoly:
        if level == len(changes) or part.is_zero():
            return part
        index, num, den = changes[level]
        parts = coefficients_of(part, index)
        result, scale = part * 0, den ** (int(degrees[index]) + 1 - len(parts))
        for coefficient in reversed(parts):
            result, scale = times(result, num) + times(horner(coefficient, level + 1), scale), times(scale, den)
        return result

    common = poly.context().constant(1)
    for index, _, den in changes:
        for _ in range(0 if den.is_one() else int(degrees[index])):
            common = times(common, den)
    return horner(poly, 0), common
