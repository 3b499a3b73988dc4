"""Contracting factors: exactly, or where that is allowed and much quicker, in floats."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from flint import arb, fmpq

from giry.core.limits import tick
from giry.semantics.contraction import sparse
from giry.semantics.contraction.plan import MOST_CELLS, NoRoom, Plan
from giry.semantics.contraction.run import Arithmetic, Messages, contract
from giry.semantics.finite.numbers import is_zero, product
from giry.semantics.finite.tables import Factor, Key, Rows, Table, relevant
from giry.semantics.finite.values import Variables, Varying, scope_of

if TYPE_CHECKING:
    from giry.semantics.contraction.chains import Chain
    from giry.semantics.contraction.floats import Weights

T = TypeVar("T")
Scope = tuple[int, ...]

LONGEST_EXACT = 20_000  # bits; where rounding is allowed, longer fractions become balls
_CHEAP = 20_000  # exact products, which take some milliseconds
_FEW_FACTORS = 1_000
_FEW_SCALARS = 10
_FLOATS_PER_EXACT = 100


class Contraction:
    """The sum of a product of factors over all variables but `keep`. It is planned once, and may be run again.

    With `apart`, each kept variable gets a table to itself. With `rounding`, floats may be used, and the results
    are then balls. No weight is negative there, so nothing cancels, and counting the roundings bounds the error. Only
    where logarithms come in is the radius an estimate, and then `variables.estimated` is set.
    """

    def __init__(
        self, variables: Variables, factors: Sequence[Factor], keep: Scope, rounding: bool, apart: bool = False
    ) -> None:
        self.variables, self.wanted, self.rounding, self.apart = variables, keep, rounding, apart
        self.keep = () if apart else keep
        self.factors = _scalars_merged(relevant(factors, keep), rounding)
        self._needs_floats = False

    def run(self) -> list[Rows]:
        """The table over the kept variables; or if they are apart, the total and then a table for each."""
        if self._needs_floats:
            return self._in_floats()
        tables = [factor.table for factor in self.factors]
        if not all(table.size for table in tables):
            return [{}] * (1 + self.apart * len(self.wanted))
        if not self.rounding or any(table.signed for table in tables):
            return self._exactly(math.inf)
        size = sum(table.size for table in tables)
        if len(tables) <= _FEW_FACTORS and (size <= _CHEAP or sum(table.cells for table in tables) > 20 * size):
            with suppress(sparse.OverBudget, NoRoom):
                return self._exactly(min(max(_CHEAP, self._plan.cost // _FLOATS_PER_EXACT), 100 * _CHEAP))
        try:
            results = self._in_floats()
        except NoRoom as refusal:
            # Tables that are mostly zeros may still fit.
            with suppress(sparse.OverBudget, NoRoom):
                return self._exactly(10 * _CHEAP + 20 * size)
            raise refusal from None
        self._needs_floats = True
        return results

    @cached_property
    def _seen(self) -> dict[int, Any]:
        """The variables that can have only one value. Slicing them out of the tables cuts their links."""
        sizes, domains = self.variables.sizes, self.variables.domains
        seen = {v: domains[v][0] for factor in self.factors for v in factor.scope if sizes[v] == 1}
        for scope, table, _ in self.factors:
            if len(scope) == table.size == 1:
                seen[scope[0]] = next(iter(table.rows))[0]
        return seen

    def _unseen(self, scopes: Sequence[Scope]) -> list[Scope]:
        """The scopes after slicing, and then one for each wanted variable that has been sliced out."""
        seen = self._seen
        sliced = [tuple([v for v in scope if v not in seen]) for scope in scopes] if seen else scopes
        return [*sliced, *((variable,) for variable in self.wanted if variable in seen)]

    def _points(self) -> list[Table]:
        return [self.variables.pin(v, self._seen[v]).table for v in self.wanted if v in self._seen]

    @cached_property
    def _plan(self) -> Plan:
        return Plan(
            self._unseen([factor.scope for factor in self.factors]), self.variables.sizes, self.keep, 1 + 2 * self.apart
        )

    def _results(self, plan: Plan, arithmetic: Arithmetic[T], tables: Sequence[T]) -> list[T]:
        if not self.apart:
            return [contract(plan, arithmetic, tables)]
        messages = Messages(plan, arithmetic, tables)
        return [messages.result, *messages.marginals(self.wanted)]

    def _exactly(self, budget: float) -> list[Rows]:
        long = self.rounding and sum(factor.table.bits for factor in self.factors) > LONGEST_EXACT
        tables = []
        for scope, table, _ in self.factors:
            tick()
            rows, common = table.balls if long else table.exact
            if fixed := [i for i, variable in enumerate(scope) if variable in self._seen]:
                held, rest = sparse.picker(fixed), sparse.picker([i for i in range(len(scope)) if i not in fixed])
                values = tuple([self._seen[scope[i]] for i in fixed])
                rows = {rest(key): entry for key, entry in rows.items() if held(key) == values}
            tables.append((rows, common))
        tables += [point.exact for point in self._points()]
        return list(map(sparse.to_rows, self._results(self._plan, sparse.exact(budget), tables)))

    @cached_property
    def _dense(self) -> tuple[Plan, list[Weights], list[Chain], list[Scope]]:
        from giry.semantics.contraction.chains import split_chains

        scopes, sizes = [factor.scope for factor in self.factors], self.variables.sizes
        if (largest := max(factor.table.cells for factor in self.factors)) > MOST_CELLS // 4:
            raise NoRoom(4 * largest, MOST_CELLS)
        scopes, tables, chains = split_chains(scopes, [f.table.dense for f in self.factors], sizes, set(self.wanted))
        plan = Plan(self._unseen(scopes), sizes, self.keep) if chains else self._plan
        plan.require_room(keeping_messages=self.apart)
        return plan, tables, chains, scopes

    def _in_floats(self) -> list[Rows]:
        from giry.semantics.contraction import floats

        plan, tables, chains, scopes = self._dense
        tables = [*tables, *(table for chain in chains for table in chain.products())]
        for i, scope in enumerate(scopes):
            if not self._seen.keys().isdisjoint(scope):
                at = [self.variables.domains[v].index(self._seen[v]) if v in self._seen else slice(None) for v in scope]
                tables[i] = floats.sliced(tables[i], at)

        def join(left: Weights, right: Weights, *step: Any) -> Weights:
            result = floats.join(left, right, *step)
            self.variables.estimated |= math.inf in (left[2], right[2], result[2])
            return result

        tables += [point.dense for point in self._points()]
        results = self._results(plan, floats.FLOATS._replace(join=join), tables)
        kept = [(), *((variable,) for variable in self.wanted)] if self.apart else [self.keep]
        return list(map(self._as_balls, results, kept))

    @cached_property
    def _relative_error(self) -> float:
        plan, _, chains, _ = self._dense
        tables = [factor.table for factor in self.factors]
        self.variables.estimated |= bool(chains) or any(table.is_faint for table in tables)
        terms = sum(step[-1] // cells for step, cells in zip(plan.steps, plan.cells[plan.unit + 1 :]))
        error = sum(table.error for table in tables) + math.ulp(1) * terms * (1 + 2 * self.apart)
        return 2 * math.expm1(min(error, 1))

    def _as_balls(self, table: Weights, scope: Scope) -> Rows:
        array, shift, depth = table
        scale = arb(2) ** arb(shift) * arb(1, self._relative_error)
        entries = zip(self.variables.keys(scope), array.ravel().tolist())
        if depth == math.inf:
            return {key: scale * arb(2) ** arb(entry) for key, entry in entries if entry > -math.inf}
        return {key: scale * entry for key, entry in entries if entry}


def _scalars_merged(factors: list[Factor], rounding: bool) -> list[Factor]:
    scalars = Counter(factor.table for factor in factors if not factor.scope)
    if scalars.total() < _FEW_SCALARS or not all(table.size for table in scalars):
        return factors
    powers = [(table.rows[()], count) for table, count in scalars.items()]
    weight = product(powers, LONGEST_EXACT if rounding else math.inf)
    return [*(factor for factor in factors if factor.scope), Factor((), Table((), {(): weight}))]


def listing(variables: Variables, factors: Sequence[Factor], values: Sequence[Varying], rounding: bool) -> Rows:
    """The weight of each tuple of results of these values."""
    scope = scope_of(values)
    if not scope and len(factors) < _FEW_SCALARS and not any(factor.scope for factor in factors):
        weight = math.prod([factor.table.rows.get((), fmpq(0)) for factor in factors], start=fmpq(1))
        return {} if is_zero(weight) else {tuple([value.function.results[0] for value in values]): weight}
    return pushed(variables, Contraction(variables, factors, scope, rounding).run()[0], scope, values)


def pushed(variables: Variables, rows: Rows, scope: Scope, values: Sequence[Varying]) -> Rows:
    """From a table over some variables to one over values that depend on them."""
    readers = [
        (sparse.picker([*map(scope.index, own)]), dict(zip(variables.keys(own), function.results)))
        for own, function in values
    ]
    totals: dict[Key, Any] = {}
    for key, weight in rows.items():
        tick()
        result = tuple([results[pick(key)] for pick, results in readers])
        totals[result] = totals[result] + weight if result in totals else weight
    return {key: weight for key, weight in totals.items() if not is_zero(weight)}


def possible(variables: Variables, factors: Sequence[Factor], keep: Scope) -> list[Key]:
    """The values of the kept variables at which some term of the sum is not 0. Floats tell this exactly."""
    supports = [factor._replace(table=factor.table.support) for factor in relevant(factors, keep)]
    return list(Contraction(variables, supports, keep, rounding=True).run()[0])
