"""What a front end does, and which one a source needs.

A front end is a module of this package with one function:

    def export(source, example_inputs: Arrays | None, channels_last: bool) -> Exported

`source` is the framework's own object, or a `Path` that exists. `example_inputs` are as the user gave them,
in the source's layout. The module imports its framework at the top. It raises `ConversionError`, naming the
layer, for what it cannot say, and it loads no pickle. The shared passes do everything else.

The PyTorch and ONNX front ends also take a `Sizing`, since their converters write fixed sizes, and a `Vet`.
The TensorFlow one takes keywords that choose a graph's ends.
"""

import importlib
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.heads import Head
from tflite_ops.convert.base.layout import Ends
from tflite_ops.convert.base.opening import Opening
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Node

# Which sizes the file leaves open: none, those that the source does, or the height and width as well.
Sizing = Literal["fixed", "declared", "open"]
# Sees the nodes that were cut out, before the slow conversion of the rest. It raises if they will not do.
Vet = Callable[[Sequence[Node]], None]


@dataclass(frozen=True)
class Trace:
    """What the source computed in one run."""

    outputs: Arrays
    """In the order and layout in which the converted model returns them."""

    landmarks: Sequence[tuple[str, Array]] = ()
    """The tensor that entered each pool with indices, channels-last, with the layer's name, in running order.

    The check finds each in the converted model by shape and value. It feeds them to that model's pools, so
    that rounding cannot move an index, and it names the first that differs. A pool with no landmark gets no
    allowance for near-ties.
    """

    heads: Sequence[Head] = ()
    """What entered each op that `find_heads` gives. The check compares these, which no saturation hides."""


def unchanged(inputs: Arrays) -> Arrays:
    return inputs


@dataclass(frozen=True)
class Exported:
    """A source as its framework's converter wrote it."""

    model: bytes
    """A float .tflite whose first subgraph lists its inputs and outputs in the source's order.

    Pools and unpools are `TfliteOpsMaxPool` and `TfliteOpsMaxUnpool` in channels-last, or TensorFlow's own
    spellings (`MaxPoolWithArgmax`, its Flex form, the Addons unpool, `scatter_nd`). Any index convention will
    do that means what the source means: the passes narrow indices that only unpools read.
    """

    inputs: Arrays
    """The example inputs, given or from `random_inputs`, in the source's layout."""

    run: Callable[[Arrays], Trace]
    """Runs the source on inputs in the source's layout, of any size. It raises if the source refuses them."""

    to_model_layout: Callable[[Arrays], Arrays] = unchanged
    """Turns inputs in the source's layout into what `model` takes; they differ under `channels_last=True`."""

    ends: Ends | None = None
    """Set if `model` takes and returns channels-last, in its converter's types, whatever the caller wants."""

    flat_overlap: str = "sum"
    """What the standard unpool does where flat indices meet: "sum" in Addons, "last" in TFLite's kernel."""

    opening: Opening | None = None
    """Set if `model` has fixed sizes that are to be opened. It cannot run until they are."""


# The size that random inputs give to a spatial axis that the source leaves open.
OPEN_SIZE = 64
MAX_RANDOM_ELEMENTS = 1 << 28


def random_inputs(specs: Iterable[tuple[Sequence[int | None], DTypeLike]]) -> Arrays:
    """Seeded arrays for `(shape, dtype)` pairs. An open size (None) is 1 for the batch, else `OPEN_SIZE`."""
    random = np.random.default_rng(0)
    arrays = []
    for shape, dtype in specs:
        sizes = [(OPEN_SIZE if axis else 1) if size is None else size for axis, size in enumerate(shape)]
        if np.dtype(dtype).kind not in "biuf" or math.prod(sizes) > MAX_RANDOM_ELEMENTS:
            raise ArgumentError(
                f"no example can be made up for an input of {np.dtype(dtype)} {tuple(sizes)}: "
                f"it must hold real numbers, at most {MAX_RANDOM_ELEMENTS:,} of them"
            )
        top = 256 if np.dtype(dtype).itemsize == 1 and np.issubdtype(dtype, np.integer) else 2
        values = (
            random.random(sizes) if np.issubdtype(dtype, np.floating) else random.integers(top, size=sizes)
        )
        arrays.append(np.asarray(values).astype(dtype))
    return tuple(arrays)


# Keras comes first: a Keras model is also a torch.nn.Module or a TensorFlow object, by its backend.
_BY_PACKAGE = {
    **dict.fromkeys(("keras", "tf_keras"), "keras"),
    **dict.fromkeys(("onnx", "onnx_ml_pb2"), "onnx"),
    "torch": "torch",
    "tensorflow": "tensorflow",
}
_BY_SUFFIX = {
    ".tflite": "tflite",
    **dict.fromkeys((".keras", ".h5", ".hdf5"), "keras"),
    ".pb": "tensorflow",
    ".pt2": "torch",
    ".onnx": "onnx",
}
_PICKLES = {".pt", ".pth", ".pkl", ".pickle", ".ckpt"}


def front_end_of(source: object) -> str:
    """The name of the front end for `source`. Imports no framework."""
    if isinstance(source, bytes | bytearray | memoryview):
        return "tflite"
    if isinstance(source, Path):
        return _front_end_of_path(source)
    packages = {base.__module__.partition(".")[0] for base in type(source).__mro__}
    for package, name in _BY_PACKAGE.items():
        if package in packages:
            return name
    raise ArgumentTypeError(
        "source must be a Keras model, a TensorFlow function, a torch.nn.Module, an ONNX model, "
        f".tflite bytes or the path of a saved model, not {type(source).__name__}"
    )


def _front_end_of_path(path: Path) -> str:
    suffix = path.suffix.lower()
    if not path.exists():
        raise ArgumentError(f"{path} does not exist")
    if (path / "saved_model.pb").is_file():
        return "tensorflow"
    if suffix in _PICKLES:
        raise ArgumentError(
            f"{path} is a pickle, which can run code and is never loaded; "
            "pass the module itself, or save it as .pt2 with torch.export.save"
        )
    if suffix not in _BY_SUFFIX or not path.is_file():
        raise ArgumentError(
            f"{path} is not a SavedModel, and not a file that ends in one of {', '.join(_BY_SUFFIX)}"
        )
    return _BY_SUFFIX[suffix]


def export(
    source: object,
    example_inputs: Arrays | None,
    channels_last: bool,
    sizing: Sizing = "fixed",
    vet: Vet = lambda _: None,
    **ends: object,
) -> Exported:
    """Hands `source` to its front end. `ends` are input_names, output_names and signature, if set."""
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    name = front_end_of(source)
    if ends and name != "tensorflow":
        raise ArgumentError(
            f"{min(ends)} applies only to a SavedModel, a frozen graph or a concrete function"
        )
    try:
        front_end = importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        extra = "keras" if name == "tensorflow" else name
        raise ConversionError(
            f'this source needs the {extra} extra ({error}): pip install "tflite-ops[{extra}]"'
        ) from error
    more = [sizing, vet] if name in ("torch", "onnx") else []
    exported: Exported = front_end.export(source, example_inputs, channels_last, *more, **ends)
    return exported
