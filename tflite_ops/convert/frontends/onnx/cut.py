"""Cuts the pools and unpools out of an ONNX graph.

ONNX counts an index over the whole tensor, and torch.onnx.export subtracts each plane's start after the pool
and adds it again before a ScatterND. So each index tensor is followed as a pool's `plane` indices plus one
number for each plane. Where those numbers are the starts of the output's planes, the scatter is an unpool.
"""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import onnx

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.layout import Shape, first_order, last_order
from tflite_ops.convert.frontends.gaps import Gaps, as_images, pool_options
from tflite_ops.convert.frontends.onnx.draft import Draft, in_float32
from tflite_ops.convert.frontends.onnx.source import Facts, attributes, layer_of, reads, real_inputs
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Tensor
from tflite_ops.graph.options import MaxPoolOptions


@dataclass(frozen=True)
class _Indices:
    tensor: Tensor
    """The pool's `plane` indices."""
    name: str
    """The same in the draft, channels-first."""
    offsets: Array
    """What has been added to each plane."""


class Cut:
    def __init__(self, graph: onnx.GraphProto, facts: Facts) -> None:
        self.gaps, self.draft = Gaps(), Draft(facts)
        self.names: dict[Tensor, str] = {}
        """What the draft calls each of the gaps' entries and exits."""
        self.pools: list[onnx.NodeProto] = []
        self._graph, self._facts = graph, facts
        self._indices: dict[str, _Indices] = {}
        self._read = {name for node in graph.node for name in reads(node)} | {
            end.name for end in graph.output
        }
        self.inputs = {end.name: self._input(end.name) for end in real_inputs(graph)}
        for node in graph.node:
            if not all(name in facts.constants for name in node.output if name):
                self._visit(node)
        self.outputs = {end.name: self._output(end.name) for end in graph.output}

    def _input(self, name: str) -> str:
        shape = self._facts.shapes[name]
        taken = self.draft.take(
            tuple(shape[axis] for axis in last_order(len(shape))), self._facts.dtypes[name]
        )
        self.draft.define(name, self.draft.transpose(taken, first_order(len(shape))))
        return taken

    def _output(self, name: str) -> str:
        if name not in self._facts.dtypes:
            raise ConversionError(f"the output {name!r} is not a tensor")
        moved = self.draft.transpose(name, last_order(self._facts.ranks[name]))
        return self.draft.give(moved, self._facts.dtypes[name])

    def _visit(self, node: onnx.NodeProto) -> None:
        if node.op_type == "MaxPool":
            self._pool(node)
        elif node.op_type == "MaxUnpool":
            self._unpool(node, node.input[0], node.input[1], self._shape(node, node.output[0]), "last")
        elif node.op_type == "ScatterND" and (overlap := self._overlap_of_scatter(node)):
            self._unpool(node, node.input[2], node.input[1], self._restored_shape(node.output[0]), overlap)
        elif indices := self._followed(node):
            self._define_indices(node.output[0], indices)
        else:
            self.draft.keep(node)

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

    def _pool(self, node: onnx.NodeProto) -> None:
        wanted = [
            name for name in node.output[1:] if name in self._read and name not in self._facts.constants
        ]
        # No builtin pools in 3D.
        if not wanted and len(attributes(node)["kernel_shape"]) < 3:
            plain = copy.copy(node)
            del plain.output[1:]
            self.draft.keep(plain)
            return
        if node.output[0] not in self._read and not wanted:
            return
        shape = self._shape(node, node.input[0])
        x = self._exit(node.input[0], as_images(shape))
        values, indices = self.gaps.pool(layer_of(node), x, _pool_options(node, shape[2:])).outputs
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

    def _restored_shape(self, flat: str) -> Shape:
        """The shape that a flat tensor is given next."""
        name = flat
        for node in self._graph.node:
            if len(self._facts.shapes[name]) == 1 and self.draft.is_reshape(node) and node.input[0] == name:
                name = node.output[0]
        shape = self._facts.shapes[name]
        # A 1D unpool is exported as a 2D one of a single column.
        return shape[:3] if shape[3:] == (1,) else shape

    def _unpool(self, node: onnx.NodeProto, values: str, index: str, output: Shape, overlap: str) -> None:
        output = as_images(output)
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
        [y] = self.gaps.unpool(layer_of(node), *inputs, size, overlap).outputs
        self.draft.define(node.output[0], self._entry(y))


def _plane_starts(shape: Shape) -> Array:
    return np.arange(math.prod(shape[:2])) * math.prod(shape[2:])


def _pool_options(node: onnx.NodeProto, sizes: Shape) -> MaxPoolOptions:
    given, rank = attributes(node), len(sizes)
    if rank > 3:
        raise ConversionError(f"the layer {layer_of(node)!r} pools {rank} axes; at most 3 can be converted")
    kernel, pads = given["kernel_shape"], given.get("pads", [0] * 2 * rank)
    stride, dilation = (given.get(key, [1] * rank) for key in ("strides", "dilations"))
    auto_pad = given.get("auto_pad", b"NOTSET")
    if auto_pad.startswith(b"SAME"):
        totals = [
            max(0, (-(-i // s) - 1) * s + d * (k - 1) + 1 - i)
            for i, k, s, d in zip(sizes, kernel, stride, dilation, strict=True)
        ]
        smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = smaller + larger if auto_pad == b"SAME_UPPER" else larger + smaller
    return pool_options(kernel, stride, dilation, pads[:rank], pads[rank:], bool(given.get("ceil_mode")))
