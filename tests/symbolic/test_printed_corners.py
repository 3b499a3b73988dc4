"""Printed forms mean what was evaluated, also where a param decides which values there are."""

import pytest

import giry

SOURCE = """
param r : Real
diagram below() { k ~ Binomial(4, 1/3)  observe k <= r  return k }
diagram between() { k ~ Poisson(2)  observe k < 5  observe k > r  return k }
pred damped(k: Nat) = 1 / (k + 1)
state counts : Real = Poisson(2) | damped
diagram walk(sd: Pos) { a ~ Normal(0, sd)  b ~ Normal(a, sd)  c ~ Normal(b, sd)  d ~ Normal(c, sd)  return d }
"""


@pytest.mark.parametrize("name", ["below", "between"])
def test_listed_values_keep_their_conditions(name):
    text = giry.parse(SOURCE).eval(name).text
    (result,) = giry.parse(f"{SOURCE}check same: {name} = ({text})").check()
    assert result.verdict == "proved"


def test_a_mass_function_is_not_printed_as_a_density_on_the_reals():
    assert "Real = density" not in giry.parse(SOURCE).eval("counts").text


@pytest.mark.parametrize("power", [-200, 200])
def test_a_variance_beyond_the_floats(power):
    assert giry.parse(SOURCE).eval(f"walk(1e{power})").text == f"Normal(0, 2e{power})"
