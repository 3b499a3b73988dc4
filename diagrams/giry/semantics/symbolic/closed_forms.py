"""Evaluating a program to a closed form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from giry.core.errors import Declined, Undefined, ZeroMass
from giry.core.expr import ZERO, Expr, Num, Symbol, all_of, any_of, if_else, total
from giry.core.membership import coordinates
from giry.core.printing import show
from giry.core.program import Draw
from giry.core.ranges import is_discrete, type_of
from giry.core.types import REAL, Interval, Type, show_wires
from giry.core.values import Value, leaves
from giry.semantics.query import Answer, Query
from giry.semantics.symbolic.algebra.balls import as_float, sign_of
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat
from giry.semantics.symbolic.algebra.signs import NON_NEG, Constraint
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.algebra.writing import Writer
from giry.semantics.symbolic.comparing import Comparer, ball_of_sum, residue
from giry.semantics.symbolic.forms import Part, Printer, distinct_names, program_of_parts, wires_of, writable
from giry.semantics.symbolic.measure.densities import Chart
from giry.semantics.symbolic.measure.elimination import eliminate_hidden, projected
from giry.semantics.symbolic.measure.integrals import NoKernel
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run
from giry.semantics.symbolic.moments import are_gaussian, marginals, masses
from giry.semantics.symbolic.recognition import Recogniser
from giry.semantics.symbolic.sides import find_failure, require_no_doubt, require_some_mass, side_of, symbols_of

METHOD = "symbolic"
_ROUNDING = 1e-14
_MOST_BRANCHES = 40
_SHAPE_ONLY = "up to a factor: the true density is this formula, not rescaled to total 1"
_INFINITE = "The total mass is infinite, or not shown to be finite."


class _Branch(NamedTuple):
    cases: list[Facts]
    parts: list[Part]


class Evaluation:
    def __init__(self, query: Query) -> None:
        self.query, self.program = query, query.program
        self.has_numbers = not query.dom and not self.program.params
        draws = (s for inner in self.program.walk() for s in inner.statements if isinstance(s, Draw))
        self.run = Run(opaque=self.has_numbers and all(draw.law.name == "Normal" for draw in draws))
        self.cases = self.run.declare(symbols_of(self.program))
        self.taken: dict[Atom, Expr] = {term.factor.atoms[0]: symbol for symbol, term in self.run.given.items()}
        wires = zip(query.names, self.program.outputs)
        self.names = [name if name and name.isidentifier() else "y" for name, wire in wires for _ in leaves(wire)]
        self.recogniser = Recogniser(self.program, self.names, self.taken)
        self.parts: list[Part] = []
        self.side = side_of(self.program, self.run, self.cases)

    def answer(self) -> Answer:
        if failure := find_failure(self.run, [self.side]):
            raise Undefined(*failure.stop.fault)
        require_no_doubt(self.run, [self.side])
        require_some_mass(self.side, self.cases)
        try:
            return self._closed_form()
        except Declined:
            # A normal distribution that is cut off has exact numbers, but no source.
            pieces = self.side.pieces
            if not (self.run.opaque and are_gaussian(pieces) and any(piece.facts.constraints for piece in pieces)):
                raise
        self.parts = []
        answer = self._numbers(pieces, self._mass(pieces))
        return replace(answer, text=_summary(answer), error_estimate=_ROUNDING)

    def _closed_form(self) -> Answer:
        pieces = eliminate_hidden(self.side.pieces)
        if any(piece.infinite for piece in pieces):
            raise Declined(_INFINITE)
        # The mass is the quickest way to find that there is no closed form.
        mass = self._mass(pieces) if self.has_numbers else []
        text = self._text(pieces)
        answer = self._numbers(pieces, mass) if self.has_numbers else Answer(METHOD, "")
        return replace(answer, text=text, error_estimate=0.0 if self.recogniser.exact else _ROUNDING)

    def _mass(self, pieces: Sequence[Piece]) -> list[Term]:
        if self.side.gaps or (mass := masses(pieces)) is None:
            raise Declined(_INFINITE)
        return mass

    def _numbers(self, pieces: Sequence[Piece], mass: Sequence[Term]) -> Answer:
        query = self.query
        sign = sign_of(lambda: ball_of_sum(mass, {}))
        if sign is None and (gap := residue(mass, [], Facts())) and not gap.factor:
            sign = 0
        if sign is None or (query.cod and (sign <= 0 or self.program.signed)):
            raise Declined("The total mass is not shown to be above 0.")
        log_mass = 0.0 if query.is_channel else as_float(lambda: ball_of_sum(mass, {}).log()) if sign > 0 else None
        if not query.cod:
            return Answer(METHOD, "", value=as_float(lambda: ball_of_sum(mass, {})) if sign else 0.0, log_mass=log_mass)
        wires = marginals(query, pieces, mass, self.parts if self.recogniser.exact else [])
        return Answer(METHOD, "", log_mass=log_mass, wires=wires)

    def _text(self, pieces: list[Piece]) -> str:
        """Families for the outputs themselves, or else for the draws behind them, or else a density."""
        chart, charted = Chart(self.names), None
        with suppress(Declined):
            charted = chart.express(pieces)
        for candidate in ([] if charted is None else [charted]) + [pieces]:
            with suppress(NoKernel):
                return self._as_families(candidate)
        if charted is None or not all(all(chart.place(piece).coordinates) for piece in charted):
            raise Declined("The algebra finds no closed form for this.")
        return self._as_density(charted, chart)

    def _as_families(self, pieces: Sequence[Piece]) -> str:
        regions = [projected(piece.facts, piece.variables) for piece in pieces]

        def describe(facts: Facts) -> list[Part] | None:
            if self.side.gap_at(facts):
                return None
            present = (p for p, own in zip(pieces, regions) if any(facts.satisfy(r.constraints) for r in own))
            return self.recogniser.parts(flat(piece.where(facts.constraints) for piece in present), facts)

        branches: list[_Branch] = []
        pending = list(self.cases)
        while pending:
            # General cases come first, since their forms often hold in the special ones too.
            pending.sort(key=lambda facts: -len(facts.solved))
            facts = pending.pop()
            if home := next((branch for branch in branches if self._holds(branch.parts, facts)), None):
                home.cases.append(facts)
                continue
            try:
                branches += [] if (parts := describe(facts)) is None else [_Branch([facts], parts)]
            except Split as split:
                pending += facts.parts(split.options)
            if len(branches) > _MOST_BRANCHES:
                raise NoKernel("The closed form has too many cases.")
        self.parts = branches[0].parts
        printer = Printer(self.program.inputs, self.query.dom)
        # A bare 0 would have the type of a scalar.
        nothing = [part._replace(weight=ZERO) for branch in branches for part in branch.parts if self.query.cod][:1]
        body = printer.mixture(branches[0].parts or nothing)
        for i, branch in enumerate(branches[1:], 1):
            earlier = [case for other in branches[:i] for case in other.cases]
            condition = any_of(self._condition(case, earlier) for case in branch.cases)
            body = f"if {show(condition)} then {printer.mixture(branch.parts or nothing)} else {body}"
        return printer.finish(body)

    def _holds(self, parts: Sequence[Part], facts: Facts) -> bool:
        with suppress(Declined, ZeroMass):
            form = program_of_parts(parts, self.program)
            return Comparer(self.run, [facts]).compare(self.program, form) is None
        return False

    def _condition(self, facts: Facts, others: Sequence[Facts]) -> Expr:
        """The constraints that do not hold in all of the other cases too."""
        writer = Writer(facts, self.taken)
        return all_of(writer.condition(each) for each in facts.constraints if not all(o.surely(*each) for o in others))

    def _as_density(self, pieces: Sequence[Piece], chart: Chart) -> str:
        places = {chart.place(piece) for piece in pieces}
        if len(places) != 1 or not all(value.lone for value in next(iter(places)).values) or self.program.signed:
            raise Declined("The algebra finds no closed form for this.")
        names = distinct_names(self.names, {str(symbol) for symbol in self.taken.values()})
        symbols = [Symbol(name, REAL) for name in names]
        own = {x: symbol for x, symbol in zip(next(iter(places)).coordinates, symbols) if x}
        # A density is read against the measure of the type that is printed with it.
        declared = leaves(tuple(coordinates(type, "y") for type in self.query.cod))
        if [x.integer for x in own] != [is_discrete(type_of(leaf)) for leaf in declared]:
            raise Declined("The algebra finds no closed form for this.")
        bounds = [
            (x.rat, type) for x, type in zip(own, map(writable, self.query.cod)) if len(own) == len(self.query.cod)
        ]
        typed = [part for case in self.cases for part in case.where(c for pair in bounds for c in _within(*pair))]
        terms = []
        for piece in pieces:
            writer = Writer(piece.facts, {**self.taken, **own})
            inside = [each for each in piece.facts.constraints if not all(o.surely(*each) for o in typed)]
            condition = all_of(map(writer.condition, inside))
            terms.append(if_else(condition, writer.number(piece.weight), ZERO))
            self.recogniser.exact &= writer.exact
        pattern = wires_of(self.program.outputs, symbols)
        header = Printer(self.program.inputs, self.query.dom).header
        head = f"box result({header}) ->" if header else "state result :"
        cod = show_wires([writable(type) for type in self.query.cod])
        body = f"{_pattern(pattern[0] if len(pattern) == 1 else pattern)}: {show(total(terms))}"
        form = f"density {body}" if self.query.is_channel else f"proportional {body}  # {_SHAPE_ONLY}"
        return f"{head} {cod} = {form}"


def _summary(answer: Answer) -> str:
    if not answer.wires:
        return f"≈ {answer.value:.15g}" if answer.value or not answer.log_mass else f"≈ exp({answer.log_mass:.15g})"
    wires = [f"{f'{wire.name}: ' if wire.name else ''}mean {wire.mean}, sd {wire.sd}" for wire in answer.wires]
    return "≈ " + "; ".join([*wires, *[f"log mass {answer.log_mass}"] * bool(answer.log_mass)])


def _within(value: Rat, type: Type) -> Iterator[Constraint]:
    for end, side in ((type.lo, 1), (type.hi, -1)) if isinstance(type, Interval) else ():
        if isinstance(end, Num):
            yield Constraint((value - rat(end.value)) * side, NON_NEG)


def _pattern(value: Value) -> str:
    return f"({', '.join(map(_pattern, value))})" if isinstance(value, tuple) else show(value)
