"""Exact places across the flow, for columns whose order is known.

One linear program keeps neighbours apart and makes wires as straight as it can. Boxes stretch to meet their wires,
ports stay symmetric, and dots sit midway between their legs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from giry.core import limits
from giry.render.geometry import Form
from giry.render.linear import Linear, Problem
from giry.render.rows import Column, Step

PORT_GAP = 18.0
PORT_MARGIN = 9.0
_CLEARANCE = 10.0
_LEG_GAP = 26.0
_SLIGHT = 6.0
_MOST_POLISHED = 1500

# Costs for each point of length. A bend in a wire costs 1.
_STRETCH, _OVERSTRETCH, _OFF_CENTRE, _LEG, _WIDTH, _GRAZE = 0.5, 5.0, 1.2, 0.1, 0.004, 50.0

X = TypeVar("X", float, Linear)


class Room(NamedTuple):
    """What an item needs: half its width, and how far it may stretch or else where its ports are from its centre.

    `beside` has, for each port on the busier side, the room that its label takes to the left and to the right.
    """

    half: float = 0.0
    stretch: float = 0.0
    fixed: tuple[Sequence[float], Sequence[float]] | None = None
    beside: Sequence[tuple[float, float]] = ()


class Place(NamedTuple, Generic[X]):
    left: X
    right: X
    inputs: Sequence[X]
    outputs: Sequence[X]


def _ports(problem: Problem, count: int, beside: Sequence[tuple[float, float]], gap: float = PORT_GAP) -> list[Linear]:
    ports = [problem.variable() for _ in range(count)]
    for i, (left, right) in enumerate(pairwise(ports)):
        problem.require(right.minus(left), max(gap, beside[i][1] + beside[i + 1][0] + 6) if beside else gap)
    return ports


def _place(problem: Problem, column: Column, room: Room) -> Place[Linear]:
    item, centre = column.item, problem.variable()
    if item is None or item.form is Form.COPY:
        legs = 1 if item is None else len(item.outputs)
        return Place(centre.minus(room.half), centre.plus(room.half), [centre], [centre] * legs)
    if item.form is Form.EDGE:
        ports = _ports(problem, len(item.inputs or item.outputs), room.beside, PORT_GAP)
        return Place(centre, centre, ports, ports)
    if item.form in (Form.CROSSING, Form.CAP):
        ports = _ports(problem, len(item.inputs), ())
        problem.charge(ports[-1].minus(ports[0]), _LEG)
        return Place(ports[0], ports[-1], ports, ports)
    half = Linear(constant=room.half)
    if room.fixed:
        sides = [[centre.plus(offset) for offset in offsets] for offsets in room.fixed]
    else:
        sides = []
        if max(len(item.inputs), len(item.outputs)) > 1:
            least = PORT_MARGIN + PORT_GAP * (max(len(item.inputs), len(item.outputs)) - 1) / 2
            half = problem.variable(_STRETCH, room.stretch).plus(problem.variable(_OVERSTRETCH))
            half = half.plus(max(room.half, least))
        for count, beside in ((len(item.inputs), ()), (len(item.outputs), room.beside)):
            sides.append(ports := [centre] if count == 1 else _ports(problem, count, beside))
            if count > 1:
                problem.require(ports[0].plus(ports[-1]).minus(centre, 2), 0, 0)
                problem.require(centre.plus(half).minus(ports[-1]), PORT_MARGIN)
    return Place(centre.minus(half), centre.plus(half), sides[0], sides[1])


def _reach(place: Place[Linear], room: Room) -> list[Linear]:
    """Everything that may be a column's rightmost part."""
    notes = room.beside and room.beside[-1][1]
    return [place.right, place.outputs[-1].plus(notes - _CLEARANCE / 2)] if notes else [place.right]


def _order(step: Step) -> tuple[float, int, float, int]:
    return step.start.place, step.start_port, step.end.place, step.end_port


def spread(rows: Sequence[Sequence[Column]], rooms: Mapping[Column, Room], planar: bool) -> dict[Column, Place[float]]:
    problem = Problem()
    places = {column: _place(problem, column, room) for column, room in rooms.items()}

    def ends(step: Step) -> tuple[Linear, Linear]:
        return places[step.start].outputs[step.start_port], places[step.end].inputs[step.end_port]

    for left, right in dict.fromkeys(pair for row in rows for pair in pairwise(row)):
        for edge in _reach(places[left], rooms[left]):
            problem.require(places[right].left.minus(edge), _CLEARANCE + 2 * (not left.item and not right.item))
        problem.charge(places[right].left.minus(places[left].right), _WIDTH)
    for column in rooms:
        if column.form is Form.COPY and len(column.above) > 1:
            tips = [ends(step)[1] for step in sorted(column.above, key=_order)]
            is_free = not planar or any(step.end.form is Form.CROSSING for step in column.above)
            _centre_dot(problem, places[column].inputs[0], tips, planar, _LEG * 1.6 if is_free else _OFF_CENTRE)
        else:
            for step in column.above:
                start, end = ends(step)
                problem.prefer_zero(end.minus(start), _bend_cost(step))
    for number, row in enumerate(rows):
        limits.tick()
        if any(column.form is Form.COPY for column in row):
            steps = [
                step
                for column in row
                for step in (
                    sorted(column.above, key=_order) if column.high == number else [Step(column, 0, column, 0)]
                )
            ]
            for a, b in pairwise(steps):
                is_beside_leg = a.start is not b.start and Form.COPY in (a.start.form, b.start.form)
                if is_beside_leg and _order(a)[2:] < _order(b)[2:]:
                    # A leg is not shaped like its neighbour, so the two could graze if one overhung the other.
                    problem.prefer_at_least(ends(b)[0].minus(ends(a)[1]), 0, _GRAZE if planar else _LEG)
                    problem.prefer_at_least(ends(b)[1].minus(ends(a)[0]), 0, _GRAZE if planar else _LEG)
    problem.solve()
    # A slight bend looks like a slip of the pen, so it is worth much more to straighten.
    offsets = (end.minus(start) for column in rooms for start, end in map(ends, column.above))
    slight = [offset for offset in offsets if 0.01 < abs(problem[offset]) < _SLIGHT]
    if slight and len(rooms) <= _MOST_POLISHED:
        for offset in slight:
            problem.prefer_zero(offset, _OVERSTRETCH + 2)
        problem.solve()
    return {
        column: Place(problem[left], problem[right], [problem[x] for x in inputs], [problem[x] for x in outputs])
        for column, (left, right, inputs, outputs) in places.items()
    }


def _bend_cost(step: Step) -> float:
    """A dot or a ground symbol stays over its source. Of a lane's two ends, it is the upper one that gives way."""
    return 2.0 if step.end.form in (Form.COPY, Form.DISCARD, Form.OUTPUT) else 1.0 if step.end.item else 1.1


def _centre_dot(problem: Problem, dot: Linear, tips: Sequence[Linear], planar: bool, off_centre: float) -> None:
    problem.charge(tips[-1].minus(tips[0]), _LEG)
    problem.prefer_at_least(dot.minus(tips[0]), 0, 0.6)
    problem.prefer_at_least(tips[-1].minus(dot), 0, 0.6)
    for left, right in pairwise(tips):
        problem.prefer_at_least(right.minus(left), _LEG_GAP if planar else PORT_GAP, 0.45)
    for i in range((len(tips) + 1) // 2 if planar else 1):
        problem.prefer_zero(tips[i].plus(tips[-1 - i]).minus(dot, 2), off_centre / (2 + 8 * i))
