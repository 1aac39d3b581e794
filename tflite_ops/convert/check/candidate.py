"""One graph of a converted file, run as its user will run it, and opened up where the check must look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import sole_reader
from tflite_ops.convert.base.evaluate import Loader, Probe, Runner, stock
from tflite_ops.convert.base.heads import graph_walk, saturates, tail_of, with_bare_scores
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.options import MEDIAPIPE_POOL, PoolParams

# The largest error allowed in any cell, as a share of the largest magnitude in its tensor.
TOLERANCES = {"float32": 1e-3, "float16": 5e-2}
# Each holds a copy of the weights. The first ones made are those that every example needs.
_KEPT_PROBES = 3
_DECISIONS = {"ARG_MAX", "ARG_MIN", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "ROUND"}
_REARRANGEMENTS = {"CAST", "RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE"}
_WHOLE_HEADS = {"SOFTMAX", "LOGISTIC", "TANH", "ARG_MAX"}
_CELLWISE_HEADS = {"LOGISTIC", "TANH", "EXP", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"}
_SHUFFLES = {"RESHAPE", "TRANSPOSE", "DEPTH_TO_SPACE", "BATCH_TO_SPACE_ND", "SLICE", "STRIDED_SLICE"}


@dataclass(frozen=True)
class Candidate:
    content: bytes
    model: Model
    graph: Graph
    load: Loader
    precision: str
    pooled: Sequence[Tensor]
    """The tensors that entered pools before the target rewrote them."""

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.precision]

    def run(self, inputs: Arrays) -> Arrays:
        if self.graph is self.model.main:
            return self._runner(inputs)
        values = self.observe(inputs, {})
        return tuple(values[tensor] for tensor in self.graph.outputs)

    def observe(self, inputs: Arrays, pinned: Mapping[Tensor, Array]) -> dict[Tensor, Array]:
        """The outputs, the pooled tensors and the tail, while the readers of `pinned` get its values."""
        fed = {**dict(zip(self.graph.inputs, inputs, strict=True)), **pinned}
        key = tuple(fed)
        if key not in self._probes:
            for stale in list(self._probes)[_KEPT_PROBES:]:
                del self._probes[stale]
            fetched = [*self.graph.outputs, *self.pooled, *self.stock_pools, *self.tail_tensors]
            self._probes[key] = Probe(self.model, self._opened, key, fetched, self.load)
        return self._probes[key](fed)

    @cached_property
    def stock_pools(self) -> dict[Tensor, Sequence[int]]:
        """The input and the kernel of each pool that XNNPACK will run."""
        nodes = [node for node in self.graph.nodes if node.op == MEDIAPIPE_POOL and self.load is stock]
        return {node.inputs[0]: PoolParams.decode(node.custom_options or b"").kernel for node in nodes}

    @cached_property
    def tail_tensors(self) -> list[Tensor]:
        """Where the source's scores may be: the inputs of heads first."""
        read = [tensor for node in self._tail if saturates(node.op) for tensor in node.inputs]
        written = [tensor for node in self._tail for tensor in node.outputs]
        tensors = dict.fromkeys([*read, *written, *self.graph.inputs])
        return [tensor for tensor in tensors if tensor.data is None and tensor.dtype == np.float32]

    @cached_property
    def heads(self) -> dict[Tensor, Node]:
        """The saturating node that each tensor enters, perhaps after shuffles.

        A chain of such nodes, which converters reorder, counts once.
        """
        saturating = [node for node in self._tail if saturates(node.op)]
        chained = {tensor for node in saturating for tensor in node.outputs}
        heads = {}
        for node in saturating:
            for tensor in node.inputs:
                while tensor in self.tail_tensors and tensor not in chained:
                    heads[tensor] = node
                    producer = self._opened.producer(tensor)
                    if not producer or producer.op not in _SHUFFLES:
                        break
                    tensor = producer.inputs[0]
        return heads

    def whole_heads_after(self, tensor: Tensor) -> set[Node]:
        """Those that follow it with no other head between, and that are never a part of another."""
        reached, heads = {tensor}, set()
        for node in self._opened.nodes:
            if reached.isdisjoint(node.inputs):
                continue
            if node.op in _WHOLE_HEADS:
                heads.add(node)
            # ONNX's argmax that takes the last of a tie reads its scores backwards.
            elif not saturates(node.op) and node.op != "REVERSE_V2":
                reached.update(node.outputs)
        return heads

    def is_decision(self, tensor: Tensor) -> bool:
        while (node := self.graph.producer(tensor)) and node.op in _REARRANGEMENTS:
            tensor = node.inputs[0]
        return node is not None and node.op in _DECISIONS

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.content, self.load)

    @cached_property
    def _probes(self) -> dict[tuple[Tensor, ...], Probe]:
        return {}

    @cached_property
    def _opened(self) -> Graph:
        """Converters move a head to before the ops that shuffle cells. Behind them, each order is seen."""
        graph = with_bare_scores(self.graph)
        for head in tail_of(*graph_walk(graph)):
            while head.op in _CELLWISE_HEADS and head.inputs[0].dtype == np.float32:
                result = head.outputs[0]
                shuffle = sole_reader(graph, result)
                if not shuffle or shuffle.op not in _SHUFFLES or result in self.pooled:
                    break
                between = replace(shuffle.outputs[0])
                shuffle.inputs = [head.inputs[0], *shuffle.inputs[1:]]
                head.inputs = [between]
                head.outputs = list(shuffle.outputs)
                shuffle.outputs = [between]
        graph.sort()
        return graph

    @cached_property
    def _tail(self) -> list[Node]:
        return tail_of(*graph_walk(self._opened))
