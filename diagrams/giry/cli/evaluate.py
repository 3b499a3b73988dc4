"""`giry eval`"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from giry.cli import output
from giry.core.errors import GiryError, nearest
from giry.core.limits import DEFAULT_SECONDS

if TYPE_CHECKING:
    from giry.api.results import Result


@click.command("eval")
@output.file_argument
@click.argument("names", nargs=-1)
@click.option("-e", "--expression", "expressions", multiple=True, metavar="EXPR", help="Evaluate this expression.")
@click.option(
    "--tolerance", type=click.FloatRange(1e-14, 0.1), default=1e-8, metavar="T", help="Largest error to accept [1e-8]."
)
@click.option("--plot", type=click.Path(path_type=Path), metavar="F", help="Plot the results: .svg, .png or .pdf.")
@click.option("--overlay", is_flag=True, help="Plot the results on one pair of axes, not side by side.")
@output.timeout_option(3 * DEFAULT_SECONDS)
@output.method_option
@output.set_option
@output.json_option
def command(
    file: Path,
    names: Sequence[str],
    expressions: Sequence[str],
    tolerance: float,
    plot: Path | None,
    overlay: bool,
    timeout: float,
    method: str,
    settings: Sequence[str],
    as_json: bool,
) -> None:
    """Evaluate the evals of a file, those that are named, or expressions.

    \b
    Examples:
      giry eval coin.giry
      giry eval coin.giry -e 'Beta(1, 1) | Flip << is(1)'
      giry eval normal.giry posterior --set nu=2 --json
    """
    out = output.Output(as_json, "evals")
    with out.reporting(file):
        model = out.load(file, settings)
        results = []
        known = [*model.evals, *model.module.names]
        for name in [*names, *expressions] or model.evals:
            with out.reporting(file):
                if name in names and name not in known:
                    if f"eval {name}" in model.module.broken:
                        continue
                    raise GiryError(f"There is no eval named `{name}`.{nearest(name, known)}")
                result = model.eval(name, method=method, tolerance=tolerance, timeout=timeout)
                results.append(result)
                out.items.append(result.to_json())
                out.say(described(result))
        if not out.items and not out.errors:
            out.say("no evals")
        if plot and not out.errors:
            from giry.api.plots import save_plot

            save_plot(results, plot, overlay)
    out.finish()


def described(result: Result) -> str:
    return f"{click.style(result.name, bold=True)} = {result.text}"
