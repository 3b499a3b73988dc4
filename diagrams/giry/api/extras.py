"""Packages that only some users need."""

from importlib import import_module
from typing import Any

from giry.core.errors import GiryError


def extra(module: str, name: str) -> Any:
    """Import a module that the extra with this name installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as missing:
        raise GiryError(f'This needs `{missing.name}`. In the folder of Giry, run `pip install ".[{name}]"`.') from None
