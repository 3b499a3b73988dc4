"""Whether the integrals in a concrete equation exist. The axioms take that for granted."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import inf

from giry.check.goals import Comparison
from giry.check.methods import decide_goal
from giry.check.verdicts import Verdict
from giry.core.boxes import Primitive, distinct_boxes
from giry.core.claims import Equation
from giry.core.errors import GiryError
from giry.core.expr import ZERO, Expr, Symbol, subterms
from giry.core.program import Draw, Plate, Program, Rescale, Statement, Weigh
from giry.core.ranges import is_discrete, range_of
from giry.structure.lowering import lower
from giry.structure.simplify import prune


def may_diverge(equation: Equation) -> bool:
    """Whether a predicate has no evident bound. The formulas of declared densities are checked with their boxes."""
    boxes = (box for box in distinct_boxes(equation.left, equation.right) if isinstance(box, Primitive))
    return any(_has_unbounded_weight(box.program) for box in boxes if box.label not in ("density", "proportional"))


def is_shown_to_converge(equation: Equation, by_engines: bool) -> bool:
    """A proof `by_engines` covers every integral but those behind a weight of 0."""
    sides = map(lower, (equation.left, equation.right))
    return all(_converges(side) for side in sides if not by_engines or any(map(_is_zero, side.statements)))


def _converges(side: Program) -> bool:
    side = replace(side, statements=tuple(statement for statement in side.statements if not _is_zero(statement)))
    draws = (s for inner in side.walk() for s in inner.statements if isinstance(s, Draw))
    if all(is_discrete(x.type) and _is_in_range(x) for draw in draws for x in draw.symbols):
        return True
    if not _has_unbounded_weight(side):
        return True
    return _has_finite_total(_without_bounded_weights(side)) or _has_finite_total(side)


def _has_finite_total(program: Program) -> bool:
    """The engines prove a number equal to itself only if its integrals converge."""
    with suppress(GiryError):
        total = prune(replace(program, outputs=()))
        return decide_goal(Comparison(total, total, ()), "proof").verdict == Verdict.PROVED
    return False


def _without_bounded_weights(program: Program) -> Program:
    kept: list[Statement] = []
    for statement in program.statements:
        if isinstance(statement, Rescale):
            kept.append(replace(statement, body=_without_bounded_weights(statement.body)))
        elif not isinstance(statement, Weigh | Plate) or _has_unbounded_weight(Program((), (statement,))):
            kept.append(statement)
    return replace(program, statements=tuple(kept))


def _is_zero(statement: Statement) -> bool:
    return isinstance(statement, Weigh) and statement.args[0] is ZERO


def _has_unbounded_weight(program: Program) -> bool:
    weights = (s.args[0] for inner in program.walk() for s in inner.statements if isinstance(s, Weigh))
    return not all(map(_is_bounded, weights))


def _is_bounded(weight: Expr) -> bool:
    """For each value of the params. The weights inside a mass are judged by themselves."""
    varying, unbounded = set[Expr](), set[Expr]()
    for node in subterms(weight):
        if (isinstance(node, Symbol) and not node.is_param) or not varying.isdisjoint(node.args):
            varying.add(node)
            keeps_bounds = node.op in ("add", "sub", "mul", "if") or (node.op == "div" and node.args[1] not in varying)
            if not (_is_in_range(node) or node.op == "mass" or (keeps_bounds and unbounded.isdisjoint(node.args))):
                unbounded.add(node)
    return weight not in unbounded


def _is_in_range(expr: Expr) -> bool:
    bounds = range_of(expr)
    return bounds.lo > -inf and bounds.hi < inf
