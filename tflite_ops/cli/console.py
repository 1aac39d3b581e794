"""Keeps the terminal clean: no escapes from files, and no log noise from runtimes and frameworks."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(" ".join(str(error).split()) or type(error).__name__)


def report(error: BaseException, stream: TextIO | None = None) -> None:
    print(f"tflite-ops: {one_line(error)}", file=stream or sys.stderr)


@contextlib.contextmanager
def quiet_stderr(quiet: bool = True) -> Iterator[TextIO]:
    """Discards all that is written to standard error, and yields a stream that still reaches it."""
    if not quiet:
        yield sys.stderr
        return
    sys.stderr.flush()
    with (
        open(os.dup(2), "w", buffering=1, errors="backslashreplace") as console,
        open(os.devnull, "w") as sink,
    ):
        os.dup2(sink.fileno(), 2)
        try:
            yield console
        finally:
            sys.stderr.flush()
            os.dup2(console.fileno(), 2)
