"""What the float layers that the delegate fuses mean, in NumPy and in float64.

A NaN reaches exactly the cells that read it, so the same functions give each input's receptive field.
"""

import numpy as np

from tflite_ops.graph import read_model

SAME = 0
CLAMPS = [(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)]


def evaluate(model, *inputs):
    graph = read_model(model).main
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        operands = [values.get(tensor, tensor.data) for tensor in node.inputs]
        operands = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands]
        y = LAYERS[node.op](node.options, *operands)
        activation = getattr(node.options, "fusedActivationFunction", 0)
        values[node.outputs[0]] = np.clip(y, *CLAMPS[activation]) if activation else y
    return [values[tensor] for tensor in graph.outputs]


def taps(options, x, kernel, fill=0.0):
    """For each cell of the kernel, what the outputs read there."""
    strides = options.strideH, options.strideW
    dilations = getattr(options, "dilationHFactor", 1), getattr(options, "dilationWFactor", 1)
    pads, counts = [], []
    for size, k, stride, dilation in zip(x.shape[1:3], kernel, strides, dilations, strict=True):
        extent = (k - 1) * dilation + 1
        counts.append(-(-size // stride) if options.padding == SAME else (size - extent) // stride + 1)
        total = max((counts[-1] - 1) * stride + extent - size, 0)
        pads.append((total // 2, total - total // 2))
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    return {
        (i, j): x[:, i * dilations[0] :: strides[0], j * dilations[1] :: strides[1]][
            :, : counts[0], : counts[1]
        ]
        for i, j in np.ndindex(*kernel)
    }


def conv(options, x, weights, bias=0):
    groups = x.shape[3] // weights.shape[3]
    shares = [
        sum(part @ kernel[:, i, j].T for (i, j), part in taps(options, share, kernel.shape[1:3]).items())
        for share, kernel in zip(np.split(x, groups, 3), np.split(weights, groups), strict=True)
    ]
    return bias + np.concatenate(shares, 3)


def depthwise(options, x, weights, bias=0):
    x = x.repeat(weights.shape[3] // x.shape[3], 3)
    return bias + sum(
        part * weights[0, i, j] for (i, j), part in taps(options, x, weights.shape[1:3]).items()
    )


def fully_connected(options, x, weights, bias=0):
    return (x if options.keepNumDims else x.reshape(-1, weights.shape[1])) @ weights.T + bias


def transpose_conv(options, shape, weights, x, bias=0):
    (_, height, width, _), (down, across) = x.shape, (options.strideH, options.strideW)
    spans = (height - 1) * down + weights.shape[1], (width - 1) * across + weights.shape[2]
    y = np.zeros((len(x), *np.maximum(spans, shape[1:3]), len(weights)))
    for i, j in np.ndindex(weights.shape[1:3]):
        y[:, i::down, j::across][:, :height, :width] += x @ weights[:, i, j].T
    top, left = np.maximum(np.subtract(spans, shape[1:3]), 0) // 2
    return y[:, top : top + shape[1], left : left + shape[2]] + bias


def max_pool(options, x):
    return np.max(list(taps(options, x, (options.filterHeight, options.filterWidth), -np.inf).values()), 0)


def max_pool_2x2(_, x):
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))


def average_pool(options, x):
    kernel = options.filterHeight, options.filterWidth
    return sum(taps(options, x, kernel).values()) / sum(taps(options, np.ones_like(x), kernel).values())


def positions(options, size, new_size):
    """In float32, whose rounding decides the nearest pixel."""
    inset = options.alignCorners and new_size > 1
    scale = np.float32(size - inset) / np.float32(new_size - inset)
    return (np.arange(new_size, dtype=np.float32) + np.float32(options.halfPixelCenters / 2)) * scale


def resize_bilinear(options, x, size):
    for axis in (1, 2):
        at = positions(options, x.shape[axis], int(size[axis - 1])) - np.float32(options.halfPixelCenters / 2)
        low, high = (x.take(edge(at).astype(int), axis, mode="clip") for edge in (np.floor, np.ceil))
        x = low + (high - low) * (at - np.floor(at)).reshape(-1, *[1] * (3 - axis))
    return x


def resize_nearest(options, x, size):
    for axis in (1, 2):
        at = positions(options, x.shape[axis], int(size[axis - 1])).astype(float) + options.alignCorners / 2
        x = x.take(at.astype(int), axis, mode="clip")
    return x


def softmax(options, x):
    powers = np.exp(options.beta * (x - x.max(-1, keepdims=True)))
    return powers / powers.sum(-1, keepdims=True)


def pad(_, x, sizes, value=0):
    return np.pad(x, sizes, constant_values=value)


def slice_(_, x, begin, size):
    return x[tuple(slice(b, None if n < 0 else b + n) for b, n in zip(begin, size, strict=True))]


def strided_slice(options, x, begin, end, _):
    return x[
        tuple(
            slice(
                None if options.beginMask >> i & 1 else begin[i], None if options.endMask >> i & 1 else end[i]
            )
            for i in range(x.ndim)
        )
    ]


LAYERS = {
    "ADD": lambda _, a, b: a + b,
    "ARG_MAX": lambda _, x, axis: x.argmax(axis.item()),
    "AVERAGE_POOL_2D": average_pool,
    "CONCATENATION": lambda options, *parts: np.concatenate(parts, options.axis),
    "CONV_2D": conv,
    "DEPTHWISE_CONV_2D": depthwise,
    "DEQUANTIZE": lambda _, x: x,
    "FULLY_CONNECTED": fully_connected,
    "HARD_SWISH": lambda _, x: x * np.clip(x + 3, 0, 6) / 6,
    "LEAKY_RELU": lambda options, x: np.where(x < 0, options.alpha * x, x),
    "LOGISTIC": lambda _, x: 0.5 + np.tanh(x / 2) / 2,
    "MAX_POOL_2D": max_pool,
    "MaxPoolingWithArgmax2D": max_pool_2x2,
    "MEAN": lambda options, x, axes: x.mean(tuple(axes), keepdims=options.keepDims),
    "MUL": lambda _, a, b: a * b,
    "PAD": pad,
    "PADV2": pad,
    "PRELU": lambda _, x, slopes: np.where(x < 0, slopes * x, x),
    "RELU": lambda _, x: np.maximum(x, 0),
    "RESHAPE": lambda _, x, shape: x.reshape(shape),
    "RESIZE_BILINEAR": resize_bilinear,
    "RESIZE_NEAREST_NEIGHBOR": resize_nearest,
    "SHAPE": lambda _, x: np.array(x.shape),
    "SLICE": slice_,
    "SOFTMAX": softmax,
    "STRIDED_SLICE": strided_slice,
    "TRANSPOSE_CONV": transpose_conv,
}
