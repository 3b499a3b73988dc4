"""Rewritings of programs that every engine wants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from giry.core.builder import Builder
from giry.core.errors import GiryError
from giry.core.expr import Expr, Symbol, eq, fold, if_else, rebuild, subterms, symbols_in
from giry.core.program import Call, Draw, Pin, Program, Statement, Sum, is_channel
from giry.core.ranges import is_discrete, type_of
from giry.core.tables import TableLaw
from giry.core.types import Space, Type
from giry.core.values import leaves, map_leaves


def simplify(program: Program, sealed: bool = True) -> Program:
    """Turn pins into weights where that takes no change of variables, and drop what nobody reads.

    A `sealed` program's inputs are given values. Otherwise they may be draws that a caller has yet to supply.
    """
    return prune(_PinResolver(program, sealed).rewrite(program) if has_pins(program.statements) else program)


def prune(program: Program) -> Program:
    seen = set(subterms(*leaves(program.outputs)))
    kept = []
    for statement in reversed(program.statements):
        if not is_channel(statement) or not seen.isdisjoint(statement.symbols):
            seen.update(list(subterms(*statement.args, skip=seen.__contains__)))
            kept.append(statement)
    return program if len(kept) == len(program.statements) else replace(program, statements=tuple(kept[::-1]))


class Rewriter(Builder):
    """Copies a program statement by statement. Subclasses change `add`, or put replacements in `known`."""

    def __init__(self) -> None:
        super().__init__()
        self.known: dict[Expr, Expr] = {}

    def translate(self, expr: Expr) -> Expr:
        return fold(expr, rebuild, self.known)

    def copy(self, statement: Statement) -> Sequence[Expr]:
        return self.add(statement, tuple(map(self.translate, statement.args)))

    def rewrite(self, program: Program) -> Program:
        for statement in program.statements:
            self.known.update(zip(statement.symbols, self.copy(statement)))
        return self.finish(program.inputs, [map_leaves(self.translate, output) for output in program.outputs])


def has_pins(statements: Sequence[Statement]) -> bool:
    return any(
        isinstance(s, Pin) or (isinstance(s, Sum) and any(has_pins(arm.statements) for arm in s.arms))
        for s in statements
    )


def _is_real(type: Type) -> bool:
    """Abstract types only ever get finite models, so their wires have atoms."""
    return not is_discrete(type) and not isinstance(type, Space)


def _inherits_density(exprs: Sequence[Expr], dense: set[Symbol]) -> bool:
    """A density flows only through real values: a comparison or a `floor` turns it into atoms."""
    return not dense.isdisjoint(subterms(*exprs, skip=lambda node: not _is_real(type_of(node))))


def _draws_reals(statement: Statement) -> bool:
    if isinstance(statement, Sum):
        real = any(_is_real(symbol.type) for symbol in statement.symbols)
        return real and any(any(_dense_outputs(arm, set())) for arm in statement.arms)
    return isinstance(statement, Draw | Call)


def _dense_outputs(program: Program, dense: set[Symbol]) -> tuple[bool, ...]:
    """For each output, whether it might have a density, given the inputs that might."""
    for statement in program.statements:
        if _draws_reals(statement) or _inherits_density(statement.args, dense):
            dense.update(symbol for symbol in statement.symbols if _is_real(symbol.type))
    return tuple(_inherits_density([output], dense) for output in leaves(program.outputs))


class _PinResolver(Rewriter):
    def __init__(self, program: Program, sealed: bool) -> None:
        super().__init__()
        self.seen_at = _direct_pins(program)
        self.dense = set() if sealed else {x for x in (*program.input_symbols, *program.free) if _is_real(x.type)}

    def copy(self, statement: Statement) -> Sequence[Expr]:
        args = tuple(map(self.translate, statement.args))
        at = [self.translate(self.seen_at[symbol]) for symbol in statement.symbols if symbol in self.seen_at]
        if at and isinstance(statement, Draw):
            self.weigh(if_else(statement.law.supports(args, at), statement.law.density_at(args, at), 0))
            return at
        if isinstance(statement, Sum) and (at or has_pins([statement])):
            return self._pin_arms(statement, args, at)
        if isinstance(statement, Pin) and not self._is_dense(args[0]):
            self.weigh(eq(*args))
            return ()
        results = self.add(statement, args)
        if _draws_reals(statement) or any(map(self._is_dense, args)):
            self.dense.update(x for x in results if isinstance(x, Symbol) and _is_real(x.type))
        return results

    def _is_dense(self, expr: Expr) -> bool:
        return _inherits_density([expr], self.dense)

    def _pin_arms(self, statement: Sum, args: tuple[Expr, ...], at: Sequence[Expr]) -> Sequence[Expr]:
        sealed = not any(map(self._is_dense, args))
        seen = tuple(Symbol("y", type_of(value)) for value in at)
        if at:
            _refuse_atoms_beside_densities(statement.arms, [self._is_dense(arg) for arg in args])
        arms = []
        for arm in statement.arms:
            pins = tuple(Pin((output, y), ()) for output, y in zip(leaves(arm.outputs), seen))
            pinned = Program((*arm.inputs, *seen), arm.statements + pins, () if at else arm.outputs)
            arms.append(simplify(pinned, sealed))
        count = len(statement.arm_args)
        symbols = () if at else statement.symbols
        pinned_sum = Sum((), symbols, tuple(arms), statement.chosen, total=False)
        results = self.add(pinned_sum, (*args[:count], *at, *args[count:]))
        self.dense.update(x for x in results if isinstance(x, Symbol) and _is_real(x.type))
        return at or results


def _direct_pins(program: Program) -> Mapping[Symbol, Expr]:
    """The draws and sums all of whose symbols are seen to be something that is known before them."""
    position: dict[Expr, int] = {
        symbol: i for i, statement in enumerate(program.statements) for symbol in statement.symbols
    }
    first: dict[Expr, Expr] = {}
    for statement in program.statements:
        if isinstance(statement, Pin):
            value, at = statement.args
            if all(position.get(symbol, -1) < position.get(value, -1) for symbol in symbols_in(at)):
                first.setdefault(value, at)
    return {
        symbol: first[symbol]
        for statement in program.statements
        if isinstance(statement, Draw | Sum) and all(symbol in first for symbol in statement.symbols)
        # A table stays whole, to be sliced when it is contracted.
        if not (isinstance(statement, Draw) and isinstance(statement.law, TableLaw))
        for symbol in statement.symbols
    }


def _refuse_atoms_beside_densities(arms: Sequence[Program], dense_args: Sequence[bool]) -> None:
    sorts = {_dense_outputs(arm, {x for x, dense in zip(arm.input_symbols, dense_args) if dense}) for arm in arms}
    if len(sorts) > 1:
        raise GiryError("This observes a wire that has both atoms and a density, so the weight of a point is unclear.")
