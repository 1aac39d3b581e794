"""Checks the ends that were put on a model after its own check."""

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import Probe
from tflite_ops.convert.base.int8 import real_values, stored_values
from tflite_ops.convert.base.masks import LABELS, Mask
from tflite_ops.convert.check.candidate import Candidate
from tflite_ops.convert.check.cells import fault_in
from tflite_ops.convert.check.pictures import made_up_picture
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph
from tflite_ops.metadata import Normalization
from tflite_ops.metadata.normalization import WHITE
from tflite_ops.segmenter import to_input
from tflite_ops.segmenter.inputs import is_channels_first

# Scores that differ by less than this share are a tie, which a softmax may make or break.
_TIE = 1e-5


def check_camera_ends(
    final: Candidate,
    opened: Graph,
    inner: Graph,
    example: Arrays,
    normalization: Normalization,
    mask: Mask | None,
) -> None:
    """`opened` is the final graph with the nodes that compute the old ends, which are those of `inner`."""
    shape = example[0].shape
    levels = (made_up_picture(shape, np.random.default_rng(0)) * WHITE).astype(np.uint8)
    levels[1:] = levels[0]
    frame = np.moveaxis(levels[0], 0, -1) if is_channels_first(shape) else levels[0]
    real = to_input(frame if frame.shape[-1] > 1 else frame[..., 0], shape, normalization)
    takes_levels = final.graph.inputs[0] is not inner.inputs[0]
    if takes_levels:
        # The frame is RGB, and the model's own order is the caller's to give.
        channels = np.moveaxis(levels, 1, -1) if is_channels_first(shape) else levels
        channels[..., :3] = channels[..., :3][..., :: -1 if normalization.bgr else 1].copy()
        channels[..., 3:] = 0
    x = levels if takes_levels else stored_values(inner.inputs[0], real)

    [first, *_] = final.run((x,))
    before, scores, after = inner.inputs[0], inner.outputs[0], final.graph.outputs[0]
    probe = Probe(final.model, opened, opened.inputs, [before, *inner.outputs, after], final.load)
    values = probe({opened.inputs[0]: x})
    if takes_levels and (fault := fault_in(values[before], real, final.tolerance)):
        raise ConversionError(f"the uint8 input is not normalised as it should be: {fault.text}")
    if mask and not (
        first.ndim == 3 and _are_labels_of(values[after], real_values(scores, values[scores]), mask)
    ):
        raise ConversionError(
            f"the labels, of shape {first.shape}, are not those of the output {after.name!r}"
        )


def _are_labels_of(labels: Array, output: Array, mask: Mask) -> bool:
    if mask.meaning.kind == LABELS:
        return np.array_equal(labels.ravel(), mask.labels(output))
    scores = mask.scores(output)
    if labels.size != len(scores):
        return False
    chosen = np.take_along_axis(scores, labels.reshape(-1, 1), 1)[:, 0]
    return bool(np.allclose(chosen, scores.max(1), rtol=_TIE, atol=_TIE, equal_nan=True))
