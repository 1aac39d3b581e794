"""Runs a model for the segmenter, and puts the runtime's failures into our own words."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import Error
from tflite_ops.runtime import Interpreter

_UNRESOLVED = re.compile(r"unresolved custom op: (.*?)\.\s*See", re.DOTALL)
_FLEX = re.compile(r"\(Flex(\w+)\) failed to prepare")


class Network:
    """An interpreter with one input. Its tensors are lent as arrays, which must be dropped before `run`."""

    def __init__(self, content: bytes, output: int, threads: int, runtime: str | None, fuse: bool) -> None:
        self._output = output
        self._shape: tuple[int, ...] | None = None
        self._guarded(lambda: self._load(content, num_threads=threads, runtime=runtime, fuse=fuse))

    def resize(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self._shape:
            self._guarded(lambda: self._check_memory(shape))
            self._shape = None  # Until the tensors have their memory.
            self._guarded(lambda: self._allocate(shape))
            self._shape = tuple(shape)

    def run(self) -> None:
        self._guarded(lambda: self._interpreter.invoke())

    def input(self) -> NDArray[Any]:
        array: NDArray[Any] = self._input_tensor()
        return array

    def output(self) -> NDArray[Any]:
        array: NDArray[Any] = self._output_tensor()
        return array

    def _load(self, content: bytes, **options: Any) -> None:
        self._interpreter = Interpreter(model_content=content, **options)
        self._input_index = self._interpreter.get_input_details()[0]["index"]
        self._input_tensor = self._interpreter.tensor(self._input_index)
        self._output_tensor = self._interpreter.tensor(
            self._interpreter.get_output_details()[self._output]["index"]
        )

    def _check_memory(self, shape: Sequence[int]) -> None:
        """LiteRT 2.1.2 crashes if its tensors cannot grow, so we first ask for what the ends will need."""
        if self._shape:
            details = self._interpreter.get_output_details()[self._output]
            output_bytes = math.prod(details["shape"].tolist()) * np.dtype(details["dtype"]).itemsize
            growth = math.prod(shape) / math.prod(self._shape)
            np.empty(int((self.input().nbytes + output_bytes) * growth), np.uint8)

    def _allocate(self, shape: Sequence[int]) -> None:
        if list(shape) != self._interpreter.get_input_details()[0]["shape"].tolist():
            self._interpreter.resize_tensor_input(self._input_index, shape)
        self._interpreter.allocate_tensors()

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Error:
            raise
        except (MemoryError, RuntimeError, ValueError) as error:
            raise Error(_explained(error)) from error


def _explained(error: Exception) -> str:
    text = str(error)
    if flex := _FLEX.search(text):
        if flex[1] == "MaxPoolWithArgmax":
            return (
                "the model's pool is TensorFlow's own op (FlexMaxPoolWithArgmax), which this runtime lacks: "
                "`tflite-ops convert MODEL -o NEW.tflite` replaces it"
            )
        return (
            f"the model needs TensorFlow's own op {flex[1]}, which this runtime lacks: "
            "`tflite-ops convert` replaces hand-written pools and unpools, and other such layers must go"
        )
    if unresolved := _UNRESOLVED.search(text):
        name = unresolved[1]
        if name == "edgetpu-custom-op":
            return "the model is compiled for an Edge TPU: use the file from before that step"
        return (
            f"the model needs the custom op {name!r}, which neither tflite-ops nor the runtime has: "
            "export it with builtin ops in its place"
        )
    # A runtime that cannot get memory for its tensors fails with no message.
    if isinstance(error, MemoryError) or not text.strip() or "memory" in text.lower():
        return (
            "there is not enough memory to run the model at this size: "
            "give a smaller size (--size) or max_pixels (--max-pixels)"
        )
    return f"the model does not run: {text}"
