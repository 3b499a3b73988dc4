"""Comparing Giry's methods with each other, and with likelihood weighting on scrambled Sobol points."""

import itertools
import math
import random

import numpy as np
from continuous_models import LIBRARY, PARAM_TYPES, Model
from finite_trials import expect
from scipy.stats import qmc

import giry
from giry.core.errors import GiryError

SECONDS = 4
_REPLICATES, _DIMENSIONS = 8, 6
_STANDARD_ERRORS = 8


def sampled(model, params=(), power=10):
    """The mass, and each output's mean and sd, with bounds on their errors. What few samples carry is left out."""
    points = np.vstack([qmc.Sobol(_DIMENSIONS, seed=i).random_base2(power) for i in range(_REPLICATES)])
    env = {**dict(params), "log_weight": np.zeros(len(points)), "uniform": iter(points.T.clip(1e-12)).__next__}
    with np.errstate(all="ignore"):
        for statement in model.statements:
            statement(env)
        weights = np.exp(env["log_weight"]).reshape(_REPLICATES, -1)
        terms = {"mass": (weights, weights.mean(1))}
        for i, name in enumerate(model.outputs):
            x = np.where(weights > 0, np.broadcast_to(env[name], len(points)).reshape(weights.shape), 0)
            squares = weights * (x - (weights * x).sum() / weights.sum()) ** 2
            terms["mean", i] = squares + 1e-20 * weights, (weights * x).sum(1) / weights.sum(1)
            terms["sd", i] = squares, np.sqrt(squares.sum(1) / weights.sum(1))
        return {
            key: (
                runs.mean(),
                _STANDARD_ERRORS * runs.std(ddof=1) / _REPLICATES**0.5 + 3e-3 * (abs(runs.mean()) + (key != "mass")),
            )
            for key, (shares, runs) in terms.items()
            if np.isfinite(runs).all() and shares.max() < 0.01 * shares.sum() and weights.max() < 0.01 * weights.sum()
        }


def _apart(left, right):
    """The quantities that differ by more than their two errors."""
    shared = [key for key in left if key in right]
    return {
        key: (left[key], right[key])
        for key in shared
        if not abs(left[key][0] - right[key][0]) <= left[key][1] + right[key][1]
    }


def _numbers(result):
    numbers = {"mass": 0.0 if result.log_mass is None else math.exp(result.log_mass)}
    for i, wire in enumerate(result.answer.wires):
        numbers |= {("mean", i): wire.mean, ("sd", i): wire.sd}
    slack = 1e-7 + 10 * result.error_estimate
    return {key: (x, slack * (abs(x) + (key != "mass"))) for key, x in numbers.items() if x is not None}


def _source(*declarations):
    text = "\n".join(declarations)
    return "\n".join([*(line for name, line in LIBRARY.items() if f"{name}(" in text), text])


def _compare_printed(result, text):
    """An exact answer is printed as source, which must mean the same."""
    declares = result.text.startswith(("state ", "diagram "))
    text += "\n" + (f"{result.text}\neval again: result" if declares else f"eval again: {result.text}")
    try:
        again = giry.parse(text).eval("again", timeout=SECONDS)
    except GiryError as refusal:
        return expect("cannot be evaluated" in refusal.message, f"the answer is refused: {refusal}", text)
    apart = _apart(_numbers(result), _numbers(again))
    if " = proportional " in result.text:
        apart.pop("mass", None)
    return expect(not apart, f"the printed answer: {apart}", text)


def _compare_validity(text, method, numbers, outputs):
    """The mean, times the mass, is also the validity of a random variable, which is a weight of either sign."""
    text += "\npred first(x: Real) = x\neval moment: m |= first" + " * discard" * (outputs - 1)
    if ("sd", 0) in numbers and numbers["mass"][0] > 1e-200:
        (mass, slack), (mean, error), (sd, _) = numbers["mass"], numbers["mean", 0], numbers["sd", 0]
        try:
            result = giry.parse(text).eval("moment", method="grid" if method == "grid" else "auto", timeout=SECONDS)
        except GiryError as refusal:
            return expect("cannot be evaluated" in refusal.message, f"refused: {refusal}", text)
        bound = error + (abs(mean) + sd) * (slack / mass + 10 * result.error_estimate)
        expect(abs(result.value / mass - mean) <= bound, f"{result.method}: {result.value} is not {mass * mean}", text)
    return None


def evaluation(rng):
    model = Model(rng)
    plain, rewritten = (_source(model.block("m").spelled(x), "eval it: m") for x in (None, rng))
    answers, oracle = {}, sampled(model)
    for text, method in dict.fromkeys([(plain, "auto"), (plain, "grid"), (rewritten, "auto")]):
        if method == "grid" and any(used == "grid" for _, used in answers):
            continue
        try:
            result = giry.parse(text).eval("it", method=method, timeout=SECONDS)
        except GiryError as error:
            expect("cannot be evaluated" in error.message or "mass" not in oracle, f"refused: {error}", text)
            continue
        answers[text, result.method] = numbers = _numbers(result)
        if result.method == "symbolic" and result.log_mass is not None and not result.text.startswith("≈"):
            _compare_printed(result, text)
        if _apart(numbers, oracle):
            apart = _apart(numbers, sampled(model, power=15))
            expect(not apart, f"{result.method} (error {result.error_estimate:.0e}) against the sampler: {apart}", text)
    for ((text, a), left), ((other, b), right) in itertools.combinations(answers.items(), 2):
        expect(not (apart := _apart(left, right)), f"{a} against {b}: {apart}", f"{text}\n{other}")
        expect(
            left.keys() == right.keys(),
            f"{a} and {b} differ on which moments exist: {left} {right}",
            f"{text}\n{other}",
        )
    for (text, method), numbers in list(answers.items())[:2]:
        _compare_validity(text, method, numbers, len(model.outputs))
    return "+".join(sorted({method for _, method in answers})) or "declined"


def claim(rng):
    """A model equals itself rewritten. The sampler judges whether it equals one with another constant."""
    params = {f"k{i}": rng.choice(list(PARAM_TYPES)) for i in range(rng.randint(0, 2))}
    seed, is_true = rng.random(), rng.random() < 0.5
    left = Model(random.Random(seed), params)
    right = Model(random.Random(seed), params, None if is_true else rng.randrange(left.constants + 1))
    declared = [f"param {name} : {PARAM_TYPES[sort]}" for name, sort in params.items()]
    text = _source(*declared, left.block("m").spelled(), right.block("n").spelled(rng), "check it: m = n")
    point, verdicts = {name: np.float64(rng.choice([0.4, 1.7])) for name in params}, []
    for method in ("auto", "grid"):
        try:
            (report,) = giry.parse(text).check("it", method=method, timeout=SECONDS)
        except GiryError as error:
            expect("mass" not in sampled(left, point) or not is_true, f"refused: {error}", text)
            return "refused"
        verdicts.append(verdict := str(report.verdict))
        expect(verdict != "refuted" or not is_true, f"{report}\nbut it holds", text)
        if verdict in ("proved", "tested") and not is_true and _apart(sampled(left, point), sampled(right, point)):
            apart = _apart(sampled(left, point, 14), sampled(right, point, 14))
            expect(not apart, f"{report}\nbut at {point}: {apart}", text)
        if report.method in ("grid", "none"):
            break
    expect(not {"proved", "refuted"} <= set(verdicts), f"the methods say {verdicts}", text)
    return verdicts[0]
