"""Giry: a compiler, evaluator and equation checker for probabilistic string diagrams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from giry.api.diagrams import Diagram
    from giry.api.discopy import from_discopy
    from giry.api.model import Model, box, diagram, load, parse
    from giry.api.network import Network, load_network
    from giry.api.reports import Report
    from giry.api.results import Result
    from giry.core.errors import GiryError

__all__ = [
    "Diagram",
    "GiryError",
    "Model",
    "Network",
    "Report",
    "Result",
    "box",
    "diagram",
    "from_discopy",
    "load",
    "load_network",
    "parse",
]

# Names are imported on first use, so that `giry --help` loads nothing heavy.
_HOMES = {
    "api.diagrams": ["Diagram"],
    "api.discopy": ["from_discopy"],
    "api.model": ["Model", "box", "diagram", "load", "parse"],
    "api.network": ["Network", "load_network"],
    "api.notebook": ["load_ipython_extension"],
    "api.reports": ["Report"],
    "api.results": ["Result"],
    "core.errors": ["GiryError"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"giry.{home}"), name)
    raise AttributeError(f"module 'giry' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
