"""All real solutions of an equation in one variable, and the sign of a formula from those of linear ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from flint import fmpq

from giry.core.errors import Declined
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import exp, linear_parts, log
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, total

Sign = Callable[[Rat], int]
_DEEPEST = 8
_HIGHEST_ROOT = 12


class Unsolved(Declined):
    def __init__(self, x: Atom) -> None:
        super().__init__(f"A function of the wire `{x.data}` has no inverse that the algebra can find.")


def real_roots(coefficients: Sequence[Rat], sign: Sign, facts: Facts) -> tuple[int, list[Rat]] | None:
    """The leading sign and the real roots, repeats included, of a line, a quadratic or `a·x^k + b`."""
    parts = list(coefficients)
    while parts and not sign(parts[-1]):
        parts.pop()
    if len(parts) < 2:
        return (sign(parts[0]) if parts else 0), []
    lead, degree = sign(parts[-1]), len(parts) - 1
    if degree == 1:
        return lead, [-parts[0] / parts[1]]
    centre, power = rat(0), -parts[0] / parts[-1]
    if degree == 2:
        centre = -parts[1] / (parts[2] * 2)
        power += centre * centre
    elif any(parts[1:-1]) or degree > _HIGHEST_ROOT:
        return None
    side = sign(power)
    if side == 0 or (side < 0 and degree % 2 == 0):
        return lead, [centre] * degree * (side == 0)
    radius = exp(log(power) * fmpq(1, degree), facts)
    return lead, [centre + radius * side] if degree % 2 else [centre + radius, centre - radius]


def _merged_logs(value: Rat, x: Atom) -> tuple[Rat, Rat, Rat] | None:
    """The value as `scale · L + rest`, where L is a rational combination of the logarithms that hold x."""
    parts, rest = linear_parts(value, [each for each in value.atoms if each.kind == "log" and each.has(x)])
    if not parts or rest.has(x) or (scale := next(iter(parts.values()))).has(x):
        return None
    if any((part / scale).rational is None for part in parts.values()):
        return None
    return scale, total(each.rat * (part / scale) for each, part in parts.items()), rest


def solutions(value: Rat, x: Atom, facts: Facts, depth: int = _DEEPEST) -> list[Rat]:
    """Every x at which the value is 0. The facts say nothing of x. Points outside the value's domain may be listed."""
    found = []
    for factor, power in value.factors()[1]:
        if power > 0 and factor.has(x):
            found += _solutions_of_factor(factor, x, facts, depth)
        elif power > 0 and not facts.sign(factor):
            raise Unsolved(x)
    return list(dict.fromkeys(found))


def _solutions_of_factor(value: Rat, x: Atom, facts: Facts, depth: int) -> list[Rat]:
    holders = [each for each in value.atoms if each.has(x)]
    simpler: list[Rat] = []
    if len(holders) == 1 and (roots := real_roots(value.coefficients(holders[0]) or [], facts.sign, facts)):
        (top,), (lead, targets) = holders, roots
        if not lead or not depth or top.kind not in ("variable", "log", "exp", "root"):
            raise Unsolved(x)
        if top is x:
            return targets
        for target in targets:
            if top.kind == "log":
                simpler += [top.args[0] - exp(target, facts) * side for side in (1, -1)]
            elif facts.sign(target) >= (top.kind == "exp"):
                simpler.append(top.args[0] - (log(target) if top.kind == "exp" else target**top.data))
    elif depth and (merged := _merged_logs(value, x)) and facts.sign(merged[0]):
        scale, logs, rest = merged
        powers = [(each.args[0], logs.partial(each).whole) for each in logs.atoms]
        if any(power is None for _, power in powers):
            raise Unsolved(x)
        product = rat(1)
        for base, power in powers:
            product *= base ** (power or 0)
        simpler = [product - exp(-rest / scale, facts) * side for side in (1, -1)]
    else:
        raise Unsolved(x)
    return [root for each in simpler for root in solutions(each, x, facts, depth - 1)]


def sign_from_lines(value: Rat, x: Atom, ask: Sign, facts: Facts, depth: int = _DEEPEST) -> int:
    """The sign, by asking only those of formulas that are free of x or linear in it."""

    def sign(part: Rat) -> int:
        return sign_from_lines(part, x, ask, facts, depth - 1) if part else 0

    if not value.has(x):
        return ask(value)
    constant, factors = value.factors()
    result = 1 if constant > 0 else -1
    for factor, power in factors:
        parts = factor.polynomial_in(x)
        if parts and len(parts) <= 2:
            result *= ask(factor) ** abs(power)
            continue
        holders = [each for each in factor.atoms if each.has(x)]
        roots = real_roots(factor.coefficients(holders[0]) or [], ask, facts) if len(holders) == 1 else None
        if roots and depth and (top := holders[0]).kind in ("variable", "log", "exp", "root"):
            own = roots[0]
            for target in roots[1]:
                own *= sign(_beyond(top, target, sign, facts))
        elif depth and (merged := _merged_logs(factor, x)):
            for each in merged[1].atoms:
                sign(each.args[0])
            scale = ask(merged[0])
            own = scale * sign(exp(merged[1], facts) - exp(-merged[2] / merged[0], facts)) if scale else ask(merged[2])
        else:
            raise Unsolved(x)
        result *= own ** abs(power)
    return result


def _beyond(top: Atom, target: Rat, sign: Sign, facts: Facts) -> Rat:
    """Something with the sign of `top - target` in which the atom is undone."""
    if top.kind == "variable":
        return top.rat - target
    (argument,) = top.args
    if top.kind == "log":
        return argument * sign(argument) - exp(target, facts)
    if sign(target) < (top.kind == "exp"):
        return rat(1)
    return argument - (log(target) if top.kind == "exp" else target**top.data)
