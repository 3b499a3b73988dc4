"""Expectations written beside the source, as comments that belong to the check or eval at or above them.

#> proved            the verdict; `proved|tested` allows either
#> mean=1/3 sd=0.2   results: mean, sd, p[LABEL] (of wire=K, by default 0), value, log_mass
#> error WORD...     an error on this line whose message has these words
#> options ARG...    arguments for every command on this file
"""

import json
import re
from fractions import Fraction

import pytest
from click.testing import CliRunner

from giry.cli import main


def run(*arguments):
    """Run the command line in this process. A traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), prog_name="giry", catch_exceptions=False)


def _notes(text):
    item = None
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.match(r"(check|eval) +([^\s:]+):", line):
            item = found.groups()
        if words := line.partition("#>")[2].split():
            yield number, item, words


def _assert_numbers(result, words):
    wanted = dict(word.split("=") for word in words)
    position = int(wanted.pop("wire", 0))
    for key, text in wanted.items():
        if key.startswith("p["):
            got = result["wires"][position]["probabilities"][key[2:-1]]
        else:
            got = (result["wires"][position] if key in ("mean", "sd") else result)[key]
        floor = 1e-8 if key in ("mean", "log_mass") else 0
        expected = None if text == "null" else pytest.approx(float(Fraction(text)), rel=1e-8, abs=floor)
        assert got == expected, f"{result['name']}: {key}"


def assert_annotations_hold(path):
    """Run every check and eval of the file. It must have no errors but those that it announces."""
    text = path.read_text(encoding="utf-8-sig")
    notes = list(_notes(text))
    options = [word for _, _, words in notes if words[0] == "options" for word in words[1:]]
    commands = [command for command in ("check", "eval") if re.search(rf"^{command} ", text, re.M)] or ["check"]
    answers = {command: json.loads(run(command, path, "--json", *options).stdout) for command in commands}
    errors = [error for answer in answers.values() for error in answer.get("errors", [])]
    announced = {number: words[1:] for number, _, words in notes if words[0] == "error"}
    assert {error["line"] for error in errors} == set(announced), errors
    for number, words in announced.items():
        assert any(e["line"] == number and all(word in e["message"] for word in words) for e in errors), errors
    for _, item, words in notes:
        if words[0] not in ("error", "options"):
            kind, name = item
            (result,) = [result for result in answers[kind][kind + "s"] if result["name"] == name]
            if kind == "check":
                assert result["verdict"] in words[0].split("|"), result
            else:
                _assert_numbers(result, words)
