"""The steps of a conversion, in order."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from tflite_ops.convert import frontends
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.evaluate import Runner, evaluate
from tflite_ops.convert.base.pairs import pools
from tflite_ops.convert.check import FLOAT16_TOLERANCE, FLOAT32_TOLERANCE, Example, check, describe_agreement
from tflite_ops.convert.frontends import Exported, tflite
from tflite_ops.convert.passes import simplify
from tflite_ops.convert.passes.ends import fit_ends
from tflite_ops.convert.passes.own_ops import to_own_ops
from tflite_ops.convert.passes.phases import split_resizable
from tflite_ops.convert.passes.scatter import recognize_scatters
from tflite_ops.convert.passes.shapes import fix_batch, settle_shapes
from tflite_ops.convert.quantize import float16, int8
from tflite_ops.convert.targets import TARGETS
from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.graph import Graph, Model, Tensor, read_model, write_model

log = logging.getLogger("tflite_ops.convert")

QUANTIZATIONS = ("int8", "float16")
_NAME_LENGTH = 40

# Given the example inputs, it yields inputs like them.
Calibration = Callable[[Arrays], Iterable[Any]]


@dataclass(frozen=True)
class _Written:
    content: bytes
    model: Model
    # For each graph, the tensors that entered its pools before the target rewrote them.
    pooled: list[list[Tensor]]

    def check(self, examples: dict[int, Example], tolerance: float) -> None:
        for number, example in examples.items():
            graph = self.model.graphs[number]
            if number == 0:
                outputs = Runner(self.content)(example.inputs)
            else:
                outputs = tuple(
                    map(evaluate(self.model, graph, example.inputs, graph.outputs).__getitem__, graph.outputs)
                )
            check(self.model, graph, self.pooled[number], example, outputs, tolerance)


def run(
    source: object,
    example_inputs: Any,
    target: str,
    quantize: str | None,
    calibration: Calibration | None,
    channels_last: bool,
) -> bytes:
    _check_choices(target, quantize, calibration)
    given = None if example_inputs is None else _as_arrays("example_inputs", example_inputs)
    log.info("Reading the source")
    exported = frontends.export(source, given, channels_last)
    model = tflite.runnable(exported.model)
    if exported.ends:
        fit_ends(model.main, exported.ends)
    model.prune()
    examples = _examples(model, exported)

    log.info("Rewriting the graph")
    for number, graph in enumerate(model.graphs):
        to_own_ops(graph, exported.flat_overlap)
        if number in examples:
            _find_unpools_and_sizes(model, graph, examples[number].inputs, target)
        simplify(graph)
    general = write_model(model)
    written = _write(model, target)

    log.info("Comparing the result with the source")
    written.check(examples, FLOAT32_TOLERANCE)
    if quantize is None:
        return written.content

    log.info("Quantizing to %s", quantize)
    model = read_model(general)
    if calibration:
        examples[0] = _quantize_to_int8(model, exported, calibration(exported.inputs))
        written = _write(model, target)
    else:
        for graph in model.graphs:
            float16.quantize(graph)
        written = _write(model, target)
        written.check(examples, FLOAT16_TOLERANCE)
    _report_agreement(quantize, written, examples[0])
    return written.content


def _check_choices(target: str, quantize: str | None, calibration: Calibration | None) -> None:
    if target not in tuple(TARGETS):
        raise ArgumentError(f"target is {target!r}; it must be one of {', '.join(TARGETS)}")
    if quantize not in (None, *QUANTIZATIONS):
        raise ArgumentError(f"quantize is {quantize!r}; it must be one of {', '.join(QUANTIZATIONS)}")
    if quantize == "int8" and calibration is None:
        raise ArgumentError("int8 needs calibration data: some inputs like those that the model will get")
    if quantize != "int8" and calibration is not None:
        raise ArgumentError("calibration data is only used when quantizing to int8")
    if quantize == "int8":
        int8.load_quantizer()


def _as_arrays(name: str, inputs: Any) -> Arrays:
    """One array alone stands for a tuple of it. A torch tensor may carry a gradient or live on a GPU."""
    items = (inputs,) if hasattr(inputs, "shape") else inputs
    if not isinstance(items, tuple | list):
        raise ArgumentTypeError(f"{name} must be a tuple of arrays, not {type(inputs).__name__}")
    arrays = tuple(np.asarray(item.detach().cpu() if hasattr(item, "detach") else item) for item in items)
    for number, array in enumerate(arrays):
        if array.dtype.kind not in "biuf":
            raise ArgumentTypeError(f"{name}: input {number} holds {array.dtype}, not numbers")
        if not array.size:
            raise ArgumentError(f"{name}: input {number} is empty")
    return arrays


def _fitted(name: str, graph: Graph, arrays: Sequence[Any]) -> Arrays:
    if len(arrays) != len(graph.inputs):
        raise ArgumentError(
            f"{name}: {len(arrays)} arrays were given, and the model takes {len(graph.inputs)}"
        )
    for number, (tensor, array) in enumerate(zip(graph.inputs, arrays, strict=True)):
        sizes = zip(tensor.sizes, array.shape, strict=False)
        if array.ndim != len(tensor.shape) or any(wanted not in (None, size) for wanted, size in sizes):
            raise ArgumentError(
                f"{name}: input {number} has shape {array.shape}, and the model takes {tensor.sizes}"
            )
    return tuple(arrays)


def _examples(model: Model, exported: Exported) -> dict[int, Example]:
    """An example for each graph that a caller can enter, by its number."""
    inputs = _fitted("example_inputs", model.main, exported.to_model_layout(exported.inputs))
    examples = {0: Example(inputs, exported.run(exported.inputs))}
    for number, graph in enumerate(model.graphs):
        if number and graph.signatures:
            inputs = tflite.inputs_for(graph)
            examples[number] = Example(inputs, tflite.trace(model, graph, inputs))
    return examples


def _find_unpools_and_sizes(model: Model, graph: Graph, inputs: Arrays, target: str) -> None:
    recognize_scatters(model, graph, inputs)
    settle_shapes(model, graph, inputs)
    split_resizable(model, graph, inputs)
    # A GPU delegate cannot compute shapes, which an open batch can make a reshape do.
    if target == "mediapipe" and any(node.op == "SHAPE" for node in graph.nodes):
        fix_batch(model, graph, inputs)


def _write(model: Model, target: str) -> _Written:
    pooled = [[node.inputs[0] for node in pools(graph)] for graph in model.graphs]
    for graph in model.graphs:
        TARGETS[target](graph)
        # Converters join the names of all that they fused, which can outweigh a small model's weights.
        for tensor in set(graph.tensors()) - {*graph.inputs, *graph.outputs}:
            if len(tensor.name) > _NAME_LENGTH:
                tensor.name = tensor.name.partition(";")[0][-_NAME_LENGTH:] if tensor.data is None else ""
    return _Written(write_model(model), model, pooled)


def _quantize_to_int8(model: Model, exported: Exported, samples: Iterable[Any]) -> Example:
    """Returns the first sample. The example inputs are often noise, which says nothing about int8."""
    if not isinstance(samples, Iterable):
        raise ArgumentTypeError(f"calibration must be an iterable of tuples, not {type(samples).__name__}")
    arrays = (_as_arrays("calibration", sample) for sample in samples)
    if (first := next(arrays, None)) is None:
        raise ArgumentError("calibration holds no inputs")
    inputs = map(exported.to_model_layout, chain([first], arrays))
    int8.quantize(model, (_fitted("calibration", model.main, sample) for sample in inputs))
    first = tuple(array.astype(like.dtype) for array, like in zip(first, exported.inputs, strict=True))
    return Example(exported.to_model_layout(first), exported.run(first))


def _report_agreement(quantize: str, written: _Written, example: Example) -> None:
    agreement = describe_agreement(Runner(written.content)(example.inputs), example.source.outputs)
    log.warning("The %s model against its source: %s", quantize, agreement)
