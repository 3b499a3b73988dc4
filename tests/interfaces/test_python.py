import random

import numpy as np
import pytest
from discopy import markov

import giry
from giry.api.arrays import to_term
from giry.core.expr import num

ABSTRACT = "type X\nbox f : X -> X\nbox g : X * X -> X\nfun u : X -> X\nstate w : X\n"


def random_diagram(model, rng, steps=8):
    pieces = [model.diagram(text) for text in ("f", "g", "u", "w", "copy[X]", "swap[X, X]", "discard[X]", "<f, u>")]
    diagram = model.diagram("id[X * X]")
    for _ in range(steps):
        piece = rng.choice([piece for piece in pieces if len(piece.dom) <= len(diagram.cod)])
        left = rng.randint(0, len(diagram.cod) - len(piece.dom))
        sides = [" * ".join(["X"] * count) or "I" for count in (left, len(diagram.cod) - len(piece.dom) - left)]
        diagram >>= model.diagram(f"id[{sides[0]}]") * piece @ model.diagram(f"id[{sides[1]}]")
    return diagram


@pytest.mark.parametrize("seed", range(15))
def test_a_diagram_survives_source_and_discopy(seed):
    model = giry.parse(ABSTRACT)
    diagram = random_diagram(model, random.Random(seed))
    assert diagram.equals(model.diagram(str(diagram)))
    assert diagram.equals(giry.from_discopy(diagram.to_discopy(), model))
    assert giry.parse(diagram.source()).diagram("main").shape == diagram.shape


def test_a_block_goes_to_discopy_with_its_wiring():
    model = giry.parse(ABSTRACT + "diagram d(a: X, b: X) { c ~ g(b, a)  e ~ g(a, c)  return e, b, a }")
    back = giry.from_discopy(model.diagram("d").to_discopy(), model)
    assert back.equals(model.diagram("d"))
    assert not back.equals(model.diagram("swap ; d"))


def test_discopy_names_that_are_not_giry_names_are_kept_apart():
    x = markov.Ty("my type")
    first, second = markov.Box("a b", x, x), markov.Box("a-b", x, x)
    assert len({node.op.label for node in giry.from_discopy(first >> second).circuit.nodes}) == 2


def test_different_boxes_with_one_label_differ_in_discopy():
    model = giry.parse(ABSTRACT)
    first, second = model.diagram("dagger(f, w) ; dagger(u, w)").to_discopy().boxes
    assert first != second


def test_operators_keep_their_brackets_in_print():
    flip, heads = giry.diagram("Flip"), giry.diagram("Flip << is(1)")
    diagram = (giry.diagram("Beta")(2, 0.5) | heads & (1 - heads)) >> (0.25 * flip + 0.75 * (flip >> flip))
    assert diagram.eval().mean() == pytest.approx(3 / 4.5)
    assert giry.parse(diagram.source()).eval("main").mean() == pytest.approx(3 / 4.5)


def test_tables_compose_as_matrices():
    rng = np.random.default_rng(0)
    prior, table = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4), size=(3, 2))
    joint = giry.box("prior", prior) * giry.diagram("Flip(1/4)") >> giry.box("table", table)
    expected = np.einsum("i,j,ijk->k", prior, [3 / 4, 1 / 4], table)
    assert list(joint.eval().marginal().probabilities.values()) == pytest.approx(expected)
    assert giry.parse(joint.source()).eval("main").mean() == pytest.approx(expected @ np.arange(4))


@pytest.mark.parametrize("table", [[0.5, 0.6], [1.5, -0.5], [float("nan"), 1], [], [["a"]]])
def test_a_table_that_is_no_channel_is_refused(table):
    with pytest.raises(giry.GiryError):
        giry.box("table", table)


@pytest.mark.parametrize("values", [[0.1, -2.25, 1e-3], [1 / 3, 1e-30, 2.5e20], [True, False], [2**62, 5]])
def test_a_long_array_means_what_a_short_one_does(values):
    column = to_term(np.array(values * 60))
    assert tuple(column.at(num(row)) for row in range(len(values))) == to_term(values)


def test_settings_reach_lets_params_and_undeclared_names():
    text = "param a : Pos\nlet b = 1\neval e: a + b + sum(c)"
    model = giry.parse(text, a="1/2", b=0.25, c=np.arange(3))
    assert model.eval("e").value == 3.75
    assert giry.parse(model.diagram("e").source()).eval("main").value == 3.75
    with pytest.raises(giry.GiryError, match="Pos"):
        giry.parse(text, a=-1, c=[0])
    with pytest.raises(giry.GiryError, match="`aa`"):
        giry.parse(text, aa=1, c=[0])


def test_an_extended_model_replaces_names_and_leaves_the_first_alone():
    first = giry.parse("let p = 1/2\nstate w : Bit = Flip(p)\neval e: w")
    second = first.extended("let p = 1/4\neval e: Flip(p)")
    assert (first.eval("e").mean(), second.eval("e").mean(), second.eval("w").mean()) == (0.5, 0.25, 0.5)


def test_every_public_name_exists_and_is_documented(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/python.md").read_text("utf-8")
    for name in giry.__all__:
        assert getattr(giry, name).__doc__
        assert f"`{name}" in manual
