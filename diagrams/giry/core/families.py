"""The distribution families. Each is one entry: its parameters, its support and its density."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Any

from giry.core.expr import (
    ONE,
    PI,
    TRUE,
    ZERO,
    Expr,
    Symbol,
    absolute,
    all_of,
    beta,
    case,
    choose,
    exp,
    factorial,
    gamma,
    le,
    log,
    lt,
    num,
    product,
    sigmoid,
    sqrt,
    symbols_in,
    total,
)
from giry.core.laws import Law
from giry.core.membership import coordinates, exprs_in
from giry.core.types import (
    BIT,
    NAT,
    NON_NEG,
    POS,
    PROB,
    REAL,
    Counts,
    Interval,
    PosDef,
    Simplex,
    Type,
    item_types,
    vector,
)
from giry.core.values import Matrix, Value, determinant, dot, inverse, leaves, quadratic_form

Sized = Callable[[int], Type]


@dataclass(frozen=True, eq=False)
class Family:
    """A parameter's type may be a function of a size, which the arguments then decide.

    `support` and `defined` take the parameters, and `density` takes the point and then the parameters.
    `also` gives other words for the last parameter, each with the way from it to the usual one.
    `moments` gives each entry's mean and variance, for the families whose integrals would be slow or out of reach.
    """

    name: str
    parameters: Mapping[str, Type | Sized]
    support: Type | Callable[..., Type]
    density: Callable[..., Expr]
    defined: Callable[..., Expr] = lambda *_: TRUE
    output: Type | None = None
    also: Mapping[str, Callable[[Expr], Expr]] = field(default_factory=dict)
    needs_word: bool = False
    moments: Callable[..., Sequence[tuple[Expr, Expr]]] | None = None

    def parameter_types(self, size: int) -> list[Type]:
        return [type if isinstance(type, Type) else type(size) for type in self.parameters.values()]

    def support_at(self, arguments: Sequence[Value]) -> Type:
        return self.support if isinstance(self.support, Type) else self.support(*arguments)

    def output_type(self, arguments: Sequence[Value]) -> Type:
        """The support, unless its bounds depend on a wire."""
        support = self.output or self.support_at(arguments)
        if all(symbol.is_param for symbol in symbols_in(*exprs_in(support))):
            return support
        if isinstance(support, Counts):
            return vector(support.size, NAT)
        return NAT if isinstance(support, Interval) and support.integer else REAL


@cache
def family_law(family: Family, size: int) -> tuple[Law, Value]:
    """The law, whose inputs are the leaves of the arguments, and the point in terms of its variates."""
    arguments = [_every_leaf(type, name) for name, type in zip(family.parameters, family.parameter_types(size))]
    point = coordinates(family.support_at(arguments), "y")
    inputs = symbols_in(*leaves(tuple(arguments)))
    variates = [leaf for leaf in dict.fromkeys(leaves(point)) if isinstance(leaf, Symbol) and leaf not in inputs]
    return Law(family.name, tuple(inputs), tuple(variates), family.density(point, *arguments)), point


def _every_leaf(type: Type, name: str) -> Value:
    items = item_types(type)
    if items is None:
        return Symbol(name, type)
    return tuple(_every_leaf(item, f"{name}[{i}]") for i, item in enumerate(items))


def _up_to(n: Expr) -> Interval:
    return Interval(ZERO, n, integer=True)


def _normal(y: Expr, mean: Expr, sd: Expr) -> Expr:
    return exp(-(((y - mean) / sd) ** 2) / 2) / (sd * sqrt(2 * PI))


def _gamma(y: Expr, shape: Expr, rate: Expr) -> Expr:
    return rate**shape * y ** (shape - 1) * exp(-(rate * y)) / gamma(shape)


def _cauchy(y: Expr, loc: Expr, scale: Expr) -> Expr:
    return 1 / (PI * scale * (1 + ((y - loc) / scale) ** 2))


def _arrangements(ys: Sequence[Expr]) -> Expr:
    return product(choose(total(ys[: i + 1]), ys[i]) for i in range(1, len(ys)))


def _multivariate_beta(alphas: Sequence[Expr]) -> Expr:
    return product(beta(total(alphas[:i]), alphas[i]) for i in range(1, len(alphas)))


def _shares(weights: Sequence[Expr], scale: Expr, spread: Expr) -> list[tuple[Expr, Expr]]:
    """The moments of entries whose means are `scale` times their shares p, and whose variances `spread · p(1 - p)`."""
    whole = total(weights)
    return [(scale * weight / whole, spread * weight * (whole - weight) / whole**2) for weight in weights]


def _mv_normal(y: Sequence[Expr], mean: Sequence[Expr], cov: Matrix) -> Expr:
    distance = quadratic_form(inverse(cov), [a - b for a, b in zip(y, mean)])
    return exp(-distance / 2) / sqrt((2 * PI) ** len(y) * determinant(cov))


def _wishart_kernel(df: Expr, rate: Matrix, x: Matrix) -> Expr:
    """What the Wishart and its inverse share: all but the powers of determinants."""
    n = len(x)
    gammas = PI ** Fraction(n * (n - 1), 4) * product(gamma((df - i) / 2) for i in range(n))
    return exp(-total(map(dot, rate, x)) / 2) / (2 ** (df * n / 2) * gammas)


def _wishart(y: Matrix, df: Expr, scale: Matrix) -> Expr:
    powers = determinant(y) ** ((df - len(y) - 1) / 2) / determinant(scale) ** (df / 2)
    return powers * _wishart_kernel(df, inverse(scale), y)


def _inverse_wishart(y: Matrix, df: Expr, scale: Matrix) -> Expr:
    powers = determinant(scale) ** (df / 2) / determinant(y) ** ((df + len(y) + 1) / 2)
    return powers * _wishart_kernel(df, scale, inverse(y))


def _positives(size: int) -> Type:
    return vector(size, POS)


_SPREADS: dict[str, Any] = {"var": sqrt, "precision": lambda precision: 1 / sqrt(precision)}
_SCALE: dict[str, Any] = {"also": {"scale": lambda scale: 1 / scale}, "needs_word": True}
_WISHART: dict[str, Any] = {
    "parameters": {"df": POS, "scale": PosDef},
    "support": lambda df, scale: PosDef(len(scale)),
    "defined": lambda df, scale: lt(len(scale) - 1, df),
}

_ALL = [
    *(Family(name, {"p": PROB}, BIT, lambda y, p: p**y * (1 - p) ** (1 - y)) for name in ("Flip", "Bernoulli")),
    Family(
        "Binomial",
        {"n": NAT, "p": PROB},
        lambda n, p: _up_to(n),
        lambda y, n, p: choose(n, y) * p**y * (1 - p) ** (n - y),
    ),
    Family("Poisson", {"rate": NON_NEG}, NAT, lambda y, rate: rate**y * exp(-rate) / factorial(y)),
    Family(
        "Categorical",
        {"ps": Simplex},
        lambda ps: _up_to(num(len(ps) - 1)),
        lambda y, ps: case(y, {num(i): p for i, p in enumerate(ps)}),
    ),
    Family(
        "Multinomial",
        {"k": NAT, "ps": Simplex},
        lambda k, ps: Counts(k, len(ps)),
        lambda ys, k, ps: _arrangements(ys) * product(p**y for p, y in zip(ps, ys)),
        moments=lambda k, ps: _shares(ps, k, k),
    ),
    Family("Geometric", {"p": PROB}, NAT, lambda y, p: p * (1 - p) ** y, defined=lambda p: lt(0, p)),
    Family(
        "NegBinomial",
        {"r": POS, "p": PROB},
        NAT,
        lambda y, r, p: choose(y + r - 1, y) * p**r * (1 - p) ** y,
        defined=lambda r, p: lt(0, p),
    ),
    Family(
        "BetaBinomial",
        {"n": NAT, "a": POS, "b": POS},
        lambda n, a, b: _up_to(n),
        lambda y, n, a, b: choose(y + a - 1, y) * choose(n - y + b - 1, n - y) / choose(n + a + b - 1, n),
    ),
    Family(
        "DirichletMultinomial",
        {"k": NAT, "alphas": _positives},
        lambda k, alphas: Counts(k, len(alphas)),
        lambda ys, k, alphas: (
            product(choose(y + a - 1, y) for y, a in zip(ys, alphas)) / choose(k + total(alphas) - 1, k)
        ),
        moments=lambda k, alphas: _shares(alphas, k, k * (k + total(alphas)) / (1 + total(alphas))),
    ),
    Family(
        "Hypergeometric",
        {"total": NAT, "marked": NAT, "draws": NAT},
        lambda size, marked, draws: _up_to(draws),
        lambda y, size, marked, draws: choose(marked, y) * choose(size - marked, draws - y) / choose(size, draws),
        defined=lambda size, marked, draws: all_of([le(marked, size), le(draws, size)]),
    ),
    Family(
        "MultiHypergeometric",
        {"k": NAT, "urn": lambda size: vector(size, NAT)},
        lambda k, urn: Counts(k, len(urn)),
        lambda ys, k, urn: product(map(choose, urn, ys)) / choose(total(urn), k),
        defined=lambda k, urn: le(k, total(urn)),
    ),
    Family("Uniform", {"lo": REAL, "hi": REAL}, Interval, lambda y, lo, hi: 1 / (hi - lo), defined=lt),
    Family("Beta", {"a": POS, "b": POS}, PROB, lambda y, a, b: y ** (a - 1) * (1 - y) ** (b - 1) / beta(a, b)),
    Family(
        "Dirichlet",
        {"alphas": _positives},
        lambda alphas: Simplex(len(alphas)),
        lambda ys, alphas: product(y ** (a - 1) for y, a in zip(ys, alphas)) / _multivariate_beta(alphas),
        moments=lambda alphas: _shares(alphas, ONE, 1 / (1 + total(alphas))),
    ),
    Family("Normal", {"mean": REAL, "sd": POS}, REAL, _normal, also=_SPREADS),
    Family("LogNormal", {"mean": REAL, "sd": POS}, POS, lambda y, m, sd: _normal(log(y), m, sd) / y, also=_SPREADS),
    Family("HalfNormal", {"sd": POS}, NON_NEG, lambda y, sd: 2 * _normal(y, ZERO, sd), output=POS),
    Family("Gamma", {"shape": POS, "rate": POS}, NON_NEG, _gamma, output=POS, **_SCALE),
    Family("Exponential", {"rate": POS}, NON_NEG, lambda y, rate: rate * exp(-(rate * y)), output=POS, **_SCALE),
    Family("ChiSquared", {"df": POS}, NON_NEG, lambda y, df: _gamma(y, df / 2, num(Fraction(1, 2))), output=POS),
    Family(
        "InvGamma", {"shape": POS, "scale": POS}, POS, lambda y, a, b: b**a * y ** (-a - 1) * exp(-(b / y)) / gamma(a)
    ),
    Family(
        "Weibull",
        {"shape": POS, "scale": POS},
        NON_NEG,
        lambda y, k, scale: k / scale * (y / scale) ** (k - 1) * exp(-((y / scale) ** k)),
        output=POS,
    ),
    Family(
        "Pareto",
        {"minimum": POS, "shape": POS},
        lambda minimum, shape: Interval(minimum),
        lambda y, minimum, shape: shape * minimum**shape / y ** (shape + 1),
        output=POS,
    ),
    Family(
        "StudentT",
        {"df": POS, "loc": REAL, "scale": POS},
        REAL,
        lambda y, df, loc, scale: (
            (1 + ((y - loc) / scale) ** 2 / df) ** (-(df + 1) / 2) / (scale * sqrt(df) * beta(Fraction(1, 2), df / 2))
        ),
    ),
    Family("Cauchy", {"loc": REAL, "scale": POS}, REAL, _cauchy),
    Family("HalfCauchy", {"scale": POS}, NON_NEG, lambda y, scale: 2 * _cauchy(y, ZERO, scale), output=POS),
    Family("Laplace", {"loc": REAL, "scale": POS}, REAL, lambda y, loc, b: exp(-absolute(y - loc) / b) / (2 * b)),
    Family(
        "Logistic",
        {"loc": REAL, "scale": POS},
        REAL,
        lambda y, loc, scale: sigmoid((y - loc) / scale) * sigmoid(-((y - loc) / scale)) / scale,
        moments=lambda loc, scale: [(loc, (PI * scale) ** 2 / 3)],
    ),
    Family("MvNormal", {"mean": vector, "cov": PosDef}, lambda mean, cov: vector(len(mean)), _mv_normal),
    Family("Wishart", density=_wishart, **_WISHART),
    Family("InvWishart", density=_inverse_wishart, **_WISHART),
]

FAMILIES = {family.name: family for family in _ALL}
