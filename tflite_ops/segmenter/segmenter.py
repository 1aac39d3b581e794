"""The segmenter: a model with the two ends of a frame around it."""

import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Model, Tensor, associated_files
from tflite_ops.graph.outline import read_outline
from tflite_ops.metadata import Normalization, OutputNotes, read_metadata
from tflite_ops.segmenter import arguments, ends
from tflite_ops.segmenter.frames import levels_of
from tflite_ops.segmenter.inputs import InputPlan, Size
from tflite_ops.segmenter.layout import LAYOUTS, find_layout
from tflite_ops.segmenter.meaning import ASK_FOR_MEANING, LOGITS, MEANINGS, find_meaning
from tflite_ops.segmenter.network import Network
from tflite_ops.segmenter.tensors import InputEnd, OutputEnd

_ORDERS = ("rgb", "bgr")
# A resizable model first runs at this size, to show the shape of its output.
_TRIAL_SIZE = (128, 192)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Arrays of [H, W] at the frame's size. They are the caller's to keep."""

    labels: NDArray[Any]
    """Class numbers: uint8, or uint16 past 256 classes."""

    alpha: NDArray[np.uint8] | None = None
    """A matte, or 255 times the probability of not being class 0."""


class Segmenter:
    """Gives a mask for each frame. Calls from several threads take turns.

    Args:
        model: The path of a .tflite file, or its bytes.
        mean, std: The model gets (level / 255 - mean) / std. Each is one number, or three for red, green and
            blue. The defaults are the file's metadata, or else 0 and 1.
        size: (height, width) to resize the model's input to. Frames are stretched to it.
        threshold: For an output with one score for each pixel: a higher score is class 1.
        output: Which of the model's outputs to read.
        video: Feeds the previous frame's mask to the input's fourth channel.
        num_threads: For the model and for both ends.
        runtime, fuse: As for `Interpreter`.
        bgr: The model takes blue first, whatever the frame's order.
        meaning: "logits", "probabilities" or "labels", where the model does not show which it gives.
        layout: "channels_last" or "channels_first", where the model does not show its output's.
        max_pixels: A resizable model gets a larger frame scaled down to this. The default is 2048 * 2048.

    Attributes:
        classes: How many there are. Every label is below this.
        class_names: From the file's metadata, or None.
        meaning: What the output holds, or None if only a threshold settles it.
        normalization: What the frames get: `mean`, `std` and `bgr`.
        takes_guide: Whether the input has a fourth channel.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        size: Size | int | None = None,
        threshold: float | None = None,
        output: int = 0,
        video: bool = False,
        num_threads: int = 1,
        runtime: str | None = None,
        fuse: bool = True,
        bgr: bool = False,
        meaning: str | None = None,
        layout: str | None = None,
        max_pixels: float | None = None,
    ) -> None:
        normalization = Normalization.checked(mean, std, bgr)
        threshold = arguments.threshold(threshold)
        threads = arguments.count("num_threads", num_threads)
        output = arguments.count("output", output, least=0)
        arguments.choice("meaning", meaning, (None, *MEANINGS))
        arguments.choice("layout", layout, (None, *LAYOUTS))
        content = arguments.model_content(model)

        outline = _outline(content)
        graph = outline.main
        metadata = read_metadata(outline)
        notes = metadata.output(output)
        self._plan = InputPlan(graph, arguments.size(size), arguments.max_pixels(max_pixels))
        self.takes_guide = self._plan.channels == 4
        if video:
            self._need_fourth_channel("video")
        tensor = _chosen_output(graph, output, notes)

        self._lock = threading.Lock()
        self._scaler = ends.Scaler(threads)
        self._network = Network(content, output, threads, runtime, fuse)
        self._input = InputEnd(self._network, self._plan, normalization, metadata.normalization)
        self.normalization = self._input.normalization
        channels = self._open_output(graph, tensor, layout, is_resized=size is not None)

        self._meaning = find_meaning(graph, tensor, channels, notes, meaning, threshold, self._real_output)
        self._output.rescale(*self._meaning.span)
        self.meaning = self._meaning.kind
        self.classes = self._meaning.classes
        self.class_names = _class_names(notes, self.classes)
        self._reading = ends.Reading((self.meaning or LOGITS).encode(), self._meaning.threshold, self.classes)
        self._label_type = np.uint8 if self.classes <= ends.BYTE_CLASSES else np.uint16
        if video:
            self._need_alpha("video")
        # A scaler of its own, since the fed mask has other sizes than the result.
        self._feedback = ends.Scaler() if video else None
        self._previous: NDArray[np.uint8] | None = None

    def __call__(
        self, frame: Any, *, order: str = "rgb", alpha: bool = False, guide: Any = None
    ) -> Segmentation:
        """Segments a uint8 array of [H, W], [H, W, 3] or [H, W, 4] with any strides, or a Pillow image.

        Args:
            order: The frame's own, "rgb" or "bgr". A fourth channel is not read.
            alpha: Also gives a soft mask.
            guide: Grey levels of any size, such as a trimap, for the input's fourth channel.
        """
        arguments.choice("order", order, _ORDERS)
        levels = levels_of("frame", frame)
        self.check_options(alpha=alpha, guide=guide)
        if guide is not None:
            guide = levels_of("guide", guide)
        shape = levels.shape[:2]
        with self._lock:
            picture, size = self._run(levels, order == "bgr", self._previous if guide is None else guide)
            tensor = self._output.locate(picture, size)
            result = Segmentation(
                np.empty(shape, self._label_type), np.empty(shape, np.uint8) if alpha else None
            )
            self._scaler.read_output(tensor, self._reading, result.labels, result.alpha)
            if self._feedback:
                if self._previous is None or self._previous.shape[:2] != picture:
                    self._previous = np.empty((*picture, 1), np.uint8)
                self._feedback.read_output(tensor, self._reading, None, self._previous[..., 0])
        return result

    def reset(self) -> None:
        """Forgets the previous frame."""
        with self._lock:
            self._previous = None

    def check_options(self, *, alpha: bool = False, guide: Any = None) -> None:
        """Raises the error that a call with these would, before there is a frame."""
        if alpha:
            self._need_alpha("alpha")
        if guide is not None:
            self._need_fourth_channel("guide")

    def scaled_down_to(self, height: int, width: int) -> Size | None:
        """The size at which the model sees such a frame, if `max_pixels` makes that smaller than its own."""
        return self._plan.fit((height, width))[0] if self._plan.shrinks((height, width)) else None

    def _open_output(self, graph: Graph, tensor: Tensor, layout: str | None, is_resized: bool) -> int:
        """Finds the output's layout, and returns its number of channels."""
        _, size = self._plan.fit(_TRIAL_SIZE)
        self._network.resize(self._plan.shape(size))
        # Where a graph computes its sizes, only a run shows them.
        if is_resized or self._plan.is_open or any(node.op == "SHAPE" for node in graph.nodes):
            self._run(np.zeros((1, 1, 1), np.uint8), size=_TRIAL_SIZE)
        found = find_layout(graph, tensor, self._network.output().shape, self._plan, size, layout)
        self._output = OutputEnd(self._network, tensor, found, batch=self._plan.tensor.shape[0])
        return self._output.grid(size).channels

    def _run(
        self,
        levels: NDArray[Any],
        is_bgr: bool = False,
        guide: NDArray[Any] | None = None,
        size: Size | None = None,
    ) -> tuple[Size, Size]:
        """Runs the model as for a frame of `size`. Returns the sizes of the picture and the input."""
        picture, padded = self._plan.fit(size or (levels.shape[0], levels.shape[1]))
        fourth = None if guide is None else ends.Frame.of(guide)
        self._input.write(self._scaler, ends.Frame.of(levels, is_bgr), fourth, picture, padded)
        self._network.run()
        return picture, padded

    def _real_output(self, frame: NDArray[np.uint8]) -> NDArray[Any]:
        self._run(levels_of("frame", frame), size=_TRIAL_SIZE)
        return self._output.real_values()

    def _need_fourth_channel(self, option: str) -> None:
        if not self.takes_guide:
            raise ArgumentError(f"{option} has no effect, since the model's input has no fourth channel")

    def _need_alpha(self, option: str) -> None:
        if self.meaning is None:
            raise ArgumentError(f"{option} needs to know whether the output holds logits: {ASK_FOR_MEANING}")


def _outline(content: bytes) -> Model:
    model = read_outline(content)
    model.associated_files = associated_files(content)
    return model


def _chosen_output(graph: Graph, number: int, notes: OutputNotes) -> Tensor:
    if number >= len(graph.outputs):
        raise ArgumentError(f"there is no output {number}: the model has {len(graph.outputs)}")
    tensor = graph.outputs[number]
    producer = graph.producer(tensor)
    if notes.holds_boxes or (producer and producer.op == "TFLite_Detection_PostProcess"):
        raise ArgumentError(f"the output {tensor.name!r} is a detector's, and no mask")
    if tensor.dtype.kind not in "biuf":
        raise ArgumentError(f"the output {tensor.name!r} holds no real numbers, and is no mask")
    return tensor


def _class_names(notes: OutputNotes, classes: int) -> list[str] | None:
    # A model with a lone score may name only what that finds.
    if notes.labels and len(notes.labels) == 1 and classes == 2:
        return ["background", *notes.labels]
    return notes.labels
