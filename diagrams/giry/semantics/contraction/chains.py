"""Long chains of small matrices, as in a hidden Markov model.

Joined one by one they cost a call for each link. Here each round multiplies all neighbouring pairs in one batch,
and pairs that are alike only once.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from giry.semantics.contraction.floats import Weights, join, stacked
from giry.semantics.contraction.order import Scope

_SHORTEST = 32
_WIDEST = 24  # states; beyond this, products of matrices cost more than the calls that they save


class Chain:
    """The matrices on a path of variables, each with the weights of the variable that it leads to."""

    def __init__(self, links: Sequence[tuple[Weights, bool, Sequence[Weights]]]) -> None:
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
        # Each round has the distinct pairs to multiply, and the matrix that is left over at the end if there is one.
        self.rounds: list[tuple[NDArray[np.int64], int | None]] = []
        row = np.array(order)
        while len(row) > 1:
            base, odd = int(row.max()) + 1, int(row[-1]) if len(row) % 2 else None
            pairs, row = np.unique(row[:-1:2] * base + row[1::2], return_inverse=True)
            self.rounds.append((np.stack(np.divmod(pairs, base)), odd))

    def product(self) -> Weights:
        array, shift, depth = self.matrices
        products, tails = array.shape[1] ** 3, []
        for pairs, odd in self.rounds:
            if odd is not None:
                tails.append((array[odd], shift, depth))
            left, right = ((side, shift, depth) for side in array.take(pairs, axis=0))
            array, shift, depth = join(left, right, "nab", "nbc", "nac", pairs.shape[1] * products)
            del left, right
        whole: Weights = array[0], shift, depth
        for tail in reversed(tails):
            whole = join(whole, tail, "ab", "bc", "ac", products)
        return whole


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
    ends, chains = [], []
    for slot, scope in enumerate(scopes):
        if slot in taken or len(scope) != 2 or (scope[0] in inner) == (scope[1] in inner):
            continue
        start = here = scope[scope[0] in inner]
        path = []
        while True:
            backwards = scopes[slot][1] == here
            here = scopes[slot][not backwards]
            path.append((slot, backwards, vectors.get(here, []) if here in inner else []))
            if here not in inner:
                break
            slot = links[here][links[here][0] == slot]
        if len(path) >= _SHORTEST and here != start:
            taken.update(used for link, _, weights in path for used in (link, *weights))
            ends.append((start, here))
            chains.append(Chain([(tables[link], back, [tables[i] for i in on]) for link, back, on in path]))
    left = [slot for slot in range(len(scopes)) if slot not in taken]
    return [*(scopes[slot] for slot in left), *ends], [tables[slot] for slot in left], chains
