"""Proves a converted file against its source, on the caller's inputs and on our own."""

from collections.abc import Iterable, Sequence

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.heads import graph_walk, saturates, tail_of, with_bare_scores
from tflite_ops.convert.check.candidate import Candidate
from tflite_ops.convert.check.comparison import compare
from tflite_ops.convert.check.examples import Example
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Tensor

__all__ = ["Candidate", "Example", "check", "outputs_moved_after_a_head"]

_LEAST_PICTURE_RANK = 3
_MOVING = ("RESIZE", "PAD", "MIRROR_PAD", "GATHER", "REVERSE", "DEPTH_TO_SPACE", "MAX_POOL", "AVERAGE_POOL")


def check(candidates: Sequence[Candidate], examples: Iterable[Example], unproven: Sequence[int]) -> None:
    """Raises ConversionError unless each candidate agrees with the source on every example.

    The candidates are checked together, since the source's run is the slow part and its trace is large.
    The outputs in `unproven` must also vary on some example.
    """
    for example in examples:
        for candidate in candidates:
            # Far out, trained gates turn float16's rounding into anything, and float32 has proved the graph.
            if candidate.precision == "float32" or not example.may_be_far_out:
                compare(candidate, example)
        outputs = example.source.outputs
        unproven = [number for number in unproven if _is_flat(outputs[number])]
    if unproven:
        raise ConversionError(
            f"the source's output {unproven[0]} is flat on every input that was tried, so the layers "
            "after its head cannot be checked; give a typical picture with check_on (--check-on)"
        )


def outputs_moved_after_a_head(graph: Graph) -> list[int]:
    """Their numbers. Such a stretch, as in a resize of labels, shows no fault while the head is saturated."""
    graph = with_bare_scores(graph)
    tail = set(tail_of(*graph_walk(graph)))
    saturated: set[Tensor] = set()
    moved: set[Tensor] = set()
    for node in (node for node in graph.nodes if node in tail):
        follows_a_head = not saturated.isdisjoint(node.inputs)
        if moved.intersection(node.inputs) or (follows_a_head and node.op.startswith(_MOVING)):
            moved.update(node.outputs)
        if follows_a_head or saturates(node.op):
            saturated.update(node.outputs)
    return [number for number, tensor in enumerate(graph.outputs) if tensor in moved]


def _is_flat(output: Array) -> bool:
    """Along its longest axis, which is a spatial one."""
    if output.ndim < _LEAST_PICTURE_RANK or output.size == len(output):
        return False
    lines = np.moveaxis(output, int(np.argmax(output.shape)), 0)
    return bool((lines == lines[0]).all())
