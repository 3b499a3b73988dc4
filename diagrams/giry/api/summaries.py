"""The numbers behind a result's methods. They come from its program, whichever engine gave its answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from giry.core.errors import Declined, GiryError
from giry.core.expr import Label
from giry.core.limits import time_budget
from giry.core.printing import show
from giry.core.ranges import is_numeric
from giry.core.types import Finite, Interval, Refined, Type, item_types
from giry.core.values import leaves
from giry.semantics.grid import distributions
from giry.semantics.grid.answers import by_some_route
from giry.semantics.grid.distributions import Distribution
from giry.semantics.grid.estimates import Array
from giry.semantics.grid.measures import Measure
from giry.semantics.grid.operations import number
from giry.structure.simplify import prune

if TYPE_CHECKING:
    from giry.api.results import Result


class Summaries:
    def __init__(self, result: Result) -> None:
        if not result.answer.wires:
            raise GiryError(f"`{result.name}` has no distribution: it is a scalar, or depends on inputs or params.")
        self.result, self.query = result, result.query
        self.starts = [0, *accumulate(len(leaves(output)) for output in self.query.program.outputs)]
        self.distributions: dict[int, Distribution] = {}

    @cached_property
    def measure(self) -> Measure:
        return Measure(self.query.unscaled()[0], self.query.tolerance, self.query.closed_forms)

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with time_budget(self.result.timeout), self.measure.working():
                yield
        except Declined as reason:
            raise GiryError(f"This cannot be computed for `{self.result.name}`. {reason}") from None

    def _distribution(self, position: int) -> Distribution:
        type = self.query.cod[position]
        if not is_numeric(type):
            raise GiryError(f"This needs a wire that carries one number, but output {position} has type `{type}`.")
        if position not in self.distributions:
            program = self.query.unscaled()[0]
            alone = prune(replace(program, outputs=(program.outputs[position],)))
            self.distributions[position] = by_some_route(
                alone,
                self.query,
                lambda route: Distribution(
                    Measure(route, self.query.tolerance, self.query.closed_forms), _unrefined(type)
                ),
            )
        return self.distributions[position]

    def _mapped(self, method: Callable[[Distribution, Array], Array], numbers: ArrayLike, position: int) -> Any:
        try:
            array = np.asarray(numbers, dtype=float)
        except (TypeError, ValueError):
            array = np.asarray(np.nan)
        if np.isnan(array).any():
            raise GiryError(f"This needs numbers, but got {numbers!r}.")
        with self._working():
            values = method(self._distribution(position), array.ravel()) if array.size else array
        return values.reshape(array.shape) if array.ndim else float(values[0])

    def density(self, x: ArrayLike, position: int) -> Any:
        table = self.result.answer.wires[position].probabilities
        return table.get(x, 0.0) if isinstance(x, str) and table else self._mapped(Distribution.density, x, position)

    def cdf(self, x: ArrayLike, position: int) -> Any:
        return self._mapped(Distribution.cdf, x, position)

    def quantile(self, level: ArrayLike, position: int) -> Any:
        def checked(distribution: Distribution, levels: Array) -> Array:
            if not ((levels > 0) & (levels < 1)).all():
                raise GiryError("The level of a quantile lies strictly between 0 and 1.")
            return distribution.quantile(levels)

        return self._mapped(checked, level, position)

    def curve(self, position: int) -> tuple[Array, Array]:
        with self._working():
            return self._distribution(position).curve()

    def surface(self, first: int, second: int, points: int) -> tuple[Array, Array, Array]:
        def axis(position: int) -> Array:
            lo, left, right, hi = self._distribution(position).quantile(np.array([0.002, 0.25, 0.75, 0.998]))
            return np.linspace(max(lo, left - 4 * (right - left)), min(hi, right + 4 * (right - left)), points)

        with self._working():
            xs, ys = axis(first), axis(second)
            columns = [part.ravel() for part in np.meshgrid(xs, ys)]
            density = distributions.joint_density(self.measure, [self.starts[first], self.starts[second]], columns)
        return xs, ys, density.reshape(points, points)

    def sample(self, count: int, seed: int) -> list[NDArray[Any]]:
        if count < 1 or seed < 0:
            raise GiryError("The number of draws must be at least 1, and the seed at least 0.")
        with self._working():
            rows = iter(distributions.sample(self.measure, count, np.random.default_rng(seed)))
        return [_typed(type, rows) for type in self.query.cod]


def _unrefined(type: Type) -> Type:
    return type.base if isinstance(type, Refined) else type


def _typed(type: Type, rows: Iterator[Array]) -> NDArray[Any]:
    """The next rows as values of a type: labels as text, whole numbers as integers, tuples along further axes."""
    if (items := item_types(type)) is not None:
        parts = [_typed(item, rows) for item in items]
        if len({(part.shape, part.dtype.kind == "U") for part in parts}) == 1:
            return np.stack(parts, axis=1)
        return np.fromiter(zip(*(part.tolist() for part in parts)), object)
    row, type = next(rows), _unrefined(type)
    if isinstance(type, Finite) and not is_numeric(type):
        texts = {number(value): value.text if isinstance(value, Label) else show(value) for value in type.values}
        return np.array([texts[code] for code in row.tolist()])
    whole = isinstance(type, Interval) and type.integer and np.abs(row).max() < 2**63
    return np.round(row).astype(np.int64) if whole else row
