"""The normal form: wires are variables and boxes are factors.

A copier is a shared variable, a swap is nothing, and a channel that nobody reads is gone. Equal functions of equal
variables merge; random boxes never do. Two diagrams are equal by the axioms just when their forms are isomorphic.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from giry.core.diagram import Diagram, Op, Wiring
from giry.core.limits import tick
from giry.core.program import Kind
from giry.core.types import Type
from giry.structure.symmetry import Colour, Graph, first_order, orders_like

Variables = tuple[int, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Generator:
    """A box that a form does not look into. A frame has a `body`. `serial` orders the generators of one vocabulary."""

    op: Op
    kind: Kind
    serial: int
    body: Form | None = None


class Factor(NamedTuple):
    box: Generator
    inputs: Variables
    outputs: Variables


class Form(NamedTuple):
    """Factors in an order in which they can run. The first `arity` variables are the inputs, and the rest follow."""

    arity: int
    factors: tuple[Factor, ...]
    outputs: Variables

    @property
    def width(self) -> int:
        """How many variables there are."""
        return next((factor.outputs[-1] + 1 for factor in reversed(self.factors) if factor.outputs), self.arity)

    def keeping(self, positions: Iterable[int]) -> Form:
        """The form with only these of its outputs."""
        return normalised(self.arity, self.factors, [self.outputs[i] for i in positions])

    def types(self, dom: Sequence[Type]) -> list[Type]:
        return [*dom, *(type for factor in self.factors for type in factor.box.op.cod)]

    def diagram(self, dom: Sequence[Type]) -> Diagram:
        wiring = Wiring(dom, fixed=True)
        for factor in self.factors:
            wiring.add_unchecked(factor.box.op, factor.inputs)
        return wiring.finish(self.outputs)


def applied(form: Form, inputs: Sequence[int], fresh: int) -> tuple[list[Factor], Variables]:
    """The factors and outputs of a form on other variables. Its own are numbered from `fresh`."""
    names = [*inputs, *range(fresh, fresh + form.width - form.arity)]
    return renamed(form.factors, names), tuple([names[v] for v in form.outputs])


def renamed(factors: Iterable[Factor], names: Mapping[int, int] | Sequence[int]) -> list[Factor]:
    name = names.__getitem__
    return [Factor(box, tuple(map(name, inputs)), tuple(map(name, outputs))) for box, inputs, outputs in factors]


def normalised(arity: int, factors: Iterable[Factor], outputs: Sequence[int]) -> Form:
    """The normal form of factors that are in running order. Equal diagrams nearly always give equal tuples."""
    kept, outputs = _merged(factors, outputs)
    kept = without_unread(kept, outputs)
    numbering = _Numbering(arity, kept)
    numbering.visit([numbering.maker[v] for v in outputs if v >= arity])
    if len(numbering.placed) < len(kept):
        pieces = [_Piece(piece, numbering.names) for piece in numbering.floating()]
        for piece in sorted(pieces, key=lambda piece: piece.code):
            numbering.visit([piece.factors[i] for i in piece.order])
    names = numbering.names
    return Form(arity, tuple(renamed(numbering.placed, names)), tuple([names[v] for v in outputs]))


def standalone(factors: Sequence[Factor], inputs: Sequence[int], outputs: Sequence[int]) -> Form:
    """The form of a part of another, which reads these variables."""
    names = {v: name for name, v in enumerate([*inputs, *(v for factor in factors for v in factor.outputs)])}
    return normalised(len(inputs), renamed(factors, names), [names[v] for v in outputs])


def _merged(factors: Iterable[Factor], outputs: Sequence[int]) -> tuple[list[Factor], list[int]]:
    same: dict[int, int] = {}
    computed: dict[tuple[Generator, Variables], Variables] = {}
    kept = []
    for box, inputs, results in factors:
        if same:
            inputs = tuple([same.get(v, v) for v in inputs])
        if box.kind == Kind.FUNCTION and (earlier := computed.setdefault((box, inputs), results)) != results:
            same.update(zip(results, earlier))
        else:
            kept.append(Factor(box, inputs, results))
    tick()
    return kept, [same.get(v, v) for v in outputs]


def without_unread(factors: Sequence[Factor], outputs: Iterable[int]) -> list[Factor]:
    read, kept = set(outputs), []
    for factor in reversed(factors):
        if not read.isdisjoint(factor.outputs) or factor.box.kind == Kind.WEIGHTED:
            read.update(factor.inputs)
            kept.append(factor)
    return kept[::-1]


class _Numbering:
    """Places factors after what they read, and numbers their outputs in that order."""

    def __init__(self, arity: int, factors: Sequence[Factor]) -> None:
        self.factors = factors
        self.maker = {v: factor for factor in factors for v in factor.outputs}
        self.names = {v: v for v in range(arity)}
        self.placed: list[Factor] = []

    def visit(self, roots: Sequence[Factor]) -> None:
        names, maker, stack = self.names, self.maker, list(reversed(roots))
        while stack:
            top = stack[-1]
            if top.outputs and top.outputs[0] in names:
                stack.pop()
            elif waiting := [maker[v] for v in reversed(top.inputs) if v not in names]:
                stack += waiting
            else:
                names.update(zip(top.outputs, count(len(names))))
                self.placed.append(stack.pop())

    def floating(self) -> list[list[Factor]]:
        """The connected pieces of what is not yet placed."""
        rest = [factor for factor in self.factors if not factor.outputs or factor.outputs[0] not in self.names]
        return pieces(rest, self.names)


def pieces(factors: Sequence[Factor], fixed: Container[int]) -> list[list[Factor]]:
    """The groups of factors that are linked by variables other than these, each in running order."""
    users: dict[int, list[int]] = defaultdict(list)
    for i, factor in enumerate(factors):
        for v in (*factor.inputs, *factor.outputs):
            if v not in fixed:
                users[v].append(i)
    found, seen = [], set()
    for start in range(len(factors)):
        if start not in seen:
            seen.add(start)
            members = [start]
            for i in members:
                for v in (*factors[i].inputs, *factors[i].outputs):
                    members += (new := sorted(set(users.pop(v, ())) - seen))
                    seen.update(new)
            found.append([factors[i] for i in sorted(members)])
    return found


class _Piece:
    """Connected factors that no output depends on. Pieces with equal codes are isomorphic."""

    def __init__(self, factors: Sequence[Factor], names: Mapping[int, int]) -> None:
        self.factors = factors
        self.makers = {v: (i, port) for i, factor in enumerate(factors) for port, v in enumerate(factor.outputs)}
        self.colours = [(factor.box.serial, *[names.get(v, -1) for v in factor.inputs]) for factor in factors]
        self.order, self.trace = first_order(self.graph()) if len(factors) > 1 else ([0], [])
        self.code = self.coded(self.order)

    def graph(self) -> Graph:
        edges: list[list[tuple[int, Colour]]] = [[] for _ in self.factors]
        for reader, factor in enumerate(self.factors):
            for slot, v in enumerate(factor.inputs):
                if v in self.makers:
                    maker, port = self.makers[v]
                    edges[maker].append((reader, (0, port, slot)))
                    edges[reader].append((maker, (1, port, slot)))
        return Graph(self.colours, edges)

    def coded(self, order: Sequence[int]) -> tuple[Colour, ...]:
        place = {i: position for position, i in enumerate(order)}
        sources = {v: (place[i], port) for v, (i, port) in self.makers.items()}
        return tuple(
            (*self.colours[i], *[n for v in self.factors[i].inputs for n in sources.get(v, ())]) for i in order
        )

    def is_like(self, other: _Piece) -> bool:
        return self.trace[:2] == other.trace[:2] != [] and any(
            self.coded(order) == other.code for order in orders_like(self.graph(), other.trace)
        )


def isomorphic(left: Form, right: Form) -> bool:
    """Whether two normal forms are equal by the axioms. This is complete."""
    if left == right:
        return True
    if (left.arity, left.outputs, len(left.factors)) != (right.arity, right.outputs, len(right.factors)):
        return False
    (fixed, mine), (other_fixed, theirs) = _fixed_and_floating(left), _fixed_and_floating(right)
    if fixed != other_fixed:
        return False
    common = Counter(piece.code for piece in mine) & Counter(piece.code for piece in theirs)
    mine, theirs = _apart_from(mine, common.copy()), _apart_from(theirs, common)
    for piece in mine:
        if (twin := next(filter(piece.is_like, theirs), None)) is None:
            return False
        theirs.remove(twin)
    return not theirs


def _fixed_and_floating(form: Form) -> tuple[list[Factor], list[_Piece]]:
    numbering = _Numbering(form.arity, form.factors)
    numbering.visit([numbering.maker[v] for v in form.outputs if v >= form.arity])
    return numbering.placed, [_Piece(piece, numbering.names) for piece in numbering.floating()]


def _apart_from(all_pieces: Sequence[_Piece], codes: Counter[tuple[Colour, ...]]) -> list[_Piece]:
    rest = []
    for piece in all_pieces:
        codes[piece.code] -= 1
        if codes[piece.code] < 0:
            rest.append(piece)
    return rest
