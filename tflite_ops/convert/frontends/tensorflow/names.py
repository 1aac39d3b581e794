"""Names the tensors of a converted graph after the source's layers."""

import re
import string
from collections.abc import Callable, Iterable
from typing import Any

from tflite_ops.graph import Graph

# Gives the layer that a TensorFlow operation belongs to.
LayerOf = Callable[[Any], str]

_WITH_WEIGHTS = re.compile(
    r"(depthwise|transpose)?_?conv.*|(batch_?)?matmul.*|fully_connected", re.IGNORECASE
)


def downstream_of(tensors: Iterable[Any]) -> dict[Any, None]:
    """The operations that write these TensorFlow tensors or depend on them, in the order of their making."""
    pending = [tensor.op for tensor in tensors]
    found = set(pending)
    for op in pending:
        readers = {reader for y in op.outputs for reader in y.consumers()} - found
        found.update(readers)
        pending += readers
    return dict.fromkeys(op for op in (pending[0].graph.get_operations() if pending else ()) if op in found)


def name_tensors(graph: Graph, function: Any, layer_of: LayerOf) -> None:
    """`graph` was converted from the concrete `function`, and lists its outputs in the same order.

    The converter names a tensor after all the operations that it fused, the last one first, and may add a
    number. A convolution that took in a batch norm and an activation gets its own name back, and so do its
    weights, which keep it where the tensor is an output.
    """
    fed = downstream_of(x for x in function.inputs if x.op.name.startswith("x"))
    by_name = {op.name: op for op in fed}
    last_ops = {tensor: y.op.inputs[0].op for tensor, y in zip(graph.outputs, function.outputs, strict=True)}
    for node in graph.nodes:
        if not node.outputs:
            continue
        name = node.outputs[0].name.partition(";")[0]
        digits = len(name) - len(name.rstrip(string.digits))
        known = (by_name.get(name[: len(name) - count]) for count in range(digits + 1))
        op = last_ops.get(node.outputs[0]) or next(filter(None, known), None)
        if op is None:
            continue
        if _WITH_WEIGHTS.fullmatch(node.op):
            op = _nearest_with_weights(op, fed)
            if node.inputs[1].data is not None:
                node.inputs[1].name = f"{layer_of(op)}/weights"
        for number, tensor in enumerate(node.outputs):
            tensor.name = f"{layer_of(op)}:{number}" if number else layer_of(op)


def _nearest_with_weights(last: Any, fed: dict[Any, None]) -> Any:
    op = last
    while op is not None and not _WITH_WEIGHTS.fullmatch(op.type):
        op = next((x.op for x in op.inputs if x.op in fed), None)
    return op or last
