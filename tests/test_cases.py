from pathlib import Path

import pytest

from annotations import assert_annotations_hold

ROOT = Path(__file__).parents[1]
FILES = sorted([*(ROOT / "tests/cases").rglob("*.giry"), *(ROOT / "gallery").rglob("*.giry")])


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_annotations_hold(path):
    assert_annotations_hold(path)
