"""Writing files so that no input is lost, and a failure leaves no partial one."""

import contextlib
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflite_ops.errors import ArgumentError


def protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuses an output that is one of the inputs, under any name or link."""
    taken = {_identity(path) for path in inputs if path.is_file()}
    for path in outputs:
        if path.is_file() and _identity(path) in taken:
            raise ArgumentError(f"{path} is an input, which is never overwritten: give -o another name")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields where to write. Until the new file is whole, an old one stays. Creates the folder if need be."""
    if path.exists() and not path.is_file():
        # A device or a pipe must not be replaced, and a folder gets the usual error.
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    with _naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with _naming(path):
            os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with drafting(path) as draft, _naming(path):
        draft.write_bytes(data)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
