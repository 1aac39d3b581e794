"""Spells a transposed convolution as one CONV_2D and a DEPTH_TO_SPACE.

A phase is the cells of the output that lie at one place in each block of stride x stride cells. Each phase
is an ordinary convolution of the input, so the two spellings compute the same and follow any resize.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import Emitter, activation_of, sole_reader
from tflite_ops.convert.base.layers.margins import trim
from tflite_ops.convert.passes.shapes import measured_for, trial_shapes
from tflite_ops.graph import Graph, Model, Node, Tensor, table
from tflite_ops.graph.schema import enum_code
from tflite_ops.graph.windows import same_padding

_BATCH, _HEIGHT, _WIDTH, _CHANNELS = range(4)
_SPATIAL = (_HEIGHT, _WIDTH)
# Positions among the inputs of a TRANSPOSE_CONV.
_SHAPE, _WEIGHTS, _INPUT, _BIAS = range(4)
_ACTIVATIONS = ("RELU", "RELU6")
# As an index into weights that end in a zero, it picks that zero.
_NO_TAP = -1


@dataclass(frozen=True)
class _Axis:
    """How the output lies along its height or its width."""

    kernel: int
    stride: int
    front: int
    """How many cells that the first windows write come before the output's first."""
    surplus: int
    """How many more cells the output has than the stride times the input's."""

    @property
    def reach_back(self) -> int:
        """A block is made of the input's cell at its own position, and so many before it."""
        return (self.kernel - 1 - self.front) // self.stride

    @property
    def reach_ahead(self) -> int:
        return (self.stride - 1 + self.front) // self.stride

    @property
    def extra_blocks(self) -> int:
        """How many more blocks cover the output than the input has cells."""
        return -(-self.surplus // self.stride)

    @property
    def padding(self) -> tuple[int, int]:
        return self.reach_back, self.reach_ahead + self.extra_blocks

    @property
    def overhang(self) -> int:
        """How far the last block runs past the output's end."""
        return self.extra_blocks * self.stride - self.surplus

    @property
    def taps(self) -> Array:
        """For each phase, the position of the weight that it gives each cell of the new window."""
        phases = np.arange(self.stride)[:, None]
        cells = np.arange(-self.reach_back, self.reach_ahead + 1)
        positions = phases + self.front - cells * self.stride
        return np.where((positions >= 0) & (positions < self.kernel), positions, _NO_TAP)


def split_resizable(model: Model, graph: Graph, inputs: Arrays) -> None:
    """No delegate takes a TRANSPOSE_CONV whose shape is computed, as an open batch makes it."""
    nodes = [node for node in _plain_convolutions(graph) if _is_resizable(graph, node)]
    if not nodes:
        return
    tensors = [tensor for node in nodes for tensor in (node.inputs[_INPUT], node.outputs[0])]
    trials = trial_shapes(model, graph, inputs, tensors)
    for node in nodes:
        layouts = {_axes(node, trial[node.inputs[_INPUT]], trial[node.outputs[0]]) for trial in trials}
        if len(layouts) == 1:
            _replace(graph, node, node, layouts.pop())
    graph.prune()


def split_strided(graph: Graph) -> None:
    """XNNPACK computes a strided TRANSPOSE_CONV one pixel at a time. The crop and RELU after it go too."""
    for node in _plain_convolutions(graph):
        x = node.inputs[_INPUT]
        shape = node.inputs[_SHAPE].data
        if node.options.strideH == 1 or shape is None or None in x.sizes[_HEIGHT:]:
            continue
        axes = _axes(node, x.shape, shape.tolist())
        last = node
        reader = sole_reader(graph, last.outputs[0])
        if reader and (corner := _corner(reader)):
            axes = _cropped(axes, corner, reader)
            last = reader
            reader = sole_reader(graph, last.outputs[0])
        if reader and reader.op in _ACTIVATIONS and activation_of(node) == "NONE":
            last = reader
        _replace(graph, node, last, axes)
    graph.prune()


def _plain_convolutions(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == "TRANSPOSE_CONV" and _is_plain(node)]


def _bias_of(node: Node) -> Tensor | None:
    return next((tensor for tensor in node.inputs[_BIAS:] if tensor is not Node.ABSENT), None)


def _is_plain(node: Node) -> bool:
    weights = node.inputs[_WEIGHTS]
    bias = _bias_of(node)
    is_float = weights.dtype == node.inputs[_INPUT].dtype == np.float32
    is_constant = weights.data is not None and (bias is None or bias.data is not None)
    return bool(is_float and is_constant and node.options.strideH == node.options.strideW)


def _is_resizable(graph: Graph, node: Node) -> bool:
    """Whether its output's size is computed, and follows from its input's alone."""
    x = node.inputs[_INPUT]
    if None not in x.sizes:
        return False
    only_batch_is_open = None not in x.sizes[_HEIGHT:] + node.outputs[0].sizes[_HEIGHT:]
    measured = measured_for(graph, node.inputs[_SHAPE], ())
    return bool(measured) and (only_batch_is_open or set(measured) == {x})


def _axes(node: Node, input_shape: Sequence[int], output_shape: Sequence[int]) -> tuple[_Axis, ...]:
    stride = node.options.strideH
    is_same = node.options.padding == enum_code("Padding", "SAME")
    axes = []
    for axis in _SPATIAL:
        kernel = node.inputs[_WEIGHTS].shape[axis]
        front, _ = same_padding(output_shape[axis], input_shape[axis], kernel, stride)
        surplus = output_shape[axis] - input_shape[axis] * stride
        axes.append(_Axis(kernel, stride, front if is_same else 0, surplus))
    return tuple(axes)


def _corner(node: Node) -> list[int] | None:
    """The first row and column of a crop, if the node is one and its sizes are fixed."""
    if node.op not in ("SLICE", "STRIDED_SLICE") or any(bound.data is None for bound in node.inputs[1:]):
        return None
    whole = node.inputs[0].sizes
    part = node.outputs[0].sizes
    begin = np.asarray(node.inputs[1].data)
    if not len(begin) == len(whole) == len(part) or None in part[_HEIGHT:]:
        return None
    if node.op == "STRIDED_SLICE":
        masks = node.options
        changes_rank = masks.ellipsisMask or masks.newAxisMask or masks.shrinkAxisMask
        if changes_rank or np.any(node.inputs[3].data != 1):
            return None
        starts_at_zero = (masks.beginMask >> np.arange(len(begin))) & 1
        begin = np.where(starts_at_zero, 0, begin)
        runs_to_the_end = (masks.endMask >> _BATCH) & 1
    else:
        runs_to_the_end = np.asarray(node.inputs[2].data)[_BATCH] == -1
    # Two open sizes need not be equal.
    keeps_batch = begin[_BATCH] == 0 and (runs_to_the_end or part[_BATCH] == whole[_BATCH] is not None)
    is_crop = keeps_batch and part[_CHANNELS] == whole[_CHANNELS] and begin.min() >= 0
    return [int(begin[axis]) for axis in _SPATIAL] if is_crop else None


def _cropped(axes: Sequence[_Axis], corner: Sequence[int], crop: Node) -> tuple[_Axis, ...]:
    cropped = []
    for axis, old, start in zip(_SPATIAL, axes, corner, strict=True):
        removed = crop.inputs[0].shape[axis] - crop.outputs[0].shape[axis]
        cropped.append(_Axis(old.kernel, old.stride, old.front + start, old.surplus - removed))
    return tuple(cropped)


def _replace(graph: Graph, node: Node, last: Node, axes: Sequence[_Axis]) -> None:
    """The new nodes write the output of `last`: the convolution, or a crop or an activation after it."""
    rows, columns = axes
    if min(*rows.padding, *columns.padding) < 0:
        return
    x = node.inputs[_INPUT]
    stride = rows.stride
    channels = node.inputs[_WEIGHTS].shape[0]
    bias = _bias_of(node)
    phase_bias = np.tile(np.asarray(bias.data) if bias else np.zeros(channels, np.float32), stride * stride)
    phase_weights = _phase_weights(np.asarray(node.inputs[_WEIGHTS].data), rows, columns)
    weights = Tensor.constant(phase_weights, name=node.inputs[_WEIGHTS].name)

    activation = last.op if last.op in _ACTIVATIONS else activation_of(node)
    options = table("Conv2DOptions", padding=enum_code("Padding", "VALID"), strideH=1, strideW=1)
    options.fusedActivationFunction = enum_code("ActivationFunctionType", activation)

    batch = x.sizes[_BATCH]
    spatial = [x.sizes[axis] for axis in _SPATIAL]
    blocks = [size and size + axis.extra_blocks for size, axis in zip(spatial, axes, strict=True)]
    emit = Emitter()
    padded = emit.pad(x, [(0, 0), rows.padding, columns.padding, (0, 0)])
    inputs = [padded, weights, Tensor.constant(phase_bias)]
    y = emit.op("CONV_2D", inputs, [batch, *blocks, len(phase_bias)], options=options)
    y.name = weights.name
    if stride > 1:
        sizes = [batch, *(count and count * stride for count in blocks), channels]
        y = emit.op("DEPTH_TO_SPACE", [y], sizes, options=table("DepthToSpaceOptions", blockSize=stride))
    y = trim(emit, y, [(0, axis.overhang) for axis in axes])
    emit.replace(graph, last, [y])


def _phase_weights(weights: Array, rows: _Axis, columns: _Axis) -> Array:
    """From [out, y, x, in] to [phase y * phase x * out, y, x, in], which is DEPTH_TO_SPACE's order."""
    with_zeros = np.pad(weights, [(0, 0), (0, 1), (0, 1), (0, 0)])
    # The axes are out, phase y, y, phase x, x, in.
    picked = with_zeros[:, rows.taps][:, :, :, columns.taps]
    by_phase: Array = np.einsum("opyqxi->pqoyxi", picked)
    return by_phase.reshape(-1, *by_phase.shape[-3:])
