"""Giry: a compiler, evaluator and equation checker for probabilistic string diagrams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from giry.api.model import Model, load, parse
    from giry.api.reports import Report
    from giry.api.results import Result
    from giry.core.errors import GiryError

__all__ = ["GiryError", "Model", "Report", "Result", "load", "parse"]

# Names are imported on first use, so that `giry --help` loads nothing heavy.
_HOMES = {
    "GiryError": "core.errors",
    "Model": "api.model",
    "Report": "api.reports",
    "Result": "api.results",
    "load": "api.model",
    "load_network": "api.network",
    "parse": "api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'giry' has no attribute {name!r}")
    return getattr(import_module(f"giry.{_HOMES[name]}"), name)
