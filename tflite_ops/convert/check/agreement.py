"""Measures how close a quantized model comes to the float one, in the terms that fit each output."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.masks import LABELS, LOGITS, PROBABILITIES, Mask
from tflite_ops.convert.check.cells import differences, peak

# A cell is a near-tie if its best class leads by less than this share of the picture's mean lead.
_NEAR_TIE = 0.1
# A class's IoU is chance if it has fewer cells than this, or less than this share of the foreground.
_LEAST_CELLS = 16
_LEAST_SHARE = 0.01
# Probabilities are a matte if most of them lie between these.
_SOFT = (0.1, 0.9)


@dataclass(frozen=True)
class _Overlap:
    """Cells by class."""

    shared: Counter[int] = field(default_factory=Counter)
    got: Counter[int] = field(default_factory=Counter)
    expected: Counter[int] = field(default_factory=Counter)

    @staticmethod
    def of(got: Array, expected: Array) -> "_Overlap":
        return _Overlap(_counted(got[got == expected]), _counted(got), _counted(expected))

    def __add__(self, other: "_Overlap") -> "_Overlap":
        return _Overlap(self.shared + other.shared, self.got + other.got, self.expected + other.expected)

    @property
    def equal(self) -> float:
        return self.shared.total() / self.expected.total()

    @property
    def mean_iou(self) -> float:
        return self._mean_iou(least_cells=1)

    @property
    def mean_iou_without_strays(self) -> float:
        """The foreground is all but the commonest class."""
        foreground = self.expected.total() - max(self.expected.values(), default=0)
        return self._mean_iou(max(_LEAST_CELLS, _LEAST_SHARE * foreground))

    def _mean_iou(self, least_cells: float) -> float:
        unions = self.got + self.expected - self.shared
        ious = [self.shared[label] / cells for label, cells in unions.items() if cells >= least_cells]
        return float(np.mean(ious or [1]))


def _counted(labels: Array) -> Counter[int]:
    classes, counts = np.unique(labels, return_counts=True)
    return Counter(dict(zip(classes.tolist(), counts.tolist(), strict=True)))


@dataclass(frozen=True)
class Agreement:
    """Of one output. Those of several runs add up."""

    mask: Mask | None
    cells: int
    error: float
    magnitude: float
    peak: float
    soft_cells: int = 0
    labels: _Overlap = field(default_factory=_Overlap)
    decided: _Overlap = field(default_factory=_Overlap)

    @staticmethod
    def of(got: Array, expected: Array, mask: Mask | None) -> "Agreement":
        if expected.dtype.kind == "f":
            error = float(differences(got, expected).sum(dtype=np.float64))
            magnitude = float(np.nan_to_num(np.abs(expected), posinf=0).sum(dtype=np.float64))
        else:
            error = float(np.count_nonzero(got != expected))
            magnitude = expected.size
        numbers = Agreement(mask, expected.size, error, magnitude, peak(expected))
        if mask is None:
            return numbers
        given, wanted = mask.labels(got), mask.labels(expected)
        labels = _Overlap.of(given, wanted)
        if mask.meaning.kind == LABELS:
            return replace(numbers, labels=labels, decided=labels)
        runner_up, best = np.partition(mask.scores(expected), -2)[:, -2:].T
        lead = np.nan_to_num(best - runner_up)
        is_decided = lead > _NEAR_TIE * lead.mean(dtype=np.float64)
        low, high = np.interp(_SOFT, (0, 1), mask.meaning.span)
        return replace(
            numbers,
            soft_cells=int(np.count_nonzero((expected > low) & (expected < high))),
            labels=labels,
            decided=_Overlap.of(given[is_decided], wanted[is_decided]),
        )

    def __add__(self, other: "Agreement") -> "Agreement":
        sums = ("cells", "error", "magnitude", "soft_cells", "labels", "decided")
        added = {name: getattr(self, name) + getattr(other, name) for name in sums}
        return replace(self, peak=max(self.peak, other.peak), **added)

    @property
    def score(self) -> float:
        """From 0 to 1. The share of equal labels alone would not miss a small object that has vanished."""
        if not self._has_labels:
            return max(0.0, 1 - self.relative_error)
        return min(self.labels.equal, self.decided.mean_iou_without_strays)

    @property
    def relative_error(self) -> float:
        return self.error / self.magnitude if self.magnitude else float(self.error > 0)

    @property
    def has_one_label(self) -> bool:
        """In the float model, on every run."""
        return len(self.labels.expected) == 1

    def __str__(self) -> str:
        parts = []
        if self._has_labels:
            parts.append(f"{self.labels.equal:.2%} of labels agree")
            decided = self.decided.mean_iou_without_strays
            parts.append(
                f"mean IoU {self.labels.mean_iou:.3f} ({decided:.3f} without near-ties and rare classes)"
            )
        if not self._has_labels or (self.mask and self.mask.meaning.kind == PROBABILITIES):
            parts.append(f"mean error {self.error / self.cells:.3g} in values of up to {self.peak:.3g}")
        return f"agreement {self.score:.3f}: {', '.join(parts)}"

    @property
    def _has_labels(self) -> bool:
        if not self.mask:
            return False
        kind = self.mask.meaning.kind
        is_matte = self.mask.channels == 1 and self.soft_cells > self.cells / 2
        return kind in (LABELS, LOGITS) or (kind == PROBABILITIES and not is_matte)
