"""An equation, with what the search for models needs to know of it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from giry.core.boxes import Abstract, Defined, Frame, Loop, Primitive, distinct_boxes
from giry.core.claims import Equation
from giry.core.combinators import single
from giry.core.diagram import Op
from giry.core.expr import Expr, Num, Symbol, subterms
from giry.core.membership import contains, exprs_in
from giry.core.program import Call, Kind, Program, Signature
from giry.core.types import Type, item_types
from giry.structure.lowering import program_of
from giry.structure.vocabulary import Vocabulary


class WaryVocabulary(Vocabulary):
    """Keeps a box that may be undefined, even if nobody reads it."""

    def kind(self, op: Op) -> Kind:
        is_partial = isinstance(op, Frame) or (isinstance(op, Primitive | Defined | Loop) and program_of(op).partial)
        return Kind.WEIGHTED if is_partial else op.kind

    def opens(self, op: Op) -> bool:
        return super().opens(op) and not (isinstance(op, Defined) and not all(map(contains, op.cod, op.body.cod)))


class Statement:
    """`boxes` are its abstract boxes. It is affine in each of the `linear` ones, which no side uses twice."""

    def __init__(self, equation: Equation, vocabulary: Vocabulary) -> None:
        self.equation, self.dom = equation, equation.left.dom
        self.left, self.right = vocabulary.form(equation.left), vocabulary.form(equation.right)
        self.ops = distinct_boxes(equation.left, equation.right)
        self.boxes = dict.fromkeys(
            box for op in self.ops for box in _signatures(op) if box.cod or box.kind == Kind.WEIGHTED
        )
        self.linear = set(self.boxes)
        for side in (self.left, self.right):
            for box, count in Counter(factor.box for factor in side.factors).items():
                if count > 1 or not isinstance(box.op, Abstract):
                    inner = distinct_boxes(single(box.op))
                    self.linear.difference_update(signature for op in inner for signature in _signatures(op))

    @cached_property
    def types(self) -> list[Type]:
        """The types of its wires, and of their entries."""
        wires = [self.dom, *(op.dom + op.cod for op in self.ops), *(box.dom + box.cod for box in self.boxes)]
        found = dict.fromkeys(type for types in wires for type in types)
        pending = list(found)
        for type in pending:
            new = dict.fromkeys(item for item in item_types(type) or () if item not in found)
            found |= new
            pending += new
        return pending

    @cached_property
    def constants(self) -> list[Expr]:
        """The numbers that it mentions. A box must give these, if an observation of one is to be possible."""
        exprs = [expr for op in self.ops if isinstance(op, Primitive) for expr in op.program.exprs()]
        return [node for node in subterms(*exprs) if isinstance(node, Num)]

    @cached_property
    def params(self) -> list[Symbol]:
        in_types = Program((), (), tuple(expr for type in self.types for expr in exprs_in(type)))
        programs = [in_types, *(op.program for op in self.ops if isinstance(op, Primitive))]
        return [param for program in programs for param in program.params]


def _signatures(op: Op) -> list[Signature]:
    if isinstance(op, Abstract):
        return [op.signature]
    return called_in(op.program) if isinstance(op, Primitive) else []


def called_in(program: Program) -> list[Signature]:
    programs = program.walk() if program.abstract else ()
    return list(dict.fromkeys(s.signature for inner in programs for s in inner.statements if isinstance(s, Call)))
