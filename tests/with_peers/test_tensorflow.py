"""TensorFlow keeps a NaN that comes first in its window, so there is none here."""

import numpy as np
import pytest
import tensorflow as tf
from peer_cases import assert_same, cases, distinct

from tflite_ops import max_pool_with_argmax, max_unpool

pytestmark = pytest.mark.parametrize("padding", ["same", "valid"])


def their_pool(case, x, padding, index):
    return tf.nn.max_pool_with_argmax(
        x, case.kernel, case.stride, padding.upper(), include_batch_in_index=index == "tensor"
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("index", ["image", "tensor"])
def test_pool(padding, index, dtype):
    for case in cases(2, dtype=dtype):
        x = np.moveaxis(case.x, 1, -1)
        ours = max_pool_with_argmax(x, case.kernel, case.stride, padding, index=index)
        for got, expected in zip(ours, their_pool(case, x, padding, index), strict=True):
            assert_same(got, expected, case)


def test_unpool_as_scatter_nd(padding):
    for case in cases(2):
        x = np.moveaxis(case.x, 1, -1)
        values, indices = (tensor.numpy() for tensor in their_pool(case, x, padding, "tensor"))
        values = distinct(values)
        theirs = tf.reshape(tf.scatter_nd(indices.reshape(-1, 1), values.ravel(), [x.size]), x.shape)
        options = {"output_size": case.size, "index": "tensor", "overlap": "sum"}
        assert_same(max_unpool(values, indices, case.kernel, case.stride, padding, **options), theirs, case)
