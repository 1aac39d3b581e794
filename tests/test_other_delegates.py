"""Another delegate, such as a GPU's, that takes one half of a pair."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_int, c_int64, c_void_p

import numpy as np
import pytest
from running import run

import tflite_ops
from tflite_ops.runtime import interpreter_module

REPLACE_NODES_SLOT = 8  # In TfLiteContext.


class Registration(ctypes.Structure):
    _fields_ = (("unset", c_void_p * 24),)


class Greedy(ctypes.Structure):
    """A TfLiteDelegate that takes one node, if the graph still has it."""

    Prepare = CFUNCTYPE(c_int, POINTER(c_void_p), c_void_p)
    _fields_ = (
        ("data", c_void_p),
        ("prepare", Prepare),
        ("buffers", c_void_p * 3),
        ("flags", c_int64),
        ("rest", c_void_p * 8),
    )

    def __init__(self, node):
        def prepare(context, delegate):
            replace = CFUNCTYPE(c_int, c_void_p, Registration, c_void_p, c_void_p)(
                context[REPLACE_NODES_SLOT]
            )
            return replace(context, Registration(), (c_int * 2)(1, node), delegate)

        super().__init__(prepare=self.Prepare(prepare), flags=1)

    def _get_native_delegate_pointer(self):
        return ctypes.addressof(self)


def pair():
    builder = tflite_ops.ModelBuilder()
    return builder.build(
        builder.max_unpooling_2d(*builder.max_pooling_with_argmax_2d(builder.input((1, 2, 2, 1))))
    )


@pytest.mark.parametrize(("node", "name"), [(0, "MaxPoolingWithArgmax2D"), (1, "MaxUnpooling2D")])
def test_a_split_pair_is_refused(runtime, node, name):
    module = interpreter_module(runtime)
    delegates = [Greedy(node), module.load_delegate(tflite_ops.library_path())]
    with pytest.raises(RuntimeError, match=rf"another delegate has taken node {node} \({name}\)"):
        module.Interpreter(model_content=pair(), experimental_delegates=delegates)


@pytest.mark.parametrize("node", [0, 1])
def test_our_interpreter_takes_the_pair_first(runtime, node):
    interpreter = tflite_ops.Interpreter(
        model_content=pair(), runtime=runtime, experimental_delegates=[Greedy(node)]
    )
    assert run(interpreter, np.reshape([1, 4, 2, 3], (1, 2, 2, 1)))[0].ravel().tolist() == [0, 4, 0, 0]
