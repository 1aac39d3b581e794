"""Converts a model to a .tflite file, and checks the result against its source."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike


def convert(
    source: object,
    example_inputs: Sequence[ArrayLike] | None = None,
    *,
    target: str = "plugin",
    quantize: str | None = None,
    calibration: Iterable[Sequence[ArrayLike]] | None = None,
    channels_last: bool = False,
) -> bytes:
    """Returns `source` as a .tflite file, or raises `ConversionError` if the two would disagree.

    Args:
        source: A Keras model, a `torch.nn.Module`, an ONNX model, .tflite bytes, or the path of a saved one.
        example_inputs: A tuple of arrays that the source takes. Seeded random ones by default.
        target: "plugin" runs with this library, "mediapipe" also on MediaPipe and the mobile GPU delegates,
            and "builtin" on every runtime.
        quantize: "int8" or "float16". Inputs and outputs keep their float type.
        calibration: For "int8", an iterable of tuples like `example_inputs`.
        channels_last: Makes a channels-first source take and return channels-last.
    """
    # The pipeline loads the file format's schema, which `import tflite_ops` must not.
    from tflite_ops.convert.pipeline import run

    samples = None if calibration is None else lambda _: calibration
    return run(source, example_inputs, target, quantize, samples, channels_last)
