"""A count that is only returned may give way to a wire of two values with the same mean and variance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from giry.core.expr import ONE, Expr, Symbol, if_else, symbols_in
from giry.core.laws import Law
from giry.core.program import Draw, Let, Program, Statement
from giry.core.types import BIT, NON_NEG, POS
from giry.core.values import leaves

# The mean, and the ratio of the variance to it.
_COUNTS: dict[str, Callable[..., tuple[Expr, Expr]]] = {
    "Poisson": lambda rate: (rate, ONE),
    "Geometric": lambda p: ((1 - p) / p, 1 / p),
    "NegBinomial": lambda r, p: (r * (1 - p) / p, 1 / p),
}
_mean, _ratio, _bit = Symbol("mean", NON_NEG), Symbol("ratio", POS), Symbol("bit", BIT)
_ABOVE_ZERO = Law("odds", (_mean, _ratio), (_bit,), if_else(_bit, _mean, _ratio) / (_mean + _ratio))


def with_same_moments(program: Program) -> Program:
    """The mass and each output's mean and sd stay as they are, but there is no long sum under a vague prior."""
    computed = (leaf for leaf in leaves(program.outputs) if not isinstance(leaf, Symbol))
    read = set(symbols_in(*computed, *(arg for statement in program.statements for arg in statement.args)))
    statements: list[Statement] = []
    for s in program.statements:
        if isinstance(s, Draw) and s.law.name in _COUNTS and read.isdisjoint(s.symbols) and symbols_in(*s.args):
            mean, ratio = _COUNTS[s.law.name](*s.args)
            bit = Symbol(s.symbols[0].name, BIT)
            statements.append(replace(s, args=(mean, ratio), symbols=(bit,), law=_ABOVE_ZERO))
            statements.append(Let(args=(bit * (mean + ratio),), symbols=s.symbols))
        else:
            statements.append(s)
    return replace(program, statements=tuple(statements))
