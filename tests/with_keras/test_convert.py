"""Keras models through tflite_ops.convert."""

import keras
import keras_networks as networks
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from converted import NETWORK_OPS, assert_labels_agree, assert_outputs, code_blocks, op_counts, run
from keras_networks import hand_written, our_pool, pictures

import tflite_ops
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import read_model

UNPOOLS = ("MaxUnpooling2D", "TfliteOpsMaxUnpool")
POOLS = {
    "ours": our_pool,
    "coordinates": hand_written(networks.by_coordinates),
    "float-indices-doubled": hand_written(networks.by_coordinates, index_type="float32", takes_like=False),
    "last-axis": hand_written(networks.by_last_axis),
    "image": hand_written(networks.by_image),
    "tensor": hand_written(networks.by_tensor),
    "overlapping": hand_written(networks.by_coordinates, kernel=3),
    "addons": hand_written(networks.by_addons_tag, takes_like=False),
}


def run_resized(content, x):
    interpreter = tflite_ops.Interpreter(model_content=content)
    [place] = interpreter.get_input_details()
    interpreter.resize_tensor_input(place["index"], x.shape, strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(place["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def small_segnet(size, pool=our_pool, batch=None):
    return networks.segnet_basic(size, pool, width=4, kernel=3, levels=2, batch=batch)


@pytest.mark.parametrize("spelling", POOLS)
@pytest.mark.parametrize(("batch", "size"), [(2, (8, 12)), (None, (8, 12)), (None, (None, None))])
def test_each_spelling_becomes_our_ops_and_stays_resizable(spelling, batch, size):
    model = small_segnet(size, POOLS[spelling], batch)
    content = tflite_ops.convert(model)
    ops = op_counts(content)
    assert set(ops) <= NETWORK_OPS
    assert sum(ops[name] for name in UNPOOLS) == 2
    other = (12, 20) if spelling in ("addons", "float-indices-doubled") else (13, 7)
    x = pictures(batch or 3, *(other if None in size else size), 3)
    assert_outputs(run_resized(content, x), [np.array(model(x))])


@pytest.mark.parametrize("spelling", ["ours", "hand-written"])
def test_tf_keras(spelling):
    picture = tf_keras.Input((None, None, 3))
    pool = our_pool if spelling == "ours" else hand_written(networks.by_image, base=tf_keras.layers.Layer)
    values, unpool = pool(tf_keras.layers.BatchNormalization()(tf_keras.layers.Conv2D(4, 3)(picture)))
    model = tf_keras.Model(picture, unpool(tf_keras.layers.Conv2D(4, 1)(values)))
    content, x = tflite_ops.convert(model), pictures(2, 9, 12, 3)
    assert op_counts(content) == {"CONV_2D": 2, "TfliteOpsMaxPool": 1, "TfliteOpsMaxUnpool": 1}
    assert_outputs(run_resized(content, x), [np.array(model(x))])


@pytest.mark.parametrize(
    ("network", "spelling", "batch"),
    [
        (networks.enet, "ours", None),
        (networks.enet, "coordinates", 1),
        (networks.segnet_basic, "image", None),
    ],
)
def test_the_networks_of_the_papers(network, spelling, batch):
    model = network((360, 480), POOLS[spelling], batch=batch)
    content, x = tflite_ops.convert(model), pictures(1, 360, 480, 3)
    [scores] = run(content, x)
    assert_labels_agree(np.moveaxis(scores, -1, 1), np.moveaxis(model(x), -1, 1))
    assert set(op_counts(content)) <= NETWORK_OPS | {"DEPTH_TO_SPACE"}
    assert len(content) < 1.1 * 4 * model.count_params()


@pytest.mark.parametrize(("target", "custom"), [("plugin", 4), ("mediapipe", 4), ("builtin", 0)])
def test_targets(target, custom):
    model, x = small_segnet((8, 12)), pictures(1, 8, 12, 3)
    content = tflite_ops.convert(model, target=target)
    names = [node.op for node in read_model(content).main.nodes if node.is_custom]
    assert len(names) == custom
    assert set(names) <= {"MaxPoolingWithArgmax2D", "MaxUnpooling2D"}
    assert_outputs(run(content, x), [np.array(model(x))])


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "tf-keras"])
def test_dilated_convolutions_stay_whole(package):
    dilated = [
        package.layers.Conv2D(4, 3, dilation_rate=2),
        package.layers.DepthwiseConv2D(3, dilation_rate=(2, 3), padding="same"),
    ]
    model, x = package.Sequential([package.Input((None, None, 3)), *dilated]), pictures(2, 9, 12, 3)
    content = tflite_ops.convert(model)
    assert op_counts(content) == {"CONV_2D": 1, "DEPTHWISE_CONV_2D": 1}
    assert_outputs(run_resized(content, x), [np.array(model(x))])


def test_crop_like_follows_a_resize():
    picture = keras.Input((None, None, 3))
    like = keras.layers.Conv2D(2, 3)(picture)
    model = keras.Model(picture, networks.CropLike(offset=(1, 2))([picture, like]))
    x = pictures(2, 7, 9, 3)
    assert_outputs(run_resized(tflite_ops.convert(model), x), [x[:, 1:6, 2:]])


def test_ends_keep_their_order_and_names():
    inputs = [keras.Input((4, 4, channels), name=name) for name, channels in (("z", 1), ("a", 2))]
    values, indices = networks.MaxPoolingWithArgmax2D()(inputs[1])
    model = keras.Model(inputs, [inputs[0] * n + 1 for n in range(2, 13)] + [indices, values])
    content, arrays = tflite_ops.convert(model), [pictures(1, 4, 4, 1), pictures(1, 4, 4, 2)]
    assert [tensor.name for tensor in read_model(content).main.inputs] == ["z", "a"]
    assert_outputs(run(content, *arrays), [np.array(y) for y in model(arrays)])


def test_dictionaries_name_the_signature():
    inputs = {"left": keras.Input((4,), name="left"), "right": keras.Input((4,), name="right")}
    model = keras.Model(
        inputs, {"sum": inputs["left"] + inputs["right"], "less": inputs["left"] - inputs["right"]}
    )
    runner = tflite_ops.Interpreter(model_content=tflite_ops.convert(model)).get_signature_runner()
    ones = np.ones((1, 4), np.float32)
    np.testing.assert_equal(runner(left=3 * ones, right=ones), {"sum": 4 * ones, "less": 2 * ones})


def test_a_subclassed_model_needs_example_inputs():
    class Pair(keras.Model):
        def __init__(self):
            super().__init__()
            self.conv = keras.layers.Conv2D(2, 1)
            self.pool, self.unpool = networks.MaxPoolingWithArgmax2D(), networks.MaxUnpooling2D()

        def call(self, x):
            return self.unpool([*self.pool(self.conv(x)), x])

    model, x = Pair(), pictures(1, 5, 6, 3)
    with pytest.raises(ArgumentError, match="give example_inputs"):
        tflite_ops.convert(model)
    assert_outputs(run(tflite_ops.convert(model, (x,)), x), [np.array(model(x))])


def test_channels_last():
    model = keras.Sequential(
        [keras.Input((3, 4, 6)), keras.layers.Conv2D(2, 3, data_format="channels_first")]
    )
    x = pictures(1, 3, 4, 6)
    content = tflite_ops.convert(model, (x,), channels_last=True)
    assert op_counts(content) == {"CONV_2D": 1}
    assert_outputs(run(content, np.moveaxis(x, 1, -1)), [np.moveaxis(model(x), 1, -1)])


def test_a_mask_from_an_argmax_keeps_its_axes():
    picture = keras.Input((3, 4, 6))
    scores = keras.layers.Conv2D(5, 1, data_format="channels_first")(picture)
    model, x = keras.Model(picture, keras.ops.argmax(keras.ops.softmax(scores, 1), 1)), pictures(1, 3, 4, 6)
    content = tflite_ops.convert(model, channels_last=True)
    assert_outputs(run(content, np.moveaxis(x, 1, -1)), [np.array(model(x))])


def test_an_example_of_the_wrong_shape_is_refused():
    with pytest.raises(ArgumentError, match=r"its example has \(1, 3, 8, 12\)"):
        tflite_ops.convert(small_segnet((8, 12)), (pictures(1, 3, 8, 12),))


def test_an_unsupported_op_names_its_layer():
    strange = keras.layers.Lambda(lambda x: tf.linalg.inv(x), name="strange")
    with pytest.raises(ConversionError, match="strange"):
        tflite_ops.convert(keras.Sequential([keras.Input((4, 2, 2)), strange, keras.layers.Conv2D(1, 1)]))


def test_the_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code_blocks("keras.md")), names)
    assert_outputs([names["scores"]], [np.array(names["model"](names["picture"]))])
