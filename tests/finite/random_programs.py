"""Random blocks, each as Giry source and with its meaning worked out by running every path in Python."""

import math
import random
from fractions import Fraction

FUNCTIONS = {
    "{0} + {1}": lambda a, b: a + b,
    "{0} * {1} - 1": lambda a, b: a * b - 1,
    "{0} == {1}": lambda a, b: int(a == b),
    "max({0}, {1})": max,
    "if {0} < 1 then {1} else 2": lambda a, b: b if a < 1 else 2,
    "floor({0} / 2)": lambda a, b: a // 2,
    "case {0} < {1} {{ 1: {0}, _: 0 }}": lambda a, b: a if a < b else 0,
    "floor(2 / ({0} - {1}))": lambda a, b: 2 // (a - b),
}


class Undefined(Exception):
    pass


class NoMass(Exception):
    pass


def mix(*terms):
    state = {}
    for weight, part in terms:
        for value, p in part.items() if weight else ():
            state[value] = state.get(value, 0) + weight * p
    return {value: p for value, p in state.items() if p}


def binomial(n, p):
    if n < 0 or not 0 <= p <= 1:
        raise Undefined
    return mix(*((math.comb(n, k) * p**k * (1 - p) ** (n - k), {k: 1}) for k in range(n + 1)))


def updated(state, weight):
    total = sum(p * weight(value) for value, p in state.items())
    if not total:
        raise NoMass
    return mix(*((p * weight(value) / total, {value: 1}) for value, p in state.items()))


def random_state(rng, names, depth=0):
    """Source for a state on integers, and the function from the wires' values to its table."""
    a, b = rng.choices(names, k=2)
    p = Fraction(rng.randint(0, 6), 6)
    kind = rng.randrange(8 if depth < 2 else 5)
    if kind >= 5:
        (left, f), (right, g) = (random_state(rng, names, depth + 1) for _ in range(2))
    if kind == 0:
        return f"Flip({p})", lambda env: binomial(1, p)
    if kind == 1:
        return f"Flip(1 / (1 + {a} * {a}))", lambda env: binomial(1, Fraction(1, 1 + env[a] ** 2))
    if kind == 2:
        return f"Binomial(min(abs({a}), 3), {p})", lambda env: binomial(min(abs(env[a]), 3), p)
    if kind == 3:
        return f"|{a}>", lambda env: {env[a]: 1}
    if kind == 4:
        return "uniform[0..2]", lambda env: dict.fromkeys(range(3), Fraction(1, 3))
    if kind == 5:
        return f"(if {a} <= {b} then {left} else {right})", lambda env: f(env) if env[a] <= env[b] else g(env)
    if kind == 6:
        return f"(1/4 * {left} + 3/4 * {right})", lambda env: mix((Fraction(1, 4), f(env)), (Fraction(3, 4), g(env)))
    return f"({left} | unlike({a}, _))", lambda env: updated(f(env), lambda x: Fraction(min(abs(x - env[a]), 2)))


def random_block(seed):
    """Source that declares `block`, with one input; and the function from that input to the block's table."""
    rng, names, lines, steps = random.Random(seed), ["x"], [], []
    for name in (f"v{i}" for i in range(rng.randint(1, 7))):
        a, b = rng.choices(names, k=2)
        kind = rng.choice(["draw"] * 4 + ["let"] * 2 + ["weigh", "observe", "plate"])
        text, state = random_state(rng, names)
        if kind == "draw":
            lines.append(f"{name} ~ {text}")
            steps.append(lambda env, n=name, s=state: [(env | {n: x}, p) for x, p in s(env).items()])
        elif kind == "let":
            template, function = rng.choice(list(FUNCTIONS.items())[: None if a != b else -1])
            lines.append(f"{name} = {template.format(a, b)}")
            steps.append(lambda env, n=name, f=function, a=a, b=b: [(env | {n: f(env[a], env[b])}, 1)])
        elif kind == "weigh":
            lines.append(f"observe ({a} != 1) + abs({b}) / 3")
            steps.append(lambda env, a=a, b=b: [(env, (env[a] != 1) + Fraction(abs(env[b]), 3))])
        else:
            seen = [1] if kind == "observe" else [1, 0, 1]
            lines.append(f"for y in {seen} {{ observe y ~ (1/2 * {text} + 1/2 * uniform[1..2]) }}")
            steps.append(
                lambda env, s=state, ys=seen: [(env, math.prod(Fraction(2 * s(env).get(y, 0) + y, 4) for y in ys))]
            )
        names += [name] if kind in ("draw", "let") else []
    outputs = rng.choices(names, k=rng.randint(1, 3))

    def table(x):
        paths = [({"x": x}, Fraction(1))]
        for step in steps:
            try:
                paths = [(new, p * q) for env, p in paths for new, q in step(env) if q]
            except ZeroDivisionError:
                raise Undefined from None
        return mix(*((p, {tuple(env[name] for name in outputs): 1}) for env, p in paths))

    body = "\n  ".join([*lines, f"return {', '.join(outputs)}"])
    return f"pred unlike(a: Int, b: Int) = min(abs(a - b), 2)\ndiagram block(x: 0..2) {{\n  {body}\n}}\n", table


def kets(table):
    return " + ".join(f"{p}|{', '.join(map(str, key))}>" for key, p in table.items())
