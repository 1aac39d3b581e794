"""What `run` and `evaluate` share: the segmenter's options, and the walk over many pictures."""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

from tflite_ops.cli.colours import add_colour_arguments
from tflite_ops.cli.console import error_line, printable
from tflite_ops.cli.loading import add_model_arguments, blaming, height_and_width
from tflite_ops.errors import Error
from tflite_ops.segmenter import LAYOUTS, MAX_PIXELS, MEANINGS, Segmenter

_CORES = os.cpu_count() or 1
_MOST_THREADS = 4
# While the model works on one picture, the others are being decoded or written.
_PICTURES_AT_ONCE = min(_CORES + 1, _MOST_THREADS)


def add_segmenter_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, threads=min(_CORES, _MOST_THREADS))
    add_colour_arguments(parser)
    group = parser.add_argument_group("the model's input and output")
    group.add_argument(
        "--size", type=height_and_width, metavar="HxW", help="resize the model's input to this"
    )
    group.add_argument(
        "--max-pixels",
        type=float,
        metavar="N",
        help=f"a resizable model gets a larger picture scaled down (default: {MAX_PIXELS}; inf for no limit)",
    )
    group.add_argument("--result", type=int, default=0, metavar="N", help="which output to read (default: 0)")
    group.add_argument(
        "--threshold",
        type=float,
        help="for a one-channel output (default: 0.5 for probabilities, 0 for logits)",
    )
    group.add_argument(
        "--meaning", choices=MEANINGS, help="what the output holds, if the model does not show it"
    )
    group.add_argument("--layout", choices=LAYOUTS, help="the output's, if the model does not show it")


def open_segmenter(model: Path, args: argparse.Namespace, video: bool = False) -> Segmenter:
    with blaming(model):
        return Segmenter(
            model,
            mean=args.mean,
            std=args.std,
            bgr=args.bgr,
            size=args.size,
            max_pixels=args.max_pixels,
            output=args.result,
            threshold=args.threshold,
            meaning=args.meaning,
            layout=args.layout,
            video=video,
            num_threads=args.threads,
            runtime=args.runtime,
            fuse=args.fuse,
        )


class Progress:
    """Tells the user what happens, and counts the files that failed."""

    def __init__(self, console: TextIO) -> None:
        self._console = console
        self.failures = 0

    def note(self, text: str) -> None:
        self._write(printable(f"tflite-ops: {text}"))

    def bar(self, items: Any, total: int | None, unit: str) -> Any:
        if total in (0, 1):
            return items
        # Importing it takes as long as a small picture does.
        from tqdm import tqdm

        # None shows the bar on a terminal only.
        return tqdm(items, total=total, unit=unit, file=self._console, disable=None)

    @contextlib.contextmanager
    def going_on_after(self, path: Path) -> Iterator[None]:
        """Reports a file's failure. One of the system, such as a full disk, would hit the rest as well."""
        try:
            yield
        except (Error, MemoryError) as error:
            shown = error if isinstance(error, Error) else Error(f"{path}: there is not enough memory for it")
            self._write(error_line(shown))
            self.failures += 1

    def each(self, paths: Sequence[Path], work: Callable[[Path], object]) -> None:
        """Works on several pictures at once."""
        pool = ThreadPoolExecutor(_PICTURES_AT_ONCE)
        try:
            tasks = {path: pool.submit(work, path) for path in paths}
            for path in self.bar(paths, len(paths), "picture"):
                with self.going_on_after(path):
                    # A failed task holds on to its picture.
                    tasks.pop(path).result()
        finally:
            pool.shutdown(cancel_futures=True)

    def note_scaling(self, path: Path, segmenter: Segmenter, height: int, width: int) -> None:
        if size := segmenter.scaled_down_to(height, width):
            self.note(
                f"{path}: scaled down from {height}x{width} to {size[0]}x{size[1]} for the model; "
                "--max-pixels lifts the limit"
            )

    def _write(self, line: str) -> None:
        from tqdm import tqdm

        tqdm.write(line, self._console)
