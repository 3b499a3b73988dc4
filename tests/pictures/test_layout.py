"""Properties of the geometry, on random diagrams."""

from collections import Counter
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
from giry.render.geometry import Form, curves, is_line, line
from giry.render.layout import DEEPEST_FRAME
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
    picture = picture_of(diagram, random_style(random))
    assert collisions(picture) == []
    ports = [point for shape in picture.shapes for point in (*shape.inputs, *shape.outputs)]
    loose = Counter(end for wire in picture.wires for end in (wire[0], wire[-1]))
    loose.subtract([*ports, *picture.inputs, *picture.outputs])
    assert set(loose.values()) <= {0, 2}, "a wire ends neither at a port nor where a bent wire meets it"


def test_a_swap_crosses_and_copiers_keep_their_shape():
    assert crossings(drawn("swap[X, X]")) == 1
    assert crossings(drawn("swap[X, X] ; swap")) == 2
    assert crossings(drawn("copy[X] ; swap")) == 1
    assert crossings(drawn("copy[X * X]")) == 1
    for term, side in (("copy[X] ; copy * id", -1), ("copy[X] ; id * copy", 1)):
        lower, upper = sorted((shape.points[0] for shape in drawn(term).shapes), key=lambda point: point[1])
        assert (upper[0] - lower[0]) * side > 0


def test_the_conjugate_equation_has_no_bend():
    picture = drawn("<id, f11 ; f11 ; copy> ; (f21 ; f11) * id")
    legs = {point for shape in picture.shapes if shape.form is Form.COPY for point in shape.outputs}
    assert all(is_line(curve) or curve[0] in legs for wire in picture.wires for curve in curves(wire))


def test_the_oracles_notice_faults():
    picture = drawn("f11 * id[X]")
    (x, y), term = picture.shapes[0].bounds.centre, Terms()
    assert wiring_of_picture(picture, term) != wiring_of_diagram(MODEL.diagram("f11 * id[X] ; swap"), term)
    picture.wires.append(line((x - 50, y), (x + 50, y)))
    assert crossings(picture) == 1
    assert len(collisions(picture)) == 2


def test_a_loop_is_a_plate_with_its_count():
    plate, box = drawn("repeat(f11, 1000)").shapes
    assert (plate.form, plate.label.text.source, box.form) == (Form.PLATE, "× 1000", Form.BOX)


def test_a_dagger_takes_its_input_where_its_channel_ends():
    picture = drawn("dagger(f11, f01)")
    (box,) = [shape for shape in picture.shapes if shape.form is Form.BOX]
    arch, rising = (next(w for w in picture.wires if w[0] == start) for start in (*box.outputs, *picture.inputs))
    assert arch[-1] == rising[-1]
    assert crossings(picture) == 0


def test_conditioning_a_block_bends_wires_without_needless_crossings():
    model = MODEL.extended("diagram w() { a, b, c ~ f03  return a, b, c }")
    assert crossings(drawn("conditional(marginal(w, a, c, b), 2)", model)) == 0


def test_a_block_names_its_wires():
    model = giry.parse("diagram d(a: Real, s: Pos) { x ~ Normal(a, s)  y ~ Normal(x, s)  return y }")
    assert sorted(label.text.source for label in drawn("d", model).labels) == ["a", "s", "x", "y"]


def test_only_the_result_of_a_statement_has_its_name():
    model = MODEL.extended("box b : Bit -> X\ndiagram d() { x ~ b(1) ; copy ; f21\n y ~ f11(x) ; f11\n return y }")
    assert sorted(label.text.source for label in drawn("d", model).labels) == ["x", "y"]


def test_only_a_simple_dagger_can_be_a_box():
    (box,) = drawn("dagger(f11, f01 ; f11)", daggers="box").shapes
    assert (box.form, box.label.text.source) == (Form.BOX, "f11†f01 ; f11")
    assert drawn("dagger(f11 * id, f02)", daggers="box").shapes[0].form is Form.FRAME


def test_defined_boxes_open_one_level_at_a_time():
    model = MODEL.extended("box inner : X -> X = f11 ; f11\nbox outer : X -> X = inner ; f11")
    labels = [[s.label.text.source for s in drawn("outer", model, opened=n).shapes] for n in range(3)]
    assert labels == [["outer"], ["outer", "inner", "f11"], ["outer", "inner", "f11", "f11", "f11"]]


def test_deep_frames_are_closed_and_huge_diagrams_refused():
    nested = "".join(f"diagram n{i + 1} = normalize(n{i})\n" for i in range(300))
    assert len(drawn("n300", MODEL.extended(f"diagram n0 = f11\n{nested}")).shapes) == DEEPEST_FRAME + 1
    doubled = "".join(f"diagram d{i + 1} = d{i} ; d{i}\n" for i in range(18))
    with pytest.raises(giry.GiryError, match="too large to draw"):
        drawn("d18", MODEL.extended(f"diagram d0 = f11\n{doubled}"))


def grid_network(size):
    """A grid is planar, but its variables and their parents are listed in no helpful order."""
    random = Random(0)
    cells = random.sample([(i, j) for i in range(size) for j in range(size)], size * size)
    text = "network grid {}\n" + "".join(f"variable v{i}{j} {{ type discrete [2] {{a, b}}; }}\n" for i, j in cells)
    for i, j in cells:
        parents = [f"v{a}{b}" for a, b in random.sample([(i - 1, j), (i, j - 1)], 2) if min(a, b) >= 0]
        given = f"| {', '.join(parents)}" if parents else ""
        text += f"probability (v{i}{j} {given}) {{ table {', '.join(['0.5'] * 2 ** (len(parents) + 1))}; }}\n"
    return text


def test_a_network_is_untangled_and_its_outputs_end_near_their_sources(tmp_path):
    (tmp_path / "grid.bif").write_text(grid_network(4))
    diagram = giry.load_network(tmp_path / "grid.bif").diagram
    picture = picture_of(diagram, Style())
    assert (crossings(picture), collisions(picture), picture.outputs) == (0, [], [])
    assert sum(shape.form is Form.OUTPUT for shape in picture.shapes) == 16
    source = {point: shape for shape in picture.shapes for point in shape.outputs}
    before = {wire[-1]: source[wire[0]] for wire in picture.wires}
    for box in (shape for shape in picture.shapes if shape.label):
        i, j = map(int, box.label.text.source[1:])
        parents = {before[before[port].inputs[0]].label.text.source for port in box.inputs}
        assert parents == {f"v{a}{b}" for a, b in [(i - 1, j), (i, j - 1)] if min(a, b) >= 0}
    at_edge = picture_of(diagram, Style(outputs="edge"))
    assert [label.text.source for label in sorted(at_edge.labels, key=lambda l: l.centre)] == list(diagram.names)
