"""`ModelBuilder`, and its elementwise and slicing ops."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import slicing
from tflite_ops.graph.builder.base import Ints, Value, resizable_axes, result
from tflite_ops.graph.builder.convolutions import ConvolutionOps
from tflite_ops.graph.builder.unpooling import UnpoolingOps
from tflite_ops.graph.model import Quantization, Tensor
from tflite_ops.graph.schema import enum_code, table, type_code


class ModelBuilder(UnpoolingOps, ConvolutionOps):
    """Each method adds an op and returns its output. Arrays given in place of tensors become constants.

    >>> builder = ModelBuilder()
    >>> x = builder.input((1, None, None, 3))
    >>> values, indices = builder.max_pool_with_argmax(x, 2, padding="same")
    >>> model = builder.build(builder.max_unpool(values, indices, 2, padding="same", like=x))
    """

    def relu(self, x: Tensor) -> Tensor:
        return self.builtin("RELU", [x], [result(x)])[0]

    def prelu(self, x: Tensor, alpha: Value) -> Tensor:
        return self.builtin("PRELU", [x, self._tensor(alpha, x.dtype)], [result(x)])[0]

    def add(self, a: Tensor, b: Value, activation: str = "none") -> Tensor:
        return self._broadcast("ADD", a, b, activation)

    def mul(self, a: Tensor, b: Value, activation: str = "none") -> Tensor:
        return self._broadcast("MUL", a, b, activation)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        output = result(x, dtype=dtype)
        options = table("CastOptions", inDataType=type_code(x.dtype), outDataType=type_code(output.dtype))
        return self.builtin("CAST", [x], [output], options)[0]

    def quantize(self, x: Tensor, quantization: Quantization, dtype: DTypeLike = "int8") -> Tensor:
        output = result(x, dtype=dtype)
        output.quantization = quantization
        return self.builtin("QUANTIZE", [x], [output])[0]

    def dequantize(self, x: Tensor) -> Tensor:
        """Turns a quantized or float16 tensor into float32."""
        version = 3 if x.dtype == np.float16 else 2
        return self.builtin("DEQUANTIZE", [x], [result(x, dtype="float32")], version=version)[0]

    def pad(self, x: Tensor, paddings: Sequence[Sequence[int]]) -> Tensor:
        """Pads with zeros. `paddings` has a (before, after) pair for each axis."""
        amounts = np.array(paddings, np.int32)
        if amounts.shape != (len(x.shape), 2) or amounts.min() < 0:
            raise ArgumentError(
                f"paddings are {paddings}; each of {len(x.shape)} axes needs two numbers from 0 up"
            )
        return self.builtin("PAD", [x, self.constant(amounts)], [result(x, amounts.sum(1) + x.shape)])[0]

    def concat(self, tensors: Sequence[Tensor], axis: int = -1) -> Tensor:
        first = tensors[0]
        axis = slicing.positive_axis(axis, len(first.shape))
        if (
            len({(tensor.shape[:axis], tensor.shape[axis + 1 :], len(tensor.shape)) for tensor in tensors})
            > 1
        ):
            raise ArgumentError(
                f"cannot join the shapes {[tensor.shape for tensor in tensors]} along axis {axis}"
            )
        shape = list(first.shape)
        shape[axis] = sum(tensor.shape[axis] for tensor in tensors)
        output = result(first, shape, np.any([resizable_axes(tensor) for tensor in tensors], axis=0).tolist())
        return self.builtin("CONCATENATION", tensors, [output], table("ConcatenationOptions", axis=axis))[0]

    def slice(
        self,
        x: Tensor,
        begin: Sequence[int],
        *,
        size: Sequence[int] | None = None,
        end: Sequence[int] | None = None,
    ) -> Tensor:
        """OpenCV's Slice, on the leading axes. Size -1 takes the rest; a negative end is length + end + 1."""
        ranges = slicing.slice_ranges(x.shape, begin, size, end)
        shape = [len(range(length)[part]) for length, part in zip(x.shape, ranges, strict=True)]
        stops = self.constant([min(part.stop or 0, 2**31 - 1) for part in ranges], "int32")
        whole = [part.stop is None for part in ranges]
        return self._strided_slice(x, [part.start for part in ranges], stops, whole, result(x, shape))

    def split(
        self, x: Tensor, axis: int = -1, *, points: Sequence[int] | None = None, parts: int | None = None
    ) -> list[Tensor]:
        """OpenCV's Slice along one axis: cuts at `points`, or into equal `parts`."""
        axis = slicing.positive_axis(axis, len(x.shape))
        if points is not None and parts is None:
            ranges = slicing.cut_ranges(x.shape[axis], points)
            return [self.slice(x, [0] * axis + [start], size=[-1] * axis + [size]) for start, size in ranges]
        if parts is None or points is not None:
            raise ArgumentError("split takes exactly one of points and parts")
        if parts < 1 or x.shape[axis] % parts:
            raise ArgumentError(f"axis {axis}, of length {x.shape[axis]}, does not divide into {parts} parts")
        shape = list(x.shape)
        shape[axis] //= parts
        outputs = [result(x, shape) for _ in range(parts)]
        return self.builtin(
            "SPLIT", [self.constant(axis, "int32"), x], outputs, table("SplitOptions", numSplits=parts)
        )

    def crop(self, x: Tensor, like: Tensor, *, axis: int | None = None, offset: Ints = 0) -> Tensor:
        """OpenCV's Crop: the axes from `axis` on, by default the spatial ones, take the sizes of `like`."""
        offsets = slicing.crop_offsets(x.shape, like.shape, axis, offset)
        axes = range(len(x.shape))
        cropped = np.array([n in offsets for n in axes])
        shape = np.where(cropped, like.shape, x.shape).tolist()
        resizable = np.where(cropped, resizable_axes(like), resizable_axes(x)).tolist()
        # Runtimes evaluate these ops while they allocate, so no tensor becomes dynamic.
        choices = self.concat([self._shape(x), self._shape(like)])
        picks = self.constant(cropped * len(axes) + axes, "int32")
        [sizes] = self.builtin("GATHER", [choices, picks], [result(picks)], table("GatherOptions"))
        if any(offsets.values()):
            x = self.slice(x, [offsets.get(n, 0) for n in axes], size=[-1] * len(axes))
        x = self._strided_slice(x, [0] * len(axes), sizes, [False] * len(axes), result(x, shape, resizable))
        # A slice clips a window that passes the edge. The reshape turns that into an error.
        return self.builtin("RESHAPE", [x, sizes], [result(x)])[0]

    def _strided_slice(
        self, x: Tensor, begin: Sequence[int], end: Tensor, to_the_end: Sequence[bool], output: Tensor
    ) -> Tensor:
        # Not SLICE: after a resize its output either keeps the declared shape or is a dynamic tensor.
        options = table(
            "StridedSliceOptions", endMask=sum(rest << axis for axis, rest in enumerate(to_the_end))
        )
        inputs = [x, self.constant(begin, "int32"), end, self.constant([1] * len(begin), "int32")]
        return self.builtin("STRIDED_SLICE", inputs, [output], options)[0]

    def _broadcast(self, op: str, a: Tensor, other: Value, activation: str) -> Tensor:
        b = self._tensor(other, a.dtype)
        try:
            shape = np.broadcast_shapes(a.shape, b.shape)
        except ValueError:
            raise ArgumentError(f"{op} cannot broadcast the shapes {a.shape} and {b.shape}") from None
        free = [[False] * (len(shape) - len(tensor.shape)) + resizable_axes(tensor) for tensor in (a, b)]
        fused = enum_code("ActivationFunctionType", activation.upper())
        options = table(f"{op.title()}Options", fusedActivationFunction=fused)
        return self.builtin(op, [a, b], [result(a, shape, np.any(free, axis=0).tolist())], options)[0]
