"""What the axioms take for granted: that every value is defined, and every box is what it is declared to be."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace

from giry.check.goals import Definedness
from giry.check.methods import decide_goal
from giry.check.verdicts import Outcome, Verdict
from giry.core.boxes import Abstract, Defined, Primitive, distinct_boxes
from giry.core.claims import Equation
from giry.core.diagram import Op, Wire
from giry.core.expr import ZERO, Expr, Symbol, fold, le, lift, rebuild, symbols_in, total
from giry.core.program import Call, Let, Pin, Program, Require, Rescale, Statement, Sum, Weigh, is_channel
from giry.core.types import NON_NEG, PROB
from giry.core.values import leaves
from giry.structure.lowering import lower, program_of
from giry.structure.simplify import prune


def has_obligations(program: Program) -> bool:
    """Whether the program could be ill-typed or improper somewhere."""
    return any(_is_obligation(statement) for inner in program.walk() for statement in inner.statements)


def _is_obligation(statement: Statement) -> bool:
    return isinstance(statement, Require) or (isinstance(statement, Rescale) and statement.cause == "proportional")


def may_be_undefined(equation: Equation, unproved: Container[Op]) -> bool:
    boxes = [box for box in distinct_boxes(equation.left, equation.right) if not isinstance(box, Wire)]
    return any(box in unproved or program_of(box).partial for box in boxes)


def if_well_defined(proof: Outcome, equation: Equation, unproved: Container[Op]) -> Outcome:
    """The proof, if its sides are defined. Otherwise what is known instead."""
    sides = (equation.left, equation.right)
    every_box = distinct_boxes(*sides)
    if doubtful := [box.label for box in every_box if box in unproved]:
        detail = f"This follows from the axioms if `{doubtful[0]}` has total 1, which is not proved."
        return replace(proof, verdict=Verdict.TESTED, detail=detail)
    for side in sides if any(map(_may_require, every_box)) else ():
        boxes = [box for box in distinct_boxes(side, opened=False) if not isinstance(box, Abstract | Wire)]
        if any(has_obligations(program_of(box)) for box in boxes) and has_obligations(program := lower(side)):
            defined = decide_goal(Definedness(_for_any_boxes(program) if program.abstract else program))
            if defined.verdict == Verdict.REFUTED and not equation.left.abstract and not equation.right.abstract:
                return defined
            if defined.verdict != Verdict.PROVED:
                detail = "The sides are equal wherever they are defined, but it is not proved that they always are."
                return Outcome(Verdict.UNKNOWN, proof.method, detail)
    return proof


def _may_require(box: Op) -> bool:
    return isinstance(box, Primitive) or (isinstance(box, Defined) and box.body.cod != box.cod)


def _for_any_boxes(program: Program) -> Program:
    """A program such that, if it is defined, so is this one whatever its abstract boxes give: those are its inputs."""
    free: list[Symbol] = []
    kept: list[Statement] = []
    for statement in program.statements:
        match statement:
            case Require(args=[Expr(op="le", args=[bound, Expr(op="mass") as mass])]) if bound is ZERO:
                weight = _weight_of_a_run(mass.data, mass.args, free)
                kept.append(replace(statement, args=(le(0, weight or mass),)))
            case _ if _is_left_out(statement):
                free += statement.symbols
            case _:
                kept.append(statement)
    rest = prune(Program((), tuple(kept)))
    read = set(symbols_in(*rest.exprs()))
    inputs = [value for value in (*program.inputs, *free) if not read.isdisjoint(symbols_in(*leaves(value)))]
    return replace(rest, inputs=tuple(inputs))


def _is_left_out(statement: Statement) -> bool:
    """Whether it is abstract, and has no obligation that does not come again. A `Rescale` precedes its own body."""
    inner = statement.programs()
    if not isinstance(statement, Call) and not any(program.abstract for program in inner):
        return False
    return not _is_obligation(statement) if isinstance(statement, Rescale) else not any(map(has_obligations, inner))


def _weight_of_a_run(program: Program, args: Sequence[Expr], free: list[Symbol]) -> Expr | None:
    """With a new free symbol for each abstract result and predicate. If this is never negative, nor is the mass."""
    known, weight = dict[Expr, Expr](zip(program.input_symbols, args)), lift(1)
    for statement in program.statements:
        values = [fold(arg, rebuild, known) for arg in statement.args]
        match statement:
            case Let(symbols=[symbol]):
                known[symbol] = values[0]
            case Weigh():
                weight *= values[0]
            case Sum(arms=arms, symbols=(), chosen=False) if all(
                parts := [_weight_of_a_run(arm, values, free) for arm in arms]
            ):
                weight *= total(filter(None, parts))
            case Call() | Pin() | Rescale() | Sum() if not any(inner.signed for inner in statement.programs()):
                free += (results := [Symbol(symbol.name, symbol.type) for symbol in statement.symbols])
                known.update(zip(statement.symbols, results))
                if not is_channel(statement):
                    free.append(Symbol("weight", PROB if isinstance(statement, Call) else NON_NEG))
                    weight *= free[-1]
            case _:
                return None
    return weight
