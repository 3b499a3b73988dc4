"""Python numbers, strings, lists and numpy arrays as Giry values."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from giry.core.columns import Column
from giry.core.errors import GiryError
from giry.core.expr import label, num
from giry.core.membership import list_values
from giry.core.printing import show, show_ket, show_number
from giry.core.types import Type, show_wires
from giry.core.values import Value
from giry.syntax.terms import Rows

_ROUNDING = Fraction(1, 10**6)  # how far from 1 the floats of a row may add up
_SIMPLE_DENOMINATOR = 10**4


def exact(number: Any) -> Fraction:
    """A float stands for the shortest decimal that rounds to it, so 0.1 is 1/10."""
    if isinstance(number, numbers.Rational):
        return Fraction(int(number.numerator), int(number.denominator))
    if not isinstance(number, numbers.Real | Decimal) or not math.isfinite(number):
        raise GiryError(f"Expected a finite number, but found {number!r}.")
    return Fraction(str(number))


def to_value(item: Any) -> Value:
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, str):
        return label(item)
    return tuple(map(to_value, item)) if isinstance(item, Iterable) else num(exact(item))


def to_term(item: Any, name: str = "data") -> Value | Rows:
    """A long numeric array becomes one column, with no object for each entry."""
    if not hasattr(item, "__len__") or isinstance(item, str) or getattr(item, "ndim", 1) != 1 or len(item) < 100:
        return to_value(item)
    import numpy as np

    array = np.asarray(item)
    if array.ndim == 1 and array.dtype.kind in "biu":
        return Rows.of_column(Column((array + 0).tolist(), name=name))
    if array.ndim == 1 and array.dtype == np.float64 and np.isfinite(array).all():
        for scale in (10**places for places in range(16)):
            if np.abs(array).max() * scale < 1e15 and ((whole := np.rint(array * scale)) / scale == array).all():
                return Rows.of_column(Column(whole.astype(np.int64).tolist(), scale, name))
        return Rows.of_column(Column.of_numerals(list(map(repr, array.tolist())), name))
    return to_value(item)


def table_source(name: str, array: Any, dom: Sequence[Type] | None, cod: Type | None) -> str:
    """The declaration of a box or state whose last axis is its output. Types default to `0..n-1`."""
    import numpy as np

    table = np.asarray(array, dtype=object)
    if table.ndim == 0 or 0 in table.shape:
        raise GiryError(f"The table of `{name}` needs at least one axis, and no empty one.")
    types: list[Type | None] = [*(dom if dom is not None else [None] * (table.ndim - 1)), cod]
    axes = [
        tuple(map(num, range(size))) if type is None else list_values(type, size)
        for type, size in zip(types, table.shape)
    ]
    if len(types) != table.ndim or any(axis is None or len(axis) != size for axis, size in zip(axes, table.shape)):
        raise GiryError(
            f"A table of shape {table.shape} does not fit the types `{show_wires([t for t in types if t])}`."
        )
    *inputs, outputs = (axis or () for axis in axes)
    *written, result = (str(type) if type else f"0..{size - 1}" for type, size in zip(types, table.shape))
    rows = [_row(name, row, outputs) for row in table.reshape(-1, table.shape[-1])]
    if not inputs:
        return f"state {name} : {result} = {rows[0]}"
    arguments = ", ".join(f"x{i}: {type}" for i, type in enumerate(written))
    cases = [f"  ({', '.join(map(show, key))}): {row}," for key, row in zip(itertools.product(*inputs), rows)]
    subject = ", ".join(f"x{i}" for i in range(len(inputs)))
    return "\n".join([f"box {name}({arguments}) -> {result} = case ({subject}) {{", *cases, "}"])


def _row(name: str, row: Iterable[Any], outputs: Sequence[Value]) -> str:
    weights = [_simplest(entry) for entry in row]
    total = sum(weights, Fraction())
    if min(weights) < 0 or not 1 - _ROUNDING <= total <= 1 + _ROUNDING:
        raise GiryError(
            f"Each row of `{name}` must be probabilities with sum 1, but one is {[float(w) for w in weights]}."
        )
    return " + ".join(show_number(weight / total) + show_ket([y]) for weight, y in zip(weights, outputs) if weight)


def _simplest(entry: Any) -> Fraction:
    """The float that Python makes of 1/3 stands for 1/3."""
    simple = exact(entry).limit_denominator(_SIMPLE_DENOMINATOR)
    return simple if isinstance(entry, float) and float(simple) == entry else exact(entry)
