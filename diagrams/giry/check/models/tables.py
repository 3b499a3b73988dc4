"""Small exact tables that stand for abstract boxes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import prod
from random import Random

from flint import fmpq

from giry.core import combinators as make
from giry.core.boxes import point, weighing
from giry.core.builder import Builder
from giry.core.diagram import Diagram
from giry.core.errors import Declined
from giry.core.expr import FALSE, TRUE, Expr, Symbol, case, le, num, symbols_in, total
from giry.core.membership import coordinates, count_values, list_values, member, substitute_type
from giry.core.program import Kind, Program, Signature
from giry.core.types import Interval, Product, Refined, Type
from giry.core.values import Value, leaves, substitute_value
from giry.semantics.finite.numbers import to_fraction
from giry.structure.lowering import fresh_inputs, run, unknown
from giry.structure.mixtures import mixture, switch

Values = tuple[Value, ...]
Row = dict[Values, fmpq]
"""The weights, other than 0, of a box's outputs at one input."""

Table = tuple[Row, ...]

_CELLS = 20_000
_LISTED = 64  # A table treats a type with more values as it does the reals.
_NUMBERS = [num(Fraction(text)) for text in ["0", "1", "2", "-1", "3", "1/2", "1/3", "1/4", "5", "10", "-3"]]


def some_values(type: Type, random: Random, count: int = 3) -> list[Value]:
    """All values of a small type, or a few of a large one."""
    if (listed := list_values(type, _LISTED)) is not None:
        return listed
    pattern, found = coordinates(type, "x"), dict[Value, None]()
    for _ in range(200):
        chosen: dict[Expr, Expr] = {}
        for symbol in symbols_in(*leaves(pattern)):
            chosen[symbol] = some_scalar(substitute_type(symbol.type, chosen), random)
        if member(value := substitute_value(pattern, chosen), type) is TRUE:
            found[value] = None
        if len(found) == count:
            break
    return list(found)


def some_scalar(type: Type, random: Random) -> Expr:
    """A simple value, which lies in the type if such a one does."""
    ends = [end for end in (type.lo, type.hi) if end] if isinstance(type, Interval) else []
    pool = leaves(tuple(list_values(type) or ())) if not ends else [*_NUMBERS, *ends, total(ends) / 2, ends[0] + 1]
    pool = pool or list(_NUMBERS)
    return random.choice([value for value in pool if member(value, type) is TRUE] or pool)


@dataclass(eq=False)
class World:
    """Types for the abstract types, and values for the params."""

    spaces: Mapping[Type, Type]
    params: Mapping[Symbol, Expr]
    constants: Sequence[Expr]
    random: Random
    _values: dict[Type, list[Value]] = field(default_factory=dict)

    def type(self, type: Type) -> Type:
        if isinstance(type, Product):
            return Product(tuple(map(self.type, type.items)))
        if isinstance(type, Refined):
            type = replace(type, base=self.type(type.base))
        return self.spaces.get(type) or substitute_type(type, self.params)

    def values(self, type: Type) -> list[Value]:
        if type not in self._values:
            own = self.type(type)
            mentioned = [value for value in self.constants[:_LISTED] if member(value, own) is TRUE]
            mentioned = self.random.sample(mentioned, min(len(mentioned), 3))
            self._values[type] = list(dict.fromkeys([*some_values(own, self.random), *mentioned]))
        if not self._values[type]:
            raise Declined(f"No value of the type `{type}` was found for a model.")
        return self._values[type]


class Shape:
    """The rows and columns of a box's table.

    A row is chosen by one key for each scalar among the inputs: its value if there are few, and otherwise whether it
    is at most a threshold. So a table is a box on the whole of its types, even if these are infinite.
    """

    def __init__(self, signature: Signature, world: World) -> None:
        self.signature, self.kind = signature, signature.kind
        self.dom, self.cod = tuple(map(world.type, signature.dom)), tuple(map(world.type, signature.cod))
        types = [symbol.type for symbol in symbols_in(*leaves(tuple(map(unknown, self.dom))))]
        self.thresholds = [None if (count_values(t) or _LISTED + 1) <= _LISTED else _least(world, t) for t in types]
        self.options: list[list[Value]] = [
            [TRUE, FALSE] if cut else world.values(t) for t, cut in zip(types, self.thresholds)
        ]
        self.outputs = [world.values(type) for type in signature.cod]
        if prod(map(len, (*self.options, *self.outputs))) > _CELLS:
            raise Declined(f"`{signature.name}` has too many wires for a table.")
        self.keys: list[Values] = list(product(*self.options))
        self.columns: list[Values] = list(product(*self.outputs))
        self._rows: dict[Values, int] = {}
        self._programs: dict[Hashable, Program] = {}

    def key(self, inputs: Sequence[Value]) -> list[Expr]:
        return [le(x, cut) if cut else x for x, cut in zip(leaves(tuple(inputs)), self.thresholds, strict=True)]

    @cached_property
    def _positions(self) -> dict[Values, int]:
        return {key: i for i, key in enumerate(self.keys)}

    def row(self, inputs: Values) -> int:
        if inputs not in self._rows:
            if (key := tuple(self.key(inputs))) not in self._positions:
                raise Declined(f"`{self.signature.name}` is fed a value that a table cannot look up.")
            self._rows[inputs] = self._positions[key]
        return self._rows[inputs]

    def program(self, table: Table) -> Program:
        key = tuple(tuple(row.items()) for row in table)
        if key not in self._programs:
            self._programs[key] = self._program(table)
        return self._programs[key]

    def _program(self, table: Table) -> Program:
        inputs = fresh_inputs(self.dom)
        index: Expr = num(0)
        for key, options in zip(self.key(inputs), self.options):
            index = index * len(options) + case(
                key, {option: num(i) for i, option in enumerate(leaves(tuple(options)))}
            )
        builder = Builder()
        chosen = make.single(switch("", index, [self._state(row) for row in table]))
        return builder.finish(inputs, run(builder, chosen, ()))

    def _state(self, row: Row) -> Diagram:
        if self.kind == Kind.WEIGHTED:
            return make.single(weighing(_number(row.get((), fmpq(0)))))
        kets = [make.parallel(*map(make.single, map(point, values, self.cod))) for values in row]
        return kets[0] if len(kets) == 1 else make.single(mixture("", list(map(_number, row.values())), kets))


def _least(world: World, type: Type) -> Expr:
    return min(leaves(tuple(world.values(type))), key=lambda x: getattr(x, "value", 0))


def _number(weight: fmpq) -> Expr:
    return num(to_fraction(weight))
