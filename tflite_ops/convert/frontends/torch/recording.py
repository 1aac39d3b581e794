"""Watches the ATen calls of a module as it runs. A traced graph would hold at one size only."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.heads import Head, find_heads, saturates
from tflite_ops.convert.base.layout import Shape, last_order
from tflite_ops.convert.base.opening import Extent
from tflite_ops.convert.frontends.torch.program import in_float32, tensors_of

# The layers that are told their size, by what their ops' names share before and after decomposition.
_SIZED = re.compile("conv|pad|slice|upsample|expand|adaptive_avg|unpool")
_POOL = re.compile(r"(?:adaptive_)?max_pool([23])d(?:_with_indices)?")
_PICTURE_RANK = 4
# A position among the arguments of `aten.convolution`.
_IS_TRANSPOSED = 6


def kind_of(op: str) -> str | None:
    found = _SIZED.search(op)
    return found and found[0]


@dataclass(frozen=True)
class SizedCall:
    kind: str
    before: Shape
    after: Shape
    start: Shape

    @property
    def outline(self) -> tuple[str, Shape, Shape]:
        return self.kind, self.before, self.after

    @property
    def extent(self) -> Extent:
        return Extent(tuple(self.after[axis] for axis in last_order(_PICTURE_RANK)), self.start)


@dataclass(frozen=True)
class Sizes:
    """What one run shows of a module's sizes."""

    calls: dict[Any, SizedCall]
    """In running order. A call has the same key in every run, although others may be skipped in some."""
    outputs: Sequence[Shape]


@dataclass(frozen=True)
class Recording:
    outputs: Arrays
    landmarks: list[tuple[str, Array]]
    heads: list[Head]
    sizes: Sizes


@dataclass(eq=False)
class _Call:
    op: str
    layer: str = ""
    reads: list["_Call"] = field(default_factory=list)
    given: list[Array] = field(default_factory=list)
    """What a pool or a saturating op was given."""
    is_read: bool = False


def record(module: torch.nn.Module, inputs: Arrays) -> Recording:
    """Leaves hooks on the module."""
    tensors = tensors_of(inputs)
    recorder = _Recorder(module, tensors)
    with _on_one_thread(), torch.no_grad(), recorder:
        results = [result for result in pytree.tree_leaves(module(*tensors)) if result is not None]
    last = recorder.read(results)
    heads = find_heads(last, lambda call: call.op, lambda call: call.reads)
    outputs = tuple(result.numpy(force=True) for result in results)
    return Recording(
        outputs,
        [(pool.layer, pool.given[0]) for pool in recorder.pools if pool.is_read],
        [Head(call.layer, call.op, scores) for call in heads for scores in call.given],
        Sizes(recorder.sized, [output.shape for output in outputs]),
    )


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """On more, PyTorch leaves to chance which of two writes to a cell an unpool keeps."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class _Recorder(TorchDispatchMode):
    def __init__(self, module: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.pools: list[_Call] = []
        """Each stands for the writing of a pool's indices."""
        self.sized: dict[Any, SizedCall] = {}
        # The last call to write each storage that depends on the inputs. Views share their storage.
        self._writers = WeakIdKeyDictionary({x.untyped_storage(): _Call("input") for x in inputs})
        self._convolutions = 0
        self._repeats: Counter[Any] = Counter()
        self._layers: list[str] = [""]
        for name, layer in module.named_modules():
            if not isinstance(layer, torch.jit.ScriptModule):
                layer.register_forward_pre_hook(partial(self._enter, name))
                layer.register_forward_hook(self._leave)

    def _enter(self, name: str, *_: Any) -> None:
        self._layers.append(name)

    def _leave(self, *_: Any) -> None:
        self._layers.pop()

    def read(self, values: Any) -> list[_Call]:
        """The calls that wrote these, which now count as read."""
        calls = [self._writers[x.untyped_storage()] for x in self._computed(values)]
        for call in calls:
            call.is_read = True
        return calls

    def _computed(self, values: Any) -> list[torch.Tensor]:
        tensors = (x for x in pytree.tree_leaves(values) if isinstance(x, torch.Tensor))
        return [x for x in tensors if x.layout == torch.strided and x.untyped_storage() in self._writers]

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = function.overloadpacket.__name__
        given = self._computed((args, kwargs))
        # The call may write to what it is given.
        kept = [_copy(x) for x in given] if saturates(op) else []
        result = function(*args, **(kwargs or {}))
        if not given:
            return result
        self._note_size(op, args, result)
        if function.is_view:
            return result
        layer = fx.traceback.get_current_meta().get("custom", {}).get("layer") or self._layers[-1] or op
        call = _Call(op, layer, self.read(given), kept)
        if op == "convolution":
            # No search for heads goes further back, so what came before can be freed.
            call.reads = []
            self._convolutions += 1
        for x in pytree.tree_leaves(result):
            if isinstance(x, torch.Tensor) and x.layout == torch.strided:
                self._writers[x.untyped_storage()] = call
        if pool := _POOL.fullmatch(op):
            self._note_pool(call, args[0], int(pool[1]), result[1])
        return result

    def _note_pool(self, call: _Call, x: torch.Tensor, rank: int, indices: torch.Tensor) -> None:
        batch = x if x.ndim == rank + 2 else x[None]
        image = _copy(batch.permute(last_order(batch.ndim)))
        # Every 3D pool is one of our own.
        self.pools.append(_Call(call.op, call.layer, call.reads, [image], is_read=rank == 3))
        self._writers[indices.untyped_storage()] = self.pools[-1]

    def _note_size(self, op: str, args: Any, result: Any) -> None:
        kind = kind_of(op)
        if not kind or not isinstance(result, torch.Tensor) or {args[0].ndim, result.ndim} != {_PICTURE_RANK}:
            return
        if op == "convolution" and not args[_IS_TRANSPOSED]:
            return
        axis = args[1] % _PICTURE_RANK if op == "slice" and args[1:] else None
        place = self._convolutions, kind, axis
        self._repeats[place] += 1
        start = start_of(op, args[0].shape, args[1:])
        self.sized[place, self._repeats[place]] = SizedCall(
            kind, tuple(args[0].shape), tuple(result.shape), start
        )


def start_of(op: str, shape: Sequence[int], options: Sequence[Any]) -> Shape:
    """The row and column at which a pad or a slice of a picture starts, given the call's other arguments."""
    start = [0] * len(shape)
    if op == "slice" and len(options) > 1:
        axis, first = options[:2]
        start[axis] = slice(first, None).indices(shape[axis])[0]
    elif op in ("pad", "constant_pad_nd"):
        for axis, front in enumerate(options[0][::2]):
            start[-1 - axis] = -front
    return tuple(start[2:])


def _copy(x: torch.Tensor) -> Array:
    copied: Array = in_float32(x).numpy(force=True).copy()
    return copied
