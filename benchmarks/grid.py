"""The discretised semantics against nested `scipy.integrate`, its scaling, and the honesty of its error estimate.

Giry runs with `method="grid"`, so that it uses no closed form; its times leave out parsing and include planning. It
gives the evidence and each wire's mean and sd. scipy gets the integrand as a plain Python function, limits that hold
the mass, and the loosest tolerance in 1e-4, 1e-5, … at which its answers agree with Giry's to 1e-8. It is asked for the
same five numbers, which is five integrals.

The random models are those of tests/random_models.py. Needs scipy and mpmath.
"""

import math
import sys
from pathlib import Path

import numpy as np
from scipy import integrate

import giry
from timing import best, duration, table

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from random_models import trial  # noqa: E402

RNG = np.random.default_rng(0)
DOSES, DEATHS = [-0.86, -0.30, -0.05, 0.73], [0, 1, 3, 5]
READINGS = np.round(RNG.standard_t(4, 20) + 3, 2).tolist()
TIMES = np.round(RNG.uniform(-1, 1, 20), 2).tolist()
COUNTS = RNG.poisson(np.exp(1 + np.array(TIMES))).tolist()


def bioassay(a, b):
    log = -(a * a + b * b) / 200
    for dose, deaths in zip(DOSES, DEATHS):
        log += deaths * (a + b * dose) - 5 * math.log1p(math.exp(a + b * dose))
    return math.exp(log)


def location_and_scale(a, b):
    return math.exp(
        -(a * a + b * b) / 200 - sum(2.5 * math.log1p(((y - a) / b) ** 2 / 4) + math.log(b) for y in READINGS)
    )


def counts(a, b):
    return math.exp(-(a * a + b * b) / 200 + sum(k * (a + b * t) - math.exp(a + b * t) for t, k in zip(TIMES, COUNTS)))


TWO_WIRES = {
    "bioassay": (
        f"b ~ Normal(0, 10) for d, k in zip({DOSES}, {DEATHS}) {{ observe k ~ Binomial(5, sigmoid(a + b * d)) }}",
        bioassay,
        [(-10, 20), (-10, 70)],
    ),
    "Student location and scale": (
        f"b ~ HalfNormal(10) for y in {READINGS} {{ observe y ~ StudentT(4, a, b) }}",
        location_and_scale,
        [(-3, 9), (0.1, 10)],
    ),
    "Poisson regression": (
        f"b ~ Normal(0, 10) for t, k in zip({TIMES}, {COUNTS}) {{ observe k ~ Poisson(exp(a + b * t)) }}",
        counts,
        [(-1, 3), (-2, 4)],
    ),
}


def timed(model, name, method="grid"):
    return best(lambda _: model.eval(name, method=method, timeout=120), seconds=1)


def by_scipy(weight, ranges, tolerance):
    """Each wire's mean and sd."""

    def moment(i, j):
        options = {"epsabs": 0, "epsrel": tolerance}
        return integrate.nquad(lambda a, b: a**i * b**j * weight(a, b), ranges, opts=options)[0]

    mass = moment(0, 0)
    moments = [(moment(*unit) / mass, moment(*(2 * k for k in unit)) / mass) for unit in ((1, 0), (0, 1))]
    return [(first, math.sqrt(second - first**2)) for first, second in moments]


def cases():
    rows = []
    for stem in ("one-wire", "several-wires", "many-observations", "grid-only"):
        model = giry.load(TESTS / "cases" / "numerics" / f"{stem}.giry")
        for name in model.evals:
            error = model.eval(name, method="grid").error_estimate
            rows.append([name, duration(timed(model, name)), duration(timed(model, name, "auto")), f"{error:.0e}"])
    table(["Case", "Grid alone", "Any method", "Error estimate"], rows)


def against_scipy():
    rows = []
    for name, (rest, weight, ranges) in TWO_WIRES.items():
        model = giry.parse(f"diagram m() {{ a ~ Normal(0, 10) {rest} return a, b }}")
        result = model.eval("m", method="grid")
        for tolerance in 10.0 ** -np.arange(4, 12):
            found = enumerate(by_scipy(weight, ranges, tolerance))
            gap = max(max(abs(mean - result.mean(i)), abs(sd - result.sd(i))) / sd for i, (mean, sd) in found)
            if gap < 1e-8:
                break
        ours, theirs = timed(model, "m"), best(lambda job: by_scipy(*job), lambda j=(weight, ranges, tolerance): j)
        rows.append([name, duration(ours), duration(theirs), f"{theirs / ours:.0f}×", f"{gap:.0e}"])
    table(["Two wires", "Giry", "scipy nquad", "Ratio", "Difference"], rows)


def scaling():
    def observations(count):
        ys = np.round(RNG.logistic(3, 1, count), 6).tolist()
        return f"x ~ Normal(0, 10) for y in {ys} {{ observe y ~ Logistic(x, 1) }}"

    def steps(count):
        x, ys = 0, []
        for _ in range(count):
            x = 0.8 * x + math.sin(x) + RNG.normal(0, 0.7)
            ys.append(round(x + RNG.normal(0, 0.5), 3))
        return f"x ~ Normal(0, 1) for y in {ys} {{ x ~ Normal(0.8 * x + sin(x), 0.7) observe y ~ Normal(x, 0.5) }}"

    rows = []
    for make, sizes in ((observations, (1000, 10_000, 100_000)), (steps, (10, 100, 1000))):
        times = [timed(giry.parse(f"diagram m() {{ {make(size)} return x }}"), "m") for size in sizes]
        for size, time, earlier in zip(sizes, times, [None, *times]):
            rows.append([f"{size:,} {make.__name__}", duration(time), f"{time / earlier:.1f}×" if earlier else ""])
    table(["Size", "Time", "Against a tenth"], rows)


def honesty(count=300):
    answered = [(error, estimate) for _, error, estimate in map(trial, range(count)) if error is not None]
    covered = sum(error <= estimate for error, estimate in answered)
    table(
        ["Random models", "Answered", "Within the estimate", "Largest true error"],
        [[count, len(answered), covered, f"{max(error for error, _ in answered):.0e}"]],
    )


if __name__ == "__main__":
    cases()
    against_scipy()
    scaling()
    honesty()
