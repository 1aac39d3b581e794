"""Finds the fixed sizes that a framework's converter left open."""

from tflite_ops.convert.emit import set_sizes
from tflite_ops.convert.evaluate import RunError, evaluate, resized
from tflite_ops.convert.frontends import Arrays
from tflite_ops.graph import Graph, Model


def settle_shapes(model: Model, graph: Graph, inputs: Arrays) -> None:
    """With an open batch, every size after a computed reshape is declared open. Two runs tell which are."""
    unsettled = [tensor for node in graph.nodes for tensor in node.outputs if None in tensor.sizes]
    batch_is_open = any(None in tensor.sizes for tensor in graph.inputs)
    if any(None in tensor.sizes[1:] for tensor in graph.inputs):
        return
    if not any(None in tensor.sizes[batch_is_open:] for tensor in unsettled):
        return

    def shapes(batch: int) -> list[tuple[int, ...]]:
        values = evaluate(model, graph, resized(graph, inputs, {0: (0, batch)}), unsettled)
        return [value.shape for value in values.values()]

    try:
        first = shapes(1)
        second = shapes(2) if batch_is_open else first
    except RunError:
        return
    for tensor, one, two in zip(unsettled, first, second, strict=True):
        set_sizes(tensor, [a if a == b else None for a, b in zip(one, two, strict=False)])
        tensor.shape = one


def fix_batch(model: Model, graph: Graph, inputs: Arrays) -> None:
    """Closes an open batch at the size of the example's."""
    for tensor, array in zip(graph.inputs, inputs, strict=True):
        if tensor.sizes[:1] == (None,):
            set_sizes(tensor, [len(array), *tensor.sizes[1:]])
    settle_shapes(model, graph, inputs)
