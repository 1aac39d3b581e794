"""Converts a model to a .tflite file, and checks the result against its source."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from tflite_ops.convert.options import MIN_AGREEMENT, Options
from tflite_ops.metadata import Normalization


def convert(
    source: object,
    example_inputs: Sequence[ArrayLike] | None = None,
    *,
    target: str = "plugin",
    quantize: str | None = None,
    calibration: Iterable[Sequence[ArrayLike]] | None = None,
    check_on: Iterable[Sequence[ArrayLike]] | None = None,
    channels_last: bool = False,
    resizable: bool = False,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    bgr: bool = False,
    labels: Sequence[str] | None = None,
    input_type: str | None = None,
    output_type: str | None = None,
    min_agreement: float = MIN_AGREEMENT,
    keep_float: Iterable[str] = (),
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    signature: str | None = None,
) -> bytes:
    """Returns `source` as a .tflite file, or raises `ConversionError` if the two would disagree.

    Args:
        source: A PyTorch, Keras, TensorFlow or ONNX model, .tflite bytes, or the path of a saved one.
        example_inputs: A tuple of arrays that the source takes. Seeded random ones by default.
        target: "plugin" runs with this library, "mediapipe" also on MediaPipe and the mobile GPU delegates,
            and "builtin" on every runtime.
        quantize: "int8" or "float16".
        calibration: For "int8", an iterable of tuples like `example_inputs`, such as a DataLoader.
        check_on: Further inputs, given as `calibration` is, on which the result must agree with the source.
        channels_last: Makes a channels-first source take and return channels-last.
        resizable: Leaves the height and width open.
        mean, std: The source takes (level / 255 - mean) / std. Each is one number, or three for red, green
            and blue. They go into the file's metadata.
        bgr: The source takes blue first.
        labels: The names of the classes, for the metadata.
        input_type: "uint8" takes raw levels, with `mean` and `std` in the graph; "int8" quantized values.
        output_type: "labels" makes the first output its int32 [N, H, W] argmax; "int8" quantized values.
        min_agreement: From 0 to 1. A quantized model that agrees less with the float one is refused.
        keep_float: The names of layers that int8 leaves in float.
        input_names: The tensors of a frozen TensorFlow graph to feed. Its placeholders by default.
        output_names: The tensors of a frozen graph, or the outputs of a signature, to return.
        signature: The signature of a SavedModel to convert.
    """
    # The pipeline loads the file format's schema, which `import tflite_ops` must not.
    from tflite_ops.convert.pipeline import run

    options = Options(
        example_inputs=example_inputs,
        target=target,
        quantize=quantize,
        calibration=None if calibration is None else lambda *_: calibration,
        check_on=None if check_on is None else lambda *_: check_on,
        channels_last=channels_last,
        resizable=resizable,
        normalization=Normalization.checked(mean, std, bgr),
        labels=labels,
        input_type=input_type,
        output_type=output_type,
        min_agreement=min_agreement,
        keep_float=(keep_float,) if isinstance(keep_float, str) else tuple(keep_float),
        input_names=input_names,
        output_names=output_names,
        signature=signature,
    )
    return run(source, options)
