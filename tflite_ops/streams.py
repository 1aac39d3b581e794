"""Silences a standard stream of the whole process, since C++ knows nothing of sys.stderr."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def discarding(descriptor: int) -> Iterator[None]:
    try:
        original = os.dup(descriptor)
    except OSError:
        # The stream is closed, as a daemon's may be.
        yield
        return
    _flush()
    with open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), descriptor)
    try:
        yield
    finally:
        _flush()
        os.dup2(original, descriptor)
        os.close(original)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not stream.closed:
            stream.flush()
