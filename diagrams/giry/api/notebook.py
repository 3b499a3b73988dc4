"""The `%%giry` cell for IPython and Jupyter."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

from giry.api.extras import extra
from giry.api.model import Model, parse
from giry.core.errors import GiryError
from giry.formats.text import source_of


class _Cells:
    """Each cell extends the model of the cells that ran before it."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.model = parse("")

    def run(self, line: str, cell: str) -> None:
        """Declare boxes, checks and evals, and show them. A name after `%%giry` is given the model."""
        try:
            self.model = Model(source_of("<cell>", cell), earlier=self.model)
        except GiryError as error:
            _complain(error)
            return
        if line.strip():
            self.shell.user_ns[line.strip()] = self.model
        for item in (*self.model.errors, *self._results()):
            if isinstance(item, GiryError):
                _complain(item)
            else:
                extra("IPython.display", "dev").display(item)

    def _results(self) -> Iterator[object]:
        model = self.model
        show: dict[str, Callable[[str], object]] = {"diagram": model.diagram, "eval": model.eval}
        show["check"] = lambda name: model.check(name)[0]
        for kind, name, span in model.module.declarations:
            if span.source is model.module.source and kind in show:
                try:
                    yield show[kind](name)
                except GiryError as error:
                    yield error


def _complain(problem: GiryError) -> None:
    for error in problem.each():
        print(f"error: {error}", file=sys.stderr)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext giry` calls this."""
    shell.register_magic_function(_Cells(shell).run, "cell", "giry")
