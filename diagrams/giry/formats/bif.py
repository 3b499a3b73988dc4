"""Reading BIF, the interchange format for Bayesian networks, as the various tools write it."""

from __future__ import annotations

import gzip
import io
import itertools
import math
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from giry.core import limits
from giry.core.errors import GiryError, Source, Span, nearest
from giry.formats.text import read_bytes, source_of
from giry.semantics.finite.networks import BayesNet, Variable

_ROUNDING = 1.001e-3  # how far from 1 the total of a row may be
_MOST_ENTRIES = 50_000_000

# A property may lack its semicolon, or hold braces inside quotes.
_NOISE = re.compile(
    r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)|property(?<![^\s;{}]property)\s(?![\s]*[,|)}{])(?:"[^"]*"|[^;}"])*+;?', re.S
)
_BLOCK = re.compile(
    r"\s*+(?:variable\s++([^\s{}][^{}]*+)\{\s*+type\s++discrete\s*+\[\s*+(\d{1,9})\s*+\]\s*+\{([^{}]*+)\}[\s;]*+\}"
    r"|probability\s*+\(([^{}()]*+)\)\s*+\{"
    r"|network\b[^{}]*+\{[^{}]*+\}|;|(\Z))"
)
_ENTRY = re.compile(r"[\s;]*+(?:(?:\(([^;]*)\)|(table|default)\b)([^;()]*+)(?:;|\Z)|\Z)")
# Inside quotes, punctuation is hidden as private characters until the names have been split.
_PUNCTUATION = " \t,;|(){}"
_HIDE = {ord(mark): 0x10FF00 + i for i, mark in enumerate(_PUNCTUATION)}
_REVEAL = {hidden: mark for mark, hidden in _HIDE.items()}


def read_bif(path: Path) -> BayesNet:
    """A file that is plain or gzipped, in UTF-8 or Latin-1."""
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise GiryError(f"`{path}` cannot be unpacked: it is cut short or damaged.") from None
        limits.at_most(limits.FILE_BYTES, len(data), "or more bytes when unpacked")
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    with limits.bulk_allocation():
        return _Reader(source_of(str(path), text)).network()


def _blanked(found: re.Match[str]) -> str:
    """Of the same length, so that places in the text stay right."""
    text = found[0]
    return f" {text[1:-1].translate(_HIDE)} " if text[0] == '"' else " " * len(text)


def _names(text: str, count: int) -> list[str]:
    """Names may hold spaces if commas show where they end."""
    names = text.replace(",", " ").split()
    return names if len(names) <= count else [" ".join(name.split()) for name in text.split(",")]


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, text = source, source.text
        self.is_quoted = '"' in text
        self.text = _NOISE.sub(_blanked, text) if self.is_quoted or "/" in text or "property" in text else text
        self.positions: dict[str, int] = {}
        self.states: list[tuple[str, ...]] = []
        self.declarations: list[re.Match[str]] = []

    def error(self, message: str, start: int, end: int) -> GiryError:
        start += len(self.text[start:end]) - len(self.text[start:end].lstrip())
        return GiryError(message.translate(_REVEAL), Span(self.source, start, max(start, end)))

    def network(self) -> BayesNet:
        found = self._blocks()
        if not self.states:
            raise self.error("This file declares no variable, so it is not a network in BIF.", 0, 0)
        blocks: dict[int, tuple[re.Match[str], int]] = {}
        families: dict[int, list[int]] = {}
        repeated = []
        for head, end in found:
            child, *parents = self._family(head)
            if child in blocks:
                repeated.append(self.error(f"`{self._name(child)}` has a table already.", *head.span(4)))
            blocks[child], families[child] = (head, end), parents
        numerals: list[str] = []
        variables = []
        for name, child in self.positions.items():
            limits.tick()
            if child not in blocks:
                raise self.error(f"`{name}` has no table.", *self.declarations[child].span(1))
            numerals += self._table(child, families[child], *blocks[child], _MOST_ENTRIES - len(numerals))
            states = self.states[child]
            if self.is_quoted:
                name, states = name.translate(_REVEAL), tuple([state.translate(_REVEAL) for state in states])
            variables.append(Variable(name, states, tuple(families[child])))
        if repeated:
            raise repeated[0]
        order = self._order(variables, blocks)
        try:
            written = np.array(numerals, dtype=np.float64)
            net = BayesNet(variables, order, written)
            if written.min() >= 0 and abs(net.totals - 1).max() <= _ROUNDING and not _FAINT.search(self.text):
                return net
        except ValueError:
            pass
        # Going through the rows one by one finds the place of what is wrong.
        for child, (head, end) in blocks.items():
            self._rows(child, families[child], head, end)
        return BayesNet(variables, order, np.array(numerals, dtype=np.float64))

    def _name(self, variable: int) -> str:
        return self.declarations[variable][1].strip()

    def _blocks(self) -> list[tuple[re.Match[str], int]]:
        """Declares the variables, and gives the head and the end of each table."""
        text, start, tables = self.text, 0, []
        while (found := _BLOCK.match(text, start)) and found[5] is None:
            start = found.end()
            if found[1]:
                self._declare(found)
            elif found[4] is not None:
                if (end := text.find("}", start)) < 0 or text.find("{", start, end) >= 0:
                    raise self.error(f"The table for `{found[4].strip()}` has no closing `}}`.", *found.span())
                tables.append((found, end))
                start = end + 1
        if not found:
            words = text[start : start + 200].replace("{", " ").split()
            usage = {
                "variable": f"Expected `variable {' '.join(words[1:2])} {{ type discrete [ n ] {{ states }}; }}` here.",
                "probability": "Expected `probability ( variable | parents ) { rows }` here.",
            }
            message = usage.get(
                words[0] if words else "", "Expected `network`, `variable` or `probability`, as in BIF."
            )
            raise self.error(message, start, start + len(text[start:]) - len(text[start:].lstrip()) + 1)
        return tables

    def _declare(self, found: re.Match[str]) -> None:
        name, count = found[1].strip(), int(found[2])
        states = tuple(_names(found[3], count))
        if name in self.positions:
            raise self.error(f"`{name}` is declared twice.", *found.span(1))
        if len(states) != count or not count:
            listed = len(found[3].replace(",", " ").split())
            raise self.error(f"`{name}` is declared with {count} states, but lists {listed}.", *found.span(3))
        if len(set(states)) != count:
            raise self.error(f"`{name}` lists a state twice.", *found.span(3))
        self.positions[name] = len(self.states)
        self.states.append(states)
        self.declarations.append(found)

    def _family(self, head: re.Match[str]) -> list[int]:
        names = head[4].replace("|", " ").replace(",", " ").split()
        if not all(map(self.positions.__contains__, names)) or not names:
            spaced = [name.strip() for name in re.split("[|,]", head[4])]
            if unknown := [name for name in spaced if name not in self.positions]:
                name = next((name for name in names if name not in self.positions), unknown[0])
                message = f"There is no variable named `{name}`.{nearest(name, self.positions)}"
                raise self.error(message, *head.span(4))
            names = spaced
        if len(set(names)) < len(names):
            cause = "is its own parent, which is a cycle" if names[0] in names[1:] else "has a parent twice"
            raise self.error(f"`{names[0]}` {cause}.", *head.span(4))
        return [self.positions[name] for name in names]

    def _table(self, child: int, parents: Sequence[int], head: re.Match[str], end: int, room: int) -> list[str]:
        """The numerals of a table. A whole table in the usual order is taken apart by columns, which is far quicker."""
        axes = [self.states[parent] for parent in reversed(parents)]
        rows, size, arity = math.prod(map(len, axes)), len(self.states[child]), len(parents)
        if rows * size > room:
            message = f"The table of `{self._name(child)}` is too large: the limit is {_MOST_ENTRIES:,} entries in all."
            raise self.error(message, *head.span(4))
        words = (
            self.text[head.end() : end]
            .replace(",", " ")
            .replace(";", " ")
            .replace("(", " ")
            .replace(")", " ) ")
            .split()
        )
        if len(words) == 1 + size and not parents and words[0] == "table":
            return words[1:]
        width = arity + 1 + size
        if parents and len(words) == rows * width and words[arity::width].count(")") == rows:
            keys = zip(*[words[i::width] for i in reversed(range(arity))])
            if list(keys) == list(itertools.product(*axes)):
                for remaining in range(width, size, -1):
                    del words[::remaining]
                return words
        return self._rows(child, parents, head, end)

    def _rows(self, child: int, parents: Sequence[int], head: re.Match[str], end: int) -> list[str]:
        name, size, axes = self._name(child), len(self.states[child]), [self.states[parent] for parent in parents]
        rows: dict[tuple[str, ...] | None, list[str]] = {}
        start = head.end()
        while (entry := _ENTRY.match(self.text, start, end)) and entry[3] is not None:
            limits.tick()
            start, numerals = entry.end(), entry[3].replace(",", " ").split()
            keys = list(itertools.product(*axes)) if entry[2] == "table" else [self._key(parents, name, entry)]
            if len(numerals) != len(keys) * size:
                what = "table" if entry[2] == "table" else "row"
                message = f"This {what} of `{name}` has {len(numerals)} numbers, but needs {len(keys) * size}."
                raise self.error(message, *entry.span())
            for i, key in enumerate(keys):
                if key in rows:
                    raise self.error(f"`{name}` has {_row(key)} twice.", *entry.span())
                rows[key] = numerals[i :: len(keys)]
                if complaint := _complaint(rows[key]):
                    raise self.error(f"In the table of `{name}`, {_row(key)} {complaint}.", *entry.span())
        if not entry:
            raise self.error(f"Expected `(states) numbers;`, `table` or `default` for `{name}`.", start, end)
        table = []
        for key in itertools.product(*reversed(axes)):
            if (row := rows.get(key[::-1]) or rows.get(None)) is None:
                raise self.error(f"The table of `{name}` is incomplete: it lacks {_row(key[::-1])}.", *head.span(4))
            table += row
        return table

    def _key(self, parents: Sequence[int], name: str, entry: re.Match[str]) -> tuple[str, ...] | None:
        if entry[1] is None:
            return None
        key = tuple(_names(entry[1], len(parents)))
        if len(key) != len(parents):
            raise self.error(
                f"`{name}` has {len(parents)} parents, but this row names {len(key)} states.", *entry.span(1)
            )
        for parent, state in zip(parents, key):
            if state not in self.states[parent]:
                advice = nearest(state, self.states[parent])
                message = f"In the table of `{name}`, `{self._name(parent)}` has no state `{state}`.{advice}"
                raise self.error(message, *entry.span(1))
        return key

    def _order(self, variables: Sequence[Variable], blocks: dict[int, tuple[re.Match[str], int]]) -> list[int]:
        """Parents first, and otherwise as declared."""
        placed: dict[int, None] = {}
        for root in range(len(variables)):
            path = {root: iter(variables[root].parents)}
            while path:
                last = next(reversed(path))
                if (parent := next((p for p in path[last] if p not in placed), None)) is None:
                    placed[path.popitem()[0]] = None
                elif parent in path:
                    cycle = [parent, *reversed(list(path)[list(path).index(parent) :])]
                    names = " -> ".join(f"`{variables[variable].name}`" for variable in cycle)
                    raise self.error(f"The network has a cycle: {names}.", *blocks[last][0].span(4))
                else:
                    path[parent] = iter(variables[parent].parents)
        return list(placed)


_FAINT = re.compile(r"-0*[3-9]\d\d|-0*[1-9]\d\d\d")


def _row(key: tuple[str, ...] | None) -> str:
    return "the default row" if key is None else f"the row for ({', '.join(key)})" if key else "the one row"


def _complaint(numerals: Sequence[str]) -> str | None:
    numbers = []
    for numeral in numerals:
        try:
            numbers.append(number := float(numeral))
        except ValueError:
            return f"has `{numeral}`, which is not a number"
        if not 0 <= number < math.inf:
            return f"has `{numeral}`, which is {'negative' if number < 0 else 'not a probability'}"
        if number < 1e-300 and numeral.lower().partition("e")[0].strip("+-.0"):
            return f"has `{numeral}`, which is below 1e-300, the least that BIF can hold"
    return None if abs(sum(numbers) - 1) <= _ROUNDING else f"has total {sum(numbers):.6g}, and not 1"
