"""Inferred types contain every value that an expression takes, since requirements are discharged by them."""

import random
from fractions import Fraction

import mpmath
import pytest

from giry.core import expr
from giry.core.expr import Num, Symbol, apply, fold, num, substitute
from giry.core.ranges import range_of
from giry.core.types import BIT, INT, NAT, NON_NEG, POS, PROB, REAL, Interval

POINTS = {
    REAL: [-7, Fraction(-1, 3), 0, 1, 40],
    POS: [Fraction(1, 100), 1, 9],
    NON_NEG: [0, Fraction(1, 4), 3],
    PROB: [0, Fraction(1, 4), 1],
    BIT: [0, 1],
    NAT: [0, 1, 6],
    INT: [-3, 0, 2],
    Interval(num(-2), num(Fraction(1, 2)), open_hi=True): [-2, 0, Fraction(49, 100)],
}
ORACLE = {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "mul": lambda x, y: x * y,
    "div": lambda x, y: x / y,
    "pow": lambda x, y: x**y,
    "min": min,
    "max": max,
    "abs": abs,
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "floor", "sin", "sigmoid", "gamma")},
}
BINARY = ("add", "sub", "mul", "div", "pow", "min", "max")


def random_expr(rng, symbols, depth):
    if depth == 0:
        return rng.choice([*symbols, *symbols, num(rng.choice([-2, -1, 0, 1, 2, 3])), expr.HALF])
    op = rng.choice([*ORACLE, *BINARY])
    return apply(op, *(random_expr(rng, symbols, rng.randrange(depth)) for _ in range(1 + (op in BINARY))))


def oracle(root, point):
    def visit(node, args):
        if not args:
            value = node.value if isinstance(node, Num) else Fraction(point[node])
            return mpmath.mpf(value.numerator) / value.denominator
        result = ORACLE[node.op](*args)
        if not isinstance(result, mpmath.mpf) or not (result == 0 or 1e-20 < abs(result) < 1e2):
            raise ValueError
        return result

    return fold(root, visit)


def test_ranges_and_exact_values_agree_with_mpmath():
    rng, tried = random.Random(0), 0
    for _ in range(4000):
        symbols = [Symbol("x", rng.choice(list(POINTS))) for _ in range(2)]
        root = random_expr(rng, symbols, 3)
        point = {symbol: rng.choice(POINTS[symbol.type]) for symbol in symbols}
        try:
            with mpmath.workdps(80):
                value = float(oracle(root, point))
        except (ValueError, ZeroDivisionError):
            continue
        tried += 1
        bounds = range_of(root)
        assert bounds.lo - 1e-12 <= value <= bounds.hi + 1e-12, (root, point)
        if isinstance(exact := substitute(root, {x: num(v) for x, v in point.items()}), Num):
            assert float(exact.value) == pytest.approx(value, abs=1e-12)
            assert not (bounds.open_lo and exact.value == bounds.lo), (root, point)
            assert not (bounds.open_hi and exact.value == bounds.hi), (root, point)
            assert exact.value.denominator == 1 or not bounds.integer
    assert tried > 2000
