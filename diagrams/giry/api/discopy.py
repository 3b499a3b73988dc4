"""To and from DisCoPy's `markov` diagrams."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

from giry.api.diagrams import Diagram
from giry.api.extras import extra
from giry.api.model import Model, parse
from giry.core.boxes import Abstract, Primitive
from giry.core.diagram import Copy, Permute
from giry.core.errors import GiryError
from giry.core.printing import RESERVED


def to_discopy(diagram: Diagram) -> Any:
    markov = extra("discopy.markov", "discopy")
    nodes, types, inputs, outputs = diagram.circuit
    live = list(inputs)

    def ty(wires: Any) -> Any:
        return markov.Ty(*(str(types[wire]) for wire in wires))

    layers = []
    labelled: dict[str, dict[Hashable, int]] = {}

    def place(box: Any, offset: int, made: Any) -> None:
        end = offset + len(box.dom)
        layers.append(ty(live[:offset]) @ box @ ty(live[end:]))
        live[offset:end] = made

    def gather(wires: Any, offset: int) -> None:
        """Swap these wires into a row that starts at the offset, which is where the leftmost of them is."""
        for goal, wire in enumerate(wires, offset):
            for at in range(live.index(wire), goal, -1):
                place(markov.Swap(ty(live[at - 1 : at]), ty([wire])), at - 1, [wire, live[at - 1]])

    for op, arriving, made, offset, *_ in nodes:
        offset = min(map(live.index, arriving), default=offset if diagram.planar and offset is not None else len(live))
        gather([arriving[flow] for flow in op.flows] if isinstance(op, Permute) else arriving, offset)
        if isinstance(op, Permute):
            live[offset : offset + len(made)] = made
        elif isinstance(op, Copy):
            place(markov.Copy(ty(arriving), len(made)) if made else markov.Discard(ty(arriving)), offset, made)
        else:
            # DisCoPy knows a box by its name, so different boxes with one label are told apart by primes.
            namesakes = labelled.setdefault(op.label, {})
            identity = op.signature if isinstance(op, Abstract) else op.program.key if isinstance(op, Primitive) else op
            primes = namesakes.setdefault(identity, len(namesakes))
            place(markov.Box(op.label + "'" * primes, ty(arriving), ty(made)), offset, made)
    gather(outputs, 0)
    return markov.Id(ty(inputs)).then(*layers)


def from_discopy(diagram: Any, model: Model | None = None) -> Diagram:
    """A box or type whose name means something in the model is that, and every other is declared abstract."""
    markov = extra("discopy.markov", "discopy")
    base = model or parse("")
    declarations: dict[str, str] = {}
    known: dict[Any, str] = {}

    def declare(key: Any, keyword: str, signature: str = "") -> str:
        stem = re.sub(r"\W+", "_", key[0]).strip("_")
        name = stem if stem.isidentifier() and stem not in RESERVED else f"{keyword}_{stem}"
        while name in declarations or name in base.module.names or name in ("id", "copy", "swap", "discard", "I"):
            name += "'"
        declarations[name] = f"{keyword} {name}{signature}"
        return name

    def wires(ty: Any) -> str:
        for atom in ty.inside:
            if (key := (str(atom.name),)) not in known:
                known[key] = key[0] if _meaning(base, f"id[{key[0]}]", 1, 1) else declare(key, "type")
        return " * ".join(known[str(atom.name),] for atom in ty.inside) or "I"

    def spelled(box: Any) -> str:
        dom, cod = wires(box.dom), wires(box.cod)
        if isinstance(box, markov.Swap):
            return f"swap[{wires(box.left)}, {wires(box.right)}]"
        if isinstance(box, markov.Copy):
            return {0: f"discard[{dom}]", 2: f"copy[{dom}]"}.get(len(box.cod), f"iid(id[{dom}], {len(box.cod)})")
        if type(box) is not markov.Box or box.is_dagger:
            raise GiryError(f"`{box}` has no counterpart in a Markov category.")
        if (key := (str(box.name), dom, cod)) not in known:
            found = model and next(
                (t for t in (key[0], f"|{key[0]}>") if _meaning(base, t, len(box.dom), len(box.cod))), None
            )
            known[key] = f"({found})" if found else declare(key, "box", f" : {dom} -> {cod}")
        return known[key]

    steps = [f"id[{wires(diagram.dom)}]"]
    for left, box, right in diagram.inside:
        layer = [f"id[{wires(left)}]", spelled(box), f"id[{wires(right)}]"]
        steps.append(" * ".join(part for part in layer if part != "id[I]"))
    return base.extended("\n".join(declarations.values())).diagram(" ; ".join(steps))


def _meaning(model: Model, expression: str, inputs: int, outputs: int) -> bool:
    try:
        found = model.diagram(expression)
    except GiryError:
        return False
    return (len(found.dom), len(found.cod)) == (inputs, outputs)
