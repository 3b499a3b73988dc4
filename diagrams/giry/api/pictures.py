"""Pictures of diagrams, claims and proofs, as text or as files."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from giry.core.diagram import Diagram
from giry.core.errors import GiryError, Span, nearest
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, bulk_allocation, time_budget
from giry.formats.text import write_atomically
from giry.render.equations import Drawable, picture_of
from giry.render.export import WRITERS, Export
from giry.render.geometry import Picture
from giry.render.style import Style

if TYPE_CHECKING:
    from giry.api.model import Model


class Subject(NamedTuple):
    """Something in a file that can be drawn. `kind` is its keyword, and `stem` a file name that no other has."""

    name: str
    kind: str
    drawable: Drawable
    span: Span | None
    stem: str


def _picture(subject: Drawable, timeout: float, style: dict[str, Any]) -> Picture:
    try:
        with time_budget(timeout), bulk_allocation():
            return picture_of(subject, Style(**style))
    except OutOfTime:
        raise GiryError(f"This could not be laid out in {timeout:g} seconds. Raise the timeout.") from None


def svg(subject: Drawable, title: str = "", timeout: float = DEFAULT_SECONDS, **style: Any) -> str:
    """The picture of a diagram, claim or derivation. Further keywords are those of `Style`."""
    return WRITERS["svg"](_picture(subject, timeout, style), Export(title)).decode()


def save(
    subject: Drawable,
    path: str | os.PathLike[str],
    *,
    title: str = "",
    fragment: bool = False,
    dpi: float = 300.0,
    timeout: float = DEFAULT_SECONDS,
    **style: Any,
) -> None:
    """Write the picture in the format that the path's ending names."""
    path = Path(path)
    if (writer := WRITERS.get(path.suffix[1:].lower())) is None:
        raise GiryError(f"`{path}` must end in one of {', '.join(f'.{ending}' for ending in WRITERS)}.")
    write_atomically(path, writer(_picture(subject, timeout, style), Export(title, fragment, dpi)))


def subjects(model: Model) -> list[Subject]:
    """The file's own claims, evals and named diagrams, in its order."""
    module, taken = model.module, set[str]()
    found: list[Subject] = []
    own = [declaration for declaration in module.declarations if declaration.span.source is module.source]
    # Where names clash, a claim keeps the plain one, and an eval is the first to give way.
    for kind, name, span in sorted(own, key=lambda d: {"check": 0, "assume": 0, "eval": 2}.get(d.kind, 1)):
        drawable: object = None
        if kind in ("check", "assume"):
            drawable = module.assertions[name].claim
        elif kind == "eval":
            drawable = module.evals[name].diagram
        elif kind in ("diagram", "import"):
            drawable = module.names[name]
        if isinstance(drawable, Drawable):
            found.append(Subject(name, kind, drawable, span, _unused(name, kind, taken)))
    return sorted(found, key=lambda subject: subject.span.start if subject.span else 0)


def _unused(name: str, kind: str, taken: set[str]) -> str:
    """Some file systems ignore case. No character is left that could lead to another folder."""
    stem = first = re.sub(r"[^\w']", "_", name)[:60]
    clashes = 0
    while stem.casefold() in taken:
        clashes += 1
        stem = f"{first}-{kind}{clashes if clashes > 1 else ''}"
    taken.add(stem.casefold())
    return stem


def chosen(model: Model, names: list[str], expressions: list[str]) -> list[Subject]:
    """The subjects with these names or stems, then any other declared diagrams among them, then the expressions."""
    everything = subjects(model)
    if not names and not expressions:
        return everything
    known = {subject.name: subject for subject in everything} | {subject.stem: subject for subject in everything}
    taken = {subject.stem.casefold() for subject in everything}
    module, found = model.module, []
    for name in dict.fromkeys(names):
        if name in known:
            found.append(known[name])
        elif name in module.assertions:
            found.append(Subject(name, "assume", module.assertions[name].claim, None, _unused(name, "assume", taken)))
        elif name in module.names:
            found.append(Subject(name, "box", model.diagram(name), module.own.get(name), _unused(name, "box", taken)))
        elif not module.broken & {f"check {name}", f"eval {name}"}:
            drawable = [*known, *(other for other, term in module.names.items() if isinstance(term, Diagram))]
            raise GiryError(f"There is nothing named `{name}` to draw.{nearest(name, drawable)}")
    for i, text in enumerate(expressions, 1):
        found.append(Subject(text, "expression", model.diagram(text), None, _unused(f"expression{i}", "e", taken)))
    return found
