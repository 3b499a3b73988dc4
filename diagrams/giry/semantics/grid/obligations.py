"""Looking for values that are undefined, and for divisions by a mass of 0."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from giry.core.errors import GiryError, Undefined, ZeroMass
from giry.core.expr import Expr, absolute, any_of, apply, le, negate, num, substitute, subterms
from giry.core.ranges import is_discrete
from giry.semantics.grid.estimates import Array, Mask, added
from giry.semantics.grid.flatten import Obligation
from giry.semantics.grid.integrals import Integral
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.landmarks import landmarks_of
from giry.semantics.grid.scatter import scatter, surveys_of
from giry.semantics.grid.scopes import Scope, integrals_in
from giry.semantics.grid.terms import free, logarithm

_PROBES, _COSTLY_PROBES = 2048, 48
_FLAT = ("max", "min", "if", "case", "floor", "lt", "le", "eq")
_MARGIN = 1 / num(10**9)


def _forgiving(condition: Expr) -> Expr:
    """The condition, made to hold where it might fail only in floats, as `0 < exp(x)` does far out."""
    lenient: dict[Expr, Expr] = {}
    for node in (condition, *(arg for part in subterms(condition) if part.op in ("and", "or") for arg in part.args)):
        if node.op in ("lt", "le", "eq"):
            left, right = node.args
            slack = _MARGIN * (absolute(left) + absolute(right))
            # A tie counts where values are discrete, or where a function is flat.
            ties = all(is_discrete(x.type) for x in free(node)) or any(p.op in _FLAT for p in subterms(left, right))
            if ties and node.op != "le":
                nearly = node
            else:
                nearly = le(absolute(left - right), slack) if node.op == "eq" else le(left, right + slack)
            lenient[node] = any_of([nearly, apply("mayhold", node, data=ties and node.op == "lt")])
    return substitute(condition, lenient)


def _failure(condition: Expr, cause: str | None) -> Expr:
    return apply("vanishes", logarithm(condition)) if cause else negate(_forgiving(condition))


def breaches(obligation: Obligation, scope: Scope) -> Mask:
    """The points of a scope, which gives the inputs and params, at which the obligation is shown to be broken."""
    failure = _failure(obligation.condition, obligation.cause)
    needed, wires = set(free(failure)), list[Wire]()
    for wire in reversed(obligation.wires if needed else ()):
        if wire.symbol in needed:
            wires.insert(0, wire)
            needed |= wire.limiters
    # Few conditions ever fail, and that can be seen without the weights.
    repeats = max(4, (_COSTLY_PROBES if integrals_in(failure) else _PROBES) // scope.size) if wires else 1
    probes = scope.at(np.repeat(np.arange(scope.size), repeats))
    probes = scatter(wires, surveys_of(wires, landmarks_of([failure])), probes, np.random.default_rng(0))
    valid = sum((probes.full(wire.symbol) for wire in wires), np.zeros(probes.size))
    suspects = np.flatnonzero(((probes.full(failure) == 1) & ~np.isnan(valid)).reshape(-1, repeats).any(axis=1))
    result = np.zeros(scope.size, bool)
    if len(suspects) and (parts := obligation.reached()):
        rough = Scope({}, scope, suspects, tolerance=1e-3)
        failing = [Integral(part.weighed(_failure(part.outputs[0], obligation.cause))) for part in parts]
        mass: Array = added([integral.integrate(rough) for integral in failing]).log
        # A mass may underflow far out, so it must be 0 with some probability that counts.
        least = added([Integral(part).integrate(rough) for part in parts]).log - 25 if obligation.cause else -np.inf
        result[suspects] = mass > least
    return result


def divisors(obligation: Obligation, scope: Scope) -> Array:
    """The logarithm of a mass that is divided by. If it depends on wires, only -∞ for a breach and 0 for none."""
    if free(obligation.condition).isdisjoint(wire.symbol for wire in obligation.wires):
        return scope.full(logarithm(obligation.condition))
    return np.where(breaches(obligation, scope), -np.inf, 0)


def require_met(obligations: Sequence[Obligation], scope: Scope) -> None:
    """Raise for the first obligation that is broken, where the program has no inputs or params."""
    for obligation in obligations:
        if breaches(obligation, scope)[0]:
            raise (ZeroMass if obligation.cause else Undefined)(*obligation.fault)
        if obligation.cause and not free(obligation.condition) and divisors(obligation, scope)[0] == np.inf:
            raise GiryError("This cannot be normalised: its total mass is infinite.", obligation.fault.span)
