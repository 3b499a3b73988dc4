"""Whole pictures: a diagram, or the equations of a claim or a proof, aligned and wrapped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from giry.check.verdicts import Derivation
from giry.core import combinators as make
from giry.core.boxes import abstract
from giry.core.claims import Claim, Conjugate, Equal, Not, Reasons
from giry.core.diagram import Diagram
from giry.core.printing import show_number
from giry.core.program import Kind, Signature
from giry.render.geometry import Label, Picture, Point
from giry.render.layout import Layout, extended
from giry.render.sketch import Sketch
from giry.render.style import Style
from giry.render.typeset import SMALL, Text, prose

Drawable = Diagram | Claim | Derivation

_SIGN_SIZE = 16.0
_SIGN_GAP = 13.0
_LINE_GAP = 24.0
_NAME_GAP = 2.0


class Sign(NamedTuple):
    symbol: str = "="
    above: str = ""
    below: str = ""


class Chain(NamedTuple):
    """Diagrams with a sign between each two."""

    sides: Sequence[Diagram]
    signs: Sequence[Sign] = ()


def chains_of(subject: Drawable) -> list[Chain]:
    """A named claim is shown as its defining equations."""
    if isinstance(subject, Diagram):
        return [Chain([subject])]
    if isinstance(subject, Derivation):
        return [Chain(subject.diagrams, [Sign(above=rule) for rule in subject.rules])]
    denied = False
    while isinstance(subject, Not):
        subject, denied = subject.claim, not denied
    if isinstance(subject, Conjugate) and subject.h is None:
        c, d = subject.c, subject.d
        sought = make.single(abstract(Signature("h", c.dom + d.cod, c.dom, Kind.FUNCTION)))
        subject = Conjugate(c=c, d=d, h=sought, by=subject.by)
    steps = subject.equations
    within = subject.within if isinstance(subject, Equal) else None
    symbol, below = ("=≠", "") if within is None else ("≈≉", f"± {show_number(within)}")
    # That several equations do not all hold says nothing of any one of them.
    doubt = "not all hold" if denied and len(steps) > 1 else below
    signs = [Sign(symbol[denied and len(steps) == 1], _cited(step.by), doubt) for step in steps]
    if isinstance(subject, Equal):
        return [Chain([steps[0].left, *(step.right for step in steps)], signs)]
    chains = [Chain([step.left, step.right], [sign]) for step, sign in zip(steps, signs)]
    return chains or [Chain([diagram]) for diagram in subject.diagrams()]


def _cited(reasons: Reasons) -> str:
    return ", ".join(reasons or ())


class _Side(NamedTuple):
    picture: Picture
    sketch: Sketch
    sign: Sign | None


def picture_of(subject: Drawable, style: Style) -> Picture:
    layout, page, top = Layout(style), Picture(), 0.0
    for chain in chains_of(subject):
        sides = [_Side(*layout.diagram(side), sign) for side, sign in zip(chain.sides, [None, *chain.signs])]
        for sides_in_line in _wrapped(sides, style):
            line = _line(sides_in_line, style)
            bounds = line.bounds
            line = line.moved(-bounds.left, top - bounds.top)
            page.include(line)
            page.inputs += line.inputs
            page.outputs += line.outputs
            top -= bounds.height + _LINE_GAP
    return page.finished()


def _sign_labels(sign: Sign) -> list[Label]:
    """Centred on the origin."""
    notes = [Label(prose(text, SMALL), (0, y)) for text, y in ((sign.above, 11), (sign.below, -11)) if text]
    return [Label(prose(sign.symbol, _SIGN_SIZE), (0, 0)), *notes]


def _sign_width(sign: Sign | None) -> float:
    if sign is None:
        return 0.0
    symbol, *notes = (label.text.width for label in _sign_labels(sign))
    return max([symbol + 2 * _SIGN_GAP, *(width + _SIGN_GAP for width in notes)])


def _wrapped(sides: Sequence[_Side], style: Style) -> list[list[_Side]]:
    """A line that goes on starts with its sign. The first equation is never broken."""
    lines: list[list[_Side]] = [[]]
    used = 0.0
    for i, side in enumerate(sides):
        width = _sign_width(side.sign) + side.picture.mapped(style.turn).bounds.width
        if i > 1 and used + width > style.width:
            lines.append([])
            used = 0.0
        lines[-1].append(side)
        used += width
    return lines


def _line(sides: Sequence[_Side], style: Style) -> Picture:
    spans = [style.bounds(side.picture) for side in sides]
    height = max(span.height for span in spans)
    line, x = Picture(), 0.0
    for (picture, drawn, sign), span in zip(sides, spans):
        # Inputs stand on the baseline and outputs reach the top. A side with both, or neither, floats midway.
        slack = height - span.height
        if style.flow == "right":
            height_here, lift = span.height, 0.0
        else:
            height_here, lift = height, slack / 2 * (bool(picture.inputs) == bool(picture.outputs))
        picture = extended(picture.moved(0, lift - span.bottom), 0, height_here)
        picture.labels = [
            *picture.labels,
            *_boundary_labels(drawn.input_names, picture.inputs, -1, style),
            *_boundary_labels(drawn.names, picture.outputs, 1, style),
        ]
        picture = picture.moved(-span.centre[0], -height_here / 2).mapped(style.turn)
        if sign:
            line.include(Picture(labels=_sign_labels(sign)).moved(x + _sign_width(sign) / 2, 0))
        bounds = picture.bounds
        picture = picture.moved(x + _sign_width(sign) - bounds.left, 0)
        x += _sign_width(sign) + bounds.width
        line.include(picture)
        line.inputs += picture.inputs
        line.outputs += picture.outputs
    return line


def _boundary_labels(names: Sequence[Text | None], ends: Sequence[Point], way: int, style: Style) -> list[Label]:
    return [
        Label(name, (x, y + way * (_NAME_GAP + style.extent(name)[1] / 2))) for name, (x, y) in zip(names, ends) if name
    ]
