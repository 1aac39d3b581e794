"""Quantizes weights and activations to int8 with ai-edge-quantizer.

That quantizer knows nothing of our ops, nor of two builtins. They are cut out of the graph, so that their
tensors become inputs and outputs of a model of the rest, and are put back between the int8 ends it returns.
"""

import importlib
import io
import warnings
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.pairs import overlaps, unpool_options
from tflite_ops.convert.passes.phases import split_strided
from tflite_ops.convert.passes.transpose_conv import remove_transpose_conv_bias
from tflite_ops.convert.quantize.calibration import Ranges, calibrate
from tflite_ops.convert.quantize.float16 import widen
from tflite_ops.convert.quantize.prelu import replace_prelus
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, Quantization, Tensor, read_model, write_model
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL

_COPYING = {OWN_POOL, OWN_UNPOOL, "DEPTH_TO_SPACE"}
_CUT_OUT = {*_COPYING, "LEAKY_RELU"}
_INT8_VERSION = 2


def load_quantizer() -> Any:
    try:
        return importlib.import_module("ai_edge_quantizer")
    except ModuleNotFoundError as error:
        raise ConversionError(
            f'int8 needs the int8 extra ({error}): pip install "tflite-ops[int8]"'
        ) from error


def quantize(model: Model, samples: Iterable[Arrays]) -> None:
    graph = model.main
    if len(model.graphs) > 1:
        raise ConversionError("int8 needs a model of one graph, with one signature and no control flow")
    if any(tensor.quantization for tensor in graph.tensors()):
        raise ConversionError("the source is quantized already")
    widen(graph)
    remove_transpose_conv_bias(graph)
    split_strided(graph)
    replace_prelus(graph)
    ranges = calibrate(model, samples)
    _share_ranges(graph, ranges)

    cut_out = [node for node in graph.nodes if node.op in _CUT_OUT and node.inputs[0] in ranges]
    sources = [*graph.inputs, *(tensor for node in cut_out for tensor in node.outputs)]
    sinks = list(dict.fromkeys([*graph.outputs, *(tensor for node in cut_out for tensor in node.inputs)]))
    rest = _quantize_builtins(Graph(sources, sinks, [n for n in graph.nodes if n not in cut_out]), ranges)
    written, read = dict(zip(sources, rest.inputs, strict=True)), dict(zip(sinks, rest.outputs, strict=True))

    # No op of the quantizer's depends on these, and its older releases leave them in float.
    free = {twin: ranges[t] for t, twin in written.items() if t in ranges and not rest.readers(twin)}
    for twin, ends in free.items():
        twin.dtype, twin.quantization = np.dtype(np.int8), _spanning(*ends)

    graph.nodes = [_without_relu(node) for node in rest.nodes]
    for node in cut_out:
        node.inputs, node.outputs = [read[t] for t in node.inputs], [written[t] for t in node.outputs]
        if node.op in _COPYING and node.outputs[0] in free and not _adds_up(node):
            node.outputs[0].quantization = node.inputs[0].quantization
        node.version = 1 if node.is_custom else _INT8_VERSION
        graph.nodes += _with_one_scale(node) if node.op in _COPYING else [node]
    for tensor in graph.inputs:
        _join(graph, "QUANTIZE", tensor, written[tensor])
    for tensor in dict.fromkeys(graph.outputs):
        if tensor not in graph.inputs:
            _join(graph, "DEQUANTIZE", read[tensor], tensor)
    graph.sort()
    graph.prune()


def _share_ranges(graph: Graph, ranges: Ranges) -> None:
    """An op that copies stored values needs one scale on both sides. Sums need their own range."""
    for node in graph.nodes:
        if node.op == "DEPTH_TO_SPACE" and node.inputs[0] in ranges:
            # Both sides have the same values, and a model's output must keep its outliers.
            ranges[node.inputs[0]] = ranges[node.outputs[0]]
        elif node.op in _COPYING and node.inputs[0] in ranges and not _adds_up(node):
            ranges[node.outputs[0]] = ranges[node.inputs[0]]


def _adds_up(node: Node) -> bool:
    options = unpool_options(node) if node.op == OWN_UNPOOL else None
    return (
        options is not None and options.overlap == "sum" and (overlaps(options) or options.index != "window")
    )


def _quantize_builtins(graph: Graph, ranges: Ranges) -> Graph:
    # The quantizer knows tensors by name, and gives a constant the scale that its reader needs.
    nodes = [replace(n, inputs=[t if t.data is None else replace(t) for t in n.inputs]) for n in graph.nodes]
    graph = replace(graph, nodes=nodes)
    names = {tensor: tensor.name for tensor in graph.tensors()}
    for number, tensor in enumerate(names):
        tensor.name = f"t{number}"
    content = bytearray(write_model(Model([graph])))
    statistics = {
        tensor.name: {
            key: np.full((1,) * len(tensor.shape), end, np.float32)
            for key, end in zip(("min", "max"), ends, strict=True)
        }
        for tensor, ends in ranges.items()
    }
    for tensor, name in names.items():
        tensor.name = name
    try:
        quantizer = load_quantizer().Quantizer(content)
        quantizer.add_static_config(".*", "*", activation_num_bits=8, weight_num_bits=8)
        # It prints figures about the model that it was given, which is not the user's.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*experimental_preserve_all_tensors")
            result = quantizer.quantize(statistics)
    except (RuntimeError, ValueError) as error:
        raise ConversionError(f"ai-edge-quantizer failed: {error}") from error
    return read_model(bytes(result.quantized_model)).main


def _spanning(low: float, high: float) -> Quantization:
    scale = (high - low) / 255 or 1.0
    return Quantization((scale,), (round(-128 - low / scale),))


def _without_relu(node: Node) -> Node:
    """XNNPACK has no int8 RELU. Requantizing to a range that starts at zero clamps just the same."""
    given = node.outputs[0].quantization if node.op == "RELU" else None
    starts_at_zero = given and given.zero_point == (np.iinfo(np.int8).min,)
    return replace(node, op="QUANTIZE", version=_INT8_VERSION) if starts_at_zero else node


def _with_one_scale(node: Node) -> list[Node]:
    """Adds a QUANTIZE for a sum, or where the quantizer has tied one side's scale to a neighbour's."""
    source, result = node.inputs[0], node.outputs[0]
    if source.quantization == result.quantization:
        return [node]
    if _adds_up(node):
        node.inputs[0] = replace(source, name="", quantization=result.quantization)
        return [Node("QUANTIZE", [source], [node.inputs[0]], version=_INT8_VERSION), node]
    node.outputs[0] = replace(result, name="", quantization=source.quantization)
    return [node, Node("QUANTIZE", [node.outputs[0]], [result], version=_INT8_VERSION)]


def _join(graph: Graph, op: str, source: Tensor, result: Tensor) -> None:
    """Connects one of the model's own inputs or outputs, which keep their type, with its int8 twin."""
    if source.dtype != result.dtype:
        graph.nodes.append(Node(op, [source], [result], version=_INT8_VERSION))
        return
    twin, original = (result, source) if op == "QUANTIZE" else (source, result)
    graph.replace_uses(twin, original)
    for node in graph.nodes:
        node.outputs = [original if tensor is twin else tensor for tensor in node.outputs]
