"""Overflow, divergence and edges must not pass for answers."""

import math

import pytest
from scipy import integrate, stats

import giry

MODEL = giry.parse("""
fun grow(x: Real) -> Real = exp(x)
fun radius(x: Real, y: Real) -> Real = x^2 + y^2
fun add(x: Real, y: Real) -> Real = x + y
fun times(x: Real, y: Real) -> Real = x * y
diagram wide() {
  v ~ HalfCauchy(3)
  z, u ~ MvNormal([2, 1], [[exp(v/2)^2, exp(v/2)], [exp(v/2), 2]])
  observe 2.1 ~ |z>
  return v
}
diagram skew() { v ~ HalfCauchy(3)  z, u ~ MvNormal([0, 0], [[exp(v), 2], [2, 1]])  return v }
diagram flat() { n ~ Poisson(3)  x ~ Normal(0, abs(1 - n / 3))  return x }
diagram huge() { x ~ Normal(1000, 1)  c ~ Flip(exp(x))  return c }
""")


def evaluated(text):
    return MODEL.eval(text, method="grid")


@pytest.mark.parametrize("s", [10, 15, 20, 26])
def test_moments_whose_integrands_overflow(s):
    result = evaluated(f"Normal(0, {s}) ; grow")
    assert (result.mean(), result.sd()) == pytest.approx((math.exp(s * s / 2), math.exp(s * s)), rel=1e-8)
    assert "mean 0" not in str(result)


@pytest.mark.parametrize(("rate", "mean"), [(1, None), (1.01, 101), (2, 2), (2.01, 201 / 101)])
def test_pareto_moments_at_the_brink(rate, mean):
    result = evaluated(f"Exponential(rate={rate}) ; grow")
    assert result.mean() == (mean and pytest.approx(mean, rel=1e-7))
    assert result.sd() == (pytest.approx(stats.pareto(rate).std(), rel=1e-7) if rate > 2 else None)


def test_a_moment_beyond_floats_is_refused():
    with pytest.raises(giry.GiryError, match=r"exp\(900\)"):
        evaluated("Normal(0, 30) ; grow")


def test_a_requirement_does_not_fail_by_overflow():
    mass = integrate.quad(lambda v: stats.halfcauchy.pdf(v, 0, 3) * stats.norm.pdf(2.1, 2, math.exp(v / 2)), 0, 80)[0]
    assert evaluated("wide").evidence == pytest.approx(mass, rel=1e-7)


@pytest.mark.parametrize("name", ["skew", "flat", "huge"])
def test_a_requirement_that_does_fail(name):
    with pytest.raises(giry.GiryError, match="must"):
        evaluated(name)


def test_the_density_at_an_edge():
    assert evaluated("Gamma(1/2, rate=3) * Gamma(1/2, rate=3) ; add").density(0) == pytest.approx(3)
    assert evaluated("Uniform(0, 1) * Uniform(0, 1) ; add").density([0, 1, 2]) == pytest.approx([0, 1, 0])
    with pytest.raises(giry.GiryError, match="edge"):
        evaluated("Uniform(0, 1) * Uniform(0, 1) ; times").density(0)
    with pytest.raises(giry.GiryError, match="edge"):
        evaluated("(Normal(0, 1) * Normal(0, 1) ; radius) |= is(0)")


def test_a_long_tail_is_not_an_infinite_mass():
    model = giry.parse("diagram m() { f ~ Gamma(0.2, rate=1)  y ~ NegBinomial(f, f / (f + 3))  return y }")
    with pytest.raises(giry.GiryError, match="too long"):
        model.eval("m", method="grid")
