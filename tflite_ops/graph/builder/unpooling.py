"""The pools with indices and the unpools of `ModelBuilder`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import options as ops
from tflite_ops.graph.builder.base import BuilderBase, Ints, check_rank, per_axis, resizable_axes, result
from tflite_ops.graph.model import Tensor
from tflite_ops.graph.origins import standard_index

Padding = str | int | Sequence[int | Sequence[int]]


class UnpoolingOps(BuilderBase):
    def max_pooling_with_argmax_2d(
        self,
        x: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: str = "same",
        activation: str = "none",
    ) -> list[Tensor]:
        """MediaPipe's MaxPoolingWithArgmax2D: values, and float32 window indices."""
        params = ops.PoolParams(*_kernel_and_stride(kernel, stride), padding, activation)
        outputs = _pool_outputs(
            x, ops.MaxPoolOptions(params.kernel, params.stride, padding=padding), "float32"
        )
        return self.custom(ops.MEDIAPIPE_POOL, [x], outputs, params.encode())

    def tf_max_pool_with_argmax(
        self,
        x: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: str = "same",
        *,
        include_batch_in_index: bool = False,
        index_type: DTypeLike = "int64",
    ) -> list[Tensor]:
        """TensorFlow's MaxPoolWithArgmax: values, and flat indices."""
        sizes = _kernel_and_stride(kernel, stride)
        options = ops.ArgmaxOptions(*sizes, padding, include_batch_in_index, np.dtype(index_type).name)
        outputs = _pool_outputs(x, ops.MaxPoolOptions(*sizes, padding=padding), index_type)
        return self.custom(ops.TENSORFLOW_POOL, [x], outputs, options.encode())

    def max_unpooling_2d(
        self,
        values: Tensor,
        indices: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: str = "valid",
    ) -> Tensor:
        """The standard MaxUnpooling2D, in the form that the indices' type and origin select."""
        params = ops.PoolParams(*_kernel_and_stride(kernel, stride), padding)
        is_flat = standard_index(self.graph, indices) != "window"
        sizing = ops.MaxUnpoolOptions(params.kernel, params.stride if is_flat else (), padding=padding)
        output = _unpool_output(values, indices, sizing, None)
        return self.custom(ops.STANDARD_UNPOOL, [values, indices], [output], params.encode())[0]

    def max_pool_with_argmax(
        self,
        x: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: Padding = 0,
        *,
        dilation: Ints = 1,
        index_type: DTypeLike = "int32",
        **fields: Any,
    ) -> list[Tensor]:
        """TfliteOpsMaxPool. `fields` may be layout, index, activation and ceil_mode."""
        options = ops.MaxPoolOptions(**_window(x, kernel, stride, padding, dilation), **fields)
        return self.custom(ops.OWN_POOL, [x], _pool_outputs(x, options, index_type), options.encode())

    def max_unpool(
        self,
        values: Tensor,
        indices: Tensor,
        kernel: Ints = 2,
        stride: Ints | None = None,
        padding: Padding = 0,
        *,
        dilation: Ints = 1,
        like: Tensor | None = None,
        **fields: Any,
    ) -> Tensor:
        """TfliteOpsMaxUnpool. `fields` may be layout, index, activation, overlap and output_size."""
        options = ops.MaxUnpoolOptions(**_window(values, kernel, stride, padding, dilation), **fields)
        if like and options.output_size:
            raise ArgumentError("give like or output_size, not both")
        inputs = [values, indices, like] if like else [values, indices]
        output = _unpool_output(values, indices, options, like)
        return self.custom(ops.OWN_UNPOOL, inputs, [output], options.encode())[0]


def _kernel_and_stride(
    kernel: Ints, stride: Ints | None, rank: int = 2
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return per_axis("kernel", kernel, rank), per_axis("stride", kernel if stride is None else stride, rank)


def _window(x: Tensor, kernel: Ints, stride: Ints | None, padding: Padding, dilation: Ints) -> dict[str, Any]:
    check_rank("the input", x, 3, 4, 5)
    rank = len(x.shape) - 2
    kernel, stride = _kernel_and_stride(kernel, stride, rank)
    window = {"kernel": kernel, "stride": stride, "dilation": per_axis("dilation", dilation, rank)}
    if isinstance(padding, str):
        return window | {"padding": padding}
    axes = padding if isinstance(padding, Sequence) else [padding] * rank
    before, after = zip(*(pad if isinstance(pad, Sequence) else (pad, pad) for pad in axes), strict=True)
    return window | {
        "padding": "explicit" if any(before + after) else "valid",
        "pad_before": before,
        "pad_after": after,
    }


def _pool_outputs(x: Tensor, options: ops.MaxPoolOptions, index_type: DTypeLike) -> list[Tensor]:
    check_rank("the input", x, len(options.kernel) + 2)
    shape = list(x.shape)
    shape[options.spatial_axes] = options.pooled_size(x.shape[options.spatial_axes])
    return [result(x, shape), result(x, shape, dtype=index_type)]


def _unpool_output(
    values: Tensor, indices: Tensor, options: ops.MaxUnpoolOptions, like: Tensor | None
) -> Tensor:
    check_rank("the input", values, len(options.kernel) + 2)
    if values.shape != indices.shape:
        raise ArgumentError(f"the values have shape {values.shape} and the indices {indices.shape}")
    spatial = options.spatial_axes
    shape, resizable = list(values.shape), resizable_axes(values)
    if like:
        check_rank("like", like, len(shape))
        shape[spatial], resizable[spatial] = like.shape[spatial], resizable_axes(like)[spatial]
    else:
        shape[spatial] = options.unpooled_size(values.shape[spatial])
    if options.output_size:
        resizable[spatial] = [False] * len(options.kernel)
    return result(values, shape, resizable)
