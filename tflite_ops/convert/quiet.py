"""Keeps the frameworks' chatter off the caller's terminal."""

import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout

from tflite_ops.streams import discarding

log = logging.getLogger("tflite_ops.convert")

_STANDARD_STREAMS = (1, 2)
# The streams belong to the process, so two conversions must not move them at once.
_one_at_a_time = threading.RLock()


@contextmanager
def stage(title: str) -> Iterator[None]:
    log.info(title)
    with quietly():
        yield


@contextmanager
def quietly() -> Iterator[None]:
    """Unless our logger is at DEBUG, what is printed is discarded, and our own records wait till the end."""
    if log.isEnabledFor(logging.DEBUG):
        yield
        return
    with _one_at_a_time, _holding_records(), ExitStack() as stack:
        for descriptor in _STANDARD_STREAMS:
            stack.enter_context(discarding(descriptor))
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        yield


@contextmanager
def _holding_records() -> Iterator[None]:
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        held.append(record)
        return False

    log.addFilter(hold)
    try:
        yield
    finally:
        log.removeFilter(hold)
        for record in held:
            log.handle(record)
