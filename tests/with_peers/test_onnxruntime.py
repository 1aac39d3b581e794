"""onnxruntime keeps a NaN that comes first, and refuses an `output_shape` below the window's own size."""

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto, helper
from peer_cases import assert_same, cases, distinct

from tflite_ops import max_pool_with_argmax, max_unpool

ONNX = {"layout": "channels_first", "index": "tensor"}
pytestmark = pytest.mark.parametrize("rank", [1, 2, 3])


def run_node(op, inputs, outputs, case, **attributes):
    node = helper.make_node(
        op, list(inputs), outputs, kernel_shape=case.kernel, strides=case.stride, **attributes
    )
    ends = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    graph = helper.make_graph([node], op, ends, [ValueInfoProto(name=name) for name in outputs])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def assert_same_pool(case, x, attributes, padding, **options):
    theirs = run_node("MaxPool", {"x": x}, ["values", "indices"], case, **attributes)
    ours = max_pool_with_argmax(x, case.kernel, case.stride, padding, **options, **ONNX)
    for got, expected in zip(ours, theirs, strict=True):
        assert_same(got, expected, case)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("dilation", [1, 2])
def test_pool_with_uneven_pads(rank, dilation, dtype):
    for case in cases(rank, 50, dtype):
        x = np.tile(case.x, (1, 1, *[dilation] * rank))
        after = [(k - 1) // 2 for k in case.kernel]
        attributes = {
            "pads": [*case.padding, *after],
            "dilations": [dilation] * rank,
            "ceil_mode": case.ceil_mode,
        }
        padding = list(zip(case.padding, after, strict=True))
        assert_same_pool(case, x, attributes, padding, dilation=dilation, ceil_mode=case.ceil_mode)


def test_same_upper_and_lower(rank):
    for case in cases(rank, 50):
        totals = [(-(-i // s) - 1) * s + k - i for i, k, s in zip(case.size, *case.window[:2], strict=True)]
        # onnxruntime does not clamp this total at zero, as ONNX's shape inference and TensorFlow do.
        if min(totals) >= 0:
            assert_same_pool(case, case.x, {"auto_pad": "SAME_UPPER"}, "same")
            lower = [(total - total // 2, total // 2) for total in totals]
            assert_same_pool(case, case.x, {"auto_pad": "SAME_LOWER"}, lower)


@pytest.mark.parametrize("with_shape", [False, True])
def test_unpool_scatters_over_the_whole_tensor(rank, with_shape):
    random = np.random.default_rng(0)
    for case in cases(rank, 50):
        values = distinct(case.x)
        size = [
            (n - 1) * s + k - 2 * p + with_shape for n, k, s, p in zip(case.size, *case.window, strict=True)
        ]
        shape = np.array([*values.shape[:2], *size])
        inputs = {"values": values, "indices": random.integers(shape.prod(), size=values.shape)}
        given = inputs | ({"shape": shape} if with_shape else {})
        [theirs] = run_node("MaxUnpool", given, ["y"], case, pads=case.padding * 2)
        ours = max_unpool(*inputs.values(), *case.window, output_size=size if with_shape else None, **ONNX)
        assert_same(ours, theirs, case)
