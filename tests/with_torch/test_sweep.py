import pytest
import torch
from converted import assert_each_layer, op_counts, run
from torch import nn
from torch_cases import outputs_of
from torch_sweep import CHANNELS, SHAPES, Sweep, sweep

import tflite_ops


@pytest.mark.parametrize("rank", SHAPES)
def test_at_fixed_sizes(rank):
    module, x = sweep(rank), torch.randn(SHAPES[rank])
    model = tflite_ops.convert(module, (torch.randn(x.shape),))
    assert_each_layer(module.layers, run(model, x), outputs_of(module, (x,)))


def test_at_open_sizes():
    module = sweep(2, resizable=True, seed=1)
    model = tflite_ops.convert(module, (torch.randn(SHAPES[2]),), resizable=True)
    for size in (32, 17), (41, 40), (14, 23):
        x = torch.randn(2, CHANNELS, *size)
        assert_each_layer(module.layers, run(model, x), outputs_of(module, (x,)))


def test_common_layers_are_one_builtin_each():
    layers = [
        nn.Upsample(scale_factor=2),
        nn.Upsample((37, 41)),
        nn.Upsample((37, 41), mode="bilinear"),
        nn.Upsample(scale_factor=4, mode="bilinear", align_corners=True),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.MaxPool2d(3, 1, 1),
        nn.LogSoftmax(1),
    ]
    model = tflite_ops.convert(Sweep(layers), (torch.rand(SHAPES[2]),), channels_last=True)
    pools = {"AVERAGE_POOL_2D": 1, "MAX_POOL_2D": 1}
    assert op_counts(model) == {"RESIZE_NEAREST_NEIGHBOR": 2, "RESIZE_BILINEAR": 2, "LOG_SOFTMAX": 1} | pools
