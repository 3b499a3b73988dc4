"""Kalman's filter on expressions: a chain of Gaussian wires whose scales or slopes are other wires is integrated out.

Only variances are added and divided, so no digits cancel where a step is narrow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from giry.core.expr import ONE, ZERO, Expr, Num, Symbol, apply, exp, fold, total
from giry.core.limits import tick
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.terms import free, log_terms

SHORTEST, LONGEST = 6, 400

_Form = dict[Expr, Expr]
"""A linear form: the coefficient of each wire, and under `ONE` the rest."""


class _Square(NamedTuple):
    """The weight `exp(-form^2 / (2 * variance))`."""

    form: _Form
    variance: Expr


def collapsed(integrand: Integrand) -> Integrand:
    """The same measure without its hidden chain. It is the same object if there is none, or a network does as well."""
    shown = frozenset().union(
        *map(free, (*integrand.outputs, integrand.signed)), *(w.limiters for w in integrand.wires)
    )
    chain = {w.symbol for w in integrand.wires if w.is_real and not w.bounds and w.symbol not in shown}
    if not SHORTEST <= len(chain) <= LONGEST:
        return integrand
    terms = [term for weight in integrand.weights for term in log_terms(weight)]
    for term in terms:
        if (parts := _squared(term)) is None:
            chain -= free(term)
        elif _square(*parts, chain) is None:
            base = parts[1]
            chain -= free(base.args[1]) if base.op == "div" else frozenset()
            chain -= free(term) if _square(*parts, chain) is None else frozenset()
    rest = [term for term in terms if chain.isdisjoint(free(term))]
    splits = (_squared(term) for term in terms if not chain.isdisjoint(free(term)))
    squares = [square for parts in splits if parts and (square := _square(*parts, chain))]
    slopes = (slope for square in squares for x, slope in square.form.items() if x is not ONE)
    if len(chain) < SHORTEST or not any(map(free, (*slopes, *(square.variance for square in squares)))):
        return integrand
    if all(len(square.form.keys() - {ONE}) < 2 for square in squares):
        return integrand
    for x in (wire.symbol for wire in integrand.wires if wire.symbol in chain):
        tick()
        # Start from a square with a known slope, so that nothing is divided by a slope that may be 0.
        mine = [square for square in squares if x in square.form]
        mine.sort(key=lambda s: (not isinstance(s.form[x], Num), len(s.form.keys() - {ONE})))
        if not mine or not isinstance(mine[0].form[x], Num) or any(len(s.form) > 4 for s in mine):
            return integrand
        squares = [square for square in squares if x not in square.form]
        slope = mine[0].form[x]
        belief = _Square({y: c / slope for y, c in mine[0].form.items()}, mine[0].variance / slope**2)
        # Observations come before steps, which keeps the slopes simple.
        for square in sorted(mine[1:], key=lambda s: len(s.form.keys() - {ONE})):
            belief, surprise = _updated(belief, square, x)
            squares.append(surprise)
        # A variance that has underflowed is unknown, and no weight of 0.
        rest.append(apply("finite", apply("log", 2 * apply("pi") * belief.variance)) / 2)
    # Not written as powers, whose zeros would each be searched for as a landmark.
    surprises = ((square.form.get(ONE, ZERO), square.variance) for square in squares)
    rest += [-apply("times", gap, gap / variance) / 2 for gap, variance in surprises]
    wires = tuple(wire for wire in integrand.wires if wire.symbol not in chain)
    return replace(integrand, wires=wires, weights=(exp(total(rest)),))


def _updated(belief: _Square, seen: _Square, x: Symbol) -> tuple[_Square, _Square]:
    """Two squares with the same product: one in which x has slope 1, as in the belief, and one without x."""
    slope = seen.form[x]
    variance = seen.variance + slope**2 * belief.variance
    kept, gain = seen.variance / variance, slope * belief.variance / variance
    old, new = ({y: c for y, c in square.form.items() if y is not x} for square in (belief, seen))
    return (
        _Square({x: ONE} | _combined(kept, old, gain, new), belief.variance * kept),
        _Square(_combined(-slope, old, ONE, new), variance),
    )


def _combined(a: Expr, first: _Form, b: Expr, second: _Form) -> _Form:
    sums = {
        y: total([scale * form[y] for scale, form in ((a, first), (b, second)) if y in form]) for y in first | second
    }
    return {y: c for y, c in sums.items() if c is not ZERO}


def _squared(term: Expr) -> tuple[Expr, Expr] | None:
    """The variance and the base, if the term is a negative multiple of a square."""
    match term.op, term.args:
        case "mul", (Num() as scale, power) if scale.value < 0 and power.op == "pow":
            base, exponent = power.args
            return (-1 / (2 * scale), base) if isinstance(exponent, Num) and exponent.value == 2 else None
    return None


def _square(variance: Expr, base: Expr, chain: set[Symbol]) -> _Square | None:
    if base.op == "div" and chain.isdisjoint(free(base.args[1])):
        base, variance = base.args[0], variance * base.args[1] ** 2

    def visit(node: Expr, forms: Sequence[_Form | None]) -> _Form | None:
        if chain.isdisjoint(free(node)):
            return {ONE: node}
        match node.op, forms:
            case "symbol", _:
                return {node: ONE}
            case "add" | "sub", (dict() as left, dict() as right):
                return _combined(ONE, left, ONE if node.op == "add" else -ONE, right)
            case "mul" | "div", (dict() as left, _) if chain.isdisjoint(free(scale := node.args[1])):
                return _combined(scale if node.op == "mul" else 1 / scale, left, ZERO, {})
            case "mul", (_, dict() as right) if chain.isdisjoint(free(node.args[0])):
                return _combined(node.args[0], right, ZERO, {})
        return None

    return None if (form := fold(base, visit)) is None else _Square(form, variance)
