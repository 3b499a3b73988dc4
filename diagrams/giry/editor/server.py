"""The Language Server Protocol, on pygls. Verdicts come from a separate process, so typing never waits for them."""

from __future__ import annotations

import asyncio
import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from giry.core.errors import GiryError, Source, Span
from giry.editor.analysis import Analysis
from giry.formats.text import source_of

_PAUSE = 0.1  # seconds without a keystroke before the source is compiled
_SEVERITIES = {
    "proved": lsp.DiagnosticSeverity.Hint,
    "tested": lsp.DiagnosticSeverity.Information,
    "unknown": lsp.DiagnosticSeverity.Warning,
    "refuted": lsp.DiagnosticSeverity.Error,
}


class Server(LanguageServer):
    """`analyses` holds the last text of each document that parsed, which serves while the user is in mid-sentence."""

    def __init__(self) -> None:
        super().__init__("giry", version("giry"))
        self.analyses: dict[str, Analysis] = {}
        self.tasks: dict[str, asyncio.Future[None]] = {}

    def source(self, uri: str) -> Source:
        document = self.workspace.get_text_document(uri)
        return source_of(document.path, document.source)

    def analysis(self, uri: str) -> Analysis:
        """Of the present text. Raises if that does not parse."""
        source = self.source(uri)
        if uri not in self.analyses or self.analyses[uri].source.text != source.text:
            self.analyses[uri] = Analysis(source)
        return self.analyses[uri]

    def latest(self, uri: str, position: lsp.Position) -> tuple[Analysis, int]:
        try:
            analysis = self.analysis(uri)
        except GiryError:
            analysis = self.analyses.get(uri) or Analysis(Source("<text>", ""))
        source = analysis.source
        line = min(position.line, len(source.line_starts) - 1)
        place = self.workspace.position_codec.position_from_client_units(
            source.text.split("\n"), lsp.Position(line, position.character)
        )
        return analysis, source.line_starts[line] + place.character

    def range(self, span: Span) -> lsp.Range:
        ends = (span, span._replace(start=span.end))
        units = self.workspace.position_codec.client_num_units
        return lsp.Range(*(lsp.Position(end.line - 1, units(end.line_text[: end.column - 1])) for end in ends))

    def refresh(self, uri: str, decide: bool) -> None:
        if uri in self.tasks:
            self.tasks[uri].cancel()
        self.tasks[uri] = asyncio.ensure_future(self._publish(uri, decide))

    async def _publish(self, uri: str, decide: bool) -> None:
        await asyncio.sleep(0 if decide else _PAUSE)
        source = self.source(uri)
        try:
            errors = self.analysis(uri).errors
        except GiryError as problem:
            errors = problem.each()
        found = [self._error(error, source) for error in errors]
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))
        if decide and _is_saved(self.workspace.get_text_document(uri)):
            answer = await _check(source.name)
            for entry in answer.get("errors", []):
                if all(entry["message"] != error.message for error in errors):
                    found.append(self._on_line(source, entry, entry["message"], lsp.DiagnosticSeverity.Error))
            for entry in answer.get("checks", []):
                message = "\n".join([f"{entry['name']}: {entry['verdict']}", *entry["explanation"]])
                found.append(self._on_line(source, entry, message, _SEVERITIES[entry["verdict"]]))
            self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))

    def _error(self, error: GiryError, source: Source) -> lsp.Diagnostic:
        span = error.span if error.span and error.span.source.name == source.name else None
        place = self.range(span or Span(source, 0, 0))
        return lsp.Diagnostic(place, error.message if span else str(error), lsp.DiagnosticSeverity.Error, source="giry")

    def _on_line(
        self, source: Source, entry: dict[str, Any], message: str, severity: lsp.DiagnosticSeverity
    ) -> lsp.Diagnostic:
        here = entry["file"] == source.name and entry["line"]
        start = source.line_starts[entry["line"] - 1] + entry.get("column", 1) - 1 if here else 0
        word = source.text[start : start + 200].partition(":")[0].partition("\n")[0]
        return lsp.Diagnostic(self.range(Span(source, start, start + len(word))), message, severity, source="giry")


def _is_saved(document: TextDocument) -> bool:
    path = Path(document.path)
    return (
        path.is_file() and source_of("", path.read_text("utf-8", "replace")).text == source_of("", document.source).text
    )


async def _check(path: str) -> dict[str, Any]:
    # -P keeps the edited project's folder off the import path: its files are data, and must not run.
    command = (sys.executable, "-P", "-m", "giry", "check", "--json", "--", path)
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    try:
        printed, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    answer: dict[str, Any] = json.loads(printed or "{}")
    return answer


server = Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
async def opened(params: lsp.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri, decide=True)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
async def saved(params: lsp.DidSaveTextDocumentParams) -> None:
    server.analyses.pop(params.text_document.uri, None)  # What it imports may have changed.
    server.refresh(params.text_document.uri, decide=True)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
async def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri, decide=False)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
async def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.analyses.pop(uri, None)
    if task := server.tasks.pop(uri, None):
        task.cancel()
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    analysis, offset = server.latest(params.text_document.uri, params.position)
    text = analysis.hover(offset)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    analysis, offset = server.latest(params.text_document.uri, params.position)
    if (span := analysis.definition(offset)) is None:
        return None
    uri = params.text_document.uri if span.source is analysis.source else Path(span.source.name).resolve().as_uri()
    return lsp.Location(uri, server.range(span))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    analysis, offset = server.latest(params.text_document.uri, params.position)
    details: dict[str, str] = {}
    for name, detail in analysis.completions(offset):
        details.setdefault(name, detail)
    return [
        lsp.CompletionItem(name, detail=detail, sort_text=f"{i:05}") for i, (name, detail) in enumerate(details.items())
    ]
