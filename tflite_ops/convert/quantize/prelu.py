"""Spells PRELU in ops that XNNPACK runs in int8. It has PRELU itself in float only."""

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.graph import Graph, table

# XNNPACK refuses an int8 LEAKY_RELU whose slope, times its change of scale, is below 1/256.
_LEAST_SLOPE = 1 / 128


def replace_prelus(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.op != "PRELU" or (slopes := node.inputs[1].data) is None:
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
