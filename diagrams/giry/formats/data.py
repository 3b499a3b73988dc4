"""Columns of CSV files."""

from pathlib import Path

from giry.core.errors import GiryError
from giry.syntax.terms import Rows


def read_column(path: Path, heading: str | int | None) -> Rows:
    """The column with this heading or position, or with neither the only one."""
    raise GiryError("CSV files cannot be read yet.")
