"""The grid engine."""

from giry.core.errors import NotApplicable
from giry.semantics.query import Answer, Query


def evaluate(query: Query) -> Answer:
    raise NotApplicable
