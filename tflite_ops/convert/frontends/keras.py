"""The front end for Keras 3 and tf-keras models, on TensorFlow's converter."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import Exported, Trace, random_inputs
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Graph, Signature, read_model, write_model
from tflite_ops.graph.options import OPTIONS_OF, OWN_POOL, TENSORFLOW_POOL
from tflite_ops.keras.dilation import native_dilation
from tflite_ops.keras.marker import is_call_of, resolve_marks
from tflite_ops.keras.saved import load_model, root_cause


def export(source: Any, example_inputs: Arrays | None, channels_last: bool) -> Exported:
    model = load_model(source) if isinstance(source, Path) else source
    if not hasattr(model, "layers"):
        raise ArgumentTypeError(f"source must be a Keras model, not a lone {type(model).__name__}")
    specs = _input_specs(model, example_inputs)
    inputs = _examples(specs, example_inputs)
    transposes = channels_last and _is_channels_first(model)

    def to_model_layout(arrays: Arrays) -> Arrays:
        return tuple(x.transpose(_last_order(x.ndim)).copy() for x in arrays) if transposes else arrays

    def forward(*tensors: Any) -> dict[str, Any]:
        if not transposes:
            return _call(model, tensors)
        outputs = _call(model, [tf.transpose(x, np.argsort(_last_order(len(x.shape)))) for x in tensors])
        return {name: tf.transpose(y, _last_order(len(y.shape))) for name, y in outputs.items()}

    names = list(specs)
    signature = [
        tf.TensorSpec(
            [s.shape[n] for n in _last_order(len(s.shape))] if transposes else s.shape, s.dtype, f"x{i}"
        )
        for i, s in enumerate(specs.values())
    ]
    try:
        # An eager call builds a model that has no weights yet, and gives the outputs' order.
        output_names = list(forward(*map(tf.constant, to_model_layout(inputs))))
        content, layers = _convert(lambda *tensors: list(forward(*tensors).values()), signature)
        run = _tracer(forward, signature, output_names)
    except Exception as error:
        # The model is the user's code, and may raise anything.
        raise ConversionError(f"TensorFlow cannot convert {model.name}: {root_cause(error)}") from error
    converted = read_model(content)
    for graph in converted.graphs:
        resolve_marks(graph)
        _refuse_unknown_ops(graph, layers)
    _arrange_ends(converted.main, names, output_names, to_model_layout(inputs))
    return Exported(
        write_model(converted), inputs, lambda arrays: run(to_model_layout(arrays)), to_model_layout
    )


def _input_specs(model: Any, examples: Arrays | None) -> dict[str, Any]:
    if declared := getattr(model, "inputs", None):
        return {x.name: tf.TensorSpec(x.shape, x.dtype) for x in declared}
    if examples is None:
        raise ArgumentError(f"{model.name} declares no inputs: give example_inputs")
    return {
        f"input_{n}": tf.TensorSpec(x.shape, tf.float32 if x.dtype == np.float64 else x.dtype)
        for n, x in enumerate(examples)
    }


def _examples(specs: dict[str, Any], given: Arrays | None) -> Arrays:
    if given is None:
        return random_inputs((spec.shape.as_list(), spec.dtype.as_numpy_dtype) for spec in specs.values())
    if len(given) != len(specs):
        raise ArgumentError(f"the model takes {len(specs)} inputs, but example_inputs has {len(given)}")
    for (name, spec), x in zip(specs.items(), given, strict=True):
        if not spec.shape.is_compatible_with(x.shape):
            raise ArgumentError(f"the input {name} has shape {spec.shape}, but its example has {x.shape}")
    return tuple(x.astype(spec.dtype.as_numpy_dtype) for spec, x in zip(specs.values(), given, strict=True))


def _is_channels_first(layer: Any) -> bool:
    inner = getattr(layer, "layers", ())
    return getattr(layer, "data_format", None) == "channels_first" or any(map(_is_channels_first, inner))


def _last_order(rank: int) -> list[int]:
    return [0, *range(2, rank), 1] if rank > 2 else list(range(rank))


def _call(model: Any, tensors: Sequence[Any]) -> dict[str, Any]:
    """Runs the model on flat inputs. Outputs keep the keys of a dictionary, in sorted order."""
    structure = getattr(model, "input", None) if getattr(model, "inputs", None) else None
    if structure is None:
        structure = [0] * len(tensors) if len(tensors) > 1 else 0
    result = model(tf.nest.pack_sequence_as(structure, list(tensors)), training=False)
    outputs = tf.nest.flatten(result)
    is_named = isinstance(result, dict) and len(result) == len(outputs)
    names = sorted(result) if is_named else [f"output_{n}" for n in range(len(outputs))]
    return dict(zip(names, outputs, strict=True))


def _convert(forward: Callable[..., list[Any]], signature: list[Any]) -> tuple[bytes, dict[str, str]]:
    """The .tflite file, and for each type of TensorFlow op the first layer that uses it."""

    def serve(*tensors: Any) -> dict[str, Any]:
        return {f"y{n}": y for n, y in enumerate(forward(*tensors))}

    with native_dilation():
        function = tf.function(serve).get_concrete_function(*signature)
    # The converter freezes only the variables that this object tracks.
    root = tf.Module()
    root.weights = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], root)
    converter.allow_custom_ops = True
    layers = {op.type: _layer_name(op.name) for op in reversed(function.graph.get_operations())}
    return bytes(converter.convert()), layers


def _refuse_unknown_ops(graph: Graph, layers: dict[str, str]) -> None:
    for node in graph.nodes:
        if node.is_custom and node.op not in OPTIONS_OF:
            layer = layers.get(node.op) or ", ".join(tensor.name for tensor in node.outputs)
            raise ConversionError(f"the layer {layer} uses TensorFlow's {node.op}, which has no TFLite op")


def _tracer(forward: Callable[..., Any], signature: list[Any], names: list[str]) -> Callable[[Arrays], Trace]:
    layers: list[str] = []

    def with_landmarks(*tensors: Any) -> tuple[list[Any], list[Any]]:
        outputs = forward(*tensors)
        operations = tf.compat.v1.get_default_graph().get_operations()
        pools = [op for op in operations if op.type == TENSORFLOW_POOL or is_call_of(op, OWN_POOL)]
        layers[:] = [_layer_name(op.name) for op in pools]
        return [outputs[name] for name in names], [op.inputs[0] for op in pools]

    function = tf.function(with_landmarks).get_concrete_function(*signature)

    def run(inputs: Arrays) -> Trace:
        outputs, pooled = function(*map(tf.constant, inputs))
        return Trace(tuple(map(np.array, outputs)), list(zip(layers, map(np.array, pooled), strict=True)))

    return run


def _layer_name(operation: str) -> str:
    """The path of an operation, without the model in front and the operation's own name."""
    return "/".join(operation.split("/")[1:-1]) or operation


def _arrange_ends(graph: Graph, inputs: list[str], outputs: list[str], examples: Arrays) -> None:
    """Gives the inputs and outputs the source's order and names."""
    [signature] = graph.signatures
    graph.inputs = [graph.inputs[signature.inputs[f"x{n}"]] for n in range(len(inputs))]
    graph.outputs = [graph.outputs[signature.outputs[f"y{n}"]] for n in range(len(outputs))]
    positions = ({name: n for n, name in enumerate(names)} for names in (inputs, outputs))
    graph.signatures = [Signature(signature.key, *positions)]
    for tensor, name in zip(graph.inputs + graph.outputs, inputs + outputs, strict=True):
        tensor.name = name
    # TensorFlow starts each open axis at 1, which is too small for most windows.
    for tensor, example in zip(graph.inputs, examples, strict=True):
        tensor.shape = (*tensor.shape[:1], *example.shape[1:])
