"""Decides when a pool and its unpools may have MediaPipe's names.

A stock runtime takes those names on trust. Outside these conditions it gives wrong results with no error.
"""

import numpy as np

from tflite_ops.convert.base.emit import Emitter, set_sizes
from tflite_ops.convert.base.pairs import (
    fixed_size,
    front_padding,
    label,
    pool_options,
    reads_only_as_indices,
    unpool_options,
    window_options,
)
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import (
    MEDIAPIPE_POOL,
    OWN_POOL,
    STANDARD_UNPOOL,
    MaxPoolOptions,
    MaxUnpoolOptions,
    PoolParams,
    WindowOptions,
)


def obstacle(graph: Graph, pool: Node) -> str | None:
    """Why no padding or cropping can make this a standard pair, or None if some can."""
    options, indices = pool_options(pool), pool.outputs[1]
    if reason := _own_obstacle(pool):
        return reason
    if indices in graph.outputs:
        return "its indices are an output of the model"
    for reader in graph.readers(indices):
        if not reads_only_as_indices(reader, indices):
            return f"its indices are read by {label(graph, reader)}, which is not an unpool"
        if options.index != "window" or unpool_options(reader).index != "window":
            return (
                f"{label(graph, reader)} does not put each value back in its window, at every size and batch"
            )
        if unpool_options(reader).kernel != options.kernel:
            return f"{label(graph, reader)} has another kernel"
        if reason := _own_obstacle(reader):
            return f"for {label(graph, reader)}, {reason}"
    return None


def window_obstacle(options: WindowOptions) -> str | None:
    if len(options.kernel) != 2 or options.layout != "channels_last":
        return f"it is {len(options.kernel)}D {options.layout}, not 2D channels_last"
    if options.kernel != options.stride:
        return f"its kernel {options.kernel} differs from its stride {options.stride}"
    if options.extent != options.kernel:
        return f"it has the dilation {options.dilation}"
    return None


def _own_obstacle(node: Node) -> str | None:
    options = window_options(node)
    if reason := window_obstacle(options):
        return reason
    if node.inputs[0].dtype != np.float32:
        return f"its values are {node.inputs[0].dtype}, not float32"
    if options.activation != "none":
        return "it has an activation"
    if not all(fixed_size(tensor, options) for tensor in _image_and_pooled(node)):
        return "its height and width are not fixed"
    return None


def _image_and_pooled(node: Node) -> tuple[Tensor, Tensor]:
    ends = node.inputs[0], node.outputs[0]
    return ends if node.op == OWN_POOL else ends[::-1]


def _margins(node: Node) -> list[tuple[int, int]]:
    """How far the windows reach beyond the image on each side of each axis; negative if they fall short."""
    options = window_options(node)
    full, pooled = (tensor.shape[1:3] for tensor in _image_and_pooled(node))
    before = np.array(front_padding(options, full, pooled))
    after = np.multiply(pooled, options.kernel) - full - before
    return [(0, 0), *zip(before.tolist(), after.tolist(), strict=True), (0, 0)]


def fits_exactly(graph: Graph, pool: Node) -> bool:
    return not any(np.any(_margins(node)) for node in (pool, *graph.readers(pool.outputs[1])))


def fit(graph: Graph, pool: Node) -> None:
    """Pads and crops around the pair, so that its windows tile its image."""
    kernel = pool_options(pool).kernel
    emit = Emitter()
    pool.inputs = [_resize(emit, pool.inputs[0], _margins(pool), -np.inf)]
    pool.custom_options = MaxPoolOptions(kernel).encode()
    graph.replace(pool, [*emit.nodes, pool])
    for unpool in graph.readers(pool.outputs[1]):
        margins = [(-before, -after) for before, after in _margins(unpool)]
        options = MaxUnpoolOptions(kernel)
        values = unpool.inputs[0]
        tiled = set_sizes(
            Tensor(()), [values.sizes[0], *options.unpooled_size(values.shape[1:3]), values.sizes[3]]
        )
        emit = Emitter()
        emit.nodes.append(Node(unpool.op, unpool.inputs[:2], [tiled], custom_options=options.encode()))
        emit.replace(graph, unpool, [_resize(emit, tiled, margins, 0)])


def _resize(emit: Emitter, x: Tensor, margins: list[tuple[int, int]], fill: float) -> Tensor:
    cuts = np.maximum(0, np.negative(margins))
    sizes = [size and size - int(cut.sum()) for size, cut in zip(x.sizes, cuts, strict=True)]
    x = emit.slice(x, cuts[:, 0].tolist(), sizes)
    return emit.pad(x, [(max(0, before), max(0, after)) for before, after in margins], fill)


def rename(graph: Graph, pool: Node) -> None:
    kernel, indices = pool_options(pool).kernel, pool.outputs[1]
    encoded = PoolParams(kernel, kernel, "valid").encode()
    indices.dtype = np.dtype(np.float32)
    pool.op, pool.custom_options = MEDIAPIPE_POOL, encoded
    for unpool in graph.readers(indices):
        unpool.op, unpool.custom_options, unpool.inputs = STANDARD_UNPOOL, encoded, unpool.inputs[:2]
