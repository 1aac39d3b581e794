"""Pool and unpool on arrays with 1, 2 or 3 spatial axes.

NumPy arrays run on the interpreter's kernels. PyTorch and CuPy arrays on a CUDA device stay there, and give
arrays of their own kind.
"""

from collections.abc import Sequence
from ctypes import c_void_p
from typing import Any, TypeGuard

import numpy as np
from numpy import empty, ndarray
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tflite_ops import native
from tflite_ops.arrays import cuda, dlpack
from tflite_ops.arrays.plans import Plan, pool_plan, unpool_plan
from tflite_ops.errors import ArgumentError, ArgumentTypeError

Sizes = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]
# Any stands for the arrays of PyTorch and CuPy, which need not be installed.
Array = NDArray[Any] | Any

_CACHE_LINE = 64
# Stores that straddle cache lines cost a smaller output less than aligning it does.
_LEAST_ALIGNED_ELEMENTS = 1 << 16
# An output this large is mapped anew in each call. NumPy asks for huge pages, but gets only whole ones, and
# the ends would take hundreds of faults.
_LEAST_HUGE_BYTES = 32 << 20
_HUGE_PAGE = 2 << 20

# The address of an array's data is the field that NumPy's ABI puts first. `array.ctypes` is much slower.
_DATA = object.__basicsize__
_pointer = c_void_p.from_address


def _on_cuda(array: object) -> bool:
    return not isinstance(array, ndarray) and dlpack.cuda_device(array) is not None


def _is_plain(array: object) -> TypeGuard[NDArray[Any]]:
    if type(array) is not ndarray:
        return False
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype.isnative


def _plain(value: ArrayLike) -> NDArray[Any]:
    array = np.asarray(value)
    return array if _is_plain(array) else array.astype(array.dtype.newbyteorder("="), order="C")


def _aligned(plan: Plan, dtype: np.dtype[Any]) -> NDArray[Any]:
    size = plan.size * dtype.itemsize
    unit = _CACHE_LINE if size < _LEAST_HUGE_BYTES else _HUGE_PAGE
    memory = empty((size + 2 * unit) // dtype.itemsize, dtype)
    return ndarray(plan.shape, dtype, memory, -(_pointer(id(memory) + _DATA).value or 0) % unit)


def max_pool_with_argmax(
    x: ArrayLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    layout: str = "channels_last",
    index: str = "window",
    index_dtype: DTypeLike | None = None,
) -> tuple[Array, Array]:
    """Returns each window's maximum and where it was.

    The first maximum in row-major order wins a tie, NaN never beats a number, and padding never wins.

    Args:
        x: A batch axis, a channel axis and 1 to 3 spatial axes.
        kernel_size: An integer, or one per spatial axis, as are `stride` (by default the kernel's size) and
            `dilation`.
        padding: An integer, an integer or a `(before, after)` pair per spatial axis, "same" or "valid".
        ceil_mode: Whether to keep a last window that runs past the padded input.
        layout: "channels_last" or "channels_first".
        index: What an index counts through: its "window", the spatial "plane", one "image" of the batch, or
            the whole "tensor".
        index_dtype: int32, int64, float32 or, for "window", uint8. By default int32, or int64 if it must be.
    """
    options = bool(ceil_mode), kernel_size, stride, padding, dilation, layout, index
    if not _is_plain(x):
        if _on_cuda(x):
            return cuda.pool(x, index_dtype, options)
        x = _plain(x)
    plan = pool_plan(x.shape, x.dtype, index_dtype, options)
    values, indices = empty(plan.shape, x.dtype), empty(plan.shape, plan.index_dtype)
    if status := plan.run(
        plan.handle, _pointer(id(x) + _DATA), _pointer(id(values) + _DATA), _pointer(id(indices) + _DATA)
    ):
        native.fail(status)
    return values, indices


def max_unpool(
    values: ArrayLike,
    indices: ArrayLike,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    dilation: Sizes = 1,
    output_size: Sizes | None = None,
    layout: str = "channels_last",
    index: str = "window",
    overlap: str = "last",
    out: Array | None = None,
) -> Array:
    """Puts each value where its index says, and zero everywhere else.

    Args:
        output_size: The spatial sizes of the result. Give those of the pool's input to restore odd sizes.
        overlap: Whether the "last" of the values that name one cell stays, or their "sum".
        out: Where to put the result. If an index is bad, its contents are unspecified afterwards.

    The other arguments are those of `max_pool_with_argmax`.
    """
    options = output_size, overlap, kernel_size, stride, padding, dilation, layout, index
    if not (_is_plain(values) and _is_plain(indices)):
        if _on_cuda(values) or _on_cuda(indices):
            return cuda.unpool(values, indices, out, options)
        values, indices = _plain(values), _plain(indices)
    plan = unpool_plan(values.shape, values.dtype, indices.shape, indices.dtype, options)
    if out is not None and _can_write_into(out, plan, values, indices):
        result = out
    elif plan.size < _LEAST_ALIGNED_ELEMENTS:
        result = empty(plan.shape, values.dtype)
    else:
        result = _aligned(plan, values.dtype)
    if status := plan.run(
        plan.handle, _pointer(id(values) + _DATA), _pointer(id(indices) + _DATA), _pointer(id(result) + _DATA)
    ):
        native.fail(status)
    if out is None or out is result:
        return result
    out[...] = result
    return out


def _can_write_into(out: object, plan: Plan, values: NDArray[Any], indices: NDArray[Any]) -> bool:
    """Whether the kernel can write straight into `out`. Raises if that cannot take the result at all."""
    if not isinstance(out, ndarray) or out.dtype != values.dtype:
        found = getattr(out, "dtype", type(out).__name__)
        raise ArgumentTypeError(f"max_unpool: out is {found}, but must be a NumPy array of {values.dtype}")
    plan.check_out_shape(out.shape)
    if not out.flags.writeable:
        raise ArgumentError("max_unpool: out is read-only, but must be writable")
    return (
        _is_plain(np.asarray(out))
        and not np.may_share_memory(out, values)
        and not np.may_share_memory(out, indices)
    )
