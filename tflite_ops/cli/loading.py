"""Opens a model in a runtime, for the commands that run one."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tflite_ops
from tflite_ops.errors import ArgumentError, Error
from tflite_ops.segmenter.arguments import model_content


def add_model_arguments(parser: argparse.ArgumentParser, threads: int) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .tflite file")
    group = parser.add_argument_group("runtime")
    group.add_argument(
        "--runtime", choices=("litert", "tflite_runtime", "tensorflow"), help="default: the first installed"
    )
    group.add_argument("--threads", type=positive, default=threads, metavar="N", help="default: %(default)s")
    group.add_argument(
        "--no-fuse", dest="fuse", action="store_false", help="leave convolutions to the runtime"
    )
    group.add_argument("-v", "--verbose", action="store_true", help="show the runtime's log")


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 65535")
    return int(text)


def height_and_width(text: str) -> tuple[int, int]:
    height, separator, width = text.partition("x")
    return positive(height), positive(width if separator else height)


def read_model_file(path: Path) -> bytes:
    with blaming(path):
        return model_content(path)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Names the file in an error. Runtimes raise plain ValueError and RuntimeError."""
    try:
        yield
    except (Error, ValueError, RuntimeError) as error:
        raise ArgumentError(f"{path}: {error}") from error


def open_interpreter(content: bytes, args: argparse.Namespace) -> Any:
    return tflite_ops.Interpreter(
        model_content=content, runtime=args.runtime, fuse=args.fuse, num_threads=args.threads
    )
