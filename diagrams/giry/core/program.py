"""Programs: what a diagram means, as a straight line of statements over scalar symbols. Every engine reads these.

A program denotes, for each input, the measure on its outputs that is got by running its statements in order. Each
statement reads `args` and binds `symbols`. What follows a weight of 0 is not reached, and may be undefined there.

A program inside a statement, or inside a `mass` expression, is closed: `args` give its inputs, and only params are
free in it. It is shared between uses, so engines may remember results by its identity.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from giry.core.errors import Span
from giry.core.expr import Expr, Symbol, fold, subterms
from giry.core.laws import Law
from giry.core.membership import exprs_in
from giry.core.types import Type
from giry.core.values import Value, leaves


class Kind(IntEnum):
    """What the axioms say of a box. A composite is of the largest kind among its parts."""

    FUNCTION = 0  # may be copied and discarded
    CHANNEL = 1  # may be discarded
    WEIGHTED = 2  # neither: a predicate, or something that holds one


@dataclass(frozen=True, eq=False)
class Signature:
    """The name and type of an abstract box. Each declaration makes one."""

    name: str
    dom: tuple[Type, ...]
    cod: tuple[Type, ...]
    kind: Kind


# The causes of a `Rescale`. Mass 0 leaves an inversion undefined, and means that an update's inputs don't count.
INVERSIONS = ("dagger", "conditional")
UPDATES = ("update", "given", "normalize")


class Fault(NamedTuple):
    """What to tell the user when a requirement fails, and where."""

    message: str
    span: Span | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Statement:
    args: tuple[Expr, ...]
    symbols: tuple[Symbol, ...]

    def programs(self) -> Sequence[Program]:
        return ()

    def tag(self) -> Hashable:
        """What tells this statement from others of its class with the same arguments."""
        return None


@dataclass(frozen=True, eq=False, slots=True)
class Let(Statement):
    """`symbols[0]` is `args[0]`."""


@dataclass(frozen=True, eq=False, slots=True)
class Draw(Statement):
    """The symbols are drawn from a law. Their types are its support."""

    law: Law

    @property
    def density(self) -> Expr:
        return self.law.density_at(self.args, self.symbols)

    def tag(self) -> Hashable:
        return self.law


@dataclass(frozen=True, eq=False, slots=True)
class Weigh(Statement):
    """The weight is multiplied by `args[0]`, which can be negative only if `signed`."""

    signed: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Pin(Statement):
    """`args[0]` is seen to be `args[1]`: the weight is multiplied by δ(args[0] - args[1]).

    The δ is Dirac's where `args[0]` has a density, and Kronecker's where it has atoms. Having both is an error.
    `simplify` removes the pins on draws and on discrete values, so those that engines meet are on functions of draws.
    """


@dataclass(frozen=True, eq=False, slots=True)
class Require(Statement):
    """If `args[0]` is false with positive probability here, the program is undefined at that input."""

    fault: Fault


@dataclass(frozen=True, eq=False, slots=True)
class Sum(Statement):
    """The symbols are the outputs of one of the arms, which all take `args`.

    If `chosen`, the last of `args` is no input but the index of the arm to run. Otherwise the arms' measures are
    added, and each arm opens with its weight. `total` says that the mass is known to be 1.
    """

    arms: tuple[Program, ...]
    chosen: bool
    total: bool

    @property
    def arm_args(self) -> tuple[Expr, ...]:
        return self.args[:-1] if self.chosen else self.args

    def programs(self) -> Sequence[Program]:
        return self.arms

    def tag(self) -> Hashable:
        return self.chosen, tuple(arm.key for arm in self.arms)


@dataclass(frozen=True, eq=False, slots=True)
class Plate(Statement):
    """The weight is multiplied by the body's mass at `(*args, row)`, for each row below `count`."""

    body: Program
    count: int

    def programs(self) -> Sequence[Program]:
        return (self.body,)

    def tag(self) -> Hashable:
        return self.count, self.body.key


@dataclass(frozen=True, eq=False, slots=True)
class Rescale(Statement):
    """The weight is divided by the body's mass at `args`. The statements that it normalises come next.

    `cause` is update, given, normalize, proportional, dagger or conditional. Reaching a mass of 0 is `ZeroMass`.
    """

    body: Program
    cause: str
    fault: Fault

    def programs(self) -> Sequence[Program]:
        return (self.body,)

    def tag(self) -> Hashable:
        return self.body.key


@dataclass(frozen=True, eq=False, slots=True)
class Call(Statement):
    """An abstract box. `args` are the leaves of its inputs, and `symbols` those of its outputs."""

    signature: Signature

    def tag(self) -> Hashable:
        return self.signature


def is_channel(statement: Statement) -> bool:
    """Whether the statement changes nothing as long as its symbols are not read."""
    match statement:
        case Draw(law=law):
            return law.normalised
        case Sum(arms=arms, total=total):
            return total and not any(arm.partial for arm in arms)
        case Call(signature=signature):
            return signature.kind <= Kind.CHANNEL
    return isinstance(statement, Let)


@dataclass(frozen=True, eq=False)
class Program:
    """`inputs` holds one pattern for each wire, as made by `coordinates`. An inner program has scalar wires."""

    inputs: tuple[Value, ...]
    statements: tuple[Statement, ...]
    outputs: tuple[Value, ...] = field(default=())

    @cached_property
    def input_symbols(self) -> tuple[Symbol, ...]:
        return tuple(x for x in dict.fromkeys(leaves(self.inputs)) if isinstance(x, Symbol) and not x.is_param)

    def __str__(self) -> str:
        lines = [f"given {list(self.inputs)}"]
        for statement in self.statements:
            title = statement.law.name if isinstance(statement, Draw) else type(statement).__name__
            lines.append(f"{list(statement.symbols)} = {title}{list(statement.args)}".removeprefix("[] = "))
            lines += ["    " + line for inner in statement.programs() for line in str(inner).splitlines()]
        return "\n".join([*lines, f"return {list(self.outputs)}"])

    def exprs(self) -> list[Expr]:
        return [*(arg for statement in self.statements for arg in statement.args), *leaves(self.outputs)]

    @cached_property
    def _subterms(self) -> list[Expr]:
        """The symbols and masses of this level."""
        return [node for node in subterms(*self.exprs()) if node.op in ("symbol", "mass")]

    @cached_property
    def children(self) -> list[Program]:
        """The programs directly inside this one."""
        inner = [program for statement in self.statements for program in statement.programs()]
        return list(dict.fromkeys([*inner, *(node.data for node in self._subterms if node.op == "mass")]))

    def walk(self) -> Iterator[Program]:
        """This program and every one inside it, each once."""
        seen, stack = {self}, [self]
        while stack:
            yield (program := stack.pop())
            stack += [child for child in program.children if child not in seen]
            seen.update(program.children)

    @cached_property
    def free(self) -> frozenset[Symbol]:
        """The symbols that it reads and does not bind, other than params."""
        bound = {*self.input_symbols, *(symbol for statement in self.statements for symbol in statement.symbols)}
        read = (node for node in self._subterms if isinstance(node, Symbol))
        return frozenset(symbol for symbol in read if not symbol.is_param and symbol not in bound)

    @cached_property
    def params(self) -> list[Symbol]:
        """The params that it depends on, with those in their bounds and conditions, oldest first."""
        found: set[Symbol] = set()
        pending = [x for program in self.walk() for x in program._subterms if isinstance(x, Symbol) and x.is_param]
        pending += [x for e in self._input_conditions() for x in subterms(e) if isinstance(x, Symbol) and x.is_param]
        while pending:
            if (param := pending.pop()) not in found:
                found.add(param)
                pending += [x for x in subterms(param.where, *exprs_in(param.type)) if isinstance(x, Symbol)]
        return sorted(found, key=lambda param: param.serial)

    def _input_conditions(self) -> list[Expr]:
        return [*leaves(self.inputs), *(e for x in self.input_symbols for e in (x.where, *exprs_in(x.type)))]

    @cached_property
    def partial(self) -> bool:
        """Whether it holds a requirement or a division by a mass, and so might be undefined."""
        return any(isinstance(s, Require | Rescale) for s in self.statements) or any(p.partial for p in self.children)

    @cached_property
    def signed(self) -> bool:
        """Whether a weight might be negative."""
        return any(
            (isinstance(s, Weigh) and s.signed) or any(inner.signed for inner in s.programs()) for s in self.statements
        )

    @cached_property
    def abstract(self) -> Signature | None:
        """An abstract box that it uses, if any."""
        own = (statement.signature for statement in self.statements if isinstance(statement, Call))
        return next(own, None) or next(filter(None, (child.abstract for child in self.children)), None)

    @cached_property
    def key(self) -> Hashable:
        """Equal for two programs that differ only in the names of their bound symbols."""
        numbers: dict[Expr, int] = {}
        tokens: list[Hashable] = []

        def number(node: Expr, args: Sequence[int]) -> int:
            data = node.data.key if node.op == "mass" else None if node.op == "require" else node.data
            tokens.append((node.op, data, *args) if args or node.op == "mass" else node)
            return len(tokens) - 1

        def bind(symbols: Sequence[Symbol]) -> None:
            for symbol in symbols:
                numbers[symbol] = len(tokens)
                tokens.append(None)

        bind(self.input_symbols)
        tokens.append(tuple(fold(leaf, number, numbers) for leaf in leaves(self.inputs)))
        for statement in self.statements:
            args = [fold(arg, number, numbers) for arg in statement.args]
            tokens.append((type(statement), statement.tag(), *args))
            bind(statement.symbols)
        tokens.append(tuple(fold(leaf, number, numbers) for leaf in leaves(self.outputs)))
        return _Key(tuple(tokens))


class _Key:
    """A tuple that is hashed once, so that keys inside keys stay cheap."""

    def __init__(self, tokens: tuple[Hashable, ...]) -> None:
        self.tokens, self.hash = tokens, hash(tokens)

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self.hash == other.hash and self.tokens == other.tokens
