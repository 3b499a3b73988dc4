"""Finding the update rule of a conjugate prior."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from giry.core.builder import Builder
from giry.core.errors import Declined, GiryError
from giry.core.expr import Expr, absolute, all_of, apply, eq, if_else
from giry.core.printing import show
from giry.core.program import Program
from giry.core.values import Value, leaves, substitute_value
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import substitute
from giry.semantics.symbolic.algebra.ring import Atom, Rat, rat
from giry.semantics.symbolic.algebra.signs import NEG, POS, Constraint
from giry.semantics.symbolic.algebra.writing import Writer, shown
from giry.semantics.symbolic.matching import Hopeful, Matcher, active
from giry.semantics.symbolic.measure.densities import Chart, names_of
from giry.semantics.symbolic.measure.elimination import projected, whole_range
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run
from giry.structure.simplify import simplify

_MOST_BRANCHES = 64


class _Branch(NamedTuple):
    facts: Facts
    values: tuple[Rat, ...]


def find_rule(joint: Program, prior: Program, observation: Sequence[Value], linear: bool = False) -> list[Value]:
    """The prior's inputs after an observation, in terms of the joint's inputs and of that observation.

    The joint gives the prior's outputs and then the observation. The two programs have inputs of their own.
    Special values of real parameters are not looked at: the proof that follows covers them.
    """
    run, chart = Run(opaque=True), Chart([re.sub(r"^y\b", "x", name) for name in names_of(prior)])
    observed = observing(joint, observation)
    with_params = run.declare(joint.params)
    cases = run.declare(leaves(tuple(observation)), run.declare(joint.input_symbols, with_params), dense=True)
    names: dict[Atom, Expr] = {term.factor.atoms[0]: symbol for symbol, term in run.given.items()}
    targets = _generic_pieces(observed, run, cases, chart)
    templates = _generic_pieces(prior, run, run.declare(prior.input_symbols, with_params), chart)
    xs = list(dict.fromkeys(x for piece in templates for x in piece.variables))
    if not xs:
        raise Declined("The algebra finds an update rule only for a prior with a density.")
    options = projected(templates[0].facts, xs)[0].cases(partial(active, templates, xs))
    templates = next((parts for facts, parts in options if run.is_generic(facts)), templates)
    old = {run.given[q].factor.atoms[0]: run.given[p].factor for q, p in zip(prior.input_symbols, joint.input_symbols)}

    solve = partial(_solve, targets, templates, xs, old, linear)
    branches: dict[frozenset[Constraint], _Branch] = {}
    regions = {frozenset(part.constraints): part for piece in targets for part in projected(piece.facts, xs)}
    for region in regions.values():
        for facts, values in region.cases(lambda case: solve(case) if run.is_generic(case) else None):
            if values is not None:
                branches.setdefault(frozenset(facts.constraints), _Branch(facts, values))
            if len(branches) > _MOST_BRANCHES:
                raise Declined("No update rule is found with few enough cases.")
    if not branches:
        raise Declined("No update rule is found: no observation has positive probability.")
    written = [_piecewise(list(branches.values()), i, names) for i in range(len(old))]
    return [substitute_value(value, dict(zip(prior.input_symbols, written))) for value in prior.inputs]


def observing(joint: Program, observation: Sequence[Value]) -> Program:
    builder, width = Builder(), len(joint.outputs) - len(observation)
    outputs = builder.inline(joint, joint.inputs)
    for output, at in zip(leaves(outputs[width:]), leaves(tuple(observation))):
        builder.pin(output, at)
    try:
        return simplify(builder.finish((*joint.inputs, *observation), outputs[:width]))
    except GiryError:
        raise Declined("The observation has both atoms and a density, so it has no likelihood to match.") from None


def _generic_pieces(program: Program, run: Run, cases: Sequence[Facts], chart: Chart) -> list[Piece]:
    pieces = flat(run.pieces(program, facts) for facts in cases)
    return chart.express([piece for piece in pieces if run.is_generic(piece.facts)], opaque=True)


def _solve(
    targets: Sequence[Piece],
    templates: Sequence[Piece],
    xs: Sequence[Atom],
    old: dict[Atom, Rat],
    linear: bool,
    facts: Facts,
) -> tuple[Rat, ...] | None:
    if not (parts := active(targets, xs, facts)):
        return None
    if len(parts) != len(templates):
        raise Declined(f"No update rule is found: the posterior has {len(parts)} parts, the prior {len(templates)}.")
    matcher = Matcher(parts, templates, xs, list(old), linear)
    for found in matcher.search(facts):
        kept = {q: facts.reduce(value) for q, value in old.items() if q not in found}
        return tuple(substitute(found.get(q, q.rat), kept, Hopeful(facts.region, facts.solved)) for q in old)
    if matcher.misfit:
        term = shown(matcher.misfit, parts[0].facts)
        raise Declined(
            f"No update rule is found: the term `{term}` of the posterior's log-density does not fit the prior."
        )
    raise Declined("No update rule is found: no parameters of the prior give the posterior's density.")


def _written(value: Rat, writer: Writer) -> Expr:
    """Gamma functions and powers of a bit give way to its two cases."""
    for y in value.variables:
        if whole_range(writer.facts, y) == (0, 1) and any(each.has(y) for each in value.atoms if each is not y):
            with suppress(Declined, Split):
                zero, one = (writer.value(substitute(value, {y: rat(bit)}, writer.facts)) for bit in (0, 1))
                return if_else(eq(writer.atom(y), 1), one, zero)
    return writer.value(value)


def _piecewise(branches: Sequence[_Branch], index: int, names: dict[Atom, Expr]) -> Expr:
    """One formula if some branch's serves them all, and otherwise a chain of conditions."""

    def serves(value: Rat, branch: _Branch) -> bool:
        try:
            return branch.facts.reduce(value) == branch.values[index]
        except (Declined, Split):
            return False

    options = list(dict.fromkeys(branch.values[index] for branch in branches))
    default = max(options, key=lambda value: sum(serves(value, branch) for branch in branches))
    home = next(branch for branch in branches if branch.values[index] == default)
    result = _written(default, Writer(home.facts, names))
    others = [branch for branch in branches if not serves(default, branch)]
    for side, op in ((NEG, "max"), (POS, "min")) if len(options) == 2 and others else ():
        (other,) = (value for value in options if value != default)
        if not any(b.facts.signs((default - other) * (1 if serves(default, b) else -1)) & side for b in branches):
            writer = Writer(home.facts, names)
            middle, gap = writer.value((default + other) / 2), absolute(writer.value((default - other) / 2))
            extreme = apply(op, *map(writer.value, sorted(options, key=lambda value: value.mask)))
            return min(extreme, middle + gap if op == "max" else middle - gap, key=lambda expr: len(show(expr)))
    for branch in reversed(others):
        writer = Writer(branch.facts, names)
        own = [c for c in branch.facts.constraints if any(b.facts.signs(c.value) & ~c.signs for b in branches)]
        result = if_else(all_of(map(writer.condition, own)), writer.value(branch.values[index]), result)
    return result
