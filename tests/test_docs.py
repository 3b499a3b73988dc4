"""Runs the examples of each page in order, in a folder of its own that holds a copy of the gallery.

giry     a file, whose `#>` annotations must hold. A first line `# NAME.giry` names it for later examples
text     a data file, if its first line is `# NAME.csv` or `// NAME.bif`; that line is left out
console  `$ giry …` commands and their output, in which `...` stands for any text
python   a script, or a doctest if it starts with `>>>`
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from annotations import assert_annotations_hold, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_console(block):
    for command, expected in re.findall(r"^\$ giry (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        printed = run(*shlex.split(command)).output.strip()
        assert re.fullmatch(pattern, printed, re.S), f"giry {command} printed:\n{printed}"


def run_python(block, names):
    if block.startswith(">>>"):
        example = doctest.DocTestParser().get_doctest(block, names, "example", None, 0)
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, clear_globs=False).failed == 0
        names.update(example.globs)
    else:
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    shutil.copytree(ROOT / "gallery", tmp_path / "gallery")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        title = re.match(r"(?:#|//) (\S+\.(?:giry|csv|bif))\n", block)
        if language == "giry":
            path = tmp_path / (title[1] if title else "example.giry")
            path.write_text(block, encoding="utf-8")
            assert_annotations_hold(path)
        elif language == "text" and title:
            (tmp_path / title[1]).write_text(block[title.end() :], encoding="utf-8")
        elif language == "console":
            run_console(block)
        elif language == "python":
            run_python(block, names)
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
