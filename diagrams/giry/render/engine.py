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


def _solve(settings: str, statements: Iterable[str], attribute: str) -> dict[int, float]:
    source = f'digraph {{ {settings}; node [label="", shape=point]; {"; ".join(statements)} }}'
    found = re.findall(rf'^\s*(\d+)\s+\[[^\]]*?\b{attribute}="?([-+.\de]+)', _run_dot(source), re.M)
    return {int(node): float(value) for node, value in found}


def ranks(edges: Iterable[tuple[int, int, int, int]]) -> dict[int, int]:
    """Ranks that make the edges short. An edge has a tail, a head, a least length and a weight."""
    statements = (f"{tail} -> {head} [minlen={length}, weight={weight}]" for tail, head, length, weight in edges)
    return {node: round(rank) for node, rank in _solve("phase=1", statements, "rank").items()}


def positions(edges: Iterable[tuple[int, int, int]]) -> dict[int, float]:
    """Places from left to right at which few edges cross. An edge has a tail, a head and a length."""
    statements = (f"{tail} -> {head} [minlen={length}]" for tail, head, length in edges)
    return _solve("splines=none; nslimit=0.5", statements, "pos")
