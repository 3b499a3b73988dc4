"""The committed pictures show what the gallery's files say."""

import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

GALLERY = Path(__file__).parents[2] / "gallery"
REDRAW = runpy.run_path(str(GALLERY / "redraw.py"))
STALE = "The gallery is stale: run `python gallery/redraw.py`."


@pytest.fixture(scope="module")
def contents():
    return REDRAW["contents"]()


def inventory(svg):
    return Counter(re.findall(r'(?:class|aria-label)="[^"]*"', svg))


def test_the_index_is_fresh(contents):
    assert (GALLERY / "README.md").read_text(encoding="utf-8") == REDRAW["index"](contents), STALE


def test_the_pictures_are_fresh(contents):
    figures = {figure.path: figure for figures in contents.values() for figure in figures}
    assert {path.relative_to(GALLERY).as_posix() for path in GALLERY.glob("pictures/**/*.svg")} == set(figures), STALE
    for path, figure in figures.items():
        if not path.endswith("/plot.svg"):
            assert inventory((GALLERY / path).read_text(encoding="utf-8")) == inventory(figure.svg()), STALE
