"""`giry report`"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from giry.cli import output
from giry.cli.draw import style_options
from giry.cli.watch import watchable
from giry.core.errors import GiryError
from giry.core.limits import DEFAULT_SECONDS

if TYPE_CHECKING:
    from giry.api.reports import Report
    from giry.api.results import Result


@click.command("report")
@output.file_argument
@click.option(
    "-o", "--output", "target", required=True, type=click.Path(path_type=Path), metavar="F", help="The .html to write."
)
@style_options
@output.timeout_option(DEFAULT_SECONDS)
@output.set_option
@output.json_option
@watchable
def command(file: Path, target: Path, timeout: float, settings: Sequence[str], as_json: bool, **style: Any) -> None:
    """Write one page with every picture, verdict and result of a file. The exit status is that of `check`.

    \b
    Examples:
      giry report coin.giry -o coin.html
      giry report coin.giry -o coin.html --types --watch
    """
    from giry.api.page import page
    from giry.formats.text import write_atomically

    out = output.Output(as_json, "pages")
    with out.reporting(file):
        if target.suffix.lower() not in (".html", ".htm"):
            raise GiryError(f"`{target}` must end in .html.")
        model = out.load(file, settings)
        outcomes: dict[tuple[str, str], Report | Result | GiryError] = {}
        for kind, name in [*(("check", name) for name in model.checks), *(("eval", name) for name in model.evals)]:
            try:
                if kind == "check":
                    outcomes[kind, name] = report = model.check(name, timeout=timeout)[0]
                    out.worsen({"refuted": output.REFUTED, "unknown": output.UNKNOWN}.get(report.verdict, output.OK))
                else:
                    outcomes[kind, name] = model.eval(name, timeout=timeout)
            except GiryError as error:
                outcomes[kind, name] = error
                out.complain(error, file)
        write_atomically(target, page(model, outcomes, timeout=timeout, **style).encode(errors="replace"))
        out.items.append({"file": str(file), "path": str(target)})
        out.say(str(target))
    out.finish()
