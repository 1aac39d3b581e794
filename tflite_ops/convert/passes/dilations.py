"""Makes a dilated convolution one op.

TensorFlow spells it as space-to-batch, a convolution and batch-to-space. Its converter joins those again only
if every size is fixed, which the batch seldom is.
"""

import copy
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import Emitter, set_sizes, sole_reader
from tflite_ops.convert.base.evaluate import Probe, RunError
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.schema import enum_code
from tflite_ops.graph.windows import same_padding

# The first version of each op that takes a dilation.
_CONVOLUTIONS = {"CONV_2D": 1, "DEPTHWISE_CONV_2D": 2}
# Padding to a whole number of blocks repeats with each block. This many are tried.
_TRIAL_BLOCKS = 2


def join_dilations(graph: Graph) -> None:
    for join in [node for node in graph.nodes if node.op == "BATCH_TO_SPACE_ND"]:
        conv = graph.producer(join.inputs[0])
        split = graph.producer(conv.inputs[0]) if conv and _is_dense(conv) else None
        if (
            not conv
            or not split
            or split.op != "SPACE_TO_BATCH_ND"
            or not sole_reader(graph, conv.outputs[0])
        ):
            continue
        block = split.inputs[1].data
        if block is None or block.shape != (2,) or not np.array_equal(block, np.asarray(join.inputs[1].data)):
            continue
        margins = _net_margins(graph, split, join, int(block.max()))
        if margins is not None and margins.min() >= 0:
            _join(graph, split, conv, join, margins.tolist())


def _is_dense(conv: Node) -> bool:
    if conv.op not in _CONVOLUTIONS or conv.outputs[0].dtype != np.float32:
        return False
    options = conv.options
    steps = {options.strideH, options.strideW, options.dilationHFactor, options.dilationWFactor}
    return steps == {1} and options.padding == enum_code("Padding", "VALID")


def _net_margins(graph: Graph, split: Node, join: Node, block: int) -> Array | None:
    """What is padded less what is cropped again, if that is the same for every size of the input."""
    x, paddings, crops = split.inputs[0], split.inputs[2], join.inputs[2]
    if not _follow_from_shape(graph, [paddings, crops], x):
        return None
    shapes = [node.outputs[0] for node in graph.readers(x) if node.op == "SHAPE"]
    found = set()
    try:
        probe = Probe(Model([graph]), graph, shapes, [paddings, crops])
        for size in range(1, _TRIAL_BLOCKS * block + 2):
            sizes = [size + axis if known is None else known for axis, known in enumerate(x.sizes)]
            values = probe(dict.fromkeys(shapes, np.array(sizes)))
            found.add(tuple((values[paddings] - values[crops]).ravel()))
    except RunError:
        return None
    return np.reshape(found.pop(), (2, 2)) if len(found) == 1 else None


def _follow_from_shape(graph: Graph, tensors: list[Tensor], x: Tensor) -> bool:
    needed = list(tensors)
    for tensor in needed:
        if node := graph.producer(tensor):
            if node.op != "SHAPE" or node.inputs[0] is not x:
                needed += [operand for operand in node.inputs if operand not in needed]
        elif tensor.data is None:
            return False
    return True


def _join(graph: Graph, split: Node, conv: Node, join: Node, margins: list[list[int]]) -> None:
    x, output, emit = split.inputs[0], join.outputs[0], Emitter()
    options = copy.copy(conv.options)
    dilation = options.dilationHFactor, options.dilationWFactor = np.asarray(split.inputs[1].data).tolist()
    reaches = [d * (k - 1) for d, k in zip(dilation, conv.inputs[1].shape[1:3], strict=True)]
    sizes = [
        size and size + sum(m) - reach for size, m, reach in zip(x.sizes[1:], margins, reaches, strict=False)
    ]
    set_sizes(output, [x.sizes[0], *sizes, conv.outputs[0].shape[-1]])
    if margins == [list(same_padding(1, 1, reach + 1, 1)) for reach in reaches]:
        options.padding = enum_code("Padding", "SAME")
    else:
        x = emit.pad(x, [(0, 0), *((before, after) for before, after in margins), (0, 0)])
    if output not in graph.outputs:
        output.name = conv.outputs[0].name
    version = max(conv.version, _CONVOLUTIONS[conv.op])
    dilated = replace(conv, inputs=[x, *conv.inputs[1:]], outputs=[output], options=options, version=version)
    graph.replace(join, [*emit.nodes, dilated])
