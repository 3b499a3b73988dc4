"""Bayesian networks as arrays, and their posteriors. This skips programs, since a query may take only microseconds."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from giry.semantics.contraction import floats
from giry.semantics.contraction.floats import FLOATS, Array, Weights
from giry.semantics.contraction.order import Scope
from giry.semantics.contraction.plan import NoRoom, Plan
from giry.semantics.contraction.run import Messages, contract

Setting = Mapping[int, int]
"""A state for each of some variables."""

_KEPT_CELLS = 20_000_000
_KEPT_QUERIES = 256
_WORTH_SPLITTING = 150_000_000
_EFFORT_PER_TABLE = 100_000


class Variable(NamedTuple):
    name: str
    states: tuple[str, ...]
    parents: tuple[int, ...]


class BayesNet:
    """`written` holds the tables one after another, row by row, with the first parent varying fastest.

    `order` has parents before their children. Rows are divided by their `totals`, none of which may be 0.
    """

    def __init__(self, variables: Sequence[Variable], order: Sequence[int], written: Array) -> None:
        self.variables, self.order, self._written = variables, order, written
        self.sizes = sizes = [len(variable.states) for variable in variables]
        self.scopes = [(*variable.parents[::-1], i) for i, variable in enumerate(variables)]
        self._shapes = [[sizes[v] for v in scope] for scope in self.scopes]
        self.starts, rows = [0], []
        for shape in self._shapes:
            self.starts.append(self.starts[-1] + (cells := math.prod(shape)))
            rows.append(cells // shape[-1])
        widths = np.array(sizes).repeat(rows)
        self.row_starts = widths.cumsum() - widths
        self.totals = np.add.reduceat(written, self.row_starts)
        with np.errstate(all="ignore"):
            entries = written / self.totals.repeat(widths)
        least = np.minimum.reduceat(np.where(entries > 0, entries, 1), self.starts[:-1])
        self.tables: list[Weights] = [
            (entries[start:end].reshape(shape), 0.0, 1 - exponent)
            for start, end, shape, exponent in zip(
                self.starts, self.starts[1:], self._shapes, np.frexp(least)[1].tolist()
            )
        ]
        self.forget()

    def forget(self) -> None:
        """Drop the plans and messages of earlier queries."""
        self._queries: dict[tuple[Scope, Scope, Scope, bool], _Query] = {}
        self._kept_cells = 0

    def written(self, variable: int) -> Array:
        """A table as it was written, with an axis for each parent in order and then one for the variable."""
        shape = self._shapes[variable]
        table = self._written[self.starts[variable] : self.starts[variable + 1]].reshape(shape)
        return table.transpose(*reversed(range(len(shape) - 1)), -1)

    def ancestors(self, variables: Iterable[int], cut: Collection[int] = ()) -> set[int]:
        """These variables and their ancestors, but not through the parents of those that are `cut`."""
        found = set(pending := list(variables))
        for variable in pending:
            for parent in () if variable in cut else self.scopes[variable]:
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        return found

    def joint(self, targets: Scope, given: Setting, done: Setting) -> Weights:
        """The weight of the evidence together with each value of the targets, which are neither given nor set."""
        return self._query(targets, given, done, apart=False).run({**given, **done})[0]

    def marginals(self, targets: Scope, given: Setting, done: Setting) -> list[Weights]:
        """The weight of the evidence, and then `joint` for each target by itself."""
        found: dict[int, Weights] = {}
        for query in self._parts(targets, given, done):
            total, *tables = query.run({**given, **done})
            found.update(zip(query.targets, tables))
        return [total, *(found[target] for target in targets)]

    def _parts(self, targets: Scope, given: Setting, done: Setting) -> list[_Query]:
        """One query, or if that is cheaper one for each line of ancestors: an unseen child links its parents."""
        whole, left, parts = [], set(targets), []
        with suppress(NoRoom):
            whole.append(self._query(targets, given, done, apart=True))
        effort = whole[0].plan.effort if whole else math.inf
        if effort < _WORTH_SPLITTING:
            return whole
        for variable in (variable for variable in reversed(self.order) if variable in left):
            own = left.intersection(self.ancestors([variable, *given], done))
            left -= own
            parts.append(part := self._query(tuple(sorted(own)), given, done, apart=True))
            effort -= part.plan.effort + _EFFORT_PER_TABLE * len(part.members)
            if effort < 0:
                return whole
            if not whole:
                part.plan.require_room(keeping_messages=True)
        return parts or [self._query(targets, given, done, apart=True)]

    def _query(self, targets: Scope, given: Setting, done: Setting, apart: bool) -> _Query:
        key = (targets, tuple(sorted(given)), tuple(sorted(done)), apart)
        if (query := self._queries.get(key)) is None:
            query = _Query(self, *key)
            if self._kept_cells + query.cells > _KEPT_CELLS or len(self._queries) == _KEPT_QUERIES:
                self.forget()
            self._queries[key] = query
            self._kept_cells += query.cells
        return query


class _Query:
    """The plan for some targets and some known variables, with the messages for the states last known."""

    def __init__(self, net: BayesNet, targets: Scope, given: Scope, done: Scope, apart: bool) -> None:
        self.net, self.targets, self.apart = net, targets, apart
        known, cut = {*given, *done}, set(done)
        self.members = sorted(net.ancestors(targets + given, cut) - cut)
        scopes = [net.scopes[member] for member in self.members]
        self.readers: dict[int, list[int]] = {variable: [] for variable in known}
        for slot, scope in enumerate(scopes):
            if not known.isdisjoint(scope):
                scopes[slot] = tuple([variable for variable in scope if variable not in known])
                for variable in known.intersection(scope):
                    self.readers[variable].append(slot)
        self.plan = Plan(scopes, net.sizes, () if apart else targets, 3 if apart else 1)
        self.cells = sum(self.plan.cells)
        self.keeps_messages = self.cells <= _KEPT_CELLS
        self.cells *= self.keeps_messages
        self.last: tuple[Setting, Messages[Weights]] | None = None

    def run(self, known: Setting) -> list[Weights]:
        net, last, self.last = self.net, self.last, None
        changed = [variable for variable in known if not last or known[variable] != last[0][variable]]
        tables = {}
        for slot in {slot for variable in changed for slot in self.readers[variable]}:
            member = self.members[slot]
            tables[slot] = floats.sliced(net.tables[member], [known.get(v, _ALL) for v in net.scopes[member]])
        if last:
            (messages := last[1]).update(tables)
        else:
            self.plan.require_room(keeping_messages=self.apart or self.keeps_messages)
            every = [tables.get(slot) or net.tables[member] for slot, member in enumerate(self.members)]
            if not (self.apart or self.keeps_messages):
                return [contract(self.plan, FLOATS, every)]
            messages = Messages(self.plan, FLOATS, every)
        results = [messages.result, *(messages.marginals(self.targets) if self.apart else ())]
        self.last = (known, messages) if self.keeps_messages else None
        return results


_ALL = slice(None)
