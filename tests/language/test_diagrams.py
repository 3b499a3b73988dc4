"""The DAG that a source compiles to."""

import networkx as nx
import pytest

import giry
from giry.core.boxes import Loop

MODEL = giry.parse("""
type X
type Y
box f : X -> Y
box g : X * Y -> X
fun u : X -> X
state w : X
diagram block(x: X) {
  y ~ f(x)
  unread ~ f(x)
  z ~ g(u(x), y)
  return z, x
}
diagram chain(x: Real) {
  for y in [1, 2, 3] { x ~ Normal(x, 1)  observe y ~ Normal(x, 1) }
  return x
}
""")


def labels(expression):
    return [node.op.label for node in MODEL.diagram(expression).circuit.nodes]


def test_the_graph_is_a_frozen_dag_with_ordered_ports():
    graph = MODEL.diagram("<f, id> ; swap ; g").graph
    assert nx.is_directed_acyclic_graph(graph)
    with pytest.raises(nx.NetworkXError):
        graph.add_node("more")
    (g,) = [node for node, label in graph.nodes(data="label") if label == "g"]
    arriving = sorted((data["ports"][1], str(data["type"])) for _, _, data in graph.in_edges(g, data=True))
    assert arriving == [(0, "X"), (1, "Y")]


def test_the_authors_copiers_and_swaps_are_kept():
    assert labels("copy[X] ; copy * id") == ["copy", "copy"]
    assert labels("swap[X, Y] ; swap") == ["swap", "swap"]
    assert [node.offset for node in MODEL.diagram("id[X] * w * f").circuit.nodes] == [1, 2]


def test_a_block_has_copiers_for_names_used_twice_and_discards_for_unread_ones():
    assert sorted(labels("block")) == ["copy", "discard", "f", "f", "g", "u"]
    assert MODEL.diagram("block").names == ("z", "x")


def test_a_loop_is_one_node():
    (node,) = MODEL.diagram("chain").circuit.nodes
    assert isinstance(node.op, Loop)
    assert node.op.count == 3


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("copy ; f * id", "X -> Y * X"),
        ("Gamma(1, rate=1) ; <id, Normal(_, 1)>", "I -> Pos * Real"),
        ("<Normal(_, 1), Flip>", "Prob -> Real * Bit"),
        ("<id, g>", "X * Y -> X * Y * X"),
        ("w * w ; <id, id>", "I -> X * X * X * X"),
        ("w * w ; <id, id> * f", "I -> X * X * Y"),
        ("Binomial(4, _)", "Prob -> 0..4"),
        ("Binomial", "Nat * Prob -> Nat"),
        ("Uniform(0, _)", "Real -> Real"),
        ("Uniform(2, 3)", "I -> [2, 3]"),
        ("Dirichlet([1, 1, 1]) ; Multinomial(2, _)", "I -> Counts(2, 3)"),
        ("dagger(Flip, Beta)", "Pos * Pos * Bit -> Prob"),
        ("conditional(<f, id>, 1)", "X * Y -> X"),
    ],
)
def test_types_are_inferred(expression, shape):
    assert MODEL.diagram(expression).shape == shape
