"""Solving an equation for one symbol, and differentiating."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from giry.core.expr import (
    ONE,
    TRUE,
    ZERO,
    Expr,
    Num,
    Symbol,
    absolute,
    all_of,
    apply,
    definition,
    eq,
    exp,
    fold,
    if_else,
    le,
    log,
    lt,
    negate,
    num,
    sqrt,
    substitute,
    subterms,
    total,
)
from giry.core.limits import tick
from giry.core.ranges import range_of
from giry.semantics.grid.terms import free

_MOST_PIECES = 16
_HIGHEST_DEGREE = 4
_PIECEWISE = ("if", "abs", "min", "max", "case")


class Root(NamedTuple):
    """`value` solves the equation wherever `condition` holds."""

    value: Expr
    condition: Expr


def pieces(expr: Expr, matters: Callable[[Expr], bool]) -> list[tuple[Expr, Expr]] | None:
    """Conditions that exclude each other, each with the expression there, free of the choices that matter."""
    done, pending = list[tuple[Expr, Expr]](), list[tuple[Expr, Expr]]([(TRUE, expr)])
    while pending:
        condition, piece = pending.pop()
        inner = subterms(piece, skip=lambda node: node.op in ("rows", "lt", "le", "eq", "floor") or not matters(node))
        choice = next((node for node in inner if node.op in _PIECEWISE), None)
        if choice is None:
            done.append((condition, piece))
            continue
        if len(done) + len(pending) > _MOST_PIECES:
            return None
        first = choice.args[0]
        spelled = if_else(le(0, first), first, -first) if choice.op == "abs" else choice
        spelled = spelled if spelled.op == "if" else definition(spelled)
        test, then, otherwise = spelled.args if spelled.op == "if" else (TRUE, spelled, spelled)
        for holds, arm in ((negate(test), otherwise), (test, then)):
            pending.append((all_of([condition, holds]), substitute(piece, {choice: arm})))
    return done


def solve(expr: Expr, target: Expr, x: Symbol) -> list[Root] | None:
    """Every x at which an expression with no choices equals the target, or None if they cannot be written down."""
    found, pending = list[Root](), list[tuple[Expr, Expr, Expr]]([(expr, target, TRUE)])
    while pending:
        tick()
        node, goal, condition = pending.pop()
        if node is x:
            found.append(Root(goal, condition))
            continue
        steps = _peeled(node, goal, x) if sum(x in free(arg) for arg in node.args) == 1 else _rational(node, goal, x)
        if steps is None or len(found) + len(pending) > _MOST_PIECES:
            return None
        pending += [(inner, value, all_of([condition, needs])) for inner, value, needs in steps]
    return found


_Steps = list[tuple[Expr, Expr, Expr]] | None
"""Subterms, each with a value that it may take, and the condition for that."""


def _peeled(node: Expr, goal: Expr, x: Symbol) -> _Steps:
    on_left = x in free(node.args[0])
    inner, other = (node.args[0], node.args[-1]) if on_left else (node.args[-1], node.args[0])
    match node.op:
        case "add":
            return [(inner, goal - other, TRUE)]
        case "sub":
            return [(inner, goal + other if on_left else other - goal, TRUE)]
        case "mul" | "times":
            return [(inner, goal / other if goal is not ZERO else ZERO, TRUE)]
        case "div" if on_left:
            return [(inner, goal * other, TRUE)]
        case "div":
            return [] if goal is ZERO else [(inner, other / goal, TRUE)]
        case "exp":
            return [] if goal is ZERO else [(inner, log(goal), lt(0, goal))]
        case "log":
            return [(inner, exp(goal), TRUE)]
        case "sqrt":
            return [(inner, goal**2, le(0, goal))]
        case "sigmoid":
            return [(inner, log(goal) - log(1 - goal), all_of([lt(0, goal), lt(goal, 1)]))]
        case "pow" if not on_left:
            return [(inner, log(goal) / log(other), lt(0, goal))]
        case "pow":
            size = absolute(goal) ** (1 / other)
            if isinstance(other, Num) and other.value.denominator == 1:
                if other.value % 2:
                    return [(inner, if_else(le(0, goal), size, -size), TRUE)]
                return [(inner, size, le(0, goal)), (inner, -size, lt(0, goal))]
            return [(inner, size, le(0, goal))] if isinstance(other, Num) or range_of(inner).lo >= 0 else None
    return None


_Polynomial = list[Expr]


def _plus(p: _Polynomial, q: _Polynomial, op: str = "add") -> _Polynomial:
    result = [apply(op, a, b) for a, b in zip_longest(p, q, fillvalue=ZERO)]
    while len(result) > 1 and result[-1] is ZERO:
        result.pop()
    return result


def _times(p: _Polynomial, q: _Polynomial) -> _Polynomial:
    degrees = range(len(p) + len(q) - 1)
    return [total(a * q[k - i] for i, a in enumerate(p) if 0 <= k - i < len(q)) for k in degrees]


def _rational(node: Expr, goal: Expr, x: Symbol) -> _Steps:
    """Solve for the one subterm of which this is a ratio of polynomials, if that leads to a quadratic."""
    if node.op == "mul" and goal is ZERO:
        return [(arg, ZERO, TRUE) for arg in node.args]
    kernels: dict[Expr, None] = {}

    def is_leaf(part: Expr) -> bool:
        arithmetic = part.op in ("add", "sub", "mul", "div") or (part.op == "pow" and part.args[1] is num(2))
        if x in free(part) and not arithmetic:
            kernels[part] = None
        return x not in free(part) or not arithmetic

    parts = list(subterms(node, skip=is_leaf))
    if len(kernels) != 1 or not parts:
        return None
    (kernel,) = kernels
    ratios: dict[Expr, tuple[_Polynomial, _Polynomial]] = {kernel: ([ZERO, ONE], [ONE])}
    for part in parts:
        (a, b), (c, d) = (ratios.get(arg, ([arg], [ONE])) for arg in part.args)
        if part.op in ("add", "sub"):
            ratio = (_plus(a, c, part.op), b) if b == d else (_plus(_times(a, d), _times(c, b), part.op), _times(b, d))
        else:
            c, d = (a, b) if part.op == "pow" else (d, c) if part.op == "div" else (c, d)
            ratio = _times(a, c), _times(b, d)
        if max(map(len, ratio)) > _HIGHEST_DEGREE + 1:
            return None
        ratios[part] = ratio
    top, bottom = ratios[node]
    match _plus(top, _times([goal], bottom), "sub"):
        case [constant, slope]:
            return [(kernel, -constant / slope, TRUE)]
        case [constant, slope, bend]:
            discriminant = slope**2 - 4 * bend * constant
            half = -(slope + if_else(le(0, slope), 1, -1) * sqrt(discriminant)) / 2
            real = le(0, discriminant)
            return [(kernel, half / bend, all_of([real, negate(eq(bend, 0))])), (kernel, constant / half, real)]
    return None


def derivative(expr: Expr, x: Symbol) -> Expr | None:
    """The slope between jumps, if it can be written down."""

    def visit(node: Expr, slopes: Sequence[Expr | None]) -> Expr | None:
        if x not in free(node) or node.op in ("floor", "lt", "le", "eq", "not", "and", "or"):
            return ZERO
        known = [slope for slope in slopes if slope is not None]
        return ONE if node is x else _slope(node, known) if len(known) == len(slopes) else None

    return fold(expr, visit)


def _slope(node: Expr, slopes: Sequence[Expr]) -> Expr | None:
    (a, da), (b, db) = (node.args[0], slopes[0]), (node.args[-1], slopes[-1])
    match node.op:
        case "add" | "logproduct" | "finite":
            return total(slopes)
        case "sub":
            return da - db
        case "mul" | "times":
            return da * b + a * db
        case "div":
            return da / b if db is ZERO else (da * b - a * db) / b**2
        case "pow":
            return da * b * a ** (b - 1) + db * node * log(a)
        case "exp":
            return da * node
        case "log" | "logabs" | "log1p":
            return da / a
        case "sqrt":
            return da / (2 * node)
        case "sigmoid":
            return da * node * apply("sigmoid", -a)
        case "logsigmoid":
            return da * apply("sigmoid", -a)
        case "abs":
            return if_else(le(0, a), da, -da)
        case "sin":
            return da * apply("cos", a)
        case "cos":
            return -da * apply("sin", a)
        case "if":
            return if_else(a, slopes[1], db)
    return None
