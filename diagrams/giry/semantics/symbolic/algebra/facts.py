"""What is known in one case, and the splitting of cases.

A question that the facts do not settle raises `Split`. `cases` catches it, and runs the same work again in each part.
So the work is written as if every sign were known, and no undecided condition is ever taken as false.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.balls import ball, sharpening
from giry.semantics.symbolic.algebra.functions import derivative, floor, is_differentiable, substitute
from giry.semantics.symbolic.algebra.ring import Atom, Degenerate, Rat, atoms_of, rat, ring
from giry.semantics.symbolic.algebra.signs import (
    NEG,
    NON_NEG,
    NON_ZERO,
    POS,
    ZERO,
    Constraint,
    Region,
    everywhere,
    flipped,
    of_number,
    powered,
    times,
)

T = TypeVar("T")

MOST_CASES = 3000
TOO_MANY_CASES = f"The algebra would need more than {MOST_CASES:,} cases."
_HIGHEST_DERIVATIVE = 5


class Split(Exception):
    """The work must be done separately where each of these holds. Together they cover all but a null set."""

    def __init__(self, options: Sequence[Constraint]) -> None:
        self.options = options

    @staticmethod
    def on(value: Rat, parts: Iterable[int]) -> Split:
        return Split([Constraint(value, signs) for signs in parts if signs])


@dataclass(frozen=True, eq=False)
class Facts:
    """A region, and the variables whose values equations have fixed. The region mentions none of those."""

    region: Region = field(default_factory=everywhere)
    solved: Mapping[Atom, Rat] = field(default_factory=dict)

    @property
    def constraints(self) -> list[Constraint]:
        return [*(Constraint(x.rat - value, ZERO) for x, value in self.solved.items()), *self.region.constraints]

    def reduce(self, value: Rat) -> Rat:
        return substitute(value, self.solved, Facts(self.region)) if self.solved else value

    def signs(self, value: Rat) -> int:
        return self.region.signs(self.reduce(value))

    def surely(self, value: Rat, allowed: int) -> bool:
        """Whether it holds, if that is known without cases."""
        try:
            return self.holds(value, allowed)
        except (Split, Degenerate):
            return False

    def surely_positive(self, value: Rat) -> bool:
        return self.surely(value, POS)

    def magnitude(self, value: Rat) -> Rat:
        signs = self.signs(value)
        return value if not signs & NEG or (signs & POS and self.holds(value, NON_NEG)) else -value

    def sign(self, value: Rat) -> int:
        """-1, 0 or 1."""
        return 0 if self.holds(value, ZERO) else 1 if self.holds(value, POS) else -1

    def is_integer(self, value: Rat) -> bool:
        return self.holds(value - floor(value), ZERO)

    def floor(self, value: Rat) -> Rat:
        if value.rational is None and not value.variables:
            whole = next(filter(None, (each.unique_fmpz() for each in sharpening(lambda: ball(value, {}).floor()))), 0)
            if not self.signs(value - int(whole)) & NEG and self.signs(value - int(whole) - 1) == NEG:
                return rat(int(whole))
        return floor(value)

    def holds(self, value: Rat, allowed: int) -> bool:
        """Whether the value has one of these signs, almost surely."""
        value = self.reduce(value)
        possible = self.region.signs(value)
        if not possible & allowed or not possible & ~allowed:
            return bool(possible & allowed)
        constant, factors = value.factors()
        settled = of_number(constant)
        pending = []
        for factor, power in factors:
            signs = self.region.signs(factor)
            if signs & ZERO and (power < 0 or self._misses_zero(factor, _HIGHEST_DERIVATIVE)):
                signs = signs & NON_ZERO or signs
            if powered(signs, power) in (NEG, ZERO, POS):
                settled = times(settled, powered(signs, power))
            else:
                pending.append((factor, power, signs))
        possible = settled
        for _, power, signs in pending:
            possible = times(possible, powered(signs, power))
        if not possible & allowed or not possible & ~allowed:
            return bool(possible & allowed)
        factor, power, signs = pending[0]
        if len(pending) == 1 and power % 2 and allowed not in (ZERO, NON_ZERO):
            wanted = allowed if settled == POS else flipped(allowed)
            raise Split.on(factor, (signs & wanted, signs & ~wanted))
        if allowed in (ZERO, NON_ZERO):
            factor, power, signs = next(entry for entry in pending if entry[2] & ZERO)
        raise Split.on(factor, (signs & POS, signs & NEG, signs & ZERO))

    def _misses_zero(self, factor: Rat, depth: int) -> bool:
        """Whether the zeros form a null set, as they do if those of a derivative in a dense variable do."""
        obstacle = None
        for x in reversed(atoms_of(factor.mask & ring().dense) if depth else []):
            if is_differentiable(factor, x) and (slope := derivative(factor, x)):
                doubtful = [f for f, _ in slope.factors()[1] if self.region.signs(f) & ZERO]
                try:
                    if all(self._misses_zero(f, depth - 1) for f in doubtful if f.mask & ring().dense) and all(
                        self.holds(f, NON_ZERO) for f in doubtful if not f.mask & ring().dense
                    ):
                        return True
                except Split as split:
                    obstacle = obstacle or split
        if obstacle:
            raise obstacle
        return False

    def where(self, constraints: Iterable[Constraint]) -> list[Facts]:
        """The cases that make up the part where all of these hold."""
        parts = [self]
        for constraint in constraints:
            parts = [case for part in parts for case in part._where(constraint)]
        return parts

    def _where(self, constraint: Constraint) -> list[Facts]:
        found, pending = [], [self]
        while pending:
            case = pending.pop()
            try:
                found += [case] * case.holds(*constraint)
            except Split as split:
                # The part where the constraint plainly fails need not be built.
                options = [option for option in split.options if not _excludes(option, constraint)]
                pending += reversed(case.parts(options))
        return found

    def parts(self, options: Iterable[Constraint]) -> list[Facts]:
        return [part for option in options for part in self._assuming(option)]

    def _assuming(self, constraint: Constraint) -> list[Facts]:
        tick()
        value, signs = constraint
        if (region := self.region.restricted(constraint)) is None:
            return []
        if variables := value.variables:
            x = variables[-1]
            parts = value.polynomial_in(x) if signs == ZERO else None
            if parts and len(parts) == 2 and not x.dense:
                if not (slope := self.region.signs(parts[1])) & ZERO:
                    return self._solving(x, -parts[0] / parts[1])
                if slope != ZERO:
                    return self.where([Constraint(parts[1], NON_ZERO), constraint]) + self.where(
                        Constraint(part, ZERO) for part in reversed(parts)
                    )
            ends = region.bounds.get(x, ())
            for lo in ends if not x.dense else ():
                if not lo.upper and any(hi.upper and hi.at == lo.at for hi in ends):
                    return Facts(region, self.solved)._solving(x, lo.at)
        return [Facts(region, self.solved)]

    def _solving(self, x: Atom, value: Rat) -> list[Facts]:
        result = []
        for part in self.where([Constraint(value - floor(value), ZERO)] if x.integer else []):
            result += part.changed({x: value}, keep=True)
        return result

    def changed(self, images: Mapping[Atom, Rat], keep: bool = False) -> list[Facts]:
        """These facts with variables replaced. With `keep`, that the variables have these values is a fact too."""
        parts = [Facts()]
        touched = sum(1 << x.index for x in images)
        for value, signs in self.region.constraints:
            if value.mask & touched:
                moved = [case for part in parts for case in part.cases(_substitution(value, images))]
                parts = [case for part, image in moved for case in part._where(Constraint(image, signs))]
            else:
                parts = [case for part in parts for case in part._restated(Constraint(value, signs))]
        older = {**self.solved, **images} if keep else self.solved

        def values(case: Facts) -> dict[Atom, Rat]:
            return {x: case.reduce(substitute(value, images, case)) for x, value in older.items()}

        return [Facts(case.region, {**found, **case.solved}) for part in parts for case, found in part.cases(values)]

    def _restated(self, constraint: Constraint) -> list[Facts]:
        """A constraint that is already in normal form."""
        if self.solved or constraint.signs == ZERO:
            return self._where(constraint)
        possible = self.region.signs(constraint.value)
        return [self] if not possible & ~constraint.signs else self._assuming(constraint)

    def without(self, x: Atom, instead: Iterable[Constraint]) -> list[Facts]:
        """The constraints on a variable give way to others."""
        parts = [Facts()]
        for constraint in self.region.constraints:
            if not constraint.value.has(x):
                parts = [case for part in parts for case in part._restated(constraint)]
        parts = [case for part in parts for case in part.where(instead)]

        def values(case: Facts) -> dict[Atom, Rat]:
            return {old: case.reduce(value) for old, value in self.solved.items()}

        return [Facts(case.region, {**found, **case.solved}) for part in parts for case, found in part.cases(values)]

    def cases(self, work: Callable[[Facts], T]) -> Iterator[tuple[Facts, T]]:
        """The result of the work in each of the cases that it needs."""
        pending = [self]
        for _ in range(2 * MOST_CASES):
            if not pending:
                return
            case = pending.pop()
            try:
                result = work(case)
            except Split as split:
                pending += reversed(case.parts(split.options))
            else:
                yield case, result
        raise Declined(TOO_MANY_CASES)

    def satisfy(self, constraints: Iterable[Constraint]) -> bool:
        own = set(self.region.constraints)
        return all(constraint in own or self.holds(*constraint) for constraint in constraints)


def _substitution(value: Rat, images: Mapping[Atom, Rat]) -> Callable[[Facts], Rat]:
    return lambda case: substitute(value, images, case)


def _excludes(option: Constraint, goal: Constraint) -> bool:
    scale = (goal.value / option.value).rational if goal.value.atoms == option.value.atoms else None
    return scale is not None and not times(of_number(scale), option.signs) & goal.signs
