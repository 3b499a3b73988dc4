"""Closed forms: mixtures of draws from the families. Each prints as source, and runs as a program."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from giry.core.builder import Builder, close
from giry.core.expr import ONE, Expr, Num, Symbol, substitute, symbols_in
from giry.core.families import Family, family_law
from giry.core.membership import contains, member
from giry.core.printing import show, show_ket
from giry.core.program import Fault, Program, Sum
from giry.core.ranges import type_of
from giry.core.types import INT, NAT, NON_NEG, POS, REAL, Interval, Type
from giry.core.values import Value, bind, leaves, substitute_value, with_leaves


class Drawn(NamedTuple):
    """`point` is made of the symbols that the draw binds. `size` is that of a multivariate family, or else 0."""

    family: Family
    size: int
    arguments: tuple[Value, ...]
    point: Value

    def source(self) -> str:
        *first, last = self.arguments
        word = f"{list(self.family.parameters)[-1]}=" if self.family.needs_word else ""
        if "var" in self.family.also and isinstance(last, Expr) and last.op == "sqrt":
            word, last = "var=", last.args[0]
        return f"{self.family.name}({', '.join([*map(show_list, first), word + show_list(last)])})"


def show_list(value: Value) -> str:
    return f"[{', '.join(map(show_list, value))}]" if isinstance(value, tuple) else show(value)


class Part(NamedTuple):
    weight: Expr
    draws: Sequence[Drawn]
    outputs: tuple[Value, ...]

    def as_product(self) -> str | None:
        """Draws and points side by side, if the outputs are independent."""
        bound = set(symbols_in(*leaves(tuple(draw.point for draw in self.draws))))
        unused, factors, fixed = {draw.point: draw for draw in self.draws}, list[str](), list[Value]()
        for output in self.outputs:
            draw = unused.pop(output, None)
            if not bound.isdisjoint(symbols_in(*leaves(draw.arguments if draw else output))):
                return None
            if draw:
                factors, fixed = [*factors, *[show_ket(fixed)] * bool(fixed), draw.source()], []
            else:
                fixed.append(output)
        return " * ".join([*factors, *[show_ket(fixed)] * bool(fixed)])

    def as_block(self) -> str:
        lines = [f"{_name(draw.point)} ~ {draw.source()}" for draw in self.draws]
        returned = []
        for i, output in enumerate(self.outputs, 1):
            whole = next((draw.point for draw in self.draws if draw.point == output), None)
            returned.append(f"out{i}" if whole is None else _name(whole))
            lines += [f"out{i} = {show(output)}"] * (whole is None)
        return "{\n" + "".join(f"  {line}\n" for line in [*lines, f"return {', '.join(returned)}"]) + "}"


def _name(point: Value) -> str:
    return show(leaves(point)[0]).partition("[")[0]


def scaled(weight: Expr, text: str) -> str:
    if weight is ONE or not text:
        return text or show(weight)
    if isinstance(weight, Num) and text.startswith("|") and "*" not in text and weight.value > 0:
        return show(weight) + text
    return f"({show(weight)}) * {text}" if weight.op in ("add", "sub", "if") else f"{show(weight)} * {text}"


class Printer:
    """A form that needs inputs or named wires prints as declarations, the last of which is `result`."""

    def __init__(self, inputs: Sequence[Value], dom: Sequence[Type]) -> None:
        self.names = list(map(_name, inputs))
        self.header = ", ".join(f"{name}: {type}" for name, type in zip(self.names, dom))
        self.blocks: list[str] = []

    def mixture(self, parts: Sequence[Part]) -> str:
        return " + ".join(scaled(part.weight, self._part(part)) for part in parts) or "0"

    def _part(self, part: Part) -> str:
        if (product := part.as_product()) is not None:
            return product
        self.blocks.append(part.as_block())
        return self._call(len(self.blocks))

    def _call(self, number: int) -> str:
        return f"part{number}({', '.join(self.names)})" if self.names else f"part{number}"

    def finish(self, body: str) -> str:
        if body == self._call(1):
            return f"diagram result({self.header}) {self.blocks[0]}"
        blocks = [f"diagram part{i}({self.header}) {block}\n" for i, block in enumerate(self.blocks, 1)]
        head = f"diagram result({self.header}) = " if self.names else "diagram result = " if blocks else ""
        return "".join([*blocks, head, body])


def program_of_parts(parts: Sequence[Part], like: Program) -> Program:
    arms = []
    for part in parts:
        builder, known = Builder(), dict[Expr, Expr]()
        builder.weigh(part.weight, signed=True)
        for family, size, arguments, point in part.draws:
            values = [substitute_value(argument, known) for argument in arguments]
            fits = [member(value, type) for value, type in zip(values, family.parameter_types(size))]
            for condition in (*fits, family.defined(*values)):
                builder.require(condition, Fault("An argument lies outside its type."))
            law, shape = family_law(family, size)
            args = leaves(tuple(values))
            known.update(bind(point, substitute_value(shape, law.binding(args, builder.draw(law, args)))))
        arms.append(builder.finish(outputs=[substitute(leaf, known) for leaf in leaves(part.outputs)]))
    closed, inputs = close(*arms)
    symbols = tuple(Symbol("y", type_of(leaf)) for leaf in leaves(like.outputs))
    return Program(like.inputs, (Sum(inputs, symbols, closed, chosen=False, total=False),), symbols)


def writable(type: Type) -> Type:
    """A type that contains this one and that the language can spell."""
    if not isinstance(type, Interval) or type.alias or not set(str(type)) & set("∞()"):
        return type
    if type.lo is not None and type.hi is not None:
        return replace(type, open_lo=False, open_hi=False)
    return next(wider for wider in ((NAT, INT) if type.integer else (POS, NON_NEG, REAL)) if contains(wider, type))


def distinct_names(wanted: Sequence[str], taken: Collection[str]) -> list[str]:
    names: list[str] = []
    for name in wanted:
        while name in taken or name in names:
            name += "'"
        names.append(name)
    return names


def wires_of(shape: Sequence[Value], new_leaves: Iterable[Expr]) -> tuple[Value, ...]:
    remaining = iter(new_leaves)
    return tuple(with_leaves(wire, remaining) for wire in shape)
