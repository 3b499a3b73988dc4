"""What deciding a check gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from giry.check.verdicts import Derivation, Outcome, Verdict, Witness
from giry.core.claims import Assertion
from giry.syntax.context import Module
from giry.syntax.printer import proof_source


@dataclass(frozen=True, eq=False)
class Report:
    """A decided check."""

    check: Assertion
    outcome: Outcome
    seconds: float
    module: Module

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @property
    def method(self) -> str:
        return self.outcome.method

    @property
    def detail(self) -> str:
        return self.outcome.detail

    @property
    def witness(self) -> Witness | None:
        return self.outcome.witness

    def explanation(self) -> list[str]:
        """What a reader needs beyond the verdict."""
        outcome = self.outcome
        lines = [outcome.detail] if outcome.detail else []
        lines += [f"step {i}: {step.verdict} ({step.method})" for i, step in enumerate(outcome.steps, 1)]
        lines += [f"assuming {', '.join(outcome.uses)}"] if outcome.uses else []
        lines += outcome.witness.lines() if outcome.witness else []
        return lines + (outcome.rule.splitlines() if outcome.rule else [])

    @property
    def derivation(self) -> Derivation | None:
        """The proofs by rewriting of all steps, as one row."""
        found = [step.derivation for step in self.outcome.steps or [self.outcome] if step.derivation]
        rules = tuple(rule for part in found for rule in part.rules)
        if not rules or len(found) < len(self.outcome.steps):
            return None
        return Derivation((found[0].diagrams[0], *(diagram for part in found for diagram in part.diagrams[1:])), rules)

    def proof(self) -> str | None:
        """The steps of a proof by rewriting, as source that can be appended to the file."""
        if (derivation := self.derivation) is None:
            return None
        return proof_source(self.name, *derivation, self.module.names, self.module.assertions)

    def __bool__(self) -> bool:
        """True only for `proved`."""
        return self.verdict == Verdict.PROVED

    def to_json(self) -> dict[str, Any]:
        span = self.check.span
        return {
            "name": self.name,
            "file": span and span.source.name,
            "line": span and span.line,
            **self.outcome.to_json(),
            "explanation": self.explanation(),
        }

    def _repr_html_(self) -> str:
        from giry.api.page import verdict_html

        return verdict_html(self)

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.name}: {self.verdict} ({self.method})", *self.explanation()])
