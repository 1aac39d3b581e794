"""Running and reading converted files."""

from collections import Counter

import numpy as np
from running import load
from running import run as invoke

import tflite_ops
from tflite_ops.graph import read_model

TARGETS = ("plugin", "mediapipe", "builtin")
OWN = {"TfliteOpsMaxPool", "TfliteOpsMaxUnpool"}
STANDARD = {"MaxPoolingWithArgmax2D", "MaxUnpooling2D"}


def run(model, *inputs, runtime=None):
    """With this library if the file has a custom op, and otherwise on the bare runtime."""
    return invoke(load(model, runtime, "interpreter" if custom_ops(model) else "stock"), *inputs)


def run_on_stock_litert(model, *inputs):
    return invoke(load(model, "litert", "stock"), *inputs)


def ops(model):
    return Counter(node.op for node in read_model(model).main.nodes)


def custom_ops(model):
    return {node.op for graph in read_model(model).graphs for node in graph.nodes if node.is_custom}


def image(rows):
    return np.array(rows, np.float32)[None, ..., None]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def many_ties(*shape):
    return np.random.default_rng(0).integers(-3, 2, shape).astype(np.float32)


def pair(shape, kernel=2, stride=None, padding=0, *, overlap="last", ceil_mode=False, **window):
    """A pool, and an unpool back to the input's size."""
    net = tflite_ops.ModelBuilder()
    x = net.input(shape)
    values, indices = net.max_pool_with_argmax(x, kernel, stride, padding, ceil_mode=ceil_mode, **window)
    return net.build(
        net.max_unpool(values, indices, kernel, stride, padding, like=x, overlap=overlap, **window)
    )


def assert_same(got, expected, tolerance=0.0):
    for one, other in zip(got, expected, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)
