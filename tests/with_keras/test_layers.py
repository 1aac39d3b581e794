"""Our layers in Keras 3 and in tf-keras."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras_networks import pictures

import tflite_ops
import tflite_ops.keras
from tflite_ops.errors import ArgumentError

WINDOWS = [(2, None, "same"), (2, None, "valid"), (3, 2, "same"), ((3, 2), (1, 3), "valid"), (4, 3, "same")]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("overlap", ["last", "sum"])
def test_the_layers_agree_with_the_kernels(keras, ours, window, overlap):
    random = np.random.default_rng(0)
    x = random.choice(np.float32([-np.inf, np.nan, np.nan, np.nan, -1, 0, 2, np.inf]), (2, 7, 10, 3))
    values, indices = tflite_ops.max_pool_with_argmax(x, *window)
    updates = random.integers(1, 9, values.shape).astype(np.float32)
    y = tflite_ops.max_unpool(updates, indices, *window, output_size=(7, 10), overlap=overlap)

    inputs = [keras.Input((None, None, 3)) for _ in range(2)]
    pooled = ours.MaxPoolingWithArgmax2D(*window)(inputs[0])
    unpooled = ours.MaxUnpooling2D(*window, overlap=overlap)([inputs[1], pooled[1], inputs[0]])
    model = keras.Model(inputs, [*pooled, unpooled])
    specs = [[tf.TensorSpec((None, None, None, 3))] * 2]
    for call in (model, tf.function(model, input_signature=specs)):
        np.testing.assert_equal([np.array(result) for result in call([x, updates])], [values, indices, y])


def test_odd_sizes_come_back_unslanted(ours):
    x = tf.reshape(tf.range(1.0, 10), (1, 3, 3, 1))
    values, indices = ours.MaxPoolingWithArgmax2D()(x)
    expected = [[0, 0, 0], [0, 5, 6], [0, 8, 9]]
    np.testing.assert_array_equal(ours.MaxUnpooling2D()([values, indices, x])[0, ..., 0], expected)
    np.testing.assert_array_equal(
        ours.MaxUnpooling2D()([values, indices])[0, ..., 0], np.pad(expected, (0, 1))
    )


@pytest.mark.parametrize(
    ("window", "overlap"), [(WINDOWS[0], "last"), (WINDOWS[2], "last"), (WINDOWS[2], "sum")]
)
def test_gradients_match_finite_differences(ours, window, overlap):
    pool = ours.MaxPoolingWithArgmax2D(*window, dtype="float64")
    unpool = ours.MaxUnpooling2D(*window, overlap=overlap, dtype="float64")
    crop = ours.CropLike(offset=(1, 0), dtype="float64")

    @tf.function
    def pair(x, weights):
        values, indices = pool(x)
        return crop([unpool([values * weights, indices, x]), x[:, 1:]])

    random = np.random.default_rng(0)
    x, weights = random.permutation(20).reshape(1, 5, 4, 1) / 1.0, random.normal(size=(1, 3, 2, 1))
    for exact, numerical in zip(*tf.test.compute_gradient(pair, [x, weights]), strict=True):
        assert exact.any()
        np.testing.assert_allclose(exact, numerical, atol=1e-9)


def test_a_tie_sends_the_gradient_to_the_first_maximum(ours):
    x = tf.constant([[[[0.0], [5]], [[5], [0]]]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        values, _ = ours.MaxPoolingWithArgmax2D()(x)
    assert tape.gradient(values, x).numpy().ravel().tolist() == [0, 1, 0, 0]


def small_model(keras, ours, **options):
    picture = keras.Input((7, 9, 3))
    features = keras.layers.Conv2D(4, 3, padding="same", **options)(picture)
    values, indices = ours.MaxPoolingWithArgmax2D(3, 2, **options)(features)
    unpooled = ours.MaxUnpooling2D(3, 2, overlap="sum", **options)([values, indices, features])
    return keras.Model(picture, ours.CropLike(offset=(1, 2), **options)([unpooled, values]))


def assert_learns(model, jit_compile=False):
    model.compile("sgd", "mse", jit_compile=jit_compile)
    model.optimizer.learning_rate = 0.1
    x, y = pictures(4, 7, 9, 3), np.zeros((4, 4, 5, 4), np.float32)
    losses = [model.train_on_batch(x, y) for _ in range(20)]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("dtype", ["float32", "mixed_float16"])
def test_training_lowers_the_loss(keras, ours, dtype):
    assert_learns(small_model(keras, ours, dtype=dtype))


def test_training_under_xla():
    assert_learns(small_model(tf.keras, tflite_ops.keras), jit_compile=True)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_save_and_load(keras, ours, tmp_path, suffix):
    model, path, x = small_model(keras, ours), str(tmp_path / f"model{suffix}"), pictures(2, 7, 9, 3)
    model.save(path)
    np.testing.assert_array_equal(keras.models.load_model(path, compile=False)(x), model(x))


def test_the_exported_layers_serve_a_program_that_imports_tf_keras():
    model = small_model(tf_keras, tflite_ops.keras)
    assert model(pictures(2, 7, 9, 3)).shape == (2, 4, 5, 4)


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({}, np.s_[:, :2, :3]),
        ({"offset": 1}, np.s_[:, 1:3, 1:4]),
        ({"axis": -2, "offset": [2, 1]}, np.s_[:, :, 2:5, 1:2]),
    ],
)
def test_crop_like(keras, ours, options, part):
    inputs = [keras.Input((None, None, 3)), keras.Input((None, None, 1))]
    model = keras.Model(inputs, ours.CropLike(**options)(inputs))
    x, like = pictures(1, 4, 5, 3), pictures(1, 2, 3, 1)
    np.testing.assert_array_equal(model([x, like]), x[part])
    np.testing.assert_array_equal(model.predict_on_batch([x, like]), x[part])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda ours, x: ours.MaxPoolingWithArgmax2D(0), "pool_size is 0"),
        (lambda ours, x: ours.MaxPoolingWithArgmax2D(2.5), "pool_size is 2.5"),
        (lambda ours, x: ours.MaxUnpooling2D(padding="full"), "padding is 'full'"),
        (lambda ours, x: ours.MaxUnpooling2D(overlap="mean"), "overlap is 'mean'"),
        (lambda ours, x: ours.MaxPoolingWithArgmax2D()(x[0]), "takes .batch, height, width, channels."),
        (lambda ours, x: ours.MaxPoolingWithArgmax2D(5, padding="valid")(x), "does not fit"),
        (lambda ours, x: ours.MaxUnpooling2D()(x), "must be called on .values, indices."),
        (lambda ours, x: ours.MaxUnpooling2D()([x, x[:, 1:]]), "the values have shape"),
        (lambda ours, x: ours.CropLike(offset=1)([x, x]), "passes the end"),
    ],
)
def test_bad_arguments(ours, make, message):
    with pytest.raises(ArgumentError, match=message):
        make(ours, tf.zeros((1, 4, 4, 1)))


@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_outside_its_window_is_an_error(ours, index):
    with pytest.raises(tf.errors.InvalidArgumentError, match="outside its window"):
        ours.MaxUnpooling2D()([tf.ones((1, 2, 2, 1)), tf.fill((1, 2, 2, 1), index)])
