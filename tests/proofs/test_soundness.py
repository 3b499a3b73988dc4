"""Random diagrams and assumptions, against a brute-force semantics that shares no code with Giry."""

from itertools import islice
from random import Random

import pytest

import giry
from giry.check.abstract import Prover
from giry.structure.search import Exploration
from random_diagrams import BOXES, HEADER, assumptions_source, coincidences, line_of, random_line, random_tables


class Scene:
    """Sparse tables, assumptions that happen to hold in them, and a diagram to start from."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.size, boxes = random.choice([2, 2, 3]), random.sample(list(BOXES), 4)
        self.tables = random_tables(random, self.size)
        self.start = random_line(random, random.randint(0, 2), random.randint(1, 3), random.randint(3, 6), boxes)
        pairs = coincidences(random, self.tables, self.size, boxes, random.randint(1, 3))
        self.text = HEADER + assumptions_source(pairs) + self.start.source("start")

    def agrees(self, line):
        return line.value(self.tables, self.size) == self.start.value(self.tables, self.size)

    def model(self, end):
        return giry.parse(f"{self.text}{end.source('end')}check claim: start = end")

    def prover(self, end):
        *assumptions, check = self.model(end).module.assertions.values()
        return Prover(check.claim.equations[0], assumptions)

    def miswired(self):
        calls = list(self.start.calls)
        box, inputs = calls[place := self.random.randrange(len(calls))]
        calls[place] = box, tuple(self.random.randint(0, max(inputs)) for _ in inputs)
        outputs = self.random.sample(self.start.outputs, len(self.start.outputs))
        return self.start._replace(calls=tuple(calls), outputs=tuple(outputs))


@pytest.mark.parametrize("seed", range(40))
def test_rewriting_keeps_the_value_and_the_search_finds_the_way_back(seed):
    scene = Scene(seed)
    prover = scene.prover(scene.start)
    form = prover.goal.left
    for _ in range(3):
        reached = [form, *islice(Exploration(form, prover.goal.dom, prover.theory.rules, form), 12)]
        assert all(scene.agrees(line_of(other)) for other in dict.fromkeys(reached))
        form = scene.random.choice(reached)
    (report,) = scene.model(line_of(form)).check()
    assert report.verdict == "proved"


def test_what_fails_in_a_model_of_the_assumptions_is_refuted_by_a_file_that_stands_alone():
    scenes = [(scene, end) for scene in map(Scene, range(100, 150)) if not scene.agrees(end := scene.miswired())]
    assert len(scenes) > 10
    for scene, end in scenes:
        (report,) = scene.model(end).check()
        assert report.verdict == "refuted", scene.text
        *assumptions, claim = giry.parse(report.witness.source).check()
        assert [other.verdict for other in assumptions] == ["proved"] * scene.text.count("assume")
        assert (claim.verdict, claim.witness.source) == ("refuted", None)
