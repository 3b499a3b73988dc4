"""A loaded file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from giry.api.arrays import table_source, to_term
from giry.api.counterexamples import with_source
from giry.api.diagrams import Diagram, Level, Spelling
from giry.api.reports import Report
from giry.api.results import Result
from giry.check.checker import Checker
from giry.check.consistency import require_consistent
from giry.core import diagram as core
from giry.core.claims import Assertion, Equal
from giry.core.errors import ErrorList, GiryError, Source, Span, nearest
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, time_budget
from giry.core.printing import show
from giry.formats.library import Library
from giry.formats.text import read_source, source_of
from giry.semantics.evaluation import compile_query, evaluate
from giry.semantics.query import DEFAULT_TOLERANCE, Query
from giry.syntax.context import Module, Setting
from giry.syntax.modules import elaborate_expression
from giry.syntax.terms import Rows

if TYPE_CHECKING:
    from giry.api.derivation import Derived


class Model:
    """The declarations of a file. Checks and evals that have errors are left out, and listed in `errors`."""

    def __init__(
        self, source: Source, settings: Mapping[str, Setting] | None = None, earlier: Model | None = None
    ) -> None:
        folder = None if source.name.startswith("<") else Path(source.name).parent
        self.library: Library = earlier.library if earlier else Library(folder)
        self.module: Module = self.library.load(source, settings or {}, earlier.module if earlier else None)
        if not self.module.usable:
            raise ErrorList(self.module.errors)
        if assumptions := [assertion for assertion in self.module.assertions.values() if assertion.assumed]:
            require_consistent(assumptions)
        self._checkers: dict[tuple[str, float], Checker] = {}
        self._diagrams: dict[str, Diagram] = {}
        self._queries: WeakKeyDictionary[core.Diagram, dict[float, Query]] = WeakKeyDictionary()

    @property
    def errors(self) -> Sequence[GiryError]:
        return self.module.errors

    @property
    def checks(self) -> dict[str, Assertion]:
        return {name: assertion for name, assertion in self.module.assertions.items() if not assertion.assumed}

    @property
    def evals(self) -> list[str]:
        return list(self.module.evals)

    def require_used(self, settings: Mapping[str, object]) -> None:
        """A setting that nothing reads is a typo."""
        for name in settings:
            if name not in self.module.settable:
                close = nearest(name, self.module.settable)
                raise GiryError(f"There is no `param` or `let` named `{name}` to set.{close}")

    def extended(self, text: str, /, **settings: Any) -> Model:
        """A model with these further declarations, which may replace earlier ones for what comes after them."""
        return _checked(Model(source_of("<text>", text), _terms(settings), self), settings)

    def check(self, *names: str, method: str = "auto", timeout: float = DEFAULT_SECONDS) -> list[Report]:
        """Decide these checks, or all of them. `timeout` is in seconds, for each."""
        checks = self.checks
        for name in names:
            if name not in checks:
                raise GiryError(f"There is no check named `{name}`.{nearest(name, checks)}")
        if (method, timeout) not in self._checkers:
            self._checkers[method, timeout] = self._checker([], method, timeout)
        return [self._report(self._checkers[method, timeout], checks[name]) for name in names or checks]

    def compare(self, left: Diagram, right: Diagram, method: str = "auto", timeout: float = DEFAULT_SECONDS) -> Report:
        """Decide `left = right`."""
        check = Assertion(f"{left} = {right}"[:200], Equal(sides=(left, right), reasons=(None,)), assumed=False)
        return self._report(self._checker([check], method, timeout, [*left.models, *right.models]), check)

    def _checker(self, further: list[Assertion], method: str, timeout: float, others: Sequence[Model] = ()) -> Checker:
        unproved = frozenset(box for model in (self, *others) for box in model.library.inspector.unproved)
        return Checker([*self.module.assertions.values(), *further], method, timeout, unproved)

    def _report(self, checker: Checker, check: Assertion) -> Report:
        start = perf_counter()
        try:
            outcome = checker.decide(check)
            outcome = with_source(outcome, check, self.module) if check.span else outcome
        except GiryError as error:
            raise error.at(check.span) from None
        return Report(check, outcome, perf_counter() - start, self.module)

    def diagram(self, expression: str, /, **data: Any) -> Diagram:
        """The diagram that an expression stands for, or else that of the eval with this name.

        Keywords give values to further names in the expression.
        """
        if data:
            return Model(Source("<text>", ""), _terms(data), self)._with(data).diagram(expression)
        if expression in self.module.evals and expression not in self.module.names:
            return self._evaluated(expression)
        if expression not in self._diagrams:
            compiled = elaborate_expression(self.module, source_of("<expression>", expression), self.library)
            text = expression.strip() + "\n" * ("#" in expression)
            spelling = Spelling(Level.ATOM if text.isidentifier() else Level.ANY, (text,))
            self._diagrams[expression] = Diagram.of(compiled, spelling, [self])
        return self._diagrams[expression]

    def _with(self, data: Mapping[str, object]) -> Model:
        if declared := next((name for name in data if name in self.module.names), None):
            raise GiryError(f"`{declared}` is declared in the model. To set it, pass it to `load` or `parse`.")
        return self

    def _evaluated(self, name: str) -> Diagram:
        if (key := f"eval {name}") not in self._diagrams:
            _, compiled, span = self.module.evals[name]
            spelling = Spelling(Level.ANY, (span.text.partition(":")[2].strip(),))
            self._diagrams[key] = Diagram.of(compiled, spelling, [self])
        return self._diagrams[key]

    def eval(
        self,
        what: str | Diagram,
        /,
        *,
        method: str = "auto",
        tolerance: float = DEFAULT_TOLERANCE,
        timeout: float = 3 * DEFAULT_SECONDS,
        **data: Any,
    ) -> Result:
        """Evaluate the eval with this name, an expression or a diagram. Further keywords are as for `diagram`."""
        if isinstance(what, Diagram):
            name, diagram, span = "result", what, None
        elif what in self.module.evals and not data:
            name, diagram, span = what, self._evaluated(what), self.module.evals[what].span
        else:
            name, diagram = what, self.diagram(what, **data)
            span = Span(source_of("<expression>", what), 0, len(what))
        try:
            queries = self._queries.setdefault(diagram, {})
            with time_budget(timeout):
                if tolerance not in queries:
                    queries[tolerance] = compile_query(diagram, tolerance)
                return Result(name, queries[tolerance], evaluate(queries[tolerance], method), timeout)
        except GiryError as error:
            raise error.at(span) from None
        except OutOfTime:
            raise GiryError(
                "The time ran out while this was being written out; `--timeout` gives more.", span
            ) from None

    def derive(self, likelihood: str, prior: str | None = None, timeout: float = DEFAULT_SECONDS) -> Derived:
        """As `giry derive`: the update rule for this prior, or else the likelihood's own conjugate prior."""
        from giry.api.derivation import derive

        return derive(self, likelihood, prior, timeout)

    def box(self, name: str, table: Any, dom: str | None = None, cod: str | None = None) -> Diagram:
        """A box from an array whose last axis is the output. `dom` and `cod` are types, by default `0..n-1`."""
        inputs, outputs = (None if text is None else self.diagram(f"id[{text}]").dom for text in (dom, cod))
        if outputs is not None and len(outputs) != 1:
            raise GiryError(f"A table has one output, but `{cod}` is {len(outputs)} wires.")
        return self.extended(table_source(name, table, inputs, outputs[0] if outputs else None)).diagram(name)

    @cached_property
    def blank(self) -> Module:
        """This model's labels and params, with no name that could hide a built-in."""
        return Module(self.module.source, labels=self.module.labels, params=self.module.params)

    def definitions(self) -> dict[str, str]:
        """The source of each definition and assumption, with the values that were set written in."""
        module = self.module
        texts = {
            name: f"let {name} = {_shown(value)}" for name, value in module.settings.items() if name not in module.names
        }
        for kind, name, span in module.declarations:
            if kind not in ("check", "eval"):
                key = f"assume {name}" if kind == "assume" else name
                if key in texts and texts[key] != span.text and name not in module.settings:
                    raise GiryError(f"`{name}` has been declared twice, so this model has no one source.")
                is_set = kind in ("let", "param") and (name in module.settings or isinstance(module.names[name], Rows))
                texts[key] = f"let {name} = {_shown(module.names[name])}" if is_set else span.text
        return texts


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else show(value.listed() if isinstance(value, Rows) else value)


def _terms(settings: Mapping[str, Any]) -> dict[str, Setting]:
    return {name: value if isinstance(value, str) else to_term(value, name) for name, value in settings.items()}


def _checked(model: Model, settings: Mapping[str, object]) -> Model:
    if model.errors:
        raise ErrorList(model.errors)
    model.require_used(settings)
    return model


def load(path: str | os.PathLike[str], /, **settings: Any) -> Model:
    """Read a `.giry` file. Keywords give values to its params, its lets and names that it leaves undeclared.

    A value is a number, a list, an array, or source text such as `"1/3"`.
    """
    return _checked(Model(read_source(Path(path)), _terms(settings)), settings)


def parse(text: str, /, **settings: Any) -> Model:
    """As `load`, for source text. The files that it names are found from the working directory."""
    return _checked(Model(source_of("<text>", text), _terms(settings)), settings)


def diagram(expression: str, /, **data: Any) -> Diagram:
    """The diagram of an expression in built-in names."""
    return parse("").diagram(expression, **data)


def box(name: str, table: Any, dom: str | None = None, cod: str | None = None) -> Diagram:
    """As `Model.box`, for types that need no declaration."""
    return parse("").box(name, table, dom, cod)
