"""A goal at one choice of params."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from fractions import Fraction
from typing import NamedTuple

from flint import arb, fmpq

from giry.check.exact.differences import Difference, Side, differences
from giry.check.exact.generic import Generic
from giry.check.goals import Comparison, Definedness
from giry.check.verdicts import Witness
from giry.core.expr import Constant, Expr, Symbol
from giry.core.printing import show_ket
from giry.core.values import leaves
from giry.semantics.finite.inputs import Fails, Inputs
from giry.semantics.finite.kets import shaped, show_point
from giry.semantics.finite.numbers import is_zero, shown, simplest
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular
from giry.semantics.finite.sums import possible
from giry.semantics.finite.tables import Factor, Table
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.traces import Failure
from giry.semantics.finite.values import Varying


class Found(Enum):
    HOLDS = auto()
    HOLDS_WHERE_DEFINED = auto()
    NEVER_DEFINED = auto()
    ONE_SIDE_UNDEFINED = auto()
    FAILS = auto()


class Finding(NamedTuple):
    found: Found
    witness: Witness | None = None
    failure: Failure | None = None


def decide_at(goal: Comparison | Definedness, point: Mapping[Expr, Expr]) -> Finding:
    """Small cases are exact anyway. In a large one, balls with proved radii often show the answer far sooner."""
    with suppress(NotTabular):
        case = Case(goal, point, rounding=True)
        finding = case.decide()
        if not case.variables.estimated:
            return finding
    return Case(goal, point).decide()


class Case:
    """`point` gives values to params, and perhaps to inputs. What it finds for `indeterminates` can only be a proof."""

    def __init__(
        self,
        goal: Comparison | Definedness,
        point: Mapping[Expr, Expr],
        indeterminates: Sequence[Symbol] = (),
        rounding: bool = False,
    ) -> None:
        self.goal, self.point = goal, point
        self.programs = [goal.left, goal.right] if isinstance(goal, Comparison) else [goal.program]
        self.tabulator = Tabulator(point, indeterminates, rounding)
        self.variables = self.tabulator.variables
        self.inputs = inputs = Inputs(self.tabulator, self.programs[0].inputs)
        self.traces = [self.tabulator.trace(program, inputs.values, inputs.factors) for program in self.programs]
        self.generic = Generic(self.tabulator, inputs, self.traces) if indeterminates else None

    def decide(self) -> Finding:
        inputs = self.inputs
        uncounted = [fails for trace in self.traces for fails in inputs.uncounted(trace)]
        counted = list(map(inputs.outside, uncounted))
        undefined: list[list[Fails]] = []
        for side, trace in zip(("on the left", "on the right"), self.traces):
            undefined.append([])
            for fails in inputs.failures(trace, [h for h in trace.hazards if not h.failure.is_update], counted):
                if fails.failure.is_fault:
                    where = f"the result is undefined {side}" if isinstance(self.goal, Comparison) else ""
                    return Finding(
                        Found.FAILS, self._witness(inputs.point(fails.scope, fails.keys[0]), where), fails.failure
                    )
                undefined[-1].append(fails)
        masks = [[inputs.outside(fails) for fails in side] for side in undefined]
        every = [*counted, *(mask for side in masks for mask in side)]
        if isinstance(self.goal, Comparison):
            if difference := self._difference(self.goal, every):
                return Finding(Found.FAILS, difference)
            for side, own, others in zip(("left", "right"), undefined, masks[::-1]):
                for fails in own:
                    if possible(self.variables, factors := [*inputs.factors, inputs.inside(fails), *others], ()):
                        point = inputs.point(fails.scope, inputs.example(factors, fails.scope))
                        witness = self._witness(point, f"the {side} side is undefined")
                        return Finding(Found.ONE_SIDE_UNDEFINED, witness, fails.failure)
            if every and not possible(self.variables, [*inputs.factors, *every], ()):
                return Finding(Found.NEVER_DEFINED, failure=(uncounted or undefined[0] or undefined[1])[0].failure)
        signed = any(program.signed for program in self.programs)
        may_vanish = self.generic is not None and self.generic.confirm(signed, isinstance(self.goal, Comparison))
        return Finding(Found.HOLDS_WHERE_DEFINED if every or may_vanish else Found.HOLDS)

    def agrees_where_defined(self) -> bool:
        masks = [self.inputs.outside(fails) for trace in self.traces for fails in self.inputs.failures(trace)]
        return isinstance(self.goal, Comparison) and self._difference(self.goal, masks) is None

    def _difference(self, goal: Comparison, masks: Sequence[Factor]) -> Witness | None:
        given = self.inputs.values
        left, right = (Side([*t.factors, *masks], [*given.values(), *t.outputs]) for t in self.traces)
        allowed = fmpq(*(goal.within or Fraction(0)).as_integer_ratio())
        # Two formulas may be one number, and then their weights belong together.
        plain = not any(self._reaches_a_formula(side, value) for side in (left, right) for value in side.values)
        unclear = False
        for difference in differences(self.variables, left, right, allowed, self.tabulator.rounding):
            gap = simplest(difference.left - difference.right)
            if is_zero(gap):
                continue
            if isinstance(gap, Ratio):
                if not (plain and allowed and self.generic and self.generic.region.is_within(gap, allowed)):
                    raise NotTabular
            elif plain and abs(gap) > allowed:
                return self._entry(goal, difference)
            else:
                unclear |= not (plain and abs(gap) <= allowed)
        if unclear:
            raise NotTabular
        return None

    def _reaches_a_formula(self, side: Side, value: Varying) -> bool:
        if all(isinstance(result, Constant) for result in value.function.image):
            return False
        pairs = zip(self.variables.keys(value.scope), value.function.results)
        odd = Table.indicator(
            self.variables.axes(value.scope), [key for key, x in pairs if not isinstance(x, Constant)]
        )
        return bool(possible(self.variables, [*side.factors, Factor(value.scope, odd)], ()))

    def _entry(self, goal: Comparison, difference: Difference) -> Witness:
        count = len(self.inputs.values)
        point = dict(zip(self.inputs.values, leaves(difference.at[:count])))
        weight = "weight" if goal.left.signed or goal.right.signed else "probability"
        at = f"the {weight} of {show_ket(shaped(goal.left.outputs, difference.at[count:]))}" if goal.cod else ""
        if self.generic:
            raise NotTabular
        sides = [simplest(difference.left), simplest(difference.right)]
        texts = [shown(side) for side in sides]
        if texts[0] == texts[1] or any(isinstance(side, arb) for side in sides):
            texts = [shown(side, in_full=True) for side in sides]
        return Witness(self._witness(point, at).inputs, at, *texts)

    def _witness(self, inputs: Mapping[Expr, Expr], at: str) -> Witness:
        params = self.goal.params if isinstance(self.goal, Comparison) else self.goal.program.params
        return Witness(show_point(params, self.programs[0].inputs, {**self.point, **inputs}), at)
