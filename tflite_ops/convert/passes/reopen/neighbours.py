"""What other passes do for fixed sizes, and could not do across a placeholder or once sizes are open."""

from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import activation_of, sole_reader
from tflite_ops.convert.base.layers.enlarging import TransposedConvolution
from tflite_ops.convert.base.opening import PLACEHOLDER, Gap
from tflite_ops.convert.base.pairs import pool_options, pools, reads_only_as_indices, unpool_options
from tflite_ops.convert.passes import simplify
from tflite_ops.convert.passes.reopen.shapes import TrialShapes
from tflite_ops.convert.passes.scatter import recognize_scatters
from tflite_ops.graph import Graph, Model, Node


def find_scatters(model: Model) -> None:
    """Recognising an unpool runs the graph. Meanwhile, what placeholders read and write are its ends."""
    graph = model.main
    if not any("SCATTER" in node.op for node in graph.nodes):
        return
    gaps = [node for node in graph.nodes if node.op == PLACEHOLDER]
    inputs, outputs = len(graph.inputs), len(graph.outputs)
    graph.nodes = [node for node in graph.nodes if node.op != PLACEHOLDER]
    graph.inputs = [*graph.inputs, *(node.outputs[0] for node in gaps)]
    graph.outputs = [*graph.outputs, *(tensor for node in gaps for tensor in node.inputs)]
    random = np.random.default_rng(0)
    recognize_scatters(model, graph, tuple(random.random(x.shape).astype(x.dtype) for x in graph.inputs))
    read = iter(graph.outputs[outputs:])
    for node in gaps:
        node.inputs = [next(read) for _ in node.inputs]
    graph.inputs, graph.outputs = graph.inputs[:inputs], graph.outputs[:outputs]
    graph.nodes = [*graph.nodes, *gaps]
    graph.sort()
    simplify(graph)


def fold_norm(graph: Graph, node: Node, gap: Gap) -> Gap:
    """Takes into a transposed convolution the factors and terms for each channel that follow it."""
    layer = gap.layer
    while isinstance(layer, TransposedConvolution) and (reader := sole_reader(graph, node.outputs[0])):
        [y] = node.outputs
        constants = [tensor.data for tensor in reader.inputs if tensor.data is not None]
        if reader.op not in ("ADD", "MUL") or len(constants) != 1 or reader.outputs[0].shape != y.shape:
            break
        if set(constants[0].shape[:-1]) - {1}:
            break
        values = constants[0].ravel()
        layer = layer.followed_by(*((values, np.zeros(1)) if reader.op == "MUL" else (np.ones(1), values)))
        if activation_of(reader) == "NONE":
            graph.replace_uses(reader.outputs[0], y)
            graph.replace(reader, [])
        else:
            graph.replace(reader, [Node(activation_of(reader), [y], reader.outputs)])
    return replace(gap, layer=layer)


def narrow_unsized_unpools(graph: Graph, shapes: TrialShapes) -> None:
    """Gives window offsets to an unpool with no size, if it was always as wide as its pool's input.

    A flat index then names the same cell in both. At the other widths it points past the output's end, which
    the source refuses.
    """
    seen = slice(None if shapes.are_seen else 1)
    for pool in pools(graph):
        [image], indices = pool.inputs, pool.outputs[1]
        readers = graph.readers(indices)
        if indices in graph.outputs or not all(reads_only_as_indices(node, indices) for node in readers):
            continue
        window = pool_options(pool)
        if any(unpool_options(node).kernel != window.kernel or node.inputs[2:] for node in readers):
            continue
        widths = (shapes[t][seen, 2:-1] for t in (image, *(node.outputs[0] for node in readers)))
        if None in image.sizes[1:] and len({rows.tobytes() for rows in widths}) == 1:
            pool.custom_options = replace(window, index="window").encode()
            for node in readers:
                node.custom_options = replace(unpool_options(node), index="window").encode()
