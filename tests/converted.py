"""What the tests of the PyTorch and ONNX front ends ask of a converted file."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import running

from tflite_ops.convert.base.evaluate import Probe, evaluate
from tflite_ops.convert.base.int8 import real_values, stored_values
from tflite_ops.graph import read_model

# What ENet and SegNet are made of. Anything else is layout or index arithmetic that was left over.
NETWORK_OPS = {
    *("CONV_2D", "CONV_3D", "TRANSPOSE_CONV", "MAX_POOL_2D", "PRELU", "RELU", "ADD", "MUL", "CONCATENATION"),
    *("PAD", "SLICE", "STRIDED_SLICE", "Convolution2DTransposeBias"),
    *("MaxPoolingWithArgmax2D", "MaxUnpooling2D", "TfliteOpsMaxPool", "TfliteOpsMaxUnpool"),
}


def run(model, *inputs):
    return running.run(running.load(model, "litert"), *inputs)


def assert_outputs(outputs, expected, tolerance=1e-5):
    assert [(y.shape, y.dtype) for y in outputs] == [(y.shape, y.dtype) for y in expected]
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


def assert_each_layer(layers, outputs, expected):
    """For a sweep. Names every layer that is off by more than rounding."""

    def agrees(got, wanted):
        tolerance = 2e-5 * max(1, np.abs(wanted).max())
        return got.shape == wanted.shape and np.abs(got - wanted).max() <= tolerance

    triples = zip(layers, outputs, expected, strict=True)
    assert [repr(layer) for layer, got, wanted in triples if not agrees(got, wanted)] == []


def open_axes(model):
    return [axis for axis, size in enumerate(read_model(model).main.inputs[0].sizes) if size is None]


def tensor_names(model, op):
    return [node.outputs[0].name for node in read_model(model).main.nodes if node.op == op]


def op_counts(model):
    return Counter(node.op for node in read_model(model).main.nodes)


def assert_labels_agree(scores, expected):
    labels = expected.argmax(1)
    assert np.bincount(labels.ravel()).max() < 0.9 * labels.size, "one class would agree by chance"
    assert scores.shape == expected.shape
    assert np.mean(scores.argmax(1) == labels) >= 0.999


def assert_lean(model):
    """For a network that takes and returns channels-first, and so has a transpose at each end."""
    graph = read_model(model).main
    inner = [
        node for node in graph.nodes if not {*node.inputs, *node.outputs} & {*graph.inputs, *graph.outputs}
    ]
    assert len(graph.nodes) - len(inner) == 2
    assert {node.op for node in inner} <= NETWORK_OPS
    constants = [tensor.data for tensor in graph.tensors() if tensor.data is not None]
    # Only weights have more than one long axis. A bias may well be zero.
    assert all(data.dtype == np.float32 and data.any() for data in constants if data.size > 128)


def int8_layer_errors(model, float_model, *inputs):
    """For each layer of the float model, by name: the int8 file's largest error in it, in steps of its scale.

    Each float layer is given the int8 file's own inputs to it. So no error is handed on, nor does a pool's
    index move, and every cell can be held to its rounding.
    """
    quantized, exact = read_model(model), read_model(float_model)
    # A layer and the pad before it have one name.
    stored = {
        (tensor.name, tensor.shape): tensor
        for node in quantized.main.nodes
        for tensor in node.outputs
        if tensor.quantization
    }
    seen = evaluate(quantized, quantized.main, inputs, list(stored.values()))
    computed = [t for t in exact.main.tensors() if t.data is None]
    twins = {t: stored[t.name, t.shape] for t in computed if (t.name, t.shape) in stored}
    fed = dict(zip(exact.main.inputs, inputs, strict=True))
    fed |= {tensor: real_values(twin, seen[twin]) for tensor, twin in twins.items()}
    results = [tensor for tensor in twins if tensor not in exact.main.inputs]
    assert set(exact.main.outputs) <= set(results)
    expected = Probe(exact, exact.main, list(fed), results)(fed)
    return {
        t.name: np.abs(stored_values(twins[t], expected[t]).astype(int) - seen[twins[t]]).max()
        for t in results
    }


def code_blocks(page):
    """The Python code of a page under docs/."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)
