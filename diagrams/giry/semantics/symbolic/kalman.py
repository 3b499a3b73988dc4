"""Programs that are linear and Gaussian with numeric coefficients, compiled to the steps of a Kalman filter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flint import fmpq

from giry.core.builder import pure_weight
from giry.core.columns import Column
from giry.core.errors import NotApplicable
from giry.core.expr import Expr, Num, fold, subterms
from giry.core.limits import tick
from giry.core.program import Draw, Let, Pin, Plate, Program, Statement, Weigh
from giry.core.values import leaves
from giry.semantics.symbolic.measure.rows import sum_of_products

_MOST_SLOTS = 400
_HIGHEST_DEGREE = 6
_0, _1 = fmpq(0), fmpq(1)

Monomial = tuple[int, ...]
"""Sorted numbers: from 0 up for variables, and below 0 for columns of data."""


class _Polynomial(NamedTuple):
    """Times the square root of `under`, so that a standard deviation need not be rational."""

    terms: dict[Monomial, fmpq]
    under: fmpq = _1

    def times(self, other: _Polynomial) -> _Polynomial:
        scale, under = (self.under, _1) if self.under == other.under else (_1, self.under * other.under)
        terms: dict[Monomial, fmpq] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                key = tuple(sorted(left + right))
                terms[key] = terms.get(key, _0) + a * b * scale
        if any(len(key) > _HIGHEST_DEGREE for key in terms):
            raise NotApplicable
        return _Polynomial(terms, under)

    def plus(self, other: _Polynomial, sign: int) -> _Polynomial:
        if self.under != other.under:
            raise NotApplicable
        terms = dict(self.terms)
        for key, part in other.terms.items():
            terms[key] = terms.get(key, _0) + sign * part
        return _Polynomial(terms, self.under)

    def up_to(self, degree: int) -> dict[Monomial, fmpq]:
        terms = {key: part for key, part in self.terms.items() if part}
        if self.under != 1 or any(len(key) > degree or (key and key[0] < 0) for key in terms):
            raise NotApplicable
        return terms

    @property
    def constant(self) -> fmpq:
        return self.up_to(0).get((), _0)


class Step(NamedTuple):
    """With `offset + Σ coefficient · slot` as the form: a slot becomes the form plus noise of this variance.

    With no `target`, the form plus that noise is instead seen to be 0.
    """

    target: int | None
    form: Sequence[tuple[int, Any]]
    offset: Any
    variance: Any


@dataclass
class Filter:
    """The weight is that of the steps, times `exp(exponent)`, times each of `factors` to its power.

    A step that sees with variance v weighs by exp(-form² / 2v), and with variance 0 by δ(form).
    """

    steps: list[Step] = field(default_factory=list)
    outputs: list[Step] = field(default_factory=list)
    slots: int = 0
    exponent: fmpq = _0
    factors: Counter[Expr] = field(default_factory=Counter)

    def converted(self, number: Callable[[Any], Any]) -> Filter:
        steps, outputs = (
            [Step(t, [(slot, number(c)) for slot, c in form], number(offset), number(v)) for t, form, offset, v in own]
            for own in (self.steps, self.outputs)
        )
        return Filter(steps, outputs, self.slots, self.exponent, self.factors)


class _Compiler:
    def __init__(self) -> None:
        self.filter = Filter()
        self.known: dict[Expr, _Polynomial] = {}
        self.columns: list[Expr] = []
        self.variables = 0

    def polynomial(self, expr: Expr) -> _Polynomial:
        return fold(expr, self._visit, self.known)

    def _visit(self, node: Expr, args: Sequence[_Polynomial]) -> _Polynomial:
        match node.op:
            case "num" if isinstance(node, Num):
                return _Polynomial({(): fmpq(*node.value.as_integer_ratio())})
            case "add" | "sub":
                return args[0].plus(args[1], 1 if node.op == "add" else -1)
            case "mul":
                return args[0].times(args[1])
            case "div" if divisor := _Polynomial(args[1].terms).constant:
                return args[0].times(_Polynomial({(): 1 / (divisor * args[1].under)}, args[1].under))
            case "pow" if args[1].constant == 2:
                return args[0].times(args[0])
            case "sqrt" if args[0].constant > 0:
                return _Polynomial({(): _1}, args[0].constant)
            case "lookup" if node.args[0] in self.columns[:1]:
                self.columns.append(node)
                return _Polynomial({(-len(self.columns),): _1})
        raise NotApplicable

    def step(self, target: int | None, form: _Polynomial, variance: fmpq) -> Step:
        terms = form.up_to(1)
        return Step(target, [(key[0], part) for key, part in terms.items() if key], terms.get((), _0), variance)

    def bind(self, form: _Polynomial, variance: fmpq) -> _Polynomial:
        self.filter.steps.append(self.step(self.variables, form, variance))
        self.variables += 1
        return _Polynomial({(self.variables - 1,): _1})

    def add(self, statement: Statement) -> None:
        args, symbols = statement.args, statement.symbols
        match statement:
            case Let():
                self.known[symbols[0]] = self.bind(self.polynomial(args[0]), _0)
            case Draw(law=law) if law.name == "Normal":
                mean, sd = map(self.polynomial, args)
                self.known[symbols[0]] = self.bind(mean, sd.times(sd).constant)
            case Draw(law=law) if law.name == "MvNormal":
                size, entries = len(symbols), list(map(self.polynomial, args))
                cov = [[entry.constant for entry in entries[size * i : size * (i + 1)]] for i in range(1, size + 1)]
                for i, (slopes, variance) in enumerate(regressions(cov, _0)):
                    mean = entries[i]
                    for j, slope in enumerate(slopes):
                        mean = mean.plus(self.known[symbols[j]].plus(entries[j], -1).times(_Polynomial({(): slope})), 1)
                    self.known[symbols[i]] = self.bind(mean, variance)
            case Pin():
                self.filter.steps.append(self.step(None, self.polynomial(args[0] - args[1]), _0))
            case Weigh():
                self._see(self._exponent(args[0], 1).up_to(2))
            case Plate(body=body, count=count) if weight := pure_weight(body, (*args, row := body.input_symbols[-1])):
                self.columns, self.known[row] = [row], _Polynomial({(-1,): _1})
                outside = dict(self.known)
                self._see(self._over_rows(self._exponent(weight, count), count).up_to(2))
                self.known = outside
            case _:
                raise NotApplicable

    def _exponent(self, weight: Expr, repeats: int) -> _Polynomial:
        exponent, pending = _Polynomial({}), [(weight, 1)]
        while pending:
            node, power = pending.pop()
            if node.op == "exp":
                exponent = exponent.plus(self.polynomial(node.args[0]), power)
            elif node.op in ("mul", "div"):
                pending += [(node.args[0], power), (node.args[1], power if node.op == "mul" else -power)]
            else:
                self.filter.factors[node] += power * repeats
        return exponent

    def _over_rows(self, exponent: _Polynomial, count: int) -> _Polynomial:
        terms: dict[Monomial, fmpq] = {}
        sums: dict[Monomial, fmpq] = {(): fmpq(count)}
        for key, part in exponent.terms.items():
            tick()
            if (own := tuple(i for i in key if i < 0)) not in sums:
                columns = [Column(range(count)) if i == -1 else self.columns[-i - 1].data for i in own]
                sums[own] = sum_of_products(columns, count)
            terms[key[len(own) :]] = terms.get(key[len(own) :], _0) + part * sums[own]
        return _Polynomial(terms, exponent.under)

    def _see(self, terms: dict[Monomial, fmpq]) -> None:
        """Completing the squares of an exponent gives one step for each."""
        for x in sorted({i for key in terms for i in key}):
            if (lead := terms.get((x, x), _0)) > 0 or (not lead and any(x in key for key in terms)):
                raise NotApplicable
            if lead:
                rest = {
                    tuple(i for i in key if i != x): c / (2 * lead) for key, c in terms.items() if key.count(x) == 1
                }
                form = _Polynomial({(x,): _1, **rest})
                self.filter.steps.append(self.step(None, form, -1 / (2 * lead)))
                terms = _Polynomial(terms).plus(form.times(form).times(_Polynomial({(): lead})), -1).up_to(2)
        self.filter.exponent += terms.get((), _0)


def compile_filter(program: Program) -> Filter:
    """Raises `NotApplicable` for any other program. A variable's slot is used again once nothing reads it."""
    compiler = _Compiler()
    for statement in program.statements:
        tick()
        compiler.add(statement)
    made = compiler.filter
    made.outputs = [compiler.step(None, compiler.polynomial(leaf), _0) for leaf in leaves(program.outputs)]
    if any(node.op in ("symbol", "mass") for node in subterms(*made.factors)) or not compiler.variables:
        raise NotApplicable
    last_use = {x: i for i, step in enumerate([*made.steps, *made.outputs]) for x, _ in step.form}
    slots: dict[int, int] = {}
    free: list[int] = []
    for i, step in enumerate(made.steps):
        form = [(slots[x], part) for x, part in step.form]
        free += [slots[x] for x, _ in step.form if last_use[x] == i]
        if step.target is not None:
            slots[step.target] = free.pop() if free else made.slots
            made.slots = max(made.slots, slots[step.target] + 1)
            free += [slots[step.target]] * (step.target not in last_use)
        made.steps[i] = step._replace(target=None if step.target is None else slots[step.target], form=form)
    if made.slots > _MOST_SLOTS:
        raise NotApplicable
    made.outputs = [step._replace(form=[(slots[x], part) for x, part in step.form]) for step in made.outputs]
    return made


class Filtered(NamedTuple):
    """`spreads` and `surprises` have the variance of each form that was seen, and its squared mean over that."""

    means: list[Any]
    cov: list[list[Any]]
    spreads: list[Any]
    surprises: list[Any]
    widest: Any


def run_filter(made: Filter, zero: Any) -> Filtered:
    """In any kind of number. A variance of 0 where a form is seen raises `ZeroDivisionError`."""
    means, cov = [zero] * made.slots, [[zero] * made.slots for _ in range(made.slots)]
    spreads, surprises, widest = [], [], zero

    def against_slots(form: Sequence[tuple[int, Any]]) -> list[Any]:
        row = [zero] * made.slots
        for slot, part in form:
            row = [old + part * new for old, new in zip(row, cov[slot])]
        return row

    for count, (target, form, mean, variance) in enumerate(made.steps):
        if not count & 15:
            tick()
        row = cov[form[0][0]][:] if len(form) == 1 and form[0][1] == 1 else against_slots(form)
        for slot, part in form:
            mean += part * means[slot]
            variance += part * row[slot]
            if (own := part * part * cov[slot][slot]) > widest:
                widest = own
        if target is None:
            spreads.append(variance)
            surprises.append(mean * mean / variance)
            for slot, shared in enumerate(row):
                if shared:
                    gain = shared / variance
                    means[slot] -= gain * mean
                    cov[slot] = [old - gain * new for old, new in zip(cov[slot], row)]
        else:
            row[target], means[target], cov[target] = variance, mean, row
            for other, shared in zip(cov, row):
                other[target] = shared
    rows = [against_slots(step.form) for step in made.outputs]
    sizes = (part * part * cov[slot][slot] for step in made.outputs for slot, part in step.form)
    return Filtered(
        [sum((part * means[slot] for slot, part in step.form), step.offset) for step in made.outputs],
        [[sum((part * row[slot] for slot, part in step.form), zero) for step in made.outputs] for row in rows],
        spreads,
        surprises,
        max([widest, *sizes]),
    )


def regressions(cov: Sequence[Sequence[Any]], noise: Any) -> Iterator[tuple[list[Any], Any]]:
    """For each variable, its slopes on those before it and the variance that is left.

    A variance below this share of the whole counts as 0.
    """
    size = len(cov)
    table = [[*row, *(noise * 0 + (i == j) for j in range(size))] for i, row in enumerate(cov)]
    for i, row in enumerate(table):
        tick()
        left = row[i] if row[i] > noise * cov[i][i] else noise * 0
        yield [-slope for slope in row[size : size + i]], left
        for later in table[i + 1 :] if left else ():
            share = later[i] / left
            later[:] = [old - share * new for old, new in zip(later, row)]
