"""What int8 costs is measured on all of the calibration inputs, and a useless file is refused."""

import re

import numpy as np
import pytest
from convert.helpers import noise, run
from PIL import Image

from tflite_ops import ModelBuilder, convert
from tflite_ops.cli import main
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import Tensor, read_model
from tflite_ops.metadata import read_metadata

SHAPE = (1, 32, 32, 3)


def spot(size=5):
    """A picture with a small red square."""
    x = 0.05 * np.abs(noise(*SHAPE))
    x[0, 8 : 8 + size, 8 : 8 + size, 0] = 1
    return x


def spot_finder(head="sigmoid", loud=1.0):
    """`loud` scales a channel that nothing needs, which takes the int8 steps away from the other."""
    net = ModelBuilder()
    x = net.conv2d(net.input(SHAPE), np.ones((3, 1, 1, 3)) * np.eye(3)[:, None, None])
    x.name = "stem"
    x = net.conv2d(x, np.float32([[1, 0, 0], [0, 0, 0]]).reshape(2, 1, 1, 3), np.float32([0, loud]))
    x.name = "block.wide"
    weights, bias = np.float32([20, 0]).reshape(1, 1, 1, 2), np.float32([-10])
    if head == "classes":
        weights, bias = np.concatenate([0 * weights, weights]), np.float32([0, -10])
    x = net.conv2d(x, weights, bias)
    x.name = "block.narrow"
    return net.build(*net.builtin("LOGISTIC", [x], [Tensor(x.shape)]) if head == "sigmoid" else [x])


@pytest.mark.parametrize("head", ["sigmoid", "logit", "classes"])
def test_a_small_object_that_vanishes_is_refused_and_keep_float_mends_it(head):
    source, samples = spot_finder(head, loud=2000), [spot(0), spot(), spot(0)]
    with pytest.raises(ConversionError, match=r"min_agreement \(0.9\).*99\.\d\d% of labels agree") as caught:
        convert(source, quantize="int8", calibration=samples)
    assert re.search(
        r"int8: CONV_2D 'block\.\w+' \(0\.4\d\d\), CONV_2D 'block\.\w+' \(0\.4", str(caught.value)
    )
    convert(source, quantize="int8", calibration=samples, min_agreement=0.4)

    model = convert(source, quantize="int8", calibration=samples, keep_float=["block"])
    convolutions = [node for node in read_model(model).main.nodes if node.op == "CONV_2D"]
    assert [node.inputs[1].dtype for node in convolutions] == [np.int8, np.float32, np.float32]
    np.testing.assert_array_equal(run(model, spot())[0][..., -1] > 0.5, spot()[..., 0] == 1)


def test_the_report_gives_what_the_files_give(caplog):
    net = ModelBuilder()
    source = net.build(net.conv2d(net.input(SHAPE), noise(3, 3, 3, 3)))
    samples = [noise(*SHAPE, seed=seed) for seed in range(3)]
    model = convert(source, quantize="int8", calibration=iter(samples))
    got, expected = (np.array([run(m, x)[0].argmax(-1) for x in samples]) for m in (model, source))
    ious = [np.sum((got == c) & (expected == c)) / np.sum((got == c) | (expected == c)) for c in range(3)]
    assert np.any(got != expected)
    assert f"{np.mean(got == expected):.2%} of labels agree, mean IoU {np.mean(ious):.3f}" in caplog.text


def test_a_matte_is_measured_by_its_error(caplog):
    net = ModelBuilder()
    x = net.conv2d(net.input(SHAPE), 0.1 * noise(1, 3, 3, 3))
    convert(
        net.build(*net.builtin("LOGISTIC", [x], [Tensor(x.shape)])), quantize="int8", calibration=[spot()]
    )
    assert "mean error" in caplog.text
    assert "labels" not in caplog.text


def test_inputs_that_calibration_did_not_cover_are_refused_on_check_on():
    with pytest.raises(ConversionError, match="on check_on"):
        convert(spot_finder(), quantize="int8", calibration=[spot(0)], check_on=[spot()])


@pytest.mark.parametrize(("kept", "floats"), [("first", [0, 1]), ("last", [4, 5])])
def test_the_transpose_beside_a_kept_end_does_not_round_it(kept, floats):
    def moved(x, order):
        result = Tensor(tuple(x.shape[axis] for axis in order))
        return net.builtin("TRANSPOSE", [x, Tensor.constant(order, np.int32)], [result])[0]

    net = ModelBuilder()
    x = moved(net.input((1, 3, 8, 8)), (0, 2, 3, 1))
    for name in ("first", "middle", "later", "last"):
        x = net.conv2d(x, noise(3, 1, 1, 3), activation="relu")
        x.name = name
    arguments = {"calibration": [noise(1, 3, 8, 8)], "keep_float": [kept], "min_agreement": 0}
    nodes = read_model(convert(net.build(moved(x, (0, 3, 1, 2))), quantize="int8", **arguments)).main.nodes
    layers = [node for node in nodes if "QUANTIZE" not in node.op]
    assert [n for n, node in enumerate(layers) if node.inputs[0].dtype == np.float32] == floats


def test_an_unknown_layer_gets_the_nearest_names():
    with pytest.raises(ArgumentError, match=r"no layer 'blok\.wide'; the nearest names are 'block\.wide'"):
        convert(spot_finder(), quantize="int8", calibration=[spot()], keep_float="blok.wide")


@pytest.mark.parametrize("form", ["pairs", "dictionaries", "single pictures"])
def test_calibration_takes_a_loader_with_labels_and_batches(form):
    pictures = np.concatenate([spot(size) for size in range(5)])
    pictures[-1] *= 2
    masks = np.zeros(pictures.shape[:3], np.int64)
    loader = {
        "pairs": [[pictures[:3], masks[:3]], [pictures[3:], masks[3:]]],
        "dictionaries": [{"mask": masks, "image": pictures, "name": ["a"] * 5}],
        "single pictures": list(zip(pictures, masks, strict=True)),
    }[form]
    one_by_one = [x[None] for x in pictures]
    assert convert(spot_finder(), quantize="int8", calibration=loader) == convert(
        spot_finder(), quantize="int8", calibration=one_by_one
    )


def test_raw_levels_are_not_taken_for_normalised_inputs():
    with pytest.raises(ArgumentError, match="holds uint8; give the normalised floats"):
        convert(spot_finder(), quantize="int8", calibration=[np.zeros(SHAPE, np.uint8)], input_type="uint8")


@pytest.mark.parametrize("bias", [-6, 6])
def test_pictures_that_all_give_one_label_need_a_stated_normalisation(tmp_path, capfd, bias):
    net = ModelBuilder()
    weights = np.full((1, 1, 1, 3), -bias / 384)
    source, output = tmp_path / "source.tflite", tmp_path / "out.tflite"
    source.write_bytes(net.build(net.conv2d(net.input(SHAPE), weights, np.float32([bias]))))
    Image.fromarray(np.random.default_rng(0).integers(0, 256, SHAPE[1:], np.uint8)).save(tmp_path / "a.png")
    command = [
        "convert",
        str(source),
        "-o",
        str(output),
        "--quantize",
        "int8",
        "--calibration",
        str(tmp_path),
    ]
    assert main(command) == 1
    assert "--mean and --std" in capfd.readouterr().err
    assert not output.exists()
    assert main([*command, "--std", str(1 / 255)]) == 0
    stated = read_metadata(read_model(output.read_bytes()))
    assert (stated.mean[0], stated.std[0]) == pytest.approx((0, 1 / 255))
