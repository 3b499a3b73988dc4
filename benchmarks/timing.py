"""What the benchmarks share: a clock and a table."""

import gc
import math
from time import perf_counter


def best(job, setup=lambda: None, repeats=5, seconds=3.0):
    """The least time that `job(setup())` takes. Slow jobs get fewer repeats."""
    times = []
    while len(times) < repeats and sum(times) < seconds:
        prepared = setup()
        gc.collect()
        start = perf_counter()
        job(prepared)
        times.append(perf_counter() - start)
    return min(times)


def geometric_mean(numbers):
    numbers = list(numbers)
    return math.exp(sum(map(math.log, numbers)) / len(numbers))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def table(headings, rows):
    """Print a Markdown table."""
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
