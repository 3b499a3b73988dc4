"""Equality of diagrams with abstract boxes: against DisCoPy, as diagrams grow, and on the gallery's theorems.

Giry's time runs from source text to verdict, in a warm process. DisCoPy's is for `to_hypergraph()` and `==` alone, on
`discopy.markov` diagrams that are already built. A size is the number of boxes on each side, all written out in
the source, and the two sides are written differently. Each figure is the least of up to five runs.

Needs `pip install discopy`. Run `python benchmarks/structure.py [LARGEST]`.
"""

import sys
from functools import reduce
from itertools import pairwise
from operator import matmul, rshift
from pathlib import Path
from random import Random

from discopy import markov

import giry
from timing import best, duration, table

HEADER = "type X\nbox f : X -> X\nbox g : X -> X\nstate w : X\npred r : X\npred e : X * X\n"


def deep(boxes):
    return " ; ".join(["f ; g"] * (boxes // 2)), " ; ".join(["(f ; g)"] * (boxes // 2))


def wide(boxes):
    half = boxes // 2
    return f"{' * '.join('f' * half)} ; {' * '.join('g' * half)}", " * ".join(["(f ; g)"] * half)


def star(boxes):
    """Alike branches that end in predicates, so no output tells them apart."""
    branches = ["f ; r"] * (boxes // 4) + ["g ; r"] * (boxes // 4)
    return f"w ; <{', '.join(branches)}>", f"w ; <{', '.join(reversed(branches))}>"


def ring(boxes):
    """A cycle of draws joined by predicates, in which every draw looks like every other."""
    count = boxes // 2
    draws = " ".join(f"x{i} ~ w" for i in range(count))
    orders = range(count), Random(0).sample(range(count), count)
    return tuple(f"{{ {draws} {' '.join(f'observe e(x{i}, x{(i + 1) % count})' for i in order)} }}" for order in orders)


def source(shape, boxes):
    left, right = (side if side.startswith("{") else f"= {side}" for side in shape(boxes))
    return f"{HEADER}diagram left() {left}\ndiagram right() {right}\ncheck same: left = right"


def giry_time(text):
    def job(_):
        (report,) = giry.parse(text).check(timeout=600)
        assert report.verdict == "proved", report

    return best(job)


def discopy_sides(shape, boxes):
    x = markov.Ty("X")
    f, g, w, r = markov.Box("f", x, x), markov.Box("g", x, x), markov.Box("w", x**0, x), markov.Box("r", x, x**0)
    half = boxes // 2
    if shape is deep:
        return reduce(rshift, [f, g] * half), reduce(rshift, [f >> g] * half)
    if shape is wide:
        return reduce(matmul, [f] * half) >> reduce(matmul, [g] * half), reduce(matmul, [f >> g] * half)
    branches = [f >> r] * (boxes // 4) + [g >> r] * (boxes // 4)
    return tuple(w >> markov.Diagram.copy(x, half) >> reduce(matmul, order) for order in (branches, branches[::-1]))


def discopy_time(shape, boxes):
    def job(sides):
        assert sides[0].to_hypergraph() == sides[1].to_hypergraph()

    return best(job, lambda: discopy_sides(shape, boxes))


def against_discopy():
    for shape in (deep, wide, star):
        ours, theirs = giry_time(source(shape, 40)), discopy_time(shape, 40)
        yield shape.__name__, duration(ours), duration(theirs), f"{theirs / ours:.0f}×"


def growth(sizes):
    for shape in (deep, wide, star, ring):
        times = [giry_time(source(shape, size)) for size in sizes]
        ratio = max(later / earlier for earlier, later in pairwise(times))
        yield shape.__name__, *map(duration, times), f"{ratio:.1f}×"


def theorems():
    for path in sorted((Path(__file__).parents[1] / "gallery/theorems").glob("*.giry")):
        runs = [giry.load(path).check() for _ in range(2)]
        seconds, name = max((min(a.seconds, b.seconds), a.name) for a, b in zip(*runs))
        yield path.name, len(runs[0]), name, duration(seconds)


if __name__ == "__main__":
    largest = int(sys.argv[1]) if sys.argv[1:] else 100_000
    sizes = [size for size in (100, 1000, 10_000, 100_000, 1_000_000) if size <= largest]
    table(["40 boxes", "Giry", "DisCoPy", "Speed-up"], against_discopy())
    table(["Boxes", *(f"{size:,}" for size in sizes), "Worst cost of ten times the boxes"], growth(sizes))
    table(["File", "Checks", "Slowest", "Time"], theorems())
