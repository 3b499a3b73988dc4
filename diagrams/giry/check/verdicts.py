"""What the checker answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from giry.core.diagram import Diagram
from giry.core.expr import Expr, Symbol


class Verdict(StrEnum):
    """From the best to the worst, which is the verdict of a chain."""

    PROVED = "proved"
    TESTED = "tested"
    UNKNOWN = "unknown"
    REFUTED = "refuted"


@dataclass(frozen=True)
class Witness:
    """Where a claim fails, with every value as source text.

    `inputs` has the params and inputs. `at` says what was measured there, as in "the probability of |1, 0>", and
    `left` and `right` are that for each side. A counter-model's `source` is a file that reproduces the refutation.
    """

    inputs: Mapping[str, str] = field(default_factory=dict)
    at: str = ""
    left: str | None = None
    right: str | None = None
    source: str | None = None

    def lines(self) -> list[str]:
        lines = ["with " + ", ".join(f"{name} = {value}" for name, value in self.inputs.items())] if self.inputs else []
        if self.left is not None:
            lines.append(f"{self.at or 'the value'} is {self.left} on the left and {self.right} on the right")
        elif self.at:
            lines.append(self.at)
        return lines + (self.source.splitlines() if self.source else [])


class Derivation(NamedTuple):
    """A proof as a row of diagrams, with the name of the rule that leads from each to the next."""

    diagrams: tuple[Diagram, ...]
    rules: tuple[str, ...]


class CounterModel(NamedTuple):
    """A declaration for each abstract type and box, by its name, and the values of the params."""

    declarations: Mapping[str, str]
    params: Mapping[Symbol, Expr]


@dataclass(frozen=True)
class Outcome:
    """`uses` names the assumptions that a proof rests on, and `rule` is source for an update rule that was found.

    A claim with several equations has one of `steps` for each.
    """

    verdict: Verdict
    method: str
    detail: str = ""
    witness: Witness | None = None
    uses: tuple[str, ...] = ()
    derivation: Derivation | None = None
    rule: str | None = None
    steps: tuple[Outcome, ...] = ()
    model: CounterModel | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "method": self.method,
            "detail": self.detail,
            "witness": self.witness and vars(self.witness),
            "uses": self.uses,
            "rule": self.rule,
            "steps": [step.to_json() for step in self.steps],
        }
