"""ONNX models, through onnx2tf."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx2tf
from google.protobuf.message import DecodeError
from onnx import helper, inliner

from tflite_ops.convert.frontends import Arrays, Exported, Trace, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import all_channels_last, as_images, in_source_types, read_runnable
from tflite_ops.convert.frontends.onnx.cut import Cut
from tflite_ops.convert.frontends.onnx.draft import in_float32
from tflite_ops.convert.frontends.onnx.source import layer_of, observe, real_inputs, run
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Model, Tensor, write_model


def export(source: Any, example_inputs: Arrays | None, channels_last: bool) -> Exported:
    source = _load(source)
    ends = real_inputs(source.graph)
    inputs = example_inputs or random_inputs(map(_spec, ends))
    if len(inputs) != len(ends):
        raise ArgumentError(f"the model takes {len(ends)} inputs, not {len(inputs)}")
    to_model_layout = all_channels_last if channels_last else unchanged
    facts = observe(source, inputs)
    cut = Cut(source.graph, facts, channels_last)
    model = _onnx2tf(cut.draft.model(source))
    graph = model.main
    found = {tensor.name: tensor for tensor in graph.inputs + graph.outputs}
    unread = (Tensor(x.shape, in_float32(x.dtype)) for x in to_model_layout(inputs))
    cut.gaps.close(
        graph,
        {
            name: found.get(taken, spare)
            for (name, taken), spare in zip(cut.inputs.items(), unread, strict=True)
        },
        {name: found[given] for name, given in cut.outputs.items()},
        {tensor: found[name] for tensor, name in cut.names.items() if name in found},
    )
    in_source_types(graph, [x.dtype for x in inputs], [facts.dtypes[name] for name in cut.outputs])
    return Exported(
        write_model(model), inputs, partial(_run, source, cut.pools, to_model_layout), to_model_layout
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


def _spec(value: onnx.ValueInfoProto) -> tuple[list[int | None], np.dtype[Any]]:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        raise ArgumentError(f"the input {value.name!r} declares no shape: pass example_inputs")
    sizes = [size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim]
    return sizes, helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def _run(
    source: onnx.ModelProto,
    pools: list[onnx.NodeProto],
    to_model_layout: Callable[[Arrays], Arrays],
    inputs: Arrays,
) -> Trace:
    names = [output.name for output in source.graph.output]
    seen = run(source, inputs, names + [pool.input[0] for pool in pools])
    pooled = [seen[pool.input[0]] for pool in pools]
    images = all_channels_last(
        tuple(x.reshape(as_images(x.shape)).astype(in_float32(x.dtype)) for x in pooled)
    )
    landmarks = list(zip(map(layer_of, pools), images, strict=True))
    return Trace(to_model_layout(tuple(seen[name] for name in names)), landmarks)


def _onnx2tf(model: onnx.ModelProto) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        try:
            onnx2tf.convert(
                onnx_graph=model,
                output_folder_path=folder,
                keep_shape_absolutely_input_names=[value.name for value in model.graph.input],
                not_use_onnxsim=True,
                not_use_opname_auto_generate=True,
                verbosity="error",
            )
            return read_runnable(Path(folder, "model_float32.tflite").read_bytes())
        except (Exception, SystemExit) as error:
            raise ConversionError(f"onnx2tf cannot convert the model: {error.__cause__ or error}") from error
