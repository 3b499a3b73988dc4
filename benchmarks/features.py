"""Every feature at a usual size and at ten times that, through the command line and through Python.

A command's time is the best of three whole processes, and its memory their peak resident size. The Python time is the
best of three calls in a process that has already imported what it needs. Needs only Giry, on Linux or macOS.
"""

import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import giry
from timing import best, duration, table

COIN = """fun h(a: Pos, b: Pos, y: Bit) -> Pos * Pos = (a + y, b + 1 - y)
check beta_flip: conjugate(Beta, Flip, h)
eval posterior: Beta(1, 1) | likelihood(Flip, [1, 0, 0, 0])
"""


def process(*arguments, repeats=3):
    """The least time and the peak megabytes of a Python process."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(perf_counter() - start)
        child.returncode = os.waitstatus_to_exitcode(status)
        assert child.returncode == 0, arguments
    return min(times), usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def numbers(count, draw):
    rng = random.Random(count)
    return [draw(rng) for _ in range(count)]


def chain(n):
    return "type X\nbox f : X -> X\nfun u : X -> X\ndiagram d = " + " ; ".join(["<f, u> ; id * discard"] * (n // 2))


def rules(n):
    rule = "fun h$(a: Pos, b: Pos, y: Nat) -> Pos * Pos = (a + y, b + $)\n"
    claim = "box d$(x: Pos) -> Nat = Poisson($ * x)\ncheck c$: conjugate(Gamma(_, rate=_), d$, h$)\n"
    return "".join((rule + claim).replace("$", str(i + 1)) for i in range(n))


def hidden_markov(n):
    return f"""diagram d() {{
  s ~ Flip(1/2)
  for y in {numbers(n, lambda rng: rng.randrange(2))} {{
    s ~ Flip(if s == 1 then 0.9 else 0.2)
    observe y ~ Flip(if s == 1 then 0.7 else 0.1)
  }}
  return s
}}
eval e: d"""


def posterior(prior, model):
    def source(n):
        Path("data.csv").write_text("y\n" + "\n".join(numbers(n, lambda rng: f"{rng.gauss(3, 1):.3f}")))
        return f'eval e: {prior} | likelihood({model}, csv("data.csv", "y"))'

    return source


def network(n):
    rng = random.Random(n)
    lines = ["network n {}", *(f"variable v{i} {{ type discrete [ 2 ] {{ a, b }}; }}" for i in range(n))]
    lines += [f"probability ( v{i} ) {{ table 0.4, 0.6; }}" for i in range(2)]
    for i in range(2, n):
        rows = " ".join(
            f"({x}, {y}) {(p := rng.randrange(1, 100)) / 100}, {(100 - p) / 100};" for x in "ab" for y in "ab"
        )
        lines.append(f"probability ( v{i} | v{i - 1}, v{rng.randrange(max(0, i - 6), i - 1)} ) {{ {rows} }}")
    return "\n".join(lines)


CHECK = (["check"], lambda path: giry.load(path).check())
EVAL = (["eval"], lambda path: giry.load(path).eval("e"))
STEADY = "type X\nstate w : X\nbox t : X -> X\nassume steady: w ; t = w\n"
NOISY = "box c(x: Bit) -> Bit = Flip(0.1 + 0.8 * x)\nbox cc(x: Bit) -> Bit = Flip(0.18 + 0.64 * x)\n"

# The feature, its usual size, its source at a size, its command and its Python.
FEATURES = [
    ("equality by the axioms, boxes", 1000, lambda n: chain(n) + f"\ncheck c: d = repeat(f, {n // 2})", *CHECK),
    ("rewriting, steps", 10, lambda n: STEADY + f"check c: w ; repeat(t, {n}) = w", *CHECK),
    ("exact check, outputs", 40, lambda n: NOISY + f"check k: iid(c ; c, {n}) = iid(cc, {n})", *CHECK),
    ("update rules proved", 10, rules, *CHECK),
    ("hidden Markov model, steps", 1000, hidden_markov, *EVAL),
    ("conjugate posterior, CSV rows", 100_000, posterior("Normal(0, 10)", "Normal(_, 1)"), *EVAL),
    ("posterior on the grid, CSV rows", 10_000, posterior("Normal(0, 10)", "Cauchy(_, 1)"), *EVAL),
    ("all marginals, variables", 100, network, ["query"], lambda path: giry.load_network(path).marginals()),
    (
        "picture, boxes",
        100,
        chain,
        ["draw", "d", "-o", "d.svg"],
        lambda path: giry.load(path).diagram("d").save("d.svg"),
    ),
    ("report, checks", 3, rules, ["report", "-o", "page.html"], None),
]


def start_up():
    Path("coin.giry").write_text(COIN)
    floor = process("-c", "import numpy, networkx, lark", repeats=9)
    rows = [["`import numpy, networkx, lark`", duration(floor[0]), "1", f"{floor[1]:.0f} MB"]]
    for command in (
        "--help",
        "check coin.giry",
        "eval coin.giry",
        "derive coin.giry Beta Flip",
        "draw coin.giry beta_flip -o c.svg",
    ):
        seconds, memory = process("-m", "giry", *command.split(), repeats=9)
        rows.append([f"`giry {command}`", duration(seconds), f"{seconds / floor[0]:.2f}", f"{memory:.0f} MB"])
    table(["Process", "Time", "Ratio", "Peak memory"], rows)


def write(feature, n, path):
    path.write_text(FEATURES[feature][2](n))


def in_python(feature, path):
    call = FEATURES[feature][4]
    return duration(best(call, lambda: path, 3)) if call else "–"


def measure(feature):
    """A child's peak memory counts its parent's, so all heavy work is done in a separate process."""
    name, size, _, (command, *options), _ = FEATURES[feature]
    path = Path("model.bif" if command == "query" else "model.giry")
    cells = []
    for n in (size, 10 * size):
        with ProcessPoolExecutor(1) as worker:
            worker.submit(write, feature, n, path).result()
            seconds, memory = process("-m", "giry", command, path, *options)
            cells += [f"{duration(seconds)}, {memory:.0f} MB", worker.submit(in_python, feature, path).result()]
    return [name, f"{size:,}", *cells]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start_up()
        headings = ["Feature", "Size", "Command", "Python", "Command, 10×", "Python, 10×"]
        table(headings, map(measure, range(len(FEATURES))))
