"""Finds the ops at the end of a network that can hide what they are given, such as a softmax or an argmax.

Ops are known by name, in lower case and without underscores, so that one rule serves every framework.
"""

import copy
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import activation_of
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.schema import enum_code

_Op = TypeVar("_Op", bound=Hashable)

_SATURATING = re.compile(
    r"(safe)?(log)?softmax|hardmax|(hard)?sigmoid|logistic|(hard)?tanh|exp|softsign"
    r"|arg(max|min)|(max|min)(imum)?|topk(v2)?|(greater|less)((or)?equal)?|[gl][te]|round|sign|floor|ceil"
    r"|relu(6|0to1|n1to1)?|clip(byvalue)?|clamp(min|max)?|threshold"
)
# The search ends at the last layers with weights, and does not follow a tensor that is only measured.
_BODY = re.compile(
    r"(depthwise|transpose)?conv(?!ert).*|(batch)?matmul.*|(add|b)?mm|linear|gemm|einsum|fullyconnected"
    r"|shape|(sym)?size"
)
# Converters fold the scale and the shift that these begin with into the layer before.
_RESCALED = ("hardsigmoid", "exp")
# A network that ends in residual blocks has one in each, and each costs a tensor's memory.
_MOST_HEADS = 8


@dataclass(frozen=True)
class Head:
    """One input of a saturating op, in one run."""

    layer: str
    op: str
    scores: Array
    """In whatever layout the source has them."""

    @property
    def may_be_rescaled(self) -> bool:
        return _plain(self.op) in _RESCALED


def tail_of(
    last: Iterable[_Op], op_name: Callable[[_Op], str], reads: Callable[[_Op], Iterable[_Op]]
) -> list[_Op]:
    """The ops from the `last` ones back to the last layers with weights, those included, nearest first.

    `reads` gives the ops that write an op's inputs.
    """
    tail = list(dict.fromkeys(last))
    seen = set(tail)
    for op in tail:
        if not _BODY.fullmatch(_plain(op_name(op))):
            earlier = [other for other in dict.fromkeys(reads(op)) if other not in seen]
            seen.update(earlier)
            tail += earlier
    return tail


def find_heads(
    last: Iterable[_Op], op_name: Callable[[_Op], str], reads: Callable[[_Op], Iterable[_Op]]
) -> list[_Op]:
    """The saturating ops in `tail_of` the same arguments."""
    return [op for op in tail_of(last, op_name, reads) if saturates(op_name(op))][:_MOST_HEADS]


def graph_walk(graph: Graph) -> tuple[list[Node], Callable[[Node], str], Callable[[Node], list[Node]]]:
    """The arguments of `tail_of` and `find_heads` for one of our own graphs."""

    def producers(tensors: Iterable[Tensor]) -> list[Node]:
        return [node for tensor in tensors if (node := graph.producer(tensor))]

    return producers(graph.outputs), lambda node: node.op, lambda node: producers(node.inputs)


def with_bare_scores(graph: Graph) -> Graph:
    """A copy, with the same tensors, in which each activation fused into the tail is a node of its own."""
    tail = set(tail_of(*graph_walk(graph)))
    nodes = []
    for node in graph.nodes:
        activation = activation_of(node)
        if node not in tail or not activation.startswith("RELU") or node.outputs[0].dtype != np.float32:
            nodes.append(replace(node, inputs=list(node.inputs), outputs=list(node.outputs)))
            continue
        options = copy.copy(node.options)
        options.fusedActivationFunction = enum_code("ActivationFunctionType", "NONE")
        scores = replace(node.outputs[0])
        nodes.append(replace(node, inputs=list(node.inputs), outputs=[scores], options=options))
        nodes.append(Node(activation, [scores], list(node.outputs)))
    return Graph(list(graph.inputs), list(graph.outputs), nodes)


def saturates(op: str) -> bool:
    return bool(_SATURATING.fullmatch(_plain(op)))


def _plain(op: str) -> str:
    return op.lower().replace("_", "")
