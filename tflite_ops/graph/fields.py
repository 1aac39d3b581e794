"""The numbers of the .tflite format, for reading a file where LiteRT's schema is not installed.

The format only grows, so none of these can change. A test compares them with the schema.
"""

from typing import Any, NamedTuple


class ModelField:
    CODES = 1
    GRAPHS = 2
    DESCRIPTION = 3
    BUFFERS = 4
    METADATA = 6
    SIGNATURES = 7


class CodeField:
    SHORT_BUILTIN = 0
    CUSTOM_NAME = 1
    BUILTIN = 3


class GraphField:
    TENSORS = 0
    INPUTS = 1
    OUTPUTS = 2
    NODES = 3
    NAME = 4


class TensorField:
    SHAPE = 0
    TYPE = 1
    BUFFER = 2
    NAME = 3
    QUANTIZATION = 4
    SHAPE_SIGNATURE = 7


class QuantizationField:
    MIN = 0
    MAX = 1
    SCALE = 2
    ZERO_POINT = 3
    AXIS = 6


class NodeField:
    CODE = 0
    INPUTS = 1
    OUTPUTS = 2
    OPTIONS = 4
    CUSTOM_OPTIONS = 5
    INTERMEDIATES = 8
    OPTIONS_2 = 12


class BufferField:
    DATA = 0
    OFFSET = 1
    SIZE = 2


class MetadataField:
    NAME = 0
    BUFFER = 1


class SignatureField:
    INPUTS = 0
    OUTPUTS = 1
    KEY = 2
    GRAPH = 4


# By their codes. The later ops are StableHLO's and other rarities.
_OP_NAMES = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP
    FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX
    SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD
    UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX
    DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER
    GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL
    NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT
    LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2
    ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY
    SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D
    IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL
    BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT
"""
_TYPE_NAMES = """
    FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE
    VARIANT UINT32 UINT16 INT4 BFLOAT16
"""
BUILTIN_OPS = dict(enumerate(_OP_NAMES.split()))
TENSOR_TYPES = dict(enumerate(_TYPE_NAMES.split()))
SAME_PADDING = 0


class Option(NamedTuple):
    name: str
    kind: str = "i"  # A format character of `struct`, or VECTOR.
    default: Any = 0


VECTOR = "vector of i"
_ACTIVATION = Option("fusedActivationFunction", "b")
_PADDING = Option("padding", "b")
_STRIDES = (Option("strideW"), Option("strideH"))
_DILATIONS = (Option("dilationWFactor", default=1), Option("dilationHFactor", default=1))
_POOL = (_PADDING, *_STRIDES, Option("filterWidth"), Option("filterHeight"), _ACTIVATION)

# The leading fields of some ops' options, in order.
OPTIONS: dict[str, tuple[Option, ...]] = {
    "CONV_2D": (_PADDING, *_STRIDES, _ACTIVATION, *_DILATIONS),
    "DEPTHWISE_CONV_2D": (_PADDING, *_STRIDES, Option("depthMultiplier"), _ACTIVATION, *_DILATIONS),
    "CONV_3D": (
        _PADDING,
        Option("strideD"),
        *_STRIDES,
        _ACTIVATION,
        Option("dilationDFactor", default=1),
        *_DILATIONS,
    ),
    "TRANSPOSE_CONV": (_PADDING, *_STRIDES, _ACTIVATION),
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"), _POOL),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "FULLY_CONNECTED"), (_ACTIVATION,)),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), (Option("blockSize"),)),
    "BATCH_MATMUL": (Option("adjX", "?"), Option("adjY", "?")),
    "CONCATENATION": (Option("axis"), _ACTIVATION),
    "GATHER": (Option("axis"), Option("batchDims")),
    "PACK": (Option("valuesCount"), Option("axis")),
    "UNPACK": (Option("num"), Option("axis")),
    "RESHAPE": (Option("newShape", VECTOR),),
    "SQUEEZE": (Option("squeezeDims", VECTOR),),
    "STRIDED_SLICE": (
        *map(Option, ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")),
        Option("offset", "?"),
    ),
}
