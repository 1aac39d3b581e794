"""What a front end hands to the pass that opens a model's sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

from tflite_ops.convert.base.layers.layer import Layer
from tflite_ops.convert.base.layout import Shape

# The custom op that stands for a gap until its sizes are known. Its options are the gap's number, in digits.
PLACEHOLDER = "TfliteOpsGap"


@dataclass(frozen=True)
class Extent:
    """The size of a layer's output in one run and, for a pad or a crop, where in its input that starts."""

    shape: Shape
    start: Shape = ()


@dataclass(frozen=True)
class Gap:
    name: str
    layer: Layer
    seen: Sequence[Extent | None] = ()
    """One for each trial, or none at all if nothing was seen. None where the source skipped the layer."""


@dataclass(frozen=True)
class Opening:
    """Shapes are channels-last unless it says otherwise."""

    trials: Sequence[Sequence[Shape]]
    """The inputs' shapes in each trial, starting with the example. An axis is open if it varies."""

    traced: int
    """The trial at which the model was converted."""

    gaps: Sequence[Gap]

    pins: Sequence[str]
    """For each layer that holds at one height and width only, a sentence that says so."""

    tried: Sequence[Sequence[Shape]]
    """Other input shapes at which the source runs, in its own layout, most awkward first.

    It is empty for a source that fixes its sizes. What that would do at others can only be inferred.
    """

    outputs: Sequence[Sequence[Shape]] = ()
    """The outputs' shapes in each trial, if the source ran."""
