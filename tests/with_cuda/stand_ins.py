"""PyTorch and CuPy with host memory for a device, for a library built against emulator/."""

import contextlib
import ctypes
import sys
from types import SimpleNamespace

import numpy as np

from tflite_ops import native

CUDA_DEVICE_0 = (2, 0)


def is_emulated():
    return hasattr(native.library(), "tflite_ops_emulated_stream")


def _current_stream():
    return ctypes.c_void_p.in_dll(native.library(), "tflite_ops_emulated_stream")


@contextlib.contextmanager
def _other_stream(*_, **__):
    _current_stream().value = 0x7F00_0000_0040
    try:
        yield
    finally:
        _current_stream().value = None


class CuPyArray:
    def __init__(self, host):
        self.host, self.shape, self.dtype = host, host.shape, host.dtype
        self.data = SimpleNamespace(ptr=host.ctypes.data)

    def __dlpack_device__(self):
        return CUDA_DEVICE_0

    def __dlpack__(self, *, stream):
        assert stream == -1
        return self.host.__dlpack__()

    def __getitem__(self, key):
        return CuPyArray(self.host[key])

    def __setitem__(self, key, value):
        self.host[key] = value.host if isinstance(value, CuPyArray) else value

    def reshape(self, shape):
        return CuPyArray(self.host.reshape(shape))

    def copy(self, order):
        return CuPyArray(self.host.copy(order))

    def get(self):
        return self.host.copy()


def _empty(shape, dtype):
    host = np.empty(shape, dtype)
    host.fill(99)
    return CuPyArray(host)


def pretend_cupy(monkeypatch):
    cupy = SimpleNamespace(
        ndarray=CuPyArray,
        array=lambda host: CuPyArray(host.copy()),
        empty=_empty,
        zeros=lambda shape, dtype: CuPyArray(np.zeros(shape, dtype)),
        cuda=SimpleNamespace(
            Device=contextlib.nullcontext,
            Stream=_other_stream,
            get_current_stream=lambda: SimpleNamespace(ptr=_current_stream().value or 0),
        ),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)


def pretend_torch(monkeypatch):
    """The tensors and their export stay PyTorch's own."""
    import torch

    monkeypatch.setattr(torch.Tensor, "__dlpack_device__", lambda _: CUDA_DEVICE_0)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "stream", _other_stream)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=_current_stream().value or 0)
    )
