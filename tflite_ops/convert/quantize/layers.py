"""Finds the layers that stay float: those that the caller names, and those that int8 cannot take."""

import difflib
import re
from collections.abc import Sequence

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Node, Tensor

# A smaller constant is a setting, whose size does not matter.
_LEAST_WEIGHTS = 64
_MOVES = {"TRANSPOSE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PAD", "SLICE", "STRIDED_SLICE"}


def nodes_named(graph: Graph, names: Sequence[str]) -> list[Node]:
    """A name also stands for the layers inside it, as "decoder" does for "decoder.0.conv"."""
    chosen: set[Node] = set()
    for name in names:
        # TensorFlow puts the model's own name in front, so a name may also start after a slash.
        pattern = re.compile(rf"(^|[;/]){re.escape(name)}($|[;/.:])")
        found = {node for node in graph.nodes if any(pattern.search(t.name) for t in _named(node))}
        if not found or not name:
            raise ArgumentError(f"keep_float: the model has no layer {name!r}{_suggestion(graph, name)}")
        chosen |= found
    chosen |= _moves_among(graph, chosen)
    return [node for node in graph.nodes if node in chosen]


def _moves_among(graph: Graph, kept: set[Node]) -> set[Node]:
    """Those between a kept node and another, or an end of the model. In int8 they would only round."""
    moves = [node for node in graph.nodes if node.op in _MOVES and node not in kept]
    # For each float tensor on the way, whether it comes from a kept node, and whether it leads to one.
    comes = dict.fromkeys(graph.inputs, False) | {tensor: True for node in kept for tensor in node.outputs}
    leads = dict.fromkeys(graph.outputs, False) | {tensor: True for node in kept for tensor in node.inputs}
    for node in moves:
        if node.inputs[0] in comes:
            comes[node.outputs[0]] = comes[node.inputs[0]]
    for node in reversed(moves):
        if node.outputs[0] in leads:
            leads[node.inputs[0]] = leads.get(node.inputs[0], False) or leads[node.outputs[0]]
    between = [node for node in moves if node.outputs[0] in comes and node.outputs[0] in leads]
    return {node for node in between if comes[node.outputs[0]] or leads[node.outputs[0]]}


def _suggestion(graph: Graph, name: str) -> str:
    known = {part for node in graph.nodes for tensor in _named(node) for part in tensor.name.split(";")}
    nearest = difflib.get_close_matches(name, sorted(known), cutoff=0)
    return f"; the nearest names are {', '.join(map(repr, nearest))}" if nearest else ""


def weights_left_in_float(nodes: Sequence[Node]) -> list[Node]:
    def is_weights(tensor: Tensor) -> bool:
        return tensor.data is not None and tensor.dtype.kind == "f" and tensor.data.size >= _LEAST_WEIGHTS

    return [node for node in nodes if any(map(is_weights, node.inputs))]


def _named(node: Node) -> list[Tensor]:
    """A layer's result is renamed where it ends the model, and its weights are not."""
    return [*node.outputs, *(tensor for tensor in node.inputs[1:2] if tensor.data is not None)]
