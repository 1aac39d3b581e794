"""The convolutions and the plain pool of `ModelBuilder`. Tensors are NHWC."""

from typing import Any

import numpy as np

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import options as ops
from tflite_ops.graph.builder.base import BuilderBase, Ints, Value, check_rank, per_axis, result
from tflite_ops.graph.model import Quantization, Tensor
from tflite_ops.graph.schema import enum_code, table


class ConvolutionOps(BuilderBase):
    def conv2d(
        self,
        x: Tensor,
        weights: Value,
        bias: Value | None = None,
        *,
        stride: Ints = 1,
        dilation: Ints = 1,
        padding: str = "same",
        activation: str = "none",
        quantization: Quantization | None = None,
    ) -> Tensor:
        """Weights are [out, kh, kw, in]. `quantization` is the output's."""
        inputs = self._operands(x, weights, bias, out_axis=0)
        output, fields = _slide(x, inputs[1].shape[:3], stride, dilation, padding, activation)
        output.quantization = quantization or x.quantization
        return self.builtin("CONV_2D", inputs, [output], table("Conv2DOptions", **fields))[0]

    def depthwise(
        self,
        x: Tensor,
        weights: Value,
        bias: Value | None = None,
        *,
        stride: Ints = 1,
        dilation: Ints = 1,
        padding: str = "same",
        activation: str = "none",
        quantization: Quantization | None = None,
    ) -> Tensor:
        """Weights are [1, kh, kw, in * multiplier]."""
        inputs = self._operands(x, weights, bias, out_axis=3)
        _, height, width, channels = inputs[1].shape
        output, fields = _slide(x, (channels, height, width), stride, dilation, padding, activation)
        output.quantization = quantization or x.quantization
        options = table("DepthwiseConv2DOptions", depthMultiplier=channels // x.shape[3], **fields)
        version = 1 if per_axis("dilation", dilation) == (1, 1) else 2
        return self.builtin("DEPTHWISE_CONV_2D", inputs, [output], options, version)[0]

    def max_pool(
        self,
        x: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: str = "same",
        activation: str = "none",
    ) -> Tensor:
        """The builtin pool, which has no indices."""
        check_rank("the input", x, 4)
        height, width = per_axis("kernel", kernel)
        output, fields = _slide(x, (x.shape[3], height, width), stride or kernel, 1, padding, activation)
        del fields["dilationHFactor"], fields["dilationWFactor"]
        options = table("Pool2DOptions", filterHeight=height, filterWidth=width, **fields)
        return self.builtin("MAX_POOL_2D", [x], [output], options)[0]

    def transpose_conv(
        self,
        x: Tensor,
        weights: Value,
        bias: Value | None = None,
        *,
        stride: Ints = 2,
        padding: str = "same",
        activation: str = "none",
        output_size: Ints | None = None,
    ) -> Tensor:
        """The builtin TRANSPOSE_CONV. Weights are [out, kh, kw, in]."""
        x, kernel, offsets = self._operands(x, weights, bias, out_axis=0)
        stride = per_axis("stride", stride)
        output = _spread(x, kernel, stride, padding, output_size)
        shape = self.constant(output.shape, "int32")
        if x.shape_signature:
            # The output's shape is an input of this op, and is linear in the shape of x.
            slope = np.array([1, *stride, 0])
            shape = self._shape(x)
            for op, operand in (("MUL", slope), ("ADD", output.shape - slope * x.shape)):
                inputs = [shape, self.constant(operand, "int32")]
                [shape] = self.builtin(op, inputs, [result(shape)], table(f"{op.title()}Options"))
        options = table("TransposeConvOptions", **_window_fields(stride, padding, activation))
        version = 3 if activation == "none" else 4
        return self.builtin("TRANSPOSE_CONV", [shape, kernel, x, offsets], [output], options, version)[0]

    def transpose_conv_bias(
        self,
        x: Tensor,
        weights: Value,
        bias: Value | None = None,
        *,
        stride: Ints = 2,
        padding: str = "same",
        output_size: Ints | None = None,
    ) -> Tensor:
        """MediaPipe's Convolution2DTransposeBias. Weights are [out, kh, kw, in]."""
        inputs = self._operands(x, weights, bias, out_axis=0)
        params = ops.TransposeConvParams(per_axis("stride", stride), padding)
        output = _spread(x, inputs[1], params.stride, padding, output_size)
        return self.custom(ops.TRANSPOSE_CONV_BIAS, inputs, [output], params.encode())[0]

    def _operands(self, x: Tensor, weights: Value, bias: Value | None, out_axis: int) -> list[Tensor]:
        kernel = self._tensor(weights, x.dtype)
        check_rank("the input", x, 4)
        check_rank("the kernel", kernel, 4)
        if kernel.shape[3] % x.shape[3] if out_axis else kernel.shape[3] != x.shape[3]:
            raise ArgumentError(f"weights of shape {kernel.shape} do not fit {x.shape[3]} input channels")
        channels = kernel.shape[out_axis]
        offsets = self._tensor(
            np.zeros(channels) if bias is None else bias, "int32" if x.quantization else x.dtype
        )
        if offsets.shape != (channels,):
            raise ArgumentError(f"a bias of shape {offsets.shape} does not fit {channels} output channels")
        if x.quantization and kernel.quantization and offsets is not bias:
            scales = tuple(x.quantization.scale[0] * scale for scale in kernel.quantization.scale)
            offsets.quantization = Quantization(scales, (0,) * len(scales))
        return [x, kernel, offsets]


def _window_fields(stride: tuple[int, ...], padding: str, activation: str) -> dict[str, Any]:
    return {
        "strideH": stride[0],
        "strideW": stride[1],
        "padding": enum_code("Padding", padding.upper()),
        "fusedActivationFunction": enum_code("ActivationFunctionType", activation.upper()),
    }


def _slide(
    x: Tensor, filters: tuple[int, ...], stride: Ints, dilation: Ints, padding: str, activation: str
) -> tuple[Tensor, dict[str, Any]]:
    """The output and the options of a window op, whose `filters` are (channels, kh, kw)."""
    stride, dilation = per_axis("stride", stride), per_axis("dilation", dilation)
    sizes = ops.MaxPoolOptions(filters[1:], stride, dilation, padding).pooled_size(x.shape[1:3])
    fields = _window_fields(stride, padding, activation)
    fields["dilationHFactor"], fields["dilationWFactor"] = dilation
    return result(x, (x.shape[0], *sizes, filters[0])), fields


def _spread(x: Tensor, kernel: Tensor, stride: tuple[int, ...], padding: str, size: Ints | None) -> Tensor:
    sizes = None if size is None else per_axis("output_size", size)
    sizing = ops.MaxUnpoolOptions(kernel.shape[1:3], stride, padding=padding, output_size=sizes)
    return result(x, (x.shape[0], *sizing.unpooled_size(x.shape[1:3]), kernel.shape[0]))
