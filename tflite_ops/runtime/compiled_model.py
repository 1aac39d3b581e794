"""Puts our delegate into LiteRT's CompiledModel."""

import ctypes
import functools
import importlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from tflite_ops import native
from tflite_ops.errors import ArgumentError, Error
from tflite_ops.graph.bounds import check_bounds
from tflite_ops.runtime.interpreter import interpreter_module
from tflite_ops.sizes.guard import ResizeGuard

# Earlier releases do not tell an accelerator which hardware was asked for.
_OLDEST_LITERT = (2, 3)


def CompiledModel(
    model_path: str | os.PathLike[str] | None = None,
    model_content: bytes | None = None,
    *,
    num_threads: int | None = None,
) -> Any:
    """LiteRT's CompiledModel for the CPU, with our delegate in it. It needs LiteRT 2.3 or later.

    A resize to a size at which the file would not compute its network raises ArgumentError.
    """
    if (model_path is None) == (model_content is None):
        raise ArgumentError("give either model_path or model_content")
    threads = 1 if num_threads is None else num_threads
    if not isinstance(threads, int) or threads < 1:
        raise ArgumentError(f"num_threads is {threads!r}, but must be a whole number from 1 up")
    litert = _litert()
    content = bytes(model_content or b"") if model_path is None else Path(model_path).read_bytes()
    check_bounds(content)
    arguments = {
        "environment": litert.Environment.create(runtime_path=native.accelerator_folder()),
        "options": litert.Options(cpu_options=litert.CpuOptions(num_threads=threads)),
    }
    try:
        model = _model_class(litert).from_buffer(content, **arguments)
    finally:
        # A fault that we know of says more than LiteRT's own error.
        delegate = ctypes.c_void_p()
        if status := native.library().tflite_ops_accelerator_check(delegate):
            native.fail(status)
    model.tflite_ops_delegate = delegate.value
    model.tflite_ops_guard = ResizeGuard(content)
    return model


def _litert() -> ModuleType:
    interpreter_module("litert")  # Says what to install.
    version = importlib.import_module("ai_edge_litert").__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_LITERT:
        oldest = ".".join(map(str, _OLDEST_LITERT))
        raise Error(
            f"CompiledModel needs ai-edge-litert {oldest} or later, not {version}: "
            "upgrade it, or use tflite_ops.Interpreter"
        )
    return importlib.import_module("ai_edge_litert.compiled_model")


@functools.cache
def _model_class(litert: ModuleType) -> Any:
    """A subclass that checks each new size. Its maker gives each instance a `tflite_ops_guard`."""

    class CompiledModel(litert.CompiledModel):  # type: ignore[misc,name-defined]
        _checked_sizes: object = None  # Of the last run's buffers.

        def close(self) -> None:
            self.tflite_ops_delegate = None
            super().close()

        def resize_input_tensor(
            self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
        ) -> None:
            dims = list(dims)
            self.tflite_ops_guard.check_input(signature_index, input_index, dims)
            self._checked_sizes = None
            super().resize_input_tensor(input_index, dims, signature_index, strict)

        def run_by_index(self, signature_index: int, input_buffers: Any, output_buffers: Any) -> None:
            self._check_buffers(signature_index, input_buffers, output_buffers)
            super().run_by_index(signature_index, input_buffers, output_buffers)

        def run_by_name(self, signature_key: str, input_map: Any, output_map: Any) -> None:
            names = self.get_signature_list().get(signature_key)
            # The runtime refuses a name that is wrong or missing.
            if names and input_map.keys() >= {*names["inputs"]} and output_map.keys() >= {*names["outputs"]}:
                self._check_buffers(
                    self.get_signature_index(signature_key),
                    [input_map[name] for name in names["inputs"]],
                    [output_map[name] for name in names["outputs"]],
                )
            super().run_by_name(signature_key, input_map, output_map)

        def _check_buffers(self, signature: int, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            sizes = signature, _shapes(inputs), _shapes(outputs)
            if sizes == self._checked_sizes:
                return
            # A run would resize an open input to its buffer, past the check.
            for position, shape in enumerate(_shapes(inputs)):
                if shape:  # LiteRT refuses to resize a scalar.
                    self.resize_input_tensor(position, shape, signature)
            _check_outputs(self, signature, outputs)
            self._checked_sizes = sizes

    return CompiledModel


def _shapes(buffers: Sequence[Any]) -> list[list[int]]:
    return [buffer.get_tensor_details()["shape"] for buffer in buffers]


def _check_outputs(model: Any, signature: int, buffers: Sequence[Any]) -> None:
    """LiteRT 2.3 writes past the end of a buffer that a resize has made too small."""
    described = model.get_signature_by_index(signature)
    details = model.get_output_tensor_details(described["key"])
    for name, shape in zip(described["outputs"], _shapes(buffers), strict=False):
        if math.prod(shape) < math.prod(needed := details[name]["shape"]):
            raise ArgumentError(
                f"the output {name!r} has shape {needed}, but its buffer has {shape}: "
                "make new buffers after a resize"
            )
