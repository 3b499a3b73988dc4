"""Columns of CSV files, as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from giry.core import limits
from giry.core.columns import Column
from giry.core.errors import GiryError, Source, Span, nearest
from giry.formats.text import read_source
from giry.syntax.terms import Rows

_SAMPLE_ROWS = 200
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_TOTALS = {"total", "totals", "grand total", "sum"}


class _Notation:
    """A way to write numbers. Digits may be grouped in threes by the mark that is not the decimal one."""

    def __init__(self, decimal: str, group: str) -> None:
        marks = f"{group} '’\u00a0\u202f"
        whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+)"
        self.reads = re.compile(
            rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+|\s?%)?"
        ).fullmatch
        self.plain = str.maketrans({decimal: ".", "−": "-", "%": "e-2"} | dict.fromkeys(marks, ""))


_POINT, _COMMA = _Notation(".", ","), _Notation(",", ".")


def _plain(cell: str) -> str:
    """With accents composed, as in source files."""
    return unicodedata.normalize("NFC", cell)


def _is_number(cell: str) -> bool:
    return bool(_POINT.reads(cell) or _COMMA.reads(cell))


@dataclass(frozen=True)
class _Table:
    source: Source
    delimiter: str

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold something, each with the line on which it ends."""
        reader = csv.reader(io.StringIO(self.source.text), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if (text := "".join(row).strip()) and not text.startswith("sep="):
                    yield reader.line_num, row
        except csv.Error as problem:
            raise self.error(reader.line_num, f"This row cannot be read: {problem}.") from None

    def sample(self) -> list[tuple[int, list[str]]]:
        return [(line, [cell.strip() for cell in row]) for line, row in islice(self.rows(), _SAMPLE_ROWS)]

    def regularity(self) -> int:
        """How many of the first rows split into the same number of cells, if that is several."""
        widths = Counter(len(row) for _, row in self.sample())
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return widths[width] if width > 1 else 0

    def error(self, line: int, message: str, position: int = 0) -> GiryError:
        start = self.source.line_starts[line - 1]
        cells = re.compile(rf'(?:"[^"\n]*"|[^\n{self.delimiter}])*[{self.delimiter}]?')
        *_, found = islice(cells.finditer(self.source.text, start), position + 1)
        return GiryError(message, Span(self.source, found.start(), found.start() + len(found[0].rstrip(",;\t"))))


def read_column(path: Path, heading: str | int | None) -> Rows:
    """The column with this heading or position, or with neither the only one."""
    source = read_source(path, limits.FILE_BYTES)
    table = max((_Table(source, delimiter) for delimiter in "\t;,"), key=_Table.regularity)
    if table.delimiter == "," and all(len(row) == 1 or _is_number(",".join(row)) for _, row in table.sample()):
        table = _Table(source, ";") if any(len(row) == 1 for _, row in table.sample()[:1]) else table
    if not (sample := table.sample()):
        raise GiryError(f"`{path}` is empty.")
    header_line, position, width = (
        _by_heading(table, sample, heading) if isinstance(heading, str) else _by_position(table, sample, heading)
    )
    name = heading if isinstance(heading, str) else "data"
    title = f"column `{heading}`" if isinstance(heading, str) else f"column {position + 1}"
    lines, cells, row = [], [], [""]
    for line, row in table.rows():
        if line > header_line:
            if len(row) > width and any(map(str.strip, row[width:])):
                raise table.error(line, f"Row {line} has {len(row)} cells, but the table has {width} columns.", width)
            lines.append(line)
            cells.append(row[position].strip() if position < len(row) else "")
    limits.at_most(limits.ROWS, len(cells), "rows")
    if not cells:
        raise table.error(header_line, "There is no row below this header.", position)
    if position and row[0].strip(" :").casefold() in _TOTALS:
        raise table.error(lines[-1], f"Row {lines[-1]} is a total and not an observation. Delete it.")

    def bad(cell: str, complaint: str) -> GiryError:
        line = lines[cells.index(cell)]
        return table.error(line, f"Row {line}, {title}: {complaint}", position)

    distinct = list(dict.fromkeys(cells))
    notations = [notation for notation in (_POINT, _COMMA) if all(map(notation.reads, distinct))]
    if not notations:
        if (empty := next((cell for cell in distinct if cell.casefold() in _MISSING), None)) is not None:
            raise bad(empty, "the value is missing. Fill it in, or delete the row.")
        if 2 * sum(map(_is_number, cells)) >= len(cells):
            usual = max(_POINT, _COMMA, key=lambda notation: sum(bool(notation.reads(cell)) for cell in distinct))
            odd = next(cell for cell in distinct if not usual.reads(cell))
            raise bad(odd, f"`{odd[:40]}` is not a number{' like the others' if _is_number(odd) else ''}.")
        if not isinstance(heading, str):
            raise bad(cells[0], 'a column of labels must be named by its heading, as in `csv("file.csv", "side")`.')
        return Rows.of_labels(list(map(_plain, cells)), name)
    if len(notations) == 2 and (unclear := next((cell for cell in distinct if "." in cell or "," in cell), None)):
        notations = _likely_notations(table, unclear, [cell for _, row in sample for cell in row])
        if len(notations) != 1:
            whole, decimal = re.sub("[.,]", "", unclear), unclear.replace(",", ".")
            raise bad(unclear, f"`{unclear}` could be {whole} or {decimal}. Write `{whole}` or `{unclear}0`.")
    return Rows.of_column(Column.of_numerals("\n".join(cells).translate(notations[0].plain).split(), name))


def _likely_notations(table: _Table, unclear: str, others: Sequence[str]) -> list[_Notation]:
    """How to read a cell such as `1,234`, going by the rest of the file."""
    if "." in unclear and table.delimiter != ";":
        return [_POINT]
    pairs = ((_POINT, _COMMA), (_COMMA, _POINT))
    shown = [one for one, other in pairs if any(one.reads(cell) and not other.reads(cell) for cell in others)]
    return shown or ([_POINT] if "." in unclear and ";" not in table.source.text else [])


def _by_heading(table: _Table, sample: Sequence[tuple[int, list[str]]], heading: str) -> tuple[int, int, int]:
    """The header's line, the column's position and the table's width. A title may repeat the heading."""
    alike = {cell for _, row in sample for cell in row if _plain(cell).casefold() == heading.casefold()}
    heading = alike.pop() if len(alike) == 1 else heading
    if not (headers := [(line, row) for line, row in sample if heading in row]):
        line, row = max(sample[:20], key=lambda entry: sum(map(bool, entry[1])))
        listed = ", ".join(f"`{cell[:40]}`" for cell in row[:12] if cell)
        raise GiryError(
            f"`{table.source.name}` has no column `{heading}`.{nearest(heading, row) or f' It has {listed}.'}"
        )
    line, row = max(headers, key=lambda entry: sum(map(bool, entry[1])))
    if row.count(heading) > 1:
        raise table.error(line, f"Several columns are headed `{heading}`. Rename one, or give a position from 0.")
    return line, row.index(heading), len(row)


def _by_position(table: _Table, sample: Sequence[tuple[int, list[str]]], position: int | None) -> tuple[int, int, int]:
    """The same, where the first full row is a header unless it has a number in this column."""
    filled = Counter(sum(map(bool, row)) for _, row in sample).most_common(1)[0][0]
    line, row = next((line, row) for line, row in sample if sum(map(bool, row)) >= filled)
    if position is None and sum(map(bool, row)) > 1:
        raise table.error(line, 'This file has several columns. Name one, as in `csv("file.csv", "heading")`.')
    position = next(i for i, cell in enumerate(row) if cell) if position is None else position
    if not 0 <= position < len(row):
        raise table.error(line, f"There is no column at position {position}: they run from 0 to {len(row) - 1}.")
    return line - _is_number(row[position]), position, len(row)
