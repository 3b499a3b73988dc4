"""Tables of exact numbers, without their zeros.

A table is `(rows, denominator)`. `rows` maps one value for each variable to a numerator: an integer, or anything
else that adds and multiplies exactly, such as a polynomial or a ball.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from flint import fmpq

from giry.core.limits import tick
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.contraction.run import Arithmetic

Key = tuple[Any, ...]
Sparse = tuple[dict[Key, Any], int]

MOST_ROWS = 4_000_000
_BETWEEN_TICKS = 2_000


class OverBudget(Exception):
    """The joins took more products than they were allowed."""


def from_rows(rows: Mapping[Key, Any]) -> Sparse:
    """Fractions go over one denominator, since integers multiply far faster."""
    common = math.lcm(*{int(entry.q) for entry in rows.values() if isinstance(entry, fmpq)})
    return {
        key: int(entry.p) * (common // int(entry.q)) if isinstance(entry, fmpq) else entry * common
        for key, entry in rows.items()
    }, common


def to_rows(table: Sparse) -> dict[Key, Any]:
    rows, common = table
    return {
        key: fmpq(entry, common) if isinstance(entry, int) else entry / common
        for key, entry in rows.items()
        if not entry == 0  # noqa: SIM201 (a ball around 0 is neither equal to it nor unequal)
    }


def picker(places: Sequence[int]) -> Callable[[Key], Key]:
    """The function that takes these entries of a key."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


@lru_cache(maxsize=4096)
def _pickers(first: str, second: str, result: str) -> list[Callable[[Key], Key]]:
    shared = [axis for axis in first if axis in second]
    wanted = ((first, shared), (second, shared), (first + second, result))
    return [picker([axes.index(axis) for axis in chosen]) for axes, chosen in wanted]


def exact(budget: float = math.inf) -> Arithmetic[Sparse]:
    """An arithmetic that raises `OverBudget` after so many products."""
    spent = 0

    def join(left: Sparse, right: Sparse, first: str, second: str, result: str, _: int) -> Sparse:
        nonlocal spent
        left_link, right_link, kept = _pickers(first, second, result)
        partners: dict[Key, list[tuple[Key, Any]]] = {}
        for row in right[0].items():
            partners.setdefault(right_link(row[0]), []).append(row)
        rows: dict[Key, Any] = {}
        checked = -_BETWEEN_TICKS
        for key, entry in left[0].items():
            matches = partners.get(left_link(key), ())
            spent += len(matches)
            if spent - checked >= _BETWEEN_TICKS or type(entry) is not int:
                checked = spent
                tick()
                if spent > budget:
                    raise OverBudget
                if len(rows) > MOST_ROWS:
                    raise NoRoom(len(rows), MOST_ROWS)
            for other, factor in matches:
                place = kept(key + other)
                rows[place] = rows[place] + entry * factor if place in rows else entry * factor
        return rows, left[1] * right[1]

    return Arithmetic(join, ({(): 1}, 1))
