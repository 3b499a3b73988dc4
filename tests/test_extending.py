"""The two extensions that the architecture page shows need no other change."""

import json
import re

import pytest
from scipy import stats

import giry
from giry.core.families import FAMILIES
from giry.render.export import WRITERS
from giry.syntax.expressions import BUILT_IN_NAMES


@pytest.fixture
def examples(pytestconfig):
    names = {}
    page = (pytestconfig.rootpath / "docs/architecture.md").read_text("utf-8")
    for block in re.findall(r"^```python\n(?!>>>)(.*?)^```", page, re.M | re.S):
        exec(block, names)
    return names


def test_a_family_is_one_entry(examples, monkeypatch):
    for table in (FAMILIES, BUILT_IN_NAMES):
        monkeypatch.setitem(table, "Rayleigh", examples["rayleigh"])
    model = giry.parse("param s : Pos\ncheck c: Rayleigh(s) = Weibull(2, sqrt(2) * s)")
    assert all(model.check())
    for method in ("auto", "grid"):
        assert model.eval("Rayleigh(3)", method=method).mean() == pytest.approx(stats.rayleigh(scale=3).mean())


def test_a_format_is_one_function(examples, monkeypatch, tmp_path):
    monkeypatch.setitem(WRITERS, "json", examples["coordinates"])
    giry.diagram("Beta ; Flip").save(tmp_path / "picture.json")
    assert len(json.loads((tmp_path / "picture.json").read_text())["shapes"]) == 2
