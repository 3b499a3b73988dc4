"""Which programs are finite, and the values of their symbols. Nothing here needs a library."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakSet

from giry.core.errors import NotApplicable
from giry.core.expr import FALSE, TRUE, Expr, Num, Symbol, all_of, num, substitute
from giry.core.limits import tick
from giry.core.membership import substitute_type
from giry.core.program import Call, Draw, Program
from giry.core.ranges import range_of
from giry.core.types import Finite, Interval

_finite: WeakSet[Program] = WeakSet()


class NotTabular(NotApplicable):
    """A weight, bound or condition is not a number that tables can hold, or its sign is not known."""


def require_finite(*programs: Program) -> None:
    """Decline unless every draw has finitely many outcomes once its arguments are known."""
    for program in programs:
        for inner in () if program in _finite else program.walk():
            for statement in inner.statements:
                if isinstance(statement, Call) or (
                    isinstance(statement, Draw) and not all(map(_is_bounded, statement.law.variates))
                ):
                    raise NotApplicable
        _finite.add(program)


def _is_bounded(symbol: Symbol) -> bool:
    type = symbol.type
    return isinstance(type, Finite) or (isinstance(type, Interval) and type.integer and None not in (type.lo, type.hi))


def is_listable(symbol: Symbol) -> bool:
    """Whether a param or input has finitely many values in all."""
    if isinstance(symbol.type, Interval) and _is_bounded(symbol):
        bounds = range_of(symbol)
        return -math.inf < bounds.lo and bounds.hi < math.inf
    return isinstance(symbol.type, Finite)


def count_of(symbol: Symbol, known: Mapping[Expr, Expr]) -> int:
    values = _choices(symbol, known)
    return max(0, values.stop - values.start) if isinstance(values, range) else len(values)


def _choices(symbol: Symbol, known: Mapping[Expr, Expr]) -> Sequence[Expr] | range:
    match substitute_type(symbol.type, known):
        case Finite(values):
            return values
        case Interval(Num() as lo, Num() as hi):
            return range(math.ceil(lo.value), math.floor(hi.value) + 1)
    raise NotTabular


def assignments(
    symbols: Sequence[Symbol], known: Mapping[Expr, Expr], lenient: bool = False
) -> Iterator[dict[Expr, Expr]]:
    """`known`, with each choice of values for the symbols that meets their `where`, or if `lenient` that might."""
    point = dict(known)
    where = all_of(dict.fromkeys(symbol.where for symbol in symbols))
    pending: list[Iterator[Expr | int]] = []
    while True:
        tick()
        if len(pending) < len(symbols):
            pending.append(iter(_choices(symbols[len(pending)], point)))
        elif (holds := substitute(where, point)) is not FALSE:
            if holds is not TRUE and not lenient:
                raise NotTabular
            yield dict(point)
        while pending and (value := next(pending[-1], None)) is None:
            pending.pop()
        if not pending:
            return
        assert value is not None
        point[symbols[len(pending) - 1]] = num(value) if isinstance(value, int) else value
