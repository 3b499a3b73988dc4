"""Whole pictures: a diagram, or the equations of a claim or a proof, aligned and wrapped."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from giry.check.verdicts import Derivation
from giry.core import combinators as make
from giry.core.boxes import abstract
from giry.core.claims import Claim, Conjugate, Equal, Not, Reasons
from giry.core.diagram import Diagram
from giry.core.printing import show_number
from giry.core.program import Kind, Signature
from giry.render.geometry import Bounds, Label, Picture, Point
from giry.render.layout import Layout
from giry.render.sketch import Sketch
from giry.render.style import Style
from giry.render.typeset import SMALL, Text, prose

Drawable = Diagram | Claim | Derivation

_SIGN_SIZE = 16.0
_SIGN_GAP = 13.0
_LINE_GAP = 24.0
_NAME_GAP = 2.0
_RULE_LETTERS = 14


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
    span: Bounds
    sign: Sign | None


def picture_of(subject: Drawable, style: Style) -> Picture:
    layout, page, top = Layout(style), Picture(), 0.0
    for chain in chains_of(subject):
        drawn = zip(map(layout.diagram, chain.sides), [None, *chain.signs])
        sides = [_Side(picture, sketch, style.bounds(picture), sign) for (picture, sketch), sign in drawn]
        for sides_in_line in _wrapped(sides, style):
            line = _line(sides_in_line, style)
            bounds = line.bounds
            page.adjoin(line.moved(-bounds.left, top - bounds.top))
            top -= bounds.height + _LINE_GAP
    return page.finished()


def _sign_labels(sign: Sign) -> list[Label]:
    """Centred on the origin."""
    first = (_SIGN_SIZE + SMALL) / 2 + 0.1
    above = reversed(textwrap.wrap(sign.above, _RULE_LETTERS, break_long_words=False))
    notes = [Label(prose(words, SMALL), (0, first + i * (SMALL + 0.5))) for i, words in enumerate(above)]
    notes += [Label(prose(sign.below, SMALL), (0, -first))] if sign.below else []
    return [Label(prose(sign.symbol, _SIGN_SIZE), (0, 0)), *notes]


def _sign_width(sign: Sign | None) -> float:
    if sign is None:
        return 0.0
    symbol, *notes = (label.text.width for label in _sign_labels(sign))
    return max([symbol + 2 * _SIGN_GAP, *(width + _SIGN_GAP for width in notes)])


def _wrapped(sides: Sequence[_Side], style: Style) -> list[list[_Side]]:
    """A line that goes on starts with its sign. The first equation is never broken."""
    if len(sides) < 3:
        return [list(sides)]
    lines: list[list[_Side]] = [[]]
    used = 0.0
    for i, side in enumerate(sides):
        width = _sign_width(side.sign) + _stretched(side, side.span.height, style).bounds.width
        if i > 1 and used + width > style.width:
            lines.append([])
            used = 0.0
        lines[-1].append(side)
        used += width
    return lines


def _line(sides: Sequence[_Side], style: Style) -> Picture:
    tallest = max(side.span.height for side in sides)
    line, x = Picture(), 0.0
    for side in sides:
        if side.sign:
            line.include(Picture(labels=_sign_labels(side.sign)).moved(x + _sign_width(side.sign) / 2, 0))
        picture = _stretched(side, side.span.height if style.flow == "right" else tallest, style)
        bounds = picture.bounds
        x += _sign_width(side.sign) + bounds.width
        line.adjoin(picture.moved(x - bounds.right, 0))
    return line


def _stretched(side: _Side, height: float, style: Style) -> Picture:
    """Turned, and centred on the origin. Inputs start on the baseline, and outputs reach the top."""
    picture, drawn, span, _ = side
    # A side with both inputs and outputs, or with neither, floats midway.
    bottom = span.bottom - (height - span.height) / 2 * (bool(picture.inputs) == bool(picture.outputs))
    picture = picture.extended(bottom, bottom + height)
    picture.labels += _boundary_labels(drawn.input_names, picture.inputs, -1, style)
    picture.labels += _boundary_labels(drawn.names, picture.outputs, 1, style)
    x, y = span.centre[0], bottom + height / 2
    return picture.mapped(lambda point: style.turn((point[0] - x, point[1] - y)))


def _boundary_labels(names: Sequence[Text | None], ends: Sequence[Point], way: int, style: Style) -> list[Label]:
    return [
        Label(name, (x, y + way * (_NAME_GAP + style.extent(name)[1] / 2))) for name, (x, y) in zip(names, ends) if name
    ]
