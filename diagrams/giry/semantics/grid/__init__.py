"""The discretised semantics: integrals and sums on nodes that follow the mass, with an estimate of their error."""

from __future__ import annotations

from giry.core.errors import Declined
from giry.semantics.query import Answer, Query


def evaluate(query: Query) -> Answer:
    if query.dom or query.program.params:
        names = ", ".join(f"`{param.name}`" for param in query.program.params)
        needs = f"a value for {names}; `--set` gives one" if names else "values for the inputs, as in `f(1, 2)`"
        raise Declined(f"A numerical answer needs {needs}.")
    from giry.semantics.grid.answers import answer

    return answer(query)
