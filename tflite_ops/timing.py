"""Times several calls in turn, so that a change in the machine's load or clock hits all of them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

_TURN_SECONDS = 0.02


@dataclass(frozen=True)
class Timing:
    """Seconds per call."""

    best: float
    median: float
    calls: int


def time_interleaved(
    contenders: Mapping[str, Callable[[], object]], seconds: float = 1.0, rounds: int = 5
) -> dict[str, Timing]:
    """Gives the contenders turns for about `seconds` in all, and at least `rounds` each.

    A turn starts with a call that is not timed. That call refills the caches, and runs while the last
    contender's worker threads are still spinning.
    """
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    deadline = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < deadline:
        for name, call in contenders.items():
            call()
            samples[name] += _turn(call)
        rounds -= 1
    return {name: Timing(min(times), statistics.median(times), len(times)) for name, times in samples.items()}


def _turn(call: Callable[[], object]) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + _TURN_SECONDS
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return times
