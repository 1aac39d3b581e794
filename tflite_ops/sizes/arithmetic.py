"""The rules of the ops that work cell by cell, join tensors or reduce an axis."""

from collections.abc import Sequence

from tflite_ops.graph import Node, Tensor
from tflite_ops.sizes.flow import Flow, is_open, operands
from tflite_ops.sizes.growth import Growth, blurred
from tflite_ops.sizes.layouts import reshaped

_LIKE_THE_INPUT = """
    ABS CAST CEIL COS CUMSUM DENSIFY DEQUANTIZE ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH L2_NORMALIZATION
    LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_NOT LOGISTIC LOG_SOFTMAX NEG QUANTIZE RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 REVERSE_V2 ROUND RSQRT SIGN SIN SOFTMAX SQRT SQUARE TANH ZEROS_LIKE
"""
_BROADCASTING = """
    ADD ADD_N ATAN2 BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL
    LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU RIGHT_SHIFT SELECT SELECT_V2
    SQUARED_DIFFERENCE SUB
"""
_REDUCING = "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"
_MAY_BE_A_MEAN = "may be a mean with a constant count"
WEIGHTS = "has weights for that size"


def like_the_input(flow: Flow, node: Node) -> list[Growth]:
    return flow.axes(node.inputs[0])


def steady(flow: Flow, node: Node) -> list[Growth]:
    return [{}] * len(node.outputs[0].shape)


def broadcast(flow: Flow, node: Node) -> list[Growth]:
    return _broadcast(flow, operands(node))


def _broadcast(flow: Flow, tensors: Sequence[Tensor], spared_axes: int = 0) -> list[Growth]:
    rank = max(len(tensor.shape) for tensor in tensors)
    axes = []
    for axis in range(-rank, -spared_axes):
        present = [tensor for tensor in tensors if len(tensor.shape) >= -axis]
        whole = [tensor for tensor in present if tensor.shape[axis] != 1 or is_open(tensor, axis)]
        for tensor in present:
            # Exporters drop axes of one entry, and so may line a batch up with a width.
            if whole and tensor not in whole:
                flow.doubt(flow.axes(tensor)[axis], "broadcasts that axis")
        axes.append(_common(flow, present, axis, broadcasts=True))
    return axes


def _common(flow: Flow, tensors: Sequence[Tensor], axis: int, *, broadcasts: bool = False) -> Growth:
    """The growth of an axis on which the tensors must agree."""
    growths = [flow.axes(tensor)[axis] for tensor in tensors]
    common: Growth = {}
    for growth in growths:
        for source, rate in growth.items():
            if common.get(source) is None:
                common[source] = rate
            elif rate is not None and rate != common[source]:
                flow.fix({source: rate}, "joins tensors that match only at that size")
    for tensor, growth in zip(tensors, growths, strict=True):
        if not growth and not is_open(tensor, axis) and not (broadcasts and tensor.shape[axis] == 1):
            flow.fix(common, "has an operand of constant size")
    return common


def concatenate(flow: Flow, node: Node) -> list[Growth]:
    rank = len(node.inputs[0].shape)
    along = node.options.axis % rank
    joined = blurred(flow.axes(tensor)[along] for tensor in node.inputs)
    # A constant beside a picture is padding.
    flow.doubt(joined, "joins tensors along that axis")
    return [joined if axis == along else _common(flow, node.inputs, axis) for axis in range(rank)]


def pack(flow: Flow, node: Node) -> list[Growth]:
    axes = [_common(flow, node.inputs, axis) for axis in range(len(node.inputs[0].shape))]
    axes.insert(node.options.axis % (len(axes) + 1), {})
    return axes


def reduce(flow: Flow, node: Node) -> list[Growth]:
    axes = flow.axes(node.inputs[0])
    reduced = {axis % len(axes) for axis in flow.numbers(node.inputs[1])}
    for axis in reduced:
        if node.op == "SUM":
            flow.doubt(axes[axis], _MAY_BE_A_MEAN)
        # An instance norm over a batch of one is written as a batch norm.
        if node.inputs[0].shape[axis] == 1:
            flow.doubt(axes[axis], "may reduce the axis only because it has one entry")
    if len(node.outputs[0].shape) == len(axes):
        return [{} if axis in reduced else growth for axis, growth in enumerate(axes)]
    return [growth for axis, growth in enumerate(axes) if axis not in reduced]


def fully_connected(flow: Flow, node: Node) -> list[Growth]:
    x, weights = node.inputs[:2]
    if x.shape[-1] == weights.shape[-1] and len(x.shape) == len(node.outputs[0].shape):
        *leading, last = flow.axes(x)
        flow.fix(last, WEIGHTS)
        return [*leading, {}]
    return reshaped(flow, x, [-1, weights.shape[-1]])


def batch_matmul(flow: Flow, node: Node) -> list[Growth]:
    a, b = node.inputs
    rows, a_inner = (-1, -2) if node.options.adjX else (-2, -1)
    b_inner, columns = (-1, -2) if node.options.adjY else (-2, -1)
    inner = [flow.axes(a)[a_inner], flow.axes(b)[b_inner]]
    if not all(inner):
        flow.fix_unless_open(a, a_inner, WEIGHTS)
        flow.fix_unless_open(b, b_inner, WEIGHTS)
    flow.doubt(blurred(inner), _MAY_BE_A_MEAN)
    return [*_broadcast(flow, [a, b], spared_axes=2), flow.axes(a)[rows], flow.axes(b)[columns]]


RULES = {
    **dict.fromkeys(_LIKE_THE_INPUT.split(), like_the_input),
    **dict.fromkeys(_BROADCASTING.split(), broadcast),
    **dict.fromkeys(_REDUCING.split(), reduce),
    **dict.fromkeys(("SHAPE", "RANK"), steady),
    "CONCATENATION": concatenate,
    "PACK": pack,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
}
