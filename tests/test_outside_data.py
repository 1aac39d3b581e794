"""Models and test cases that others wrote."""

import json
import subprocess
import sys

import numpy as np
import pytest
from running import WAYS, load, run
from skimage import data, transform

import tflite_ops
from tflite_ops.graph import Node, Tensor, read_model, table, write_model
from tflite_ops.graph.options import MEDIAPIPE_POOL, TRANSPOSE_CONV_BIAS, decode_options
from tflite_ops.graph.schema import enum_code

CONVENTIONS = {"image_hwc": "image", "window_row_major": "window"}

# In a process of its own, so that the runtime under test is the only one loaded in this one.
STOCK = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter, OpResolverType
model, arrays, resolver = sys.argv[1:]
interpreter = Interpreter(model, experimental_op_resolver_type=OpResolverType[resolver])
interpreter.allocate_tensors()
for detail, x in zip(interpreter.get_input_details(), list(numpy.load(arrays).values()), strict=True):
    interpreter.set_tensor(detail["index"], x)
interpreter.invoke()
numpy.savez(arrays, *(interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()))
"""


@pytest.fixture
def stock(tmp_path, xnnpack):
    """Runs stock LiteRT. Its own kernels and XNNPACK's differ too, so like is compared with like."""

    def run_stock(model, *inputs):
        if not xnnpack:
            for node in model.main.nodes:
                if node.op == TRANSPOSE_CONV_BIAS:
                    spell_as_a_builtin(node)
        files = tmp_path / "model.tflite", tmp_path / "arrays.npz"
        files[0].write_bytes(write_model(model))
        np.savez(files[1], *inputs)
        resolver = "AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        subprocess.run([sys.executable, "-c", STOCK, *files, resolver], check=True)
        return list(np.load(files[1]).values())

    return run_stock


def spell_as_a_builtin(node):
    (x, weights, bias), given = node.inputs, decode_options(node)
    padding = enum_code("Padding", given.padding.upper())
    node.options = table(
        "TransposeConvOptions", padding=padding, strideH=given.stride[0], strideW=given.stride[1]
    )
    node.inputs = [Tensor.constant(node.outputs[0].shape, "int32"), weights, x, bias]
    node.op, node.custom_options, node.version = "TRANSPOSE_CONV", None, 3


def assert_agree(got, expected, label=""):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4, equal_nan=False, err_msg=label)


def portrait(model):
    shape = model.main.inputs[0].shape
    x = np.zeros(shape, np.float32)
    x[..., :3] = transform.resize(data.astronaut(), shape[1:3])
    return x


@pytest.mark.parametrize("xnnpack", [True, False])
@pytest.mark.parametrize("name", ["selfie_segmentation", "selfie_segmentation_landscape"])
def test_the_selfie_models_agree_with_stock_litert(shared, runtime, xnnpack, stock, name):
    content = (shared / "models" / f"{name}.tflite").read_bytes()
    x = portrait(read_model(content))
    [expected] = stock(read_model(content), x)
    for way in WAYS:
        assert_agree(run(load(content, runtime, way, xnnpack), x)[0], expected, way)


def pin_the_indices(graph):
    """Each pool gets a mask of its winners as a further input, and its own input becomes a further output."""
    for pool in [node for node in graph.nodes if node.op == MEDIAPIPE_POOL]:
        [image], [values, indices] = pool.inputs, pool.outputs
        [unpool] = graph.readers(indices)
        mask, repeated = Tensor(image.shape), Tensor(image.shape)
        graph.inputs.append(mask)
        graph.outputs.append(image)
        window = table("Pool2DOptions", strideH=2, strideW=2, filterHeight=2, filterWidth=2)
        graph.replace(pool, [Node("MAX_POOL_2D", [image], [values], window)])
        operands = [unpool.inputs[0], Tensor.constant(image.shape[1:3], "int32")]
        repeat = Node("RESIZE_NEAREST_NEIGHBOR", operands, [repeated], table("ResizeNearestNeighborOptions"))
        graph.replace(unpool, [repeat, Node("MUL", [repeated, mask], unpool.outputs, table("MulOptions"))])


def mask_of(indices):
    batch, height, width, channels = indices.shape
    cells = indices.astype(int)[:, :, None, :, None] == np.arange(4).reshape(2, 1, 2, 1)
    return cells.reshape(batch, 2 * height, 2 * width, channels).astype(np.float32)


def windows_of(image):
    batch, height, width, channels = image.shape
    return image.reshape(batch, height // 2, 2, width // 2, 2, channels)


@pytest.mark.parametrize("xnnpack", [True, False])
def test_the_hair_model_agrees_with_stock_litert(shared, runtime, way, xnnpack, stock):
    """The picture's flat areas give ties, and rounding decides near-ties. So stock is told our choices."""
    content = (shared / "models" / "hair_segmentation.tflite").read_bytes()
    telling, pinned = read_model(content), read_model(content)
    telling.main.outputs += [node.outputs[1] for node in telling.main.nodes if node.op == MEDIAPIPE_POOL]
    pin_the_indices(pinned.main)
    x = portrait(pinned)
    masks = list(map(mask_of, run(load(write_model(telling), runtime, way, xnnpack), x)[1:]))
    expected, *pooled_images = stock(pinned, x, *masks)

    assert_agree(run(load(content, runtime, way, xnnpack), x)[0], expected)
    assert len(masks) == 3
    for mask, image in zip(masks, pooled_images, strict=True):
        assert_agree(windows_of(mask * image).sum((2, 4)), windows_of(image).max((2, 4)), "a cell lost")


def test_the_hair_model_follows_a_resize(shared, runtime, way):
    interpreter = load((shared / "models" / "hair_segmentation.tflite").read_bytes(), runtime, way)
    x = np.random.default_rng(0).random((2, 64, 96, 4), np.float32)
    [both], [second] = run(interpreter, x), run(interpreter, x[1:])
    assert both.shape == (2, 64, 96, 2)
    np.testing.assert_allclose(both[1:], second, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["addons_float32", "addons_int32", "addons_int64", "scatter_nd"])
def test_tensorflows_files_run_as_they_are(shared, runtime, way, name):
    folder = shared / "models" / "from_tensorflow"
    expected, interpreter = (
        np.load(folder / "expected.npz"),
        load((folder / f"{name}.tflite").read_bytes(), runtime, way),
    )
    if (name, way) == ("addons_float32", "resolver"):
        with pytest.raises(RuntimeError, match="use the delegate"):
            run(interpreter, expected["x"])
    else:
        np.testing.assert_allclose(run(interpreter, expected["x"])[0], expected["y"], rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def cases(shared):
    loaded = json.loads((shared / "cases" / "public_cases.json").read_text())
    for case in loaded:
        for side in ("inputs", "expected"):
            case[side] = [np.array(x["data"], x["dtype"]).reshape(x["shape"]) for x in case[side].values()]
        case["pool"], case["unpool"] = (
            case["params"].get(half, case["params"]) for half in ("pool", "unpool")
        )
    assert len(loaded) == 33
    return loaded


def window(params):
    return params.get("kernel", 1), params.get("strides", 1), params.get("padding", "valid").lower()


def unpool_options(case):
    size = (
        {"output_size": tuple(case["unpool"]["output_shape"][1:3])}
        if "output_shape" in case["unpool"]
        else {}
    )
    return size | {
        "index": CONVENTIONS[case["index_convention"]],
        "overlap": "sum" if case["params"]["dialect"] == "tf_addons" else "last",
    }


def test_public_cases_on_arrays(cases):
    for case in cases:
        arrays = case["inputs"]
        if case["op"] != "max_unpool":
            arrays = tflite_ops.max_pool_with_argmax(
                *arrays, *window(case["pool"]), index=CONVENTIONS[case["index_convention"]]
            )
        if case["op"] != "max_pool_with_argmax":
            arrays = [tflite_ops.max_unpool(*arrays, *window(case["unpool"]), **unpool_options(case))]
        for got, expected in zip(arrays, case["expected"], strict=True):
            np.testing.assert_array_equal(got, expected, case["id"], strict=True)


def test_public_cases_in_the_interpreter(cases, runtime, way):
    """With the standard ops wherever they can say the case, and with our own elsewhere."""
    for case in cases:
        builder, flat = tflite_ops.ModelBuilder(), case["index_convention"] == "image_hwc"
        tensors = [builder.input(x.shape, x.dtype) for x in case["inputs"]]
        if case["op"] != "max_unpool" and flat:
            tensors = builder.tf_max_pool_with_argmax(*tensors, *window(case["pool"]), index_type="int32")
        elif case["op"] != "max_unpool":
            values, indices = builder.max_pooling_with_argmax_2d(*tensors, *window(case["pool"]))
            tensors = [values, builder.cast(indices, "int32")]
        if case["op"] != "max_pool_with_argmax":
            if flat == (tensors[1].dtype.kind == "i") and "output_shape" not in case["unpool"]:
                tensors = [builder.max_unpooling_2d(*tensors, *window(case["unpool"]))]
            else:
                tensors = [builder.max_unpool(*tensors, *window(case["unpool"]), **unpool_options(case))]
        outputs = run(load(builder.build(*tensors), runtime, way), *case["inputs"])
        for got, expected in zip(outputs, case["expected"], strict=True):
            np.testing.assert_array_equal(got, expected, case["id"], strict=True)
