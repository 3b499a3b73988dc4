"""Statements that would make one large table, as several that make small ones."""

from __future__ import annotations

from collections.abc import Iterator

from giry.core.expr import Num, exp, num, symbols_in
from giry.core.laws import flat_law
from giry.core.membership import count_values
from giry.core.program import Draw, Statement, Sum, Weigh

_FEW_SYMBOLS = 3
_MANY_SYMBOLS = 8


def pieces(statement: Statement) -> Iterator[Statement]:
    if isinstance(statement, Weigh) and statement.args[0].op in ("mul", "and", "exp"):
        yield from _terms(statement)
    elif isinstance(statement, Draw) and len(statement.symbols) > _FEW_SYMBOLS and _is_uniform_on_a_box(statement):
        for symbol in statement.symbols:
            yield Draw((), (symbol,), flat_law(symbol.type, num(count_values(symbol.type) or 0))[0])
    else:
        yield statement


def _is_uniform_on_a_box(draw: Draw) -> bool:
    has_fixed_sides = not draw.args and all(count_values(symbol.type) for symbol in draw.symbols)
    return has_fixed_sides and draw.law.normalised and isinstance(draw.law.density, Num)


def _terms(weigh: Weigh) -> Iterator[Weigh]:
    """A product over many symbols, or the exponential of a sum over them, term by term."""
    pending = [weigh.args[0]]
    while pending:
        weight = pending.pop()
        inner, joins = (weight.args[0], ("add",)) if weight.op == "exp" else (weight, ("mul", "and"))
        if inner.op in joins and len(symbols_in(weight)) > _FEW_SYMBOLS:
            pending += [exp(arg) if weight.op == "exp" else arg for arg in reversed(inner.args)]
        else:
            yield Weigh((weight,), ())


def has_wide_arms(statement: Sum) -> bool:
    """Whether listing the results of an arm may take exponential time."""
    return len(statement.symbols) > _MANY_SYMBOLS and any(
        sum(len(inner.symbols) for inner in arm.statements) > _MANY_SYMBOLS for arm in statement.arms
    )
