"""The front end for a SavedModel, a frozen graph and a concrete function."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import Exported
from tflite_ops.convert.frontends.tensorflow import saved
from tflite_ops.convert.frontends.tensorflow.frozen import Frozen, read_graph, with_ends
from tflite_ops.convert.frontends.tensorflow.function import Function, blaming, examples_for, export_function
from tflite_ops.convert.frontends.tensorflow.guard import refuse_side_effects
from tflite_ops.convert.frontends.tensorflow.training import for_inference
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.keras.saved import root_cause

# What inlining a function puts in front of its operations' names.
_CALL_SCOPES = re.compile(r"(Stateful)?PartitionedCall(_\d+)?/")


def export(
    source: Any,
    example_inputs: Arrays | None,
    channels_last: bool,
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    signature: str | None = None,
) -> Exported:
    frozen = with_ends(_freeze(source, signature), input_names, output_names)
    refuse_side_effects(frozen.name, frozen.definition)
    frozen = for_inference(frozen)
    specs = _input_specs(frozen, example_inputs)
    inputs = examples_for(specs, example_inputs)
    formats = {node.attr["data_format"].s for node in frozen.definition.node if "data_format" in node.attr}
    is_first = any(name.startswith(b"NC") for name in formats)
    function = Function(frozen.name, specs, frozen.call, lambda op: _CALL_SCOPES.sub("", op.name), is_first)
    return export_function(_with_true_batch(function, inputs), inputs, channels_last)


def _freeze(source: Any, signature: str | None) -> Frozen:
    if isinstance(source, Path) and (source.is_dir() or source.name == saved.FILE):
        return saved.load(source if source.is_dir() else source.parent, signature)
    if hasattr(source, "signatures"):
        return saved.freeze_signature("the SavedModel", source, signature)
    if signature is not None:
        raise ArgumentError("signature applies only to a SavedModel")
    if isinstance(source, Path):
        return read_graph(source)
    if isinstance(source, tf.compat.v1.GraphDef):
        return Frozen("the graph", source)
    return saved.freeze_function(source)


def _input_specs(frozen: Frozen, examples: Arrays | None) -> dict[str, Any]:
    """An input that declares no shape takes its example's."""
    graph = frozen.imported()
    specs = {}
    for number, (name, place) in enumerate(frozen.inputs.items()):
        x = graph.get_tensor_by_name(place)
        if x.dtype == tf.string:
            raise ArgumentError(f"the input {name} takes text: give input_names, to start at a picture")
        if x.shape.rank is None and number >= len(examples or ()):
            raise ArgumentError(f"the input {name} declares no shape: give example_inputs")
        shape = examples[number].shape if examples and x.shape.rank is None else x.shape
        specs[name] = tf.TensorSpec(shape, x.dtype)
    return specs


def _with_true_batch(function: Function, inputs: Arrays) -> Function:
    """Closes a batch that is declared open, but that constants in the graph hold at the example's."""
    with blaming(function.name):
        traced = tf.function(function.call, autograph=False).get_concrete_function([*function.specs.values()])
    is_open = [spec.shape.as_list()[:1] == [None] for spec in function.specs.values()]

    def failure(copies: int) -> str | None:
        arrays = (np.repeat(x, copies, 0) if grows else x for x, grows in zip(inputs, is_open, strict=True))
        try:
            traced(list(map(tf.constant, arrays)))
        except tf.errors.OpError as error:
            return root_cause(error)
        return None

    if error := failure(1):
        shapes = ", ".join(str(x.shape) for x in inputs)
        raise ConversionError(f"{function.name} does not run on inputs of shape {shapes}: {error}")
    if not any(is_open) or not failure(2):
        return function
    closed = {
        name: tf.TensorSpec([*x.shape[:1], *spec.shape[1:]], spec.dtype) if x.ndim else spec
        for (name, spec), x in zip(function.specs.items(), inputs, strict=True)
    }
    return replace(function, specs=closed)
