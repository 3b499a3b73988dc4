import json

import numpy as np
import pytest
from scipy import integrate, stats

import giry
from annotations import run
from giry.semantics.grid import progress

MODEL = giry.parse("""
fun square(x: Real) -> Real = x^2
fun positive(x: Real) -> Real = max(x, 0)
fun wobble(x: Real) -> Real = x + sin(x) / 2
fun times(x: Real, y: Real) -> Real = x * y
diagram pair() { a ~ Normal(1, 2)  b ~ Normal(a, 1)  return a, b }
diagram walk() {
  x ~ Normal(0, 1)
  for y in [1, 2, 1, 3, 2] { x ~ Normal(x, 1)  observe y ~ Normal(x, 1) }
  return x
}
state weather : {sun, rain} = 0.7|sun> + 0.3|rain>
""")
POINTS = np.array([0.1, 0.9, 2.5])


@pytest.mark.parametrize("method", ["auto", "grid"])
def test_methods_work_whichever_engine_answered(method):
    result, oracle = MODEL.eval("Beta(1, 1) | likelihood(Flip, [1, 0, 0, 0])", method=method), stats.beta(2, 4)
    assert result.interval(0.9) == pytest.approx(oracle.interval(0.9), rel=1e-8)
    assert result.density(0.3) == pytest.approx(oracle.pdf(0.3), rel=1e-8)
    assert result.cdf([-1, 0.3, 2]) == pytest.approx([0, oracle.cdf(0.3), 1], abs=1e-9)
    xs, ys = result.to_numpy()
    assert ys == pytest.approx(oracle.pdf(xs), abs=1e-6)


def test_a_closed_form_becomes_a_scipy_distribution():
    assert MODEL.eval("Beta(1, 1) | Flip << is(1)").to_scipy().args == (2, 1)
    with pytest.raises(giry.GiryError, match="not one family"):
        MODEL.eval("Normal(0, 1) ; wobble").to_scipy()


def test_a_many_to_one_function():
    result = MODEL.eval("Normal(0, 1) ; square", method="grid")
    assert result.cdf(POINTS) == pytest.approx(stats.chi2(1).cdf(POINTS), abs=1e-9)
    assert result.density(POINTS) == pytest.approx(stats.chi2(1).pdf(POINTS), rel=1e-8)


def test_a_function_with_no_closed_inverse():
    result, z = MODEL.eval("Normal(0, 1) ; wobble", method="grid"), stats.norm.ppf(0.8)
    assert result.quantile(0.8) == pytest.approx(z + np.sin(z) / 2, rel=1e-7)


@pytest.mark.parametrize("text", ["Normal(0, 1) ; positive", "Flip(1/2) * HalfNormal(1) ; times"])
def test_an_atom_beside_a_density(text):
    result = MODEL.eval(text, method="grid")
    assert result.cdf([-0.1, 0, 1]) == pytest.approx([0, 0.5, stats.norm.cdf(1)], abs=1e-9)
    assert result.quantile(0.3) == 0
    with pytest.raises(giry.GiryError, match="no density"):
        result.density(1)


def test_two_wires_jointly():
    result = MODEL.eval("pair", method="grid")
    oracle = stats.multivariate_normal([1, 1], [[4, 4], [4, 5]])
    xs, ys, zs = result.surface("a", "b", points=9)
    assert zs == pytest.approx(oracle.pdf(np.dstack(np.meshgrid(xs, ys))), rel=1e-7)
    assert result.quantile(0.9, "b") == pytest.approx(stats.norm(1, 5**0.5).ppf(0.9), rel=1e-8)
    draws = result.sample(4000, seed=3)
    assert np.cov(draws) == pytest.approx(oracle.cov, abs=0.3)
    assert np.array_equal(draws, result.sample(4000, seed=3))
    assert not np.array_equal(draws, result.sample(4000, seed=4))


def test_the_end_of_a_chain():
    mean, var, evidence = 0, 1, 1
    for y in [1, 2, 1, 3, 2]:
        evidence *= stats.norm(mean, np.sqrt(var + 2)).pdf(y)
        mean, var = mean + (var + 1) / (var + 2) * (y - mean), (var + 1) / (var + 2)
    result, oracle = MODEL.eval("walk", method="grid"), stats.norm(mean, np.sqrt(var))
    assert result.evidence == pytest.approx(evidence, rel=1e-8)
    assert result.interval() == pytest.approx(oracle.interval(0.95), rel=1e-7)
    assert result.density(POINTS) == pytest.approx(oracle.pdf(POINTS), abs=1e-7)
    assert stats.kstest(result.sample(1000)[0], oracle.cdf).pvalue > 0.001


def test_labels():
    result = MODEL.eval("weather")
    assert result.to_numpy() == pytest.approx([0.7, 0.3])
    assert result.density("rain") == pytest.approx(0.3)
    assert (result.sample(3000)[0] == "rain").mean() == pytest.approx(0.3, abs=0.03)
    with pytest.raises(giry.GiryError, match="one number"):
        result.quantile(0.5)


def test_a_logistic_regression_agrees_with_nested_quadrature():
    model = giry.parse("""diagram m() {
      a ~ Normal(0, 1)  b ~ Laplace(0, 1)
      for x, y in zip([-1, 2], [0, 1]) { observe y ~ Flip(sigmoid(a + b * x)) }
      return b
    }""")

    def weight(a, b):
        return np.exp(-a * a / 2 - abs(b)) / (1 + np.exp(a - b)) / (1 + np.exp(-a - 2 * b)) / np.sqrt(8 * np.pi)

    mass = sum(integrate.dblquad(weight, *half, -9, 9, epsabs=1e-11)[0] for half in ((-40, 0), (0, 40)))
    assert model.eval("m", method="grid").evidence == pytest.approx(mass, rel=1e-8)


def test_what_is_out_of_reach_names_the_wires():
    model = giry.parse("diagram m() { speed ~ Uniform(0, 1)  observe 1 + sin(1e9 * speed)  return speed }")
    with pytest.raises(giry.GiryError, match="`speed`"):
        model.eval("m", method="grid", timeout=2)


def test_progress_is_reported():
    heard = []
    with progress.listening(heard.append):
        MODEL.eval("walk", method="grid")
    assert "sweep 1 over 6 wires" in heard


def test_options_of_the_command(tmp_path):
    (file := tmp_path / "m.giry").write_text("eval e: Normal(3, 2)")
    options = ["--interval", 0.9, "--quantile", 0.5, "--cdf", 3, "--density", 3, "--samples", 4, "--method", "grid"]
    (found,) = json.loads(run("eval", file, "--json", *options).stdout)["evals"]
    assert found["wires"][0]["interval"] == pytest.approx(stats.norm(3, 2).interval(0.9))
    assert [found["wires"][0][key][0][1] for key in ("quantile", "cdf", "density")] == pytest.approx(
        [3, 0.5, 0.19947114]
    )
    assert np.shape(found["samples"]) == (4, 1)
    assert "90% interval [-0.2897073, 6.289707]" in run("eval", file, *options).stdout
