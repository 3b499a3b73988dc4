"""`giry draw`"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from giry.cli import output
from giry.cli.watch import watchable
from giry.core.errors import GiryError, Source
from giry.core.limits import DEFAULT_SECONDS

if TYPE_CHECKING:
    from giry.api.model import Model
    from giry.api.pictures import Subject

_NETWORKS = (".bif", ".gz")


def style_options(command: output.Command) -> output.Command:
    """The options that `render.style.Style` takes."""
    options = [
        click.option("--flow", type=click.Choice(["up", "right", "down"]), default="up", help="Direction [up]."),
        click.option("--types", is_flag=True, help="Label wires with their types."),
        click.option("--open", "opened", count=True, help="Show what defines each box. Repeat it to go deeper."),
        click.option(
            "--daggers",
            type=click.Choice(["frame", "box"]),
            default="frame",
            help="`box` draws a simple dagger as one box with a name [frame].",
        ),
        click.option(
            "--outputs",
            type=click.Choice(["auto", "edge", "near"]),
            default="auto",
            help="Where the named outputs of a block or network end [near their sources if over six].",
        ),
        click.option(
            "--width", type=click.FloatRange(1), default=460.0, metavar="PT", help="Wrap chains at this width [460]."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("draw")
@output.file_argument
@click.argument("names", nargs=-1)
@click.option("-e", "--expression", "expressions", multiple=True, metavar="EXPR", help="Draw this expression.")
@click.option(
    "-o", "--output", "target", required=True, metavar="F", help="A file (.svg .png .pdf .tex .dot) or a folder."
)
@click.option("--format", "ending", metavar="ENDING", help="The format of the files in a folder [svg].")
@style_options
@click.option("--proof", is_flag=True, help="Draw the proof that rewriting finds for a check, in place of its claim.")
@click.option("--fragment", is_flag=True, help="Write TikZ to \\input, not a whole document.")
@click.option("--dpi", type=click.FloatRange(10, 2400), default=300.0, metavar="N", help="Resolution of a PNG [300].")
@output.timeout_option(DEFAULT_SECONDS)
@output.set_option
@output.json_option
@watchable
def command(
    file: Path,
    names: Sequence[str],
    expressions: Sequence[str],
    target: str,
    ending: str | None,
    proof: bool,
    timeout: float,
    settings: Sequence[str],
    as_json: bool,
    **options: Any,
) -> None:
    """Draw the claims, evals and named diagrams of a file, those that are named, or expressions.

    FILE may also be a folder of files, or a Bayesian network, which expressions call `network`.

    \b
    Examples:
      giry draw coin.giry beta_flip -o conjugate.svg
      giry draw coin.giry -e 'Beta ; <id, Flip>' --types -o joint.tex
      giry draw theorem.giry theorem --proof -o proof.pdf
      giry draw asia.bif -e 'marginal(network, lung)' -o lung.png
      giry draw gallery -o pictures
    """
    from giry.api import pictures

    out = output.Output(as_json, "pictures")
    is_folder = os.path.isdir(file)
    with out.reporting(file):
        if is_folder and (names or expressions):
            raise GiryError(f"`{file}` is a folder. Names and expressions need a file.")
        for source in output.source_files([file]):
            with out.reporting(source):
                model = _load(out, source, settings)
                chosen = pictures.chosen(model, list(names), list(expressions))
                below = source.relative_to(file).with_suffix("") if is_folder else None
                for subject, path in zip(chosen, _paths(target, chosen, ending, below)):
                    with out.reporting(source):
                        shown = _proof(model, subject, timeout, needed=bool(names)) if proof else subject
                        _save(shown, path, {**options, "timeout": timeout})
                        out.items.append({"name": subject.name, "file": str(source), "path": str(path)})
                        out.say(str(path))
        if not out.items and not out.errors:
            raise GiryError(f"`{file}` has no claim, eval or diagram to draw. Name a box, or give `-e EXPR`.")
    out.finish()


def _load(out: output.Output, file: Path, settings: Sequence[str]) -> Model:
    from giry.api.model import Model

    if file.suffix.lower() not in _NETWORKS:
        return out.load(file, settings)
    from giry.formats.networks import network_diagram

    return Model(Source(str(file), "diagram network = whole"), {"whole": network_diagram(file)})


def _paths(target: str, chosen: Sequence[Subject], ending: str | None, below: Path | None) -> list[Path]:
    from giry.render.export import WRITERS

    if ending not in (None, *WRITERS):
        raise GiryError(f"`--format` is one of {', '.join(WRITERS)}.")
    path, several = Path(target), below is not None or len(chosen) > 1
    named = path.suffix[1:].lower()
    if os.path.isdir(path) or target.endswith(("/", os.sep)) or not named or (several and named not in WRITERS):
        return [path / (below or "") / f"{subject.stem}.{ending or 'svg'}" for subject in chosen]
    if several:
        names = ", ".join(subject.stem for subject in chosen[:8]) + ", …" * (len(chosen) > 8)
        raise GiryError(f"`{target}` holds one picture. Give `-o` a folder, or name one of: {names}.")
    if ending not in (None, named):
        raise GiryError(f"`--format {ending}` does not fit `{target}`.")
    return [path]


def _proof(model: Model, subject: Subject, timeout: float, needed: bool) -> Subject:
    if subject.kind != "check":
        return subject
    (report,) = model.check(subject.name, timeout=timeout)
    found = report.derivation
    if found is None and needed:
        verdict = f"{report.verdict} ({report.method})"
        raise GiryError(f"`{subject.name}` has no steps of rewriting to draw: it is {verdict}.", subject.span)
    return subject._replace(drawable=found or subject.drawable)


def _save(subject: Subject, path: Path, options: dict[str, Any]) -> None:
    from giry.api.pictures import save

    try:
        save(subject.drawable, path, title=subject.name, **options)
    except GiryError as error:
        raise error.at(subject.span) from None
