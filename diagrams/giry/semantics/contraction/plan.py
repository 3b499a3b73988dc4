"""Plans: which tables to join, two at a time. A plan depends on the tables' variables and not on their numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from copy import copy
from itertools import chain, combinations
from math import log10, prod
from string import ascii_letters

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.contraction.order import Scope, elimination_orders

Step = tuple[int, int, str, str, str, int]
"""The slots of two tables; one letter for each axis of these and of the result; and the number of products."""

MOST_CELLS = 300_000_000
_LETTERS = ascii_letters + "".join(map(chr, range(0x100, 0x1000)))
_WORTH_CHOOSING = 5_000
_PRODUCTS_PER_CELL = 10


class TooLarge(Declined):
    """A contraction would not fit in memory."""

    def __init__(self, cells: int, limit: int) -> None:
        shown = f"{cells:,}" if cells < 10**15 else f"about 10^{log10(cells):.0f}"
        super().__init__(f"The contraction is too large: it needs tables of {shown} cells, and the limit is {limit:,}.")


class Plan:
    """Sums the product of tables over every variable but those of `keep`, each of which must be in some table.

    Variables are positions in `sizes`, and none is twice in a scope. Slots hold the tables, then the number 1 at
    `unit`, then the result of each step. `cost` counts products, and `cells[slot]` is the size of a table.
    """

    def __init__(self, scopes: Sequence[Scope], sizes: Sequence[int], keep: Scope = (), passes: int = 1) -> None:
        """`passes` says how many contractions' worth of work the plan will direct."""
        self.unit, self._size = len(scopes), sizes.__getitem__
        first, *others = elimination_orders(scopes, sizes, set(keep), passes)
        self._follow(first, scopes, keep)
        for order in others:
            rival = copy(self)
            rival._follow(order, scopes, keep)
            if rival.effort < self.effort:
                vars(self).update(vars(rival))

    @property
    def effort(self) -> int:
        """Writing a cell of a large table takes far longer than a product inside a matrix product."""
        return self.cost + _PRODUCTS_PER_CELL * sum(self.cells)

    def _follow(self, order: Sequence[int], scopes: Sequence[Scope], keep: Scope) -> None:
        self.scopes = [*scopes, ()]
        size = self._size
        self.cells = [prod(map(size, scope)) for scope in self.scopes]
        self.steps: list[Step] = []
        self.cost = 0
        self._uses = uses = Counter(chain(keep, *scopes))
        rank = dict.fromkeys(keep, len(order)) | dict(zip(order, range(len(order))))
        buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]
        for slot, scope in enumerate(scopes):
            if 1 in map(uses.__getitem__, scope):
                slot = self._join(slot, self.unit)
                scope = self.scopes[slot]
            buckets[min(map(rank.__getitem__, scope)) if scope else -1].append(slot)
        for bucket in buckets[:-1]:
            if bucket:
                scope = self.scopes[slot := self._join_all(bucket)]
                buckets[min(map(rank.__getitem__, scope)) if scope else -1].append(slot)
        self.result = self._join_all(buckets[-1] or [self.unit])
        if self.scopes[self.result] != keep:
            self.result = self._join(self.result, self.unit, keep)

    def require_room(self, keeping_messages: bool = False) -> None:
        """Refuse a plan whose dense tables would not fit in memory."""
        needed = sum(self.cells) if keeping_messages else 3 * max(self.cells)
        if needed > MOST_CELLS:
            raise TooLarge(needed, MOST_CELLS)

    def _join_all(self, slots: list[int]) -> int:
        if len(slots) > 2:
            tick()
            slots.sort(key=self.cells.__getitem__, reverse=True)
        while len(slots) > 1:
            if 2 < len(slots) < 12 and self.cells[slots[0]] * self.cells[slots[1]] > _WORTH_CHOOSING:
                pair = min(combinations(slots, 2), key=self._products)
                slots = [*(slot for slot in slots if slot not in pair), *pair]
            slots.append(self._join(slots.pop(), slots.pop()))
        return slots[0]

    def _products(self, pair: tuple[int, int]) -> int:
        return prod(map(self._size, {*self.scopes[pair[0]], *self.scopes[pair[1]]}))

    def _join(self, left: int, right: int, arranged: Scope | None = None) -> int:
        first, second, uses = self.scopes[left], self.scopes[right], self._uses
        letters = dict(zip(first, _LETTERS))
        products = self.cells[left]
        for variable in second:
            if variable in letters:
                uses[variable] -= 1
            elif len(letters) < len(_LETTERS):
                letters[variable] = _LETTERS[len(letters)]
                products *= self._size(variable)
            else:
                raise TooLarge(products, MOST_CELLS)
        scope = arranged or tuple([variable for variable in letters if uses[variable] > 1])
        letter = letters.__getitem__
        axes = _LETTERS[: len(first)], "".join(map(letter, second)), "".join(map(letter, scope))
        self.steps.append((left, right, *axes, products))
        self.cost += products
        self.scopes.append(scope)
        self.cells.append(prod(map(self._size, scope)))
        return len(self.cells) - 1
