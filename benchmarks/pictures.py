"""Drawing, against DisCoPy. Needs `pip install discopy`.

Both draw the same diagram and write it as SVG: layers of boxes with two inputs and two outputs, laid like bricks on
six wires. The diagram is built before the clock starts, and imports are warm. DisCoPy gets one run, and is left out
above 100 boxes unless `--all` is given. The second table times the whole command, start-up included, on that diagram
and on a block with named wires, where Giry must find an order with few crossings.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import matplotlib
from discopy import markov

import giry
from giry.api import pictures
from timing import best, duration, table

WIRES = 6


def offsets(boxes):
    return [(0, 2, 4, 1, 3)[i % 5] for i in range(boxes)]


def bricks(boxes):
    declared = "".join(f"box f{i} : X * X -> X * X\n" for i in range(boxes))
    layers = (" * ".join(["id"] * at + [f"f{i}"] + ["id"] * (WIRES - at - 2)) for i, at in enumerate(offsets(boxes)))
    return f"type X\n{declared}diagram d = {' ; '.join(layers)}\n"


def block(boxes):
    random = Random(0)
    lines = ["x0 ~ Normal(0, 1)"]
    for i in range(1, boxes):
        a, b = (random.randrange(max(0, i - 8), i) for _ in range(2))
        lines.append(f"x{i} ~ Normal(x{a} + x{b}, 1)")
    return "diagram d() {\n" + "\n".join(lines) + f"\nreturn x{boxes - 1} }}\n"


def discopy_bricks(boxes):
    x = markov.Ty("X")
    diagram = markov.Id(x**WIRES)
    for i, at in enumerate(offsets(boxes)):
        diagram >>= x**at @ markov.Box(f"f{i}", x @ x, x @ x) @ x ** (WIRES - at - 2)
    return diagram


def side_by_side(boxes, path):
    model = giry.parse(bricks(boxes))
    ours = best(lambda diagram: pictures.save(diagram, path), lambda: model.extended("").diagram("d"))
    if boxes > 100 and "--all" not in sys.argv:
        return boxes, duration(ours), "", ""
    theirs = best(lambda diagram: diagram.draw(path=str(path), show=False), lambda: discopy_bricks(boxes), repeats=1)
    return boxes, duration(ours), duration(theirs), f"{theirs / ours:.0f}×"


def command(source, path):
    file = path.with_suffix(".giry")
    file.write_text(source)
    arguments = [sys.executable, "-m", "giry", "draw", file, "d", "-o", path]
    return duration(best(lambda _: subprocess.run(arguments, check=True, capture_output=True), repeats=3))


if __name__ == "__main__":
    matplotlib.use("agg")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "picture.svg")
        side_by_side(2, path)
        table(["Boxes", "Giry", "DisCoPy", "Ratio"], [side_by_side(boxes, path) for boxes in (10, 100, 1000)])
        rows = [(boxes, command(bricks(boxes), path), command(block(boxes), path)) for boxes in (10, 100, 1000)]
        table(["Boxes", "`giry draw`, bricks", "`giry draw`, block"], rows)
