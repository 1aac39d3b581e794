"""Counts how a model's labels compare with the true ones, over many pictures."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError

_WHITE = 255
# Past this many pairs of labels, sorting a picture's pairs is cheaper than a table of all.
_LARGEST_TABLE = 1 << 20


class Scores(NamedTuple):
    pixels: int
    accuracy: float
    # Of each class that the true labels or the model's hold.
    ious: dict[int, float]

    @property
    def mean_iou(self) -> float:
        return sum(self.ious.values()) / len(self.ious)


class Confusion:
    def __init__(self, classes: int, ignored: Collection[int]) -> None:
        self._classes = classes
        self._ignored = set(ignored)
        self._counts: Counter[tuple[int, int]] = Counter()
        # A file that holds each true label, to name in an error.
        self._files: dict[int, Path] = {}

    def add(self, truth: NDArray[np.uint16], found: NDArray[Any], file: Path) -> None:
        codes = truth.astype(np.int64).ravel()
        codes *= self._classes
        codes += found.ravel()
        if codes.max() < _LARGEST_TABLE:
            table = np.bincount(codes)
            present = np.flatnonzero(table)
            counts = table[present]
        else:
            present, counts = np.unique(codes, return_counts=True)
        for code, count in zip(present.tolist(), counts.tolist(), strict=True):
            true, given = divmod(code, self._classes)
            if true not in self._ignored:
                self._counts[true, given] += count
                self._files[true] = min(file, self._files.get(true, file))

    def scores(self) -> Scores:
        if not self._counts:
            raise ArgumentError("no pixel was scored")
        # A mask of two classes is often saved in black and white. Beside a 1, white is something else.
        renamed = {_WHITE: 1} if self._classes == 2 and 1 not in self._files else {}
        for true, file in sorted(self._files.items()):
            if renamed.get(true, true) >= self._classes:
                raise ArgumentError(
                    f"the model has {self._classes} classes, and {file} holds the label {true}: "
                    f"if that marks pixels with no class, give --ignore {true}"
                )
        hits: Counter[int] = Counter()
        unions: Counter[int] = Counter()
        for (stored, given), count in self._counts.items():
            true = renamed.get(stored, stored)
            hits[true] += count * (true == given)
            for label in {true, given} - self._ignored:
                unions[label] += count
        pixels = self._counts.total()
        return Scores(
            pixels, hits.total() / pixels, {label: hits[label] / unions[label] for label in sorted(unions)}
        )
