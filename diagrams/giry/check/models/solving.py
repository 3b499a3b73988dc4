"""Solving for a table, when the assumptions are linear in it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from random import Random

from flint import fmpq, fmpq_mat

from giry.check.models.tables import Row, Shape, Table
from giry.core.limits import tick
from giry.core.program import Kind

Residual = Mapping[Hashable, fmpq]
"""By how much each entry of the assumptions fails. Missing entries hold."""

UNKNOWNS = 100
_ZERO, _ONE = fmpq(0), fmpq(1)


def solve_table(shape: Shape, residual: Callable[[Table], Residual], random: Random) -> Table | None:
    """A random table at which an affine residual vanishes: a vertex of all such tables, or the mean of a few."""
    rows = range(len(shape.keys))
    cells = [(row, column) for row in rows for column in shape.columns]
    base = residual(tuple({} for _ in rows))
    probes = [residual(tuple({column: _ONE} if r == row else {} for r in rows)) for row, column in cells]
    # What a predicate leaves of 1 is a further unknown.
    owners = [row for row, _ in cells] * (2 if shape.kind == Kind.WEIGHTED else 1)
    padding = [_ZERO] * (len(owners) - len(cells))
    system = [[*(fmpq(owner == row) for owner in owners), _ONE] for row in rows]
    for entry in dict.fromkeys(entry for probe in (base, *probes) for entry in probe):
        offset = base.get(entry, _ZERO)
        system.append([*(probe.get(entry, _ZERO) - offset for probe in probes), *padding, -offset])
    reduced, rank = fmpq_mat(system).rref()
    vertices = []
    for _ in range(random.choice([1, 2, 2, 4])):
        if (vertex := _vertex(reduced.tolist()[:rank], random)) is None:
            return None
        vertices.append(vertex)
    table: list[Row] = [{} for _ in rows]
    for (row, column), weights in zip(cells, zip(*vertices)):
        if any(weights):
            table[row][column] = sum(weights, _ZERO) / len(weights)
    return tuple(table)


def _vertex(system: Sequence[list[fmpq]], random: Random) -> list[fmpq] | None:
    """A solution that is not negative, by the first phase of the simplex method with Bland's rule in a random order."""
    count = len(system[0]) - 1
    order = random.sample(range(count), count)
    rows = [[row[i] if row[-1] >= 0 else -row[i] for i in (*order, count)] for row in system]
    basis = list(range(count, count + len(rows)))
    excess = [sum(column, _ZERO) for column in zip(*rows)]
    while (entering := next((j for j in range(count) if excess[j] > 0), None)) is not None:
        tick()
        *_, leaving = min((row[-1] / row[entering], basis[i], i) for i, row in enumerate(rows) if row[entering] > 0)
        pivot = [entry / rows[leaving][entering] for entry in rows[leaving]]
        *rows, excess = (
            [entry - row[entering] * by for entry, by in zip(row, pivot)] if row[entering] else row
            for row in (*rows, excess)
        )
        rows[leaving], basis[leaving] = pivot, entering
    if excess[-1]:
        return None
    values = {order[j]: row[-1] for j, row in zip(basis, rows) if j < count}
    return [values.get(i, _ZERO) for i in range(count)]
