"""The table of a program in fractions."""

from __future__ import annotations

from collections.abc import Mapping

from flint import fmpq

from giry.core.expr import Constant, Expr
from giry.core.program import Program
from giry.semantics.finite.inputs import error_for
from giry.semantics.finite.kets import shaped
from giry.semantics.finite.numbers import working
from giry.semantics.finite.scope import NotTabular, require_finite
from giry.semantics.finite.tables import Rows
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.traces import UNCLEAR, Failure


def exact_rows(program: Program, point: Mapping[Expr, Expr]) -> Rows:
    """The weight of each tuple of outputs, where the point gives every param and input a value.

    Raises `Undefined` or `ZeroMass` as the program does, and `NotApplicable` if it is not finite and rational.
    """
    require_finite(program)
    with working():
        rows = Tabulator(point).measure(program, tuple(point[symbol] for symbol in program.input_symbols))
    if isinstance(rows, Failure):
        raise NotTabular() if rows is UNCLEAR else error_for(rows)
    if not all(isinstance(w, fmpq) and all(isinstance(x, Constant) for x in key) for key, w in rows.items()):
        raise NotTabular
    return {shaped(program.outputs, key): weight for key, weight in rows.items()}
