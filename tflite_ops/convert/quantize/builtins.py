"""Quantizes a graph of builtins with ai-edge-quantizer."""

import importlib
from dataclasses import replace
from typing import Any

import numpy as np

from tflite_ops.convert.base.int8 import FILTER_AXES, HIGHEST, INT8, Ranges, filter_peaks
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, Quantization, read_model, write_model

# A bias may take up this much of the int32 sum, which leaves the rest to the products.
_LARGEST_BIAS = 2**30


def load_quantizer() -> Any:
    try:
        return importlib.import_module("ai_edge_quantizer")
    except ModuleNotFoundError as error:
        raise ConversionError(
            f'int8 needs the int8 extra ({error}): pip install "tflite-ops[int8]"'
        ) from error


def knows(op: str) -> bool:
    return op == "TRANSPOSE_CONV" or op in load_quantizer().qtyping.TFLOperationName.__members__


def quantize_builtins(graph: Graph, ranges: Ranges) -> Graph:
    """A new graph, with int8 ends. Its tensors have the names of those that they stand for."""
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
            for key, end in zip(("min", "max"), ranges[tensor], strict=True)
        }
        for tensor in names
        if tensor in ranges
    }
    own_names = {tensor.name: name for tensor, name in names.items()}
    for tensor, name in names.items():
        tensor.name = name
    try:
        quantizer = load_quantizer().Quantizer(content)
        quantizer.add_static_config(".*", "*", activation_num_bits=8, weight_num_bits=8)
        result = read_model(bytes(quantizer.quantize(statistics).quantized_model)).main
    except (RuntimeError, ValueError) as error:
        raise ConversionError(f"ai-edge-quantizer failed: {error}") from error
    for tensor in result.tensors():
        tensor.name = own_names.get(tensor.name.partition("_")[0], "")
    with_weights = ([node for node in side.nodes if node.op in FILTER_AXES] for side in (graph, result))
    for original, node in zip(*with_weights, strict=True):
        _keep_bias(original, node)
    return result


def _keep_bias(original: Node, node: Node) -> None:
    """A bias is stored in steps of the input's scale times its filter's, so tiny weights make it overflow.

    Such a filter gets a coarser scale. What it then loses is under a billionth of its bias for each weight.
    """
    bias_at, input_at = (3, 2) if node.op == "TRANSPOSE_CONV" else (2, 0)
    if len(node.inputs) <= bias_at or node.inputs[1].dtype != INT8:
        return
    weights, bias = original.inputs[1].data, original.inputs[bias_at].data
    given = node.inputs[input_at].quantization
    if weights is None or bias is None or given is None:
        return
    peaks = filter_peaks(node.op, weights).astype(np.float64)
    least = np.abs(bias.ravel()) / (given.scale[0] * _LARGEST_BIAS)
    if np.all(peaks.ravel() / HIGHEST >= least):
        return
    scales = np.maximum(peaks.ravel() / HIGHEST, least).astype(np.float32)
    # A filter of zeros with no bias takes any scale.
    scales[scales == 0] = scales.max()
    zeros = (0,) * len(scales)
    node.inputs[1] = replace(
        node.inputs[1],
        data=np.rint(weights / scales.reshape(peaks.shape)).astype(INT8),
        quantization=Quantization(tuple(scales.tolist()), zeros, FILTER_AXES[node.op]),
    )
    steps = scales.astype(np.float64) * given.scale[0]
    node.inputs[bias_at] = replace(
        node.inputs[bias_at],
        data=np.rint(bias / steps).astype(np.int32),
        quantization=Quantization(tuple(steps.tolist()), zeros),
    )
