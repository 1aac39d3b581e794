"""Which nodes write and read each tensor, kept up to date however a graph is edited."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tflite_ops.graph.model import Node, Tensor

_Item = TypeVar("_Item")


class WatchedList(list[_Item]):
    """A list that calls each of its `watchers` once, at its next change."""

    def __init__(self, items: Iterable[_Item] = ()) -> None:
        super().__init__(items)
        self.watchers: list[Callable[[], object]] = []

    def announce(self) -> None:
        while self.watchers:
            self.watchers.pop()()

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # A copy has no watchers.
        return type(self), (list(self),)


def _announcing(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def change(self: WatchedList[Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(self, *arguments, **keywords)
        finally:
            self.announce()

    return change


# What a list can do and a tuple cannot is what changes it.
for _name in {*vars(list)} - {*dir(tuple), "copy", "__reversed__"}:
    setattr(WatchedList, _name, _announcing(getattr(list, _name)))


def assign_watched(owner: object, name: str, items: Iterable[Any]) -> None:
    """Sets an attribute to a watched copy of `items`, which counts as a change of the list that it held."""
    old = vars(owner).get(name)
    if items is not old:
        vars(owner)[name] = WatchedList(items)
        if old is not None:
            old.announce()


class Links:
    """An index of one graph's nodes. A query first catches up with the edits since the last."""

    def __init__(self) -> None:
        self._nodes: list[Node] | None = None
        self._positions: dict[Node, int] = {}
        self._edited: set[Node] = set()
        self._recorded: dict[Node, tuple[frozenset[Tensor], ...]] = {}
        self._readers: dict[Tensor, set[Node]] = defaultdict(set)
        self._writers: dict[Tensor, set[Node]] = defaultdict(set)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def readers(self, nodes: list[Node], tensor: Tensor) -> list[Node]:
        self._catch_up(nodes)
        return sorted(self._readers.get(tensor, ()), key=self._positions.__getitem__)

    def writers(self, nodes: list[Node], tensor: Tensor) -> list[Node]:
        self._catch_up(nodes)
        return sorted(self._writers.get(tensor, ()), key=self._positions.__getitem__)

    def _catch_up(self, nodes: list[Node]) -> None:
        if nodes is not self._nodes:
            self._nodes, self._positions = nodes, dict(zip(nodes, range(len(nodes)), strict=True))
            self._edited.update(self._positions.keys() ^ self._recorded.keys())
            _watch(nodes, functools.partial(setattr, self, "_nodes", None))
        while self._edited:
            self._record(self._edited.pop())

    def _record(self, node: Node) -> None:
        tables = self._readers, self._writers
        for table, tensors in zip(tables, self._recorded.pop(node, ()), strict=False):
            for tensor in tensors:
                table[tensor].remove(node)
        if node not in self._positions:
            return
        self._recorded[node] = frozenset(node.inputs), frozenset(node.outputs)
        for table, ends in zip(tables, (node.inputs, node.outputs), strict=True):
            _watch(ends, functools.partial(self._edited.add, node))
            for tensor in ends:
                table[tensor].add(node)


def _watch(items: list[Any], watcher: Callable[[], object]) -> None:
    assert isinstance(items, WatchedList)
    items.watchers.append(watcher)
