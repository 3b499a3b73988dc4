"""Long chains of small matrices, as in a hidden Markov model.

Joined one by one they cost a call for each link. Here each round multiplies all neighbouring pairs in one batch,
and pairs that are alike only once.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from giry.semantics.contraction.floats import Weights, join, stacked
from giry.semantics.contraction.order import Scope

_SHORTEST = 32
_WIDEST = 64  # states
_PRODUCTS_PER_CALL = 40_000


class Chain:
    """The matrices along a path of variables, each with the weights of the variable that it leads to.

    They come to a few products, over `scopes`. Rounds stop once they would cost more than the calls that they save.
    """

    def __init__(self, path: Sequence[int], links: Sequence[tuple[Weights, bool, Sequence[Weights]]]) -> None:
        numbers: dict[tuple[int, ...], int] = {}
        matrices: list[Weights] = []
        order = []
        for matrix, backwards, vectors in links:
            key = (id(matrix), backwards, *map(id, vectors))
            if key not in numbers:
                numbers[key] = len(matrices)
                matrix = (matrix[0].T, *matrix[1:]) if backwards else matrix
                for vector in vectors:
                    matrix = join(matrix, vector, "ab", "b", "ab", matrix[0].size)
                matrices.append(matrix)
            order.append(numbers[key])
        self.matrices = stacked(matrices)
        self.products_per_pair = self.matrices[0].shape[1] ** 3
        # Each round has the matrices that are set aside, and the distinct pairs of the others.
        self.rounds: list[tuple[list[int], NDArray[np.int64]]] = []
        self.scopes: list[Scope] = []
        row = np.array(order)
        while len(row):
            base, paired = int(row.max()) + 1, len(row) // 2 * 2
            pairs, following = np.unique(row[:paired:2] * base + row[1::2], return_inverse=True)
            if len(pairs) * self.products_per_pair > _PRODUCTS_PER_CALL * len(following):
                paired, pairs, following = 0, pairs[:0], following[:0]
            self.rounds.append((row[paired:].tolist(), np.stack(np.divmod(pairs, base))))
            self.scopes += pairwise(path[paired:])
            path, row = path[: paired + 1 : 2], following

    def products(self) -> list[Weights]:
        array, shift, depth = self.matrices
        results: list[Weights] = []
        for aside, pairs in self.rounds:
            results += [(array[i], shift, depth) for i in aside]
            if count := pairs.shape[1]:
                sides = ((side, shift, depth) for side in array.take(pairs, axis=0))
                array, shift, depth = join(
                    next(sides), next(sides), "nab", "nbc", "nac", count * self.products_per_pair
                )
                del sides  # Freed now, its memory serves the next round.
        return results


def split_chains(
    scopes: Sequence[Scope], tables: Sequence[Weights], sizes: Sequence[int], keep: Collection[int]
) -> tuple[list[Scope], list[Weights], list[Chain]]:
    """Take the long chains out. The scopes are those of the tables that are left, and then those of the chains."""
    links: dict[int, list[int]] = {}
    vectors: dict[int, list[int]] = {}
    for slot, scope in enumerate(scopes):
        for variable in scope:
            (vectors if len(scope) == 1 else links).setdefault(variable, []).append(slot)
    inner = {
        variable
        for variable, slots in links.items()
        if len(slots) == 2
        and variable not in keep
        and sizes[variable] <= _WIDEST
        and all(tables[slot][0].shape == (sizes[variable],) * 2 for slot in slots)
    }
    taken: set[int] = set()
    chains = []
    for slot, scope in enumerate(scopes):
        if slot in taken or len(scope) != 2 or (scope[0] in inner) == (scope[1] in inner):
            continue
        start = here = scope[scope[0] in inner]
        path, stops = [], [start]
        while True:
            backwards = scopes[slot][1] == here
            here = scopes[slot][not backwards]
            stops.append(here)
            path.append((slot, backwards, vectors.get(here, []) if here in inner else []))
            if here not in inner:
                break
            slot = links[here][links[here][0] == slot]
        if len(path) >= _SHORTEST and here != start:
            taken.update(used for link, _, weights in path for used in (link, *weights))
            chains.append(Chain(stops, [(tables[link], back, [tables[i] for i in on]) for link, back, on in path]))
    left = [slot for slot in range(len(scopes)) if slot not in taken]
    made = [scope for chain in chains for scope in chain.scopes]
    return [*(scopes[slot] for slot in left), *made], [tables[slot] for slot in left], chains
