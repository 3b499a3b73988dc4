"""A query's answer, with only the digits that its error estimate supports."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from giry.core.errors import Declined, GiryError, ZeroMass
from giry.core.expr import ONE, Label
from giry.core.limits import seconds_left
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.program import Draw, Program, Rescale
from giry.core.ranges import is_numeric
from giry.core.types import Type, item_types
from giry.core.values import Value, leaves
from giry.semantics.grid.estimates import ROUNDING, Estimate
from giry.semantics.grid.flatten import flatten
from giry.semantics.grid.gaussians import LONGEST, SHORTEST, collapsed
from giry.semantics.grid.integrals import Integral, signed_total
from giry.semantics.grid.integrands import Wire
from giry.semantics.grid.measures import Inaccurate, Measure, points, summed
from giry.semantics.grid.moments import has_one_sign, mean_of, sd_of
from giry.semantics.grid.operations import number
from giry.semantics.grid.stand_ins import with_same_moments
from giry.semantics.grid.terms import free
from giry.semantics.query import Answer, Marginal, Moment, Query
from giry.structure.simplify import prune

T = TypeVar("T")

_MOST_PROBABILITIES = 20_000
_SHOWN_PROBABILITIES = 12
_REDUCTION_SHARE = 0.03
_SWAMPED = 1e4  # an sd so many times the mean leaves that few digits
_FINEST = 4e-15  # the tolerance where large parts cancel


def leaf_types(type: Type) -> list[Type]:
    items = item_types(type)
    return [type] if items is None else [leaf for item in items for leaf in leaf_types(item)]


def _has_chain(program: Program) -> bool:
    with suppress(Declined):
        return any(collapsed(branch) is not branch for branch in flatten(program).branches)
    return False


def _routes(program: Program, query: Query) -> Iterator[Program]:
    """Programs with the same measure, the most promising first. Closed forms pay from three wires on."""
    draws = (s for inner in program.walk() for s in inner.statements if isinstance(s, Draw))
    wires = sum(not Wire.of(symbol).is_listed for draw in draws for symbol in draw.symbols)
    if direct := wires < 3 or not query.closed_forms or (SHORTEST < wires <= LONGEST and _has_chain(program)):
        yield program
    if query.closed_forms:
        from giry.semantics.symbolic.reduction import integrate_out

        if (reduced := integrate_out(program, _REDUCTION_SHARE)).key != program.key:
            yield reduced
    if not direct:
        yield program


def by_some_route(program: Program, query: Query, compute: Callable[[Program], T]) -> T:
    refusals = []
    for route in _routes(program, query):
        try:
            return compute(route)
        except Declined as refusal:
            refusals.append(refusal)
            if seconds_left() <= 0:
                break
    raise refusals[0]


def answer(query: Query) -> Answer:
    program, skipped = query.unscaled()
    return by_some_route(program, query, lambda route: _answer(query, route, skipped))


def _answer(query: Query, program: Program, skipped: list[Rescale]) -> Answer:
    measure = Measure(
        with_same_moments(program) if query.closed_forms else program, query.tolerance, query.closed_forms
    )
    with measure.working():
        if not query.cod:
            return _scalar(measure)
        if program.signed:
            raise Declined("A state whose weights may be negative has no distribution.")
        types = [leaf for type in query.cod for leaf in leaf_types(type)]
        numeric = [i for i, type in enumerate(types) if is_numeric(type)]
        total = measure.moments(numeric)
        if total.log[0] == np.inf:
            # Draws that nothing weighs have mass 1, even if their tails outrun the nodes.
            if Measure(prune(replace(program, outputs=())), query.tolerance, query.closed_forms).log_mass < np.inf:
                raise measure.refusal("The tails of {} are too long to be followed.")
            raise GiryError("This cannot be normalised: its total mass is infinite.")
        if total.log[0] == -np.inf:
            raise ZeroMass(
                *(skipped[-1].fault if skipped else ["The total mass is 0: the evidence has probability 0."])
            )
        return _state(query, program, measure, total, numeric)


def _scalar(measure: Measure) -> Answer:
    floor = measure.floor
    try:
        total = measure.moments(None)
        log, mean, spread, error = (float(x) for x in (total.log[0], total.mean[0, 0], total.sd[0, 0], total.error[0]))
    except Inaccurate:
        if all(branch.signed is ONE for branch in measure.branches):
            raise
        log = mean = spread = error = math.nan
    if not spread <= 10 * max(abs(mean), 1):
        # The spread says little of the mean's error here, so take what is positive and what is negative apart.
        parts = [(sign, Integral(part)) for branch in measure.branches for sign, part in branch.by_sign()]
        (log, mean, error), spread = (float(x[0]) for x in signed_total(parts, measure.scope)), 1.0
        if abs(mean) < 0.1:
            floor = _FINEST
            log, mean, error = (float(x[0]) for x in signed_total(parts, points({}, 30 * _FINEST)))
    if log == -math.inf:
        return Answer("grid", "0", value=0.0)
    if log == math.inf:
        raise GiryError("This has no value: its integral does not converge.")
    error += floor + ROUNDING * abs(log) + measure.drift
    value, slip = float(mean * np.exp(log)), error * max(abs(mean), spread)
    # A value near 0 is known only absolutely.
    error = slip / max(abs(mean), float(np.exp(-log)) * (spread > 0), 1e-300)
    measure.require_accurate(error / max(1, abs(log) * (spread == 0)))
    log_mass = log + math.log(mean) if mean > slip else None
    if log_mass is not None and abs(log_mass) > 700:
        return Answer("grid", f"≈ exp({decimal(log_mass, slip / mean)})", error, value, log_mass)
    return Answer("grid", f"≈ {decimal(value, slip * float(np.exp(log)))}", error, value, log_mass)


def _state(query: Query, program: Program, measure: Measure, total: Estimate, numeric: list[int]) -> Answer:
    log_mass = 0.0 if query.is_channel else float(total.log[0])
    error = float(total.error[0]) + measure.floor + (0 if query.is_channel else measure.drift / max(1, abs(log_mass)))
    means = dict(zip(numeric, total.mean[:, 0].tolist()))
    sds = {i: sd if math.isfinite(means[i]) else math.nan for i, sd in zip(numeric, total.sd[:, 0].tolist())}
    units, overflowed = {}, measure.scope.ground.overflowed
    for i in numeric:
        if overflowed and not math.isfinite(sds[i]):
            means[i], slip = mean_of(measure, i, float(total.log[0]))
            sds[i], more = (math.nan, 0) if math.isnan(means[i]) else sd_of(measure, i, float(total.log[0]), means[i])
            error = max(error, slip, more)
        if math.inf > sds[i] > _SWAMPED * abs(means[i]) and has_one_sign(measure, i):
            with suppress(Declined):
                means[i], slip = mean_of(measure, i, float(total.log[0]))
                units[i], error = abs(means[i]), max(error, slip)
        # A computed value is rounded, which blurs a spread far below it.
        if sds[i] > 0 and any(b.outputs[i].args and free(b.outputs[i]) for b in measure.branches):
            sds[i] *= sds[i] > 8 * ROUNDING * abs(means[i])
            error = max(error, ROUNDING * abs(means[i]) / (sds[i] or math.inf))
    wires, scales, start = [], [], 0
    for name, type, output in zip(query.names, query.cod, program.outputs):
        positions = range(start, start := start + len(leaves(output)))
        table, slip = _probabilities(measure, type, positions, float(total.log[0]))
        error = max(error, slip)
        mean, sd = (_shaped(output, (found.get(i, math.nan) for i in positions)) for found in (means, sds))
        wires.append(Marginal(name, mean, sd, table))
        scales.append(_shaped(output, (units.get(i, sds.get(i, math.nan)) for i in positions)))
    measure.require_accurate(error)
    lines = [
        _described(wire, scales[i], error, len(wires) > 1 and (wire.name or str(i))) for i, wire in enumerate(wires)
    ]
    lines += [] if query.is_channel else [f"log mass {decimal(log_mass, error * max(1, abs(log_mass)))}"]
    return Answer("grid", "≈ " + "; ".join(lines), error, None, log_mass, tuple(wires))


def _probabilities(
    measure: Measure, type: Type, positions: range, log_mass: float
) -> tuple[dict[str, float] | None, float]:
    if not (values := list_values(type, _MOST_PROBABILITIES)):
        return None, 0
    symbols, parts = measure.pinned(positions, leaf_types(type))
    columns = np.array([[number(leaf) for leaf in leaves(value)] for value in values]).T
    masses = summed(parts, points(dict(zip(symbols, columns)), measure.tolerance))
    shares = np.exp(masses.log - log_mass)
    slip = float(np.where(shares > 1e-15, masses.error, 0).max()) + abs(float(shares.sum()) - 1)
    labels = [value.text if isinstance(value, Label) else show(value) for value in values]
    return dict(zip(labels, (shares / shares.sum()).tolist())), slip


def _shaped(shape: Value, numbers: Iterator[float]) -> Moment:
    if isinstance(shape, tuple):
        return tuple([_shaped(item, numbers) for item in shape])
    return value if math.isfinite(value := next(numbers)) else None


def decimal(value: float, error: float) -> str:
    """The digits of a number that an absolute error leaves alone."""
    if not abs(value) > error:
        return "0"
    digits = math.floor(math.log10(abs(value))) - math.ceil(math.log10(max(2 * error, abs(value) * 1e-15))) + 1
    return f"{value:.{max(1, digits)}g}"


def _shown(moment: Moment, sd: Moment, error: float) -> str:
    if isinstance(moment, tuple) and isinstance(sd, tuple):
        return "[" + ", ".join(_shown(*pair, error) for pair in zip(moment, sd)) + "]"
    if not isinstance(moment, float):
        return "none"
    return decimal(moment, max(error, 1e-10) * (sd if isinstance(sd, float) and sd else abs(moment) or 1))


def _described(wire: Marginal, scale: Moment, error: float, title: str | bool) -> str:
    table = wire.probabilities
    if table is not None and (len(table) <= _SHOWN_PROBABILITIES or wire.mean is None):
        text = " + ".join(f"{decimal(p, max(error, 1e-10) * p)}|{label}>" for label, p in table.items() if p)
    else:
        text = f"mean {_shown(wire.mean, scale, error)}, sd {_shown(wire.sd, wire.sd, error)}"
        text = text.replace("mean none", "no mean").replace("sd none", "no sd")
    return f"{title}: {text}" if title else text
