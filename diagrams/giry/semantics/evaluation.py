"""Evaluating a diagram with the most exact engine that can."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from giry.core.diagram import Diagram
from giry.core.errors import Declined, GiryError, NotApplicable
from giry.core.limits import OutOfTime, seconds_left, time_budget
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
    reasons, query = [], replace(query, closed_forms=method != "grid")
    for name, share in _ENGINES[method].items():
        engine: Callable[[Query], Answer] = import_module(f"giry.semantics.{name}").evaluate
        try:
            with time_budget(share * seconds_left()):
                return engine(query)
        except NotApplicable:
            continue
        except Declined as reason:
            reasons.append(str(reason))
        except OutOfTime:
            reasons.append(f"The {name} method ran out of time; `--timeout` gives it more.")
    raise GiryError(" ".join(["This cannot be evaluated.", *dict.fromkeys(reasons)]))
