"""Takes out of our own ops what builtins can do around them: quantization, activations, a plain pool."""

from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.pairs import (
    fixed_size,
    front_padding,
    pool_options,
    pools,
    unpools,
    window_options,
)
from tflite_ops.graph import Graph, Node, Tensor, table
from tflite_ops.graph.options import MaxPoolOptions
from tflite_ops.graph.schema import enum_code


def make_plain(graph: Graph) -> None:
    for node in pools(graph) + unpools(graph):
        if node.inputs[0].quantization:
            # Dequantizing keeps the order of the values and their ties, so the indices stay as they were.
            real = _unquantized(node.inputs[0])
            graph.replace(node, [Node("DEQUANTIZE", [node.inputs[0]], [real], version=2), node])
            node.inputs[0] = real
            _follow_with(graph, node, "QUANTIZE", _unquantized(node.outputs[0]))
        _split_activation(graph, node)


def make_integer(graph: Graph) -> None:
    """For a graph with no floats, which must stay so: the pair works on int32 steps from the zero point."""
    for node in pools(graph) + unpools(graph):
        _split_activation(graph, node)
        x, y = node.inputs[0], node.outputs[0]
        if not x.quantization or not y.quantization:
            continue
        emit, limits = Emitter(), np.iinfo(y.dtype)
        node.inputs[0] = emit.binary("SUB", emit.cast(x, np.int32), x.quantization.zero_point[0])
        node.outputs[0] = replace(y, name="", dtype=np.dtype(np.int32), quantization=None)
        emit.nodes.append(node)
        stored = emit.binary("ADD", node.outputs[0], y.quantization.zero_point[0])
        emit.cast(emit.binary("MINIMUM", emit.binary("MAXIMUM", stored, limits.min), limits.max), y.dtype)
        emit.nodes[-1].outputs = [y]
        graph.replace(node, emit.nodes)


def _split_activation(graph: Graph, node: Node) -> None:
    options = window_options(node)
    if options.activation != "none":
        node.custom_options = replace(options, activation="none").encode()
        _follow_with(graph, node, options.activation.upper(), replace(node.outputs[0]))


def drop_unread_indices(graph: Graph) -> None:
    """Such a pool is a plain MAX_POOL_2D. Stock LiteRT cannot run half of a standard pair."""
    for node in pools(graph):
        options, (x,), (values, indices) = pool_options(node), node.inputs, node.outputs
        is_plain = (
            len(options.kernel) == 2
            and options.layout == "channels_last"
            and options.extent == options.kernel
        )
        if graph.readers(indices) or indices in graph.outputs or not is_plain or x.dtype != np.float32:
            continue
        emit = Emitter()
        padding = "SAME" if options.padding == "same" else "VALID"
        if padding == "VALID" and (options.padding == "explicit" or options.ceil_mode):
            if not (margins := _margins(x, options)):
                continue
            x = emit.pad(x, margins, -np.inf)
        window = table(
            "Pool2DOptions",
            padding=enum_code("Padding", padding),
            filterHeight=options.kernel[0],
            filterWidth=options.kernel[1],
            strideH=options.stride[0],
            strideW=options.stride[1],
            fusedActivationFunction=enum_code("ActivationFunctionType", options.activation.upper()),
        )
        emit.replace(graph, node, [emit.op("MAX_POOL_2D", [x], values.sizes, options=window)])


def _margins(x: Tensor, options: MaxPoolOptions) -> list[tuple[int, int]] | None:
    """The padding after which a VALID pool has the same windows, unless it depends on an open size."""
    if not (full := fixed_size(x, options)):
        return None
    pooled = options.pooled_size(full)
    before = np.array(front_padding(options, full, pooled))
    after = np.maximum(0, (np.array(pooled) - 1) * options.stride + options.kernel - full - before)
    return [(0, 0), *zip(before.tolist(), after.tolist(), strict=True), (0, 0)]


def _unquantized(tensor: Tensor) -> Tensor:
    return replace(tensor, dtype=np.dtype(np.float32), quantization=None, data=None)


def _follow_with(graph: Graph, node: Node, op: str, between: Tensor) -> None:
    graph.replace(node, [node, Node(op, [between], [node.outputs[0]])])
    node.outputs[0] = between
