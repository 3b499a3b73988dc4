"""`giry eval`"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from giry.cli import output
from giry.core.errors import GiryError, nearest
from giry.core.limits import DEFAULT_SECONDS
from giry.core.ranges import is_numeric
from giry.semantics.grid import progress

if TYPE_CHECKING:
    from giry.api.results import Result

_LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)
_QUIET_SECONDS, _REFRESH_SECONDS = 1.0, 0.2


@click.command("eval")
@output.file_argument
@click.argument("names", nargs=-1)
@click.option("-e", "--expression", "expressions", multiple=True, metavar="EXPR", help="Evaluate this expression.")
@click.option(
    "--tolerance", type=click.FloatRange(1e-14, 0.1), default=1e-8, metavar="T", help="Largest error to accept [1e-8]."
)
@click.option("--interval", type=_LEVEL, metavar="P", help="Add the central credible interval with this probability.")
@click.option("--quantile", "quantiles", type=_LEVEL, multiple=True, metavar="P", help="Add this quantile.")
@click.option("--density", "densities", type=float, multiple=True, metavar="X", help="Add the density at X.")
@click.option("--cdf", "cdfs", type=float, multiple=True, metavar="X", help="Add the probability of at most X.")
@click.option("--samples", type=click.IntRange(1, 10**6), metavar="N", help="Add so many joint draws.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="S", help="The seed of the draws [0].")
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
    interval: float | None,
    quantiles: Sequence[float],
    densities: Sequence[float],
    cdfs: Sequence[float],
    samples: int | None,
    seed: int,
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
      giry eval schools.giry --interval 0.9 --samples 5 --seed 1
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
                with _progress(name):
                    result = model.eval(name, method=method, tolerance=tolerance, timeout=timeout)
                results.append(result)
                out.items.append(item := result.to_json())
                out.say(described(result))
                with _progress(name):
                    lines = _summarise(
                        result, item, interval, {"quantile": quantiles, "density": densities, "cdf": cdfs}
                    )
                    lines += _draw(result, item, samples, seed) if samples and result.answer.wires else []
                for line in lines:
                    out.say(f"  {line}")
        if not out.items and not out.errors:
            out.say("no evals")
        if plot and not out.errors:
            from giry.api.plots import save_plot

            save_plot(results, plot, overlay)
    out.finish()


def described(result: Result) -> str:
    error = click.style(f"  (error {result.error_estimate:.0e})", dim=True) if result.method == "grid" else ""
    return f"{click.style(result.name, bold=True)} {'' if result.text.startswith('≈') else '= '}{result.text}{error}"


def _summarise(
    result: Result, item: dict[str, Any], interval: float | None, asked: Mapping[str, Sequence[float]]
) -> list[str]:
    """Add what was asked for to each wire that carries one number."""
    lines = []
    for position, wire in enumerate(item["wires"]):
        if not is_numeric(result.query.cod[position]):
            continue
        title = f"{wire['name'] or position}: " if len(item["wires"]) > 1 else ""
        # Quantiles are known relative to the spread, which may lie far below them.
        extra = max(0, round(math.log10(abs(wire["mean"]) / wire["sd"]))) if wire["mean"] and wire["sd"] else 0
        digits = max(1, -round(math.log10(result.query.tolerance)) - 1)
        if interval:
            wire["interval"] = lo, hi = result.interval(interval, position)
            lines.append(f"{title}{100 * interval:g}% interval [{lo:.{digits + extra}g}, {hi:.{digits + extra}g}]")
        for what, points in asked.items():
            if points:
                wire[what] = list(zip(points, getattr(result, what)(points, position).tolist()))
                shown = digits + extra * (what == "quantile")
                lines += [f"{title}{what}({point:.15g}) = {value:.{shown}g}" for point, value in wire[what]]
    return lines


def _draw(result: Result, item: dict[str, Any], count: int, seed: int) -> list[str]:
    item["samples"] = list(zip(*(column.tolist() for column in result.sample(count, seed))))
    return [", ".join(map(str, row)) for row in item["samples"]]


@contextmanager
def _progress(name: str) -> Iterator[None]:
    """Keep a line on a terminal up to date while the work is long."""
    start, shown = monotonic(), 0.0

    def show(text: str) -> None:
        nonlocal shown
        if (elapsed := monotonic() - start) > max(_QUIET_SECONDS, shown + _REFRESH_SECONDS) and sys.stderr.isatty():
            shown, line = elapsed, f"{name[:30]}: {elapsed:.0f} s, {text}"
            click.echo(f"\r\x1b[K{line[:79]}", nl=False, err=True)

    try:
        with progress.listening(show):
            yield
    finally:
        if shown:
            click.echo("\r\x1b[K", nl=False, err=True)
