"""Which plots show a result: bars or a curve for each wire, or a heat map for a pair of wires."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from giry.api.results import Result
from giry.core.errors import GiryError
from giry.core.expr import Num
from giry.core.limits import time_budget
from giry.core.ranges import is_numeric
from giry.core.types import Interval, Product, Type, item_types
from giry.core.values import Value
from giry.formats.text import write_atomically
from giry.render import plots
from giry.render.plots import Bars, Curve, Heat, Panel, Scatter
from giry.semantics.evaluation import evaluate
from giry.semantics.query import Marginal

MOST_PANELS = 60

_MOST_BARS = 12
_MOST_CELLS = 10_000
_DRAWS = 2000


def _entries(name: str, value: Value, type: Type) -> Iterator[tuple[str, Value, Type]]:
    """A tuple is plotted entry by entry."""
    if isinstance(value, tuple) and (types := item_types(type)):
        for i, (entry, entry_type) in enumerate(zip(value, types)):
            yield from _entries(f"{name}[{i}]" if name else f"entry {i}", entry, entry_type)
    else:
        yield name, value, type


def _flattened(result: Result) -> Result:
    """The same state, with a name for each of several wires and a wire for each entry of a tuple."""
    query, wires = result.query, result.answer.wires
    parts = []
    for i, (wire, value, type) in enumerate(zip(wires, query.program.outputs, query.cod)):
        name = wire.name or (f"output {i}" if len(wires) > 1 else "")
        is_listed = wire.probabilities and len(wire.probabilities) <= 5 * _MOST_BARS
        entries = [(name, value, type)] if is_listed else list(_entries(name, value, type))
        parts += [(Marginal(n, probabilities=wire.probabilities if v is value else None), v, t) for n, v, t in entries]
    marginals, values, types = zip(*parts)
    names = tuple(marginal.name for marginal in marginals)
    query = replace(query, program=replace(query.program, outputs=values), cod=types, names=names)
    return replace(result, query=query, answer=replace(result.answer, wires=marginals))


def _layer(result: Result, wire: int, on_number_line: bool) -> Bars | Curve:
    table = result.marginal(wire).probabilities
    if table and not (is_numeric(result.query.cod[wire]) and (on_number_line or len(table) > _MOST_BARS)):
        return Bars(result.name, dict(table))
    type = result.query.cod[wire]
    bounds = (
        [bound.value for bound in (type.lo, type.hi) if isinstance(bound, Num)] if isinstance(type, Interval) else []
    )
    ends = [float(bound) for bound in bounds if abs(bound) < 1e300]
    try:
        xs, ys = result.curve(wire)
    except GiryError:
        # A wire with both atoms and a density has no curve but this.
        low, high = result.interval(0.998, wire)
        xs = np.linspace(low - 0.05 * (high - low or 1), high + 0.05 * (high - low or 1), 600)
        return Curve(result.name, xs.tolist(), result.cdf(xs, wire).tolist(), "cumulative probability", ends)
    return Curve(result.name, xs.tolist(), ys.tolist(), "probability" if result.is_discrete(wire) else "density", ends)


def _joint(result: Result) -> Heat | Scatter | None:
    """Two wires together, unless only one of them is continuous."""
    first, second = (list(wire.probabilities or ()) for wire in result.answer.wires)
    if 0 < len(first) * len(second) <= _MOST_CELLS:
        program, pair = result.query.program, Product(result.query.cod)
        paired = replace(result.query, program=replace(program, outputs=(program.outputs,)), cod=(pair,), names=(None,))
        with time_budget(result.timeout):
            cells = list((evaluate(paired, "auto").wires[0].probabilities or {}).values())
        return Heat(first, second, np.reshape(cells, (len(first), len(second))).T, "probability")
    if result.is_discrete(0) or result.is_discrete(1):
        return None
    try:
        xs, ys, density = result.surface()
    except GiryError:
        # After a copier there is no joint density.
        xs, ys = result.sample(_DRAWS)
        return Scatter(xs.tolist(), ys.tolist())
    return Heat(xs.tolist(), ys.tolist(), density, "density")


def _side_by_side(result: Result) -> list[Panel]:
    names = [name or "" for name in result.query.names]
    if len(names) == 2 and (joint := _joint(result)):
        return [Panel(result.name + f" ({_DRAWS} draws)" * isinstance(joint, Scatter), [joint], *names)]
    return [Panel(result.name, [_layer(result, wire, False)], name) for wire, name in enumerate(names)]


def _overlaid(results: Sequence[Result]) -> list[Panel]:
    """States with one wire share axes, and so do wires of one name. Labels and numbers stay apart."""
    groups: dict[tuple[str, bool], list[tuple[Result, int]]] = {}
    for result in results:
        for wire, (name, type) in enumerate(zip(result.query.names, result.query.cod)):
            shared = name or "" if len(result.query.cod) > 1 else ""
            groups.setdefault((shared, is_numeric(type)), []).append((result, wire))
    panels = []
    for (name, _), members in groups.items():
        sizes = [len(result.marginal(wire).probabilities or ()) for result, wire in members]
        layers = [_layer(result, wire, not 0 < min(sizes) <= max(sizes) <= _MOST_BARS) for result, wire in members]
        panels.append(Panel(layers[0].name if len(layers) == 1 else "", layers, name))
    return panels


def panels(results: Sequence[Result], overlay: bool = False) -> list[Panel]:
    """Scalars and channels are left out."""
    states = [_flattened(result) for result in results if result.answer.wires]
    if not states:
        raise GiryError("There is nothing to plot: only a state has a distribution, not a scalar or a channel.")
    if (count := (max if overlay else sum)(len(state.answer.wires) for state in states)) > MOST_PANELS:
        advice = "Name fewer evals, or keep fewer wires with `marginal`."
        raise GiryError(f"This is too much for one plot: {count} wires, and the limit is {MOST_PANELS}. {advice}")
    return _overlaid(states) if overlay else [panel for state in states for panel in _side_by_side(state)]


def plot(results: Sequence[Result], ending: str = "svg", overlay: bool = False) -> bytes:
    if ending not in plots.ENDINGS:
        raise GiryError(f"A plot's file must end in one of {', '.join(f'.{known}' for known in plots.ENDINGS)}.")
    return plots.plot(panels(results, overlay), ending)


def save_plot(results: Sequence[Result], path: str | os.PathLike[str], overlay: bool = False) -> None:
    write_atomically(Path(path), plot(results, Path(path).suffix[1:].lower(), overlay))
