"""Claims and proofs as rows of pictures."""

import pytest

import giry
from drawings import collisions
from giry.render.equations import picture_of
from giry.render.style import Style

MODEL = giry.parse("type X\nbox f : X -> X\nbox c : X -> X\nbox k : X * X -> X\nstate w : X\nassume same: f = c")


def drawn(claim, **style):
    return picture_of(MODEL.extended(f"check it: {claim}").checks["it"].claim, Style(**style))


def words(picture):
    return [label.text.source for label in picture.labels]


def test_sides_share_a_baseline_and_a_top():
    picture = drawn("f = c ; f ; f ; f by same = id")
    assert len({y for _, y in picture.inputs}) == len({y for _, y in picture.outputs}) == 1
    first, rule, second = picture.labels
    assert words(picture) == ["=", "same", "="]
    assert first.centre[0] == rule.centre[0]
    assert first.centre[1] == second.centre[1] < rule.centre[1]


@pytest.mark.parametrize("flow", ["up", "right", "down"])
def test_a_long_chain_wraps(flow):
    picture = drawn(" = ".join(["copy ; f * c ; k"] * 12), width=400, flow=flow, types=True)
    assert picture.bounds.width <= 400
    assert words(picture).count("=") == 11
    assert collisions(picture) == []


@pytest.mark.parametrize(
    ("claim", "signs", "boxes"),
    [
        ("not f = c", ["≠"], "cf"),
        ("not not f = c", ["="], "cf"),
        ("not f = c = f", ["=", "not all hold"] * 2, "cff"),
        ("Flip(0) = Flip(1) within 1/8", ["≈", "± 1/8"], ["Flip(0)", "Flip(1)"]),
        ("f = c almost surely w", ["="], "cfww"),
        ("deterministic(f)", ["="], "fff"),
        ("inversion(f, c, w)", ["="], "ccfww"),
        ("conjugate(c, f)", ["="], "cccffh"),
        ("conjugate(c, f, k)", ["=", "="], "cccffkkkk"),
    ],
)
def test_a_claim_is_drawn_as_its_defining_equations(claim, signs, boxes):
    picture = drawn(claim)
    assert words(picture) == signs
    assert sorted(shape.label.text.source for shape in picture.shapes if shape.label) == list(boxes)
