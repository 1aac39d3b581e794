"""A resize gives what the network would give, or an error that names the fixed size."""

import gc
import sys
import weakref

import numpy as np
import pytest
from running import assert_close, run

import tflite_ops
from tflite_ops import ArgumentError, ModelBuilder
from tflite_ops.graph import Tensor, read_model, table, write_model
from tflite_ops.graph.builder.base import result
from tflite_ops.runtime import interpreter_module

SHAPES = [(1, 12, 16, 3), (1, 11, 15, 3), (1, 16, 12, 3), (1, 24, 32, 3), (1, 6, 9, 3), (2, 12, 16, 3)]
EVEN, ODD = SHAPES[:2]
VALID = 1


def builtin(b, op, operands, shape, options=None):
    inputs = [x if isinstance(x, Tensor) else b.constant(x, "int32") for x in operands]
    return b.builtin(op, inputs, [Tensor(tuple(shape))], options)[0]


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape)


# Each network is written as an exporter writes it: for the shape of its example.


def pair(b, x):
    values, indices = b.max_pool_with_argmax(x, padding="same")
    return b.max_unpool(values, indices, padding="same", like=x)


def pair_with_a_set_size(b, x):
    values, indices = b.max_pool_with_argmax(x, padding="same")
    return b.max_unpool(values, indices, padding="same", output_size=x.shape[1:3])


def crop(b, x):
    n, h, w, c = x.shape
    return builtin(b, "SLICE", [x, [0, 1, 1, 0], [n, h - 2, w - 2, c]], (n, h - 2, w - 2, c))


def strided_crop(b, x):
    return b.slice(x, [0, 1], size=[-1, x.shape[1] - 2])


def flatten(b, x):
    shape = (x.shape[0], x.shape[1] * x.shape[2], 3)
    return builtin(b, "RESHAPE", [x, shape], shape)


def reshape_with_an_open_batch(b, x):
    return builtin(b, "RESHAPE", [x, (-1, *x.shape[1:])], x.shape)


def pad_to_32(b, x):
    return b.pad(x, [(0, 0), (0, 32 - x.shape[1]), (0, 32 - x.shape[2]), (0, 0)])


def same_padding_spelled_out(b, x):
    padded = b.pad(x, [(0, 0), (x.shape[1] % 2, 1), (x.shape[2] % 2, 1), (0, 0)])
    return b.conv2d(padded, weights(2, 3, 3, 3), stride=2, padding="valid")


def ceil_mode_pool(b, x):
    return b.max_pool(x, padding="same" if x.shape[1] % 2 or x.shape[2] % 2 else "valid")


def enlarge(b, x):
    n, h, w, c = x.shape
    return builtin(
        b, "RESIZE_BILINEAR", [x, [2 * h, 2 * w]], (n, 2 * h, 2 * w, c), table("ResizeBilinearOptions")
    )


def transposed(b, x):
    return b.transpose_conv(x, weights(2, 2, 2, 3))


def transposed_to_an_odd_size(b, x):
    return b.transpose_conv_bias(x, weights(2, 3, 3, 3), output_size=(2 * x.shape[1] - 1, 2 * x.shape[2] - 1))


def position_code(b, x):
    return b.add(x, np.linspace(0, 1, x.shape[2])[:, None])


def whole_plane_pool(b, x):
    n, h, w, c = x.shape
    options = table("Pool2DOptions", padding=VALID, strideH=h, strideW=w, filterHeight=h, filterWidth=w)
    return b.mul(x, builtin(b, "AVERAGE_POOL_2D", [x], (n, 1, 1, c), options))


def reduced(b, op, x, axes):
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return builtin(b, op, [x, axes], shape, table("ReducerOptions", keepDims=True))


def mean(b, x):
    return b.mul(x, reduced(b, "MEAN", x, [1, 2]))


def mean_as_a_sum(b, x):
    return b.mul(reduced(b, "SUM", x, [1, 2]), [1 / (x.shape[1] * x.shape[2])])


def instance_mean(b, x):
    return b.add(x, reduced(b, "MEAN", x, [0, 1, 2] if x.shape[0] == 1 else [1, 2]))


def mean_without_its_axes(b, x):
    if x.shape[0] > 1:
        return mean(b, x)
    return b.mul(x, builtin(b, "MEAN", [x, [1, 2]], (1, 3), table("ReducerOptions")))


def flip_by_gather(b, x):
    return builtin(b, "GATHER", [x, np.arange(x.shape[2])[::-1]], x.shape, table("GatherOptions", axis=2))


def channels_first_crop(b, x):
    n, h, w, c = x.shape
    return b.slice(
        builtin(b, "TRANSPOSE", [x, [0, 3, 1, 2]], (n, c, h, w)), [0] * 4, size=[-1, -1, -1, w - 1]
    )


def convolutions(b, x):
    y = b.conv2d(b.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), weights(4, 3, 3, 3), padding="valid")
    return b.concat([b.slice(y, [0, 0, 0, 1], size=[-1, -1, -1, 2]), b.prelu(x, [0.1, 0.2, 0.3])])


def crop_by_shapes(b, x):
    return b.crop(b.transpose_conv_bias(x, weights(3, 2, 2, 3)), x, offset=1)


def rows_of_pixels(b, x):
    return builtin(b, "RESHAPE", [b.conv2d(x, weights(2, 1, 1, 3)), [-1, 2]], (np.prod(x.shape[:3]), 2))


FOLLOWING = [pair, mean, convolutions, crop_by_shapes, rows_of_pixels]
FIXED = [
    pair_with_a_set_size,
    crop,
    strided_crop,
    flatten,
    reshape_with_an_open_batch,
    pad_to_32,
    enlarge,
    transposed,
    transposed_to_an_odd_size,
    position_code,
    whole_plane_pool,
    mean_as_a_sum,
    flip_by_gather,
    channels_first_crop,
]
PARTLY_FIXED = [same_padding_spelled_out, ceil_mode_pool, instance_mean, mean_without_its_axes]


def export(network, shape):
    builder = ModelBuilder()
    return builder.build(network(builder, builder.input(shape, name="x")))


def picture(shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def accepted_shapes(model, network, example, runtime):
    """Asserts that the model is right at each of them, and that it names its size at the others."""
    interpreter = tflite_ops.Interpreter(model_content=model, runtime=runtime)
    accepted = []
    for shape in SHAPES:
        try:
            [got] = run(interpreter, picture(shape))
        except ArgumentError as error:
            names_the_batch = shape[0] > 1 and "batch size is fixed at 1" in str(error)
            assert names_the_batch or f"size is fixed at {example[1]}x{example[2]}" in str(error)
            continue
        exact = tflite_ops.Interpreter(model_content=export(network, shape), runtime=runtime)
        assert_close(got, run(exact, picture(shape))[0], str(shape))
        accepted.append(shape)
    return accepted


@pytest.mark.parametrize("example", [EVEN, ODD])
@pytest.mark.parametrize("network", FOLLOWING + FIXED + PARTLY_FIXED)
def test_a_resize_is_right_or_refused(runtime, network, example):
    accepted = accepted_shapes(export(network, example), network, example, runtime)
    assert example in accepted
    if network in FOLLOWING:
        assert accepted == SHAPES
    if network in PARTLY_FIXED and example == EVEN:
        assert (1, 24, 32, 3) in accepted


@pytest.mark.parametrize("example", [EVEN, ODD])
@pytest.mark.parametrize("target", ["plugin", "mediapipe", "builtin"])
def test_a_converted_file_is_right_or_refused(runtime, target, example):
    model = tflite_ops.convert(export(pair, example), target=target)
    assert example in accepted_shapes(model, pair, example, runtime)


@pytest.mark.parametrize("example", [EVEN, ODD])
@pytest.mark.parametrize("target", ["plugin", "mediapipe", "builtin"])
def test_a_converted_file_keeps_its_open_batch(runtime, target, example):
    model = tflite_ops.convert(export(pair, (None, *example[1:])), target=target)
    x = picture((3, *example[1:]))
    [expected] = run(tflite_ops.Interpreter(model_content=export(pair, x.shape), runtime=runtime), x)
    assert_close(run(tflite_ops.Interpreter(model_content=model, runtime=runtime), x)[0], expected)


def with_open_sizes(content, tensors):
    model = read_model(content)
    for tensor in tensors(model.main):
        if tensor.data is None and len(tensor.shape) == 4:
            tensor.shape_signature = (tensor.shape[0], -1, -1, tensor.shape[3])
    return write_model(model)


@pytest.mark.parametrize("network", FIXED + PARTLY_FIXED)
def test_an_input_that_only_claims_to_be_open(runtime, network):
    def after_a_layer(b, x):
        return network(b, b.relu(x))

    model = with_open_sizes(export(after_a_layer, EVEN), lambda graph: graph.inputs)
    assert EVEN in accepted_shapes(model, after_a_layer, EVEN, runtime)


@pytest.mark.parametrize(
    "network",
    [
        pair_with_a_set_size,
        crop,
        flatten,
        reshape_with_an_open_batch,
        enlarge,
        transposed,
        position_code,
        whole_plane_pool,
    ],
)
def test_a_graph_that_only_claims_to_be_open(runtime, network):
    model = with_open_sizes(export(network, EVEN), lambda graph: graph.tensors())
    assert EVEN in accepted_shapes(model, network, EVEN, runtime)


def test_constants_on_an_axis_that_was_open_are_meant(runtime):
    b = ModelBuilder()
    x = b.input((1, None, None, 3))
    thumbnail = builtin(
        b, "RESIZE_NEAREST_NEIGHBOR", [x, [4, 4]], (1, 4, 4, 3), table("ResizeNearestNeighborOptions")
    )
    model = b.build(thumbnail, b.slice(x, [0, 1], size=[-1, 2]), pad_to_32(b, x), b.max_pool(x))
    outputs = run(tflite_ops.Interpreter(model_content=model, runtime=runtime), picture((1, 9, 7, 3)))
    assert [y.shape[1:3] for y in outputs] == [(4, 4), (2, 7), (9, 7), (5, 4)]


def test_a_batch_that_a_computed_shape_spells_out(runtime):
    b = ModelBuilder()
    x = b.relu(b.input((1, None, None, 3)))
    [shape] = b.builtin("SHAPE", [x], [Tensor((4,), np.dtype("int32"))], table("ShapeOptions", outType=2))
    sizes = b.concat([b.constant([1], "int32"), b.slice(shape, [1], size=[-1])])
    [y] = b.builtin("SLICE", [x, b.constant([0] * 4, "int32"), sizes], [result(x)])
    interpreter = tflite_ops.Interpreter(model_content=b.build(y), runtime=runtime)
    assert run(interpreter, picture(ODD))[0].shape == ODD
    with pytest.raises(ArgumentError, match=r"batch size is fixed at 1, because node 4 \(SLICE\)"):
        interpreter.resize_tensor_input(0, (2, 8, 8, 3))


def test_an_unknown_op_is_not_trusted(runtime):
    model = export(lambda b, x: builtin(b, "TILE", [x, [1, 1, 2, 1]], (1, 12, 32, 3)), EVEN)
    with pytest.raises(ArgumentError, match=r"fixed at 12x16, because node 0 \(TILE\) is not known"):
        tflite_ops.Interpreter(model_content=model, runtime=runtime).resize_tensor_input(0, ODD)


def test_each_signature_runner_is_guarded(runtime):
    model = read_model(export(pair, EVEN))
    second = read_model(export(crop, EVEN)).main
    second.signatures[0].key = "cropping"
    model.graphs.append(second)
    interpreter = tflite_ops.Interpreter(model_content=write_model(model), runtime=runtime)
    assert interpreter.get_signature_runner("serving_default")(x=picture(ODD))["output_0"].shape == ODD
    cropping = interpreter.get_signature_runner("cropping")
    with pytest.raises(ArgumentError, match="fixed at 12x16"):
        cropping(x=picture(ODD))
    assert cropping(x=picture(EVEN))["output_0"].shape == (1, 10, 14, 3)


def test_the_guard_outlives_the_file_but_not_the_interpreter(runtime, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(export(crop, EVEN))
    interpreter = tflite_ops.Interpreter(path, runtime=runtime)
    # Windows keeps a file that the runtime has open.
    if sys.platform != "win32":
        path.unlink()
    assert isinstance(interpreter, interpreter_module(runtime).Interpreter)
    with pytest.raises(ArgumentError, match="must keep its 4 axes"):
        interpreter.resize_tensor_input(0, (12, 16, 3))
    alive = weakref.ref(interpreter)
    gc.disable()
    try:
        del interpreter
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hair_segmentation", "512x512, give or take multiples of 32"),
        ("selfie_segmentation", "256x256, because"),
        ("selfie_segmentation_landscape", "144x256, because"),
        ("from_tensorflow/addons_int64", "16x24, give or take multiples of 4"),
        ("from_tensorflow/scatter_nd", "16x24, because"),
        ("zoo/deeplab_aiseg_quant513", "513x513, because"),
        ("zoo/deeplabv3_257_mv_gpu", "257x257, because"),
        ("zoo/deeplabv3_mnv2_dm05_pascal_quant", "513x513, because"),
        ("zoo/prisma-net", "256x256, because"),
        ("zoo/slimnet_portrait", "512x512, because"),
        ("zoo/unet_person_08", "128x128, because"),
    ],
)
def test_public_models_name_their_size(shared, runtime, name, message):
    interpreter = tflite_ops.Interpreter(shared / "models" / f"{name}.tflite", runtime=runtime)
    [image] = interpreter.get_input_details()
    with pytest.raises(ArgumentError, match=f"size is fixed at {message}"):
        interpreter.resize_tensor_input(image["index"], (1, 50, 70, image["shape"][3]))


@pytest.mark.parametrize("name", ["selfie_segmentation", "selfie_segmentation_landscape"])
def test_a_fixed_model_may_still_take_a_batch(shared, runtime, name):
    interpreter = tflite_ops.Interpreter(shared / "models" / f"{name}.tflite", runtime=runtime)
    x = picture((2, *interpreter.get_input_details()[0]["shape"][1:]))
    [second], [both] = run(interpreter, x[1:]), run(interpreter, x)
    np.testing.assert_allclose(both[1:], second, rtol=0, atol=1e-4)
