"""The layers for tf-keras."""

import tf_keras

from tflite_ops.keras import layers

_serializable = tf_keras.saving.register_keras_serializable("tflite_ops")


@_serializable
class MaxPoolingWithArgmax2D(layers.Pooling, tf_keras.layers.Layer):
    __doc__ = layers.Pooling.__doc__


@_serializable
class MaxUnpooling2D(layers.Unpooling, tf_keras.layers.Layer):
    __doc__ = layers.Unpooling.__doc__


@_serializable
class CropLike(layers.Cropping, tf_keras.layers.Layer):
    __doc__ = layers.Cropping.__doc__
