"""ONNX's own MaxPool and MaxUnpool, and what goes for any ONNX model."""

import numpy as np
import onnx
import onnxruntime
import pytest
from converted import assert_outputs, code_blocks, int8_layer_errors, op_counts, run, tensor_names
from onnx import helper, numpy_helper
from onnx.helper import make_node as node

import tflite_ops
from tflite_ops.cli import main
from tflite_ops.errors import ArgumentError, ConversionError


def randn(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def make_model(nodes, inputs, outputs, opset=19, **constants):
    ends = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", ends, [onnx.ValueInfoProto(name=n) for n in outputs], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def pair(x, outputs="y", size=None, opset=19, **window):
    """A pool of x into v and i, and an unpool of those into y."""
    shared = {key: window[key] for key in ("kernel_shape", "strides", "pads") if key in window}
    nodes = [
        node("MaxPool", ["x"], ["v", "i"], **window),
        node("MaxUnpool", ["v", "i", "size"][: 3 if size else 2], ["y"], **shared),
    ]
    return make_model(
        nodes[: 1 + ("y" in outputs)], {"x": x}, outputs, opset, **({"size": size} if size else {})
    )


def expected_of(source, **inputs):
    return onnxruntime.InferenceSession(source.SerializeToString()).run(None, inputs)


PLAIN = {"kernel_shape": [2, 2], "strides": [2, 2]}
WINDOWS = {
    "plain": ((2, 3, 6, 8), PLAIN),
    "odd": ((2, 3, 7, 9), PLAIN),
    "1d": ((2, 3, 11), {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}),
    "3d": ((2, 2, 5, 6, 7), {"kernel_shape": [2, 3, 2], "strides": [2, 2, 2]}),
    "default_stride": ((1, 2, 5, 6), {"kernel_shape": [2, 3]}),
    "uneven_pads": ((1, 2, 7, 6), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [0, 1, 1, 0]}),
    "dilated": ((1, 2, 9, 8), PLAIN | {"dilations": [2, 3]}),
    "kernel_of_one": ((1, 2, 6, 8), {"kernel_shape": [1, 1], "strides": [2, 2]}),
}


@pytest.mark.parametrize("outputs", ["y", "iyv"])
@pytest.mark.parametrize("name", WINDOWS)
def test_pair(name, outputs):
    shape, window = WINDOWS[name]
    x = randn(*shape)
    source = pair(x, outputs, shape, **window)
    model = tflite_ops.convert(source)
    assert_outputs(run(model, x), expected_of(source, x=x), 0)
    assert_outputs(run(tflite_ops.convert(model, target="builtin"), x), expected_of(source, x=x), 0)


@pytest.mark.parametrize(
    "extra",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"ceil_mode": 1},
        {"ceil_mode": 1, "pads": [1, 1, 1, 1]},
        {"storage_order": 1},
    ],
    ids=str,
)
def test_returned_indices_count_as_in_onnx(extra):
    x = randn(2, 3, 5, 7)
    source = pair(x, "vi", **PLAIN, **extra)
    assert_outputs(run(tflite_ops.convert(source), x), expected_of(source, x=x), 0)


@pytest.mark.parametrize("opset", [9, 11, 22])
def test_a_plain_pair_gets_the_standard_names(opset):
    model = tflite_ops.convert(pair(randn(1, 3, 4, 6), opset=opset, **PLAIN), channels_last=True)
    assert op_counts(model) == {"MaxPoolingWithArgmax2D": 1, "MaxUnpooling2D": 1}


def test_indices_address_the_output_shape():
    inputs = {"v": np.float32([[[[5, 6], [7, 8]]]]), "i": np.int64([[[[6, 8], [16, 18]]]])}
    unpool = node("MaxUnpool", ["v", "i", "size"], ["y"], **PLAIN)
    [y] = run(tflite_ops.convert(make_model([unpool], inputs, "y", size=[1, 1, 5, 5])), *inputs.values())
    expected = np.zeros((1, 1, 5, 5), np.float32)
    expected[0, 0, 1::2, 1::2] = inputs["v"]
    np.testing.assert_array_equal(y, expected)


def test_a_ceil_mode_pair_that_onnxruntime_refuses():
    x = np.arange(1, 10, dtype=np.float32).reshape(1, 1, 3, 3)
    [y] = run(tflite_ops.convert(pair(x, size=x.shape, ceil_mode=1, **PLAIN)), x)
    assert y[0, 0].tolist() == [[0, 0, 0], [0, 5, 6], [0, 8, 9]]


def test_given_indices_may_cross_channels():
    inputs = {"v": randn(2, 2, 2, 2), "i": np.random.default_rng(0).integers(64, size=(2, 2, 2, 2))}
    source = make_model([node("MaxUnpool", ["v", "i"], ["y"], **PLAIN)], inputs, "y")
    assert_outputs(run(tflite_ops.convert(source), *inputs.values()), expected_of(source, **inputs), 0)


def test_an_output_shape_from_the_graph_and_open_sizes():
    nodes = [
        node("Shape", ["x"], ["size"]),
        node("MaxPool", ["x"], ["v", "i"], **PLAIN),
        node("MaxUnpool", ["v", "i", "size"], ["y"], **PLAIN),
    ]
    x = randn(2, 3, 5, 7)
    source = make_model(nodes, {"x": x}, "y")
    for axis in (0, 2, 3):
        source.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    before = source.SerializeToString()
    assert_outputs(run(tflite_ops.convert(source, (x,)), x), expected_of(source, x=x), 0)
    assert source.SerializeToString() == before


def test_a_scatter_that_adds_keeps_adding():
    nodes = [
        node("MaxPool", ["x"], ["v", "i"], kernel_shape=[3], strides=[2]),
        node("Reshape", ["i", "column"], ["cells"]),
        node("Reshape", ["v", "flat"], ["updates"]),
        node("ScatterND", ["zeros", "cells", "updates"], ["sums"], reduction="add"),
        node("Reshape", ["sums", "size"], ["y"]),
    ]
    x = np.float32([[[0, 0, 9, 0, 0]]])
    source = make_model(nodes, {"x": x}, "y", column=[-1, 1], flat=[-1], zeros=np.zeros(5, "f"), size=x.shape)
    assert run(tflite_ops.convert(source), x)[0].tolist() == [[[0, 0, 18, 0, 0]]]


@pytest.mark.parametrize("channels_last", [False, True])
def test_inputs_and_outputs_keep_their_order_and_names(channels_last):
    nodes = [
        node("Conv", ["z:0", "w"], ["/features"]),
        node("MaxPool", ["/features"], ["v", "i"], **PLAIN),
        node("MaxUnpool", ["v", "i"], ["y"], **PLAIN),
        node("Add", ["y", "a"], ["sum"]),
        node("ReduceMean", ["sum", "axes"], ["means"], keepdims=0),
    ]
    inputs = {name: randn(1, 4, 4, 4, seed=seed) for seed, name in enumerate(["z:0", "unread", "a"])}
    outputs = ["sum", "/features", "means", "a", "i"]
    source = make_model(nodes, inputs, outputs, w=randn(4, 4, 1, 1), axes=[2, 3])
    model = tflite_ops.convert(source, channels_last=channels_last)

    def moved(arrays):
        return [np.moveaxis(x, 1, -1) if channels_last else x for x in arrays]

    assert_outputs(run(model, *moved(inputs.values())), moved(expected_of(source, **inputs)))
    signature = tflite_ops.Interpreter(model_content=model).get_signature_list()["serving_default"]
    assert (set(signature["inputs"]), set(signature["outputs"])) == (set(inputs), set(outputs))


def test_channels_last_leaves_a_mask_as_it_is():
    x = randn(1, 3, 4, 6)
    source = make_model([node("ArgMax", ["x"], ["y"], axis=1, keepdims=0)], {"x": x}, "y")
    assert_outputs(run(tflite_ops.convert(source, channels_last=True), np.moveaxis(x, 1, -1)), [x.argmax(1)])


def test_layers_keep_their_names():
    nodes = [
        node("Conv", ["x", "w"], ["a"], "/encoder/first", strides=[2, 2], pads=[1, 1, 0, 0]),
        node("Relu", ["a"], ["b"], "/encoder/relu"),
        node("Conv", ["b", "w"], ["c"], "/encoder/second"),
        node("PRelu", ["c", "slopes"], ["d"], "/encoder/prelu"),
        node("Resize", ["d", "", "scales"], ["y"], "/head/resize", mode="linear"),
    ]
    constants = {"w": randn(3, 3, 2, 2), "slopes": randn(3, 1, 1), "scales": np.float32([1, 1, 2, 2])}
    model = tflite_ops.convert(make_model(nodes, {"x": randn(1, 3, 8, 12)}, "y", **constants))
    assert [name.split(";")[0] for name in tensor_names(model, "CONV_2D")] == [
        "/encoder/first",
        "/encoder/second",
    ]
    assert tensor_names(model, "PRELU") == ["/encoder/prelu"]
    assert tensor_names(model, "RESIZE_BILINEAR") == ["/head/resize"]


def test_an_open_transposed_convolution_keeps_its_name():
    nodes = [node("ConvTranspose", ["x", "w"], ["y"], "up", strides=[2, 2])]
    source = make_model(nodes, {"x": randn(1, 3, 8, 12)}, "y", w=randn(3, 2, 2, 2))
    assert tensor_names(tflite_ops.convert(source, resizable=True), "CONV_2D") == ["up"]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_the_float_type_is_kept(dtype):
    x = randn(1, 2, 4, 6).astype(dtype)
    nodes = [node("MaxPool", ["x"], ["v", "i"], **PLAIN), node("Mul", ["v", "two"], ["y"])]
    source = make_model(nodes, {"x": x}, "yi", two=dtype(2))
    assert_outputs(run(tflite_ops.convert(source), x), expected_of(source, x=x), 0)


@pytest.mark.parametrize(
    "layer",
    [
        node("Det", ["x"], ["y"], "culprit"),
        node("NoSuchOp", ["x"], ["y"], "culprit"),
        node("MaxUnpool", ["x", "i", "size"], ["y"], "culprit", **PLAIN),
    ],
    ids=["no_builtin", "unknown", "size_from_an_input"],
)
def test_an_error_names_the_layer(layer):
    inputs = {"x": randn(1, 1, 5, 5), "i": np.zeros((1, 1, 5, 5), np.int64), "size": np.int64([1, 1, 10, 10])}
    with pytest.raises(ConversionError, match="culprit"):
        tflite_ops.convert(make_model([layer], inputs, "y"), tuple(inputs.values()))


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_damaged_file_is_refused(content, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ArgumentError, match="ONNX model"):
        tflite_ops.convert(tmp_path / "model.onnx")


def test_the_cli_is_quiet_and_leaves_no_other_file(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    onnx.save(pair(randn(1, 3, 4, 6), **PLAIN), "pair.onnx")
    assert not main(["convert", "pair.onnx", "-o", "pair.tflite"])
    assert {path.name for path in tmp_path.iterdir()} == {"pair.onnx", "pair.tflite"}
    assert "flatbuffer_direct" not in "".join(capfd.readouterr())


def test_int8():
    nodes = [
        node("Conv", ["x", "w"], ["stem"]),
        node("Relu", ["stem"], ["positive"]),
        node("MaxPool", ["positive"], ["half"], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        node("Conv", ["half", "w"], ["features"]),
        node("MaxPool", ["features"], ["v", "i"], **PLAIN),
        node("MaxUnpool", ["v", "i"], ["sparse"], **PLAIN),
        node("Conv", ["sparse", "w"], ["y"]),
    ]
    samples = [(randn(1, 4, 16, 16, seed=seed),) for seed in range(4)]
    source = make_model(nodes, {"x": samples[0][0]}, "y", w=randn(4, 4, 1, 1))
    # Random weights leave near-ties between classes.
    model = tflite_ops.convert(source, quantize="int8", calibration=samples, min_agreement=0)
    assert op_counts(model)["QUANTIZE"] == op_counts(model)["DEQUANTIZE"] == 1
    errors = int8_layer_errors(model, tflite_ops.convert(source), samples[1][0])
    assert len(errors) >= 4
    assert max(errors.values()) <= 2


def test_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(code_blocks("onnx.md")), names := {})
    assert_outputs([names["restored"]], expected_of(onnx.load("pair.onnx"), image=names["image"]), 0)


def enet_encoder(x, opset):
    """As torch.onnx.export writes it, with a padded pool in the stem."""
    nodes, constants = [], {"slope": np.full((1, 1, 1), 0.25, np.float32), "ones": np.ones(16, np.float32)}
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}

    def add(op, *inputs, **options):
        nodes.append(node(op, inputs, [f"t{len(nodes)}"], **options))
        return nodes[-1].output[0]

    def constant(value):
        constants[f"c{len(constants)}"] = value
        return f"c{len(constants) - 1}"

    def conv(y, inputs, outputs, kernel=1, **options):
        weights = constant(randn(outputs, inputs, kernel, kernel) / (kernel * inputs**0.5))
        return add("Conv", y, weights, constant(randn(outputs) / 10), **options)

    def bottleneck(main, y, inputs, outputs, stride):
        y = add("PRelu", conv(y, inputs, 4, stride, strides=[stride] * 2), "slope")
        y = add("PRelu", conv(y, 4, 4, 3, pads=[1] * 4), "slope")
        return add("PRelu", add("Add", main, add("PRelu", conv(y, 4, outputs), "slope")), "slope")

    y = add("Concat", conv("x", 3, 13, 3, **window), add("MaxPool", "x", **window), axis=1)
    y = add("PRelu", add("BatchNormalization", y, *["ones"] * 4), "slope")
    for inputs, outputs, side, blocks in ((16, 64, x.shape[2] // 4, 4), (64, 128, x.shape[2] // 8, 2)):
        zeros = constant(np.zeros((1, outputs - inputs, side, side), np.float32))
        y = bottleneck(add("Concat", add("MaxPool", y, **window), zeros, axis=1), y, inputs, outputs, 2)
        for _ in range(blocks):
            y = bottleneck(y, y, outputs, outputs, 1)
    return make_model(nodes, {"x": x}, [y], opset, **constants)


@pytest.mark.parametrize("opset", [10, 19])
def test_an_enet_survives_onnx2tfs_changes_of_layout(opset):
    """In a graph of this size it would join the zeros along the wrong axis."""
    x = randn(1, 3, 64, 64)
    source = enet_encoder(x, opset)
    [expected] = expected_of(source, x=x)
    assert_outputs(run(tflite_ops.convert(source), x), [expected], tolerance=1e-5 * np.abs(expected).max())
