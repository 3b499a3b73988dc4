"""What evaluating a diagram gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from giry.core.errors import GiryError, nearest
from giry.semantics.query import Answer, Marginal, Moment, Query


@dataclass(frozen=True, eq=False)
class Result:
    """An evaluated diagram. Where a method takes a `wire`, that is an output's name or position."""

    name: str
    query: Query
    answer: Answer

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

    def position(self, wire: int | str) -> int:
        names = self.query.names
        if isinstance(wire, str) and wire in names:
            return names.index(wire)
        if isinstance(wire, int) and 0 <= wire < len(names):
            return wire
        raise GiryError(f"`{self.name}` has no output {wire!r}.{nearest(str(wire), filter(None, names))}")

    def marginal(self, wire: int | str = 0) -> Marginal:
        position = self.position(wire)
        if not self.answer.wires:
            raise GiryError(f"`{self.name}` has no numbers of its own: it depends on inputs or params.")
        return self.answer.wires[position]

    def mean(self, wire: int | str = 0) -> Moment:
        return self.marginal(wire).mean

    def sd(self, wire: int | str = 0) -> Moment:
        return self.marginal(wire).sd

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.answer.to_json()}

    def __repr__(self) -> str:
        return self.text
