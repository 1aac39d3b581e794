"""Runs a model, or any stretch of one of its graphs, on the real runtime."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.errors import ConversionError, Error
from tflite_ops.graph import Graph, Model, Tensor, write_model
from tflite_ops.graph.options import MEDIAPIPE_POOL
from tflite_ops.graph.outline import read_outline
from tflite_ops.runtime import Interpreter, interpreter_module


class RunError(ConversionError):
    """The runtime refused a model or its inputs."""


# Makes an interpreter of a file's bytes.
Loader = Callable[[bytes], Any]


def unfused(content: bytes) -> Any:
    """For a source, and for the passes' experiments, which must not depend on our convolution kernels."""
    return Interpreter(model_content=content, fuse=False)


def fused(content: bytes) -> Any:
    # Naming the resolver turns off the retry without XNNPACK, which a C program would not have.
    resolver = interpreter_module().OpResolverType.AUTO
    return Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def stock(content: bytes) -> Any:
    return interpreter_module().Interpreter(model_content=content)


def _has_standard_pool(content: bytes) -> bool:
    return any(node.op == MEDIAPIPE_POOL for graph in read_outline(content).graphs for node in graph.nodes)


class Runner:
    """A .tflite file as a function of arrays, resized to what it is given."""

    def __init__(self, content: bytes, load: Loader = unfused) -> None:
        self._content = content
        self._load = load
        self._interpreter: Any = None

    def __call__(self, inputs: Sequence[Array]) -> Arrays:
        try:
            interpreter = self._fitted_to(inputs)
            for slot, array in zip(interpreter.get_input_details(), inputs, strict=True):
                interpreter.set_tensor(slot["index"], np.asarray(array, slot["dtype"], order="C"))
            interpreter.invoke()
            return tuple(interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details())
        except (Error, RuntimeError, ValueError) as error:
            # A runtime that has refused one size may refuse every later one.
            self._interpreter = None
            raise RunError(f"the model does not run: {error}") from error

    def _fitted_to(self, inputs: Sequence[Array]) -> Any:
        interpreter = self._interpreter or self._load(self._content)
        slots = zip(interpreter.get_input_details(), inputs, strict=True)
        changed = {slot["index"]: x.shape for slot, x in slots if tuple(slot["shape"]) != x.shape}
        if changed and self._interpreter and self._load is stock:
            # A stock runtime gets each size afresh, as its user would give it.
            self._interpreter = None
            return self._fitted_to(inputs)
        if changed and self._load is stock and _has_standard_pool(self._content):
            # LiteRT 2.1.2 overruns its heap when that pool is resized, so our kernels stand in for its own.
            interpreter = unfused(self._content)
        for index, shape in changed.items():
            interpreter.resize_tensor_input(index, np.array(shape, np.int32))
        if changed or not self._interpreter:
            interpreter.allocate_tensors()
        self._interpreter = interpreter
        return interpreter


class Probe:
    """Computes `fetched` from `fed`.

    The readers of a fed tensor get the value given. Fetching that tensor gives what its producer computes.
    """

    def __init__(
        self,
        model: Model,
        graph: Graph,
        fed: Sequence[Tensor],
        fetched: Sequence[Tensor],
        load: Loader = unfused,
    ) -> None:
        produced = {tensor for node in graph.nodes for tensor in node.outputs}
        if lost := [t for t in fetched if t.data is None and t not in produced and t not in fed]:
            raise RunError(f"the model does not run: nothing computes the tensor {lost[0].name!r}")
        self._slots = {tensor: replace(tensor) for tensor in fed}
        self._fetched = fetched
        self._computed = [tensor for tensor in dict.fromkeys(fetched) if tensor in produced]
        nodes = [replace(node, inputs=[self._slots.get(t, t) for t in node.inputs]) for node in graph.nodes]
        stretch = Graph(list(self._slots.values()), self._computed, nodes)
        stretch.prune()
        others = [replace(other, signatures=[]) for other in model.graphs[1:]]
        self._run = Runner(write_model(Model([stretch, *others])), load) if self._computed else None

    def __call__(self, values: Mapping[Tensor, Array]) -> dict[Tensor, Array]:
        results = self._run([values[tensor] for tensor in self._slots]) if self._run else ()
        constants = {tensor: tensor.data for tensor in self._fetched if tensor.data is not None}
        known = {**constants, **values, **dict(zip(self._computed, results, strict=True))}
        return {tensor: known[tensor] for tensor in self._fetched}


def evaluate(
    model: Model, graph: Graph, inputs: Sequence[Array], fetched: Sequence[Tensor]
) -> dict[Tensor, Array]:
    """The values of some tensors in one run of the whole graph."""
    return Probe(model, graph, graph.inputs, fetched)(dict(zip(graph.inputs, inputs, strict=True)))


def resized(graph: Graph, inputs: Arrays, sizes: Mapping[int, tuple[int, int]]) -> Arrays:
    """Repeats `inputs` to other shapes. An open axis `a` grows to `size * factor + extra` by `sizes[a]`."""
    arrays = []
    for tensor, array in zip(graph.inputs, inputs, strict=True):
        shape = list(array.shape)
        for axis, (factor, extra) in sizes.items():
            if axis < len(tensor.sizes) and tensor.sizes[axis] is None:
                shape[axis] = max(1, shape[axis] * factor + extra)
        arrays.append(np.resize(array, shape))
    return tuple(arrays)
