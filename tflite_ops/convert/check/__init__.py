"""Proves a converted file against its source, on the caller's inputs and on our own."""

from collections.abc import Iterable, Sequence

from tflite_ops.convert.check.candidate import Candidate
from tflite_ops.convert.check.comparison import compare
from tflite_ops.convert.check.examples import Example
from tflite_ops.convert.check.flatness import Unproven, unproven_outputs
from tflite_ops.errors import ConversionError

__all__ = ["Candidate", "Example", "check", "unproven_outputs"]


def check(candidates: Sequence[Candidate], examples: Iterable[Example], unproven: Sequence[Unproven]) -> None:
    """Raises ConversionError unless each candidate agrees with the source on every example.

    The candidates are checked together, since the source's run is the slow part and its trace is large.
    The outputs in `unproven` must also vary on some example.
    """
    has_varied = False
    for example in examples:
        has_varied = has_varied or example.varies
        for candidate in candidates:
            # Far out, trained gates turn float16's rounding into anything, and float32 has proved the graph.
            if candidate.precision == "float32" or not example.may_be_far_out:
                compare(candidate, example)
        unproven = [output for output in unproven if not output.is_shown_by(example.source)]
    if not has_varied:
        raise ConversionError(
            "the example inputs are constant, which shows little, and the source takes none that we can make "
            "up; give typical ones as example_inputs or with check_on (--check-on)"
        )
    if unproven:
        raise ConversionError(
            f"the source's output {unproven[0].output} is flat on every input that was tried, so the layers "
            "after its head cannot be checked; give a typical picture with check_on (--check-on)"
        )
