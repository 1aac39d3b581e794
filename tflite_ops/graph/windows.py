"""How windows lie along one axis.

A size may be an integer or stand for one, as a TensorFlow tensor does: it needs only +, -, * and //.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

Size = TypeVar("Size")


def window_count(
    size: Size, extent: int, stride: int, padding: tuple[int, int] | Literal["same"], ceil_mode: bool = False
) -> Size:
    """`ceil_mode` keeps a last window that runs past the padding, unless it would start beyond the image."""
    if padding == "same":
        last_start = -1
    else:
        before, after = padding
        last_start = before + after - extent
        if ceil_mode:
            last_start = min(last_start + stride - 1, max(before, last_start) - 1)
    # The last window starts at or before the cell `size + last_start` of the padded image.
    cells: Any = size
    count: Size = (cells + last_start) // stride + 1
    return count


def same_padding(
    size: Size, count: Size, extent: int, stride: int, maximum: Callable[[Any, int], Any] = max
) -> tuple[Size, Size]:
    """The cells that SAME puts before and after `size`, to hold `count` windows. An odd one goes after."""
    windows: Any = count
    total = maximum((windows - 1) * stride + extent - size, 0)
    before = total // 2
    return before, total - before
