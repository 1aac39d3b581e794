"""What the frameworks' converters leave behind is removed."""

from functools import partial

import networks
import numpy as np
import pytest
from convert.helpers import assert_same, noise, ops, run

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert.base.emit import Emitter, as_tensor, known, set_sizes
from tflite_ops.convert.passes import simplify
from tflite_ops.graph import Graph, Tensor, read_model, table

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


def test_transposes_that_cancel_go_though_others_would_multiply(runtime):
    def both(emit, x):
        halves = [transpose(emit, emit.op(op, [x]), (0, 3, 1, 2)) for op in ("TANH", "ABS")]
        x = emit.op("CONCATENATION", halves, (1, 6, 4, 6), options=table("ConcatenationOptions", axis=1))
        x = transpose(emit, emit.op("SIN", [transpose(emit, x, (0, 2, 3, 1))]), (0, 2, 1, 3))
        parts = [emit.op("SIN", [emit.slice(x, (0, i, 0, 0), (1, 1, 4, 6))]) for i in range(6)]
        return emit.op("ADD_N", parts)

    assert lean(both, runtime)["TRANSPOSE"] == 1


@pytest.mark.parametrize("seed", range(12))
def test_transposes_and_reshapes_become_one_reshape_only_if_no_element_moves(runtime, seed):
    random = np.random.default_rng(seed)
    first, last = random.permutation(3), random.permutation(4)
    unfolded = [size for axis in first for size in [(1,), (4, 6), (3,)][axis]]

    def detour(emit, x, order):
        x = transpose(emit, emit.op("SIN", [emit.reshape(x, (1, 24, 3))]), first)
        return transpose(emit, emit.reshape(x, unfolded), order)

    for order in (last, [unfolded.index(size) for size in SHAPE]):
        places = np.arange(72).reshape(1, 24, 3).transpose(first).reshape(unfolded).transpose(order)
        moves = (places.ravel() != np.arange(72)).any()
        assert ("TRANSPOSE" in lean(partial(detour, order=order), runtime)) == moves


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


def five_steps(emit, x):
    twice_below = emit.binary("SUB", x, emit.op("ABS", [x]))
    below = emit.binary("MUL", emit.binary("MUL", twice_below, SLOPES), 0.5)
    return emit.binary("ADD", emit.op("RELU", [x]), below)


def test_the_prelu_of_tensorflow_1(runtime):
    assert lean(five_steps, runtime) == {"PRELU": 1}


def dropout(emit, x, keep, noise_shape):
    uniform = emit.op("RANDOM_UNIFORM", [emit.vector(noise_shape)], known(noise_shape), np.float32)
    emit.nodes[-1].options = table("RandomOptions", seed=1)
    return emit.binary("MUL", x, emit.op("FLOOR", [emit.binary("ADD", uniform, keep)]))


def simplified(layers, *shapes):
    """The ops that the passes leave of `layers(emit, *inputs)`."""
    emit, inputs = Emitter(), [set_sizes(Tensor(()), shape) for shape in shapes]
    graph = Graph(inputs, [emit.op("TANH", [layers(emit, *inputs)])], emit.nodes)
    simplify(graph)
    return {node.op for node in graph.nodes} - {"TANH"}


@pytest.mark.parametrize("shape", [SHAPE, (None, None, None, 3)])
@pytest.mark.parametrize("is_spatial", [False, True])
def test_a_dropout_goes_only_if_it_keeps_everything(shape, is_spatial):
    def layers(keep, emit, x):
        batch, height, width, channels = emit.sizes_of(x)
        return dropout(emit, x, keep, [batch, *((1, 1) if is_spatial else (height, width)), channels])

    assert not simplified(partial(layers, 1), shape)
    assert "RANDOM_UNIFORM" in simplified(partial(layers, 0.999999), shape)


@pytest.mark.parametrize(("op", "neutral"), [("ADD", 0), ("MUL", 1)])
def test_a_neutral_operand_stays_where_it_may_broadcast(op, neutral):
    def filled_like(which, emit, *inputs):
        shape = emit.vector(emit.sizes_of(inputs[which]))
        filled = emit.op("FILL", [shape, as_tensor(neutral, np.float32)], inputs[which].sizes, np.float32)
        return emit.binary(op, inputs[0], filled)

    shapes = [(1, None, None, 2)] * 2
    assert not simplified(partial(filled_like, 0), *shapes)
    assert op in simplified(partial(filled_like, 1), *shapes)
    assert op in simplified(lambda emit, x: emit.binary(op, x, np.full((5, 2), neutral)), shapes[0])


def test_a_prelu_in_steps_stays_where_its_slopes_broadcast_the_input():
    def widened(emit, x):
        below = emit.binary("MUL", emit.binary("MINIMUM", x, 0), np.tile(SLOPES, (6, 1)))
        return emit.binary("ADD", emit.op("RELU", [x]), below)

    assert simplified(widened, (1, 4, 6, 3)) == {"PRELU"}
    for width in 1, None:
        assert "PRELU" not in simplified(widened, (1, 4, width, 3))


@pytest.mark.parametrize("layer", ["conv2d", "depthwise", "transpose_conv"])
def test_a_batch_norm_and_repeated_relus_go_into_the_convolution(runtime, layer):
    net, weights = ModelBuilder(), noise(1 if layer == "depthwise" else 3, 3, 2, 3)
    y = getattr(net, layer)(net.input(SHAPE), weights, noise(3))
    y.name = "first"
    y = net.relu(net.relu(net.add(net.mul(net.add(y, SLOPES), SLOPES), np.float32(0.5))))
    source, x = net.build(net.max_pool(y)), noise(*SHAPE, seed=1)
    model = convert(source)
    assert not {"ADD", "MUL"} & set(ops(model))
    assert ops(model)["RELU"] == (2 if layer == "transpose_conv" else 0)
    assert read_model(model).main.nodes[0].outputs[0].name == "first"
    assert_same(run(model, x, runtime=runtime), run(source, x), 1e-5)


@pytest.mark.parametrize(
    ("paddings", "crops", "left"),
    [
        ([(2, 2), (3, 3)], [(0, 0), (0, 0)], {"CONV_2D"}),
        ([(0, 2), (1, 2)], [(0, 1), (0, 0)], {"PAD", "CONV_2D"}),
        ([(0, 2), (0, 3)], [(1, 0), (0, 0)], {"SPACE_TO_BATCH_ND", "CONV_2D", "BATCH_TO_SPACE_ND"}),
    ],
)
def test_a_dilated_convolution_is_one_op(runtime, paddings, crops, left):
    net, block = ModelBuilder(), np.array([2, 3])
    blocks = (np.sum(paddings, 1) + SHAPE[1:3]) // block
    inputs = [net.input(SHAPE), as_tensor(block), as_tensor(paddings)]
    [y] = net.builtin("SPACE_TO_BATCH_ND", inputs, [Tensor((6, *blocks.tolist(), 3))])
    y = net.conv2d(y, noise(2, 3, 3, 3), noise(2), padding="valid", activation="relu")
    size = (y.shape[1:3] * block - np.sum(crops, 1)).tolist()
    [y] = net.builtin("BATCH_TO_SPACE_ND", [y, as_tensor(block), as_tensor(crops)], [Tensor((1, *size, 2))])
    source, x = net.build(net.conv2d(y, noise(2, 1, 1, 2))), noise(*SHAPE, seed=1)
    model = convert(source)
    assert set(ops(model)) == left
    assert_same(run(model, x, runtime=runtime), run(source, x), 1e-5)
