"""Ordering the vertices of a labelled graph so that isomorphic graphs come out alike.

Predicates have no outputs to fix their order, so comparing diagrams that hold them is graph isomorphism. Colour
refinement (with Hopcroft's rule, in near-linear time) settles nearly every case, and backtracking settles the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from giry.core.limits import tick

Colour = tuple[int, ...]
Trace = list[int]
"""For each round of refinement, a digest of what it split. Isomorphic choices leave equal traces."""


class Graph(NamedTuple):
    """`edges[v]` holds (neighbour, label) for each edge at v."""

    colours: Sequence[Colour]
    edges: Sequence[Sequence[tuple[int, Colour]]]


class _Partition:
    def __init__(self, graph: Graph) -> None:
        rank = {colour: i for i, colour in enumerate(sorted(set(graph.colours)))}
        self.edges = graph.edges
        self.cell_of = [rank[colour] for colour in graph.colours]
        self.cells: list[set[int]] = [set() for _ in rank]
        for vertex, cell in enumerate(self.cell_of):
            self.cells[cell].add(vertex)
        self.settled = 0
        self.trace = [hash(tuple(sorted(graph.colours)))]
        self._refine(dict.fromkeys(range(len(rank))))

    def tied(self) -> set[int] | None:
        """The first cell with several vertices."""
        while self.settled < len(self.cells) and len(self.cells[self.settled]) == 1:
            self.settled += 1
        return self.cells[self.settled] if self.settled < len(self.cells) else None

    def single_out(self, vertex: int) -> None:
        self._refine({self._split_off([vertex]): None})

    def order(self) -> list[int]:
        return [vertex for cell in self.cells for vertex in cell]

    def _split_off(self, vertices: Sequence[int]) -> int:
        self.cells[self.cell_of[vertices[0]]].difference_update(vertices)
        for vertex in vertices:
            self.cell_of[vertex] = len(self.cells)
        self.cells.append(set(vertices))
        return len(self.cells) - 1

    def _refine(self, waiting: dict[int, None]) -> None:
        cells, digest = self.cells, 0
        while waiting:
            tick()
            seen: dict[int, list[Colour]] = defaultdict(list)
            for vertex in cells[waiting.popitem()[0]]:
                for neighbour, label in self.edges[vertex]:
                    seen[neighbour].append(label)
            touched: dict[int, dict[tuple[Colour, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
            for vertex, labels in seen.items():
                touched[self.cell_of[vertex]][tuple(sorted(labels))].append(vertex)
            for cell in sorted(touched):
                pieces = [cell]
                for key, vertices in sorted(touched[cell].items()):
                    digest = hash((digest, cell, key, len(vertices)))
                    if len(vertices) < len(cells[cell]):
                        pieces.append(self._split_off(vertices))
                if cell not in waiting:
                    pieces.remove(max(pieces, key=lambda piece: len(cells[piece])))
                waiting.update(dict.fromkeys(pieces))
        self.trace.append(digest)


def first_order(graph: Graph) -> tuple[list[int], Trace]:
    """An order that is canonical whenever tied vertices are truly symmetric."""
    partition = _Partition(graph)
    while tied := partition.tied():
        partition.single_out(tied.pop())
    return partition.order(), partition.trace


def orders_like(graph: Graph, trace: Trace) -> Iterator[list[int]]:
    """Every order that leaves this trace. If the trace is an isomorphic graph's, one of them is its order's image."""
    pending: list[tuple[int, ...]] = [()]
    while pending:
        partition, choices = _Partition(graph), pending.pop()
        for vertex in choices:
            partition.single_out(vertex)
        if partition.trace == trace[: len(partition.trace)]:
            if tied := partition.tied():
                pending += [(*choices, vertex) for vertex in sorted(tied)]
            else:
                yield partition.order()
