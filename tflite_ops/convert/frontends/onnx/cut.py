"""Cuts the pools, the unpools and the other layers that we write out of an ONNX graph.

ONNX counts an index over the whole tensor, and torch.onnx.export subtracts each plane's start after the pool
and adds it again before a ScatterND. So each index tensor is followed as a pool's `plane` indices plus one
number for each plane. Where those numbers are the starts of the output's planes, the scatter is an unpool.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.layers.margins import Margins
from tflite_ops.convert.base.layout import Shape, end_order, first_order, inverse, last_order
from tflite_ops.convert.base.opening import Extent
from tflite_ops.convert.frontends.gaps import Found, Gaps, as_images
from tflite_ops.convert.frontends.onnx.draft import Draft, in_float32
from tflite_ops.convert.frontends.onnx.layers import (
    CHANGING_PADDING,
    find_layer,
    pads_of,
    start_of,
    window_for_any_size,
    window_of,
)
from tflite_ops.convert.frontends.onnx.source import Facts, Sizes, attributes, layer_of, reads, real_inputs
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Node, Tensor


@dataclass(frozen=True)
class _Indices:
    tensor: Tensor
    """The pool's `plane` indices."""
    name: str
    """The same in the draft, channels-first."""
    offsets: Array
    """What has been added to each plane."""


class Cut:
    def __init__(self, graph: onnx.GraphProto, facts: Facts, is_open: bool) -> None:
        self.gaps, self.draft = Gaps(is_open), Draft(facts)
        self.names: dict[Tensor, str] = {}
        """What the draft calls each of the gaps' entries and exits."""
        self.pools: list[onnx.NodeProto] = []
        self._graph, self._facts = graph, facts
        # For each gap that is told its size, the source's node and the tensor that has that size.
        self._sized: dict[Node, tuple[onnx.NodeProto, str]] = {}
        self._input_ranks = [facts.ranks[end.name] for end in real_inputs(graph)]
        self._indices: dict[str, _Indices] = {}
        self._read = {name for node in graph.node for name in reads(node)} | {
            end.name for end in graph.output
        }
        self.inputs = {end.name: self._input(end.name) for end in real_inputs(graph)}
        for node in graph.node:
            if not all(name in facts.constants for name in node.output if name):
                self._visit(node)
        self.outputs = {end.name: self._output(end.name) for end in graph.output}

    def extents(self, gap: Node, trials: Sequence[Sizes]) -> list[Extent]:
        """What the trials showed of a gap."""
        if gap not in self._sized:
            return []
        node, name = self._sized[gap]
        if len(self._facts.shapes[name]) != len(gap.outputs[0].shape):
            return []
        order = last_order(len(gap.outputs[0].shape))
        return [
            Extent(
                tuple(trial.shapes[name][axis] for axis in order),
                start_of(node, trial.shapes.get(node.input[0], ()), trial.lists),
            )
            for trial in trials
        ]

    def _input(self, name: str) -> str:
        shape = self._facts.shapes[name]
        order = end_order(len(shape), self._input_ranks)
        taken = self.draft.take(tuple(shape[axis] for axis in order), self._facts.dtypes[name])
        self.draft.define(name, self.draft.transpose(taken, inverse(order)))
        return taken

    def _output(self, name: str) -> str:
        if name not in self._facts.dtypes:
            raise ConversionError(f"the output {name!r} is not a tensor")
        moved = self.draft.transpose(name, end_order(self._facts.ranks[name], self._input_ranks))
        return self.draft.give(moved, self._facts.dtypes[name])

    def _visit(self, node: onnx.NodeProto) -> None:
        if node.op_type == "MaxPool" and self._needs_own_pool(node):
            self._pool(node)
        elif node.op_type == "MaxUnpool":
            self._unpool(node, node.input[0], node.input[1], node.output[0], "last")
        elif node.op_type == "ScatterND" and (overlap := self._overlap_of_scatter(node)):
            self._unpool(node, node.input[2], node.input[1], self._restored(node.output[0]), overlap)
        elif indices := self._followed(node):
            self._define_indices(node.output[0], indices)
        elif found := find_layer(node, self._facts, self.gaps.is_open):
            gap = self._layer(node, found)
            self._sized[gap] = node, node.output[0]
            self.draft.define(node.output[0], self._entry(gap.outputs[0]))
        elif node.op_type == "Conv" and {*node.input[:2]} <= self._facts.shapes.keys():
            self._convolve(node)
        elif node.op_type == "Concat" and (padded := self._joined_to_zeros(node)):
            self._pad(node, padded)
        else:
            self.draft.keep(node)

    def _layer(self, node: onnx.NodeProto, found: Found) -> Node:
        return self.gaps.layer(layer_of(node), found, [self._exit(node.input[0], found.before)])

    def _convolve(self, node: onnx.NodeProto) -> None:
        """Spells a convolution in a way that onnx2tf takes, and that holds at every size."""
        x, weights, *bias = node.input
        shape, given = self._facts.shapes[x], attributes(node)
        given["kernel_shape"] = self._facts.shapes[weights][2:]
        is_strided = max(given.get("strides", [1])) > 1
        if given.get("auto_pad") == b"SAME_LOWER":
            given["pads"] = pads_of(given, shape[2:])
            del given["auto_pad"]
            if is_strided:
                self.gaps.pin(layer_of(node), CHANGING_PADDING)
        if self.gaps.is_open and len(shape) == 4 and is_strided and any(given.get("pads", ())):
            # onnx2tf writes SAME where that pads alike at this size. With a stride, it may not at others.
            top, left, bottom, right = given.pop("pads")
            padded = (*shape[:2], top + shape[2] + bottom, left + shape[3] + right)
            margins = Margins.between(shape[2:], (-top, -left), padded[2:], 0)
            x = self._entry(self._layer(node, Found(margins, shape, padded)).outputs[0])
        if len(shape) == 3 and given.get("group", 1) > 1:
            # It has groups only in 2D.
            x, weights = (
                self.draft.reshape(name, as_images(self._facts.shapes[name])) for name in (x, weights)
            )
            image = as_images(self._facts.shapes[node.output[0]])
            self.draft.define(
                node.output[0], self.draft.add("Conv", [x, weights, *bias], image, **_for_a_row(given))
            )
        else:
            self.draft.keep(helper.make_node("Conv", [x, weights, *bias], node.output, node.name, **given))

    def _joined_to_zeros(self, node: onnx.NodeProto) -> str | None:
        """The one input of a concatenation that is not a constant of zeros, if it is a computed image."""
        constants = self._facts.constants
        others = [name for name in node.input if name not in constants or constants[name].any()]
        is_image = len(others) == 1 < len(node.input) and len(self._facts.shapes.get(others[0], ())) == 4
        return others[0] if is_image and attributes(node)["axis"] % 4 == 1 else None

    def _pad(self, node: onnx.NodeProto, x: str) -> None:
        """In place of such a concatenation, whose constant onnx2tf can join along the wrong axis."""
        channels = [self._facts.shapes[name][1] for name in node.input]
        place = list(node.input).index(x)
        pads = self.draft.constant([0, sum(channels[:place]), 0, 0, 0, sum(channels[place + 1 :]), 0, 0])
        self.draft.keep(helper.make_node("Pad", [x, pads], node.output, node.name))

    def _shape(self, node: onnx.NodeProto, name: str) -> Shape:
        if name not in self._facts.shapes:
            raise ConversionError(f"the sizes of the layer {layer_of(node)!r} depend on the input's values")
        return self._facts.shapes[name]

    def _exit(self, name: str, shape: Shape) -> Tensor:
        dtype = in_float32(self._facts.dtypes[name])
        tensor = self.gaps.exit(shape, dtype)
        moved = self.draft.transpose(self.draft.reshape(name, shape), last_order(len(shape)))
        self.names[tensor] = self.draft.give(moved, dtype)
        return tensor

    def _entry(self, tensor: Tensor) -> str:
        self.names[tensor] = self.draft.take(tensor.shape, tensor.dtype)
        return self.draft.transpose(self.names[tensor], first_order(len(tensor.shape)))

    def _read_indices(self, pool: onnx.NodeProto) -> list[str]:
        return [name for name in pool.output[1:] if name in self._read and name not in self._facts.constants]

    def _needs_own_pool(self, pool: onnx.NodeProto) -> bool:
        """No builtin pools in 3D or with a dilation."""
        given = attributes(pool)
        has_builtin = len(given["kernel_shape"]) < 3 and max(given.get("dilations", [1])) == 1
        return bool(self._read_indices(pool)) or not has_builtin

    def _pool(self, node: onnx.NodeProto) -> None:
        wanted = self._read_indices(node)
        if node.output[0] not in self._read and not wanted:
            return
        shape = self._shape(node, node.input[0])
        x = self._exit(node.input[0], as_images(shape))
        window = window_for_any_size(node, shape[2:])
        if not window:
            self.gaps.pin(layer_of(node), CHANGING_PADDING)
        window = window if window and self.gaps.is_open else window_of(node, shape[2:])
        values, indices = self.gaps.pool(layer_of(node), x, window).outputs
        if values.shape[1:-1] != as_images(self._facts.shapes[node.output[0]])[2:]:
            raise ConversionError(f"onnxruntime gives the layer {layer_of(node)!r} a size that ONNX does not")
        self.pools.append(node)
        self.draft.define(node.output[0], self._entry(values))
        if not wanted:
            return
        plane, starts = self._entry(indices), _plane_starts(shape)
        if attributes(node).get("storage_order") and len(shape) > 3:
            by_columns = np.arange(math.prod(shape[2:])).reshape(shape[2:], order="F").ravel()
            plane = self.draft.add(
                "Gather", [self.draft.constant(by_columns), plane], self.draft.shapes[plane]
            )
            self.draft.define(wanted[0], self._shifted(plane, starts))
        else:
            self._define_indices(wanted[0], _Indices(indices, plane, starts))

    def _define_indices(self, name: str, indices: _Indices) -> None:
        """The draft drops this arithmetic again unless something other than an unpool reads it."""
        self._indices[name] = indices
        self.draft.define(name, self._shifted(indices.name, indices.offsets))

    def _shifted(self, name: str, offsets: Array) -> str:
        shape = self.draft.shapes[name]
        added = self.draft.constant(offsets.reshape(*shape[:2], *[1] * (len(shape) - 2)))
        return self.draft.add("Add", [name, added], shape) if offsets.any() else name

    def _followed(self, node: onnx.NodeProto) -> _Indices | None:
        """What a node gives, if it only reshapes indices or adds a number to each plane of them."""
        if self.draft.is_reshape(node) or (
            node.op_type == "Cast" and attributes(node)["to"] == onnx.TensorProto.INT64
        ):
            return self._indices.get(node.input[0])
        if node.op_type not in ("Add", "Sub"):
            return None
        name, other = (
            node.input[::-1] if node.op_type == "Add" and node.input[1] in self._indices else node.input
        )
        indices, constant = self._indices.get(name), self._facts.constants.get(other)
        if (
            indices is None
            or constant is None
            or self._facts.shapes[name] != self._facts.shapes[node.output[0]]
        ):
            return None
        planes = np.broadcast_to(constant, self._facts.shapes[name]).reshape(len(indices.offsets), -1)
        if (planes != planes[:, :1]).any():
            return None
        return replace(indices, offsets=indices.offsets + planes[:, 0] * (1 if node.op_type == "Add" else -1))

    def _overlap_of_scatter(self, node: onnx.NodeProto) -> str | None:
        """How a ScatterND into a flat tensor of zeros treats repeats. None for any other ScatterND."""
        zeros = self._facts.constants.get(node.input[0])
        if zeros is None or zeros.ndim != 1 or zeros.any() or node.output[0] not in self._facts.shapes:
            return None
        return {b"none": "last", b"add": "sum"}.get(attributes(node).get("reduction", b"none"))

    def _restored(self, flat: str) -> str:
        """A flat tensor in the shape that it is given next."""
        name = flat
        for node in self._graph.node:
            if len(self._facts.shapes[name]) == 1 and self.draft.is_reshape(node) and node.input[0] == name:
                name = node.output[0]
        return name

    def _unpool(self, node: onnx.NodeProto, values: str, index: str, restored: str, overlap: str) -> None:
        output = self._shape(node, restored)
        # A 1D unpool is exported as a 2D one of a single column.
        output = as_images(output[:3] if node.op_type == "ScatterND" and output[3:] == (1,) else output)
        known = self._indices.get(index)
        pooled = self.draft.shapes[known.name] if known else ()
        if (
            known
            and (len(pooled), pooled[:2]) == (len(output), output[:2])
            and np.array_equal(known.offsets, _plane_starts(output))
        ):
            inputs, size = (self._exit(values, pooled), known.tensor), output[2:]
        else:
            # These indices may point anywhere in the tensor, so all of it is one plane.
            row = (1, 1, 1, math.prod(self._shape(node, values)))
            inputs, size = (self._exit(values, row), self._exit(index, row)), (1, math.prod(output))
        gap = self.gaps.unpool(layer_of(node), *inputs, size, overlap)
        if size == output[2:] and output == self._facts.shapes[restored]:
            self._sized[gap] = node, restored
        self.draft.define(node.output[0], self._entry(gap.outputs[0]))


def _for_a_row(given: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a 1D convolution, for an image of one row."""
    lifted: dict[str, Any] = {
        key: [1, *given[key]] for key in ("kernel_shape", "strides", "dilations") if key in given
    }
    if "pads" in given:
        lifted["pads"] = [0, given["pads"][0], 0, given["pads"][1]]
    return given | lifted


def _plane_starts(shape: Shape) -> Array:
    return np.arange(math.prod(shape[:2])) * math.prod(shape[2:])
