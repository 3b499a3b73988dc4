"""`giry check`"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from giry.cli import output
from giry.cli.watch import watchable
from giry.core.errors import GiryError, nearest
from giry.core.limits import DEFAULT_SECONDS

_COLOURS = {"proved": "green", "tested": "cyan", "unknown": "yellow", "refuted": "red"}
_INDENT = "\n" + " " * 9
# A further process costs about as much as checking this much source.
_BYTES_FOR_A_PROCESS = 8_000


class Options(NamedTuple):
    only: Sequence[str]
    method: str
    timeout: float
    settings: Sequence[str]
    proofs: bool


class Finding(NamedTuple):
    """A decided check in plain data, which can pass between processes."""

    fields: dict[str, Any]
    explanation: list[str]
    seconds: float


@click.command("check")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--only", multiple=True, metavar="NAME", help="Decide only this check. May be repeated.")
@click.option("--strict", is_flag=True, help="Count `tested` as `unknown` in the exit status.")
@click.option("--proof", is_flag=True, help="Print the steps of each proof by rewriting, as source.")
@click.option("--junit", type=click.Path(path_type=Path), metavar="F", help="Also write a JUnit XML report.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Processes for several files [as many as pay].")
@output.timeout_option(DEFAULT_SECONDS)
@output.method_option
@output.set_option
@output.json_option
@watchable
def command(
    paths: Sequence[Path],
    only: Sequence[str],
    strict: bool,
    proof: bool,
    junit: Path | None,
    jobs: int | None,
    timeout: float,
    method: str,
    settings: Sequence[str],
    as_json: bool,
) -> None:
    """Decide every check in these files or folders.

    \b
    Examples:
      giry check coin.giry
      giry check gallery --strict --junit report.xml
      giry check theorem.giry --only theorem --proof
    """
    out = output.Output(as_json, "checks")
    failing = {"refuted": output.REFUTED, "unknown": output.UNKNOWN, **({"tested": output.UNKNOWN} if strict else {})}
    files = output.source_files(paths)
    if not files:
        out.complain(GiryError(f"There is no `.giry` file in {', '.join(map(str, paths))}."))
    findings: list[Finding] = []
    names: list[str] = []
    for file, events in zip(files, _each_file(files, Options(only, method, timeout, settings, proof), jobs)):
        heading = len(files) > 1
        for event in events:
            if isinstance(event, GiryError):
                out.complain(event, file)
            elif isinstance(event, Finding):
                out.say(f"{click.style(str(file), bold=True)}\n" * heading + _described(event))
                heading = False
                findings.append(event)
                out.items.append(event.fields)
                out.worsen(failing.get(event.fields["verdict"], output.OK))
            else:
                names += event
    for name in only if not out.errors else ():
        if name not in names:
            out.complain(GiryError(f"There is no check named `{name}`.{nearest(name, names)}"))
    counts = Counter(item["verdict"] for item in out.items)
    if counts or not out.errors:
        out.say(", ".join(f"{counts[verdict]} {verdict}" for verdict in _COLOURS if counts[verdict]) or "no checks")
    if junit is not None:
        from giry.formats.junit import junit_report
        from giry.formats.text import write_atomically

        with out.reporting(junit):
            write_atomically(junit, junit_report(findings, out.errors, failing))
    out.finish()


_Event = Finding | GiryError | list[str]


def _each_file(files: Sequence[Path], options: Options, jobs: int | None) -> Iterator[Iterator[_Event]]:
    size = sum(file.stat().st_size for file in files if file.is_file()) if len(files) > 1 else 0
    processes = min(len(files), jobs or min(os.cpu_count() or 1, size // _BYTES_FOR_A_PROCESS))
    if processes < 2:
        yield from (_events(file, options) for file in files)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        yield from map(iter, pool.map(partial(_all_events, options=options), files))


def _all_events(file: Path, options: Options) -> list[_Event]:
    return list(_events(file, options))


def _events(file: Path, options: Options) -> Iterator[_Event]:
    """The file's errors, the names of its checks, and then each finding as it is made."""
    try:
        model = output.load(file, options.settings)
    except GiryError as error:
        yield from error.each()
        return
    yield from model.errors
    yield list(model.checks)
    for name in model.checks:
        if options.only and name not in options.only:
            continue
        try:
            (report,) = model.check(name, method=options.method, timeout=options.timeout)
        except GiryError as error:
            yield from error.each()
        else:
            proof = report.proof() if options.proofs else None
            fields = {**report.to_json(), **({"proof": proof} if options.proofs else {})}
            yield Finding(fields, [*report.explanation(), *(proof or "").splitlines()], report.seconds)


def _described(finding: Finding) -> str:
    name, verdict, method = (finding.fields[key] for key in ("name", "verdict", "method"))
    heading = f"{click.style(f'{verdict:8}', fg=_COLOURS[verdict], bold=True)} {name}"
    return _INDENT.join([heading + click.style(f" ({method})", dim=True) * (method != "none"), *finding.explanation])
