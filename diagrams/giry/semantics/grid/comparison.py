"""Two measures side by side, at points of their inputs and outputs.

A measure need not have a joint density: after a copier, one output fixes another. So the outputs are pinned one by
one, and each either takes a density or is found to be determined. That sorts a measure into strata, and two measures
are equal when they have the same density on each. Where outputs cannot be inverted, distribution functions serve.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from giry.core.expr import ONE, Expr, Symbol, absolute, le
from giry.core.ranges import is_discrete, range_of_type
from giry.core.types import NON_NEG, Type
from giry.semantics.grid.estimates import Array, Mask
from giry.semantics.grid.integrals import Height, Integral, signed_total
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.pins import Unsolved, pinned
from giry.semantics.grid.scopes import Scope

Stratum = tuple[bool, ...]


class Densities:
    """`outputs` are the symbols for the point, and determined outputs must come within `slack` of it."""

    def __init__(self, sides: Sequence[Sequence[Integrand]], types: Sequence[Type]) -> None:
        self.outputs = [
            Symbol("output", type if is_discrete(type) else range_of_type(type).to_type()) for type in types
        ]
        self.slacks = [Symbol("slack", NON_NEG) for _ in types]
        self.cumulative = False
        try:
            parts = [self._pinned(side) for side in sides]
        except Unsolved:
            self.cumulative = True
            parts = [[self._below(branch) for branch in side] for side in sides]
        self.strata: list[Stratum] = sorted({part.dense for side in parts for part in side}, key=lambda s: (sum(s), s))
        self.signed = any(part.signed is not ONE for side in parts for part in side)
        self.integrals = [[(sign, Integral(half)) for part in side for sign, half in part.by_sign()] for side in parts]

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
        parts = (integral.integrand for side in self.integrals for _, integral in side)
        return max((sum(not wire.is_listed for wire in part.wires) for part in parts), default=0)

    def diverges(self, scope: Scope) -> Mask:
        """Where some integral is infinite, and not just a factor that has overflowed."""
        inner = Scope(dict.fromkeys(self.slacks, np.zeros(scope.shape)), scope)
        found = np.zeros(scope.size, bool)
        for _, integral in (part for side in self.integrals for part in side):
            found |= np.isfinite(integral.body.own(inner).log) & (integral.integrate(inner).log == np.inf)
        return found

    def heights(self, side: int, scope: Scope, slacks: Array) -> Height:
        """One side's density on each stratum, along the first axis."""
        inner, rows = Scope(dict(zip(self.slacks, slacks)), scope), []
        for stratum in self.strata or [()]:
            rows.append(signed_total([x for x in self.integrals[side] if x[1].integrand.dense == stratum], inner))
        return Height(*np.array(rows).transpose(1, 0, 2))
