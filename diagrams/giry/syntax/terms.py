"""What an expression can stand for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from giry.core import limits
from giry.core.columns import Column
from giry.core.diagram import Diagram
from giry.core.expr import Expr, Label, Num, apply, case, label, num
from giry.core.families import Family
from giry.core.types import Type
from giry.core.values import Value, leaves, same_shape, with_leaves


@dataclass(frozen=True, eq=False)
class Rows:
    """A list of constants that can be read at a symbolic row, so that a loop over it needs one body."""

    count: int
    at: Callable[[Expr], Value]
    column: Column | None = None

    @staticmethod
    def of_column(column: Column) -> Rows:
        return Rows(len(column), lambda row: apply("lookup", row, data=column), column)

    @staticmethod
    def of_labels(texts: Sequence[str], name: str = "data") -> Rows:
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        coded = Rows.of_column(Column([codes[text] for text in texts], name=name))
        names: dict[Expr, Expr] = {num(code): label(text) for text, code in codes.items()}
        return Rows(len(texts), lambda row: case(leaves(coded.at(row))[0], names))

    @staticmethod
    def of_values(values: Sequence[Value], name: str = "data") -> Rows | None:
        """None unless the values are constants of one shape."""
        if not values or not all(same_shape(value, values[0]) for value in values):
            return None
        columns = []
        for cells in zip(*map(leaves, values)):
            numbers = [cell.value for cell in cells if isinstance(cell, Num)]
            texts = [cell.text for cell in cells if isinstance(cell, Label)]
            if len(values) not in (len(numbers), len(texts)):
                return None
            columns.append(Rows.of_column(Column.of(numbers, name)) if numbers else Rows.of_labels(texts, name))
        return Rows(len(values), lambda row: with_leaves(values[0], leaves(tuple(c.at(row) for c in columns))))

    def listed(self) -> tuple[Value, ...]:
        limits.at_most(limits.ENTRIES, self.count, "entries in one value")
        return tuple(self.at(num(row)) for row in range(self.count))


@dataclass(frozen=True, eq=False)
class Function:
    """A `fun`: a diagram that gives a value once it has all of its arguments."""

    diagram: Diagram


@dataclass(frozen=True, eq=False)
class Scaled:
    """`weight * diagram`, kept apart so that a mixture can see its weights."""

    weight: Expr
    diagram: Diagram


@dataclass(frozen=True)
class BuiltIn:
    name: str


@dataclass(frozen=True)
class Wires:
    """What a type's name stands for."""

    types: tuple[Type, ...]


@dataclass(frozen=True)
class Unavailable:
    """A name in a block that cannot be read while a loop is folded. Reading it raises `problem`."""

    problem: Exception


Term: TypeAlias = "Value | Rows | Diagram | Function | Scaled | Family | BuiltIn | Wires | Unavailable"
Hint: TypeAlias = Sequence[Type] | None
"""The types of the wires that will arrive, where known. They give `Dirichlet` its size and `is(1)` its type."""


class Leading(tuple[Type, ...]):
    """A hint of which only the first few wires arrive here, as for a factor of `f * g`."""


def is_value(term: object) -> bool:
    return isinstance(term, Expr | tuple | Rows)


def describe(term: Term) -> str:
    match term:
        case Diagram():
            return f"a diagram `{term.shape}`"
        case Function(diagram):
            return f"a function `{diagram.shape}`"
        case Scaled(_, diagram):
            return describe(diagram)
        case Family(name):
            return f"the family `{name}`"
        case BuiltIn(name):
            return f"the built-in `{name}`, which needs arguments"
        case Wires():
            return "a type"
    return "a single value" if isinstance(term, Expr) else "a tuple of values"
