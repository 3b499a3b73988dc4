"""Rounds of a plate that read the same data have the same weight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from giry.core.columns import Column
from giry.core.expr import Expr, subterms
from giry.core.program import Program
from giry.core.values import leaves


def distinct_rows(body: Program, count: int, most: int) -> list[tuple[int, int]] | None:
    """The first row with each choice of data, and how many rows have that. None if there are too many."""
    columns = _columns(body)
    if columns is None:
        return [(row, 1) for row in range(count)] if count <= most else None
    if not columns:
        return [(0, count)]
    data = list(zip(*(column.numerators[:count] for column in columns)))
    repeats, first = Counter(data), dict(zip(reversed(data), reversed(range(count))))
    return [(first[row], times) for row, times in repeats.items()] if len(repeats) <= most else None


def _columns(body: Program) -> list[Column] | None:
    """The columns that are read at the last input, or None if that has any other use."""
    columns: dict[Column, None] = {}
    pending = [(body, len(body.input_symbols) - 1)]
    while pending:
        program, position = pending.pop()
        row = program.input_symbols[position]
        users: list[tuple[Sequence[Expr], Sequence[Program], Expr | None]] = [(leaves(program.outputs), (), None)]
        users += [(statement.args, statement.programs(), None) for statement in program.statements]
        users += [(node.args, [node.data] * (node.op == "mass"), node) for node in subterms(*program.exprs())]
        for args, inner, node in users:
            for place in (place for place, arg in enumerate(args) if arg is row):
                if node is not None and node.op == "lookup":
                    columns[node.data] = None
                elif inner and place < len(inner[0].input_symbols):
                    pending += [(each, place) for each in inner]
                else:
                    return None
    return list(columns)
