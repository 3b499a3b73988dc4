"""Files as people save them give the same results as clean ones."""

import json
import os
import subprocess
import sys
import unicodedata

import pytest

from annotations import run

CLEAN = """type Café = {"thé", crème}
state w' : Café = 1/4|"thé"> + 3/4|crème>
pred r(x: Café) = if x == thé then 1 - 1e-1 else 0.2
eval mass: w' |= r
eval update: w' | r
"""
VARIANTS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "  # note\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "typographic quotes": CLEAN.replace('"thé"', "“thé”").replace("'", "’"),
    "minus signs": CLEAN.replace("-", "−"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "half decomposed": CLEAN.replace("|crème>", unicodedata.normalize("NFD", "|crème>")),
    "no final newline": CLEAN.strip(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_gives_the_clean_result(name, tmp_path):
    path = tmp_path / "мои модели" / "a b.giry"
    path.parent.mkdir()
    path.write_bytes(VARIANTS[name].encode())
    mass, update = json.loads(run("eval", path, "--json").stdout)["evals"]
    assert mass["value"] == 3 / 8
    assert update["wires"][0]["probabilities"] == {"thé": 3 / 5, "crème": 2 / 5}


def test_another_encoding_is_named_with_its_place(tmp_path):
    (tmp_path / "old.giry").write_bytes(CLEAN.encode("latin-1"))
    (error,) = json.loads(run("eval", tmp_path / "old.giry", "--json").stdout)["errors"]
    assert (error["line"], error["column"]) == (1, 9)
    assert "UTF-8" in error["message"]


def giry_process(*arguments, **environment):
    command = [sys.executable, "-m", "giry", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env={**os.environ, **environment})


def test_a_terminal_that_is_not_utf8_gets_escapes(tmp_path):
    (tmp_path / "a.giry").write_text("eval ω: Flip(1/2)", encoding="utf-8")
    done = giry_process("eval", tmp_path / "a.giry", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(rb"\u03c9 = ")


def test_output_is_the_same_under_any_hash_seed(pytestconfig):
    cases = pytestconfig.rootpath / "tests/cases"
    files = [cases / "paper/beta.giry", cases / "paper/discrete.giry", cases / "proofs/assumptions.giry"]
    first, second = (giry_process("check", *files, "--proof", PYTHONHASHSEED=seed).stdout for seed in "12")
    assert b"refuted" in first
    assert first == second
