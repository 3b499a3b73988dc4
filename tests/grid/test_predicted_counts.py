"""Counts under vague priors, against the laws of total mean and total variance."""

import math

import pytest
from scipy import stats

import giry


def moments(body):
    result = giry.parse(f"diagram m() {{ {body}  return y }}").eval("m")
    return result.mean(), result.sd()


def test_a_count_with_no_mean():
    assert moments("r ~ HalfCauchy(1)  y ~ Poisson(r)") == (None, None)


def test_a_count_with_a_mean_but_no_sd():
    mean, sd = moments("r ~ StudentT(2, 0, 1)  y ~ Poisson(abs(r))")
    assert (mean, sd) == (pytest.approx(math.sqrt(2)), None)


@pytest.mark.parametrize(
    "family",
    [
        ("Poisson(1 / p)", lambda p: stats.poisson(1 / p)),
        ("Geometric(p)", lambda p: stats.nbinom(1, p)),
        ("NegBinomial(5/2, p)", lambda p: stats.nbinom(2.5, p)),
    ],
)
def test_a_count_under_a_logistic_prior(family):
    text, oracle = family
    weights = {1 / (1 + math.exp(-k / 2)): stats.norm.pdf(k / 2) / 2 for k in range(-20, 21)}
    first, second = (sum(w * oracle(p).moment(n) for p, w in weights.items()) for n in (1, 2))
    found = moments(f"x ~ Normal(0, 1)  p = sigmoid(x)  y ~ {text}")
    assert found == pytest.approx((first, math.sqrt(second - first**2)), rel=1e-7)
