"""TFLite's standard metadata. tests/with_mediapipe checks it against MediaPipe's own schema."""

import numpy as np
import pytest
from heads import logit, model, scores

import tflite_ops
from tflite_ops import ArgumentError, ArgumentTypeError
from tflite_ops.graph import Quantization, read_model, write_model
from tflite_ops.metadata import read_metadata, tables, write_metadata

ORANGE = np.uint8([[[200, 100, 50]]])
ENTRY = "TFLITE_METADATA"


def brightest_colour(b, x):
    return b.add(x, [0])


def test_an_argument_beats_the_metadata_which_beats_0_and_1(runtime):
    def label(notes, **options):
        return tflite_ops.Segmenter(model(brightest_colour, notes=notes), runtime=runtime, **options)(
            ORANGE
        ).labels

    assert label(None) == 0
    assert label({"mean": (0.5, 0, 0)}) == 1
    assert label({"mean": (0.5, 0, 0)}, mean=0) == 0
    assert label({"mean": (0.5, 0, 0)}, std=(1, 2, 1)) == 0
    assert label({"mean": (0, 0.3, 0), "std": (1, 1, 0.1)}, mean=0) == 2
    assert label({"mean": (0.7, 0, 0), "bgr": True}) == 1


def test_plain_bytes_stay_raw_levels_whatever_the_metadata_says(runtime):
    content = model(lambda b, x: b.cast(x, "float32"), notes={"mean": (0.9, 0, 0)}, dtype="uint8")
    assert tflite_ops.Segmenter(content, runtime=runtime)(ORANGE).labels == 0


@pytest.mark.parametrize("notes", [{"std": 1 / 255}, {"mean": 0.5, "std": 0.5}])
def test_both_ways_to_describe_a_quantized_input_of_raw_levels(runtime, notes):
    levels = Quantization((1 / 128,), (128,))
    content = model(lambda b, x: b.max_pool(x, 1), notes=notes, dtype="uint8", quantization=levels)
    assert tflite_ops.Segmenter(content, runtime=runtime)(ORANGE[..., ::-1]).labels == 2


@pytest.mark.parametrize(
    ("head", "labels", "names"),
    [
        (scores, None, None),
        (scores, ["sky", "Straße", "道"], ["sky", "Straße", "道"]),
        (logit, ["paper", "ink"], ["paper", "ink"]),
        (logit, ["person"], ["background", "person"]),
    ],
)
def test_class_names(runtime, head, labels, names):
    assert tflite_ops.Segmenter(model(head, notes={"labels": labels}), runtime=runtime).class_names == names


def test_labels_as_windows_saves_them():
    described = read_model(model(scores, notes={"labels": ["a", "b", "c"]}))
    described.associated_files["labels.txt"] = "\ufeffsky\r\nwall\r\nroad\r\n\r\n".encode()
    assert read_metadata(described).labels == ["sky", "wall", "road"]


def test_what_the_metadata_said_before_is_kept():
    described = read_model(model(scores, notes={"mean": 0.5, "labels": ["a", "b", "c"]}))
    record = tables.unpack(described.metadata[ENTRY]) | {"author": "A. Lab", "license": "MIT"}
    record["graphs"][0]["outputs"][0]["dimension_names"] = ["batch", "y", "x", "class"]
    described.metadata[ENTRY] = tables.pack(record)
    write_metadata(described, std=0.25, labels=["x", "y", "z"])
    described = read_model(write_model(described))
    metadata, after = read_metadata(described), tables.unpack(described.metadata[ENTRY])
    assert (metadata.mean, metadata.std, metadata.labels) == ((0.5,), (0.25,), ["x", "y", "z"])
    assert (after["author"], after["license"]) == ("A. Lab", "MIT")
    assert after["graphs"][0]["outputs"] == record["graphs"][0]["outputs"]
    assert list(described.associated_files) == ["labels.txt"]


@pytest.mark.parametrize(
    ("notes", "error", "message"),
    [
        ({"labels": ["a", "b"]}, ArgumentError, "labels has 2 names"),
        ({"labels": "abc"}, ArgumentTypeError, "a list of class names"),
        ({"labels": ["a", "b\nc", "d"]}, ArgumentError, "each one line"),
        ({"labels": ["a", "", "d"]}, ArgumentError, "each one line"),
        ({"std": 0}, ArgumentError, "must not be 0"),
        ({"mean": "0.5"}, ArgumentTypeError, "one number or three"),
    ],
)
def test_what_cannot_be_written(notes, error, message):
    with pytest.raises(error, match=message):
        model(scores, notes=notes)


def test_damaged_metadata_is_read_or_refused():
    described = read_model(
        model(scores, notes={"mean": 0.5, "std": 0.5, "labels": ["a", "b", "c"], "bgr": True})
    )
    sound = described.metadata[ENTRY]
    random = np.random.default_rng(0)
    refusals = 0
    for _ in range(500):
        damaged = bytearray(sound[: random.choice([len(sound), random.integers(1, len(sound))])])
        damaged[random.integers(len(damaged))] = random.integers(256)
        described.metadata[ENTRY] = bytes(damaged)
        try:
            read_metadata(described)
        except ArgumentError as error:
            assert "metadata is damaged" in str(error)
            refusals += 1
    assert refusals > 100
