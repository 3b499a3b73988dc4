"""A random walk over the models of the assumptions, looking for one that breaks a claim."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from math import inf, prod
from random import Random

from flint import fmpq

from giry.check.models.evaluation import Gap, Model, Stage, TooLarge
from giry.check.models.sampling import MOODS, Mood, plain_table, random_row, random_table
from giry.check.models.solving import UNKNOWNS, Residual, solve_table
from giry.check.models.statements import Statement
from giry.check.models.tables import Row, Table, Values
from giry.core.errors import Declined
from giry.core.limits import tick
from giry.core.program import Kind, Signature

_INPUTS = 81  # at which a statement is evaluated; the engines confirm at all of them
_STARTS = 60
_TRIES = 8
_ROWS = 32
_ZERO, _ONE = fmpq(0), fmpq(1)


class _Unmet(Exception):
    """An assumption has no value in this model."""


class Walk:
    """Models in one world. Each differs from the last in one box or more that the claim depends on."""

    def __init__(self, stage: Stage, claim: Statement, assumptions: Sequence[Statement], random: Random) -> None:
        self.stage, self.claim, self.random = stage, claim, random
        self.assumptions = list(assumptions)
        self.inputs = {statement: self._inputs(statement) for statement in (claim, *assumptions)}
        self.groups = linked([claim, *assumptions])

    def _inputs(self, statement: Statement) -> list[Values]:
        options = [self.stage.world.values(type) for type in statement.dom]
        if prod(map(len, options)) <= _INPUTS:
            return list(product(*options))
        return [tuple(map(self.random.choice, options)) for _ in range(max(2, 8 * _INPUTS // len(options) // 4))]

    def start(self) -> Model | None:
        """Tables that meet the assumptions which have no bearing on the claim."""
        model = Model(self.stage, {box: plain_table(shape) for box, shape in self.stage.shapes.items()})
        for boxes in self.groups[1:]:
            attempts = (self._redrawn(model, boxes) for _ in range(_STARTS))
            if not (found := model if self.meets(model, boxes) else next(filter(None, attempts), None)):
                return None
            model = found
        return model

    def wander(self, model: Model) -> Iterator[Model | None]:
        """Each attempt gives a model of the assumptions, or None."""
        own = self.groups[0]
        is_model = self.meets(model, own)
        while True:
            count = self.random.choice([1, 2, len(own), len(own)]) if is_model else len(own)
            if moved := self._redrawn(model, self.random.sample(own, min(count, len(own)))):
                model, is_model = moved, True
            yield moved

    def values(self, model: Model, statement: Statement) -> Iterator[tuple[Row | Gap, Row | Gap]]:
        for inputs in self.inputs[statement]:
            yield model.value(statement.left, inputs), model.value(statement.right, inputs)

    def meets(self, model: Model, boxes: Sequence[Signature]) -> bool:
        """Whether the assumptions about these boxes hold."""
        return self._faults(model, self.assumptions_about(boxes), 0) == 0

    def assumptions_about(self, boxes: Sequence[Signature]) -> list[Statement]:
        return [assumption for assumption in self.assumptions if not assumption.boxes.keys().isdisjoint(boxes)]

    def _faults(self, model: Model, assumptions: Sequence[Statement], most: float) -> float:
        """In how many entries the assumptions fail. Counting stops once it passes the most."""
        faults = 0
        for assumption in assumptions:
            try:
                for left, right in self.values(model, assumption):
                    if isinstance(left, Gap) or isinstance(right, Gap):
                        faults += 1
                    elif left != right:
                        faults += sum(left.get(values) != right.get(values) for values in left | right)
                    if faults > most:
                        return faults
            except TooLarge:
                return inf
            except Declined:
                self.assumptions.remove(assumption)  # Only the engines can tell.
        return faults

    def _residual(self, model: Model, assumptions: Sequence[Statement]) -> Residual:
        residual: dict[Hashable, fmpq] = {}
        for i, assumption in enumerate(assumptions):
            for j, (left, right) in enumerate(self.values(model, assumption)):
                if isinstance(left, Gap) or isinstance(right, Gap):
                    raise _Unmet
                for values in left | right:
                    residual[i, j, values] = left.get(values, _ZERO) - right.get(values, _ZERO)
        return residual

    def _redrawn(self, model: Model, boxes: Sequence[Signature]) -> Model | None:
        """Choose these boxes anew, one by one, meeting each assumption once all its boxes are chosen."""
        mood, is_mixed = self.random.choice(MOODS), self.random.random() < 0.5
        order = self.random.sample(boxes, len(boxes))
        # What comes last must fit the rest, which is easiest for a box that can be solved for, or for a function.
        order.sort(key=self.random.choice([self._can_be_solved_for, lambda box: box.kind == Kind.FUNCTION, bool]))
        waiting = set(order)
        for box in order:
            tick()
            self.stage.work += 10 + len(self.stage.shapes[box].keys)
            waiting.remove(box)
            due = [a for a in self.assumptions_about([box]) if waiting.isdisjoint(a.boxes)]
            table = self._table(model, box, due, self.random.choice(MOODS) if is_mixed else mood)
            if table is None:
                return None
            model = model.having(box, table)
        return model

    def _can_be_solved_for(self, box: Signature) -> bool:
        return box.kind != Kind.FUNCTION and all(box in a.linear for a in self.assumptions_about([box]))

    def _table(self, model: Model, box: Signature, due: Sequence[Statement], mood: Mood) -> Table | None:
        shape, random = self.stage.shapes[box], self.random

        def faults(table: Table, most: float = 0) -> float:
            return self._faults(model.having(box, table), [a for a in due if a in self.assumptions], most)

        if not faults(table := random_table(shape, mood, random)):
            return table
        linear = [assumption for assumption in due if box in assumption.linear]
        if linear and box.kind != Kind.FUNCTION and len(shape.keys) * len(shape.columns) <= UNKNOWNS:
            with suppress(_Unmet, TooLarge, Declined):
                solved = solve_table(shape, lambda table: self._residual(model.having(box, table), linear), random)
                self.stage.work += (len(shape.keys) * len(shape.columns)) ** 2
                if solved is None:
                    return None
                if not faults(table := solved):
                    return table
        for _ in range(_TRIES):
            if not faults(fresh := random_table(shape, random.choice(MOODS), random)):
                return fresh
        # Mend the rows in turn.
        least = faults(table, inf)
        for row in random.sample(range(len(table)), min(len(table), _ROWS)) if len(table) > 2 else ():
            points = random.sample(shape.columns, min(len(shape.columns), 4))
            for option in [{column: _ONE} for column in points] + [random_row(shape, mood, random)] * (box.kind > 0):
                changed = (*table[:row], option, *table[row + 1 :])
                if option != table[row] and (count := faults(changed, least)) <= least < inf:
                    table, least = changed, count
                if not least:
                    return table
        return None


def linked(statements: Sequence[Statement]) -> list[list[Signature]]:
    """The boxes, in groups that no statement joins. The first statement's come first."""
    groups, rest = [], list(statements)
    while rest:
        group = dict.fromkeys(rest.pop(0).boxes)
        while joined := [statement for statement in rest if not group.keys().isdisjoint(statement.boxes)]:
            rest = [statement for statement in rest if statement not in joined]
            group.update(dict.fromkeys(box for statement in joined for box in statement.boxes))
        groups.append(list(group))
    return groups
