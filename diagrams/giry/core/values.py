"""Values: a scalar expression, or a tuple of values. A matrix is a tuple of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from giry.core.expr import FALSE, ONE, Expr, Symbol, all_of, eq, substitute, total

Value: TypeAlias = "Expr | tuple[Value, ...]"
Matrix: TypeAlias = tuple[tuple[Expr, ...], ...]


def leaves(value: Value) -> list[Expr]:
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple) else [value]


def map_leaves(function: Callable[[Expr], Expr], value: Value) -> Value:
    return tuple([map_leaves(function, item) for item in value]) if isinstance(value, tuple) else function(value)


def with_leaves(shape: Value, new_leaves: Iterable[Expr]) -> Value:
    remaining = iter(new_leaves)
    return map_leaves(lambda _: next(remaining), shape)


def substitute_value(value: Value, replacements: Mapping[Any, Expr]) -> Value:
    return map_leaves(lambda leaf: substitute(leaf, replacements), value)


def same_shape(left: Value, right: Value) -> bool:
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(same_shape, left, right))
    return not isinstance(left, tuple) and not isinstance(right, tuple)


def equal(left: Value, right: Value) -> Expr:
    return all_of(map(eq, leaves(left), leaves(right))) if same_shape(left, right) else FALSE


def bind(pattern: Value, value: Value) -> dict[Expr, Expr]:
    """What stands in the value where each of the pattern's symbols first stands."""
    bound: dict[Expr, Expr] = {}
    for leaf, actual in zip(leaves(pattern), leaves(value), strict=True):
        if isinstance(leaf, Symbol) and not leaf.is_param:
            bound.setdefault(leaf, actual)
    return bound


def dot(left: Sequence[Expr], right: Sequence[Expr]) -> Expr:
    return total(x * y for x, y in zip(left, right, strict=True))


def minors(matrix: Matrix) -> Callable[[tuple[int, ...], tuple[int, ...]], Expr]:
    """The determinant of any rows and columns. Cofactors need no pivot, so they never divide by a hidden 0."""
    known: dict[tuple[tuple[int, ...], tuple[int, ...]], Expr] = {((), ()): ONE}

    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Expr:
        if (rows, columns) not in known:
            terms = [
                matrix[rows[0]][column] * minor(rows[1:], columns[:i] + columns[i + 1 :])
                for i, column in enumerate(columns)
            ]
            known[rows, columns] = total(terms[::2]) - total(terms[1::2])
        return known[rows, columns]

    return minor


def determinant(matrix: Matrix) -> Expr:
    everything = tuple(range(len(matrix)))
    return minors(matrix)(everything, everything)


def inverse(matrix: Matrix) -> Matrix:
    minor, everything = minors(matrix), tuple(range(len(matrix)))
    others = [everything[:i] + everything[i + 1 :] for i in everything]
    whole = minor(everything, everything)
    return tuple(tuple((-1) ** (i + j) * minor(others[j], others[i]) / whole for j in everything) for i in everything)


def quadratic_form(matrix: Matrix, x: Sequence[Expr]) -> Expr:
    return dot(x, [dot(row, x) for row in matrix])
