"""A model that XNNPACK claims, and then cannot run, runs on the runtime's own kernels."""

import numpy as np
import pytest
from running import load, run
from skimage import data
from skimage.transform import resize

import tflite_ops
from tflite_ops import ModelBuilder
from tflite_ops.graph import Quantization, Tensor, table
from tflite_ops.runtime import interpreter_module

LEVELS = np.arange(4, dtype=np.uint8).reshape(1, 1, 1, 4)


def rescaling_resize():
    """XNNPACK cannot change the scale in a resize, as TensorFlow 1's quantized DeepLabs do."""
    builder = ModelBuilder()
    x = builder.input((None, 1, 1, 4), "uint8", quantization=Quantization((0.5,), (0,)))
    y = Tensor((1, 2, 2, 4), x.dtype, shape_signature=(-1, 2, 2, 4), quantization=Quantization((1.0,), (0,)))
    size = builder.constant([2, 2], "int32")
    return builder.build(*builder.builtin("RESIZE_BILINEAR", [x, size], [y], table("ResizeBilinearOptions")))


@pytest.fixture
def refused():
    model = rescaling_resize()
    with pytest.raises(RuntimeError, match="XNNPack"):
        load(model, "litert", "stock").allocate_tensors()
    return model


def test_the_second_try_keeps_a_resize_and_earlier_views(refused):
    interpreter = load(refused, "litert")
    view = interpreter.tensor(interpreter.get_output_details()[0]["index"])
    x = np.concatenate([LEVELS, LEVELS + 4])
    [expected] = run(load(refused, "litert", "stock", xnnpack=False), x)
    np.testing.assert_array_equal(run(interpreter, x)[0], expected)
    np.testing.assert_array_equal(view(), expected)


def test_a_signature_runner_gets_a_second_try(refused):
    runner = load(refused, "litert").get_signature_runner()
    [expected] = run(load(refused, "litert", "stock", xnnpack=False), LEVELS)
    np.testing.assert_array_equal(runner(input_0=LEVELS)["output_0"], expected)


def test_a_resolver_that_was_asked_for_stays(refused):
    builtin = interpreter_module("litert").OpResolverType.BUILTIN
    with pytest.raises(RuntimeError, match="XNNPack"):
        load(refused, "litert", experimental_op_resolver_type=builtin).allocate_tensors()


def test_a_bad_size_does_not_turn_xnnpack_off():
    builder = ModelBuilder()
    a, b = builder.input((1, None, 2, 1)), builder.input((1, None, 2, 1))
    interpreter = load(builder.build(builder.add(a, b)), "litert", "unfused")
    with pytest.raises(RuntimeError):
        run(interpreter, np.ones((1, 3, 2, 1)), np.ones((1, 5, 2, 1)))
    assert run(interpreter, np.ones((1, 3, 2, 1)), np.ones((1, 3, 2, 1)))[0].tolist() == [[[[2], [2]]] * 3]
    assert "DELEGATE" in [op["op_name"] for op in interpreter._get_ops_details()]


def test_a_public_deeplab_runs_from_its_path(shared, runtime):
    path = shared / "models" / "zoo" / "deeplab_aiseg_quant513.tflite"
    [labels] = run(
        tflite_ops.Interpreter(path, runtime=runtime), resize(data.astronaut(), (513, 513))[None] * 255
    )
    assert 0.2 < labels.mean() < 0.8
