"""Data in the algebra: a variable for each column, and sums of formulas over the rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress, islice
from operator import mul
from typing import Any

from flint import arb, ctx, fmpq

from giry.core.columns import Column
from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.balls import FUNCTIONS, ball
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, monomial, rat, ring, total
from giry.semantics.symbolic.algebra.signs import Constraint, of_number

_MOST_SPELLED_OUT = 40
_CHUNK = 20_000
_FACTORS_AT_ONCE = 40


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table. The variables stand for its columns."""

    columns: dict[Atom, Column]
    count: int

    @cached_property
    def mask(self) -> int:
        return sum(x.mask for x in self.columns)

    def is_own(self, value: Rat) -> bool:
        return not value.mask & ring().variables & ~self.mask

    def meeting(self, constraints: Sequence[Constraint]) -> list[bool] | None:
        """For each row, whether it meets them all. None if every row does."""
        chosen = None
        for value, signs in constraints:
            if len(value.variables) == 1 and len(value.polynomial_in(x := value.variables[0]) or ()) == 2:
                ends = [value.replaced({x: rat(end)}).rational for end in self.columns[x].extremes]
                if all(end is not None and of_number(end) & signs for end in ends):
                    continue
            groups = self._distinct(value)
            met = {key: _sign(number) & signs for key, number in zip(groups, self._values(value, list(groups)))}
            keys = self._keys(value)
            chosen = [bool(old and met[key]) for old, key in zip(chosen or [True] * self.count, keys)]
        return chosen

    def selected(self, chosen: Sequence[bool] | None) -> Rows:
        if chosen is None:
            return self
        kept = {x: Column(list(compress(c.numerators, chosen)), c.denominator) for x, c in self.columns.items()}
        return Rows(kept, sum(chosen))

    def sum(self, value: Rat, facts: Facts) -> Rat:
        """Only the parts that depend on the row are added up: these are the sufficient statistics."""
        inner = [each for each in value.atoms if each.mask & self.mask]
        scale, factors = value.denominator.factors()
        below = reduce(mul, (factor**power for factor, power in factors if factor.mask & self.mask), rat(scale))
        if not all(self.is_own(part) for part in (below, *(each.rat for each in inner))):
            raise Declined("The observations do not reduce to a few sums: the data and the unknowns do not separate.")
        sums = (
            part * self._statistic(monomial(zip(inner, powers)) / below, facts)
            for powers, part in value.collect(inner).items()
        )
        return total(sums) * below / value.denominator

    def _statistic(self, value: Rat, facts: Facts) -> Rat:
        key, notes = ("statistic", value, self.count, *(self.columns[x] for x in value.variables)), ring().notes
        if key not in notes:
            notes[key] = self._summed(value, facts)
        found: Rat = notes[key]
        return found

    def _summed(self, value: Rat, facts: Facts) -> Rat:
        tick()
        if not value.variables:
            return value * self.count
        if value.den.is_one() and all(each in self.columns for each in value.atoms):
            ((scale, powers),) = value.monomials()
            columns = [self.columns[x] for x, power in powers.items() for _ in range(power)]
            return rat(scale * sum_of_products(columns, self.count))
        if self._has_few(value) and len(groups := self._distinct(value)) <= _MOST_SPELLED_OUT:
            points = ({x: rat(number) for x, number in self._point(value, key).items()} for key in groups)
            return total(substitute(value, point, facts) * count for point, count in zip(points, groups.values()))
        return ring().add("constant", data=_Statistic(self, value, {})).rat

    def _has_few(self, value: Rat) -> bool:
        return all(len(set(self.columns[x].numerators[:1000])) <= _MOST_SPELLED_OUT for x in value.variables)

    def _keys(self, value: Rat) -> Any:
        return zip(*(self.columns[x].numerators for x in value.variables))

    def _distinct(self, value: Rat) -> dict[tuple[int, ...], int]:
        if len(variables := value.variables) == 1:
            return {(top,): count for top, count in Counter(self.columns[variables[0]].numerators).items()}
        return Counter(self._keys(value))

    def _point(self, value: Rat, key: Sequence[int]) -> dict[Atom, fmpq]:
        return {x: fmpq(top, self.columns[x].denominator) for x, top in zip(value.variables, key)}

    def _values(self, value: Rat, keys: Sequence[Sequence[int]]) -> list[Any]:
        """At each of these rows: a rational where that can be, and otherwise a ball."""
        known: dict[Atom, list[Any]] = {
            x: [fmpq(key[i], self.columns[x].denominator) for key in keys] for i, x in enumerate(value.variables)
        }

        def of_atom(each: Atom) -> list[Any]:
            if each not in known and not each.mask & self.mask:
                known[each] = [ball(each.rat, {})] * len(keys)
            elif each not in known:
                function = FUNCTIONS.get(each.kind) or (lambda number: number.root(each.data))
                exact = each.kind == "floor"
                known[each] = [
                    fmpq(v.floor()) if exact and isinstance(v, fmpq) else function(arb(v)) for v in of(each.args[0])
                ]
            return known[each]

        def of(part: Rat) -> list[Any]:
            tick()
            result: list[Any] = [fmpq(0)] * len(keys)
            for scale, powers in part.monomials():
                factors = [of_atom(each) for each, power in powers.items() for _ in range(power)]
                result = [old + math.prod(row, start=scale) for old, *row in zip(result, *factors)]
            return result if part.den.is_one() else [a / b for a, b in zip(result, of(part.denominator))]

        return of(value)

    def ball_of_sum(self, value: Rat) -> arb:
        if (lone := value.lone) and lone.kind == "log" and lone.args[0].lone in self.columns:
            # A product of integers is much quicker than their logarithms.
            column, whole = self.columns[lone.args[0].atoms[0]], arb(1)
            for start in range(0, self.count, _FACTORS_AT_ONCE):
                whole *= math.prod(column.numerators[start : start + _FACTORS_AT_ONCE])
            return abs(whole).log() - arb(column.denominator).log() * self.count
        groups, result = self._distinct(value), arb(0)
        keys, counts = list(groups), list(groups.values())
        for start in range(0, len(keys), _CHUNK):
            rows = slice(start, start + _CHUNK)
            result = sum(map(mul, self._values(value, keys[rows]), counts[rows]), result)
        return result


def sum_of_products(columns: Sequence[Column], count: int) -> fmpq:
    products: Iterable[int] = islice(columns[0].numerators, count)
    for column in columns[1:]:
        products = map(mul, products, column.numerators)
    return fmpq(sum(products), math.prod(column.denominator for column in columns))


def _sign(number: Any) -> int:
    if not (number > 0 or number < 0 or number == 0):
        raise Declined("A condition on a row of data is too close to tell.")
    return of_number(number)


@dataclass(frozen=True, eq=False)
class _Statistic:
    """A sum over many rows, worked out when its value is first needed."""

    rows: Rows
    value: Rat
    known: dict[int, arb]

    def ball(self) -> arb:
        if ctx.prec not in self.known:
            self.known[ctx.prec] = self.rows.ball_of_sum(self.value)
        return self.known[ctx.prec]
