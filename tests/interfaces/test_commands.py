import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import giry
from annotations import run

PROVED = "check yes: Flip(1/2) = uniform[Bit]\n"
REFUTED = "check no: Flip(1/2) = Flip(1/3)\n"
UNKNOWN = "box c(x: Bit) -> Bit = |0>\ncheck maybe: dagger(c, Flip(1/2)) = discard[Bit] ; Flip(1/2)\n"
TESTED = (
    "type X\nbox f : X -> X\nbox g : X -> X\nassume a: deterministic(f ; g)\ncheck close: f ; <id, g> = <f, f ; g>\n"
)
BAD = "check typo: Flp(1) = Flip(1)\n"


@pytest.fixture
def file(tmp_path):
    def write(text, name="model.giry"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "status"),
    [(PROVED, 0), (PROVED + UNKNOWN, 3), (UNKNOWN + REFUTED, 1), (REFUTED + BAD, 2), (TESTED, 0), ("", 0)],
)
def test_exit_status(file, text, status):
    assert run("check", file(text)).exit_code == status


def test_strict_fails_on_tested(file):
    assert run("check", file(TESTED), "--strict").exit_code == 3


def test_other_items_run_after_one_fails(file):
    path = file("eval typo: Flp(1)\neval null: Flip(0) | is(1)\neval fine: Flip(1/4)\n")
    answer = json.loads(run("eval", path, "--json").stdout)
    assert [error["line"] for error in answer["errors"]] == [1, 2]
    assert [result["name"] for result in answer["evals"]] == ["fine"]


def test_no_check_runs_without_an_assumption_that_failed(file):
    path = file("type X\nbox f : X -> X\nassume a: f = idd\ncheck c: f ; f = f\n")
    assert json.loads(run("check", path, "--json").stdout)["checks"] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "{}", "--only", "yess"], "`yes`"),
        (["check", "{}.missing"], "missing"),
        (["eval", "{}", "nothing"], "no eval"),
        (["eval", "{}", "-e", "Flip("], "<expression>:1:6"),
        (["eval", "{}", "--set", "n=2"], "no `param`"),
        (["eval", "{}", "--set", "n"], "NAME=VALUE"),
    ],
)
def test_bad_arguments(file, arguments, words):
    result = run(*(argument.format(file(PROVED)) for argument in arguments))
    assert result.exit_code == 2
    assert words in result.stderr


def test_several_processes_give_what_one_does(file, tmp_path):
    for name, text in {"a": PROVED, "b": REFUTED + BAD, "c": "let"}.items():
        file(text, f"{name}.giry")
    one, two = (run("check", tmp_path, "--json", "--jobs", jobs) for jobs in (1, 2))
    assert (one.stdout, one.exit_code) == (two.stdout, 2)
    assert len(json.loads(two.stdout)["errors"]) == 2


def test_junit(file, tmp_path):
    run("check", file(PROVED + REFUTED + UNKNOWN + 'check odd: |"<&\x01"> = |0>'), "--junit", tmp_path / "out.xml")
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert "1/2" in root.find(".//testcase[@name='no']/failure").text


def test_a_printed_proof_can_be_appended_and_holds(file, pytestconfig):
    text = (pytestconfig.rootpath / "tests/cases/paper/theorem.giry").read_text("utf-8")
    (check,) = json.loads(run("check", file(text), "--only", "theorem", "--proof", "--json").stdout)["checks"]
    assert " by " in check["proof"]
    assert all(giry.parse(text + check["proof"]).check("theorem_proof"))


def test_the_pytest_plugin_waits_to_be_asked(file, tmp_path):
    file(PROVED + REFUTED)

    def pytest_says(*options):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            *options,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "no tests ran" in pytest_says()
    assert "1 failed, 1 passed" in pytest_says("--giry")


def test_help_imports_nothing_heavy():
    script = "import sys, giry.cli; print({'numpy', 'networkx', 'lark', 'flint'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("command", ["check", "eval", "draw", "query", "convert", "derive", "report"])
def test_help_has_examples(command):
    assert f"  giry {command} " in run(command, "--help").stdout


def test_watch_reruns_on_save_and_survives_a_broken_file(file):
    library, path = file("let p = 1/2", "library.giry"), file('import "library.giry"\ncheck c: Flip(p) = Flip(1/2)')
    command = ["timeout", "60", sys.executable, "-u", "-m", "giry", "check", path, "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            for saved, expected in [(None, "1 proved"), ("let p = (", "error"), ("let p = 1/3", "1 refuted")]:
                if saved:
                    library.write_text(saved)
                assert any(line.startswith(expected) for line in process.stdout)
                assert any(line.startswith("Watching") for line in process.stdout)
        finally:
            process.terminate()


def test_a_timeout_also_holds_while_loops_are_written_out(file):
    path = file(
        "box c(x: Bit) -> Bit = Flip(1/4 + x / 2)\ndiagram d = |0> ; repeat(c, 10^6)\neval e: d\ncheck k: d = |0>"
    )
    assert "time ran out" in run("eval", path, "--timeout", 0.05).stderr
    assert run("check", path, "--timeout", 0.05).exit_code == 3
