"""PRELU in int8: as it is for our kernels, or in ops that XNNPACK runs, which has it in float only."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.int8 import INT8, spanning, stored_values
from tflite_ops.graph import Graph, Node, table

# XNNPACK refuses an int8 LEAKY_RELU whose slope, times its change of scale, is below 1/256.
_LEAST_SLOPE = 1 / 128
_IMAGE_RANK = 4


def is_fusable(node: Node) -> bool:
    """Whether it is a PRELU that our kernels take: on an image, with one slope or one for each channel."""
    if node.op != "PRELU" or (slopes := node.inputs[1].data) is None:
        return False
    return len(node.inputs[0].shape) == _IMAGE_RANK and slopes.size == np.prod(slopes.shape[-1:])


def quantize_slopes(node: Node) -> None:
    slopes = np.asarray(node.inputs[1].data)
    quantization = spanning(min(float(slopes.min()), 0), max(float(slopes.max()), 0))
    stored = node.inputs[1] = replace(node.inputs[1], dtype=INT8, quantization=quantization)
    stored.data = stored_values(stored, slopes)


def replace_prelus(graph: Graph, spared: Collection[Node]) -> None:
    for node in list(graph.nodes):
        if node.op != "PRELU" or node in spared or (slopes := node.inputs[1].data) is None:
            continue
        x, emit, slope = node.inputs[0], Emitter(), float(slopes.flat[0])
        if np.all(slopes == slope) and abs(slope) >= _LEAST_SLOPE:
            result = emit.op("LEAKY_RELU", [x], options=table("LeakyReluOptions", alpha=slope))
        else:
            # Below zero, a slope under 1 adds (slope - 1) * x, and a slope over 1 takes off (1 - slope) * x.
            result = x
            if np.any(slopes <= 1):
                result = emit.binary("ADD", result, emit.binary("MUL", x, np.minimum(slopes - 1, 0), "RELU"))
            if np.any(slopes > 1):
                result = emit.binary("SUB", result, emit.binary("MUL", x, np.minimum(1 - slopes, 0), "RELU"))
        emit.replace(graph, node, [result])
