"""Independence that follows from the shape of the factors, whatever their entries."""

from __future__ import annotations

from giry.core.claims import Independent
from giry.core.combinators import marginal
from giry.core.expr import subterms
from giry.core.values import leaves
from giry.semantics.finite.inputs import Inputs
from giry.semantics.finite.scope import is_listable
from giry.semantics.finite.sums import possible
from giry.semantics.finite.tables import relevant
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.values import scope_of
from giry.structure.lowering import lower


def is_separated(claim: Independent) -> bool:
    """Whether the state is defined at every input, and each path between two groups passes something known."""
    parts = [claim.given, *claim.groups]
    program = lower(marginal(claim.w, [i for part in parts for i in part]))
    if program.signed or program.params or not all(map(is_listable, program.input_symbols)):
        return False
    tabulator = Tabulator(rounding=True)
    variables, inputs = tabulator.variables, Inputs(tabulator, program.inputs)
    trace = tabulator.trace(program, inputs.values, inputs.factors)
    if variables.cells(inputs.scope) > 1000 or next(inputs.failures(trace), None):
        return False
    if len(possible(variables, trace.factors, inputs.scope)) < variables.cells(inputs.scope):
        return False
    # Floats tell exactly which entries are 0, unless a mass that was only estimated has been compared with something.
    if variables.estimated and any(node.op == "mass" for inner in program.walk() for node in subterms(*inner.exprs())):
        return False
    shapes, outputs = iter(program.outputs), iter(trace.outputs)
    given, *groups = ([next(outputs) for _ in part for _ in leaves(next(shapes))] for part in parts)
    known = set(inputs.scope)
    for value in given:
        own = variables.variable_of(value)
        known.add(variables.variable_for(value, trace.factors) if own is None else own)
    factors = relevant(trace.factors, {*known, *(variable for group in groups for variable in scope_of(group))})
    known.update(factor.scope[0] for factor in factors if len(factor.scope) == factor.table.size == 1)
    linked: dict[int, list[int]] = {}
    for factor in factors:
        for variable in factor.scope:
            linked.setdefault(variable, []).extend(factor.scope)
    owners: dict[int, int] = {}
    for number, group in enumerate(groups):
        pending = list(scope_of(group))
        while pending:
            if (variable := pending.pop()) not in known and owners.get(variable) != number:
                if owners.setdefault(variable, number) != number:
                    return False
                pending += linked[variable]
    return True
