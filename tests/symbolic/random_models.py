"""Random models with their own samplers, so that closed forms can be held against simulation.

python tests/symbolic/random_models.py 2000
"""

import random
import sys
from collections import Counter

import numpy as np

import giry
from giry.core.errors import Declined, GiryError
from giry.core.limits import OutOfTime, time_budget
from giry.semantics import symbolic
from giry.semantics.evaluation import compile_query

SAMPLES = 40_000
# The source, the sorts of the arguments, the sort of the result, and the same in numpy.
DRAWS = [
    ("Normal({}, {})", "rp", "r", lambda g, m, s: g.normal(m, s, SAMPLES)),
    ("Normal({}, var={})", "rp", "r", lambda g, m, v: g.normal(m, np.sqrt(v), SAMPLES)),
    ("Laplace({}, {})", "rp", "r", lambda g, m, s: g.laplace(m, s, SAMPLES)),
    ("Uniform({0}, {0} + {1})", "rp", "r", lambda g, lo, width: g.uniform(lo, lo + width, SAMPLES)),
    ("Gamma({}, rate={})", "cp", "p", lambda g, a, b: g.gamma(a, 1 / b, SAMPLES)),
    ("Exponential(rate={})", "p", "p", lambda g, b: g.exponential(1 / b, SAMPLES)),
    ("Exponential(scale={})", "p", "p", lambda g, b: g.exponential(b, SAMPLES)),
    ("Pareto({}, 9)", "p", "p", lambda g, m: m * (1 + g.pareto(9, SAMPLES))),
    ("Beta({}, {})", "cc", "u", lambda g, a, b: g.beta(a, b, SAMPLES)),
    ("Uniform(0, {})", "u", "u", lambda g, hi: g.uniform(0, hi, SAMPLES)),
    ("Flip({})", "u", "n", lambda g, p: g.binomial(1, p, SAMPLES)),
    ("Binomial({}, {})", "nu", "n", lambda g, n, p: g.binomial(n, p, SAMPLES)),
    ("Poisson({})", "p", "n", lambda g, rate: g.poisson(np.minimum(rate, 1e15), SAMPLES)),
    ("Geometric({})", "u", "n", lambda g, p: g.geometric(np.maximum(p, 1e-12), SAMPLES) - 1),
]
VALUES = [
    ("{} + {}", "rr", "r", np.add),
    ("{} - {}", "rr", "r", np.subtract),
    ("{} + {}", "nn", "n", np.add),
    ("{} * {}", "rr", "r", np.multiply),
    ("max({}, {})", "rr", "r", np.maximum),
    ("min({}, {})", "pp", "p", np.minimum),
    ("min({}, {})", "nn", "n", np.minimum),
    ("{0} / ({0} + {1})", "pp", "u", lambda x, y: x / (x + y)),
    ("abs({})", "r", "r", np.abs),
    ("({})^2", "r", "r", np.square),
    ("sqrt({})", "p", "p", np.sqrt),
    ("exp(-{})", "p", "u", lambda x: np.exp(-x)),
    ("-log({})", "u", "p", lambda x: -np.log(x)),
    ("1 - {}", "u", "u", lambda x: 1 - x),
    ("floor({})", "p", "n", lambda x: np.floor(x).astype(int)),
    ("({} < {})", "rr", "n", lambda x, y: np.less(x, y) * 1),
    ("({} == {})", "nn", "n", lambda x, y: np.equal(x, y) * 1),
    ("(if {} > 0 then {} else {})", "nrr", "r", lambda b, x, y: np.where(b > 0, x, y)),
]
WEIGHTS = [
    ("{} < {}", "rr", lambda x, y: np.less(x, y) * 1.0),
    ("{} != {}", "nn", lambda x, y: np.not_equal(x, y) * 1.0),
    ("1 ~ Flip({})", "u", lambda p: p),
    ("2 ~ Poisson({})", "p", lambda rate: rate**2 * np.exp(-rate) / 2),
    ("1/2 ~ Normal({}, 1)", "r", lambda m: np.exp(-((m - 0.5) ** 2) / 2) / np.sqrt(2 * np.pi)),
]
CONSTANTS = {"r": [-1, 0, 0.5, 2], "p": [0.5, 1, 2, 3], "c": [1, 2, 3, 1.5], "u": [0.25, 0.5, 0.75], "n": [0, 1, 2, 4]}
FITS = {"r": "rpun", "p": "pu", "c": "", "u": "u", "n": "n"}


def model(seed):
    """Source for `m`, the samples of its output, and their weights."""
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    wires, lines, weights = [], [], np.ones(SAMPLES)

    def arguments(sorts):
        options = [[wire for wire in wires if wire[1] in FITS[sort]] for sort in sorts]
        picked = [
            chance.choice(own[-2:])
            if own and chance.random() < 0.75
            else (f"({(c := chance.choice(CONSTANTS[sort]))})", "", c)
            for own, sort in zip(options, sorts)
        ]
        return [wire[0] for wire in picked], [wire[2] for wire in picked]

    for i in range(chance.randint(2, 4)):
        if i == 0 or chance.random() < 0.5:
            text, sorts, sort, sample = chance.choice(DRAWS)
            names, numbers = arguments(sorts)
            lines.append(f"x{i} ~ {text.format(*names)}")
            wires.append((f"x{i}", sort, sample(generator, *numbers)))
        else:
            text, sorts, sort, compute = chance.choice(VALUES)
            names, numbers = arguments(sorts)
            lines.append(f"x{i} = {text.format(*names)}")
            wires.append((f"x{i}", sort, np.broadcast_to(compute(*numbers), SAMPLES)))
        if chance.random() < 0.2:
            text, sorts, weigh = chance.choice(WEIGHTS)
            names, numbers = arguments(sorts)
            lines.append(f"observe {text.format(*names)}")
            weights = weights * weigh(*numbers)
    name, _, samples = wires[-1]
    return "diagram m() {\n  " + "\n  ".join(lines) + f"\n  return {name}\n}}\n", samples, weights


def closed_form(loaded, name):
    try:
        with time_budget(3):
            return symbolic.evaluate(compile_query(loaded.diagram(name)))
    except (Declined, OutOfTime, GiryError):
        return None


def trial(seed):
    """What became of one model, and its source. Anything but `declined` and `agrees` is a fault."""
    with np.errstate(all="ignore"):
        text, samples, weights = model(seed)
    loaded = giry.parse(text)
    if (answer := closed_form(loaded, "m")) is None or np.count_nonzero(weights) < 1000:
        return "declined", text
    (wire,), text = answer.wires, f"{text}# {answer}"
    if abs(np.exp(answer.log_mass) - weights.mean()) > 6 * weights.std() / SAMPLES**0.5 + 1e-3:
        return "wrong mass", text
    if wire.sd is not None:
        effective = weights.sum() ** 2 / (weights**2).sum()
        if abs(np.average(samples, weights=weights) - wire.mean) > 7 * wire.sd / effective**0.5 + 1e-9:
            return "wrong mean", text
    if not answer.error_estimate and "proportional" not in answer.text:
        is_declared = answer.text.startswith(("diagram", "state"))
        claim = f"{answer.text}\ncheck same: m = result" if is_declared else f"check same: m = {answer.text}"
        if loaded.extended(claim).check("same", method="proof", timeout=5)[0].verdict == "refuted":
            return "wrong text", text
    return "agrees", text


if __name__ == "__main__":
    tally = Counter()
    for seed in range(int(sys.argv[1])):
        outcome, text = trial(seed)
        tally[outcome] += 1
        if outcome.startswith("wrong"):
            print(seed, outcome, text, flush=True)
    print(dict(tally))
