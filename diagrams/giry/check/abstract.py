"""Claims decided from the axioms and the assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from giry.check.linearity import linear_proof
from giry.check.theory import Theory, as_rule
from giry.check.verdicts import Derivation, Outcome, Verdict
from giry.core.boxes import Frame, distinct_boxes
from giry.core.claims import Assertion, Equation
from giry.structure.normal import isomorphic
from giry.structure.proofs import Proof, Rule, replay
from giry.structure.vocabulary import Vocabulary, is_abstract

QUICK, THOROUGH = 250, 5000
"""How many steps a search for a proof may try."""


def is_about_abstract(equation: Equation) -> bool:
    return bool(equation.left.abstract or equation.right.abstract) or any(
        map(is_abstract, dict.fromkeys(equation.left.dom + equation.cod))
    )


class Prover:
    """Proofs of one equation from these assumptions and proved checks. `uses` names the facts that a proof took."""

    def __init__(self, equation: Equation, facts: Sequence[Assertion]) -> None:
        self.equation, self.facts = equation, facts
        self.vocabulary = Vocabulary()

    @cached_property
    def goal(self) -> Rule:
        return as_rule(self.equation, self.vocabulary)

    @cached_property
    def theory(self) -> Theory:
        return Theory(self.goal, self.facts, self.equation.by is not None, self.vocabulary)

    def by_axioms(self) -> Outcome | None:
        return self._outcome(Proof()) if isomorphic(self.goal.left, self.goal.right) else None

    def quickly(self) -> Outcome | None:
        return self.by_axioms() or self._outcome(self.theory.proof(QUICK)) or self._by_linearity(QUICK // 2)

    def thoroughly(self) -> Outcome | None:
        self.theory.calculate()
        return self._outcome(self.theory.proof(THOROUGH)) or self._by_linearity(THOROUGH // 4)

    def _by_linearity(self, budget: int) -> Outcome | None:
        if not is_about_abstract(self.equation) or (uses := linear_proof(self.equation, self.facts, budget)) is None:
            return None
        derivation = Derivation((self.equation.left, self.equation.right), (", ".join(["linearity", *uses]),))
        detail = "The sides expand to the same sum of diagrams." + _condition(self.equation)
        return Outcome(Verdict.PROVED, "linearity", detail, uses=uses, derivation=derivation)

    def _outcome(self, proof: Proof | None) -> Outcome | None:
        if proof is None:
            return None
        forms, rules, left, right = replay(self.goal, proof), proof.rules, self.equation.left, self.equation.right
        diagrams = (left, *(form.diagram(left.dom) for form in forms[1:-1]), right)
        derivation = Derivation(diagrams, tuple(rule.name for rule in rules) or ("axioms",))
        runs = [(name, len(list(run))) for name, run in groupby(derivation.rules)]
        names = [name if count == 1 else f"{name} ({count} times)" for name, count in runs]
        detail = f"By {', then '.join(names)}." if len(names) < 7 else f"By rewriting, in {len(rules)} steps."
        return Outcome(
            Verdict.PROVED,
            "rewriting" if rules else "structure",
            (detail if rules else "The sides are equal by the axioms.") + _condition(self.equation),
            uses=tuple(dict.fromkeys(name for rule in rules for name in rule.uses)),
            derivation=derivation,
        )


def normalising_frames(equation: Equation) -> list[Frame]:
    frames = (box for box in distinct_boxes(equation.left, equation.right) if isinstance(box, Frame))
    return [frame for frame in frames if not frame.observed and frame.label != "proportional"]


def _condition(equation: Equation) -> str:
    causes = " or ".join(dict.fromkeys(f"`{frame.label}`" for frame in normalising_frames(equation)))
    return f" This holds wherever no {causes.replace('`update`', 'update')} has mass 0." if causes else ""
