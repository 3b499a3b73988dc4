"""Equality by the axioms, against generic tables and against networkx's graph isomorphism."""

from itertools import combinations
from random import Random

import networkx as nx
import pytest

import giry
from giry.structure.normal import isomorphic
from giry.structure.vocabulary import Vocabulary
from random_diagrams import BOXES, HEADER, random_line, random_tables


def test_small_diagrams_are_equal_just_when_generic_tables_agree():
    random, vocabulary = Random(0), Vocabulary()
    lines = [random_line(random, 1, 1, random.randint(1, 4), random.sample(list(BOXES), 2)) for _ in range(250)]
    model = giry.parse(HEADER + "".join(line.source(f"d{i}") for i, line in enumerate(lines)))
    tables = [random_tables(random, 3, sparse=False) for _ in range(8)]
    forms = [vocabulary.form(model.diagram(f"d{i}")) for i in range(len(lines))]
    values = [[line.value(generic, 3) for generic in tables] for line in lines]
    answers = [(isomorphic(forms[i], forms[j]), values[i] == values[j]) for i, j in combinations(range(len(lines)), 2)]
    assert set(answers) == {(True, True), (False, False)}


def forms_of(graphs, random):
    """A draw for each vertex and a predicate for each edge, in a random order."""
    blocks = []
    for i, graph in enumerate(graphs):
        draws = [f"x{v} ~ w" for v in graph]
        weights = [f"observe e(x{a}, x{b})" for a, b in graph.to_directed().edges]
        statements = random.sample(draws, len(draws)) + random.sample(weights, len(weights))
        blocks.append(f"diagram d{i}() {{ {'  '.join(statements)} }}")
    model, vocabulary = giry.parse("\n".join(["type X", "state w : X", "pred e : X * X", *blocks])), Vocabulary()
    return [vocabulary.form(model.diagram(f"d{i}")) for i in range(len(graphs))]


@pytest.mark.parametrize("degree, order", [(2, 9), (3, 8), (3, 12)])
def test_regular_graphs_of_predicates_are_told_apart_though_all_vertices_look_alike(degree, order):
    graphs = [nx.random_regular_graph(degree, order, seed) for seed in range(5)] * 2
    forms = forms_of(graphs, Random(order))
    for i, j in combinations(range(len(graphs)), 2):
        assert isomorphic(forms[i], forms[j]) == nx.is_isomorphic(graphs[i], graphs[j])


def test_deep_diagrams_and_deeply_nested_updates_need_no_recursion():
    updates = "".join(f"state w{i + 1} : X = (w{i} ; f) | r\n" for i in range(400))
    model = giry.parse(
        f"type X\nbox f : X -> X\npred r : X\nstate w0 : X\n{updates}"
        "check deep: repeat(f, 20000) = repeat(f ; f, 10000)\ncheck nested: w400 ; copy ; swap = w400 ; copy"
    )
    assert [report.verdict for report in model.check()] == ["proved", "proved"]
