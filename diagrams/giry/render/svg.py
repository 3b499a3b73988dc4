"""SVG that needs no fonts, since letters are outlines, and that brings its own white ground for dark pages."""

from __future__ import annotations

from html import escape

from giry.render import fonts
from giry.render.geometry import (
    DOT_RADIUS,
    DOTS,
    ENCLOSURES,
    LINE_WIDTH,
    Form,
    Label,
    Picture,
    Point,
    Shape,
    Wire,
    curves,
    decimal,
    is_line,
)
from giry.render.typeset import prose

MARGIN = 8.0

_PAINT = {
    Form.COPY: 'fill="#000"',
    Form.FRAME: 'fill="#000" fill-opacity="0.06" stroke="#777" stroke-width="0.5" rx="4"',
    Form.PLATE: 'fill="none" stroke="#555" stroke-width="0.5" rx="4"',
    Form.DEFINITION: 'fill="none" stroke="#555" stroke-width="0.5" stroke-dasharray="3 2"',
}


def _at(point: Point) -> str:
    return f"{decimal(point[0])} {decimal(-point[1])}"


def _wire(wire: Wire) -> str:
    pieces = (f"L{_at(c[3])}" if is_line(c) else f"C{' '.join(map(_at, c[1:]))}" for c in curves(wire))
    return f'<path d="M{_at(wire[0])}{"".join(pieces)}"/>'


def _rectangle(left: float, top: float, width: float, height: float) -> str:
    return f'x="{decimal(left)}" y="{decimal(-top)}" width="{decimal(width)}" height="{decimal(height)}"'


def _shape(shape: Shape) -> str:
    points, bounds = shape.points, shape.bounds
    if shape.form in DOTS:
        radius = decimal(DOT_RADIUS - LINE_WIDTH / 2)
        element = f'circle cx="{decimal(points[0][0])}" cy="{decimal(-points[0][1])}" r="{radius}"'
    elif shape.form in ENCLOSURES:
        element = f"rect {_rectangle(bounds.left, bounds.top, bounds.width, bounds.height)}"
    elif shape.form is Form.DISCARD:
        element = f'path d="{"".join(f"M{_at(a)}L{_at(b)}" for a, b in zip(points[::2], points[1::2]))}"'
    else:
        element = f'path d="M{"L".join(map(_at, points))}Z"'
    return "<" + " ".join(filter(None, [element, f'class="{shape.form}"', _PAINT.get(shape.form)])) + "/>"


def _label(label: Label, outlines: dict[str, str]) -> str:
    """Adds the letters that it uses to `outlines`."""
    left, baseline = label.bounds.left, label.centre[1] - label.text.drop
    parts = []
    for character, italic, x, y, size in label.text.letters:
        outline, place = fonts.glyph(character, italic).outline, _at((left + x, baseline + y))
        if outline is None:
            parts.append(f'<text transform="translate({place})" font-size="{size:g}">{escape(character)}</text>')
        elif outline:
            name, scale = f"giry-{'i' if italic else 'r'}{ord(character):x}", f"{size / fonts.UNITS:.4g}"
            outlines[name] = outline
            parts.append(f'<use xlink:href="#{name}" transform="matrix({scale} 0 0 -{scale} {place})"/>')
    return f'<g aria-label="{escape(label.text.source)}">{"".join(parts)}</g>'


def svg(picture: Picture, title: str = "") -> str:
    bounds = picture.bounds.padded(MARGIN)
    outlines: dict[str, str] = {}
    labels = [_label(label, outlines) for label in picture.all_labels]
    width, height = decimal(bounds.width), decimal(bounds.height)
    lines = [
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" role="img" '
        f'width="{width}pt" height="{height}pt" viewBox="{_at((bounds.left, bounds.top))} {width} {height}">',
        f"<title>{escape(prose(title or 'A string diagram').source)}</title>",
        "<defs>",
        *(f'<path id="{name}" d="{outline}"/>' for name, outline in outlines.items()),
        "</defs>",
        f'<rect {_rectangle(bounds.left, bounds.top, bounds.width, bounds.height)} rx="4" fill="#fff"/>',
        *(_shape(shape) for shape in picture.shapes if shape.form in ENCLOSURES),
        f'<g fill="none" stroke="#000" stroke-width="{LINE_WIDTH}">',
        *map(_wire, picture.wires),
        f'</g>\n<g fill="#fff" stroke="#000" stroke-width="{LINE_WIDTH}">',
        *(_shape(shape) for shape in picture.shapes if shape.form not in ENCLOSURES),
        '</g>\n<g fill="#000" font-family="DejaVu Sans, sans-serif">',
        *labels,
        "</g>\n</svg>\n",
    ]
    return "\n".join(lines)
