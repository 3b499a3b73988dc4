"""Laws that are conditional tables of fractions, as in a Bayesian network."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from giry.core.expr import FALSE, Expr, Label, Num, Symbol, case, num, substitute, symbols_in
from giry.core.laws import Law
from giry.core.limits import tick
from giry.core.membership import list_values
from giry.core.program import Program, Sum, Weigh
from giry.core.types import Finite, Type
from giry.core.values import leaves

_laws: WeakValueDictionary[Any, TableLaw] = WeakValueDictionary()


class TableLaw(Law):
    """`entries` are in row-major order over the `axes`, which list the values of each input and then the variate's.

    The finite engine reads the table as it is. The density is written out only for the others.
    """

    axes: Sequence[tuple[Expr, ...]]
    entries: Sequence[Fraction]

    def __init__(self, name: str, types: Sequence[Type], axes: Sequence[tuple[Expr, ...]], **table: Any) -> None:
        symbols = tuple(Symbol(name, type) for type in types)
        vars(self).update(table, name=name, inputs=symbols[:-1], variates=symbols[-1:], axes=axes)

    @cached_property
    def density(self) -> Expr:
        level: list[Expr] = [num(entry) for entry in self.entries]
        for symbol, axis in reversed(list(zip((*self.inputs, *self.variates), self.axes))):
            tick()
            level = [case(symbol, dict(zip(axis, level[i : i + len(axis)]))) for i in range(0, len(level), len(axis))]
        return level[0]


def as_table(index: Expr, arms: Sequence[Program], type: Type) -> tuple[TableLaw, list[Symbol]] | None:
    """A choice between fixed distributions on labels as one law, and the symbols that it reads; or None.

    The arms must be channels. A short `case` over many values is left as it is.
    """
    symbols = symbols_in(index)
    listed = [list_values(symbol.type) for symbol in symbols]
    if not isinstance(type, Finite) or index.partial or not all(listed) or any(symbol.is_param for symbol in symbols):
        return None
    axes = [tuple(leaves(tuple(values or ()))) for values in listed]
    rows = list(map(_fixed_weights, arms))
    if math.prod(map(len, axes)) > 64 + 4 * len(arms) or not all(row and sum(row.values()) == 1 for row in rows):
        return None
    entries: list[Fraction] = []
    for key in itertools.product(*axes):
        tick()
        if not isinstance(chosen := _chosen(index, dict(zip(symbols, key))), Num):
            return None
        entries += [rows[int(chosen.value)].get(value, Fraction(0)) for value in type.values]
    types, axes = (*(symbol.type for symbol in symbols), type), [*axes, type.values]
    law = TableLaw("table", types, axes, entries=entries)
    return _laws.setdefault((*types, *axes, *map(num, entries)), law), symbols


def _fixed_weights(program: Program) -> dict[Expr, Fraction]:
    """The weights of a ket or a sum of kets of labels, and otherwise nothing."""
    match program.statements:
        case (Sum(args=(), arms=terms, symbols=symbols),) if symbols == program.outputs:
            pass
        case _:
            terms = (program,)
    weights: dict[Expr, Fraction] = {}
    for term in terms:
        match term.statements, term.outputs:
            case (), (Label() as value,):
                weights[value] = weights.get(value, Fraction(0)) + 1
            case (Weigh(args=(Num(value=weight),)),), (Label() as value,) if weight >= 0:
                weights[value] = weights.get(value, Fraction(0)) + weight
            case _:
                return {}
    return weights


def _chosen(index: Expr, point: Mapping[Symbol, Expr]) -> Expr:
    """The index at a point. Following one branch of each `case` keeps a long table linear."""
    while index.op in ("case", "if"):
        subject = substitute(index.args[0], point)
        if subject.args:
            return subject
        row = int(subject is FALSE) if index.op == "if" else index.data.get(subject, len(index.args) - 2)
        index = index.args[1 + row]
    return substitute(index, point)
