"""Linear programs, written with ordinary arithmetic and solved by HiGHS."""

from __future__ import annotations

import math
from typing import NamedTuple

from giry.core import limits


class Linear(NamedTuple):
    """A constant, plus variables with their coefficients. A variable may occur several times."""

    terms: tuple[tuple[int, float], ...] = ()
    constant: float = 0.0

    def plus(self, other: Linear | float, factor: float = 1.0) -> Linear:
        if not isinstance(other, Linear):
            return Linear(self.terms, self.constant + factor * other)
        terms = tuple([(variable, factor * weight) for variable, weight in other.terms])
        return Linear(self.terms + terms, self.constant + factor * other.constant)

    def minus(self, other: Linear | float, factor: float = 1.0) -> Linear:
        return self.plus(other, -factor)


class Problem:
    """Minimises a cost over variables that are not negative."""

    def __init__(self) -> None:
        self._costs: list[float] = []
        self._limits: list[float] = []
        self._rows: list[tuple[Linear, float, float]] = []
        self._solution: list[float] = []

    def variable(self, cost: float = 0.0, limit: float = math.inf) -> Linear:
        self._costs.append(cost)
        self._limits.append(limit)
        return Linear(((len(self._costs) - 1, 1.0),))

    def require(self, value: Linear, least: float, most: float = math.inf) -> None:
        self._rows.append((value, least, most))

    def charge(self, value: Linear, cost: float) -> None:
        for variable, weight in value.terms:
            self._costs[variable] += cost * weight

    def prefer_zero(self, value: Linear, cost: float) -> None:
        self.require(value.plus(self.variable(cost)).minus(self.variable(cost)), 0, 0)

    def prefer_at_least(self, value: Linear, least: float, cost: float) -> None:
        self.require(value.plus(self.variable(cost)), least)

    def solve(self) -> None:
        import highspy

        starts = [0]
        variables: list[int] = []
        weights: list[float] = []
        for value, _, _ in self._rows:
            row: dict[int, float] = {}
            for variable, weight in value.terms:
                row[variable] = row.get(variable, 0.0) + weight
            variables += row
            weights += row.values()
            starts.append(len(variables))
        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = len(self._costs), len(self._rows)
        model.col_cost_, model.col_lower_, model.col_upper_ = self._costs, [0.0] * len(self._costs), self._limits
        model.row_lower_ = [least - value.constant for value, least, _ in self._rows]
        model.row_upper_ = [most - value.constant for value, _, most in self._rows]
        matrix = model.a_matrix_
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_, matrix.index_, matrix.value_ = starts, variables, weights
        solver = highspy.Highs()  # type: ignore[no-untyped-call,unused-ignore]
        solver.silent()
        solver.setOptionValue("time_limit", max(limits.seconds_left(), 0.0) + 0.01)
        solver.passModel(model)
        solver.run()
        limits.tick()
        assert solver.getModelStatus() in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kModelEmpty)
        self._solution = list(solver.getSolution().col_value)

    def __getitem__(self, value: Linear) -> float:
        return round(value.constant + sum([self._solution[variable] * weight for variable, weight in value.terms]), 7)
