"""Weights as sums of logarithms, so that nothing overflows and each term shows how little it depends on.

These operations are added to those of `core.expr`:

    logabs lgam logbeta logchoose logsigmoid logexpm1    logarithms of magnitudes
    log1p                 (1 + x, x): log |1 + x|, from whichever is known better
    times                 (a, b): a * b, and 0 where a is 0 whatever b is
    logsum logproduct     the logarithm of a sum or product, from those of its operands
    finite                its operand, and NaN where that has overflowed
    vanishes              whether a logarithm is that of 0
    mayhold               (comparison,): whether floats leave it open; `data` says if a tie counts
    rows                  (body,): the sum over all values of the symbol `data`
    logmass               (*args): the logarithm of the integral `data` at these values of its free symbols
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from giry.core.expr import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    Expr,
    Num,
    Symbol,
    all_of,
    apply,
    eq,
    exp,
    negate,
    num,
    product,
    substitute,
    subterms,
)
from giry.core.limits import tick
from giry.core.ranges import range_of

_DEEPEST_SUM = 6
_MOST_PIECES = 512
_LOGARITHMS = {"gamma": "lgam", "beta": "logbeta", "choose": "logchoose", "sigmoid": "logsigmoid"}
_NONE: frozenset[Symbol] = frozenset()
_free: WeakKeyDictionary[Expr, frozenset[Symbol]] = WeakKeyDictionary()


def free(expr: Expr) -> frozenset[Symbol]:
    """The symbols that an expression depends on."""
    if not expr.args:
        return frozenset([expr]) if isinstance(expr, Symbol) else _NONE
    found = _free.get(expr)
    if found is None:
        for node in subterms(expr, skip=lambda node: not node.args or node in _free):
            found = _NONE.union(*map(free, node.args))
            _free[node] = found - {node.data} if node.op == "rows" else found
        found = _free[expr]
    return found


def by_age(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: symbol.serial)


class Term(NamedTuple):
    """A product that is 0 wherever one of `factors` is, even if later ones have no value there."""

    factors: tuple[Expr, ...]
    atom: Expr

    def joined(self) -> Expr:
        result = self.atom
        for factor in reversed(self.factors):
            if factor is ZERO or result is ZERO:
                result = ZERO
            else:
                result = factor * result if isinstance(factor, Num) or result is ONE else apply("times", factor, result)
        return result


def logarithm(weight: Expr, depth: int = 0) -> Expr:
    """log |weight|, as one expression."""
    return _log_product([term.joined() for term in _terms(weight, depth)])


def _log_product(logs: Sequence[Expr]) -> Expr:
    return apply("logproduct", *logs) if len(logs) > 1 else logs[0] if logs else ZERO


def log_terms(weight: Expr, row: Symbol | None = None) -> list[Expr]:
    """Terms that add up to log |weight|, or to its sum over all values of `row`."""
    terms = [piece for term in _terms(weight, 0) for piece in _separated(term, row)]
    joined = [term.joined() if row is None else _summed(term, row) for term in terms]
    return [term for term in joined if term is not ZERO]


def _terms(weight: Expr, depth: int) -> Iterator[Term]:
    pending: list[tuple[tuple[Expr, ...], Expr, bool]] = [((), weight, True)]
    while pending:
        tick()
        factors, node, logged = pending.pop()
        parts = _parts_of_log(node, depth) if logged else _parts_of_sum(node)
        if parts is None:
            yield Term(factors, apply("logabs", node) if logged else _guarded(node, depth))
            continue
        for factor, part, part_logged in reversed(parts):
            if isinstance(factor, Num) and factors and isinstance(factors[-1], Num):
                pending.append(((*factors[:-1], factors[-1] * factor), part, part_logged))
            else:
                pending.append((factors if factor is ONE else (*factors, factor), part, part_logged))


def _guarded(atom: Expr, depth: int) -> Expr:
    """Powers of powers go through logarithms, and what overflows even so is unknown rather than a weight of 0."""
    if atom.op.startswith(("log", "lgam", "times", "rows", "case", "finite")) or not _may_overflow(atom):
        return atom
    if atom.op == "pow" and depth < _DEEPEST_SUM and _may_overflow(base := atom.args[0]) and range_of(base).lo >= 0:
        atom = exp(apply("times", atom.args[1], logarithm(base, depth + 1)))
    return apply("finite", atom) if atom.op in ("pow", "exp") and atom.args[-1] is not num(2) else atom


_Parts = list[tuple[Expr, Expr, bool]] | None
"""Each part's coefficient, the part, and whether its logarithm is meant."""


def _parts_of_log(node: Expr, depth: int) -> _Parts:
    match node.op, node.args:
        case "num", _ if node is ONE:
            return []
        case "mul" | "and", (left, right):
            return [(ONE, left, True), (ONE, right, True)]
        case "div", (left, right):
            return [(ONE, left, True), (MINUS_ONE, right, True)]
        case "pow", (base, exponent):
            return [(exponent, base, True)]
        case "sqrt" | "abs", (inner,):
            return [(HALF if node.op == "sqrt" else ONE, inner, True)]
        case "exp", (inner,):
            return [(ONE, inner, False)]
        case "factorial", (inner,):
            return [(ONE, apply("lgam", inner + 1), False)]
        case op, args if op in _LOGARITHMS:
            return [(ONE, apply(_LOGARITHMS[op], *args), False)]
        case "if", (condition, then, otherwise):
            if ZERO in (then, otherwise):
                holds, value = (condition, then) if otherwise is ZERO else (negate(condition), otherwise)
                return [(ONE, holds, True), (ONE, value, True)]
            return [(condition, then, True), (negate(condition), otherwise, True)]
        case "case", (subject, *results) if depth < _DEEPEST_SUM and any(result.args for result in results):
            return [(ONE, apply("case", subject, *(logarithm(r, depth + 1) for r in results), data=node.data), False)]
        case "sub", (left, right) if left is ONE and right.op in ("sigmoid", "exp"):
            inner = right.args[0]
            return [(ONE, apply("logsigmoid", -inner) if right.op == "sigmoid" else apply("logexpm1", inner), False)]
        case "sub", (left, right) if right is ONE and left.op == "exp":
            return [(ONE, apply("logexpm1", left.args[0]), False)]
        case "add", _ if depth < _DEEPEST_SUM:
            addends = _operands(node, "add")
            if any(map(_may_overflow, addends)) and all(range_of(addend).lo >= 0 for addend in addends):
                return [(ONE, apply("logsum", *(logarithm(addend, depth + 1) for addend in addends)), False)]
    if node.op in ("add", "sub") and ONE in node.args:
        other = node.args[node.args[0] is ONE]
        if node.op == "add" or node.args[0] is ONE:
            return [(ONE, apply("log1p", node, other if node.op == "add" else -other), False)]
    return None


def _parts_of_sum(node: Expr) -> _Parts:
    match node.op, node.args:
        case "add" | "logproduct", args:
            return [(ONE, arg, False) for arg in args]
        # A difference is kept whole where it may cancel, as in `exp((y - x) / s)`.
        case "sub", (left, right) if not all(arg.op in ("symbol", "num", "lookup") for arg in node.args):
            return [(ONE, left, False), (MINUS_ONE, right, False)]
        case ("mul", (Num() as scale, rest)) | ("mul", (rest, Num() as scale)):
            return [(scale, rest, False)]
        case "div", (rest, Num() as scale) if scale.value:
            return [(1 / scale, rest, False)]
        case "log", (inner,):
            return [(ONE, inner, True)]
        case "mul", (left, right) if right.op == "log":
            return [(left, right, False)]
    return None


def _operands(node: Expr, op: str) -> list[Expr]:
    found, pending = list[Expr](), [node]
    while pending:
        if (top := pending.pop()).op == op and len(found) + len(pending) < _MOST_PIECES:
            pending += top.args[::-1]
        else:
            found.append(top)
    return found


def _may_overflow(addend: Expr) -> bool:
    return any(
        node.op in ("exp", *_LOGARITHMS) or (node.op == "pow" and node.args[1] is not num(2))
        for node in subterms(addend, skip=lambda node: node.op in ("add", "sub"))
    )


def _separated(term: Term, row: Symbol | None) -> list[Term]:
    """Split on choices whose arms read different wires, as at a change point, so that those wires come apart."""
    done, pending = list[Term](), [term]
    while pending:
        top = pending.pop()
        pieces = _split_once(top, row) if len(done) + len(pending) < _MOST_PIECES else None
        done += [] if pieces else [top]
        pending += pieces or []
    return done


def _split_once(term: Term, row: Symbol | None) -> list[Term] | None:
    def wires(piece: Term) -> int:
        return len(_NONE.union(*map(free, (*piece.factors, piece.atom))) - {row})

    if wires(term) < 2:
        return None
    for node in subterms(*term.factors, term.atom, skip=lambda node: node.op == "rows" or len(free(node)) < 2):
        if node.op in ("if", "case") and len({free(arm) - {row} for arm in node.args[1:]} - {_NONE}) > 1:
            subject, *arms = node.args
            tests = [subject] if node.op == "if" else [eq(subject, key) for key in node.data]
            pieces = [
                Term((test, *(substitute(f, {node: arm}) for f in term.factors)), substitute(term.atom, {node: arm}))
                for test, arm in zip([*tests, all_of(map(negate, tests))], arms)
            ]
            if all(wires(piece) < wires(term) for piece in pieces):
                return pieces
    return None


def _summed(term: Term, row: Symbol) -> Expr:
    """The sum over rows, with every factor that is the same for all rows taken out of it."""
    factors = [*term.factors, *_factors(term.atom)]
    outside = [factor for factor in factors if row not in free(factor)]
    weights = [factor for factor in factors if free(factor) == {row}]
    inside = [factor for factor in factors if row in free(factor) and len(free(factor)) > 1]
    body = Term(tuple(inside[:-1]), inside[-1]).joined() if inside else ONE
    weight = Term(tuple(weights[:-1]), weights[-1]).joined() if weights else ONE
    total = apply("rows", apply("times", weight, body), data=row)
    guards = [factor for factor in term.factors if row not in free(factor)]
    return Term((*guards, total), product(outside[len(guards) :])).joined()


def _factors(atom: Expr) -> list[Expr]:
    match atom.op, atom.args:
        case "pow", (base, Num() as power) if base.op == "div" and power is num(2):
            return [base.args[0] ** power, 1 / base.args[1] ** power]
        case "div", (top, bottom):
            return [*_operands(top, "mul"), 1 / bottom]
    return _operands(atom, "mul")
