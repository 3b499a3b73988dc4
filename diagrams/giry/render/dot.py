"""DOT: a node for each shape and an edge for each wire, pinned where the picture has them.

Without its `layout` line, Graphviz lays the graph out afresh.
"""

from __future__ import annotations

from giry.render.geometry import DOTS, ENCLOSURES, LINE_WIDTH, Bounds, Form, Label, Picture, Point, Shape, decimal

_LOOKS = {
    Form.COPY: {"shape": "point"},
    Form.OUTPUT: {"shape": "circle"},
    Form.DISCARD: {"shape": "none", "label": "⏚"},
    Form.SCALAR: {"shape": "hexagon"},
    Form.FRAME: {"style": "rounded,filled", "fillcolor": "#00000010"},
    Form.PLATE: {"style": "rounded"},
    Form.DEFINITION: {"style": "dashed"},
}


def _position(point: Point) -> str:
    return f"{decimal(point[0])},{decimal(point[1])}"


def _placed(bounds: Bounds) -> dict[str, str]:
    return {"pos": _position(bounds.centre), "width": f"{bounds.width / 72:.3f}", "height": f"{bounds.height / 72:.3f}"}


def _words(label: Label) -> dict[str, str]:
    import graphviz

    # Graphviz reads entities and backslashes even in plain strings.
    return {"label": graphviz.escape(label.text.source.replace("&", "&amp;")), "fontsize": f"{label.text.size:g}"}


def _pointed(shape: Shape) -> dict[str, str]:
    """Graphviz's triangles and houses point up, unless they are turned."""
    (x, y), (_, other_y), *_ = shape.points
    centre_x, centre_y = shape.bounds.centre
    turn = (0 if y < centre_y else 180) if y == other_y else (270 if x < centre_x else 90)
    return {
        "shape": "triangle" if len(shape.points) == 3 else "house",
        "orientation": str(turn),
        "labelloc": {0: "b", 180: "t"}.get(turn, "c"),
    }


def dot(picture: Picture) -> str:
    import graphviz

    graph = graphviz.Digraph(
        node_attr={"shape": "box", "fixedsize": "shape", "label": "", "margin": "0", "penwidth": str(LINE_WIDTH)},
        edge_attr={"arrowhead": "none", "penwidth": str(LINE_WIDTH)},
        body=["\tlayout=nop2\n", "\trankdir=BT\n", "\tpad=0.1\n"],
    )
    ends: dict[Point, tuple[str, int]] = {}
    notes = list(picture.labels)
    for i, shape in enumerate(picture.shapes, 1):
        looks = _pointed(shape) if shape.form in (Form.STATE, Form.EFFECT) else _LOOKS.get(shape.form, {})
        if shape.label and shape.form in (*ENCLOSURES, *DOTS):
            notes.append(shape.label)
        elif shape.label:
            looks = looks | _words(shape.label)
        graph.node(f"{shape.form}{i}", **looks, **_placed(shape.bounds))
        for ports in (shape.inputs, shape.outputs):
            ends.update({point: (f"{shape.form}{i}", port) for port, point in enumerate(ports)})
    loose = [point for wire in picture.wires for point in (wire[0], wire[-1])]
    for role, points in (("in", picture.inputs), ("out", picture.outputs), ("bend", loose)):
        for i, point in enumerate(points):
            if point not in ends:
                ends[point] = f"{role}{i}", 0
                graph.node(f"{role}{i}", shape="none", width="0.01", height="0.01", pos=_position(point))
    for i, label in enumerate(notes):
        graph.node(f"note{i}", shape="none", **_words(label), **_placed(label.bounds))
    for wire in picture.wires:
        (tail, output), (head, input) = ends[wire[0]], ends[wire[-1]]
        graph.edge(tail, head, output=str(output), input=str(input), pos=" ".join(map(_position, wire)))
    return str(graph.source)
