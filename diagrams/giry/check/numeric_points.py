"""The points at which claims are tried: near every landmark of either side, and at many scales."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import Expr, Symbol, all_of
from giry.core.printing import show
from giry.core.program import Program
from giry.core.types import Finite
from giry.semantics.grid.estimates import Array, Index
from giry.semantics.grid.flatten import flatten
from giry.semantics.grid.integrands import Integrand, Wire
from giry.semantics.grid.landmarks import Survey, landmarks_of
from giry.semantics.grid.measures import SAFETY
from giry.semantics.grid.operations import number
from giry.semantics.grid.pins import moving_wires
from giry.semantics.grid.scatter import rounded, scatter, surveys_of
from giry.semantics.grid.scopes import Scope, ShakyGround
from giry.semantics.grid.terms import by_age, log_terms

TOLERANCE = 1e-8
_SURVEYED_BRANCHES = 8
_JITTER = 1e-7


class Points(NamedTuple):
    """Values of the inputs and params, and a row for each output. `origin` is the side that gave those outputs."""

    inputs: dict[Expr, Array]
    outputs: Array
    origin: Index
    ground: Scope

    def take(self, index: Index) -> Points:
        return Points(
            {x: values[index] for x, values in self.inputs.items()},
            self.outputs[:, index],
            self.origin[index],
            self.ground,
        )

    def scope(self, outputs: Sequence[Symbol] = ()) -> Scope:
        return Scope(self.inputs | dict(zip(outputs, self.outputs)), self.ground, 0 * self.origin)

    def named_inputs(self, point: int) -> dict[str, str]:
        return {x.name: shown(x, values[point]) for x, values in self.inputs.items() if isinstance(x, Symbol)}


def shown(symbol: Symbol, value: float) -> str:
    listed = symbol.type.values if isinstance(symbol.type, Finite) else ()
    return next((show(member) for member in listed if number(member) == value), f"{value:.15g}")


class Trials:
    def __init__(self, programs: Sequence[Program]) -> None:
        self.rng = np.random.default_rng(0)
        self.ground = Scope(tolerance=TOLERANCE / SAFETY)
        self.flats = [flatten(program) for program in programs]
        self.symbols = by_age({x for program in programs for x in (*program.params, *program.input_symbols)})
        self.wires = [Wire.of(symbol) for symbol in self.symbols]
        self.surveys = [Survey((), (), ()) for _ in self.wires]
        self.sources: list[tuple[int, Integrand, list[Survey]]] = []
        for side, flat in enumerate(self.flats):
            conditions = [obligation.condition for obligation in flat.obligations if not obligation.cause]
            for branch in flat.branches[:: 1 + len(flat.branches) // _SURVEYED_BRANCHES]:
                terms = [term for weight in branch.weights for term in log_terms(weight)]
                marks = landmarks_of([*conditions, *branch.outputs, branch.signed, *terms])
                found = surveys_of([*self.wires, *branch.wires], marks)
                self.surveys = [replace(old, places=old.places + new.places) for old, new in zip(self.surveys, found)]
                self.sources.append((side, branch, found[len(self.wires) :]))

    def settings(self, count: int) -> Points:
        """Values of the inputs and params alone."""
        tried = scatter(self.wires, self.surveys, self.ground.at(np.zeros(16 * count, np.intp)), self.rng, digits=3)
        valid = tried.full(all_of(symbol.where for symbol in self.symbols)) == 1
        for symbol in self.symbols:
            valid = valid & ~np.isnan(tried.full(symbol))
        if not valid.any():
            raise Declined("No values of the inputs and params were found that meet their conditions.")
        index = np.resize(np.flatnonzero(valid), count)
        return Points(
            {x: tried.full(x)[index] for x in self.symbols}, np.zeros((0, count)), np.zeros(count, np.intp), self.ground
        )

    def with_outputs(self, settings: Points, width: int) -> list[Points]:
        """Outputs that either side can give there. Two more versions are jittered, and rounded otherwise."""
        count = len(settings.origin)
        versions = [settings.inputs, *({x: self._jittered(x, v) for x, v in settings.inputs.items()} for _ in range(2))]
        grounds = [self.ground, *(ShakyGround(self.ground.tolerance, self.rng) for _ in range(2))]
        results = [
            Points(inputs, np.full((width, count), np.nan), settings.origin.copy(), ground)
            for inputs, ground in zip(versions, grounds)
        ]
        turns = self.rng.permutation(count) % max(1, len(self.sources))
        for turn, (side, branch, surveys) in enumerate(self.sources if width else ()):
            if not len(mine := np.flatnonzero(turns == turn)):
                continue
            drawn = scatter(branch.wires, surveys, settings.take(mine).scope(), self.rng)
            for version, result in enumerate(results):
                values = {x: self._jittered(x, drawn.full(x)) if version else drawn.full(x) for x, _, _ in branch.wires}
                scope = Scope(dict(values.items()), result.take(mine).scope())
                for row, output in enumerate(branch.outputs):
                    column = scope.full(output)
                    result.outputs[row, mine] = column if moving_wires(branch, output) else _snapped(column)
                result.origin[mine] = side
        return results

    def _jittered(self, symbol: Expr, values: Array) -> Array:
        if not isinstance(symbol, Symbol) or not Wire(symbol).is_real:
            return values
        return values + _JITTER * np.where(values == 0, 1, values) * self.rng.uniform(0.5, 1, len(values))


def _snapped(values: Array) -> Array:
    return np.where(np.abs(values) < 1e100, rounded(values, 14), values)
