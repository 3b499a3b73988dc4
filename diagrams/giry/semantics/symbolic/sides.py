"""One program's run for all params: where it fails, and which params do not count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from giry.core.errors import Declined, ZeroMass
from giry.core.expr import Expr, Symbol, fold, rebuild, subterms, symbols_in
from giry.core.program import INVERSIONS, Let, Program, Rescale, Sum
from giry.semantics.symbolic.algebra.balls import Point, sign_at
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.points import points
from giry.semantics.symbolic.algebra.ring import Atom
from giry.semantics.symbolic.measure.elimination import projected
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run, Stop


class Failure(NamedTuple):
    stop: Stop
    point: Point


def variables_of(run: Run) -> list[Atom]:
    return [term.factor.atoms[0] for term in run.given.values()]


def symbols_of(*programs: Program) -> list[Symbol]:
    """Their params and inputs, each after those that its type mentions."""
    found = {symbol for program in programs for symbol in (*program.params, *program.input_symbols)}
    return sorted(found, key=lambda symbol: (not symbol.is_param, symbol.serial))


def reached(stop: Stop, run: Run) -> Iterator[Point]:
    """Points that show the stop to have positive probability."""
    weight = stop.weight
    for point in points(stop.facts, [*variables_of(run), *(weight.variables if weight else ())]):
        if weight is None or sign_at(weight, point):
            yield point


@dataclass
class Side:
    """A program's run. `gaps` are the params and inputs at which a rescaling meets a mass of 0."""

    run: Run
    pieces: list[Piece]
    gaps: list[tuple[Facts, Stop]]

    def gap_at(self, facts: Facts) -> Stop | None:
        return next((stop for gap, stop in self.gaps if facts.satisfy(gap.constraints)), None)


def side_of(program: Program, run: Run, cases: Sequence[Facts]) -> Side:
    pieces = flat(run.pieces(program, facts) for facts in cases)
    return Side(run, pieces, [(gap, stop) for stop in run.empty for gap in projected(stop.facts, stop.drawn)])


def require_some_mass(side: Side, cases: Sequence[Facts]) -> None:
    if side.gaps and all(stops := [stop for facts in cases for _, stop in facts.cases(side.gap_at)]) and stops[0]:
        raise ZeroMass(*stops[0].fault)


def hidden_gaps(program: Program, run: Run, cases: Sequence[Facts]) -> list[tuple[Facts, Stop]]:
    """Those of updates that read no draw. They hold even where a weight of 0 or a failure comes first."""
    gaps = []
    for statement in _fixed_updates(program):
        with suppress(Declined):
            gaps += side_of(Program(program.inputs, (statement,)), run.apart(), cases).gaps
    return gaps


def _fixed_updates(program: Program) -> Iterator[Rescale]:
    pending: list[tuple[Program, Sequence[Expr]]] = [(program, program.input_symbols)]
    while pending:
        inner, given = pending.pop()
        known: dict[Expr, Expr] = dict(zip(inner.input_symbols, given))
        for statement in inner.statements:
            args = tuple(fold(arg, rebuild, known) for arg in statement.args)
            certain = subterms(*args, skip=lambda node: node.op in ("if", "case", "and", "or"))
            pending += [(node.data, node.args) for node in certain if node.op == "mass"]
            if isinstance(statement, Let):
                known[statement.symbols[0]] = args[0]
            elif isinstance(statement, Sum) and not statement.chosen:
                pending += [(arm, args) for arm in statement.arms]
            elif isinstance(statement, Rescale) and statement.cause not in (*INVERSIONS, "proportional"):
                drawn = (x for x in symbols_in(*args) if not x.is_param and x not in program.input_symbols)
                yield from [replace(statement, args=args)] * (next(drawn, None) is None)


def _counted_failures(run: Run, sides: Sequence[Side]) -> Iterator[Stop]:
    for stop in run.failures:
        cases = stop.facts.cases(lambda case: any(side.gap_at(case) for side in sides))
        yield from (stop._replace(facts=facts) for facts, is_gap in cases if not is_gap)


def find_failure(run: Run, sides: Sequence[Side] = ()) -> Failure | None:
    """Where a requirement surely fails, at params that count."""
    return next((Failure(stop, point) for stop in _counted_failures(run, sides) for point in reached(stop, run)), None)


def require_no_doubt(run: Run, sides: Sequence[Side] = ()) -> None:
    for stop in _counted_failures(run, sides):
        raise Declined(f"It is neither proved nor refuted that this never happens: {stop.fault.message}")
