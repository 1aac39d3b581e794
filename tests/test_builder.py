"""ModelBuilder's ops compute what they say, and declare the shapes that they give."""

import networks
import numpy as np
import pytest
from converted import code_blocks
from running import run as feed

import tflite_ops
from tflite_ops import ModelBuilder
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Quantization, read_model


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.fixture
def run(runtime):
    """Runs `make(builder, *tensors)` on arrays, and checks the shapes that the file declares."""

    def run(make, *inputs):
        builder = ModelBuilder()
        made = make(builder, *(builder.input(x.shape, x.dtype) for x in inputs))
        declared = made if isinstance(made, list) else [made]
        outputs = feed(
            tflite_ops.Interpreter(model_content=builder.build(*declared), runtime=runtime), *inputs
        )
        assert [(y.shape, y.dtype) for y in outputs] == [(y.shape, y.dtype) for y in declared]
        return outputs if isinstance(made, list) else outputs[0]

    return run


X = counting(2, 5, 6, 3) - 90


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda b, x: b.relu(x), np.maximum(X, 0)),
        (lambda b, x: b.prelu(x, [0.5, 1, 2]), np.where(X < 0, X * [0.5, 1, 2], X)),
        (lambda b, x: b.add(x, [1, 2, 3], "relu6"), np.clip(np.add(X, [1, 2, 3]), 0, 6)),
        (lambda b, x: b.mul(x, x), X * X),
        (lambda b, x: b.cast(x, "int32"), X),
        (lambda b, x: b.dequantize(b.quantize(x, Quantization((1,), (5,)))), X),
        (lambda b, x: b.mul(x, b.dequantize(b.constant([2, 2, 2], "float16"))), 2 * X),
        (
            lambda b, x: b.pad(x, [(0, 0), (1, 0), (0, 2), (0, 1)]),
            np.pad(X, [(0, 0), (1, 0), (0, 2), (0, 1)]),
        ),
        (lambda b, x: b.concat([x, x], 2), np.concatenate([X, X], 2)),
        (lambda b, x: b.max_pool(x, (2, 3), padding="valid"), X[:, 1::2, 2::3]),
        (
            lambda b, x: b.conv2d(x, np.ones((1, 1, 1, 3)), [1], stride=(2, 3)),
            X[:, ::2, ::3].sum(3)[..., None] + 1,
        ),
        (
            lambda b, x: b.depthwise(x, np.ones((1, 2, 1, 3)), dilation=(3, 1), padding="valid"),
            X[:, :2] + X[:, 3:],
        ),
        (lambda b, x: b.slice(x, [1, 2], size=[1, -1]), X[1:, 2:]),
        (lambda b, x: b.slice(x, [0, 1, 2], size=[-1, 2, 3]), X[:, 1:3, 2:5]),
        (lambda b, x: b.slice(x, [0, 1, 1, 1], end=[-1, -2, 99, 2]), X[:, 1:4, 1:, 1:2]),
    ],
)
def test_builtin_ops(run, make, expected):
    np.testing.assert_array_equal(run(make, X), expected)


@pytest.mark.parametrize("method", ["transpose_conv", "transpose_conv_bias"])
def test_transposed_convolutions(run, method):
    weights = np.reshape([1, 10, 100], (1, 1, 3, 1))
    y = run(lambda b, x: getattr(b, method)(x, weights, [1], stride=(1, 2)), counting(1, 1, 4, 1) + 1)
    assert y.ravel().tolist() == [2, 11, 103, 21, 204, 31, 305, 41]


def test_a_transposed_convolution_follows_a_resize(runtime):
    builder = ModelBuilder()
    y = builder.transpose_conv(builder.input((None, None, None, 1)), np.ones((1, 2, 2, 1)))
    x = counting(2, 3, 5, 1)
    [y] = feed(tflite_ops.Interpreter(model_content=builder.build(y), runtime=runtime), x)
    np.testing.assert_array_equal(y, x.repeat(2, 1).repeat(2, 2))


def test_a_quantized_convolution_scales_its_bias(run):
    def make(b, x):
        weights = b.constant(np.full((1, 1, 1, 3), 4), "int8", quantization=Quantization((0.25,), (0,)))
        x = b.quantize(x, Quantization((1,), (0,)))
        return b.dequantize(b.conv2d(x, weights, [12], quantization=Quantization((3,), (0,))))

    np.testing.assert_array_equal(run(make, X), X.sum(3, keepdims=True) + 3)


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x: b.max_unpooling_2d(*b.max_pooling_with_argmax_2d(x)),
        lambda b, x: b.max_unpooling_2d(*b.tf_max_pool_with_argmax(x, index_type="int32")),
        lambda b, x: b.max_unpool(*b.max_pool_with_argmax(x, index_type="uint8")),
        lambda b, x: b.max_unpool(*b.max_pool_with_argmax(x, 3, 2, 1), 3, 2, 1, like=x),
        lambda b, x: b.max_unpool(
            *b.max_pool_with_argmax(x, 3, 2, 1, index="plane"), index="plane", output_size=(4, 6)
        ),
    ],
)
def test_pairs(run, make):
    x = counting(1, 4, 6, 2)
    expected = np.zeros_like(x)
    expected[:, 1::2, 1::2] = x[:, 1::2, 1::2]
    np.testing.assert_array_equal(run(make, x), expected)


@pytest.mark.parametrize("shape", [(1, 2, 8), (1, 2, 5, 6, 7)])
@pytest.mark.parametrize("options", [{"padding": "same"}, {"padding": 1, "ceil_mode": True}, {"dilation": 2}])
def test_pools_declare_the_size_that_they_give(run, shape, options):
    x = counting(*shape)
    values, _ = run(lambda b, x: b.max_pool_with_argmax(x, 3, 2, layout="channels_first", **options), x)
    expected, _ = tflite_ops.max_pool_with_argmax(x, 3, 2, layout="channels_first", **options)
    np.testing.assert_array_equal(values, expected)


def test_split(run):
    np.testing.assert_equal(run(lambda b, x: b.split(x, 1, points=[1, 3]), X), np.split(X, [1, 3], 1))
    np.testing.assert_equal(run(lambda b, x: b.split(x, parts=3), X), np.split(X, 3, -1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, X[:, :3, :4]),
        ({"offset": 2}, X[:, 2:5, 2:6]),
        ({"axis": 2, "offset": (2, 1)}, X[:, :, 2:6, 1:3]),
        ({"axis": -1}, X[..., :2]),
        ({"axis": 0}, X[:1, :3, :4, :2]),
    ],
)
def test_crop(run, options, expected):
    y = run(lambda b, x, like: b.crop(x, like, **options), X, counting(1, 3, 4, 2))
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("shape", [(None, None, None, 3), (1, 32, 32, 3)])
def test_crop_and_slice_follow_a_resize(runtime, shape):
    builder = ModelBuilder()
    x, like = builder.input(shape), builder.input((None, None, None, 1), initial=(1, 8, 8, 1))
    model = builder.build(builder.crop(x, like, offset=(1, 2)), builder.slice(x, [0, 1], end=[-1, -2]))
    interpreter = tflite_ops.Interpreter(model_content=model, runtime=runtime)
    for height, width in [(4, 4), (2, 3)]:
        cropped, sliced = feed(interpreter, X, counting(1, height, width, 1))
        np.testing.assert_array_equal(cropped, X[:, 1 : 1 + height, 2 : 2 + width])
        np.testing.assert_array_equal(sliced, X[:, 1:-1])
    with pytest.raises(RuntimeError, match=r"(?i)reshape"):
        feed(interpreter, X, counting(1, 5, 4, 1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda b, x: b.slice(x, [0]), "exactly one of size and end"),
        (lambda b, x: b.slice(x, [0, 0], size=[1]), "equally long"),
        (lambda b, x: b.slice(x, [-1], end=[2]), "outside axis 0"),
        (lambda b, x: b.slice(x, [0, 3], end=[1, 3]), "empty or outside axis 1"),
        (lambda b, x: b.slice(x, [0, 3], size=[1, 3]), "does not fit axis 1"),
        (lambda b, x: b.split(x, 1, points=[3, 2]), "must rise"),
        (lambda b, x: b.split(x, 1, parts=2), "does not divide"),
        (lambda b, x: b.split(x, 4, parts=1), "axis is 4"),
        (lambda b, x: b.crop(x, x, offset=-1), "offset is -1"),
        (lambda b, x: b.crop(x, x, offset=(0, 0, 0)), "each of 2 axes"),
        (lambda b, x: b.crop(x, x, offset=1), "passes the end of axis 1"),
        (lambda b, x: b.conv2d(x, np.ones((1, 1, 1, 4))), "do not fit 3 input channels"),
        (lambda b, x: b.conv2d(x, np.ones((1, 1, 1, 3)), [1, 2]), "does not fit 1 output"),
        (lambda b, x: b.add(x, [1, 2]), "cannot broadcast"),
        (lambda b, x: b.max_pool_with_argmax(x, 0), "kernel is 0"),
        (lambda b, x: b.max_pool_with_argmax(x, 9, 1), "too small"),
        (lambda b, x: b.max_pool_with_argmax(x, index="row"), "index is 'row'"),
        (lambda b, x: b.max_unpool(x, x, like=x, output_size=(2, 2)), "not both"),
        (lambda b, x: b.build(ModelBuilder().input((1,))), "has no value"),
    ],
)
def test_bad_arguments(make, message):
    builder = ModelBuilder()
    with pytest.raises(ArgumentError, match=message):
        make(builder, builder.input(X.shape))


@pytest.mark.parametrize("network", [networks.enet, networks.segnet_basic, networks.segnet_vgg])
@pytest.mark.parametrize("size", [(32, 64), (45, 60)])
def test_the_test_networks_keep_their_size_and_scale(runtime, network, size):
    model = network(size, width=8, batch=2)
    x = np.random.default_rng(0).random((2, *size, 3), np.float32)
    [y] = feed(tflite_ops.Interpreter(model_content=model, runtime=runtime), x)
    assert y.shape == read_model(model).main.outputs[0].shape == (2, *size, 12)
    assert 0.05 < y.std() < 20


def test_the_manual_runs():
    names = {}
    exec("\n".join(code_blocks("builder.md")), names)
    assert names["y"].shape == (1, 45, 61, 2)
