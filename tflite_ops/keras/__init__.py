"""Trainable Keras layers that `tflite_ops.convert` turns into our ops.

They belong to the Keras that `tf.keras` is: Keras 3, or tf-keras if TF_USE_LEGACY_KERAS is set.
"""

from typing import TYPE_CHECKING

import tensorflow as tf

if TYPE_CHECKING or not tf.keras.layers.Layer.__module__.startswith("tf_keras"):
    from tflite_ops.keras.current import CropLike, MaxPoolingWithArgmax2D, MaxUnpooling2D
else:
    from tflite_ops.keras.legacy import CropLike, MaxPoolingWithArgmax2D, MaxUnpooling2D

__all__ = ["CropLike", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"]
