"""The types of wires. `membership` says which values lie in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from giry.core.expr import ONE, ZERO, Expr
from giry.core.printing import show

if TYPE_CHECKING:
    from giry.core.values import Value


@dataclass(frozen=True)
class Type:
    """`alias` is the name that the user gave it. It plays no part in comparisons."""

    alias: str | None = field(default=None, compare=False, kw_only=True)

    def spelled_out(self) -> str:
        return "any"

    @cached_property
    def entries(self) -> int:
        """How many scalars a value has."""
        items = item_types(self)
        return 1 if items is None else sum(item.entries for item in items)

    def __str__(self) -> str:
        return self.alias or self.spelled_out()


@dataclass(frozen=True)
class Space(Type):
    """An abstract type."""

    name: str

    def spelled_out(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Finite(Type):
    """Labels or numbers. Their order matters for display alone."""

    values: tuple[Expr, ...]

    @cached_property
    def members(self) -> frozenset[Expr]:
        return frozenset(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finite) and self.members == other.members

    def __hash__(self) -> int:
        return hash(self.members)

    def spelled_out(self) -> str:
        return "{" + ", ".join(map(show, self.values)) + "}"


@dataclass(frozen=True)
class Interval(Type):
    """The reals, or the integers, between two bounds. A missing bound is infinite; only real bounds are open."""

    lo: Expr | None = None
    hi: Expr | None = None
    integer: bool = False
    open_lo: bool = False
    open_hi: bool = False

    def spelled_out(self) -> str:
        if self in _NAMES:
            return _NAMES[self]
        lo, hi = "-∞" if self.lo is None else show(self.lo), "∞" if self.hi is None else show(self.hi)
        if self.integer:
            return "..".join(f"({bound})" if set(bound) & set("*/^") else bound for bound in (lo, hi))
        left = "(" if self.open_lo or self.lo is None else "["
        return f"{left}{lo}, {hi}{')' if self.open_hi or self.hi is None else ']'}"


@dataclass(frozen=True)
class Product(Type):
    """Tuples, carried on one wire."""

    items: tuple[Type, ...]

    def spelled_out(self) -> str:
        if len(set(self.items)) == 1 and len(self.items) != 2:
            return f"Vector({len(self.items)}" + (")" if self.items[0] == REAL else f", {self.items[0]})")
        return "(" + ", ".join(map(str, self.items)) + ")"


@dataclass(frozen=True)
class Simplex(Type):
    size: int

    def spelled_out(self) -> str:
        return f"Simplex({self.size})"


@dataclass(frozen=True)
class Counts(Type):
    """`size` naturals with this sum."""

    total: Expr
    size: int

    def spelled_out(self) -> str:
        return f"Counts({show(self.total)}, {self.size})"


@dataclass(frozen=True)
class PosDef(Type):
    size: int

    def spelled_out(self) -> str:
        return f"PosDef({self.size})"


@dataclass(frozen=True)
class Refined(Type):
    """The values of `base` that meet a condition on the symbols of `pattern`."""

    base: Type
    pattern: Value
    condition: Expr

    def spelled_out(self) -> str:
        return f"{self.base} where {show(self.condition)}"


ANY = Type()
"""The type of a bare wire that nothing has pinned down yet."""

REAL = Interval()
NON_NEG = Interval(ZERO)
POS = Interval(ZERO, open_lo=True)
PROB = Interval(ZERO, ONE)
INT = Interval(integer=True)
NAT = Interval(ZERO, integer=True)
BIT = Interval(ZERO, ONE, integer=True)

BUILT_IN = {"Real": REAL, "NonNeg": NON_NEG, "Pos": POS, "Prob": PROB, "Int": INT, "Nat": NAT, "Bit": BIT}
_NAMES = {type: name for name, type in BUILT_IN.items()}


def vector(size: int, item: Type = REAL) -> Product:
    return Product((item,) * size)


def item_types(type: Type) -> tuple[Type, ...] | None:
    """The types of a tuple's entries, or None for a scalar."""
    match type:
        case Product(items):
            return items
        case Simplex(size):
            return (PROB,) * size
        case Counts(total, size):
            return (Interval(ZERO, total, integer=True),) * size
        case PosDef(size):
            return tuple(Product(tuple(POS if i == j else REAL for j in range(size))) for i in range(size))
        case Refined(base):
            return item_types(base)
    return None


def show_wires(types: Sequence[Type]) -> str:
    if len(types) > 8:
        return f"{show_wires(types[:4])} * … ({len(types)} wires)"
    return " * ".join(map(str, types)) or "I"
