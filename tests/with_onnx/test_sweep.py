import numpy as np
import onnxruntime
import pytest
from converted import assert_each_layer, assert_outputs, open_axes, run
from onnx_sweep import CHANNELS, SHAPES, Layer, layers, model_of

import tflite_ops
from tflite_ops.errors import ConversionError


def assert_agrees(swept, source, model, shape):
    x = np.random.default_rng(1).standard_normal(shape, np.float32)
    expected = onnxruntime.InferenceSession(source.SerializeToString()).run(None, {"x": x})
    assert_each_layer(swept, run(model, x), expected)


@pytest.mark.parametrize("rank", SHAPES)
def test_at_fixed_sizes(rank):
    swept = layers(rank)
    source = model_of(swept, SHAPES[rank])
    assert_agrees(swept, source, tflite_ops.convert(source), SHAPES[rank])


def test_at_open_sizes():
    swept = layers(2, resizable=True)
    source = model_of(swept, (2, CHANNELS, "height", "width"))
    model = tflite_ops.convert(source)
    assert open_axes(model) == [2, 3]
    for size in (32, 17), (41, 40), (14, 23):
        assert_agrees(swept, source, model, (2, CHANNELS, *size))


@pytest.mark.parametrize("opset", [9, 10])
def test_old_versions_of_the_ops(opset):
    op = "Upsample" if opset == 9 else "Resize"
    scales = [(2, 3), (1.5, 1.7)] + [(0.6, 0.5)] * (op == "Resize")
    swept = [
        Layer(op, np.float32([1, 1, *pair]), mode=mode) for pair in scales for mode in ("nearest", "linear")
    ]
    swept += [Layer("LogSoftmax", source="loud"), Layer("ReduceLogSumExp", source="loud", axes=[1])]
    source = model_of(swept, SHAPES[2], opset)
    assert_agrees(swept, source, tflite_ops.convert(source), SHAPES[2])


OPEN_SHAPE = (1, CHANNELS, "height", "width")


@pytest.mark.parametrize(
    ("layer", "shape", "reason"),
    [
        (Layer("AveragePool", kernel_shape=[8, 8], strides=[8, 8]), (1, 4, 48, 48), "adaptive"),
        (Layer("Resize", None, None, [1, 4, 30, 30]), (1, 4, 48, 48), "no earlier tensor"),
        (Layer("ReduceSum", [2, 3]), (1, 4, 48, 48), "built into"),
        (Layer("MaxPool", kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_LOWER"), OPEN_SHAPE, "padding"),
        (
            Layer("Resize", None, np.float32([1, 1, 0.5, 0.5]), mode="linear", antialias=1),
            OPEN_SHAPE,
            "blends",
        ),
    ],
    ids=["adaptive_pool", "size_from_nowhere", "half_a_mean", "same_lower", "antialias"],
)
def test_a_size_in_doubt_is_not_opened(layer, shape, reason):
    source = model_of([layer], shape)
    with pytest.raises(ConversionError, match=f"'layer0' cannot be resizable.*{reason}"):
        tflite_ops.convert(source, resizable=True)
    assert open_axes(tflite_ops.convert(source)) == []


def test_int8_leaves_open_coordinates_exact():
    nearest = Layer("Resize", None, np.float32([1, 1, 1.5, 1.5]), nearest_mode="round_prefer_floor")
    source = model_of([nearest], OPEN_SHAPE)
    x = np.random.default_rng(1).random((1, CHANNELS, 301, 203), np.float32)
    model = tflite_ops.convert(source, quantize="int8", calibration=[(x[:, :, :64, :64],)], min_agreement=0)
    assert open_axes(model) == [2, 3]
    [expected] = onnxruntime.InferenceSession(source.SerializeToString()).run(None, {"x": x})
    # Two steps of int8 in 0..1. A wrong cell would be off by a third on average.
    assert_outputs(run(model, x), [expected], 2 / 255)
