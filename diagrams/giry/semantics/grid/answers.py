"""A query's answer, with only the digits that its error estimate supports."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from giry.core.errors import Declined, GiryError, ZeroMass
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.program import Program
from giry.core.ranges import is_numeric
from giry.core.types import Type, item_types
from giry.core.values import Value, leaves
from giry.semantics.grid.estimates import ROUNDING, Estimate
from giry.semantics.grid.measures import Measure, points, summed
from giry.semantics.grid.operations import number
from giry.semantics.grid.terms import free
from giry.semantics.query import Answer, Marginal, Moment, Query

_MOST_PROBABILITIES = 20_000
_SHOWN_PROBABILITIES = 12
_FLOOR = 1e-14


def leaf_types(type: Type) -> list[Type]:
    items = item_types(type)
    return [type] if items is None else [leaf for item in items for leaf in leaf_types(item)]


def answer(query: Query) -> Answer:
    program, skipped = query.unscaled()
    measure = Measure(program, query.tolerance)
    with measure.working():
        if not query.cod:
            return _scalar(measure)
        if program.signed:
            raise Declined("A state whose weights may be negative has no distribution.")
        types = [leaf for type in query.cod for leaf in leaf_types(type)]
        numeric = [i for i, type in enumerate(types) if is_numeric(type)]
        total = measure.moments(numeric)
        if total.log[0] == np.inf:
            raise GiryError("This cannot be normalised: its total mass is infinite.")
        if total.log[0] == -np.inf:
            raise ZeroMass(
                *(skipped[-1].fault if skipped else ["The total mass is 0: the evidence has probability 0."])
            )
        return _state(query, program, measure, total, numeric)


def _scalar(measure: Measure) -> Answer:
    total = measure.moments(None)
    log, mean, spread = float(total.log[0]), float(total.mean[0, 0]), float(total.sd[0, 0])
    if log == -math.inf:
        return Answer("grid", "0", value=0.0)
    if log == math.inf or not math.isfinite(mean):
        raise GiryError("This has no value: its integral does not converge, or is too large for a float.")
    # A mean near 0 is known only relative to the values that cancel in it.
    scale = max(abs(mean), spread if math.isfinite(spread) else 0)
    error = float(total.error[0]) + _FLOOR + ROUNDING * abs(log) + measure.drift
    measure.require_accurate(error / max(1, abs(log)))
    log_mass = log + math.log(mean) if mean > 0 else None
    value = float(mean * np.exp(log))
    if log_mass is not None and abs(log_mass) > 700:
        return Answer("grid", f"≈ exp({decimal(log_mass, error)})", error, value, log_mass)
    return Answer("grid", f"≈ {decimal(value, error * scale * math.exp(min(log, 700)))}", error, value, log_mass)


def _state(query: Query, program: Program, measure: Measure, total: Estimate, numeric: list[int]) -> Answer:
    log_mass = 0.0 if query.is_channel else float(total.log[0])
    error = float(total.error[0]) + _FLOOR + (0 if query.is_channel else measure.drift / max(1, abs(log_mass)))
    means = dict(zip(numeric, total.mean[:, 0].tolist()))
    sds = {i: sd if math.isfinite(means[i]) else math.nan for i, sd in zip(numeric, total.sd[:, 0].tolist())}
    for i in numeric:
        # A computed value is rounded, which blurs a spread far below it.
        if sds[i] > 0 and any(b.outputs[i].args and free(b.outputs[i]) for b in measure.branches):
            error = max(error, ROUNDING * abs(means[i]) / sds[i] * (sds[i] > 4 * ROUNDING * abs(means[i])))
    wires, start = [], 0
    for name, type, output in zip(query.names, query.cod, program.outputs):
        positions = range(start, start := start + len(leaves(output)))
        table, slip = _probabilities(measure, type, positions, float(total.log[0]))
        error = max(error, slip)
        mean, sd = (_shaped(output, (found.get(i, math.nan) for i in positions)) for found in (means, sds))
        wires.append(Marginal(name, mean, sd, table))
    measure.require_accurate(error)
    lines = [_described(wire, error, len(wires) > 1 and (wire.name or str(i))) for i, wire in enumerate(wires)]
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
    labels = [value.text if hasattr(value, "text") else show(value) for value in values]
    return dict(zip(labels, (shares / shares.sum()).tolist())), slip


def _shaped(shape: Value, numbers: Iterator[float]) -> Moment:
    if isinstance(shape, tuple):
        return tuple([_shaped(item, numbers) for item in shape])
    return value if math.isfinite(value := next(numbers)) else None


def decimal(value: float, error: float) -> str:
    """The digits of a number that an absolute error leaves alone, and at most ten beyond those of its spread."""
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


def _described(wire: Marginal, error: float, title: str | bool) -> str:
    table = wire.probabilities
    if table is not None and (len(table) <= _SHOWN_PROBABILITIES or wire.mean is None):
        text = " + ".join(f"{decimal(p, max(error, 1e-10) * p)}|{label}>" for label, p in table.items() if p)
    else:
        text = f"mean {_shown(wire.mean, wire.sd, error)}, sd {_shown(wire.sd, wire.sd, error)}"
        text = text.replace("mean none", "no mean").replace("sd none", "no sd")
    return f"{title}: {text}" if title else text
