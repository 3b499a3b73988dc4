"""The symbolic method's refutations, in numbers that a reader can recompute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from flint import arb, fmpq

from giry.check.goals import Comparison
from giry.check.verdicts import Witness
from giry.core.claims import Conjugate
from giry.core.errors import Declined
from giry.core.printing import show, show_ket
from giry.core.program import Program
from giry.core.values import Value
from giry.semantics.symbolic.algebra.balls import Point, ball, exact_at, sharpening
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.ring import Rat, rat, ring
from giry.semantics.symbolic.algebra.terms import Term, added
from giry.semantics.symbolic.algebra.writing import Writer
from giry.semantics.symbolic.comparing import Difference, ball_of_sum
from giry.semantics.symbolic.forms import wires_of
from giry.semantics.symbolic.measure.running import Run
from giry.semantics.symbolic.sides import Failure
from giry.semantics.symbolic.sufficiency import Loss, cross_products

_DIGITS = (8, 20, 50, 150, 1200)
_LONGEST_FRACTION = 24


def _values(values: Sequence[Rat], shape: Sequence[Value], point: Point) -> tuple[Value, ...]:
    images = {x: rat(value) for x, value in point.items()}
    return wires_of(shape, (Writer().value(substitute(value, images, Facts())) for value in values))


def _inputs(run: Run, point: Point) -> dict[str, str]:
    named: dict[str, str] = {}
    for symbol, term in run.given.items():
        name = symbol.name
        while name in named:
            name += "'"
        named[name] = show(Writer().value(rat(point[term.factor.atoms[0]])))
    return named


def _exactly(terms: Sequence[Term], point: Point) -> str | None:
    with suppress(Declined, Split):
        facts, images = Facts(), {x: rat(value) for x, value in point.items()}
        value = added((term.substituted(images, facts) for term in terms), facts).value(facts).rational
        if value is not None and value.height_bits() < 200 and len(text := str(fmpq(value))) <= _LONGEST_FRACTION:
            return text
    return None


def _told_apart(left: Callable[[], arb], right: Callable[[], arb]) -> tuple[str, str]:
    """Decimals with enough digits to differ."""
    texts = "", ""
    for one, two in zip(sharpening(left), sharpening(right)):
        for digits in _DIGITS:
            texts = one.str(digits, radius=False), two.str(digits, radius=False)
            if texts[0] != texts[1] and not one.overlaps(two):
                return texts
    return texts


def _sides(left: Sequence[Term], right: Sequence[Term], point: Point) -> tuple[str, str]:
    if any(not ball(term.log, point).is_finite() for term in (*left, *right)):
        return ("positive", "0") if left else ("0", "positive")
    rough = _told_apart(lambda: ball_of_sum(left, point), lambda: ball_of_sum(right, point))
    return _exactly(left, point) or rough[0], _exactly(right, point) or rough[1]


def of_difference(found: Difference, run: Run, goal: Comparison) -> Witness:
    place, left, right, point, other = found
    outputs = _values(place.values, goal.left.outputs, point)
    inputs = _inputs(run, point)
    if isinstance(claim := goal.claim, Conjugate) and goal.cod == claim.equations[-1].cod:
        seen = outputs[len(claim.c.cod) :]
        inputs["the observation"] = show(seen[0] if len(seen) == 1 else seen)
    measure = "density" if any(place.pattern) else "probability"
    at = f"the {measure} of {show_ket(outputs)}" if outputs else ""
    if len(place.values) == len(outputs) and any(x is None and value.mask & ring().dense for value, x in zip(*place)):
        at += ", along the curve or surface on which it lies,"
    if other is None:
        return Witness(inputs, at, *_sides(left, right, point))
    second = show_ket(_values(place.values, goal.left.outputs, other))
    ratios = (lambda side=side: ball_of_sum(side, point) / ball_of_sum(side, other) for side in (left, right))
    return Witness(inputs, f"{at} over that of {second}", *_told_apart(*ratios))


def of_failure(failure: Failure, run: Run) -> Witness:
    stop, point = failure
    values = {x: exact_at(value, point) for x, value in (*((x, x.rat) for x in stop.drawn), *stop.fixed)}
    known = sorted((x for x, value in values.items() if not value.variables), key=lambda x: x.index)
    drawn = [f"{x.data} = {show(Writer().value(values[x]))}" for x in known]
    near = "near" if any(x.dense for x in stop.drawn) else "at"
    at = f"this has positive probability, as {near} the draws {', '.join(drawn[-8:])}" if drawn else ""
    return Witness(_inputs(run, point), at)


def of_loss(loss: Loss, run: Run, model: Program) -> Witness:
    first, second = (show_ket(_values(y, model.outputs, loss.point)) for y in loss.observations)
    inputs = {**_inputs(run, loss.point), "y": first, "y'": second}
    at = "d(x)(y) · d(x')(y') against d(x)(y') · d(x')(y)"
    return Witness(inputs, at, *_sides(*cross_products(loss.densities), loss.point))
