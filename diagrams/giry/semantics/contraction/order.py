"""Orders in which to sum variables out. Summing one out links all of its neighbours."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from math import prod
from random import Random

from giry.core.limits import tick

Scope = tuple[int, ...]
_Graph = dict[int, set[int]]

# Trying another order takes about as long, for each variable, as contracting so many cells.
_CELLS_PER_TRIAL = 15_000
_TRIALS = 60
_OUT_OF_REACH = 10**13
HOPELESS = 10**18  # Tables that are mostly zeros can be contracted at a nominal cost that is out of reach.


def elimination_orders(
    scopes: Sequence[Scope], sizes: Sequence[int], keep: Collection[int], passes: int
) -> list[tuple[int, list[int]]]:
    """A quick order; or the best few that are found while the search is cheap beside so many contractions.

    Each comes with its cost. One is left unfinished if that passes `HOPELESS`.
    """
    graph = _neighbours(scopes)
    found = [_smallest_first(graph, sizes, keep)]
    least = found[0][0]
    for trial in range(_TRIALS):
        if passes * least <= _CELLS_PER_TRIAL * len(graph) * (1 + 3 * trial) or (trial > 1 and least > _OUT_OF_REACH):
            break
        cost, order = _least_fill_first(_neighbours(scopes), sizes, keep, trial, min(2 * least, HOPELESS))
        if cost <= min(2 * least, HOPELESS):
            found.append((cost, order))
            least = min(least, cost)
    return [(cost, order) for cost, order in sorted(found)[: 1 + len(found) // 4] if cost <= 2 * least]


def _neighbours(scopes: Sequence[Scope]) -> _Graph:
    graph: _Graph = {}
    for scope in scopes:
        for variable in scope:
            if variable in graph:
                graph[variable].update(scope)
            else:
                graph[variable] = set(scope)
    for variable, near in graph.items():
        near.remove(variable)
    return graph


def _smallest_first(graph: _Graph, sizes: Sequence[int], keep: Collection[int]) -> tuple[int, list[int]]:
    cells = {}
    for variable, near in graph.items():
        if variable not in keep:
            result = 1
            for other in near:
                result *= sizes[other]
            cells[variable] = result
    heap = sorted(zip(cells.values(), cells))
    cost, order = 0, []
    while cells and cost <= HOPELESS:
        result, variable = heappop(heap)
        if cells.get(variable) != result:
            continue
        if result > _CELLS_PER_TRIAL:
            tick()
        del cells[variable]
        order.append(variable)
        clique, size = graph[variable], sizes[variable]
        cost += result * size
        for other in clique:
            if other in cells:
                near, result = graph[other], cells[other] // size
                near.remove(variable)
                for added in clique:
                    if added != other and added not in near:
                        near.add(added)
                        result *= sizes[added]
                cells[other] = result
                heappush(heap, (result, other))
    return cost, order


def _least_fill_first(
    graph: _Graph, sizes: Sequence[int], keep: Collection[int], trial: int, to_beat: int
) -> tuple[int, list[int]]:
    """Take the variable that links the fewest new pairs. Even trials weigh pairs by size, and later ones add noise."""
    weights = {variable: 1 if trial % 2 else sizes[variable] for variable in graph}
    weight, random = weights.__getitem__, Random(trial).random
    noise = {variable: 1 + random() * (trial > 1) / 2 for variable in graph}
    fill = {}
    for variable, near in graph.items():
        whole = sum(map(weight, near))
        fill[variable] = sum([weight(a) * (whole - weight(a) - sum(map(weight, near & graph[a]))) for a in near]) // 2

    def score(variable: int) -> tuple[float, int, int]:
        return fill[variable] * noise[variable], len(graph[variable]), variable

    scores = {variable: score(variable) for variable in graph if variable not in keep}
    heap = sorted(scores.values())
    cost, order = 0, []
    while scores and cost <= to_beat:
        variable = (best := heappop(heap))[-1]
        if scores.get(variable) is not best:
            continue
        tick()
        del scores[variable]
        order.append(variable)
        clique = graph[variable]
        cost += sizes[variable] * prod([sizes[other] for other in clique])
        changed = set(clique)
        for a in clique if fill[variable] else ():
            for b in clique - graph[a] - {a}:
                for common in (shared := graph[a] & graph[b]):
                    fill[common] -= weight(a) * weight(b)
                changed |= shared
                fill[a] += weight(b) * sum(map(weight, graph[a] - shared))
                fill[b] += weight(a) * sum(map(weight, graph[b] - shared))
                graph[a].add(b)
                graph[b].add(a)
        for other in clique:
            graph[other].remove(variable)
            fill[other] -= weight(variable) * sum(map(weight, graph[other] - clique))
        for other in changed:
            if other in scores:
                scores[other] = score(other)
                heappush(heap, scores[other])
    return cost, order
