"""Program trees that know their source text and their meaning. Nothing here or in the generators uses Giry.

A value means a function of the environment. A diagram means a function of the environment and its inputs, which gives
a measure: a dict from tuples of outputs to weights that are not 0.
"""

import itertools
import math
import re
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple


class Undefined(Exception):
    pass


class IllTyped(Undefined):
    """A value is undefined or outside its type."""


class NoMass(Undefined):
    """Something of mass 0 is normalised."""


class Type(NamedTuple):
    """`tight` says that it is narrower than the product of the types of its entries."""

    text: str
    values: tuple
    items: tuple = ()
    tight: bool = False

    @property
    def numeric(self):
        return not isinstance(self.values[0], str | tuple)

    def within(self, other):
        return set(self.values) <= set(other.values)


class Node:
    """`forms` are spellings that the axioms make equal, the plain one first. `$0` in one stands for the first part."""

    def __init__(self, forms, meaning, *parts):
        self.forms, self.meaning, self.parts = [forms] if isinstance(forms, str) else forms, meaning, parts

    def __call__(self, *arguments):
        return self.meaning(*arguments)

    def spelled(self, rng=None):
        """The source text, rewritten at random if there is a source of randomness."""
        form = rng.choice(self.forms) if rng and rng.random() < 0.6 else self.forms[0]
        return re.sub(r"\$(\d+)", lambda hole: self.parts[int(hole[1])].spelled(rng), form)


def holes(count, separator=", ", start=0):
    return separator.join(f"${i}" for i in range(start, start + count))


def literal(value):
    if isinstance(value, tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return str(value) if isinstance(value, str) or (value >= 0 and value == int(value)) else f"({value})"


def wires(types):
    return " * ".join(type.text for type in types) or "I"


def points(types):
    return list(itertools.product(*(type.values for type in types)))


def checked(value, holds):
    if not holds:
        raise IllTyped
    return value


def measure(pairs):
    weights = defaultdict(Fraction)
    for point, weight in pairs:
        weights[point] += weight
    return {point: weight for point, weight in weights.items() if weight}


def bind(first, then):
    return measure((y, p * q) for x, p in first.items() for y, q in then(x).items())


def image(function, weights):
    return measure((function(point), weight) for point, weight in weights.items())


def product(measures):
    rows = itertools.product(*(weights.items() for weights in measures))
    return measure((sum((x for x, _ in row), ()), math.prod(p for _, p in row)) for row in rows)


def normalised(weights):
    if not (total := sum(weights.values())):
        raise NoMass
    return {point: weight / total for point, weight in weights.items()}


def conditioned(joint, seen):
    """Unlike an update of mass 0, an impossible observation does not excuse a claim."""
    if not (rest := {point[len(seen) :]: p for point, p in joint.items() if point[: len(seen)] == seen}):
        raise Undefined
    return normalised(rest)


def renamed(text):
    """Generated names are a letter and a number. The new ones sort in another order."""
    return re.sub(r"\b([a-zA-Z])(\d+)\b", lambda name: f"ω{997 - int(name[2])}_{name[1]}'", text)


def reordered(declarations, rng):
    """The types, then the rest in a random order in which each name still comes before its uses."""
    done = [text for text in declarations if text.startswith("type")]
    waiting = {text: re.findall(r"\w+", text)[1:] for text in declarations if text not in done}
    while waiting:
        undeclared = {words[0] for words in waiting.values()}
        done.append(rng.choice([text for text, words in waiting.items() if undeclared.isdisjoint(words[1:])]))
        del waiting[done[-1]]
    return done
