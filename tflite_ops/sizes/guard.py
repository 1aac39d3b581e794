"""Puts the check of a resize into a runtime's interpreter and its signature runners."""

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tflite_ops.graph import Graph
from tflite_ops.graph.fields import GraphField, ModelField, TensorField
from tflite_ops.graph.flatbuffer import Data, Table
from tflite_ops.graph.outline import read_outline
from tflite_ops.sizes.flow import Limit
from tflite_ops.sizes.growth import Source
from tflite_ops.sizes.limits import check_resize, size_limits


class ResizeGuard:
    """Walks a graph only once it is asked for a new size, so that a load costs nothing."""

    def __init__(self, content: Data) -> None:
        self._content = content
        self._limits: dict[int, dict[Source, Limit]] = {}
        self._inputs: dict[tuple[int, int], tuple[int | None, tuple[int, ...]]] = {}

    def check(self, subgraph: int, index: int, shape: Sequence[int]) -> None:
        """`index` is the runtime's number for a tensor."""
        if (subgraph, index) not in self._inputs:
            self._inputs[subgraph, index] = self._find_input(subgraph, index)
        position, declared = self._inputs[subgraph, index]
        if position is None or tuple(shape) == declared:
            return
        graph = self._graphs[subgraph]
        if subgraph not in self._limits:
            self._limits[subgraph] = size_limits(graph)
        check_resize(graph, self._limits[subgraph], position, shape)

    def _find_input(self, subgraph: int, index: int) -> tuple[int | None, tuple[int, ...]]:
        """A tensor's position among the inputs, if it is one, and its shape in the file."""
        graph = Table(self._content).tables(ModelField.GRAPHS)[subgraph]
        inputs = graph.vector(GraphField.INPUTS, "i").tolist()
        if index not in inputs:
            return None, ()
        tensor = graph.tables(GraphField.TENSORS)[index]
        return inputs.index(index), tuple(tensor.vector(TensorField.SHAPE, "i").tolist())

    @functools.cached_property
    def _graphs(self) -> list[Graph]:
        return read_outline(self._content).graphs


@functools.cache
def guarded_interpreter(module: ModuleType) -> Any:
    """A subclass of the module's interpreter. Its maker gives each instance a `tflite_ops_guard`."""

    class SignatureRunner(module.SignatureRunner):  # type: ignore[misc,name-defined]
        def __call__(self, /, **arrays: Any) -> Any:
            # The stock runner resizes to whatever it is given, past `resize_tensor_input`.
            for name in arrays.keys() & self._inputs.keys():
                guard = self._interpreter.tflite_ops_guard
                guard.check(self._subgraph_index, self._inputs[name], np.shape(arrays[name]))
            return super().__call__(**arrays)

    class Interpreter(module.Interpreter):  # type: ignore[misc,name-defined]
        def resize_tensor_input(self, input_index: int, tensor_size: Any, strict: bool = False) -> None:
            shape = np.array(tensor_size, np.int32)
            # The runtime refuses anything else itself.
            if shape.ndim == 1:
                self.tflite_ops_guard.check(0, input_index, shape.tolist())
            super().resize_tensor_input(input_index, shape, strict)

        def get_signature_runner(self, signature_key: str | None = None) -> Any:
            return SignatureRunner(self, super().get_signature_runner(signature_key)._signature_key)

    return Interpreter
