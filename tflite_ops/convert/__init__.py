"""Converts a model to a .tflite file, and checks the result against its source."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from tflite_ops.convert.options import Options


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
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    signature: str | None = None,
) -> bytes:
    """Returns `source` as a .tflite file, or raises `ConversionError` if the two would disagree.

    Args:
        source: A Keras model, a `torch.nn.Module`, an ONNX model, .tflite bytes, or the path of a saved one.
        example_inputs: A tuple of arrays that the source takes. Seeded random ones by default.
        target: "plugin" runs with this library, "mediapipe" also on MediaPipe and the mobile GPU delegates,
            and "builtin" on every runtime.
        quantize: "int8" or "float16". Inputs and outputs keep their float type.
        calibration: For "int8", an iterable of tuples like `example_inputs`, such as a DataLoader.
        check_on: Further inputs, given as `calibration` is, on which the result must agree with the source.
        channels_last: Makes a channels-first source take and return channels-last.
        resizable: Leaves the height and width open.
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
        calibration=None if calibration is None else lambda _: calibration,
        check_on=None if check_on is None else lambda _: check_on,
        channels_last=channels_last,
        resizable=resizable,
        input_names=input_names,
        output_names=output_names,
        signature=signature,
    )
    return run(source, options)
