"""What the caller asks of a conversion."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tflite_ops.convert.base import Arrays
from tflite_ops.errors import ArgumentError

TARGETS = ("plugin", "mediapipe", "builtin")
QUANTIZATIONS = ("int8", "float16")

# Given the example inputs, it yields inputs like them.
Samples = Callable[[Arrays], Iterable[Any]]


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
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    signature: str | None = None

    def __post_init__(self) -> None:
        _require_one_of("target", self.target, TARGETS)
        if self.quantize is not None:
            _require_one_of("quantize", self.quantize, QUANTIZATIONS)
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


def _require_one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
