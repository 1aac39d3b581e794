"""Keeps a dilated convolution one op while a model is traced for conversion.

TensorFlow spells it as space-to-batch, a convolution and batch-to-space. Its converter joins those again only
if every size is fixed, which the batch of a Keras model seldom is.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import tensorflow as tf

_convolution, _depthwise = tf.nn.convolution, tf.nn.depthwise_conv2d


@contextlib.contextmanager
def native_dilation() -> Iterator[None]:
    natives: dict[str, Any] = {"convolution": _native_convolution, "depthwise_conv2d": _native_depthwise}
    # tf-keras calls the second module.
    with mock.patch.multiple(tf.nn, **natives), mock.patch.multiple(tf.compat.v2.nn, **natives):
        yield


def _native_convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    if _is_native(input, data_format, dilations):
        return tf.nn.conv2d(input, filters, strides or 1, padding, dilations=dilations, name=name)
    return _convolution(input, filters, strides, padding, data_format, dilations, name)


def _native_depthwise(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    if _is_native(input, data_format, dilations):
        native = tf.compat.v1.nn.depthwise_conv2d_native
        return native(input, filter, strides, padding, dilations=[1, *dilations, 1], name=name)
    return _depthwise(input, filter, strides, padding, data_format, dilations, name)


def _is_native(x: Any, data_format: str | None, dilations: Any) -> bool:
    # The native ops are only traced: not every CPU kernel takes a dilation.
    is_image = not tf.executing_eagerly() and len(x.shape) == 4 and data_format in (None, "NHWC")
    return is_image and isinstance(dilations, tuple | list) and len(dilations) == 2
