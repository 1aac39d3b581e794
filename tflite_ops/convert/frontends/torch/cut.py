"""The module that litert-torch is given: a program without its pools and unpools, in float32."""

import operator
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.utils import _pytree as pytree

from tflite_ops.convert.base.layout import Shape, first_order, last_order
from tflite_ops.convert.frontends.gaps import Gaps, as_images, pool_options
from tflite_ops.convert.frontends.torch.lowering import crop, in_float32, is_transposed_convolution, lower
from tflite_ops.convert.frontends.torch.program import Program, arguments, layer_of, op_of
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Node, Tensor
from tflite_ops.graph.options import MaxPoolOptions

POOL_RANKS = {
    name: rank
    for rank in (1, 2, 3)
    for name in (f"max_pool{rank}d_with_indices", f"adaptive_max_pool{rank}d")
} | {"max_pool3d": 3}
_UNPOOL_RANKS = {"max_unpool2d": 2, "max_unpool3d": 3}
_RESHAPES = {"unsqueeze", "squeeze", "view", "reshape", "clone", "alias", "detach"}


def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    try:
        return np.dtype(str(dtype).removeprefix("torch."))
    except TypeError:
        raise ConversionError(
            f"a .tflite cannot take or return {dtype}; call .float() on the module"
        ) from None


def pooled_image(node: fx.Node, x: torch.Tensor) -> torch.Tensor:
    """What a pool's node reads in the converted model, given what the pool reads."""
    return _to_last(x.reshape(_pool_shape(node)))


def is_gap_pool(node: fx.Node) -> bool:
    """Whether a node is a pool that no builtin can stand for: one whose indices are read, or a 3D one."""
    rank = POOL_RANKS.get(op_of(node))
    return rank == 3 or (rank is not None and _indices_are_read(node))


def is_gap_convolution(node: fx.Node, program: Program) -> bool:
    """Whether a node is a 3D transposed convolution, which TFLite has and litert-torch does not write."""
    if not is_transposed_convolution(node) or len(_shape(node)) != 5:
        return False
    given = arguments(node)
    return given["weight"] in program.weights and given["groups"] == 1 and set(given["dilation"]) == {1}


def _indices_are_read(node: fx.Node) -> bool:
    return any(user.target is operator.getitem and user.args[1] == 1 and user.users for user in node.users)


def _pool_shape(node: fx.Node) -> Shape:
    return as_images((1, *_shape(node.args[0]))[-POOL_RANKS[op_of(node)] - 2 :])


def _shape(node: Any) -> Shape:
    return tuple(node.meta["val"].shape)


def _to_last(x: torch.Tensor) -> torch.Tensor:
    return x.permute(last_order(x.ndim))


def _to_first(x: torch.Tensor) -> torch.Tensor:
    return x.permute(first_order(x.ndim))


def _pool_options(node: fx.Node) -> MaxPoolOptions:
    given, rank = arguments(node), POOL_RANKS[op_of(node)]
    if "output_size" in given:
        sizes = list(zip(_shape(node.args[0])[-rank:], given["output_size"], strict=True))
        if any(size % count for size, count in sizes):
            raise ConversionError(
                f"the layer {layer_of(node)!r} is an adaptive pool with indices whose windows differ in size"
            )
        kernel = [size // count for size, count in sizes]
        given = {"kernel_size": kernel, "stride": kernel, "dilation": [1], "padding": [0], "ceil_mode": False}
    kernel, stride, dilation, padding = (
        np.broadcast_to(given[key] or given["kernel_size"], rank).tolist()
        for key in ("kernel_size", "stride", "dilation", "padding")
    )
    return pool_options(kernel, stride, dilation, padding, padding, given["ceil_mode"])


class CutModule(torch.nn.Module):
    """Takes the program's inputs and then the gaps' entries. Returns its outputs and then the gaps' exits.

    All are channels-last.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.gaps = Gaps()
        self._program = program
        self._nodes: dict[fx.Node, Node] = {}
        self._exits: list[tuple[Any, Shape]] = []
        for node in program.calls:
            op = op_of(node)
            if is_gap_pool(node):
                x = self._exit(node.args[0], _pool_shape(node))
                self._nodes[node] = self.gaps.pool(layer_of(node), x, _pool_options(node))
            elif op in _UNPOOL_RANKS:
                self._nodes[node] = self._unpool(node, _UNPOOL_RANKS[op])
            elif is_gap_convolution(node, program):
                given, x = arguments(node), self._exit(node.args[0], _shape(node.args[0]))
                weights = in_float32(program.weights[given["weight"]]).numpy()
                stride = tuple(np.broadcast_to(given["stride"], 3).tolist())
                self._nodes[node] = self.gaps.transposed_convolution(layer_of(node), x, weights, stride)
            elif op.startswith("fractional_max_pool") or ("dropout" in op and arguments(node).get("train")):
                raise ConversionError(
                    f"the layer {layer_of(node)!r} ({op}) is random; if it is dropout, export in eval mode"
                )
        for node, weight in program.weights.items():
            self.register_buffer(node.name, in_float32(weight))
        self.eval()

    def _exit(self, source: Any, shape: Shape) -> Tensor:
        self._exits.append((source, shape))
        return self.gaps.exit(shape, numpy_type(in_float32(source.meta["val"].dtype)))

    def _unpool(self, node: fx.Node, rank: int) -> Node:
        shape, output = (1, *_shape(node.args[0]))[-rank - 2 :], (1, *_shape(node))[-rank - 2 :]
        # A 1D unpool arrives as a 2D one of a single column.
        if shape[3:] == output[3:] == (1,):
            shape, output = as_images(shape[:3]), as_images(output[:3])
        values = self._exit(node.args[0], shape)
        indices = self._indices_of_a_pool(node.args[1])
        if indices is None or indices.shape != values.shape:
            indices = self._exit(node.args[1], shape)
        return self.gaps.unpool(layer_of(node), values, indices, output[2:])

    def _indices_of_a_pool(self, node: Any) -> Tensor | None:
        while op_of(node) in _RESHAPES:
            node = node.args[0]
        is_from_pool = node.target is operator.getitem and node.args[0] in self._nodes
        return self._nodes[node.args[0]].outputs[node.args[1]] if is_from_pool else None

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        program = self._program
        values: dict[fx.Node, Any] = {node: getattr(self, node.name) for node in program.weights}
        for node, x in zip(program.inputs, tensors, strict=False):
            values[node] = _to_first(x)
        entries = dict(zip(self.gaps.entries, tensors[len(program.inputs) :], strict=True))
        for node in program.calls:
            if is_gap_convolution(node, program):
                [whole], bias = self._nodes[node].outputs, arguments(node)["bias"]
                values[node] = crop(node, _to_first(entries[whole]), bias and values[bias])
            elif node in self._nodes:
                results, structure = pytree.tree_flatten(node.meta["val"])
                written = zip(self._nodes[node].outputs, results, strict=False)
                shaped = [_to_first(entries[tensor]).reshape(like.shape) for tensor, like in written]
                values[node] = pytree.tree_unflatten(shaped, structure)
            elif not op_of(node).startswith("_assert"):
                values[node] = lower(node, values)
        outputs = [values[node] for node in program.outputs.values()]
        exits = [_to_last(values[source].reshape(shape)) for source, shape in self._exits]
        return (*map(_to_last, outputs), *exits)
