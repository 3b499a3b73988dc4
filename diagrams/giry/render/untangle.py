"""Fewer crossings, by global sifting (Bachmaier, Brandenburg, Brunner and Hübner).

Each column in turn is tried at every place among those that share a row with it. Graphviz's order is the start: it
knows neither that a lane is straight nor that the ports of a box have an order.
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from giry.render.rows import Column, by_row, renumber

# Counted in comparisons and not in seconds, so that every machine draws the same picture.
_EFFORT = 400_000

_End = tuple[float, int]


def _ends(column: Column, row: int, upwards: bool) -> list[_End]:
    """Where the wires lead that leave a column at this row."""
    if upwards:
        return [(s.end.place, s.end_port) for s in column.above] if row == column.high else [(column.place, 0)]
    return [(s.start.place, s.start_port) for s in column.below] if row == column.low else [(column.place, 0)]


def _gain(moving: Column, other: Column) -> int:
    """How many more crossings there are with `moving` just to the right of `other` than just to its left."""
    moving.place, change = other.place, 0
    for row, upwards in ((max(moving.low, other.low), False), (min(moving.high, other.high), True)):
        theirs = _ends(other, row, upwards)
        for mine in _ends(moving, row, upwards):
            for their in theirs:
                change += (mine < their) - (mine > their)
    return change


def _sift(column: Column, others: list[Column], random: Random, slack: int) -> int:
    """Move a column to a place that is within `slack` of its best, and return the change in crossings."""
    others.sort(key=lambda other: other.place)
    now = sum(other.place < column.place for other in others)
    costs = [0]
    for other in others:
        costs.append(costs[-1] + _gain(column, other))
    allowed = min(costs) + slack
    chosen = random.choice([i for i, cost in enumerate(costs) if cost <= allowed])
    low = others[chosen - 1].place if chosen else others[0].place - 2
    high = others[chosen].place if chosen < len(others) else low + 2
    column.place = low + (high - low) * random.uniform(0.3, 0.7)
    return costs[chosen] - costs[now]


def untangle(columns: Sequence[Column]) -> None:
    rows = by_row(columns)
    if sum(len(row) * len(rows[column.low]) for row in rows for column in row[:1]) > 20 * _EFFORT:
        return
    neighbours: dict[Column, list[Column]] = {column: [] for column in columns}
    for number, row in enumerate(rows):
        for column in (column for column in row if column.low == number):
            neighbours[column] += [other for other in row if other is not column]
            for other in row:
                if other.low < number:
                    neighbours[other].append(column)
    effort = sum(map(len, neighbours.values()))
    random, crossings = Random(0), 0
    best = crossings, [column.place for column in columns]
    for round in range(min(_EFFORT // max(effort, 1), 4 * len(columns))):
        for column, others in neighbours.items():
            if others:
                crossings += _sift(column, others, random, slack=int(round % 8 == 7 and random.random() < 0.3))
        renumber(columns)
        if crossings < best[0]:
            best = crossings, [column.place for column in columns]
    for column, place in zip(columns, best[1]):
        column.place = place
