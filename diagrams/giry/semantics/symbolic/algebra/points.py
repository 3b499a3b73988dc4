"""Rational points at which facts surely hold: plain numbers first, then numbers of every scale."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from random import Random
from typing import Any

from flint import arb, ctx, fmpq, fmpq_poly

from giry.core.errors import Declined
from giry.core.limits import tick
from giry.semantics.symbolic.algebra.balls import Point, ball, exact_at, sign_at
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.functions import derivative, is_differentiable
from giry.semantics.symbolic.algebra.ring import Atom, Rat, atoms_of, ring
from giry.semantics.symbolic.algebra.signs import Constraint, of_number

_PLAIN = [fmpq(*pair) for pair in [(2, 1), (3, 1), (1, 1), (5, 1), (1, 2), (1, 4), (1, 3), (3, 2), (0, 1), (-1, 1)]]


def points(
    facts: Facts, variables: Iterable[Atom] = (), attempts: int = 40, fixed: Point | None = None
) -> Iterator[Point]:
    """Each gives values to these variables and to those of the facts.

    The facts also hold near it in the dense variables, so it stands for a set of positive measure.
    """
    constraints = [*facts.constraints, *(Constraint(*entry) for entry in facts.region.known.items())]
    mask = reduce(or_, [*(x.mask for x in variables), *(constraint.value.mask for constraint in constraints)], 0)
    checks: dict[Atom | None, list[Constraint]] = {}
    for constraint in dict.fromkeys(constraints):
        checks.setdefault(next(reversed(constraint.value.variables), None), []).append(constraint)
    if not all(_met(constraint, {}) for constraint in checks.get(None, [])):
        return
    random, seen = Random(0), []
    for attempt in range(attempts):
        point: dict[Atom, fmpq] = {}
        for x in atoms_of(mask & ring().variables):
            tick()
            own = checks.get(x, [])
            options = [fixed[x]] if fixed and x in fixed else _candidates(x, own, point, attempt, random)
            for option in options:
                point[x] = option
                if all(_met(constraint, point) for constraint in own):
                    break
            else:
                break
        else:
            if point not in seen:
                seen.append(point)
                yield point
            if not point:
                return


def _met(constraint: Constraint, point: Point) -> bool:
    value, allowed = constraint
    if (sign := sign_at(value, point)) is None or not of_number(sign) & allowed:
        return False
    dense = atoms_of(value.mask & ring().dense)
    flat = sign != 0 or all(is_differentiable(value, x) and not derivative(value, x) for x in dense)
    return flat and is_smooth_at(value, point)


def is_smooth_at(value: Rat, point: Point) -> bool:
    """Whether no `floor` of a dense variable jumps here."""
    steps = (each for each in atoms_of(value.mask) if each.kind == "floor" and each.mask & ring().dense)
    return all(sign_at(each.args[0] - each.rat, point) == 1 for each in steps)


def _candidates(x: Atom, own: Sequence[Constraint], point: Point, attempt: int, random: Random) -> list[fmpq]:
    cuts = sorted({cut for constraint in own for cut in _cuts(constraint.value, x, point)})
    step = fmpq(1)
    if attempt > 5:
        step = fmpq(random.randrange(1, 30), 7) * fmpq(10) ** round(random.gauss(0, attempt / 15))
    plain = [_PLAIN[(i + (len(point) if attempt == 0 else 0)) % 4] for i in range(4)] + _PLAIN[4:]
    near = [_between(lo, hi, random if attempt else None) for lo, hi in pairwise(cuts)]
    near += [cut + side for cut in cuts for side in (step, -step)]
    options = [*plain, *near, *cuts]
    if attempt:
        options = [*near, *cuts, *plain] if attempt <= 5 else [*near, *cuts, step, -step]
        random.shuffle(options)
        options += plain
    if x.integer:
        options = [fmpq(whole) for option in options for whole in (option.ceil(), option.floor())]
    return list(dict.fromkeys(options))


def _between(lo: fmpq, hi: fmpq, random: Random | None) -> fmpq:
    """A short number inside an interval."""
    share = fmpq(random.randrange(1, 10), 10) if random else fmpq(1, 2)
    middle, unit = lo + (hi - lo) * share, fmpq(2) ** ((hi - lo).q.bit_length() - (hi - lo).p.bit_length() + 5)
    return (middle * unit).floor() / unit


def _cuts(value: Rat, x: Atom, point: Point) -> list[fmpq]:
    """About where a constraint that is a polynomial in x changes its sign."""
    if (parts := value.numerator.polynomial_in(x)) is None:
        return [fmpq(0)]
    older = {each: number for each, number in point.items() if each is not x}
    with ctx.workprec(128):
        try:
            exact = [exact_at(part, older).rational for part in parts]
        except Declined:
            return []
        line = fmpq_poly([_middle(ball(part, older)) if c is None else c for part, c in zip(parts, exact)])
        if line.degree() < 2:
            return [-line[0] / line[1]] if line.degree() == 1 else []
        roots: list[Any] = line.numer().complex_roots()
        rough = [_middle(root.real) for root, _ in roots if root.imag.contains(0)]
        return [*rough, *(-f[0] / f[1] for f, _ in line.factor()[1] if f.degree() == 1)]


def _middle(value: arb) -> fmpq:
    return value.mid().fmpq() if value.is_finite() and abs(value) < 2**4000 and not abs(value) < 2.0**-1000 else fmpq(0)
