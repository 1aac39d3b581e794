"""The options of each custom op, as dataclasses and as bytes. Sizes are listed outermost axis first."""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import flexmap
from tflite_ops.graph.model import Node
from tflite_ops.graph.windows import Size, window_count

MEDIAPIPE_POOL = "MaxPoolingWithArgmax2D"
TENSORFLOW_POOL = "MaxPoolWithArgmax"
STANDARD_UNPOOL = "MaxUnpooling2D"
TRANSPOSE_CONV_BIAS = "Convolution2DTransposeBias"
OWN_POOL = "TfliteOpsMaxPool"
OWN_UNPOOL = "TfliteOpsMaxUnpool"

FORMAT_VERSION = 1
_PADDING_CODES = {"same": 1, "valid": 2}
_ACTIVATION_CODES = {"none": 0, "relu": 1, "relu_n1_to_1": 2, "relu6": 3}
_INDEX_TYPE_CODES = {"int32": 2, "int64": 4}
_CHOICES = {
    "padding": ("valid", "same", "explicit"),
    "layout": ("channels_last", "channels_first"),
    "index": ("window", "plane", "image", "tensor"),
    "activation": tuple(_ACTIVATION_CODES),
    "overlap": ("last", "sum"),
}


@dataclass(frozen=True)
class PoolParams:
    """MaxPoolingWithArgmax2D and MaxUnpooling2D."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: str = "valid"
    activation: str = "none"

    def encode(self) -> bytes:
        padding = _code(_PADDING_CODES, "padding", self.padding)
        activation = _code(_ACTIVATION_CODES, "activation", self.activation)
        # The last 16 bytes are scratch space, which MediaPipe's kernels write to.
        return struct.pack("<6i16x", padding, *self.stride[::-1], *self.kernel[::-1], activation)

    @classmethod
    def decode(cls, data: bytes) -> PoolParams:
        padding, stride_w, stride_h, kernel_w, kernel_h, activation = _fields(data, 6)
        return cls(
            _sizes("kernel", (kernel_h, kernel_w), 2),
            _sizes("stride", (stride_h, stride_w), 2),
            _name(_PADDING_CODES, "padding", padding),
            _name(_ACTIVATION_CODES, "activation", activation),
        )


@dataclass(frozen=True)
class TransposeConvParams:
    """Convolution2DTransposeBias."""

    stride: tuple[int, ...]
    padding: str = "same"

    def encode(self) -> bytes:
        return struct.pack("<3i", _code(_PADDING_CODES, "padding", self.padding), *self.stride[::-1])

    @classmethod
    def decode(cls, data: bytes) -> TransposeConvParams:
        padding, stride_w, stride_h = _fields(data, 3)
        return cls(_sizes("stride", (stride_h, stride_w), 2), _name(_PADDING_CODES, "padding", padding))


@dataclass(frozen=True)
class ArgmaxOptions:
    """MaxPoolWithArgmax, and the same attributes of its Flex form."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: str = "valid"
    include_batch_in_index: bool = False
    index_type: str = "int64"

    @property
    def index(self) -> str:
        return "tensor" if self.include_batch_in_index else "image"

    def encode(self) -> bytes:
        _code(_PADDING_CODES, "padding", self.padding)
        return flexmap.encode(
            {
                "ksize": (1, *self.kernel, 1),
                "strides": (1, *self.stride, 1),
                "padding": self.padding.upper(),
                "include_batch_in_index": self.include_batch_in_index,
                "T": 0,
                "Targmax": _code(_INDEX_TYPE_CODES, "index type", self.index_type),
            }
        )

    @classmethod
    def decode(cls, data: bytes) -> ArgmaxOptions:
        fields = flexmap.decode(data)
        kernel, stride = (_sizes(key, fields.get(key), 4) for key in ("ksize", "strides"))
        if {kernel[0], kernel[3], stride[0], stride[3]} != {1}:
            raise ArgumentError(f"ksize {kernel} and strides {stride} must be 1 for batch and channels")
        padding = str(fields.get("padding")).lower()
        _code(_PADDING_CODES, "padding", padding)
        index_type = _name(_INDEX_TYPE_CODES, "Targmax", fields.get("Targmax", _INDEX_TYPE_CODES["int64"]))
        return cls(kernel[1:3], stride[1:3], padding, bool(fields.get("include_batch_in_index")), index_type)


_Own = TypeVar("_Own", bound="WindowOptions")


@dataclass(frozen=True)
class WindowOptions:
    """What our own two ops share. A list that is left empty gets its default."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    padding: str = "valid"
    pad_before: tuple[int, ...] = ()
    pad_after: tuple[int, ...] = ()
    layout: str = "channels_last"
    index: str = "window"
    activation: str = "none"

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, tuple | list) or not 1 <= len(self.kernel) <= 3:
            raise ArgumentError(f"kernel is {self.kernel!r}; it must list 1 to 3 sizes")
        rank = len(self.kernel)
        lists = {"kernel": (), "stride": self.kernel, "dilation": (1,) * rank}
        for key, default in (lists | dict.fromkeys(("pad_before", "pad_after"), (0,) * rank)).items():
            sizes = _sizes(key, getattr(self, key) or default, rank, least=1 if key in lists else 0)
            object.__setattr__(self, key, sizes)
        for key, choices in _CHOICES.items():
            if (value := getattr(self, key, choices[0])) not in choices:
                raise ArgumentError(f"{key} is {value!r}; it must be one of {', '.join(choices)}")
        if self.padding != "explicit" and any(self.pad_before + self.pad_after):
            raise ArgumentError(f"pad_before and pad_after need padding 'explicit', not {self.padding!r}")

    @property
    def extent(self) -> tuple[int, ...]:
        return tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def spatial_axes(self) -> slice:
        """Where the spatial sizes lie in a shape."""
        return slice(1, -1) if self.layout == "channels_last" else slice(2, None)

    def encode(self) -> bytes:
        fields = {key: value for key, value in vars(self).items() if value is not None}
        if self.padding != "explicit":
            del fields["pad_before"], fields["pad_after"]
        return flexmap.encode({"version": FORMAT_VERSION, **fields})

    @classmethod
    def decode(cls: type[_Own], data: bytes) -> _Own:
        fields = flexmap.decode(data)
        if (version := fields.pop("version", None)) != FORMAT_VERSION:
            raise ArgumentError(f"the format version is {version!r}; this release reads {FORMAT_VERSION}")
        if unknown := fields.keys() - {field.name for field in dataclasses.fields(cls)}:
            raise ArgumentError(f"the key {min(unknown)!r} is unknown")
        return cls(fields.pop("kernel", None), **fields)


@dataclass(frozen=True)
class MaxPoolOptions(WindowOptions):
    """TfliteOpsMaxPool."""

    ceil_mode: bool = False

    def pooled_size(self, sizes: Sequence[Size]) -> tuple[Size, ...]:
        """The output's spatial sizes, given the input's."""
        margins = zip(self.pad_before, self.pad_after, strict=True)
        return tuple(
            window_count(size, extent, stride, "same" if self.padding == "same" else margin, self.ceil_mode)
            for size, extent, stride, margin in zip(sizes, self.extent, self.stride, margins, strict=True)
        )


@dataclass(frozen=True)
class MaxUnpoolOptions(WindowOptions):
    """TfliteOpsMaxUnpool."""

    overlap: str = "last"
    output_size: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_size is not None:
            sizes = _sizes("output_size", self.output_size, len(self.kernel), least=0)
            object.__setattr__(self, "output_size", sizes)

    def unpooled_size(self, sizes: Sequence[Size]) -> tuple[Size | int, ...]:
        """The output's spatial sizes, given the input's, for a node with no third input."""
        counts: Sequence[Any] = sizes
        axes = zip(counts, self.extent, self.stride, self.pad_before, self.pad_after, strict=True)
        return self.output_size or tuple(
            n * s if self.padding == "same" else n * s + (e - s - before - after)
            for n, e, s, before, after in axes
        )


Options = PoolParams | TransposeConvParams | ArgmaxOptions | MaxPoolOptions | MaxUnpoolOptions
OPTIONS_OF: dict[str, type[Options]] = {
    MEDIAPIPE_POOL: PoolParams,
    TENSORFLOW_POOL: ArgmaxOptions,
    STANDARD_UNPOOL: PoolParams,
    TRANSPOSE_CONV_BIAS: TransposeConvParams,
    OWN_POOL: MaxPoolOptions,
    OWN_UNPOOL: MaxUnpoolOptions,
}


def decode_options(node: Node) -> Options | None:
    """The options of a node that is one of our ops, and None for any other node."""
    if node.custom_options is None or node.op not in OPTIONS_OF:
        return None
    try:
        return OPTIONS_OF[node.op].decode(node.custom_options)
    except ArgumentError as error:
        raise ArgumentError(f"{node.op}: {error}") from None


def _fields(data: bytes, count: int) -> tuple[int, ...]:
    if len(data) < 4 * count:
        raise ArgumentError(f"the options have {len(data)} bytes; at least {4 * count} are needed")
    return struct.unpack_from(f"<{count}i", data)


def _sizes(key: str, value: Any, count: int, least: int = 1) -> tuple[int, ...]:
    is_list = isinstance(value, tuple | list) and len(value) == count
    if not is_list or not all(hasattr(size, "__index__") and least <= size < 2**31 for size in value):
        raise ArgumentError(f"{key} is {value!r}; it must list {count} integers from {least} to 2^31 - 1")
    return tuple(map(int, value))


def _code(codes: dict[str, int], key: str, name: str) -> int:
    if name not in codes:
        raise ArgumentError(f"{key} is {name!r}; it must be one of {', '.join(codes)}")
    return codes[name]


def _name(codes: dict[str, int], key: str, code: Any) -> str:
    for name, known in codes.items():
        if code == known:
            return name
    listed = ", ".join(f"{known} ({name})" for name, known in codes.items())
    raise ArgumentError(f"{key} is {code!r}; it must be one of {listed}")
