"""Evaluating a diagram with the most exact engine that can."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module

from giry.core.attempts import first_answer
from giry.core.diagram import Diagram
from giry.core.errors import Declined, GiryError
from giry.core.limits import bulk_allocation
from giry.core.program import Kind
from giry.core.types import ANY
from giry.semantics.query import DEFAULT_TOLERANCE, Answer, Query
from giry.structure.lowering import lower

# Each engine, with its share of the time that is left. They are imported on use, since some need numpy.
_ENGINES = {"auto": {"finite": 0.9, "symbolic": 0.3, "grid": 1.0}, "grid": {"finite": 0.5, "grid": 1.0}}


def compile_query(diagram: Diagram, tolerance: float = DEFAULT_TOLERANCE) -> Query:
    if diagram.abstract:
        raise GiryError(
            f"This cannot be evaluated, because `{diagram.abstract.name}` is abstract: it has no definition."
        )
    if ANY in diagram.dom:
        raise GiryError("This cannot be evaluated, because the type of a bare wire is unclear. Write `id[T]`.")
    return Query(lower(diagram), diagram.dom, diagram.cod, diagram.names, diagram.kind <= Kind.CHANNEL, tolerance)


def evaluate(query: Query, method: str = "auto") -> Answer:
    def attempt(name: str) -> Answer:
        answer: Answer = import_module(f"giry.semantics.{name}").evaluate(replace(query, closed_forms=method != "grid"))
        return answer

    try:
        with bulk_allocation():
            return first_answer(_ENGINES[method], attempt)
    except Declined as reasons:
        raise GiryError(f"This cannot be evaluated. {reasons}".strip()) from None
