"""Random models with continuous wires. A value means a function of the environment, which holds arrays of samples.

A statement changes the environment, and adds to its `log_weight`. It takes uniform samples from `env["uniform"]()`.
"""

import itertools
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from trees import Node, holes, literal


class Law(NamedTuple):
    """The first of `forms` is the family. The others are the same law: a state, or `statements => value`."""

    sort: str
    parameters: str
    oracle: object
    forms: tuple


def _law(signature, oracle, *forms):
    parameters, sort = signature.split(" -> ")
    return Law(sort, parameters.split(), oracle, forms)


LAWS = [
    *[
        _law(
            "real pos -> real",
            stats.norm,
            "Normal($0, $1)",
            "Normal($0, var=$1^2)",
            "Normal($0, precision=1 / $1^2)",
            "bell($0, $1)",
            "z ~ Normal(0, 1) => $0 - $1 * z",
            "z ~ Normal($0, 3 * $1 / 5)  u ~ Normal(0, 4 * $1 / 5) => z + u",
            "z, u ~ MvNormal([$0, 1], [[$1^2, $1], [$1, 2]]) => z",
        )
    ]
    * 5,
    _law(
        "real pos -> real",
        stats.laplace,
        "Laplace($0, $1)",
        "peak($0, $1)",
        "1/2 * (Exponential(scale=$1) ; shift($0, 1, _)) + 1/2 * (Exponential(scale=$1) ; shift($0, -1, _))",
        "z ~ Exponential(rate=1)  u ~ Exponential(rate=1) => $0 + $1 * (z - u)",
    ),
    _law("real pos -> real", stats.logistic, "Logistic($0, $1)", "z ~ Beta(1, 1) => $0 + $1 * log(z / (1 - z))"),
    _law("real pos -> real", stats.cauchy, "Cauchy($0, $1)", "StudentT(1, $0, $1)"),
    _law(
        "pos real pos -> real",
        lambda df, loc, scale: stats.t(df + 4, loc, scale),
        "StudentT($0 + 4, $1, $2)",
        "z ~ Gamma($0 / 2 + 2, rate=$0 / 2 + 2)  u ~ Normal($1, precision=z / $2^2) => u",
    ),
    *[_law("real pos -> real", stats.uniform, "Uniform($0, $0 + $1)", "z ~ Uniform(-1, 0) => $0 - $1 * z")] * 2,
    *[
        _law(
            "pos pos -> pos",
            lambda shape, rate: stats.gamma(shape, scale=1 / rate),
            "Gamma($0, rate=$1)",
            "Gamma($0, scale=1 / $1)",
            "z ~ ChiSquared(2 * $0) => z / (2 * $1)",
            "z ~ InvGamma($0, $1) => 1 / z",
        )
    ]
    * 3,
    _law(
        "pos -> pos",
        lambda rate: stats.expon(scale=1 / rate),
        "Exponential(rate=$0)",
        "Weibull(1, 1 / $0)",
        "z ~ Uniform(0, 1) => -log(z) / $0",
        "z ~ Exponential(rate=$0 / 3)  u ~ Exponential(rate=2 * $0 / 3) => min(z, u)",
    ),
    _law("pos pos -> pos", lambda a, b: stats.invgamma(a + 2, scale=b), "InvGamma($0 + 2, $1)"),
    _law(
        "pos -> pos", lambda s: stats.weibull_min(2, scale=s), "Weibull(2, $0)", "z ~ Gamma(1, rate=1) => $0 * sqrt(z)"
    ),
    _law(
        "pos pos -> pos",
        lambda least, shape: stats.pareto(shape + 3, scale=least),
        "Pareto($0, $1 + 3)",
        "z ~ Exponential(rate=$1 + 3) => $0 * exp(z)",
    ),
    _law(
        "real -> pos",
        lambda m: stats.lognorm(0.5, scale=np.exp(m)),
        "LogNormal($0, 1/2)",
        "z ~ Normal($0, 1/2) => exp(z)",
    ),
    _law("pos -> pos", lambda s: stats.halfnorm(scale=s), "HalfNormal($0)", "z ~ Normal(0, $0) => abs(z)"),
    _law("pos -> pos", lambda s: stats.halfcauchy(scale=s), "HalfCauchy($0)", "z ~ Cauchy(0, 1) => sqrt(z^2) * $0"),
    *[
        _law(
            "pos pos -> prob",
            stats.beta,
            "Beta($0, $1)",
            "z ~ Beta($1, $0) => 1 - z",
            "z ~ Dirichlet([$1 / 2, $0, $1 / 2]) => z[1]",
            "z ~ Gamma($0, rate=2)  u ~ Gamma($1, rate=2) => z / (z + u)",
        )
    ]
    * 3,
    *[
        _law(
            "prob -> bit",
            stats.bernoulli,
            "Flip($0)",
            "$0 * |1> + (1 - $0) * |0>",
            "Categorical([1 - $0, $0])",
            "z ~ Uniform(0, 1) => (z < $0)",
        )
    ]
    * 3,
    _law("nat prob -> nat", stats.binom, "Binomial($0, $1)", "z ~ Binomial($0, 1 - $1) => $0 - z"),
    _law(
        "pos pos -> nat",
        lambda a, b: stats.betabinom(4, a, b),
        "BetaBinomial(4, $0, $1)",
        "Beta($0, $1) ; Binomial(4, _)",
    ),
    *[
        _law(
            "pos -> nat",
            stats.poisson,
            "Poisson($0)",
            "Poisson(3 * $0) ; Binomial(_, 1/3)",
            "z ~ Poisson($0 / 4)  u ~ Poisson(3 * $0 / 4) => z + u",
        )
    ]
    * 2,
    _law(
        "prob -> nat", lambda p: stats.nbinom(1, (1 + p) / 2), "Geometric((1 + $0) / 2)", "NegBinomial(1, 1/2 + $0 / 2)"
    ),
    _law("pos -> nat", lambda r: stats.nbinom(r, 2 / 3), "NegBinomial($0, 2/3)", "Gamma($0, rate=2) ; Poisson"),
]
LIBRARY = {
    "bell": "box bell(m: Real, s: Pos) -> Real = proportional y: exp(-(y - m)^2 / (2 * s^2))",
    "peak": "box peak(m: Real, s: Pos) -> Real = density y: exp(-abs(y - m) / s) / (2 * s)",
    "shift": "fun shift(m: Real, k: Real, x: Real) -> Real = m + k * x",
}
_CONSTANTS = {
    "real": "0 1 -1 1/2 -3/2 2",
    "pos": "1 2 3 1/2 3/2 5/2",
    "prob": "1/2 1/3 3/4 1/10",
    "nat": "0 1 2 3",
    "bit": "0 1",
}
_EXTREMES = {"real": " 40 -300", "pos": " 1/20 1/500 60 2000", "prob": " 1/1000 99/100", "nat": " 50"}
_WITHIN = {"real": "real pos prob nat bit", "pos": "pos prob", "prob": "prob", "nat": "nat bit", "bit": "bit"}
_OPERATIONS = {
    "real": [
        ("($0 + $1)", np.add, "real real"),
        ("($0 - 2 * $1)", lambda x, y: x - 2 * y, "real real"),
        ("($0 * $1)", np.multiply, "real real"),
        ("log($0)", np.log, "pos"),
        ("max($0, $1)", np.maximum, "real real"),
        ("(if $0 then $1 else $2)", np.where, "bit real real"),
        ("sin($0)", np.sin, "real"),
        ("((-3/2)^$0)", lambda n: (-1.5) ** n, "nat"),
        ("floor($0)", np.floor, "real"),
    ],
    "pos": [
        ("($0 * $1)", np.multiply, "pos pos"),
        ("($0 + $1)", np.add, "pos nat"),
        ("($0 + $1)", np.add, "pos pos"),
        ("(1 / sqrt($0))", lambda x: x**-0.5, "pos"),
        ("exp($0 / 2)", lambda x: np.exp(x / 2), "real"),
        ("(1 + $0^2)", lambda x: 1 + x**2, "real"),
        ("(1/2 + abs($0))", lambda x: 0.5 + abs(x), "real"),
        ("(if $0 then $1 else $2)", np.where, "bit pos pos"),
    ],
    "prob": [
        ("(1 - $0)", lambda x: 1 - x, "prob"),
        ("($0 * $1)", np.multiply, "prob prob"),
        ("sigmoid($0)", special.expit, "real"),
        ("(if $0 then $1 else $2)", np.where, "bit prob prob"),
    ],
    "nat": [("($0 + $1)", np.add, "nat nat"), ("min($0, $1)", np.minimum, "nat nat")],
    "bit": [
        ("($0 < $1)", lambda x, y: 1.0 * (x < y), "real real"),
        ("($0 >= $1)", lambda x, y: 1.0 * (x >= y), "real real"),
        ("($0 == $1)", lambda x, y: 1.0 * (x == y), "nat nat"),
    ],
}
_DATA = {
    "real": "3/10 -7/10 13/10 21/10",
    "pos": "3/10 7/10 13/10 31/10",
    "prob": "3/10 7/10 9/20",
    "nat": "0 1 2",
    "bit": "0 1",
}
PARAM_TYPES = {"real": "Real", "pos": "Pos"}


def _log_density(law, y):
    return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


def _weigh(env, log_weight):
    env["log_weight"] = env["log_weight"] + log_weight


class Model:
    """Two that are made from equal seeds differ only in the constant whose number is `nudged`."""

    def __init__(self, rng, params=(), nudged=None):
        self.rng, self.scope, self.nudged = rng, dict(params), nudged
        self.serials, self.constants, self.draws = itertools.count(), 0, 0
        self.is_wide = rng.random() < 0.3
        self.statements = [self.draw()]
        for _ in range(rng.choice([0, 1, 1, 2, 2, 3])):
            rules = [self.draw] * (3 if self.draws < 3 else 0) + [self.observe] * 3 + [self.weigh, self.assign]
            self.statements.append(rng.choice(rules)())
        bound = [name for name in self.scope if name[0] == "v"]
        self.outputs = rng.sample(bound, min(len(bound), rng.choice([1, 1, 2])))

    def block(self, name):
        body = holes(len(self.statements), "\n  ")
        return Node(f"diagram {name}() {{\n  {body}\n  return {', '.join(self.outputs)}\n}}", None, *self.statements)

    def constant(self, sort):
        options = (_CONSTANTS[sort] + self.is_wide * _EXTREMES.get(sort, "")).split()
        value = Fraction(options[self.rng.randrange(len(options)) - (self.constants == self.nudged)])
        self.constants += 1
        return Node(literal(value), lambda env: np.float64(value))

    def value(self, sort, depth=1, eagerness=0.6):
        rng, names = self.rng, [name for name, own in self.scope.items() if own in _WITHIN[sort].split()]
        if self.scope and depth and rng.random() < (0.25 if eagerness < 1 else 0.9):
            form, function, sorts = rng.choice(_OPERATIONS[sort])
            parts = [self.value(s, depth - 1, 0.6 if i else 1) for i, s in enumerate(sorts.split())]
            return Node(form, lambda env: function(*(part(env) for part in parts)), *parts)
        if names and rng.random() < eagerness:
            name = rng.choice(names)
            return Node(name, lambda env: env[name])
        return self.constant(sort)

    def laws(self):
        """One law, or the two of a mixture: the sort, the spellings, the parts, and each oracle with its chance."""
        rng, law = self.rng, self.rng.choice(LAWS)
        given = [self.value(sort) for sort in law.parameters]
        if rng.random() < 0.85:
            return law.sort, law.forms, given, lambda env: [(1, law.oracle(*(x(env) for x in given)))]
        other = rng.choice([other for other in LAWS if other.sort == law.sort])
        arms = [Node(law.forms[0], None, *given), Node(other.forms[0], None, *map(self.value, other.parameters))]
        if rng.random() < 0.5:
            chance, forms = self.value("bit", 1, 1), ["if $0 then $1 else $2"]
        else:
            chance, forms = (
                self.value("prob"),
                ["$0 * $1 + (1 - $0) * $2", "z ~ Flip($0)  u ~ if z then $1 else $2 => u"],
            )

        def oracles(env):
            first, second = ([x(env) for x in arm.parts] for arm in arms)
            return [(chance(env), law.oracle(*first)), (1 - chance(env), other.oracle(*second))]

        return law.sort, forms, [chance, *arms], oracles

    def bind(self, sort):
        old = [name for name in self.scope if name[0] == "v"]
        name = self.rng.choice(old) if old and self.rng.random() < 0.15 else f"v{next(self.serials)}"
        self.scope[name] = sort
        return name

    def draw(self):
        sort, forms, parts, oracles = self.laws()
        name, self.draws = self.bind(sort), self.draws + 1

        def run(env):
            (chance, first), *rest = oracles(env)
            u = env["uniform"]()
            env[name] = np.where(env["uniform"]() < chance, first.ppf(u), rest[0][1].ppf(u)) if rest else first.ppf(u)

        return Node([x.replace("=>", f" {name} =") if "=>" in x else f"{name} ~ {x}" for x in forms], run, *parts)

    def observe(self):
        sort, forms, parts, oracles = self.laws()
        data = tuple(Fraction(self.rng.choice(_DATA[sort].split())) for _ in range(self.rng.choice([1, 1, 2, 3])))

        def run(env):
            for y in data:
                _weigh(env, np.log(sum(p * np.exp(_log_density(law, float(y))) for p, law in oracles(env))))

        once = [x.replace("=>", " observe y ~ |") + ">" if "=>" in x else f"observe y ~ {x}" for x in forms]
        spellings = [f"for y in {literal(data)} {{ {x.replace('| ', '|')} }}" for x in once]
        return Node([*spellings, f"observe likelihood({forms[0]}, {literal(data)})"], run, *parts)

    def weigh(self):
        weight = self.value(self.rng.choice(["bit", "bit", "prob"]), 1, 1)
        return Node(["observe $0", "observe 1 ~ Flip($0)"], lambda env: _weigh(env, np.log(weight(env))), weight)

    def assign(self):
        value = self.value(sort := self.rng.choice(list(_OPERATIONS)), 2, 1)
        name = self.bind(sort)
        return Node([f"{name} = $0", f"{name} ~ |$0>"], lambda env: env.update({name: value(env)}), value)
