"""Rational functions of atoms. An atom is a variable, or a function that the algebra does not look into.

Two rational functions that are formally equal are equal as numbers. The converse may fail, since atoms can be
related in ways that the ring does not know, so a formal difference never refutes anything.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Any

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from giry.core.errors import Declined
from giry.semantics.products import TOO_LARGE
from giry.semantics.symbolic.algebra.polynomials import (
    cancelled,
    coefficients_of,
    composed,
    factored,
    reduced,
    times,
)

_MOST_ATOMS = 1024
_GENERATOR = re.compile(r"x(\d+)")


class Degenerate(Declined):
    """A formula is met outside its domain."""

    def __init__(self, what: str = "a division by 0") -> None:
        super().__init__(f"The algebra meets {what} in a case that it cannot rule out.")


@dataclass(eq=False, slots=True)
class Atom:
    """`mask` has a bit for this atom and for each one inside it.

    variable   `data` is its name. A `dense` one is drawn with a density, so that null sets of it do not count
    log        log |args[0]|, of an irreducible polynomial or a whole number
    lgamma     log Γ(args[0]), of a positive argument
    root       the root of degree `data` of args[0], which is not negative
    integral   log ∫ exp(args[0]) over the variable `data`
    constant   `data` has a `ball()` and a `name`
    exp, floor, sin, cos, erf, pi
    """

    kind: str
    index: int
    args: tuple[Rat, ...] = ()
    data: Any = None
    integer: bool = False
    dense: bool = False
    mask: int = 0

    @property
    def rat(self) -> Rat:
        context = ring().context
        return Rat(context.gen(self.index), context.constant(1))

    @property
    def rank(self) -> tuple[int, int]:
        """Constants first, then each variable followed by the atoms in which it is the newest."""
        return (self.mask & ring().variables).bit_length(), self.index

    def has(self, other: Atom) -> bool:
        return bool(self.mask >> other.index & 1)


class Ring:
    """The atoms of one problem. `notes` holds what other modules remember about them."""

    def __init__(self) -> None:
        self.context = fmpq_mpoly_ctx.get(("x", 32), "lex")
        self.atoms: list[Atom] = []
        self.variables = 0
        self.dense = 0
        self.relations: list[tuple[Atom, int, Rat]] = []  # a power of the atom is this polynomial in older ones
        self.notes: dict[Hashable, Any] = {}

    def add(self, kind: str, args: tuple[Rat, ...] = (), data: Any = None, integer: bool = False) -> Atom:
        square = 1 - atom("sin", *args).rat ** 2 if kind == "cos" else None
        index = len(self.atoms)
        if index == self.context.nvars():
            if index >= _MOST_ATOMS:
                raise Declined(TOO_LARGE)
            self.context = fmpq_mpoly_ctx.get(("x", 2 * index), "lex")
        made = Atom(kind, index, args, data, integer, mask=reduce(or_, (arg.mask for arg in args), 1 << index))
        self.atoms.append(made)
        if square or kind == "root":
            self.relations.append((made, 2, square) if square else (made, data, args[0]))
        return made


_ring: ContextVar[Ring] = ContextVar("ring")
ring = _ring.get


@contextmanager
def new_ring() -> Iterator[None]:
    """All algebra happens inside one of these, and none of its objects may leave."""
    token = _ring.set(Ring())
    try:
        yield
    except RecursionError:
        raise Declined("The formulas are nested too deeply for exact algebra.") from None
    finally:
        _ring.reset(token)


def variable(name: str, integer: bool = False, dense: bool = False) -> Atom:
    made = ring().add("variable", (), name, integer)
    made.dense = dense
    ring().variables |= made.mask
    ring().dense |= made.mask * dense
    return made


def standing_variable(role: Hashable, integer: bool) -> Atom:
    """A variable of integration that is the same whenever it is asked for."""
    if (role, integer) not in ring().notes:
        ring().notes[role, integer] = variable("t", integer, not integer)
    found: Atom = ring().notes[role, integer]
    return found


def atom(kind: str, *args: Rat, data: Hashable = None) -> Atom:
    key, notes = (kind, args, data), ring().notes
    if key not in notes:
        notes[key] = ring().add(kind, args, data, integer=kind == "floor")
    found: Atom = notes[key]
    return found


def atoms_of(mask: int) -> list[Atom]:
    found, known = [], ring().atoms
    while mask:
        found.append(known[(mask & -mask).bit_length() - 1])
        mask &= mask - 1
    return found


class Rat:
    """A quotient in lowest terms, with a monic denominator."""

    __slots__ = ("_atoms", "_key", "_mask", "den", "num")

    def __init__(self, num: fmpq_mpoly, den: fmpq_mpoly) -> None:
        self.num, self.den = num, den
        self._key: tuple[str, str] | None = None
        self._atoms: list[Atom] | None = None
        self._mask = -1

    def parts(self) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """The numerator and denominator, in the ring as it has grown."""
        context = ring().context
        if self.num.context() is not context:
            self.num, self.den = self.num.project_to_context(context), self.den.project_to_context(context)
        return self.num, self.den

    @property
    def key(self) -> tuple[str, str]:
        if self._key is None:
            self._key = str(self.num), str(self.den)
        return self._key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.whole == other
        return isinstance(other, Rat) and self.key == other.key

    def __bool__(self) -> bool:
        return not self.num.is_zero()

    @property
    def atoms(self) -> list[Atom]:
        """Those that occur at the top level, oldest first."""
        if self._atoms is None:
            known = ring().atoms
            self._atoms = [known[i] for i in sorted(map(int, set(_GENERATOR.findall(" ".join(self.key)))))]
        return self._atoms

    @property
    def mask(self) -> int:
        if self._mask < 0:
            self._mask = reduce(or_, (each.mask for each in self.atoms), 0)
        return self._mask

    def has(self, other: Atom) -> bool:
        return bool(self.mask >> other.index & 1)

    @property
    def variables(self) -> list[Atom]:
        return atoms_of(self.mask & ring().variables)

    @property
    def rational(self) -> fmpq | None:
        """The value, if it is a rational constant."""
        if not self:
            return fmpq(0)
        return (
            self.num.leading_coefficient()
            if len(self.num) == 1 and self.den.is_one() and self.num.is_constant()
            else None
        )

    @property
    def whole(self) -> int | None:
        value = self.rational
        return int(value.p) if value is not None and value.q == 1 else None

    @property
    def is_integral(self) -> bool:
        """Whether it is plainly an integer: whole multiples of integer atoms."""
        return self.den.is_one() and all(a.integer for a in self.atoms) and all(c.q == 1 for c in self.num.coeffs())

    @property
    def lone(self) -> Atom | None:
        """The atom that it is, if it is one."""
        return self.atoms[0] if len(self.num) == len(self.atoms) == 1 and self == self.atoms[0].rat else None

    @property
    def numerator(self) -> Rat:
        return self if self.den.is_one() else polynomial(self.num)

    @property
    def denominator(self) -> Rat:
        return polynomial(self.den)

    def __neg__(self) -> Rat:
        return Rat(-self.num, self.den)

    def __add__(self, other: Number) -> Rat:
        (a, b), (c, d) = self.parts(), rat(other).parts()
        if b == d:
            return Rat(a + c, b) if b.is_one() else quotient(a + c, b)
        shared = b.gcd(d)
        b, rest = b / shared, d / shared
        return quotient(times(a, rest) + times(c, b), times(b, d))

    def __sub__(self, other: Number) -> Rat:
        return self + -rat(other)

    def __rsub__(self, other: Number) -> Rat:
        return -self + other

    def __mul__(self, other: Number) -> Rat:
        if not isinstance(other, Rat):
            return Rat(self.num * other, self.den) if other else rat(0)
        (a, b), (c, d) = self.parts(), other.parts()
        (a, d), (c, b) = cancelled(a, d), cancelled(c, b)
        return quotient(times(a, c), times(b, d), coprime=True)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Number) -> Rat:
        num, den = rat(other).parts()
        if num.is_zero():
            raise Degenerate
        return self * Rat(den, num)

    def __rtruediv__(self, other: Number) -> Rat:
        return rat(other) / self

    def __pow__(self, exponent: int) -> Rat:
        if exponent < 0:
            return (1 / self) ** -exponent
        if exponent < 2:
            return self if exponent else rat(1)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def coefficients(self, of: Atom) -> list[Rat] | None:
        """Those of the powers of an atom, from 0 up, unless it is in the denominator. Other atoms may hold it."""
        num, den = self.parts()
        if not den.derivative(of.index).is_zero():
            return None
        return [polynomial(part) if den.is_one() else quotient(part, den) for part in coefficients_of(num, of.index)]

    def polynomial_in(self, x: Atom) -> list[Rat] | None:
        """The coefficients, if the variable occurs in no other atom either."""
        return None if any(each is not x and each.has(x) for each in self.atoms) else self.coefficients(x)

    def partial(self, of: Atom) -> Rat:
        """The derivative with every other atom held fixed."""
        (num, den), i = self.parts(), of.index
        if (slope := den.derivative(i)).is_zero():
            return quotient(num.derivative(i), den)
        return quotient(times(num.derivative(i), den) - times(num, slope), times(den, den))

    def monomials(self) -> list[tuple[fmpq, dict[Atom, int]]]:
        """The terms of the numerator."""
        atoms = self.atoms
        return [(c, {a: int(powers[a.index]) for a in atoms if powers[a.index]}) for powers, c in self.num.terms()]

    def collect(self, atoms: Sequence[Atom]) -> dict[tuple[int, ...], Rat]:
        """The numerator's coefficient for each list of powers of these atoms."""
        groups: dict[tuple[int, ...], fmpq_mpoly] = {(): self.parts()[0]} if self else {}
        for each in atoms:
            groups = {
                (*powers, power): part
                for powers, whole in groups.items()
                for power, part in enumerate(coefficients_of(whole, each.index))
                if not part.is_zero()
            }
        return {powers: polynomial(part) for powers, part in groups.items()}

    def factors(self) -> tuple[fmpq, list[tuple[Rat, int]]]:
        """A constant, and irreducible polynomials with their powers, which are negative for the denominator."""
        key, notes = ("factors", self), ring().notes
        if key not in notes:
            (top, above), (bottom, below) = factored(self.num), factored(self.den)
            notes[key] = (
                top / bottom,
                [(polynomial(f), power * side) for side, own in ((1, above), (-1, below)) for f, power in own],
            )
        found: tuple[fmpq, list[tuple[Rat, int]]] = notes[key]
        return found

    def replaced(self, images: Mapping[Atom, Rat]) -> Rat:
        """With these atoms of the top level replaced, all at once."""
        changed = [each for each in self.atoms if each in images]
        fractions = [each for each in changed if not images[each].den.is_one()]
        if len(fractions) > 1 and not any(each in images for other in changed for each in images[other].atoms):
            # One at a time, common factors cancel before the denominators pile up.
            return reduce(lambda value, each: value.replaced({each: images[each]}), reversed(changed), self)
        if not changed:
            return self
        changes = [(each.index, *images[each].parts()) for each in changed]
        (num, top), (den, bottom) = (composed(part, changes) for part in self.parts())
        return quotient(times(num, bottom), times(den, top))


Number = Rat | int | fmpq


def rat(value: Number | Fraction) -> Rat:
    if isinstance(value, Rat):
        return value
    context = ring().context
    exact = fmpq(value.numerator, value.denominator) if isinstance(value, Fraction) else value
    return Rat(context.constant(exact), context.constant(1))


def polynomial(num: fmpq_mpoly) -> Rat:
    return Rat(num, num.context().constant(1))


def total(parts: Iterable[Rat]) -> Rat:
    return sum(parts, rat(0))


def monomial(powers: Iterable[tuple[Atom, int]]) -> Rat:
    return reduce(Rat.__mul__, (each.rat**power for each, power in powers), rat(1))


def quotient(num: fmpq_mpoly, den: fmpq_mpoly, coprime: bool = False) -> Rat:
    """Lowest terms, with each root's power below its degree and no root as a factor of the denominator."""
    for root, degree, power in reversed(ring().relations):
        if not (num.derivative(root.index).is_zero() and den.derivative(root.index).is_zero()):
            generator = ring().context.gen(root.index)
            lift = generator ** (-int(den.term_content().degrees()[root.index]) % degree) if not den.is_zero() else 1
            num, den = (reduced(part * lift, generator**degree, power.parts()[0]) for part in (num, den))
            coprime = False
    if den.is_one():
        return Rat(num, den)
    if den.is_zero():
        raise Degenerate
    if num.is_zero():
        return polynomial(num)
    if not coprime:
        num, den = cancelled(num, den)
    lead = den.leading_coefficient()
    return Rat(num / lead, den / lead)
