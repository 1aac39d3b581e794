"""Recognises an unpool that is written by hand, with a scatter.

No spelling is matched by its look. The ops between a pool's indices and the scatter must treat each index on
its own (`route`). Each unpool that could stand for them (`guesses`) is then run beside them, with every cell
of every window as the maximum, and must give exactly the same (`proof`).
"""

import logging
from dataclasses import replace

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.emit import set_sizes, sole_reader
from tflite_ops.convert.base.pairs import label
from tflite_ops.convert.passes.neutral import Bounds, remove_neutral
from tflite_ops.convert.passes.repeats import share_pools
from tflite_ops.convert.passes.scatter.guesses import Guess, guesses
from tflite_ops.convert.passes.scatter.proof import Proof
from tflite_ops.convert.passes.scatter.route import SCATTERS, Route, find_route
from tflite_ops.convert.passes.shapes import trial_shapes
from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Model, Node

log = logging.getLogger("tflite_ops.convert")


def recognize_scatters(model: Model, graph: Graph, inputs: Arrays) -> None:
    if not any(node.op in SCATTERS for node in graph.nodes):
        return
    remove_neutral(graph)
    graph.prune()
    scatters = [node for node in graph.nodes if node.op in SCATTERS]
    for node in scatters:
        _reshape_first(graph, node)
    bounds = Bounds(graph)
    found = {node: find_route(graph, bounds, node) for node in scatters}
    routes = [route for route in found.values() if isinstance(route, Route)]
    tensors = [tensor for route in routes for tensor in route.tensors()]
    trials = trial_shapes(model, graph, inputs, tensors) if routes else []
    proven = []
    for route in routes:
        proof = Proof(model, graph, route, trials)
        if guess := next(filter(proof.holds, guesses(graph, route, trials)), None):
            proven.append(guess)
    for guess in proven:
        _substitute(graph, guess)
    graph.sort()
    graph.prune()
    share_pools(graph)
    graph.prune()
    for node, reason in found.items():
        if reason and node in graph.nodes:
            reason = reason if isinstance(reason, str) else "it does not act as an unpool"
            log.warning("%s is kept, and is much slower than an unpool: %s", label(graph, node), reason)


def _reshape_first(graph: Graph, scatter: Node) -> None:
    """Undoes TensorFlow's move of elementwise ops to before the reshape that ends an unpool."""
    steps, tensor = [], scatter.outputs[0]
    while (reader := sole_reader(graph, tensor)) and reader.op in ELEMENTWISE - {"CAST"}:
        others = [x for x in reader.inputs if x is not tensor]
        if reader.outputs[0].dtype != tensor.dtype or any(x.data is None or x.shape for x in others):
            return
        steps.append(reader)
        tensor = reader.outputs[0]
    if not reader or reader.op != "RESHAPE":
        return
    for step in reversed(steps):
        [flat] = {x for x in step.inputs if x.data is None}
        image = replace(reader.outputs[0], name=flat.name)
        reader.inputs[0], step.inputs = flat, [image if x is flat else x for x in step.inputs]
        reader.outputs, step.outputs = [image], reader.outputs
        graph.sort()


def _substitute(graph: Graph, guess: Guess) -> None:
    last, result = guess.nodes[-1], guess.result
    # After a computed reshape the file may not even declare a rank.
    if len(result.shape) != len(last.outputs[0].shape):
        set_sizes(result, last.outputs[0].sizes)
    if result not in graph.outputs:
        result.name = last.outputs[0].name
    graph.nodes = [node for node in graph.nodes if result not in node.outputs] + guess.nodes
    last.outputs = [result]
