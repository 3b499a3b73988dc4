"""Operators and functions on values. Each partial one says here, once, where it is defined."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce

from giry.core import limits, rationals, values
from giry.core.builder import required
from giry.core.errors import GiryError, Span
from giry.core.expr import TRUE, Expr, Num, all_of, any_of, apply, case, eq, floor, le, lt, negate, num, total
from giry.core.membership import member
from giry.core.program import Fault
from giry.core.ranges import is_numeric, type_of
from giry.core.types import ANY, NAT, Interval
from giry.core.values import Matrix, Value
from giry.syntax.terms import Rows


def _whole(x: Expr) -> Expr:
    return eq(x, floor(x))


def _nonzero(x: Expr) -> Expr:
    return negate(eq(x, 0))


_DOMAINS: dict[str, tuple[Callable[..., Expr], str]] = {
    "div": (lambda x, y: _nonzero(y), "divides by 0"),
    "pow": (
        lambda x, y: all_of([any_of([le(0, x), _whole(y)]), any_of([_nonzero(x), le(0, y)])]),
        "is a fractional power of a negative number, or a negative power of 0",
    ),
    "log": (lambda x: lt(0, x), "takes the logarithm of a number that is not above 0"),
    "sqrt": (lambda x: le(0, x), "takes the square root of a negative number"),
    "factorial": (lambda n: member(n, NAT), "takes the factorial of something that is not a natural number"),
    "gamma": (lambda x: any_of([lt(0, x), negate(_whole(x))]), "meets a pole of the gamma function"),
    "lgamma": (lambda x: lt(0, x), "needs a number above 0"),
    "beta": (lambda a, b: all_of([lt(0, a), lt(0, b)]), "needs numbers above 0"),
    "choose": (
        lambda n, k: all_of([lt(-1, n), any_of([all_of([_whole(n), _whole(k)]), all_of([lt(-1, k), lt(k, n + 1)])])]),
        "needs n above -1, and either whole numbers or k between -1 and n + 1",
    ),
}


def operate(op: str, span: Span, *operands: Value) -> Value:
    """A scalar operation, entry by entry over tuples."""
    lengths = {len(operand) for operand in operands if isinstance(operand, tuple)}
    if len(lengths) > 1:
        raise GiryError(f"These tuples differ in length: {' and '.join(map(str, sorted(lengths)))}.", span)
    if lengths and not all(map(values.same_shape, tuples := [x for x in operands if isinstance(x, tuple)], tuples[1:])):
        raise GiryError("These tuples differ in shape, as a matrix and a vector do.", span)
    if lengths:
        columns = [operand if isinstance(operand, tuple) else (operand,) * min(lengths) for operand in operands]
        return tuple(operate(op, span, *row) for row in zip(*columns))
    scalars = _numbers(operands)
    result = apply(op, *scalars)
    if _too_long(result):
        raise GiryError(f"This number is too long: the limit is {limits.NUMBER_DIGITS:,} digits.", span)
    if op not in _DOMAINS:
        return result
    defined, cause = _DOMAINS[op]
    if (condition := defined(*scalars)) is TRUE:
        return result
    shown = f"`{' '.join(span.text.split())}`" if span.end - span.start < 60 else "This"
    return required(condition, Fault(f"{shown} is undefined: it {cause}.", span), result)


def _too_long(result: Expr) -> bool:
    match result, result.args:
        case Num(), _:
            return rationals.bits(result.value) > limits.NUMBER_BITS
        case Expr(op="pow"), (Num() as base, Num() as exponent):
            # A power such as 0.999999^1000000 has too many digits to write out, but stays a formula of modest size.
            size = abs(base.value) or Fraction(1)
            bits = (
                abs(size - 1)
                if abs(size - 1) < 0.5
                else abs(Fraction(math.log2(size.numerator) - math.log2(size.denominator)))
            )
            return bits * abs(exponent.value) > limits.NUMBER_BITS // 2
    return False


def _numbers(entries: Sequence[Value]) -> list[Expr]:
    for entry in entries:
        if isinstance(entry, tuple) or not is_numeric(type_of(entry)):
            raise GiryError(f"Expected a number here, but found a value of type `{type_of(entry)}`.")
    return values.leaves(tuple(entries))


def _vector(value: Value) -> list[Expr]:
    if not isinstance(value, tuple):
        raise GiryError("Expected a vector here, but found a single value.")
    return _numbers(value)


def _is_matrix(value: Value) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], tuple)


def _matrix(value: Value) -> Matrix:
    rows = tuple(tuple(_vector(row)) for row in value) if isinstance(value, tuple) and _is_matrix(value) else ()
    if len({len(row) for row in rows}) != 1:
        raise GiryError("Expected a matrix here: a list of rows of one length.")
    return rows


def _square(value: Value) -> Matrix:
    matrix = _matrix(value)
    if len(matrix) != len(matrix[0]):
        raise GiryError(f"Expected a square matrix here, but this one is {len(matrix)}×{len(matrix[0])}.")
    if len(matrix) > limits.MATRIX_SIZE:
        raise GiryError(f"This matrix is too large: the limit is {limits.MATRIX_SIZE} rows.")
    return matrix


def _dot(left: Value, right: Value) -> Expr:
    xs, ys = _vector(left), _vector(right)
    if len(xs) != len(ys):
        raise GiryError(f"These sizes do not match: {len(xs)} and {len(ys)}.")
    return values.dot(xs, ys)


def _transpose(value: Value) -> Matrix:
    return tuple(zip(*_matrix(value)))


def matrix_product(left: Value, right: Value) -> Value:
    if _is_matrix(left):
        products = len(values.leaves(left)) * (len(_matrix(right)[0]) if _is_matrix(right) else 1)
        limits.at_most(limits.ENTRIES, products, "products")
        return tuple(matrix_product(row, right) for row in _matrix(left))
    return tuple(_dot(left, column) for column in _transpose(right)) if _is_matrix(right) else _dot(left, right)


def element(sequence: Value | Rows, index: Expr, span: Span) -> Value:
    if isinstance(sequence, Expr):
        raise GiryError("Only a tuple has elements, and this is a single value.", span)
    count = sequence.count if isinstance(sequence, Rows) else len(sequence)
    inside = member(index, Interval(num(0), num(count - 1), integer=True))
    fault = Fault(f"This index must be a whole number from 0 to {count - 1}.", span)
    if isinstance(index, Num) and inside is not TRUE:
        raise GiryError(fault.message, span)
    if isinstance(sequence, Rows):
        return required(inside, fault, sequence.at(index))
    if isinstance(index, Num):
        return sequence[int(index.value)]
    if count > 16 and (rows := Rows.of_values(sequence)):
        return element(rows, index, span)
    return required(inside, fault, choice(index, {num(i): entry for i, entry in enumerate(sequence)}))


def choice(subject: Expr, rows: dict[Expr, Value], rest: Value | None = None) -> Value:
    """`case` over values that may be tuples."""
    options = [*rows.values(), *([] if rest is None else [rest])]
    return merged(options, lambda leaves: case(subject, dict(zip(rows, leaves)), None if rest is None else leaves[-1]))


def merged(options: Sequence[Value], pick: Callable[[Sequence[Expr]], Expr]) -> Value:
    """Choose among values of one shape, leaf by leaf."""
    if not all(values.same_shape(option, options[0]) for option in options):
        raise GiryError("The values to choose from differ in shape.")
    chosen = [pick(column) for column in zip(*map(values.leaves, options))]
    if any(type_of(leaf) == ANY for leaf in chosen):
        raise GiryError("The values to choose from have no type in common.")
    return values.with_leaves(options[0], chosen)


def _onehot(span: Span, index: Value, size: Value) -> Value:
    (i, n) = _numbers([index, size])
    if not isinstance(n, Num) or n.value.denominator != 1 or not 1 <= n.value <= limits.ENTRIES:
        raise GiryError(f"The size of `onehot` must be a fixed whole number from 1 to {limits.ENTRIES:,}.")
    fault = Fault(f"The position of `onehot` must be a whole number from 0 to {n.value - 1}.", span)
    positions = Interval(num(0), n - 1, integer=True)
    return required(member(i, positions), fault, tuple(eq(i, k) for k in range(int(n.value))))


def _outer(_: Span, left: Value, right: Value) -> Value:
    xs, ys = _vector(left), _vector(right)
    limits.at_most(limits.ENTRIES, len(xs) * len(ys), "entries in one value")
    return tuple(tuple(x * y for y in ys) for x in xs)


def _inverse(span: Span, value: Value) -> Value:
    matrix = _square(value)
    return required(
        _nonzero(values.determinant(matrix)), Fault("This matrix has no inverse.", span), values.inverse(matrix)
    )


def _extreme(op: str) -> Callable[..., Value]:
    def extreme(span: Span, *operands: Value) -> Value:
        entries = _vector(operands[0]) if len(operands) == 1 else operands
        if not entries:
            raise GiryError(f"`{op}` needs at least one number.")
        return reduce(lambda left, right: operate(op, span, left, right), entries)

    return extreme


def add_up(span: Span, sequence: Value | Rows) -> Value:
    if isinstance(sequence, Rows) and (column := sequence.column) is not None:
        return num(Fraction(sum(column.numerators), column.denominator))
    entries = sequence.listed() if isinstance(sequence, Rows) else sequence
    if isinstance(entries, tuple) and _is_matrix(entries):
        return reduce(lambda left, right: operate("add", span, left, right), entries)
    return total(_vector(entries))


def _elementwise(op: str) -> Callable[..., Value]:
    return lambda span, *operands: operate(op, span, *operands)


_UNARY = ["exp", "log", "sqrt", "abs", "floor", "sin", "cos", "sigmoid", "factorial", "lgamma"]

# For each function, its number of arguments (None for any) and its value.
FUNCTIONS: dict[str, tuple[int | None, Callable[..., Value]]] = {
    **{name: (1, _elementwise(name)) for name in _UNARY},
    "gammafn": (1, _elementwise("gamma")),
    "betafn": (2, _elementwise("beta")),
    "choose": (2, _elementwise("choose")),
    "min": (None, _extreme("min")),
    "max": (None, _extreme("max")),
    "onehot": (2, _onehot),
    "dot": (2, lambda _, left, right: _dot(left, right)),
    "outer": (2, _outer),
    "transpose": (1, lambda _, matrix: _transpose(matrix)),
    "inv": (1, _inverse),
    "det": (1, lambda _, matrix: values.determinant(_square(matrix))),
}
