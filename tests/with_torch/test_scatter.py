"""Unpools that are written with PyTorch's scatters."""

import numpy as np
import pytest
import torch
from converted import assert_outputs, op_counts, run

import tflite_ops


def in_place(x, values, indices):
    return torch.zeros_like(x).flatten(2).scatter_(2, indices.flatten(2), values.flatten(2)).view_as(x)


def adding(x, values, indices):
    planes = x.new_zeros(x.shape[0] * x.shape[1], x.shape[2] * x.shape[3])
    return planes.scatter_add(1, indices.reshape(len(planes), -1), values.reshape(len(planes), -1)).view_as(x)


def one_row(x, values, indices):
    first_cells = torch.arange(0, x.numel(), x.shape[2] * x.shape[3]).view(*x.shape[:2], 1, 1)
    return x.new_zeros(x.numel()).scatter(0, (indices + first_cells).flatten(), values.flatten()).view_as(x)


def fewer_channels(x, values, indices):
    return in_place(x[:, :2], values[:, :2], indices[:, :2])


class Spelled(torch.nn.Module):
    """One branch for each spelling, since a conversion is slow."""

    windows = ((in_place, 2), (adding, 3), (one_row, 2), (fewer_channels, 2))

    def __init__(self):
        super().__init__()
        self.convs = torch.nn.ModuleList(torch.nn.Conv2d(3, 4, 1) for _ in self.windows)
        self.middle = torch.nn.Conv2d(4, 4, 1)

    def forward(self, picture):
        results = []
        for conv, (unpool, kernel) in zip(self.convs, self.windows, strict=True):
            x = conv(picture)
            values, indices = torch.nn.functional.max_pool2d(x, kernel, 2, return_indices=True)
            results.append(unpool(x, self.middle(values), indices).relu())
        return tuple(results)


@pytest.mark.parametrize("shape", [(1, 3, 8, 12), (2, 3, 9, 8)])
def test_each_scatter_becomes_one_op(shape, caplog):
    module, x = Spelled().eval(), torch.randn(shape)
    content = tflite_ops.convert(module, (x,), channels_last=True)
    ops = op_counts(content)
    assert "is kept" not in caplog.text
    assert ops["MaxUnpooling2D"] + ops["TfliteOpsMaxUnpool"] == len(Spelled.windows)
    assert not {"TRANSPOSE", "RESHAPE"} & set(ops)
    expected = [np.moveaxis(y.detach().numpy(), 1, -1) for y in module(x)]
    assert_outputs(run(content, np.moveaxis(x.numpy(), 1, -1)), expected)
