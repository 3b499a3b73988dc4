"""The exact method: finite programs, in exact arithmetic.

search       over all values of the params
cases        both sides at one choice of params
differences  an entry in which two tables differ, found without listing them
generic      when an identity of rational functions holds for all real params
signs        the signs of polynomials on the params' range
separation   independence that the shape of the factors shows
existence    sufficient statistics and update rules
"""

from giry.check.goals import Comparison, Definedness, Goal
from giry.check.verdicts import Outcome
from giry.core.claims import Conjugate, Sufficient
from giry.semantics.finite.scope import require_finite
from giry.structure.lowering import lower


def decide(goal: Goal) -> Outcome:
    if isinstance(goal, Conjugate | Sufficient):
        require_finite(*map(lower, goal.diagrams()))
    else:
        require_finite(*([goal.left, goal.right] if isinstance(goal, Comparison) else [goal.program]))
    from giry.check.exact import existence, search
    from giry.semantics.finite.numbers import working

    with working():
        return search.decide(goal) if isinstance(goal, Comparison | Definedness) else existence.decide(goal)
