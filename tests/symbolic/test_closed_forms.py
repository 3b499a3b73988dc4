import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import stats

import giry
from giry.core.families import FAMILIES
from giry.core.program import Draw, Pin
from giry.semantics import symbolic
from giry.semantics.evaluation import compile_query
from giry.semantics.symbolic import gaussian
from giry.semantics.symbolic.kalman import compile_filter
from giry.semantics.symbolic.reduction import integrate_out
from giry.structure.lowering import lower

MODEL = giry.parse("""
param α : Pos
param β : Pos
param n : Nat
param p : Prob
box below(x: Pos) -> Pos = Uniform(0, x)
fun add(x: Real, y: Real) -> Real = x + y
""")
SCALE = [[2, 1], [1, 3]]
SCIPY = {
    "Flip(0.3)": (stats.bernoulli(0.3), 1),
    "Bernoulli(0.3)": (stats.bernoulli(0.3), 0),
    "Binomial(7, 0.3)": (stats.binom(7, 0.3), 2),
    "Poisson(2.5)": (stats.poisson(2.5), 4),
    "Categorical([0.2, 0.3, 0.5])": (stats.rv_discrete(values=([0, 1, 2], [0.2, 0.3, 0.5])), 1),
    "Multinomial(4, [0.2, 0.3, 0.5])": (stats.multinomial(4, [0.2, 0.3, 0.5]), [1, 1, 2]),
    "Geometric(0.3)": (stats.geom(0.3, loc=-1), 2),
    "NegBinomial(2.5, 0.3)": (stats.nbinom(2.5, 0.3), 4),
    "BetaBinomial(7, 1.5, 2)": (stats.betabinom(7, 1.5, 2), 3),
    "DirichletMultinomial(4, [1, 2.5, 3])": (stats.dirichlet_multinomial([1, 2.5, 3], 4), [1, 1, 2]),
    "Hypergeometric(20, 7, 5)": (stats.hypergeom(20, 7, 5), 2),
    "MultiHypergeometric(3, [2, 3, 4])": (stats.multivariate_hypergeom([2, 3, 4], 3), [1, 0, 2]),
    "Uniform(-1, 2)": (stats.uniform(-1, 3), 0.5),
    "Beta(1.5, 2)": (stats.beta(1.5, 2), 0.3),
    "Dirichlet([1, 2.5, 3])": (stats.dirichlet([1, 2.5, 3]), [0.2, 0.3, 0.5]),
    "Normal(1, 2)": (stats.norm(1, 2), 0.3),
    "LogNormal(1, 0.5)": (stats.lognorm(0.5, scale=math.e), 2),
    "HalfNormal(2)": (stats.halfnorm(scale=2), 1),
    "Gamma(2.5, rate=2)": (stats.gamma(2.5, scale=0.5), 1),
    "Exponential(rate=2)": (stats.expon(scale=0.5), 1),
    "ChiSquared(3)": (stats.chi2(3), 1),
    "InvGamma(1.5, 2)": (stats.invgamma(1.5, scale=2), 1),
    "Weibull(1.5, 2)": (stats.weibull_min(1.5, scale=2), 1),
    "Pareto(2, 3)": (stats.pareto(3, scale=2), 3),
    "StudentT(2, 1, 3)": (stats.t(2, 1, 3), 0.5),
    "Cauchy(1, 2)": (stats.cauchy(1, 2), 0.5),
    "HalfCauchy(2)": (stats.halfcauchy(scale=2), 0.5),
    "Laplace(1, 2)": (stats.laplace(1, 2), 0.5),
    "Logistic(1, 2)": (stats.logistic(1, 2), 0.5),
    f"MvNormal([1, 2], {SCALE})": (stats.multivariate_normal([1, 2], SCALE), [0, 1]),
    f"Wishart(3, {SCALE})": (stats.wishart(3, SCALE), [[3, 1], [1, 2]]),
    f"InvWishart(7, {SCALE})": (stats.invwishart(7, SCALE), [[3, 1], [1, 2]]),
}


def answer(text, model=MODEL):
    return symbolic.evaluate(compile_query(model.diagram(text)))


def test_every_family_has_an_oracle():
    assert {text.partition("(")[0] for text in SCIPY} == set(FAMILIES)


@pytest.mark.parametrize("text", SCIPY)
def test_density_and_moments_match_scipy(text):
    law, point = SCIPY[text]
    density = law.pmf(point) if hasattr(law, "pmf") else law.pdf(point)
    assert answer(f"{text} |= is({point})").value == pytest.approx(float(density), rel=1e-12)
    (wire,) = answer(text).wires
    mean = law.mean() if callable(law.mean) else law.mean
    variance = law.var() if hasattr(law, "var") else np.diag(law.cov() if callable(law.cov) else law.cov)
    for own, expected in ((wire.mean, mean), (wire.sd, np.sqrt(variance))):
        assert np.allclose(own, expected, rtol=1e-12) if np.isfinite(expected).all() else own is None


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("Uniform(0, 1) | likelihood(Flip, [1, 0, 0, 0])", "Beta(2, 4)"),
        ("1/2 * Beta(1, 3) + 1/2 * Beta(3, 1) | Flip << is(1)", "1/4 * Beta(2, 3) + 3/4 * Beta(4, 1)"),
        ("Beta(α, β) | Flip << is(1)", "Beta(α + 1, β)"),
        ("Beta(α, β) ; Binomial(n, _)", "BetaBinomial(n, α, β)"),
        ("Gamma(α, rate=β) ; Poisson", "NegBinomial(α, β / (β + 1))"),
        ("Poisson(α) ; Binomial(_, p)", "Poisson(α * p)"),
        ("dagger(Normal(_, 2), Normal(0, 1))(1)", "Normal(1/5, var=4/5)"),
        ("Gamma(2, rate=2) ; Normal(0, precision=_)", "StudentT(4, 0, 1)"),
        ("Exponential(scale=8) ; Normal(1, var=_)", "Laplace(1, 2)"),
        ("Pareto(1, 2) | likelihood(below, [0.5, 3, 2, 1, 2.2])", "Pareto(3, 7)"),
        ("Pareto(α, 2) | below << is(β)", "if β <= α then Pareto(α, 3) else Pareto(β, 3)"),
        ("Beta(2, 3) ; <id, Flip>", "3/5 * Beta(2, 4) * |0> + 2/5 * Beta(3, 3) * |1>"),
        ("Normal(1, 2) ; copy", "diagram result() {\n  y ~ Normal(1, 2)\n  return y, y\n}"),
        ("dagger(Poisson, Gamma(2, rate=1))", "diagram result(x: Nat) = Gamma(x + 2, rate=2)"),
        ("Gamma(2, rate=3) ; Exponential(rate=_)", "state result : Pos = density y: 18 / (y + 3)^3"),
    ],
)
def test_closed_forms_parse_back(expression, text):
    assert answer(expression).text == text
    declared, side = (text, "result") if text.startswith(("diagram", "state")) else ("", f"({text})")
    assert MODEL.extended(f"{declared}\ncheck same: ({expression}) = {side}").check("same")[0].verdict == "proved"


def test_huge_parameters_lose_no_digits():
    (wire,) = answer("Beta(1e30, 1e30) | Binomial(1e20, _) << is(5e19)").wires
    assert wire.sd == pytest.approx(0.5 / math.sqrt(2e30 + 1e20), rel=1e-14)


def test_data_enters_through_its_statistics():
    ys = [round(value, 4) for value in 1.01 + np.random.default_rng(0).pareto(3, 2000).astype(float)]
    result = answer(f"Gamma(2, rate=1) ; <id, likelihood(Pareto(1, _), {list(map(float, ys))})>")
    logs = np.log(ys).sum()
    assert result.wires[0].mean == pytest.approx(2002 / (1 + logs), rel=1e-12)
    assert result.log_mass == pytest.approx(math.lgamma(2002) - 2002 * math.log(1 + logs) - logs, rel=1e-11)


@pytest.mark.parametrize(("prior", "steps"), [(2, 5), (2, 300), (10**12, 300)])
def test_kalman_filter_matches_the_recursion_in_many_digits(prior, steps):
    ys = [(7 * i) % 11 for i in range(steps)]
    model = giry.parse(f"""diagram tracked() {{
        x ~ Normal(0, {prior})
        for y in {ys} {{ x ~ Normal(0.9 * x + 1, var=2)  observe y ~ Normal(x, 1/2) }}
        return x }}""")
    with mpmath.workdps(80):
        mean, variance, log_mass = 0, mpmath.mpf(prior) ** 2, 0
        for y in ys:
            mean, variance = mean * Fraction(9, 10) + 1, variance * 81 / 100 + 2
            log_mass += mpmath.log(mpmath.npdf(y, float(mean), mpmath.sqrt(variance + 0.25)))
            mean, variance = mean + variance * (y - float(mean)) / (variance + 0.25), 1 / (1 / variance + 4)
            mean = Fraction(float(mean))
    result = answer("tracked", model)
    expected = [float(mean), math.sqrt(variance), float(log_mass)]
    assert [result.wires[0].mean, result.wires[0].sd, result.log_mass] == pytest.approx(expected, rel=1e-11)


def test_conditioning_on_a_sum_gives_a_singular_covariance():
    model = giry.parse("""fun total(a: Real, b: Real, c: Real, d: Real) -> Real = a + b + c + d""")
    result = answer("dagger(total, iid(Normal(0, 1), 4))(2)", model)
    assert [(wire.mean, wire.sd) for wire in result.wires] == [(0.5, pytest.approx(0.75**0.5))] * 4
    assert result.text.count("~") == 3


def test_integrating_out_keeps_the_measure():
    model = MODEL.extended("""diagram groups() {
        m ~ Cauchy(0, 1)
        for y in [1, 2, 3, 5] { x ~ Normal(m, 2)  observe y ~ Normal(x, 1) }
        return m }""")
    for text, draws in (("groups", 1), ("Logistic(0, 1) * Cauchy(0, 1) ; <id[Real] * discard, add ; is(2)>", 1)):
        reduced = integrate_out(lower(model.diagram(text)))
        statements = [statement for program in reduced.walk() for statement in program.statements]
        assert sum(isinstance(statement, Draw) for statement in statements) == draws
        assert not any(isinstance(statement, Pin) for statement in statements)
    exact = mpmath.quad(
        lambda m: stats.cauchy.pdf(float(m)) * stats.norm.pdf([1, 2, 3, 5], float(m), 5**0.5).prod(), [-20, 0, 3, 20]
    )
    assert model.eval("groups").log_mass == pytest.approx(math.log(exact), rel=1e-8)


def test_a_loop_inside_a_loop_keeps_its_own_rows():
    model = giry.parse("""diagram nested() {
        x ~ Beta(1, 1)
        for i in 1..4 { observe (if i > 2 then 2 else 1)  for j in 1..4 { observe 1 ~ Flip(x) } }
        return x }""")
    assert answer("nested", model).text == "4/17 * Beta(17, 1)"


def test_a_linear_condition_on_normals_has_exact_numbers():
    model = giry.parse("""diagram skill() {
        a ~ Normal(25, 8)  b ~ Normal(20, 8)  x ~ Normal(a, 4)  y ~ Normal(b, 4)  observe x > y  return a }""")
    result, spread = answer("skill", model), math.sqrt(160)
    gap = stats.truncnorm(-5 / spread, np.inf, 5, spread)
    assert result.log_mass == pytest.approx(stats.norm.logcdf(5 / spread), rel=1e-12)
    assert result.wires[0].mean == pytest.approx(25 + 0.4 * (gap.mean() - 5), rel=1e-12)
    assert result.wires[0].sd == pytest.approx(math.sqrt(64 * 0.6 + 0.16 * gap.var()), rel=1e-12)


def test_a_long_filter_is_compiled_once(monkeypatch):
    compiled = []
    monkeypatch.setattr(gaussian, "compile_filter", lambda program: compiled.append(program) or compile_filter(program))
    steps = "x ~ Normal(0, 1)  for y in 1..100 { x ~ Normal(x, 1)  observe y ~ Normal(x, 1) }"
    model = giry.parse(f"diagram track() {{ {steps} return x }}")
    assert model.eval("track").mean() == model.eval("track").mean()
    assert len(compiled) == 1
