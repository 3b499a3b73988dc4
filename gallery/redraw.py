"""Redraws gallery/pictures and writes the index, gallery/README.md. Run it after changing a file of the gallery.

The index holds a digest of what each picture shows. The tests compare that, and the shapes and labels in each SVG,
but no coordinates, which differ between versions of Graphviz.
"""

import hashlib
import shutil
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import giry
from giry.api import pictures, plots
from giry.core.boxes import Frame, Loop
from giry.formats.text import write_atomically
from giry.render.equations import chains_of

GALLERY = Path(__file__).parent
MOST_PER_FILE = 7

# The index shows a file's first few pictures. These are the exceptions, by the file's path without its ending.
FEWER = {"conjugate_priors": 3, "theorems/semigraphoid": 3}
PROOFS = {"theorems/conjugate-priors": ["twice"], "theorems/inversion": ["reverses_composition"]}
PLOTS = {"paper/coin": ["at_first", "after_H", "after_HTTT"], "paper/mixture": ["posterior"], "models": ["fit"]}
STYLES = {"theorems/inversion": {"daggers": "box"}, "paper/beta_flip": {"types": True}}

INTRODUCTION = """# Gallery

Each file is checked by the tests. `giry check gallery` decides every claim, `giry draw gallery -o DIR` draws them all,
and `giry report FILE -o page.html` shows one file with its verdicts and results.

`python gallery/redraw.py` writes this page and its pictures.
"""


class Figure(NamedTuple):
    caption: str
    path: str
    content: object
    svg: Callable[[], str]


def wiring(diagram):
    nodes, _, _, outputs = diagram.circuit
    return diagram.names, outputs, [(op.label, inputs, name, inside(op)) for op, inputs, _, _, _, name in nodes]


def inside(op):
    if isinstance(op, Frame | Loop):
        return getattr(op, "count", None), wiring(op.body)
    return [flow for flow in op.flows if isinstance(flow, int)]


def drawing(caption, path, drawable, title, style):
    content = [(list(map(wiring, sides)), list(map(tuple, signs))) for sides, signs in chains_of(drawable)]
    return Figure(caption, path, (content, style), partial(pictures.svg, drawable, title, **style))


def is_plain(drawable):
    """If each side is one plain node, the picture says no more than the source."""
    sides = [side.circuit.nodes for chain in chains_of(drawable) for side in chain.sides]
    return all(len(nodes) < 2 and not any(isinstance(node.op, Frame | Loop) for node in nodes) for nodes in sides)


def captioned(subject):
    """Sides that differ only as text are shown once."""
    caption = f"`{subject.kind} {subject.name}`"
    sides = [side for chain in chains_of(subject.drawable) for side in chain.sides]
    if len(sides) == 2 and len({frozenset(pictures.svg(side).splitlines()) for side in sides}) == 1:
        return f"{caption}, whose two sides have one picture", sides[0]
    return caption, subject.drawable


def figures_of(file):
    model, stem = giry.load(file), file.relative_to(GALLERY).with_suffix("").as_posix()
    distinct, style = {}, STYLES.get(stem, {})
    for subject in pictures.subjects(model):
        if not is_plain(subject.drawable) and len(distinct) < FEWER.get(stem, MOST_PER_FILE):
            caption, drawable = captioned(subject)
            figure = drawing(caption, f"pictures/{stem}/{subject.stem}.svg", drawable, subject.name, style)
            distinct.setdefault(repr(figure.content), figure)
    figures = list(distinct.values())
    for name in PROOFS.get(stem, ()):
        proof = model.check(name)[0].derivation
        figures.append(
            drawing(f"The proof found for `{name}`", f"pictures/{stem}/{name}-proof.svg", proof, name, style)
        )
    if names := PLOTS.get(stem):
        results = [model.eval(name) for name in names]
        content = [(result.name, f"{result.mean():.4g}", f"{result.sd():.4g}") for result in results]
        caption = ", ".join(f"`{name}`" for name in names)
        figures.append(
            Figure(caption, f"pictures/{stem}/plot.svg", content, lambda: plots.plot(results, "svg").decode())
        )
    return figures


def contents():
    """Each file with its figures. The paper's examples come first."""
    files = sorted(GALLERY.rglob("*.giry"), key=lambda file: (file.parent.name != "paper", file.parts))
    return {file: figures_of(file) for file in files}


def index(contents):
    lines = [INTRODUCTION]
    for file, figures in contents.items():
        name = file.relative_to(GALLERY).as_posix()
        opening = takewhile(lambda line: line.startswith("# "), file.read_text(encoding="utf-8").splitlines())
        remark = " ".join(line[2:] for line in opening).replace("*", "\\*").replace("<", "\\<")
        lines += [f"## [{name}]({name})\n", f"{remark}\n"]
        for caption, path, content, _ in figures:
            digest = hashlib.sha256(repr(content).encode()).hexdigest()[:10]
            lines.append(f"{caption} <!-- {digest} -->\n\n![{caption.replace('`', '')}]({path})\n")
    return "\n".join(lines)


if __name__ == "__main__":
    found = contents()
    drawn = {figure.path: figure.svg() for figures in found.values() for figure in figures}
    shutil.rmtree(GALLERY / "pictures", ignore_errors=True)
    for path, text in {**drawn, "README.md": index(found)}.items():
        write_atomically(GALLERY / path, text.encode())
    print(f"{len(drawn)} pictures")
