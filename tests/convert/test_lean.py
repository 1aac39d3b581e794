"""What the frameworks' converters leave behind is removed."""

import networks
import numpy as np
import pytest
from convert.helpers import assert_same, noise, ops, run

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.graph import Tensor, read_model, table

SHAPE = (1, 4, 6, 3)
SLOPES = np.float32([0.25, -0.5, 1.5])


def lean(layers, runtime):
    """The ops that are left of `layers(emit, x)`, once the result is seen to be the same."""
    net, emit = ModelBuilder(), Emitter()
    y = layers(emit, net.input(SHAPE))
    net.graph.nodes += emit.nodes
    source, x = net.build(y), noise(*SHAPE, seed=1)
    model = convert(source)
    assert_same(run(model, x, runtime=runtime), run(source, x), 1e-6)
    return ops(model)


def transpose(emit, x, order):
    return emit.op("TRANSPOSE", [x, as_tensor(order)], [x.sizes[axis] for axis in order])


def two_relus(emit, x):
    below = emit.binary("MUL", emit.binary("MUL", x, -1, "RELU"), SLOPES)
    return emit.binary("SUB", emit.op("RELU", [x]), below)


def maximum_and_minimum(emit, x):
    return emit.binary(
        "ADD", emit.binary("MAXIMUM", x, 0), emit.binary("MUL", emit.binary("MINIMUM", x, 0), 0.2)
    )


def selection(emit, x):
    positive = emit.op("GREATER", [x, as_tensor(0, np.float32)], dtype=bool)
    return emit.select(positive, x, emit.binary("MUL", x, SLOPES))


@pytest.mark.parametrize("spelling", [two_relus, maximum_and_minimum, selection])
def test_prelu_is_one_op(runtime, spelling):
    assert lean(spelling, runtime) == {"PRELU": 1}


def test_a_function_that_only_meets_prelu_at_two_points_is_kept(runtime):
    def bent(emit, x):
        return emit.binary(
            "ADD", emit.op("RELU", [x]), emit.binary("MAXIMUM", emit.binary("MINIMUM", x, 0), -0.5)
        )

    assert "PRELU" not in lean(bent, runtime)


def test_transposes_and_zeros_go(runtime):
    def channels_first(emit, x):
        x = transpose(emit, x, (0, 3, 1, 2))
        x = emit.binary("ADD", x, emit.op("PRELU", [x, Tensor.constant(SLOPES.reshape(3, 1, 1))]))
        zeros = Tensor.constant(np.zeros((1, 5, 4, 6), np.float32))
        x = emit.op("CONCATENATION", [x, zeros], (1, 8, 4, 6), options=table("ConcatenationOptions", axis=1))
        x = emit.slice(emit.op("RELU", [x]), (0, 1, 0, 2), (1, 6, 3, 4))
        return transpose(emit, emit.reshape(x, x.shape), (0, 2, 3, 1))

    assert lean(channels_first, runtime) == {"PRELU": 1, "ADD": 1, "PAD": 1, "RELU": 1, "SLICE": 1}


def test_constant_work_is_done_and_activations_are_fused(runtime):
    def layers(emit, x):
        factor = emit.binary("ADD", Tensor.constant(SLOPES), 1)
        return emit.op("RELU6", [emit.binary("MUL", emit.binary("ADD", x, np.zeros(SHAPE)), factor)])

    assert lean(layers, runtime) == {"MUL": 1}


@pytest.mark.parametrize("size", [4, None])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [
        (2, 2, "same"),
        (3, 2, "same"),
        (4, 2, "same"),
        (1, 2, "same"),
        (3, 2, "valid"),
        (5, 3, "valid"),
        (3, 1, "same"),
    ],
)
def test_a_resizable_transposed_convolution_computes_no_shape(runtime, kernel, stride, padding, size):
    net, weights = ModelBuilder(), (noise(3, kernel, kernel + 1, 2), noise(3))
    x = net.input((None, size, size, 2))
    source = net.build(net.transpose_conv(x, *weights, stride=stride, padding=padding, activation="relu"))
    model, x = convert(source), noise(2, size or 5, size or 7, 2)
    assert set(ops(model)) <= {"PAD", "CONV_2D", "DEPTH_TO_SPACE", "STRIDED_SLICE"}
    assert_same(run(model, x, runtime=runtime), run(source, x), 1e-5)


def weight_bytes(model):
    return sum(tensor.data.nbytes for tensor in read_model(model).main.tensors() if tensor.data is not None)


def test_enet_is_hardly_more_than_its_weights_and_float16_halves_it(runtime, caplog):
    source, x = networks.enet(32), np.abs(noise(1, 32, 32, 3))
    full, half = convert(source), convert(source, quantize="float16")
    assert len(full) < 1.1 * weight_bytes(source)
    assert weight_bytes(half) < 0.51 * weight_bytes(source)
    assert len(half) < 0.55 * len(full)
    assert "of labels agree" in caplog.text
    [got], [expected] = run(half, x, runtime=runtime), run(source, x)
    assert got.dtype == np.float32
    assert np.mean(got.argmax(-1) == expected.argmax(-1)) > 0.97


def test_float16_keeps_weights_that_it_cannot_hold():
    net = ModelBuilder()
    source = net.build(net.conv2d(net.input(SHAPE), 1e6 * noise(8, 3, 3, 3)))
    assert ops(convert(source, quantize="float16")) == {"CONV_2D": 1}
