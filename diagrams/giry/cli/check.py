"""`giry check`"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from giry.cli import output
from giry.core.errors import GiryError, nearest
from giry.core.limits import DEFAULT_SECONDS

if TYPE_CHECKING:
    from giry.api.reports import Report

_COLOURS = {"proved": "green", "tested": "cyan", "unknown": "yellow", "refuted": "red"}


@click.command("check")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--only", multiple=True, metavar="NAME", help="Decide only this check. May be repeated.")
@click.option("--strict", is_flag=True, help="Count `tested` as `unknown` in the exit status.")
@output.timeout_option(DEFAULT_SECONDS)
@output.method_option
@output.set_option
@output.json_option
def command(
    paths: Sequence[Path],
    only: Sequence[str],
    strict: bool,
    timeout: float,
    method: str,
    settings: Sequence[str],
    as_json: bool,
) -> None:
    """Decide every check in these files or folders.

    \b
    Examples:
      giry check coin.giry
      giry check gallery --strict
      giry check coin.giry --only beta_flip --json
    """
    out = output.Output(as_json, "checks")
    statuses = {"refuted": output.REFUTED, "unknown": output.UNKNOWN, "tested": output.UNKNOWN if strict else output.OK}
    files = [file for path in paths for file in (sorted(path.rglob("*.giry")) if path.is_dir() else [path])]
    if not files:
        out.complain(GiryError(f"There is no `.giry` file in {', '.join(map(str, paths))}."))
    names: list[str] = []
    for file in files:
        with out.reporting(file):
            model = out.load(file, settings)
            names += model.checks
            chosen = [name for name in model.checks if not only or name in only]
            if len(files) > 1 and chosen:
                out.say(click.style(str(file), bold=True))
            for name in chosen:
                with out.reporting(file):
                    (report,) = model.check(name, method=method, timeout=timeout)
                    out.items.append(report.to_json())
                    out.worsen(statuses.get(report.verdict, output.OK))
                    out.say(_described(report))
    for name in only if not out.errors else ():
        if name not in names:
            out.complain(GiryError(f"There is no check named `{name}`.{nearest(name, names)}"))
    counts = Counter(item["verdict"] for item in out.items)
    if counts or not out.errors:
        out.say(", ".join(f"{counts[verdict]} {verdict}" for verdict in _COLOURS if counts[verdict]) or "no checks")
    out.finish()


def _described(report: Report) -> str:
    verdict = click.style(f"{report.verdict:8}", fg=_COLOURS[report.verdict], bold=True)
    method = click.style(f"({report.method})", dim=True) if report.method != "none" else ""
    return "\n         ".join([f"{verdict} {report.name} {method}".rstrip(), *report.explanation()])
