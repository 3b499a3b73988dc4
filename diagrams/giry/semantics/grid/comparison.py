"""Two measures side by side, at points of their inputs and outputs.

A measure need not have a joint density: after a copier, one output fixes another. So the outputs are pinned one by
one, and each either takes a density or is found to be determined. That sorts a measure into strata, and two measures
are equal when they have the same density on each. Where outputs cannot be inverted, distribution functions serve.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from giry.core.expr import ONE, Expr, Symbol, absolute, le
from giry.core.ranges import is_discrete
from giry.core.types import NON_NEG, REAL, Type
from giry.semantics.grid.estimates import Array, added
from giry.semantics.grid.integrals import Integral
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.pins import Unsolved, pinned
from giry.semantics.grid.scopes import Scope

Stratum = tuple[bool, ...]


class Height(NamedTuple):
    """A density of `sign * exp(log)` at each point, with its error relative to `exp(log)`."""

    log: Array
    sign: Array
    error: Array


class Densities:
    """`outputs` are the symbols for the point, and determined outputs must come within `slack` of it."""

    def __init__(self, sides: Sequence[Sequence[Integrand]], types: Sequence[Type]) -> None:
        self.outputs = [Symbol("output", type if is_discrete(type) else REAL) for type in types]
        self.slacks = [Symbol("slack", NON_NEG) for _ in types]
        self.cumulative = False
        try:
            parts = [self._pinned(side) for side in sides]
        except Unsolved:
            self.cumulative = True
            parts = [[self._below(branch) for branch in side] for side in sides]
        self.strata: list[Stratum] = sorted({part.dense for side in parts for part in side}, key=lambda s: (sum(s), s))
        signed = any(part.signed is not ONE for side in parts for part in side)
        self.integrals = [[Integral(part, [part.signed] if signed else []) for part in side] for side in parts]
        self.signed = signed

    def _pinned(self, side: Sequence[Integrand]) -> list[Integrand]:
        parts = [replace(branch, dense=()) for branch in side]
        for output, slack in zip(self.outputs, self.slacks):

            def same(value: Expr, at: Expr, slack: Symbol = slack) -> Expr:
                return le(absolute(value - at), slack)

            parts = [piece for part in parts for piece in pinned(part, output, same)]
        return parts

    def _below(self, branch: Integrand) -> Integrand:
        tests = (le(value, at + slack) for value, at, slack in zip(branch.outputs, self.outputs, self.slacks))
        return replace(branch.weighed(*tests), outputs=(), dense=())

    @property
    def width(self) -> int:
        """The most wires that are left to integrate over."""
        parts = (integral.integrand for side in self.integrals for integral in side)
        return max((sum(not wire.is_listed for wire in part.wires) for part in parts), default=0)

    def heights(self, side: int, scope: Scope, slacks: Array) -> Height:
        """One side's density on each stratum, along the first axis."""
        inner, rows = Scope(dict(zip(self.slacks, slacks)), scope), []
        for stratum in self.strata or [()]:
            parts = [part.integrate(inner) for part in self.integrals[side] if part.integrand.dense == stratum]
            if not parts:
                rows.append([np.full(scope.size, -np.inf), np.ones(scope.size), np.zeros(scope.size)])
            elif self.signed:
                total = added(parts)
                mean = total.mean[0]
                size = np.maximum(np.abs(mean), np.nan_to_num(total.sd[0], posinf=0))
                log = np.where(total.log == -np.inf, total.log, total.log + np.log(size))
                rows.append([log, np.where(size > 0, mean / size, 1), total.error])
            else:
                total = added(parts)
                rows.append([total.log, np.ones(scope.size), total.error])
        return Height(*np.array(rows).transpose(1, 0, 2))
