"""PyTorch lets NaN win a pool, so there is none here."""

import numpy as np
import pytest
import torch
from peer_cases import assert_same, cases, distinct
from torch.nn import functional

from tflite_ops import max_pool_with_argmax, max_unpool

PYTORCH = {"layout": "channels_first", "index": "plane"}
pytestmark = pytest.mark.parametrize("rank", [1, 2, 3])


def their_pool(case, rank, x, dilation=1):
    pool = getattr(functional, f"max_pool{rank}d")
    return pool(torch.from_numpy(x), *case.window, dilation, ceil_mode=case.ceil_mode, return_indices=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int8, np.int64])
def test_pool(rank, dtype):
    for case in cases(rank, dtype=dtype):
        x = np.where(abs(case.x) == 3, case.x * np.inf, case.x) if case.x.dtype.kind == "f" else case.x
        values, indices = their_pool(case, rank, x)
        ours = max_pool_with_argmax(x, *case.window, ceil_mode=case.ceil_mode, **PYTORCH)
        assert_same(ours[0], values, case)
        assert_same(ours[1], indices, case)


def test_dilated_pool_in_channels_last(rank):
    for case in cases(rank):
        x = np.tile(case.x, (1, 1, *[2] * rank))
        theirs = their_pool(case, rank, x, dilation=2)
        options = {"dilation": 2, "ceil_mode": case.ceil_mode, "index": "plane"}
        ours = max_pool_with_argmax(np.moveaxis(x, 1, -1), *case.window, **options)
        for got, expected in zip(ours, theirs, strict=True):
            assert_same(got, expected.movedim(1, -1), case)


def test_unpool(rank):
    # Only on one thread does PyTorch let the last write win.
    torch.set_num_threads(1)
    for case in cases(rank):
        values, indices = their_pool(case, rank, case.x)
        values = distinct(values.numpy())
        for size in [case.size] if case.ceil_mode or not covers(case) else [case.size, None]:
            unpool = getattr(functional, f"max_unpool{rank}d")
            theirs = unpool(torch.from_numpy(values), indices, *case.window, output_size=size)
            ours = max_unpool(values, indices.numpy(), *case.window, output_size=size, **PYTORCH)
            assert_same(ours, theirs, case)


def covers(case):
    """Whether the default output size is the size that was pooled."""
    return all((i + 2 * p - k) % s == 0 for i, k, s, p in zip(case.size, *case.window, strict=True))
