"""PyTorch's scatter_ as an unpool, after an export to ONNX."""

import numpy as np
import pytest
from converted import assert_outputs, op_counts, run
from onnx.helper import make_node as node
from with_onnx.test_ops import PLAIN, expected_of, make_model, randn

import tflite_ops


@pytest.mark.parametrize(("batch", "reduction"), [(1, "none"), (2, "add")])
def test_scatter_elements_becomes_one_op(batch, reduction):
    x = randn(batch, 3, 6, 8)
    nodes = [
        node("MaxPool", ["x"], ["v", "i"], **PLAIN),
        node("Sub", ["i", "first_cells"], ["in_plane"]),
        node("Reshape", ["in_plane", "planes"], ["places"]),
        node("Reshape", ["v", "planes"], ["values"]),
        node("ScatterElements", ["zeros", "places", "values"], ["flat"], axis=2, reduction=reduction),
        node("Reshape", ["flat", "shape"], ["y"]),
    ]
    constants = {
        "first_cells": np.arange(0, x.size, 6 * 8).reshape(batch, 3, 1, 1),
        "planes": [batch, 3, -1],
        "zeros": np.zeros((batch, 3, 6 * 8), np.float32),
        "shape": x.shape,
    }
    source = make_model(nodes, {"x": x}, ["y"], **constants)
    content = tflite_ops.convert(source)
    assert op_counts(content) == {"TRANSPOSE": 2, "MaxPoolingWithArgmax2D": 1, "MaxUnpooling2D": 1}
    assert_outputs(run(content, x), expected_of(source, x=x))
