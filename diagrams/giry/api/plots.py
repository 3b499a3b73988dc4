"""Which plots show a result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from giry.core.errors import GiryError
from giry.formats.text import write_atomically
from giry.render import plots
from giry.render.plots import Bars, Panel

if TYPE_CHECKING:
    from giry.api.results import Result


def _panels(result: Result) -> list[Panel]:
    wires = [wire for wire in result.answer.wires if wire.probabilities]
    return [Panel(result.name, [Bars(result.name, dict(wire.probabilities or {}))], wire.name or "") for wire in wires]


def plot(results: Sequence[Result], ending: str, overlay: bool = False) -> bytes:
    if not (panels := [panel for result in results for panel in _panels(result)]):
        raise GiryError("There is nothing to plot.")
    return plots.plot(panels, ending)


def save_plot(results: Sequence[Result], path: Path, overlay: bool = False) -> None:
    write_atomically(path, plot(results, path.suffix[1:].lower(), overlay))
