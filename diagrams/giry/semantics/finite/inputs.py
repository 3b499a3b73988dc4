"""A program's inputs as variables, and the inputs at which it fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from giry.core.errors import Declined, GiryError, Undefined, ZeroMass
from giry.core.expr import TRUE, Expr, Symbol, symbols_in
from giry.core.membership import exprs_in
from giry.core.values import Value, leaves
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.scope import NotTabular, assignments, count_of
from giry.semantics.finite.sums import possible
from giry.semantics.finite.tables import Factor, Key, Table, relevant
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.traces import UNCLEAR, Failure, Hazard, Trace
from giry.semantics.finite.values import Varying

_MOST_VALUES = 200_000


class Fails(NamedTuple):
    """The program fails where the inputs in `scope` have one of these `keys`."""

    scope: tuple[int, ...]
    keys: Sequence[Key]
    failure: Failure


class Inputs:
    """One variable for each input symbol that has no value yet, or for each wire whose symbols bound each other."""

    def __init__(self, tabulator: Tabulator, wires: Sequence[Value]) -> None:
        self.variables = variables = tabulator.variables
        self.values: dict[Expr, Varying] = {}
        self.symbols: dict[int, Sequence[Symbol]] = {}
        self.factors: list[Factor] = []
        fixed = {*tabulator.params, *tabulator.numbers.indeterminates}
        for wire in wires:
            symbols = [x for x in dict.fromkeys(leaves(wire)) if isinstance(x, Symbol) and x not in fixed]
            tied = any(x.where is not TRUE or not fixed.issuperset(symbols_in(*exprs_in(x.type))) for x in symbols)
            for group in [symbols] if tied else [[symbol] for symbol in symbols]:
                variable = variables.new(tuple(_values(group, tabulator.params)))
                self.symbols[variable] = group
                self.factors.append(variables.flat(variable)._replace(defines=True))
                self.values.update(zip(group, variables.entries_of(variable, len(group))))
        self.scope = tuple(self.symbols)

    def uncounted(self, trace: Trace) -> Iterator[Fails]:
        """Where an update has mass 0. If that depends on the inputs alone, it need not even be reached."""
        updates = [hazard for hazard in trace.hazards if hazard.failure.is_update]
        direct = [hazard for hazard in updates if self.symbols.keys() >= set(hazard.where.scope)]
        yield from (Fails(where.scope, list(where.table.rows), failure) for _, where, failure in direct)
        yield from self.failures(
            trace, [hazard for hazard in updates if not self.symbols.keys() >= set(hazard.where.scope)]
        )

    def failures(
        self, trace: Trace, hazards: Sequence[Hazard] | None = None, within: Sequence[Factor] = ()
    ) -> Iterator[Fails]:
        """Where the program fails at these hazards or at any, each input under the first failure that it reaches."""
        masks = list(within)
        for hazard in trace.hazards if hazards is None else hazards:
            if not trace.reaches(self.variables, hazard):
                continue
            factors = relevant([*trace.leading_to(hazard), *masks], ())
            scope = tuple(factor.scope[0] for factor in factors if factor.defines and factor.scope[-1] in self.symbols)
            if not masks or possible(self.variables, factors, ()):
                if trace.failure_at(hazard) is UNCLEAR:
                    raise NotTabular
                if hazard.failure.is_fault and self.variables.cells(scope) > _MOST_VALUES:
                    yield Fails(scope, [self.example(factors, scope)], hazard.failure)
                fails = Fails(scope, possible(self.variables, factors, self._listable(scope)), hazard.failure)
                yield fails
                masks.append(self.outside(fails))

    def _listable(self, scope: tuple[int, ...]) -> tuple[int, ...]:
        if (cells := self.variables.cells(scope)) > _MOST_VALUES:
            raise NoRoom(cells, _MOST_VALUES)
        return scope

    def inside(self, fails: Fails) -> Factor:
        return Factor(fails.scope, Table.indicator(self.variables.axes(fails.scope), fails.keys))

    def outside(self, fails: Fails) -> Factor:
        failing = set(fails.keys)
        return self.inside(fails._replace(keys=[key for key in self.variables.keys(fails.scope) if key not in failing]))

    def example(self, factors: Sequence[Factor], scope: Sequence[int]) -> Key:
        """Values of these variables at which factors, whose product is not everywhere 0, are all not 0."""
        pins: list[Factor] = []
        key: Key = ()
        for variable in scope:
            key += possible(self.variables, [*factors, *pins], (variable,))[0]
            pins.append(self.variables.pin(variable, key[-1]))
        return key

    def point(self, scope: Sequence[int], key: Key) -> dict[Expr, Expr]:
        """The symbols' values. Variables outside the scope take their first."""
        chosen = dict(zip(scope, key))
        point: dict[Expr, Expr] = {}
        for variable, symbols in self.symbols.items():
            point.update(zip(symbols, leaves(chosen.get(variable, self.variables.domains[variable][0]))))
        return point


def _values(symbols: Sequence[Symbol], known: Mapping[Expr, Expr]) -> Iterator[Value]:
    too_many = Declined(f"The input `{symbols[0].name}` has too many values to list: the limit is {_MOST_VALUES:,}.")
    if count_of(symbols[0], known) > _MOST_VALUES:
        raise too_many
    for count, point in enumerate(assignments(symbols, known)):
        if count > _MOST_VALUES:
            raise too_many
        yield point[symbols[0]] if len(symbols) == 1 else tuple([point[symbol] for symbol in symbols])


def error_for(failure: Failure, place: str = "") -> GiryError:
    kind = Undefined if failure.is_fault else ZeroMass
    return kind(failure.fault.message + (f" This happens with {place}." if place else ""), failure.fault.span)
