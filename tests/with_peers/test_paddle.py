"""Paddle gives index -1 to a window of -inf, ignores SAME when asked for a mask, and has no dilation."""

import numpy as np
import paddle
import pytest
from paddle.nn import functional
from peer_cases import assert_same, cases, distinct

from tflite_ops import max_pool_with_argmax, max_unpool

PADDLE = {"layout": "channels_first", "index": "plane"}
pytestmark = pytest.mark.parametrize("rank", [2, 3])


def sound_cases(rank, **options):
    """With `ceil_mode`, Paddle keeps a last window that holds only padding, and unpools its index of -1."""
    return [case for case in cases(rank, **options) if not case.drops_a_window]


def their_pool(case, rank, x):
    pool = getattr(functional, f"max_pool{rank}d")
    return pool(paddle.to_tensor(x), *map(list, case.window), return_mask=True, ceil_mode=case.ceil_mode)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pool(rank, dtype):
    for case in sound_cases(rank, dtype=dtype):
        ours = max_pool_with_argmax(case.x, *case.window, ceil_mode=case.ceil_mode, **PADDLE)
        for got, expected in zip(ours, their_pool(case, rank, case.x), strict=True):
            assert_same(got, expected.numpy(), case)


def test_nan_never_beats_a_number(rank):
    for case in sound_cases(rank):
        x = np.where(case.x == 3, np.float32("nan"), case.x)
        values, indices = max_pool_with_argmax(x, *case.window, ceil_mode=case.ceil_mode, **PADDLE)
        their_values, their_indices = (tensor.numpy() for tensor in their_pool(case, rank, x))
        has_number = their_indices >= 0
        assert_same(values[has_number], their_values[has_number], case)
        assert_same(indices[has_number], their_indices[has_number], case)


def test_unpool(rank):
    unpool = getattr(functional, f"max_unpool{rank}d")
    for case in sound_cases(rank):
        values, indices = their_pool(case, rank, case.x)
        values = distinct(values.numpy())
        theirs = unpool(
            paddle.to_tensor(values), indices, *map(list, case.window), output_size=list(case.size)
        )
        ours = max_unpool(values, indices.numpy(), *case.window, output_size=case.size, **PADDLE)
        assert_same(ours, theirs.numpy(), case)
