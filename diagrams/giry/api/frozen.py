"""Closed forms as distributions of `scipy.stats`."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from giry.core.errors import GiryError
from giry.core.expr import symbols_in
from giry.core.families import FAMILIES, family_law
from giry.core.program import Draw, Program, Weigh
from giry.core.ranges import is_numeric
from giry.core.values import substitute_value
from giry.semantics.grid.operations import listed
from giry.semantics.grid.scopes import Scope
from giry.structure.lowering import lower

if TYPE_CHECKING:
    from giry.api.results import Result


def _square(entries: Any) -> Any:
    return np.reshape(entries, (math.isqrt(len(entries)), -1))


# Each family's name in scipy, and the arguments there, from the leaves of the arguments here.
_FAMILIES: dict[str, tuple[str, Callable[..., tuple[Any, ...]]]] = {
    "Flip": ("bernoulli", lambda p: (p,)),
    "Bernoulli": ("bernoulli", lambda p: (p,)),
    "Binomial": ("binom", lambda n, p: (int(n), p)),
    "Poisson": ("poisson", lambda rate: (rate,)),
    "Multinomial": ("multinomial", lambda k, *ps: (int(k), ps)),
    "Geometric": ("geom", lambda p: (p, -1)),
    "NegBinomial": ("nbinom", lambda r, p: (r, p)),
    "BetaBinomial": ("betabinom", lambda n, a, b: (int(n), a, b)),
    "DirichletMultinomial": ("dirichlet_multinomial", lambda k, *alphas: (alphas, int(k))),
    "Hypergeometric": ("hypergeom", lambda *counts: tuple(map(int, counts))),
    "MultiHypergeometric": ("multivariate_hypergeom", lambda k, *urn: (list(map(int, urn)), int(k))),
    "Uniform": ("uniform", lambda lo, hi: (lo, hi - lo)),
    "Beta": ("beta", lambda a, b: (a, b)),
    "Dirichlet": ("dirichlet", lambda *alphas: (alphas,)),
    "Normal": ("norm", lambda mean, sd: (mean, sd)),
    "LogNormal": ("lognorm", lambda mean, sd: (sd, 0, math.exp(mean))),
    "HalfNormal": ("halfnorm", lambda sd: (0, sd)),
    "Gamma": ("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "Exponential": ("expon", lambda rate: (0, 1 / rate)),
    "ChiSquared": ("chi2", lambda df: (df,)),
    "InvGamma": ("invgamma", lambda shape, scale: (shape, 0, scale)),
    "Weibull": ("weibull_min", lambda shape, scale: (shape, 0, scale)),
    "Pareto": ("pareto", lambda minimum, shape: (shape, 0, minimum)),
    "StudentT": ("t", lambda df, loc, scale: (df, loc, scale)),
    "Cauchy": ("cauchy", lambda loc, scale: (loc, scale)),
    "HalfCauchy": ("halfcauchy", lambda scale: (0, scale)),
    "Laplace": ("laplace", lambda loc, scale: (loc, scale)),
    "Logistic": ("logistic", lambda loc, scale: (loc, scale)),
    "MvNormal": ("multivariate_normal", lambda *x: (x[: math.isqrt(len(x))], _square(x[math.isqrt(len(x)) :]))),
    "Wishart": ("wishart", lambda df, *scale: (df, _square(scale))),
    "InvWishart": ("invwishart", lambda df, *scale: (df, _square(scale))),
}


def _lone_draw(program: Program) -> Draw | None:
    """The draw whose value is the program's one output, if all else is a constant factor."""
    rest = [s for s in program.statements if not isinstance(s, Weigh) or symbols_in(*s.args)]
    match rest, program.outputs:
        case [Draw() as draw], (output,) if draw.law.name in _FAMILIES and not program.params and not program.inputs:
            law, point = family_law(FAMILIES[draw.law.name], len(output) if isinstance(output, tuple) else 1)
            fits = (len(law.inputs), len(law.variates)) == (len(draw.args), len(draw.symbols))
            return draw if fits and substitute_value(point, law.binding(draw.args, draw.symbols)) == output else None
    return None


def frozen(result: Result) -> Any:
    from giry.api.model import parse

    draw = _lone_draw(result.query.program)
    if draw is None and result.method == "symbolic" and result.answer.wires:
        with suppress(GiryError):
            draw = _lone_draw(lower(parse("").diagram(result.text)))
    stats = import_module("scipy.stats")
    if draw is not None:
        name, arguments = _FAMILIES[draw.law.name]
        return getattr(stats, name)(*arguments(*(float(Scope().value(arg)) for arg in draw.args)))
    if len(result.answer.wires) == 1 and result.answer.wires[0].probabilities and is_numeric(result.query.cod[0]):
        return stats.rv_discrete(values=(listed(result.query.cod[0]), result.to_numpy()))()
    raise GiryError(f"`{result.name}` is not one family in closed form. Use `density`, `cdf`, `quantile` or `sample`.")
