"""The measure that a program with no inputs or params stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from giry.core.errors import Declined
from giry.core.expr import Expr, Symbol
from giry.core.limits import OutOfTime
from giry.core.program import Program
from giry.core.types import REAL, Type
from giry.semantics.grid.estimates import Array, Estimate, added
from giry.semantics.grid.flatten import flatten
from giry.semantics.grid.gaussians import collapsed
from giry.semantics.grid.integrals import Integral
from giry.semantics.grid.integrands import Integrand
from giry.semantics.grid.obligations import require_met
from giry.semantics.grid.pins import pinned
from giry.semantics.grid.planning import named
from giry.semantics.grid.scopes import Scope

SAFETY = 30
"""Rules aim so many times below the tolerance."""


def points(values: dict[Expr, Array], tolerance: float) -> Scope:
    """A flat scope with these values. With none it has one point."""
    size = max(map(len, values.values()), default=1)
    return Scope(values, Scope(tolerance=tolerance / SAFETY), np.zeros(size, np.intp))


def summed(branches: Sequence[Integrand], scope: Scope) -> Estimate:
    """The mass of all branches together, without their signed factors."""
    parts = [Integral(branch).integrate(scope) for branch in branches]
    return added(parts) if parts else Estimate.of(np.full(scope.size, -np.inf))


class Inaccurate(Declined):
    """The tolerance is out of reach."""


class Measure:
    def __init__(self, program: Program, tolerance: float, closed_forms: bool) -> None:
        self.tolerance, self.scope = tolerance, points({}, tolerance)
        flat = flatten(program)
        self.branches = list(map(collapsed, flat.branches)) if closed_forms else flat.branches
        self.floor = 2e-15 + tolerance / 1000  # no estimate claims much more than was asked for
        self.drift = 0.0  # what rounding may have done to the logarithm of the mass
        with self.working():
            require_met(flat.obligations, self.scope)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Floats may overflow in here, and running out of time names the wires."""
        try:
            with np.errstate(all="ignore"):
                yield
        except OutOfTime:
            raise self.refusal("Time ran out while integrating over {}. `--timeout` gives more.") from None

    @cached_property
    def log_mass(self) -> float:
        total = summed(self.branches, self.scope)
        self.require_accurate(float(total.error[0]) / max(1, abs(float(total.log[0]))))
        return float(total.log[0])

    def refusal(self, message: str, branches: Sequence[Integrand] | None = None) -> Declined:
        widest = max(branches or self.branches, key=lambda branch: len(branch.wires), default=Integrand())
        return Declined(message.format(named(widest.wires) or "the inner wires"))

    def require_accurate(self, error: float, wires: str | None = None) -> None:
        if not error <= self.tolerance:
            reached = (
                f"The error may be {error:.0e}; `--tolerance` accepts more." if error < 0.05 else "No digit is sure."
            )
            message = f"The integral over {wires or '{}'} cannot be computed to within {self.tolerance:g}. {reached}"
            raise Inaccurate(str(self.refusal(message)))

    def moments(self, outputs: Sequence[int] | None) -> Estimate:
        """The mass, with the moments of these outputs. With None, the one statistic is the signed factor."""
        parts, faults = [], []
        for branch in self.branches:
            integral = Integral(branch, [branch.signed] if outputs is None else [branch.outputs[i] for i in outputs])
            body = integral.body
            result = body.own(self.scope)
            # Rounding in the constant terms moves only this branch's mass.
            result.error[:] -= 0 if len(self.branches) > 1 else np.fmin(body.noise(self.scope), result.error)
            for rule in body.rules if result.log[0] != -np.inf else ():
                part = rule.integrate(self.scope)
                faults.append((float(np.nan_to_num(part.error[0] + 0 * part.log[0], nan=np.inf)), rule.wires))
                result = result.times(part)
            width = len(integral.statistics)
            parts.append(result if len(result.base) == width else Estimate.of(result.log, width))
            self.drift = max(self.drift, 4 * float(np.nan_to_num(body.noise(self.scope), posinf=0).max()))
        total = added(parts) if parts else Estimate.of(np.full(1, -np.inf), 1 if outputs is None else len(outputs))
        if not np.isinf(total.log[0]):
            culprits = named(max(faults, key=lambda fault: fault[0])[1]) if faults else None
            self.require_accurate(np.inf if np.isnan(total.log[0]) else float(total.error[0]), culprits)
        return total

    def pinned(self, outputs: Sequence[int], types: Sequence[Type] = ()) -> tuple[list[Symbol], list[Integrand]]:
        """Fresh symbols, and the branches with these outputs seen to be them."""
        symbols = [Symbol("t", type) for type in types or [REAL] * len(outputs)]
        parts = [replace(b, outputs=tuple(b.outputs[i] for i in outputs), dense=()) for b in self.branches]
        for symbol in symbols:
            parts = [piece for part in parts for piece in pinned(part, symbol)]
        return symbols, parts

    def probabilities(self, output: int, type: Type, values: Array) -> Estimate:
        """The mass at each of these values of a discrete output."""
        (symbol,), parts = self.pinned([output], [type])
        return summed(parts, points({symbol: values}, self.tolerance))
