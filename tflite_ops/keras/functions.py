"""Pool, unpool and crop in differentiable TensorFlow ops, for NHWC tensors of any size."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tflite_ops.graph.options import MaxPoolOptions, MaxUnpoolOptions, WindowOptions
from tflite_ops.graph.windows import same_padding


def max_pool(options: MaxPoolOptions, x: Any) -> list[Any]:
    size = _sizes(x)[1:3]
    pooled = options.pooled_size(size)
    padding = _padding(options, pooled, size)
    # Padding is NaN, which never beats a number.
    x = tf.pad(x, [(0, 0), *padding, (0, 0)], constant_values=float("nan"))
    rows, columns = _origins(options, pooled, padding)
    # A window of nothing but NaN points at its first real cell.
    indices = tf.maximum(-rows, 0) * options.kernel[1] + tf.maximum(-columns, 0)
    values = None
    for index, offsets in enumerate(itertools.product(*map(range, options.kernel))):
        ranges = [
            slice(d, d + (n - 1) * s + 1, s) for d, n, s in zip(offsets, pooled, options.stride, strict=True)
        ]
        cells = x[:, ranges[0], ranges[1]]
        if values is None:
            values, indices = cells, tf.broadcast_to(indices, tf.shape(cells))
            continue
        wins = (cells > values) | (tf.math.is_nan(values) & ~tf.math.is_nan(cells))
        values, indices = tf.where(wins, cells, values), tf.where(wins, index, indices)
    return [values, indices]


def max_unpool(options: MaxUnpoolOptions, values: Any, indices: Any, like: Any = None) -> list[Any]:
    batch, *pooled, channels = _sizes(values)
    height, width = size = options.unpooled_size(tuple(pooled)) if like is None else _sizes(like)[1:3]
    rows, columns = _origins(options, pooled, _padding(options, pooled, size))
    indices = tf.cast(indices, tf.int32)
    rows, columns = rows + indices // options.kernel[1], columns + indices % options.kernel[1]
    limits = ((indices, options.kernel[0] * options.kernel[1]), (rows, height), (columns, width))
    inside = tf.reduce_all([tf.reduce_all((value >= 0) & (value < limit)) for value, limit in limits])
    tf.debugging.Assert(inside, ["MaxUnpooling2D: an index lies outside its window or the output"])

    images = tf.range(batch)[:, None, None, None]
    cells = ((images * height + rows) * width + columns) * channels + tf.range(channels)
    count = batch * height * width * channels
    if options.overlap == "last" and any(k > s for k, s in zip(options.kernel, options.stride, strict=True)):
        order = tf.reshape(tf.range(tf.size(values)), tf.shape(values))
        is_last = order == tf.gather(tf.math.unsorted_segment_max(order, cells, count), cells)
        values = tf.where(is_last, values, tf.zeros_like(values))
    return [tf.reshape(tf.math.unsorted_segment_sum(values, cells, count), (batch, height, width, channels))]


def crop(x: Any, like: Any, offsets: Mapping[int, int], shape: Sequence[int | None]) -> Any:
    axes = range(len(shape))
    if all(x.shape[axis] is not None and like.shape[axis] is not None for axis in offsets):
        cuts = {n: slice(start, start + like.shape[n]) for n, start in offsets.items()}
        return tf.identity(x) if tuple(x.shape) == shape else x[tuple(cuts.get(n, slice(None)) for n in axes)]
    # The ops of `ModelBuilder.crop`, which follow a resize and refuse a window past the edge.
    sizes = tf.gather(
        tf.concat([tf.shape(x), tf.shape(like)], 0), [n + len(axes) * (n in offsets) for n in axes]
    )
    x = x[tuple(slice(offsets.get(n), None) for n in axes)]
    return tf.ensure_shape(tf.reshape(tf.strided_slice(x, [0] * len(axes), sizes), sizes), shape)


def _sizes(x: Any) -> tuple[Any, ...]:
    """Plain integers where the sizes are known, which keeps shapes static."""
    return tuple(tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape))


def _padding(options: WindowOptions, pooled: Sequence[Any], size: Sequence[Any]) -> list[tuple[Any, Any]]:
    if options.padding == "valid":
        return [(0, 0), (0, 0)]
    axes = zip(size, pooled, options.extent, options.stride, strict=True)
    return [same_padding(*axis, maximum=tf.maximum) for axis in axes]


def _origins(options: WindowOptions, pooled: Sequence[Any], padding: Sequence[Any]) -> tuple[Any, Any]:
    """The first row and column of each window, shaped to broadcast over NHWC."""
    rows, columns = (
        tf.range(n) * s - pad[0] for n, s, pad in zip(pooled, options.stride, padding, strict=True)
    )
    return rows[:, None, None], columns[:, None]
