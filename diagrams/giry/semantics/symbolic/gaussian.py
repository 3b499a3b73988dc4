"""Linear-Gaussian programs with no params: exactly, or in floats when they are long."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from flint import arb, fmpq

from giry.core.builder import Builder
from giry.core.errors import Declined, NotApplicable
from giry.core.expr import ONE, PI, Expr, Symbol, exp, num, product, sqrt, symbols_in, to_float
from giry.core.families import FAMILIES, family_law
from giry.core.program import Program, Rescale
from giry.core.types import REAL
from giry.core.values import Value, leaves
from giry.semantics.query import Answer, Marginal, Moment, Query
from giry.semantics.symbolic.algebra import writing
from giry.semantics.symbolic.algebra.balls import as_float, ball, fraction
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.ring import total
from giry.semantics.symbolic.forms import Drawn, Part, Printer, distinct_names, wires_of
from giry.semantics.symbolic.kalman import Filter, Filtered, compile_filter, regressions, run_filter
from giry.semantics.symbolic.moments import constant_of

# Up to this many variables, the general algebra does as well and gives neater forms.
_FEW_VARIABLES = 3
_EXACT_WORK = 20_000
_LONGEST_EXACT = 100  # bits
_MOST_SHOWN = 40
_EPSILON = 2.0**-52
_WIDEST = 1e290  # the largest variance that floats hold with room to spare


class _Compiled:
    def __init__(self, made: Filter) -> None:
        self.exact = made
        self.noises = [step.variance for step in made.steps if step.target is None]

    @cached_property
    def floats(self) -> Filter:
        return self.exact.converted(_float)

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The least noise with which anything is seen, and the largest offset."""
        steps = self.floats.steps
        least = min((step.variance for step in steps if step.target is None and step.variance), default=math.inf)
        return least, max(abs(step.offset) for step in (*steps, *self.floats.outputs))

    @cached_property
    def log_constant(self) -> float | None:
        """What the log of the mass owes to the program alone. None if a factor is not positive."""
        terms = [(constant_of(factor), power) for factor, power in self.exact.factors.items()]
        if not all(Facts().surely_positive(term.factor) for term, _ in terms):
            return None
        logarithm = total(term.logarithm() * power for term, power in terms) + self.exact.exponent

        def whole() -> arb:
            return (
                ball(logarithm, {})
                + math.prod((arb(v) if v else 1 / (2 * arb.pi()) for v in self.noises), start=arb(1)).log() / 2
            )

        return as_float(whole)


_compiled: WeakKeyDictionary[Program, _Compiled | None] = WeakKeyDictionary()


def _float(number: Any) -> float:
    return to_float(fraction(number)) if isinstance(number, fmpq) else float(number)


def _filter_of(program: Program) -> Filter | None:
    with suppress(NotApplicable):
        if sum(len(statement.symbols) for statement in program.statements) > _FEW_VARIABLES and not program.inputs:
            return compile_filter(program)
    return None


def condensed(program: Program) -> Program:
    """The same measure with one draw for each output, if the program is linear and Gaussian."""
    constant = [s for s in program.statements if isinstance(s, Rescale) and not symbols_in(*s.args)]
    skipped = set(constant)
    made = _filter_of(replace(program, statements=tuple(s for s in program.statements if s not in skipped)))
    try:
        if made is None:
            return program
        result, builder = run_filter(made, fmpq(0)), Builder()
    except ZeroDivisionError:
        return program
    for statement in constant:
        inner = Builder()
        inner.inline(statement.body, statement.args)
        builder.statements.append(replace(statement, args=(), body=condensed(inner.finish())))
    builder.weigh(_exact_mass(made, result), signed=True)
    law, outputs = family_law(FAMILIES["Normal"], 0)[0], list[Expr]([ONE] * len(result.means))
    for i, (mean, variance) in enumerate(_conditionals(result, fmpq(0), _exactly, outputs)):
        outputs[i] = builder.draw(law, (mean, sqrt(_exactly(variance))))[0] if variance else mean
    return builder.finish(outputs=wires_of(program.outputs, outputs))


def _exactly(number: Any) -> Expr:
    return num(fraction(number))


def _exact_mass(made: Filter, result: Filtered) -> Expr:
    noises = [step.variance for step in made.steps if step.target is None]
    ratio = math.prod(((noise or 1) / spread for noise, spread in zip(noises, result.spreads)), start=fmpq(1))
    exponent = made.exponent - sum(result.surprises, fmpq(0)) / 2
    factors = product(factor**power for factor, power in made.factors.items())
    return factors * sqrt(_exactly(ratio)) * exp(_exactly(exponent)) / sqrt(2 * PI) ** noises.count(fmpq(0))


def _conditionals(
    result: Filtered, noise: Any, write: Callable[[Any], Expr], earlier: Sequence[Expr]
) -> Iterator[tuple[Expr, Any]]:
    """Each output's mean and variance given those before it, which the caller has meanwhile put in `earlier`."""
    for mean, (slopes, variance) in zip(result.means, regressions(result.cov, noise)):
        expr = write(mean - sum(slope * other for slope, other in zip(slopes, result.means)))
        for slope, value in zip(slopes, earlier):
            expr = expr - write(-slope) * value if slope < 0 else expr + write(slope) * value
        yield expr, variance


def _in_floats(compiled: _Compiled, tolerance: float) -> tuple[Filtered, float]:
    """Digits cancel in proportion to the ratio of the largest scale to the least. If too many do, more are used."""
    zero: Any = 0.0
    made, epsilon = compiled.floats, zero + _EPSILON
    for digits in (60, 600, None):
        with suppress(ArithmeticError):
            result = run_filter(made, zero)
            variances = [row[i] for i, row in enumerate(result.cov) if made.outputs[i].form]
            least = min([type(zero)(compiled.scales[0]), *result.spreads, *variances])
            if least > 0:
                size = max([type(zero)(compiled.scales[1]), *map(abs, result.means)])
                loss = max(result.widest / least, size / least ** type(zero)(0.5), len(made.steps))
                if (error := float(loss * type(zero)(epsilon))) < tolerance / 100 and all(v == v for v in variances):
                    return result, max(error, len(made.steps) * _EPSILON)
        if digits:
            decimal.setcontext(decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX))
            made = compiled.exact.converted(lambda c: decimal.Decimal(int(c.p)) / int(c.q))
            zero, epsilon = decimal.Decimal(0), decimal.Decimal(10) ** -digits
    raise Declined("This linear-Gaussian model is singular, or too ill-conditioned for its length.")


def evaluate_gaussian(query: Query) -> Answer | None:
    if query.program not in _compiled:
        made = _filter_of(query.unscaled()[0])
        _compiled[query.program] = None if made is None else _Compiled(made)
    if (compiled := _compiled[query.program]) is None or compiled.log_constant is None:
        return None
    made, error = compiled.exact, 0.0
    if len(made.steps) * made.slots**2 * (1 + len(compiled.noises)) <= _EXACT_WORK:
        try:
            result = run_filter(made, fmpq(0))
        except ZeroDivisionError:
            return None
        spreads = sum(float(arb(spread).log()) for spread in result.spreads)
    else:
        with decimal.localcontext():
            result, error = _in_floats(compiled, query.tolerance)
            spreads = math.fsum(math.log(s) if isinstance(s, float) else float(s.ln()) for s in result.spreads)
    if any(row[i] and not 1 / _WIDEST < _float(row[i]) < _WIDEST for i, row in enumerate(result.cov)):
        return None
    log_mass = (
        0.0 if query.is_channel else compiled.log_constant - (spreads + math.fsum(map(_float, result.surprises))) / 2
    )
    means, sds = list(map(_float, result.means)), [math.sqrt(_float(row[i])) for i, row in enumerate(result.cov)]
    shapes = query.program.outputs
    wires = tuple(map(Marginal, query.names, _shaped(shapes, iter(means)), _shaped(shapes, iter(sds))))
    text, error = _text(query, made, result, log_mass, error)
    return Answer("symbolic", text, error, None if wires else float(arb(log_mass).exp()), log_mass, wires)


def _shaped(shape: tuple[Value, ...], numbers: Iterator[float]) -> tuple[Moment, ...]:
    return tuple(_shaped(item, numbers) if isinstance(item, tuple) else next(numbers) for item in shape)


def _text(query: Query, made: Filter, result: Filtered, log_mass: float, error: float) -> tuple[str, float]:
    """The closed form, and the error once its numbers are rounded."""
    if len(result.means) > _MOST_SHOWN:
        return f"a normal distribution in {len(result.means)} dimensions", error
    numbers = [*result.means, *(entry for row in result.cov for entry in row)]
    if not error and all(number.height_bits() <= _LONGEST_EXACT for number in numbers):
        noise: Any = fmpq(0)
        writer, write = writing.Writer(), _exactly
        mass = constant_of(ONE if query.is_channel else _exact_mass(made, result))
        weight = writer.weight(mass)
        error = 0.0 if writer.exact else 16 * _EPSILON
    else:
        write, noise, error = writing.decimal, 1e-13, max(error, 16 * _EPSILON)
        result = result._replace(means=list(map(_float, result.means)), cov=[list(map(_float, r)) for r in result.cov])
        weight = exp(write(log_mass))
    wires = zip(query.names, query.program.outputs)
    names = distinct_names([n if n and n.isidentifier() else "y" for n, wire in wires for _ in leaves(wire)], ())
    outputs: list[Expr] = [Symbol(name, REAL) for name in names]
    draws = []
    for i, (mean, variance) in enumerate(_conditionals(result, noise, write, outputs)):
        draws += [Drawn(FAMILIES["Normal"], 0, (mean, sqrt(write(variance))), outputs[i])] if variance else []
        outputs[i] = outputs[i] if variance else mean
    shaped = wires_of(query.program.outputs, outputs)
    if shaped == (tuple(outputs),) and len(draws) == len(outputs):
        arguments = (
            tuple(map(write, result.means)),
            tuple(tuple(write(result.cov[min(i, j)][max(i, j)]) for j in range(len(draws))) for i in range(len(draws))),
        )
        draws = [Drawn(FAMILIES["MvNormal"], len(outputs), arguments, shaped[0])]
    printer = Printer((), ())
    return printer.finish(printer.mixture([Part(weight, draws, shaped)])), error
