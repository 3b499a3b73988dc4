"""Makes each check of a `.giry` file a test. It does nothing until pytest is given `--giry`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from giry.core.errors import GiryError
from giry.core.limits import DEFAULT_SECONDS

if TYPE_CHECKING:
    from giry.api.model import Model


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("giry")
    group.addoption("--giry", action="store_true", help="collect the checks of .giry files")
    group.addoption("--giry-strict", action="store_true", help="as --giry, and fail checks that are only tested")
    group.addoption("--giry-timeout", type=float, default=DEFAULT_SECONDS, help="seconds for each check")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    wanted = parent.config.getoption("giry") or parent.config.getoption("giry_strict")
    return GiryFile.from_parent(parent, path=file_path) if wanted and file_path.suffix == ".giry" else None


class GiryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from giry.api.model import load

        try:
            model = load(self.path)
        except GiryError as error:
            raise self.CollectError(str(error)) from None
        for name in model.checks:
            yield GiryCheck.from_parent(self, name=name, model=model)


class GiryCheck(pytest.Item):
    def __init__(self, *, model: Model, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.model = model

    def runtest(self) -> None:
        passing = ("proved",) if self.config.getoption("giry_strict") else ("proved", "tested")
        try:
            (report,) = self.model.check(self.name, timeout=self.config.getoption("giry_timeout"))
        except GiryError as error:
            failure = str(error)
        else:
            failure = "" if report.verdict in passing else repr(report)
        if failure:
            pytest.fail(failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int | None, str]:
        span = self.model.checks[self.name].span
        return self.path, span.line - 1 if span else None, f"check {self.name}"
