"""The outlines and widths of characters, from the fonts that come with matplotlib. Sizes are in ems."""

from __future__ import annotations

import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

UNITS = 1000
"""Units of an outline in one em."""

_UPRIGHT = ("STIXGeneral", "DejaVuSerif", "DejaVuSans")
_ITALIC = ("STIXGeneralItalic", "DejaVuSerif-Italic", *_UPRIGHT)


class Glyph(NamedTuple):
    """`outline` is an SVG path with y upwards, or None if no bundled font has the character."""

    width: float
    outline: str | None


def font_file(name: str = "DejaVuSans") -> str:
    # Importing matplotlib would take longer than the whole drawing.
    package = find_spec("matplotlib")
    assert package and package.origin
    return str(Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf")


@cache
def _font(name: str) -> Any:
    from fontTools.ttLib import TTFont

    return TTFont(font_file(name), lazy=True)


@cache
def glyph(character: str, italic: bool) -> Glyph:
    from fontTools.pens.svgPathPen import SVGPathPen
    from fontTools.pens.transformPen import TransformPen

    for font in map(_font, _ITALIC if italic else _UPRIGHT):
        if name := font.getBestCmap().get(ord(character)):
            shapes, scale = font.getGlyphSet(), UNITS / font["head"].unitsPerEm
            pen = SVGPathPen(shapes, ntos=lambda number: str(round(number)))
            shapes[name].draw(TransformPen(pen, (scale, 0, 0, scale, 0, 0)))
            return Glyph(shapes[name].width * scale / UNITS, pen.getCommands())
    return Glyph(1.0 if unicodedata.east_asian_width(character) in "WF" else 0.7, None)
