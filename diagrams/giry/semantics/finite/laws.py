"""The law of one variable of a Bayesian network."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from giry.core.expr import Expr, Symbol, case, num
from giry.core.laws import Law
from giry.core.limits import tick
from giry.core.types import Finite

if TYPE_CHECKING:
    from flint import fmpq

    from giry.semantics.contraction.floats import Array
    from giry.semantics.finite.tables import Table


def exact_entries(written: Array) -> list[fmpq]:
    """In row-major order: the shortest decimal that reads as each float, divided by the total of its row."""
    from flint import fmpq

    rows = written.reshape(-1, written.shape[-1]).tolist()
    exact = {entry: fmpq(*Decimal(repr(entry)).as_integer_ratio()) for entry in set(chain(*rows))}
    entries = []
    for row in rows:
        tick()
        total = sum([exact[entry] for entry in row])
        entries += [exact[entry] / total for entry in row]
    return entries


class TableLaw(Law):
    """A conditional table with one axis for each type, the variate's last.

    The finite engine reads the array, and the density is written out only for the others.
    """

    written: Array
    types: Sequence[Finite]

    def __init__(self, name: str, types: Sequence[Finite], written: Array) -> None:
        symbols = tuple(Symbol(name, type) for type in types)
        vars(self).update(name=name, inputs=symbols[:-1], variates=symbols[-1:], written=written, types=types)

    @cached_property
    def table(self) -> Table:
        from giry.semantics.finite.tables import NetworkTable

        return NetworkTable([type.values for type in self.types], self)

    @cached_property
    def density(self) -> Expr:  # type: ignore[override]
        level: list[Expr] = [num(Fraction(int(entry.p), int(entry.q))) for entry in exact_entries(self.written)]
        for symbol, type in reversed(list(zip((*self.inputs, *self.variates), self.types))):
            width = len(type.values)
            level = [case(symbol, dict(zip(type.values, level[i : i + width]))) for i in range(0, len(level), width)]
        return level[0]
