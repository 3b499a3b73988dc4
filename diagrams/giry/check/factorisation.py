"""Sufficiency that can be read off a product of mass functions, however many observations there are.

Inputs and observations may meet only in powers `base(x)^e(y)`. If the exponents of each base add up to an affine
function of the statistic, the product is s(y) · q(x, t(y)). No case is split, not even where a base is 0.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from giry.check.goals import Goal
from giry.check.verdicts import Outcome, Verdict
from giry.core.claims import Sufficient
from giry.core.combinators import keeping
from giry.core.errors import NotApplicable
from giry.core.expr import Expr, Symbol, fold, le, linear_form, lt, rebuild, symbols_in, total
from giry.core.membership import exprs_in
from giry.core.program import Draw, Kind, Let
from giry.core.ranges import evident
from giry.core.values import leaves
from giry.structure.lowering import lower


def decide(goal: Goal) -> Outcome:
    if not isinstance(goal, Sufficient) or goal.t.kind != Kind.FUNCTION:
        raise NotApplicable
    program = lower(keeping(goal.d, goal.t))
    draws = [statement for statement in program.statements if isinstance(statement, Draw)]
    if not all(isinstance(statement, Draw | Let) for statement in program.statements):
        raise NotApplicable
    known: dict[Expr, Expr] = {}
    for statement in program.statements:
        if isinstance(statement, Let):
            known[statement.symbols[0]] = fold(statement.args[0], rebuild, known)

    def written_out(exprs: Sequence[Expr]) -> list[Expr]:
        return [fold(expr, rebuild, known) for expr in exprs]

    inputs, drawn = set(program.input_symbols), {symbol for draw in draws for symbol in draw.symbols}
    seen = written_out(leaves(program.outputs[: len(goal.d.cod)]))
    supports = written_out([bound for draw in draws for symbol in draw.symbols for bound in exprs_in(symbol.type)])
    if not drawn.issubset(seen) or _mentions(inputs, *seen, *supports):
        raise NotApplicable
    exponents = defaultdict(list)
    for factor in _factors(written_out([draw.density for draw in draws])):
        if _mentions(inputs, factor) and _mentions(drawn, factor):
            if factor.op != "pow" or _mentions(drawn, factor.args[0]) or _mentions(inputs, factor.args[1]):
                raise NotApplicable
            base, exponent = factor.args
            # Exponents of 0 add up only if none is negative.
            if not (evident(lt(0, base)) or (evident(le(0, base)) and evident(le(0, exponent)))):
                raise NotApplicable
            exponents[base].append(exponent)
    statistic = written_out(leaves(program.outputs[len(goal.d.cod) :]))
    if not _are_affine_in(statistic, list(map(total, exponents.values())), drawn):
        raise NotApplicable
    return Outcome(Verdict.PROVED, "symbolic", "The density meets the inputs only in powers that the statistic fixes.")


def _mentions(symbols: set[Symbol], *exprs: Expr) -> bool:
    return not symbols.isdisjoint(symbols_in(*exprs))


def _factors(exprs: list[Expr]) -> Iterator[Expr]:
    while exprs:
        expr = exprs.pop()
        if expr.op == "mul":
            exprs += expr.args
        elif expr.op == "div":
            exprs.append(expr.args[0])
            yield 1 / expr.args[1]
        else:
            yield expr


def _are_affine_in(statistic: Sequence[Expr], exprs: Sequence[Expr], drawn: set[Symbol]) -> bool:
    """Gaussian elimination, on the terms that mention an observation."""
    basis: list[dict[Expr, Fraction]] = []

    def reduced(expr: Expr) -> dict[Expr, Fraction]:
        form = {term: factor for term, factor in linear_form(expr).items() if _mentions(drawn, term)}
        for row in basis:
            pivot = next(iter(row))
            scale = form.get(pivot, 0) / row[pivot]
            form = {term: left for term in form | row if (left := form.get(term, 0) - scale * row.get(term, 0))}
        return form

    for entry in statistic:
        basis += filter(None, [reduced(entry)])
    return not any(map(reduced, exprs))
