"""`mediapipe` files on LiteRT's GPU accelerator. Mesa's lavapipe serves as the device."""

import ctypes

import networks
import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import GpuOptions, Options
from convert.helpers import assert_same, many_ties, noise, pair, run

from tflite_ops import ModelBuilder, convert
from tflite_ops.graph import read_model

INSTANCE_CREATE_INFO = 1


@pytest.fixture(scope="module", autouse=True)
def vulkan_device():
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        pytest.skip("there is no Vulkan device: the Vulkan loader is not installed")
    instance, count = ctypes.c_void_p(), ctypes.c_uint32()
    # A VkInstanceCreateInfo that is zero but for its type.
    if (
        vulkan.vkCreateInstance((ctypes.c_uint64 * 8)(INSTANCE_CREATE_INFO), None, ctypes.byref(instance))
        == 0
    ):
        vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), None)
        vulkan.vkDestroyInstance(instance, None)
    if not count.value:
        pytest.skip("there is no Vulkan device: install lavapipe and set VK_ICD_FILENAMES")


def on_gpu(model, x, enforce_f32=True):
    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=enforce_f32))
    with CompiledModel.from_buffer(model, options=options) as compiled:
        assert compiled.is_fully_accelerated()
        inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
        inputs[0].write(x)
        compiled.run_by_index(0, inputs, outputs)
        shape = read_model(model).main.outputs[0].shape
        return outputs[0].read(int(np.prod(shape)), np.float32).reshape(shape)


@pytest.mark.parametrize("enforce_f32", [True, False])
@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((1, 8, 6, 4), {}),
        ((1, 6, 10, 5), {}),
        ((1, 7, 9, 3), {}),
        ((1, 7, 9, 3), {"padding": "same"}),
        ((None, 7, 9, 3), {"ceil_mode": True}),
        ((2, 6, 7, 2), {"padding": 1}),
        ((1, 7, 10, 2), {"kernel": 3, "padding": "same"}),
        ((1, 7, 8, 2), {"kernel": (3, 2)}),
    ],
)
def test_pairs_with_ties_and_negative_values(shape, window, enforce_f32):
    source, x = pair(shape, **window), many_ties(shape[0] or 1, *shape[1:])
    assert_same([on_gpu(convert(source, target="mediapipe"), x, enforce_f32)], run(source, x))


@pytest.mark.parametrize("size", [(32, 48), (45, 54)])
@pytest.mark.parametrize("network", [networks.enet, networks.segnet_basic])
def test_networks(network, size):
    source, x = network(size, width=8), noise(1, *size, 3)
    assert_same([on_gpu(convert(source, target="mediapipe"), x)], run(source, x), 1e-3)


@pytest.mark.parametrize("op", ["transpose_conv", "transpose_conv_bias"])
@pytest.mark.parametrize(
    ("kernel", "padding", "size"),
    [
        (3, "same", (6, 10)),
        (3, "same", (5, 9)),
        (2, "same", (6, 9)),
        (4, "same", (6, 10)),
        (3, "valid", (8, 11)),
    ],
)
def test_transposed_convolutions_of_odd_sizes(op, kernel, padding, size):
    net, x = ModelBuilder(), noise(1, 3, 5, 4)
    weights = noise(2, kernel, kernel, 4), noise(2)
    source = net.build(getattr(net, op)(net.input(x.shape), *weights, padding=padding, output_size=size))
    assert_same([on_gpu(convert(source, target="mediapipe"), x)], run(source, x), 1e-4)


def test_an_open_batch():
    source, x = networks.enet((45, 54), width=8, batch=None), noise(1, 45, 54, 3)
    assert_same([on_gpu(convert(source, target="mediapipe"), x)], run(source, x), 1e-3)


def test_tensorflows_scatter_nd(shared):
    folder = shared / "models/from_tensorflow"
    model, expected = (
        convert(folder / "scatter_nd_flex.tflite", target="mediapipe"),
        np.load(folder / "expected.npz"),
    )
    assert_same([on_gpu(model, expected["x"])], [expected["y"]], 1e-4)
