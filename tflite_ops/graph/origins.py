"""Where an unpool's indices come from. The delegate has the same rules, in cc/tflite/subgraph.cc."""

import numpy as np

from tflite_ops.graph.model import Graph, Node, Tensor
from tflite_ops.graph.options import TENSORFLOW_POOL, ArgmaxOptions

# Ops that leave indices meaning what they meant. Each is followed through its first input.
ONLY_MOVES_VALUES = frozenset(
    (
        "CAST",
        "RESHAPE",
        "SQUEEZE",
        "EXPAND_DIMS",
        "SLICE",
        "STRIDED_SLICE",
        "TRANSPOSE",
        "CONCATENATION",
        "PAD",
    )
)


def index_path(graph: Graph, indices: Tensor) -> list[Node]:
    """The nodes that move the indices, nearest first, and then the node that made them if there is one."""
    path: list[Node] = []
    # A damaged model may have a cycle.
    while (node := graph.producer(indices)) and node not in path:
        path.append(node)
        if node.op not in ONLY_MOVES_VALUES or not node.inputs:
            break
        indices = node.inputs[0]
    return path


def standard_index(graph: Graph, indices: Tensor) -> str:
    """How the standard MaxUnpooling2D reads these indices: "window", "image" or "tensor"."""
    for source in index_path(graph, indices)[-1:]:
        if source.op == TENSORFLOW_POOL:
            return ArgmaxOptions.decode(source.custom_options or b"").index
    return "window" if indices.dtype == np.float32 else "image"
