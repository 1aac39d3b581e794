"""Puts our ops into the stock interpreters."""

import importlib
import importlib.util
import mmap
import os
from types import ModuleType
from typing import Any

from tflite_ops import native
from tflite_ops.errors import ArgumentError, Error
from tflite_ops.graph.bounds import check_bounds
from tflite_ops.graph.flatbuffer import Data
from tflite_ops.runtime.subclass import interpreter_class
from tflite_ops.sizes.guard import ResizeGuard

# Each runtime's interpreter module, and what to install for it, in order of preference.
RUNTIMES = {
    "litert": ("ai_edge_litert.interpreter", "ai-edge-litert"),
    "tflite_runtime": ("tflite_runtime.interpreter", 'tflite-runtime "numpy<2"'),
    "tensorflow": ("tensorflow.lite.python.interpreter", "tensorflow"),
}


def interpreter_module(runtime: str | None = None) -> ModuleType:
    """The stock interpreter module of a runtime, by default the first that is installed."""
    if runtime is not None and runtime not in RUNTIMES:
        raise ArgumentError(f"runtime is {runtime!r}, but must be one of {', '.join(map(repr, RUNTIMES))}")
    for name in [runtime] if runtime else RUNTIMES:
        module = RUNTIMES[name][0]
        if importlib.util.find_spec(module.partition(".")[0]):
            return importlib.import_module(module)
    package = RUNTIMES[runtime or "litert"][1]
    raise Error(f"{runtime or 'a TFLite runtime'} is not installed: run `pip install {package}`")


def register(resolver: int) -> None:
    """Adds our ops to an op resolver: `InterpreterWithCustomOps(custom_op_registerers=[register], ...)`."""
    if status := native.library().tflite_ops_register(resolver):
        native.fail(status)


def Interpreter(
    model_path: str | os.PathLike[str] | None = None,
    model_content: bytes | None = None,
    *,
    runtime: str | None = None,
    fuse: bool = True,
    **kwargs: Any,
) -> Any:
    """The stock interpreter of `runtime`, with our ops in it. Further arguments go to it.

    With `fuse`, our kernels also take builtin layers wherever that is faster. A resize to a size at which
    the file would not compute its network raises ArgumentError.
    """
    module = interpreter_module(runtime)
    content = model_content or _mapped(model_path)
    # tflite-runtime crashes on a file that was cut short.
    if content and module.__name__ == RUNTIMES["tflite_runtime"][0]:
        check_bounds(content)
    # A fused tensor never exists, so it could not be preserved.
    fuse = bool(fuse) and not kwargs.get("experimental_preserve_all_tensors")
    others = kwargs.pop("experimental_delegates", None) or ()
    guard = ResizeGuard(content)

    def load(**arguments: Any) -> Any:
        delegate = module.load_delegate(native.library_path(), {"fuse": fuse})
        interpreter = interpreter_class(module)(
            experimental_delegates=[delegate, *others], **arguments, **kwargs
        )
        interpreter.tflite_ops_delegate = delegate._get_native_delegate_pointer()
        interpreter.tflite_ops_guard = guard
        return interpreter

    interpreter = load(
        model_path=None if model_path is None else os.fspath(model_path), model_content=model_content
    )
    if not others and "experimental_op_resolver_type" not in kwargs:
        interpreter.tflite_ops_without_xnnpack = lambda: load(
            model_content=bytes(content),
            experimental_op_resolver_type=module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
    return interpreter


def _mapped(path: str | os.PathLike[str] | None) -> Data:
    """Holds on to the file, which is read at the first resize. The runtime reports a missing one."""
    try:
        with open(path or "", "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return b""
