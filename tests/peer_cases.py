"""Seeded inputs and windows for the comparisons with other systems."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, repr=False)
class Case:
    x: np.ndarray
    """Channels-first. Its values are few, so that most windows hold a tie."""
    kernel: tuple
    stride: tuple
    padding: tuple
    """At most half the kernel, as PyTorch demands."""
    ceil_mode: bool

    @property
    def size(self):
        return self.x.shape[2:]

    @property
    def window(self):
        return self.kernel, self.stride, self.padding

    @property
    def drops_a_window(self):
        """Whether `ceil_mode` would add a window that starts beyond the input."""
        axes = zip(self.size, *self.window, strict=True)
        return self.ceil_mode and any(-(-(i + 2 * p - k) // s) * s - p >= i for i, k, s, p in axes)

    def __repr__(self):
        return f"{self.x.shape} by {self.window}, ceil_mode={self.ceil_mode}"


def cases(rank, count=100, dtype=np.float32, batch=2):
    random = np.random.default_rng(rank)
    for _ in range(count):
        kernel, stride = random.integers(1, 5, rank), random.integers(1, 4, rank)
        shape = (batch, random.choice([1, 3, 17]), *(kernel + random.integers(0, 9, rank)))
        x = random.integers(-3, 4, shape).astype(dtype)
        window = (tuple(sizes.tolist()) for sizes in (kernel, stride, random.integers(kernel // 2 + 1)))
        yield Case(x, *window, ceil_mode=bool(random.integers(2)))


def distinct(like):
    """Values that all differ, so that an unpool shows which of two writes to a cell won."""
    return np.arange(1, like.size + 1).reshape(like.shape).astype(like.dtype)


def assert_same(ours, theirs, case):
    np.testing.assert_array_equal(ours, np.asarray(theirs), err_msg=repr(case))
    assert ours.shape == tuple(theirs.shape), case
