"""docs/example, built as the manual says against our wheel and LiteRT's."""

import subprocess
from pathlib import Path

import ai_edge_litert
import networks
import numpy as np
import pytest
from PIL import Image
from skimage import data

import tflite_ops
from tflite_ops import ModelBuilder

ROOT = Path(__file__).parents[2]
PORTRAIT = data.astronaut()[:400, 30:]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    build = tmp_path_factory.mktemp("example")
    prefixes = f"{Path(tflite_ops.library_path()).parents[1]};{Path(ai_edge_litert.__file__).parents[1]}"
    options = [f"-DCMAKE_PREFIX_PATH={prefixes}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror"]
    subprocess.run(["cmake", "-S", ROOT / "docs" / "example", "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "example"


@pytest.fixture
def segment(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def segment(model, frame, meaning="logits"):
        Path("model.tflite").write_bytes(model)
        Image.fromarray(frame).save("in.ppm")
        command = [example, "model.tflite", meaning, "in.ppm", "mask.pgm"]
        if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            assert result.returncode == 1
            raise RuntimeError(result.stderr)
        assert Image.open("mask.pgm").size == frame.shape[1::-1]
        # Pillow would stretch the class numbers to 255.
        return np.fromfile("mask.pgm", np.uint8)[-frame[..., 0].size :].reshape(frame.shape[:2])

    return segment


def assert_same_as_the_segmenter(labels, model, frame, **options):
    assert np.bincount(labels.ravel()).max() < 0.99 * labels.size, "one class would agree by chance"
    np.testing.assert_array_equal(labels, tflite_ops.Segmenter(model, mean=0, std=1, **options)(frame).labels)


@pytest.mark.parametrize(("name", "meaning"), [("hair", "logits"), ("selfie", "probabilities")])
def test_mediapipe_s_models(segment, shared, name, meaning):
    model = (shared / "models" / f"{name}_segmentation.tflite").read_bytes()
    assert_same_as_the_segmenter(segment(model, PORTRAIT, meaning), model, PORTRAIT)


def test_enet(segment):
    model = networks.enet(size=128)
    assert_same_as_the_segmenter(segment(model, PORTRAIT), model, PORTRAIT)


def test_the_demo_model_runs_at_the_picture_s_size(segment):
    model = (ROOT / "models" / "ink.tflite").read_bytes()
    page = np.asarray(Image.open(ROOT / "models" / "page.jpg").convert("RGB"))[:320, :400]
    assert_same_as_the_segmenter(segment(model, page, "probabilities"), model, page, size=page.shape[:2])


def test_our_own_ops_with_channels_first(segment):
    builder = ModelBuilder()
    window = {"layout": "channels_first", "index": "plane"}
    pair = builder.max_pool_with_argmax(builder.input((1, 3, 64, 96)), **window)
    model = builder.build(builder.max_unpool(*pair, **window))
    assert_same_as_the_segmenter(segment(model, PORTRAIT), model, PORTRAIT)


def test_bad_input_gets_a_message(segment):
    builder = ModelBuilder()
    integers = builder.build(*builder.max_pool_with_argmax(builder.input((1, 8, 8, 3), "int8"))[:1])
    with pytest.raises(RuntimeError, match="must be float32"):
        segment(integers, PORTRAIT)
    with pytest.raises(RuntimeError, match="must be a binary PPM"):
        segment(networks.enet(size=32), PORTRAIT[..., 0])
    with pytest.raises(RuntimeError, match="odds"):
        segment(networks.enet(size=32), PORTRAIT, "odds")
