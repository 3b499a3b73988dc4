"""Claims that something exists, on wholly finite types: a factorisation, or an update rule."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

from flint import fmpq

from giry.check.verdicts import Outcome, Verdict, Witness
from giry.core.claims import Conjugate, Sufficient
from giry.core.errors import NotApplicable, Undefined, ZeroMass
from giry.core.expr import Expr
from giry.core.limits import tick
from giry.core.printing import show, show_ket
from giry.core.program import Kind, Program
from giry.core.values import leaves, substitute_value
from giry.semantics.finite.exactly import exact_rows
from giry.semantics.finite.kets import show_case, show_point, show_state, spelt, tupled
from giry.semantics.finite.numbers import shown
from giry.semantics.finite.scope import assignments, is_listable
from giry.semantics.finite.tables import Key, Rows
from giry.structure.lowering import lower

_Point = Mapping[Expr, Expr]


class _Fails(Exception):
    """Carries a refutation."""


def decide(claim: Conjugate | Sufficient) -> Outcome:
    (joint,) = claim.diagrams()
    program = lower(joint)
    if joint.kind > Kind.CHANNEL or not all(map(is_listable, [*program.params, *program.input_symbols])):
        raise NotApplicable
    try:
        _require_some_mass(program)
        if isinstance(claim, Conjugate):
            return Outcome(
                Verdict.PROVED, "exact", "Every posterior is in the family of priors.", rule=_rule(claim, program)
            )
        for params in assignments(program.params, {}):
            _sufficient(claim, program, params)
    except _Fails as refutation:
        return Outcome(Verdict.REFUTED, "exact", *refutation.args)
    return Outcome(Verdict.PROVED, "exact", "Outcomes with the same statistic have proportional likelihoods.")


def _require_some_mass(program: Program) -> None:
    if program.partial and not any(_tables(program, params) for params in assignments(program.params, {})):
        for point in assignments([*program.params, *program.input_symbols], {}):
            exact_rows(program, point)


def _tables(program: Program, params: _Point) -> list[tuple[_Point, Rows]]:
    tables: list[tuple[_Point, Rows]] = []
    for point in assignments(program.input_symbols, params):
        try:
            tables.append((point, exact_rows(program, point)))
        except Undefined as error:
            raise _Fails(error.message, Witness(_place(program, point))) from None
        except ZeroMass:
            continue  # Such inputs and params do not count.
    return tables


def _up_to_scale(rows: Rows) -> Hashable:
    total = sum(rows.values())
    return frozenset((key, weight / total) for key, weight in rows.items())


def _sufficient(claim: Sufficient, program: Program, params: _Point) -> None:
    width, tables = len(claim.d.cod), _tables(program, params)
    likelihoods: dict[Key, dict[int, fmpq]] = {}
    for i, (_, rows) in enumerate(tables):
        for key, weight in rows.items():
            likelihoods.setdefault(key, {})[i] = weight
    if len({key[:width] for key in likelihoods}) < len(likelihoods):
        raise NotApplicable
    first: dict[Key, Key] = {}
    for key, own in likelihoods.items():
        tick()
        other = likelihoods[model := first.setdefault(key[width:], key)]
        i = next(iter(other))
        for j in own | other:
            (a, b), (c, d) = ([column.get(k, fmpq(0)) for column in (other, own)] for k in (i, j))
            if a * d != b * c:
                places = [spelt(_place(program, tables[k][0])) for k in (i, j)]
                at = (
                    f"{show_ket(model[:width])} and {show_ket(key[:width])} have the probabilities {shown(a)} and "
                    f"{shown(b)} with {places[0]}, but {shown(c)} and {shown(d)} with {places[1]}"
                )
                raise _Fails(
                    "Two outcomes have the same statistic, but their likelihoods are not proportional.", Witness(at=at)
                )


def _updates(claim: Conjugate, program: Program, params: _Point) -> Iterator[tuple[Key, Key]]:
    """Each prior's inputs with a possible observation, and the inputs of the prior that is its posterior."""
    width = len(claim.c.cod)
    members: dict[Hashable, Key] = {}
    updates: list[tuple[_Point, Key, Key, Rows]] = []
    for point, rows in _tables(program, params):
        wires = tuple(substitute_value(wire, point) for wire in program.inputs)
        prior: Rows = {}
        posteriors: dict[Key, Rows] = {}
        for key, weight in rows.items():
            prior[key[:width]] = prior.get(key[:width], 0) + weight
            posteriors.setdefault(key[width:], {})[key[:width]] = weight
        members.setdefault(_up_to_scale(prior), wires)
        updates += [(point, wires, seen, posterior) for seen, posterior in posteriors.items()]
    for point, wires, seen, posterior in updates:
        if (member := members.get(_up_to_scale(posterior))) is None:
            total = sum(posterior.values())
            rows = {tuple(leaves(key)): weight / total for key, weight in posterior.items()}
            state = show_state(rows, program.outputs[:width], claim.c.cod)
            witness = Witness(_place(program, point), f"seeing {show_ket(seen)} gives {state}")
            raise _Fails("A posterior is not in the family of priors.", witness)
        yield (*wires, *seen), member


def _rule(claim: Conjugate, program: Program) -> str | None:
    """The update rule as source. It may read the params."""
    rows: dict[Key, str | None] = {
        (*params.values(), *key): tupled([show(value) for value in member])
        for params in assignments(program.params, {})
        for key, member in _updates(claim, program, params)
    }
    if not claim.c.dom:
        return None
    params = [param.name for param in program.params]
    before, seen = _names("p", len(claim.c.dom), params), _names("y", len(claim.d.cod), params)
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(before + seen, claim.c.dom + claim.d.cod))
    table = show_case(params + before + seen, rows, otherwise=tupled(before))
    return f"fun h({arguments}) -> {' * '.join(map(str, claim.c.dom))} = {table}"


def _names(stem: str, count: int, taken: Sequence[str]) -> list[str]:
    while any(name.startswith(stem) for name in taken):
        stem += "_"
    return [stem] if count == 1 else [f"{stem}{i + 1}" for i in range(count)]


def _place(program: Program, point: _Point) -> dict[str, str]:
    return show_point(program.params, program.inputs, point)
