"""Converting the path of a saved Keras model."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from converted import assert_outputs, run
from keras_networks import pictures

import tflite_ops
from tflite_ops.cli import main
from tflite_ops.errors import Error

# Saved by release 0.1 with Keras 3.16. It stays as it is: users' files from then must go on loading.
RELEASE_0_1 = Path(__file__).with_name("release_0_1.keras")


def test_a_file_from_the_first_release_converts(tmp_path, capfd):
    assert main(["convert", str(RELEASE_0_1), "-o", str(tmp_path / "m.tflite")]) == 0
    assert "tensorflow/" not in capfd.readouterr().err
    x = pictures(1, 7, 9, 2)
    values, indices = tflite_ops.max_pool_with_argmax(x, (3, 2), 2, "same")
    y = tflite_ops.max_unpool(values, indices, (3, 2), 2, "same", output_size=(7, 9), overlap="sum")
    assert_outputs(run((tmp_path / "m.tflite").read_bytes(), x), [y[:, 1:5, 2:7]])


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_saved_models_convert(keras, ours, tmp_path, suffix):
    picture = keras.Input((5, 6, 3))
    pooled = ours.MaxPoolingWithArgmax2D()(keras.layers.Conv2D(2, 1, activation="relu")(picture))
    model, x = keras.Model(picture, ours.MaxUnpooling2D()([*pooled, picture])), pictures(1, 5, 6, 3)
    model.save(path := str(tmp_path / f"model{suffix}"))
    assert_outputs(run(tflite_ops.convert(path), x), [np.array(model(x))])


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_code_in_a_file_is_never_run(keras, tmp_path, suffix):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: 2 * x, name="twice")])
    model.save(path := str(tmp_path / f"model{suffix}"))
    with pytest.raises(Error, match="'twice' is stored as code"):
        tflite_ops.convert(path)


def test_a_custom_layer_is_named(keras, tmp_path):
    class Mine(keras.layers.Layer):
        def call(self, x):
            return 2 * x

    keras.Sequential([keras.Input((2,)), Mine(name="mine")]).save(path := str(tmp_path / "model.keras"))
    with pytest.raises(Error, match="'mine' is a custom Mine"):
        tflite_ops.convert(path)


def test_weights_that_may_be_a_pickle_are_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "model.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.15.0"}))
        archive.writestr("model.weights.npz", b"")
    with pytest.raises(Error, match="pickle"):
        tflite_ops.convert(path)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_broken_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"model{suffix}").write_bytes(RELEASE_0_1.read_bytes()[:500])
    with pytest.raises(Error, match="not a whole saved Keras model"):
        tflite_ops.convert(path)
