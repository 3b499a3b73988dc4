"""From a program to integrands: one for each way through its mixtures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product as combinations
from typing import NamedTuple

from giry.core.errors import Declined, GiryError
from giry.core.expr import (
    ONE,
    ZERO,
    Expr,
    Num,
    Symbol,
    apply,
    case,
    eq,
    exp,
    fold,
    lt,
    num,
    product,
    rebuild,
    substitute,
    total,
)
from giry.core.laws import Law
from giry.core.limits import tick
from giry.core.membership import count_values, list_values
from giry.core.program import Draw, Fault, Let, Pin, Plate, Program, Rescale, Statement, Sum
from giry.core.ranges import evident, is_discrete, type_of
from giry.core.types import Interval
from giry.core.values import leaves
from giry.semantics.grid.edges import edges_of, missed_at, refusal_at
from giry.semantics.grid.integrals import Integral
from giry.semantics.grid.integrands import Integrand, Wire
from giry.semantics.grid.operations import number
from giry.semantics.grid.pins import pinned
from giry.semantics.grid.roots import derivative, solve
from giry.semantics.grid.terms import free, log_terms, logarithm
from giry.structure.simplify import Rewriter, simplify

_FEW_BRANCHES = 16
_MOST_BRANCHES = 1024
_WRITTEN_OUT = 32  # an inner sum with so few terms becomes an expression
_WIDEST_VALUE = 2


class Obligation(NamedTuple):
    """A condition that must hold wherever it is reached. With a `cause`, it is a mass that must not be 0."""

    condition: Expr
    fault: Fault
    cause: str | None
    path: _Path
    lengths: tuple[int, int, int]

    @property
    def wires(self) -> list[Wire]:
        return [*self.path.outer_wires(), *self.path.wires[: self.lengths[0]]]

    def reached(self) -> list[Integrand]:
        """What comes before it, with the condition as the output."""
        path, (_, weights, pins) = self.path, self.lengths
        earlier = (*path.outer_weights(), *path.weights[:weights])
        seen = [*path.outer_pins(), *path.pins[:pins]]
        return _resolved(Integrand(tuple(self.wires), earlier, (self.condition,)), seen)


@dataclass
class Flattened:
    """The program's measure is the sum of those of the branches."""

    branches: list[Integrand] = field(default_factory=list)
    obligations: list[Obligation] = field(default_factory=list)


def flatten(program: Program) -> Flattened:
    """The inputs and params stay free."""
    result = Flattened()
    result.branches = _branches(program, program.input_symbols, result.obligations, None)
    return result


def _branches(
    program: Program, args: Sequence[Expr], obligations: list[Obligation], outer: Obligation | None
) -> list[Integrand]:
    branches: list[Integrand] = []
    pending: list[tuple[int, ...]] = [()]
    while pending:
        tick()
        path = _Path(pending.pop(), obligations, outer)
        outputs = path.run(program, args)
        pending += path.alternatives
        integrand = Integrand(tuple(path.wires), tuple(path.weights), tuple(outputs), product(path.signed))
        branches += [] if ZERO in path.weights else _resolved(integrand, path.pins)
        if len(branches) + len(pending) > _MOST_BRANCHES:
            raise Declined(f"This has too many mixtures of unlike parts: more than {_MOST_BRANCHES:,} combinations.")
    if len({branch.dense for branch in branches}) > 1:
        branches = _without_missed_atoms(branches)
    return branches


def _resolved(integrand: Integrand, pins: Sequence[tuple[Expr, Expr]]) -> list[Integrand]:
    parts = [replace(integrand, outputs=(*(expr for pin in pins for expr in pin), *integrand.outputs))]
    for _ in pins:
        tick()
        parts = [
            piece
            for part in parts
            for piece in _observed(replace(part, outputs=(part.outputs[0], *part.outputs[2:])), part.outputs[1])
        ]
        if len(parts) > _MOST_BRANCHES:
            raise Declined("The observed functions of wires have too many inverses.")
    return parts


def _observed(integrand: Integrand, at: Expr) -> list[Integrand]:
    if isinstance(at, Num) and (edge := number(at)) in edges_of(integrand) and missed_at(integrand, edge) > -math.inf:
        raise refusal_at(edge)
    return pinned(integrand, at)


def _without_missed_atoms(branches: Sequence[Integrand]) -> list[Integrand]:
    kept = [branch for branch in branches if ZERO not in branch.weights]
    if len({branch.dense for branch in kept}) > 1:
        raise GiryError("This observes a wire that has both atoms and a density, so the weight of a point is unclear.")
    return kept


class _Path(Rewriter):
    """One run through a program. At each mixture it takes the next of `choices`, or else the first arm."""

    def __init__(self, choices: Sequence[int], obligations: list[Obligation], outer: Obligation | None) -> None:
        super().__init__()
        self.choices, self.obligations, self.outer = list(choices), obligations, outer
        self.taken: list[int] = []
        self.ways = 1
        self.chained = False
        self.noise: Expr | None = None  # the last statement's draw, if only one other reads it
        self.alternatives: list[tuple[int, ...]] = []
        self.wires: list[Wire] = []
        self.weights: list[Expr] = []
        self.signed: list[Expr] = []
        self.pins: list[tuple[Expr, Expr]] = []

    def outer_wires(self) -> list[Wire]:
        return self.outer.wires if self.outer else []

    def outer_weights(self) -> list[Expr]:
        outer = self.outer
        return [*outer.path.outer_weights(), *outer.path.weights[: outer.lengths[1]]] if outer else []

    def outer_pins(self) -> list[tuple[Expr, Expr]]:
        outer = self.outer
        return [*outer.path.outer_pins(), *outer.path.pins[: outer.lengths[2]]] if outer else []

    def run(self, program: Program, args: Sequence[Expr]) -> list[Expr]:
        known: dict[Expr, Expr] = dict(zip(program.input_symbols, args))

        def visit(node: Expr, operands: Sequence[Expr]) -> Expr:
            return self.mass(node.data, operands) if node.op == "mass" else _decided(rebuild(node, operands))

        def translate(expr: Expr) -> Expr:
            return fold(expr, visit, known)

        readers = Counter(x for s in program.statements for x in frozenset().union(*map(free, s.args)))
        readers.update(x for leaf in leaves(program.outputs) for x in free(leaf))
        weighed = (s.args for s in program.statements if not isinstance(s, Let))
        self.chained = sum(isinstance(s, Let) for s in program.statements) > 2 and any(
            any(map(free, args)) for args in weighed
        )
        for statement in program.statements:
            tick()
            results = self.add(statement, tuple(map(translate, statement.args)))
            known.update(zip(statement.symbols, results))
            lone = isinstance(statement, Draw) and len(results) == 1 and readers[statement.symbols[0]] == 1
            self.noise = results[0] if lone else None
        return [translate(leaf) for leaf in leaves(program.outputs)]

    def here(self, condition: Expr = ONE, fault: Fault | None = None, cause: str | None = None) -> Obligation:
        return Obligation(
            condition, fault or Fault(""), cause, self, (len(self.wires), len(self.weights), len(self.pins))
        )

    def let(self, expr: Expr, name: str = "v") -> Expr:
        """Values are written out, unless a wire of their own keeps a long computation on finite wires narrow."""
        type, symbols = type_of(expr), free(expr)
        wire = Wire.of(Symbol(name, type))
        if len(symbols) > 1 and self.chained and (moved := self._in_place_of_noise(expr, wire)):
            return moved
        if len(symbols) <= _WIDEST_VALUE or not wire.is_listed or not all(is_discrete(x.type) for x in symbols):
            return expr
        self.wires.append(wire)
        self.weigh(eq(wire.symbol, expr))
        return wire.symbol

    def _in_place_of_noise(self, value: Expr, wire: Wire) -> Expr | None:
        """In `x = f(x) + e`, let the new x be the wire that e was, so that a chain stays a chain."""
        noise = self.wires[-1] if self.wires else wire
        if noise.symbol is not self.noise or noise.is_listed or noise.is_real != wire.is_real:
            return None
        slope, roots = derivative(value, noise.symbol), solve(value, wire.symbol, noise.symbol)
        if slope is None or not roots or len(roots) > 1 or noise.symbol in free(slope):
            return None
        if not (evident(lt(0, slope)) if wire.is_real else slope is ONE):
            return None
        self.wires[-1], density = wire, self.weights.pop()
        self.weigh(substitute(noise.holds(noise.symbol) * density, {noise.symbol: roots[0].value}) / slope)
        return wire.symbol

    def draw(self, law: Law, args: Sequence[Expr], names: Sequence[str] = ()) -> tuple[Symbol, ...]:
        symbols = law.fresh_variates(args, names)
        self.wires += map(Wire.of, symbols)
        self.weigh(law.density_at(args, symbols))
        return symbols

    def weigh(self, weight: Expr, signed: bool = False) -> None:
        if weight is not ONE:
            (self.signed if signed else self.weights).append(weight)

    def pin(self, value: Expr, at: Expr) -> None:
        self.pins.append((value, at))

    def require(self, condition: Expr, fault: Fault) -> None:
        if not evident(condition) and len(self.taken) >= len(self.choices):
            self.obligations.append(self.here(condition, fault))

    def add(self, statement: Statement, args: tuple[Expr, ...], name: str | None = None) -> Sequence[Expr]:
        match statement:
            case Sum():
                return self._mixture(statement, args)
            case Plate(body=body, count=count):
                row = Symbol("row", Interval(ZERO, num(count - 1), integer=True))
                weight = self.mass(body, (*args, row), row)
                self.weigh(exp(total(log_terms(weight, row))))
                if body.signed:
                    negatives = apply("rows", apply("times", ONE, apply("lt", weight, ZERO)), data=row)
                    self.weigh((-ONE) ** negatives, signed=True)
            case Rescale(body=body, cause=cause, fault=fault):
                divisor = self.mass(body, args, checked=False)
                self.obligations.append(self.here(divisor, fault, cause))
                self.weigh(1 / divisor, body.signed)
            case _:
                return super().add(statement, args, name)
        return ()

    def mass(self, program: Program, args: Sequence[Expr], row: Symbol | None = None, checked: bool = True) -> Expr:
        """The mass of an inner program. For its obligations, a plate's row is one more wire."""
        place = self.here()
        if row is not None:
            rows = _Path((), [], place)
            rows.wires.append(Wire.of(row))
            place = rows.here()
        branches = _branches(replace(program, outputs=()), args, self.obligations if checked else [], place)
        parts = [part for branch in branches for part in _written_out(branch)]
        if program.signed or len(parts) < 2:
            return total(parts)
        return exp(apply("logsum", *map(logarithm, parts)))

    def _mixture(self, statement: Sum, args: tuple[Expr, ...]) -> Sequence[Expr]:
        arms, inputs = statement.arms, args[: len(statement.arm_args)]
        if statement.chosen and isinstance(args[-1], Num):
            return self.run(arms[int(args[-1].value)], inputs)
        small = all(Wire.of(symbol).is_listed for symbol in statement.symbols)
        if small or (self.ways * len(arms) > _FEW_BRANCHES and _has_density(statement)):
            symbols = tuple(Symbol(symbol.name, symbol.type) for symbol in statement.symbols)
            self.wires += map(Wire.of, symbols)
            masses = [
                self._arm_at(arm, inputs, symbols, i, args[-1] if statement.chosen else None)
                for i, arm in enumerate(arms)
            ]
            signed = any(arm.signed for arm in arms)
            if statement.chosen:
                self.weigh(case(args[-1], {num(i): value for i, value in enumerate(masses)}), signed)
            else:
                self.weigh(total(masses) if signed else exp(apply("logsum", *map(logarithm, masses))), signed)
            return symbols
        if len(self.taken) == len(self.choices):
            self.alternatives += [(*self.taken, other) for other in range(len(arms) - 1, 0, -1)]
            self.choices.append(0)
        self.taken.append(choice := self.choices[len(self.taken)])
        self.ways *= len(arms)
        if statement.chosen:
            self.weigh(eq(args[-1], choice))
        return self.run(arms[choice], inputs)

    def _arm_at(
        self, arm: Program, inputs: Sequence[Expr], values: Sequence[Symbol], index: int, chosen: Expr | None
    ) -> Expr:
        """An arm's density at these values of its outputs."""
        seen = tuple(Symbol(value.name, value.type) for value in values)
        pins = tuple(Pin((output, y), ()) for output, y in zip(leaves(arm.outputs), seen))
        guard = _Path((), self.obligations, self.here())
        guard.weigh(ONE if chosen is None else eq(chosen, index))
        return guard.mass(simplify(Program((*arm.input_symbols, *seen), arm.statements + pins)), (*inputs, *values))


def _decided(node: Expr) -> Expr:
    """Types settle `sigmoid(x) < 1` where floats would round it the wrong way."""
    if node.op not in ("lt", "le"):
        return node
    opposite = apply("le" if node.op == "lt" else "lt", *node.args[::-1])
    return ONE if evident(node) else ZERO if evident(opposite) else node


def _has_density(statement: Sum) -> bool:
    """Whether each real output is a fresh draw in every arm."""
    reals = [i for i, symbol in enumerate(statement.symbols) if not is_discrete(symbol.type)]
    for arm in statement.arms:
        drawn = {x for s in arm.statements if isinstance(s, Draw) for x in s.symbols if not is_discrete(x.type)}
        if len(drawn.intersection(leaves(arm.outputs)[i] for i in reals)) < len(reals):
            return False
    return True


def _written_out(integrand: Integrand) -> list[Expr]:
    """Terms that add up to the integrand's mass."""
    symbols = [wire.symbol for wire in integrand.wires]
    if math.prod(count_values(symbol.type) or math.inf for symbol in symbols) > _WRITTEN_OUT:
        return [sign * Integral(part).as_expression() for sign, part in integrand.by_sign()]
    weight = product([*integrand.weights, integrand.signed])
    choices = combinations(*(leaves(tuple(list_values(symbol.type) or ())) for symbol in symbols))
    return [term for values in choices if (term := substitute(weight, dict(zip(symbols, values)))) is not ZERO]
