"""Fewer crossings, by annealed global sifting (after Bachmaier, Brandenburg, Brunner and Hübner).

Each strand in turn is tried at every place among those that share a row with it. Graphviz's order is only the start:
it knows neither that a lane is straight nor that the ports of a box have an order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

from giry.core import limits
from giry.render.geometry import Form
from giry.render.rows import Column, renumber

# Counted in comparisons and not in seconds, so that the picture does not depend on the machine's speed.
_EFFORT = 800_000
_OVERHEAD = 16  # of moving one strand
_HOTTEST, _COLDEST = 2.0, 0.2
_ROUNDS_TO_COOL = 50


class _Strand:
    """Columns, one above the other on one wire, that move together."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.low, self.high = columns[0].low, columns[-1].high
        self.below = [(step.start, step.start_port) for step in columns[0].below]
        self.above = [(step.end, step.end_port) for step in columns[-1].above]
        self.others: list[_Strand] = []
        self.move(columns[len(columns) // 2].place)

    def move(self, place: float) -> None:
        self.place = place
        for column in self.columns:
            column.place = place

    def costs(self) -> list[int]:
        """The crossings in each slot between the others, less those in the first."""
        self.others.sort(key=lambda other: other.place)
        low, high, cost, costs = self.low, self.high, 0, [0]
        below = [(column.place, port) for column, port in self.below]
        above = [(column.place, port) for column, port in self.above]
        for other in self.others:
            passing = [(other.place, 0)]
            theirs = [(column.place, port) for column, port in other.below] if other.low >= low else passing
            for mine in below if low >= other.low else passing:
                for their in theirs:
                    cost += (mine < their) - (mine > their)
            theirs = [(column.place, port) for column, port in other.above] if other.high <= high else passing
            for mine in above if high <= other.high else passing:
                for their in theirs:
                    cost += (mine < their) - (mine > their)
            costs.append(cost)
        return costs

    def sift(self, random: Random, temperature: float) -> int:
        """Returns the change in crossings. At temperature 0, the best slot nearest to the strand's wires wins."""
        costs, places = self.costs(), [other.place for other in self.others]
        least, now = min(costs), sum([place < self.place for place in places])
        edges = [places[0] - 2, *places, places[-1] + 2]
        ends = sorted([column.place for column, _ in (*self.below, *self.above)]) or [self.place]
        wanted = (ends[len(ends) // 2] + ends[(len(ends) - 1) // 2]) / 2
        if temperature:
            slot = random.choices(range(len(costs)), [math.exp((least - cost) / temperature) for cost in costs])[0]
        else:
            best = [slot for slot, cost in enumerate(costs) if cost == least]
            slot = min(best, key=lambda slot: (max(edges[slot] - wanted, wanted - edges[slot + 1], 0), slot != now))
        low, high = edges[slot], edges[slot + 1]
        # No two strands may have one place, even if they share no row: a third would count their crossings wrongly.
        margin = min(1, high - low) * 0.4
        self.move(min(max(wanted, low + margin), high - margin) + margin * random.uniform(-0.5, 0.5))
        return costs[slot] - costs[now]


def _strands(columns: Sequence[Column], joined: bool) -> list[_Strand]:
    """If `joined`, a strand goes on for as long as its wire does not branch. A box always keeps its copier."""
    onward = {
        column: end
        for column in columns
        if len(column.above) == 1 and len((end := column.above[0].end).below) == 1
        if Form.EDGE not in (column.form, end.form) and (joined or (column.item and end.form is Form.COPY))
    }
    continued, strands = set(onward.values()), []
    for column in columns:
        if column not in continued:
            members = [column]
            while members[-1] in onward:
                members.append(onward[members[-1]])
            strands.append(_Strand(members))
    _renumber(strands)
    active: list[_Strand] = []
    pairs = 0
    for strand in sorted(strands, key=lambda strand: strand.low):
        active = [other for other in active if other.high >= strand.low]
        if (pairs := pairs + len(active)) > _EFFORT / 2:
            return []
        for other in active:
            other.others.append(strand)
        strand.others += active
        active.append(strand)
    return strands


def _renumber(strands: Sequence[_Strand]) -> None:
    for place, strand in enumerate(sorted(strands, key=lambda strand: strand.place)):
        strand.move(place)


def _anneal(strands: Sequence[_Strand], temperatures: Sequence[float], random: Random) -> None:
    """One round at each temperature. The best order that was seen stays."""
    crossings, best = 0, (0, [strand.place for strand in strands])
    for temperature in temperatures:
        limits.tick()
        crossings += sum([strand.sift(random, temperature) for strand in strands if strand.others])
        _renumber(strands)
        if crossings <= best[0]:
            best = crossings, [strand.place for strand in strands]
    for strand, place in zip(strands, best[1]):
        strand.move(place)


def untangle(columns: Sequence[Column]) -> None:
    random = Random(0)
    strands = _strands(columns, joined=True)
    rounds = min(_EFFORT // max(1, sum(len(strand.others) + _OVERHEAD for strand in strands)), 8 * len(strands))
    cooling = [_HOTTEST * (_COLDEST / _HOTTEST) ** (i / _ROUNDS_TO_COOL) for i in range(_ROUNDS_TO_COOL)] + [0, 0]
    _anneal(strands, cooling * (rounds // len(cooling)) + [0] * min(rounds, 6), random)
    _anneal(_strands(columns, joined=False), [0] * min(rounds // 8, 4), random)
    renumber(columns)
