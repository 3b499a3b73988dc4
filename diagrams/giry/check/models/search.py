"""The search for a counter-model. What it finds is confirmed by the engines before it counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product
from random import Random
from typing import NamedTuple

from flint import fmpq

from giry.check.goals import Comparison
from giry.check.methods import decide_goal
from giry.check.models.backtracking import backtrack
from giry.check.models.evaluation import Gap, Model, Stage, TooLarge
from giry.check.models.sampling import plain_table
from giry.check.models.source import declarations
from giry.check.models.statements import Statement, WaryVocabulary
from giry.check.models.tables import Row, Table, World, some_scalar
from giry.check.models.walk import Walk, linked
from giry.check.verdicts import CounterModel, Outcome, Verdict, Witness
from giry.core.claims import Equation
from giry.core.errors import Declined, GiryError
from giry.core.expr import TRUE, ZERO, Expr, Symbol, num, substitute
from giry.core.limits import tick
from giry.core.membership import member
from giry.core.types import Interval, Space, Type
from giry.structure.lowering import fresh_inputs, lower

# The least and the most values of an abstract type, world by world.
_SIZES = ((2, 2), (2, 3), (2, 3), (3, 3), (2, 3), (2, 4), (3, 3), (2, 3), (4, 4), (2, 2), (3, 4), (5, 6))
_WORK = 12_000  # in one world. A unit is about one outcome of one box
_ENGINE_WORK = 6_000


class _Round(NamedTuple):
    """A search in one world: systematic, if it has a `denominator`, and otherwise a walk."""

    sizes: Sequence[int]
    denominator: int | None
    work: int


class Search:
    """`quickly` and `thoroughly` give a refutation, if one turns up."""

    def __init__(self, equation: Equation, assumptions: Sequence[Equation], within: Fraction | None = None) -> None:
        vocabulary = WaryVocabulary()
        self.claim, *self.assumptions = everything = [Statement(e, vocabulary) for e in (equation, *assumptions)]
        self.boxes = list(dict.fromkeys(box for statement in everything for box in statement.boxes))
        self.spaces = list(dict.fromkeys(t for s in everything for t in s.types if isinstance(t, Space)))
        self.params = sorted({param for s in everything for param in s.params}, key=lambda param: param.serial)
        self.constants = list(dict.fromkeys([ZERO, *(constant for s in everything for constant in s.constants)]))
        self.within, self.random = within, Random(0)
        self.passed: set[int] = set()
        self.largest = 0
        self.is_done = False
        self.gaps: set[tuple[bool, bool]] = set()  # which sides have met an observation of probability 0
        self.obstacle = ""
        self.unconfirmed = 0  # models that seem to break the claim, on which the engines have given no verdict

    def quickly(self) -> Outcome | None:
        small, larger = self._walks([(2, 2), (2, 2)], _WORK), self._walks([(2, 3), (3, 3)], _WORK)
        return self._first([*small, *self._sweeps(8 * _WORK)[:9], *larger])

    def thoroughly(self) -> Outcome | None:
        again = self._walks(_SIZES, 3 * _WORK) if self.assumptions else []
        refutation = self._first([*self._walks(_SIZES, 3 * _WORK), *self._sweeps(20 * _WORK), *again])
        self.is_done = True
        return refutation

    def _walks(self, ranges: Sequence[tuple[int, int]], work: int) -> list[_Round]:
        return [_Round([self.random.randint(*sizes) for _ in self.spaces], None, work) for sizes in ranges]

    def _sweeps(self, work: int) -> list[_Round]:
        """Without assumptions, a walk does as well."""
        boxes = linked([self.claim, *self.assumptions])[0]
        related = [a for a in self.assumptions if not a.boxes.keys().isdisjoint(boxes)]
        varied = {type for statement in (self.claim, *related) for type in statement.types}
        least, *mixed = islice(product(*[(2, 3) if space in varied else (2,) for space in self.spaces]), 256)
        mixed = sorted(self.random.sample(mixed, min(len(mixed), 7)), key=sum)
        rounds = [(least, 2), (least, 4), *((sizes, 2) for sizes in mixed)]
        for size, denominator in ((3, 1), (3, 3), (4, 1), (4, 2), (5, 1), (6, 1)) if mixed else ():
            rounds.append((tuple(size if space in varied else 2 for space in self.spaces), denominator))
        return [_Round(sizes, denominator, work) for sizes, denominator in rounds] if related else []

    def _first(self, rounds: Sequence[_Round]) -> Outcome | None:
        for round in rounds:
            before = len(self.passed)
            try:
                if refutation := self._explore(round):
                    return refutation
            except Declined as reason:
                self.obstacle = self.obstacle or str(reason)
            finally:
                if len(self.passed) > before:
                    self.largest = max([self.largest, *round.sizes])
        return None

    def _world(self, sizes: Sequence[int]) -> World:
        spaces: dict[Type, Type] = {s: Interval(num(0), num(n - 1), True) for s, n in zip(self.spaces, sizes)}
        for _ in range(100):
            values: dict[Symbol, Expr] = {}
            world = World(spaces, values, self.constants, self.random)
            for param in self.params:
                values[param] = some_scalar(world.type(param.type), self.random)
            if all(substitute(param.where, values) is TRUE for param in self.params) and all(
                member(value, world.type(param.type)) is TRUE for param, value in values.items()
            ):
                return world
        raise Declined("No values of the params were found for a model.")

    def _explore(self, round: _Round) -> Outcome | None:
        walk = Walk(Stage(self._world(round.sizes), self.boxes), self.claim, self.assumptions, self.random)
        if (start := walk.start()) is None:
            return None
        walk.stage.work = 0
        for model in backtrack(walk, start, round.denominator) if round.denominator else walk.wander(start):
            tick()
            walk.stage.work += 10
            if model and (refutation := self._judged(walk, model)):
                return refutation
            if walk.stage.work > round.work:
                break
        return None

    def _judged(self, walk: Walk, model: Model) -> Outcome | None:
        try:
            if not self._breaks(walk, model, record=True):
                return None
            model = self._simplified(walk, model)
        except (Declined, TooLarge):
            return self._refutation(model, self._by_engines(model))  # Only the engines can tell.
        self.unconfirmed += 1
        outcome = self._by_engines(model)
        self.unconfirmed -= outcome is None or outcome.verdict != Verdict.UNKNOWN
        return self._refutation(model, outcome)

    def _breaks(self, walk: Walk, model: Model, record: bool = False) -> bool:
        zero, results = fmpq(0), []
        tolerance = fmpq(*self.within.as_integer_ratio()) if self.within else zero
        for left, right in walk.values(model, self.claim):
            if Gap.UNDEFINED in (left, right):
                return True
            if isinstance(left, Gap) or isinstance(right, Gap):
                if Gap.UNCOUNTED not in (left, right):
                    self.gaps.add((isinstance(left, Gap), isinstance(right, Gap)))
            elif any(abs(left.get(values, zero) - right.get(values, zero)) > tolerance for values in left | right):
                return True
            else:
                results.append(left)
        if record and results and not _all_constant(model, self.claim):
            self._record(model)
        return False

    def _record(self, model: Model) -> None:
        tables = [[sorted(map(str, row.items())) for row in model.table(box)] for box in self.claim.boxes]
        self.passed.add(hash(str((tables, list(model.stage.world.params.values())))))

    def _simplified(self, walk: Walk, model: Model) -> Model:
        most = walk.stage.work + 4 * _WORK
        for box, shape in model.stage.shapes.items():
            for row in [None, *range(len(shape.keys))]:
                for table in [plain_table(shape)] if row is None else _simpler(model.table(box), row):
                    if walk.stage.work > most:
                        return model
                    trial = model.having(box, table)
                    if walk.meets(trial, [box]) and (box not in self.claim.boxes or self._breaks(walk, trial)):
                        model = trial
                        break
        return model

    def _by_engines(self, model: Model) -> Outcome | None:
        """The verdict on the claim, if the engines prove every assumption and the model counts."""
        model.stage.work += _ENGINE_WORK
        with suppress(GiryError):
            if all(_decided(model, a.equation).verdict == Verdict.PROVED for a in self.assumptions):
                return _decided(model, self.claim.equation, self.within)
        return None

    def _refutation(self, model: Model, outcome: Outcome | None) -> Outcome | None:
        if outcome is None:
            return None
        if outcome.verdict in (Verdict.PROVED, Verdict.TESTED):
            self._record(model)
        elif outcome.verdict == Verdict.UNKNOWN:
            self.obstacle = self.obstacle or outcome.detail
        else:
            found = CounterModel(declarations(model), model.stage.world.params)
            witness = replace(outcome.witness or Witness(), source="\n".join(found.declarations.values()))
            detail = "This fails in a finite model" + (" of the assumptions." if self.assumptions else ".")
            return Outcome(Verdict.REFUTED, "counter-model", detail, witness, model=found)
        return None

    def summary(self, no_proof: str) -> Outcome:
        """What can be said when no refutation has turned up. `no_proof` is a sentence on why there is no proof."""
        advice = "Write `almost surely`, with the state that makes the observation."
        if self.unconfirmed:
            detail = "It seems to fail in a finite model, but that is not confirmed."
            return Outcome(
                Verdict.UNKNOWN, "counter-model", f"{detail} {self.obstacle or '`--timeout` gives more time.'}"
            )
        if {(True, False), (False, True)} & self.gaps:
            detail = "The sides agreed wherever both are defined, but at an observation of probability 0 only one is."
            return Outcome(Verdict.UNKNOWN, "counter-model", f"{detail} {advice}")
        if not self.passed:
            detail = f"{no_proof} No non-trivial finite model could be tried."
            obstacle = self.obstacle or (
                "Can the assumptions hold together, with every update defined?"
                if self.is_done
                else "`--timeout` gives more time."
            )
            return Outcome(Verdict.UNKNOWN, "none", f"{detail} {obstacle}")
        sizes = f", with up to {self.largest} values in each abstract type" if self.largest else ""
        models = f"{len(self.passed):,} non-trivial finite model{'s' * (len(self.passed) > 1)}"
        detail = f"{no_proof} It holds in {models}{sizes}."
        if self.gaps:
            detail += f" Both sides are undefined at observations of probability 0. {advice}"
        return Outcome(Verdict.TESTED, "counter-model", detail)


def _decided(model: Model, equation: Equation, within: Fraction | None = None) -> Outcome:
    world = model.stage.world
    inputs = fresh_inputs(list(map(world.type, equation.left.dom)))
    left, right = (model.specialised(lower(side, inputs)) for side in (equation.left, equation.right))
    outcome = decide_goal(Comparison(left, right, tuple(map(world.type, equation.cod)), within))
    is_estimate = outcome.verdict == Verdict.REFUTED and outcome.method == "grid"
    return Outcome(Verdict.UNKNOWN, "grid", "It fails on the grid, which proves nothing.") if is_estimate else outcome


def _all_constant(model: Model, claim: Statement) -> bool:
    tables = [model.table(box) for box in claim.boxes]
    return bool(tables) and all(row == table[0] and [*row.values()] in ([], [1]) for table in tables for row in table)


def _simpler(table: Table, index: int) -> Iterator[Table]:
    """The table with one row made a point, or even."""
    row, options = table[index], list[Row]()
    if [*row.values()] not in ([], [1]):
        options = [{values: fmpq(1)} for values in list(row)[:4]]
        options += [{}, {(): fmpq(1, 2)}] if () in row else [dict.fromkeys(row, fmpq(1, len(row)))]
    return ((*table[:index], option, *table[index + 1 :]) for option in options)
