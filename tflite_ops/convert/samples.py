"""Takes the caller's arrays as people have them, and refuses those that the model cannot take."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import Exported
from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.graph import Graph


def as_arrays(name: str, inputs: Any) -> Arrays:
    """One array alone stands for a tuple of it. A torch tensor may carry a gradient or live on a GPU."""
    items = (inputs,) if hasattr(inputs, "shape") else inputs
    if not isinstance(items, tuple | list):
        raise ArgumentTypeError(f"{name} must be a tuple of arrays, not {type(inputs).__name__}")
    arrays = tuple(np.asarray(item.detach().cpu() if hasattr(item, "detach") else item) for item in items)
    for number, array in enumerate(arrays):
        if array.dtype.kind not in "biuf":
            raise ArgumentTypeError(f"{name}: input {number} holds {array.dtype}, not numbers")
        if not array.size:
            raise ArgumentError(f"{name}: input {number} is empty")
    return arrays


def require_fit(name: str, graph: Graph, arrays: Arrays) -> None:
    if len(arrays) != len(graph.inputs):
        raise ArgumentError(
            f"{name}: {len(arrays)} arrays were given, and the model takes {len(graph.inputs)}"
        )
    for number, (tensor, array) in enumerate(zip(graph.inputs, arrays, strict=True)):
        sizes = zip(tensor.sizes, array.shape, strict=False)
        if array.ndim != len(tensor.shape) or any(wanted not in (None, size) for wanted, size in sizes):
            raise ArgumentError(
                f"{name}: input {number} has shape {array.shape}, and the model takes {tensor.sizes}"
            )


class Spool:
    """Samples that can be read many times. They wait in a file: a training set may not fit in memory."""

    def __init__(
        self, name: str, samples: Any, examples: Arrays, file: IO[bytes], takes_levels: bool
    ) -> None:
        """`samples` is an iterable such as a DataLoader. `takes_levels` says that integers would be in doubt.

        What follows the model's inputs in an item, such as labels, is dropped, and batches are cut to size.
        """
        if not isinstance(samples, Iterable) or isinstance(samples, str | bytes):
            raise ArgumentTypeError(f"{name} must be an iterable of tuples, not {type(samples).__name__}")
        self.name = name
        self._file = file
        self._width = len(examples)
        self._starts: list[int] = []
        for item in samples:
            arrays = as_arrays(name, _inputs_in(name, item, examples))
            if len(arrays) != len(examples):
                raise ArgumentError(
                    f"{name}: {len(arrays)} arrays were given, and the model takes {len(examples)}"
                )
            if takes_levels and arrays[0].dtype.kind != "f" and examples[0].dtype.kind == "f":
                raise ArgumentError(
                    f"{name} holds {arrays[0].dtype}; give the normalised floats that the source takes"
                )
            for batch in _batches(arrays, examples):
                self._starts.append(file.tell())
                for x, like in zip(batch, examples, strict=True):
                    np.save(file, x.astype(like.dtype))
        if not self._starts:
            raise ArgumentError(f"{name} holds no inputs")

    def __iter__(self) -> Iterator[Arrays]:
        """In the source's layout."""
        for start in self._starts:
            self._file.seek(start)
            yield tuple(np.load(self._file) for _ in range(self._width))


@dataclass(frozen=True)
class Fitted:
    """The samples of a spool, if there is one, as the converted graph takes them."""

    spool: Spool | None
    exported: Exported
    graph: Graph

    def __iter__(self) -> Iterator[Arrays]:
        return map(self.exported.to_model_layout, self.as_given())

    def as_given(self) -> Iterator[Arrays]:
        if self.spool is not None:
            for sample in self.spool:
                require_fit(self.spool.name, self.graph, self.exported.to_model_layout(sample))
                yield sample


def _inputs_in(name: str, item: Any, examples: Arrays) -> Any:
    if isinstance(item, Mapping):
        alike = [x for x in item.values() if tuple(getattr(x, "shape", ()))[1:] == examples[0].shape[1:]]
        if len(examples) != 1 or len(alike) != 1:
            raise ArgumentError(
                f"{name}: nothing shows which of {list(item)} the model takes; "
                "give tuples, as in ((item['image'],) for item in loader)"
            )
        return alike
    if not isinstance(item, tuple | list):
        return item
    # A dataset for several inputs gives ((first, second), labels).
    is_nested = len(examples) > 1 and item and isinstance(item[0], tuple | list)
    return (item[0] if is_nested else item)[: len(examples)]


def _batches(arrays: Arrays, examples: Arrays) -> Iterator[Arrays]:
    """Of the example's size. A last one that is too small is filled by repeating it."""
    arrays = tuple(
        x[None] if x.ndim == like.ndim - 1 else x for x, like in zip(arrays, examples, strict=True)
    )
    given, wanted = ({x.shape[:1] for x in side} for side in (arrays, examples))
    if len(given) > 1 or len(wanted) > 1 or () in given | wanted:
        yield arrays
        return
    total, size = len(arrays[0]), len(examples[0])
    for start in range(0, total, size):
        rows = np.resize(np.arange(start, min(start + size, total)), size)
        yield tuple(x[rows] for x in arrays)
