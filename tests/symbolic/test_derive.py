import json
import runpy
from pathlib import Path

import pytest

import giry
from annotations import run

GALLERY = Path(__file__).parents[2] / "gallery"
SOURCE = "param u : Real\nparam k : Pos\nlet update = 1\nbox below(x: Pos) -> Pos = Uniform(0, x)\n"


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "model.giry").write_text(SOURCE)
    return path


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        (["Beta", "Flip"], "= (a + y, b + 1 - y)"),
        (["InvGamma", "Laplace(u, _)"], "(shape + 1, scale + abs("),
        (["Pareto", "below"], "(max(minimum, y), shape + 1)"),
        (["Beta", "iid(Flip, 2)"], "(a + y1 + y2, b + 2 - y1 - y2)"),
        # Without the Jacobian this would be Beta(λ + 1, ν - λ + 1).
        (["Flip"], "It is Beta(λ, ν - λ).\ntype Hyper = (λ: Real, ν: Pos) where 0 < λ and λ < ν"),
        (["Poisson"], "It is Gamma(λ, rate=ν)."),
        (["Gamma(_, rate=k)"], "= (λ + log(y), ν + 1)"),
    ],
)
def test_what_is_derived_can_be_appended_and_is_proved(file, channels, expected):
    result = run("derive", file, *channels)
    assert result.exit_code == 0 and expected in result.output
    assert {report.verdict for report in giry.parse(SOURCE + result.output).check()} == {"proved"}


@pytest.mark.parametrize(
    ("channels", "reason"),
    [(["Normal", "Cauchy(_, 1)"], "the term `log("), (["Cauchy(_, 1)"], "does not factor"), (["below"], "support")],
)
def test_it_says_what_does_not_fit(file, channels, reason):
    result = run("derive", file, *channels, "--json")
    assert result.exit_code == 3 and reason in json.loads(result.output)["derivations"][0]["reason"]


@pytest.mark.parametrize("channels", [["Beta(1, 1)", "Flip"], ["Normal", "Flip"], ["nothing"], ["Beta", "Flip", "id"]])
def test_bad_input_is_an_error(file, channels):
    assert run("derive", file, *channels).exit_code == 2


def test_a_refutation_shows_numbers_and_the_right_rule():
    text = "fun h(a: Pos, b: Pos, y: Nat) -> Pos * Pos = (a + 1, b + y + 1)\ncheck wrong: conjugate(Beta, Geometric, h)"
    (report,) = giry.parse(text).check()
    assert set(report.witness.inputs) == {"a", "b", "the observation"} and report.witness.left != report.witness.right
    assert report.outcome.rule.endswith("= (a + 1, b + y)")


def test_the_page_of_conjugate_priors_is_not_stale():
    script = runpy.run_path(str(GALLERY / "conjugate_table.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run `python gallery/conjugate_table.py`."
    names = [row.name for row in script["rows"](script["TABLE"].read_text(encoding="utf-8"))]
    assert names == list(giry.load(script["TABLE"]).checks) and len(names) >= 30
