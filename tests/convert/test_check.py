"""A conversion that would be wrong fails, and says where."""

import importlib

import numpy as np
import pytest
from convert.helpers import TARGETS, noise, pair
from networks import Layers

from tflite_ops import ModelBuilder, convert
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import read_model, write_model


def segnet(faulty_layer=None):
    net = Layers(0)
    x, undo = net.image(16, 1), []
    for layer in range(3):
        x = net.conv(x, 4, 3, gain=1.4 + 0.01 * (layer == faulty_layer))
        if layer < 2:
            x, unpool = net.pool(x)
            x.name = f"pool{layer}"
            undo.append(unpool)
    return net.build(undo[0](undo[1](x)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("layer", "place"),
    [(0, "model's input and .*pool0"), (1, "pool0.* and .*pool1"), (2, "pool1.* and output 0")],
)
def test_an_error_of_one_percent_is_found_and_placed(faulty_export, target, layer, place):
    faulty_export(segnet(), segnet(layer))
    with pytest.raises(ConversionError, match=rf"between .*{place}.*cells are off, by up to 0\.0"):
        convert(b"", target=target)


def nudged_pair(nudge):
    net = ModelBuilder()
    values, indices = net.max_pool_with_argmax(net.add(net.input((1, 8, 8, 1)), nudge))
    return net.build(net.max_unpool(values, indices))


@pytest.mark.parametrize("target", TARGETS)
def test_rounding_may_move_every_index(faulty_export, target, caplog):
    caplog.set_level("DEBUG", "tflite_ops.convert")
    faulty_export(nudged_pair(1e-6 * noise(8, 8, 1, seed=1)), nudged_pair(1e-6 * noise(8, 8, 1, seed=2)))
    convert(b"", (np.ones((1, 8, 8, 1), np.float32),), target=target)
    assert "near-ties" in caplog.text


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_one_wrong_cell_is_enough(faulty_export, value):
    def shifted(offsets):
        net = ModelBuilder()
        return net.build(net.add(net.input(offsets.shape), offsets))

    offsets = np.ones((1, 100, 100, 1), np.float32)
    right = shifted(offsets)
    offsets[0, 7, 9] += value
    faulty_export(right, shifted(offsets))
    with pytest.raises(ConversionError, match=r"1 of 10000 cells.*at \(0, 7, 9, 0\)"):
        convert(b"")


def test_a_source_that_gives_only_nan_proves_nothing():
    net = ModelBuilder()
    with pytest.raises(ConversionError, match="only NaN"):
        convert(net.build(net.cast(net.input((1, 4)), "float32")), noise(1, 4) * np.nan)


def test_indices_that_are_all_zero_are_found(faulty_export):
    net = ModelBuilder()
    values, _ = net.max_pool_with_argmax(net.input((1, 8, 8, 1)))
    faulty_export(
        pair((1, 8, 8, 1)), net.build(net.max_unpool(values, net.constant(np.zeros(values.shape, np.int32))))
    )
    with pytest.raises(ConversionError, match="disagrees"):
        convert(b"")


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"target": "gpu"}, ArgumentError, "plugin, mediapipe, builtin"),
        ({"quantize": "int4"}, ArgumentError, "int8, float16"),
        ({"quantize": "int8"}, ArgumentError, "needs calibration"),
        ({"input_type": "float16"}, ArgumentError, "uint8, int8"),
        ({"output_type": "mask"}, ArgumentError, "labels, int8"),
        ({"output_type": "int8"}, ArgumentError, "only used when quantizing"),
        ({"keep_float": ["conv"]}, ArgumentError, "only used when quantizing"),
        ({"min_agreement": 90}, ArgumentError, "from 0 to 1"),
        ({"std": 0}, ArgumentError, "must not be 0"),
        ({"labels": ["a", "b", "c"]}, ArgumentError, "3 names"),
        ({"resizable": True}, ConversionError, "fixes its height and width"),
        ({"check_on": "pictures/"}, ArgumentTypeError, "iterable of tuples"),
        ({"check_on": [noise(1, 5, 4, 1)]}, ArgumentError, "check_on: input 0 has shape"),
        ({"calibration": []}, ArgumentError, "only used"),
        ({"channels_last": True}, ArgumentError, "keeps its layout"),
        ({"example_inputs": (noise(1, 6, 4, 1),)}, ArgumentError, r"takes \(1, 4, 4, 1\)"),
        ({"example_inputs": (noise(1, 4, 4, 1),) * 2}, ArgumentError, "2 arrays"),
        ({"example_inputs": noise(1, 4, 4, 1)[:0]}, ArgumentError, "empty"),
        ({"example_inputs": "picture.png"}, ArgumentTypeError, "tuple of arrays"),
    ],
)
def test_bad_arguments(arguments, error, text):
    with pytest.raises(error, match=text):
        convert(pair((1, 4, 4, 1)), **arguments)


def test_bad_sources(tmp_path):
    (tmp_path / "model.pth").touch()
    (tmp_path / "model.txt").touch()
    for source, text in [
        (tmp_path / "model.pth", "pickle"),
        (tmp_path / "model.txt", r"\.tflite, \.keras"),
        (str(tmp_path / "none.onnx"), "does not exist"),
        (pair((1, 40_000, 40_000, 1)), "at most"),
        (b"hello", "not a .tflite"),
        (pair((1, 4, 4, 1))[:300], "broken"),
    ]:
        with pytest.raises(ArgumentError, match=text):
            convert(source)
    with pytest.raises(ArgumentTypeError, match="not int"):
        convert(3)


def test_a_node_with_too_few_tensors_is_named():
    model = read_model(pair((1, 4, 4, 1)))
    del model.main.nodes[1].inputs[1:]
    with pytest.raises(ConversionError, match=r"TfliteOpsMaxUnpool.* has 1 inputs"):
        convert(write_model(model))


@pytest.mark.parametrize("extra", ["keras", "torch", "onnx", "int8"])
def test_a_missing_extra_gets_its_install_command(monkeypatch, extra):
    def missing(name):
        raise ModuleNotFoundError(f"No module named {name!r}")

    source, arguments = type("Model", (), {"__module__": f"{extra}.models"})(), {}
    if extra == "int8":
        source, arguments = pair((1, 4, 4, 1)), {"quantize": "int8", "calibration": []}
    monkeypatch.setattr(importlib, "import_module", missing)
    with pytest.raises(ConversionError, match=rf'pip install "tflite-ops\[{extra}\]"'):
        convert(source, **arguments)
