"""Operations on exact rationals. Each gives None where its value is irrational, undefined or too long."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from giry.core.limits import NUMBER_BITS

_LARGEST_FACTORIAL = 60_000  # its 260,000 digits are just within the limit


def bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def show(value: Fraction) -> str:
    """`n/d`, at any length: `str` refuses integers of more than 4,300 digits."""
    numerator = f"{Decimal(value.numerator):f}"
    return numerator if value.denominator == 1 else f"{numerator}/{Decimal(value.denominator):f}"


def _root(value: int, degree: int) -> int | None:
    if value < 2:
        return value
    if degree > value.bit_length():
        return None
    if degree == 2:
        root = math.isqrt(value)
    else:
        root = 1 << -(-value.bit_length() // degree)
        while (smaller := ((degree - 1) * root + value // root ** (degree - 1)) // degree) < root:
            root = smaller
    return root if root**degree == value else None


def power(base: Fraction, exponent: Fraction) -> Fraction | None:
    if base == 0 and exponent < 0:
        return None
    if exponent.denominator != 1:
        if base < 0:
            return None
        top, bottom = (_root(part, exponent.denominator) for part in base.as_integer_ratio())
        if top is None or bottom is None:
            return None
        base = Fraction(top, bottom)
    if bits(base) == 1:
        return base ** (exponent.numerator and 2 - exponent.numerator % 2)
    size = math.log2(max(abs(base.numerator), base.denominator))
    return base**exponent.numerator if abs(exponent.numerator) <= NUMBER_BITS / size else None


def _gamma(x: Fraction) -> Fraction | None:
    return Fraction(math.factorial(int(x) - 1)) if x.denominator == 1 and 0 < x <= _LARGEST_FACTORIAL else None


def _rising(x: Fraction, steps: Fraction) -> Fraction | None:
    if steps.denominator != 1 or not 0 <= steps * (bits(x) + bits(steps)) <= NUMBER_BITS // 8:
        return None
    top = math.prod(x.numerator + i * x.denominator for i in range(int(steps)))
    return Fraction(top, x.denominator ** int(steps))


def _beta(a: Fraction, b: Fraction) -> Fraction | None:
    if a <= 0 or b <= 0:
        return None
    whole, other = sorted((a, b), key=lambda x: (x.denominator, x))
    top, bottom = _gamma(whole), _rising(other, whole)
    return top / bottom if top and bottom else None


def _choose(n: Fraction, k: Fraction) -> Fraction | None:
    if k <= -1 or k >= n + 1:
        return Fraction(0)
    if n.denominator == k.denominator == 1:
        size = min(n, min(k, n - k) * bits(n))
        return Fraction(math.comb(int(n), int(k))) if size <= NUMBER_BITS // 8 else None
    top, bottom = _rising(n - k + 1, k), _gamma(k + 1)
    return top / bottom if top and bottom else None


def _only(argument: int, value: Fraction) -> Callable[[Fraction, Fraction], Fraction | None]:
    return lambda x, _: value if x == argument else None


# A function of one operand gets that operand twice.
EXACT: dict[str, Callable[[Fraction, Fraction], Fraction | None]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda x, y: x / y if y else None,
    "pow": power,
    "min": min,
    "max": max,
    "beta": _beta,
    "choose": _choose,
    "sqrt": lambda x, _: power(x, Fraction(1, 2)),
    "abs": lambda x, _: abs(x),
    "floor": lambda x, _: Fraction(math.floor(x)),
    "gamma": lambda x, _: _gamma(x),
    "factorial": lambda x, _: _gamma(x + 1),
    "lgamma": lambda x, _: Fraction(0) if x in (1, 2) else None,
    "exp": _only(0, Fraction(1)),
    "log": _only(1, Fraction(0)),
    "sin": _only(0, Fraction(0)),
    "cos": _only(0, Fraction(1)),
    "sigmoid": _only(0, Fraction(1, 2)),
}
