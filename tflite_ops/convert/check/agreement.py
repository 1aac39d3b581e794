"""Says how close a quantized model comes to its source."""

import numpy as np

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.check.cells import differences, peak


def describe_agreement(outputs: Arrays, expected: Arrays) -> str:
    """How close a quantized model comes, for each output."""
    parts = []
    for number, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if wanted.dtype.kind != "f":
            parts.append(f"output {number}: {np.mean(got == wanted):.2%} of cells are equal")
            continue
        error = differences(got, wanted).mean()
        text = f"output {number}: mean error {error:.3g} in values of up to {peak(wanted):.3g}"
        # The classes are on the shorter of the two axes where they can be.
        if wanted.ndim > 2 and wanted.shape[axis := 1 if wanted.shape[1] < wanted.shape[-1] else -1] > 1:
            text += f", {np.mean(got.argmax(axis) == wanted.argmax(axis)):.2%} of labels agree"
        parts.append(text)
    return "; ".join(parts)
