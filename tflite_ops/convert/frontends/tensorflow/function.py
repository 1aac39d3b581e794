"""Takes a function of tensors through TensorFlow's converter. Every TensorFlow source ends up as one."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.heads import Head, find_heads
from tflite_ops.convert.base.layout import first_order, last_order
from tflite_ops.convert.frontends import Exported, Trace, random_inputs
from tflite_ops.convert.frontends.flex import remove_flex
from tflite_ops.convert.frontends.tensorflow.mending import mend
from tflite_ops.convert.frontends.tensorflow.names import LayerOf, downstream_of, name_tensors
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import Graph, Signature, read_model, write_model
from tflite_ops.graph.options import OPTIONS_OF, OWN_POOL, TENSORFLOW_POOL
from tflite_ops.keras.marker import is_call_of, resolve_marks
from tflite_ops.keras.saved import root_cause

# The gradient of a plain pool finds the maxima again, in its first input.
_FINDS_MAXIMA = (TENSORFLOW_POOL, "MaxPoolGrad", "MaxPoolGradV2")


@dataclass(frozen=True)
class Function:
    name: str
    specs: dict[str, Any]
    """A `tf.TensorSpec` for each input, by name."""
    call: Callable[[Sequence[Any]], dict[str, Any]]
    """Gives the outputs by name. It is only called while TensorFlow traces it."""
    layer_of: LayerOf
    is_channels_first: bool


def export_function(function: Function, inputs: Arrays, channels_last: bool) -> Exported:
    transposes = channels_last and function.is_channels_first
    picture_rank = max(x.ndim for x in inputs)

    def order(rank: int) -> Sequence[int]:
        """A tensor with fewer axes than the picture, such as a mask, has no channels to move."""
        return last_order(rank) if transposes and rank >= picture_rank else range(rank)

    def to_model_layout(arrays: Arrays) -> Arrays:
        return tuple(np.asarray(x.transpose(order(x.ndim)), order="C") for x in arrays)

    def forward(*tensors: Any) -> dict[str, Any]:
        if not transposes:
            return function.call(tensors)
        moved = [tf.transpose(x, first_order(picture_rank)) if x.ndim == picture_rank else x for x in tensors]
        return {name: tf.transpose(y, list(order(y.ndim))) for name, y in function.call(moved).items()}

    signature = [
        tf.TensorSpec([spec.shape[axis] for axis in order(len(spec.shape))], spec.dtype, f"x{number}")
        for number, spec in enumerate(function.specs.values())
    ]
    with blaming(function.name):
        run, output_names = _tracer(forward, signature, function.layer_of)
        content, traced = _convert(forward, signature)
    model = read_model(content)
    _order_ends(model.main, list(function.specs), output_names, to_model_layout(inputs))
    for graph in model.graphs:
        resolve_marks(graph)
    name_tensors(model.main, traced, function.layer_of)
    for graph in model.graphs:
        remove_flex(graph)
        _refuse_unknown_ops(graph)
    for tensor, name in zip(
        model.main.inputs + model.main.outputs, [*function.specs, *output_names], strict=True
    ):
        tensor.name = name
    return Exported(write_model(model), inputs, lambda arrays: run(to_model_layout(arrays)), to_model_layout)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The model is the user's code, and may raise anything.
        raise ConversionError(f"TensorFlow cannot convert {name}: {root_cause(error)}") from error


def examples_for(specs: dict[str, Any], given: Arrays | None) -> Arrays:
    if given is None:
        return random_inputs((spec.shape.as_list(), spec.dtype.as_numpy_dtype) for spec in specs.values())
    if len(given) != len(specs):
        raise ArgumentError(f"the model takes {len(specs)} inputs, but example_inputs has {len(given)}")
    for (name, spec), x in zip(specs.items(), given, strict=True):
        if not spec.shape.is_compatible_with(x.shape):
            raise ArgumentError(f"the input {name} has shape {spec.shape}, but its example has {x.shape}")
    return tuple(x.astype(spec.dtype.as_numpy_dtype) for spec, x in zip(specs.values(), given, strict=True))


def named_outputs(result: Any) -> dict[str, Any]:
    """Outputs keep the keys of a dictionary, in sorted order."""
    outputs = tf.nest.flatten(result)
    is_named = isinstance(result, dict) and len(result) == len(outputs)
    names = sorted(result) if is_named else [f"output_{n}" for n in range(len(outputs))]
    return dict(zip(names, outputs, strict=True))


def _trace(forward: Callable[..., Any], finish: Callable[..., Any], signature: list[Any]) -> Any:
    """The concrete function of `finish(outputs, inputs)`. AutoGraph rewrites only the model's code."""
    plain = tf.autograph.experimental.do_not_convert(finish)
    return tf.function(lambda *tensors: plain(forward(*tensors), tensors)).get_concrete_function(*signature)


def _convert(forward: Callable[..., dict[str, Any]], signature: list[Any]) -> tuple[bytes, Any]:
    """The .tflite file, and the concrete function that it was made from."""
    function = _trace(forward, lambda outputs, _: mend(outputs.values()), signature)
    # The converter freezes only the variables that this object tracks.
    root = tf.Module()
    root.weights = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], root)
    converter.allow_custom_ops = True
    return bytes(converter.convert()), function


def _refuse_unknown_ops(graph: Graph) -> None:
    for node in graph.nodes:
        if node.is_custom and node.op not in OPTIONS_OF:
            layer = node.outputs[0].name if node.outputs else "?"
            raise ConversionError(f"the layer {layer} uses TensorFlow's {node.op}, which has no TFLite op")


def _tracer(
    forward: Callable[..., dict[str, Any]], signature: list[Any], layer_of: LayerOf
) -> tuple[Callable[[Arrays], Trace], list[str]]:
    """A function that runs the source, and the names of its outputs."""
    names: list[str] = []
    pool_layers: list[str] = []
    head_labels: list[tuple[str, str]] = []

    def with_inner_tensors(outputs: dict[str, Any], tensors: Sequence[Any]) -> tuple[list[Any], ...]:
        fed = downstream_of(tensors)
        pools = [op for op in fed if op.type in _FINDS_MAXIMA or is_call_of(op, OWN_POOL)]
        last = [y.op for y in outputs.values()]
        heads = find_heads(last, lambda op: op.type, lambda op: [x.op for x in op.inputs if x.op in fed])
        scores = [(op, x) for op in heads for x in op.inputs if x.op in fed]
        names[:] = outputs
        pool_layers[:] = map(layer_of, pools)
        head_labels[:] = [(layer_of(op), op.type) for op, _ in scores]
        return list(outputs.values()), [op.inputs[0] for op in pools], [x for _, x in scores]

    function = _trace(forward, with_inner_tensors, signature)

    def run(inputs: Arrays) -> Trace:
        given = [tf.constant(x, spec.dtype) for x, spec in zip(inputs, signature, strict=True)]
        outputs, pooled, scores = (tuple(map(np.array, part)) for part in function(*given))
        heads = [Head(*label, x) for label, x in zip(head_labels, scores, strict=True)]
        return Trace(outputs, list(zip(pool_layers, pooled, strict=True)), heads)

    return run, names


def _order_ends(graph: Graph, inputs: list[str], outputs: list[str], examples: Arrays) -> None:
    """Gives the inputs and outputs the source's order, and its names in the signature."""
    # If it cannot save the function, the converter writes no signature and keeps the order.
    for signature in graph.signatures:
        graph.inputs = [graph.inputs[signature.inputs[f"x{n}"]] for n in range(len(inputs))]
        graph.outputs = [graph.outputs[signature.outputs[f"output_{n}"]] for n in range(len(outputs))]
    positions = ({name: n for n, name in enumerate(names)} for names in (inputs, outputs))
    graph.signatures = [Signature(tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY, *positions)]
    # TensorFlow starts each open axis at 1, which is too small for most windows.
    for tensor, example in zip(graph.inputs, examples, strict=True):
        tensor.shape = (*tensor.shape[:1], *example.shape[1:])
