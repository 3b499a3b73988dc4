"""The symbolic method: proofs by exact algebra, and refutations by ball arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from giry.check import algebra_witnesses as witnesses
from giry.check.algebra_rules import Rule, candidate_rule
from giry.check.goals import Comparison, Definedness, Goal, comparison
from giry.check.verdicts import Outcome, Verdict
from giry.core.claims import Conjugate, Sufficient
from giry.core.errors import Declined, NotApplicable, ZeroMass
from giry.core.limits import OutOfTime, seconds_left, time_budget
from giry.core.program import Kind, Program, Sum
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.points import points
from giry.semantics.symbolic.algebra.ring import new_ring, rat
from giry.semantics.symbolic.comparing import Comparer, OneSided, before_shared_functions
from giry.semantics.symbolic.gaussian import condensed
from giry.semantics.symbolic.measure.observing import Pinched
from giry.semantics.symbolic.measure.running import Run
from giry.semantics.symbolic.sides import (
    Failure,
    Side,
    find_failure,
    hidden_gaps,
    require_no_doubt,
    require_some_mass,
    side_of,
    symbols_of,
    variables_of,
)
from giry.semantics.symbolic.sufficiency import Sufficiency
from giry.structure.lowering import fresh_inputs, lower

METHOD = "symbolic"
_SAMPLES = 4


def decide(goal: Goal) -> Outcome:
    match goal:
        case Comparison(claim=Conjugate(h=h) as claim) if h and goal.cod == claim.equations[-1].cod:
            return _with_right_rule(_compare(goal), claim)
        case Comparison():
            return _compare(goal)
        case Definedness(program):
            return _check_definedness(program)
        case Sufficient():
            return _check_sufficiency(goal)
    rule = proved_rule(goal)
    return Outcome(Verdict.PROVED, METHOD, "This update rule is proved for all parameters.", rule=rule.source("h"))


def proved_rule(claim: Conjugate) -> Rule:
    """An update rule for the pair, found by matching densities and then proved like any other."""
    rule = candidate_rule(claim.c, claim.d, claim.h)
    with_rule = Conjugate(c=claim.c, d=claim.d, h=rule.diagram())
    outcome = _compare(comparison(with_rule.equations[-1], with_rule))
    if outcome.verdict != Verdict.PROVED:
        raise Declined(f"The only rule that fits the densities fails: {rule.source('h')}. {outcome.detail}")
    return rule


def _with_right_rule(outcome: Outcome, claim: Conjugate) -> Outcome:
    if outcome.verdict == Verdict.REFUTED:
        with suppress(Declined, OutOfTime, ZeroMass), time_budget(min(seconds_left() / 2, 2.0)):
            rule = proved_rule(claim).source("h")
            return replace(outcome, detail=f"{outcome.detail} The rule below is proved.", rule=rule)
    return outcome


def _compare(goal: Comparison) -> Outcome:
    if goal.left.abstract or goal.right.abstract:
        raise NotApplicable
    goal = replace(goal, left=condensed(goal.left), right=condensed(goal.right))
    try:
        with time_budget(seconds_left() * 0.7):
            return _compare_everywhere(goal)
    except (OneSided, Pinched) as reason:
        return Outcome(Verdict.UNKNOWN, METHOD, str(reason))
    except (Declined, OutOfTime):
        if outcome := _prove_before_shared_functions(goal) or _refute_at_numbers(goal):
            return outcome
        raise


def _compare_everywhere(goal: Comparison) -> Outcome:
    if any(isinstance(s, Sum) and not s.chosen for side in (goal.left, goal.right) for s in side.statements):
        # Each weight of a mixture that may be 0 would double the cases.
        with suppress(Declined, ZeroMass), new_ring():
            run = Run(lazy=True)
            return _compare_in(goal, run, run.declare(symbols_of(goal.left, goal.right)))
    with new_ring():
        run = Run(opaque=True)
        return _compare_in(goal, run, run.declare(symbols_of(goal.left, goal.right)))


def _prove_before_shared_functions(goal: Comparison) -> Outcome | None:
    """Equal measures stay equal under one function, even if it has no inverse. The converse fails."""
    if goal.within is None and (sides := before_shared_functions(goal.left, goal.right)):
        with suppress(Declined, OutOfTime), time_budget(seconds_left() / 2):
            outcome = _compare_everywhere(Comparison(*sides, ()))
            return outcome if outcome.verdict == Verdict.PROVED else None
    return None


def _compare_in(goal: Comparison, run: Run, cases: Sequence[Facts]) -> Outcome:
    comparer = Comparer(run, cases, None if goal.within is None else rat(goal.within))
    found = comparer.compare(goal.left, goal.right)
    if isinstance(found, Failure):
        return _undefined(found, run)
    if found:
        return Outcome(Verdict.REFUTED, METHOD, "The two sides differ.", witnesses.of_difference(found, run, goal))
    detail = "The two sides have the same normal form" if goal.within is None else "The two sides are close enough"
    detail += ", for all inputs and params" if run.given else ""
    if any(side.gaps for side in comparer.sides):
        detail += " at which no update has mass 0"
    return Outcome(Verdict.PROVED, METHOD, detail + ".")


def _refute_at_numbers(goal: Comparison) -> Outcome | None:
    """Numbers in place of the params make the algebra easier, but can only refute."""
    symbols = symbols_of(goal.left, goal.right)
    for sample in range(_SAMPLES if symbols else 0):
        with suppress(Declined, ZeroMass), new_ring():
            run = Run(opaque=True)
            cases = run.declare(symbols)
            for point in (
                islice(points(cases[sample % len(cases)], variables_of(run)), sample, sample + 1) if cases else ()
            ):
                fixed = Facts(solved={x: rat(value) for x, value in point.items()})
                if (outcome := _compare_in(goal, run, [fixed])).verdict == Verdict.REFUTED:
                    return outcome
    return None


def _undefined(failure: Failure, run: Run) -> Outcome:
    return Outcome(Verdict.REFUTED, METHOD, failure.stop.fault.message, witnesses.of_failure(failure, run))


def _check_definedness(program: Program) -> Outcome:
    with new_ring():
        run = Run(opaque=True)
        cases, declined = run.declare(symbols_of(program)), None
        try:
            for facts in cases:
                run.explore(replace(program, outputs=()), facts)
        except Declined as reason:
            declined = reason
        sides = [Side(run, [], hidden_gaps(program, run, cases))] if run.failures and run.given else []
        if failure := find_failure(run, sides):
            return _undefined(failure, run)
        if declined:
            raise declined
        require_no_doubt(run, sides)
    return Outcome(Verdict.PROVED, METHOD, "Every value is defined and lies in its type.")


def _check_sufficiency(claim: Sufficient) -> Outcome:
    if claim.t.kind != Kind.FUNCTION or claim.d.kind > Kind.CHANNEL:
        raise Declined("The algebra decides `sufficient` only for a function of a channel's outputs.")
    if (defined := _check_definedness(lower(claim.diagrams()[0]))).verdict != Verdict.PROVED:
        return defined
    names = ["x"] if len(claim.d.dom) == 1 else [f"x{i + 1}" for i in range(len(claim.d.dom))]
    models = [lower(claim.d, fresh_inputs(claim.d.dom, [name + mark for name in names])) for mark in ("", "'")]
    statistic = lower(claim.t)
    with new_ring():
        run = Run()
        cases = run.declare([*statistic.params, *symbols_of(*models)])
        if models[0].partial:
            require_some_mass(side_of(models[0], run.apart(), cases), cases)
        if loss := Sufficiency(run, models, statistic, cases).find_loss():
            detail = "Two observations with the same statistic have likelihoods that are not proportional."
            return Outcome(Verdict.REFUTED, METHOD, detail, witnesses.of_loss(loss, run, models[0]))
    return Outcome(Verdict.PROVED, METHOD, "Observations with the same statistic have proportional likelihoods.")
