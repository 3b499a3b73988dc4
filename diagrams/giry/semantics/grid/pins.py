"""Observing a function of wires: a change of variables where it has a density, and an indicator where it has atoms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    absolute,
    all_of,
    eq,
    fold,
    if_else,
    negate,
    rebuild,
    substitute,
    subterms,
)
from giry.core.membership import member
from giry.core.ranges import evident, is_discrete
from giry.core.types import INT, REAL, Finite
from giry.semantics.grid.estimates import Array
from giry.semantics.grid.integrands import Integrand, Wire
from giry.semantics.grid.roots import derivative, pieces, solve
from giry.semantics.grid.scopes import Scope, integrals_in
from giry.semantics.grid.terms import by_age, free

_FLAT = ("floor", "lt", "le", "eq")


class Unsolved(Declined):
    """A function of wires cannot be inverted in closed form."""


def moving_wires(integrand: Integrand, value: Expr) -> list[Wire]:
    """The real wires with which a value varies continuously, newest first."""
    moving = set(subterms(value, skip=lambda node: node.op in _FLAT))
    return [wire for wire in reversed(integrand.wires) if wire.is_real and wire.symbol in moving]


def pinned(integrand: Integrand, at: Expr, same: Callable[[Expr, Expr], Expr] = eq) -> list[Integrand]:
    """Integrands that add up to this one with its first output seen to be `at`, and dropped.

    `same` compares values that no real wire moves.
    """
    value, rest = integrand.outputs[0], replace(integrand, outputs=integrand.outputs[1:])
    reals = {wire.symbol for wire in moving_wires(integrand, value)}
    if (parts := pieces(_with_atoms(value, reals), lambda node: not reals.isdisjoint(free(node)))) is None:
        raise Unsolved("An observed value is put together from too many pieces.")
    results = []
    for condition, part in parts:
        piece, wires = rest.weighed(condition), moving_wires(rest, part)
        later = tuple(substitute(output, {part: at}) if wires else output for output in piece.outputs)
        piece = replace(piece, outputs=later, dense=(*piece.dense, bool(wires)))
        results += _by_density(piece, wires, part, at) if wires else [_by_probability(piece, part, at, same)]
    return results


def _with_atoms(value: Expr, reals: set[Symbol]) -> Expr:
    """The same value, with a choice spelled out wherever a discrete factor or power of 0 stops it from moving."""

    def visit(node: Expr, args: Sequence[Expr]) -> Expr:
        whole = rebuild(node, args)
        for still, moved in {"mul": (args, args[::-1]), "div": (args,), "pow": (args[::-1],)}.get(node.op, ()):
            stepwise = reals.isdisjoint(subterms(still, skip=lambda part: part.op in _FLAT))
            if (
                stepwise
                and _has_atoms(still)
                and not reals.isdisjoint(free(moved))
                and not evident(negate(eq(still, 0)))
            ):
                return if_else(eq(still, 0), ONE if node.op == "pow" else ZERO, whole)
        return whole

    return fold(value, visit)


def _has_atoms(value: Expr) -> bool:
    return any(part.op in _FLAT or (isinstance(part, Symbol) and is_discrete(part.type)) for part in subterms(value))


def _by_probability(integrand: Integrand, value: Expr, at: Expr, same: Callable[[Expr, Expr], Expr]) -> Integrand:
    wire = next((wire for wire in integrand.wires if wire.symbol is value), None)
    if wire is None or wire.symbol in free(at):
        return integrand.weighed(same(value, at))
    type = wire.symbol.type
    inside = member(at, type) if isinstance(type, Finite) else all_of([member(at, INT), wire.holds(at)])
    return integrand.weighed(inside).fixed({wire.symbol: at})


def _at_some_point(expr: Expr, symbols: Sequence[Symbol] = ()) -> float:
    values: dict[Expr, Array] = {x: np.asarray(0.3 + 0.4 / (i + 2**0.5)) for i, x in enumerate(symbols)}
    with np.errstate(all="ignore"):
        return float(Scope(values, Scope()).value(expr))


def _really_moves(value: Expr, x: Symbol) -> bool:
    """False where x cancels, as in `x / (x + 2 * x)`."""
    slope, symbols = derivative(value, x), by_age(free(value))
    if slope is None or not free(slope) or integrals_in(slope):
        return slope is not ZERO
    terms = (node for node in subterms(slope) if node.op in ("add", "sub") and free(node))
    sums = ([abs(_at_some_point(part, symbols)) for part in (node, node.args[0])] for node in terms)
    return abs(_at_some_point(slope, symbols)) > 1e-12 or not any(total < 1e-12 * part for total, part in sums)


def _by_density(integrand: Integrand, wires: list[Wire], value: Expr, at: Expr) -> list[Integrand]:
    target = Symbol("t", REAL)
    options = []
    for wire in wires:
        x = wire.symbol
        both = x in free(at)
        roots = solve(value - at if both else value, target, x)
        slopes = [derivative(root.value, target) for root in roots or ()]
        if roots and None not in slopes and _really_moves(value, x):
            options.append((wire, roots, slopes, {target: ZERO if both else at}))
    if not options:
        names = ", ".join(f"`{wire.symbol.name}`" for wire in wires)
        raise Unsolved(f"The density of a function of {names} is needed, but that function cannot be inverted.")
    wire, roots, slopes, seen = min(options, key=lambda option: len(option[1]))
    results = []
    for root, slope in zip(roots, slopes):
        weights = [substitute(weight, seen) for weight in (root.condition, absolute(slope or ONE))]
        solution = substitute(root.value, seen)
        if not free(solution) and np.isinf(_at_some_point(solution)):
            raise Unsolved(f"The observed value is reached only as `{wire.symbol.name}` goes to infinity.")
        results.append(integrand.weighed(*weights, wire.holds(solution)).fixed({wire.symbol: solution}))
    return results
