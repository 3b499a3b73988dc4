"""Running a program on pieces."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from giry.core.errors import Declined
from giry.core.expr import Expr, Symbol, all_of, symbols_in
from giry.core.limits import tick
from giry.core.program import Call, Draw, Fault, Let, Pin, Plate, Program, Require, Rescale, Statement, Sum, Weigh
from giry.core.ranges import is_discrete
from giry.core.types import BIT, Finite, Interval, Refined
from giry.core.values import leaves
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.reading import Reader, constant
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, ring, variable
from giry.semantics.symbolic.algebra.signs import NEG, NON_NEG, NON_ZERO, POS, ZERO, Constraint
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.measure.elimination import Infinite, eliminate_easy, eliminate_hidden, total_weight
from giry.semantics.symbolic.measure.observing import observed, require_no_pinch
from giry.semantics.symbolic.measure.pieces import Piece, flat, merged, moving
from giry.semantics.symbolic.measure.plates import entry, plate_weight
from giry.semantics.symbolic.measure.tails import is_finite

T = TypeVar("T")

# Beyond these, hidden variables go as soon as they can. Until then they wait for the search for a good order.
_FEW_VARIABLES = 6
_FEW_PIECES = 16
_IMPROPER = "This cannot be normalised: its total mass is infinite."

Majorant = Callable[[Term, Facts], Term]
_MAJORANTS: list[Majorant] = [
    lambda weight, facts: Term(weight.factor * weight.factor + 1, weight.log),
    lambda weight, facts: Term(facts.magnitude(weight.factor), weight.log),
]


class Stop(NamedTuple):
    """Where a program has no value. `drawn` are the variables that were random there, and `cause` is a rescaling's."""

    facts: Facts
    fault: Fault
    drawn: tuple[Atom, ...] = ()
    weight: Rat | None = None
    cause: str = ""
    fixed: tuple[tuple[Atom, Rat], ...] = ()


class _Frame(NamedTuple):
    depth: int = 0
    majorant: Majorant | None = None


class Run:
    """`given` holds the params and inputs. With `opaque`, an integral that has no closed form may stay as an atom.

    `failures` gathers where a requirement fails, and `empty` where a rescaling meets a mass of 0. No piece goes on
    from there. A `lazy` run makes no case of its own for a weight that may be 0, and so may stop where nothing arrives.
    """

    def __init__(self, opaque: bool = False, lazy: bool = False) -> None:
        self.opaque, self.lazy = opaque, lazy
        self.given: dict[Symbol, Term] = {}
        self.failures: list[Stop] = []
        self.empty: list[Stop] = []
        self.has_dropped = False  # whether a weight of 0 has been met
        self.has_pinned = False  # whether a function of the draws has been observed by its density
        self._draws = self._signed_weights = 0
        self._around: tuple[Atom, ...] = ()

    def apart(self) -> Run:
        """A run with the same params that keeps its own records."""
        other = Run(self.opaque, self.lazy)
        other.given = self.given
        return other

    def declare(
        self, symbols: Iterable[Expr], within: Sequence[Facts] | None = None, dense: bool = False
    ) -> list[Facts]:
        """The cases that cover all values of these params or inputs."""
        fresh = [symbol for symbol in dict.fromkeys(symbols) if isinstance(symbol, Symbol) and symbol not in self.given]
        pieces = [Piece(facts, Term.of(1)) for facts in ([Facts()] if within is None else within)]
        for symbol in fresh:
            x = variable(symbol.name, _is_integer(symbol), dense and not is_discrete(symbol.type))
            self.given[symbol] = Term.of(x.rat)
            pieces = flat(self._confined(piece, symbol, x, _Frame()) for piece in pieces)
        condition = all_of(dict.fromkeys(symbol.where for symbol in fresh))
        pieces = self._each(pieces, _Frame(), lambda piece, read: [piece] * read.is_true(condition))
        return [piece.facts for piece in pieces]

    def is_generic(self, facts: Facts) -> bool:
        """Whether no equation holds a real param or input to special values."""
        reals = sum(term.mask for symbol, term in self.given.items() if not is_discrete(symbol.type))
        return not any(signs == ZERO and value.mask & reals for value, signs in facts.constraints)

    def pieces(self, program: Program, facts: Facts, args: Sequence[Term] | None = None) -> list[Piece]:
        """The measure, with the leaves of the outputs as values 0, 1, … and with hidden variables still in it.

        Without `args`, the inputs have been declared.
        """
        draws, signed = self._draws, self._signed_weights
        found = self._from_start(program, facts, args, _Frame())
        if self._signed_weights > signed and self._draws > draws + 1:
            self._require_absolute_convergence(program, facts, args)
        self._draws, self._signed_weights = draws, signed
        return found

    def explore(self, program: Program, facts: Facts) -> None:
        """Run it only for the places where it stops."""
        self._from_start(program, facts, None, _Frame())

    def _from_start(self, program: Program, facts: Facts, args: Sequence[Term] | None, frame: _Frame) -> list[Piece]:
        inputs = {(0, symbol): arg for symbol, arg in zip(program.input_symbols, args or ())}
        start = Piece(facts, Term.of(1), values=inputs)
        return self._block(program, start.within([facts]), frame, range(len(leaves(program.outputs))))

    def _require_absolute_convergence(self, program: Program, facts: Facts, args: Sequence[Term] | None) -> None:
        """Integrating one variable after another is right for signed weights only if that of their sizes is finite."""
        for majorant in _MAJORANTS:
            try:
                pieces = self.apart()._from_start(replace(program, outputs=()), facts, args, _Frame(0, majorant))
                if not any(piece.infinite for piece in eliminate_hidden(pieces)):
                    return
            except Declined:
                continue
        raise Declined("An expected value is not shown to converge absolutely.")

    def masses(self, program: Program, args: Sequence[Term], facts: Facts) -> list[Piece]:
        pieces = self.pieces(replace(program, outputs=()) if program.outputs else program, facts, args)
        return eliminate_hidden(pieces, self.opaque)

    def mass(self, program: Program, args: Sequence[Term], facts: Facts) -> Term:
        return finite_total(self.masses(program, args, facts), facts)

    def reader(self, piece: Piece, depth: int = 0) -> Reader:
        def outside(node: Expr, read: Reader) -> Term:
            if isinstance(node, Symbol):
                return piece.values.get((depth, node)) or self.given[node].under(piece.facts)
            if node.op == "lookup":
                return entry(node.data, read.value(node.args[0]), piece.facts)
            if node.data.abstract:
                return _any_mass(node.data, tuple(map(read.term, node.args)), piece.facts)
            return self._inside(piece, partial(self.mass, node.data, list(map(read.term, node.args)), piece.facts))

        return Reader(piece.facts, outside)

    def _inside(self, piece: Piece, work: Callable[[], T]) -> T:
        """Run an inner program, for which the piece's variables are given but still random."""
        around, self._around = self._around, (*self._around, *piece.variables)
        try:
            return work()
        finally:
            self._around = around

    def _stop(self, piece: Piece, fault: Fault, cause: str = "") -> Stop:
        return Stop(piece.facts, fault, (*self._around, *piece.variables), piece.weight.factor, cause, piece.fixed)

    def _each(
        self, pieces: Iterable[Piece], frame: _Frame, work: Callable[[Piece, Reader], list[Piece]]
    ) -> list[Piece]:
        return flat(
            found for piece in pieces for found in piece.cases(lambda case: work(case, self.reader(case, frame.depth)))
        )

    def _block(self, program: Program, pieces: list[Piece], frame: _Frame, results: Iterable[Hashable]) -> list[Piece]:
        """The outputs take the keys in `results`, and the program's own values go."""
        outputs = leaves(program.outputs)
        last_use = {x: i for i, statement in enumerate(program.statements) for x in symbols_in(*statement.args)}
        last_use.update(dict.fromkeys(symbols_in(*outputs), len(program.statements)))

        def keeping(piece: Piece, position: int) -> Piece:
            def is_live(key: Hashable) -> bool:
                return not isinstance(key, tuple) or key[0] != frame.depth or last_use.get(key[1], -1) > position

            return replace(piece, values={key: value for key, value in piece.values.items() if is_live(key)})

        for position, statement in enumerate(program.statements):
            tick()
            pieces = self._step(statement, pieces, frame)
            crowded = len(pieces) > _FEW_PIECES
            pieces = flat(self._tidied(piece, keeping(piece, position), crowded) for piece in pieces)
            pieces = merged(pieces) if len(pieces) > 1 else pieces
        keys = list(results)
        pieces = self._each(pieces, frame, lambda piece, read: [piece.with_values(zip(keys, map(read.term, outputs)))])
        return [keeping(piece, len(program.statements)) for piece in pieces]

    def _tidied(self, before: Piece, piece: Piece, crowded: bool) -> list[Piece]:
        if (crowded or len(piece.variables) > _FEW_VARIABLES) and len(piece.hidden) > len(before.hidden):
            if len(piece.hidden) > 4 * _FEW_VARIABLES:
                eliminate_hidden([piece])
            parts = eliminate_easy(piece)
            if not any(part.infinite for part in parts):
                return parts
        return [piece]

    def _step(self, statement: Statement, pieces: list[Piece], frame: _Frame) -> list[Piece]:
        args, keys = statement.args, [(frame.depth, symbol) for symbol in statement.symbols]
        match statement:
            case Let():
                return self._each(
                    pieces, frame, lambda piece, read: [piece.with_values([(keys[0], read.term(args[0]))])]
                )
            case Draw() | Call():
                return self._draw(statement, pieces, frame)
            case Weigh():
                return self._each(pieces, frame, partial(self._weigh_by, statement, frame))
            case Pin():
                return self._pin(statement, pieces, frame)
            case Require(fault=fault):
                return self._each(pieces, frame, lambda piece, read: self._require(piece, read.is_true(args[0]), fault))
            case Sum():
                return self._sum(statement, pieces, frame)
            case Plate(body=body) if body.abstract:
                raise Declined(f"`{body.abstract.name}` is abstract, so a loop over it has no closed form.")
            case Plate():
                return self._each(pieces, frame, partial(self._plate, statement, frame))
        assert isinstance(statement, Rescale)
        if statement.body.abstract:
            return pieces
        return self._each(pieces, frame, partial(self._rescale, statement))

    def _require(self, piece: Piece, holds: bool, fault: Fault) -> list[Piece]:
        self.failures += [] if holds else [self._stop(piece, fault)]
        return [piece] * holds

    def _weigh_by(self, statement: Weigh, frame: _Frame, piece: Piece, read: Reader) -> list[Piece]:
        require_no_pinch(statement.args[0], piece, read)
        return self._weigh(piece, read.term(statement.args[0]), statement.signed, frame)

    def _weigh(self, piece: Piece, weight: Term, signed: bool = False, frame: _Frame | None = None) -> list[Piece]:
        if signed and piece.facts.signs(weight.factor) & NEG:
            if not frame or not frame.majorant:
                self._signed_weights += any(map(weight.factor.has, piece.variables))
                return [piece.weighted(weight, positive=False)]
            weight = frame.majorant(weight, piece.facts)
        if (
            self.lazy
            and piece.facts.signs(weight.factor) == NON_NEG
            and not any(map(weight.factor.has, piece.variables))
        ):
            return [piece.weighted(weight, positive=False)]
        is_kept = piece.facts.holds(weight.factor, NON_ZERO)
        self.has_dropped |= not is_kept
        return [piece.weighted(weight)] if is_kept else []

    def _confined(self, piece: Piece, symbol: Symbol, x: Atom, frame: _Frame) -> list[Piece]:
        """The part where the variable lies in the symbol's type."""
        type = symbol.type.base if isinstance(symbol.type, Refined) else symbol.type
        if isinstance(type, Finite):
            return flat(piece.where([Constraint(x.rat - constant(value), ZERO)]) for value in type.values)
        if not isinstance(type, Interval):
            return [piece]
        ends = [(type.lo, 1, type.open_lo), (type.hi, -1, type.open_hi)]

        def bounded(case: Piece, read: Reader) -> list[Piece]:
            gaps = [((x.rat - read.value(end)) * side, is_open) for end, side, is_open in ends if end is not None]
            return case.where(Constraint(gap, POS if is_open else NON_NEG) for gap, is_open in gaps)

        return self._each([piece], frame, bounded)

    def _draw(self, statement: Draw | Call, pieces: list[Piece], frame: _Frame) -> list[Piece]:
        for symbol in statement.symbols:
            x = variable(symbol.name, _is_integer(symbol), isinstance(statement, Draw) and not is_discrete(symbol.type))
            self._draws += not isinstance(symbol.type, Finite) and symbol.type != BIT
            drawn = (piece.swapping(None, x).with_values([((frame.depth, symbol), Term.of(x.rat))]) for piece in pieces)
            pieces = flat(self._confined(piece, symbol, x, frame) for piece in drawn)
        if isinstance(statement, Call):
            return pieces
        density = statement.density
        return self._each(pieces, frame, lambda piece, read: self._weigh(piece, read.term(density)))

    def _pin(self, statement: Pin, pieces: list[Piece], frame: _Frame) -> list[Piece]:
        has_density = set()

        def pinned(piece: Piece, read: Reader) -> list[Piece]:
            value, at = map(read.value, statement.args)
            if not moving(piece, value):
                hit = piece.facts.holds(value - at, ZERO)
                has_density.add(False)
                return [piece] * hit
            if not (candidates := moving(piece, value - at)):
                raise Declined("A wire is observed to be something that moves with it.")
            has_density.add(True)
            return observed(piece, candidates, value - at)

        pieces = self._each(pieces, frame, pinned)
        self.has_pinned |= True in has_density
        if len(has_density) > 1:
            raise Declined("This observes a wire that may have both atoms and a density.")
        return pieces

    def _sum(self, statement: Sum, pieces: list[Piece], frame: _Frame) -> list[Piece]:
        inner = frame._replace(depth=frame.depth + 1)
        keys = [(frame.depth, symbol) for symbol in statement.symbols]

        def enter(index: int, piece: Piece, read: Reader) -> list[Piece]:
            if statement.chosen and not piece.facts.holds(read.value(statement.args[-1]) - index, ZERO):
                return []
            inputs = [(inner.depth, symbol) for symbol in statement.arms[index].input_symbols]
            return [piece.with_values(zip(inputs, map(read.term, statement.arm_args)))]

        return flat(
            self._block(arm, self._each(pieces, frame, partial(enter, index)), inner, keys)
            for index, arm in enumerate(statement.arms)
        )

    def _plate(self, statement: Plate, frame: _Frame, piece: Piece, read: Reader) -> list[Piece]:
        weight = self._inside(
            piece, partial(plate_weight, self, statement, list(map(read.term, statement.args)), piece.facts)
        )
        return self._weigh(piece, weight, statement.body.signed, frame)

    def _rescale(self, statement: Rescale, piece: Piece, read: Reader) -> list[Piece]:
        parts = self._inside(
            piece, partial(self.masses, statement.body, list(map(read.term, statement.args)), piece.facts)
        )

        def divided(facts: Facts) -> list[Piece]:
            case = piece.under(facts)
            try:
                mass = finite_total(parts, facts)
            except Infinite as infinite:
                stop = self._stop(case, Fault(_IMPROPER, statement.fault.span), statement.cause)
                self.failures.append(stop._replace(facts=infinite.facts))
                return []
            positive = not statement.body.signed and not self.lazy
            if not mass.factor or not (positive or case.facts.holds(mass.factor, NON_ZERO)):
                records = self.failures if statement.cause == "proportional" else self.empty
                records.append(self._stop(case, statement.fault, statement.cause))
                return []
            return [case.weighted(Term.of(1) / mass, positive or case.facts.surely_positive(mass.factor))]

        return flat(found for _, found in piece.facts.cases(divided))


def finite_total(pieces: Sequence[Piece], facts: Facts) -> Term:
    mass = total_weight(pieces, facts)
    for piece in pieces:
        integrals = [each for each in atoms_of(piece.weight.mask) if each.kind == "integral"]
        if (
            integrals
            and facts.satisfy(piece.facts.constraints)
            and not all(is_finite(each, facts) for each in integrals)
        ):
            raise Infinite(facts)
    return mass


def _any_mass(program: Program, args: tuple[Term, ...], facts: Facts) -> Term:
    """Of the mass of a program with abstract boxes, at most the sign is known."""
    if any(isinstance(statement, Require) for inner in program.walk() for statement in inner.statements):
        raise Declined("It is not proved that the values inside an expected value are all defined.")
    if (key := (program.key, args)) not in ring().notes:
        ring().notes[key] = variable("mass").rat
    if not program.signed and facts.signs(ring().notes[key]) & NEG:
        raise Split([Constraint(ring().notes[key], NON_NEG)])
    return Term.of(facts.reduce(ring().notes[key]))


def _is_integer(symbol: Symbol) -> bool:
    return is_discrete(symbol.type) and not isinstance(symbol.type, Finite)
