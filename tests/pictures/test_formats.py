"""Each format, read back by another program."""

import io
import re
import shutil
import subprocess
import sys
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageFilter

import giry
from giry.api import pictures
from giry.render import engine
from giry.render.tex import latex
from giry.render.typeset import formula

ODD = ["a_b<&[%]", "</svg><script>", "$\\input{x}$ #~^", "&amp; \\N \\"]
MODEL = giry.parse(
    f"type W = {{{', '.join(f'{chr(34)}{text}{chr(34)}' for text in ODD)}}}\n"
    "type X\nbox c : X -> X\nstate ω₁' : X\npred r : X\n"
    f"diagram odd = {' * '.join(f'|{chr(34)}{text}{chr(34)}>' for text in ODD)}\n"
    "diagram rich = (ω₁' | r ; repeat(c, 3) ; <dagger(c, ω₁'), discard, id> ; swap) * 1/2"
)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def saved(name, path, **options):
    pictures.save(MODEL.diagram(name), path, **options)
    return path


def run(*arguments, folder=None):
    done = subprocess.run(arguments, capture_output=True, cwd=folder, timeout=120, check=False)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    return done.stdout


def compiled(path):
    run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", path.name, folder=path.parent)
    return path.with_suffix(".pdf")


def ink(image):
    """The dark pixels, cropped and at one size."""
    dark = Image.open(image).convert("L").point(lambda value: 255 * (value < 170))
    return dark.crop(dark.getbbox())


def assert_alike(png, pdf):
    ours, theirs = ink(png), ink(io.BytesIO(run("pdftoppm", "-r", "200", "-png", pdf)))
    assert theirs.size == pytest.approx(ours.size, rel=0.015)
    theirs = theirs.resize(ours.size)
    for a, b in ((ours, theirs), (theirs, ours)):
        strays = (np.array(a) > 0) & (np.array(b.filter(ImageFilter.MaxFilter(7))) == 0)
        assert strays.sum() < 0.02 * (np.array(a) > 0).sum()


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("ω₁'", r"$\omega _{1}'$"),
        ("mu_0", r"$\mu _{0}$"),
        ("p_rain", r"$p_{\mathrm{rain}}$"),
        ("beta_flip", r"$\mathrm{beta\_flip}$"),
        ("w12", "$w_{12}$"),
        ("CO2", r"$\mathrm{CO2}$"),
        ("is_odd", r"$\mathrm{is\_odd}$"),
        ("x^2 <= -y", r"$x^{2} \leq  -y$"),
        ("1/2|a>", r"$1/2|a\rangle$"),
        ("c†", r"$c^{\dagger}$"),
        ("a_b<&[%]", r"a\_b$<$\&[\%]"),
    ],
)
def test_names_are_set_as_mathematics(label, expected):
    assert latex(formula(label)) == expected


def test_svg_stands_alone_and_keeps_labels_as_text():
    root = ElementTree.fromstring(pictures.svg(MODEL.diagram("odd"), title="<b>\0"))
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags == {"svg", "title", "defs", "path", "rect", "g", "use"}
    assert [e.get("aria-label") for e in root.iter() if e.get("aria-label")] == [f'"{text}"' for text in ODD]
    used = {e.get("{http://www.w3.org/1999/xlink}href") for e in root.iter() if e.tag.endswith("use")}
    assert used == {f"#{e.get('id')}" for e in root.iter() if e.get("id")}


def test_png_has_the_resolution_asked_for_and_a_white_ground(tmp_path):
    width = float(re.search(r'width="([\d.]+)pt"', pictures.svg(MODEL.diagram("rich")))[1])
    image = Image.open(saved("rich", tmp_path / "a.png", dpi=144))
    assert image.width == pytest.approx(2 * width, abs=2)
    assert image.convert("RGBA").getpixel((0, 0)) == (255, 255, 255, 255)


def test_dot_has_the_wiring_and_the_labels(tmp_path):
    pygraphviz = pytest.importorskip("pygraphviz", exc_type=ImportError)
    graph = pygraphviz.AGraph(saved("c * ω₁' ; swap ; r * id", tmp_path / "a.dot"))
    names = {node: node.attr["label"] or node for node in graph}
    assert {(names[a], names[b]) for a, b in graph.edges()} == {("in0", "c"), ("c", "out0"), ("ω₁'", "r")}
    drawn = pygraphviz.AGraph(saved("odd", tmp_path / "b.dot")).draw(format="svg", prog="nop2")
    texts = [element.text for element in ElementTree.fromstring(drawn).iter("{http://www.w3.org/2000/svg}text")]
    assert texts == [f'"{text}"' for text in ODD]


@needs("pdftoppm")
def test_pdf_looks_like_the_png(tmp_path):
    assert_alike(saved("rich", tmp_path / "a.png", dpi=200), saved("rich", tmp_path / "a.pdf"))


@needs("pdflatex", "pdftoppm")
@pytest.mark.parametrize("flow", ["up", "right"])
def test_compiled_tikz_looks_like_the_png(tmp_path, flow):
    png, tex = saved("rich", tmp_path / "a.png", dpi=200, flow=flow), saved("rich", tmp_path / "a.tex", flow=flow)
    assert_alike(png, compiled(tex))


@needs("pdflatex", "pdftotext")
def test_any_label_compiles_in_a_fragment(tmp_path):
    saved("odd", tmp_path / "odd.tex", fragment=True)
    random = Random(0)
    pieces = [*"abxΣω₁_^'†2 -*|<>=()[]{},\"&é中ß@!", "^2", "mu", "_1", "^^5c", "ⱼ", "\u0301", *ODD]
    labels = ["".join(random.choices(pieces[: random.choice([12, 99])], k=random.randint(1, 6))) for _ in range(1500)]
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{tikz}\\providecommand{\\girychar}[2]{?}\\begin{document}\n"
        "\\input{odd}\\input{odd}\n\n" + "\n\n".join(latex(formula(label)) for label in labels) + "\n\\end{document}\n",
        encoding="utf-8",
    )
    text = run("pdftotext", "-l", "1", compiled(tmp_path / "paper.tex"), "-").decode().replace(" ", "")
    assert "b<&[%]" in text
    assert "\\input{x}" in text


def test_without_any_graphviz_the_error_names_the_fix(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(giry.GiryError, match="apt-get install"):
        pictures.svg(MODEL.diagram("rich"))


@needs("dot")
def test_the_system_graphviz_can_stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert engine.ranks([(0, 1, 1, 1), (1, 2, 0, 1), (2, 3, 2, 1)]) == {0: 0, 1: 1, 2: 1, 3: 3}
    assert len(set(engine.positions([(0, 1, 1), (0, 2, 1), (0, 3, 1)]).values())) == 3
