"""A measure in the coordinates of its outputs, where two measures can be compared.

The outputs are taken from left to right. Given those before it, each either has a density, and becomes a
coordinate, or is a function of the coordinates so far, of the params and of at most one new integer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from flint import fmpq

from giry.core.errors import Declined
from giry.core.expr import Symbol
from giry.core.program import Program
from giry.core.values import leaves
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, variable
from giry.semantics.symbolic.algebra.signs import NON_ZERO, ZERO
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.algebra.writing import shown
from giry.semantics.symbolic.measure.elimination import eliminate_hidden, enumerated
from giry.semantics.symbolic.measure.integrals import NoKernel
from giry.semantics.symbolic.measure.pieces import Piece, flat, merged, moving, solved_for_any, without_floors


class Place(NamedTuple):
    """Where part of a measure lies: each output's value, and the coordinate that it brings in, if any."""

    values: tuple[Rat, ...]
    coordinates: tuple[Atom | None, ...]

    @property
    def pattern(self) -> tuple[bool, ...]:
        """Which outputs have a density. Parts with different patterns share no mass."""
        return tuple(x is not None and x.dense for x in self.coordinates)


def names_of(program: Program, otherwise: str = "y") -> list[str]:
    return [leaf.name if isinstance(leaf, Symbol) else otherwise for leaf in leaves(program.outputs)]


class Chart:
    """The coordinates that all measures on some outputs share."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._made: dict[tuple[int, bool], Atom] = {}

    def coordinate(self, position: int, dense: bool) -> Atom:
        if (position, dense) not in self._made:
            self._made[position, dense] = variable(self.names[position], not dense, dense)
        return self._made[position, dense]

    def place(self, piece: Piece) -> Place:
        positions = range(len(self.names))
        options = ([self._made.get((i, dense)) for dense in (True, False)] for i in positions)
        coordinates = (next((x for x in pair if x in piece.variables), None) for pair in options)
        return Place(tuple(piece.values[i].factor for i in positions), tuple(coordinates))

    def express(self, pieces: Sequence[Piece], opaque: bool = False) -> list[Piece]:
        """The same measure, with only coordinates as variables."""
        pieces = flat(part.cases(_with_plain_values) for piece in pieces for part in _with_fewer_variables(piece))
        if any(piece.infinite for piece in pieces):
            raise Declined("A total mass may be infinite.")
        pieces = flat(map(without_floors, pieces))
        for position in range(len(self.names)):
            pieces = flat(self._settled(piece, position) for piece in pieces)
        pieces = eliminate_hidden(merged(pieces), opaque)
        if any(piece.infinite for piece in pieces):
            raise Declined("A density may be infinite.")
        if not all(map(self._is_triangular, pieces)):
            raise Declined("The outputs are tied together in a way that the algebra cannot undo.")
        return pieces

    def _is_triangular(self, piece: Piece) -> bool:
        later = set(piece.variables)
        for value, x in zip(*self.place(piece)):
            later.discard(x)
            if any(map(value.has, later)) or (x and len(value.polynomial_in(x) or ()) != 2):
                return False
        return not later

    def _settled(self, piece: Piece, position: int) -> list[Piece]:
        return flat(piece.cases(lambda case: self._settle(case, position)))

    def _settle(self, piece: Piece, position: int) -> list[Piece]:
        value = piece.values[position].factor
        free = [x for x in piece.variables if value.has(x) and x not in self._made.values()]
        if not free:
            return [piece]
        if value.lone is free[0]:
            return self._renamed(piece, position)
        if candidates := moving(replace(piece, variables=tuple(free)), value):
            u = self.coordinate(position, dense=True)
            parts = solved_for_any(piece, candidates, value - u.rat, u)
            return [part.with_values([(position, Term.of(u.rat))]) for part in parts]
        if not any(x.dense for x in free) and (step := _integer_step(value, free, piece.facts)):
            x, others = step
            n = self.coordinate(position, dense=False)
            return piece.swapping(x, n).substituted({x: n.rat - others})
        for x in reversed(free):
            try:
                return flat(self._settled(part, position) for part in enumerated(piece, x))
            except NoKernel:
                continue
        raise Declined(f"The output `{shown(value)}` cannot be solved for the wires that it reads.")

    def _renamed(self, piece: Piece, start: int) -> list[Piece]:
        """Outputs that are bare variables become coordinates together, which keeps the order of their bounds."""
        positions: dict[Atom, int] = {}
        for position in range(start, len(self.names)):
            value = piece.values[position].factor
            free = [x for x in piece.variables if value.has(x) and x not in positions and x not in self._made.values()]
            if free and value.lone is not free[0]:
                break
            positions.update(dict.fromkeys(free, position))
        new = {x: self.coordinate(positions[x], x.dense) for x in sorted(positions, key=lambda x: x.index)}
        renamed = replace(piece, variables=tuple(new.get(x, x) for x in piece.variables))
        return renamed.substituted({x: u.rat for x, u in new.items()})

    def weight_at(self, piece: Piece, place: Place, facts: Facts) -> Term | None:
        """The piece's density at a place, or None where it has none."""
        return self.weight_at_point(piece, place.values, facts) if self.place(piece).pattern == place.pattern else None

    def weight_at_point(self, piece: Piece, outputs: Sequence[Rat], facts: Facts) -> Term | None:
        own = self.place(piece)
        images: dict[Atom, Rat] = {}
        for i, (value, x, wanted) in enumerate(zip(own.values, own.coordinates, outputs)):
            if x is None:
                if not facts.holds(substitute(value, images, facts) - wanted, ZERO):
                    return None
            elif x.dense:
                images.update({} if wanted.lone is x else {x: wanted})
            else:
                offset, slope = (substitute(part, images, facts) for part in value.polynomial_in(x) or ())
                if not facts.holds(slope, NON_ZERO):
                    return None
                images[x] = facts.reduce((wanted - offset) / slope)
                if not facts.is_integer(images[x]):
                    return None
            if x and x.integer and not _meets(piece, images, facts, own.coordinates[i + 1 :]):
                return None
        if not _meets(piece, images, facts, []):
            return None
        return piece.weight.substituted(images, facts).under(facts)


def _meets(piece: Piece, images: dict[Atom, Rat], facts: Facts, pending: Sequence[Atom | None]) -> bool:
    """Whether the constraints hold, up to the first that needs a coordinate which has no image yet."""
    unknown = sum(x.mask for x in pending if x)
    changes = {x: image for x, image in images.items() if image.lone is not x}
    for value, signs in piece.facts.constraints:
        if value.mask & unknown:
            break
        if not facts.holds(substitute(value, changes, facts), signs):
            return False
    return True


def _with_fewer_variables(piece: Piece) -> list[Piece]:
    try:
        return eliminate_hidden([piece])
    except Declined:
        return [piece]


def _with_plain_values(piece: Piece) -> Piece:
    return piece.with_values((key, Term.of(value.value(piece.facts))) for key, value in piece.values.items())


def _integer_step(value: Rat, free: Sequence[Atom], facts: Facts) -> tuple[Atom, Rat] | None:
    """An x and whole multiples of the others, if the value is `slope · (x + others) + offset`."""
    lines = [value.polynomial_in(x) or [] for x in free]
    if any(len(line) != 2 or any(map(line[1].has, free)) for line in lines):
        return None
    for x, (_, slope) in reversed(list(zip(free, lines))):
        ratios = [(line[1] / slope).rational or fmpq(1, 2) for line in lines]
        if all(ratio.q == 1 for ratio in ratios) and facts.holds(slope, NON_ZERO):
            return x, sum((other.rat * ratio for other, ratio in zip(free, ratios) if other is not x), value * 0)
    return None
