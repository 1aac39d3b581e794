"""ONNX models, through onnx2tf."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, inliner
from onnx2tf.tflite_builder import preprocess
from onnx2tf.tflite_builder.lower_from_onnx2tf import lower_onnx_to_ir
from onnx2tf.tflite_builder.model_writer import serialize_model
from onnx2tf.tflite_builder.schema import schema_generated

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import name_after
from tflite_ops.convert.base.heads import Head, find_heads
from tflite_ops.convert.base.layout import Ends, last_order
from tflite_ops.convert.frontends import Exported, Sizing, Trace, Vet, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import as_images, ends_channels_last, with_float_types
from tflite_ops.convert.frontends.onnx.cut import Cut
from tflite_ops.convert.frontends.onnx.draft import FENCE, in_float32
from tflite_ops.convert.frontends.onnx.source import (
    Facts,
    Session,
    every_tensor,
    layer_of,
    measure,
    observe,
    open_axes,
    real_inputs,
)
from tflite_ops.convert.frontends.trials import try_sizes
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Graph, Model, Tensor, read_model, write_model


def export(
    source: Any, example_inputs: Arrays | None, channels_last: bool, sizing: Sizing, vet: Vet
) -> Exported:
    source = _load(source)
    declared = real_inputs(source.graph)
    inputs = _fitted(source, example_inputs or random_inputs(map(_spec, declared)))
    session = every_tensor(source)
    axes = [open_axes(value, x.ndim) for value, x in zip(declared, inputs, strict=True)]
    trials = try_sizes(inputs, sizing, axes, partial(measure, source, session))
    traced = trials.inputs_to_trace(inputs) if trials else inputs
    facts = observe(source, session, traced)
    cut = Cut(source.graph, facts, is_open=bool(trials))
    vet(cut.gaps.nodes)
    move_channels = partial(ends_channels_last, [x.ndim for x in inputs])
    model = _convert(source, cut, move_channels(traced))

    opening = None
    if trials:
        extents = partial(cut.extents, trials=trials.seen)
        opening = trials.opening(
            cut.gaps, extents, lambda sizes: [sizes.shapes[name] for name in cut.outputs]
        )
    to_model_layout = move_channels if channels_last else unchanged
    run = _Reference(source, facts, cut.pools, to_model_layout)
    ends = Ends([x.dtype for x in inputs], [facts.dtypes[name] for name in cut.outputs], channels_last)
    return Exported(write_model(model), inputs, run, to_model_layout, ends, opening=opening)


def _convert(source: onnx.ModelProto, cut: Cut, inputs: Arrays) -> Model:
    model = _onnx2tf(cut.draft.model(source))
    graph = model.main
    found = {tensor.name: tensor for tensor in graph.inputs}
    # onnx2tf may add a suffix to the name of a fence's result.
    fenced = {output.name: output.name for output in cut.draft.outputs}
    found |= {
        _look_up(node.outputs[0].name, fenced): node.inputs[0] for node in graph.nodes if node.is_custom
    }
    unread = (Tensor(x.shape, in_float32(x.dtype)) for x in inputs)
    _name_after_layers(graph, source.graph)
    cut.gaps.close(
        graph,
        {
            name: found.get(taken, spare)
            for (name, taken), spare in zip(cut.inputs.items(), unread, strict=True)
        },
        {name: found[given] for name, given in cut.outputs.items()},
        {tensor: found[name] for tensor, name in cut.names.items() if name in found},
    )
    return model


def _name_after_layers(graph: Graph, source: onnx.GraphProto) -> None:
    """onnx2tf names a tensor after a tensor or node of the source, with suffixes such as "_output_nhwc"."""
    nodes = {layer_of(node): layer_of(node) for node in source.node}
    tensors = {name: layer_of(node) for node in source.node for name in node.output if name}
    tensors |= {
        f"{layer_of(node)}_input": tensors.get(node.input[0], "") for node in source.node if node.input
    }
    tensors |= nodes
    for node in graph.nodes:
        # An output may be named after a later op that was fused or dropped. A node's own constants never are.
        by_constants = (_look_up(tensor.name, nodes) for tensor in node.inputs if tensor.data is not None)
        name_after(node, next(filter(None, by_constants), _look_up(node.outputs[0].name, tensors)))


def _look_up(name: str, layers: dict[str, str]) -> str:
    while name and name not in layers:
        name = name.rpartition("_")[0]
    return layers.get(name, "")


def _load(source: Any) -> onnx.ModelProto:
    if isinstance(source, Path):
        try:
            source = onnx.load(source, "protobuf")
        except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
            raise ArgumentError(f"{source} is not a sound ONNX model: {error}") from error
    if not isinstance(source, onnx.ModelProto):
        raise ArgumentTypeError(f"a {type(source).__name__} cannot be converted; pass the onnx.ModelProto")
    if not source.graph.output:
        raise ArgumentError("the ONNX model has no outputs")
    return inliner.inline_local_functions(source) if source.functions else source


def _fitted(source: onnx.ModelProto, inputs: Arrays) -> Arrays:
    return with_float_types(inputs, [_dtype(value) for value in real_inputs(source.graph)])


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    if not value.type.tensor_type.elem_type:
        raise ConversionError(f"the input {value.name!r} is not a tensor")
    dtype: np.dtype[Any] = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    return dtype


def _spec(value: onnx.ValueInfoProto) -> tuple[list[int | None], np.dtype[Any]]:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        raise ArgumentError(f"the input {value.name!r} declares no shape: pass example_inputs")
    sizes = [size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim]
    return sizes, _dtype(value)


class _Reference:
    """Runs the source for the check."""

    def __init__(
        self,
        source: onnx.ModelProto,
        facts: Facts,
        pools: list[onnx.NodeProto],
        to_model_layout: Callable[[Arrays], Arrays],
    ) -> None:
        self._source = source
        self._pools = pools
        self._to_model_layout = to_model_layout
        self._outputs = [output.name for output in source.graph.output]
        nodes = source.graph.node
        # Nodes go by number, since a proto has no hash.
        writers = {
            name: n for n, node in enumerate(nodes) for name in node.output if name not in facts.constants
        }

        def writers_of(names: Iterable[str]) -> list[int]:
            return [writers[name] for name in names if name in writers]

        heads = find_heads(
            writers_of(self._outputs), lambda n: nodes[n].op_type, lambda n: writers_of(nodes[n].input)
        )
        computed = facts.dtypes.keys() - facts.constants.keys()
        self._heads = [(nodes[n], name) for n in heads for name in nodes[n].input if name in computed]
        watched = [pool.input[0] for pool in pools] + [name for _, name in self._heads]
        self._session = Session(source, self._outputs + watched)

    def __call__(self, inputs: Arrays) -> Trace:
        seen = self._session(_fitted(self._source, inputs))
        landmarks = [(layer_of(pool), _as_pooled(seen[pool.input[0]])) for pool in self._pools]
        heads = [Head(layer_of(node), node.op_type, seen[name]) for node, name in self._heads]
        return Trace(self._to_model_layout(tuple(seen[name] for name in self._outputs)), landmarks, heads)


def _as_pooled(x: Array) -> Array:
    image = x.reshape(as_images(x.shape))
    return image.transpose(last_order(image.ndim)).astype(in_float32(x.dtype), order="C")


def _onnx2tf(draft: onnx.ModelProto) -> Model:
    """The steps of `onnx2tf.convert`, without its files and its search for transposes to drop."""
    try:
        preprocess.register_default_preprocess_rules()
        lowered = lower_onnx_to_ir(
            preprocess.run_preprocess_pipeline(onnx_graph=draft)[0],
            "main",
            allow_custom_ops=True,
            custom_op_allowlist=[FENCE],
            optimize_layout_transpose_chains=False,
        )
        return read_model(bytes(serialize_model(schema_tflite=vars(schema_generated), model_ir=lowered)))
    except Exception as error:
        raise ConversionError(f"onnx2tf cannot convert the model: {error}") from error
