"""The language server, through a client that speaks the protocol to a real process."""

import asyncio
import json
import re
import sys

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from giry.core.printing import RESERVED

TEXT = """import "library.giry"
diagram two() {
  𝑥 ~ coin  y ~ Flip(𝑥 / 2)
  return 𝑥, y
}
check fair: coin = uniform[Bit]
check unfair: coin = Flip(1/3)
"""


async def edit(path):
    client, published = LanguageClient("test", "1"), asyncio.Queue()
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params.diagnostics))
    await client.start_io(sys.executable, "-m", "giry", "lsp")
    await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
    client.initialized(lsp.InitializedParams())
    uri, seen = path.as_uri(), {}
    document = lsp.TextDocumentIdentifier(uri)

    def type_in(text, version):
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(version, uri), [change])
        )

    client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "giry", 1, TEXT)))
    seen["opened"], seen["verdicts"] = await published.get(), await published.get()
    for name, position in {"global": lsp.Position(2, 8), "wire": lsp.Position(2, 22)}.items():
        seen[f"hover {name}"] = await client.text_document_hover_async(lsp.HoverParams(document, position))
        seen[f"definition {name}"] = await client.text_document_definition_async(
            lsp.DefinitionParams(document, position)
        )
    type_in(TEXT.replace("Flip(𝑥 / 2)", "Flip(𝑥 / z)"), 2)
    seen["typo"] = await published.get()
    type_in(TEXT + "eval e: (", 3)
    seen["unfinished"] = await published.get()
    seen["completion"] = await client.text_document_completion_async(lsp.CompletionParams(document, lsp.Position(7, 9)))
    path.write_text(TEXT.replace("1/3", "1/2"), encoding="utf-8")
    type_in(TEXT.replace("1/3", "1/2"), 4)
    await published.get()
    client.text_document_did_save(lsp.DidSaveTextDocumentParams(document))
    await published.get()
    seen["saved"] = await published.get()
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return seen


def test_editing_a_file(tmp_path):
    (tmp_path / "library.giry").write_text("\nstate coin : Bit = Flip(1/2)")
    (tmp_path / "my model.giry").write_text(TEXT, encoding="utf-8")
    seen = asyncio.run(asyncio.wait_for(edit(tmp_path / "my model.giry"), 60))

    def headlines(diagnostics):
        return [(item.range.start.line, item.message.splitlines()[0]) for item in diagnostics]

    assert not seen["opened"]
    assert headlines(seen["verdicts"]) == [(5, "fair: proved"), (6, "unfair: refuted")]
    assert headlines(seen["saved"]) == [(5, "fair: proved"), (6, "unfair: proved")]
    assert seen["hover global"].contents.value == "coin : I -> Bit"
    assert seen["hover wire"].contents.value == "𝑥 : Bit"
    assert seen["definition global"].uri.endswith("library.giry")
    assert seen["definition global"].range == lsp.Range(lsp.Position(1, 6), lsp.Position(1, 10))
    # Columns count UTF-16 units, of which 𝑥 has two.
    assert seen["definition wire"].range == lsp.Range(lsp.Position(2, 2), lsp.Position(2, 4))
    assert [item.range.start for item in seen["typo"]] == [lsp.Position(2, 27)]
    assert headlines(seen["unfinished"])[0][0] == 7
    assert {"coin", "two", "Beta", "observe"} <= {item.label for item in seen["completion"]}


def test_the_textmate_grammar_colours_every_reserved_word(pytestconfig):
    grammar = json.loads((pytestconfig.rootpath / "editors/vscode/giry.tmLanguage.json").read_text("utf-8"))
    patterns = [re.compile(pattern["match"]) for pattern in grammar["patterns"]]
    assert all(any(pattern.match(f"{word} x") for pattern in patterns) for word in RESERVED)
    assert not any(pattern.match("typed x") for pattern in patterns)
