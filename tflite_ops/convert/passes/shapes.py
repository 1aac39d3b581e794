"""Learns the sizes that a file leaves open by running it."""

from collections.abc import Collection, Sequence

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.emit import set_sizes
from tflite_ops.convert.base.evaluate import RunError, evaluate, resized
from tflite_ops.graph import Graph, Model, Tensor

Shapes = dict[Tensor, tuple[int, ...]]
# As (factor, extra) for each open axis: the example, a larger batch, a larger image, and odd sizes both ways.
_TRIAL_SIZES: tuple[dict[int, tuple[int, int]], ...] = (
    {},
    {0: (1, 1)},
    {1: (1, 64), 2: (1, 128)},
    {0: (1, 2), 1: (1, 1), 2: (1, -1)},
    {1: (1, -1), 2: (1, 1)},
)


def trial_shapes(model: Model, graph: Graph, inputs: Arrays, tensors: Sequence[Tensor]) -> list[Shapes]:
    """The shapes of some tensors, for each trial size at which the model runs."""
    if not any(None in tensor.sizes for tensor in [*graph.inputs, *tensors]):
        return [{tensor: tensor.shape for tensor in tensors}]
    variants = (resized(graph, inputs, sizes) for sizes in _TRIAL_SIZES)
    trials: list[Shapes] = []
    for arrays in {tuple(array.shape for array in variant): variant for variant in variants}.values():
        try:
            trials.append({t: value.shape for t, value in evaluate(model, graph, arrays, tensors).items()})
        except RunError:
            # A model need not run at every size, but it must at its example's.
            if not trials:
                raise
    return trials


def measured_for(graph: Graph, result: Tensor, given: Collection[Tensor]) -> list[Tensor]:
    """The tensors whose shapes are read on the way from those `given` to `result`."""
    measured, needed = [], {result}
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs).difference(given):
            if node.op == "SHAPE":
                measured.append(node.inputs[0])
            else:
                needed.update(node.inputs)
    return measured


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
