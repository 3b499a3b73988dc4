"""Values as source text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import MAX_EMAX, Decimal, localcontext
from fractions import Fraction
from typing import TYPE_CHECKING

from giry.core import rationals
from giry.core.expr import MINUS_ONE, Expr, Label, Num, Symbol, fold

if TYPE_CHECKING:
    from giry.core.values import Value

RESERVED = frozenset(
    [
        *("type", "let", "param", "box", "state", "pred", "fun", "diagram", "import", "as", "assume", "check"),
        *("eval", "density", "proportional", "observe", "for", "in", "return", "if", "then", "else", "case"),
        *("not", "and", "or", "by", "almost", "surely", "within", "where"),
    ]
)

_IF, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
# The sign, then the loosest form that may stand as the whole, on the left and on the right.
_INFIX = {
    "or": (" or ", _OR, _OR, _OR),
    "and": (" and ", _AND, _AND, _AND),
    "eq": (" == ", _COMPARE, _SUM, _SUM),
    "lt": (" < ", _COMPARE, _SUM, _SUM),
    "le": (" <= ", _COMPARE, _SUM, _SUM),
    "add": (" + ", _SUM, _SUM, _SUM),
    "sub": (" - ", _SUM, _SUM, _PRODUCT),
    "mul": (" * ", _PRODUCT, _PRODUCT, _PRODUCT),
    "div": (" / ", _PRODUCT, _PRODUCT, _SIGN),
    "pow": ("^", _POWER, _ATOM, _POWER),
}
_FUNCTION_NAMES = {"gamma": "gammafn", "beta": "betafn"}
_LONGEST = 1_000_000  # sharing can make the text exponentially longer than the expression

_Shown = tuple[str, int]


def show(value: Value) -> str:
    if isinstance(value, tuple):
        entries = ", ".join(map(show, value))
        return f"({entries})" if len(value) == 2 and not isinstance(value[0], tuple) else f"[{entries}]"
    return fold(value, _show_node)[0]


def show_entry(value: Value) -> str:
    """As an entry of a ket, where comparisons and `if` need brackets."""
    return show(value) if isinstance(value, tuple) else _at_least(fold(value, _show_node), _SUM)


def show_ket(values: Sequence[Value]) -> str:
    return "|" + ", ".join(map(show_entry, values)) + ">"


def show_name(text: str) -> str:
    """A label or output name, in quotes unless it can stand bare."""
    return text if re.fullmatch(r"[^\W\d]\w*'*", text) and text not in RESERVED and text != "_" else f'"{text}"'


def show_number(value: Fraction) -> str:
    """A fraction, or where that is long a decimal that is exact and shorter."""
    fraction = rationals.show(value)
    places = value.denominator.bit_length() - 1
    if (len(fraction) < 12 and value.denominator <= 10_000) or places > 100_000 or 10**places % value.denominator:
        return fraction
    with localcontext(prec=len(fraction) + places, Emax=MAX_EMAX):
        decimal = Decimal(value.numerator * 10**places // value.denominator).scaleb(-places).normalize()
    return min(fraction, f"{decimal:g}".replace("e+", "e"), key=len)


def _at_least(shown: _Shown, level: int) -> str:
    return shown[0] if shown[1] >= level else f"({shown[0]})"


def _show_node(node: Expr, args: Sequence[_Shown]) -> _Shown:
    if sum(len(text) for text, _ in args) > _LONGEST:
        return "…", _ATOM
    if isinstance(node, Num):
        text = show_number(node.value)
        return text, _PRODUCT if "/" in text else _SIGN if node.value < 0 else _ATOM
    if isinstance(node, Label):
        return show_name(node.text), _ATOM
    if isinstance(node, Symbol):
        return node.name, _ATOM
    if node.op == "mul" and node.args[0] is MINUS_ONE:
        return "-" + _at_least(args[1], _POWER), _SIGN
    if node.op in _INFIX:
        sign, level, left, right = _INFIX[node.op]
        return _at_least(args[0], left) + sign + _at_least(args[1], right), level
    texts = [text for text, _ in args]
    match node.op:
        case "pi":
            return "pi", _ATOM
        case "require":
            return args[1]
        case "not":
            return "not " + _at_least(args[0], _NOT), _NOT
        case "if":
            return f"if {texts[0]} then {texts[1]} else {texts[2]}", _IF
        case "case":
            rows = [f"{show(key)}: {texts[1 + index]}" for key, index in node.data.items()]
            return f"case {_at_least(args[0], _OR)} {{ {', '.join([*rows, f'_: {texts[-1]}'])} }}", _ATOM
        case "lookup":
            return f"{node.data.name}[{texts[0]}]", _ATOM
    return f"{_FUNCTION_NAMES.get(node.op, node.op)}({', '.join(texts)})", _ATOM
