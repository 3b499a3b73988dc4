"""What an engine is asked to evaluate, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from giry.core.expr import symbols_in
from giry.core.program import Program, Rescale
from giry.core.types import Type

DEFAULT_TOLERANCE = 1e-8

Moment: TypeAlias = "float | tuple[Moment, ...] | None"
"""A tuple wire has one for each entry. None where it does not exist, or the values are labels."""


@dataclass(frozen=True, eq=False)
class Query:
    """`is_channel` says that the total mass is 1 wherever the program is defined.

    Without `closed_forms`, the grid integrates every wire itself.
    """

    program: Program
    dom: tuple[Type, ...]
    cod: tuple[Type, ...]
    names: tuple[str | None, ...]
    is_channel: bool
    tolerance: float = DEFAULT_TOLERANCE
    closed_forms: bool = True

    def unscaled(self) -> tuple[Program, list[Rescale]]:
        """The program without the constant factors that only bring its total to 1, and those factors.

        An engine that normalises at the end can skip them. If it finds a mass of 0, the last one has the message.
        """
        statements = self.program.statements
        constant = [s for s in statements if isinstance(s, Rescale) and self.is_channel and not symbols_in(*s.args)]
        skipped = set(constant)
        return replace(self.program, statements=tuple(s for s in statements if s not in skipped)), constant


@dataclass(frozen=True)
class Marginal:
    """One output of a state, normalised. `probabilities` has every value of a finite type, in its order."""

    name: str | None
    mean: Moment = None
    sd: Moment = None
    probabilities: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Answer:
    """`text` is Giry source where the answer is exact. `value` is a scalar's, and `log_mass` is None for a channel."""

    method: str
    text: str
    error_estimate: float = 0.0
    value: float | None = None
    log_mass: float | None = None
    wires: tuple[Marginal, ...] = ()

    def to_json(self) -> dict[str, Any]:
        fields = {key: getattr(self, key) for key in ("text", "method", "error_estimate", "value", "log_mass")}
        return {**fields, "wires": [dict(vars(wire)) for wire in self.wires]}
