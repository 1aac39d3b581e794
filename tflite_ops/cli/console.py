"""Keeps the terminal clean: no escapes from files, and no log noise from runtimes and frameworks."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from tflite_ops.streams import discarding


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number_ranges(numbers: Iterable[int]) -> str:
    """Writes 1, 2, 3, 7 as "1-3 7"."""
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return " ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans) or "none"


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(" ".join(str(error).split()) or type(error).__name__)


def error_line(error: BaseException) -> str:
    return f"tflite-ops: {one_line(error)}"


@contextlib.contextmanager
def quiet_stderr(quiet: bool = True) -> Iterator[TextIO]:
    """Discards all that is written to standard error, and yields a stream that still reaches it."""
    if not quiet:
        yield sys.stderr
        return
    with open(os.dup(2), "w", buffering=1, errors="backslashreplace") as console, discarding(2):
        yield console
