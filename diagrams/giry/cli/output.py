"""What all commands share: options, errors, JSON and the exit status."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from giry.core.errors import GiryError

if TYPE_CHECKING:
    from giry.api.model import Model

Command = TypeVar("Command", bound=Callable[..., Any])

OK, REFUTED, BAD_INPUT, UNKNOWN = range(4)
_PRECEDENCE = [OK, UNKNOWN, REFUTED, BAD_INPUT]

file_argument = click.argument("file", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
method_option = click.option(
    "--method", type=click.Choice(["auto", "grid"]), default="auto", help="`grid` uses the discretised semantics alone."
)
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Give a param or let this value."
)


def timeout_option(default: float) -> Callable[[Command], Command]:
    seconds = click.FloatRange(0, min_open=True)
    return click.option(
        "--timeout", type=seconds, default=default, metavar="S", help=f"Seconds for each item [{default:g}]."
    )


class Output:
    """Prints text as it comes, or gathers JSON under `key`. `finish` exits with the worst status."""

    def __init__(self, as_json: bool = False, key: str | None = None) -> None:
        self.as_json = as_json
        self.key = key
        self.items: list[dict[str, Any]] = []
        self.errors: list[dict[str, Any]] = []
        self.status = OK

    def say(self, text: str) -> None:
        if not self.as_json:
            click.echo(text)

    def worsen(self, status: int) -> None:
        self.status = max(self.status, status, key=_PRECEDENCE.index)

    def complain(self, problem: GiryError, file: Path | None = None) -> None:
        self.worsen(BAD_INPUT)
        for error in problem.each():
            span = error.span
            place = {"file": span.source.name if span else file and str(file), "line": span and span.line}
            entry = {**place, "column": span and span.column, "message": error.message}
            if entry not in self.errors:
                self.errors.append(entry)
                excerpt = span.excerpt(partial(click.style, fg="red")) if span else ""
                if not self.as_json:
                    click.echo(f"{click.style('error', fg='red', bold=True)}: {error.message}{excerpt}", err=True)

    @contextmanager
    def reporting(self, file: Path | None = None) -> Iterator[None]:
        """Report bad input from the block, and go on after it."""
        try:
            yield
        except GiryError as error:
            self.complain(error, file)

    def load(self, file: Path, settings: Sequence[str] = ()) -> Model:
        """The model, with the errors in its checks and evals reported."""
        model = load(file, settings)
        for error in model.errors:
            self.complain(error)
        return model

    def finish(self) -> NoReturn:
        if self.as_json:
            answer = {
                **({self.key: self.items} if self.key else {}),
                **({"errors": self.errors} if self.errors else {}),
            }
            click.echo(json.dumps(_finite(answer)))
        raise SystemExit(self.status)


def load(file: Path, settings: Sequence[str] = ()) -> Model:
    from giry.api.model import Model
    from giry.formats.text import read_source

    values = assignments(settings, "--set")
    model = Model(read_source(file), values)
    model.require_used(values)
    return model


def source_files(paths: Sequence[Path]) -> list[Path]:
    """The files, and the `.giry` files below the folders other than in hidden ones, each once."""

    def below(folder: Path) -> list[Path]:
        found = sorted(folder.rglob("*.giry"))
        return [f for f in found if f.is_file() and not any(part[0] == "." for part in f.relative_to(folder).parts)]

    return list(dict.fromkeys(file for path in paths for file in (below(path) if os.path.isdir(path) else [path])))


def assignments(texts: Sequence[str], option: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for text, (name, sign, value) in zip(texts, pairs):
        if not (name and sign and value):
            raise GiryError(f"`{option} {text}` should be `{option} NAME=VALUE`.")
        if any(other.strip() == name.strip() and setting != value for other, _, setting in pairs):
            raise GiryError(f"`{option}` gives `{name}` two values.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _finite(item: Any) -> Any:
    """JSON has no infinities."""
    if isinstance(item, dict):
        return {key: _finite(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_finite(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
