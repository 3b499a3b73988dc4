"""Labels as LaTeX. Every character is either known to be harmless or escaped, so a label cannot run a command."""

from __future__ import annotations

import unicodedata
from itertools import groupby

from giry.render.typeset import GREEK, Run, Text

_MATH = {letter: f"\\{name} " for name, letter in GREEK.items()} | {
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{"Γ": r"\Gamma ", "Υ": r"\Upsilon ", "ε": r"\varepsilon ", "ϵ": r"\epsilon ", "φ": r"\varphi ", "ϕ": r"\phi "},
    **{"ϑ": r"\vartheta ", "ς": r"\varsigma ", "µ": r"\mu ", "ℓ": r"\ell ", "∞": r"\infty ", "†": r"\dagger "},
    **{"−": "-", "·": r"\cdot ", "×": r"\times ", "⊗": r"\otimes ", "∘": r"\circ ", "±": r"\pm ", "′": "'"},
    **{"≤": r"\leq ", "≥": r"\geq ", "≠": r"\neq ", "≈": r"\approx ", "≉": r"\not\approx ", "∈": r"\in "},
    **{"→": r"\to ", "←": r"\leftarrow ", "≪": r"\ll ", "≫": r"\gg ", "⊨": r"\models ", "…": r"\ldots "},
    **{"⟨": r"\langle ", "⟩": r"\rangle ", "<": "<", ">": ">", "|": "|", "{": r"\{", "}": r"\}", "\\": r"\backslash "},
}
_TEXT = {c: f"\\{c}" for c in "#$%&_"} | {
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''", "`": "{`}", "-": "{-}", "–": "--"},
}
_SAME_IN_MATH = set("0123456789+=()[],.;:/!")
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")


def _in_text(character: str) -> str:
    if character in _MATH:
        return f"${_MATH[character].strip()}$"
    parts = unicodedata.normalize("NFD", character)
    base, marks = parts[0], parts[1:]
    if (base.isascii() and len(marks) < 2 and _ACCENTS.issuperset(marks)) or character in "ßæÆøØœŒłŁ":
        return _TEXT.get(character, character)
    return f"\\girychar{{{character}}}{{{ord(character):04X}}}"


def _in_math(run: Run) -> str:
    text = run.text
    if text in _MATH:
        return _MATH[text]
    if _SAME_IN_MATH.issuperset(text.replace("−", "")) or (run.italic and text.isascii()):
        return text.replace("−", "-")
    if text.isascii() and text.replace("_", "").isalnum():
        return "\\mathrm{" + text.replace("_", "\\_") + "}"
    return f"\\text{'it' if run.italic else 'rm'}{{{''.join(map(_in_text, text))}}}"


def latex(text: Text) -> str:
    runs = list(text.runs)
    if not text.is_formula:
        return "".join(map(_in_text, text.source))
    pieces: list[str] = []
    for level, group in groupby(range(len(runs)), key=lambda i: runs[i].level):
        words = "".join(_space(runs, i) if runs[i].text == " " else _in_math(runs[i]) for i in group)
        # TeX refuses a second superscript on one letter, and a prime is one.
        is_raised = level > 0 or words.lstrip().startswith("'")
        base = "{}" if is_raised and pieces and (pieces[-1].endswith("'") or "^{" in pieces[-1]) else ""
        pieces.append(base + (f"{'_^'[level > 0]}{{{words.strip()}}}" if level else words.replace("' '", "''")))
    return f"${''.join(pieces).strip() or '{}'}$"


def _space(runs: list[Run], i: int) -> str:
    """TeX spaces signs by itself, but not words."""
    before, after = runs[i - 1].text[-1:], runs[i + 1].text[:1]
    return "\\ " if (before.isalnum() or before in ")]⟩′") and (after.isalnum() or after in "([|") else " "
