"""What the caller asks of a conversion."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from tflite_ops.convert.base import Arrays
from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.metadata import Normalization

TARGETS = ("plugin", "mediapipe", "builtin")
QUANTIZATIONS = ("int8", "float16")
INPUT_TYPES = ("uint8", "int8")
OUTPUT_TYPES = ("labels", "int8")
MIN_AGREEMENT = 0.9

# Given the example inputs and what pictures need, it yields inputs like the examples.
Samples = Callable[[Arrays, Normalization], Iterable[Any]]


@dataclass(frozen=True)
class Options:
    """The arguments of `convert`, which describes them. Those that contradict each other are refused here."""

    example_inputs: Any = None
    target: str = "plugin"
    quantize: str | None = None
    calibration: Samples | None = None
    check_on: Samples | None = None
    channels_last: bool = False
    resizable: bool = False
    normalization: Normalization = field(default_factory=Normalization)
    labels: Sequence[str] | None = None
    input_type: str | None = None
    output_type: str | None = None
    min_agreement: float = MIN_AGREEMENT
    keep_float: Sequence[str] = ()
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    signature: str | None = None
    calibrates_on_pictures: bool = False
    """Whether it is we who normalise the calibration inputs, and may do so wrongly."""

    def __post_init__(self) -> None:
        _require_one_of("target", self.target, TARGETS)
        _require_one_of("quantize", self.quantize, (None, *QUANTIZATIONS))
        _require_one_of("input_type", self.input_type, (None, *INPUT_TYPES))
        _require_one_of("output_type", self.output_type, (None, *OUTPUT_TYPES))
        if not isinstance(self.min_agreement, Real) or not 0 <= self.min_agreement <= 1:
            raise ArgumentError(f"min_agreement is {self.min_agreement!r}; it must be from 0 to 1")
        if not all(isinstance(name, str) for name in self.keep_float):
            raise ArgumentTypeError(f"keep_float must hold the names of layers, not {self.keep_float!r}")
        if self.quantize != "int8" and (self.keep_float or "int8" in (self.input_type, self.output_type)):
            raise ArgumentError("keep_float and int8 ends are only used when quantizing to int8")
        if self.quantize == "int8" and self.calibration is None:
            raise ArgumentError("int8 needs calibration data: some inputs like those that the model will get")
        if self.quantize != "int8" and self.calibration is not None:
            raise ArgumentError("calibration data is only used when quantizing to int8")

    @property
    def tensorflow_choices(self) -> dict[str, Any]:
        """Which part of a TensorFlow source to convert, as far as the caller has said."""
        choices = {
            "input_names": self.input_names,
            "output_names": self.output_names,
            "signature": self.signature,
        }
        return {name: choice for name, choice in choices.items() if choice is not None}


def _require_one_of(name: str, value: object, choices: Sequence[str | None]) -> None:
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; it must be one of {', '.join(filter(None, choices))}")
