"""An existing .tflite file as a source."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.evaluate import Probe
from tflite_ops.convert.base.heads import Head, find_heads, graph_walk, with_bare_scores
from tflite_ops.convert.base.pairs import label
from tflite_ops.convert.frontends import Exported, Trace, random_inputs
from tflite_ops.convert.frontends.flex import remove_flex
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Model, read_model
from tflite_ops.graph.options import MEDIAPIPE_POOL, OWN_POOL, TENSORFLOW_POOL


def export(source: Path | bytes, example_inputs: Arrays | None, channels_last: bool) -> Exported:
    if channels_last:
        raise ArgumentError("channels_last does not apply to a .tflite source, which keeps its layout")
    content = source.read_bytes() if isinstance(source, Path) else bytes(source)
    original = runnable(content)
    inputs = inputs_for(original.main) if example_inputs is None else example_inputs
    return Exported(content, inputs, tracer(original, original.main), flat_overlap="last")


def runnable(content: bytes) -> Model:
    """The file as it is, but for the Flex form of the pool, which no runtime here has."""
    model = read_model(content)
    for graph in model.graphs:
        remove_flex(graph)
    return model


def inputs_for(graph: Graph) -> Arrays:
    return random_inputs((tensor.sizes, tensor.dtype) for tensor in graph.inputs)


def tracer(model: Model, graph: Graph) -> Callable[[Arrays], Trace]:
    graph = with_bare_scores(graph)
    pools = [node for node in graph.nodes if node.op in (MEDIAPIPE_POOL, TENSORFLOW_POOL, OWN_POOL)]
    heads = find_heads(*graph_walk(graph))
    scores = [(node, tensor) for node in heads for tensor in node.inputs if tensor.data is None]
    fetched = [*graph.outputs, *(node.inputs[0] for node in pools), *(tensor for _, tensor in scores)]
    # Made at the first run, so that the passes get to name a malformed node.
    probe = cache(lambda: Probe(model, graph, graph.inputs, fetched))

    def run(inputs: Arrays) -> Trace:
        values = probe()(dict(zip(graph.inputs, inputs, strict=True)))
        return Trace(
            tuple(values[tensor] for tensor in graph.outputs),
            [(label(graph, node), values[node.inputs[0]]) for node in pools],
            [Head(label(graph, node), node.op, values[tensor]) for node, tensor in scores],
        )

    return run
