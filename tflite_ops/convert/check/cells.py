"""Compares two arrays cell by cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array

# Runtimes flush what is near the smallest float to zero.
_NEGLIGIBLE = 1e-30
# A head saturates at about this size, so scores need no finer unit.
_UNIT_SCORE = 1.0
# Scores are measured against at most this many times their lower quartile, since a class that is masked
# with -1e9 would otherwise hide every error.
_USUAL_SPREAD = 100
_QUARTILE_SAMPLES = 100_000
# An error within this factor of what a nudge to the inputs does to the source is rounding.
_ROUNDING_FACTOR = 16


@dataclass(frozen=True)
class Fault:
    text: str
    errors: Array | None = None
    """Zero in each cell that is close enough. None if the shapes differ."""

    def is_rounding(self, movement: Callable[[], Array]) -> bool:
        """Whether the source is as unsteady in the wrong cells, given how far a nudge moves each cell."""
        if self.errors is None or not np.isfinite(self.errors).all():
            return False
        wrong = self.errors > 0
        return bool(np.median(self.errors[wrong]) <= _ROUNDING_FACTOR * np.median(movement()[wrong]))


def fault_in(got: Array, expected: Array, tolerance: float, allowance: float = 0) -> Fault | None:
    """Floats may be off by `tolerance` of the largest magnitude, and a share `allowance` of cells by more."""
    limit = tolerance * peak(expected) + _NEGLIGIBLE if expected.dtype.kind == "f" else 0
    return _fault(got, expected, limit, allowance)


def fault_in_scores(got: Array, expected: Array, tolerance: float) -> Fault | None:
    magnitudes = np.nan_to_num(np.abs(expected), posinf=0)
    sample = magnitudes[magnitudes > 0][:: 1 + magnitudes.size // _QUARTILE_SAMPLES]
    usual = _USUAL_SPREAD * float(np.quantile(sample, 0.25)) if sample.size else 0
    scale = min(peak(expected), max(_UNIT_SCORE, usual))
    return _fault(got, expected, tolerance * np.maximum(magnitudes, scale) + _NEGLIGIBLE, allowance=0)


def _fault(got: Array, expected: Array, limit: Array | float, allowance: float) -> Fault | None:
    if got.shape != expected.shape:
        return Fault(f"the shape is {got.shape} instead of {expected.shape}")
    errors = differences(got, expected)
    errors[errors <= limit] = 0
    wrong = np.count_nonzero(errors)
    if wrong <= allowance * errors.size:
        return None
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return Fault(
        f"{wrong} of {errors.size} cells are off, by up to {errors.max():.3g} in values of up to "
        f"{peak(expected):.3g} ({got[worst]:.6g} instead of {expected[worst]:.6g} at {worst})",
        errors,
    )


def differences(got: Array, expected: Array) -> Array:
    """A NaN or an infinity matches only itself."""
    dtype = np.result_type(got, expected, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.array(np.abs(np.subtract(got, expected, dtype=dtype)))
    if np.isfinite(errors).all():
        return errors
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


def peak(values: Array) -> float:
    magnitudes = np.abs(values if values.dtype.kind == "f" else values.astype(np.float64))
    return float(np.max(magnitudes, where=np.isfinite(magnitudes), initial=0))
