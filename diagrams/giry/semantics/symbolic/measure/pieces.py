"""A piece of a measure: a weight on a region, and the values that are computed there."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from typing import Any, TypeVar

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import MOST_CASES, TOO_MANY_CASES, Facts, Split
from giry.semantics.symbolic.algebra.functions import derivative, log, substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, ring, variable
from giry.semantics.symbolic.algebra.signs import NON_NEG, NON_ZERO, POS, ZERO, Constraint, Region, everywhere
from giry.semantics.symbolic.algebra.solving import solutions
from giry.semantics.symbolic.algebra.terms import Term, added

T = TypeVar("T")

_ON_AN_EDGE = "An observation lies on the edge of a support, where the algebra cannot take the limit."


@dataclass(frozen=True, eq=False)
class Piece:
    """The weight is a density in the `variables`: against Lebesgue measure, or counting measure for integers.

    It is 0 where the facts fail, also where they speak only of params. A `positive` piece is a true part of the
    measure. Other pieces may cancel, so that one of them diverges says nothing. An `infinite` one is positive.
    """

    facts: Facts
    weight: Term
    variables: tuple[Atom, ...] = ()
    values: Mapping[Any, Term] = field(default_factory=dict)
    positive: bool = True
    infinite: bool = False
    fixed: tuple[tuple[Atom, Rat], ...] = ()  # variables that equations have taken away, for witnesses

    @property
    def read(self) -> int:
        """The atoms that its values mention."""
        return reduce(or_, (value.mask for value in self.values.values()), 0)

    @property
    def never_vanishes(self) -> bool:
        return self.positive and (self.weight.factor.rational or 0) > 0

    @property
    def hidden(self) -> list[Atom]:
        read = self.read
        return [x for x in self.variables if not x.mask & read]

    def weighted(self, term: Term, positive: bool = True) -> Piece:
        weight = self.weight * (term.absorbed() if positive else term)
        return replace(self, weight=weight, positive=self.positive and positive)

    def with_values(self, values: Iterable[tuple[Hashable, Term]]) -> Piece:
        return replace(self, values={**self.values, **dict(values)})

    def mapped(self, facts: Facts, change: Callable[[Term], Term]) -> Piece:
        values = {key: change(value) for key, value in self.values.items()}
        return replace(self, facts=facts, weight=change(self.weight), values=values)

    def under(self, facts: Facts) -> Piece:
        """The part in a narrower case. A variable of its own that an equation fixes is thereby summed out."""
        if not facts.solved:
            return replace(self, facts=facts)
        others = {x: value for x, value in facts.solved.items() if x not in self.variables}
        piece = self.mapped(Facts(facts.region, others), lambda term: term.under(facts))
        fixed = (*self.fixed[-8:], *((x, facts.solved[x]) for x in self.variables if x in facts.solved))
        return replace(piece, variables=tuple(x for x in self.variables if x not in facts.solved), fixed=fixed)

    def cases(self, work: Callable[[Piece], T]) -> Iterator[T]:
        """The work must take its formulas from the piece that it is given, which may have lost variables."""
        return (result for _, result in self.facts.cases(lambda facts: work(self.under(facts))))

    def within(self, parts: Iterable[Facts]) -> list[Piece]:
        return [piece for part in parts for _, piece in part.cases(self.under)]

    def where(self, constraints: Iterable[Constraint]) -> list[Piece]:
        return self.within(self.facts.where(constraints))

    def substituted(self, images: Mapping[Atom, Rat], parts: Iterable[Facts] | None = None) -> list[Piece]:
        """`parts` are the facts after the change, if the caller has worked them out."""

        def work(facts: Facts) -> Piece:
            return self.mapped(facts, lambda term: term.substituted(images, facts)).under(facts)

        return [
            piece for part in (self.facts.changed(images) if parts is None else parts) for _, piece in part.cases(work)
        ]

    def swapping(self, old: Atom | None, new: Atom | None) -> Piece:
        kept = tuple(x for x in self.variables if x is not old)
        return replace(self, variables=(*kept, new) if new else kept)


def flat(groups: Iterable[Iterable[Piece]]) -> list[Piece]:
    pieces: list[Piece] = []
    for group in groups:
        pieces += group
        if len(pieces) > MOST_CASES:
            raise Declined(TOO_MANY_CASES)
    return pieces


def merged(pieces: Sequence[Piece]) -> list[Piece]:
    """Pieces that differ only by a constant factor become one."""
    groups: dict[Hashable, list[Piece]] = {}
    for piece in pieces:
        own = sum(x.mask for x in piece.variables)
        shape = piece.weight if piece.weight.mask & own else None
        place = frozenset(piece.facts.constraints), piece.variables, frozenset(piece.values.items())
        groups.setdefault((place, shape and shape.log, piece.positive, piece.infinite), []).append(piece)

    def sum_of(group: list[Piece], facts: Facts) -> list[Piece]:
        weight = added((piece.weight.under(facts) for piece in group), facts)
        weight = weight.absorbed() if all(piece.never_vanishes for piece in group) else weight
        return [replace(group[0], weight=weight).under(facts)] if weight.factor else []

    def merge(group: list[Piece]) -> list[Piece]:
        return group if len(group) == 1 else flat(sums for _, sums in group[0].facts.cases(partial(sum_of, group)))

    return flat(map(merge, groups.values()))


def solved_for(piece: Piece, x: Atom, equation: Rat, new: Atom | None = None) -> list[Piece]:
    """The piece times δ(equation), with a dense variable integrated out. `new` is a variable that takes its place.

    Without one this is an observation, and a solution on an edge of the region is refused: there the limit of small
    intervals depends on what lies beyond the edge.
    """
    slope = derivative(equation, x)
    own = [constraint for constraint in piece.facts.region.constraints if constraint.value.has(x)]
    # The equation's atoms may owe their definedness to the constraints that are set aside here.
    domain = [
        Constraint(each.args[0], NON_NEG if each.kind == "root" else POS)
        for each in atoms_of(equation.mask)
        if each.kind in ("root", "lgamma") and not each.has(x)
    ]

    def at_root(facts: Facts, root: Rat) -> Piece | None:
        root = facts.reduce(root)
        for value, signs in own:
            image = substitute(value, {x: root}, facts)
            if new is None and facts.holds(image, ZERO):
                raise Declined(_ON_AN_EDGE)
            if not facts.holds(image, signs):
                return None
        if not facts.holds(substitute(equation.denominator, {x: root}, facts), NON_ZERO):
            return None
        if not facts.holds(stretch := substitute(slope, {x: root}, facts), NON_ZERO):
            raise Declined("An observation lies where a function is flat, so that its density may be infinite.")
        moved = piece.swapping(x, new).mapped(facts, lambda term: term.substituted({x: root}, facts))
        return moved.weighted(Term.exp(-log(stretch))).under(facts)

    def each_root(facts: Facts, root: Rat) -> list[Piece]:
        return [found for _, found in facts.cases(lambda case: at_root(case, root)) if found]

    found = [
        (case, root)
        for part in piece.facts.without(x, domain)
        for case, roots in part.cases(lambda facts: solutions(facts.reduce(equation), x, facts))
        for root in roots
    ]
    pieces = flat(each_root(*pair) for pair in found)
    if new is None and not pieces and any(touches(case, own, {x: root}) for case, root in found):
        raise Declined(_ON_AN_EDGE)
    return pieces


def touches(facts: Facts, constraints: Sequence[Constraint], images: Mapping[Atom, Rat]) -> bool:
    """Whether the constraints might hold on the boundary of the region."""
    region: Region | None = everywhere()
    with suppress(Declined, Split):
        for value, signs in (*facts.region.constraints, *constraints):
            image = substitute(value, images, facts)
            region = region and region.restricted(Constraint(image, signs | ZERO * bool(image.mask & ring().dense)))
    return region is not None


def moving(piece: Piece, value: Rat) -> list[Atom]:
    """The piece's dense variables with which the value almost surely changes, the simplest first."""
    found = [x for x in reversed(piece.variables) if x.dense and value.has(x)]
    found.sort(key=lambda x: len(value.numerator.polynomial_in(x) or range(9)))
    return [x for x in found if piece.facts.holds(derivative(value, x), NON_ZERO)]


def solved_for_any(piece: Piece, candidates: Sequence[Atom], equation: Rat, new: Atom | None = None) -> list[Piece]:
    reasons = []
    for x in candidates:
        try:
            return solved_for(piece, x, equation, new)
        except Declined as reason:
            reasons.append(reason)
    raise reasons[0]


def without_floors(piece: Piece) -> list[Piece]:
    """Each `floor` of a dense variable that is hidden, or that a value reads, becomes an integer with bounds."""
    dense, hidden = (sum(x.mask for x in xs if x.dense) for xs in (piece.variables, piece.hidden))
    mask = reduce(or_, (each.value.mask for each in piece.facts.region.constraints), piece.read | piece.weight.mask)
    floors = (each for each in atoms_of(mask) if each.kind == "floor")
    step = next((each for each in floors if each.mask & (dense if piece.read >> each.index & 1 else hidden)), None)
    if step is None:
        return [piece]
    k = variable("floor", integer=True)
    inside = [Constraint(step.args[0] - k.rat, NON_NEG), Constraint(k.rat + 1 - step.args[0], POS)]
    parts = [part for facts in piece.facts.changed({step: k.rat}) for part in facts.where(inside)]
    return flat(map(without_floors, piece.swapping(None, k).substituted({step: k.rat}, parts)))
