"""The rules of the ops that slide a window over a picture, pad it or enlarge it."""

from dataclasses import replace
from fractions import Fraction

from tflite_ops.graph import Node
from tflite_ops.graph import options as ops
from tflite_ops.graph.fields import SAME_PADDING
from tflite_ops.sizes.arithmetic import WEIGHTS
from tflite_ops.sizes.flow import Flow, Unfamiliar, is_open, operands
from tflite_ops.sizes.growth import Growth, blurred, scaled
from tflite_ops.sizes.slices import set_size

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D")
_BUILTIN_POOLS = ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
_CUSTOM_POOLS = (ops.MEDIAPIPE_POOL, ops.TENSORFLOW_POOL, ops.OWN_POOL)
_SLIDING = (*_CONVOLUTIONS, *_BUILTIN_POOLS, *_CUSTOM_POOLS)
_ROUNDS = "was laid out for the remainders of that size"
_CONSTANT_OUTPUT = "has a constant output size"


def _window(node: Node) -> ops.WindowOptions:
    """The window of a convolution, a pool or an unpool."""
    if node.is_custom:
        found = ops.decode_options(node)
        if isinstance(found, ops.WindowOptions):
            return found
        if not isinstance(found, ops.PoolParams | ops.ArgmaxOptions):
            raise Unfamiliar
        return ops.WindowOptions(found.kernel, found.stride, padding=found.padding)
    given = vars(node.options)
    letters = "DHW" if node.op == "CONV_3D" else "HW"
    if node.op in _BUILTIN_POOLS:
        kernel: tuple[int, ...] = given["filterHeight"], given["filterWidth"]
    else:
        kernel = node.inputs[1].shape[:3] if node.op == "CONV_3D" else node.inputs[1].shape[1:3]
    return ops.WindowOptions(
        kernel,
        stride=tuple(given[f"stride{letter}"] for letter in letters),
        dilation=tuple(given.get(f"dilation{letter}Factor", 1) for letter in letters),
        padding="same" if given["padding"] == SAME_PADDING else "valid",
    )


def _spatial(window: ops.WindowOptions) -> range:
    return range(len(window.kernel) + 2)[window.spatial_axes]


def slide(flow: Flow, node: Node) -> list[Growth]:
    x, window = node.inputs[0], _window(node)
    axes = flow.axes(x)
    # Our own pool can say all that its source said, so nothing was swapped for a look-alike.
    is_faithful = node.op == ops.OWN_POOL and window.pad_before == window.pad_after
    for axis, stride in zip(_spatial(window), window.stride, strict=True):
        if node.op in _BUILTIN_POOLS and node.outputs[0].shape[axis] == 1 < x.shape[axis]:
            flow.fix_unless_open(x, axis, "pools the whole plane with a constant window")
        axes[axis] = scaled(axes[axis], Fraction(1, stride))
        if stride > 1 and not is_faithful:
            flow.keep_rounding(axes[axis], _ROUNDS)
    if node.op in _CONVOLUTIONS:
        flow.fix(axes[-1], WEIGHTS)
        axes[-1] = flow.axes(node.inputs[1])[0 if node.op == "CONV_2D" else -1]
    return axes


def pad(flow: Flow, node: Node) -> list[Growth]:
    axes = flow.axes(node.inputs[0])
    for axis, amounts in enumerate(flow.values(node.inputs[1])):
        if computed := [amount for amount in amounts if isinstance(amount, dict)]:
            axes[axis] = blurred([axes[axis], *computed])
        elif axes[axis] and any(amounts) and not _only_pads_windows(flow, node, axis, sum(amounts)):
            flow.doubt(axes[axis], "may pad to a constant size")
    return axes


def _only_pads_windows(flow: Flow, node: Node, axis: int, total: int) -> bool:
    padded = node.outputs[0]
    readers = flow.graph.readers(padded)
    if padded in flow.graph.outputs or not all(reader.op in _SLIDING for reader in readers):
        return False
    for window in map(_window, readers):
        extents = dict(zip(_spatial(window), window.extent, strict=True))
        if window.padding != "valid" or total >= extents.get(axis, 0):
            return False
    return True


def resize(flow: Flow, node: Node) -> list[Growth]:
    axes = flow.axes(node.inputs[0])
    for axis, size in enumerate(flow.values(node.inputs[1]), start=1):
        if not isinstance(size, dict):
            set_size(flow, node, axis, _CONSTANT_OUTPUT)
        axes[axis] = size if isinstance(size, dict) else {}
    return axes


def transposed_convolution(flow: Flow, node: Node) -> list[Growth]:
    *leading, channels = flow.axes(node.inputs[2])
    flow.fix(channels, WEIGHTS)
    sizes = list(flow.values(node.inputs[0]))[:-1]
    for growth, size in zip(leading, sizes, strict=True):
        if not isinstance(size, dict):
            flow.fix(growth, _CONSTANT_OUTPUT)
    return [*(size if isinstance(size, dict) else {} for size in sizes), {}]


def transposed_convolution_with_bias(flow: Flow, node: Node) -> list[Growth]:
    (x, weights, *_), output = node.inputs, node.outputs[0]
    given = ops.TransposeConvParams.decode(node.custom_options or b"")
    window = ops.MaxUnpoolOptions(weights.shape[1:3], given.stride, padding=given.padding)
    *axes, channels = _enlarged(flow, node, window)
    flow.fix(channels, WEIGHTS)
    # After a resize the op gives its usual size, whichever the file declared.
    for axis, usual in enumerate(window.unpooled_size(x.shape[1:3]), start=1):
        if output.shape[axis] != usual and not is_open(output, axis):
            flow.fix(axes[axis], _CONSTANT_OUTPUT)
    return [*axes, {}]


def unpool(flow: Flow, node: Node) -> list[Growth]:
    window = _window(node)
    values, indices, *like = operands(node)
    if node.op == ops.STANDARD_UNPOOL and indices.dtype.kind == "f" and window.kernel != window.stride:
        # The window form grows by the kernel, and the flat form by the stride.
        return [blurred([growth]) for growth in _enlarged(flow, node, replace(window, stride=window.kernel))]
    if not like and not (isinstance(window, ops.MaxUnpoolOptions) and window.output_size):
        return _enlarged(flow, node, window)
    axes = flow.axes(values)
    for axis in _spatial(window):
        size = flow.axes(like[0])[axis] if like else {}
        if not size and not (like and is_open(like[0], axis)):
            flow.fix(axes[axis], _CONSTANT_OUTPUT)
        axes[axis] = size
    return axes


def _enlarged(flow: Flow, node: Node, window: ops.WindowOptions) -> list[Growth]:
    """Only an axis that was not rounded on its way down comes back to the size that the network meant."""
    axes = flow.axes(node.inputs[0])
    for axis, stride in zip(_spatial(window), window.stride, strict=True):
        flow.keep_rounding(axes[axis], _ROUNDS)
        axes[axis] = scaled(axes[axis], stride)
    return axes


RULES = {
    **dict.fromkeys(_SLIDING, slide),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), pad),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), resize),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), transposed_convolution),
    **dict.fromkeys((ops.STANDARD_UNPOOL, ops.OWN_UNPOOL), unpool),
    ops.TRANSPOSE_CONV_BIAS: transposed_convolution_with_bias,
}
