"""What an editor asks about a source: its errors, and what the name at a place is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from giry.core.diagram import Diagram
from giry.core.errors import GiryError, Source, Span
from giry.core.expr import Expr, symbols_in
from giry.core.families import Family
from giry.core.printing import RESERVED, show
from giry.core.types import BUILT_IN, show_wires
from giry.core.values import leaves
from giry.formats.library import Library
from giry.syntax.builtins import BUILTINS
from giry.syntax.context import Module
from giry.syntax.expressions import BUILT_IN_NAMES, CLAIM_NAMES, Elaborator
from giry.syntax.modules import elaborate
from giry.syntax.parser import parse_file
from giry.syntax.terms import BuiltIn, Function, Rows, Term, Wires
from giry.syntax.tree import Syntax

_BINDERS = {"argument": 1, "field": 1, "names": None, "patterns": None}  # how many of their children bind


class Analysis:
    """Compiles a source without running any engine, so that it keeps up with typing. Raises on syntax errors."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = parse_file(source)
        self.module = Module(source, mentions={})
        library = Library(inspects=False)
        with library.reading(source):
            elaborate(self.module, library, None)
        self.context = Elaborator(self.module, source, library)

    @property
    def errors(self) -> Sequence[GiryError]:
        return self.module.errors

    def name_at(self, offset: int) -> tuple[Syntax, Syntax] | None:
        """The declaration at a place, and the name there."""
        for declaration in self.tree:
            if declaration.start <= offset <= declaration.end:
                names = (node for node in declaration.walk() if node.kind == "NAME")
                if name := next((node for node in names if node.start <= offset <= node.end), None):
                    return declaration, name
        return None

    def hover(self, offset: int) -> str | None:
        if (found := self.name_at(offset)) is None:
            return None
        declaration, name = found
        mentions = self.module.mentions or {}
        if name in _binders(declaration):  # What a binder names is known from its first use.
            uses = (node for node in declaration.walk() if node.text == name.text and node.start > name.start)
            name = next((node for node in uses if node.start in mentions), name)
        if name.start in mentions:
            term, type = mentions[name.start]
            return self.describe(name.text, term) if type is None else f"{name.text} : {type}{_constant(term)}"
        if declaration.kind == "eval" and name is declaration.children[0] and name.text in self.module.evals:
            return f"eval {name.text} : {self.module.evals[name.text].diagram.shape}"
        known = self.module.names.get(name.text)
        return None if known is None else self.describe(name.text, known)

    def describe(self, name: str, term: Term) -> str:
        match term:
            case Diagram() | Function():
                return f"{name} : {(term.diagram if isinstance(term, Function) else term).shape}"
            case Wires(types):
                return f"type {name} = {types[0].spelled_out() if len(types) == 1 else show_wires(types)}"
            case Family(_, parameters):
                typed = (key if callable(type) else f"{key}: {type}" for key, type in parameters.items())
                return f"{name}({', '.join(typed)})"
            case BuiltIn():
                return f"{name}({BUILTINS[name][0]})" if name in BUILTINS else f"{name} (built in)"
            case Rows(count):
                return f"{name} : {count:,} rows"
            case Expr() | tuple():
                return f"{name} : {self.context.type_of(term)}{_constant(term)}"
        return name

    def definition(self, offset: int) -> Span | None:
        if (found := self.name_at(offset)) is None:
            return None
        declaration, name = found
        is_reason = any(node.kind == "by" and name in node.children for node in declaration.walk())
        # `x ~ f(x)` reads the earlier x, so a binder counts only once its statement has ended.
        local = [
            b for b, end in _binders(declaration).items() if b.text == name.text and (end <= name.start or b is name)
        ]
        if local and not is_reason:
            return self.context.span(max(local, key=lambda binder: binder.start))
        for kind, declared, span in self.module.declarations:
            if declared == name.text and kind != "eval" and is_reason == (kind in ("check", "assume")):
                start = span.start + len(kind) + span.text[len(kind) :].rfind(declared, 0, _name_end(kind, span))
                return Span(span.source, start, start + len(declared)) if start >= span.start + len(kind) else span
        aliases = [type.alias for type in self.module.labels.get(name.text, [])]
        return next((span for _, declared, span in self.module.declarations if declared in aliases), None)

    def completions(self, offset: int) -> Iterator[tuple[str, str]]:
        """Each name that could stand at a place, with what it is."""
        for declaration in self.tree:
            if declaration.start <= offset <= declaration.end:
                yield from ((binder.text, "wire") for binder, end in _binders(declaration).items() if end <= offset)
        later = {name for name, span in self.module.own.items() if span.start > offset}
        yield from ((name, "has an error") for name in sorted(self.module.broken) if " " not in name)
        yield from ((name, self.describe(name, term)) for name, term in self.module.names.items() if name not in later)
        yield from ((text, f"label of {types[0]}") for text, types in self.module.labels.items())
        yield from ((name, "claim") for name in (*self.module.assertions, *CLAIM_NAMES))
        yield from ((name, self.describe(name, term)) for name, term in BUILT_IN_NAMES.items())
        yield from ((name, "type") for name in (*BUILT_IN, "Vector", "Simplex", "Counts", "PosDef"))
        yield from ((word, "keyword") for word in sorted(RESERVED))


def _name_end(kind: str, span: Span) -> int:
    """Where the declared name ends at the latest, counted from the end of the keyword."""
    found = None if kind == "import" else re.match(r"\s*[\w']*", span.text[len(kind) :])
    return found.end() if found else len(span.text)


def _binders(declaration: Syntax) -> dict[Syntax, int]:
    """Each name that is bound inside a declaration, with the place from which it holds."""
    binders = {}
    for node in declaration.walk():
        for child in filter(None, node.children):
            if child.kind in _BINDERS:
                names = (name for part in child.children[: _BINDERS[child.kind]] for name in part.walk())
                end = node.end if child.kind == "names" else child.end
                binders.update({name: end for name in names if name.kind == "NAME"})
    return binders


def _constant(term: Term) -> str:
    if isinstance(term, Expr | tuple) and len(leaves(term)) < 30 and not symbols_in(*leaves(term)):
        return f" = {show(term)}"
    return ""
