"""The custom ops in an interpreter, by every way in."""

import struct

import numpy as np
import pytest
import reference
from running import load, run

from tflite_ops import ModelBuilder
from tflite_ops.graph import Quantization, Tensor


def image(rows):
    return np.array(rows, np.float32)[None, ..., None]


def window(kernel, stride, padding):
    pads = "same" if padding == "same" else [(0, 0)] * 2
    return dict(kernel_size=kernel, stride=stride, padding=pads, dilation=(1, 1), layout="channels_last")


def test_our_own_ops_match_the_definition(runtime, way):
    for seed in range(2000, 2120):
        case, builder = reference.random_case(seed), ModelBuilder()
        options = {"kernel" if key == "kernel_size" else key: value for key, value in case.window.items()}
        x = builder.input(case.x.shape, case.x.dtype)
        values, indices = builder.max_pool_with_argmax(
            x, **options, ceil_mode=case.ceil_mode, index_type=case.index_dtype
        )
        size = {"like": x} if seed % 2 else {"output_size": case.size}
        y = builder.max_unpool(values, indices, **options, **size, overlap=case.overlap)
        model = builder.build(y, *[values, indices] * (seed % 3 > 0))
        for got, expected in zip(
            run(load(model, runtime, way), case.x), (case.unpooled(), case.values, case.indices), strict=False
        ):
            np.testing.assert_array_equal(got, expected, f"seed {seed}: {case}")


@pytest.mark.parametrize("index", ["window", "plane", "image", "tensor"])
@pytest.mark.parametrize("kernel", [2, 3])
@pytest.mark.parametrize("layout", ["channels_last", "channels_first"])
def test_threads_do_not_change_the_result(runtime, index, kernel, layout):
    x = np.random.default_rng(0).normal(size=(3, 151, 120, 24)).astype(np.float32)
    builder, options = (
        ModelBuilder(),
        dict(kernel=kernel, stride=2, padding="same", index=index, layout=layout),
    )
    like = builder.input(x.shape)
    model = builder.build(
        builder.max_unpool(
            *builder.max_pool_with_argmax(like, **options), **options, like=like, overlap="sum"
        )
    )
    np.testing.assert_array_equal(
        *(run(load(model, runtime, num_threads=threads), x)[0] for threads in (1, 4))
    )


@pytest.mark.parametrize(
    ("activation", "bounds"),
    {"none": (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}.items(),
)
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [((2, 2), (2, 2), "same"), ((3, 2), (2, 1), "same"), ((2, 3), (3, 2), "valid")],
)
def test_mediapipes_pool(runtime, way, kernel, stride, padding, activation, bounds):
    x = np.random.default_rng(0).integers(-20, 9, (2, 7, 9, 11)).astype(np.float32)
    builder = ModelBuilder()
    model = builder.build(
        *builder.max_pooling_with_argmax_2d(builder.input(x.shape), kernel, stride, padding, activation)
    )
    values, indices = run(load(model, runtime, way), x)
    maxima, offsets = reference.pool(x, **window(kernel, stride, padding), index="window")
    np.testing.assert_array_equal(values, maxima.clip(*bounds))
    np.testing.assert_array_equal(indices, offsets.astype(np.float32) + np.float32(0.1))


@pytest.mark.parametrize(
    ("kernel", "stride", "offsets", "expected"),
    [(3, 2, [2.1, 0.1, 1.1], [0, 0, 2, 0, 0, 3, 0, 0, 0]), (2, 3, [1.1, 0.1, 0.1], [1, 0, 2, 0, 0, 3])],
)
def test_mediapipes_unpool_has_its_own_size_and_padding(runtime, way, kernel, stride, offsets, expected):
    builder = ModelBuilder()
    inputs = builder.input((1, 1, 3, 1)), builder.input((1, 1, 3, 1))
    model = builder.build(builder.max_unpooling_2d(*inputs, (1, kernel), (1, stride), "same"))
    np.testing.assert_array_equal(
        run(load(model, runtime, way), image([[1, 2, 3]]), image([offsets]))[0], image([expected])
    )


@pytest.mark.parametrize("size", [24, 32, 40])
def test_options_of_each_length_load_and_our_tie_rule_holds(runtime, way, size):
    """XNNPACK would take these nodes, and give the tie to the lower left."""
    builder, options = ModelBuilder(), struct.pack("<6i", 2, 2, 2, 2, 2, 0).ljust(size, b"\xff")
    pair = builder.custom(
        "MaxPoolingWithArgmax2D",
        [builder.input((1, 2, 2, 1))],
        [Tensor((1, 1, 1, 1)), Tensor((1, 1, 1, 1))],
        options,
    )
    model = builder.build(*builder.custom("MaxUnpooling2D", pair, [Tensor((1, 2, 2, 1))], options))
    np.testing.assert_array_equal(
        run(load(model, runtime, way), image([[0, 5], [5, 0]]))[0], image([[0, 5], [0, 0]])
    )


def test_xnnpack_still_runs_the_rest(runtime, way):
    builder = ModelBuilder()
    x = builder.concat([builder.input((1, 4, 4, 2)), builder.input((1, 4, 4, 2))], axis=1)
    interpreter = load(
        builder.build(builder.max_unpooling_2d(*builder.max_pooling_with_argmax_2d(x))), runtime, way
    )
    interpreter.allocate_tensors()
    made_by_delegates = [
        list(op["outputs"]) for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"
    ]
    assert list(interpreter._get_ops_details()[0]["outputs"]) in made_by_delegates


@pytest.mark.parametrize(
    ("weights", "x", "declared", "padding", "expected"),
    [
        ([1, 10, 100], [1, 2, 3, 4], 8, "same", [1, 10, 102, 20, 203, 30, 304, 40]),
        ([1, 10, 100], [1, 2, 3], 5, "same", [10, 102, 20, 203, 30]),
        ([1, 10], [1, 2, 3], 6, "same", [1, 10, 2, 20, 3, 30]),
        ([1], [1, 2, 3], 6, "same", [1, 0, 2, 0, 3, 0]),
        ([1, 10, 100], [1, 2], 6, "valid", [1, 10, 102, 20, 200, 0]),
    ],
)
@pytest.mark.parametrize("source", ["constant", "dequantized", "input"])
def test_transposed_convolution_gives_the_declared_size(
    runtime, way, weights, x, declared, padding, expected, source
):
    builder, weights = ModelBuilder(), image([weights])
    data = builder.input((1, 1, len(x), 1))
    kernel = {
        "constant": lambda: weights,
        "dequantized": lambda: builder.dequantize(builder.constant(weights, "float16")),
        "input": lambda: builder.input(weights.shape),
    }[source]()
    model = builder.build(
        builder.transpose_conv_bias(
            data, kernel, [0.5], stride=(1, 2), padding=padding, output_size=(1, declared)
        )
    )
    [y] = run(load(model, runtime, way), image([x]), *[weights] * (source == "input"))
    np.testing.assert_array_equal(y, image([expected]) + 0.5)


def test_sizes_follow_a_resize(runtime, way):
    builder = ModelBuilder()
    x = builder.input((None, None, None, 3))
    values, indices = builder.max_pool_with_argmax(x, padding="same", index_type="uint8")
    unpooled = builder.max_unpool(values, indices, padding="same", like=x)
    interpreter = load(
        builder.build(unpooled, builder.transpose_conv_bias(x, np.ones((2, 3, 3, 3)))), runtime, way
    )
    for shape in [(1, 32, 32, 3), (3, 5, 7, 3), (1, 41, 18, 3), (1, 1, 1, 3)]:
        data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        options = window((2, 2), (2, 2), "same") | {"index": "window"}
        y, doubled = run(interpreter, data)
        np.testing.assert_array_equal(
            y, reference.unpool(*reference.pool(data, **options), **options, output_size=shape[1:3])
        )
        assert doubled.shape == (shape[0], 2 * shape[1], 2 * shape[2], 2)


@pytest.mark.parametrize("dequantized", [False, True])
def test_float16_follows_a_resize_beside_xnnpack(runtime, way, dequantized):
    """An XNNPACK that cannot resize is undone first. That replaces every float16 input of every node."""
    builder = ModelBuilder()
    x, other = builder.input((1, 4, 4, 3), "float16"), builder.input((1, 4))
    values, indices = builder.max_pool_with_argmax(x, index_type="uint8")
    outputs = [builder.max_unpool(values, indices), builder.add(other, other)]
    if dequantized:
        outputs.append(builder.dequantize(values))
    interpreter = load(builder.build(*outputs), runtime, way)
    for side in (4, 8, 2):
        data = np.random.default_rng(0).normal(size=(1, side, side, 3)).astype(np.float16)
        options = window((2, 2), (2, 2), "valid") | {"index": "window"}
        expected = reference.unpool(*reference.pool(data, **options), **options, output_size=(side, side))
        np.testing.assert_array_equal(run(interpreter, data, np.ones((1, 4)))[0], expected)


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("with_batch", [False, True])
def test_tensorflows_pool_and_flat_indices_cast_to_float(runtime, index_type, with_batch):
    x, builder = np.arange(16, dtype=np.float32).reshape(2, 2, 2, 2), ModelBuilder()
    values, indices = builder.tf_max_pool_with_argmax(
        builder.input(x.shape), include_batch_in_index=with_batch, index_type=index_type
    )
    model = builder.build(
        indices, builder.max_unpooling_2d(values, builder.cast(indices, "float32"), padding="same")
    )
    found, y = run(load(model, runtime), x)
    assert found.dtype == index_type and found.ravel().tolist() == (
        [6, 7, 14, 15] if with_batch else [6, 7, 6, 7]
    )
    np.testing.assert_array_equal(y, np.where(x % 8 >= 6, x, 0))
    with pytest.raises(RuntimeError, match=r"index 6 at element 0 is outside its window.*use the delegate"):
        run(load(model, runtime, "resolver"), x)


@pytest.mark.parametrize(
    ("dtype", "zero_point"), [("int8", -7), ("uint8", 130), ("int16", 0), ("int16", 300)]
)
@pytest.mark.parametrize("kernel", [2, 3])
def test_empty_cells_of_a_quantized_tensor_hold_the_zero_point(runtime, way, dtype, zero_point, kernel):
    x = np.random.default_rng(0).integers(1, 100, (1, 7, 9, 40))
    builder = ModelBuilder()
    like = builder.input(x.shape, dtype, quantization=Quantization((0.5,), (zero_point,)))
    pair = builder.max_pool_with_argmax(like, kernel, 2, index_type="uint8")
    [y] = run(load(builder.build(builder.max_unpool(*pair, kernel, 2, like=like)), runtime, way), x)
    options = window((kernel,) * 2, (2, 2), "valid") | {"index": "window"}
    expected = reference.unpool(*reference.pool(x, **options), **options, output_size=(7, 9))
    np.testing.assert_array_equal(y, np.where(expected, expected, zero_point))


@pytest.mark.parametrize(
    ("activation", "expected"), [("none", [-10, 127, -30, 20]), ("relu6", [-10, 2, -10, 2])]
)
def test_quantized_sums_saturate_and_activations_use_real_values(runtime, activation, expected):
    builder = ModelBuilder()
    values = builder.input((1, 6, 1), "int8", quantization=Quantization((0.5,), (-10,)))
    y = builder.max_unpool(
        values,
        builder.input((1, 6, 1), "int32"),
        1,
        index="plane",
        overlap="sum",
        output_size=(4,),
        activation=activation,
    )
    inputs = np.array([[100, 100, -20, -20, 0, 10], [1, 1, 2, 2, 3, 3]]).reshape(2, 1, 6, 1)
    assert run(load(builder.build(y), runtime), *inputs)[0].ravel().tolist() == expected
