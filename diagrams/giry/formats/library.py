"""The files that a source names: other sources, networks and data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from giry.check.declarations import Inspector
from giry.core import limits
from giry.core.diagram import Diagram
from giry.core.errors import ErrorList, GiryError, Source
from giry.formats.text import read_source
from giry.syntax.context import Module, Setting
from giry.syntax.modules import elaborate
from giry.syntax.terms import Rows


class Library:
    """Loads a source and what it imports, each file once. Paths are relative to the file that names them."""

    def __init__(self, folder: Path | None = None, inspects: bool = True) -> None:
        self.inspects = inspects
        self.settings: Mapping[str, Setting] = {}
        self.folder = folder or Path()
        self.inspector = Inspector()
        self.loaded: dict[Path, Module] = {}
        self.columns: dict[tuple[Path, str | int | None], Rows] = {}
        self.loading: list[Path] = []

    def load(self, source: Source, settings: Mapping[str, Setting], earlier: Module | None = None) -> Module:
        self.settings = settings  # They hold in imported files too.
        if earlier:  # Files may have changed since a notebook's last cell.
            self.columns.clear()
        with self.reading(source):
            module = earlier.continued(source, settings) if earlier else Module(source, settings)
            return elaborate(module, self, self.inspector if self.inspects else None)

    @contextmanager
    def reading(self, source: Source) -> Iterator[None]:
        self.loading.append(Path(source.name).resolve())
        try:
            yield
        finally:
            self.loading.pop()

    def _beside(self, source: Source, path: str) -> Path:
        if "\0" in path:
            raise GiryError("This is not the name of a file.")
        return (self.folder if source.name.startswith("<") else Path(source.name).parent) / path

    def module(self, path: str, source: Source) -> Module:
        file = self._beside(source, path)
        if (key := file.resolve()) in self.loading:
            raise GiryError(f"This import goes in a circle: `{path}` is still being read.")
        if len(self.loading) > limits.IMPORT_DEPTH:
            raise GiryError(f"Imports are nested too deeply: the limit is {limits.IMPORT_DEPTH}.")
        if key not in self.loaded:
            self.loaded[key] = self.load(read_source(file), self.settings)
        if not self.loaded[key].usable:
            raise ErrorList(self.loaded[key].errors)
        return self.loaded[key]

    def network(self, path: str, source: Source) -> Diagram:
        from giry.formats.networks import network_diagram

        return network_diagram(self._beside(source, path))

    def column(self, path: str, source: Source, heading: str | int | None) -> Rows:
        from giry.formats.data import read_column

        if (key := (self._beside(source, path), heading)) not in self.columns:
            self.columns[key] = read_column(*key)
        return self.columns[key]
