"""What the axioms take for granted: that every value is defined, and every box is what it is declared to be."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from giry.check.goals import Definedness
from giry.check.methods import decide_goal
from giry.check.verdicts import Outcome, Verdict
from giry.core.boxes import Abstract, distinct_boxes
from giry.core.claims import Equation
from giry.core.diagram import Op, Wire
from giry.core.expr import symbols_in
from giry.core.program import Call, Program, Require, Rescale, Statement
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
    if doubtful := [box.label for box in distinct_boxes(*sides) if box in unproved]:
        detail = f"This follows from the axioms if `{doubtful[0]}` has total 1, which is not proved."
        return replace(proof, verdict=Verdict.TESTED, detail=detail)
    for side in sides:
        boxes = [box for box in distinct_boxes(side, opened=False) if not isinstance(box, Abstract | Wire)]
        if any(has_obligations(program_of(box)) for box in boxes) and has_obligations(program := lower(side)):
            defined = decide_goal(Definedness(_for_any_boxes(program) if program.abstract else program))
            if defined.verdict == Verdict.REFUTED and not equation.left.abstract and not equation.right.abstract:
                return defined
            if defined.verdict != Verdict.PROVED:
                detail = "The sides are equal wherever they are defined, but it is not proved that they always are."
                return Outcome(Verdict.UNKNOWN, proof.method, detail)
    return proof


def _for_any_boxes(program: Program) -> Program:
    """A program that is defined only if this one is, whatever its abstract boxes give: their results are inputs."""
    kept = [s for s in program.statements if not isinstance(s, Call) and not _only_weighs(s)]
    rest = prune(Program((), tuple(kept)))
    read = set(symbols_in(*rest.exprs()))
    inputs = [value for value in program.inputs if not read.isdisjoint(symbols_in(*leaves(value)))]
    results = [x for s in program.statements if isinstance(s, Call) for x in s.symbols if x in read]
    return replace(rest, inputs=(*inputs, *results))


def _only_weighs(statement: Statement) -> bool:
    inner = statement.programs()
    is_abstract = any(program.abstract for program in inner)
    return (
        is_abstract and not statement.symbols and not _is_obligation(statement) and not any(map(has_obligations, inner))
    )
