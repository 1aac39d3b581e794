"""Freezes a SavedModel or a concrete function."""

from collections.abc import Collection
from pathlib import Path
from typing import Any
from unittest import mock

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2_as_graph

from tflite_ops.convert.frontends.tensorflow.frozen import Frozen
from tflite_ops.convert.frontends.tensorflow.function import named_outputs
from tflite_ops.convert.frontends.tensorflow.guard import refuse_side_effects_of_loading
from tflite_ops.convert.frontends.tensorflow.library import rename_functions
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError, Error
from tflite_ops.keras.saved import root_cause

FILE = "saved_model.pb"
_DEFAULT_SIGNATURE = "serving_default"
_SERVING_TAGS = ["serve"]
_KEEPS_WHOLE = ("_noinline", "_nospecialize")


def load(folder: Path, signature: str | None) -> Frozen:
    try:
        graphs = SavedModel.FromString((folder / FILE).read_bytes()).meta_graphs
        meta = next((graph for graph in graphs if graph.meta_info_def.tags == _SERVING_TAGS), graphs[0])
    except (OSError, DecodeError, IndexError) as error:
        raise ArgumentError(f"{folder} is not a whole SavedModel: {error}") from error
    refuse_side_effects_of_loading(str(folder), meta)
    try:
        if not meta.HasField("object_graph_def"):
            return _load_tensorflow_1(folder, meta, signature)
        loaded = tf.saved_model.load(str(folder), list(meta.meta_info_def.tags))
        return freeze_signature(str(folder), loaded, signature)
    except Error:
        raise
    except Exception as error:
        # A damaged file can fail anywhere in TensorFlow's loader.
        raise ConversionError(f"TensorFlow cannot load {folder}: {root_cause(error)}") from error


def _load_tensorflow_1(folder: Path, meta: Any, signature: str | None) -> Frozen:
    """Only a session restores the variables of TensorFlow 1."""
    keys = [key for key in meta.signature_def if not key.startswith("__")]
    ends = meta.signature_def[_choose(str(folder), keys, signature)]
    inputs, outputs = ({key: side[key].name for key in sorted(side)} for side in (ends.inputs, ends.outputs))
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.compat.v1.saved_model.load(session, list(meta.meta_info_def.tags), str(folder))
        kept = [tensor.partition(":")[0] for tensor in (*inputs.values(), *outputs.values())]
        definition = tf.compat.v1.graph_util.convert_variables_to_constants(session, meta.graph_def, kept)
    return Frozen(str(folder), definition, inputs, outputs)


def freeze_signature(name: str, loaded: Any, signature: str | None) -> Frozen:
    return _freeze(name, loaded.signatures[_choose(name, loaded.signatures, signature)])


def _choose(name: str, keys: Collection[str], wanted: str | None) -> str:
    if not keys:
        raise ArgumentError(f"{name} has no signature: save it with one, or convert a concrete function")
    if wanted is None:
        wanted = next(iter(keys)) if len(keys) == 1 else _DEFAULT_SIGNATURE
    if wanted not in keys:
        raise ArgumentError(f"{name} has no signature {wanted!r}: set signature to one of {sorted(keys)}")
    return wanted


def freeze_function(function: Any) -> Frozen:
    """A concrete function, or a `tf.function` that has an input signature."""
    if getattr(function, "input_signature", None):
        function = function.get_concrete_function()
    if not isinstance(function, tf.types.experimental.ConcreteFunction):
        raise ArgumentTypeError(
            f"source is a TensorFlow {type(function).__name__}: pass a concrete function, which "
            "tf.function(...).get_concrete_function(...) gives"
        )
    return _freeze("the function", function)


def _freeze(name: str, function: Any) -> Frozen:
    definition = function.graph.as_graph_def(add_shapes=True)
    rename_functions(definition)
    # Freezing inlines every call. A tagged function, such as one of our layers, must stay whole.
    for called in definition.library.function:
        for key in _KEEPS_WHOLE if "_implements" in called.attr else ():
            called.attr[key].b = True
    try:
        with mock.patch.object(function.graph, "as_graph_def", return_value=definition):
            frozen, flat = convert_variables_to_constants_v2_as_graph(function, lower_control_flow=False)
    except (tf.errors.OpError, TypeError, ValueError) as error:
        cause = root_cause(error)
        if "Assign" in cause:
            cause = f"it changes a variable as it runs, so trace it with training=False ({cause})"
        raise ConversionError(f"TensorFlow cannot freeze {name}: {cause}") from error
    for called in flat.library.function:
        for key in _KEEPS_WHOLE:
            called.attr.pop(key, None)
    given = {node.name: node.attr["_user_specified_name"].s.decode() for node in definition.node}
    inputs = {given[x.op.name] or x.op.name: x.name for x in frozen.inputs}
    names = [key for key, y in named_outputs(function.structured_outputs).items() if y is not None]
    return Frozen(name, flat, inputs, {key: y.name for key, y in zip(names, frozen.outputs, strict=True)})
