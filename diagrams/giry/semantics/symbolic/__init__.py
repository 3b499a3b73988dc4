"""The symbolic engine: exact algebra on densities. docs/proving.md tells how it works."""

from giry.core.errors import GiryError
from giry.semantics.query import Answer, Query
from giry.semantics.symbolic.algebra.ring import new_ring
from giry.semantics.symbolic.closed_forms import Evaluation
from giry.semantics.symbolic.gaussian import evaluate_gaussian
from giry.semantics.symbolic.measure.observing import Pinched


def evaluate(query: Query) -> Answer:
    try:
        with new_ring():
            return evaluate_gaussian(query) or Evaluation(query).answer()
    except Pinched as reason:
        raise GiryError(f"This cannot be evaluated. {reason}") from None
