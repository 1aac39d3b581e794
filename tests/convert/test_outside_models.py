"""Files that other tools wrote."""

import numpy as np
import pytest
import running
from convert.helpers import STANDARD, TARGETS, assert_same, custom_ops, ops, run
from skimage import data, transform

from tflite_ops import convert
from tflite_ops.convert.quantize import float16
from tflite_ops.graph import read_model, write_model

SPELLINGS = ("addons_float32", "addons_int32", "addons_int64", "scatter_nd", "scatter_nd_flex")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", SPELLINGS)
def test_tensorflows_spellings_convert(shared, runtime, name, target):
    folder = shared / "models/from_tensorflow"
    expected = np.load(folder / "expected.npz")
    model = convert(folder / f"{name}.tflite", target=target)
    assert_same(run(model, expected["x"], runtime=runtime), [expected["y"]], 1e-5)
    if target == "builtin":
        assert not custom_ops(model)
    else:
        assert ops(model) == {"CONV_2D": 5, **dict.fromkeys(STANDARD, 2)}


@pytest.mark.parametrize(
    "name", ["hair_segmentation", "selfie_segmentation", "selfie_segmentation_landscape"]
)
def test_mediapipes_models_run_on_a_bare_runtime(shared, runtime, name):
    source = (shared / f"models/{name}.tflite").read_bytes()
    x = np.zeros(read_model(source).main.inputs[0].shape, np.float32)
    x[0, ..., :3] = transform.resize(data.astronaut(), x.shape[1:3])
    model = convert(source, target="builtin")
    [got] = run(model, x, runtime=runtime)
    # Not XNNPACK's own pool, which breaks ties by columns.
    [expected] = running.run(running.load(source, runtime, "unfused"), x)
    assert not custom_ops(model)
    assert_same([got], [expected], 1e-4)
    assert len(model) < 1.05 * len(source)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["selfie_segmentation", "from_tensorflow/scatter_nd_flex"])
def test_signatures_and_metadata_survive(shared, name, target):
    def interface(content):
        model = read_model(content)
        ends = [(t.name, t.shape, t.sizes, t.dtype) for t in model.main.inputs + model.main.outputs]
        signatures = [vars(signature) for signature in model.main.signatures]
        return ends, signatures, model.metadata, model.associated_files

    labelled = read_model((shared / f"models/{name}.tflite").read_bytes())
    labelled.metadata["author"], labelled.associated_files["labels.txt"] = b"someone", b"sky\nroad\n"
    source = write_model(labelled)
    assert interface(convert(source, target=target)) == interface(source)


def test_float16_is_not_refused_for_a_tiny_output(shared):
    """The selfie model gives at most 8e-9 on noise, and is chaotic on levels up to 255."""
    model = read_model((shared / "models/selfie_segmentation_landscape.tflite").read_bytes())
    float16.widen(model.main)
    random = np.random.default_rng(0)
    for tensor in model.main.tensors():
        if tensor.data is not None and tensor.dtype == np.float32:
            tensor.data = tensor.data * random.uniform(0.9996, 1.0004, tensor.shape).astype(np.float32)
    source = write_model(model)
    x = transform.resize(data.astronaut(), (144, 256))[None]
    [got], [expected] = run(convert(source, quantize="float16"), x), run(source, x)
    assert 0.2 < np.mean(expected > 0.5) < 0.8
    assert np.mean((got > 0.5) == (expected > 0.5)) > 0.999
