"""The file formats of a picture. A new one is a function of the picture, and a line in `WRITERS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from giry.render.dot import dot
from giry.render.fonts import font_file
from giry.render.geometry import Picture
from giry.render.svg import MARGIN, svg
from giry.render.tikz import tikz

_MOST_PIXELS = 60e6
_LONGEST_SIDE = 30_000


class Export(NamedTuple):
    """`fragment` asks for TeX to `\\input`, and `dpi` is the resolution of a PNG."""

    title: str = ""
    fragment: bool = False
    dpi: float = 300.0


def _needs_fonts(source: str) -> bool:
    """Only characters that the bundled fonts lack are text. They come from the system's fonts, or show as boxes."""
    return "<text" in source


def _png(picture: Picture, export: Export) -> bytes:
    import resvg_py

    bounds = picture.bounds.padded(MARGIN)
    largest = min(
        (_MOST_PIXELS / (bounds.width * bounds.height)) ** 0.5, _LONGEST_SIDE / max(bounds.width, bounds.height)
    )
    source, zoom = svg(picture), min(export.dpi / 72, largest)
    fonts: dict[str, Any] = {"font_files": [font_file()]} if _needs_fonts(source) else {"skip_system_fonts": True}
    return bytes(resvg_py.svg_to_bytes(source, background="#fff", zoom=zoom, dpi=72, **fonts))


def _pdf(picture: Picture, export: Export) -> bytes:
    import svg2pdf_py

    # The converter takes a point for a pixel, of which an inch has 96.
    source = svg(picture).replace('pt" height="', '" height="', 1).replace('pt" viewBox', '" viewBox', 1)
    fonts = svg2pdf_py.FontDatabase()
    if _needs_fonts(source):
        fonts.load_font_file(font_file())
        fonts.load_system_fonts()
    return bytes(svg2pdf_py.svg_to_pdf(source, fonts))


WRITERS: dict[str, Callable[[Picture, Export], bytes]] = {
    "svg": lambda picture, export: svg(picture, export.title).encode(),
    "png": _png,
    "pdf": _pdf,
    "tex": lambda picture, export: tikz(picture, standalone=not export.fragment).encode(),
    "dot": lambda picture, export: dot(picture).encode(),
}
