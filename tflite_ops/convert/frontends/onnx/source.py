"""An ONNX model as onnxruntime runs it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.errors import ConversionError

# A Pad of 8 axes lists so many amounts.
_LONGEST_LIST = 16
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


class Session:
    """Gives the named tensors in each run."""

    def __init__(self, model: onnx.ModelProto, names: Iterable[str]) -> None:
        self._inputs = [value.name for value in real_inputs(model.graph)]
        self._wanted = list(dict.fromkeys(names))
        options = onnxruntime.SessionOptions()
        # Fusion depends on which tensors are asked for, and changes the rounding.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        # An arena would hold on to every tensor of the largest run.
        options.enable_cpu_mem_arena = False
        content = _with_outputs(model, self._wanted).SerializeToString()
        with _as_conversion_error():
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        feed = dict(zip(self._inputs, inputs, strict=True))
        with _as_conversion_error():
            return feed | dict(zip(self._wanted, self._session.run(self._wanted, feed), strict=True))


@contextmanager
def _as_conversion_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ConversionError(f"onnxruntime cannot run the model: {str(error).strip()}") from error


def _with_outputs(model: onnx.ModelProto, wanted: list[str]) -> onnx.ModelProto:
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
    return opened


def open_axes(value: onnx.ValueInfoProto, rank: int) -> list[int]:
    sizes = value.type.tensor_type.shape.dim
    return [axis for axis in range(rank) if axis >= len(sizes) or sizes[axis].dim_value <= 0]


def every_tensor(model: onnx.ModelProto) -> Session:
    written = (name for node in model.graph.node for name in node.output if name)
    return Session(model, [*written, *(output.name for output in model.graph.output)])


@dataclass(frozen=True)
class Sizes:
    """What one run shows of a model's sizes."""

    shapes: dict[str, tuple[int, ...]]
    lists: dict[str, Array]
    """The tensors that could list sizes."""


def measure(model: onnx.ModelProto, session: Session, inputs: Arrays) -> Sizes:
    arrays = {name: value for name, value in session(inputs).items() if isinstance(value, np.ndarray)}
    arrays |= {w.name: numpy_helper.to_array(w) for w in model.graph.initializer if len(w.dims) == 1}
    lists = {name: x for name, x in arrays.items() if x.ndim == 1 and len(x) <= _LONGEST_LIST}
    return Sizes({name: array.shape for name, array in arrays.items()}, lists)


@dataclass(frozen=True)
class Facts:
    """What holds in every run on inputs of the same sizes."""

    shapes: dict[str, tuple[int, ...]]
    """Leaves out the tensors whose size depends on the inputs' values."""
    ranks: dict[str, int]
    dtypes: dict[str, np.dtype[Any]]
    constants: dict[str, Array]
    opset: int
    has_fixed_sizes: bool
    """Whether the inputs declare all their sizes but the batch."""


def observe(model: onnx.ModelProto, session: Session, inputs: Arrays) -> Facts:
    """Runs the model once. ONNX's shape inference stops at MaxUnpool, and miscounts with `ceil_mode`."""
    graph = model.graph
    constants = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    seen = session(inputs) | constants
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
        max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=1),
        not any(any(open_axes(value, x.ndim)) for value, x in zip(real_inputs(graph), inputs, strict=True)),
    )
