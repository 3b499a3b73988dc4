"""Proofs as objects, and what a report says."""

from dataclasses import replace

import pytest

import giry
from giry.check.abstract import QUICK, Prover
from giry.structure.proofs import InvalidProof, Proof, replay

CHAIN = """
type X
box t : X -> X
box m : X -> X
state w : X
assume stationary: w ; t = w
assume unrelated: m ; m = m
"""


def last(text, **options):
    return giry.parse(text).check(**options)[-1]


def prover_for(claim):
    *facts, check = giry.parse(f"{CHAIN}check c: {claim}").module.assertions.values()
    return Prover(check.claim.equations[0], facts)


def test_the_replay_rejects_a_proof_that_is_tampered_with():
    prover = prover_for("w ; t ; m = w ; m")
    goal, proof = prover.goal, prover.theory.proof(QUICK)
    assert replay(goal, proof) == [goal.left, goal.right]
    (step,) = proof.from_left
    context = step.context
    forgeries = [
        Proof(),
        Proof([step._replace(forward=False)]),
        Proof([step._replace(rule=prover.theory.rules[1], context=context._replace(inputs=context.results))]),
        Proof([step._replace(context=context._replace(outputs=context.results))]),
        Proof([], [step._replace(forward=False, rule=replace(step.rule, reversible=False))]),
    ]
    for forgery in forgeries:
        with pytest.raises(InvalidProof):
            replay(goal, forgery)


def test_a_proof_lists_the_assumptions_behind_its_lemmas_and_no_others():
    report = last(CHAIN + "check lemma: w ; t ; t = w\ncheck c: w ; repeat(t, 4) ; m = w ; m by lemma")
    assert report.outcome.uses == ("stationary",)
    assert report.outcome.derivation.rules == ("lemma", "lemma")
    assert len(report.outcome.derivation.diagrams) == 3


def test_by_limits_the_proof_but_not_the_models():
    report = last(CHAIN + "check c: w ; t = w by unrelated", timeout=2)
    assert report.verdict == "tested"
    assert "by stationary" in report.detail


def test_a_chain_points_at_the_step_that_fails():
    report = last(CHAIN + "check c: w ; t ; m = w ; m by stationary # by hand\n = w by stationary, unrelated")
    assert [step.verdict for step in report.outcome.steps] == ["proved", "refuted"]
    assert report.detail.startswith("Step 2 of 2")
    assert [again.verdict for again in giry.parse(report.witness.source).check()] == ["proved", "proved", "refuted"]


def test_a_counter_model_brings_its_params_labels_and_definitions():
    text = """
    type Sky = {x, rain}
    type Unused
    let n = 1
    param p : Prob
    box f : Sky * Real -> Sky
    box noisy(s: Sky) -> Sky = p * f(s, n) + (1 - p) * |x>
    check c: noisy = f(_, 2)
    """
    (report,) = giry.parse(text, n=3).check()
    source = report.witness.source
    assert "let n = 3" in source and "let p =" in source and "Unused" not in source
    (again,) = giry.parse(source).check()
    assert (again.verdict, again.witness.left, again.witness.right) == (
        "refuted",
        report.witness.left,
        report.witness.right,
    )


def test_a_lemma_about_an_update_is_not_used_where_that_update_may_be_undefined():
    text = """
    type X
    state w : X
    state a : X
    state b : X
    pred r : X
    assume scaled: (w ; <id, r>) * a = (w ; <id, r>) * b
    check lemma: (w | r) * a = (w | r) * b
    check hidden: ((w | r) ; discard) * a = b
    check c: a = b
    """
    assert [report.verdict for report in giry.parse(text).check()] == ["proved", "proved", "refuted"]


def test_an_assumption_applies_only_to_wires_of_its_own_types():
    text = """
    type X
    box f : 0..2 -> X
    box g : 0..2 -> X
    assume on_bits: id[Bit] ; f = id[Bit] ; g
    check bit: Flip(1/3) ; f = Flip(1/3) ; g
    check wider: uniform[0..2] ; f = uniform[0..2] ; g
    """
    assert [report.verdict for report in giry.parse(text).check()] == ["proved", "refuted"]


@pytest.mark.parametrize(
    "assumptions",
    [
        "assume a: w = Flip(1/2)\nassume b: w = Flip(1/3)",
        "assume a: w = Flip(1/2)\nassume b: deterministic(w)",
        "assume a: (w |= r) = 1/2\nassume b: (w |= r) = 1/3",
        "assume a: r = discard[Bit]\nassume b: (w |= r) = 1/3",
        "assume b: p = Flip(1/2)",
        "assume a: (w |= r) = 1/3\nassume b: (w |= 1 - r) = 1/3",
        "assume b: w = 1/2 * p",
    ],
)
def test_contradictory_assumptions_are_an_error(assumptions):
    with pytest.raises(giry.GiryError, match="`b` contradicts"):
        giry.parse(f"state w : Bit\nfun p : I -> Bit\npred r : Bit\n{assumptions}")


def test_assumptions_that_fix_a_param_do_not_contradict():
    text = "param p : Prob\nstate w : Bit\nassume a: w = Flip(p)\nassume b: w = Flip(1/2)\ncheck c: w = |1>"
    assert "let p = 1/2" in last(text).witness.source
