"""A systematic search for a counter-model among tables with small denominators.

A row is chosen only when some equation needs it, and a choice is taken back as soon as an assumption fails or the
claim holds. This finds models that are too rare for a random walk to meet.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from math import comb, gcd
from random import Random

from flint import fmpq

from giry.check.models.evaluation import Gap, Model, Place, TooLarge
from giry.check.models.statements import Statement
from giry.check.models.tables import Row, Shape, Values
from giry.check.models.walk import Walk
from giry.core.errors import Declined
from giry.core.expr import num
from giry.core.program import Kind, Signature
from giry.core.types import Space, Type

_PALETTE = 5000

_Duty = tuple[Statement, Values]
_Agenda = dict[Place, list[_Duty]]
"""The equations still to be settled, by the row that each waits for."""


def backtrack(walk: Walk, start: Model, denominator: int) -> Iterator[Model | None]:
    """For each choice that is tried, None or a model that seems to break the claim."""
    boxes = walk.groups[0]
    palettes = {box: _palette(walk.stage.shapes[box], denominator, walk.random) for box in boxes}
    duties = [(a, inputs) for a in walk.assumptions_about(boxes) for inputs in walk.inputs[a]]
    with suppress(Declined, TooLarge):
        for inputs in walk.inputs[walk.claim]:
            if _is_first_of_its_kind(inputs, walk.claim.dom):
                yield from _completions(start, palettes, (walk.claim, inputs), duties)


def _is_first_of_its_kind(inputs: Values, dom: Sequence[Type]) -> bool:
    """The values of an abstract type are interchangeable, so they may as well first occur in their order."""
    used = [
        dict.fromkeys(x for x, type in zip(inputs, dom) if type == space) for space in dom if isinstance(space, Space)
    ]
    return all(x is num(i) for values in used for i, x in enumerate(values))


def _completions(
    start: Model, palettes: dict[Signature, list[Row]], aim: _Duty, duties: Sequence[_Duty]
) -> Iterator[Model | None]:
    rows: dict[Signature, list[Row | None]] = {box: [None] * len(start.tables[box]) for box in palettes}

    rank = {duty: i for i, duty in enumerate([aim, *duties])}

    def advanced(agenda: _Agenda, woken: Sequence[_Duty]) -> _Agenda | None:
        model, agenda = Model(start.stage, {**start.tables, **rows}), dict(agenda)
        for duty in sorted(woken, key=rank.__getitem__, reverse=True):
            statement, inputs = duty
            left_missed, right_missed = list[Place](), list[Place]()
            left = model.value(statement.left, inputs, left_missed)
            right = model.value(statement.right, inputs, right_missed)
            if isinstance(left, Gap) or isinstance(right, Gap):
                return None
            # A side only grows as its rows are chosen.
            differ = (not left_missed and _exceeds(right, left)) or (not right_missed and _exceeds(left, right))
            if differ and duty is not aim:
                return None
            if not differ and (missed := left_missed or right_missed):
                agenda[missed[0]] = [*agenda.pop(missed[0], ()), duty]
            elif not differ and duty is aim:
                return None
        return agenda

    stack: list[tuple[Place, Iterator[Row], _Agenda, list[_Duty]]] = []
    agenda = advanced({}, [aim, *duties])
    while True:
        if agenda:
            place, woken = agenda.popitem()  # The latest, so that one equation is settled before the next.
            stack.append((place, iter(palettes[place[0]]), agenda, woken))
        elif agenda is not None:
            filled = {
                box: tuple(old if new is None else new for old, new in zip(start.tables[box], rows[box]))
                for box in rows
            }
            yield Model(start.stage, {**start.tables, **filled})
        while stack:
            (box, index), options, rest, woken = stack[-1]
            rows[box][index] = next(options, None)
            if rows[box][index] is not None:
                break
            stack.pop()
        else:
            return
        yield None
        agenda = advanced(rest, woken)


def _exceeds(row: Row, bound: Row) -> bool:
    return any(weight > bound.get(values, 0) for values, weight in row.items())


def _palette(shape: Shape, denominator: int, random: Random) -> list[Row]:
    """The rows whose weights have at most this denominator, simplest first."""
    columns = [*shape.columns, None] if shape.kind == Kind.WEIGHTED else shape.columns
    palette: list[Row] = []
    for parts in range(1, 2 if shape.kind == Kind.FUNCTION else denominator + 1):
        if parts == 1 or comb(len(columns) + parts - 1, parts) <= _PALETTE:
            deals = [
                deal for deal in map(Counter, combinations_with_replacement(columns, parts)) if gcd(*deal.values()) == 1
            ]
            random.shuffle(deals)
            palette += [{c: fmpq(count, parts) for c, count in deal.items() if c is not None} for deal in deals]
    return palette
