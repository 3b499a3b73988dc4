"""State-space models with an unknown parameter, against the joint normal density of all observations."""

import numpy as np
import pytest
from scipy import integrate, stats

import giry

YS = [0.1, 0.5, 0.3, 1.2, 1.0, 1.8, 1.1, 0.7, 1.5, 2.2, 2.0, 2.9, 2.4, 3.1, 2.8, 2.2, 2.6, 3.4, 3.9, 3.5]


def likelihood(slope, drift, step, gain, noise):
    times = np.arange(len(YS) + 1)
    spread = np.tril(slope ** np.abs(np.subtract.outer(times, times)))[1:]
    means, scales = np.where(times, drift, 0), np.where(times, step, 1)
    cov = gain**2 * (spread * scales**2) @ spread.T + noise**2 * np.eye(len(YS))
    return stats.multivariate_normal(gain * spread @ means, cov).pdf(YS)


@pytest.mark.parametrize(
    ("step", "seen", "numbers"),
    [
        ("x ~ Normal(x, s)", "Normal(x, 0.5)", lambda s: (1, 0, s, 1, 0.5)),
        ("x ~ Normal(s * x + 0.2, 0.4)", "Normal(2 * x, s)", lambda s: (s, 0.2, 0.4, 2, s)),
        ("e ~ Normal(0, s)  x = x / 2 + e", "Normal(s * x, 1)", lambda s: (0.5, 0, s, s, 1)),
    ],
)
def test_a_chain_with_an_unknown_scale(step, seen, numbers):
    loop = f"for y in {YS} {{ {step}  observe y ~ {seen} }}"
    text = f"diagram m() {{ s ~ Uniform(0, 1.2)  x ~ Normal(0, 1)  {loop}  return s }}"
    result = giry.parse(text).eval("m")
    mass, first = integrate.quad_vec(lambda s: likelihood(*numbers(s)) * np.array([1, s]), 0, 1.2, epsrel=1e-9)[0]
    assert (result.evidence, result.mean()) == pytest.approx((mass / 1.2, first / mass), rel=1e-7, abs=0)
