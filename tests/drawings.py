"""Reads a picture as an eye would, from its coordinates alone, and makes random diagrams to draw."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np

from giry.core.diagram import Copy, Permute
from giry.render.geometry import DOT_RADIUS, DOTS, ENCLOSURES, Form, curves, is_line

WIDTHS = range(4)
PRELUDE = "type X\n" + "".join(
    f"{'pred' if not n else 'box'} {name}{m}{n} : {' * '.join('X' * m) or 'I'}"
    + (f" -> {' * '.join('X' * n)}\n" if n else "\n")
    for name in ("f", "quite_a_long_name_")
    for m in WIDTHS
    for n in WIDTHS
    if m or n
)


def box_name(random, inputs, outputs):
    return f"{random.choice(['f', 'f', 'f', 'quite_a_long_name_'])}{inputs}{outputs}"


def random_term(random, steps, crossings=False, frames=False):
    """Source for layers of boxes, states, predicates, copiers and discards on one type."""
    width = random.randrange(4)
    layers = [" * ".join(["id[X]"] * width)] if width else []
    for _ in range(steps):
        m = random.randint(0, min(width, 3))
        n = random.randint(0 if m else 1, 3 if width < 7 else max(m - 1, 1))
        choices = [(box_name(random, m, n), n)] * 2
        if m == 1:
            choices += [("copy", 2), ("copy", 2), ("discard", 0), ("<id, id, id>", 3)]
        if m > 1 and crossings:
            others = " * ".join("X" * (m - 1))
            choices += [(f"swap[X, {others}]", m), (f"copy[X * {others}]", 2 * m)]
        if m and n and frames:
            f = box_name(random, m, n)
            choices += [(f"normalize({f})", n), (f"repeat(f{m}{m}, 5)", m), (f"dagger(f{n}{m}, f0{n})", n)]
            choices += [(f"conditional(f{m - 1}{min(n + 1, 3)}, 1)", min(n, 2))]
        part, n = random.choice(choices)
        left = random.randint(0, width - m)
        layers.append(" * ".join(["id[X]"] * left + [part] + ["id[X]"] * (width - m - left)))
        width += n - m
    return " ; ".join(layers)


def random_block(random, steps):
    """Source for a diagram `block` with named wires."""
    names = ["a", "b"][: random.randrange(3)]
    lines = [f"diagram block({', '.join(f'{name}: X' for name in names)}) {{"]
    for i in range(steps):
        read = random.choices(names[-6:], k=random.randrange(4)) if names else []
        made = [f"v{i}_{k}" for k in range(random.choice([1, 1, 2]))]
        lines.append(f"{', '.join(made)} ~ {box_name(random, len(read), len(made))}({', '.join(read)})")
        names += made
    return "\n".join([*lines, f"return {', '.join(random.choices(names, k=random.randint(1, 4)))} }}"])


class Terms:
    """Numbers each distinct term, so that two wirings can be compared without a search for a matching."""

    def __init__(self):
        self.numbers = {}

    def __call__(self, *term):
        return self.numbers.setdefault(term, len(self.numbers))


def wiring_of_diagram(diagram, term):
    """What each box reads and what each output is, with how often each wire is read. Copiers only pass things on."""
    nodes, _, inputs, outputs = diagram.circuit
    carried, boxes = {wire: term("input", i) for i, wire in enumerate(inputs)}, Counter()
    for node in nodes:
        read = tuple(carried[wire] for wire in node.inputs)
        if isinstance(node.op, Copy | Permute):
            carried.update(zip(node.outputs, [read[flow] for flow in node.op.flows]))
        else:
            boxes[term(node.op.label, read)] += 1
            carried.update({wire: term(node.op.label, read, port) for port, wire in enumerate(node.outputs)})
    return boxes, [carried[wire] for wire in outputs]


def wiring_of_picture(picture, term, flow="up"):
    """The same, with ports and boundaries counted by where they are on the page."""
    across, along = {
        "up": (lambda p: p[0], lambda p: p[1]),
        "down": (lambda p: p[0], lambda p: -p[1]),
        "right": (lambda p: -p[1], lambda p: p[0]),
    }[flow]
    start_of = {wire[-1]: wire[0] for wire in picture.wires}
    assert len(start_of) == len(picture.wires)
    ends = [*picture.outputs, *(point for shape in picture.shapes for point in shape.inputs)]
    assert sorted(ends) == sorted(start_of), "a wire ends nowhere, or a port has no wire"
    carried, boxes = {point: term("input", i) for i, point in enumerate(sorted(picture.inputs, key=across))}, Counter()
    for shape in sorted(picture.shapes, key=lambda shape: along(shape.bounds.centre)):
        read = tuple(carried[start_of[point]] for point in sorted(shape.inputs, key=across))
        if shape.form in (Form.COPY, Form.DISCARD):
            carried.update(dict.fromkeys(shape.outputs, read[0]))
        else:
            name = shape.label.text.source
            boxes[term(name, read)] += 1
            carried.update({p: term(name, read, port) for port, p in enumerate(sorted(shape.outputs, key=across))})
    return boxes, [carried[start_of[point]] for point in sorted(picture.outputs, key=across)]


def point_on(curve, t):
    return np.dot([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3], curve)


def polyline(wire, pieces=24):
    points = [wire[0]]
    for curve in curves(wire):
        points += [curve[3]] if is_line(curve) else [point_on(curve, (i + 1) / pieces) for i in range(pieces)]
    return np.array(points)


def _meetings(a, b):
    """The points at which two polylines cross."""
    p, r, q, s = a[:-1, None], np.diff(a, axis=0)[:, None], b[None, :-1], np.diff(b, axis=0)[None]

    def cross(u, v):
        return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]

    with np.errstate(all="ignore"):
        t, u = cross(q - p, s) / cross(r, s), cross(q - p, r) / cross(r, s)
        found = (p + t[..., None] * r)[(abs(t - 0.5) <= 0.5 + 1e-9) & (abs(u - 0.5) <= 0.5 + 1e-9)]
    return {tuple(point) for point in found.round(4)}


def _overlap(a, b):
    return (a.min(0) <= b.max(0)).all() and (b.min(0) <= a.max(0)).all()


def crossings(picture):
    """Wires that meet in a dot do not cross."""
    lines = [polyline(wire) for wire in picture.wires]
    return sum(
        all(np.hypot(*(end - point)) > DOT_RADIUS for end in (a[0], a[-1]) if tuple(end) in map(tuple, (b[0], b[-1])))
        for a, b in combinations(lines, 2)
        if _overlap(a, b)
        for point in _meetings(a, b)
    )


def _inside(points, polygon, margin=0.05):
    sides = list(pairwise(np.array([*polygon, polygon[0]])))
    depths = np.array([((points - a) @ [(a - b)[1], (b - a)[0]]) / np.hypot(*(b - a)) for a, b in sides])
    return (depths > margin).all(0) | (depths < -margin).all(0)


def _dense(line):
    """A point for every point of length."""
    travelled = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))])
    marks = np.arange(0, travelled[-1], 1.0)
    return np.column_stack([np.interp(marks, travelled, line[:, axis]) for axis in (0, 1)])


def collisions(picture):
    """Everything that is drawn over something else, in words."""
    found = []
    solid = [shape for shape in picture.shapes if shape.form not in ENCLOSURES]
    dense = [_dense(polyline(wire)) for wire in picture.wires]
    points = np.concatenate([np.zeros((0, 2)), *dense])
    ends = np.concatenate([np.zeros((0, 4)), *([[*w[0], *w[-1]]] * len(d) for w, d in zip(picture.wires, dense))])
    for shape in solid:
        if shape.form in DOTS:
            foreign = (ends[:, :2] != shape.points[0]).any(1) & (ends[:, 2:] != shape.points[0]).any(1)
            is_hit = (np.hypot(*(points[foreign] - shape.points[0]).T) < DOT_RADIUS + 1).any()
        else:
            is_hit = _inside(points, shape.bounds.corners if shape.form is Form.DISCARD else shape.points).any()
            if shape.label and not _inside(np.array(shape.label.bounds.corners), shape.points, -0.05).all():
                found.append(f"`{shape.label.text.source}` does not fit its shape")
        found += [f"a wire passes through the {shape.form} at {shape.bounds.centre}"] * bool(is_hit)
    for label in picture.all_labels:
        found += [f"a wire passes through `{label.text.source}`"] * bool(_inside(points, label.bounds.corners).any())
    outside = [s.label for s in picture.shapes if s.label and s.form in (*ENCLOSURES, *DOTS)]
    for a, b in combinations([mark.bounds for mark in (*solid, *outside, *picture.labels)], 2):
        if a.left < b.right and b.left < a.right and a.bottom < b.top and b.bottom < a.top:
            found.append(f"two marks overlap at {a.centre}")
    return found
