"""Random tables. Generic ones seldom meet an assumption, so most of these are sparse, or have structure."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

from flint import fmpq

from giry.check.models.tables import Row, Shape, Table, Values
from giry.core.program import Kind

T = TypeVar("T")


class Mood(NamedTuple):
    """The chances that a row is a point and that any other has full support, and the largest ratio in a row."""

    point: float
    full: float
    ratio: int


MOODS = (Mood(1, 0, 1), Mood(0.6, 0.3, 1), Mood(0.6, 0.3, 3), Mood(0.3, 0.5, 2), Mood(0, 0, 1), Mood(0, 1, 4))
_ONE = fmpq(1)


def plain_table(shape: Shape) -> Table:
    """Tables that all give their first value meet most assumptions."""
    return ({shape.columns[0]: _ONE},) * len(shape.keys)


def random_row(shape: Shape, mood: Mood, random: Random) -> Row:
    if shape.kind == Kind.WEIGHTED:
        sharp = random.random() < mood.point
        weight = fmpq(random.randrange(2)) if sharp else fmpq(random.choice([3, 4, 6, 6, 8, 9, 12]), 12)
        return {(): weight} if weight else {}
    return _distribution(shape.columns, MOODS[0] if shape.kind == Kind.FUNCTION else mood, random)


def _distribution(options: Sequence[T], mood: Mood, random: Random) -> dict[T, fmpq]:
    if random.random() < mood.point or len(options) == 1:
        return {random.choice(options): _ONE}
    count = len(options) if random.random() < mood.full else min(len(options), random.choice([2, 2, 3, 4]))
    weights = {options[i]: random.randint(1, mood.ratio) for i in sorted(random.sample(range(len(options)), count))}
    whole = sum(weights.values())
    return {option: fmpq(weight, whole) for option, weight in weights.items()}


def random_table(shape: Shape, mood: Mood, random: Random) -> Table:
    style = random.random()
    if len(shape.outputs) > 1 and shape.kind == Kind.CHANNEL and style < 0.7:
        return _network(shape, mood, random)
    if 1 < len(shape.keys) <= len(shape.columns) and (mood.point or shape.kind == Kind.FUNCTION) and style < 0.3:
        return tuple({column: _ONE} for column in random.sample(shape.columns, len(shape.keys)))
    # The rows may ignore some of the inputs.
    heeded = [i for i in range(len(shape.options)) if style < 0.8 or random.random() < 0.5]
    contexts = [tuple(key[i] for i in heeded) for key in shape.keys]
    rows = {context: random_row(shape, mood, random) for context in dict.fromkeys(contexts)}
    return tuple(rows[context] for context in contexts)


def _network(shape: Shape, mood: Mood, random: Random) -> Table:
    """Each output depends on a few of the inputs and other outputs, so that some independences hold."""
    arity, links = len(shape.options), random.random()
    joints: list[dict[Values, fmpq]] = [{key: _ONE} for key in shape.keys]
    order = random.sample(range(len(shape.outputs)), len(shape.outputs))
    for placed, output in enumerate(order):
        parents = [i for i in range(arity + placed) if random.random() < links]
        options = shape.outputs[output]
        is_sum = bool(parents) and random.random() < 0.3
        numbers = [*shape.options, *(shape.outputs[i] for i in order)]
        rows: dict[Values, Row] = {}
        for k, joint in enumerate(joints):
            joints[k] = {}
            for values, weight in joint.items():
                if (context := tuple(values[i] for i in parents)) not in rows:
                    if is_sum:
                        position = sum(numbers[i].index(values[i]) for i in parents)
                        rows[context] = {(options[position % len(options)],): _ONE}
                    else:
                        spread = mood if parents else Mood(mood.point / 4, 1, mood.ratio)
                        rows[context] = _distribution([(option,) for option in options], spread, random)
                joints[k].update({values + drawn: weight * chance for drawn, chance in rows[context].items()})
    places = [arity + order.index(output) for output in range(len(order))]
    return tuple({tuple(values[i] for i in places): weight for values, weight in joint.items()} for joint in joints)
