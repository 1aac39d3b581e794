"""Builds the ONNX graph that onnx2tf is given: in fixed sizes and float32, with constants folded."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from tflite_ops.convert.base.layout import Shape
from tflite_ops.convert.frontends.onnx.source import Facts, layer_of, reads

# An op that onnx2tf does not know, before each output. Where a transpose writes an output and its input has
# other readers, onnx2tf loses that input, or feeds them another tensor of its shape.
FENCE = "TfliteOpsFence"
_RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}


def in_float32(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.kind == "f" else dtype


class Draft:
    def __init__(self, facts: Facts) -> None:
        self.shapes = dict(facts.shapes)
        self.constants = dict(facts.constants)
        self._dtypes = facts.dtypes
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._reshaped_from: dict[str, str] = {}
        self._names = (f"tflite_ops_{number}" for number in itertools.count())

    def is_reshape(self, node: onnx.NodeProto) -> bool:
        """Whether a node gives its first input's elements in their order."""
        if not node.input or not {node.input[0], node.output[0]} <= self.shapes.keys():
            return False
        before, after = self.shapes[node.input[0]], self.shapes[node.output[0]]
        # An export that was not optimized has these where they do nothing.
        is_idle = node.op_type in ("Concat", "Expand") or (node.op_type == "Transpose" and len(before) == 1)
        return node.op_type in _RESHAPES or (is_idle and before == after)

    def keep(self, node: onnx.NodeProto) -> None:
        """Adds a node of the source."""
        if self.is_reshape(node):
            self.define(node.output[0], node.input[0])
            return
        self._nodes.append(onnx.NodeProto())
        self._nodes[-1].CopyFrom(node)
        self._nodes[-1].name = layer_of(node)
        if node.op_type == "MaxPool":
            # Nothing reads the indices of a pool that is kept.
            del self._nodes[-1].output[1:]
        for attribute in self._nodes[-1].attribute:
            if attribute.name == "to" and attribute.i in (onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE):
                attribute.i = onnx.TensorProto.FLOAT

    def add(self, op: str, inputs: Sequence[str], shape: Shape | None, **attributes: Any) -> str:
        name = next(self._names)
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        if shape is not None:
            self.shapes[name] = shape
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        name = next(self._names)
        self.constants[name] = np.asarray(value, dtype)
        self.shapes[name] = self.constants[name].shape
        return name

    def reshape(self, name: str, shape: Shape) -> str:
        """Skips earlier reshapes, so that a tensor that was flattened and restored is the tensor itself."""
        origin = self._reshaped_from.get(name, name)
        if self.shapes[origin] == shape:
            return origin
        if origin in self.constants:
            return self.constant(self.constants[origin].reshape(shape), self.constants[origin].dtype)
        reshaped = self.add("Reshape", [origin, self.constant(shape)], shape)
        self._reshaped_from[reshaped] = origin
        return reshaped

    def define(self, name: str, source: str) -> None:
        """Gives a tensor of the source the elements of `source`."""
        reshaped = self.reshape(source, self.shapes[name]) if name in self.shapes else source
        self._nodes.append(helper.make_node("Identity", [reshaped], [name], next(self._names)))
        self._reshaped_from[name] = self._reshaped_from.get(source, source)

    def transpose(self, name: str, order: Shape) -> str:
        if list(order) == sorted(order):
            return name
        shape = tuple(self.shapes[name][axis] for axis in order) if name in self.shapes else None
        return self.add("Transpose", [name], shape, perm=order)

    def take(self, shape: Shape, dtype: np.dtype[Any]) -> str:
        """Adds an input."""
        name = next(self._names)
        self.shapes[name] = shape
        self.inputs.append(self._described(name, dtype))
        return name

    def give(self, name: str, dtype: np.dtype[Any]) -> str:
        """Adds an output."""
        output = self.add(FENCE, [name], self.shapes.get(name))
        self.outputs.append(self._described(output, dtype))
        return output

    def _described(self, name: str, dtype: np.dtype[Any]) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(in_float32(dtype))
        return helper.make_tensor_value_info(name, element, self.shapes.get(name))

    def model(self, source: onnx.ModelProto) -> onnx.ModelProto:
        """The nodes that the outputs need."""
        needed = {output.name for output in self.outputs}
        nodes = []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(reads(node))
        weights = [
            numpy_helper.from_array(value.astype(in_float32(value.dtype)), name)
            for name, value in self.constants.items()
            if name in needed
        ]
        # Where its own inference gives up, onnx2tf writes code for any size.
        sized = [
            name for node in nodes for name in node.output if name in self.shapes and name in self._dtypes
        ]
        known = [self._described(name, self._dtypes[name]) for name in sized]
        inputs = [value for value in self.inputs if value.name in needed]
        graph = helper.make_graph(nodes[::-1], "main", inputs, self.outputs, weights, value_info=known)
        # Before version 4, weights had to be listed as inputs.
        return helper.make_model(
            graph, opset_imports=source.opset_import, ir_version=max(source.ir_version, 4)
        )
