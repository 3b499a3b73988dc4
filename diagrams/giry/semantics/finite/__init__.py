"""The finite engine: Kl(D), by contracting tables.

scope       which programs are finite
numbers     weights: fractions, balls around irrationals, and rational functions of params
tables      tables of weights, and the factors that put them on variables
values      values that depend on variables
tabulation  from a program to its trace, which is factors and the places where it might be undefined
sums        contracting factors, exactly or in floats
answers     the result of an eval
networks    Bayesian networks as arrays, and their posteriors
"""

from giry.core.errors import NotApplicable
from giry.semantics.finite.scope import is_listable, require_finite
from giry.semantics.query import Answer, Query


def evaluate(query: Query) -> Answer:
    require_finite(query.program)
    if query.program.params or not all(map(is_listable, query.program.input_symbols)):
        raise NotApplicable
    from giry.semantics.finite.answers import answer

    return answer(query)
