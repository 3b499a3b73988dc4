"""Carrying out a plan, in any arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from giry.semantics.contraction.plan import Plan, Step

T = TypeVar("T")


class Arithmetic(NamedTuple, Generic[T]):
    """`join` takes two tables and the rest of a `Step`. `one` is the table with no variables that holds 1."""

    join: Callable[[T, T, str, str, str, int], T]
    one: T


def contract(plan: Plan, arithmetic: Arithmetic[T], tables: Sequence[T]) -> T:
    """The table over the plan's kept variables. Each message is freed as soon as it has been used."""
    join, slots = arithmetic.join, dict(enumerate([*tables, arithmetic.one]))
    for slot, (left, right, first, second, result, products) in enumerate(plan.steps, plan.unit + 1):
        slots[slot] = join(slots.pop(left), slots.pop(right), first, second, result, products)
        slots[plan.unit] = arithmetic.one
    return slots[plan.result]


class Messages(Generic[T]):
    """A plan that has been run, with every message kept: for marginals, and for running it again on new tables."""

    def __init__(self, plan: Plan, arithmetic: Arithmetic[T], tables: Sequence[T]) -> None:
        self.plan, self.arithmetic = plan, arithmetic
        self.slots = slots = [*tables, arithmetic.one]
        join = arithmetic.join
        for left, right, first, second, result, products in plan.steps:
            slots.append(join(slots[left], slots[right], first, second, result, products))
        self._backward: dict[tuple[int, ...], tuple[list[Step], list[int]]] = {}

    @property
    def result(self) -> T:
        return self.slots[self.plan.result]

    def update(self, tables: Mapping[int, T]) -> None:
        """Replace the tables at these positions, and recompute only the messages that depend on them."""
        slots, join, stale = self.slots.copy(), self.arithmetic.join, set(tables)
        for slot, table in tables.items():
            slots[slot] = table
        for slot, (left, right, first, second, result, products) in enumerate(self.plan.steps, self.plan.unit + 1):
            if left in stale or right in stale:
                slots[slot] = join(slots[left], slots[right], first, second, result, products)
                stale.add(slot)
        self.slots = slots

    def marginals(self, variables: Iterable[int]) -> list[T]:
        """For each variable, the sum over all of the others. The plan must keep no variable."""
        wanted = tuple(variables)
        if wanted not in self._backward:
            self._backward[wanted] = _backward(self.plan, wanted)
        steps, places = self._backward[wanted]
        slots: list[Any] = self.slots.copy()
        join, last_use = self.arithmetic.join, {step[0]: i for i, step in enumerate(steps)}
        for i, (outside, other, first, second, result, products) in enumerate(steps):
            slots.append(join(slots[outside], slots[other], first, second, result, products))
            if last_use[outside] == i:
                slots[outside] = None
        return [slots[place] for place in places]


def _backward(plan: Plan, wanted: Sequence[int]) -> tuple[list[Step], list[int]]:
    """Further steps that give the marginals, and the slots in which they leave them.

    The outside of a table is the contraction of all the tables that did not go into it. It comes from the outside of
    the join that the table goes into, and the table's partner there. Table times outside is the joint weight.
    """
    unit, scopes, cells = plan.unit, plan.scopes, plan.cells
    # A table that is only summed has its joint weight straight from the outside of the sum.
    homes: dict[int, int] = {}
    for slot in sorted(range(len(cells)), key=cells.__getitem__, reverse=True):
        homes.update(dict.fromkeys(scopes[slot], slot))
    read: dict[int, list[int]] = {}
    for variable in dict.fromkeys(wanted):
        read.setdefault(homes[variable], []).append(variable)
    needed = set(read)
    for slot, step in enumerate(plan.steps, unit + 1):
        if step[0] in needed or step[1] in needed:
            needed.add(slot)
    steps: list[Step] = []
    outsides, places = {plan.result: unit}, {}
    for slot in sorted(needed, reverse=True):
        if slot < unit:
            break
        left, right, first, second, result, products = plan.steps[slot - unit - 1]
        for table, axes, partner, other_axes in ((left, first, right, second), (right, second, left, first)):
            if table not in needed:
                continue
            outside, outer_axes = outsides[slot], result
            if partner != unit:
                steps.append((outside, partner, result, other_axes, axes, products))
                outside, outer_axes = len(cells) + len(steps) - 1, axes
                outsides[table] = outside
            for variable in read.get(table, ()):
                steps.append((outside, table, outer_axes, axes, axes[scopes[table].index(variable)], cells[table]))
                places[variable] = len(cells) + len(steps) - 1
    return steps, [places[variable] for variable in wanted]
