"""Labels set as mathematics: italic letters, upright words, Greek, scripts, primes and proper signs."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from giry.render.fonts import glyph

SIZE, SMALL = 11.0, 8.5
_SCRIPT_SIZE = 0.72
_RISES = {-1: -0.2, 0: 0.0, 1: 0.38}
_LONGEST = 60

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΔΘΛΞΠΣΦΨΩ", strict=True))
_SIGNS = {"->": "→", "<=": "≤", ">=": "≥", "==": "=", "!=": "≠", "-": "−", "*": "·", "_": "–", "'": "′"}
_SUBSCRIPTS = "₀-₉ₐ-ₜᵢ-ᵪⱼ"
_TOKEN = re.compile(
    r"""(?P<quoted>"[^"]*")|(?P<number>\d+(?:\.\d+)?(?:e[-+]?\d+)?)|(?P<name>\w\w+|[^\W_])"""
    r"| ?\^ ?(?P<power>-?\d+(?![.\w])|[^\W\d_](?![\w(\[]))|->|[<>=!]=|."
)
_SCRIPTED = re.compile(rf"(?P<base>[^\W\d_{_SUBSCRIPTS}]+)(?:(?P<low>[\d{_SUBSCRIPTS}]+)|_(?P<named>[^\W_]+))")
_NO_FORMULA = re.compile(r"[%#$\\~`?]|[<>]&")


class Run(NamedTuple):
    """`level` is -1 in a subscript and 1 in a superscript."""

    text: str
    italic: bool = False
    level: int = 0


class Letter(NamedTuple):
    """A character, placed from the left end of the baseline."""

    character: str
    italic: bool
    x: float
    y: float
    size: float


@dataclass(frozen=True)
class Text:
    """`source` is the label as it was written."""

    source: str
    runs: tuple[Run, ...]
    size: float
    is_formula: bool = True

    @cached_property
    def _setting(self) -> tuple[list[Letter], float]:
        letters, x, after_base = [], 0.0, 0.0
        for text, italic, level in self.runs:
            size, reached = self.size * (_SCRIPT_SIZE if level else 1), x
            # An italic f overhangs on both sides, and a prime or dagger stands over a subscript.
            overhang = size * 0.14 * (italic and text == "f")
            x = (after_base if text in ("′", "†") else x) + overhang
            for character in text:
                letters.append(Letter(character, italic, x, self.size * _RISES[level], size))
                x += glyph(character, italic).width * size
            x += overhang + size * 0.03 * italic
            after_base, x = after_base if level < 0 else x, max(x, reached)
        return letters, x

    @property
    def letters(self) -> list[Letter]:
        return self._setting[0]

    @property
    def width(self) -> float:
        return self._setting[1]

    @property
    def height(self) -> float:
        return self.size + self._depth

    @property
    def _depth(self) -> float:
        return 0.15 * self.size * any(run.level < 0 for run in self.runs)

    @property
    def drop(self) -> float:
        """How far the baseline lies below the centre."""
        return 0.27 * self.size - self._depth / 2


def _printable(label: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", label[: 4 * _LONGEST]))
    shown = " ".join(shown.split())
    return shown if len(shown) <= _LONGEST else shown[: _LONGEST - 1] + "…"


def prose(label: str, size: float = SIZE) -> Text:
    """Text that stays as it is."""
    label = _printable(label)
    return Text(label, (Run(label),), size, is_formula=False)


def formula(label: str, size: float = SIZE) -> Text:
    """A name or an expression. Anything else stays as it is."""
    label = _printable(label)
    return prose(label, size) if _NO_FORMULA.search(label) else Text(label, tuple(_runs(label)), size)


def daggered(channel: str, prior: str) -> Text:
    """`c†w` as it is printed, with the dagger above the prior."""
    base = formula(channel).runs
    base = base if len(base) == 1 else (Run("("), *base, Run(")"))
    low = [run._replace(level=-1) for run in formula(prior).runs if run.text != " "]
    return Text(_printable(f"{channel}†{prior}"), (*base, *low, Run("†", level=1)), SIZE)


def _runs(label: str) -> Iterator[Run]:
    in_ket = False
    for token in _TOKEN.finditer(label):
        text = token[0]
        if token["name"]:
            yield from _name(text)
        elif power := token["power"]:
            yield _word(power.replace("-", "−"), 1)
        elif text == ">" and in_ket:
            in_ket = False
            yield Run("⟩")
        elif text == "†":
            yield Run(text, level=1)
        else:
            in_ket = in_ket or (text == "|" and not label.startswith((" ", "="), token.end()))
            yield Run(text[1:-1] if token["quoted"] else _SIGNS.get(text, text))


def _word(word: str, level: int = 0) -> Run:
    word = GREEK.get(word, word)
    is_capital_greek = "Α" <= word <= "Ω"
    return Run(word, len(word) == 1 and word.isalpha() and not is_capital_greek, level)


def _name(name: str) -> list[Run]:
    """`x1`, `x_i`, `α₁`, `mu_0` and `p_rain` have subscripts, but `CO2`, `is_odd` and `beta_flip` are words."""
    if parts := _SCRIPTED.fullmatch(name):
        base, script = _word(parts["base"]), parts["low"] or parts["named"]
        plain = unicodedata.normalize("NFKC", script)
        if len(parts["base"]) == 1 or plain != script or (len(base.text) == 1 and len(script) < 3):
            return [base, _word(plain, -1)]
    return [_word(name)]
