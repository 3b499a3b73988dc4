"""The contraction engine against sums over every assignment."""

import itertools
import math
import random

import numpy as np
import pytest
from flint import fmpq
from scipy.special import logsumexp

from giry.semantics.contraction import floats, sparse
from giry.semantics.contraction.chains import split_chains
from giry.semantics.contraction.plan import NoRoom, Plan
from giry.semantics.contraction.run import Messages, contract


def random_problem(seed, widest=5):
    rng = random.Random(seed)
    sizes = [rng.randint(1, widest) for _ in range(rng.randint(1, 7))]
    scopes = [
        tuple(rng.sample(range(len(sizes)), rng.randint(0, min(4, len(sizes))))) for _ in range(rng.randint(0, 8))
    ]
    scopes += [(v,) for v in range(len(sizes)) if not any(v in scope for scope in scopes)]
    return sizes, scopes, tuple(rng.sample(range(len(sizes)), rng.randint(0, min(3, len(sizes)))))


def log_joint(sizes, scopes, logs):
    grid = np.indices(sizes)
    return sum((table[tuple(grid[v] for v in scope)] for scope, table in zip(scopes, logs)), np.zeros(sizes))


def log_marginal(joint, keep):
    summed = logsumexp(joint, axis=tuple(v for v in range(joint.ndim) if v not in keep))
    return np.transpose(summed, [sorted(keep).index(v) for v in keep])


@pytest.mark.parametrize("spread", [1, 100, 5000])
def test_floats_match_the_full_joint_at_any_spread(spread):
    for seed in range(60):
        sizes, scopes, keep = random_problem(seed, widest=7)
        rng = np.random.default_rng(seed)
        shapes = [[sizes[v] for v in scope] for scope in scopes]
        logs = [np.where(rng.random(shape) < 0.1, -np.inf, spread * rng.normal(size=shape)) for shape in shapes]
        tables, joint = list(map(floats.from_logs, logs)), log_joint(sizes, scopes, logs)
        got = floats.to_logs(contract(Plan(scopes, sizes, keep), floats.FLOATS, tables))
        np.testing.assert_allclose(got, log_marginal(joint, keep), rtol=1e-12, atol=1e-11)
        marginals = Messages(Plan(scopes, sizes), floats.FLOATS, tables).marginals(range(len(sizes)))
        for variable, table in enumerate(marginals):
            np.testing.assert_allclose(floats.to_logs(table), log_marginal(joint, [variable]), rtol=1e-12, atol=1e-11)


def test_exact_numbers_match_enumeration_after_an_update():
    for seed in range(60):
        sizes, scopes, keep = random_problem(seed, widest=3)
        rng = random.Random(seed)

        def table(scope, rng=rng, sizes=sizes):
            keys = itertools.product(*(range(sizes[v]) for v in scope))
            return {key: fmpq(rng.randint(-3, 9), rng.randint(1, 7)) for key in keys if rng.random() < 0.9}

        tables = list(map(table, scopes))
        messages = Messages(Plan(scopes, sizes, keep), sparse.exact(), list(map(sparse.from_rows, tables)))
        tables[0] = table(scopes[0])
        messages.update({0: sparse.from_rows(tables[0])})
        expected = {}
        for point in itertools.product(*map(range, sizes)):
            weight = math.prod(rows.get(tuple(point[v] for v in scope), 0) for scope, rows in zip(scopes, tables))
            key = tuple(point[v] for v in keep)
            expected[key] = expected.get(key, 0) + weight
        assert sparse.to_rows(messages.result) == {key: weight for key, weight in expected.items() if weight}


@pytest.mark.parametrize(("length", "spread", "n"), [(33, 1, 3), (200, 1, 2), (777, 400, 3), (50, 1, 40)])
def test_a_chain_equals_the_forward_recursion(length, spread, n):
    rng = np.random.default_rng(length)
    steps, seen = spread * rng.normal(size=(length, n, n)), spread * rng.normal(size=(length + 1, n))
    scopes = [(i, i + 1) if i % 3 else (i + 1, i) for i in range(length)] + [(i,) for i in range(length + 1)]
    tables = [floats.from_logs(log) for log in (*(m if i % 3 else m.T for i, m in enumerate(steps)), *seen)]
    scopes, tables, chains = split_chains(scopes, tables, [n] * (length + 1), {length})
    assert len(chains) == 1
    plan = Plan(scopes, [n] * (length + 1), (length,))
    forward = seen[0]
    for step, weights in zip(steps, seen[1:]):
        forward = logsumexp(forward[:, None] + step, axis=0) + weights
    got = floats.to_logs(contract(plan, floats.FLOATS, [*tables, *chains[0].products()]))
    np.testing.assert_allclose(got, forward, rtol=1e-12)


def test_a_plan_that_cannot_fit_is_refused_with_its_size():
    plan = Plan(list(itertools.combinations(range(40), 2)), [2] * 40)
    with pytest.raises(NoRoom, match=r"needs tables of [\d,]+ cells"):
        plan.require_room()
