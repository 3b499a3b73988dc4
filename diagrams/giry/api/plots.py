"""Plots of results."""

from collections.abc import Sequence
from pathlib import Path

from giry.api.results import Result
from giry.core.errors import GiryError


def save_plot(results: Sequence[Result], path: Path, overlay: bool = False) -> None:
    raise GiryError("Plots are not built yet.")
