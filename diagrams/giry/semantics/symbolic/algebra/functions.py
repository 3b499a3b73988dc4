"""Logarithms, exponentials, roots and gamma functions, each in a normal form.

`log` is of the absolute value, so that it needs no signs. The way back does: `exp` asks its `Oracle`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from random import Random
from typing import Protocol

from flint import fmpq, fmpq_mat, fmpz

from giry.core.errors import Declined
from giry.core.limits import NUMBER_BITS
from giry.semantics.symbolic.algebra.ring import (
    Atom,
    Degenerate,
    Rat,
    atom,
    atoms_of,
    monomial,
    rat,
    ring,
    standing_variable,
    total,
)

_LARGEST_POWER = 64
_LARGEST_ROOT = 12
_LONGEST_SHIFT = 40
_LONGEST_CONSTANT_SHIFT = 3000
LOGARITHMS = ("log", "lgamma", "integral")


class Oracle(Protocol):
    def magnitude(self, value: Rat) -> Rat:
        """The absolute value."""

    def surely_positive(self, value: Rat) -> bool: ...


def pi() -> Rat:
    return atom("pi").rat


def log(value: Rat) -> Rat:
    """log |value|, as a sum over irreducible factors."""
    if not value:
        raise Degenerate("the logarithm of 0")
    key, notes = ("log of", value), ring().notes
    if key not in notes:
        constant, factors = value.factors()
        factors = [*factors, *_primes(abs(constant.p), 1), *_primes(constant.q, -1)]
        notes[key] = total(_log_of_factor(factor) * power for factor, power in factors)
    found: Rat = notes[key]
    return found


def _log_of_factor(factor: Rat) -> Rat:
    if (lone := factor.lone) and lone.kind == "exp":
        return lone.args[0]
    if lone and lone.kind == "root":
        return log(lone.args[0]) / int(lone.data)
    return atom("log", factor).rat


def _primes(number: fmpz, sign: int) -> Iterator[tuple[Rat, int]]:
    """Prime factors. A large number is split only by small primes and by the numbers met before."""
    if number.bit_length() > 40:
        for known in [each.args[0].whole for each in ring().atoms if each.kind == "log"] + list(range(2, 30)):
            power = 0
            while known and number % known == 0 and power < _LONGEST_CONSTANT_SHIFT:
                number, power = number // known, power + 1
            if known and power:
                yield rat(known), sign * power
    if number.bit_length() <= 40:
        yield from ((rat(int(prime)), sign * power) for prime, power in number.factor())
    elif number.is_square():
        yield from _primes(number.isqrt(), 2 * sign)
    else:
        yield rat(int(number)), sign


def lgamma(value: Rat) -> Rat:
    constant = value.rational
    if constant is not None and constant <= 0:
        raise Degenerate("the gamma function of a number that is not above 0")
    if constant is not None and constant.q <= 2 and constant <= 6:
        start = fmpq(1, constant.q)
        return log(rising(rat(start), int(constant - start))) + (log(pi()) / 2 if constant.q == 2 else 0)
    return atom("lgamma", value).rat


def rising(start: Rat, steps: int) -> Rat:
    return reduce(Rat.__mul__, (start + i for i in range(steps)), rat(1))


def floor(value: Rat) -> Rat:
    if (constant := value.rational) is not None:
        return rat(int(constant.floor()))
    if not value.den.is_one():
        return atom("floor", value).rat
    parts = (monomial(powers.items()) * c for c, powers in value.monomials())
    whole = total(part for part in parts if part.is_integral)
    return whole if whole == value else whole + atom("floor", value - whole).rat


def wave(kind: str, value: Rat) -> Rat:
    """A sine or cosine, with the sign of its argument and the quarter turns in it taken out."""
    turns = (value.partial(atom("pi")) * 2).whole or 0
    value, turns = value - pi() * fmpq(turns, 2), turns + (kind == "cos")
    if value and value.num.leading_coefficient() < 0:
        value, turns = -value, 2 - turns
    result = atom("cos" if turns % 2 else "sin", value).rat if value else rat(turns % 2)
    return -result if turns % 4 > 1 else result


def erf(value: Rat) -> Rat:
    if not value:
        return value
    return atom("erf", value).rat if value.num.leading_coefficient() > 0 else -atom("erf", -value).rat


class _Inside:
    """The signs under an integral, where no case may depend on the variable of integration."""

    def __init__(self, outer: Oracle, bound: Atom) -> None:
        self.outer, self.bound = outer, bound

    def surely_positive(self, value: Rat) -> bool:
        if not value.has(self.bound):
            return self.outer.surely_positive(value)
        inner = [each for each in value.atoms if each.has(self.bound)]
        groups = value.collect(inner)
        signed = [each for each in inner if each.kind != "exp" and (each is not self.bound or is_on_line(each))]
        return (
            not any(powers[inner.index(each)] % 2 for powers in groups for each in signed)
            and ((0,) * len(inner) in groups or not (signed or self.bound.integer))
            and self.surely_positive(value.denominator)
            and all(map(self.outer.surely_positive, groups.values()))
        )

    def magnitude(self, value: Rat) -> Rat:
        if not value.has(self.bound):
            return self.outer.magnitude(value)
        if found := [side for side in (value, -value) if self.surely_positive(side)]:
            return found[0]
        raise Declined("A sign under an integral is not known.")


def _bound_variable(depth: int, integer: bool, on_line: bool) -> Atom:
    bound = standing_variable(("bound", depth, on_line), integer)
    ring().notes["on line", bound] = on_line
    return bound


def is_on_line(bound: Atom) -> bool:
    """Whether an integral's variable runs over all reals. Otherwise it starts at 0."""
    return bool(ring().notes["on line", bound])


def integral(integrand: Rat, over: Atom, on_line: bool, oracle: Oracle) -> Rat:
    """log ∫ exp(integrand), or log Σ for an integer variable. Equal integrals become one atom."""
    inner = [each.data for each in atoms_of(integrand.mask) if each.kind == "integral" and each.has(over)]
    bound = _bound_variable(len(inner), over.integer, on_line)
    if bound in inner or (integrand.has(bound) and bound is not over):
        raise Declined("An integral with no closed form lies inside another.")
    inside = _Inside(oracle, bound)
    integrand = lowered(substitute(integrand, {over: bound.rat}, inside), inside)
    outside = constant_part(integrand, bound)
    made = atom("integral", integrand - outside, data=bound)
    made.mask = sum(1 << each.index for each in atoms_of(made.mask) if each is made or not each.has(bound))
    return outside + made.rat


def constant_part(value: Rat, *xs: Atom) -> Rat:
    """A part free of the variables, such that two values that differ by something free of them leave the same rest."""
    inside = [each for each in value.atoms if any(map(each.has, xs))]
    if len(below := value.denominator.collect(inside)) == 1:
        ((powers, scale),) = below.items()
        return value.collect(inside).get(powers, rat(0)) / scale
    for filler in (0, 1, 7):
        if value.denominator.replaced(images := {each: rat(filler * (i + 1) ** 3) for i, each in enumerate(inside)}):
            return value.replaced(images)
    return rat(0)


def linear_parts(value: Rat, atoms: list[Atom]) -> tuple[dict[Atom, Rat], Rat]:
    """The coefficient of each atom that stands in a term by itself among these, and the rest."""
    if not atoms or any(each in atoms for each in value.denominator.atoms):
        return {}, value
    groups, below = value.collect(atoms), value.denominator
    parts = {atoms[powers.index(1)]: part / below for powers, part in groups.items() if sum(powers) == 1}
    return parts, value - total(each.rat * part for each, part in parts.items())


def _shifted_down(argument: Rat, oracle: Oracle) -> tuple[Rat, int]:
    """The argument of a gamma function as a positive start and a whole number of steps."""
    if (constant := argument.rational) is not None:
        steps = int(constant.ceil()) - 1
        return (argument - steps, steps) if steps <= _LONGEST_CONSTANT_SHIFT else (argument, 0)
    offset = argument.replaced(dict.fromkeys(argument.atoms, rat(0))).rational if argument.den.is_one() else fmpq(1)
    if offset is None or offset > _LONGEST_SHIFT:
        # Far shifts meet at multiples of the longest one.
        steps = int((offset or fmpq(0)).floor()) % _LONGEST_SHIFT
        return (argument - steps, steps) if oracle.surely_positive(argument - steps) else (argument, 0)
    steps = 0
    while steps < 2 * _LONGEST_SHIFT and oracle.surely_positive(argument - (steps + 1)):
        steps += 1
    return argument - steps, steps


def _gamma_parts(each: Atom, oracle: Oracle) -> tuple[list[Rat], Rat]:
    """Γ(z) as factors and a logarithm, by the recurrence and, for 2z, by Legendre's duplication formula."""
    start, steps = _shifted_down(each.args[0], oracle)
    factors = [rising(start, steps)] if start.rational is not None else [start + i for i in range(steps)]
    slopes = [c for c, powers in start.monomials() if powers]
    if slopes and start.den.is_one() and all(c.q == 1 and c.p % 2 == 0 for c in slopes):
        halves = lgamma(start / 2) + lgamma((start + 1) / 2)
        return factors, lowered(halves, oracle) + (start - 1) * log(rat(2)) - log(pi()) / 2
    return factors, lgamma(start)


def lowered(value: Rat, oracle: Oracle) -> Rat:
    """With the gamma functions of variables in normal form."""
    parts = {a: _gamma_parts(a, oracle) for a in value.atoms if a.kind == "lgamma" and a.args[0].variables}
    return value.replaced({each: total(map(log, factors)) + rest for each, (factors, rest) in parts.items()})


def exp(value: Rat, oracle: Oracle) -> Rat:
    if not value:
        return rat(1)
    result = rat(1)
    for each in [each for each in value.atoms if each.kind == "lgamma" and not each.args[0].variables]:
        if (power := value.partial(each).whole) and abs(power) <= _LARGEST_POWER:
            factors, rest = _gamma_parts(each, oracle)
            factor = reduce(Rat.__mul__, factors, rat(1))
            result, value = result * factor**power, value + (rest - each.rat) * power
    value = lowered(value, oracle)
    parts, rest = linear_parts(value, [each for each in value.atoms if each.kind in LOGARITHMS])
    for each, coefficient in parts.items():
        for piece in _pieces(coefficient):
            power_of_base = _power(each.args[0], piece.rational, oracle) if each.kind == "log" else None
            result *= power_of_base or _exp_of_piece(piece * each.rat)
    for piece in _pieces(rest):
        result *= _exp_of_piece(piece)
    return result


def _pieces(value: Rat) -> list[Rat]:
    if len(value.den) > 1:
        return [value]
    return [monomial(powers.items()) * c / value.denominator for c, powers in value.monomials()]


def _power(base: Rat, exponent: fmpq | None, oracle: Oracle) -> Rat | None:
    if exponent is None or exponent.q > _LARGEST_ROOT:
        return None
    whole = base.whole
    if abs(exponent) > (NUMBER_BITS // 16 // whole.bit_length() if whole else _LARGEST_POWER):
        return None
    return fractional_power(base if exponent.q == 1 and exponent.p % 2 == 0 else oracle.magnitude(base), exponent)


def fractional_power(base: Rat, exponent: fmpq) -> Rat:
    """Of a polynomial that is not negative."""
    whole, part = divmod(int(exponent.p), int(exponent.q))
    return base**whole * atom("root", base, data=int(exponent.q)).rat ** part if part else base**whole


def _exp_of_piece(piece: Rat) -> Rat:
    """Known exponentials are used where the piece is a simple combination of their arguments."""
    known = [each for each in ring().atoms if each.kind == "exp" and not each.args[0].mask & ~piece.mask]
    if len(piece.den) > 1:
        options = [_combination(piece, known)]
    else:
        options = [{each: ratio} for each in known if (ratio := (piece / each.args[0]).rational) is not None]
    for powers in options:
        if powers and all(power.q <= _LARGEST_ROOT and abs(power) <= _LARGEST_POWER for power in powers.values()):
            return reduce(Rat.__mul__, (fractional_power(each.rat, power) for each, power in powers.items()))
    scale = piece.num.leading_coefficient()
    if len(piece.den) == 1 and scale.q == 1 and abs(scale) <= _LARGEST_POWER:
        return atom("exp", piece / scale).rat ** int(scale.p)
    return atom("exp", piece).rat if scale > 0 else 1 / atom("exp", -piece).rat


def _combination(target: Rat, basis: list[Atom]) -> dict[Atom, fmpq]:
    """The target as a rational combination of the atoms' arguments: guessed at random points, then checked."""
    if not basis:
        return {}
    random, columns = Random(0), [*(each.args[0].parts() for each in basis), target.parts()]
    points = [[random.randrange(1, 2**30) for _ in range(ring().context.nvars())] for _ in columns]
    reduced, rank = fmpq_mat([[num(*point) / (den(*point) or 1) for num, den in columns] for point in points]).rref()
    pivots = [next(j for j in range(len(columns)) if reduced[i, j]) for i in range(rank)]
    last = len(basis)
    powers = {basis[j]: reduced[i, last] for i, j in enumerate(pivots) if j < last and reduced[i, last]}
    return powers if total(each.args[0] * power for each, power in powers.items()) == target else {}


def substitute(value: Rat, images: Mapping[Atom, Rat], oracle: Oracle) -> Rat:
    """Replace variables, also inside atoms."""
    changed = sum(1 << each.index for each in images)
    known = dict(images)

    def inside(part: Rat) -> Rat:
        if not part.mask & changed:
            return part
        for each in part.atoms:
            if each.mask & changed and each not in known:
                if each.kind == "integral":
                    integrand = substitute(each.args[0], images, _Inside(oracle, each.data))
                    known[each] = integral(integrand, each.data, is_on_line(each.data), oracle)
                else:
                    known[each] = _rebuilt(each, inside(each.args[0]), oracle)
        return part.replaced(known)

    return inside(value)


def _rebuilt(old: Atom, argument: Rat, oracle: Oracle) -> Rat:
    match old.kind:
        case "exp":
            return exp(argument, oracle)
        case "root":
            return exp(log(argument) / old.data, oracle) if argument else argument
        case "sin" | "cos":
            return wave(old.kind, argument)
    return {"log": log, "lgamma": lgamma, "floor": floor, "erf": erf}[old.kind](argument)


def derivative(value: Rat, x: Atom) -> Rat:
    """Where it exists: that of `floor` is 0."""
    return total(value.partial(each) * _derivative_of_atom(each, x) for each in value.atoms if each.has(x))


def is_differentiable(value: Rat, x: Atom) -> bool:
    return not any(each.kind in ("lgamma", "integral", "erf") and each.has(x) for each in atoms_of(value.mask))


def _derivative_of_atom(each: Atom, x: Atom) -> Rat:
    if each is x or each.kind == "floor":
        return rat(int(each is x))
    inner = derivative(argument := each.args[0], x)
    match each.kind:
        case "log":
            return inner / argument
        case "exp":
            return inner * each.rat
        case "root":
            return inner * each.rat / (argument * int(each.data))
        case "sin" | "cos":
            return inner * wave(each.kind, argument + pi() / 2)
    raise Declined(f"The derivative in `{x.data}` of a gamma function or an integral has no closed form.")
