"""The operations of expressions on arrays of floats."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from importlib import import_module
from typing import Any

import numpy as np

from giry.core.columns import Column
from giry.core.expr import Expr, Label, Num, to_float
from giry.core.membership import count_values, list_values
from giry.core.types import Finite, Interval, Type
from giry.core.values import leaves
from giry.semantics.grid.estimates import Array, log_product

_LABEL_UNIT = 1e200
_codes: dict[str, float] = {}


def number(constant: Expr) -> float:
    """A constant as a float. Labels get codes that are far from any number in use."""
    if isinstance(constant, Label):
        return _codes.setdefault(constant.text, _LABEL_UNIT * (len(_codes) + 1))
    assert isinstance(constant, Num)
    return to_float(constant.value)


def remainder(value: Fraction) -> float:
    """What the nearest float leaves out."""
    nearest = to_float(value)
    return to_float(value - Fraction(nearest)) if np.isfinite(nearest) else 0.0


@lru_cache(maxsize=16)
def remainders(column: Column) -> Array:
    bottom = column.denominator
    ratios = map(float.as_integer_ratio, np.nan_to_num(column.floats).tolist())
    return np.array([(top * q - p * bottom) / (q * bottom) for top, (p, q) in zip(column.numerators, ratios)])


def listed(type: Type) -> Array:
    """The values of a finite scalar type."""
    if isinstance(type, Interval) and isinstance(type.lo, Num):
        return np.arange(count_values(type) or 0, dtype=np.float64) + math.ceil(type.lo.value)
    values = type.values if isinstance(type, Finite) else leaves(tuple(list_values(type) or ()))
    return np.array([number(value) for value in values])


def _special(name: str) -> Callable[..., Array]:
    return lambda *args: getattr(import_module("scipy.special"), name)(*args)


_gamma, _lgamma = map(_special, ["gamma", "gammaln"])


def _stirling_rest(x: Array) -> Array:
    r = 1 / (x * x)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x


def _lbeta(a: Array, b: Array) -> Array:
    """Unlike scipy's, this loses no digits when one argument is far larger than the other."""
    small, large = np.minimum(a, b), np.maximum(a, b)
    both = small + large
    ratio = small * (1 - np.log(both)) + (large - 0.5) * np.log1p(-small / both)
    ratio += _stirling_rest(large) - _stirling_rest(both)
    return np.asarray(_lgamma(small) + np.where(large > 15, ratio, _lgamma(large) - _lgamma(both)))


def _log_choose(n: Array, k: Array) -> Array:
    general = -np.log(np.abs(n + 1)) - _lbeta(n - k + 1, k + 1)
    return np.where((k == 0) | (k == n), 0.0, np.where((k > -1) & (k < n + 1), general, -np.inf))


def _choose(n: Array, k: Array) -> Array:
    value = np.exp(_log_choose(n, k))
    return np.where((n == np.round(n)) & (k == np.round(k)), np.round(value), value)


def _log_sigmoid(x: Array) -> Array:
    result: Array = np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))
    return result


def _log_near_one(whole: Array, part: Array) -> Array:
    return np.log1p(part) if np.min(part) > -0.5 else np.where(part > -0.5, np.log1p(part), np.log(np.abs(whole)))


def _log_add(a: Array, b: Array) -> Array:
    # `np.logaddexp` is several times slower, as it has no vectorised kernel.
    result: Array = np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0)))
    return result


def _times(a: Array, b: Array) -> Array:
    return a * b if np.all(a) else np.where(a == 0, 0.0, a * b)


def _power(base: Array, exponent: Array) -> Array:
    return base * base if np.ndim(exponent) == 0 and exponent == 2 else np.power(base, exponent)


def _flag(test: Callable[..., Any]) -> Callable[..., Array]:
    return lambda *args: test(*args) * 1.0


def _close(a: Array, b: Array) -> Any:
    return (a == b) | (np.abs(a - b) < np.minimum(2e-15 * np.abs(a), np.where(a < _LABEL_UNIT, 0.25, 0)))


def select(subject: Array, keys: dict[Expr, int], results: list[Array]) -> Array:
    value = results[-1]
    for key, index in keys.items():
        value = np.where(_close(subject, np.asarray(number(key))), results[index], value)
    return value


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": _power,
    "exp": np.exp,
    "log": np.log,
    "abs": np.abs,
    "floor": np.floor,
    "sin": np.sin,
    "cos": np.cos,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
    "pi": lambda: np.float64(np.pi),
    "gamma": _gamma,
    "factorial": lambda n: _gamma(n + 1),
    "lgamma": _lgamma,
    "beta": _special("beta"),
    "choose": _choose,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "eq": _flag(np.equal),
    "lt": _flag(np.less),
    "le": _flag(np.less_equal),
    "not": lambda a: 1 - a,
    "and": _times,
    "or": lambda a, b: np.where(a == 1, 1.0, b),
    "if": lambda condition, a, b: np.where(condition != 0, a, b),
    "times": _times,
    "finite": lambda x: np.where(np.isinf(x), np.nan, x),
    "vanishes": _flag(np.isneginf),
    "logabs": lambda x: np.log(np.abs(x)),
    "log1p": _log_near_one,
    "lgam": _lgamma,
    "logbeta": _lbeta,
    "logchoose": _log_choose,
    "logsigmoid": _log_sigmoid,
    "logexpm1": lambda x: np.maximum(x, 0) + np.log(-np.expm1(-np.abs(x))),
    "logsum": lambda *logs: reduce(_log_add, logs),
    "logproduct": lambda *logs: log_product(logs),
}

# Between discrete values a tie has weight, so rounding must not break it: 3 * 0.1 is 0.3.
ON_ATOMS: dict[str, Callable[..., Any]] = {
    "eq": _flag(_close),
    "lt": _flag(lambda a, b: (a < b) & ~_close(a, b)),
    "le": _flag(lambda a, b: (a < b) | _close(a, b)),
    "floor": lambda x: np.where(_close(x, np.rint(x)), np.rint(x), np.floor(x)),
}
