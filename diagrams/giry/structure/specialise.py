"""A program at given values of its params, or with its abstract boxes defined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from giry.core.builder import mass
from giry.core.expr import Expr, Symbol, fold, rebuild
from giry.core.membership import substitute_type
from giry.core.program import Call, Plate, Program, Rescale, Signature, Statement, Sum
from giry.core.types import Type
from giry.core.values import Value, leaves, map_leaves, with_leaves
from giry.structure.simplify import Rewriter, simplify


def specialise(
    program: Program,
    values: Mapping[Symbol, Expr],
    boxes: Mapping[Signature, Program] | None = None,
    spaces: Mapping[Type, Type] | None = None,
) -> Program:
    """Put in `values` for params and inputs, programs for abstract boxes and types for abstract types."""
    return _Specialiser(values, boxes or {}, spaces or {}, {}).specialised(program)


class _Specialiser(Rewriter):
    def __init__(
        self,
        values: Mapping[Symbol, Expr],
        boxes: Mapping[Signature, Program],
        spaces: Mapping[Type, Type],
        done: dict[Program, Program],
    ) -> None:
        super().__init__()
        self.known.update(values)  # type: ignore[arg-type]
        self.params = {symbol: value for symbol, value in values.items() if symbol.is_param}
        self.boxes, self.spaces, self.done = boxes, spaces, done

    def rewrite(self, program: Program) -> Program:
        for symbol in program.input_symbols:
            if symbol not in self.known:
                self.known[symbol] = self._retyped(symbol)
        for symbol in program.input_symbols:
            if isinstance(fresh := self.known[symbol], Symbol) and fresh is not symbol:
                fresh.where = self.translate(symbol.where)
        inputs = tuple(map_leaves(self.translate, value) for value in program.inputs)
        return replace(super().rewrite(program), inputs=inputs)

    def specialised(self, program: Program, sealed: bool = True) -> Program:
        """What was seen on the output of an abstract box can now be weighed."""
        return simplify(self.rewrite(program), sealed) if self.boxes else self.rewrite(program)

    def translate(self, expr: Expr) -> Expr:
        def visit(node: Expr, args: Sequence[Expr]) -> Expr:
            return mass(self._inner(node.data), args) if node.op == "mass" else rebuild(node, args)

        return fold(expr, visit, self.known)

    def _retyped(self, symbol: Symbol) -> Symbol:
        type = self.spaces.get(symbol.type) or substitute_type(symbol.type, self.known)
        return symbol if type == symbol.type else Symbol(symbol.name, type)

    def _inner(self, program: Program, sealed: bool = True) -> Program:
        if not program.abstract and not self.spaces and self.params.keys().isdisjoint(program.params):
            return program
        if program not in self.done:
            inner = _Specialiser(self.params, self.boxes, self.spaces, self.done)
            self.done[program] = inner.specialised(program, sealed)
        return self.done[program]

    def copy(self, statement: Statement) -> Sequence[Expr]:
        match statement:
            case Call(signature=signature) if signature in self.boxes:
                box = self.boxes[signature]
                values: Value = with_leaves(box.inputs, map(self.translate, statement.args))
                return leaves(self.inline(box, values))  # type: ignore[arg-type]
            case Sum(arms=arms):
                symbols = tuple(map(self._retyped, statement.symbols))
                statement = replace(statement, symbols=symbols, arms=tuple(self._inner(arm, False) for arm in arms))
            case Plate(body=body) | Rescale(body=body):
                statement = replace(statement, body=self._inner(body))
        return super().copy(statement)
