"""The shared library's C interface, as declared in cc/api/tflite_ops.h."""

import ctypes
import functools
import sys
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import NoReturn, cast

from tflite_ops.errors import ArgumentError, ArgumentTypeError, Error


class List(ctypes.Structure):
    _fields_ = (("values", POINTER(c_int64)), ("count", c_size_t))

    @classmethod
    def of(cls, values: Sequence[int]) -> "List":
        return cls((c_int64 * len(values))(*values), len(values))


class Window(ctypes.Structure):
    _fields_ = (
        *((name, List) for name in ("kernel", "stride", "dilation", "pad_before", "pad_after")),
        *((name, c_char_p) for name in ("padding", "layout", "index")),
        ("ceil_mode", c_int),
        ("overlap", c_char_p),
        ("output_size", List),
    )


GroupVisitor = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, POINTER(c_int), c_size_t, c_double)
ReasonVisitor = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)

# Each function's result, then its arguments.
_SIGNATURES: dict[str, tuple[type | None, ...]] = {
    "last_error": (c_char_p,),
    "isas": (c_char_p,),
    "register": (c_int, c_void_p),
    "accelerator": (c_void_p,),
    "accelerator_check": (c_int, POINTER(c_void_p)),
    "delegate_groups": (c_int, c_void_p, GroupVisitor, c_void_p),
    "delegate_why_left": (c_int, c_void_p, ReasonVisitor, c_void_p),
    "delegate_why_not_absorbed": (c_int, c_void_p, ReasonVisitor, c_void_p),
    "plan_pool": (c_int, POINTER(Window), List, c_char_p, c_char_p, POINTER(c_void_p)),
    "plan_unpool": (c_int, POINTER(Window), List, c_char_p, List, c_char_p, POINTER(c_void_p)),
    "plan_destroy": (None, c_void_p),
    "plan_output_shape": (List, c_void_p),
    "plan_index_type": (c_char_p, c_void_p),
    "pool": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "unpool": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
}
_ERRORS = {1: ArgumentError, 2: ArgumentTypeError}
_LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


def _built(name: str) -> Path:
    """A file that the build puts into the package."""
    # In a checkout, the sources hide the installed package that has it.
    for root in (str(Path(__file__).parents[1]), *sys.path):
        path = Path(root, "tflite_ops", name)
        if path.is_file():
            return path.resolve()
    raise Error(f"tflite-ops has not been built, and so lacks {name}: run `pip install .` in the checkout")


@functools.cache
def library_path() -> str:
    """The path of the shared library, which is also an external delegate for `load_delegate`."""
    return str(_built(f"libtflite_ops{_LIBRARY_SUFFIX}"))


def include_path() -> str:
    """The folder of tflite_ops.h, for a C or C++ program that links the library at `library_path()`."""
    return str(_built("include/tflite_ops.h").parent)


@functools.cache
def accelerator_folder() -> str:
    """A folder in which LiteRT finds our accelerator, under the name of its GPU accelerator."""
    path = _built(f"libLiteRtGpuAccelerator{_LIBRARY_SUFFIX}")
    fill = ctypes.CDLL(str(path)).tflite_ops_fill_slot
    fill.restype, fill.argtypes = None, [c_void_p]
    fill(library().tflite_ops_accelerator())
    return str(path.parent)


@functools.cache
def library() -> ctypes.CDLL:
    """The loaded library. Its calls release the GIL."""
    loaded = ctypes.CDLL(library_path())
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"tflite_ops_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


@functools.cache
def cuda_function(name: str) -> Callable[..., int]:
    """The CUDA "pool" or "unpool", which takes a plan, three arrays and a stream."""
    function = getattr(library(), f"tflite_ops_cuda_{name}", None)
    if function is None:
        raise Error(
            "the array is on a CUDA device, but tflite-ops was built without CUDA: "
            "run `pip install . -C cmake.define.TFLITE_OPS_CUDA=ON` in the checkout"
        )
    function.restype, function.argtypes = c_int, [c_void_p] * 5
    return cast(Callable[..., int], function)


def fail(status: int) -> NoReturn:
    """Raises the error of this thread's last call, which returned `status`."""
    raise _ERRORS.get(status, Error)(library().tflite_ops_last_error().decode())


def isas() -> list[str]:
    """The values that TFLITE_OPS_ISA can take on this processor. The last is the default."""
    names: bytes = library().tflite_ops_isas()
    return names.decode().split()
