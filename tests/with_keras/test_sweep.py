"""A seeded sweep of the layers that segmentation networks use. Each is a branch of one model."""

import random

import numpy as np
import pytest
from converted import op_counts, run

import tflite_ops
from tflite_ops.graph import read_model

CHANNELS = 4
DRAWS_PER_LAYER = 3
TOLERANCE = 1e-4
ACTIVATIONS = (
    *("relu", "relu6", "elu", "selu", "gelu", "swish", "mish", "tanh", "sigmoid", "hard_sigmoid"),
    *("softsign", "softplus", "softmax", "log_softmax"),
)


def random_layers(keras, rng):
    """For each kind of layer, a function that makes one with options drawn at random."""
    layers, pick = keras.layers, rng.choice

    def pair(*sizes):
        return pick(sizes), pick(sizes)

    def spread(low=-1, high=1):
        return keras.initializers.RandomUniform(low, high, seed=rng.randrange(1 << 30))

    def window(strides, dilation):
        steps = [{"strides": strides}] + [{"dilation_rate": dilation}] * bool(dilation)
        return {
            "kernel_size": pair(1, 2, 3, 4),
            "padding": pick(["same", "valid"]),
            "use_bias": pick([True, False]),
            "bias_initializer": spread(),
            "activation": pick([None, "relu", "relu6" if keras.__name__ == "keras" else "tanh"]),
            **pick(steps),
        }

    def pool():
        return {"pool_size": pair(1, 2, 3), "strides": pair(1, 2, 3), "padding": pick(["same", "valid"])}

    def affine():
        return {"beta_initializer": spread(), "gamma_initializer": spread(), "scale": pick([True, False])}

    def batch_norm():
        statistics = {"moving_mean_initializer": spread(), "moving_variance_initializer": spread(0.5, 2)}
        return layers.BatchNormalization(**affine(), **statistics)

    def after(first, second):
        return lambda x: second(first(x))

    def merged(merge, other):
        return lambda x: merge([x, other(x)])

    return {
        "conv": lambda: layers.Conv2D(4, groups=pick([1, 1, 2, 4]), **window(pair(1, 2, 3), pair(1, 2, 3))),
        "normalised_conv": lambda: after(
            layers.Conv2D(3, **window(1, pair(1, 2, 3)) | {"activation": None}), batch_norm()
        ),
        "depthwise": lambda: layers.DepthwiseConv2D(
            depth_multiplier=pick([1, 2]), **window(pick([1, 2]), pair(1, 2, 3))
        ),
        "separable": lambda: layers.SeparableConv2D(
            3, depth_multiplier=pick([1, 2]), **window(pick([1, 2]), pair(1, 2, 3))
        ),
        "transposed": lambda: layers.Conv2DTranspose(
            3, **window(pick([1, 2, 2, 3, (1, 2)]), pick([None, 2]))
        ),
        "padded_transposed": lambda: layers.Conv2DTranspose(
            3, output_padding=pair(0, 1), **window(2, None) | {"kernel_size": 3}
        ),
        "dense": lambda: layers.Dense(3, bias_initializer=spread()),
        "max_pool": lambda: layers.MaxPooling2D(**pool()),
        "average_pool": lambda: layers.AveragePooling2D(**pool()),
        "global_pool": lambda: pick([layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D])(
            keepdims=pick([True, False])
        ),
        "upsampling": lambda: after(
            layers.UpSampling2D(pick([2, pair(1, 2, 3)]), interpolation=pick(["nearest", "bilinear"])),
            layers.Conv2D(2, 1),
        ),
        "resizing": lambda: layers.Resizing(*pair(5, 8, 17, 30), interpolation=pick(["nearest", "bilinear"])),
        "padding": lambda: layers.ZeroPadding2D((pair(0, 1, 2), pair(0, 1, 2))),
        "cropping": lambda: layers.Cropping2D((pair(0, 1, 2), pair(0, 1, 2))),
        "batch_norm": batch_norm,
        "layer_norm": lambda: layers.LayerNormalization(**affine()),
        "group_norm": lambda: layers.GroupNormalization(pick([1, 2, 4]), **affine()),
        "rescaling": lambda: layers.Rescaling(pick([1 / 255, 2]), pick([0, -1])),
        "prelu": lambda: layers.PReLU(spread(), shared_axes=pick([[1, 2], [1, 2, 3]])),
        "relu": lambda: layers.ReLU(pick([None, 1, 6]), pick([0, 0.1]), pick([0, 0, 0.5])),
        "leaky_relu": lambda: layers.LeakyReLU(pick([0.01, 0.3, 2.0])),
        "softmax": lambda: layers.Softmax(pick([-1, 1])),
        "dropout": lambda: pick([layers.Dropout, layers.SpatialDropout2D])(0.5),
        "merge": lambda: merged(
            pick([layers.Add, layers.Multiply, layers.Maximum, layers.Average, layers.Concatenate])(),
            layers.Conv2D(CHANNELS, 1),
        ),
        "gate": lambda: merged(layers.Multiply(), layers.GlobalAveragePooling2D(keepdims=True)),
    }


def branches(keras, x, seed):
    rng = random.Random(seed)
    made = {
        f"{kind}_{draw}": make()(x)
        for kind, make in random_layers(keras, rng).items()
        for draw in range(DRAWS_PER_LAYER)
    }
    known = [name for name in ACTIVATIONS if keras.__name__ == "keras" or hasattr(keras.activations, name)]
    return made | {name: keras.layers.Activation(name)(x) for name in known}


def assert_agrees(content, model, x):
    expected = model(x)
    for name, got in zip(sorted(expected), run(content, x), strict=True):
        wanted = np.array(expected[name])
        assert got.shape == wanted.shape, name
        np.testing.assert_allclose(got, wanted, 0, TOLERANCE * abs(wanted).max(), err_msg=name)


@pytest.mark.parametrize(
    ("seed", "declared", "other"),
    [(0, (1, 11, 14), (1, 11, 14)), (1, (None, 12, 13), (3, 12, 13)), (2, (None, None, None), (2, 13, 18))],
)
def test_every_layer_agrees_with_keras(keras, seed, declared, other):
    picture = keras.Input((*declared[1:], CHANNELS), declared[0])
    model = keras.Model(picture, branches(keras, picture, f"{keras.__name__} {seed}"))
    content = tflite_ops.convert(model)
    assert "TILE" not in op_counts(content)
    for scale in 1, 255:
        x = np.random.default_rng(seed).uniform(-scale, scale, (*other, CHANNELS)).astype(np.float32)
        assert_agrees(content, model, x)


def test_layers_keep_their_names(keras):
    layers = keras.layers
    inner = keras.Sequential([layers.Conv2D(4, 3, name="conv"), layers.BatchNormalization()], name="encoder")
    picture = keras.Input((8, 8, 3), name="picture")
    x = layers.PReLU("ones", shared_axes=[1, 2], name="bend")(inner(picture))
    x = layers.Conv2D(4, 3, dilation_rate=2, activation="relu", name="conv")(x)
    x = layers.Conv2D(2, 1, name="conv_1")(layers.MaxPooling2D(name="pool")(x))
    graph = read_model(tflite_ops.convert(keras.Model(picture, x))).main
    assert [node.outputs[0].name for node in graph.nodes] == [
        "encoder/conv",
        "bend",
        "conv",
        "pool",
        "output_0",
    ]
    assert graph.nodes[-1].inputs[1].name == "conv_1/weights"
