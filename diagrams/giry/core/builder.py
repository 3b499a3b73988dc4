"""Writing programs, with what is plain to see worked out on the way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from giry.core.expr import (
    FALSE,
    ONE,
    TRUE,
    Expr,
    Num,
    Symbol,
    any_of,
    apply,
    case,
    eq,
    fold,
    le,
    negate,
    num,
    product,
    rebuild,
    subterms,
    symbols_in,
    total,
)
from giry.core.laws import Law
from giry.core.limits import tick
from giry.core.program import Draw, Fault, Let, Pin, Program, Require, Statement, Sum, Weigh
from giry.core.ranges import conjuncts, evident, type_of
from giry.core.values import Value, bind, leaves, map_leaves

Requirements = dict[Expr, Fault]


def required(condition: Expr, fault: Fault, value: Value) -> Value:
    """The value where the condition holds, and undefined elsewhere."""
    if not condition.partial and evident(condition):
        return value
    return map_leaves(lambda leaf: apply("require", condition, leaf, data=fault), value)


def split_requirements(expr: Expr) -> tuple[Expr, Requirements]:
    """The expression without its `require` nodes, and the conditions, in order, under which it is defined."""
    done: dict[Expr, tuple[Expr, Requirements]] = {}
    for node in subterms(expr, skip=lambda node: not node.partial):
        parts = [done.get(arg, (arg, {})) for arg in node.args]
        args = [clean for clean, _ in parts]
        needs = dict(parts[0][1])
        if node.op == "require":
            needs.setdefault(args[0], node.data)
        for index, (_, inner) in enumerate(parts[1:], 1):
            for condition, fault in inner.items():
                needs.setdefault(any_of([_skips(node, args[0], index), condition]), fault)
        done[node] = args[1] if node.op == "require" else rebuild(node, args), needs
    return done.get(expr, (expr, {}))


def _skips(node: Expr, first: Expr, index: int) -> Expr:
    """The condition under which an operation does not look at one of its operands."""
    if node.op == "case":
        rows = {key: num(row + 1 != index) for key, row in node.data.items()}
        return case(first, rows, num(index != len(node.args) - 1))
    if node.op == "or" or (node.op == "if" and index == 2):
        return first
    return negate(first) if node.op in ("if", "and") else FALSE


def pure_weight(program: Program, args: Sequence[Expr]) -> Expr | None:
    """The mass as a plain expression, if the program only computes values and weighs by them."""
    if not all(isinstance(statement, Let | Weigh) for statement in program.statements):
        return None
    known: dict[Expr, Expr] = dict(zip(program.input_symbols, args))
    weights = []
    for statement in program.statements:
        value = fold(statement.args[0], rebuild, known)
        if statement.symbols:
            known[statement.symbols[0]] = value
        else:
            weights.append(value)
    return product(weights)


def mass(program: Program, args: Sequence[Expr]) -> Expr:
    """The total mass of a closed program at these values of its input symbols."""
    return pure_weight(program, args) or apply("mass", *args, data=program)


def close(*programs: Program) -> tuple[tuple[Program, ...], tuple[Symbol, ...]]:
    """Make the symbols that these programs leave free into the inputs of all of them."""
    free = {symbol for program in programs for symbol in (*program.free, *program.input_symbols)}
    inputs = tuple(sorted(free, key=lambda symbol: symbol.serial))
    return tuple(Program(inputs, p.statements, tuple(leaves(p.outputs))) for p in programs), inputs


class Builder:
    """Collects statements. Every expression that it is given may hold `require` nodes."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._named: dict[Expr, Symbol] = {}
        self._required: set[Expr] = set()

    def finish(self, inputs: Iterable[Value] = (), outputs: Iterable[Value] = ()) -> Program:
        results = tuple(map_leaves(self.defined, output) for output in outputs)
        return Program(tuple(inputs), tuple(self.statements), results)

    def defined(self, expr: Expr) -> Expr:
        """Require that the expression is defined, and give it without its `require` nodes."""
        if not expr.partial:
            return expr
        clean, needs = split_requirements(expr)
        for condition, fault in needs.items():
            self.require(condition, fault)
        return clean

    def require(self, condition: Expr, fault: Fault) -> None:
        for part in conjuncts(self.defined(condition)):
            if part not in self._required and not evident(part):
                self._required.add(part)
                self.statements.append(Require((part,), (), fault))

    def let(self, expr: Expr, name: str = "v") -> Expr:
        """A symbol for a computed value, so that engines see how little depends on what."""
        expr = self.defined(expr)
        if not expr.args or all(symbol.is_param for symbol in symbols_in(expr)):
            return expr
        if expr not in self._named:
            self._named[expr] = Symbol(name, type_of(expr))
            self.statements.append(Let((expr,), (self._named[expr],)))
        return self._named[expr]

    def draw(self, law: Law, args: Sequence[Expr], names: Sequence[str] = ()) -> tuple[Symbol, ...]:
        clean = tuple(map(self.defined, args))
        symbols = law.fresh_variates(clean, names or [variate.name for variate in law.variates])
        self.statements.append(Draw(clean, symbols, law))
        return symbols

    def weigh(self, weight: Expr, signed: bool = False) -> None:
        weight = self.defined(weight)
        if weight is not ONE:
            self.statements.append(Weigh((weight,), (), signed and not evident(le(0, weight))))

    def pin(self, value: Expr, at: Expr) -> None:
        value, at = self.defined(value), self.defined(at)
        if eq(value, at) is not TRUE:
            self.statements.append(Pin((value, at), ()))

    def sum(self, statement: Sum) -> Sequence[Expr]:
        """Add a sum, or what it comes to if the arm is known or all arms are plain weights."""
        args, arms = statement.arm_args, statement.arms
        if statement.chosen and isinstance(index := statement.args[-1], Num):
            return leaves(self.inline(arms[int(index.value)], args))
        if not statement.symbols and all(weights := [pure_weight(arm, args) for arm in arms]):
            rows: dict[Expr, Expr] = {num(i): weight for i, weight in enumerate(weights) if weight}
            weight = case(statement.args[-1], rows) if statement.chosen else total(rows.values())
            self.weigh(weight, any(arm.signed for arm in arms))
            return ()
        self.statements.append(statement)
        return statement.symbols

    def add(self, statement: Statement, args: tuple[Expr, ...], name: str | None = None) -> Sequence[Expr]:
        """Add a copy of a statement on other arguments, and give what its symbols have become."""
        names = [
            name + symbol.name[len(symbol.name.partition("[")[0]) :] if name else symbol.name
            for symbol in statement.symbols
        ]
        match statement:
            case Let():
                return (self.let(args[0], names[0]),)
            case Draw(law=law):
                return self.draw(law, args, names)
            case Weigh(signed=signed):
                self.weigh(args[0], signed)
            case Pin():
                self.pin(*args)
            case Require(fault=fault):
                self.require(args[0], fault)
            case _:
                symbols = tuple(Symbol(text, symbol.type) for text, symbol in zip(names, statement.symbols))
                copy = replace(statement, args=tuple(map(self.defined, args)), symbols=symbols)
                if isinstance(copy, Sum):
                    return self.sum(copy)
                self.statements.append(copy)
                return symbols
        return ()

    def inline(
        self,
        program: Program,
        values: Sequence[Value],
        outer: Mapping[Any, Expr] | None = None,
        name: str | None = None,
    ) -> tuple[Value, ...]:
        """Run a program on one value for each input. `outer` replaces free symbols, and `name` names the result."""
        tick()
        known = dict(outer) if outer else {}
        for pattern, value in zip(program.inputs, values, strict=True):
            known.update(bind(pattern, value) if isinstance(pattern, tuple) else {pattern: value})
        results = leaves(program.outputs) if name else ()
        for statement in program.statements:
            args = tuple([fold(arg, rebuild, known) for arg in statement.args])
            is_result = bool(statement.symbols) and statement.symbols[0] in results
            known.update(zip(statement.symbols, self.add(statement, args, name if is_result else None)))
        return tuple(map_leaves(lambda leaf: fold(leaf, rebuild, known), output) for output in program.outputs)
