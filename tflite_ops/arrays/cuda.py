"""The array functions for PyTorch and CuPy arrays on a CUDA device.

DLPack tells where an array lies, but neither the caller's stream nor how to allocate in it. Those come from
the array's own framework, so results and copies are ordered and freed like the caller's other arrays.
"""

import sys
from typing import Any

from tflite_ops import native
from tflite_ops.arrays import dlpack
from tflite_ops.arrays.plans import Plan, pool_plan, unpool_plan
from tflite_ops.errors import ArgumentTypeError


class _Torch:
    name = "PyTorch"

    def __init__(self, torch: Any) -> None:
        self.torch, self.array_type = torch, torch.Tensor

    def device(self, number: int) -> Any:
        return self.torch.cuda.device(number)

    def stream(self) -> Any:
        return self.torch.cuda.current_stream().cuda_stream

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = like.new_empty(shape, dtype=getattr(self.torch, dtype))
        return array, array.data_ptr()

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=self.torch.contiguous_format)

    def numpy_type(self, dtype: object) -> object:
        return str(dtype).removeprefix("torch.") if isinstance(dtype, self.torch.dtype) else dtype


class _CuPy:
    name = "CuPy"

    def __init__(self, cupy: Any) -> None:
        self.cupy, self.array_type = cupy, cupy.ndarray

    def device(self, number: int) -> Any:
        return self.cupy.cuda.Device(number)

    def stream(self) -> Any:
        return self.cupy.cuda.get_current_stream().ptr

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = self.cupy.empty(shape, dtype)
        return array, array.data.ptr

    def copy(self, array: Any) -> Any:
        return array.copy(order="C")

    def numpy_type(self, dtype: object) -> object:
        return dtype


def _home(**arrays: object) -> tuple[_Torch | _CuPy, int]:
    """The framework and the device that these arrays must share. At least one is on a CUDA device."""
    devices = {name: dlpack.cuda_device(array) for name, array in arrays.items()}
    first, device = next((name, number) for name, number in devices.items() if number is not None)
    framework = _framework_of(first, arrays[first])
    for name, array in arrays.items():
        if devices[name] != device or not isinstance(array, framework.array_type):
            place = "the host" if devices[name] is None else f"CUDA device {devices[name]}"
            raise ArgumentTypeError(
                f"{name} is a {_type_name(array)} on {place}, "
                f"but must be a {framework.name} array on CUDA device {device}, as {first} is"
            )
    return framework, device


def _framework_of(name: str, array: object) -> _Torch | _CuPy:
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return _Torch(torch)
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return _CuPy(cupy)
    raise ArgumentTypeError(
        f"{name} is a {_type_name(array)} on a CUDA device, but must be a PyTorch or CuPy array there: "
        "torch.from_dlpack and cupy.from_dlpack make one with no copy"
    )


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def _plain(framework: _Torch | _CuPy, name: str, array: Any) -> dlpack.View:
    view = dlpack.view(name, array)
    return view if view.is_plain else dlpack.view(name, framework.copy(array))


def pool(x: Any, index_dtype: object, options: tuple[object, ...]) -> tuple[Any, Any]:
    """`options` are those of `pool_plan`."""
    run = native.cuda_function("pool")
    framework, device = _home(x=x)
    with framework.device(device):
        x = _plain(framework, "x", x)
        plan = pool_plan(x.shape, x.dtype, framework.numpy_type(index_dtype), options)
        values, values_address = framework.empty(x.array, plan.shape, x.dtype.name)
        indices, indices_address = framework.empty(x.array, plan.shape, plan.index_dtype.name)
        if status := run(plan.handle, x.address, values_address, indices_address, framework.stream()):
            native.fail(status)
    return values, indices


def unpool(values: Any, indices: Any, out: Any, options: tuple[object, ...]) -> Any:
    """`options` are those of `unpool_plan`."""
    run = native.cuda_function("unpool")
    framework, device = _home(values=values, indices=indices, **({} if out is None else {"out": out}))
    with framework.device(device):
        values, indices = _plain(framework, "values", values), _plain(framework, "indices", indices)
        plan = unpool_plan(values.shape, values.dtype, indices.shape, indices.dtype, options)
        target = None if out is None else dlpack.view("out", out)
        if target and _can_write_into(target, plan, values, indices):
            result, address = out, target.address
        else:
            result, address = framework.empty(values.array, plan.shape, values.dtype.name)
        if status := run(plan.handle, values.address, indices.address, address, framework.stream()):
            native.fail(status)
        if out is None or out is result:
            return result
        out[...] = result
    return out


def _can_write_into(out: dlpack.View, plan: Plan, values: dlpack.View, indices: dlpack.View) -> bool:
    """Whether the kernel can write straight into `out`. Raises if that cannot take the result at all."""
    if out.dtype != values.dtype:
        raise ArgumentTypeError(f"max_unpool: out is {out.dtype.name}, but must be {values.dtype.name}")
    plan.check_out_shape(out.shape)
    return out.is_plain and not out.overlaps(values) and not out.overlaps(indices)
