"""Small models that find what is bright, with each kind of output that segmenters have."""

import numpy as np

from tflite_ops import ModelBuilder
from tflite_ops.graph import Tensor, read_model, table, write_model
from tflite_ops.metadata import write_metadata

# Bright on the left quarter of the top half, so that every turn and mirror image differs.
BRIGHT = np.zeros((40, 64), bool)
BRIGHT[:20, :16] = True
FRAME = np.uint8(BRIGHT[..., None] * [255, 255, 255])


def model(head, shape=(1, 40, 64, 3), notes=None, **options):
    """`head` takes the builder and the input. `notes` are the metadata."""
    builder = ModelBuilder()
    outputs = head(builder, builder.input(shape, **options))
    content = builder.build(*outputs if isinstance(outputs, list) else [outputs])
    if notes is None:
        return content
    described = read_model(content)
    write_metadata(described, **notes)
    return write_model(described)


def linear(b, x, slopes, biases, **options):
    """Each channel is slope * brightness + bias."""
    weights = np.outer(slopes, np.ones(x.shape[3]) / x.shape[3]).reshape(-1, 1, 1, x.shape[3])
    return b.conv2d(x, weights, biases, **options)


def logit(b, x):
    return linear(b, x, [20], [-10])


def scores(b, x, classes=3, **options):
    """The last class is bright, and class 0 is dark."""
    last, first = np.eye(classes)[[-1, 0]]
    return linear(b, x, 20 * (last - first), 30 * first + 10 * last - 20, **options)


def unary(b, op, x, options=None):
    return b.builtin(op, [x], [Tensor(x.shape)], options)[0]


def softmax(b, x):
    return unary(b, "SOFTMAX", x, table("SoftmaxOptions", beta=1.0))


def reshape(b, x, *shape):
    return b.builtin("RESHAPE", [x, b.constant(np.int32(shape))], [Tensor(shape, x.dtype)])[0]


def transpose(b, x, *order):
    shape = tuple(x.shape[axis] for axis in order)
    return b.builtin("TRANSPOSE", [x, b.constant(np.int32(order))], [Tensor(shape, x.dtype)])[0]


def argmax(b, x):
    labels = Tensor(x.shape[:3], np.dtype("int32"))
    return b.builtin(
        "ARG_MAX", [x, b.constant([3], "int32")], [labels], table("ArgMaxOptions", outputType=2)
    )[0]
