"""Keras ENet and SegNet-Basic, with our layers or with the unpools that people write by hand."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tflite_ops.keras import CropLike, MaxPoolingWithArgmax2D, MaxUnpooling2D


def by_coordinates(values, indices, shape):
    channels = shape[3]
    ones = tf.ones_like(indices)
    batch = ones * tf.reshape(tf.range(shape[0]), [-1, 1, 1, 1])
    row, column = indices // (shape[2] * channels), (indices // channels) % shape[2]
    places = tf.reshape(tf.stack([batch, row, column, ones * tf.range(channels)]), [4, tf.size(values)])
    return tf.scatter_nd(tf.transpose(places), tf.reshape(values, [-1]), shape)


def by_last_axis(values, indices, shape):
    batch = tf.broadcast_to(tf.range(shape[0])[:, None, None, None], tf.shape(indices))
    pixel = indices // shape[3]
    return tf.scatter_nd(
        tf.stack([batch, pixel // shape[2], pixel % shape[2], indices % shape[3]], -1), values, shape
    )


def by_image(values, indices, shape):
    batch = tf.ones_like(indices) * tf.reshape(tf.range(shape[0]), [-1, 1, 1, 1])
    places = tf.concat([tf.reshape(batch, [-1, 1]), tf.reshape(indices, [-1, 1])], 1)
    flat = tf.scatter_nd(places, tf.reshape(values, [-1]), [shape[0], shape[1] * shape[2] * shape[3]])
    return tf.reshape(flat, shape)


def by_tensor(values, indices, shape):
    """For indices that include the batch."""
    flat = tf.scatter_nd(tf.reshape(indices, [-1, 1]), tf.reshape(values, [-1]), [tf.reduce_prod(shape)])
    return tf.reshape(flat, shape)


def sizes(x):
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def doubled(x):
    batch, height, width, channels = sizes(x)
    return [batch, 2 * height, 2 * width, channels]


def by_addons_tag(values, indices, _):
    window = "list { i: 2 i: 2 }"
    attributes = {"pool_size": window, "strides": window, "padding": 's: "SAME"'}
    tag = " ".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items())

    @tf.function(experimental_implements=f'name: "addons:MaxUnpooling2D" {tag}')
    def unpool(values, indices):
        return by_coordinates(values, tf.cast(indices, tf.int32), doubled(values))

    return unpool(values, indices)


def hand_written(spelling, kernel=2, index_type="int64", takes_like=True, base=layers.Layer):
    """A `pool` function for the networks below, made of tf.nn.max_pool_with_argmax and `spelling`."""

    class Pool(base):
        def call(self, x):
            values, indices = tf.nn.max_pool_with_argmax(
                x, kernel, 2, "SAME", include_batch_in_index=spelling is by_tensor
            )
            return values, tf.cast(indices, index_type)

    class Unpool(base):
        def call(self, inputs):
            values, indices, *like = inputs
            shape = sizes(like[0]) if like else doubled(values)
            y = spelling(values, tf.cast(indices, tf.int32), shape)
            y.set_shape([size if isinstance(size, int) else None for size in shape])
            return y

    def pool(x):
        values, indices = Pool()(x)
        return values, lambda y: Unpool()([y, indices, x] if takes_like else [y, indices])

    return pool


def our_pool(x):
    """The pooled values, and the function that undoes this pool."""
    values, indices = MaxPoolingWithArgmax2D()(x)
    return values, lambda y: MaxUnpooling2D()([y, indices, x])


def conv(x, channels, kernel=1, kind=layers.Conv2D, **options):
    return kind(channels, kernel, padding="same", kernel_initializer="he_normal", **options)(x)


def normalised(x, gain=1):
    """Batch norm with statistics that are not the identity, as after training."""
    spread = keras.initializers.RandomUniform
    return layers.BatchNormalization(
        gamma_initializer=spread(0.7 * gain, 1.1 * gain),
        moving_mean_initializer=spread(-0.1, 0.1),
        moving_variance_initializer=spread(0.8, 1.2),
    )(x)


def prelu(x):
    return layers.PReLU(keras.initializers.RandomUniform(0.05, 0.4), shared_axes=[1, 2])(x)


def segnet_basic(size, pool=our_pool, width=64, kernel=7, levels=4, batch=None):
    x = picture = keras.Input((*size, 3), batch)
    unpools = []
    for _ in range(levels):
        x, unpool = pool(layers.ReLU()(normalised(conv(x, width, kernel))))
        unpools.append(unpool)
    for unpool in reversed(unpools):
        x = normalised(conv(unpool(x), width, kernel))
    return keras.Model(picture, conv(x, 12))


def enet(size, pool=our_pool, batch=None):
    def unit(x, channels, kernel=1, **options):
        return prelu(normalised(conv(x, channels, kernel, use_bias=False, **options)))

    def join(main, branch):
        branch = normalised(conv(branch, main.shape[-1], use_bias=False), gain=0.3)
        return prelu(main + layers.SpatialDropout2D(0.1)(branch))

    def regular(x, dilation=1):
        return join(x, unit(unit(x, x.shape[-1] // 4), x.shape[-1] // 4, 3, dilation_rate=dilation))

    def asymmetric(x):
        return join(x, unit(conv(unit(x, 32), 32, (5, 1), use_bias=False), 32, (1, 5)))

    def down(x, channels):
        main, unpool = pool(x)
        main = keras.ops.pad(main, [(0, 0), (0, 0), (0, 0), (0, channels - x.shape[-1])])
        return join(main, unit(unit(x, channels // 4, 2, strides=2), channels // 4, 3)), unpool

    def up(x, channels, unpool):
        main = unpool(normalised(conv(x, channels, use_bias=False)))
        branch = unit(unit(x, channels // 4), channels // 4, 3, kind=layers.Conv2DTranspose, strides=2)
        return join(main, CropLike()([branch, main]))

    picture = keras.Input((*size, 3), batch)
    x = layers.Concatenate()([conv(picture, 13, 3, strides=2), layers.MaxPool2D(padding="same")(picture)])
    x, unpool_first = down(prelu(normalised(x)), 64)
    for _ in range(4):
        x = regular(x)
    x, unpool_second = down(x, 128)
    for first, second in 2 * [(2, 4), (8, 16)]:
        x = regular(asymmetric(regular(regular(x), first)), second)
    x = regular(regular(up(x, 64, unpool_second)))
    x = regular(up(x, 16, unpool_first))
    return keras.Model(picture, conv(x, 12, 2, layers.Conv2DTranspose, strides=2))


def pictures(*shape):
    return np.random.default_rng(1).random(shape, np.float32)
