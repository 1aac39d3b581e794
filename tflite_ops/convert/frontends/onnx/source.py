"""An ONNX model as onnxruntime runs it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.errors import ConversionError

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_SIZED_BY_VALUES = {"NonZero", "NonMaxSuppression", "Unique", "Compress", "If", "Loop", "Scan"}
# The position of the first input whose values set an op's output size.
_SIZE_INPUT = {"ConstantOfShape": 0, "Range": 0, "MaxUnpool": 2} | dict.fromkeys(
    ("Reshape", "Expand", "Slice", "Resize", "Tile", "Pad", "TopK", "Split", "OneHot"), 1
)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def layer_of(node: onnx.NodeProto) -> str:
    return str(node.name or node.output[0])


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """A node's inputs, and whatever its subgraphs read."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from reads(inner)


def real_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights among the inputs."""
    weights = {weight.name for weight in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def run(model: onnx.ModelProto, inputs: Arrays, names: Iterable[str]) -> dict[str, Array]:
    """The named tensors in one run."""
    wanted = list(dict.fromkeys(names))
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    del opened.graph.output[:]
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
    for node in opened.graph.node:
        if node.op_type == "MaxUnpool" and any(node.input[2:]):
            # `output_shape` overrides the window, but onnxruntime refuses one below the window's own size.
            rank = len(attributes(node).get("kernel_shape", ()))
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("kernel_shape", [1] * rank))
    options = onnxruntime.SessionOptions()
    # Fusion depends on which tensors are asked for, and changes the rounding.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    feed = {value.name: x for value, x in zip(real_inputs(model.graph), inputs, strict=True)}
    try:
        session = onnxruntime.InferenceSession(opened.SerializeToString(), options, ["CPUExecutionProvider"])
        return dict(zip(wanted, session.run(wanted, feed), strict=True))
    except Exception as error:
        raise ConversionError(f"onnxruntime cannot run the model: {str(error).strip()}") from error


@dataclass(frozen=True)
class Facts:
    """What holds in every run on inputs of the examples' sizes."""

    shapes: dict[str, tuple[int, ...]]
    """Leaves out the tensors whose size depends on the inputs' values."""
    ranks: dict[str, int]
    dtypes: dict[str, np.dtype[Any]]
    constants: dict[str, Array]


def observe(model: onnx.ModelProto, inputs: Arrays) -> Facts:
    """Runs the model once. ONNX's shape inference stops at MaxUnpool, and miscounts with `ceil_mode`."""
    graph = model.graph
    constants = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    written = (name for node in graph.node for name in node.output if name)
    seen = run(model, inputs, [*written, *(output.name for output in graph.output)])
    seen |= constants | {value.name: x for value, x in zip(real_inputs(graph), inputs, strict=True)}
    arrays = {name: value for name, value in seen.items() if isinstance(value, np.ndarray)}
    unsized = seen.keys() - arrays.keys()
    for node in graph.node:
        op, outputs = node.op_type, [name for name in node.output if name in arrays]
        sizes = filter(None, node.input[_SIZE_INPUT.get(op, len(node.input)) :])
        read = node.input[:1] if op == "CastLike" else reads(node)
        if all(name in constants for name in read) and not op.startswith(_RANDOM):
            constants |= {name: arrays[name] for name in outputs}
        elif op in _SIZED_BY_VALUES or unsized.intersection(node.input) or set(sizes) - constants.keys():
            unsized.update(outputs)
        elif op in ("Shape", "Size"):
            constants[outputs[0]] = arrays[outputs[0]]
        elif op == "MaxPool" and set(attributes(node)["kernel_shape"]) == {1}:
            # torch.onnx.export finds where each plane starts from the indices of such a pool.
            constants |= {name: arrays[name] for name in outputs[1:]}
    shapes = {name: array.shape for name, array in arrays.items() if name not in unsized}
    return Facts(
        shapes,
        {name: array.ndim for name, array in arrays.items()},
        {name: array.dtype for name, array in arrays.items()},
        constants,
    )
