import networks
import numpy as np
import pytest
from convert.helpers import OWN, STANDARD, TARGETS, custom_ops, noise, ops, pair, run
from PIL import Image
from skimage import data

import tflite_ops
from tflite_ops import ModelBuilder, convert
from tflite_ops.cli import main
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import read_model


def to_int8(source, shape, **arguments):
    return convert(
        source, quantize="int8", calibration=((noise(*shape, seed=n),) for n in range(4)), **arguments
    )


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


@pytest.mark.parametrize("batch", [1, None])
def test_enet_is_int8_from_end_to_end_and_all_delegated(caplog, batch):
    source, shape = networks.enet(64, batch=batch), (1, 64, 64, 3)
    model = to_int8(source, shape)
    first, *inner, last = read_model(model).main.nodes
    assert (first.op, last.op) == ("QUANTIZE", "DEQUANTIZE")
    assert {node.outputs[0].dtype.name for node in inner} == {"int8"}
    assert len(model) < 0.45 * len(source)
    assert "of labels agree" in caplog.text
    assert relative_error(model, source, noise(*shape)) < 0.25

    interpreter = tflite_ops.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    steps = [node for node in interpreter._get_ops_details() if node["op_name"] == "DELEGATE"]
    reached = {interpreter.get_input_details()[0]["index"]}.union(*(step["outputs"] for step in steps))
    computed = {n for n, tensor in enumerate(read_model(model).main.tensors()) if tensor.data is None}
    assert all(computed.intersection(step["inputs"]) <= reached for step in steps)
    assert interpreter.get_output_details()[0]["index"] in reached


@pytest.mark.parametrize("slopes", [0.25, 0, -0.5, [0.1, -0.3, 0.9], [0.2, 1.5, 1], [2, 3, 1.5]])
def test_prelu_keeps_its_slopes(slopes):
    net, shape = ModelBuilder(), (1, 16, 16, 3)
    source = net.build(net.prelu(net.input(shape), np.broadcast_to(slopes, (1, 1, 3))))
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
def test_a_strided_transposed_convolution_becomes_a_plain_one(kernel, stride, padding, crop, relu):
    net, shape = ModelBuilder(), (1, 8, 9, 4)
    y = net.transpose_conv(
        net.input(shape), noise(3, kernel, kernel, 4), noise(3), stride=stride, padding=padding
    )
    if crop:
        top, left, bottom, right = crop
        y = net.slice(y, [0, top, left, 0], size=[1, y.shape[1] - top - bottom, y.shape[2] - left - right, 3])
    source = net.build(net.relu(y) if relu else y)
    model = to_int8(source, shape)
    assert relative_error(model, source, noise(*shape)) < 0.04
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
    arguments = ["--quantize", "int8", "--calibration", str(tmp_path), "--std", "0.5"]
    assert main(["convert", str(source), "-o", str(output), *arguments]) == 0
    assert "of labels agree" in capfd.readouterr().err
    quantized = read_model(output.read_bytes()).main.nodes[0].outputs[0]
    assert quantized.quantization.scale[0] == pytest.approx(2 / 255, rel=0.1)
