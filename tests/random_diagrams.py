"""Random diagrams over one abstract type, as straight-line programs, with a brute-force semantics of their own."""

from collections import defaultdict
from fractions import Fraction
from itertools import product
from typing import NamedTuple

# keyword, inputs, outputs
BOXES = {
    "f": ("box", 1, 1),
    "g": ("box", 1, 1),
    "m": ("box", 2, 1),
    "s": ("box", 1, 2),
    "w": ("box", 0, 1),
    "v": ("box", 0, 1),
    "u": ("fun", 1, 1),
    "h": ("fun", 2, 1),
    "r": ("pred", 1, 0),
}


def _wires(count):
    return " * ".join("X" * count) or "I"


HEADER = "type X\n" + "".join(
    f"{sort} {name} : {_wires(ins)}" + (f" -> {_wires(outs)}\n" if outs else "\n")
    for name, (sort, ins, outs) in BOXES.items()
)


class Line(NamedTuple):
    """Variables are numbered in the order in which they are made, after the inputs."""

    arity: int
    calls: tuple
    outputs: tuple

    def source(self, name):
        lines, made = [], self.arity
        for box, inputs in self.calls:
            sort, _, outs = BOXES[box]
            call = f"{box}({', '.join(f'x{v}' for v in inputs)})" if inputs else box
            names = ", ".join(f"x{made + i}" for i in range(outs))
            lines.append(f"observe {call}" if sort == "pred" else f"{names} {'=' if sort == 'fun' else '~'} {call}")
            made += outs
        arguments = ", ".join(f"x{v}: X" for v in range(self.arity))
        return (
            f"diagram {name}({arguments}) {{ {'  '.join(lines)}  return {', '.join(f'x{v}' for v in self.outputs)} }}\n"
        )

    def value(self, tables, size):
        totals = defaultdict(Fraction)
        for given in product(range(size), repeat=self.arity):
            paths = [(given, Fraction(1))]
            for box, inputs in self.calls:
                paths = [
                    (values + drawn, weight * chance)
                    for values, weight in paths
                    for drawn, chance in tables[box][tuple(values[v] for v in inputs)].items()
                ]
            for values, weight in paths:
                totals[given, tuple(values[v] for v in self.outputs)] += weight
        return frozenset((key, weight) for key, weight in totals.items() if weight)


def random_line(random, arity, outputs, length, boxes):
    calls, made = [], arity
    for _ in range(length):
        box = random.choice([name for name in boxes if made or not BOXES[name][1]] or ["w"])
        calls.append((box, tuple(_recent(random, made) for _ in range(BOXES[box][1]))))
        made += BOXES[box][2]
    return Line(arity, tuple(calls), tuple(_recent(random, made) for _ in range(outputs)))


def _recent(random, made):
    return max(random.randrange(made), random.randrange(made))


def random_tables(random, size, sparse=True):
    def row(sort, outs):
        if sort == "pred":
            return {(): Fraction(random.choice([0, 1, 2, 2]) if sparse else random.randint(1, 99), 2 if sparse else 99)}
        columns = list(product(range(size), repeat=outs))
        count = 1 if sort == "fun" else random.choice([1, 1, 2]) if sparse else len(columns)
        weights = {column: 1 if sparse else random.randint(1, 99) for column in random.sample(columns, count)}
        return {column: Fraction(weight, sum(weights.values())) for column, weight in weights.items()}

    return {
        name: {key: row(sort, outs) for key in product(range(size), repeat=ins)}
        for name, (sort, ins, outs) in BOXES.items()
    }


def coincidences(random, tables, size, boxes, count):
    """Pairs of diagrams that are equal in these tables, but not in generic ones."""
    generic, found, seen = [random_tables(random, 3, sparse=False) for _ in range(2)], [], {}
    for _ in range(60 * count):
        line = random_line(random, random.choice([0, 1, 1, 2]), random.choice([1, 1, 2]), random.randint(1, 3), boxes)
        other = seen.setdefault((line.arity, len(line.outputs), line.value(tables, size)), line)
        if other is not line and any(line.value(model, 3) != other.value(model, 3) for model in generic):
            found.append((other, line))
            if len(found) == count:
                break
    return found


def assumptions_source(pairs):
    return "".join(
        f"{left.source(f'left{i}')}{right.source(f'right{i}')}assume a{i}: left{i} = right{i}\n"
        for i, (left, right) in enumerate(pairs)
    )


def line_of(form):
    """A normal form as a program."""
    return Line(form.arity, tuple((factor.box.op.label, factor.inputs) for factor in form.factors), form.outputs)
