"""A .tflite model in memory. Tensors and nodes are compared and hashed by identity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tflite_ops.errors import ArgumentError
from tflite_ops.graph.links import Links, assign_watched


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), with one pair for the tensor or one for each index of `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int = 0


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.float32))
    name: str = ""
    # A constant's value, often read-only: replace it, do not write into it. Sparse constants and types that
    # NumPy lacks hold their raw bytes.
    data: NDArray[Any] | None = field(default=None, repr=False)
    # The shape with -1 on each resizable axis, or None if there is no such axis.
    shape_signature: tuple[int, ...] | None = None
    quantization: Quantization | None = None
    # Fields of the schema's TensorT that only pass through, such as sparsity.
    extras: dict[str, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def constant(value: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Tensor:
        data = np.array(value, dtype)
        return Tensor(data.shape, data.dtype, name, data)

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """The shape with None on each resizable axis."""
        return tuple(None if size < 0 else size for size in self.shape_signature or self.shape)


@dataclass(eq=False)
class Node:
    """A builtin op such as "CONV_2D" or, when `custom_options` is not None, a custom op of that name."""

    op: str
    # An optional input that is left out is `Node.ABSENT`.
    inputs: list[Tensor]
    outputs: list[Tensor]
    # A builtin's options, as the schema's object: see `schema.table`.
    options: Any = None
    custom_options: bytes | None = None
    version: int = 1
    intermediates: list[Tensor] = field(default_factory=list, repr=False)

    ABSENT = Tensor((), name="absent")

    def __setattr__(self, name: str, value: Any) -> None:
        assign = assign_watched if name in ("inputs", "outputs") else object.__setattr__
        assign(self, name, value)

    @property
    def is_custom(self) -> bool:
        return self.custom_options is not None


@dataclass(eq=False)
class Signature:
    """A named entry point. Its names map to positions among the graph's inputs and outputs."""

    key: str
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(eq=False)
class Graph:
    """Nodes in running order. A tensor belongs to the graph for as long as something uses it.

    Edit `nodes`, and each node's `inputs` and `outputs`, like any list. Assigning a list to one copies it.
    """

    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    name: str = "main"
    signatures: list[Signature] = field(default_factory=list)

    def __setattr__(self, name: str, value: Any) -> None:
        assign = assign_watched if name == "nodes" else object.__setattr__
        assign(self, name, value)

    @cached_property
    def _links(self) -> Links:
        return Links()

    def tensors(self) -> list[Tensor]:
        used = [*self.inputs]
        for node in self.nodes:
            used += node.inputs + node.outputs + node.intermediates
        return [tensor for tensor in dict.fromkeys(used + self.outputs) if tensor is not Node.ABSENT]

    def producer(self, tensor: Tensor) -> Node | None:
        return next(iter(self._links.writers(self.nodes, tensor)), None)

    def readers(self, tensor: Tensor) -> list[Node]:
        """The nodes that read a tensor. It may be one of the graph's outputs as well."""
        return self._links.readers(self.nodes, tensor)

    def replace_uses(self, old: Tensor, new: Tensor) -> None:
        """Makes the readers of `old`, and the graph's outputs, take `new`."""
        for tensors in [self.outputs, *(node.inputs for node in self.readers(old))]:
            tensors[:] = [new if tensor is old else tensor for tensor in tensors]

    def replace(self, old: Node, new: Iterable[Node]) -> None:
        position = self.nodes.index(old)
        self.nodes[position : position + 1] = new

    def sort(self) -> None:
        """Moves each node that comes before the producer of one of its inputs to after it."""
        missing = {tensor for node in self.nodes for tensor in node.outputs}
        ordered: list[Node] = []
        waiting: dict[Tensor, list[Node]] = {}
        pending = self.nodes[::-1]
        while pending:
            node = pending.pop()
            if needed := next((tensor for tensor in node.inputs if tensor in missing), None):
                waiting.setdefault(needed, []).append(node)
                continue
            ordered.append(node)
            missing.difference_update(node.outputs)
            for tensor in node.outputs:
                pending += waiting.pop(tensor, [])[::-1]
        if waiting:
            raise ArgumentError(f"the graph has a cycle through the tensor {next(iter(waiting)).name!r}")
        self.nodes = ordered

    def prune(self) -> None:
        """Drops the nodes that no output depends on. Those with no outputs run for their effect, and stay."""
        needed = set(self.outputs)
        kept = []
        for node in reversed(self.nodes):
            if not node.outputs or needed.intersection(node.outputs):
                kept.append(node)
                needed.update(node.inputs)
        self.nodes = kept[::-1]


@dataclass(eq=False)
class Model:
    graphs: list[Graph] = field(default_factory=lambda: [Graph()])
    description: str = "tflite-ops"
    metadata: dict[str, bytes] = field(default_factory=dict, repr=False)
    # Label lists and the like, kept in a zip archive at the end of the file.
    associated_files: dict[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    def prune(self) -> None:
        """Drops dead nodes, then the subgraphs that nothing calls, and renumbers the calls to the rest."""
        for graph in self.graphs:
            graph.prune()
        reached = [number for number, graph in enumerate(self.graphs) if number == 0 or graph.signatures]
        calls: dict[tuple[int, str], Any] = {}
        for number in reached:
            for node in self.graphs[number].nodes:
                for name in _subgraph_fields(node):
                    calls[id(node.options), name] = node.options
                    for called in np.ravel(getattr(node.options, name)).tolist():
                        if not 0 <= called < len(self.graphs):
                            raise ArgumentError(f"{node.op} calls subgraph {called}, which does not exist")
                        if called not in reached:
                            reached.append(called)
        reached.sort()
        for (_, name), options in calls.items():
            setattr(options, name, np.searchsorted(reached, getattr(options, name)).tolist())
        self.graphs = [self.graphs[number] for number in reached]


def _subgraph_fields(node: Node) -> Sequence[str]:
    fields = vars(node.options) if node.options else {}
    return [
        name
        for name, value in fields.items()
        if value is not None
        and (name.endswith("SubgraphIndex") or name in ("subgraph", "calledComputations"))
    ]
