"""A graph with no variables, and the tensors that are its ends."""

import copy
import difflib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.python.eager import context

from tflite_ops.convert.frontends.tensorflow.library import rename_functions
from tflite_ops.convert.frontends.tensorflow.names import downstream_of
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.keras.saved import root_cause

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_NAMES_LISTED = 8


@dataclass(frozen=True)
class Frozen:
    """`inputs` and `outputs` map the names that the converted model will have to tensors such as "conv:0"."""

    name: str
    definition: Any = field(repr=False)
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)

    def imported(self) -> Any:
        """A `tf.Graph`, to look at. Importing runs nothing."""
        with tf.Graph().as_default() as graph:
            try:
                tf.import_graph_def(self.definition, name="")
            except (tf.errors.OpError, TypeError, ValueError) as error:
                raise ConversionError(f"TensorFlow cannot read {self.name}: {root_cause(error)}") from error
        return graph

    def call(self, tensors: Sequence[Any]) -> dict[str, Any]:
        fed = dict(zip(self.inputs.values(), tensors, strict=True))
        definition = copy.deepcopy(self.definition)
        rename_functions(definition)
        for function in definition.library.function:
            context.context().add_function_def(function)
        results = tf.import_graph_def(definition, fed, list(self.outputs.values()), name="")
        return dict(zip(self.outputs, results, strict=True))

    def rewired(self, changes: Mapping[str, str], added: Sequence[Any] = ()) -> "Frozen":
        """The readers of each key take its value. What no output then needs is dropped."""

        def final(tensor: str) -> str:
            while tensor in changes:
                tensor = changes[tensor]
            return tensor

        whole = copy.deepcopy(self.definition)
        whole.node.extend(added)
        for node in whole.node:
            node.input[:] = [name if name.startswith("^") else final(_tensor(name)) for name in node.input]
            # Where a node ran, and beside which others, no longer holds.
            node.device = ""
            node.attr.pop("_class", None)
        inputs, outputs = ({n: final(t) for n, t in ends.items()} for ends in (self.inputs, self.outputs))
        kept = [tensor.partition(":")[0] for tensor in (*inputs.values(), *outputs.values())]
        return Frozen(self.name, tf.compat.v1.graph_util.extract_sub_graph(whole, kept), inputs, outputs)


def read_graph(path: Path) -> Frozen:
    try:
        definition = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    except DecodeError as error:
        raise ArgumentError(f"{path} is not a whole frozen TensorFlow graph: {error}") from error
    if not definition.node:
        raise ArgumentError(f"{path} is not a frozen TensorFlow graph: it holds no operations")
    return Frozen(str(path), definition)


def with_ends(
    frozen: Frozen, input_names: Sequence[str] | None, output_names: Sequence[str] | None
) -> Frozen:
    """Cuts the graph at the named tensors. An input given as "name=value" becomes that constant."""
    graph = frozen.imported()
    placeholders = {op.name: op.outputs[0].name for op in graph.get_operations() if op.type == "Placeholder"}
    given = [name.partition("=") for name in _names("input_names", input_names)]
    settings = {_find(graph, frozen.inputs, name): text for name, is_set, text in given if is_set}
    inputs = {name: _find(graph, frozen.inputs, name) for name, is_set, _ in given if not is_set}
    outputs = {name: _find(graph, frozen.outputs, name) for name in _names("output_names", output_names)}
    outputs = outputs or frozen.outputs or _unread(graph, [*inputs.values()] or [*placeholders.values()])
    if not outputs:
        raise ArgumentError(f"no tensor of {frozen.name} depends on an input: give input_names")

    changes = {}
    with tf.Graph().as_default() as stand_ins:
        for tensor in dict.fromkeys([*inputs.values(), *settings]):
            x, name = graph.get_tensor_by_name(tensor), f"fed_{tensor.replace(':', '_')}"
            if tensor in settings:
                changes[tensor] = _constant(x, settings[tensor], name).name
            elif x.op.type != "Placeholder":
                changes[tensor] = tf.compat.v1.placeholder(x.dtype.base_dtype, x.shape, name).name
    cut = replace(frozen, inputs=inputs, outputs=outputs).rewired(changes, stand_ins.as_graph_def().node)

    if variables := [node.name for node in cut.definition.node if node.op in _VARIABLES]:
        raise ArgumentError(
            f"{frozen.name} is not frozen: it lacks the value of {variables[0]}. Convert its SavedModel"
        )
    needed = {_tensor(node.name) for node in cut.definition.node if node.op == "Placeholder"}
    if not inputs:
        cut = replace(cut, inputs={n: t for n, t in (frozen.inputs or placeholders).items() if t in needed})
    if unfed := needed - set(cut.inputs.values()):
        raise ArgumentError(f"the outputs also need {_listed(unfed)}: add each to input_names, or NAME=VALUE")
    if not cut.inputs:
        raise ArgumentError(f"the outputs of {frozen.name} depend on no input")
    return cut


def _tensor(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _names(argument: str, names: Sequence[str] | None) -> Sequence[str]:
    listed = [names] if isinstance(names, str) else names or []
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise ArgumentError(f"{argument} is {names!r}; it must be a list of names")
    if len(set(listed)) < len(listed):
        raise ArgumentError(f"{argument} is {names!r}, which repeats a name")
    return listed


def _find(graph: Any, ends: Mapping[str, str], name: str) -> str:
    """The tensor that a name stands for, as one of a signature's `ends` or in the graph."""
    try:
        return ends.get(name) or str(graph.get_tensor_by_name(_tensor(name)).name)
    except (KeyError, ValueError):
        known = [*ends, *(op.name for op in graph.get_operations() if op.outputs)]
        near = difflib.get_close_matches(name, known) or [*ends] or [known[0], known[-1]]
        raise ArgumentError(
            f"the graph has no tensor {name!r}; it has, for example, {_listed(near)}"
        ) from None


def _unread(graph: Any, inputs: Sequence[str]) -> dict[str, str]:
    """The first output of each operation that depends on the inputs and that nothing reads."""
    fed = downstream_of(map(graph.get_tensor_by_name, inputs))
    last = [op for op in fed if op.inputs and op.outputs and not any(y.consumers() for y in op.outputs)]
    # A conditional leaves copies of its condition unread.
    last = [op for op in last if op.outputs[0].dtype != tf.bool or op.outputs[0].shape.rank]
    return {op.name: op.outputs[0].name for op in last}


def _constant(like: Any, text: str, name: str) -> Any:
    try:
        return tf.constant(json.loads(text.lower()), like.dtype, name=name)
    except (TypeError, ValueError):
        raise ArgumentError(f"{like.op.name} holds {like.dtype.name}, and cannot be {text!r}") from None


def _listed(names: Collection[str]) -> str:
    return ", ".join(repr(name.removesuffix(":0")) for name in sorted(names)[:_NAMES_LISTED])
