"""Takes the caller's arrays as people have them, and refuses those that the model cannot take."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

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


def read_samples(name: str, samples: Any, exported: Exported, graph: Graph) -> Iterator[Arrays]:
    """Inputs in the source's layout and types, from an iterable such as a DataLoader.

    What follows the model's inputs in an item, such as labels, is dropped. Batches are cut to the model's.
    """
    if not isinstance(samples, Iterable) or isinstance(samples, str | bytes):
        raise ArgumentTypeError(
            f"{name} must be an iterable of tuples of arrays, not {type(samples).__name__}"
        )
    count = 0
    for item in samples:
        arrays = as_arrays(name, _inputs_in(name, item, graph))
        for batch in _batches(arrays, exported.inputs):
            require_fit(name, graph, exported.to_model_layout(batch))
            count += 1
            yield tuple(x.astype(like.dtype) for x, like in zip(batch, exported.inputs, strict=True))
    if not count:
        raise ArgumentError(f"{name} holds no inputs")


def _inputs_in(name: str, item: Any, graph: Graph) -> Any:
    if isinstance(item, Mapping):
        keys = [tensor.name for tensor in graph.inputs]
        if not set(keys) <= set(item):
            raise ArgumentError(
                f"{name}: an item has the keys {list(item)}, and the model's inputs are {keys}; "
                "give tuples, as in ((item['image'],) for item in loader)"
            )
        return [item[key] for key in keys]
    if not isinstance(item, tuple | list):
        return item
    # A dataset for several inputs gives ((first, second), labels).
    is_nested = len(graph.inputs) > 1 and item and isinstance(item[0], tuple | list)
    return (item[0] if is_nested else item)[: len(graph.inputs)]


def _batches(arrays: Arrays, examples: Arrays) -> Iterator[Arrays]:
    """Of the example's size. A last one that is too small for a fixed batch is filled by repeating it."""
    if len(arrays) != len(examples):
        yield arrays
        return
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
