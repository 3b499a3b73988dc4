"""Claims, and the equations that define them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from giry.core import combinators as make
from giry.core.diagram import Diagram
from giry.core.errors import Mismatch, Span
from giry.core.expr import Symbol
from giry.core.membership import join, same_type
from giry.core.program import Kind
from giry.core.ranges import is_numeric
from giry.core.types import ANY, Finite, Space, Type
from giry.core.values import Value

Reasons = tuple[str, ...] | None
"""The names after `by`, or None if every earlier fact may be used."""


@dataclass(frozen=True, eq=False)
class Equation:
    """Two diagrams with the same inputs. `cod` contains the outputs of both. Make one with `equation`."""

    left: Diagram
    right: Diagram
    cod: tuple[Type, ...]
    by: Reasons = None


def equation(left: Diagram, right: Diagram, by: Reasons = None) -> Equation:
    """Bare wires take their types from the other side, and are otherwise abstract."""
    mismatch = Mismatch(f"The sides of this claim differ in type: `{left.shape}` and `{right.shape}`.")
    if len(left.dom) != len(right.dom) or len(left.cod) != len(right.cod):
        raise mismatch
    if ANY in left.dom or ANY in right.dom:
        dom = [b if a == ANY else a for a, b in zip(left.dom, right.dom)]
        for flows, other in ((left.flows, right.flows), (right.flows, left.flows)):
            for flow, type in zip(flows, other):
                if isinstance(flow, int) and dom[flow] == ANY and isinstance(type, Type):
                    dom[flow] = type
        typed = make.identity([Space("A") if type == ANY else type for type in dom])
        if any(ANY not in (a, b) and not same_type(a, b) for a, b in zip(left.dom, right.dom)):
            raise mismatch
        left, right = (make.named(make.sequence(typed, side), side.names) for side in (left, right))
    cod = [join([a, b]) for a, b in zip(left.cod, right.cod)]
    if None in cod or any(map(_unrelated, left.cod, right.cod)) or not all(map(same_type, left.dom, right.dom)):
        raise mismatch
    return Equation(left, right, tuple(type for type in cod if type is not None), by)


def _unrelated(left: Type, right: Type) -> bool:
    """Whether these are labels and numbers, or two declared types with no label in common."""
    if not (isinstance(left, Finite) and isinstance(right, Finite) and left.members.isdisjoint(right.members)):
        return False
    return is_numeric(left) != is_numeric(right) or (not is_numeric(left) and bool(left.alias and right.alias))


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    by: Reasons = None

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        """The claim holds when all of these do. It has none if it asks whether something exists."""
        return tuple(equation(left, right, by) for left, right, by in self._sides())

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        return ()

    def diagrams(self) -> Sequence[Diagram]:
        return [side for step in self.equations for side in (step.left, step.right)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Equal(Claim):
    """`A = B by … = C`, with one entry of `reasons` for each step."""

    sides: tuple[Diagram, ...]
    reasons: tuple[Reasons, ...]
    almost_surely: Diagram | None = None
    within: Fraction | None = None

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        w = self.almost_surely
        sides = self.sides if w is None else [make.keeping(w, side) for side in self.sides]
        return [(left, right, by) for (left, right), by in zip(pairwise(sides), self.reasons)]


def _copies_commute(f: Diagram) -> tuple[Diagram, Diagram]:
    return make.sequence(f, make.copy(len(f.cod))), make.fork(f, f)


@dataclass(frozen=True, eq=False, kw_only=True)
class Deterministic(Claim):
    f: Diagram

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        return [(*_copies_commute(self.f), self.by)]


def _from_observation(prior: Diagram, model: Diagram, posterior: Diagram, reads_inputs: bool) -> Diagram:
    """Predict an observation, and draw from the posterior at it."""
    seen = len(model.cod)
    if not reads_inputs:
        return make.sequence(prior, model, make.fork(posterior, make.identity(seen)))
    predicted = make.fork(make.identity(len(prior.dom)), make.sequence(prior, model, make.copy(seen)))
    return make.sequence(predicted, make.parallel(posterior, make.identity(seen)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Inversion(Claim):
    """g inverts c with prior w. If w has inputs, g may take them before the observation."""

    g: Diagram
    c: Diagram
    w: Diagram

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        reads_inputs = bool(self.w.dom) and len(self.g.dom) > len(self.c.cod)
        return [(make.keeping(self.w, self.c), _from_observation(self.w, self.c, self.g, reads_inputs), self.by)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Conjugate(Claim):
    """c is a conjugate prior to d, via h or via some function yet to be found. The prior's equation comes last."""

    c: Diagram
    d: Diagram
    h: Diagram | None

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        if self.h is None:
            return ()
        c, d, h = self.c, self.d, self.h
        prior = (make.keeping(c, d), _from_observation(c, d, make.sequence(h, c), reads_inputs=True), self.by)
        return [prior] if h.kind == Kind.FUNCTION else [(*_copies_commute(h), self.by), prior]

    def diagrams(self) -> Sequence[Diagram]:
        return super().diagrams() or [make.keeping(self.c, self.d)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sufficient(Claim):
    """The density of d factors as s(y) · q(x, t(y))."""

    t: Diagram
    d: Diagram

    def diagrams(self) -> Sequence[Diagram]:
        return [make.keeping(self.d, self.t)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Independent(Claim):
    """These outputs of w, by position, are independent given those."""

    w: Diagram
    groups: tuple[tuple[int, ...], ...]
    given: tuple[int, ...] = ()

    def _sides(self) -> Sequence[tuple[Diagram, Diagram, Reasons]]:
        w = self.w if self.w.kind <= Kind.CHANNEL else make.normalize(self.w)
        given, inputs = self.given, len(w.dom)
        joint = make.marginal(w, [*given, *(i for group in self.groups for i in group)])
        parts = [make.marginal(w, [*given, *group]) for group in self.groups]
        if not given:
            return [(joint, make.fork(*parts), self.by)]
        context = make.fork(make.identity(inputs), make.marginal(w, given))
        kept = make.select(inputs + len(given), range(inputs, inputs + len(given)))
        factors = make.fork(kept, *(make.conditional(part, len(given)) for part in parts))
        return [(joint, make.named(make.sequence(context, factors), joint.names), self.by)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Not(Claim):
    claim: Claim

    def diagrams(self) -> Sequence[Diagram]:
        return self.claim.diagrams()


@dataclass(frozen=True, eq=False)
class Param:
    """`value` holds the param's symbols."""

    name: str
    type: Type
    value: Value
    symbols: tuple[Symbol, ...]


@dataclass(frozen=True, eq=False)
class Assertion:
    """A named `check` or `assume`."""

    name: str
    claim: Claim
    assumed: bool
    span: Span | None = None
