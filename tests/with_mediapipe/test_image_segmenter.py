"""Our files in MediaPipe's own ImageSegmenter, and metadata from MediaPipe's own schema in ours."""

import flatbuffers
import mediapipe
import numpy as np
import pytest
import skimage.data
from heads import BRIGHT, FRAME, linear, model, scores
from mediapipe.tasks.metadata import image_segmenter_metadata_schema_py_generated as segmenter_schema
from mediapipe.tasks.metadata import metadata_schema_py_generated as schema
from mediapipe.tasks.python import BaseOptions, vision

import tflite_ops
from tflite_ops.graph import read_model, write_model

NAMES = ["dark", "unseen", "bright"]


def in_mediapipe(content, frame):
    """The class names and the labels."""
    options = vision.ImageSegmenterOptions(BaseOptions(model_asset_buffer=content), output_category_mask=True)
    with vision.ImageSegmenter.create_from_options(options) as segmenter:
        form = mediapipe.ImageFormat.SRGB if frame.shape[2] == 3 else mediapipe.ImageFormat.SRGBA
        result = segmenter.segment(mediapipe.Image(form, np.ascontiguousarray(frame)))
        return segmenter.labels, result.category_mask.numpy_view().reshape(frame.shape[:2]).copy()


def unpooling(b, x):

    values, indices = b.max_pool_with_argmax(x)
    return scores(b, b.add(b.max_unpool(values, indices), x))


@pytest.mark.parametrize("target", ["mediapipe", "builtin"])
@pytest.mark.parametrize(
    "options",
    [{"mean": 0.25, "std": 0.75}, {"mean": (0.1, 0.3, 0.5), "std": (0.5, 1, 2), "input_type": "uint8"}],
    ids=["in the metadata", "in the graph"],
)
def test_a_converted_file_is_normalized_as_we_normalize_it(target, options):
    content = tflite_ops.convert(model(unpooling), target=target, labels=NAMES, **options)
    frame = np.random.default_rng(0).integers(0, 256, FRAME.shape, np.uint8)
    names, labels = in_mediapipe(content, frame)
    assert names == NAMES
    assert 0.1 < np.mean(labels == 2) < 0.9
    source = tflite_ops.Segmenter(model(unpooling), mean=options["mean"], std=options["std"])
    np.testing.assert_array_equal(labels, source(frame).labels)
    np.testing.assert_array_equal(labels, tflite_ops.Segmenter(content)(frame).labels)


@pytest.mark.parametrize("target", ["mediapipe", "builtin"])
def test_the_hair_model(shared, target):
    source = shared / "models" / "hair_segmentation.tflite"
    content = tflite_ops.convert(source, target=target, mean=0, std=1, labels=["background", "hair"])
    portrait = skimage.data.astronaut()
    _, labels = in_mediapipe(content, np.pad(portrait, ((0, 0), (0, 0), (0, 1))))
    ours = tflite_ops.Segmenter(content)(portrait).labels
    assert ours.mean() > 0.01
    assert np.mean(labels == ours) > 0.995


@pytest.mark.parametrize(
    ("notes", "message"),
    [({}, "NormalizationOptions"), ({"mean": 0, "bgr": True}, "RGB"), ({"mean": (0, 0, 1)}, "Per-channel")],
)
def test_mediapipe_refuses_what_it_cannot_prepare(notes, message):
    with pytest.raises(Exception, match=message):
        in_mediapipe(model(scores, notes=notes), FRAME)


def made(module, name, /, **fields):
    table = getattr(module, f"{name}T")()
    vars(table).update(fields)
    return table


def packed(table, identifier):
    builder = flatbuffers.Builder()
    builder.Finish(table.Pack(builder), identifier)
    return bytes(builder.Output())


def described(head, output, custom=()):
    """A model with metadata as MediaPipe's schema packs it."""
    unit = made(
        schema,
        "ProcessUnit",
        optionsType=schema.ProcessUnitOptions.NormalizationOptions,
        options=made(schema, "NormalizationOptions", mean=[127.5], std=[127.5]),
    )
    image = made(
        schema, "TensorMetadata", processUnits=[unit], stats=made(schema, "Stats", max=[1], min=[-1])
    )
    graph = made(
        schema,
        "SubGraphMetadata",
        inputTensorMetadata=[image],
        outputTensorMetadata=[output],
        customMetadata=custom,
    )
    result = read_model(model(head))
    result.metadata["TFLITE_METADATA"] = packed(
        made(schema, "ModelMetadata", subgraphMetadata=[graph]), b"M001"
    )
    result.associated_files["names.txt"] = b"bright\n"
    return write_model(result)


def test_we_read_what_its_schema_writes():
    names = made(
        schema, "AssociatedFile", name="names.txt", type=schema.AssociatedFileType.TENSOR_AXIS_LABELS
    )
    options = made(segmenter_schema, "ImageSegmenterOptions", activation=segmenter_schema.Activation.SIGMOID)
    entry = made(schema, "CustomMetadata", name="SEGMENTER_METADATA", data=list(packed(options, b"V001")))
    output = made(schema, "TensorMetadata", associatedFiles=[names])
    # Only the metadata shows that these small numbers are logits.
    segmenter = tflite_ops.Segmenter(described(lambda b, x: linear(b, x, [0.1], [0]), output, [entry]))
    assert (segmenter.meaning, segmenter.class_names) == ("logits", ["background", "bright"])
    np.testing.assert_array_equal(segmenter(np.uint8(100 + 50 * BRIGHT)).labels, BRIGHT)


def test_an_output_of_boxes_is_refused():
    content = made(
        schema,
        "Content",
        contentPropertiesType=schema.ContentProperties.BoundingBoxProperties,
        contentProperties=made(schema, "BoundingBoxProperties", index=[1, 0, 3, 2]),
    )
    with pytest.raises(tflite_ops.ArgumentError, match="is a detector's"):
        tflite_ops.Segmenter(described(scores, made(schema, "TensorMetadata", content=content)))
