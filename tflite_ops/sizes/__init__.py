"""Which sizes a file can be resized to and still compute its network.

A converter writes the example's sizes into slices, reshapes and paddings. A runtime resizes such a file
without complaint, and the result is cropped or scrambled. So we follow each axis of the inputs through the
graph, and note where a node holds on to its size.
"""

from tflite_ops.sizes.flow import Limit
from tflite_ops.sizes.limits import check_resize, size_limits

__all__ = ["Limit", "check_resize", "size_limits"]
