"""Finding an entry in which two tables differ, where the tables may be far too large to list.

The squared distance between tables L and R is ⟨L, L⟩ - 2⟨L, R⟩ + ⟨R, R⟩, which is three contractions with no open
wire. Where it is not 0, leaving a few wires open at a time shows the way to an entry.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from flint import fmpq

from giry.core.limits import tick
from giry.core.values import Value
from giry.semantics.finite.numbers import Number, is_zero, simplest
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular
from giry.semantics.finite.sums import Contraction, listing
from giry.semantics.finite.tables import Factor, Key, Rows, relevant
from giry.semantics.finite.values import Variables, Varying, scope_of

_MOST_LISTED = 20_000
_OPEN_AT_ONCE = 32
_SAMPLES = 2


class Side(NamedTuple):
    factors: Sequence[Factor]
    values: Sequence[Varying]


class Difference(NamedTuple):
    at: Key
    left: Number
    right: Number


def differences(variables: Variables, left: Side, right: Side, allowed: fmpq, rounding: bool) -> Iterator[Difference]:
    """Entries, among which are all that might differ by more than is allowed."""
    if max(variables.cells(scope_of(side.values)) for side in (left, right)) > _MOST_LISTED:
        return _Wide(variables, left, right).differences(allowed)
    first, second = (listing(variables, *side, rounding) for side in (left, right))
    return (Difference(key, first.get(key, fmpq(0)), second.get(key, fmpq(0))) for key in first | second)


class _Wide:
    """Both sides on the same `open` variables, one for each value."""

    def __init__(self, variables: Variables, left: Side, right: Side) -> None:
        self.variables = variables
        images = [a.function.image + b.function.image for a, b in zip(left.values, right.values)]
        self.open = [variables.new(tuple(dict.fromkeys(image))) for image in images]
        self.left, self.right = self._opened(left), self._opened(right)

    def _opened(self, side: Side) -> list[Factor]:
        variables, factors = self.variables, list(side.factors)
        names: dict[int, int] = {}
        for value, variable in zip(side.values, self.open):
            own = variables.variable_of(value)
            names[variables.variable_for(value, factors) if own is None or own in names else own] = variable
        return self._renamed(relevant(factors, names), names)

    def _renamed(self, factors: Sequence[Factor], names: Mapping[int, int]) -> list[Factor]:
        """Variables that are not among the names get new ones."""
        fresh = dict(names)
        for variable in (variable for factor in factors for variable in factor.scope if variable not in fresh):
            fresh[variable] = self.variables.new(self.variables.domains[variable])
        return [factor._replace(scope=tuple([fresh[v] for v in factor.scope])) for factor in factors]

    def differences(self, allowed: fmpq) -> Iterator[Difference]:
        if self._same_tables():
            return
        random = Random(0)
        for factors in [self.left, self.right] * _SAMPLES:
            if (key := self._sample(factors, random)) is not None:
                yield self._entry(key)
        same = {variable: variable for variable in self.open}
        pairs = ((self.left, self.left), (self.left, self.right), (self.right, self.right))
        products = [[*first, *self._renamed(second, same)] for first, second in pairs]
        pending: list[Key] = [()]
        while pending:
            key = pending.pop()
            if len(key) == len(self.open):
                yield self._entry(key)
                continue
            end = len(key) + 1
            while end < len(self.open) and self.variables.cells(self.open[len(key) : end + 1]) <= _OPEN_AT_ONCE:
                end += 1
            for keep in [(), self.open[:end]] if not key else [self.open[len(key) : end]]:
                if not (far := self._far(products, key, keep, allowed)):
                    break
            pending += [key + more for more in reversed(far)]

    def _far(self, products: Sequence[Sequence[Factor]], key: Key, keep: Sequence[int], allowed: fmpq) -> list[Key]:
        """The values of the kept variables at which the distance, given the key, is more than is allowed."""
        ll, lr, rr = (self._sum(factors, key, keep) for factors in products)
        far = []
        for more in ll | rr:
            square = simplest(ll.get(more, 0) + rr.get(more, 0) - 2 * lr.get(more, fmpq(0)))
            if isinstance(square, Ratio) or square > allowed**2:
                far.append(more)
            elif not square <= allowed**2:
                raise NotTabular
        return far

    def _sum(self, factors: Sequence[Factor], key: Key, keep: Sequence[int]) -> Rows:
        pins = map(self.variables.pin, self.open, key)
        every = [*(factor._replace(defines=False) for factor in factors), *pins]
        return Contraction(self.variables, every, tuple(keep), rounding=False).run()[0]

    def _entry(self, key: Key) -> Difference:
        return Difference(key, *(self._sum(factors, key, ()).get((), fmpq(0)) for factors in (self.left, self.right)))

    def _sample(self, factors: Sequence[Factor], random: Random) -> Key | None:
        """An entry that a side can reach, unless the choices made on the way lead nowhere."""
        chosen: dict[int, Value] = {}
        for scope, table, _ in factors:
            tick()
            held = [(i, chosen[variable]) for i, variable in enumerate(scope) if variable in chosen]
            if not (keys := [key for key in table.rows if all(key[i] == value for i, value in held)]):
                return None
            chosen.update(zip(scope, random.choice(keys)))
        return tuple([chosen[variable] for variable in self.open])

    def _same_tables(self) -> bool:
        """Whether each variable is open and has the same conditional table on both sides, as in two networks."""
        ends = [{f.scope[-1]: f for f in factors if f.defines} for factors in (self.left, self.right)]
        if not len(self.left) == len(self.right) == len(self.open) or any(e.keys() != set(self.open) for e in ends):
            return False
        for variable in self.open:
            pair = [end[variable] for end in ends]
            scope = tuple(dict.fromkeys(pair[0].scope + pair[1].scope))
            if self.variables.cells(scope) > 10 * sum(factor.table.cells for factor in pair):
                return False
            first, second = (self._sum([factor, *map(self.variables.flat, scope)], (), scope) for factor in pair)
            if first.keys() != second.keys() or not all(is_zero(first[key] - second[key]) for key in first):
                return False
        return True
