"""Rigorous values: each ball contains the true number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

from flint import arb, ctx, fmpq

from giry.core.errors import Declined
from giry.core.expr import to_float
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.ring import Atom, Degenerate, Rat, rat

Point = Mapping[Atom, fmpq]

_PRECISIONS = (96, 512, 4096)
FUNCTIONS: dict[str, Callable[[arb], arb]] = {
    "log": lambda x: abs(x).log(),
    "lgamma": arb.lgamma,
    "exp": arb.exp,
    "floor": arb.floor,
    "erf": arb.erf,
    "sin": arb.sin,
    "cos": arb.cos,
}


def exact_at(value: Rat, point: Point) -> Rat:
    """With the point put in at the top level, and in the floors there."""
    images = {}
    for each in value.atoms:
        if each in point:
            images[each] = rat(point[each])
        elif each.kind == "floor" and (inner := exact_at(each.args[0], point).rational) is not None:
            images[each] = rat(int(inner.floor()))
    return value.replaced(images)


def ball(value: Rat, point: Point) -> arb:
    """At the working precision. It is NaN where the value is undefined or not known."""
    try:
        value = exact_at(value, point)
    except Degenerate:
        return arb.nan()
    balls = {each: _atom_ball(each, point) for each in value.atoms}

    def polynomial(part: Rat) -> arb:
        result = arb(0)
        for coefficient, powers in part.monomials():
            term = arb(coefficient)
            for each, power in powers.items():
                term *= balls[each] ** power if power > 1 else balls[each]
            result += term
        return result

    return polynomial(value) if value.den.is_one() else polynomial(value) / polynomial(value.denominator)


def _atom_ball(each: Atom, point: Point) -> arb:
    tick()
    match each.kind:
        case "pi":
            return arb.pi()
        case "constant":
            known: arb = each.data.ball()
            return known
        case "variable" | "integral":
            return arb.nan()
    argument = ball(each.args[0], point)
    return argument.root(each.data) if each.kind == "root" else FUNCTIONS[each.kind](argument)


def sharpening(compute: Callable[[], arb]) -> Iterator[arb]:
    """The same number at ever higher precision."""
    for precision in _PRECISIONS:
        with ctx.workprec(precision):
            result = compute()
        yield result


def sign_of(compute: Callable[[], arb]) -> int | None:
    """-1, 0 or 1, or None if no precision tells."""
    for value in sharpening(compute):
        if value > 0 or value < 0 or value.is_zero():
            return (value > 0) - (value < 0)
    return None


def sign_at(value: Rat, point: Point) -> int | None:
    return sign_of(lambda: ball(value, point))


def accurate(compute: Callable[[], arb]) -> arb:
    """A ball that fixes every digit of a float, or that shows the number to be below the least float."""
    for value in sharpening(compute):
        if value.is_finite() and (value.rel_accuracy_bits() >= 60 or abs(value) < arb(2) ** -1100):
            return value
    raise Declined("A closed form was found, but its digits cannot be fixed.")


def as_float(compute: Callable[[], arb]) -> float:
    value = accurate(compute)
    if not abs(value) > arb(2) ** -1100:
        return 0.0
    return to_float(fraction(value.mid().fmpq())) if abs(value) < arb(2) ** 1100 else float(value.sgn()) * float("inf")


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))
