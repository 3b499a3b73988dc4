"""The law of one variable of a network that was read from a file."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from giry.core.limits import tick
from giry.core.tables import TableLaw

if TYPE_CHECKING:
    from flint import fmpq

    from giry.semantics.contraction.floats import Array


class ArrayLaw(TableLaw):
    """A table that comes as the floats that were `written`. Its fractions are worked out only if they are needed."""

    written: Array

    @cached_property
    def entries(self) -> Sequence[Fraction]:  # type: ignore[override]
        return [Fraction(int(entry.p), int(entry.q)) for entry in exact_entries(self.written)]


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
