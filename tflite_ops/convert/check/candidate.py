"""One graph of a converted file, run as its user will run it, and opened up where the check must look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflite_ops.convert.base import Array, Arrays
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
_SHUFFLES = {"DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "BATCH_TO_SPACE_ND"}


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
        """The saturating node that reads each tensor. A chain, which converters reorder, counts once."""
        saturating = [node for node in self._tail if saturates(node.op)]
        chained = {tensor for node in saturating for tensor in node.outputs}
        return {
            tensor: node
            for node in saturating
            for tensor in node.inputs
            if tensor in self.tail_tensors and tensor not in chained
        }

    def is_decision(self, tensor: Tensor) -> bool:
        while (node := self.graph.producer(tensor)) and node.op in _REARRANGEMENTS:
            tensor = node.inputs[0]
        return node is not None and node.op in _DECISIONS

    def is_shuffled_later(self, head: Node) -> bool:
        """Whether a converter may have moved this head to before an op that deals cells out anew."""
        return any(node.op in _SHUFFLES for node in self._opened.readers(head.outputs[0]))

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.content, self.load)

    @cached_property
    def _probes(self) -> dict[tuple[Tensor, ...], Probe]:
        return {}

    @cached_property
    def _opened(self) -> Graph:
        return with_bare_scores(self.graph)

    @cached_property
    def _tail(self) -> list[Node]:
        return tail_of(*graph_walk(self._opened))
