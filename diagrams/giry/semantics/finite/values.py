"""Values that depend on finitely many variables, each with finitely many values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

from giry.core.expr import Expr
from giry.core.limits import tick
from giry.core.values import Value
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.tables import Domain, Factor, Key, Table

T = TypeVar("T")

MOST_ROWS = 2_000_000
_FEW_ROWS = 256


class Function:
    """The results over all values of some variables, the last of which varies fastest.

    Functions are shared, so that a statement which is repeated on other variables is tabulated once.
    """

    __slots__ = ("image", "results")

    def __init__(self, results: Sequence[Value]) -> None:
        self.results = results
        self.image: Domain = tuple(dict.fromkeys(results))


class Varying(NamedTuple):
    scope: tuple[int, ...]
    function: Function


class Joint(NamedTuple):
    """Several values over all of their variables. `key` is equal for the same functions of other variables."""

    scope: tuple[int, ...]
    operands: Sequence[Varying]
    key: Hashable


class Variables:
    """The variables of one computation, and the values that are computed from them."""

    def __init__(self) -> None:
        self.domains: list[Domain] = []
        self.sizes: list[int] = []
        self.estimated = False  # whether the radius of some ball is only an estimate
        self._identities: dict[Domain, Function] = {}
        self._shared: dict[Hashable, Any] = {}

    def constant(self, value: Value) -> Varying:
        return Varying((), self._identity((value,)))

    def _identity(self, domain: Domain) -> Function:
        if (found := self._identities.get(domain)) is None:
            found = self._identities[domain] = Function(domain)
        return found

    def new(self, domain: Domain) -> int:
        self.domains.append(domain)
        self.sizes.append(len(domain))
        return len(self.sizes) - 1

    def value_of(self, variable: int) -> Varying:
        return Varying((variable,) if self.sizes[variable] != 1 else (), self._identity(self.domains[variable]))

    def entries_of(self, variable: int, count: int) -> list[Varying]:
        """The values of `count` symbols that one variable holds together, as a tuple unless there is just one."""
        whole = self.value_of(variable)
        if count == 1:
            return [whole]
        parts = self.shared((count, whole.function), lambda: list(map(Function, zip(*whole.function.results))))
        return [self._narrowed(whole.scope, part) for part in parts or [whole.function] * count]

    def _narrowed(self, scope: tuple[int, ...], function: Function) -> Varying:
        return self.constant(function.image[0]) if len(function.image) == 1 else Varying(scope, function)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = make()
        found: T = self._shared[key]
        return found

    def axes(self, scope: Sequence[int]) -> list[Domain]:
        return [self.domains[variable] for variable in scope]

    def cells(self, scope: Sequence[int]) -> int:
        return prod([self.sizes[variable] for variable in scope])

    def keys(self, scope: Sequence[int]) -> Iterator[Key]:
        return itertools.product(*self.axes(scope))

    def pin(self, variable: int, value: Value) -> Factor:
        return Factor((variable,), Table.indicator(self.axes([variable]), [(value,)]))

    def flat(self, variable: int) -> Factor:
        return Factor((variable,), Table.indicator(self.axes([variable]), list(self.keys([variable]))))

    def variable_of(self, value: Varying) -> int | None:
        """The variable that the value simply is, if there is one."""
        is_plain = len(value.scope) == 1 and tuple(value.function.results) == self.domains[value.scope[0]]
        return value.scope[0] if is_plain else None

    def variable_for(self, value: Varying, factors: list[Factor], domain: Domain | None = None) -> int:
        """A new variable that holds the value."""
        axes = [*self.axes(value.scope), domain or value.function.image]

        def table() -> Table:
            pairs, allowed = zip(self.keys(value.scope), value.function.results), set(axes[-1])
            return Table.indicator(axes, [(*key, result) for key, result in pairs if result in allowed])

        variable = self.new(axes[-1])
        shared = table() if domain else self.shared((value.function, *map(self._identity, axes)), table)
        factors.append(Factor((*value.scope, variable), shared, defines=True))
        return variable

    def compacted(self, value: Varying, factors: list[Factor]) -> Varying:
        """The value in a variable of its own, if that has fewer values than those that it depends on."""
        if len(value.function.image) == len(value.function.results):
            return value
        return self.shared((value, id(factors)), lambda: (self.value_of(self.variable_for(value, factors)), factors))[0]

    def joint(self, operands: Sequence[Varying], factors: list[Factor]) -> Joint:
        scope = scope_of(operands)
        if len(scope) > 1 and (cells := self.cells(scope)) > _FEW_ROWS:
            distinct = {value: len(value.function.image) for value in operands}
            if 2 * prod(distinct.values()) <= cells:
                operands = [self.compacted(value, factors) for value in operands]
                scope = scope_of(operands)
            if self.cells(scope) > MOST_ROWS:
                raise NoRoom(self.cells(scope), MOST_ROWS)
        place = scope.index
        shapes = [(function, *map(place, own)) if own else function for own, function in operands]
        return Joint(scope, operands, (*shapes, *[self._identity(self.domains[variable]) for variable in scope]))

    def column(self, value: Varying, scope: tuple[int, ...]) -> Sequence[Any]:
        """The value at each key of a scope that holds its own."""
        results = value.function.results
        if value.scope == scope:
            return results
        strides, stride = {}, 1
        for variable in reversed(value.scope):
            strides[variable], stride = stride, stride * self.sizes[variable]
        places = [0]
        for variable in scope:
            steps = [i * strides.get(variable, 0) for i in range(self.sizes[variable])]
            places = [place + step for place in places for step in steps]
        return [results[place] for place in places]

    def rows(self, joint: Joint) -> Iterator[tuple[Any, ...]]:
        """The operands' values at each key of the scope."""
        count = self.cells(joint.scope)
        columns = [
            self.column(value, joint.scope) if value.scope else itertools.repeat(value.function.results[0], count)
            for value in joint.operands
        ]
        return zip(*columns) if columns else iter([()])

    def mapped(self, joint: Joint, tag: Hashable, compute: Callable[[tuple[Expr, ...]], Value]) -> Varying:
        """The result of a computation, which `tag` identifies, on each row."""

        def function() -> Function:
            results, known = [], {}
            for row in self.rows(joint):
                if row not in known:
                    tick()
                    known[row] = compute(row)
                results.append(known[row])
            return Function(results)

        return self._narrowed(joint.scope, self.shared((tag, joint.key), function))


def scope_of(values: Sequence[Varying]) -> tuple[int, ...]:
    return tuple(dict.fromkeys([variable for value in values for variable in value.scope]))
