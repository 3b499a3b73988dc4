"""Random finite programs against an interpreter that runs every path."""

import math
from fractions import Fraction

import pytest

import giry
from finite.random_programs import NoMass, Undefined, kets, random_block
from giry.check.exact import differences
from giry.core.errors import GiryError
from giry.semantics.finite import sums, tabulation, values


@pytest.fixture(params=["listed", "wide"])
def route(request, monkeypatch):
    """`wide` sends small programs along the routes that are meant for large ones."""
    if request.param == "wide":
        monkeypatch.setattr(tabulation, "has_wide_arms", lambda _: True)
        monkeypatch.setattr(differences, "_MOST_LISTED", 0)
        monkeypatch.setattr(differences, "_SAMPLES", 0)
        monkeypatch.setattr(differences, "_OPEN_AT_ONCE", 2)
        monkeypatch.setattr(values, "_FEW_ROWS", 0)
        monkeypatch.setattr(sums, "_FEW_FACTORS", 0)
    return request.param


def assert_agrees(seed):
    source, meaning = random_block(seed)
    model, tables = giry.parse(source), {}
    for x in range(3):
        try:
            tables[x] = table = meaning(x)
        except (Undefined, NoMass):
            table = None
        if not table:
            with pytest.raises(GiryError, match=r"undefined|probability|must lie"):
                model.eval(f"block({x})")
            continue
        result, total = model.eval(f"block({x})"), sum(table.values())
        assert result.method == "finite"
        assert result.log_mass == pytest.approx(math.log(total), abs=1e-12)
        for i in range(len(next(iter(table)))):
            assert result.mean(i) == pytest.approx(
                float(sum(key[i] * p for key, p in table.items()) / total), abs=1e-12
            )
    if len(tables) == 3 and all(tables.values()):
        key = next(reversed(tables[2]))
        wrong = {**tables, 2: {**tables[2], key: tables[2][key] + Fraction(1, 10**30)}}
        claims = ""
        for name, rows in (("right", tables), ("wrong", wrong)):
            cases = ", ".join(f"{x}: {kets(table)}" for x, table in rows.items())
            claims += f"diagram {name}(x: 0..2) = case x {{ {cases} }}\ncheck {name}: block = {name}\n"
        right, refuted = giry.parse(source + claims).check()
        assert (right.verdict, refuted.verdict, refuted.method) == ("proved", "refuted", "exact")
        assert refuted.witness.inputs == {"x": "2"}
        assert Fraction(refuted.witness.left) == pytest.approx(tables[2][key], rel=1e-11)


@pytest.mark.parametrize("batch", range(4))
def test_random_blocks_have_the_tables_of_their_paths(route, batch):
    for seed in range(15 * batch, 15 * batch + 15):
        assert_agrees(seed + 1000 * (route == "wide"))


def test_a_long_hidden_markov_model_is_tabulated_once_and_matches_the_forward_recursion(monkeypatch):
    seen = [i * i % 7 % 2 for i in range(1500)]
    model = giry.parse(f"""diagram chain() {{
          x ~ Flip(1/2)
          for y in {seen} {{ x ~ Flip((1 + 7 * x) / 10) observe y ~ Flip((1 + 2 * x) / 5) }}
          return x
        }}
        eval last: chain""")
    belief, log_mass = 0.5, 0.0
    for y in seen:
        on = 0.1 + 0.7 * belief
        weights = (1 - on) * (0.2 if y else 0.8), on * (0.6 if y else 0.4)
        belief, log_mass = weights[1] / sum(weights), log_mass + math.log(sum(weights))
    first = model.eval("last")
    monkeypatch.delattr(tabulation.Tabulator, "trace")
    for result in (first, model.eval("last")):
        assert (result.mean(), result.log_mass) == pytest.approx((belief, log_mass), rel=1e-12)
