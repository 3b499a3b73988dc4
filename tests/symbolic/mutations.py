"""Mutants of the table's rules, judged by the prover and by an oracle that shares none of its algebra.

The oracle evaluates the programs' own densities in ball arithmetic at random rational points. A rule is wrong if it is
undefined there, or if log prior + log likelihood - log posterior changes with x.

    python tests/symbolic/mutations.py 10000
"""

import operator
import random
import re
import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from flint import arb, ctx, fmpq

import giry
from giry.check import algebra
from giry.check.goals import comparison
from giry.core.errors import Declined, GiryError
from giry.core.expr import DERIVED, Num, definition
from giry.core.limits import OutOfTime, time_budget
from giry.core.program import Draw, Let, Require, Sum, Weigh
from giry.core.values import leaves
from giry.structure.lowering import lower

TABLE = Path(__file__).parents[2] / "gallery/conjugate_priors.giry"
RULE = re.compile(r"^fun (\w+)(\(.*\) -> .*?) =\s+(.*)\ncheck \1: (.*), \1(.*?) +#", re.M)

HARMLESS = ["({0} + 0)", "(2 * {0} / 2)", "log(exp({0}))", "(({0} + 1)^2 - {0}^2 - {0} - 1)", "max({0}, {0} - 1)"]
SUSPECT = [
    *("(-{0})", "abs({0})", "sqrt({0}^2)", "sqrt({0})^2", "exp(log({0}))", "floor({0})", "({0}^2 / {0})"),
    *("({0} + 1)", "({0} - 1)", "({0} / 2)", "{0}^2", "(1 / {0})", "({0} * (1 + 1e-30))", "({0} + 0 * log({1}))"),
    *("({0} * ({1} - 3) / ({1} - 3))", "min({0}, 1000)", "max({0}, 1)", "({0} + ({1} == 137))", "({0} + ({1} > 50))"),
    *("({0} + {1} * ({1} - 1))", "({0} + (abs({1} - 7) < 0.001))", "({0} + sqrt({1} - 1) * 0)", "{1}", "({0} * {1})"),
]
OPERATIONS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv, "abs": abs}


class Unclear(Exception):
    """The balls cannot decide a comparison, or the oracle does not handle the program."""


class Undefined(Exception):
    pass


def sign(x):
    if not (x > 0 or x < 0 or x == 0):
        raise Unclear
    return (x > 0) - (x < 0)


def value(expr, known):
    """A rational where that can be, and otherwise a ball."""
    if expr not in known:
        known[expr] = fmpq(*expr.value.as_integer_ratio()) if isinstance(expr, Num) else _operate(expr, known)
    return known[expr]


def _operate(expr, known):
    op, args = expr.op, expr.args
    if op in DERIVED or op == "case":
        return value(definition(expr), known)
    if op == "pi":
        return arb.pi()
    x = value(args[0], known)
    if op == "if":
        return value(args[1 if sign(x) else 2], known)
    if op in ("and", "or", "not"):
        return 1 - x if op == "not" else x if sign(x) == (op == "or") else value(args[1], known)
    rest = [value(arg, known) for arg in args[1:]]
    if op in ("eq", "lt", "le"):
        return fmpq(int(getattr(operator, op)(sign(x - rest[0]), 0)))
    if op == "pow":
        return x ** int(rest[0].p) if isinstance(rest[0], fmpq) and rest[0].q == 1 else arb(x) ** arb(rest[0])
    if op == "floor" and isinstance(x, fmpq):
        return fmpq(x.floor())
    return OPERATIONS[op](x, *rest) if op in OPERATIONS else getattr(arb(x), op)()


def pick(type, known, chance):
    """A random rational in an interval, of any scale."""
    lo, hi = (None if end is None else value(end, known) for end in (type.lo, type.hi))
    if not all(end is None or isinstance(end, fmpq) for end in (lo, hi)):
        raise Unclear
    size = fmpq(chance.randrange(1, 10007), 1009) * fmpq(10) ** chance.choice([-3, -1, 0, 0, 0, 1, 2])
    if lo is not None and hi is not None:
        share = fmpq(chance.randrange(1, 1009), 1009)
        return lo + (((hi - lo + 1) * share).floor() if type.integer else (hi - lo) * share)
    if type.integer:
        size = fmpq(chance.choice([0, 1, 3, 137, int(size.floor())]))
    return size * chance.choice([1, -1]) if lo is None else lo + size


def run(program, inputs, params, chance=None, at=None):
    """The outputs and their density: drawn by chance, or at given outputs."""
    known = dict(params) | dict(zip(leaves(program.inputs), inputs))
    wanted = dict(zip(leaves(program.outputs), at or ()))
    weight = arb(1)
    for statement in program.statements:
        if isinstance(statement, Require) and not sign(value(statement.args[0], known)):
            raise Undefined
        if isinstance(statement, Let):
            known[statement.symbols[0]] = value(statement.args[0], known)
        if isinstance(statement, Weigh):
            weight *= value(statement.args[0], known)
        if isinstance(statement, Sum):
            args = [value(arg, known) for arg in statement.args]
            point = at or run(statement.arms[0], args, params, chance)[0]
            known.update(zip(statement.symbols, point))
            weight *= sum(run(arm, args, params, at=point)[1] for arm in statement.arms)
        for symbol in statement.symbols if isinstance(statement, Draw) else ():
            if at and symbol not in wanted:
                raise Unclear
            known[symbol] = wanted[symbol] if at else pick(symbol.type, known, chance)
            ends = ((symbol.type.lo, 1), (symbol.type.hi, -1))
            if any(end is not None and sign(known[symbol] - value(end, known)) == -side for end, side in ends):
                return at, arb(0)
        if isinstance(statement, Draw):
            weight *= value(statement.density, known)
        if weight == 0:
            return at, weight
    return [value(leaf, known) for leaf in leaves(program.outputs)], weight


def oracle_refutes(claim, chance, tries=25):
    prior, model, rule = (lower(diagram) for diagram in (claim.c, claim.d, claim.h))
    for _ in range(tries):
        try:
            with ctx.workprec(300):
                if _fails_at_a_point(prior, model, rule, chance):
                    return True
        except Unclear:
            continue
    return False


def _fails_at_a_point(prior, model, rule, chance):
    known = {}
    for symbol in (*sorted({*model.params, *rule.params}, key=lambda s: s.serial), *prior.input_symbols):
        known[symbol] = pick(symbol.type, known, chance)
    params = {symbol: number for symbol, number in known.items() if getattr(symbol, "is_param", False)}
    old = [value(leaf, known) for leaf in leaves(prior.inputs)]
    (x1, u1), (x2, u2) = (run(prior, old, params, chance) for _ in range(2))
    if u1 == 0 or u2 == 0:
        return False
    y, v1 = run(model, x1, params, chance)
    try:
        new = run(rule, [*old, *y], params)[0]
        (_, w1), (_, w2) = (run(prior, new, params, at=x) for x in (x1, x2))
    except Undefined:
        return True
    difference = u1 * v1 * w2 - u2 * run(model, x2, params, at=y)[1] * w1
    return difference > 0 or difference < 0


@cache
def table():
    return giry.load(TABLE), RULE.findall(TABLE.read_text(encoding="utf-8"))


def mutant(chance, harmless):
    """The claim that a changed rule is right, and its text."""
    model, rules = table()
    while True:
        _, head, body, check, tail = chance.choice(rules)
        if not (names := re.findall(r"(\w+): (?:Pos|Real|Nat|Bit|Prob)\b(?!\))|(\w+): \w+\) ->", head)):
            continue
        names = [first or last for first, last in names]
        for _ in range(chance.choice([1, 1, 2])):
            if spots := list(re.finditer(rf"(?<![\w.^-])(?:{'|'.join(names)}|[12])(?![\w.(])", body)):
                spot = chance.choice(spots)
                change = chance.choice(HARMLESS if harmless else SUSPECT).format(spot[0], chance.choice(names))
                body = body[: spot.start()] + change + body[spot.end() :]
        text = f"fun mutant{head} = {body}\ncheck mutant: {check}, mutant{tail}"
        try:
            return model.extended(text).checks["mutant"].claim, text
        except GiryError:
            continue


def verdict_on(claim):
    try:
        with time_budget(10):
            return algebra.decide(replace(comparison(claim.equations[-1], claim), claim=None)).verdict
    except (Declined, OutOfTime):
        return "unknown"


def trial(seed):
    """The sort of mutant, the prover's verdict, whether the oracle refutes it, and its text."""
    chance = random.Random(seed)
    harmless = seed % 8 == 0
    claim, text = mutant(chance, harmless)
    return "harmless" if harmless else "suspect", str(verdict_on(claim)), oracle_refutes(claim, chance), text


def is_sound(sort, verdict, refuted):
    return not (verdict == "proved" and refuted) and not (sort == "harmless" and (verdict == "refuted" or refuted))


if __name__ == "__main__":
    tally = Counter()
    for seed in range(int(sys.argv[1])):
        *outcome, text = trial(seed)
        tally[tuple(outcome)] += 1
        if not is_sound(*outcome) or outcome[1] == "unknown":
            print(seed, outcome, text, flush=True)
    for (sort, verdict, refuted), count in sorted(tally.items()):
        print(
            f"{count:6} {sort} mutants are {verdict}, and the oracle {'refutes them' if refuted else 'finds nothing'}"
        )
