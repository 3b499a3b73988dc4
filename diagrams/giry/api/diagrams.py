"""Diagrams in Python: they compose with operators, evaluate, draw themselves and print as source."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

from giry.api.arrays import to_term
from giry.core import diagram as core
from giry.core.errors import GiryError, Source
from giry.core.printing import show
from giry.core.program import Kind
from giry.syntax.modules import elaborate_expression
from giry.syntax.terms import Rows, Term

if TYPE_CHECKING:
    from giry.api.model import Model
    from giry.api.reports import Report
    from giry.api.results import Result


class Level(IntEnum):
    """How tightly a form binds, as in the grammar."""

    ANY = 0
    SEQUENCE = 1
    UPDATE = 2
    CONJUNCTION = 3
    PULLBACK = 4
    SUM = 5
    PRODUCT = 6
    ATOM = 7


class Spelling(NamedTuple):
    """Source text as a tree of pieces, so that composing does not copy it."""

    level: Level
    pieces: tuple[str | Spelling | Rows, ...]

    def text(self) -> str:
        words, stack = list[str](), list[str | Spelling | Rows]([self])
        while stack:
            piece = stack.pop()
            if isinstance(piece, Spelling):
                stack += reversed(piece.pieces)
            else:
                words.append(piece if isinstance(piece, str) else show(piece.listed()))
        return "".join(words)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Diagram(core.Diagram):
    """A compiled diagram that remembers its text, and the models in which the names of that text are declared.

    `f >> g` is `f ; g`, and `f * g` or `f @ g` is side by side. `+ - | & <<` are as in the language.
    """

    spelling: Spelling
    models: tuple[Model, ...]

    @staticmethod
    def of(compiled: core.Diagram, spelling: Spelling, models: Sequence[Model]) -> Diagram:
        parts = {field.name: getattr(compiled, field.name) for field in fields(core.Diagram)}
        return Diagram(**parts, spelling=spelling, models=tuple(dict.fromkeys(models)))

    def _form(self, level: Level, *pieces: Any) -> Diagram:
        """Compile a form from its punctuation, as strings, and its operands, each with its loosest level."""
        operands: dict[str, Term] = {}
        template, spelled, models = "", list[str | Spelling | Rows](), list(self.models)
        for piece in pieces:
            if isinstance(piece, str):
                template += piece
                spelled.append(piece)
                continue
            operand, loosest = piece
            term = operand if isinstance(operand, Diagram) else to_term(operand)
            template += (name := f"operand{len(operands)}")
            operands[name] = term
            if isinstance(term, Diagram):
                models += term.models
                spelled += [term.spelling] if term.spelling.level >= loosest else ["(", term.spelling, ")"]
            else:
                text = term if isinstance(term, Rows) else show(term)
                spelled += (
                    ["(", text, ")"]
                    if isinstance(text, str) and loosest > Level.SUM and set(text) & set("/-")
                    else [text]
                )
        model = self.models[0]
        try:
            compiled = elaborate_expression(model.blank, Source("<python>", template), model.library, operands)
        except GiryError as error:
            raise type(error)(error.message) from None
        return Diagram.of(compiled, Spelling(level, tuple(spelled)), models)

    def _infix(self, left: Any, sign: str, right: Any, level: Level) -> Diagram:
        return self._form(level, (left, level), f" {sign} ", (right, Level(level + 1)))

    def __rshift__(self, other: Diagram) -> Diagram:
        return self._infix(self, ";", other, Level.SEQUENCE)

    def __or__(self, predicate: Diagram) -> Diagram:
        return self._infix(self, "|", predicate, Level.UPDATE)

    def __and__(self, predicate: Diagram) -> Diagram:
        return self._infix(self, "&", predicate, Level.CONJUNCTION)

    def __lshift__(self, predicate: Diagram) -> Diagram:
        return self._infix(self, "<<", predicate, Level.PULLBACK)

    def __add__(self, other: Any) -> Diagram:
        return self._infix(self, "+", other, Level.SUM)

    def __sub__(self, other: Any) -> Diagram:
        return self._infix(self, "-", other, Level.SUM)

    def __rsub__(self, number: Any) -> Diagram:
        return self._infix(number, "-", self, Level.SUM)

    def __mul__(self, other: Any) -> Diagram:
        return self._infix(self, "*", other, Level.PRODUCT)

    __matmul__ = __mul__

    def __rmul__(self, number: Any) -> Diagram:
        return self._infix(number, "*", self, Level.PRODUCT)

    def __call__(self, *values: Any) -> Diagram:
        """Feed values to the inputs. Each `...` stays an input."""
        given = [
            piece
            for value in values
            for piece in (", ", "_" if isinstance(value, EllipsisType) else (value, Level.ANY))
        ]
        if self.kind == Kind.FUNCTION and not any(value is ... for value in values):
            # In source, a `fun` with all of its arguments would be a value.
            return self._form(Level.SEQUENCE, "|", *given[1:], "> ; ", (self, Level.UPDATE))
        return self._form(Level.ATOM, (self, Level.ATOM), "(", *given[1:], ")")

    def dagger(self, prior: Diagram) -> Diagram:
        """The Bayesian inversion of this channel."""
        return self._form(Level.ATOM, "dagger(", (self, Level.ANY), ", ", (prior, Level.ANY), ")")

    def likelihood(self, observations: Any) -> Diagram:
        """The predicate that weighs an input by the density of all of these observations."""
        return self._form(Level.ATOM, "likelihood(", (self, Level.ANY), ", ", (observations, Level.ANY), ")")

    def eval(self, **options: Any) -> Result:
        """Takes the options of `Model.eval`."""
        return self.models[0].eval(self, **options)

    def equals(self, other: Diagram, **options: Any) -> Report:
        """Decide `self = other`, under the assumptions of this diagram's model. Takes the options of `Model.check`."""
        return self.models[0].compare(self, other, **options)

    def source(self, name: str = "main") -> str:
        """A file that stands alone and declares this diagram under that name."""
        declared: dict[str, str] = {}
        for model in self.models:
            for key, text in model.definitions().items():
                if declared.setdefault(key, text) != text:
                    raise GiryError(
                        f"This diagram joins two models that each declare `{key}`, so it has no one source."
                    )
        if name in declared:
            raise GiryError(f"`{name}` is taken. Give `source` another name for the diagram.")
        return "\n".join([*declared.values(), f"diagram {name} = {self}", ""])

    def to_discopy(self) -> Any:
        """The same wiring as a `discopy.markov.Diagram`, with each box known by its label."""
        from giry.api.discopy import to_discopy

        return to_discopy(self)

    def save(self, path: str | os.PathLike[str], **style: Any) -> None:
        """Draw the diagram into a `.svg`, `.png`, `.pdf`, `.tex` or `.dot` file. Keywords are as for `giry draw`."""
        from giry.api.pictures import save

        save(self, Path(path), **style)

    def _repr_svg_(self) -> str | None:
        from giry.api.pictures import svg

        try:
            return svg(self)
        except GiryError:
            return None  # It is too large to draw, and a notebook then shows its text.

    def __str__(self) -> str:
        return self.spelling.text()

    def __repr__(self) -> str:
        return f"<Diagram {str(self)[:200]} : {self.shape}>"
