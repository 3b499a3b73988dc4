"""Tables of weights, and factors, which put them on variables. One table serves many factors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from flint import arb, fmpq

from giry.core.tables import TableLaw
from giry.core.values import Value
from giry.semantics.contraction import sparse
from giry.semantics.finite.laws import ArrayLaw, exact_entries
from giry.semantics.finite.numbers import Number
from giry.semantics.finite.ratios import Ratio

if TYPE_CHECKING:
    from giry.semantics.contraction.floats import Array, Weights

Domain = tuple[Value, ...]
Key = tuple[Value, ...]
Rows = dict[Key, Number]


class Table:
    """`rows` has the weights that are not 0, under one value from each of the `axes`."""

    def __init__(self, axes: Sequence[Domain], rows: Rows) -> None:
        self.axes, self.rows, self.size = axes, rows, len(rows)

    @staticmethod
    def indicator(axes: Sequence[Domain], keys: Collection[Key]) -> Table:
        return Table(axes, dict.fromkeys(keys, fmpq(1)))

    @cached_property
    def cells(self) -> int:
        return math.prod(map(len, self.axes))

    @cached_property
    def support(self) -> Table:
        return Table.indicator(self.axes, self.rows)

    @cached_property
    def signed(self) -> bool:
        return not all(entry > 0 for entry in self.rows.values())

    @cached_property
    def has_params(self) -> bool:
        return any(isinstance(entry, Ratio) for entry in self.rows.values())

    @cached_property
    def exact(self) -> sparse.Sparse:
        return sparse.from_rows(self.rows)

    @cached_property
    def bits(self) -> int:
        """How much longer a fraction grows by being multiplied with an entry."""
        rows, common = self.exact
        return max([common, *(abs(entry) for entry in rows.values() if isinstance(entry, int))]).bit_length() - 1

    @cached_property
    def balls(self) -> sparse.Sparse:
        return {key: arb(entry) for key, entry in self.rows.items()}, 1

    @cached_property
    def error(self) -> float:
        """A bound on the relative error of an entry of `dense`."""
        radii = [float(entry.rad() / entry.lower()) for entry in self.rows.values() if isinstance(entry, arb)]
        return max(radii, default=0) + math.ulp(1)

    @cached_property
    def _scaled(self) -> tuple[list[arb], int]:
        """The entries as multiples of a power of 2 that is just above them."""
        balls = list(map(arb, self.rows.values()))
        mantissa, exponent = max(ball.mid() for ball in balls).man_exp()
        scale = arb(2) ** -(shift := int(exponent) + mantissa.bit_length())
        return [(ball * scale).mid() for ball in balls], shift

    @cached_property
    def is_faint(self) -> bool:
        """Whether some entries are too small beside the others to be floats."""
        return bool(min(self._scaled[0]) < 1e-300)

    @cached_property
    def dense(self) -> Weights:
        import numpy as np

        from giry.semantics.contraction import floats

        places = [{value: i for i, value in enumerate(axis)} for axis in self.axes]
        array = np.full([len(axis) for axis in self.axes], -np.inf if self.is_faint else 0.0)
        for key, entry in zip(self.rows, self._scaled[0]):
            array[tuple(map(dict.__getitem__, places, key))] = float(entry.log() if self.is_faint else entry)
        array, shift, depth = floats.from_logs(array) if self.is_faint else floats.from_array(array)
        return array, shift + self._scaled[1], depth


class _ArrayTable(Table):
    def __init__(self, axes: Sequence[Domain], written: Array) -> None:
        self.axes, self.written, self.size = axes, written, written.size
        self.signed = self.has_params = self.is_faint = False
        self.support, self.error = self, math.ulp(1) * (len(axes[-1]) + 2)

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        return {key: entry for key, entry in zip(itertools.product(*self.axes), exact_entries(self.written)) if entry}

    @cached_property
    def dense(self) -> Weights:
        from giry.semantics.contraction import floats

        return floats.from_array(self.written / self.written.sum(axis=-1, keepdims=True))


_of_laws: WeakKeyDictionary[TableLaw, Table] = WeakKeyDictionary()


def table_of(law: TableLaw) -> Table:
    if law not in _of_laws and isinstance(law, ArrayLaw):
        _of_laws[law] = _ArrayTable(law.axes, law.written)
    elif law not in _of_laws:
        pairs = zip(itertools.product(*law.axes), law.entries)
        _of_laws[law] = Table(law.axes, {key: fmpq(*entry.as_integer_ratio()) for key, entry in pairs if entry})
    return _of_laws[law]


class Factor(NamedTuple):
    """If the factor `defines` its last variable, its sum over that is 1, so it matters only if that variable does."""

    scope: tuple[int, ...]
    table: Table
    defines: bool = False


def relevant(factors: Sequence[Factor], wanted: Collection[int]) -> list[Factor]:
    """The factors without those that define a variable which nothing reads."""
    read, kept = set(wanted), []
    for factor in reversed(factors):
        if not factor.defines or factor.scope[-1] in read:
            read.update(factor.scope)
            kept.append(factor)
    return kept[::-1]
