"""Runs models by each of the ways in."""

import numpy as np

import tflite_ops
from tflite_ops.runtime import interpreter_module

WAYS = ["interpreter", "unfused", "delegate", "resolver"]


def load(model, runtime, way="interpreter", xnnpack=True, **options):
    """`way` is one of WAYS, or "stock"."""
    module = interpreter_module(runtime)
    options["model_content"] = model
    if not xnnpack:
        options["experimental_op_resolver_type"] = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if way == "resolver":
        return module.InterpreterWithCustomOps(custom_op_registerers=[tflite_ops.register], **options)
    if way == "delegate":
        return module.Interpreter(
            experimental_delegates=[module.load_delegate(tflite_ops.library_path())], **options
        )
    if way == "stock":
        return module.Interpreter(**options)
    return tflite_ops.Interpreter(runtime=runtime, fuse=way == "interpreter", **options)


def run(interpreter, *inputs):
    """Resizes the inputs where they need it, and returns all outputs."""
    details = interpreter.get_input_details()
    for detail, x in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != np.shape(x):
            interpreter.resize_tensor_input(detail["index"], np.shape(x))
    interpreter.allocate_tensors()
    for detail, x in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], np.asarray(x, detail["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def assert_close(got, expected, label=""):
    """Within 1e-4 of the expected output's range."""
    assert got.shape == expected.shape, label
    np.testing.assert_allclose(
        got, expected, rtol=0, atol=1e-4 * np.ptp(expected), equal_nan=False, err_msg=label
    )
