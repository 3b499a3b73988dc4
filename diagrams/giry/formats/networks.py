"""Bayesian networks as diagrams."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from giry.core import combinators as make
from giry.core.boxes import point, primitive
from giry.core.diagram import Diagram, Wiring
from giry.core.expr import Symbol, label
from giry.core.program import Draw, Kind, Program
from giry.core.types import Finite
from giry.core.values import Value
from giry.formats.bif import read_bif
from giry.semantics.finite.laws import ArrayLaw
from giry.semantics.finite.networks import BayesNet


def network_diagram(path: Path) -> Diagram:
    return diagram_of(read_bif(path))


def diagram_of(net: BayesNet) -> Diagram:
    """A state with one box and one named output for each variable, on which `do` works."""
    shared = {variable.states: Finite(tuple(map(label, variable.states))) for variable in net.variables}
    types = [shared[variable.states] for variable in net.variables]
    boxes = []
    for i, (name, _, parents) in enumerate(net.variables):
        dom = [types[parent] for parent in parents]
        inputs = tuple(Symbol(net.variables[parent].name, types[parent]) for parent in parents)
        law = ArrayLaw(name, [*dom, types[i]], [type.values for type in (*dom, types[i])], written=net.written(i))
        draw = Draw(inputs, (Symbol(name, types[i]),), law)
        boxes.append(primitive(name, dom, [types[i]], Kind.CHANNEL, Program(inputs, (draw,), draw.symbols)))

    def build(settings: Mapping[str, Value]) -> Diagram:
        wiring, wires = Wiring(()), dict[int, int]()
        for i in net.order:
            name, _, parents = net.variables[i]
            box, read = (point(settings[name], types[i]), ()) if name in settings else (boxes[i], parents)
            (wires[i],) = wiring.add_unchecked(box, [wires[parent] for parent in read], name=name)
        return wiring.finish([wires[i] for i in range(len(boxes))], [variable.name for variable in net.variables])

    return make.intervenable(build({}), build)
