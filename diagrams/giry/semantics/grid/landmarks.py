"""Where an integrand may do something sudden, read off its expression.

Every kink, jump, pole and narrow peak of an elementary function lies where some subterm passes through 0. When a wire
is integrated out, the wires outside it see something sudden where two of its landmarks meet.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from giry.core.expr import ONE, ZERO, Expr, Num, Symbol, absolute, apply, floor, lt, num, sqrt, substitute, subterms
from giry.core.ranges import range_of
from giry.semantics.grid.estimates import Array
from giry.semantics.grid.operations import listed
from giry.semantics.grid.roots import derivative, pieces, solve
from giry.semantics.grid.scopes import Scope
from giry.semantics.grid.terms import by_age, free, logarithm

_MOST_MEETINGS = 24
_MOST_ROWS = 4096


class Kind(IntEnum):
    PEAK = 0  # smooth, and changing while the subterm is within a few units of 0
    CREST = 1  # one part of a mixture, whose own maximum may hide under the others
    KINK = 2
    STEPS = 3  # a jump at every whole value


class Landmark(NamedTuple):
    expr: Expr
    kind: Kind

    @property
    def side(self) -> Expr:
        """Something that is constant between this landmark's places."""
        return floor(self.expr) if self.kind == Kind.STEPS else lt(0, self.expr)


def landmarks_of(exprs: Iterable[Expr]) -> list[Landmark]:
    return list(dict.fromkeys(mark for node in subterms(*exprs, skip=lambda n: not free(n)) for mark in _marks(node)))


def _is_square(node: Expr) -> bool:
    return node.op == "pow" and node.args[1] is num(2)


def _marks(node: Expr) -> Iterator[Landmark]:
    # A peak's width may be set by a factor further out.
    if node.op == "exp" and any(map(_is_square, subterms(node))):
        yield from (mark for part in subterms(logarithm(node)) if part.op == "mul" for mark in _marks(part))
    if node.op == "div" and _is_square(node.args[0]):
        yield Landmark(node.args[0].args[0] / sqrt(absolute(node.args[1])), Kind.PEAK)
    if node.op == "div":
        yield from (
            Landmark(x.args[0] / node.args[1], Kind.PEAK) for x in (node.args[0], *node.args[0].args) if x.op == "abs"
        )
    match node.op, node.args:
        case "lt" | "le" | "eq" | "min" | "max", (left, right):
            yield Landmark(left - right, Kind.KINK)
        case "case", (subject, *_):
            yield from (Landmark(subject - key, Kind.KINK) for key in node.data if isinstance(key, Num))
        case "floor", (inner,):
            yield Landmark(inner, Kind.STEPS)
        case "logchoose" | "choose", (n, k):
            yield from (Landmark(edge, Kind.KINK) for edge in (k + 1, n - k + 1) if _may_vanish(edge))
        case "pow", (base, Num() as power) if power.value.denominator == 1 and power.value > 0:
            yield Landmark(base, Kind.PEAK)
        case "mul", (Num() as scale, square) if _is_square(square) and abs(scale.value) > 4:
            yield Landmark(square.args[0] * math.isqrt(int(abs(scale.value))), Kind.PEAK)
        case "mul", (left, right) if left is right:
            yield Landmark(left, Kind.PEAK)
        case ("abs" | "sqrt" | "log" | "logabs" | "log1p" | "pow", (inner, *_)) | ("div", (_, inner)) if _may_vanish(
            inner
        ):
            if inner.op not in ("lt", "le", "eq", "not", "and", "or"):
                yield Landmark(inner, Kind.KINK)
        case "sigmoid" | "logsigmoid" | "exp", (inner,):
            yield Landmark(inner.args[1] if inner.op == "mul" and inner.args[0] is -ONE else inner, Kind.PEAK)
        case "logsum", parts:
            yield from (Landmark(part, Kind.CREST) for part in parts if _is_unmarked(part))
        case "logmass", args:
            actual = dict(zip(node.data.free, args))
            yield from (Landmark(substitute(expr, actual), kind) for expr, kind in node.data.landmarks)


def _may_vanish(expr: Expr) -> bool:
    bounds = range_of(expr)
    return not bounds.positive and not bounds.negated().positive


def _is_unmarked(part: Expr) -> bool:
    ops = {node.op for node in subterms(part, skip=lambda node: not free(node))}
    return not ops.isdisjoint(["logabs", "log1p"]) and ops.isdisjoint(["pow", "abs", "logsigmoid", "logsum"])


class Place(NamedTuple):
    """A value of a wire, and for a peak another that is about one width away."""

    value: Expr
    beside: Expr | None
    kind: Kind


@lru_cache(maxsize=1 << 14)
def _places(mark: Landmark, x: Symbol) -> list[Place] | None:
    if mark.kind == Kind.STEPS or (parts := pieces(mark.expr, lambda node: x in free(node))) is None:
        return None
    places = []
    for _, part in parts:
        if x in free(part):
            if (roots := solve(part, ZERO, x)) is None:
                return None
            others = solve(part, ONE, x) or []
            places += [
                Place(root.value, others[i].value if len(others) == len(roots) else None, mark.kind)
                for i, root in enumerate(roots)
            ]
    return places


class Cuts(NamedTuple):
    """Places at each point of a batch, along the first axis. A scale that is not known is NaN."""

    value: Array
    low: Array
    scale: Array
    sharp: bool


@dataclass(frozen=True)
class Survey:
    """The landmarks of one wire: the places that are known in closed form, and those that must be searched for."""

    places: tuple[Place, ...]
    unsolved: tuple[Landmark, ...]
    others: tuple[Landmark, ...]

    @staticmethod
    def of(x: Symbol, marks: Iterable[Landmark]) -> Survey:
        places, unsolved, others = [], [], []
        for mark in marks:
            if x not in free(mark.expr):
                others.append(mark)
                continue
            if mark.kind == Kind.CREST:
                mark = Landmark(derivative(mark.expr, x) or ZERO, Kind.CREST)
            if (found := _places(mark, x)) is None:
                unsolved.append(mark)
                # Two crossings may lie between the same nodes, but then so does a turning point.
                if mark.kind == Kind.KINK and x in free(slope := derivative(mark.expr, x) or ZERO):
                    unsolved.append(Landmark(slope, Kind.KINK))
            else:
                places += [
                    place._replace(beside=None, kind=Kind.PEAK) if mark.kind == Kind.CREST else place for place in found
                ]
        return Survey(tuple(dict.fromkeys(places)), tuple(unsolved), tuple(others))

    def seen_from_outside(self, bounds: Iterable[Expr | None]) -> list[Landmark]:
        """The landmarks that remain when the wire is integrated out between these bounds."""
        ends = [Place(bound, None, Kind.KINK) for bound in bounds if bound is not None]
        places = sorted([*ends, *self.places], key=lambda place: -place.kind)[:_MOST_MEETINGS]
        pairs = (pair for pair in combinations(places, 2) if free(pair[0].value - pair[1].value))
        return list(dict.fromkeys([*self.others, *islice(map(_meeting, pairs), _MOST_MEETINGS)]))


def _meeting(pair: Sequence[Place]) -> Landmark:
    gap, kind = pair[0].value - pair[1].value, min(pair[0].kind, pair[1].kind)
    widths = [absolute(place.beside - place.value) for place in pair if place.beside is not None]
    return Landmark(gap / sum(widths[1:], widths[0]) if widths and kind == Kind.PEAK else gap, kind)


def unbound(expr: Expr, scope: Scope) -> list[Symbol]:
    """The symbols that a scope does not know. In a landmark they are row numbers, or finite wires further in."""
    missing, level = set(free(expr)), scope
    while missing and level.parent:
        missing, level = missing - level.own, level.parent
    return by_age(missing)


def cuts_at(place: Place, scope: Scope, most: int) -> Cuts:
    """A place, for all values of its unbound symbols. If they are many, an even selection with both extremes."""
    loose = unbound(place.value if place.beside is None else place.value + place.beside, scope)
    inner, share = scope, 2 + int((_MOST_ROWS * 256 / max(256, scope.size)) ** (1 / max(1, len(loose))))
    for symbol in loose[:8]:
        values = listed(symbol.type)
        keep_all = place.kind == Kind.KINK and len(loose) == 1 and len(values) * scope.size < 1 << 24
        inner = inner.along_new_axis(symbol, values if keep_all else values[:: 1 + len(values) // share])
    if len(loose) > 8:
        nothing = np.zeros((0, scope.size))
        return Cuts(nothing, nothing, nothing, sharp=False)
    value = inner.full(place.value)
    scale = np.full(inner.shape, np.nan)
    if place.beside is not None:
        scale = np.abs((inner.full(place.beside) - value) + (inner.low(place.beside) - inner.low(place.value)))
    fields = [
        part.reshape(-1, scope.size) for part in (value, np.broadcast_to(inner.low(place.value), value.shape), scale)
    ]
    if len(fields[0]) > most:
        order = np.argsort(np.where(np.isfinite(fields[0]), fields[0], np.nan), axis=0)
        last = np.maximum(np.isfinite(fields[0]).sum(axis=0) - 1, 0)
        picks = np.take_along_axis(order, np.round(np.linspace(0, 1, most)[:, None] * last).astype(np.intp), axis=0)
        fields = [np.take_along_axis(field, picks, axis=0) for field in fields]
    return Cuts(fields[0], fields[1], fields[2], place.kind == Kind.KINK)


def side_of(mark: Landmark, scope: Scope) -> Expr:
    """What changes at each of a landmark's places, whichever row it comes from."""
    side = mark.side
    for symbol in unbound(side, scope):
        side = apply("rows", apply("times", ONE, side), data=symbol)
    return side
