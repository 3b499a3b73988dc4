"""Plans: which tables to join, two at a time. A plan depends on the tables' variables and not on their numbers."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from itertools import combinations
from math import log10, prod
from string import ascii_letters

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.contraction.order import HOPELESS, Scope, elimination_orders

Step = tuple[int, int, str, str, str, int]
"""The slots of two tables; one letter for each axis of these and of the result; and the number of products."""

MOST_CELLS = 300_000_000
_LETTERS = ascii_letters + "".join(map(chr, range(0x100, 0x400)))
_WORTH_CHOOSING = 5_000
_PRODUCTS_PER_CELL = 10


class NoRoom(Declined):
    """A contraction would not fit in memory."""

    def __init__(self, cells: int, limit: int) -> None:
        shown = f"{cells:,}" if cells < 10**15 else f"more than 10^{int(log10(cells))}"
        super().__init__(f"The contraction is too large: it needs tables of {shown} cells, and the limit is {limit:,}.")


class Plan:
    """Sums the product of tables over every variable but those of `keep`, each of which must be in some table.

    Variables are positions in `sizes`, and none is twice in a scope. Slots hold the tables, then the number 1 at
    `unit`, then the result of each step. `cost` counts products, and `cells[slot]` is the size of a table.
    """

    def __init__(self, scopes: Sequence[Scope], sizes: Sequence[int], keep: Scope = (), passes: int = 1) -> None:
        """`passes` says how many contractions' worth of work the plan will direct."""
        self.unit, self._sizes = len(scopes), sizes
        (cost, first), *others = elimination_orders(scopes, sizes, set(keep), passes)
        if cost > HOPELESS:
            raise NoRoom(cost, MOST_CELLS)
        self._follow(first, scopes, keep)
        for order in [order for cost, order in others if cost <= HOPELESS]:
            rival = copy(self)
            rival._follow(order, scopes, keep)
            if rival.effort < self.effort:
                vars(self).update(vars(rival))

    @property
    def effort(self) -> int:
        """Writing a cell of a large table takes far longer than a product inside a matrix product."""
        return self.cost + _PRODUCTS_PER_CELL * sum(self.cells)

    def _follow(self, order: Sequence[int], scopes: Sequence[Scope], keep: Scope) -> None:
        """Each table waits in the bucket of its first variable in the order. Small plans make this an inner loop."""
        self.scopes = [*scopes, ()]
        self.steps: list[Step] = []
        self.cells: list[int] = []
        self.cost = 0
        self._ranks = ranks = dict.fromkeys(keep, len(order))
        ranks.update(zip(order, range(len(order))))
        self._uses = uses = dict.fromkeys(order, 0) | dict.fromkeys(keep, 1)
        for scope in self.scopes:
            cells = 1
            for variable in scope:
                uses[variable] += 1
                cells *= self._sizes[variable]
            self.cells.append(cells)
        self._buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]
        for slot, scope in enumerate(scopes):
            for variable in scope:
                if uses[variable] == 1:
                    self._file(self._join(slot, self.unit))
                    break
            else:
                self._file(slot)
        for bucket in self._buckets[:-1]:
            if bucket:
                self._file(self._join(bucket[1], bucket[0]) if len(bucket) == 2 else self._join_all(bucket))
        self.result = self._join_all(self._buckets[-1] or [self.unit])
        if self.scopes[self.result] != keep:
            left, right, first, *_, products = self.steps[self._join(self.result, self.unit) - self.unit - 1]
            arranged = "".join([first[self.scopes[left].index(variable)] for variable in keep])
            self.steps[-1], self.scopes[-1] = (left, right, first, "", arranged, products), keep
            self.result = len(self.scopes) - 1

    def _file(self, slot: int) -> None:
        first, ranks = len(self._buckets) - 1, self._ranks
        for variable in self.scopes[slot]:
            if ranks[variable] < first:
                first = ranks[variable]
        self._buckets[first].append(slot)

    def require_room(self, keeping_messages: bool = False) -> None:
        """Refuse a plan whose dense tables would not fit in memory."""
        needed = sum(self.cells) if keeping_messages else 3 * max(self.cells)
        if needed > MOST_CELLS:
            raise NoRoom(needed, MOST_CELLS)

    def _join_all(self, slots: list[int]) -> int:
        slots.sort(key=self.cells.__getitem__, reverse=True)
        while len(slots) > 1:
            tick()
            if 2 < len(slots) < 12 and self.cells[slots[0]] * self.cells[slots[1]] > _WORTH_CHOOSING:
                pair = min(combinations(slots, 2), key=self._products)
                slots = [*(slot for slot in slots if slot not in pair), *pair]
            slots.append(self._join(slots.pop(), slots.pop()))
        return slots[0]

    def _products(self, pair: tuple[int, int]) -> int:
        return prod([self._sizes[variable] for variable in {*self.scopes[pair[0]], *self.scopes[pair[1]]}])

    def _join(self, left: int, right: int) -> int:
        uses, sizes = self._uses, self._sizes
        every = first = self.scopes[left]
        products, second = self.cells[left], ""
        if len(first) + len(self.scopes[right]) > len(_LETTERS):
            raise NoRoom(products, MOST_CELLS)
        for variable in self.scopes[right]:
            if variable in first:
                uses[variable] -= 1
                second += _LETTERS[first.index(variable)]
            else:
                second += _LETTERS[len(every)]
                every += (variable,)
                products *= sizes[variable]
        scope: Scope = ()
        result, cells = "", 1
        for variable, letter in zip(every, _LETTERS):
            if uses[variable] > 1:
                scope += (variable,)
                result += letter
                cells *= sizes[variable]
        self.steps.append((left, right, _LETTERS[: len(first)], second, result, products))
        self.cost += products
        self.scopes.append(scope)
        self.cells.append(cells)
        return len(self.cells) - 1
