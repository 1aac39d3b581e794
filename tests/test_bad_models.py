"""Bad options, shapes, types and indices give an error that names the op, the value and the rule."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from running import load, run

import tflite_ops
from tflite_ops.graph import Quantization, Tensor
from tflite_ops.runtime import interpreter_module

POOL, UNPOOL, DECONV = "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Convolution2DTransposeBias"
TF_POOL, OWN_POOL, OWN_UNPOOL = "MaxPoolWithArgmax", "TfliteOpsMaxPool", "TfliteOpsMaxUnpool"
IMAGE = (1, 4, 4, 2)


def raw(padding=2, stride=2, kernel=2, activation=0):
    return struct.pack("<6i", padding, stride, stride, kernel, kernel, activation)


def own(**fields):
    return bytes(flexbuffers.Dumps({"version": 1, "kernel": [2, 2]} | fields))


def tensorflow(**fields):
    return bytes(
        flexbuffers.Dumps({"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"} | fields)
    )


def t(dtype="float32", shape=IMAGE, scale=None):
    return Tensor(shape, np.dtype(dtype), quantization=scale and Quantization((scale,), (0,)))


def one_node(op, options, inputs, outputs):
    builder = tflite_ops.ModelBuilder()
    inputs = [builder.input(x.shape, x.dtype, quantization=x.quantization) for x in inputs]
    return builder.build(*builder.custom(op, inputs, outputs, options))


DECONV_OPTIONS, WEIGHTS = struct.pack("<3i", 1, 2, 2), t(shape=(3, 2, 2, 2))
BAD_NODES = [
    (POOL, b"", [t()], [t(), t()], "0 bytes, but must have at least 24"),
    (POOL, raw()[:23], [t()], [t(), t()], "23 bytes, but must have at least 24"),
    (POOL, raw(padding=0), [t()], [t(), t()], "padding is 0, but must be 1"),
    (POOL, raw(stride=0), [t()], [t(), t()], r"stride is \[0, 0\], but must be from 1"),
    (POOL, raw(kernel=-2), [t()], [t(), t()], r"kernel is \[-2, -2\], but must be from 1"),
    (POOL, raw(kernel=2**16), [t()], [t(), t()], "is too large"),
    (POOL, raw(kernel=5), [t()], [t(), t()], "spans 5 cells .* has only 4"),
    (POOL, raw(activation=4), [t()], [t(), t()], "activation is 4, but must be"),
    (POOL, raw(), [t(shape=(4, 4, 2))], [t(), t()], "rank 3, but must have rank 4"),
    (POOL, raw(), [t("int32")], [t(), t()], "input is int32, but must be float32"),
    (POOL, raw(), [t()], [t(), t("int32")], "index output is int32, but must be float32"),
    (POOL, raw(), [t()], [t()], "1 outputs, but must have 2"),
    (UNPOOL, raw(), [t()], [t()], "1 inputs, but must have 2"),
    (
        UNPOOL,
        raw(),
        [t(), t(shape=(1, 4, 3, 2))],
        [t()],
        r"indices have shape \[1, 4, 3, 2\], but must have the values'",
    ),
    (UNPOOL, raw(), [t(), t("int16")], [t()], "index input is int16, but must be float32 or int32 or int64"),
    (UNPOOL, raw(), [t(), t()], [t("int32")], "output is int32, but must be float32"),
    (UNPOOL, raw(stride=2**20), [t(), t("int64")], [t()], "too large: the limit is"),
    (DECONV, DECONV_OPTIONS[:8], [t(), WEIGHTS], [t()], "8 bytes, but must have at least 12"),
    (DECONV, struct.pack("<3i", 1, 0, 2), [t(), WEIGHTS], [t()], r"stride is \[2, 0\]"),
    (
        DECONV,
        DECONV_OPTIONS,
        [t(), t(shape=(3, 2, 2, 5))],
        [t()],
        "input has 2 channels, but the weights take 5",
    ),
    (DECONV, DECONV_OPTIONS, [t(), t(shape=(3, 2))], [t()], r"weights have shape \[3, 2\]"),
    (DECONV, DECONV_OPTIONS, [t(), WEIGHTS, t(shape=(4,))], [t()], r"bias has shape \[4\]"),
    (
        TF_POOL,
        tensorflow(ksize=[2, 2]),
        [t()],
        [t(), t("int64")],
        r"ksize is \[2, 2\], but must be \[1, height",
    ),
    (TF_POOL, tensorflow(padding="\x1b[2J"), [t()], [t(), t("int64")], r'padding is "\?\[2J"'),
    (TF_POOL, tensorflow()[5:-1], [t()], [t(), t("int64")], "must be a flexbuffer map"),
    (OWN_POOL, raw(), [t()], [t(), t()], "must be a flexbuffer map"),
    (OWN_POOL, own(version=2), [t()], [t(), t()], "format version 2, but this release .* version 1"),
    (OWN_POOL, own(overlap="sum"), [t()], [t(), t()], '"overlap" is not one that this op has'),
    (OWN_POOL, own(kernel="two"), [t()], [t(), t()], '"kernel" must be a list of integers'),
    (OWN_POOL, own(kernel=[2] * 4), [t()], [t(), t()], "1 to 3 spatial axes"),
    (OWN_POOL, own(padding="explicit", pad_before=[2, 0]), [t()], [t(), t()], "holds only padding"),
    (OWN_POOL, own(index="plane"), [t()], [t(), t("uint8")], "uint8 indices hold only window offsets"),
    (OWN_POOL, own(), [t("bool")], [t(), t()], "TFLite type 6, but must be"),
    (OWN_POOL, own(), [t("int8", scale=1)], [t("int8", scale=2), t()], "scale 2 .* must have the input's 1"),
    (
        OWN_UNPOOL,
        own(index="plane", output_size=[4097, 4097]),
        [t(), t()],
        [t()],
        "float32 is exact only up to 16777216",
    ),
    (OWN_UNPOOL, own(output_size=[8, -8]), [t(), t()], [t()], "negative size"),
    (OWN_UNPOOL, own(output_size=[8, 8]), [t(), t(), t()], [t()], "only one may"),
]


@pytest.mark.parametrize(
    ("op", "options", "inputs", "outputs", "message"), BAD_NODES, ids=[row[-1] for row in BAD_NODES]
)
def test_a_bad_node_is_refused(runtime, way, op, options, inputs, outputs, message):
    interpreter = load(one_node(op, options, inputs, outputs), runtime, way)
    with pytest.raises(RuntimeError, match=f"{op}: .*{message}"):
        interpreter.allocate_tensors()


@pytest.mark.parametrize(
    ("dtype", "index", "message"),
    [
        ("float32", -0.5, "index -0.5 at element 21 is negative"),
        ("float32", np.nan, "index at element 21 is NaN"),
        ("float32", 4.1, r"index 4.0999999 at element 21 is outside its window: it must be below 4"),
        ("float32", np.inf, "index inf at element 21 is outside its window"),
        ("float32", np.uint32(3).view(np.float32), "as XNNPACK's pool writes them"),
        ("int32", -1, "index -1 at element 21 is negative"),
        ("int32", 128, "index 128 at element 21 is outside the output: it must be below 128"),
        ("int64", 2**32, "index 4294967296 at element 21 is outside the output"),
    ],
)
def test_a_bad_index_leaves_the_interpreter_usable(runtime, way, dtype, index, message):
    interpreter = load(one_node(UNPOOL, raw(), [t(), t(dtype)], [t()]), runtime, way, num_threads=2)
    indices = np.zeros(IMAGE, dtype)
    expected = run(interpreter, np.ones(IMAGE), indices)
    bad = indices.copy()
    bad.flat[21] = index
    with pytest.raises(RuntimeError, match=f"{UNPOOL}: .*{message}"):
        run(interpreter, np.ones(IMAGE), bad)
    np.testing.assert_array_equal(run(interpreter, np.ones(IMAGE), indices), expected)


@pytest.mark.parametrize("allocated_before", [False, True])
def test_a_bad_resize_leaves_the_interpreter_usable(runtime, way, allocated_before):
    builder = tflite_ops.ModelBuilder()
    values, _ = builder.max_pooling_with_argmax_2d(builder.input((1, None, None, 2)), padding="valid")
    interpreter = load(builder.build(builder.conv2d(values, np.ones((1, 1, 1, 2)))), runtime, way)
    if allocated_before:
        interpreter.allocate_tensors()
    with pytest.raises(RuntimeError, match=f"{POOL}: the window spans 2 cells"):
        run(interpreter, np.ones((1, 1, 1, 2)))
    np.testing.assert_array_equal(run(interpreter, np.ones(IMAGE))[0], np.full((1, 2, 2, 1), 2))


def test_a_tensor_that_is_both_read_and_written_is_refused(runtime, way):
    builder = tflite_ops.ModelBuilder()
    y = t(shape=(1, 2, 2, 2))
    builder.custom(POOL, [builder.input(IMAGE)], [y, y], raw())
    with pytest.raises(RuntimeError, match=f"{POOL}: tensor .* must be written once"):
        load(builder.build(y), runtime, way).allocate_tensors()


@pytest.mark.parametrize(
    ("options", "message"), [({"fuse": "maybe"}, "true or false"), ({"fusion": 0}, "unknown")]
)
def test_a_bad_delegate_option(runtime, options, message):
    with pytest.raises(ValueError, match=message):
        interpreter_module(runtime).load_delegate(tflite_ops.library_path(), options)


def test_a_file_that_was_cut_short(runtime, tmp_path):
    model = one_node(POOL, raw(), [t()], [t(), t()])
    (path := tmp_path / "short.tflite").write_bytes(model[: len(model) // 2])
    # The other runtimes refuse it themselves, each version in its own words.
    with pytest.raises(ValueError, match="cut short" if runtime == "tflite_runtime" else None):
        tflite_ops.Interpreter(path, runtime=runtime)


def test_an_unknown_runtime():
    with pytest.raises(tflite_ops.ArgumentError, match="runtime is 'onnx', but must be one of 'litert'"):
        tflite_ops.Interpreter(model_content=b"", runtime="onnx")
