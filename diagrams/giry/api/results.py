"""What evaluating a diagram gives."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from giry.core.errors import GiryError, nearest
from giry.core.limits import DEFAULT_SECONDS
from giry.core.ranges import is_discrete
from giry.semantics.query import Answer, Marginal, Moment, Query

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from giry.api.summaries import Summaries

Wire = int | str


@dataclass(frozen=True, eq=False)
class Result:
    """An evaluated diagram. Where a method takes a `wire`, that is an output's name or position.

    Methods that take numbers give a float for one, and an array for several. `timeout` is for each call.
    """

    name: str
    query: Query
    answer: Answer
    timeout: float = 3 * DEFAULT_SECONDS

    @property
    def text(self) -> str:
        return self.answer.text

    @property
    def method(self) -> str:
        return self.answer.method

    @property
    def error_estimate(self) -> float:
        return self.answer.error_estimate

    @property
    def value(self) -> float | None:
        return self.answer.value

    @property
    def log_mass(self) -> float | None:
        return self.answer.log_mass

    def position(self, wire: Wire) -> int:
        names = self.query.names
        if isinstance(wire, str) and wire in names:
            return names.index(wire)
        if isinstance(wire, int) and 0 <= wire < len(names):
            return wire
        raise GiryError(f"`{self.name}` has no output {wire!r}.{nearest(str(wire), filter(None, names))}")

    def marginal(self, wire: Wire = 0) -> Marginal:
        position = self.position(wire)
        if not self.answer.wires:
            raise GiryError(f"`{self.name}` has no numbers of its own: it depends on inputs or params.")
        return self.answer.wires[position]

    def mean(self, wire: Wire = 0) -> Moment:
        return self.marginal(wire).mean

    def sd(self, wire: Wire = 0) -> Moment:
        return self.marginal(wire).sd

    @property
    def evidence(self) -> float:
        """The total mass, which may underflow where `log_mass` does not."""
        if self.value is None and self.log_mass is None:
            raise GiryError(f"`{self.name}` has no total mass of its own: it depends on inputs or params.")
        return self.value if self.value is not None else math.exp(min(self.log_mass or 0, 709))

    def is_discrete(self, wire: Wire = 0) -> bool:
        return is_discrete(self.query.cod[self.position(wire)])

    @cached_property
    def _summaries(self) -> Summaries:
        from giry.api.summaries import Summaries

        return Summaries(self)

    def density(self, x: ArrayLike, wire: Wire = 0) -> Any:
        """The normalised density, or on a discrete wire the probability."""
        return self._summaries.density(x, self.position(wire))

    def cdf(self, x: ArrayLike, wire: Wire = 0) -> Any:
        return self._summaries.cdf(x, self.position(wire))

    def quantile(self, level: ArrayLike, wire: Wire = 0) -> Any:
        """The least value at which `cdf` reaches the level."""
        return self._summaries.quantile(level, self.position(wire))

    def interval(self, level: float = 0.95, wire: Wire = 0) -> tuple[float, float]:
        """The credible interval that leaves equal tails."""
        if not 0 < level < 1:
            raise GiryError(f"The level of an interval lies between 0 and 1, as 0.95 does, but this is {level:g}.")
        lo, hi = self.quantile([(1 - level) / 2, (1 + level) / 2], wire).tolist()
        return lo, hi

    def sample(self, count: int = 1, seed: int = 0) -> list[NDArray[Any]]:
        """Joint draws, as one array for each output. The first axis runs over the draws."""
        return self._summaries.sample(count, seed)

    def curve(self, wire: Wire = 0) -> tuple[NDArray[Any], NDArray[Any]]:
        """Values that cover the wire's mass and follow its peaks, and the `density` at each."""
        return self._summaries.curve(self.position(wire))

    def surface(self, first: Wire = 0, second: Wire = 1, points: int = 60) -> tuple[NDArray[Any], ...]:
        """`xs`, `ys`, and the joint density of two wires, with a row for each of `ys`."""
        return self._summaries.surface(self.position(first), self.position(second), points)

    def to_numpy(self, wire: Wire = 0) -> NDArray[Any]:
        """A scalar; a finite wire's probabilities, in its type's order; or the two rows of `curve`."""
        import numpy as np

        if self.value is not None:
            return np.array(self.value)
        table = self.marginal(wire).probabilities
        return np.array(self.curve(wire) if table is None else list(table.values()))

    def to_scipy(self) -> Any:
        """The frozen distribution of `scipy.stats`, where the answer is one family in closed form."""
        from giry.api.frozen import frozen

        return frozen(self)

    def _repr_html_(self) -> str:
        from giry.api.page import result_html

        return result_html(self)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.answer.to_json()}

    def __repr__(self) -> str:
        return self.text
