"""The ways in which people write an unpool in TensorFlow. They share one slow conversion."""

import keras_networks as networks
import numpy as np
import pytest
import tensorflow as tf
from converted import assert_outputs, op_counts, run
from keras_networks import sizes

import tflite_ops

CHANNELS = 4


def pool(x, **options):
    return tf.nn.max_pool_with_argmax(x, 2, 2, "SAME", **options)


def image_numbers(indices):
    return tf.zeros_like(indices) + tf.range(tf.shape(indices, indices.dtype)[0])[:, None, None, None]


def coordinates(indices, x):
    """In the type that the pool gives, which TFLite cannot divide."""
    _, _, width, channels = tf.unstack(tf.shape(x, indices.dtype))
    channel = tf.zeros_like(indices) + tf.range(indices.shape[3], dtype=indices.dtype)
    places = [image_numbers(indices), indices // (width * channels), indices // channels % width, channel]
    return tf.stack(places, -1)


def cells(indices):
    return tf.stack([tf.reshape(image_numbers(indices), [-1]), tf.reshape(indices, [-1])], 1)


def rows(x):
    shape = tf.shape(x, tf.int64)
    return tf.stack([shape[0], tf.reduce_prod(shape[1:])])


def int64_coordinates(x):
    values, indices = pool(x)
    return tf.scatter_nd(coordinates(indices, x), 3 * values, tf.shape(x, tf.int64))


def remainders_by_subtraction(x):
    values, indices = pool(x, include_batch_in_index=True)
    places, rest = [], tf.cast(indices, tf.int32)
    for size in sizes(x)[::-1]:
        places.insert(0, rest - rest // size * size)
        rest //= size
    return tf.scatter_nd(tf.stack(places, -1), 3 * values, sizes(x))


def unravelled(x):
    values, indices = pool(x, include_batch_in_index=True)
    places = tf.unravel_index(tf.reshape(indices, [-1]), tf.shape(x, tf.int64))
    return tf.scatter_nd(tf.transpose(places), tf.reshape(3 * values, [-1]), tf.shape(x, tf.int64))


def channels_first_coordinates(x):
    values, indices = pool(x)
    places = tf.reshape(tf.transpose(coordinates(indices, x), [0, 3, 1, 2, 4]), [-1, 4])
    flat = tf.reshape(tf.transpose(3 * values, [0, 3, 1, 2]), [-1])
    return tf.sparse.to_dense(tf.sparse.reorder(tf.SparseTensor(places, flat, tf.shape(x, tf.int64))))


def batch_added(x):
    values, indices = pool(x)
    places = tf.reshape(indices + image_numbers(indices) * rows(x)[1], [-1, 1])
    return tf.reshape(tf.scatter_nd(places, tf.reshape(3 * values, [-1]), [tf.size(x, tf.int64)]), sizes(x))


def cumprod(x):
    values, indices = pool(x)
    count = tf.math.cumprod(tf.shape(values))[-1]
    return tf.reshape(tf.scatter_nd(cells(indices), tf.reshape(3 * values, [count]), rows(x)), sizes(x))


def sparse(x):
    values, indices = pool(x)
    return tf.SparseTensor(cells(indices), tf.reshape(3 * values, [-1]), rows(x))


def sparse_to_dense(x):
    return tf.reshape(tf.sparse.to_dense(tf.sparse.reorder(sparse(x))), sizes(x))


def sparse_add(x):
    return tf.reshape(tf.sparse.add(tf.zeros(rows(x)), sparse(x)), sizes(x))


def segment_sum(x):
    values, indices = pool(x, include_batch_in_index=True)
    flat = tf.math.unsorted_segment_sum(tf.reshape(3 * values, [-1]), tf.reshape(indices, [-1]), tf.size(x))
    return tf.reshape(flat, sizes(x))


def update_of_zeros(x):
    values, indices = pool(x)
    return tf.tensor_scatter_nd_update(tf.zeros_like(x), coordinates(indices, x), 3 * values)


def addition_to_zeros(x):
    values, indices = pool(x)
    return tf.tensor_scatter_nd_add(tf.zeros(tf.shape(x)), coordinates(indices, x), 3 * values)


def gradient_of(pooled):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            values = pooled(x)
        return tape.gradient(values, x, 3 * values)

    return gradient


def fewer_channels(x):
    values, indices = (y[..., 1:3] for y in pool(x))
    return tf.scatter_nd(coordinates(indices, x), 3 * values, [*sizes(x)[:3], 2])


def more_channels(x):
    values, indices = pool(x)
    indices = tf.pad(indices, [(0, 0), (0, 0), (0, 0), (0, CHANNELS)])
    return tf.scatter_nd(
        coordinates(indices, x), tf.tile(3 * values, [1, 1, 1, 2]), [*sizes(x)[:3], 2 * CHANNELS]
    )


def cropped(x):
    values, indices = (y[:, 1:, :-1] for y in pool(x))
    return networks.by_image(3 * values, tf.cast(indices, tf.int32), sizes(x))


def scaled_afterwards(x):
    values, indices = pool(x)
    return tf.nn.relu(networks.by_image(3 * values, tf.cast(indices, tf.int32), sizes(x)) * 3 + 1)


SPELLINGS = {
    **{
        f.__name__: f
        for f in (int64_coordinates, remainders_by_subtraction, unravelled, batch_added, cumprod)
    },
    **{f.__name__: f for f in (sparse_to_dense, sparse_add, segment_sum, update_of_zeros, addition_to_zeros)},
    **{
        f.__name__: f
        for f in (channels_first_coordinates, fewer_channels, more_channels, cropped, scaled_afterwards)
    },
    "plain_gradient": gradient_of(lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME")),
    "overlapping_gradient": gradient_of(lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID")),
    "argmax_gradient": gradient_of(lambda x: pool(x)[0]),
}
POOLS = ("MaxPoolingWithArgmax2D", "TfliteOpsMaxPool")
UNPOOLS = ("MaxUnpooling2D", "TfliteOpsMaxUnpool")
# What the spellings do to their values, and to indices that they crop or pad.
OTHER_OPS = {"MUL", "ADD", "TILE", "STRIDED_SLICE", "PAD"}


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("declared", "other"),
    [
        ((1, None, None), (1, 7, 10)),
        ((3, 5, 7), (3, 5, 7)),
        ((None, 6, 8), (4, 6, 8)),
        ((None, None, None), (2, 9, 12)),
    ],
)
def test_every_spelling_becomes_one_op(declared, other, caplog):
    @tf.function(input_signature=[tf.TensorSpec([*declared, CHANNELS])])
    def spelled(x):
        return {name: spelling(x * (2 + n)) for n, (name, spelling) in enumerate(SPELLINGS.items())}

    content, x = tflite_ops.convert(spelled), noise(*other, CHANNELS)
    ops = op_counts(content)
    assert "is kept" not in caplog.text
    assert set(ops) <= {*POOLS, *UNPOOLS, *OTHER_OPS}
    assert [sum(ops[name] for name in kind) for kind in (POOLS, UNPOOLS)] == [len(SPELLINGS)] * 2
    assert_outputs(run(content, x), [y.numpy() for y in tf.nest.flatten(spelled(x))], 1e-4)


def test_a_scatter_that_is_kept_is_named_with_the_reason(caplog):
    @tf.function(input_signature=[tf.TensorSpec((1, 4, 4, CHANNELS))])
    def lookalikes(x):
        values, indices = pool(x)

        def scatter(name, places):
            return abs(tf.scatter_nd(coordinates(places, x), values, tf.shape(x, tf.int64), name=name))

        return [
            scatter("mirrored", 63 - indices),
            scatter("mixed", tf.maximum(indices, tf.reverse(indices, [1]))),
            scatter("data", tf.cast(values > 0.5, tf.int64)),
            scatter("fixed", tf.ones_like(indices)),
        ]

    tflite_ops.convert(lookalikes)
    warnings = [message for message in caplog.messages if "is kept" in message]
    kept = sorted(message.split("'")[1] + message.rpartition(":")[2] for message in warnings)
    assert kept == [
        "data its coordinates do not come from one pool's indices alone",
        "mirrored it does not act as an unpool",
        "mixed its coordinates pass through MAXIMUM, which mixes indices",
    ]
