import networks
import numpy as np
import pytest
import running
from convert.helpers import OWN, STANDARD, TARGETS, assert_same, custom_ops, noise, ops, pair, run
from converted import int8_layer_errors
from PIL import Image
from skimage import data

import tflite_ops
from tflite_ops import ModelBuilder, convert
from tflite_ops.cli import main
from tflite_ops.convert.base.int8 import real_values, stored_values
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import Tensor, read_model, table, write_model
from tflite_ops.metadata import read_metadata
from tflite_ops.reasons import why_left


def to_int8(source, shape, **arguments):
    """Random weights leave many near-ties, so agreement is tested on other networks."""
    samples = ((noise(*shape, seed=n),) for n in range(4))
    return convert(source, quantize="int8", calibration=samples, min_agreement=0, **arguments)


def relative_error(model, source, x):
    [got], [expected] = run(model, x), run(source, x)
    assert (got.shape, got.dtype) == (expected.shape, np.float32)
    return np.abs(got - expected).mean() / np.abs(expected).mean()


def conv_pool_unpool(shape):
    net = networks.Layers(0)
    x = net.conv2d(net.input(shape), noise(4, 1, 1, 3), np.full(4, 3))
    values, indices = net.max_pool_with_argmax(x, padding="same")
    return net.build(net.max_unpool(values, indices, padding="same", like=x))


@pytest.mark.parametrize("target", TARGETS)
def test_empty_cells_dequantize_to_exactly_zero(target):
    shape = (1, 8, 8, 3)
    source = conv_pool_unpool(shape)
    model = to_int8(source, shape, target=target)
    assert custom_ops(model) == {"plugin": OWN, "mediapipe": STANDARD, "builtin": set()}[target]
    assert target != "plugin" or ops(model)["QUANTIZE"] == 1
    [conv] = [node for node in read_model(model).main.nodes if node.op == "CONV_2D"]
    assert conv.outputs[0].quantization.zero_point[0] not in (0, -128)
    [got], [expected] = run(model, noise(*shape)), run(source, noise(*shape))
    got, expected = got.reshape(4, 2, 4, 2, 4), expected.reshape(4, 2, 4, 2, 4)
    assert np.count_nonzero(got, axis=(1, 3)).max() == 1
    np.testing.assert_allclose(got.sum((1, 3)), expected.sum((1, 3)), atol=0.15)


def with_named_layers(content):
    model = read_model(content)
    for number, node in enumerate(model.main.nodes):
        node.outputs[0].name = f"layer{number}"
    return write_model(model)


def assert_each_layer_is_right(model, source, x):
    """Rounded weights cost a step or two."""
    errors = int8_layer_errors(model, source, x)
    layers = [node for node in read_model(source).main.nodes if node.outputs[0].dtype == np.float32]
    assert len(errors) == len(layers)
    for node in layers:
        assert errors[node.outputs[0].name] <= 3, node.op


@pytest.mark.parametrize("fault", ["bias", "scale"])
def test_that_comparison_finds_a_small_fault_in_one_layer(fault):
    source, shape = networks.enet(32, 4), (1, 32, 32, 3)
    model = read_model(to_int8(source, shape))
    assert_each_layer_is_right(write_model(model), source, noise(*shape))
    _, weights, bias = [node for node in model.main.nodes if node.op == "CONV_2D"][5].inputs
    if fault == "bias":
        bias.data = np.zeros_like(bias.data)
    else:
        weights.data = np.rint(weights.data * 0.95).astype(np.int8)
    with pytest.raises(AssertionError, match="CONV_2D"):
        assert_each_layer_is_right(write_model(model), source, noise(*shape))


@pytest.mark.parametrize("batch", [1, None])
def test_enet_is_int8_from_end_to_end_and_one_partition(caplog, batch):
    source, shape = with_named_layers(networks.enet(64, batch=batch)), (1, 64, 64, 3)
    model = to_int8(source, shape)
    first, *inner, last = read_model(model).main.nodes
    assert (first.op, last.op) == ("QUANTIZE", "DEQUANTIZE")
    assert {node.outputs[0].dtype.name for node in inner} == {"int8"}
    assert len(model) < 0.45 * len(source)
    assert "of labels agree" in caplog.text
    assert_each_layer_is_right(model, source, noise(*shape))

    assert ops(model)["PRELU"] == ops(source)["PRELU"]

    interpreter = tflite_ops.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    assert why_left(interpreter) == {}
    assert [node["op_name"] for node in interpreter._get_ops_details()].count("DELEGATE") == 1


@pytest.mark.parametrize("target", ["plugin", "builtin"])
@pytest.mark.parametrize("slopes", [0.25, 0, -0.5, [0.1, -0.3, 0.9], [0.2, 1.5, 1], [2, 3, 1.5]])
def test_prelu_keeps_its_slopes(slopes, target):
    net, shape = ModelBuilder(), (1, 16, 16, 3)
    source = net.build(net.prelu(net.input(shape), np.broadcast_to(slopes, (1, 1, 3))))
    model = to_int8(source, shape, target=target)
    assert ("PRELU" in ops(model)) == (target == "plugin")
    assert relative_error(model, source, noise(*shape)) < 0.04


def test_a_prelu_with_a_slope_for_each_pixel_is_spelled_for_xnnpack():
    net, shape = ModelBuilder(), (1, 16, 16, 3)
    source = net.build(net.prelu(net.input(shape), noise(*shape[1:], seed=9) / 4))
    model = to_int8(source, shape)
    assert "PRELU" not in ops(model)
    assert relative_error(model, source, noise(*shape)) < 0.04


def test_a_relu_on_its_own_needs_no_relu_op():
    net, shape = ModelBuilder(), (1, 16, 16, 3)
    source = net.build(net.relu(net.input(shape)))
    model = to_int8(source, shape)
    assert "RELU" not in ops(model)
    assert relative_error(model, source, noise(*shape)) < 0.04


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("crop", [None, (1, 1, 0, 0), (1, 0, 1, 2), (0, 2, 1, 0), (5, 0, 0, 6)])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [(3, 2, "valid"), (4, 2, "same"), (2, 2, "same"), (5, 3, "same")]
)
def test_a_strided_transposed_convolution_becomes_a_plain_one_only_for_xnnpack(
    kernel, stride, padding, crop, relu
):
    net, shape = ModelBuilder(), (1, 8, 9, 4)
    y = net.transpose_conv(
        net.input(shape), noise(3, kernel, kernel, 4), noise(3), stride=stride, padding=padding
    )
    if crop:
        top, left, bottom, right = crop
        y = net.slice(y, [0, top, left, 0], size=[1, y.shape[1] - top - bottom, y.shape[2] - left - right, 3])
    source = net.build(net.relu(y) if relu else y)
    fused, model = (to_int8(source, shape, target=target) for target in ("plugin", "builtin"))
    assert relative_error(fused, source, noise(*shape)) < 0.04
    assert relative_error(model, source, noise(*shape)) < 0.04
    [transposed] = [node for node in read_model(fused).main.nodes if node.op == "TRANSPOSE_CONV"]
    assert (transposed.outputs[0].quantization.zero_point == (-128,)) == relu
    if crop in (None, (1, 1, 0, 0)):
        assert "TRANSPOSE_CONV" not in ops(model) and ops(model)["QUANTIZE"] == 1


def test_a_rare_value_survives_in_an_output():
    net, x = ModelBuilder(), noise(1, 64, 64, 1)
    source = net.build(net.transpose_conv(net.input(x.shape), np.ones((1, 2, 2, 1)), stride=2))
    x[0, 5, 5] = 50
    [got] = run(convert(source, quantize="int8", calibration=[(x,)]), x)
    assert got.max() == pytest.approx(50, rel=0.02)


def test_sums_do_not_saturate():
    shape = (1, 15, 15, 2)
    source = pair(shape, 3, 2, 1, overlap="sum")
    [got], [expected] = (run(model, noise(*shape)) for model in (to_int8(source, shape), source))
    assert expected.max() > 2 * noise(*shape).max()
    assert got.max() == pytest.approx(expected.max(), rel=0.03)


def test_open_sizes_and_indices_as_an_output():
    net = ModelBuilder()
    source = net.build(*net.tf_max_pool_with_argmax(net.input((None, None, None, 1))))
    x = np.linspace(-2, 2, 30, dtype=np.float32).reshape(2, 3, 5, 1)
    got, expected = run(to_int8(source, (1, 8, 8, 1)), x), run(source, x)
    np.testing.assert_allclose(got[0], expected[0], atol=0.03)
    np.testing.assert_array_equal(got[1], expected[1], strict=True)


def test_float16_weights_and_mediapipes_transposed_convolution(shared):
    source = (shared / "models/selfie_segmentation.tflite").read_bytes()
    x = data.astronaut()[None, ::2, ::2] / np.float32(255)
    model = convert(source, quantize="int8", calibration=[(x,)])
    assert not custom_ops(model)
    assert np.mean((run(model, x)[0] > 0.5) == (run(source, x)[0] > 0.5)) > 0.97


def test_bad_calibration_and_sources():
    source, shape = pair((1, 4, 4, 1)), (1, 4, 4, 1)
    for samples, text in [
        ([], "no inputs"),
        ([noise(1, 4, 5, 1)], "has shape"),
        ([noise(*shape) * np.nan], "NaN"),
    ]:
        with pytest.raises(ArgumentError, match=text):
            convert(source, quantize="int8", calibration=samples)
    with pytest.raises(ConversionError, match="quantized already"):
        to_int8(to_int8(source, shape), shape)


def test_the_command_calibrates_on_a_folder(tmp_path, capfd):
    source, output = tmp_path / "source.tflite", tmp_path / "out.tflite"
    source.write_bytes(conv_pool_unpool((1, 16, 16, 3)))
    Image.fromarray(data.astronaut()).save(tmp_path / "one.jpg")
    Image.new("L", (5, 9), 255).save(tmp_path / "two.png")
    arguments = [
        "--quantize",
        "int8",
        "--calibration",
        str(tmp_path),
        "--std",
        "0.5",
        "--min-agreement",
        "0.5",
    ]
    assert main(["convert", str(source), "-o", str(output), *arguments]) == 0
    assert "of labels agree" in capfd.readouterr().err
    quantized = read_model(output.read_bytes()).main.nodes[0].outputs[0]
    assert quantized.quantization.scale[0] == pytest.approx(2 / 255, rel=0.1)
    assert read_metadata(read_model(output.read_bytes())).std == (0.5,)


@pytest.mark.parametrize("factor", [1e-6, 1e-30, 0])
@pytest.mark.parametrize("op", ["conv2d", "depthwise", "transpose_conv"])
def test_a_filter_with_tiny_weights_keeps_its_bias(op, factor):
    net, shape = ModelBuilder(), (1, 8, 8, 2)
    weights = noise(1 if op == "depthwise" else 2, 3, 3, 2)
    weights[(..., 0) if op == "depthwise" else 0] *= factor
    options = {"stride": (1, 2)} if op == "transpose_conv" else {}
    source = net.build(getattr(net, op)(net.input(shape), weights, np.float32([2, 0.1]), **options))
    model = to_int8(source, shape)
    assert run(model, noise(*shape))[0][..., 0] == pytest.approx(2, abs=0.1)
    assert_each_layer_is_right(model, source, noise(*shape))


@pytest.mark.parametrize("lowest", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("activation", ["none", "relu"])
def test_the_padding_of_a_max_pool_never_wins(activation, lowest):
    net, shape = ModelBuilder(), (1, 8, 8, 3)
    x = net.conv2d(net.input(shape), noise(4, 1, 1, 3), np.full(4, -2), activation=activation)
    margins = Tensor.constant([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32)
    [x] = net.builtin("PADV2", [x, margins, Tensor.constant(lowest, np.float32)], [Tensor((1, 10, 10, 4))])
    source = net.build(net.max_pool(x, 3, 2, padding="valid"))
    model = to_int8(source, shape)
    assert ops(model)["DEQUANTIZE"] == ops(model)["PAD" if activation == "relu" else "PADV2"] == 1
    assert relative_error(model, source, noise(*shape)) < 0.04


@pytest.mark.parametrize("op", ["RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ABS", "SIN"])
def test_a_lone_op_beside_a_pool(op):
    net, shape = ModelBuilder(), (1, 8, 8, 3)
    features = net.conv2d(net.input(shape), noise(4, 3, 3, 3))
    [skip] = net.builtin(op, [features], [Tensor(features.shape)])
    source = net.build(net.add(net.max_unpool(*net.max_pool_with_argmax(features)), skip))
    model = to_int8(source, shape)
    assert ops(model)["DEQUANTIZE"] == (1 if "RELU" in op else 2)
    assert max(int8_layer_errors(model, source, noise(*shape)).values()) <= 3


def with_a_volume(channels):
    net = ModelBuilder()
    x = net.conv2d(net.input((1, 8, 8, 64)), noise(channels, 3, 3, 64))
    volume = Tensor((1, 1, *x.shape[1:]))
    net.builtin("RESHAPE", [x, Tensor.constant(volume.shape, np.int32)], [volume])
    options = table("Conv3DOptions", strideD=1, strideH=1, strideW=1)
    result = Tensor((1, 1, 8, 8, channels), name="volume")
    weights = Tensor.constant(noise(3, 3, 3, channels, channels))
    return net.build(*net.builtin("CONV_3D", [volume, weights], [result], options))


def test_a_layer_that_int8_cannot_shrink_is_named(caplog):
    to_int8(with_a_volume(8), (1, 8, 8, 64))
    assert "cannot shrink these layers, which stay float: CONV_3D 'volume'" in caplog.text
    with pytest.raises(ConversionError, match=r"of its size, since it cannot shrink CONV_3D 'volume'"):
        to_int8(with_a_volume(192), (1, 8, 8, 64))


@pytest.mark.parametrize("target", ["plugin", "builtin"])
@pytest.mark.parametrize("output_type", ["int8", "labels"])
@pytest.mark.parametrize("size", [32, (24, 26)])
def test_integer_ends_leave_no_float(target, output_type, size):
    source = networks.segnet_basic(size, 4, levels=2, kernel=3)
    shape = read_model(source).main.inputs[0].shape
    model = to_int8(source, shape, target=target, input_type="int8", output_type=output_type)
    graph = read_model(model).main
    assert not [tensor for tensor in graph.tensors() if tensor.dtype.kind == "f"]
    [got] = run(model, stored_values(graph.inputs[0], noise(*shape)))
    [expected] = run(to_int8(source, shape), noise(*shape))
    if output_type == "labels":
        np.testing.assert_array_equal(got, expected.argmax(-1))
    else:
        np.testing.assert_allclose(real_values(graph.outputs[0], got), expected, atol=1e-5)


@pytest.mark.parametrize("overlap", ["last", "sum"])
def test_builtin_keeps_any_window_in_integers(overlap):
    shape, ends = (1, 9, 8, 2), {"input_type": "int8", "output_type": "int8"}
    source = pair(shape, 3, 2, 1, overlap=overlap)
    x = np.random.default_rng(0).integers(-128, 128, shape).astype(np.int8)
    x[0, :3, :3] = -128
    models = [to_int8(source, shape, target=target, **ends) for target in ("builtin", "plugin")]
    # Unfused, both files are requantized by the same kernel.
    assert_same(*(running.run(running.load(model, None, "unfused"), x) for model in models))


def test_integer_ends_are_refused_around_a_float_layer():
    net, ends = ModelBuilder(), {"input_type": "int8", "output_type": "int8"}
    [x] = net.builtin("SIN", [net.relu(net.input((1, 4, 4, 2)))], [Tensor((1, 4, 4, 2), name="wave")])
    source = net.build(net.conv2d(x, noise(2, 1, 1, 2)))
    with pytest.raises(ConversionError, match="no int8 form: SIN 'wave'"):
        to_int8(source, x.shape, **ends)
    assert ops(to_int8(source, x.shape, keep_float=["wave"], **ends))["SIN"] == 1
