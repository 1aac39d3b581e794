"""A graph's index of producers and readers follows every kind of edit."""

import copy
import operator
import pickle
import random

import pytest

from tflite_ops.graph import Graph, Node, Tensor

# Each changes the list `items`, perhaps with a `new` item.
EDITS = [
    lambda items, new: items.append(new),
    lambda items, new: items.extend([new]),
    lambda items, new: items.insert(0, new),
    lambda items, new: operator.iadd(items, [new]),
    lambda items, new: operator.setitem(items, slice(0, 1), [new]),
    lambda items, new: operator.delitem(items, slice(1, 2)),
    lambda items, new: items and operator.setitem(items, -1, new),
    lambda items, new: items and items.pop(),
    lambda items, new: items and items.remove(items[0]),
    lambda items, new: items.reverse(),
    lambda items, new: items.sort(key=id),
    lambda items, new: len(items) < 3 and items.clear(),
    lambda items, new: len(items) < 3 and operator.imul(items, 0),
]


def assert_indexed(graph, tensors):
    for tensor in tensors:
        assert graph.readers(tensor) == [node for node in graph.nodes if tensor in node.inputs]
        assert graph.producer(tensor) is next((node for node in graph.nodes if tensor in node.outputs), None)


def test_random_edits_of_two_graphs_that_share_nodes():
    rng, tensors = random.Random(0), [Tensor(()) for _ in range(6)]

    def node():
        return Node("ADD", rng.choices(tensors, k=2), rng.choices(tensors, k=1))

    nodes = [node() for _ in range(8)]
    graphs = [Graph(nodes=nodes), Graph(nodes=nodes[2:])]
    for _ in range(3000):
        graph = rng.choice(graphs)
        if rng.random() < 0.3:
            nodes.append(node())
            owner, name, new = graph, "nodes", rng.choice([n for n in nodes if n not in graph.nodes])
        else:
            owner, name = rng.choice(graph.nodes or nodes), rng.choice(["inputs", "outputs"])
            new = rng.choice(tensors)
        if rng.random() < 0.2:
            setattr(owner, name, [new, *getattr(owner, name)])
        else:
            rng.choice(EDITS)(getattr(owner, name), new)
        if rng.random() < 0.5:
            assert_indexed(rng.choice(graphs), tensors)


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))]
)
def test_a_copy_of_an_indexed_graph(copied):
    x, y = Tensor(()), Tensor(())
    graph = Graph([x], [y], [Node("ABS", [x], [y])])
    assert_indexed(graph, [x, y])
    other = copied(graph)
    assert_indexed(other, other.tensors())
    other.nodes[0].inputs[0] = other.outputs[0]
    assert_indexed(other, other.tensors())
    other.nodes = []
    for each in graph, other, graph:
        assert_indexed(each, each.tensors())
