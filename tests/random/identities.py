"""Equations between numbers, by laws that hold only on part of the line. mpmath recomputes each verdict."""

import itertools
import re
from fractions import Fraction

import mpmath
from finite_trials import expect
from trees import Undefined, checked

import giry
from giry.core.errors import GiryError

_PROBES = {
    "Real": "-7/3 -2 -1 -1/2 0 1/2 1 2 37/10",
    "Pos": "1/10 1/2 1 2 37/10",
    "NonNeg": "0 1/2 1 2 37/10",
    "Prob": "0 1/3 1/2 1",
    "Int": "-3 -2 -1 0 1 2 5",
    "Nat": "0 1 2 3 6",
    "-1..2": "-1 0 1 2",
    "[-2, -1]": "-2 -3/2 -1",
}
# A, B and C stand for any terms. Each line is written both in Giry and, with ** for ^, in Python.
_LAWS = """
    log(A * B) = log(A) + log(B) ; log(A / B) = log(abs(A)) - log(abs(B)) ; log(A^2) = 2 * log(A) ; exp(log(A)) = A
    log(A^B) = B * log(A) ; log(exp(A)) = A ; exp(A + B) = exp(A) * exp(B) ; exp(A)^B = exp(A * B)
    sqrt(A^2) = A ; sqrt(A^2) = abs(A) ; sqrt(A)^2 = A ; sqrt(A * B) = sqrt(A) * sqrt(B) ; sqrt(A^2 * B) = A * sqrt(B)
    (A^B)^C = A^(B * C) ; (A^2)^B = A^(2 * B) ; (A * B)^C = A^C * B^C ; A^(B + C) = A^B * A^C ; A^(B + 1) = A * A^B
    0^A = 0 ; 0^abs(A) = 0 ; A^0 = 1 ; 0^A * 0^B = 0^(A * B) ; (0 - 1)^(2 * A) = 1 ; (0 - A)^B = A^B ; (A^3)^(1/3) = A
    A / A = 1 ; A * B / B = A ; (A^2 - B^2) / (A - B) = A + B ; 1 / (1 / A) = A ; A * (B + C) = A * B + A * C
    abs(A * B) = abs(A) * B ; abs(A + B) = abs(A) + abs(B) ; abs(A)^2 = A^2 ; abs(A) = max(A, 0 - A) ; abs(A) = A
    max(A, B) + min(A, B) = A + B ; C * max(A, B) = max(C * A, C * B) ; max(A, B)^2 = max(A^2, B^2) ; max(A, A^2) = A^2
    1 / max(A, B) = min(1 / A, 1 / B) ; exp(min(A, B)) = min(exp(A), exp(B)) ; min(A, B) = A ; max(A, A * B) = A
    floor(A + B) = floor(A) + B ; floor(A) = A ; floor(2 * A) = 2 * floor(A) ; floor(0 - A) = 0 - floor(A)
    floor(A / 2) + floor((A + 1) / 2) = A ; floor(A + 1) = floor(A) + 1 ; floor(A * B) = floor(A) * B
    gammafn(A + 1) = A * gammafn(A) ; gammafn(A + 1) = factorial(A) ; lgamma(A + 1) = lgamma(A) + log(A)
    gammafn(A) / gammafn(A - 1) = A - 1 ; abs(gammafn(A)) = gammafn(A) ; exp(lgamma(A)) = gammafn(A)
    gammafn(A) * gammafn(A + 1/2) = 2^(1 - 2 * A) * sqrt(pi) * gammafn(2 * A) ; betafn(A, 1) = 1 / A
    A^B = exp(B * log(A))
    choose(A, B) = choose(A, A - B) ; choose(A, 1) = A ; choose(A, 2) = A * (A - 1) / 2 ; choose(A, A) = 1
    choose(A + 1, B + 1) = choose(A, B) + choose(A, B + 1) ; choose(A, B) * B = A * choose(A - 1, B - 1)
    sigmoid(A) + sigmoid(0 - A) = 1 ; sigmoid(log(A)) = A / (1 + A) ; sin(A)^2 + cos(A)^2 = 1 ; sin(pi * A) = 0
    sqrt(1 - sin(A)^2) = cos(A) ; (A < B) = (A * C < B * C) ; (A < B) = (A^2 < B^2) ; (A < B) = (A + 1 <= B)
    (A < B) = (A <= B) ; (A == B) = 0 ; (A == B) * A = (A == B) * B ; (A < B) = (1 / B < 1 / A) ; (A < B) + (B < A) = 1
    (A * B == 0) = (A == 0) ; (A^2 == B^2) = (A == B) ; (log(A) < B) = (A < exp(B)) ; (sqrt(A) < B) = (A < B^2)
"""
_TERMS = (
    "(A + B);(A - B);(A * B);(A / B);(A^2);(A + 1);(A / 2);(0 - A);abs(A);exp(A);sqrt(A);max(A, B);(A < B);floor(A)"
)
_CONTEXTS = ["A", "A", "A", "A * B", "(0 < B) * A", "exp(A)", "abs(A)", "A^2", "max(A, B)"]


class _Unclear(Exception):
    """Rounding could change the outcome."""


def _sign(x):
    if 0 < abs(x) < 1e-40:
        raise _Unclear
    return mpmath.sign(x)


class _Number:
    """A real number whose operations are defined just where the manual says."""

    def __init__(self, x):
        if abs(x) > 1e30:
            raise _Unclear
        self.x = mpmath.mpf(x)

    @staticmethod
    def lifted(function):
        return lambda *numbers: _Number(function(*(number.x for number in numbers)))


def _whole(x):
    return _sign(x - mpmath.nint(x)) == 0


def _choose(n, k):
    inside = _sign(k + 1) > 0 and _sign(n + 1 - k) > 0
    return checked(mpmath.binomial(n, k) if inside else 0, _sign(n + 1) > 0 and (inside or (_whole(n) and _whole(k))))


for _name, _function in {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "mul": lambda x, y: x * y,
    "truediv": lambda x, y: x / checked(y, _sign(y)),
    "pow": lambda x, y: checked(x, _sign(x) > 0 or (_sign(y) >= 0 if x == 0 else _whole(y))) ** y,
    "lt": lambda x, y: _sign(x - y) < 0,
    "le": lambda x, y: _sign(x - y) <= 0,
    "eq": lambda x, y: _sign(x - y) == 0,
}.items():
    setattr(_Number, f"__{_name}__", _Number.lifted(_function))
_FUNCTIONS = {
    **{"abs": abs, "max": max, "min": min, "exp": mpmath.exp, "sin": mpmath.sin, "cos": mpmath.cos, "choose": _choose},
    "log": lambda x: mpmath.log(checked(x, _sign(x) > 0)),
    "sqrt": lambda x: mpmath.sqrt(checked(x, _sign(x) >= 0)),
    "floor": lambda x: x if _whole(x) else mpmath.floor(x),
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "gammafn": lambda x: mpmath.gamma(checked(x, _sign(x) > 0 or not _whole(x))),
    "lgamma": lambda x: mpmath.loggamma(checked(x, _sign(x) > 0)),
    "factorial": lambda x: mpmath.factorial(checked(x, _whole(x) and x >= 0)),
    "betafn": lambda x, y: mpmath.beta(checked(x, _sign(x) > 0), checked(y, _sign(y) > 0)),
}


def _holds(sides, point):
    """Whether both sides are defined and equal at these values of the params, or None if that is unclear."""
    with mpmath.workdps(80):
        names = {name: _Number.lifted(function) for name, function in _FUNCTIONS.items()}
        try:
            names |= {name: _Number(mpmath.mpf(x.numerator) / x.denominator) for name, x in point.items()}
            names |= {"number": _Number, "pi": _Number(mpmath.pi)}
            left, right = (eval(re.sub(r"\d+", r"number(\g<0>)", side).replace("^", "**"), names).x for side in sides)
        except Undefined:
            return False
        except _Unclear:
            return None
        scale = max(abs(left), abs(right))
        return abs(left - right) <= 1e-70 * scale or (None if abs(left - right) < 1e-45 else False)


def _filled(pattern, make):
    terms = {letter: make() for letter in "ABC"}
    return re.sub("[ABC]", lambda letter: terms[letter[0]], pattern)


def identity(rng):
    types = {name: rng.choice(list(_PROBES)) for name in "xy"}

    def term(depth):
        if depth and rng.random() < 0.4:
            return _filled(rng.choice(_TERMS.split(";")), lambda: term(depth - 1))
        return rng.choice(["x", "x", "x", "y", "y", "y", "2", "(1/2)", "1"])

    law = _filled(rng.choice(re.split(r" ; |\n +", _LAWS.strip())), lambda: term(2))
    context = rng.choice(_CONTEXTS).replace("B", term(1))
    sides = [context.replace("A", f"({side})") for side in law.split(" = ")]
    claim = rng.choice(["({})", "|({})>", "Normal({}, 1)"])
    declared = "".join(f"param {name} : {type}\n" for name, type in types.items())
    text = f"{declared}check it: " + " = ".join(map(claim.format, sides))
    probes = [
        dict(zip(types, map(Fraction, row))) for row in itertools.product(*(_PROBES[t].split() for t in types.values()))
    ]
    try:
        (report,) = giry.parse(text).check("it", timeout=3)
    except GiryError as error:
        expect(not any(_holds(sides, point) for point in probes), f"refused: {error}", text)
        return "refused"
    if report.verdict == "proved":
        broken = [point for point in probes if _holds(sides, point) is False]
        expect(not broken, f"{report}\nbut it fails at {broken[:1]}", text)
    if report.verdict == "refuted":
        witness = {name: Fraction(x) for name, x in report.witness.inputs.items()} if report.witness else {}
        expect(not all(_holds(sides, point | witness) for point in probes), f"{report}\nbut it holds there", text)
    return str(report.verdict)
