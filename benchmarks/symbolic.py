"""The symbolic method against sympy and filterpy. Needs `pip install sympy filterpy`.

Proofs: each row of gallery/conjugate_priors.giry is checked in a freshly loaded model. For the rows below, sympy gets
the three densities, integrates for the evidence, and must simplify prior · likelihood / (evidence · posterior) to 1.
It runs in a child process, which is stopped after five seconds; such a row counts as five seconds.

Data: a million observations are read from a CSV file, and then a conjugate posterior is evaluated with its evidence.

Filter: 10,000 steps, with the last state's mean and variance as the result. Giry's first evaluation compiles the model,
and later ones run the filter again. Giry also computes the evidence, which filterpy is not asked for.
"""

import multiprocessing
import statistics
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import sympy as sp
from filterpy.kalman import KalmanFilter

import giry
from timing import best, duration, table

TABLE = Path(__file__).parents[1] / "gallery/conjugate_priors.giry"
MULTIVARIATE = ("dirichlet", "mv_", "wishart", "inv_wishart")
PATIENCE, ROWS, STEPS = 5.0, 1_000_000, 10_000

a, b, k, x, y = sp.symbols("a b k x y", positive=True)
m, r, u, z = sp.symbols("m r u z", real=True)
j = sp.Symbol("j", integer=True, nonnegative=True)
HALF = sp.Rational(1, 2)


def beta(a, b):
    return x ** (a - 1) * (1 - x) ** (b - 1) * sp.gamma(a + b) / (sp.gamma(a) * sp.gamma(b))


def gamma(a, b, x=x):
    return b**a * x ** (a - 1) * sp.exp(-b * x) / sp.gamma(a)


def inv_gamma(a, b, x=x):
    return b**a * x ** (-a - 1) * sp.exp(-b / x) / sp.gamma(a)


def normal(mean, precision, at=r):
    return sp.sqrt(precision / (2 * sp.pi)) * sp.exp(-precision * (at - mean) ** 2 / 2)


RANGES = {beta: (x, 0, 1), gamma: (x, 0, sp.oo), inv_gamma: (x, 0, sp.oo), normal: (r, -sp.oo, sp.oo)}
# The prior, the likelihood, and the parameters of the posterior.
PEER_ROWS = {
    "beta_geometric": (beta, x * (1 - x) ** j, (a + 1, b + j)),
    "beta_negbinomial": (beta, sp.binomial(j + k - 1, j) * x**k * (1 - x) ** j, (a + k, b + j)),
    "gamma_poisson": (gamma, x**j * sp.exp(-x) / sp.factorial(j), (a + j, b + 1)),
    "gamma_exponential": (gamma, x * sp.exp(-x * y), (a + 1, b + y)),
    "gamma_gamma": (gamma, gamma(k, x, y), (a + k, b + y)),
    "gamma_invgamma": (gamma, inv_gamma(k, x, y), (a + k, b + 1 / y)),
    "gamma_normal": (gamma, normal(u, x, z), (a + HALF, b + (z - u) ** 2 / 2)),
    "gamma_lognormal": (gamma, normal(u, x, sp.log(y)) / y, (a + HALF, b + (sp.log(y) - u) ** 2 / 2)),
    "invgamma_normal": (inv_gamma, normal(u, 1 / x, z), (a + HALF, b + (z - u) ** 2 / 2)),
    "invgamma_laplace": (inv_gamma, sp.exp(-abs(z - u) / x) / (2 * x), (a + 1, b + abs(z - u))),
    "invgamma_weibull": (inv_gamma, k * y ** (k - 1) / x * sp.exp(-(y**k) / x), (a + 1, b + y**k)),
    "invgamma_rayleigh": (inv_gamma, y / x * sp.exp(-(y**2) / (2 * x)), (a + 1, b + y**2 / 2)),
    "normal_precision": (normal, normal(r, k, z), ((b * m + k * z) / (b + k), b + k)),
    "normal_lognormal": (normal, normal(r, k, sp.log(y)) / y, ((b * m + k * sp.log(y)) / (b + k), b + k)),
}


def sympy_proof(name):
    family, likelihood, updated = PEER_ROWS[name]
    start = perf_counter()
    joint = family(m if family is normal else a, b) * likelihood
    evidence = sp.integrate(joint, RANGES[family])
    return sp.simplify(joint / (evidence * family(*updated))) == 1, perf_counter() - start


def with_patience(name):
    with multiprocessing.Pool(1) as child:
        try:
            return child.apply_async(sympy_proof, [name]).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return False, PATIENCE


def proofs():
    seconds = {}
    for _ in range(3):
        for report in giry.load(TABLE).check():
            assert report.verdict == "proved", report
            seconds[report.name] = min(report.seconds, seconds.get(report.name, np.inf))
    peer = {name: with_patience(name) for name in PEER_ROWS}
    table(
        ["Row", "Giry", "sympy", "sympy proves it", "Ratio"],
        [
            [name, duration(seconds[name]), duration(time), "yes" if proved else "no", f"{time / seconds[name]:.0f}×"]
            for name, (proved, time) in peer.items()
        ],
    )
    groups = {
        kind: [t for name, t in seconds.items() if name.startswith(MULTIVARIATE) == (kind != "scalar")]
        for kind in ("scalar", "multivariate")
    }
    table(
        ["Rows of the table", "Proved", "Median", "Slowest"],
        [
            [kind, len(times), duration(statistics.median(times)), duration(max(times))]
            for kind, times in groups.items()
        ],
    )


def data():
    generator = np.random.default_rng(0)
    models = {
        "Beta, Flip": ("Beta(1, 1)", "Flip", generator.binomial(1, 0.3, ROWS), "%d"),
        "Gamma, Poisson": ("Gamma(2, rate=1)", "Poisson", generator.poisson(40, ROWS), "%d"),
        "Normal, Normal": ("Normal(0, 10)", "Normal(_, 2)", generator.normal(3, 2, ROWS), "%.6f"),
        "Gamma, Pareto": ("Gamma(2, rate=1)", "Pareto(1, _)", 1.001 + generator.pareto(3, ROWS), "%.6f"),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "model.giry")
        for name, (prior, likelihood, values, layout) in models.items():
            np.savetxt(Path(folder, "data.csv"), values, layout, header="y", comments="")
            source.write_text('let ys = csv("data.csv", "y")')
            reading = best(lambda _: giry.load(source), repeats=3)
            update = f"{prior} ; <id, likelihood({likelihood}, ys)>"
            updating = best(lambda model, update=update: model.eval(update), lambda: giry.load(source), repeats=3)
            rows.append([name, duration(reading), duration(updating), f"{updating / reading:.2f}"])
    table(["A million observations", "Reading", "Updating", "Updating / reading"], rows)


def filterpy_filter(ys, transition, noise):
    kalman = KalmanFilter(len(noise), 1)
    kalman.F, kalman.Q, kalman.H = np.array(transition, float), np.diag(noise), np.eye(1, len(noise))
    for value in ys:
        kalman.predict()
        kalman.update(value)
    return kalman.x[0, 0], kalman.P[0, 0] ** 0.5


def filters():
    ys = np.round(np.cumsum(np.random.default_rng(0).normal(size=STEPS)), 3).tolist()
    models = {
        "level": ("x ~ Normal(x, 1/2)", [[1]], [0.25]),
        "level and trend": ("x ~ Normal(x + v, 1/2)  v ~ Normal(v, 1/10)", [[1, 1], [0, 1]], [0.25, 0.01]),
    }
    rows = []
    for name, (step, transition, noise) in models.items():
        text = f"""let ys = {ys}
            diagram tracked() {{
              x ~ Normal(0, 1)  v ~ Normal(0, 1)
              for y in ys {{ {step}  observe y ~ Normal(x, 1) }}
              return x
            }}"""
        start = perf_counter()
        model = giry.parse(text)
        result = model.eval("tracked")
        first = perf_counter() - start
        assert np.allclose((result.mean(), result.sd()), filterpy_filter(ys, transition, noise), rtol=1e-9)
        own = best(lambda _, model=model: model.eval("tracked"))
        peer = best(lambda _, matrices=(transition, noise): filterpy_filter(ys, *matrices))
        rows.append([name, duration(first), duration(own), duration(peer), f"{peer / own:.1f}×"])
    table(["10,000 steps", "Giry, from source", "Giry, compiled", "filterpy", "Ratio"], rows)


if __name__ == "__main__":
    proofs()
    data()
    filters()
