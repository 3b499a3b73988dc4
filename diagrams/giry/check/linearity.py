"""Proofs by linearity: the difference of the sides, as a sum of normal forms, is rewritten to 0."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from giry.check.goals import comparison
from giry.core.boxes import Abstract, distinct_boxes
from giry.core.claims import Assertion, Equation
from giry.core.diagram import Op, Wire
from giry.core.errors import NotApplicable
from giry.core.expr import TRUE
from giry.core.program import Kind
from giry.core.types import ANY, Type
from giry.structure.definitions import alone
from giry.structure.expansion import Combination, Expansion, collected
from giry.structure.matching import Host, Pattern
from giry.structure.proofs import Proof, Rule, replay
from giry.structure.search import room_for
from giry.structure.vocabulary import Vocabulary

_BOXES = 2000

_Names = tuple[str, ...]


class _Relation(NamedTuple):
    """The pattern's left side equals this sum. Its right side only says which outputs are alike."""

    pattern: Pattern
    equals: Combination


def linear_proof(equation: Equation, facts: Sequence[Assertion], budget: int) -> _Names | None:
    """The names of the facts that a proof uses, if one is found."""
    return next((uses for difference, uses in _differences(equation, facts, budget) if not difference), None)


def linear_disproof(equation: Equation, facts: Sequence[Assertion], budget: int) -> _Names | None:
    """The names of facts by which the sides differ by a multiple of one channel, which is never 0."""
    for difference, uses in _differences(equation, facts, budget):
        if len(difference) == 1 and all(f.box.kind != Kind.WEIGHTED for form in difference for f in form.factors):
            return uses
    return None


def _differences(equation: Equation, facts: Sequence[Assertion], budget: int) -> Iterator[tuple[Combination, _Names]]:
    """Sums that are 0 if the equation holds, and the other way round."""
    assumed = [step for fact in facts if fact.assumed for step in fact.claim.equations]
    sides = [side for step in (equation, *assumed) for side in (step.left, step.right)]
    if not _is_small(equation) or all(isinstance(box, Abstract | Wire) for box in distinct_boxes(*sides)):
        return
    vocabulary = Vocabulary()
    with suppress(NotApplicable):
        expansion, difference = _expanded(equation, vocabulary)
        stated = [(fact.name, step) for fact in facts for step in fact.claim.equations if _is_small(step)]
        relations = [relation for name, step in stated for relation in _relations(name, step, vocabulary)]
        yield from _reductions(expansion.cleared(difference), [x.type for x in expansion.inputs], relations, budget)


def _is_small(equation: Equation) -> bool:
    return equation.left.size + equation.right.size <= _BOXES


def _expanded(equation: Equation, vocabulary: Vocabulary) -> tuple[Expansion, Combination]:
    goal = comparison(equation)
    expansion = Expansion(goal.left.input_symbols, vocabulary)
    return expansion, expansion.difference(goal.left, goal.right)


def _relations(name: str, equation: Equation, vocabulary: Vocabulary) -> Iterator[_Relation]:
    """The fact, solved for each of its terms."""
    with suppress(NotApplicable):
        expansion, difference = _expanded(equation, vocabulary)
        if expansion.divisors or any(symbol.where is not TRUE for symbol in expansion.inputs):
            return
        dom = tuple(symbol.type for symbol in expansion.inputs)
        for form, coefficient in difference.items():
            rest = {other: -weight / coefficient for other, weight in difference.items() if other != form}
            anything = Op(dom=dom, flows=(ANY,) * len(form.outputs), kind=Kind.WEIGHTED)
            right = next(iter(rest)) if len(rest) == 1 else alone(vocabulary.generator(anything, anything))
            yield _Relation(Pattern(Rule(name, dom, form, right), forward=True), rest)


def _reductions(
    start: Combination, dom: Sequence[Type], relations: Sequence[_Relation], budget: int
) -> Iterator[tuple[Combination, _Names]]:
    """Each new sum that is reached. The smallest so far is rewritten next."""
    room, seen = room_for(start, [relation.pattern.rule for relation in relations]), set[Hashable]()
    queue: list[tuple[int, int, _Names, Iterator[tuple[str, Combination]]]] = []
    combination, uses = start, _Names()
    for _ in range(budget + 4 * len(start)):
        if (key := frozenset(combination.items())) not in seen:
            seen.add(key)
            yield combination, uses
            size = sum(2 + len(form.factors) for form in combination)
            heappush(queue, (size, len(seen), uses, _rewritings(combination, dom, relations, room)))
        while not (rewritten := next(queue[0][3], None)):
            heappop(queue)
            if not queue:
                return
        name, combination = rewritten
        uses = tuple(dict.fromkeys((*queue[0][2], name)))


def _rewritings(
    combination: Combination, dom: Sequence[Type], relations: Sequence[_Relation], room: int
) -> Iterator[tuple[str, Combination]]:
    for form, coefficient in combination.items():
        host = Host(form, dom, ())
        for pattern, equals in relations:
            for step in (step for _, steps in pattern.matches(host, room) for step in islice(steps, 4)):
                replay(Rule("", tuple(dom), form, step.context.filled(step.rule.right)), Proof([step]))
                new = [(step.context.filled(term), coefficient * weight) for term, weight in equals.items()]
                yield step.rule.name, collected([*combination.items(), (form, -coefficient), *new])
