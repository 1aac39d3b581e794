"""The builtins of tflite-runtime 2.14, the last release of it, on which a `builtin` file must load."""

from tflite_ops.graph import Node
from tflite_ops.graph.schema import enum_code

# Codes are given out in order, and those after this one came later.
_LAST_OP = "RIGHT_SHIFT"
# The ops of which it has more than the first version, by the last version that it has.
_OPS_BY_VERSION = {
    2: "DEPTH_TO_SPACE DIV EXP FAKE_QUANT FLOOR_MOD GELU GREATER L2_NORMALIZATION LEAKY_RELU LESS_EQUAL "
    "LOG_SOFTMAX RANGE REDUCE_PROD RSQRT SELECT_V2 SIGN SPACE_TO_DEPTH SPLIT_V SQUARED_DIFFERENCE SQUEEZE "
    "SUM WHERE",
    3: "ARG_MAX ARG_MIN AVERAGE_POOL_2D BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN BROADCAST_TO "
    "EMBEDDING_LOOKUP FLOOR_DIV GREATER_EQUAL LESS LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD NOT_EQUAL QUANTIZE "
    "REDUCE_MAX REDUCE_MIN RELU RELU6 REVERSE_V2 RNN SOFTMAX SPARSE_TO_DENSE TANH TILE TOPK_V2 "
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    4: "BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION EQUAL FILL GATHER_ND LSTM MAXIMUM MINIMUM PACK PAD "
    "PADV2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SELECT SPACE_TO_BATCH_ND SPLIT SVDF TRANSPOSE_CONV "
    "UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK",
    5: "ABS ADD CAST DEQUANTIZE SUB",
    6: "GATHER SLICE TRANSPOSE",
    7: "CONV_2D DEPTHWISE_CONV_2D MUL",
    8: "STRIDED_SLICE",
    10: "FULLY_CONNECTED",
}
_LAST_VERSIONS = {op: version for version, ops in _OPS_BY_VERSION.items() for op in ops.split()}


def obstacle(node: Node) -> str | None:
    """Why that runtime would not load a builtin node, or None."""
    if enum_code("BuiltinOperator", node.op) > enum_code("BuiltinOperator", _LAST_OP):
        return "tflite-runtime 2.14 does not have this op"
    if node.version > (last := _LAST_VERSIONS.get(node.op, 1)):
        return f"it needs version {node.version} of the op, and tflite-runtime 2.14 stops at {last}"
    return None
