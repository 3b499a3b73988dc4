"""Normal forms in a model, quickly. The tables are tiny and sparse, and thousands of models are tried."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from flint import fmpq

from giry.check.models.statements import called_in
from giry.check.models.tables import Row, Shape, Table, Values, World
from giry.core import combinators as make
from giry.core.boxes import Abstract, Frame
from giry.core.errors import Undefined, ZeroMass
from giry.core.limits import tick
from giry.core.program import Program, Signature
from giry.semantics.finite.exactly import exact_rows
from giry.structure.lowering import lower
from giry.structure.normal import Form, Generator
from giry.structure.specialise import specialise

_PATHS = 5000
_ZERO, _ONE = fmpq(0), fmpq(1)


class Gap(Enum):
    """Why a form has no value at some input."""

    UNCOUNTED = auto()  # an update has mass 0
    UNOBSERVABLE = auto()  # a conditional meets an observation of probability 0
    UNDEFINED = auto()


class TooLarge(Exception):
    """The model has too many outcomes to list. A sparser one may do."""


Place = tuple[Signature, int]


class Missing(Exception):
    """This row of this box is needed, and has not been chosen."""

    def __init__(self, place: Place) -> None:
        self.place = place


class _Move(NamedTuple):
    """Run a box on these places of the tuple of live values, add its outputs, and keep those places."""

    box: Generator
    reads: Sequence[int]
    keeps: Sequence[int]


class Stage:
    """What the models of one world share."""

    def __init__(self, world: World, signatures: Sequence[Signature]) -> None:
        self.world = world
        self.shapes = {signature: Shape(signature, world) for signature in signatures}
        self.concrete_rows: dict[tuple[Generator, Values], Row | Gap] = {}
        self._plans: dict[int, tuple[list[_Move], list[int]]] = {}
        self.work = 0

    def plan(self, form: Form) -> tuple[list[_Move], list[int]]:
        if id(form) not in self._plans:
            last = {v: i for i, factor in enumerate(form.factors) for v in factor.inputs}
            last.update(dict.fromkeys(form.outputs, len(form.factors)))
            live, moves = list(range(form.arity)), []
            for i, (box, inputs, outputs) in enumerate(form.factors):
                tick()
                live += outputs
                keeps = [place for place, v in enumerate(live) if last.get(v, -1) > i]
                moves.append(_Move(box, list(map(live.index, inputs)), keeps))
                live = [live[place] for place in keeps]
            self._plans[id(form)] = moves, list(map(live.index, form.outputs))
        return self._plans[id(form)]


@dataclass(eq=False)
class Model:
    """A table for each abstract box. Rows that are None have yet to be chosen."""

    stage: Stage
    tables: Mapping[Signature, Sequence[Row | None]]

    def __post_init__(self) -> None:
        self._rows: dict[tuple[Generator, Values], Row | Gap] = {}

    def having(self, signature: Signature, table: Table) -> Model:
        return Model(self.stage, {**self.tables, signature: table})

    def table(self, box: Signature) -> Table:
        return tuple(self._chosen(box, index) for index in range(len(self.tables[box])))

    def _chosen(self, box: Signature, index: int) -> Row:
        if (row := self.tables[box][index]) is None:
            raise Missing((box, index))
        return row

    def specialised(self, program: Program) -> Program:
        world, shapes = self.stage.world, self.stage.shapes
        boxes = {box: shapes[box].program(self.table(box)) for box in called_in(program) if box in shapes}
        return specialise(program, world.params, boxes, world.spaces)

    def value(self, form: Form, inputs: Values, missed: list[Place] | None = None) -> Row | Gap:
        """With `missed`, outcomes that need a row which is not chosen are left out, and those rows are listed."""
        moves, outputs = self.stage.plan(form)
        paths: Row = {inputs: _ONE}
        for box, reads, keeps in moves:
            following: Row = {}
            for live, weight in paths.items():
                try:
                    row = self._row(box, tuple([live[place] for place in reads]))
                except Missing as missing:
                    if missed is None:
                        raise
                    missed.append(missing.place)
                    continue
                if isinstance(row, Gap):
                    return row
                for drawn, chance in row.items():
                    both = live + drawn
                    kept = tuple([both[place] for place in keeps])
                    following[kept] = following.get(kept, _ZERO) + weight * chance
                if len(following) > _PATHS:
                    raise TooLarge
            tick()
            paths = following
            self.stage.work += 2 + len(paths) * (1 + len(keeps) // 8)
        return {tuple([live[place] for place in outputs]): weight for live, weight in paths.items() if weight}

    def _row(self, box: Generator, inputs: Values) -> Row | Gap:
        op = box.op
        if isinstance(op, Abstract):
            return self._chosen(op.signature, self.stage.shapes[op.signature].row(inputs))
        rows = self._rows if op.abstract else self.stage.concrete_rows
        if (box, inputs) not in rows:
            is_frame = isinstance(op, Frame) and op.abstract
            rows[box, inputs] = self._frame_row(box, inputs) if is_frame else self._engine_row(box, inputs)
        return rows[box, inputs]

    def _frame_row(self, box: Generator, inputs: Values) -> Row | Gap:
        assert box.body
        own, seen = inputs[: box.body.arity], inputs[box.body.arity :]
        if (box, own) not in self._rows or not seen:
            self._rows[box, own] = self.value(box.body, own)
        if isinstance(joint := self._rows[box, own], Gap):
            return joint
        row = {values[len(seen) :]: weight for values, weight in joint.items() if values[: len(seen)] == seen}
        if not (mass := sum(row.values(), _ZERO)):
            return Gap.UNOBSERVABLE if seen else Gap.UNCOUNTED
        return {values: weight / mass for values, weight in row.items()}

    def _engine_row(self, box: Generator, inputs: Values) -> Row | Gap:
        self.stage.work += 500
        try:
            return exact_rows(self.specialised(replace(lower(make.single(box.op), inputs), inputs=())), {})
        except ZeroMass:
            return Gap.UNOBSERVABLE if isinstance(box.op, Frame) and box.op.observed else Gap.UNCOUNTED
        except Undefined:
            return Gap.UNDEFINED
