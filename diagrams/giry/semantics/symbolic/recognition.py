"""Recognising a piece of a measure as draws from the families, from their densities alone."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from giry.core.builder import Builder
from giry.core.errors import Declined
from giry.core.expr import Expr, Num, Symbol, sqrt
from giry.core.families import FAMILIES, Family, family_law
from giry.core.membership import coordinates
from giry.core.program import Draw, Program
from giry.core.types import REAL, Interval, PosDef, Type
from giry.core.values import Value, leaves, substitute_value
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import lowered, substitute
from giry.semantics.symbolic.algebra.reading import Reader
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, ring
from giry.semantics.symbolic.algebra.signs import Constraint
from giry.semantics.symbolic.algebra.terms import Term, added
from giry.semantics.symbolic.algebra.writing import Writer
from giry.semantics.symbolic.forms import Drawn, Part, wires_of
from giry.semantics.symbolic.matching import Matcher, Solution
from giry.semantics.symbolic.measure.elimination import enumerated, projected, span_of, whole_range
from giry.semantics.symbolic.measure.integrals import NoKernel
from giry.semantics.symbolic.measure.pieces import Piece, flat, merged
from giry.semantics.symbolic.measure.running import Run

_LARGEST_MATRIX = 3
_MOST_LISTED = 400
# These are better shown as sums of points.
_LISTED = ("Flip", "Bernoulli", "Categorical")


class _Template(NamedTuple):
    """A family's density at unknown arguments."""

    pieces: list[Piece]
    unknowns: list[Atom]
    shape: tuple[Value, ...]
    arguments: list[Rat]


class _Match(NamedTuple):
    family: Family
    size: int
    xs: Sequence[Atom]
    shape: tuple[Value, ...]
    arguments: list[Rat]
    rest: Piece


def _template(family: Family, size: int) -> _Template | None:
    key, notes = ("template", family, size), ring().notes
    if key not in notes:
        shape = tuple(map(coordinates, family.parameter_types(size), family.parameters))
        builder, run = Builder(), Run()
        builder.weigh(family.defined(*shape))
        drawn = builder.draw(family_law(family, size)[0], leaves(shape))
        cases = run.declare(leaves(shape), dense=True)
        pieces = [piece for facts in cases for piece in run.pieces(builder.finish(outputs=drawn), facts)]
        pieces = [piece for piece in pieces if len(piece.variables) == len(drawn) and not piece.facts.solved]
        arguments = [run.reader(pieces[0]).value(leaf) for leaf in leaves(shape)] if pieces else []
        unknowns = [term.factor.atoms[0] for term in run.given.values()]
        notes[key] = _Template(pieces, unknowns, shape, arguments) if pieces else None
    found: _Template | None = notes[key]
    return found


class Recogniser:
    """Families that the program uses are tried first, and then those with the fewest parameters."""

    def __init__(self, program: Program, names: Sequence[str], taken: dict[Atom, Expr]) -> None:
        self.shape, self.names, self.taken = program.outputs, names, taken
        used = {s.law.name for inner in program.walk() for s in inner.statements if isinstance(s, Draw)}
        others = (family for family in FAMILIES.values() if family.name not in _LISTED)
        self.families = sorted(others, key=lambda family: (family.name not in used, len(family.parameters)))
        self.exact = True

    def parts(self, pieces: Sequence[Piece], facts: Facts) -> list[Part]:
        """The pieces have mass in this case. Raises `NoKernel` if one of them is no draw from any family."""
        done: list[tuple[Piece, list[_Match]]] = []
        pending = [(piece, list[_Match]()) for piece in reversed(pieces)]
        if len(pieces) == 2 and len(xs := pieces[0].variables) == 1 and (halves := self._halves(pieces, xs, facts)):
            pending = [(halves.rest, [halves])]
        while pending:
            piece, matches = pending.pop()
            if not piece.variables:
                # A listed value may be there for only some of the params.
                done += [(piece, matches)] * facts.satisfy(piece.facts.constraints)
            elif piece.positive and (match := next(self._matches(piece, facts), None)):
                pending.append((match.rest, [match, *matches]))
            elif not matches and (short := [x for x in piece.variables if whole_range(piece.facts, x)]):
                pending += [(part, matches) for part in reversed(enumerated(piece, short[0], _MOST_LISTED))]
            else:
                raise NoKernel
        points = merged([replace(piece, facts=facts) for piece, matches in done if not matches])
        if len(points) > _MOST_LISTED or any(piece.facts is not facts for piece in points):
            points = [piece for piece, matches in done if not matches]
        points.sort(key=lambda piece: [value.factor.rational or 0 for _, value in sorted(piece.values.items())])
        whole = [*((piece, []) for piece in points), *(entry for entry in done if entry[1])]
        return [self._part(piece, matches) for piece, matches in whole]

    def _halves(self, pieces: Sequence[Piece], xs: Sequence[Atom], facts: Facts) -> _Match | None:
        """A family with a kink, such as Laplace, has one piece on each side of it."""
        one, two = pieces
        if one.positive and two.positive and (one.variables, one.values) == (two.variables, two.values):
            kinked = (f for f in self.families if f.support == REAL)
            with suppress(Declined):
                return next(
                    (m for f in kinked for pair in ([one, two], [two, one]) for m in _match(pair, xs, f, 0, facts)),
                    None,
                )
        return None

    def _matches(self, piece: Piece, facts: Facts) -> Iterator[_Match]:
        if any(ends[1] - ends[0] < 2 for x in piece.variables if (ends := whole_range(piece.facts, x))):
            return
        values = wires_of(self.shape, (Symbol("", REAL) for _ in piece.values))
        position = {leaf: i for i, leaf in enumerate(leaves(values))}
        for wire in reversed(values):
            lone = (piece.values[position[leaf]].factor.lone for leaf in leaves(wire))
            xs = [x for x in dict.fromkeys(lone) if x and x in piece.variables]
            if isinstance(wire, tuple) and len(xs) > 1 - (len(wire) == 2):
                yield from self._match_any(piece, xs, len(wire), facts)
        # What the program draws last is taken first, so that a hierarchy keeps its order.
        ages = {piece.values[i].factor.lone: getattr(leaf, "serial", 0) for i, leaf in enumerate(leaves(self.shape))}
        for x in sorted(piece.variables, key=lambda x: (ages.get(x, math.inf), x.index), reverse=True):
            yield from self._match_any(piece, [x], 0, facts)

    def _match_any(self, piece: Piece, xs: Sequence[Atom], size: int, facts: Facts) -> Iterator[_Match]:
        for family in self.families:
            types = list(family.parameters.values())
            has_matrix = any(type is PosDef for type in types)
            if all(isinstance(type, Type) for type in types) != (size == 0) or (has_matrix and size > _LARGEST_MATRIX):
                continue
            with suppress(Declined):
                variates = family_law(family, size)[0].variates
                if len(variates) == len(xs) and _might_fit(variates[-1].type, xs[-1], piece.facts):
                    yield from _match([piece], xs, family, size, facts)

    def _part(self, piece: Piece, matches: Sequence[_Match]) -> Part:
        writer = Writer(piece.facts, self.taken)
        used = {str(name).partition("[")[0] for name in self.taken.values()}
        draws, atoms, spelled = [], dict[Expr, Rat](), dict[Rat, Expr]()
        for family, size, xs, shape, arguments, _ in matches:
            stem = next((name for i, name in enumerate(self.names) if piece.values[i].factor.lone is xs[0]), "z")
            name = next(each for n in range(len(used) + 1) if (each := f"{stem}{n + 1 if n else ''}") not in used)
            used.add(name)
            law, point = family_law(family, size)
            written = [writer.value(argument) for argument in arguments]
            if "var" in family.also and any(each.kind == "root" for each in arguments[-1].atoms):
                written[-1] = sqrt(writer.value(arguments[-1] ** 2))
            symbols = [Symbol(name + variate.name.removeprefix("y"), REAL) for variate in law.variates]
            writer.names.update(zip(xs, symbols))
            given = wires_of(shape, written)
            draws.append(Drawn(family, size, given, substitute_value(point, law.binding(written, symbols))))
            # The last share of a simplex is written as the family writes it.
            reader = Reader(piece.facts, lambda symbol, _: Term.of(atoms[symbol]))
            atoms.update(zip((*law.inputs, *law.variates), (*arguments, *(x.rat for x in xs))))
            spelled.update(zip(map(reader.value, leaves(point)), leaves(draws[-1].point)))
        values = (piece.values[i] for i in range(len(piece.values)))
        wires = wires_of(self.shape, (spelled.get(v.value(piece.facts)) or writer.number(v) for v in values))
        part = Part(writer.weight(piece.weight), draws, wires)
        self.exact &= writer.exact
        return part


def _might_fit(support: Type, x: Atom, facts: Facts) -> bool:
    if not isinstance(support, Interval) or support.integer != x.integer:
        return False
    try:
        span = span_of(x, facts)
    except Split:
        return True
    return span is not None and all(
        (end is None) == (own is None) and (not isinstance(end, Num) or own == rat(end.value))
        for end, own in zip((support.lo, support.hi), span)
    )


def _match(pieces: Sequence[Piece], xs: Sequence[Atom], family: Family, size: int, facts: Facts) -> Iterator[_Match]:
    if (template := _template(family, size)) is None or len(template.pieces) != len(pieces):
        return
    moved = flat(own.substituted({old: x.rat for old, x in zip(own.variables, xs)})[:1] for own in template.pieces)
    for found in Matcher(pieces, moved, xs, template.unknowns).search(facts):
        rest, *others = (_remainder(*pair, xs, found) for pair in zip(pieces, moved))
        if (
            rest
            and len(found) == len(template.unknowns)
            and all(o and not added([rest.weight, -o.weight], facts).factor for o in others)
        ):
            arguments = [substitute(argument, found, rest.facts) for argument in template.arguments]
            yield _Match(family, size, xs, template.shape, arguments, rest)


def _remainder(piece: Piece, template: Piece, xs: Sequence[Atom], found: Solution) -> Piece | None:
    """What is left of the piece if the xs are drawn from the template. None unless that is exactly so."""
    facts = piece.facts
    with suppress(Split):
        support = [Constraint(substitute(value, found, facts), signs) for value, signs in template.facts.constraints]
        if not facts.satisfy(support) or len(rests := projected(facts, xs)) != 1:
            return None
        weight = piece.weight / template.weight.substituted(found, facts)
        if any(map(weight.has, xs)):
            weight = Term.exp(lowered(weight.logarithm(), facts))
        covered = all(case.satisfy(facts.constraints) for case in rests[0].where(support))
        if covered and not any(map(weight.has, xs)):
            return replace(
                piece, facts=rests[0], weight=weight, variables=tuple(x for x in piece.variables if x not in xs)
            )
    return None
