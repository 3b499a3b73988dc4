"""Searching for a proof: rewrite both sides, the most promising forms first, until they meet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from giry.core.program import Kind
from giry.core.types import Type
from giry.structure.matching import Host, Pattern
from giry.structure.normal import Form, Generator, isomorphic
from giry.structure.proofs import Proof, Rule, Step

# How much a form's size, its unlikeness to the other side and its distance from the start count against it. Each
# outlook has its own queue and they take turns, so that a trap for one does not stop the search.
_OUTLOOKS = ((1.0, 0.0, 0.05), (0.5, 1.0, 0.05), (1.0, 0.2, 1.0))
_SLACK = 5


def room_for(goals: Iterable[Form], rules: Sequence[Rule]) -> int:
    """How many factors a form in a search may have."""
    largest_rule = max((len(side.factors) for rule in rules for side in (rule.left, rule.right)), default=0)
    return max((len(goal.factors) for goal in goals), default=0) + min(2 * largest_rule, largest_rule + _SLACK) + _SLACK


class Exploration:
    """The forms that are known to equal a start, each with the form and step that first led to it."""

    def __init__(self, start: Form, dom: Sequence[Type], rules: Sequence[Rule], aim: Form) -> None:
        self.dom, self.aim = dom, _features(aim)
        self.patterns = [Pattern(rule, forward) for rule in rules for forward in (True, False)[: 1 + rule.reversible]]
        sides = (start, aim, *(side for rule in rules for side in (rule.left, rule.right)))
        boxes = dict.fromkeys(factor.box for side in sides for factor in side.factors)
        self.states = [box for box in boxes if not box.op.dom and box.kind != Kind.WEIGHTED and box.body is None]
        self.origins: dict[Form, tuple[Form, Step] | None] = {start: None}
        self.queues: list[list[tuple[float, int, int, Form, Iterator[Step]]]] = [[] for _ in _OUTLOOKS]
        self.tickets = count()
        self.room = room_for([start, aim], rules)
        self.aimed_heights = _heights(aim)
        self._look_ahead(start, 0)

    def __iter__(self) -> Iterator[Form]:
        """The result of each step that is tried, whether or not it is new."""
        while any(self.queues):
            for queue in self.queues:
                while queue and (step := next(queue[0][4], None)) is None:
                    heappop(queue)
                if queue and step:
                    _, _, depth, source, _ = queue[0]
                    form = step.context.filled(step.sides[1])
                    is_new = form not in self.origins
                    self.origins.setdefault(form, (source, step))
                    yield form
                    if is_new:
                        self._look_ahead(form, depth + 1)

    def _look_ahead(self, form: Form, depth: int) -> None:
        host, features = Host(form, self.dom, self.states), _features(form)
        unlikeness = ((features - self.aim).total() + (self.aim - features).total()) / 4
        heights = _heights(form)
        heights.subtract(self.aimed_heights)
        unlikeness += sum(map(abs, heights.values())) / 4
        for pattern in self.patterns:
            for size, steps in pattern.matches(host, self.room):
                ticket = next(self.tickets)
                for queue, (a, b, c) in zip(self.queues, _OUTLOOKS):
                    heappush(queue, (a * size + b * unlikeness + c * depth, ticket, depth, form, steps))

    def path(self, form: Form) -> list[Step]:
        steps = []
        while origin := self.origins[form]:
            form, step = origin
            steps.append(step)
        return steps[::-1]


def _features(form: Form) -> Counter[int]:
    """A digest of each factor with all that lies below it, and one with all that lies above."""
    below, above = list(range(form.arity)), [0] * form.width
    found = []
    for box, inputs, outputs in form.factors:
        found.append(digest := hash((box.serial, *[below[v] for v in inputs])))
        below += [digest + port for port in range(len(outputs))]
    for position, v in enumerate(form.outputs):
        above[v] += hash((-2, position))
    for box, inputs, outputs in reversed(form.factors):
        found.append(digest := hash((-2, box.serial, *[above[v] for v in outputs])))
        for port, v in enumerate(inputs):
            above[v] += hash((digest, port))
    return Counter(found)


def _heights(form: Form) -> Counter[Generator]:
    """For each generator, the sum of the heights at which it stands. Boxes that commute change little else."""
    heights, totals = [0] * form.arity, Counter[Generator]()
    for box, inputs, outputs in form.factors:
        height = max([heights[v] + 1 for v in inputs], default=0)
        heights += [height] * len(outputs)
        totals[box] += height
    return totals


def find_proof(goal: Rule, rules: Sequence[Rule], budget: int) -> Proof | None:
    """A proof found within so many steps. The budget is not a time, so that the answer is the same everywhere."""
    if isomorphic(goal.left, goal.right):
        return Proof()
    if not rules:
        return None
    left = Exploration(goal.left, goal.dom, rules, goal.right)
    right = Exploration(goal.right, goal.dom, rules, goal.left)
    turns = [(iter(left), right), (iter(right), left)]
    for _ in range(budget + 2 * (len(goal.left.factors) + len(goal.right.factors))):
        forms, other = turns.pop(0)
        if (form := next(forms, None)) in other.origins:
            return Proof(left.path(form), right.path(form))
        if form is not None:
            turns.append((forms, other))
        elif not turns:
            break
    return None
