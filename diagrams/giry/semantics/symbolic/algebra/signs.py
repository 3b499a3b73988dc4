"""Which signs a rational function can take on a region. The answers are sound, and may allow too much.

A set of signs is a union of `NEG`, `ZERO` and `POS`. A constraint that is linear in its newest atom is a bound on
that atom, and opposite bounds give a constraint on older atoms, as in Fourier–Motzkin elimination. A polynomial is
then judged by expanding it about the bounds of its newest atom, which leaves questions about older ones.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from math import comb
from typing import NamedTuple

from flint import fmpq

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.balls import sign_at
from giry.semantics.symbolic.algebra.functions import Oracle, exp, log
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, ring, total

NEG, ZERO, POS = 1, 2, 4
NON_POS, NON_ZERO, NON_NEG, ANY = NEG | ZERO, NEG | POS, ZERO | POS, NEG | ZERO | POS
STRICT = (NEG, POS)
_DEEPEST_PEEL = 3


def flipped(signs: int) -> int:
    return signs & ZERO | (signs & NEG) << 2 | (signs & POS) >> 2


def times(left: int, right: int) -> int:
    return (right if left & POS else 0) | (flipped(right) if left & NEG else 0) | left & ZERO


def plus(left: int, right: int) -> int:
    either = left | right
    return ANY if (left & POS and right & NEG) or (left & NEG and right & POS) else either & NON_ZERO | left & right


def powered(signs: int, power: int) -> int:
    if power % 2 == 0:
        signs = (signs & ZERO | (POS if signs & NON_ZERO else 0)) if power else POS
    return signs & NON_ZERO if power < 0 else signs


def of_number(number: fmpq | int) -> int:
    return POS if number > 0 else NEG if number < 0 else ZERO


class Constraint(NamedTuple):
    value: Rat
    signs: int


class Bound(NamedTuple):
    """`gap` holds the signs that the distance to the bound can have."""

    at: Rat
    upper: bool
    gap: int


def newest(value: Rat) -> Atom:
    return max(value.atoms, key=lambda each: each.rank)


def shifted(coefficients: Sequence[Rat], origin: Rat, step: Rat) -> list[Rat]:
    """The coefficients of p(origin + step · t)."""
    result = list(coefficients)
    for start in range(len(result) - 1 if origin else 0):
        for i in reversed(range(start, len(result) - 1)):
            result[i] += result[i + 1] * origin
    return result if step == 1 else [part * step**power for power, part in enumerate(result)]


class Region:
    """Where some irreducible polynomials have given signs. It does not change once `restricted` has returned it."""

    def __init__(self) -> None:
        self.constraints: tuple[Constraint, ...] = ()
        self.known: dict[Rat, int] = {}
        self.bounds: dict[Atom, tuple[Bound, ...]] = {}
        self._answers: dict[Rat, int] = {}
        self._parts: dict[Constraint, Region | None] = {}
        self._peels = 0

    def restricted(self, constraint: Constraint) -> Region | None:
        """The part where this holds too, or None if that is shown to be empty."""
        if constraint not in self._parts:
            part = Region()
            part.constraints = (*self.constraints, constraint)
            part.known, part.bounds, part._answers = dict(self.known), dict(self.bounds), dict(self._answers)
            self._parts[constraint] = part if part._learn(*constraint) else None
        return self._parts[constraint]

    def _learn(self, value: Rat, allowed: int) -> bool:
        possible = self.signs(value)
        if not possible & allowed or not possible & ~allowed:
            return bool(possible & allowed)
        constant, factors = value.factors()
        open_factors = [(factor, power) for factor, power in factors if self._irreducible(factor) not in STRICT]
        if len(open_factors) != 1 or open_factors[0][1] % 2 == 0:
            return True
        others = (powered(self._irreducible(f), power) for f, power in factors if f is not open_factors[0][0])
        allowed = times(reduce(times, others, of_number(constant)), allowed & possible)
        value = open_factors[0][0]
        self.known[value] = allowed
        self._answers = {asked: signs for asked, signs in self._answers.items() if signs in STRICT}
        return not value.variables or self._learn_bounds(value, allowed)

    def _learn_bounds(self, value: Rat, allowed: int) -> bool:
        if value.is_integral and allowed in STRICT:
            value, allowed = value - (1 if allowed == POS else -1), allowed | ZERO
        top = newest(value)
        parts = value.coefficients(top) or []
        if len(parts) == 2 and (slope := self.signs(parts[1])) in STRICT:
            at, side = -parts[0] / parts[1], times(slope, allowed)
            for upper in (False, True):
                if not side & (POS if upper else NEG):
                    bound = _tightened(top, Bound(at, upper, flipped(side) if upper else side))
                    opposite = [other for other in self.bounds_of(top) if other.upper != upper]
                    self.bounds[top] = (*self.bounds.get(top, ()), bound)
                    for other in opposite:
                        width = bound.at - other.at if upper else other.at - bound.at
                        if not self._learn(width, plus(bound.gap, other.gap)):
                            return False
        return all(self._learn(simpler, allowed) for simpler in self._peeled(value, top))

    def signs(self, value: Rat) -> int:
        if (constant := value.rational) is not None:
            return of_number(constant)
        if (found := self._answers.get(value)) is None:
            found = self._termwise(value) if len(value.atoms) > 1 else ANY
            if found not in STRICT:
                constant, factors = value.factors()
                found &= reduce(times, (powered(self._irreducible(f), n) for f, n in factors), of_number(constant))
            # No sign at all means that the region is empty, and then any answer is true.
            found = self._answers[value] = found or ZERO
        return found

    def _termwise(self, value: Rat) -> int:
        """The quick answer for a sum of positive terms, which needs no factoring."""
        same = value.den.is_one() and {of_number(c) for c in value.num.coeffs()}
        if same and len(same) == 1 and all(self.signs(each.rat) == POS for each in value.atoms):
            return same.pop()
        return ANY

    def _irreducible(self, value: Rat) -> int:
        if (found := self._answers.get(value)) is None:
            tick()
            # This stops a question that leads back to itself.
            found = self._answers[value] = self.known.get(value, ANY)
            for evidence in self._evidence(value) if found not in (NEG, ZERO, POS) else ():
                found &= evidence
                if found in (0, NEG, ZERO, POS):
                    break
            found = self._answers[value] = found or ZERO
        return found

    def _evidence(self, value: Rat) -> Iterator[int]:
        if not value.variables and (sign := sign_at(value, {})) is not None:
            yield of_number(sign)
        if (signs := self._in_box(value)) is not None:
            yield signs
            return
        top = newest(value)
        parts, bounds = value.coefficients(top) or [], self.bounds_of(top)
        if len(parts) > 1 and len(value.num) > 1:
            yield self._series(parts, self.signs(top.rat))
        for bound in bounds:
            yield self._series(shifted(parts, bound.at, rat(-1 if bound.upper else 1)), bound.gap)
        if len(parts) == 3 and (lead := self.signs(parts[2])) in (NEG, POS, NON_NEG, NON_POS):
            yield self._quadratic(parts, lead)
        if len(parts) > 2 or self.signs(parts[-1]) not in STRICT:
            yield from (self._between(parts, lo, hi) for lo in bounds for hi in bounds if hi.upper and not lo.upper)
        yield from map(self.signs, self._peeled(value, top))
        # Expanding hides that b·y + (y - k)² is positive. Dropping the term in b shows it.
        for other in reversed(value.atoms) if len(parts) > 2 else ():
            own = value.coefficients(other) or []
            if other is not top and not any(own[1:-1]) and self.signs(own[-1]) != ANY != self.signs(other.rat):
                yield self._series(own, self.signs(other.rat))
                break

    def _in_box(self, value: Rat) -> int | None:
        """The exact answer for a line in variables that have only constant bounds."""
        if value.num.total_degree() != 1 or any(each.kind != "variable" for each in value.atoms):
            return None
        if any(bound.at.rational is None for x in value.atoms for bound in self.bounds.get(x, ())):
            return None
        signs, parts = ANY, value.num.coeffs()
        for side in (1, -1):
            least, gap = parts[-1] * side if len(parts) > len(value.atoms) else fmpq(0), ZERO
            for x, slope in zip(value.atoms, parts):
                own = (b for b in self.bounds.get(x, ()) if b.upper == (slope * side < 0))
                ends = [((bound.at.rational or 0) * slope * side, -bound.gap.bit_count(), bound.gap) for bound in own]
                if not ends:
                    break
                least, gap = least + max(ends)[0], plus(gap, max(ends)[2])
            else:
                signs &= times(of_number(side), plus(of_number(least), gap))
        return signs

    def _series(self, parts: Sequence[Rat], base: int) -> int:
        return self._sum((part, powered(base, power)) for power, part in reversed(list(enumerate(parts))))

    def _sum(self, terms: Iterable[tuple[Rat, int]]) -> int:
        result = ZERO
        for part, factor in terms:
            if part and (factor == ANY or (result := plus(result, times(self.signs(part), factor))) == ANY):
                return ANY
        return result

    def _quadratic(self, parts: Sequence[Rat], lead: int) -> int:
        room = self.signs(parts[0] * parts[2] * 4 - parts[1] * parts[1])
        if lead in STRICT:
            return ANY if room & NEG else times(lead, plus(room, NON_NEG))
        # Where the leading term vanishes, so does the linear one.
        return ANY if room & NEG or self.signs(parts[0]) & ~lead else lead

    def _between(self, parts: Sequence[Rat], lo: Bound, hi: Bound) -> int:
        """In Bernstein's basis, a value is a weighted mean of the coefficients."""
        unit, n = shifted(parts, lo.at, hi.at - lo.at), len(parts) - 1
        means = [total(unit[j] * fmpq(comb(k, j), comb(n, j)) for j in range(k + 1)) for k in range(n + 1)]
        signs = self._sum((mean, times(powered(lo.gap, k), powered(hi.gap, n - k))) for k, mean in enumerate(means))
        if signs != ANY and self.signs(means[0]) in STRICT and self.signs(means[-1]) in STRICT:
            return signs & NON_ZERO
        return signs

    def bounds_of(self, each: Atom) -> list[Bound]:
        return [*reversed(self.bounds.get(each, ())), *self._own_bounds(each)]

    def _own_bounds(self, each: Atom) -> Iterator[Bound]:
        def beside(at: int, side: int) -> Iterator[Bound]:
            if not side & NEG:
                yield Bound(rat(at), False, side)
            if not side & POS:
                yield Bound(rat(at), True, flipped(side))

        argument = each.args[0] if each.args else rat(0)
        match each.kind:
            case "pi":
                yield from (Bound(rat(fmpq(333, 106)), False, POS), Bound(rat(fmpq(355, 113)), True, POS))
            case "exp":
                yield from beside(0, POS)
                yield from beside(1, self.signs(argument))
                yield Bound(argument + 1, False, NON_NEG)
            case "log":
                yield from beside(0, times(self.signs(argument - 1), self.signs(argument + 1)))
                if self.signs(argument) == POS:
                    yield Bound(argument - 1, True, NON_NEG)
            case "root":
                yield from beside(0, self.signs(argument) & NON_NEG or ZERO)
                yield from beside(1, self.signs(argument - 1))
            case "floor":
                yield from beside(0, ANY if self.signs(argument) & NEG else NON_NEG)
                yield from (Bound(argument, True, NON_NEG), Bound(argument - 1, False, POS))
            case "erf":
                yield from (*beside(-1, POS), *beside(1, NEG), *beside(0, self.signs(argument)))
            case "sin" | "cos":
                yield from (*beside(-1, NON_NEG), *beside(1, NON_POS))
            case "constant" if sign := sign_at(each.rat, {}):
                yield from beside(0, of_number(sign))

    def _peeled(self, value: Rat, top: Atom) -> Iterator[Rat]:
        if top.kind in ("log", "exp", "root") and self._peels < _DEEPEST_PEEL:
            self._peels += 1
            try:
                try:
                    simpler = peeled(value, top, self)
                except Declined:
                    return
                if simpler is not None:
                    yield simpler
            finally:
                self._peels -= 1

    def magnitude(self, value: Rat) -> Rat:
        if (signs := self.signs(value)) & NON_ZERO == NON_ZERO:
            raise Declined("A sign is not known.")
        return -value if signs & NEG else value

    def surely_positive(self, value: Rat) -> bool:
        return self.signs(value) == POS


def _tightened(each: Atom, bound: Bound) -> Bound:
    if not each.integer or (at := bound.at.rational) is None:
        return bound
    at = -at if bound.upper else at
    least = int(at.floor()) + 1 if bound.gap == POS else int(at.ceil())
    return Bound(rat(-least if bound.upper else least), bound.upper, NON_NEG)


def peeled(value: Rat, top: Atom, oracle: Oracle) -> Rat | None:
    """Something of the same sign in which this logarithm, exponential or root is undone."""
    parts = value.coefficients(top)
    if parts is None or len(parts) != 2:
        return None
    slope = 1 if oracle.surely_positive(parts[1]) else -1 if oracle.surely_positive(-parts[1]) else 0
    if not slope:
        return None
    target, (argument,) = -parts[0] / parts[1], top.args
    if top.kind == "log":
        return (oracle.magnitude(argument) - exp(target, oracle)) * slope
    if not oracle.surely_positive(target):
        return None
    return (argument - (log(target) if top.kind == "exp" else target**top.data)) * slope


def everywhere() -> Region:
    found: Region = ring().notes.setdefault("everywhere", Region())
    return found
