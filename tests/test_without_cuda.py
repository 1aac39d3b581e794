"""What a GPU array gets from a plain install."""

import numpy as np
import pytest

import tflite_ops
from tflite_ops import native


class Elsewhere:
    """An array that names its DLPack device."""

    def __init__(self, device_type):
        self.device_type = device_type

    def __dlpack_device__(self):
        return self.device_type, 0

    def __array__(self, dtype=None, copy=None):
        return np.array([[[1], [2]]])


@pytest.mark.parametrize("device_type", [2, 13], ids=["device", "managed"])
def test_a_gpu_array_gets_the_install_command(device_type):
    if hasattr(native.library(), "tflite_ops_cuda_pool"):
        pytest.skip("this library was built with CUDA")
    array, host = Elsewhere(device_type), np.zeros((1, 2, 1), np.int32)
    for function, arrays in [
        (tflite_ops.max_pool_with_argmax, [array]),
        (tflite_ops.max_unpool, [array, host]),
        (tflite_ops.max_unpool, [host, array]),
    ]:
        with pytest.raises(tflite_ops.Error, match=r"pip install \. -C cmake\.define\.TFLITE_OPS_CUDA=ON"):
            function(*arrays, 2)


@pytest.mark.parametrize("device_type", [1, 3], ids=["pageable", "pinned"])
def test_another_frameworks_array_in_host_memory_runs_on_the_cpu(device_type):
    values, indices = tflite_ops.max_pool_with_argmax(Elsewhere(device_type), 2)
    assert (values.tolist(), indices.tolist()) == ([[[2]]], [[[1]]])
