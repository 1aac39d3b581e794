"""The module that litert-torch is given: a program without the layers that we write, in float32."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.utils import _pytree as pytree

from tflite_ops.convert.base.emit import WITH_WEIGHTS, name_after
from tflite_ops.convert.base.layout import Shape, end_order, first_order, inverse, last_order
from tflite_ops.convert.base.opening import Extent
from tflite_ops.convert.frontends.gaps import Found, Gaps, as_images
from tflite_ops.convert.frontends.torch.layers import ADAPTIVE, find_layer, window_of
from tflite_ops.convert.frontends.torch.lowering import (
    IS_ADDED,
    Values,
    lower,
)
from tflite_ops.convert.frontends.torch.program import (
    Program,
    arguments,
    in_float32,
    layer_of,
    op_of,
    shape_of,
)
from tflite_ops.convert.frontends.torch.recording import Sizes, kind_of
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import MaxPoolOptions

_POOL_RANKS = {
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


def _is_gap_pool(node: fx.Node) -> bool:
    """Whether a node is a pool that no builtin can stand for: one whose indices are read, or a 3D one."""
    rank = _POOL_RANKS.get(op_of(node))
    return rank == 3 or (rank is not None and _indices_are_read(node))


def _indices_are_read(node: fx.Node) -> bool:
    return any(user.target is operator.getitem and user.args[1] == 1 and user.users for user in node.users)


def _pool_shape(node: fx.Node) -> Shape:
    return as_images((1, *shape_of(node.args[0]))[-_POOL_RANKS[op_of(node)] - 2 :])


def _to_last(x: torch.Tensor) -> torch.Tensor:
    return x.permute(last_order(x.ndim))


def _to_first(x: torch.Tensor) -> torch.Tensor:
    return x.permute(first_order(x.ndim))


def _pool_options(node: fx.Node) -> MaxPoolOptions:
    given, rank = arguments(node), _POOL_RANKS[op_of(node)]
    if "output_size" in given:
        sizes = list(zip(shape_of(node.args[0])[-rank:], given["output_size"], strict=True))
        if any(size % count for size, count in sizes):
            raise ConversionError(
                f"the layer {layer_of(node)!r} is an adaptive pool with indices whose windows differ in size"
            )
        kernel = [size // count for size, count in sizes]
        given = {"kernel_size": kernel}
    return window_of(given, rank)


def _last_with_weights(node: fx.Node) -> fx.Node | None:
    """The convolution or product into which a call was fused: the nearest before it."""
    calls = [node]
    for call in calls:
        if re.search("conv|linear|matmul|mm$", op_of(call)):
            return call
        calls += [given for given in call.all_input_nodes if given not in calls]
    return None


class _Step(torch.nn.Module):
    """litert-torch names each tensor after the modules that made it, so each call is made inside one."""

    def forward(self, make: Callable[[], Any]) -> Any:
        return make()


class CutModule(torch.nn.Module):
    """Takes the program's inputs and then the gaps' entries. Returns its outputs and then the gaps' exits.

    All are channels-last.
    """

    def __init__(self, program: Program, is_open: bool) -> None:
        super().__init__()
        self.gaps = Gaps(is_open)
        self.cut_out: dict[fx.Node, Node] = {}
        self._program = program
        self._calls = program.calls
        self._constants = dict(program.weights)
        # Each source is reshaped to a shape, or broadcast to it.
        self._exits: list[tuple[Any, Shape, bool]] = []
        for number, node in enumerate(self._calls):
            self.add_module(f"step{number}", _Step())
            if gap := self._cut(node):
                self.cut_out[node] = gap
        for node, weight in self._constants.items():
            self.register_buffer(node.name, in_float32(weight))
        self.eval()

    def _cut(self, node: fx.Node) -> Node | None:
        op, program = op_of(node), self._program
        if _is_gap_pool(node):
            if op.startswith("adaptive"):
                self.gaps.pin(layer_of(node), ADAPTIVE)
            x = self._exit(node.args[0], _pool_shape(node))
            return self.gaps.pool(layer_of(node), x, _pool_options(node))
        if op in _UNPOOL_RANKS:
            return self._unpool(node, _UNPOOL_RANKS[op])
        if op.startswith("fractional_max_pool") or ("dropout" in op and arguments(node).get("train")):
            raise ConversionError(
                f"the layer {layer_of(node)!r} ({op}) is random; if it is dropout, export in eval mode"
            )
        found = find_layer(node, program, self.gaps.is_open)
        if found and node in program.computed:
            return self._layer(node, found)
        if found and isinstance(node.meta["val"], torch.Tensor):
            self._constants[node] = program.constant(node)
        return None

    def _layer(self, node: fx.Node, found: Found) -> Node:
        inputs = [self._exit(source, found.before, found.inputs > 1) for source in node.args[: found.inputs]]
        return self.gaps.layer(layer_of(node), found, inputs)

    def _exit(self, source: Any, shape: Shape, broadcasts: bool = False) -> Tensor:
        self._exits.append((source, shape, broadcasts))
        return self.gaps.exit(shape, numpy_type(in_float32(source.meta["val"].dtype)))

    def _unpool(self, node: fx.Node, rank: int) -> Node:
        shape, output = (1, *shape_of(node.args[0]))[-rank - 2 :], (1, *shape_of(node))[-rank - 2 :]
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
        is_from_pool = node.target is operator.getitem and node.args[0] in self.cut_out
        return self.cut_out[node.args[0]].outputs[node.args[1]] if is_from_pool else None

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        program = self._program
        ranks = [len(shape_of(node)) for node in program.inputs]
        values: Values = {node: getattr(self, node.name) for node in self._constants}
        for node, x in zip(program.inputs, tensors, strict=False):
            values[node] = x.permute(inverse(end_order(x.ndim, ranks)))
        entries = dict(zip(self.gaps.entries, tensors[len(program.inputs) :], strict=True))
        for number, node in enumerate(self._calls):
            if node not in values and not op_of(node).startswith("_assert"):
                values[node] = getattr(self, f"step{number}")(partial(self._make, node, values, entries))
        outputs = [
            values[node].permute(end_order(values[node].ndim, ranks)) for node in program.outputs.values()
        ]
        exits = [
            _to_last(values[source].expand(shape) if broadcasts else values[source].reshape(shape))
            for source, shape, broadcasts in self._exits
        ]
        return (*outputs, *exits)

    def _make(self, node: fx.Node, values: Values, entries: dict[Tensor, torch.Tensor]) -> Any:
        if node not in self.cut_out:
            return lower(node, values, self.cut_out)
        written = [_to_first(entries[tensor]) for tensor in self.cut_out[node].outputs]
        results, structure = pytree.tree_flatten(node.meta["val"])
        shaped = [x.reshape(like.shape) for x, like in zip(written, results, strict=False)]
        # Nothing reads the results that a layer of ours lacks.
        return pytree.tree_unflatten(shaped + [None] * (len(results) - len(shaped)), structure)

    def name_after_layers(self, graph: Graph, outputs: Sequence[Tensor]) -> None:
        """Renames the tensors that litert-torch made of this module, given its outputs in order."""
        sources = [*self._program.outputs.values(), *(source for source, _, _ in self._exits)]
        returned = dict(zip(outputs, sources, strict=True))
        for node in graph.nodes:
            # A fused op lists several steps, starting with the last.
            step = re.search(r"_Step_step(\d+)", node.outputs[0].name)
            call = self._calls[int(step[1])] if step else returned.get(node.outputs[0])
            if call and node.op in WITH_WEIGHTS:
                call = _last_with_weights(call) or call
            name_after(node, layer_of(call) if call else "")

    def extents(self, traced: Sizes, trials: Sequence[Sizes]) -> dict[Node, list[Extent | None]]:
        """What the trials showed of each gap, given the run at the traced size."""
        keys, extents = list(traced.calls), {}
        for node, gap in self.cut_out.items():
            wanted = kind_of(op_of(node)), shape_of(node.args[0]), shape_of(node)
            alike = (n for n, key in enumerate(keys) if traced.calls[key].outline == wanted)
            if not node.meta.get(IS_ADDED) and (position := next(alike, None)) is not None:
                calls = [trial.calls.get(keys[position]) for trial in trials]
                extents[gap] = [call.extent if call else None for call in calls]
                del keys[: position + 1]
        return extents
