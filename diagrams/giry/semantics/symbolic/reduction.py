"""Integrating out what has a closed form, so that a numerical method has fewer wires to discretise."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from giry.core.builder import Builder
from giry.core.errors import Declined
from giry.core.expr import Expr, Symbol, all_of, if_else, substitute, subterms, symbols_in, total
from giry.core.limits import OutOfTime, seconds_left, time_budget
from giry.core.membership import count_values, exprs_in
from giry.core.program import Draw, Let, Pin, Plate, Program, Require, Rescale, Statement, Sum, Weigh
from giry.core.ranges import type_of
from giry.core.values import leaves
from giry.semantics.symbolic.algebra.ring import Atom, Rat, monomial, new_ring
from giry.semantics.symbolic.algebra.signs import NON_NEG, NON_POS, ZERO
from giry.semantics.symbolic.algebra.writing import Writer
from giry.semantics.symbolic.measure.elimination import eliminate_hidden
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run
from giry.structure.simplify import prune

_SECONDS_EACH = 0.5
_LONGEST_PROGRAM = 2000
_LARGEST_RESULT = 150
_MOST_PIECES = 8


class _FloatWriter(Writer):
    """Floats would lose the digits of a polynomial whose terms cancel, so none is written out."""

    def _forms(self, value: Rat) -> list[Expr]:
        factors = value.factors()[1]
        if len(factors) > 1 or factors[0][1] != 1:
            return [self._factored(value)]
        signs = {self.facts.signs(monomial(powers.items()) * c) | ZERO for c, powers in value.monomials()}
        if max(value.num.degrees()) == 1 or signs in ({NON_NEG}, {NON_POS}):
            return [self._expanded(value)]
        if not (squares := self._completed_square(value)):
            raise Declined("The closed form is not fit for floats.")
        return squares


def _nears_zero_over_zero(piece: Piece) -> bool:
    """Whether the weight is like `(exp(y) - 1) / y`, of which floats keep no digit where y is small."""
    logs = [each for each in piece.weight.log.atoms if each.kind == "log"]
    powers = [(each.args[0], piece.weight.log.partial(each).whole or 0) for each in logs]
    powers += piece.weight.factor.factors()[1]
    divisors = [base for base, power in powers if power < 0]
    inner = [each for base, power in powers if power > 0 for each in base.atoms if each.kind in ("exp", "log")]
    return any(each.has(x) for each in inner for base in divisors for x in base.variables)


def integrate_out(program: Program, share: float = 0.2) -> Program:
    """The same measure with fewer draws, found within this share of the time that is left.

    A draw goes if only weights, plates and pins read it and its integral has a closed form. One that a pin fixes
    becomes a computed value. Inner programs are reduced too.
    """
    with suppress(OutOfTime), time_budget(share * seconds_left()):
        program = replace(program, statements=tuple(map(_with_reduced_insides, program.statements)))
        draws = [s for s in program.statements if isinstance(s, Draw) and count_values(s.symbols[0].type) is None]
        for draw in reversed(draws) if len(program.statements) <= _LONGEST_PROGRAM else ():
            program = _without(program, draw) or program
    return program


def _with_reduced_insides(statement: Statement) -> Statement:
    match statement:
        case Plate(body=body) | Rescale(body=body):
            return replace(statement, body=integrate_out(body, 0.5))
        case Sum(arms=arms):
            return replace(statement, arms=tuple(integrate_out(arm, 0.5) for arm in arms))
    return statement


def _without(program: Program, draw: Draw) -> Program | None:
    statements = program.statements
    start = statements.index(draw)
    group, bound = list[Statement]([draw]), set(draw.symbols)
    for statement in statements[start + 1 :]:
        if not bound.isdisjoint(symbols_in(*statement.args)):
            if not isinstance(statement, Let | Weigh | Plate | Pin | Require):
                break
            group.append(statement)
            bound.update(statement.symbols)
    # Up to a pin the values can be handed on. Otherwise nothing later may read them.
    pins = [i for i, statement in enumerate(group) if isinstance(statement, Pin)]
    for members in (group, *(group[: i + 1] for i in pins[: len(draw.symbols)])):
        inside, end = set(members), statements.index(members[-1])
        own = {symbol for statement in members for symbol in statement.symbols}
        before = [statement for statement in statements[:end] if statement not in inside]
        later = symbols_in(*(arg for s in statements[end + 1 :] for arg in s.args), *leaves(program.outputs))
        exported = [symbol for symbol in later if symbol in own]
        # A requirement in between may rely on a weight of 0 that would now come after it.
        guarded = any(isinstance(s, Require | Rescale) for s in before[start:])
        if (pins or not exported) and (replacement := _integrated(program, members, exported, guarded)) is not None:
            return prune(replace(program, statements=(*before, *replacement, *statements[end + 1 :])))
    return None


def _integrated(
    program: Program, group: Sequence[Statement], exported: Sequence[Symbol], guarded: bool
) -> list[Statement] | None:
    # An entry of a column is just a number here, unless the group itself picks the row.
    own = {symbol for statement in group for symbol in statement.symbols}
    lookups = (node for node in subterms(*(arg for s in group for arg in s.args)) if node.op == "lookup")
    entries = {node: Symbol(node.data.name, type_of(node)) for node in lookups if own.isdisjoint(symbols_in(node))}
    statements = tuple(replace(s, args=tuple(substitute(arg, entries) for arg in s.args)) for s in group)
    if any(node.op == "lookup" for node in subterms(*(e for symbol in own for e in exprs_in(symbol.type)))):
        return None
    inner = Program((), statements, tuple(exported))
    readable = {*inner.free, *inner.params}
    outside = set(readable)
    pending = list(outside)
    while pending:
        symbol = pending.pop()
        pending += (fresh := [s for s in symbols_in(symbol.where, *exprs_in(symbol.type)) if s not in outside])
        outside.update(fresh)
    drawn = {symbol for s in program.statements if isinstance(s, Draw) for symbol in s.symbols}
    with suppress(Declined, OutOfTime), time_budget(_SECONDS_EACH), new_ring():
        run = Run()
        cases = run.declare([])
        for symbol in sorted(outside, key=lambda symbol: symbol.serial):
            cases = run.declare([symbol], cases, dense=symbol in drawn)
        pieces = eliminate_hidden(flat(run.pieces(inner, facts) for facts in cases))
        if run.failures or run.empty or any(piece.infinite or piece.variables for piece in pieces):
            return None
        if not 0 < len(pieces) <= (1 if exported else _MOST_PIECES):
            return None
        if any(map(_nears_zero_over_zero, pieces)):
            return None
        names: dict[Atom, Expr] = {term.factor.atoms[0]: symbol for symbol, term in run.given.items()}
        terms, values = [], []
        for piece in pieces:
            writer = _FloatWriter(piece.facts, names)
            limits = [each for each in piece.facts.constraints if not all(case.surely(*each) for case in cases)]
            if guarded and limits:
                return None
            terms.append(if_else(all_of(map(writer.condition, limits)), writer.term(piece.weight), 0))
            values = [writer.number(piece.values[i]) for i in range(len(exported))]
        read = symbols_in(weight := total(terms), *values)
        if len(list(subterms(weight))) <= _LARGEST_RESULT and readable.issuperset(read):
            builder = Builder()
            back = {symbol: node for node, symbol in entries.items()}
            values = [substitute(value, back) for value in values]
            builder.weigh(substitute(weight, back), inner.signed or not all(piece.positive for piece in pieces))
            return [*builder.statements, *(Let((value,), (symbol,)) for value, symbol in zip(values, exported))]
    return None
