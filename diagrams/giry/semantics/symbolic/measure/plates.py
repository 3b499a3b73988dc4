"""The product of a plate's masses over its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from giry.core.columns import Column
from giry.core.errors import Declined
from giry.core.expr import subterms
from giry.core.program import Plate, Program
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat, ring, variable
from giry.semantics.symbolic.algebra.signs import NEG, NON_NEG, ZERO, Constraint
from giry.semantics.symbolic.algebra.terms import Term, power
from giry.semantics.symbolic.measure.pieces import Piece
from giry.semantics.symbolic.measure.rows import Rows

if TYPE_CHECKING:
    from giry.semantics.symbolic.measure.running import Run

_FEW_ROWS = 3
_MOST_ROWS = 30
_MOST_ENTRIES = 300
_kinds: WeakKeyDictionary[Program, dict[int, dict[int, int] | None]] = WeakKeyDictionary()


def _columns() -> dict[Atom, Column]:
    found: dict[Atom, Column] = ring().notes.setdefault("columns", {})
    return found


def _column_variable(column: Column, start: int, count: int, row: Atom | None) -> Atom:
    key, notes = ("column", column if row else None, start, count, row), ring().notes
    if key not in notes:
        notes[key] = variable(column.name, integer=column.denominator == 1)
        whole = count == len(column)
        _columns()[notes[key]] = (
            column if whole else Column(column.numerators[start : start + count], column.denominator)
        )
        notes["row of", notes[key]] = row or notes[key]
    found: Atom = notes[key]
    return found


def _in_range(x: Atom) -> list[Constraint]:
    lo, hi = map(rat, _columns()[x].extremes)
    return [Constraint(x.rat - lo, NON_NEG), Constraint(hi - x.rat, NON_NEG)]


def entry(column: Column, index: Rat, facts: Facts) -> Term:
    """What a `lookup` gives."""
    for row in (each for each in index.atoms if ring().notes.get(("row of", each)) is each):
        if (start := (index - row.rat).whole) is None:
            break
        if not 0 <= start <= len(column) - (count := len(_columns()[row])):
            raise Declined("A row of data lies outside its list.")
        x = _column_variable(column, start, count, row)
        for constraint in _in_range(x):
            if facts.signs(constraint.value) & NEG:
                raise Split([constraint])
        return Term.of(facts.reduce(x.rat))
    known = index.whole
    for i in [known] if known is not None else range(min(len(column), _MOST_ENTRIES)):
        if 0 <= i < len(column) and facts.holds(index - i, ZERO):
            return Term.of(rat(column[i]))
    raise Declined("A list is read at too many places for the algebra.")


def _kinds_of_rows(body: Program, count: int) -> dict[int, int] | None:
    """One row of each kind, with the number of rows that are like it, if there are few kinds."""
    known = _kinds.setdefault(body, {})
    if count not in known:
        row = body.input_symbols[-1]
        nodes = [node for node in subterms(*body.exprs()) if row in node.args]
        direct = row in body.exprs() or any(node.op != "lookup" for node in nodes)
        lists = [range(count)] if direct else [node.data.numerators for node in nodes]
        known[count] = None if lists else {0: count}
        if lists and len(set(zip(*(each[: min(count, 1000)] for each in lists)))) <= _MOST_ROWS:
            keys = list(zip(*(each[:count] for each in lists)))
            if len(tally := Counter(keys)) <= _MOST_ROWS:
                known[count] = {keys.index(key): times for key, times in tally.items()}
    return known[count]


def plate_weight(run: Run, plate: Plate, args: Sequence[Term], facts: Facts) -> Term:
    def row_by_row(kinds: dict[int, int]) -> Term:
        weight = Term.of(1)
        for row, times in kinds.items():
            mass = run.mass(plate.body, [*args, Term.of(row)], facts)
            if not mass.factor:
                return mass
            factor = power(mass, rat(times), facts)
            weight *= factor.absorbed() if facts.surely_positive(factor.factor) else factor
        return weight

    if plate.count <= _FEW_ROWS:
        return row_by_row(dict.fromkeys(range(plate.count), 1))
    try:
        return _all_rows_at_once(run, plate, args, facts)
    except Declined:
        if (kinds := _kinds_of_rows(plate.body, plate.count)) is None:
            raise
    return row_by_row(kinds)


def _all_rows_at_once(run: Run, plate: Plate, args: Sequence[Term], facts: Facts) -> Term:
    """The body runs once, on variables that stand for any row."""
    known: list[Term | Rat] = [*args, *(constraint.value for constraint in facts.constraints)]
    if plate.body.signed or any(each.has(x) for each in known for x in _columns()):
        raise Declined("The algebra cannot take the rows of this loop together.")
    row = _column_variable(Column(range(plate.count), name="row"), 0, plate.count, None)
    inner = run.apart()
    pieces = [
        piece
        for start in facts.where(_in_range(row))
        for piece in inner.masses(plate.body, [*args, Term.of(row.rat)], start)
    ]
    rows = Rows({x: column for x, column in _columns().items() if ring().notes["row of", x] is row}, plate.count)
    for stop in (*inner.failures, *inner.empty):
        if (chosen := _rows_of(stop.facts, rows)) is None or any(chosen):
            raise Declined(f"It is not proved that this never happens: {stop.fault.message}")
    parts: list[tuple[Piece, Sequence[bool] | None]] = []
    for piece in pieces:
        is_present = facts.satisfy(each for each in piece.facts.constraints if not each.value.mask & rows.mask)
        if is_present and ((chosen := _rows_of(piece.facts, rows)) is None or any(chosen)):
            parts.append((piece, chosen))
    covers = [chosen or [True] * plate.count for _, chosen in parts] if len(parts) > 1 else []
    if any(piece.infinite or not piece.positive for piece, _ in parts) or max(map(sum, zip(*covers)), default=1) > 1:
        raise Declined("The observations do not reduce to a few sums: the weight of a row has several parts.")
    tables = [(piece, rows.selected(chosen)) for piece, chosen in parts]
    if sum(table.count for _, table in tables) < plate.count or not all(_always(*each, facts) for each in tables):
        return Term.of(0)
    sums = (Term.exp(table.sum(facts.reduce(piece.weight.logarithm()), facts)) for piece, table in tables)
    return reduce(Term.__mul__, sums)


def _rows_of(facts: Facts, rows: Rows) -> Sequence[bool] | None:
    return rows.meeting([each for each in facts.constraints if each.value.mask & rows.mask and rows.is_own(each.value)])


def _always(piece: Piece, rows: Rows, facts: Facts) -> bool:
    """Whether every row meets the constraints that tie it to the unknowns. Being linear, the extremes decide."""
    for value, signs in piece.facts.constraints:
        if value.mask & rows.mask and not rows.is_own(value):
            x, *others = (each for each in value.variables if each in rows.columns)
            if others or len(value.polynomial_in(x) or ()) != 2:
                raise Declined("The support of these observations does not reduce to their extremes.")
            if not all(facts.holds(value.replaced({x: rat(end)}), signs) for end in rows.columns[x].extremes):
                return False
    return True
