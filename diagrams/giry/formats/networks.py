"""Bayesian networks as diagrams."""

from pathlib import Path

from giry.core.diagram import Diagram
from giry.core.errors import GiryError


def network_diagram(path: Path) -> Diagram:
    """A state with one named output for each variable, on which `do` works."""
    raise GiryError("Networks cannot be read yet.")
