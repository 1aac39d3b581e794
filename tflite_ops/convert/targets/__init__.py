"""Writes our own pools and unpools in the ops that each target allows."""

from collections.abc import Callable

from tflite_ops.convert.base.pairs import pools, refusal, unpools
from tflite_ops.convert.passes.transpose_conv import remove_transpose_conv_bias
from tflite_ops.convert.targets import any_window, standard, tiles
from tflite_ops.convert.targets.plain import make_plain
from tflite_ops.convert.targets.transpose_conv import suit_mediapipe
from tflite_ops.graph import Graph
from tflite_ops.graph.options import MEDIAPIPE_POOL, STANDARD_UNPOOL, TRANSPOSE_CONV_BIAS


def _plugin(graph: Graph) -> None:
    for pool in pools(graph):
        if not standard.obstacle(graph, pool) and standard.fits_exactly(graph, pool):
            standard.rename(graph, pool)


def _mediapipe(graph: Graph) -> None:
    make_plain(graph)
    suit_mediapipe(graph)
    for pool in pools(graph):
        if reason := standard.obstacle(graph, pool):
            raise refusal(graph, pool, "mediapipe", reason)
        standard.fit(graph, pool)
        standard.rename(graph, pool)
    for unpool in unpools(graph):
        raise refusal(graph, unpool, "mediapipe", "its indices do not come straight from a pool")
    _refuse_custom_ops(graph, "mediapipe", {MEDIAPIPE_POOL, STANDARD_UNPOOL, TRANSPOSE_CONV_BIAS})


def _builtin(graph: Graph) -> None:
    make_plain(graph)
    remove_transpose_conv_bias(graph)
    for pool in pools(graph):
        if not standard.obstacle(graph, pool) and tiles.suits(pool):
            standard.fit(graph, pool)
            tiles.lower(graph, pool)
    for pool in pools(graph):
        any_window.lower_pool(graph, pool)
    for unpool in unpools(graph):
        any_window.lower_unpool(graph, unpool)
    graph.prune()
    _refuse_custom_ops(graph, "builtin", set())


def _refuse_custom_ops(graph: Graph, target: str, allowed: set[str]) -> None:
    for node in graph.nodes:
        if node.is_custom and node.op not in allowed:
            raise refusal(graph, node, target, "it is a custom op that this library does not know")


TARGETS: dict[str, Callable[[Graph], None]] = {
    "plugin": _plugin,
    "mediapipe": _mediapipe,
    "builtin": _builtin,
}
