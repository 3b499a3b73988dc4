"""Syntax errors in the user's terms."""

from __future__ import annotations

import re
from collections.abc import Sequence

from giry.core.errors import GiryError, Source, Span
from giry.core.limits import NESTING

TOO_DEEP = f"This is nested too deeply: the limit is {NESTING} levels."

NEEDS_BRACKETS = "Inside `|…>` and `<…>`, a condition or an `if` needs brackets of its own."

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_PUNCTUATION = [")", "]", "}", ">", ",", ":", "=", "~", "{", "then", "else", "in", "surely"]


def explain(source: Source, start: int, length: int, expected: set[str], opened: Sequence[str]) -> GiryError:
    """`expected` spells what could have come, and `opened` names the tokens of the forms that are unfinished."""
    found = source.text[start : start + length]
    before = source.text[start - 1 : start]
    span = Span(source, start, start + length)
    if found and found.translate(_SUPERSCRIPTS) != found:
        return GiryError(f"Write a power with `^`, as in `x^{found.translate(_SUPERSCRIPTS)}`.", span)
    if found == "*" and before == "*":
        return GiryError("Write a power with `^`, as in `x^2`.", span)
    if found in ('"', "“"):
        return GiryError("This quotation mark is never closed on its line.", span)
    if "KET" in opened and (
        found in ("==", "!=", "<", "<=", "and", "or")
        or re.search(r"\b(if|not)\s*$", source.text[max(0, start - 9) : start])
    ):
        return GiryError(NEEDS_BRACKETS, span)
    if "KET" in opened and ">" in expected:
        return GiryError(
            "A bar with no space after it opens a ket, and this one has no `>`. To update a state, write `w | r`.", span
        )
    in_claim = bool({"CHECK", "ASSUME"}.intersection(opened)) and "=" in expected
    if in_claim and found in ("!=", "≠"):
        return GiryError("To claim that two diagrams differ, write `not A = B`.", span)
    if in_claim and found == "==":
        return GiryError("A claim is written with one `=`. `==` compares values.", span)
    if source.text[start : start + 2] == ">>":
        return GiryError(AMBIGUOUS_ARROWS, Span(source, start, start + 2))
    what = f"`{found[:30]}`" if found else "the end of the input"
    if not expected:
        return GiryError(f"The character {what} (U+{ord(found):04X}) has no meaning in Giry.", span)
    return GiryError(f"Expected {_describe(expected)}, but found {what}.", span)


AMBIGUOUS_ARROWS = (
    "`>>` is read in both directions by other tools. Write `f ; g` for f and then g, or `c ≫ w` for `w ; c`."
)


def _describe(expected: set[str]) -> str:
    wanted = []
    if "NUMBER" in expected:
        wanted.append("an expression" if "if" in expected or "+" not in expected else "a type")
    elif "NAME" in expected:
        wanted.append("a name")
    elif "STRING" in expected:
        wanted.append("a file name in quotes")
    wanted += [
        f"`{sign}`"
        for sign in _PUNCTUATION
        if sign in expected and not (sign in ">{" and "^" in expected and ")" in expected)
    ]
    if "_ARROW" in expected:
        wanted.append("`->`")
    if "^" in expected:
        wanted.append("an operator")
    if "check" in expected:
        wanted.append("a declaration such as `box`, `check` or `eval`")
    if "NUMBER" in expected:
        wanted = [word for word in wanted if word != "`{`"]
    wanted = wanted or [f"`{sign}`" for sign in sorted(expected)]
    return wanted[0] if len(wanted) == 1 else f"{', '.join(wanted[:-1])} or {wanted[-1]}"
