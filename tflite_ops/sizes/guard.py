"""The check of a resize, for a file that a runtime has loaded."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from tflite_ops.graph import Graph
from tflite_ops.graph.fields import GraphField, ModelField, SignatureField, TensorField
from tflite_ops.graph.flatbuffer import Data, Table
from tflite_ops.graph.outline import read_outline
from tflite_ops.sizes.flow import Limit
from tflite_ops.sizes.growth import Source
from tflite_ops.sizes.limits import check_resize, size_limits


class _Input(NamedTuple):
    tensor: int
    shape: tuple[int, ...]  # In the file.


class ResizeGuard:
    """Walks a graph only once it is asked for a new size, so that a load costs nothing."""

    def __init__(self, content: Data) -> None:
        self._content = content
        self._limits: dict[int, dict[Source, Limit]] = {}
        self._inputs: dict[int, list[_Input]] = {}

    def check_tensor(self, subgraph: int, index: int, shape: Sequence[int]) -> None:
        """`index` is the runtime's number for a tensor."""
        indices = [known.tensor for known in self._inputs_of(subgraph)]
        if index in indices:
            self._check(subgraph, indices.index(index), shape)

    def check_input(self, signature: int, position: int, shape: Sequence[int]) -> None:
        """`position` is among the inputs of the signature's graph. The runtime refuses one that is not."""
        graphs = self._signature_graphs
        if 0 <= signature < len(graphs) and 0 <= position < len(self._inputs_of(graphs[signature])):
            self._check(graphs[signature], position, shape)

    def _check(self, subgraph: int, position: int, shape: Sequence[int]) -> None:
        if tuple(shape) == self._inputs_of(subgraph)[position].shape:
            return
        graph = self._graphs[subgraph]
        if subgraph not in self._limits:
            self._limits[subgraph] = size_limits(graph)
        check_resize(graph, self._limits[subgraph], position, shape)

    def _inputs_of(self, subgraph: int) -> list[_Input]:
        if subgraph not in self._inputs:
            graph = Table(self._content).tables(ModelField.GRAPHS)[subgraph]
            tensors = graph.tables(GraphField.TENSORS)
            self._inputs[subgraph] = [
                _Input(index, tuple(tensors[index].vector(TensorField.SHAPE, "i").tolist()))
                for index in graph.vector(GraphField.INPUTS, "i").tolist()
            ]
        return self._inputs[subgraph]

    @functools.cached_property
    def _signature_graphs(self) -> list[int]:
        """A file with no signature gets one, for its first graph."""
        signatures = Table(self._content).tables(ModelField.SIGNATURES)
        return [signature.scalar(SignatureField.GRAPH, "I") for signature in signatures] or [0]

    @functools.cached_property
    def _graphs(self) -> list[Graph]:
        return read_outline(self._content).graphs
