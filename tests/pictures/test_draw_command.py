"""`giry draw`"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from annotations import run

SOURCE = """type X
box f : X -> X
box g : X -> X
assume same: f = g
check twice: f ; f = g ; g
check false: Flip(0) = Flip(1)
diagram coin = Flip(1/2) ; copy
diagram Coin() { a ~ Flip(1/2)  b ~ Flip(a / 2)  c ~ Flip(a * b)  return c, a, b }
eval twice: coin
"""
STEMS = ["same", "twice", "false", "coin", "Coin-diagram", "twice-eval"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.giry").write_text(SOURCE)


def test_with_no_names_each_claim_eval_and_diagram_gets_a_file():
    result = run("draw", "m.giry", "-o", "out", "--json")
    assert result.exit_code == 0
    assert [Path(item["path"]) for item in json.loads(result.output)["pictures"]] == [
        Path("out", f"{stem}.svg") for stem in STEMS
    ]
    assert {path.stem for path in Path("out").iterdir()} == set(STEMS)


def test_names_and_expressions():
    assert run("draw", "m.giry", "f", "twice-eval", "-e", "f * g", "-o", "out", "--format", "tex").exit_code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["expression1.tex", "f.tex", "twice-eval.tex"]


def test_a_folder_is_mirrored_and_a_bad_file_stops_no_other():
    Path("in/deep").mkdir(parents=True)
    Path("in/deep/m.giry").write_text(SOURCE)
    Path("in/bad.giry").write_text("box")
    Path("in/...giry").write_text(SOURCE)
    assert run("draw", "in", "-o", "out/here").exit_code == 2
    assert {path.parent for path in Path().rglob("*.svg")} == {Path("out/here/deep/m")}


def test_a_found_proof_names_its_rules():
    assert run("draw", "m.giry", "twice", "--proof", "-o", "a.svg").exit_code == 0
    assert 'aria-label="same"' in Path("a.svg").read_text()


def test_a_network_file():
    Path("n.bif").write_text(
        "network n {}\nvariable rain { type discrete [2] {yes, no}; }\nvariable wet { type discrete [2] {yes, no}; }\n"
        "probability (rain) { table 0.2, 0.8; }\nprobability (wet | rain) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }\n"
    )
    assert run("draw", "n.bif", "-o", "a.svg").exit_code == 0
    assert run("draw", "n.bif", "-e", "given(network, wet=yes)", "-o", "b.svg").exit_code == 0
    assert 'aria-label="rain"' in Path("a.svg").read_text()
    assert 'aria-label="is(yes)"' in Path("b.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.giry -o a.svg", "holds one picture"),
        ("m.giry coin -o a.jpg", "must end in"),
        ("m.giry coin -o a.svg --format png", "does not fit"),
        ("m.giry twise -o a.svg", "Did you mean `twice`"),
        ("m.giry ../f -o out", "nothing named"),
        ("m.giry -e f;; -o a.svg", "<expression>:1"),
        ("m.giry false --proof -o a.svg", "no steps of rewriting"),
        ("m.giry coin -o m.giry/a.svg", "cannot be written"),
        ("m.giry coin -o a.svg --timeout 1e-9", "could not be laid out"),
        (". coin -o out", "is a folder"),
        ("none.giry -o a.svg", "missing"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    result = run("draw", *arguments.split())
    assert (result.exit_code, os.listdir()) == (2, ["m.giry"])
    assert message in result.output


def test_the_bytes_do_not_depend_on_the_hash_seed():
    for seed in "12":
        command = [sys.executable, "-m", "giry", "draw", "m.giry", "-o", seed]
        done = subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, capture_output=True, check=True)
        assert done.stderr == b""
    assert all(Path("1", f"{stem}.svg").read_bytes() == Path("2", f"{stem}.svg").read_bytes() for stem in STEMS)
