"""Finds the outputs that a saturated head keeps the check from proving.

A fault in an op that moves cells, as a resize of labels does, shows only where the cells differ.
"""

from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.heads import graph_walk, saturates, tail_of, with_bare_scores
from tflite_ops.convert.check.cells import differences, peak
from tflite_ops.convert.frontends import Trace
from tflite_ops.graph import Graph, Tensor

_MOVING = ("RESIZE", "PAD", "MIRROR_PAD", "GATHER", "REVERSE", "MAX_POOL", "AVERAGE_POOL")
_LEAST_PICTURE_RANK = 3
# As a share of the largest value: a few times what the check tolerates.
_LEAST_VARIATION = 4e-3


@dataclass(frozen=True)
class Unproven:
    """An output whose cells are moved after a head."""

    output: int
    ends_in_a_head: bool
    """Whether another head follows the move. Its scores then show as much as the output."""

    def is_shown_by(self, trace: Trace) -> bool:
        later = trace.heads[:1] if self.ends_in_a_head else ()
        return any(map(_varies, [trace.outputs[self.output], *(head.scores for head in later)]))


def unproven_outputs(graph: Graph) -> list[Unproven]:
    graph = with_bare_scores(graph)
    tail = set(tail_of(*graph_walk(graph)))
    saturated: set[Tensor] = set()
    moved: set[Tensor] = set()
    saturated_again: set[Tensor] = set()
    for node in (node for node in graph.nodes if node in tail):
        follows_a_head = not saturated.isdisjoint(node.inputs)
        follows_a_move = not moved.isdisjoint(node.inputs)
        is_a_move = follows_a_head and node.op.startswith(_MOVING)
        if follows_a_head or saturates(node.op):
            saturated.update(node.outputs)
        if follows_a_move or is_a_move:
            moved.update(node.outputs)
        if (
            follows_a_move
            and not is_a_move
            and (saturates(node.op) or saturated_again.intersection(node.inputs))
        ):
            saturated_again.update(node.outputs)
    return [
        Unproven(n, tensor in saturated_again) for n, tensor in enumerate(graph.outputs) if tensor in moved
    ]


def _varies(values: Array) -> bool:
    """Along the longest axis, which is a spatial one. What is no picture has no cells to move."""
    if values.ndim < _LEAST_PICTURE_RANK or values.size == len(values):
        return True
    lines = np.moveaxis(values, int(np.argmax(values.shape)), 0)
    return bool(differences(lines, lines[:1]).max(initial=0) > _LEAST_VARIATION * peak(values))
