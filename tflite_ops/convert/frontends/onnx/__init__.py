"""ONNX models, through onnx2tf."""

from collections.abc import Callable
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

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.layout import Ends
from tflite_ops.convert.frontends import Exported, Sizing, Trace, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import all_channels_last, as_images, with_float_types
from tflite_ops.convert.frontends.onnx.cut import Cut
from tflite_ops.convert.frontends.onnx.draft import FENCE, in_float32
from tflite_ops.convert.frontends.onnx.source import layer_of, observe, real_inputs, run
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Model, Tensor, read_model, write_model


def export(source: Any, example_inputs: Arrays | None, channels_last: bool, sizing: Sizing) -> Exported:
    source = _load(source)
    inputs = _fitted(source, example_inputs or random_inputs(map(_spec, real_inputs(source.graph))))
    to_model_layout = all_channels_last if channels_last else unchanged
    facts = observe(source, inputs)
    cut = Cut(source.graph, facts)
    model = _onnx2tf(cut.draft.model(source))
    graph = model.main
    found = {tensor.name: tensor for tensor in graph.inputs}
    found |= {node.outputs[0].name: node.inputs[0] for node in graph.nodes if node.is_custom}
    unread = (Tensor(x.shape, in_float32(x.dtype)) for x in all_channels_last(inputs))
    cut.gaps.close(
        graph,
        {
            name: found.get(taken, spare)
            for (name, taken), spare in zip(cut.inputs.items(), unread, strict=True)
        },
        {name: found[given] for name, given in cut.outputs.items()},
        {tensor: found[name] for tensor, name in cut.names.items() if name in found},
    )
    ends = Ends([x.dtype for x in inputs], [facts.dtypes[name] for name in cut.outputs], channels_last)
    return Exported(
        write_model(model), inputs, partial(_run, source, cut.pools, to_model_layout), to_model_layout, ends
    )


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


def _run(
    source: onnx.ModelProto,
    pools: list[onnx.NodeProto],
    to_model_layout: Callable[[Arrays], Arrays],
    inputs: Arrays,
) -> Trace:
    names = [output.name for output in source.graph.output]
    seen = run(source, _fitted(source, inputs), names + [pool.input[0] for pool in pools])
    pooled = [seen[pool.input[0]] for pool in pools]
    images = all_channels_last(
        tuple(x.reshape(as_images(x.shape)).astype(in_float32(x.dtype)) for x in pooled)
    )
    landmarks = list(zip(map(layer_of, pools), images, strict=True))
    return Trace(to_model_layout(tuple(seen[name] for name in names)), landmarks)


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
