"""Replaces the ops of an unpooling network for which TensorFlow's converter has no builtin."""

import struct
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import Emitter, as_tensor, bypass, set_sizes
from tflite_ops.convert.base.pairs import label
from tflite_ops.convert.frontends.flex.attributes import attributes_of
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Node, Tensor, table
from tflite_ops.graph.options import (
    OWN_POOL,
    OWN_UNPOOL,
    TENSORFLOW_POOL,
    ArgmaxOptions,
    MaxPoolOptions,
    MaxUnpoolOptions,
)

_DIVISIONS = {"FloorDiv": "FLOOR_DIV", "FloorMod": "FLOOR_MOD"}
# What these make of a sparse tensor does not depend on the order of its entries.
_DENSIFYING = ("SPARSE_TO_DENSE", "SparseTensorDenseAdd")


def remove_flex(graph: Graph) -> None:
    """Takes each op as a Flex op or as a custom op. One that cannot be replaced stays."""
    # Indices and sizes fit in int32, as every tensor's size does.
    small: set[Tensor] = set()
    for node in list(graph.nodes):
        name, emit = node.op.removeprefix("Flex"), Emitter()
        is_small = all(tensor in small or _fits_int32(tensor) for tensor in node.inputs)
        if is_small or name in (TENSORFLOW_POOL, OWN_POOL, "SHAPE", "ZEROS_LIKE"):
            small.update(node.outputs if is_small else node.outputs[-1:])
        lowering = _ON_ANY_VALUES.get(name) or (_ON_SMALL_VALUES.get(name) if is_small else None)
        try:
            if node.op == f"Flex{TENSORFLOW_POOL}":
                options = replace(_window(node), index_type=node.outputs[1].dtype.name)
                node.op, node.custom_options = TENSORFLOW_POOL, options.encode()
            elif name == "SparseReorder":
                _skip_reorder(graph, node)
            elif name == "EnsureShape":
                _skip_assertion(graph, node)
            elif name == "Unpack" and (elements := _elements(emit, node.inputs[0])):
                emit.replace(graph, node, elements)
            elif lowering and (result := lowering(emit, node)):
                emit.replace(graph, node, [emit.cast(result, node.outputs[0].dtype)])
        except (struct.error, AssertionError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise ConversionError(f"{label(graph, node)} has options that cannot be read: {error}") from error


def _fits_int32(tensor: Tensor) -> bool:
    if tensor.data is not None and tensor.dtype == np.int64:
        return np.array_equal(tensor.data, tensor.data.astype(np.int32))
    return tensor.data is not None or np.can_cast(tensor.dtype, np.int32)


def _window(node: Node) -> ArgmaxOptions:
    given = attributes_of(node)
    kernel, stride = given["ksize"], given["strides"]
    if {kernel[0], kernel[3], stride[0], stride[3]} != {1} or given.get("data_format", "NHWC") != "NHWC":
        raise ValueError("it pools over the batch or the last axis")
    options = ArgmaxOptions(
        kernel[1:3], stride[1:3], given["padding"].lower(), bool(given.get("include_batch_in_index"))
    )
    return ArgmaxOptions.decode(options.encode())


def _pool_gradient(emit: Emitter, node: Node) -> Tensor:
    """The gradient of a pool is an unpool that adds up. That of a plain pool first finds the maxima again."""
    window, x = _window(node), node.inputs[0]
    options = MaxUnpoolOptions(window.kernel, window.stride, padding=window.padding, overlap="sum")
    if node.op.endswith("WithArgmax"):
        values, indices = node.inputs[1:]
        options = replace(options, index=window.index)
    else:
        pooled, values = node.inputs[1:]
        outputs = [replace(pooled), indices := replace(pooled, dtype=np.dtype(np.int32))]
        pool = MaxPoolOptions(window.kernel, window.stride, padding=window.padding)
        emit.nodes.append(Node(OWN_POOL, [x], outputs, custom_options=pool.encode()))
    result = emit.op(OWN_UNPOOL, [values, indices, x], x.sizes)
    emit.nodes[-1].custom_options = options.encode()
    return result


def _skip_reorder(graph: Graph, node: Node) -> None:
    readers = [reader for tensor in node.outputs for reader in graph.readers(tensor)]
    is_unseen = all(
        r.op.removeprefix("Flex") in _DENSIFYING and {*node.outputs} <= {*r.inputs} for r in readers
    )
    if is_unseen and not {*node.outputs} & {*graph.outputs}:
        for ordered, given in zip(node.outputs, node.inputs, strict=False):
            graph.replace_uses(ordered, given)
        graph.nodes.remove(node)


def _skip_assertion(graph: Graph, node: Node) -> None:
    [x], [y] = node.inputs, node.outputs
    if x not in graph.inputs:
        set_sizes(x, y.sizes)
    bypass(graph, y, x)
    if y not in graph.outputs:
        graph.nodes.remove(node)


def _add_sparse(emit: Emitter, node: Node) -> Tensor:
    indices, values, _, dense = node.inputs
    return _add_scattered(emit, dense, indices, values)


def _add_scattered(emit: Emitter, dense: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    inputs = [emit.cast(indices, np.int32), values, emit.vector(emit.sizes_of(dense))]
    return emit.binary("ADD", dense, emit.op("SCATTER_ND", inputs, dense.sizes, dense.dtype))


def _divide(emit: Emitter, node: Node) -> Tensor | None:
    """TFLite cannot divide int64."""
    if node.outputs[0].dtype != np.int64:
        return None
    dividend, divisor = (emit.cast(tensor, np.int32) for tensor in node.inputs)
    return emit.binary(_DIVISIONS[node.op.removeprefix("Flex")], dividend, divisor)


def _cumulative_product(emit: Emitter, node: Node) -> Tensor | None:
    given = attributes_of(node)
    if not (factors := _elements(emit, node.inputs[0])):
        return None
    direction = -1 if given.get("reverse") else 1
    products = [as_tensor(1, factors[0].dtype)]
    for factor in factors[::direction]:
        products.append(emit.binary("MUL", products[-1], factor))
    return _pack(emit, (products[:-1] if given.get("exclusive") else products[1:])[::direction])


def _unravel(emit: Emitter, node: Node) -> Tensor | None:
    rest, sizes = (emit.cast(tensor, np.int32) for tensor in node.inputs)
    coordinates: list[Tensor] = []
    for size in _elements(emit, sizes)[::-1]:
        coordinates.insert(0, emit.binary("FLOOR_MOD", rest, size))
        rest = emit.binary("FLOOR_DIV", rest, size)
    return _pack(emit, coordinates) if coordinates else None


def _elements(emit: Emitter, vector: Tensor) -> list[Tensor]:
    """Nothing, unless it is a vector of a known length."""
    count = vector.sizes[0] if len(vector.sizes) == 1 else None
    return [emit.gather(vector, as_tensor(position)) for position in range(count or 0)]


def _pack(emit: Emitter, tensors: list[Tensor]) -> Tensor:
    options = table("PackOptions", valuesCount=len(tensors))
    return emit.op("PACK", tensors, [len(tensors), *tensors[-1].sizes], options=options)


_Lowering = Callable[[Emitter, Node], Tensor | None]
_ON_ANY_VALUES: dict[str, _Lowering] = {
    "MaxPoolGrad": _pool_gradient,
    "MaxPoolGradWithArgmax": _pool_gradient,
    "SparseTensorDenseAdd": _add_sparse,
    "TensorScatterAdd": lambda emit, node: _add_scattered(emit, *node.inputs),
    "UnravelIndex": _unravel,
}
_ON_SMALL_VALUES: dict[str, _Lowering] = {
    **dict.fromkeys(_DIVISIONS, _divide),
    "Cumprod": _cumulative_product,
}
