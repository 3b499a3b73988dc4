"""Limits on the size of input and on time. docs/limits.md states them for users."""

from __future__ import annotations

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from giry.core.errors import TooLarge

FILE_BYTES = 200_000_000
SOURCE_BYTES = 20_000_000
NESTING = 500
IMPORT_DEPTH = 30
BOXES = 2_000_000
ROWS = 20_000_000
NUMBER_DIGITS = 300_000
NUMBER_BITS = int(NUMBER_DIGITS * math.log2(10))
ENTRIES = 1_000_000
MATRIX_SIZE = 12
INLINED_OPERATIONS = 50_000
DEFAULT_SECONDS = 20.0

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


def at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        shown = f"{count:,}" if count < 10**18 else "more than 10^18"
        raise TooLarge(f"This is too large: it has {shown} {what}, and the limit is {limit:,}.")


class OutOfTime(Exception):
    """The innermost time budget is spent."""


@contextmanager
def time_budget(seconds: float) -> Iterator[None]:
    """Make `tick` raise after so many seconds. An outer budget still holds."""
    token = _deadline.set(min(_deadline.get(), monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def seconds_left() -> float:
    return _deadline.get() - monotonic()


def tick() -> None:
    """Every loop whose length depends on the input calls this."""
    if monotonic() > _deadline.get():
        raise OutOfTime


@contextmanager
def bulk_allocation() -> Iterator[None]:
    """Keep the cycle collector to young objects: its passes over a million nodes would outlast their making."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000, 100, 2**30)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
