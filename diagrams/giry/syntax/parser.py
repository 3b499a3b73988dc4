"""From text to a syntax tree. The only user of Lark."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

import lark
import platformdirs

from giry.core import limits
from giry.core.errors import ErrorList, GiryError, Source, Span
from giry.core.printing import RESERVED
from giry.syntax.complaints import TOO_DEEP, explain
from giry.syntax.tree import Syntax

_WORDS = {"NAME", "NUMBER", "STRING", "NUMBERS", "TYPED", "BOX", "STATE", "PRED", "FUN", "DENSITY", "PROPORTIONAL"}
_OPERATORS = {"THEN", "AFTER", "PLUS", "MINUS", "TIMES", "OVER", "AT"}
_RULES_WITH_OPERATORS = {"sequence", "sum", "product"}
_RULES_NAMING_ITEMS = {"check", "assume", "eval", "by"}  # these have names of their own, reserved words too
_NEXT_DECLARATION = re.compile(r"^[ \t]*(?:type|let|param|box|state|pred|fun|diagram|import|assume|check|eval)\b", re.M)
_MOST_ERRORS = 20
_DEEPEST_STACK = 10 * limits.NESTING  # so that a million open brackets are refused before they are all read


class _Refusal(Exception):
    """Arguments: the message, and where it starts and ends."""


def _word(token: lark.Token, rule: str) -> Syntax:
    text = str(token)
    if token.type == "STRING":
        text = text[1:-1]
    elif token.type == "NAME" and text in RESERVED and rule not in _RULES_NAMING_ITEMS:
        raise _Refusal(
            f"Expected a name or a value here, but `{text}` is a reserved word.", token.start_pos, token.end_pos
        )
    elif token.type == "NAME" and not text.isascii():
        text = text.replace("’", "'").replace("′", "'")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    return Syntax(token.type, [], token.start_pos or 0, token.end_pos or 0, text)


class _TreeBuilder:
    """Lark calls this as it reduces, so no second pass over the tree is needed."""

    def __default__(self, rule: str, parts: list[Any], _: object) -> Syntax | None:
        if rule == "none":
            return None
        if rule[0] == "_":
            return Syntax(rule, parts, 0, 0)
        present = [part for part in parts if part is not None]
        if not present:
            return Syntax(rule, [], 0, 0)
        first, last = present[0], present[-1]
        start = first.start if isinstance(first, Syntax) else first.start_pos
        end = last.end if isinstance(last, Syntax) else last.end_pos
        if rule == "relation":
            return Syntax(rule, [], start, end, "".join(parts))
        operators = _OPERATORS if rule in _RULES_WITH_OPERATORS else ()
        children = [
            _word(part, rule) if isinstance(part, lark.Token) else part
            for part in parts
            if not isinstance(part, lark.Token) or part.type in _WORDS or part.type in operators
        ]
        depth = 1 + max([child.depth for child in children if child is not None], default=0)
        if depth > limits.NESTING:
            raise _Refusal(TOO_DEEP, start, start + 1)
        return Syntax(str(rule), children, start, end, "", depth)


@cache
def _lark() -> lark.Lark:
    # A wheel holds the grammar in the package, and a checkout holds it in grammar/.
    package = Path(__file__).parents[1]
    grammar = next(path for path in (package / "giry.lark", package.parents[1] / "grammar/giry.lark") if path.exists())
    # Lark's default cache is a pickle in the shared temporary folder, where others could replace it.
    folder = platformdirs.user_cache_path("giry")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tables: str | bool = str(folder / "parser-tables")
    except OSError:
        tables = False
    return lark.Lark(
        grammar.read_text(encoding="utf-8"),
        parser="lalr",
        start=["file", "expression"],
        keep_all_tokens=True,
        transformer=_TreeBuilder(),
        cache=tables,
    )


def _parse_from(source: Source, position: int, start: str) -> Syntax:
    try:
        parser: Any = _lark().parse_interactive(lark.TextSlice(source.text, position, len(source.text)), start=start)
        state, token = parser.parser_state, None
        for token in parser.lexer_thread.lex(state):
            state.feed_token(token)
            if len(state.state_stack) > _DEEPEST_STACK:
                raise _Refusal(TOO_DEEP, token.start_pos, token.end_pos)
        tree = parser.feed_eof(token)
    except _Refusal as refusal:
        raise GiryError(refusal.args[0], Span(source, *refusal.args[1:])) from None
    except lark.UnexpectedCharacters as problem:
        raise explain(source, problem.pos_in_stream or 0, 1, set(), []) from None
    except lark.UnexpectedToken as problem:
        token = problem.token
        opened = [part.type for part in state.value_stack if isinstance(part, lark.Token)]
        expected = {_spelling(name) for name in parser.choices() if name.isupper()}
        if token.type == "$END":
            raise explain(source, token.end_pos or position, 0, expected, opened) from None
        raise explain(source, token.start_pos or 0, len(token), expected, opened) from None
    assert isinstance(tree, Syntax)
    return tree


def _spelling(terminal: str) -> str:
    if terminal == "$END":
        return terminal
    pattern = _lark().get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal


def parse_file(source: Source) -> list[Syntax]:
    """The declarations. After an error, parsing goes on at the next declaration, to report the others too."""
    errors: list[GiryError] = []
    position = 0
    while len(errors) < _MOST_ERRORS:
        try:
            tree = _parse_from(source, position, "file")
        except GiryError as error:
            errors.append(error)
            resume = _NEXT_DECLARATION.search(source.text, error.span.end if error.span else len(source.text))
            if resume is None or resume.start() <= position:
                break
            position = resume.start()
        else:
            if not errors:
                return tree.children
            break
    raise ErrorList(errors)


def parse_expression(source: Source) -> Syntax:
    expression: Syntax = _parse_from(source, 0, "expression").children[0]
    return expression
