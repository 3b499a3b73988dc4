"""Every family on the grid, against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

import giry
from giry.core.families import FAMILIES

SCALARS = {
    "Flip(0.3)": stats.bernoulli(0.3),
    "Bernoulli(0.9)": stats.bernoulli(0.9),
    "Binomial(700, 0.3)": stats.binom(700, 0.3),
    "Poisson(4.5)": stats.poisson(4.5),
    "Categorical([0.2, 0.5, 0.3])": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3]))(),
    "Geometric(0.001)": stats.geom(0.001, -1),
    "NegBinomial(2.5, 0.3)": stats.nbinom(2.5, 0.3),
    "BetaBinomial(12, 0.7, 2)": stats.betabinom(12, 0.7, 2),
    "Hypergeometric(30, 12, 9)": stats.hypergeom(30, 12, 9),
    "Uniform(-2, 5)": stats.uniform(-2, 7),
    "Beta(0.4, 2.5)": stats.beta(0.4, 2.5),
    "Normal(100, 0.01)": stats.norm(100, 0.01),
    "LogNormal(1, 1.5)": stats.lognorm(1.5, scale=np.e),
    "HalfNormal(3)": stats.halfnorm(scale=3),
    "Gamma(0.3, rate=2000)": stats.gamma(0.3, scale=1 / 2000),
    "Exponential(scale=7)": stats.expon(scale=7),
    "ChiSquared(3)": stats.chi2(3),
    "InvGamma(1.5, 2)": stats.invgamma(1.5, scale=2),
    "Weibull(0.7, 3)": stats.weibull_min(0.7, scale=3),
    "Pareto(2, 2.5)": stats.pareto(2.5, scale=2),
    "StudentT(2.2, -4, 3)": stats.t(2.2, -4, 3),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "HalfCauchy(5)": stats.halfcauchy(scale=5),
    "Laplace(1, 2)": stats.laplace(1, 2),
    "Logistic(1, 2)": stats.logistic(1, 2),
}
MATRIX = [[2, 0.5], [0.5, 1]]
TUPLES = {
    "Multinomial(6, [0.2, 0.5, 0.3])": (stats.multinomial(6, [0.2, 0.5, 0.3]), [1, 3, 2]),
    "DirichletMultinomial(6, [1, 0.5, 3])": (stats.dirichlet_multinomial([1, 0.5, 3], 6), [1, 3, 2]),
    "MultiHypergeometric(6, [4, 5, 3])": (stats.multivariate_hypergeom([4, 5, 3], 6), [1, 3, 2]),
    "Dirichlet([1, 0.5, 3])": (stats.dirichlet([1, 0.5, 3]), [0.2, 0.3, 0.5]),
    f"MvNormal([1, 2], {MATRIX})": (stats.multivariate_normal([1, 2], MATRIX), [0.5, 3]),
    f"Wishart(4, {MATRIX})": (stats.wishart(4, MATRIX), [[3, 1], [1, 2]]),
    f"InvWishart(4, {MATRIX})": (stats.invwishart(4, MATRIX), [[3, 1], [1, 2]]),
}
LEVELS = np.array([0.001, 0.11, 0.52, 0.975])


def on_grid(text):
    return giry.parse("").eval(text, method="grid")


def density(oracle):
    return oracle.pmf if hasattr(oracle, "logpmf") and not hasattr(getattr(oracle, "dist", 0), "pdf") else oracle.pdf


def test_no_family_is_left_out():
    assert {text.partition("(")[0] for text in [*SCALARS, *TUPLES]} == set(FAMILIES)


@pytest.mark.parametrize("text", SCALARS)
def test_scalar_family(text):
    result, oracle = on_grid(text), SCALARS[text]
    for found, wanted in ((result.mean(), oracle.mean()), (result.sd(), oracle.std())):
        assert found == (pytest.approx(wanted, rel=1e-8) if np.isfinite(wanted) else None)
    points = oracle.ppf(LEVELS)
    assert result.quantile(LEVELS) == pytest.approx(points, rel=1e-6)
    assert result.cdf(points) == pytest.approx(oracle.cdf(points), abs=1e-8)
    assert result.density(points) == pytest.approx(density(oracle)(points), rel=1e-8)
    assert result.to_scipy().cdf(points) == pytest.approx(oracle.cdf(points))
    (draws,) = result.sample(2000, seed=1)
    assert (draws <= points[:, None]).mean(axis=1) == pytest.approx(oracle.cdf(points), abs=0.04)


@pytest.mark.parametrize("text", TUPLES)
def test_tuple_family(text):
    oracle, point = TUPLES[text]
    assert on_grid(f"{text} |= is({point})").value == pytest.approx(density(oracle)(point), rel=1e-10)
    if "Wishart" not in text:
        result = on_grid(text)
        assert result.mean() == pytest.approx(oracle.mean if text.startswith("MvNormal") else oracle.mean(), rel=1e-8)
        assert density(result.to_scipy())(point) == pytest.approx(density(oracle)(point))
        assert result.sample(1000)[0].mean(axis=0) == pytest.approx(result.mean(), abs=0.2)
