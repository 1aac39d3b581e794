"""Makes indices that only unpools read as small as they can be: offsets within the pool's window."""

import math
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.pairs import (
    fixed_size,
    front_padding,
    overlaps,
    pool_options,
    pools,
    reads_only_as_indices,
    unpool_options,
    unpools,
)
from tflite_ops.graph import Graph, Node
from tflite_ops.graph.options import MaxUnpoolOptions


def fix_output_sizes(graph: Graph) -> None:
    """Drops an unpool's third input where its size is fixed, so that the tensor need not stay alive."""
    for node in unpools(graph):
        options = unpool_options(node)
        if len(node.inputs) == 3 and (size := fixed_size(node.inputs[2], options)):
            node.inputs.pop()
            node.custom_options = replace(options, output_size=size).encode()


def narrow_indices(graph: Graph) -> None:
    for pool in pools(graph):
        options, indices = pool_options(pool), pool.outputs[1]
        readers = graph.readers(indices)
        if indices in graph.outputs or not all(reads_only_as_indices(node, indices) for node in readers):
            continue
        narrowed = {node: same for node in readers if (same := _in_window_terms(pool, node))}
        if len(narrowed) < len(readers):
            continue
        for node, same in narrowed.items():
            node.custom_options = replace(same, overlap=same.overlap if overlaps(same) else "last").encode()
        pool.custom_options = replace(options, index="window").encode()
        indices.dtype = np.dtype(np.uint8 if math.prod(options.kernel) <= 256 else np.int32)


def _in_window_terms(pool: Node, unpool: Node) -> MaxUnpoolOptions | None:
    """Options with which the unpool writes the same cells from the pool's window offsets, if any do."""
    source, given = pool_options(pool), unpool_options(unpool)
    image = pool.inputs[0]
    if source.layout != given.layout:
        return None
    if "window" in (source.index, given.index):
        return given if source.index == given.index else None
    conventions = {source.index, given.index}
    if len(conventions) > 1 and (conventions != {"image", "tensor"} or image.sizes[0] != 1):
        return None
    window = {
        key: getattr(source, key)
        for key in ("kernel", "stride", "dilation", "padding", "pad_before", "pad_after")
    }
    same = replace(given, index="window", **window)
    if unpool.inputs[2:] == [image]:
        return same
    full, pooled = fixed_size(image, source), fixed_size(pool.outputs[1], source)
    if not full or not pooled or len(unpool.inputs) == 3:
        return None
    size = given.unpooled_size(pooled)
    if size == full:
        return replace(same, output_size=size)
    # A flat index names the same cell in an image of another height, if that holds every window.
    before = tuple(int(amount) for amount in front_padding(source, full, pooled) if isinstance(amount, int))
    reach = min(full[0], (pooled[0] - 1) * source.stride[0] + source.extent[0] - before[0])
    counts_within_image = source.index == given.index == "plane" or (
        source.layout == "channels_last" and (conventions == {"image"} or image.sizes[0] == 1)
    )
    if size[1:] == full[1:] and size[0] >= reach and counts_within_image:
        return replace(same, padding="explicit", pad_before=before, pad_after=(), output_size=size)
    return None
