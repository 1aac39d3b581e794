"""Rewrites the standard pools and unpools as our own ops, so that later passes know one dialect."""

from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.pairs import fixed_size, label, reads_only_as_indices, unpools
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import (
    MEDIAPIPE_POOL,
    OWN_POOL,
    OWN_UNPOOL,
    STANDARD_UNPOOL,
    TENSORFLOW_POOL,
    TRANSPOSE_CONV_BIAS,
    ArgmaxOptions,
    MaxPoolOptions,
    MaxUnpoolOptions,
    PoolParams,
    decode_options,
)
from tflite_ops.graph.origins import index_path, standard_index

_INDEX_TYPES = (np.int32, np.int64, np.float32)
# The allowed numbers of inputs, and the number of outputs.
_ARITY = {
    MEDIAPIPE_POOL: ((1,), 2),
    TENSORFLOW_POOL: ((1,), 2),
    OWN_POOL: ((1,), 2),
    STANDARD_UNPOOL: ((2,), 1),
    OWN_UNPOOL: ((2, 3), 1),
    TRANSPOSE_CONV_BIAS: ((2, 3), 1),
}


def to_own_ops(graph: Graph, flat_overlap: str) -> None:
    """`flat_overlap` is "sum" where an unpool stands for the Addons layer, "last" for the TFLite kernel."""
    for node in graph.nodes:
        if node.op in _ARITY and (
            len(node.inputs) not in _ARITY[node.op][0] or len(node.outputs) != _ARITY[node.op][1]
        ):
            raise ConversionError(
                f"{label(graph, node)} has {len(node.inputs)} inputs and {len(node.outputs)} outputs"
            )
    # Renaming a pool hides what its indices mean, so they are all traced first.
    conventions = {n: standard_index(graph, n.inputs[1]) for n in graph.nodes if n.op == STANDARD_UNPOOL}
    mediapipe_indices = []
    for node in list(graph.nodes):
        options = decode_options(node)
        if isinstance(options, ArgmaxOptions):
            pool = MaxPoolOptions(
                options.kernel, options.stride, padding=options.padding, index=options.index
            )
            node.op, node.custom_options = OWN_POOL, pool.encode()
        elif isinstance(options, PoolParams) and node.op == MEDIAPIPE_POOL:
            node.op, node.custom_options = OWN_POOL, MaxPoolOptions(**vars(options)).encode()
            mediapipe_indices.append(node.outputs[1])
        elif isinstance(options, PoolParams):
            _to_own_unpool(graph, node, options, conventions[node], flat_overlap)
    for node in unpools(graph):
        node.inputs[1] = _before_casts(graph, node.inputs[1]) or node.inputs[1]
    graph.prune()
    for indices in mediapipe_indices:
        _keep_fraction(graph, indices)


def _before_casts(graph: Graph, indices: Tensor) -> Tensor | None:
    """A pool's indices, if these are the same but for their type."""
    for node in index_path(graph, indices):
        if node.op == OWN_POOL and node.outputs[1] is indices:
            return indices
        if node.op != "CAST" or indices.dtype not in _INDEX_TYPES:
            break
        indices = node.inputs[0]
    return None


def _to_own_unpool(graph: Graph, node: Node, given: PoolParams, index: str, flat_overlap: str) -> None:
    values, indices = node.inputs
    if index == "window":
        options = _window_form(graph, node, given)
    else:
        options = MaxUnpoolOptions(
            given.kernel, given.stride, padding=given.padding, index=index, overlap=flat_overlap
        )
    emit = Emitter()
    if indices.dtype == np.float32 and not _before_casts(graph, indices):
        # The standard op drops a fraction.
        node.inputs = [values, emit.cast(indices, np.int32)]
    node.op, node.custom_options = OWN_UNPOOL, options.encode()
    graph.replace(node, [*emit.nodes, node])


def _window_form(graph: Graph, node: Node, given: PoolParams) -> MaxUnpoolOptions:
    options = MaxUnpoolOptions(given.kernel, given.stride)
    if given.kernel == given.stride:
        return options
    if not (pooled := fixed_size(node.inputs[0], options)):
        raise ConversionError(f"{label(graph, node)} needs fixed sizes, since its kernel and stride differ")
    axes = list(zip(pooled, given.kernel, given.stride, strict=True))
    before = tuple(max(0, (n - 1) * (s - k)) // 2 for n, k, s in axes)
    return replace(
        options, padding="explicit", pad_before=before, output_size=tuple(n * k for n, k, _ in axes)
    )


def _keep_fraction(graph: Graph, indices: Tensor) -> None:
    """MediaPipe's pool adds 0.1 to its indices, which shows wherever something but an unpool reads them."""
    readers = graph.readers(indices)
    partners = [node for node in readers if reads_only_as_indices(node, indices)]
    pool = graph.producer(indices)
    if pool is None or (partners == readers and indices not in graph.outputs):
        return
    whole = pool.outputs[1] = replace(indices, name="")
    for node in partners:
        node.inputs[1] = whole
    emit = Emitter()
    emit.binary("ADD", whole, 0.1)
    emit.nodes[0].outputs = [indices]
    graph.replace(pool, [pool, *emit.nodes])
