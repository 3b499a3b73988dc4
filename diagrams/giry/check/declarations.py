"""Holding a box or state to its declaration: its values lie in their types, and its total is 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from giry.check.checker import Checker
from giry.check.goals import Comparison, Definedness
from giry.check.methods import decide_goal
from giry.check.obligations import has_obligations
from giry.check.verdicts import Outcome, Verdict
from giry.core import combinators as make
from giry.core.boxes import Defined
from giry.core.claims import Assertion, equation
from giry.core.diagram import Op
from giry.core.errors import GiryError
from giry.core.limits import time_budget
from giry.core.program import Kind, Program
from giry.structure.lowering import program_of
from giry.structure.simplify import simplify

_SECONDS = 5.0


class Inspector:
    """Raises for a box that is shown to break its declaration, and remembers those whose total it cannot prove."""

    def __init__(self) -> None:
        self.unproved: set[Op] = set()

    def __call__(self, box: Defined, earlier: Sequence[Assertion]) -> None:
        if box.kind == Kind.WEIGHTED or (box.abstract and box.body.kind <= Kind.CHANNEL):
            return
        with time_budget(_SECONDS):
            if box.abstract:
                emptied = equation(make.sequence(box.body, make.discard(len(box.cod))), make.discard(box.dom))
                self._judge_total(box, Checker(earlier).decide_equation(emptied, earlier))
            else:
                self._inspect_concrete(box)

    def _inspect_concrete(self, box: Defined) -> None:
        if box.body.kind <= Kind.CHANNEL and not has_obligations(program_of(box)):
            return
        program = simplify(replace(program_of(box), outputs=()))
        if has_obligations(program) and (outcome := decide_goal(Definedness(program))).verdict == Verdict.REFUTED:
            raise GiryError(" ".join([outcome.detail, *_sentences(outcome)]), box.span)
        if box.body.kind == Kind.WEIGHTED:
            self._judge_total(box, decide_goal(Comparison(program, Program(program.inputs, ()), ())))

    def _judge_total(self, box: Defined, outcome: Outcome) -> None:
        if outcome.verdict == Verdict.REFUTED:
            witness = outcome.witness
            total = f", but it is {witness.left}" if witness and witness.left else ", but it is not"
            where = (
                " " + replace(witness, at="", left=None, source=None).lines()[0] if witness and witness.inputs else ""
            )
            advice = "To rescale it, use `normalize(…)` or `proportional`."
            raise GiryError(f"The total of `{box.label}` must be exactly 1{total}{where}. {advice}", box.span)
        if outcome.verdict != Verdict.PROVED:
            self.unproved.add(box)


def _sentences(outcome: Outcome) -> list[str]:
    return (
        [f"This happens {line}." for line in outcome.witness.lines()[:1] if outcome.witness.inputs]
        if outcome.witness
        else []
    )
