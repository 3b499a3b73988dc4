"""The only caller of Graphviz. It sees numbered nodes and no text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from giry.core.errors import GiryError

_MISSING = (
    "Graphviz cannot be loaded ({}). Install either the libraries that pygraphviz needs (on Debian: "
    "`apt-get install libglib2.0-0 libx11-6 libxrender1 libxext6`) or Graphviz itself, so that `dot` is on the PATH."
)


def _run_dot(source: str) -> str:
    try:
        import pygraphviz
    except ImportError as problem:
        import graphviz

        try:
            return str(graphviz.pipe_string("dot", "dot", source, encoding="ascii"))
        except graphviz.ExecutableNotFound:
            raise GiryError(_MISSING.format(problem)) from None
    graph = pygraphviz.AGraph(string=source)
    graph.layout("dot")
    return str(graph.string())


def _solve(phase: int, statements: Iterable[str]) -> dict[int, dict[str, int]]:
    """Run dot's first phases, and read what they found for each node."""
    source = f'digraph {{ phase={phase}; node [label="", shape=point]; {"; ".join(statements)} }}'
    nodes = re.findall(r"^\s*(\d+)\s+\[([^\]]*)", _run_dot(source), re.M)
    return {int(node): {key: int(n) for key, n in re.findall(r"(rank|order)=(-?\d+)", text)} for node, text in nodes}


def ranks(edges: Iterable[tuple[int, int, int, int]]) -> dict[int, int]:
    """Ranks that make the edges short. An edge has a tail, a head, a least length and a weight."""
    statements = (f"{tail} -> {head} [minlen={length}, weight={weight}]" for tail, head, length, weight in edges)
    return {node: found["rank"] for node, found in _solve(1, statements).items()}


def positions(edges: Iterable[tuple[int, int, int]]) -> dict[int, float]:
    """Places between 0 and 1 at which few edges cross. An edge has a tail, a head and a length."""
    nodes = _solve(2, (f"{tail} -> {head} [minlen={length}]" for tail, head, length in edges))
    last = dict(sorted((found["rank"], found["order"]) for found in nodes.values()))
    return {node: (found["order"] + 0.5) / (last[found["rank"]] + 1) for node, found in nodes.items()}
