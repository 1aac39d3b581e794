"""Models and test cases that others wrote."""

import json
import subprocess
import sys

import numpy as np
import pytest
from running import load, run
from skimage import data, transform

import tflite_ops

MODELS = ["hair_segmentation", "selfie_segmentation", "selfie_segmentation_landscape"]
CONVENTIONS = {"image_hwc": "image", "window_row_major": "window"}

# In a process of its own, so that the runtime under test is the only one loaded in this one.
STOCK = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter, OpResolverType
interpreter = Interpreter(sys.argv[1], experimental_op_resolver_type=OpResolverType[sys.argv[3]])
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], numpy.load(sys.argv[2]))
interpreter.invoke()
numpy.save(sys.argv[2], interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
"""


@pytest.fixture(scope="module", params=MODELS)
def portrait(request, shared, runtime, tmp_path_factory):
    """A model, its input, and what stock LiteRT makes of it with XNNPACK on and off."""
    model, folder = (shared / "models" / f"{request.param}.tflite").read_bytes(), tmp_path_factory.mktemp("s")
    shape = load(model, runtime).get_input_details()[0]["shape"]
    x = np.zeros(shape, np.float32)
    # The picture's flat areas give ties, which XNNPACK breaks by columns, and rounding decides near-ties.
    # With this grain, every maximum in the hair model leads by more than 1e-6.
    grain = np.random.default_rng(30).random((*shape[1:3], 3), np.float32)
    x[..., :3] = 0.8 * transform.resize(data.astronaut(), shape[1:3]).astype(np.float32) + 0.2 * grain

    def stock(content, resolver):
        (folder / "model").write_bytes(content)
        np.save(folder / "x.npy", x)
        subprocess.run(
            [sys.executable, "-c", STOCK, folder / "model", folder / "x.npy", resolver], check=True
        )
        return np.load(folder / "x.npy")

    # LiteRT's own kernels and XNNPACK's differ by up to 1e-4 in the selfie models, so like is compared with
    # like. Without XNNPACK, stock LiteRT runs only the form with no custom ops.
    builtin = tflite_ops.convert(model, target="builtin")
    return model, x, {True: stock(model, "AUTO"), False: stock(builtin, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")}


@pytest.mark.parametrize("xnnpack", [True, False])
def test_mediapipes_models_agree_with_stock_litert(portrait, runtime, way, xnnpack):
    model, x, expected = portrait
    [got] = run(load(model, runtime, way, xnnpack), x)
    np.testing.assert_allclose(got, expected[xnnpack], rtol=0, atol=1e-4)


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
