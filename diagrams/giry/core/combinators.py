"""The ways of making diagrams from diagrams."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from giry.core.boxes import Frame, frame, loop
from giry.core.diagram import Diagram, Op, Permute, Wiring, check_size, copier
from giry.core.errors import GiryError, Mismatch, Span
from giry.core.types import ANY, Type, show_wires
from giry.core.values import Value

Wires = int | Sequence[Type]
"""So many wires whose types the context will give, or wires of these types."""


def _wiring(wires: Wires) -> Wiring:
    return Wiring([ANY] * wires) if isinstance(wires, int) else Wiring(wires, fixed=True)


def single(op: Op, span: Span | None = None, names: Sequence[str | None] = ()) -> Diagram:
    """The diagram with one node."""
    wiring = Wiring(op.dom)
    return wiring.finish(wiring.add_unchecked(op, wiring.inputs, 0, span), names, op.label)


def identity(wires: Wires = 1) -> Diagram:
    wiring = _wiring(wires)
    return wiring.finish(wiring.inputs, label="id")


def _cross(wiring: Wiring, wires: Sequence[int], order: Sequence[int]) -> Sequence[int]:
    """Reorder all of the wires by one node, which spans only those that move."""
    moved = [i for i, source in enumerate(order) if source != i]
    if not moved:
        return wires
    lo, hi = moved[0], moved[-1] + 1
    crossing = Permute(dom=(ANY,) * (hi - lo), flows=tuple(i - lo for i in order[lo:hi]), label="swap", size=0)
    return (*wires[:lo], *wiring.add(crossing, wires[lo:hi], lo), *wires[hi:])


def select(wires: Wires, chosen: Sequence[int], label: str = "") -> Diagram:
    """Output i is input `chosen[i]`: copiers and discards, then a crossing if one is needed."""
    check_size(len(chosen))
    wiring = _wiring(wires)
    places: list[list[int]] = [[] for _ in wiring.inputs]
    for place, source in enumerate(chosen):
        places[source].append(place)
    legs: list[int] = []
    order = [0] * len(chosen)
    for wire, wanted in zip(wiring.inputs, places):
        for i, place in enumerate(wanted):
            order[place] = len(legs) + i
        legs += [wire] if len(wanted) == 1 else wiring.add(copier(len(wanted)), [wire], len(legs))
    return wiring.finish(_cross(wiring, legs, order), label=label)


def _count(wires: Wires) -> int:
    return wires if isinstance(wires, int) else len(wires)


def copy(wires: Wires = 1, legs: int = 2) -> Diagram:
    return select(wires, list(range(_count(wires))) * legs, "copy")


def discard(wires: Wires = 1) -> Diagram:
    return select(wires, [], "discard")


def swap(wires: Wires = 2, left: int = 1) -> Diagram:
    """Move the first `left` wires past the others."""
    return select(wires, [*range(left, _count(wires)), *range(left)], "swap")


def sequence(*steps: Diagram, spans: Sequence[Span | None] = ()) -> Diagram:
    """`f ; g ; …`. A mismatch is reported at the span of the step that it reaches."""
    wiring = Wiring(steps[0].dom)
    wires = wiring.inputs
    for i, step in enumerate(steps):
        wires = wiring.add(step, wires, 0, spans[i] if spans else None)
    return wiring.finish(wires, steps[-1].names)


def parallel(*factors: Diagram, spans: Sequence[Span | None] = ()) -> Diagram:
    """`f * g * …`"""
    wiring = Wiring([type for factor in factors for type in factor.dom])
    outputs: list[int] = []
    start = 0
    for i, factor in enumerate(factors):
        wires = wiring.inputs[start : start + len(factor.dom)]
        outputs += wiring.add_unchecked(factor, wires, len(outputs), spans[i] if spans else None)
        start += len(wires)
    return wiring.finish(outputs, [name for factor in factors for name in factor.names])


def fork(*branches: Diagram, spans: Sequence[Span | None] = ()) -> Diagram:
    """`<f, g, …>`"""
    width = len(branches[0].dom)
    with suppress(Mismatch):
        if all(len(branch.dom) == width for branch in branches):
            return sequence(copy(width, len(branches)), parallel(*branches, spans=spans))
    shapes = " and ".join(dict.fromkeys(f"`{show_wires(branch.dom)}`" for branch in branches))
    raise Mismatch(f"These all get copies of the same inputs, but they take {shapes}.")


def keeping(f: Diagram, *readers: Diagram) -> Diagram:
    """`f ; <id, g, …>`: the outputs of f, and what others make of them."""
    return sequence(f, fork(identity(len(f.cod)), *readers))


def named(f: Diagram, names: Sequence[str | None]) -> Diagram:
    return replace(f, names=tuple(names) or (None,) * len(f.cod), intervene=None)


def marginal(f: Diagram, kept: Sequence[int]) -> Diagram:
    return named(sequence(f, select(len(f.cod), kept)), [f.names[i] for i in kept])


def repeat(f: Diagram, count: int) -> Diagram:
    if count == 0 and ANY not in f.dom:
        sequence(f, f)
        return identity(f.dom)
    twice = sequence(f, f)
    if ANY in twice.dom:
        # Bare wires have no types to loop over. Squaring shares the parts.
        return identity(len(f.dom)) if count == 0 else sequence(repeat(twice, count // 2), *[f] * (count % 2))
    return f if count == 1 else single(loop(sequence(identity(twice.dom), f), count), names=f.names)


def iid(f: Diagram, count: int) -> Diagram:
    check_size(max(f.size, len(f.dom), 1) * count)
    return named(fork(*[f] * count), ()) if count else discard(f.dom)


def normalize(f: Diagram, cause: str = "normalize", span: Span | None = None) -> Diagram:
    return replace(single(frame(cause, f, span=span), span, f.names), arguments=f.arguments)


def update(w: Diagram, *predicates: Diagram, span: Span | None = None) -> Diagram:
    """`w | r | …`. Successive updates merge, so that a long chain of them stays flat."""
    operands = (w, *predicates)
    if len(w.parts) == 1 and isinstance(inner := w.parts[0].op, Frame) and inner.label == "update":
        operands = (*inner.operands, *predicates)
    return single(frame("update", keeping(*operands), operands=operands, span=span), span, w.names)


def conditional(f: Diagram, observed: int, span: Span | None = None) -> Diagram:
    return single(frame("conditional", f, observed, span=span), span, f.names[observed:])


def dagger(c: Diagram, w: Diagram, span: Span | None = None) -> Diagram:
    joint = sequence(w, fork(c, identity(len(c.dom))))
    return single(frame("dagger", joint, len(c.cod), (c, w), span), span)


def intervenable(f: Diagram, rebuild: Callable[[Mapping[str, Value]], Diagram]) -> Diagram:
    """The diagram, with the way to build it again with some of its named outputs set."""
    return replace(f, intervene=rebuild)


def do(f: Diagram, settings: Mapping[str, Value]) -> Diagram:
    if (rebuild := f.intervene) is None:
        raise GiryError("`do` needs a block, a network or another `do`, whose statements it can replace.")
    return intervenable(rebuild(settings), lambda later: rebuild({**settings, **later}))


def given(w: Diagram, predicates: Mapping[int, Diagram], span: Span | None = None) -> Diagram:
    """Weigh the outputs at these positions, keep every output and normalise."""
    wiring = Wiring(w.dom)
    wires = wiring.add(w, wiring.inputs)
    for position, predicate in predicates.items():
        wiring.add(predicate, [wires[position]])
    return normalize(wiring.finish(wires, w.names), "given", span)
