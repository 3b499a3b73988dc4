"""TikZ for people to edit: named styles, one named node for each shape, and wires that follow their nodes."""

from __future__ import annotations

from giry.core.errors import GiryError
from giry.render.geometry import (
    DOT_RADIUS,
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
from giry.render.tex import latex
from giry.render.typeset import SIZE, SMALL

_LARGEST = 16_000  # TeX has no longer length
_MARGIN = 4.0
_ALWAYS_FITS = 20.0

_STYLES = rf"""\tikzset{{
  giry picture/.style={{x=1pt, y=1pt, line width={LINE_WIDTH}pt, inner sep=0pt, outer sep=0pt}},
  giry wire/.style={{draw}},
  giry box/.style={{draw, fill=white}},
  giry state/.style={{giry box}},
  giry effect/.style={{giry box}},
  giry scalar/.style={{giry box}},
  giry copy/.style={{circle, fill, minimum size={2 * DOT_RADIUS}pt}},
  giry output/.style={{circle, draw, fill=white, minimum size={2 * DOT_RADIUS - LINE_WIDTH}pt}},
  giry discard/.style={{draw}},
  giry plate/.style={{draw=black!65, line width=0.5pt, rounded corners=4pt}},
  giry frame/.style={{giry plate, draw=black!55, fill=black, fill opacity=0.06}},
  giry definition/.style={{giry plate, sharp corners, dashed}},
  giry label/.style={{font=\normalfont\fontsize{{10}}{{12}}\selectfont, text height=1.6ex, text depth=0.35ex}},
  giry note/.style={{giry label, font=\normalfont\fontsize{{8}}{{10}}\selectfont}},
  giry sign/.style={{giry label, font=\normalfont\fontsize{{14.4}}{{17}}\selectfont}},
}}%
% Shrinks a label that the document's font makes wider than its room.
\providecommand{{\giryfit}}[2]{{{{\sbox0{{#2}}\ifdim\wd0>#1pt\resizebox{{#1pt}}{{!}}{{#2}}\else#2\fi}}}}%
% A character that pdfLaTeX lacks is shown by its number.
\providecommand{{\girychar}}[2]{{\ifdefined\Umathchar#1\else[U+#2]\fi}}%"""


def _pair(point: Point, origin: Point = (0, 0)) -> str:
    return f"({decimal(point[0] - origin[0])}, {decimal(point[1] - origin[1])})"


def _near(name: str, centre: Point, point: Point) -> str:
    shift = _pair(point, centre)
    return f"({name}.center)" if shift == "(0, 0)" else f"([shift={{{shift}}}]{name}.center)"


def _words(label: Label) -> str:
    words, width = latex(label.text), label.text.width
    return words if width < _ALWAYS_FITS else f"\\giryfit{{{round(width + 3)}}}{{{words}}}"


def _label(label: Label, place: str) -> str:
    style = {SIZE: "label", SMALL: "note"}.get(label.text.size, "sign")
    return f"\\node[giry {style}] at {place} {{{_words(label)}}};"


def _shape(shape: Shape, name: str) -> list[str]:
    bounds, style, label = shape.bounds, f"giry {shape.form}", shape.label
    size = f"minimum width={decimal(bounds.width)}pt, minimum height={decimal(bounds.height)}pt"
    place = f"({name}) at {_pair(bounds.centre)}"
    corners = [f"+{_pair(point, bounds.centre)}" for point in shape.points]
    if shape.form is Form.BOX and label:
        return [f"\\node[{style}, giry label, {size}] {place} {{{_words(label)}}};"]
    if shape.form in ENCLOSURES:
        lines = [f"\\node[{style}, {size}] {place} {{}};"]
    elif shape.form is Form.OUTPUT:
        lines = [f"\\coordinate {place};"]  # the dot comes after the wires, to cover their ends
    elif shape.form is Form.COPY:
        lines = [f"\\node[{style}] {place} {{}};"]
    else:
        bars = " ".join(f"{a} -- {b}" for a, b in zip(corners[::2], corners[1::2]))
        outline = bars if shape.form is Form.DISCARD else " -- ".join([*corners, "cycle"])
        lines = [f"\\path[{style}] {_pair(bounds.centre)} coordinate ({name}) {outline};"]
    return lines + ([_label(label, _near(name, bounds.centre, label.centre))] if label else [])


def _wire(wire: Wire, ports: dict[Point, str]) -> str:
    path = ports.get(wire[0]) or _pair(wire[0])
    for curve in curves(wire):
        start, first, second, end = curve
        path += " -- " if is_line(curve) else f" .. controls +{_pair(first, start)} and +{_pair(second, end)} .. "
        path += ports.get(end) or _pair(end)
    return f"\\path[giry wire] {path};"


def tikz(picture: Picture, standalone: bool = True) -> str:
    """A whole document, or else a fragment to `\\input` where the package `tikz` is loaded."""
    bounds = picture.bounds.padded(_MARGIN)
    if max(bounds.width, bounds.height) > _LARGEST:
        raise GiryError(f"This picture is too large for TeX, which stops at {_LARGEST:,} points. Draw it as SVG.")
    picture = picture.moved(-bounds.left, -bounds.bottom)
    named = [(shape, f"{shape.form}{i}") for i, shape in enumerate(picture.shapes, 1)]
    ports = {at: _near(name, s.bounds.centre, at) for s, name in named for at in (*s.inputs, *s.outputs)}
    body = [
        f"\\useasboundingbox (0, 0) rectangle {_pair((bounds.width, bounds.height))};",
        *(line for shape, name in named for line in _shape(shape, name)),
        *(_wire(wire, ports) for wire in picture.wires),
        *(f"\\node[giry output] at ({name}) {{}};" for shape, name in named if shape.form is Form.OUTPUT),
        *(_label(label, _pair(label.centre)) for label in picture.labels),
    ]
    lines = [
        "\\begingroup",
        _STYLES,
        "% To restyle every picture, define `every giry picture` in the preamble.",
        "\\begin{tikzpicture}[giry picture, every giry picture/.try]",
        *(f"  {line}" for line in body),
        "\\end{tikzpicture}\\endgroup%",
    ]
    if standalone:
        paper = f"paperwidth={decimal(bounds.width + 1)}pt, paperheight={decimal(bounds.height + 1)}pt, margin=0pt"
        preamble = ["\\documentclass{article}", f"\\usepackage[{paper}]{{geometry}}", "\\usepackage{tikz}"]
        lines = [*preamble, "\\pagestyle{empty}", "\\begin{document}", "\\noindent", *lines, "\\end{document}"]
    return "\n".join(lines) + "\n"
