"""HTML that needs nothing beside it: a verdict or a result for a notebook, and the page of a whole file."""

from __future__ import annotations

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from giry.api import pictures, plots
from giry.core.errors import GiryError
from giry.render.equations import Drawable

if TYPE_CHECKING:
    from giry.api.model import Model
    from giry.api.reports import Report
    from giry.api.results import Result

_COLOURS = {"proved": "#1a7f37", "tested": "#0a6e8a", "unknown": "#8a6100", "refuted": "#c1272d", "error": "#c1272d"}
_LONGEST_TEXT = 20_000
_ZOOM = 1.2
_STYLE = """
:root { color-scheme: light dark; --shade: #8881; --rule: #8885; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1, h2 { line-height: 1.2; overflow-wrap: anywhere; }
h2 { font-size: 1.2rem; }
h2 small, .remark { font-weight: normal; opacity: .75; }
section { border-top: 1px solid var(--rule); margin-top: 1.8rem; }
pre { font-size: .85rem; }
pre.source { background: var(--shade); padding: .6rem .8rem; border-radius: 6px; overflow-x: auto; }
nav ul { list-style: none; padding: 0; columns: 17rem; }
nav li { margin-bottom: .25rem; break-inside: avoid; overflow-wrap: anywhere; }
summary { cursor: pointer; }
@media print { section { break-inside: avoid; } nav { display: none; } }
"""


def _badge(word: str) -> str:
    look = "color:#fff;border-radius:4px;padding:1px 7px;font:600 13px/1.5 sans-serif;display:inline-block"
    return f'<span class="badge" style="background:{_COLOURS.get(word, "#666")};{look}">{word}</span>'


def _text(text: str, kind: str = "") -> str:
    shown = escape(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + " …")
    look = f'class="{kind}"' if kind else 'style="white-space:pre-wrap;overflow-wrap:anywhere"'
    return f"<pre {look}>{shown}</pre>" if text else ""


def _image(description: str, svg: Callable[[], str], zoom: float = _ZOOM) -> str:
    """An image of its own keeps a picture's ids and styles out of the page."""
    try:
        source = svg()
    except GiryError as error:
        return f'<p class="remark">{escape(error.message)}</p>'
    width = float(re.findall(r'width="([\d.]+)pt"', source)[0]) * zoom
    data = base64.b64encode(source.encode()).decode()
    # A wide picture shrinks only so far, and then scrolls.
    size = f"width:{width:.0f}pt;max-width:max(100%,{width / 2:.0f}pt);border-radius:4px"
    image = f'<img alt="{escape(description)}" style="{size}" src="data:image/svg+xml;base64,{data}">'
    return f'<div style="overflow-x:auto;max-width:100%;margin:.6em 0">{image}</div>'


def _picture(subject: Drawable, name: str, style: dict[str, Any]) -> str:
    return _image(f"The picture of {name}", lambda: pictures.svg(subject, name, **style))


def _method(method: str) -> str:
    return f' <span class="remark">({escape(method)})</span>' if method != "none" else ""


def verdict_html(report: Report, **style: Any) -> str:
    """The claim, the verdict, and the witness or the proof."""
    parts = [
        f"<p>{_badge(report.verdict)} {escape(report.name)}{_method(report.method)}</p>",
        _picture(report.check.claim, report.name, style),
        _text("\n".join(report.explanation())),
    ]
    if proof := report.derivation:
        parts += ["<p>The proof:</p>", _picture(proof, f"the proof of {report.name}", style)]
    return "\n".join(parts)


def result_html(result: Result) -> str:
    """The result, with its plot if it has one."""
    error = f", error about {result.error_estimate:.1g}" if result.error_estimate else ""
    parts = [_text(f"{result.name} = {result.text}"), f"<p>{_method(result.method + error)}</p>"]
    if result.answer.wires:
        parts.append(_image(f"The plot of {result.name}", lambda: plots.plot([result], "svg").decode(), 1.15))
    return "\n".join(parts)


def _failure(error: GiryError) -> str:
    return f"<p>{_badge('error')}</p>{_text(str(error))}"


def _remark(source: str, start: int) -> str:
    """The comment lines just above a declaration."""
    lines: list[str] = []
    for line in reversed(source[max(0, start - 2000) : start].split("\n")[:-1]):
        if not line.startswith("#") or line.startswith("#>"):
            break
        lines.insert(0, line.lstrip("# "))
    return f"<p>{escape(' '.join(lines))}</p>" if lines else ""


def page(model: Model, outcomes: dict[tuple[str, str], Report | Result | GiryError], **style: Any) -> str:
    """`outcomes` has what became of each check and eval, by its keyword and name."""
    source = model.module.source
    sections, contents, counts = [], [], Counter[str]()
    for number, (name, kind, drawable, span, _) in enumerate(pictures.subjects(model), 1):
        outcome: Any = outcomes.get((kind, name))
        status = "assumed" if kind == "assume" else kind
        if isinstance(outcome, GiryError):
            status, body = "error", _picture(drawable, name, style) + _failure(outcome)
        elif kind == "check":
            status, body = outcome.verdict, verdict_html(outcome, **style)
        else:
            body = _picture(drawable, name, style) + (result_html(outcome) if outcome else "")
        assert span
        counts[status] += 1
        contents.append(f'<li>{_badge(status)} <a href="#item{number}">{escape(name)}</a></li>')
        heading = f"<h2>{escape(name)} <small>{kind}, line {span.line}</small></h2>"
        written = _remark(source.text, span.start) + _text(span.text, "source")
        sections.append(f'<section id="item{number}">\n{heading}\n{written}\n{body}\n</section>')
    counts["error"] += len(model.errors)
    tally = [f"{n} {word}{'s' * (word == 'error' and n > 1)}" for word in _COLOURS if (n := counts[word])]
    title = escape(Path(source.name).name)
    return _lines(
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
        f"<p>{', '.join(tally)}</p>",
        map(_failure, model.errors),
        f"<nav><ul>{''.join(contents)}</ul></nav>",
        f"<details><summary>The whole source</summary>{_text(source.text, 'source')}</details>",
        sections,
        "</body>\n</html>\n",
    )


def _lines(*parts: str | Iterable[str]) -> str:
    return "\n".join(part if isinstance(part, str) else "\n".join(part) for part in parts)
