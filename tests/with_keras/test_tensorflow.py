"""SavedModels, frozen graphs and concrete functions as sources."""

import keras
import keras_networks as networks
import numpy as np
import pytest
import tensorflow as tf
from converted import NETWORK_OPS, assert_labels_agree, assert_outputs, code_blocks, op_counts, run
from keras_networks import pictures
from PIL import Image
from skimage.data import astronaut

import tflite_ops
from tflite_ops.cli import main
from tflite_ops.errors import ArgumentError, ConversionError, Error
from tflite_ops.graph import read_model

v1 = tf.compat.v1
WEIGHTS = np.random.default_rng(0).normal(size=(3, 3, 3, 4)).astype(np.float32)
PICTURE = pictures(1, 6, 8, 3)


def conv(x, name="conv"):
    return tf.nn.conv2d(x, WEIGHTS, 1, "SAME", name=name)


@pytest.fixture
def freeze(tmp_path):
    """Writes the graph that `build` makes of a placeholder named "picture"."""

    def frozen(build, shape=PICTURE.shape):
        with tf.Graph().as_default() as graph:
            build(v1.placeholder(tf.float32, shape, "picture"))
        (path := tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
        return path

    return frozen


def ends(content):
    [signature] = read_model(content).main.signatures
    return list(signature.inputs), list(signature.outputs)


def test_the_frozen_enet(shared, tmp_path, capfd):
    source, output = shared / "models/zoo/semanticsegmentation_enet.pb", tmp_path / "enet.tflite"
    assert main(["convert", str(source), "-o", str(output)]) == 0
    assert "dropouts are switched off: 27 in all" in capfd.readouterr().err
    ops = op_counts(output.read_bytes())
    assert set(ops) <= NETWORK_OPS - {"MUL", "RELU"} | {"SOFTMAX"}
    assert (ops["MaxPoolingWithArgmax2D"], ops["MaxUnpooling2D"], ops["PRELU"]) == (2, 2, 57)

    x = np.asarray(Image.fromarray(astronaut()).resize((480, 360)), np.float32)[None] / 255
    with v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(v1.GraphDef.FromString(source.read_bytes()), name="")
        keep_all = {
            op.outputs[0]: 1 for op in session.graph.get_operations() if op.name.endswith("keep_prob")
        }
        expected = session.run("ENet/logits_to_softmax:0", {"input:0": x, **keep_all})
    [scores] = run(output.read_bytes(), x)
    assert_labels_agree(np.moveaxis(scores, -1, 1), np.moveaxis(expected, -1, 1))


def test_an_exported_keras_model_keeps_our_layers_and_its_open_sizes(tmp_path):
    picture = keras.Input((None, None, 3), name="picture")
    features = keras.layers.Conv2D(4, 3, dilation_rate=2, padding="same", name="wide")(picture)
    values, unpool = networks.our_pool(networks.normalised(features))
    model = keras.Model(picture, {"scores": unpool(keras.layers.Dropout(0.5)(values)), "pooled": values})
    model(PICTURE)
    model.export(tmp_path, verbose=False)
    content, x = tflite_ops.convert(tmp_path), pictures(2, 9, 7, 3)
    assert op_counts(content) == {"CONV_2D": 1, "TfliteOpsMaxPool": 1, "TfliteOpsMaxUnpool": 1}
    assert ends(content) == (["picture"], ["pooled", "scores"])
    assert "/wide" in read_model(content).main.nodes[0].outputs[0].name
    assert_outputs(run(content, x), [np.array(y) for y in tf.nest.flatten(model(x))])


def test_choosing_a_signature_and_its_outputs(tmp_path):
    root, spec = tf.Module(), tf.TensorSpec((1, 3), name="row")
    root.gain = tf.Variable(3.0)
    root.scale = tf.function(lambda row: {"up": row * root.gain, "down": row / root.gain})
    root.shift = tf.function(lambda row: {"up": row + root.gain})
    signatures = {name: getattr(root, name).get_concrete_function(spec) for name in ("scale", "shift")}
    tf.saved_model.save(root, str(tmp_path), signatures)
    with pytest.raises(ArgumentError, match=r"set signature to one of \['scale', 'shift'\]"):
        tflite_ops.convert(tmp_path)
    x = np.float32([[3, 6, 9]])
    content = tflite_ops.convert(tmp_path / "saved_model.pb", signature="scale", output_names=["up"])
    assert_outputs(run(content, x), [3 * x])
    assert_outputs(run(tflite_ops.convert(tf.saved_model.load(str(tmp_path)), signature="shift"), x), [x + 3])


def test_a_saved_model_of_tensorflow_1(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, (None, 6, 8, 3))
        y = tf.nn.conv2d(x, v1.Variable(WEIGHTS, use_resource=False), 1, "SAME")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"picture": x}, {"scores": y})
    content, x = tflite_ops.convert(tmp_path / "saved"), pictures(2, 6, 8, 3)
    assert ends(content) == (["picture"], ["scores"])
    assert_outputs(run(content, x), [conv(x).numpy()])


def test_a_concrete_function_keeps_the_order_of_its_arguments():
    offset, spec = tf.Variable([1.0, 2.0]), tf.TensorSpec((None, 2))
    function = tf.function(lambda z, a: (z - a, a + offset))
    content, x = tflite_ops.convert(function.get_concrete_function(spec, spec)), np.ones((3, 2), np.float32)
    assert ends(content)[0] == ["z", "a"]
    assert_outputs(run(content, 5 * x, x), [4 * x, x + offset.numpy()])
    with pytest.raises(Error, match="pass a concrete function"):
        tflite_ops.convert(function)


def test_a_function_that_resizes_its_own_levels():
    @tf.function(input_signature=[tf.TensorSpec((1, None, None, 3), tf.uint8)])
    def network(levels):
        return conv(tf.image.resize(levels, (6, 8)) / 255)

    x = (255 * pictures(1, 11, 7, 3)).astype(np.uint8)
    assert_outputs(run(tflite_ops.convert(network), x), [network(x).numpy()], 1e-4)


def test_a_function_that_trains_is_refused():
    norm = keras.layers.BatchNormalization()
    norm.build(PICTURE.shape)
    function = tf.function(lambda x: norm(x, training=True), input_signature=[tf.TensorSpec(PICTURE.shape)])
    with pytest.raises(ConversionError, match="trace it with training=False"):
        tflite_ops.convert(function)


def test_named_ends_cut_a_graph(freeze, tmp_path):
    def build(picture):
        scaled = tf.divide(picture, 255, "scaled")
        tf.argmax(conv(scaled, "scores"), -1, name="labels")

    path, output = freeze(build), tmp_path / "m.tflite"
    assert ends(tflite_ops.convert(path)) == (["picture"], ["labels"])
    names = ["--input-names", "scaled", "--output-names", "scores:0"]
    assert main(["convert", str(path), "-o", str(output), *names]) == 0
    assert_outputs(run(output.read_bytes(), PICTURE), [conv(PICTURE).numpy()])
    with pytest.raises(ArgumentError, match="no tensor 'score'; it has, for example, 'scores'"):
        tflite_ops.convert(path, output_names=["score"])


def test_training_switches_are_given_values(freeze, caplog):
    def build(picture):
        is_training, keep = (
            v1.placeholder(tf.bool, name="is_training"),
            v1.placeholder(tf.float32, name="keep"),
        )
        v1.disable_control_flow_v2()
        try:
            y = tf.cond(is_training, lambda: picture + tf.random.normal(picture.shape), lambda: conv(picture))
        finally:
            v1.enable_control_flow_v2()
        tf.nn.relu(v1.nn.dropout(y, keep_prob=keep), "scores")

    path = freeze(build)
    with pytest.raises(ArgumentError, match="also need 'is_training', 'keep'"):
        tflite_ops.convert(path, input_names=["picture"])
    content = tflite_ops.convert(path, input_names=["is_training=False", "keep=1"])
    assert op_counts(content) == {"CONV_2D": 1}
    assert "training mode" not in caplog.text
    assert_outputs(run(content, PICTURE), [np.maximum(conv(PICTURE), 0)])
    with pytest.raises(ConversionError, match="draws random numbers and is no dropout"):
        tflite_ops.convert(path, input_names=["is_training=true", "keep=1"])


def test_each_generation_of_dropout_is_switched_off(freeze, caplog):
    def build(picture):
        y = conv(picture)
        y = y / 0.8 * tf.floor(0.8 + tf.random.uniform(y.shape))
        y = y * 2 * tf.cast(tf.random.uniform([1, 1, 1, 4]) >= 0.5, tf.float32)
        tf.nn.dropout(y, 0.3)

    assert_outputs(run(tflite_ops.convert(freeze(build)), PICTURE), [conv(PICTURE).numpy()])
    assert "switched off: 3 in all" in caplog.text


def test_a_mask_with_no_scale_to_match_is_no_dropout(freeze):
    with pytest.raises(ConversionError, match="no dropout"):
        tflite_ops.convert(freeze(lambda x: x * 3 * tf.floor(0.5 + tf.random.uniform(x.shape))))


def test_an_input_with_no_shape_takes_its_example_s(freeze):
    path = freeze(conv, shape=None)
    with pytest.raises(ArgumentError, match="picture declares no shape"):
        tflite_ops.convert(path)
    assert read_model(tflite_ops.convert(path, (PICTURE,))).main.inputs[0].sizes == PICTURE.shape


def test_a_batch_that_constants_fix_is_closed(freeze):
    path = freeze(lambda x: tf.reshape(conv(x), (1, 48, 4)), shape=(None, 6, 8, 3))
    assert read_model(tflite_ops.convert(path)).main.inputs[0].sizes == PICTURE.shape


def test_a_graph_that_writes_a_file_is_never_run(freeze, tmp_path):
    written = tmp_path / "written"

    @tf.function
    def writing(x):
        tf.io.write_file(str(written), "text")
        return x + 1

    root = tf.Module()
    root.writing = writing
    tf.saved_model.save(root, str(tmp_path / "saved"), writing.get_concrete_function(tf.TensorSpec((1, 2))))
    with v1.Session(graph=tf.Graph()) as session:
        x, at_loading = v1.placeholder(tf.float32, (1, 2)), tf.io.write_file(str(written), "text")
        v1.saved_model.simple_save(session, str(tmp_path / "old"), {"x": x}, {"y": x + 1}, at_loading)
    for source in freeze(writing), tmp_path / "saved", tmp_path / "old":
        with pytest.raises(ConversionError, match="is a WriteFile, which acts outside the graph"):
            tflite_ops.convert(source)
    assert not written.exists()


def test_bad_sources(freeze, tmp_path):
    path = freeze(lambda x: x * v1.Variable(2.0, name="gain"))
    with pytest.raises(ArgumentError, match="not frozen: it lacks the value of gain"):
        tflite_ops.convert(path)
    with pytest.raises(ArgumentError, match="signature applies only to a SavedModel"):
        tflite_ops.convert(path, signature="serve")
    with pytest.raises(ArgumentError, match="input_names applies only"):
        tflite_ops.convert(keras.Sequential([keras.Input((2,)), keras.layers.ReLU()]), input_names=["x"])
    for name in "cut.pb", "saved_model.pb":
        for content in b"", path.read_bytes()[:-9]:
            (tmp_path / name).write_bytes(content)
            with pytest.raises(ArgumentError, match=r"is not a (whole )?(frozen|SavedModel)"):
                tflite_ops.convert(tmp_path / name)


def test_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code_blocks("tensorflow.md")), names)
    assert op_counts(names["data"]) == {"MaxPoolingWithArgmax2D": 1, "MaxUnpooling2D": 1}


def test_a_conditional_on_the_input_stays_and_the_function_still_saves(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec((1, 3))])
    def levelled(x):
        return tf.cond(tf.reduce_max(x) > 1, lambda: x / 255, lambda: x)

    content, x = tflite_ops.convert(levelled), np.float32([[0, 0.5, 1]])
    assert_outputs(run(content, x) + run(content, 255 * x), [x, x])
    tf.saved_model.save(tf.Module(), str(tmp_path), levelled.get_concrete_function())
    assert_outputs(run(tflite_ops.convert(tmp_path), 255 * x), [x])


@pytest.mark.parametrize("shape", [(None, 6, 8, 3), (None, None, None, 3)])
def test_layers_after_an_unpool_whose_shape_the_frozen_graph_has_lost(freeze, shape):
    def network(picture):
        values, indices = tf.nn.max_pool_with_argmax(picture, 2, 2, "SAME")
        doubled = tf.shape(values) * [1, 2, 2, 1]
        y = networks.by_image(values, tf.cast(indices, tf.int32), doubled)
        return tf.nn.relu(conv(y) + tf.range(4.0)), tf.nn.depthwise_conv2d(y, WEIGHTS, [1] * 4, "SAME")

    content, x = tflite_ops.convert(freeze(network, shape)), pictures(2, 6, 8, 3)
    assert set(op_counts(content)) <= NETWORK_OPS - {"ADD", "RELU"} | {"DEPTHWISE_CONV_2D"}
    assert_outputs(run(content, x), [y.numpy() for y in network(x)])
