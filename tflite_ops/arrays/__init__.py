"""Pool and unpool on arrays, with no model and no runtime."""

from tflite_ops.arrays.functions import max_pool_with_argmax, max_unpool

__all__ = ["max_pool_with_argmax", "max_unpool"]
