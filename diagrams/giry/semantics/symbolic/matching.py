"""Finding the parameters at which one density has the shape of another. What is found must still be proved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import constant_part, exp, log, lowered, substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, monomial
from giry.semantics.symbolic.algebra.signs import NEG, POS, ZERO, flipped
from giry.semantics.symbolic.algebra.solving import solutions
from giry.semantics.symbolic.measure.elimination import tightest
from giry.semantics.symbolic.measure.pieces import Piece

Solution = Mapping[Atom, Rat]
_MOST_STEPS = 300


class Hopeful(Facts):
    """Facts that never split: what might be positive is taken to be."""

    def holds(self, value: Rat, allowed: int) -> bool:
        signs = self.signs(value)
        return bool(next(sign for sign in (POS, NEG, ZERO) if sign & signs) & allowed)

    def surely_positive(self, value: Rat) -> bool:
        return self.signs(value) == POS


class Matcher:
    """The templates mention the unknowns, and each is to be one constant times its target, as a function of `xs`.

    A `linear` search solves only equations that are linear in all unknowns, and is quick to fail.
    After a search that fails, `misfit` is a term of a target's logarithm for which its template has no match.
    """

    def __init__(
        self,
        targets: Sequence[Piece],
        templates: Sequence[Piece],
        xs: Sequence[Atom],
        unknowns: Sequence[Atom],
        linear: bool = False,
    ) -> None:
        self.targets, self.templates, self.xs, self.unknowns = targets, templates, xs, unknowns
        self.linear = linear
        self.misfit: Rat | None = None
        self._x, self._unknown = sum(x.mask for x in xs), sum(q.mask for q in unknowns)
        self._steps = 0
        self._facts = Facts()

    def search(self, facts: Facts) -> Iterator[Solution]:
        """Splits where the tightest bound of a target is not known. Unknowns that do not matter are left out."""
        equations = [e for pair in zip(self.targets, self.templates) for e in self._same_bounds(*pair, facts)]
        own = [c for c in self.templates[0].facts.constraints if not c.value.mask & self._x]
        region = (facts.where([*self.targets[0].facts.constraints, *own]) or [facts])[0]
        self._facts = Hopeful(region.region, region.solved)
        return self._search({}, equations)

    def _same_bounds(self, target: Piece, template: Piece, facts: Facts) -> Iterator[Rat]:
        for x in self.xs:
            for way, end in self._ends(template, x):
                ends = [facts.reduce(at) for side, at in self._ends(target, x) if side == way]
                if end.mask & self._unknown and (best := tightest(ends, way, facts, [])) is not None:
                    yield end - best

    def _ends(self, piece: Piece, x: Atom) -> Iterator[tuple[int, Rat]]:
        for value, signs in piece.facts.region.constraints:
            line = value.polynomial_in(x) or []
            if len(line) == 2 and not (line[0].mask | line[1].mask) & self._x:
                side = flipped(signs) if piece.facts.signs(line[1]) == NEG else signs
                way = 1 if side & POS else -1
                yield way, -line[0] / line[1] + (way if x.integer and not side & ZERO else 0)

    def _at(self, value: Rat, known: Solution) -> Rat:
        return substitute(self._facts.reduce(value), known, self._facts)

    def _search(self, known: Solution, equations: Sequence[Rat]) -> Iterator[Solution]:
        tick()
        self._steps += 1
        with suppress(Declined, Split):
            pending = [e.numerator for equation in equations if (e := self._at(equation, known))]
            if self._steps > _MOST_STEPS or not self._is_allowed(known):
                return
            yield from self._solve_one(known, pending) if pending else self._next_equations(known)

    def _is_allowed(self, known: Solution) -> bool:
        own = (c for c in self.templates[0].facts.constraints if not c.value.mask & self._x)
        return all(self._facts.signs(self._at(value, known)) & signs for value, signs in own)

    def _solve_one(self, known: Solution, equations: list[Rat]) -> Iterator[Solution]:
        if not all(equation.mask & self._unknown for equation in equations):
            return

        def effort(pair: tuple[Rat, Atom]) -> tuple[bool, int, int, int]:
            degree = len(pair[0].polynomial_in(pair[1]) or range(9))
            return degree > 3, (pair[0].mask & self._unknown).bit_count(), degree, len(pair[0].num)

        for equation, q in sorted(((e, q) for e in equations for q in self.unknowns if e.has(q)), key=effort):
            if self.linear and any(sum(powers) > 1 for powers in equation.collect(self.unknowns)):
                continue
            with suppress(Declined, Split):
                roots = solutions(equation, q, self._facts)
                for root in roots:
                    further = {old: substitute(value, {q: root}, self._facts) for old, value in known.items()}
                    yield from self._search({**further, q: root}, equations)
                if self.linear or (equation.mask & self._unknown).bit_count() == 1:
                    return

    def _next_equations(self, known: Solution) -> Iterator[Solution]:
        gaps = [
            self._at(target.weight.logarithm(), {}) - self._at(template.weight.logarithm(), known)
            for target, template in zip(self.targets, self.templates)
        ]
        for gap in gaps:
            inner = [each for each in atoms_of(gap.mask) if each.mask & self._x]
            if mixed := next((each for each in inner if each.mask & self._unknown), None):
                options = [each.args[0] for each in inner if each.kind == mixed.kind and not each.mask & self._unknown]
                self.misfit = self.misfit or next((e.rat for e in inner if e.args and not e.mask & self._unknown), None)
                if mixed.kind == "exp":
                    # x^k is a whole power where k is a whole number.
                    options += [log(x.rat) * (len(gap.numerator.coefficients(x) or ()) - 1) for x in self.xs]
                for argument in options:
                    yield from self._search(known, self._same_argument(mixed, argument))
                return
        for gap in gaps:
            if terms := self._coefficients(gap if gap.mask & self._unknown else lowered(gap, self._facts)):
                self._note_misfit(terms)
                yield from self._search(known, list(terms.values()))
                return
        ratios = [exp(gap - gaps[0], self._facts) - 1 for gap in gaps[1:]]
        yield from self._search(known, ratios) if any(ratios) else [known]

    def _note_misfit(self, terms: dict[Rat, Rat]) -> None:
        stray = (term for term, part in terms.items() if not part.mask & self._unknown)
        self.misfit = self.misfit or next(stray, None)

    def _coefficients(self, value: Rat) -> dict[Rat, Rat]:
        """What must vanish for the value to be free of the xs, by the term that each multiplies."""
        rest = value - constant_part(value, *self.xs)
        inner = [each for each in rest.atoms if each.mask & self._x]
        below, scale = (rest.denominator, 1) if rest.denominator.mask & self._x else (1, rest.denominator)
        return {monomial(zip(inner, powers)) / below: part / scale for powers, part in rest.collect(inner).items()}

    def _same_argument(self, mixed: Atom, two: Rat) -> list[Rat]:
        (one,) = mixed.args
        if mixed.kind == "log":
            return list(self._coefficients(one / two).values())
        inner = [each for each in (one - two).atoms if each.mask & self._x]
        return list((one - two).collect(inner).values())


def active(pieces: Sequence[Piece], xs: Sequence[Atom], facts: Facts) -> list[Piece]:
    """Those that have mass in this case, for some values of the xs."""
    mask = sum(x.mask for x in xs)
    return [piece for piece in pieces if facts.satisfy(c for c in piece.facts.constraints if not c.value.mask & mask)]
