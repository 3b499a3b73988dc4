"""Properties of the geometry, on random diagrams."""

from random import Random

import pytest

import giry
from drawings import (
    PRELUDE,
    Terms,
    collisions,
    crossings,
    random_block,
    random_term,
    wiring_of_diagram,
    wiring_of_picture,
)
from giry.render.equations import picture_of
from giry.render.geometry import Form, curves, is_line
from giry.render.style import Style

MODEL = giry.parse(PRELUDE)
SEEDS = range(30)


def random_style(random):
    return Style(flow=random.choice(["up", "up", "right", "down"]), types=random.random() < 0.3)


def drawn(expression, model=MODEL, **style):
    return picture_of(model.diagram(expression), Style(**style))


def assert_faithful(diagram, style):
    picture, term = picture_of(diagram, style), Terms()
    assert wiring_of_picture(picture, term, style.flow) == wiring_of_diagram(diagram, term)
    assert collisions(picture) == []
    across = int(style.flow == "right")
    for wire in picture.wires:
        last = list(curves(wire))[-1]
        assert last[3][across] == last[1 if is_line(last) else 2][across], "a wire meets its port at a slant"
    return picture


@pytest.mark.parametrize("seed", SEEDS)
def test_a_term_without_swaps_has_no_crossing(seed):
    random = Random(seed)
    assert crossings(assert_faithful(MODEL.diagram(random_term(random, 14)), random_style(random))) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_term_with_swaps_is_drawn_as_it_is_wired(seed):
    random = Random(seed)
    assert_faithful(MODEL.diagram(random_term(random, 12, crossings=True)), random_style(random))


@pytest.mark.parametrize("seed", SEEDS[:15])
def test_a_block_is_drawn_as_it_is_wired(seed):
    random = Random(seed)
    assert_faithful(MODEL.extended(random_block(random, 8)).diagram("block"), random_style(random))


@pytest.mark.parametrize("seed", SEEDS[:15])
def test_frames_keep_clear_of_everything(seed):
    random = Random(seed)
    diagram = MODEL.diagram(random_term(random, 8, crossings=True, frames=True))
    assert collisions(picture_of(diagram, random_style(random))) == []
