"""Dense tables of weights that are not negative, in floats that never underflow or overflow.

A table is `(array, shift, depth)`. Its weights are `array * 2^shift`, and each entry is 0 or between `2^-depth` and
`2^depth`. Depths add under a join, so danger is seen coming without a look at the entries. Only then are tables
measured and rescaled. One whose entries lie too far apart even so holds their base-2 logarithms, and has depth ∞.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from giry.core.limits import tick
from giry.semantics.contraction.run import Arithmetic

Array = NDArray[np.float64]
Weights = tuple[Array, float, float]

_DEEPEST = 1000
_SMALL = 1500  # products; up to here `einsum` beats arranging the tables for `matmul`
_CHUNK = 1 << 21
_LN2 = math.log(2)


def from_array(array: Array) -> Weights:
    return _measured((array, 0.0, 0.0))


def from_logs(logs: Array) -> Weights:
    """From natural logarithms, among which -∞ is a weight of 0."""
    top = _finite(logs.max(initial=-np.inf))
    return _measured(((logs - top) / _LN2, float(top) / _LN2, math.inf))


def to_logs(table: Weights) -> Array:
    logs: Array = (_log2(table) + table[1]) * _LN2
    return logs


def normalised(table: Weights) -> tuple[list[float], float]:
    """The weights in row-major order divided by their total, and the logarithm of that. A total of 0 gives -∞."""
    array, shift, depth = table
    if depth == math.inf:
        top = float(_finite(array.max()))
        array, shift = np.exp2(array - top), shift + top
    entries: list[float] = array.ravel().tolist()
    total = sum(entries)
    if not total:
        return entries, -math.inf
    return [entry / total for entry in entries], math.log(total) + shift * _LN2


def sliced(table: Weights, at: Sequence[int | slice]) -> Weights:
    return table[0][(*at, ...)], table[1], table[2]


def stacked(tables: Sequence[Weights]) -> Weights:
    """Tables of one shape, along a new first axis."""
    shifts = np.array([table[1] for table in tables]).reshape(-1, *[1] * tables[0][0].ndim)
    return _measured((np.stack([_log2(table) for table in tables]) + shifts, 0.0, math.inf))


def join(left: Weights, right: Weights, first: str, second: str, result: str, products: int) -> Weights:
    depth = left[2] + right[2] + products.bit_length()
    if depth > _DEEPEST:
        tick()
        left, right = _measured(left), _measured(right)
        depth = left[2] + right[2] + products.bit_length()
    if depth > _DEEPEST:
        return _join_logs(left, right, first, second, result)
    if products < _SMALL:
        return np.einsum(f"{first},{second}->{result}", left[0], right[0]), left[1] + right[1], depth
    tick()
    layout = _layout(first, second, result, left[0].shape, right[0].shape)
    x, y = layout.matrices(left[0], right[0])
    return layout.restored(x * y if x.shape[2] == 1 else x @ y), left[1] + right[1], depth


FLOATS: Arithmetic[Weights] = Arithmetic(join, (np.ones(()), 0.0, 0.0))


def _finite(logs: Array | np.float64) -> Array:
    return np.where(logs == -np.inf, 0.0, logs)


def _log2(table: Weights) -> Array:
    with np.errstate(divide="ignore"):
        return table[0] if table[2] == math.inf else np.log2(table[0])


def _measured(table: Weights) -> Weights:
    """The same weights with their true depth, and as plain floats if they fit."""
    array, shift, depth = table
    zero = -math.inf if depth == math.inf else 0.0
    top = float(array.max(initial=zero))
    if top == zero:
        return np.zeros(array.shape), 0.0, 0.0
    bottom = float(array.min())
    if bottom == zero:
        bottom = float(np.where(array > zero, array, top).min())
    if depth == math.inf:
        if top - bottom > _DEEPEST / 2:
            return array - top, shift + top, math.inf
        return np.exp2(array - top), shift + top, top - bottom + 1
    high, low = math.frexp(top)[1], math.frexp(bottom)[1] - 1
    if max(high, -low) < _DEEPEST / 8:
        return array, shift, max(high, -low)
    middle = (high + low) // 2
    return np.ldexp(array, -middle), shift + middle, high - middle


class _Layout:
    """A join as a batch of matrix products. An axis that only one table has is kept, or else summed as an inner one."""

    def __init__(self, first: str, second: str, result: str, shape: Sequence[int], other: Sequence[int]) -> None:
        sizes = dict(zip(first + second, (*shape, *other)))
        larger = first if math.prod(shape) >= math.prod(other) else second
        batch = [axis for axis in larger if axis in first and axis in second and axis in result]
        rows = [axis for axis in first if axis in result and axis not in second]
        columns = [axis for axis in second if axis in result and axis not in first]
        inner = [axis for axis in dict.fromkeys(larger + first + second) if axis not in result]
        self.sides = []
        for axes, groups in ((first, (batch, rows, inner)), (second, (batch, inner, columns))):
            missing = [axis for axis in inner if axis not in axes]
            padded = [*missing, *axes]
            order = [padded.index(axis) for group in groups for axis in group]
            stretched = [sizes[axis] for axis in padded] if missing else None
            self.sides.append((stretched, order, [math.prod([sizes[axis] for axis in group]) for group in groups]))
        made = batch + rows + columns
        self.shape, self.order = [sizes[axis] for axis in made], [made.index(axis) for axis in result]

    def matrices(self, *arrays: Array) -> list[Array]:
        return [
            (np.broadcast_to(array, stretched) if stretched else array).transpose(order).reshape(shape)
            for array, (stretched, order, shape) in zip(arrays, self.sides)
        ]

    def restored(self, products: Array) -> Array:
        return products.reshape(self.shape).transpose(self.order)


_layout = lru_cache(maxsize=4096)(_Layout)


def _join_logs(left: Weights, right: Weights, first: str, second: str, result: str) -> Weights:
    layout = _layout(first, second, result, left[0].shape, right[0].shape)
    x, y = layout.matrices(_log2(left), _log2(right))
    return layout.restored(x + y if x.shape[2] == 1 else _log_product(x, y)), left[1] + right[1], math.inf


def _log_product(x: Array, y: Array) -> Array:
    """Scale each row and column by its largest entry and multiply. Entries that come out faint are summed afresh."""
    row_tops, column_tops = _finite(x.max(axis=2, keepdims=True)), _finite(y.max(axis=1, keepdims=True))
    with np.errstate(divide="ignore", under="ignore"):
        # Terms below the floor count for nothing beside an entry that is not faint, and subnormals are slow.
        floor = -_DEEPEST / 2
        scaled = np.exp2(np.maximum(x - row_tops, floor)) @ np.exp2(np.maximum(y - column_tops, floor))
        logs: Array = np.log2(scaled) + row_tops + column_tops
        faint = scaled < 2.0 ** (floor + 100)
        if faint.any():
            logs[faint] = -np.inf
            faint &= (x > -np.inf).astype(np.float32) @ (y > -np.inf).astype(np.float32) > 0
            places, step = np.nonzero(faint), 1 + _CHUNK // x.shape[2]
            for start in range(0, len(places[0]), step):
                tick()
                batch, row, column = (place[start : start + step] for place in places)
                terms = x[batch, row] + y[batch, :, column]
                tops = terms.max(axis=1, keepdims=True)
                logs[batch, row, column] = np.log2(np.exp2(np.maximum(terms - tops, floor)).sum(axis=1)) + tops[:, 0]
    return logs
