"""The prover against oracles that share none of its algebra."""

from collections import Counter

import pytest

import giry
from giry.check import algebra
from giry.check.goals import comparison
from symbolic import mutations, random_models


def test_no_mutant_is_both_proved_and_refuted():
    outcomes = [mutations.trial(seed) for seed in range(200)]
    assert [text for *outcome, text in outcomes if not mutations.is_sound(*outcome)] == []
    tally = Counter((sort, verdict, refuted) for sort, verdict, refuted, _ in outcomes)
    # Neither judge may pass by saying nothing.
    assert tally["harmless", "proved", False] >= 20
    assert tally["suspect", "refuted", True] >= 80


def test_closed_forms_agree_with_simulation():
    outcomes = [random_models.trial(seed) for seed in range(25)]
    assert [text for outcome, text in outcomes if outcome.startswith("wrong")] == []
    assert sum(outcome == "agrees" for outcome, _ in outcomes) >= 8


@pytest.mark.parametrize(
    "claim",
    [
        "Cauchy(0, 1) |= itself = 0",
        # Each conditional mean is 0, but the integral does not converge absolutely.
        "(Gamma(1/2, rate=1/2) ; Normal(0, precision=_)) |= itself = 0",
        "Normal(0, 1) * Cauchy(0, 1) |= itself * itself = 0",
    ],
)
def test_an_expected_value_that_does_not_exist_is_not_proved(claim):
    (report,) = giry.parse(f"pred itself(x: Real) = x\ncheck mean: {claim}").check(method="proof")
    assert report.verdict == "unknown"


@pytest.mark.parametrize(
    "kernel",
    ["exp(-x) / x", "x^(a - 2) * exp(-x)", "1 / (1 + x)^a", "exp(a * x) / (1 + exp(x))", "exp(x) / (gammafn(a) + x^3)"],
)
def test_a_prior_that_is_improper_somewhere_is_refused(kernel):
    with pytest.raises(giry.GiryError, match="infinite"):
        giry.parse(f"box prior(a: Pos) -> Pos = proportional x: {kernel}")


def test_running_out_of_time_is_unknown():
    model = giry.parse("check slow: conjugate(Normal, iid(Normal(_, 1), 300))")
    (report,) = model.check(method="proof", timeout=0.05)
    assert report.verdict == "unknown" and "time" in report.detail


@pytest.mark.parametrize(
    "claim",
    [
        "Flip(p) | is(1) = Flip(p / p)",
        "(p > 0) * ((Flip(p) | is(1)) ; discard) = 1",
        "p / p * (Flip(p) | is(1) |= is(1)) = 1",
    ],
)
def test_params_at_which_an_update_has_mass_zero_do_not_count(claim):
    (equation,) = giry.parse(f"param p : Prob\ncheck same: {claim}").checks["same"].claim.equations
    assert algebra.decide(comparison(equation)).verdict == "proved"
