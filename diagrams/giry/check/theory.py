"""What a proof may use: the facts as rules, the definitions of the boxes named, and equalities between frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from giry.check.calculation import calculated_rules
from giry.core.boxes import Frame
from giry.core.claims import Assertion, Equation
from giry.core.program import Kind
from giry.structure.definitions import Definitions, alone, generators_in, normalises
from giry.structure.normal import Generator
from giry.structure.proofs import Proof, Rule, replay
from giry.structure.search import find_proof
from giry.structure.vocabulary import Vocabulary

_PAIRS = 12  # of frames that are tried for equality


def as_rule(equation: Equation, vocabulary: Vocabulary, name: str = "") -> Rule:
    left, right = vocabulary.form(equation.left), vocabulary.form(equation.right)
    return Rule(name, equation.left.dom, left, right, (name,))


def _boxes(*rules: Rule) -> list[Generator]:
    return generators_in(side for rule in rules for side in (rule.left, rule.right))


class Theory:
    """The rules for one goal. Lemmas that are `cited` may bring inversions that the goal does not name."""

    def __init__(self, goal: Rule, facts: Sequence[Assertion], cited: bool, vocabulary: Vocabulary) -> None:
        self.goal = goal
        stated = [(fact, as_rule(step, vocabulary, fact.name)) for fact in facts for step in fact.claim.equations]
        named = set(_boxes(goal, *(rule for fact, rule in stated if fact.assumed)))
        usable = {
            (rule.dom, rule.left, rule.right): rule
            for fact, rule in reversed(stated)
            if rule.left != rule.right and (fact.assumed or _lemma_applies(rule, named, cited))
        }
        self.rules = list(usable.values())[::-1]
        self.rules += Definitions(_boxes(goal, *self.rules), vocabulary).rules

    def calculate(self) -> None:
        """Add what the engines can prove about the concrete parts."""
        self.rules += calculated_rules(self.goal, self.rules)

    def proof(self, budget: int) -> Proof | None:
        """Look inside frames only if the goal does not follow without."""
        if proof := find_proof(self.goal, self.rules, budget):
            return proof
        count = len(self.rules)
        for first, second in self._similar_frames()[:_PAIRS]:
            self._equate(first, second, budget // 8)
        return find_proof(self.goal, self.rules, budget) if len(self.rules) > count else None

    def _similar_frames(self) -> list[tuple[Generator, Generator]]:
        """Inner pairs first, and of those first the ones with a frame on only one side of the goal."""
        one_sided = set(generators_in([self.goal.left])) ^ set(generators_in([self.goal.right]))
        frames = [box for box in _boxes(self.goal, *self.rules) if box.body][: 10 * _PAIRS]
        pairs = [
            (a, b)
            for a, b in combinations(frames, 2)
            if a.body and b.body and (a.op.dom, a.kind, a.body.arity) == (b.op.dom, b.kind, b.body.arity)
            if len(a.op.cod) == len(b.op.cod) and (a in one_sided or b in one_sided or a.kind == Kind.WEIGHTED)
        ]
        return sorted(pairs, key=lambda pair: (not one_sided.issuperset(pair), pair[1].serial))

    def _equate(self, first: Generator, second: Generator, budget: int) -> None:
        """Frames with equal bodies are equal."""
        assert first.body and second.body
        bodies = Rule("", first.op.dom[: first.body.arity], first.body, second.body)
        if proof := find_proof(bodies, self.rules, budget):
            replay(bodies, proof)
            names = ", ".join(dict.fromkeys(rule.name for rule in proof.rules)) or "axioms"
            uses = tuple(name for rule in proof.rules for name in rule.uses)
            inside = first.op.label if isinstance(first.op, Frame) else "the mass"
            self.rules.append(Rule(f"{names}, inside {inside}", first.op.dom, alone(first), alone(second), uses))


def _lemma_applies(lemma: Rule, named: set[Generator], cited: bool) -> bool:
    """A lemma says nothing where one of its updates has mass 0, so the goal must exclude those cases as well."""
    return all(
        box in named and not box.op.dom if normalises(box) else cited or box in named or not box.op.abstract
        for box in _boxes(lemma)
        if box.body
    )
