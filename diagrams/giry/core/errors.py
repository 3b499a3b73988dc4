"""The two ways in which work stops: the input is bad, or a method cannot answer."""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_SHOWN_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Source:
    """A text and the name that messages call it by."""

    name: str
    text: str

    @cached_property
    def line_starts(self) -> list[int]:
        starts = [0]
        for line in self.text.split("\n")[:-1]:
            starts.append(starts[-1] + len(line) + 1)
        return starts


class Span(NamedTuple):
    """The characters `start:end` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line_text(self) -> str:
        text, start = self.source.text, self.start - self.column + 1
        end = text.find("\n", start)
        return text[start : len(text) if end < 0 else end]

    def excerpt(self, paint: Callable[[str], str] = str) -> str:
        """Lines to follow a message: the place, and its source line with the span marked."""
        skipped = self.column - _SHOWN_WIDTH // 2 if self.column > _SHOWN_WIDTH else 0
        line = "".join(c if c.isprintable() else " " for c in self.line_text[skipped : skipped + 2 * _SHOWN_WIDTH])
        column = self.column - 1 - skipped
        marks = "^" * max(1, _width(line[column : column + self.end - self.start]))
        gutter = " " * len(str(self.line))
        place = f"{self.source.name}:{self.line}:{self.column}"
        return f"\n{gutter}--> {place}\n{self.line} | {line}\n{gutter} | {' ' * _width(line[:column])}{paint(marks)}"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class GiryError(Exception):
    """Bad input, with its cause in the user's terms and, where known, its place."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span

    def at(self, span: Span | None) -> GiryError:
        """Give the error a place, unless it already has a more exact one."""
        self.span = self.span or span
        return self

    def each(self) -> Sequence[GiryError]:
        """The independent errors that this stands for."""
        return [self]

    def __str__(self) -> str:
        return self.message + (self.span.excerpt() if self.span else "")


class ErrorList(GiryError):
    """Several independent errors."""

    def __init__(self, errors: Sequence[GiryError]) -> None:
        super().__init__(errors[0].message, errors[0].span)
        self.errors = [single for error in errors for single in error.each()]

    def each(self) -> Sequence[GiryError]:
        return self.errors

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class Mismatch(GiryError):
    """Wires that should meet differ in number or type."""


class Unclear(GiryError):
    """A type or size that only the wires that arrive could tell."""


class TooLarge(GiryError):
    """Input past one of the limits."""


class Undefined(GiryError):
    """A requirement fails with positive probability. This refutes a claim, and is an error in an eval."""


class ZeroMass(GiryError):
    """An update, `given`, `normalize`, `dagger` or `conditional` divides by a total mass of 0."""


class Declined(Exception):
    """A method cannot answer. The message says why, in the user's terms, and the next method is tried."""


class NotApplicable(Declined):
    """A method is not meant for this, which the user need not hear."""


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the names closest to a misspelt one, or nothing."""
    from difflib import get_close_matches

    by_folded = {other.casefold(): other for other in names}
    close = get_close_matches(name.casefold(), list(by_folded), n=3)
    return f" Did you mean {' or '.join(f'`{by_folded[other]}`' for other in close)}?" if close else ""
