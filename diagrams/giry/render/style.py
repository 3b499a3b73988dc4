"""The choices that a user has about a picture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints

from giry.core.errors import GiryError
from giry.render.geometry import Bounds, Picture, Point, bounds_of
from giry.render.typeset import Text


@dataclass(frozen=True)
class Style:
    """
    flow     the direction from inputs to outputs
    types    whether wires are labelled with their types
    opened   how many levels of defined boxes show their definitions
    daggers  whether a dagger is a frame, or where its parts are simple a box with a name
    outputs  whether the named outputs of a block or network run to the edge or end near their sources
    width    the width in points at which a chain of equations wraps
    """

    flow: Literal["up", "right", "down"] = "up"
    types: bool = False
    opened: int = 0
    daggers: Literal["frame", "box"] = "frame"
    outputs: Literal["auto", "edge", "near"] = "auto"
    width: float = 460.0

    def __post_init__(self) -> None:
        for name, hint in get_type_hints(Style).items():
            if (choices := get_args(hint)) and getattr(self, name) not in choices:
                raise GiryError(f"`{name}` is one of {', '.join(choices)}.")

    # Everything is laid out flowing upwards and turned at the end, when text stays upright.

    def extent(self, text: Text | None) -> tuple[float, float]:
        """The room that a text needs across the flow and along it."""
        if text is None:
            return 0.0, 0.0
        return (text.height, text.width) if self.flow == "right" else (text.width, text.height)

    def turn(self, point: Point) -> Point:
        x, y = point
        return (y, -x) if self.flow == "right" else (x, -y) if self.flow == "down" else point

    def bounds(self, picture: Picture) -> Bounds:
        """The room that a picture takes before it is turned."""
        if self.flow != "right":
            return picture.bounds
        return bounds_of((-y, x) for x, y in picture.mapped(self.turn).bounds.corners)
