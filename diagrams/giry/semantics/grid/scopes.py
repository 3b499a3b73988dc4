"""Evaluating expressions at many points at once. What an inner scope does not change is computed once, outside it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from giry.core import rationals
from giry.core.expr import MINUS_ONE, Constant, Expr, Num, Symbol, subterms
from giry.core.limits import tick
from giry.core.ranges import is_discrete, range_of
from giry.semantics.grid.enclosures import may_hold
from giry.semantics.grid.estimates import Array, Estimate, Index, two_sum
from giry.semantics.grid.operations import ON_ATOMS, OPERATIONS, listed, number, remainder, remainders, select
from giry.semantics.grid.terms import free

_CELLS = 1 << 15  # arrays of this size stay in the cache
_DEEPEST_REMAINDER = 6
_ROUGHEST = 3e-3
_INEXACT = ("add", "sub", "mul", "div", "pow", "exp", "log", "sqrt", "sigmoid", "sin", "cos")
_ZERO: Array = np.zeros(())

# Once so large a block has been freed, glibc keeps smaller ones and spares each temporary its page faults.
np.empty(30 << 20, np.uint8)


class Scope:
    """Values of symbols at a batch of points. With no parent it is the ground, where constants are computed.

    The points are those of the parent at `index`, or with none the parent's broadcast along new first axes.
    `lows` holds what rounding took from some values. With any, sums and comparisons keep that second part.
    """

    def __init__(
        self,
        values: Mapping[Expr, Array] | None = None,
        parent: Scope | None = None,
        index: Index | None = None,
        lows: Mapping[Expr, Array] | None = None,
        tolerance: float | None = None,
    ) -> None:
        self.values = dict(values or {})
        self.lows = dict(lows or {})
        self.parent, self.index = parent, index
        self.own = frozenset(key for key in self.values if isinstance(key, Symbol))
        self.ground: Scope = parent.ground if parent else self
        self.precise: bool = bool(lows) or bool(parent and parent.precise)
        self.tolerance: float = tolerance or (parent.tolerance if parent else 1e-9)
        outer: tuple[int, ...] = index.shape if index is not None else parent.shape if parent else ()
        self.shape: tuple[int, ...] = np.broadcast_shapes(outer, *(value.shape for value in self.values.values()))
        self.floor: Array | None = None
        self.overflowed = False  # on the ground: whether some statistic has left the floats
        self._errors: dict[Expr, Array] = {}

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def at(self, index: Index) -> Scope:
        return Scope({}, self, index).above(None if self.floor is None else self.floor[index])

    def above(self, floor: Array | None) -> Scope:
        """Say that an integral here matters little where its logarithm is below the floor."""
        self.floor = floor
        return self

    def goal(self, log: Array, index: Index | slice = slice(None)) -> Array:
        """The relative error that will do for integrals of this size."""
        slack = np.zeros(len(log)) if self.floor is None else np.nan_to_num(self.floor[index] - log, posinf=0)
        return np.maximum(self.tolerance, np.minimum(self.tolerance * np.exp(slack), _ROUGHEST))

    def along_new_axis(self, symbol: Symbol, values: Array, tolerance: float | None = None) -> Scope:
        return Scope({symbol: values.reshape(-1, *[1] * len(self.shape))}, self, tolerance=tolerance)

    def full(self, expr: Expr) -> Array:
        return np.broadcast_to(self.value(expr), self.shape)

    def value(self, expr: Expr) -> Array:
        """An array that broadcasts to the scope's shape."""
        values = self.values
        if expr not in values:
            if self._is_outer(expr):
                values[expr] = self._inherited(expr, "value")
            elif expr.op == "rows" or all(arg in values for arg in expr.args):
                values[expr] = self.ground.rounded(expr, self._computed(expr))
            else:
                for node in subterms(expr, skip=lambda n: n in values or n.op == "rows" or self._is_outer(n)):
                    values[node] = self.ground.rounded(node, self._computed(node))
        return values[expr]

    def low(self, expr: Expr, depth: int = 0) -> Array:
        """What rounding took from the value, as far as that is known."""
        if expr not in self.lows:
            low = _ZERO
            if self._is_outer(expr):
                low = self._inherited(expr, "low")
            elif isinstance(expr, Num):
                low = np.asarray(remainder(expr.value))
            elif expr.op == "lookup":
                low = remainders(expr.data)[self._row(expr)]
            elif expr.op == "mul" and expr.args[0] is MINUS_ONE and depth < _DEEPEST_REMAINDER:
                low = -self.low(expr.args[1], depth + 1)
            elif expr.op in ("add", "sub") and depth < _DEEPEST_REMAINDER:
                total, rest = self._exact_sum(expr, depth + 1)
                low = np.nan_to_num((total - self.value(expr)) + rest)
            self.lows[expr] = low
        return self.lows[expr]

    def error(self, expr: Expr) -> Array:
        """The summed relative errors of the integrals inside an expression."""
        if self._is_outer(expr) and integrals_in(expr):
            return self._inherited(expr, "error")
        if expr.op in ("logmass", "rows"):
            self.value(expr)
            return self._errors.get(expr, _ZERO)
        return sum(map(self.error, integrals_in(expr)), _ZERO)

    def rounded(self, node: Expr, value: Array) -> Array:
        return value

    def _is_outer(self, expr: Expr) -> bool:
        return self.parent is not None and self.own.isdisjoint(free(expr))

    def _inherited(self, expr: Expr, what: str) -> Array:
        assert self.parent
        found: Array = getattr(self.parent if free(expr) else self.ground, what)(expr)
        return found if self.index is None or not found.ndim else found[self.index]

    def _computed(self, node: Expr) -> Array:
        op = node.op
        if op == "rows":
            return self._sum_of_rows(node)
        if op == "logmass":
            return self._integral(node)
        if op == "mayhold":
            return may_hold(node.args[0], self.value, node.data)
        if isinstance(node, Constant):
            return np.asarray(number(node))
        if op == "logabs" and isinstance(exact := node.args[0], Num) and rationals.bits(exact.value) > 900:
            return np.asarray(math.log(abs(exact.value.numerator)) - math.log(exact.value.denominator))
        args = [self.value(arg) for arg in node.args]
        if op == "lookup":
            return np.asarray(node.data.floats[self._row(node)])
        if op == "case":
            return select(args[0], node.data, args[1:])
        if op in ON_ATOMS and all(is_discrete(symbol.type) for symbol in free(node)):
            return np.asarray(ON_ATOMS[op](*args))
        if self.precise and op in ("add", "sub"):
            total, self.lows[node] = two_sum(*self._exact_sum(node, 1))
            return np.asarray(total)
        if self.precise and op in ("log", "logabs"):
            # Near 1 the logarithm lies wholly in what rounding took, and a huge exponent may multiply it.
            near_one = np.abs(args[0] - 1) < 0.5
            return np.asarray(OPERATIONS[op](*args) + np.where(near_one, self.low(node.args[0]) / args[0], 0))
        absorbed = op in ("lt", "le") and node.args[1].op == "add" and np.any(args[0] == args[1])
        if op in ("lt", "le") and (self.precise or absorbed):
            tied = OPERATIONS[op](self.low(node.args[0]), self.low(node.args[1]))
            return np.where(args[0] == args[1], tied, args[0] < args[1])
        return np.asarray(OPERATIONS[op](*args))

    def _row(self, lookup: Expr) -> Index:
        rows: Index = np.clip(np.nan_to_num(self.value(lookup.args[0])), 0, len(lookup.data) - 1).astype(np.intp)
        return rows

    def _exact_sum(self, node: Expr, depth: int) -> tuple[Array, Array]:
        (left, right), sign = node.args, 1 if node.op == "add" else -1
        total, rest = two_sum(self.value(left), sign * self.value(right))
        return total, rest + (self.low(left, depth) + sign * self.low(right, depth))

    def _sum_of_rows(self, node: Expr) -> Array:
        body, (rows, weights) = node.args[0].args[1], distinct_rows(node)
        inexact = bool(integrals_in(body))
        tolerance = max(self.tolerance / max(1, np.abs(weights).sum()), 1e-14) if inexact else None
        total, error, step = np.zeros(self.size), np.zeros(self.size), max(1, _CELLS // max(1, self.size))
        for start in range(0, len(rows), step):
            tick()
            inner, part = self.along_new_axis(node.data, rows[start : start + step], tolerance), weights[start:][:step]
            total += part @ inner.full(body).reshape(len(part), -1)
            if inexact:
                error += np.abs(part) @ np.broadcast_to(inner.error(body), inner.shape).reshape(len(part), -1)
        self._errors[node] = error.reshape(self.shape)
        return total.reshape(self.shape)

    def _integral(self, node: Expr) -> Array:
        def flat(values: Array) -> Array:
            return np.broadcast_to(values, self.shape).ravel()

        pairs = list(zip(node.data.free, node.args))
        values = {symbol: flat(self.value(arg)) for symbol, arg in pairs}
        lows = {symbol: flat(self.low(arg)) for symbol, arg in pairs if self.precise}
        found: Estimate = node.data.integrate(
            Scope(values, self.ground, np.zeros(self.size, np.intp), lows, self.tolerance)
        )
        self._errors[node] = found.error.reshape(self.shape)
        return found.log.reshape(self.shape)


class ShakyGround(Scope):
    """A ground on which each operation is off by a few units in its last place, and powers must not leave the floats.

    A result that changes much on it owes much to rounding.
    """

    def __init__(self, tolerance: float, rng: np.random.Generator) -> None:
        super().__init__(tolerance=tolerance)
        self.factors: dict[Expr, float] = defaultdict(lambda: 1 + rng.choice([-3, -2, 2, 3]) * 2.0**-52)

    def rounded(self, node: Expr, value: Array) -> Array:
        if node.op not in _INEXACT or range_of(node).integer:
            return value
        if node.op == "pow" and not isinstance(node.args[1], Num):
            value = np.where(np.abs(np.log(np.abs(value) + (value == 0) * 1e-320)) > 700, np.nan, value)
        return np.asarray(value * self.factors[node])


@lru_cache(maxsize=1 << 14)
def integrals_in(expr: Expr) -> tuple[Expr, ...]:
    """The integrals of an expression, and the sums over rows that hold some."""
    found: list[Expr] = []

    def note_rows(node: Expr) -> bool:
        if node.op == "rows" and node not in found and integrals_in(node.args[0]):
            found.append(node)
        return node.op == "rows"

    plain = [node for node in subterms(expr, skip=note_rows) if node.op == "logmass"]
    return (*found, *plain)


@lru_cache(maxsize=256)
def distinct_rows(node: Expr) -> tuple[Array, Array]:
    """One row for each set of rows that the body cannot tell apart, and the total weight of each set."""
    (weight, body), row = node.args[0].args, node.data
    rows, keys, pending = listed(row.type), [], [body]

    def is_key(part: Expr) -> bool:
        if free(part) == {row}:
            keys.append(part)
        elif part.op == "logmass" and row in part.data.free:
            pending.extend(part.data.exprs())
            return True
        return free(part) == {row} or row not in free(part)

    while pending:
        list(subterms(pending.pop(), skip=is_key))
    scope = Scope().along_new_axis(row, rows)
    weights = scope.full(weight)
    columns = [scope.full(key) for key in dict.fromkeys(keys)]
    order = np.lexsort(columns) if columns else np.arange(len(rows))
    changes = np.arange(len(rows)) == 0
    for column in columns:
        changes[1:] |= column[order[1:]] != column[order[:-1]]
    starts = np.flatnonzero(changes)
    totals = np.add.reduceat(weights[order], starts)
    return rows[order[starts]][totals != 0], totals[totals != 0]
