"""Deciding a goal for all params: finite ones by trying every value, and real ones as indeterminates.

A refutation always comes from a case in which every param has a value.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from random import Random

from giry.check.exact.cases import Case, Finding, Found, decide_at
from giry.check.exact.separation import is_separated
from giry.check.goals import Comparison, Definedness
from giry.check.verdicts import Outcome, Verdict
from giry.core.claims import Independent
from giry.core.errors import NotApplicable
from giry.core.expr import TRUE, Expr, Num, Symbol, all_of, num, substitute
from giry.core.limits import tick
from giry.core.membership import count_values, member, substitute_type
from giry.core.types import Interval
from giry.semantics.finite.inputs import error_for
from giry.semantics.finite.scope import NotTabular, assignments, is_listable

_Point = Mapping[Expr, Expr]
_PROBES = 24
_FEW_INPUTS = 32
_SHARES = [Fraction(*ratio) for ratio in ((1, 3), (1, 4), (3, 5), (1, 2), (2, 7), (5, 6), (1, 10), (7, 11), (12, 13))]


def decide(goal: Comparison | Definedness) -> Outcome:
    first = goal.left if isinstance(goal, Comparison) else goal.program
    params = goal.params if isinstance(goal, Comparison) else first.params
    if isinstance(goal, Comparison) and isinstance(goal.claim, Independent) and not params and is_separated(goal.claim):
        return Outcome(Verdict.PROVED, "exact", "The joint is a product of tables, and none links these outputs.")
    # Inputs are variables of the contraction, except beside real params, where each may have its own conditions.
    apart = not all(map(is_listable, first.input_symbols))
    if not apart and not all(map(is_listable, params)):
        apart = math.prod(count_values(x.type) or 2 for x in first.input_symbols) <= _FEW_INPUTS
    symbols = [*params, *(first.input_symbols if apart else ())]
    reals = [symbol for symbol in symbols if not is_listable(symbol)]
    if not all(isinstance(symbol.type, Interval) for symbol in reals):
        raise NotApplicable
    findings: dict[Found, Finding] = {}
    unclear = False
    for point in assignments([symbol for symbol in symbols if is_listable(symbol)], {}, lenient=bool(reals)):
        try:
            finding = _for_all(goal, point, symbols, reals) if reals else decide_at(goal, point)
        except NotTabular:
            unclear = True
            continue
        if finding.found == Found.FAILS:
            return Outcome(
                Verdict.REFUTED, "exact", finding.failure.fault.message if finding.failure else "", finding.witness
            )
        findings.setdefault(finding.found, finding)
    if unclear:
        raise NotApplicable
    return _outcome(findings)


def _outcome(findings: Mapping[Found, Finding]) -> Outcome:
    if one_sided := findings.get(Found.ONE_SIDE_UNDEFINED):
        detail = (
            "The sides agree wherever both are defined, but only one is defined at an observation of probability 0. "
            "Claim that they are equal `almost surely`."
        )
        return Outcome(Verdict.UNKNOWN, "exact", detail, one_sided.witness)
    if findings.keys() == {Found.NEVER_DEFINED} and (failure := findings[Found.NEVER_DEFINED].failure):
        raise error_for(failure)
    condition = "This holds wherever what is conditioned on has a probability above 0."
    return Outcome(Verdict.PROVED, "exact", condition if findings.keys() - {Found.HOLDS} else "")


def _for_all(
    goal: Comparison | Definedness, point: _Point, symbols: Sequence[Symbol], reals: Sequence[Symbol]
) -> Finding:
    """One ordinary point goes first, since most false claims fail there and polynomials can be costly."""
    one_sided = None
    for count, probe in enumerate(itertools.chain(_probes(point, symbols, reals), [None])):
        if probe is not None:
            with suppress(NotTabular):
                if (finding := decide_at(goal, probe)).found == Found.FAILS:
                    return finding
                one_sided = one_sided or (finding if finding.found == Found.ONE_SIDE_UNDEFINED else None)
        if count == 0:
            with suppress(NotTabular):
                if (finding := Case(goal, point, reals).decide()).found not in (Found.FAILS, Found.ONE_SIDE_UNDEFINED):
                    return finding
    if one_sided and Case(goal, point, reals).agrees_where_defined():
        return one_sided
    raise NotTabular


def _probes(point: _Point, symbols: Sequence[Symbol], reals: Sequence[Symbol]) -> Iterator[_Point]:
    """Values for the real symbols, with their types' ends among them after the first."""
    random, seen = Random(0), set()
    where = all_of(dict.fromkeys(symbol.where for symbol in symbols))
    for attempt in range(20 * _PROBES):
        tick()
        probe = dict(point)
        for i, symbol in enumerate(reals):
            share = _SHARES[i % len(_SHARES)] if attempt == 0 else random.choice(_SHARES)
            if attempt % 3 and random.random() < 1 / (attempt % 3):
                share = Fraction(random.getrandbits(1))
            probe[symbol] = _inside(symbol, probe, share, random if attempt else None)
        key = tuple(probe.values())
        typed = all(member(probe[x], substitute_type(x.type, probe)) is TRUE for x in reals)
        if key not in seen and typed and substitute(where, probe) is TRUE:
            seen.add(key)
            yield probe
            if len(seen) == _PROBES:
                return


def _inside(symbol: Symbol, point: _Point, share: Fraction, random: Random | None) -> Expr:
    """The value so far along the symbol's range, or along a stretch of it if it has no end."""
    type = substitute_type(symbol.type, point)
    assert isinstance(type, Interval)
    lo, hi = (end.value if isinstance(end, Num) else None for end in (type.lo, type.hi))
    reach = random.choice([1, 3, 12]) if random else 6
    if lo is None:
        value = (2 * share - 1) * reach if hi is None else hi - share * reach
    else:
        value = lo + share * (reach if hi is None else hi - lo)
    return num(math.ceil(value) if type.integer else value)
