"""What is plotted, against scipy.stats."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import giry
from annotations import run
from giry.api.plots import panels, plot
from giry.render.plots import Bars, Scatter

MODEL = giry.parse("""
diagram measured() { mu ~ Normal(0, 1)  x ~ Normal(mu, 2)  return mu, x }
diagram counted() { n ~ uniform[1..2]  k ~ Binomial(2, n / 4)  return n, k }
""")


def layers(*expressions, overlay=False):
    return [panel.layers for panel in panels([MODEL.eval(text) for text in expressions], overlay)]


def test_a_density_found_by_inversion():
    ((curve,),) = layers("dagger(Flip, Beta(2, 3))(0)")
    assert (curve.measure, curve.ends) == ("density", [0, 1])
    assert curve.ys == pytest.approx(stats.beta(2, 4).pdf(curve.xs), abs=1e-6)


def test_counts_are_stems_and_labels_are_bars():
    (stems,), (bars,) = layers("Poisson(3)", "Flip(1/4)")
    assert stems.ys == pytest.approx(stats.poisson(3).pmf(stems.xs))
    assert bars == Bars("Flip(1/4)", {"0": 0.75, "1": 0.25})


def test_two_wires_are_a_heat_map_with_the_first_across():
    (heat,), (table,) = layers("measured", "counted")
    xs, ys = np.meshgrid(heat.xs, heat.ys)
    assert heat.values == pytest.approx(stats.norm.pdf(xs) * stats.norm.pdf(ys, xs, 2), abs=1e-6)
    assert (table.xs, table.ys) == (["1", "2"], ["0", "1", "2"])
    assert np.array(table.values) == pytest.approx(stats.binom.pmf([[0], [1], [2]], 2, [0.25, 0.5]) / 2)


def test_what_has_no_density_is_still_plotted():
    (points,), (steps,) = layers("Normal(0, 1) ; copy", "1/2 * Normal(0, 1) + 1/2|0>")
    assert isinstance(points, Scatter)
    assert points.xs == points.ys
    assert steps.ys == pytest.approx((stats.norm.cdf(steps.xs) + (np.array(steps.xs) >= 0)) / 2, abs=1e-6)


def test_a_tuple_is_plotted_entry_by_entry():
    for (curve,), alpha in zip(layers("Dirichlet([2, 3, 4])"), (2, 3, 4), strict=True):
        assert curve.ys == pytest.approx(stats.beta(alpha, 9 - alpha).pdf(curve.xs), abs=1e-5)


def test_overlaid_results_share_axes():
    assert list(map(len, layers("Beta(1, 1)", "Beta(2, 1)", "Flip(1/2)", "1/2", overlay=True))) == [3]


def test_files_are_reproducible_and_labels_stay_text():
    results = [giry.parse('type T = {"$\\frac{$", "a_b<&[%]--"}').eval("uniform[T]"), MODEL.eval("counted")]
    assert ElementTree.fromstring(plot(results, "svg")).tag.endswith("svg")
    assert plot(results, "svg") == plot(results, "svg")
    assert plot(results, "pdf").startswith(b"%PDF")


def test_the_command(tmp_path):
    (source := tmp_path / "m.giry").write_text("eval a: Beta(2, 1)\neval b: Poisson(2)\neval c: 1/2")
    assert run("eval", source, "--plot", tmp_path / "p.png").exit_code == 0
    image = Image.open(io.BytesIO((tmp_path / "p.png").read_bytes()))
    assert image.width > 2 * image.height
    assert "must end in" in run("eval", source, "--plot", tmp_path / "p.jpg").output
    assert "nothing to plot" in run("eval", source, "c", "--plot", tmp_path / "q.png").output
