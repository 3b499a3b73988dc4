"""The exact method: what it prints can be read back, and what it proves of signs is true."""

import itertools
import random
from fractions import Fraction

import pytest

import giry
from giry.check.exact.signs import Region
from giry.core.expr import TRUE, Symbol, all_of, le, lt, num, substitute, total
from giry.core.membership import member, substitute_type
from giry.core.types import NON_NEG, POS, PROB, REAL, Interval
from giry.semantics.finite.numbers import Numbers

SOURCE = """type C = {a, "b c", d}
param k : Bit
box step(x: C, n: Counts(1, 2)) -> C * Bit = case x { a: 1/3|a, n[0]> + 2/3|"b c", 0>, _: uniform[C] * Flip(1/7) }
box die(known: 0..2) -> 1..4 = case known { 0: uniform[1..4], 1: 1/2|2> + 1/2|4>, 2: 1/2|1> + 1/2|3> }
fun parity(x: 1..4) -> Bit = (x == 1 or x == 3) != k
"""


def test_states_channels_and_rules_read_back():
    model = giry.parse(SOURCE + "check found: conjugate(die, parity)")
    back = f"""{model.check()[0].outcome.rule}
        box table(x: C, n: Counts(1, 2)) -> C * Bit = {model.eval("step").text}
        check rule: conjugate(die, parity, h)
        check channel: table = step
        check one_row: step(a, [1, 0]) = {model.eval("step(a, [1, 0])").text}"""
    assert [report.verdict for report in giry.parse(SOURCE + back).check()] == ["proved"] * 3


def test_large_claims_are_refuted_by_balls_only_beyond_their_radius():
    source = """box drift(x: 0..89) -> 0..89 = Binomial(89, (x + 1) / 128)
        diagram far = uniform[0..89] ; drift ; drift ; drift |= is(0)
        check hair: far = far * (1 + 1e-17)
        check close: far = far * (1 + 1e-17) within 1e-15
        check wrong: far = far * 1.001"""
    assert [report.verdict for report in giry.parse(source).check()] == ["refuted", "proved", "refuted"]


@pytest.mark.parametrize("seed", range(4))
def test_a_proved_sign_holds_on_a_grid_with_all_corners(seed):
    rng, proved = random.Random(seed), 0
    grid = [num(Fraction(i, 2)) for i in (-4, -1, 0, 1, 2, 6)]
    for _ in range(150):
        x = Symbol("x", rng.choice([PROB, POS, NON_NEG, REAL, Interval(hi=num(1), open_hi=True)]), is_param=True)
        ends = rng.choice([(num(0), num(1)), (num(0), 1 - x), (x, None), (x, num(1))])
        y = Symbol("y", Interval(*ends, open_lo=rng.random() < 0.3), is_param=True)
        y.where = rng.choice([TRUE, TRUE, lt(y, x), le(x + y, 1)])
        parts = [num(1), x, y, 1 - x, 1 - y, x - y]
        polynomial = total(rng.choice([1, 1, 2, -1]) * rng.choice(parts) * rng.choice(parts) for _ in range(2))
        for condition in (le(0, polynomial), lt(0, polynomial)):
            if Region(Numbers([x, y]), {}).holds(condition):
                proved += 1
                for point in (dict(zip((x, y), values)) for values in itertools.product(grid, grid)):
                    inside = [member(point[s], substitute_type(s.type, point)) for s in (x, y)]
                    if all_of([*inside, substitute(y.where, point)]) is TRUE:
                        assert substitute(condition, point) is TRUE, (condition, x.type, y.type, y.where, point)
    assert proved > 20
