"""What a comparison might have come to without rounding, overflow and underflow."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import product

import numpy as np

from giry.core.expr import Expr, Num, subterms
from giry.semantics.grid.estimates import ROUNDING, Array
from giry.semantics.grid.operations import OPERATIONS, select

_LARGEST, _TINY = np.finfo(float).max, np.finfo(float).tiny
_ARITHMETIC = ("add", "sub", "mul", "div")
_TRANSCENDENTAL = ("pow", "exp", "log", "sqrt", "sigmoid", "sin", "cos", "gamma", "lgamma", "beta")
_Ends = tuple[Array, Array]


def may_hold(comparison: Expr, value: Callable[[Expr], Array], ties: bool) -> Array:
    """1 where the sides are not known well enough to rule it out. With `ties`, plain arithmetic is taken as exact."""
    ends: dict[Expr, _Ends] = {}

    def is_opaque(node: Expr) -> bool:
        return not node.args or (node.op not in OPERATIONS and node.op != "case")

    def of(node: Expr) -> _Ends:
        return (value(node), value(node)) if is_opaque(node) else ends[node]

    for node in subterms(*comparison.args, skip=is_opaque):
        if node.op == "case":
            lo, hi = (select(value(node.args[0]), node.data, [of(arm)[i] for arm in node.args[1:]]) for i in (0, 1))
            ends[node] = lo, hi
        elif not is_opaque(node):
            ends[node] = _enclosed(node, [of(arg) for arg in node.args], ties)
    (least, most), (lo, hi) = map(of, comparison.args)
    ruled_out = (least >= hi if comparison.op == "lt" else least > hi) | ((most < lo) & (comparison.op == "eq"))
    return np.where(ruled_out | ((least == most) & (lo == hi)), 0.0, 1.0)


def _enclosed(node: Expr, args: list[_Ends], ties: bool) -> _Ends:
    """Each operation is taken to be monotone between the ends of an operand, but for a turn at 0."""
    if len(args) > 3:
        return OPERATIONS[node.op](*(lo for lo, _ in args)), OPERATIONS[node.op](*(hi for _, hi in args))
    marks = [(lo,) if lo is hi else (lo, np.clip(0, lo, hi), hi) for lo, hi in args]
    corners = [OPERATIONS[node.op](*corner) for corner in product(*marks)]
    lo, hi = reduce(np.minimum, corners), reduce(np.maximum, corners)
    if node.op not in _ARITHMETIC + _TRANSCENDENTAL:
        return lo, hi
    blurred = reduce(np.logical_or, (a != b for a, b in args))
    zeros = reduce(np.logical_or, ((a == 0) & (b == 0) for a, b in args))
    plain = node.op in _ARITHMETIC or (node.op == "pow" and isinstance(node.args[1], Num))
    slip = 8 * ROUNDING * (blurred | (~zeros & (not (ties and plain))))
    lost = _TINY * (~zeros & (node.op in ("mul", "div", "pow", "exp", "sigmoid", "beta")))
    lo, hi = np.minimum(lo, _LARGEST), np.maximum(hi, -_LARGEST)
    return lo - slip * np.fmin(np.abs(lo), _LARGEST) - lost, hi + slip * np.fmin(np.abs(hi), _LARGEST) + lost
