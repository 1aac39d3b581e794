"""Opens the sizes of a model that was converted at fixed ones.

The front end has run the source at many sizes, and left a placeholder for each layer that depends on them.
This pass follows every tensor's shape through all of those trials at once. An axis that varies is open. A
builtin must be one that follows its input, and a layer's size must be a formula that held in every trial.
"""

import numpy as np

from tflite_ops.convert.base.evaluate import evaluate
from tflite_ops.convert.base.layers.enlarging import Unpool
from tflite_ops.convert.base.layers.layer import UnfitSizeError
from tflite_ops.convert.base.opening import PLACEHOLDER, Gap, Opening
from tflite_ops.convert.base.pairs import label, pools, unpool_options
from tflite_ops.convert.passes import simplify
from tflite_ops.convert.passes.reopen.builtins import follow
from tflite_ops.convert.passes.reopen.fitting import fit
from tflite_ops.convert.passes.reopen.neighbours import find_scatters, fold_norm, narrow_unsized_unpools
from tflite_ops.convert.passes.reopen.shapes import TrialShapes
from tflite_ops.convert.passes.transpose_conv import remove_transpose_conv_bias
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node
from tflite_ops.graph.options import OWN_UNPOOL


def reopen(model: Model, opening: Opening) -> None:
    graph = model.main
    if opening.pins and len({tuple(shape[1:] for shape in trial) for trial in opening.trials}) > 1:
        raise ConversionError(opening.pins[0])
    simplify(graph)
    find_scatters(model)
    gaps = {node: gap for node in list(graph.nodes) if (gap := _gap_of(graph, node, opening))}
    shapes = TrialShapes(graph, opening)
    for node in list(graph.nodes):
        name = f"the layer {gaps[node].name!r}" if node in gaps else label(graph, node)
        try:
            if node in gaps:
                _write(graph, node, gaps[node], shapes)
            elif any(map(shapes.is_open, node.inputs)):
                follow(graph, node, shapes)
        except UnfitSizeError as error:
            raise ConversionError(f"{name} cannot be resizable: {error}") from None
    _compare_outputs(graph, opening, shapes)
    narrow_unsized_unpools(graph, shapes)
    if not pools(graph):
        # Nothing else in the file needs our library.
        remove_transpose_conv_bias(graph)
    graph.prune()
    _declare_shapes(model, shapes)


def _gap_of(graph: Graph, node: Node, opening: Opening) -> Gap | None:
    if node.op == PLACEHOLDER:
        return fold_norm(graph, node, opening.gaps[int(node.custom_options or b"")])
    if node.op == OWN_UNPOOL:
        return Gap(node.outputs[0].name, Unpool(unpool_options(node)))
    return None


def _write(graph: Graph, node: Node, gap: Gap, shapes: TrialShapes) -> None:
    layer, size = fit(graph, node, gap, shapes)
    shapes.set(node.outputs[0], shapes.apply(size, node.inputs[0]))
    layer.fill(graph, node, size)


def _compare_outputs(graph: Graph, opening: Opening, shapes: TrialShapes) -> None:
    for trial, wanted in enumerate(opening.outputs):
        got = [tuple(shapes[output][trial].tolist()) for output in graph.outputs]
        if got != list(wanted):
            raise ConversionError(
                f"the file cannot be resizable: for {opening.trials[trial][0]}, channels last, "
                f"its outputs would be {got} and the source's are {list(wanted)}; "
                "the source may take another path at that size"
            )


def _declare_shapes(model: Model, shapes: TrialShapes) -> None:
    """Until it is resized, the file has the example's sizes. Delegates look at them, so all must be right."""
    graph = model.main
    unknown = [tensor for tensor in graph.tensors() if None in tensor.sizes and not shapes.is_open(tensor)]
    zeros = [np.zeros(tensor.shape, tensor.dtype) for tensor in graph.inputs]
    for tensor, value in evaluate(model, graph, zeros, unknown).items():
        tensor.shape = value.shape
