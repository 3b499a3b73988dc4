"""Reading and writing whole files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from giry.core import limits
from giry.core.errors import GiryError, Source, Span

_reads: ContextVar[dict[Path, int | None] | None] = ContextVar("reads", default=None)


@contextmanager
def recording_reads() -> Iterator[dict[Path, int | None]]:
    """Collects each file that is asked for, with its time stamp then."""
    read: dict[Path, int | None] = {}
    token = _reads.set(read)
    try:
        yield read
    finally:
        _reads.reset(token)


def time_stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        if (read := _reads.get()) is not None:
            read[path.resolve()] = time_stamp(path)
        if not path.is_file():
            raise GiryError(f"`{path}` is {'not a file' if path.exists() else 'missing'}.")
        if path.stat().st_size > limit:
            raise GiryError(f"`{path}` is too large: the limit is {limit:,} bytes.")
        return path.read_bytes()
    except (OSError, ValueError) as problem:
        raise GiryError(f"`{path}` cannot be read: {getattr(problem, 'strerror', problem)}.") from None


def source_of(name: str, text: str) -> Source:
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_source(path: Path, limit: int = limits.SOURCE_BYTES) -> Source:
    data = read_bytes(path, limit)
    try:
        return source_of(str(path), data.decode("utf-8"))
    except UnicodeDecodeError as problem:
        start = len(source_of("", data[: problem.start].decode("utf-8")).text)
        span = Span(source_of(str(path), data.decode("utf-8", "replace")), start, start + 1)
        raise GiryError("This file is not UTF-8. Save it with that encoding.", span) from None


def write_atomically(path: Path, data: bytes) -> None:
    """Either the whole new file is there afterwards, or the old one is."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".giry-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            os.replace(draft, path)
    except OSError as problem:
        raise GiryError(f"`{path}` cannot be written: {problem.strerror}.") from None
