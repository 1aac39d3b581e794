"""Raw levels in, labels out, and the metadata that tells a caller the rest."""

import numpy as np
import pytest
from convert.helpers import TARGETS, noise, ops, run
from skimage import data, transform

from tflite_ops import ModelBuilder, Segmenter, convert
from tflite_ops.cli import main
from tflite_ops.convert.passes import camera
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Tensor, read_model, table
from tflite_ops.metadata import Normalization, read_metadata

HEIGHT, WIDTH = 12, 16
MEAN, STD = np.float32([0.5, 0.4, 0.3]), np.float32([0.2, 0.3, 0.4])
LEVELS = np.random.default_rng(0).integers(0, 256, (1, HEIGHT, WIDTH, 3), np.uint8)


def moved(net, x, order):
    result = Tensor(tuple(x.shape[axis] for axis in order))
    return net.builtin("TRANSPOSE", [x, Tensor.constant(order, np.int32)], [result])[0]


def reshaped(net, x, *shape):
    return net.builtin("RESHAPE", [x, Tensor.constant(shape, np.int32)], [Tensor(shape)])[0]


def unary(net, op, x, options=None):
    return net.builtin(op, [x], [Tensor(x.shape)], options)[0]


# Each has its number of channels, and its last layers.
HEADS = {
    "logits": (4, lambda net, x: x),
    "softmax": (4, lambda net, x: unary(net, "SOFTMAX", x, table("SoftmaxOptions", beta=1.0))),
    "log-softmax": (4, lambda net, x: unary(net, "LOG_SOFTMAX", x)),
    "channels first": (4, lambda net, x: moved(net, x, (0, 3, 1, 2))),
    "flattened": (4, lambda net, x: reshaped(net, x, 1, HEIGHT * WIDTH, 4)),
    "no batch": (4, lambda net, x: reshaped(net, x, HEIGHT, WIDTH, 4)),
    "one logit": (1, lambda net, x: x),
    "sigmoid": (1, lambda net, x: unary(net, "LOGISTIC", x)),
    "sigmoid, first": (1, lambda net, x: moved(net, unary(net, "LOGISTIC", x), (0, 3, 1, 2))),
    "sigmoid, squeezed": (1, lambda net, x: reshaped(net, unary(net, "LOGISTIC", x), 1, HEIGHT, WIDTH)),
    "sigmoid, flattened": (1, lambda net, x: reshaped(net, unary(net, "LOGISTIC", x), 1, HEIGHT * WIDTH)),
}


def network(classes=4, head=lambda net, x: x, shape=LEVELS.shape, channels_first=False):
    net = ModelBuilder()
    x = net.input([shape[axis] for axis in (0, 3, 1, 2)] if channels_first else shape, name="picture")
    x = moved(net, x, (0, 2, 3, 1)) if channels_first else x
    return net.build(head(net, net.conv2d(x, noise(classes, 3, 3, shape[3]))))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("head", HEADS)
def test_levels_in_and_labels_out(runtime, head, target):
    classes, layers = HEADS[head]
    ends = {"input_type": "uint8", "output_type": "labels", "mean": MEAN, "std": STD}
    model = convert(network(classes, layers), target=target, **ends)
    [scores] = run(network(classes), (LEVELS / 255 - MEAN) / STD)
    expected = scores.argmax(-1) if classes > 1 else scores[..., 0] > 0
    assert len(np.unique(expected)) == max(2, classes)
    np.testing.assert_array_equal(
        run(model, LEVELS, runtime=runtime)[0], expected.astype(np.int32), strict=True
    )
    assert not {"SOFTMAX", "TRANSPOSE"} & set(ops(model)) or classes == 1
    graph = read_model(model).main
    assert (graph.inputs[0].name, graph.inputs[0].dtype) == ("picture", np.uint8)
    assert read_metadata(read_model(model)).normalization == Normalization()


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize(("channels", "bgr"), [(1, False), (3, False), (3, True), (4, True)])
def test_a_segmenter_gets_the_same_from_either_input(channels, bgr, channels_first):
    source = network(shape=(1, HEIGHT, WIDTH, channels), channels_first=channels_first)
    colours = {"mean": MEAN[: min(channels, 3)], "std": STD[: min(channels, 3)], "bgr": bgr}
    frame = LEVELS[0, ..., 0] if channels == 1 else LEVELS[0]
    expected = Segmenter(source, **colours)(frame).labels
    for input_type in (None, "uint8"):
        model = convert(source, input_type=input_type, **colours)
        np.testing.assert_array_equal(Segmenter(model)(frame).labels, expected)


def test_open_sizes_stay_open(runtime):
    source = network(shape=(None, None, None, 3))
    levels = np.concatenate([LEVELS, LEVELS[:, ::-1]])[:, :7, :9]
    [got] = run(convert(source, input_type="uint8", output_type="labels"), levels, runtime=runtime)
    np.testing.assert_array_equal(got, run(source, levels / 255)[0].argmax(-1))


def test_what_is_no_mask_gets_no_labels():
    with pytest.raises(ConversionError, match="is no mask"):
        convert(network(head=lambda net, x: net.max_pool(x, (HEIGHT, WIDTH))), output_type="labels")
    with pytest.raises(ConversionError, match="logits or probabilities"):
        convert(network(1, lambda net, x: net.add(x, np.float32(100))), output_type="labels")


def test_the_ends_are_checked_too(monkeypatch):
    take_levels = camera.take_levels
    monkeypatch.setattr(camera, "take_levels", lambda graph, _: take_levels(graph, Normalization()))
    with pytest.raises(ConversionError, match="not normalised as it should be"):
        convert(network(), input_type="uint8", mean=0.5)


def test_mediapipe_warns_of_what_its_segmenter_refuses(caplog):
    stated = convert(network(), target="mediapipe", mean=0.5, std=0.5)
    convert(stated, target="mediapipe")
    convert(network(), target="mediapipe", mean=MEAN, input_type="uint8")
    assert not caplog.text
    for arguments, text in (
        ({}, "give mean and std"),
        ({"mean": MEAN}, "uint8"),
        ({"bgr": True}, "blue first"),
    ):
        convert(network(), target="mediapipe", **arguments)
        assert text in caplog.messages[-1]


@pytest.mark.parametrize("from_file", [False, True])
def test_the_command_writes_names_and_normalisation(tmp_path, from_file):
    source, output, names = (tmp_path / name for name in ("source.tflite", "out.tflite", "names.txt"))
    source.write_bytes(network())
    names.write_text("sky\nroad\ncar\ntraffic light\n")
    labels = str(names) if from_file else "sky,road,car,traffic light"
    options = ["--labels", labels, "--mean", "0.5", "--std", "0.25", "--output-type", "labels"]
    assert main(["convert", str(source), "-o", str(output), *options]) == 0
    segmenter = Segmenter(output)
    assert segmenter.class_names == ["sky", "road", "car", "traffic light"]
    np.testing.assert_array_equal(
        segmenter(LEVELS[0]).labels, run(network(), (LEVELS / 255 - 0.5) / 0.25)[0][0].argmax(-1)
    )


@pytest.mark.parametrize(
    "name", ["hair_segmentation", "selfie_segmentation", "zoo/prisma-net", "zoo/deeplabv3_257_mv_gpu"]
)
def test_other_peoples_models(shared, name):
    source = (shared / f"models/{name}.tflite").read_bytes()
    colours = {"mean": 0.5, "std": 0.5} if "deeplab" in name else {}
    _, height, width, channels = read_model(source).main.inputs[0].shape
    levels = np.zeros((1, height, width, channels), np.uint8)
    levels[0, ..., :3] = transform.resize(data.astronaut(), (height, width), preserve_range=True)
    [got] = run(convert(source, input_type="uint8", output_type="labels", **colours), levels)
    expected = Segmenter(source, **colours)(levels[0]).labels
    assert np.mean(expected > 0) > 0.02
    assert np.mean(got[0] == expected) > 0.999
