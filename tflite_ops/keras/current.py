"""The layers for Keras 3."""

import functools
from typing import Any

import keras

from tflite_ops.errors import Error
from tflite_ops.keras import layers

if keras.backend.backend() != "tensorflow":
    raise Error(f"our layers need KERAS_BACKEND=tensorflow, not {keras.backend.backend()}")

_serializable = keras.saving.register_keras_serializable("tflite_ops")


class _Layer(keras.layers.Layer):
    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        # A program that imports tf_keras itself gets these classes too, and its graphs cannot hold them.
        if any(type(tensor).__module__.startswith("tf_keras") for tensor in keras.tree.flatten(inputs)):
            return self._legacy_twin(inputs, **kwargs)
        return super().__call__(inputs, **kwargs)

    @functools.cached_property
    def _legacy_twin(self) -> Any:
        from tflite_ops.keras import legacy

        return getattr(legacy, type(self).__name__).from_config(self.get_config() | {"dtype": None})


@_serializable
class MaxPoolingWithArgmax2D(layers.Pooling, _Layer):
    __doc__ = layers.Pooling.__doc__

    def compute_output_spec(self, x: Any) -> Any:
        shape, _ = self.compute_output_shape(x.shape)
        return keras.KerasTensor(shape, self.compute_dtype), keras.KerasTensor(shape, "int32")


@_serializable
class MaxUnpooling2D(layers.Unpooling, _Layer):
    __doc__ = layers.Unpooling.__doc__


@_serializable
class CropLike(layers.Cropping, _Layer):
    __doc__ = layers.Cropping.__doc__
