"""A loaded file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter

from giry.api.counterexamples import with_source
from giry.api.reports import Report
from giry.api.results import Result
from giry.check import abstract
from giry.check.checker import Checker
from giry.core.claims import Assertion
from giry.core.diagram import Diagram
from giry.core.errors import ErrorList, GiryError, Source, Span, nearest
from giry.core.limits import DEFAULT_SECONDS, time_budget
from giry.formats.library import Library
from giry.formats.text import read_source, source_of
from giry.semantics.evaluation import compile_query, evaluate
from giry.semantics.query import DEFAULT_TOLERANCE, Query
from giry.syntax.modules import Setting, elaborate_expression


class Model:
    """The declarations of a file. Checks and evals that have errors are left out, and listed in `errors`."""

    def __init__(self, source: Source, settings: Mapping[str, Setting] | None = None) -> None:
        self.library = Library(settings, None if source.name.startswith("<") else Path(source.name).parent)
        self.module = self.library.load(source)
        if not self.module.usable:
            raise ErrorList(self.module.errors)
        for name in settings or ():
            if name not in self.module.settable:
                raise GiryError(
                    f"There is no `param` or `let` named `{name}` to set.{nearest(name, self.module.settable)}"
                )
        if assumptions := [assertion for assertion in self.module.assertions.values() if assertion.assumed]:
            abstract.require_consistent(assumptions)
        self._checkers: dict[tuple[str, float], Checker] = {}
        self._queries: dict[tuple[str, float], tuple[Query, Span]] = {}

    @property
    def errors(self) -> Sequence[GiryError]:
        return self.module.errors

    @property
    def checks(self) -> dict[str, Assertion]:
        return {name: assertion for name, assertion in self.module.assertions.items() if not assertion.assumed}

    @property
    def evals(self) -> list[str]:
        return list(self.module.evals)

    def check(self, *names: str, method: str = "auto", timeout: float = DEFAULT_SECONDS) -> list[Report]:
        """Decide these checks, or all of them. `timeout` is for each."""
        assertions, checks = list(self.module.assertions.values()), self.checks
        unproved = frozenset(self.library.inspector.unproved)
        checker = self._checkers.setdefault((method, timeout), Checker(assertions, method, timeout, unproved))
        reports = []
        for name in names or checks:
            if name not in checks:
                raise GiryError(f"There is no check named `{name}`.{nearest(name, checks)}")
            start = perf_counter()
            try:
                outcome = with_source(checker.decide(checks[name]), checks[name], self.module)
                reports.append(Report(checks[name], outcome, perf_counter() - start))
            except GiryError as error:
                raise error.at(checks[name].span) from None
        return reports

    def diagram(self, expression: str) -> Diagram:
        """The diagram that an expression stands for, or else that of the eval with this name."""
        if expression in self.module.evals and expression not in self.module.names:
            return self.module.evals[expression].diagram
        return elaborate_expression(self.module, source_of("<expression>", expression), self.library)

    def eval(
        self,
        expression: str,
        *,
        method: str = "auto",
        tolerance: float = DEFAULT_TOLERANCE,
        timeout: float = 3 * DEFAULT_SECONDS,
    ) -> Result:
        """Evaluate the eval with this name, or else an expression."""
        if (expression, tolerance) not in self._queries:
            found = self.module.evals.get(expression)
            span = found.span if found else Span(source_of("<expression>", expression), 0, len(expression))
            try:
                query = compile_query(found.diagram if found else self.diagram(expression), tolerance)
            except GiryError as error:
                raise error.at(span) from None
            self._queries[expression, tolerance] = query, span
        query, span = self._queries[expression, tolerance]
        try:
            with time_budget(timeout):
                return Result(expression, query, evaluate(query, method))
        except GiryError as error:
            raise error.at(span) from None


def _without_errors(model: Model) -> Model:
    if model.errors:
        raise ErrorList(model.errors)
    return model


def load(path: str | os.PathLike[str], **settings: Setting) -> Model:
    """Read a `.giry` file. Keywords give values to its params and lets."""
    return _without_errors(Model(read_source(Path(path)), settings))


def parse(text: str, **settings: Setting) -> Model:
    """Read source text. The files that it names are found from the working directory."""
    return _without_errors(Model(source_of("<text>", text), settings))
