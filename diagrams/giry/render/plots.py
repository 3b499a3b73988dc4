"""Plots in the lettering of the pictures: curves, bars, heat maps and scattered points."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from giry.render.typeset import GREEK, prose

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

ENDINGS = ("svg", "png", "pdf")

_COLUMNS = 3
_PANEL_INCHES = (2.5, 2.05)
_MOST_TICKS = 14
_MOST_STEMS = 150
_LETTERS_ACROSS = 36
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]  # Okabe and Ito's
_DASHES = ["-", "--", "-.", ":"]
_SETTINGS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 10,
    "text.parse_math": False,
    "axes.titlesize": 10.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "svg.hashsalt": "giry",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Curve:
    """`measure` says what `ys` are. The axis runs on to one of the `ends` of the wire's type if that is near."""

    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    measure: Literal["density", "probability", "cumulative probability"]
    ends: Sequence[float] = ()


@dataclass(frozen=True)
class Bars:
    name: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Heat:
    """`values[j][i]` is at `xs[i]` and `ys[j]`. An axis has numbers or labels."""

    xs: Sequence[float] | Sequence[str]
    ys: Sequence[float] | Sequence[str]
    values: ArrayLike
    measure: str


@dataclass(frozen=True)
class Scatter:
    xs: Sequence[float]
    ys: Sequence[float]


Layer = Curve | Bars | Heat | Scatter


@dataclass(frozen=True)
class Panel:
    """One pair of axes. Several layers are all curves or all bars."""

    title: str
    layers: Sequence[Layer]
    x_name: str = ""
    y_name: str = ""


def _shown(text: str) -> str:
    """Greek names become letters."""
    return prose(GREEK.get(text, text)).source


def _ticks(axis: Any, labels: Sequence[str]) -> None:
    step = math.ceil(len(labels) / _MOST_TICKS)
    shown = [
        label if len(label) < 20 else label[:18] + "…" for label in (prose(label).source for label in labels[::step])
    ]
    is_crowded = axis.axis_name == "x" and len(shown) * (max(map(len, shown)) + 1) > _LETTERS_ACROSS
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(range(0, len(labels), step), shown, **slant)


def _bars(axes: Axes, layers: Sequence[Bars]) -> None:
    labels = list(dict.fromkeys(label for layer in layers for label in layer.probabilities))
    width = 0.72 / len(layers)
    for i, layer in enumerate(layers):
        places = [k + (i - (len(layers) - 1) / 2) * width for k in range(len(labels))]
        heights = [layer.probabilities.get(label, 0.0) for label in labels]
        bars = axes.bar(places, heights, width, color=_COLOURS[i % len(_COLOURS)], label=f" {_shown(layer.name)}")
        if len(labels) * len(layers) <= 6:
            axes.bar_label(bars, fmt="%.3g", fontsize=8, padding=1)
    axes.margins(x=0.4 if len(labels) < 3 else 0.05, y=0.1)
    _ticks(axes.xaxis, labels)


def _has_stems(curve: Curve) -> bool:
    return curve.measure == "probability" and len(curve.xs) <= _MOST_STEMS


def _curves(axes: Axes, layers: Sequence[Curve]) -> None:
    from matplotlib.ticker import MaxNLocator

    for i, layer in enumerate(layers):
        colour, label = _COLOURS[i % len(_COLOURS)], f" {_shown(layer.name)}"
        if _has_stems(layer):
            shifted = [x + 0.5 * (i - (len(layers) - 1) / 2) / len(layers) for x in layer.xs]
            axes.vlines(shifted, 0, layer.ys, color=colour, linewidth=0.9)
            axes.plot(shifted, layer.ys, "o", color=colour, markersize=3 if len(shifted) < 50 else 1, label=label)
        else:
            axes.plot(layer.xs, layer.ys, _DASHES[i % len(_DASHES)], color=colour, linewidth=1.3, label=label)
            axes.fill_between(layer.xs, layer.ys, color=colour, alpha=0.12, linewidth=0)
    if all(map(_has_stems, layers)):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    else:
        low, high = min(layer.xs[0] for layer in layers), max(layer.xs[-1] for layer in layers)
        reach = (high - low) / 2
        near = [end for layer in layers for end in layer.ends if low - reach <= end <= high + reach]
        axes.set_xlim(min([low, *near]), max([high, *near]))
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.set_ylim(0, 1.06 * max(map(_ceiling, layers)) or 1)


def _ceiling(curve: Curve) -> float:
    """The highest point, unless that is a pole at an end, which would flatten everything else."""
    top = max(curve.ys)
    if curve.measure != "density" or top not in (curve.ys[0], curve.ys[-1]):
        return top
    margin = (curve.xs[-1] - curve.xs[0]) / 100
    inner = [y for x, y in zip(curve.xs, curve.ys) if curve.xs[0] + margin <= x <= curve.xs[-1] - margin]
    return min(top, 1.5 * max(inner, default=top))


def _heat(axes: Axes, layer: Heat) -> None:
    xs, ys = (range(len(marks)) if isinstance(marks[0], str) else marks for marks in (layer.xs, layer.ys))
    mesh = axes.pcolormesh(xs, ys, layer.values, shading="nearest", cmap="Blues", vmin=0, rasterized=True)
    for axis, marks in ((axes.xaxis, layer.xs), (axes.yaxis, layer.ys)):
        if isinstance(marks[0], str):
            _ticks(axis, list(map(str, marks)))
    axes.spines[:].set_visible(True)
    axes.figure.colorbar(mesh, ax=axes, label=layer.measure)


def _panel(axes: Axes, panel: Panel) -> None:
    first, measure = panel.layers[0], ""
    if isinstance(first, Heat):
        _heat(axes, first)
    elif isinstance(first, Scatter):
        axes.plot(first.xs, first.ys, ".", color=_COLOURS[0], markersize=2, alpha=0.5, rasterized=True)
    elif isinstance(first, Bars):
        _bars(axes, [layer for layer in panel.layers if isinstance(layer, Bars)])
        measure = "probability"
    else:
        curves = [layer for layer in panel.layers if isinstance(layer, Curve)]
        _curves(axes, curves)
        measure = " or ".join(dict.fromkeys(curve.measure for curve in curves))
    axes.set(title=_shown(panel.title), xlabel=_shown(panel.x_name), ylabel=_shown(panel.y_name) or measure)
    if len(panel.layers) > 1:
        axes.legend(fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))


def plot(panels: Sequence[Panel], ending: str) -> bytes:
    import matplotlib.style
    from matplotlib.figure import Figure

    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    width, height = (size * (1.25 if len(panels) == 1 else 1) for size in _PANEL_INCHES)
    width *= 1.5 if any(len(panel.layers) > 1 for panel in panels) else 1
    width *= 1.15 if any(isinstance(panel.layers[0], Heat) for panel in panels) else 1
    data = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of letters that the fonts lack, and crowded axes
        figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
        for i, panel in enumerate(panels, 1):
            _panel(figure.add_subplot(rows, columns, i), panel)
        undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(ending)
        figure.savefig(data, format=ending, dpi=300, metadata=undated)
    return data.getvalue()
