"""Segment pictures and videos, and write a mask for each at its own size."""

import argparse
import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tflite_ops.cli.console import printable, quiet_stderr
from tflite_ops.cli.destinations import Destinations, plan_destinations
from tflite_ops.cli.files import drafting, write_atomically
from tflite_ops.cli.loading import blaming
from tflite_ops.cli.segmenting import Progress, add_segmenter_arguments, open_segmenter
from tflite_ops.errors import ArgumentError
from tflite_ops.media import drawing
from tflite_ops.media.folders import find_pictures
from tflite_ops.media.pictures import count_pages, load_pages, load_picture
from tflite_ops.media.video import VideoFrame, VideoReader, VideoWriter, is_video
from tflite_ops.segmenter import Segmentation, Segmenter

_EXTRAS = {
    "overlay": "the tinted picture, with a legend if the classes have names",
    "alpha": "a soft mask",
    "cutout": "the picture with a transparent background",
}
_MOST_VIDEO_CLASSES = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_segmenter_arguments(parser)
    parser.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="a picture, a folder of them, or a video"
    )
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="a folder for NAME_mask.png, or the one mask's file"
    )
    for kind, meaning in _EXTRAS.items():
        parser.add_argument(f"--{kind}", action="store_true", help=f"also write NAME_{kind}.png, {meaning}")
    parser.add_argument("--tint-background", action="store_true", help="tint class 0 in the overlay too")
    parser.add_argument("--guide", type=Path, metavar="PICTURE", help="a trimap, for a fourth input channel")


def run(args: argparse.Namespace) -> int:
    if args.tint_background and not args.overlay:
        raise ArgumentError("--tint-background has no effect without --overlay")
    sources = find_pictures(args.images)
    kinds = ["mask", *(kind for kind in _EXTRAS if getattr(args, kind))]
    with quiet_stderr(not args.verbose) as console:
        progress = Progress(console)
        pages = {path: _count_pages(path) for path in sources}
        plan = plan_destinations(pages, args.out, kinds, [args.model, *filter(None, [args.guide])])
        job = _Job(args, plan, progress)
        for folder in filter(Path.is_dir, args.images):
            for video in sorted(filter(is_video, folder.iterdir())):
                if video not in plan:
                    progress.note(f"{video}: a video in a folder is left out: name it to have it segmented")
        progress.each([path for path in sources if not is_video(path)], job.segment_picture)
        for path in filter(is_video, sources):
            with progress.going_on_after(path):
                job.segment_video(path)
    if len(job.written) == 1:
        print(printable(f"wrote {', '.join(map(str, job.written[0].values()))}"))
    elif job.written:
        print(printable(f"wrote {len(job.written)} masks to {job.written[0]['mask'].parent}"))
    return 1 if progress.failures else 0


def _count_pages(path: Path) -> int:
    """A file that cannot be read gets its error in its turn. A pipe can be read only once."""
    with contextlib.suppress(ArgumentError):
        return count_pages(path) if path.is_file() and not is_video(path) else 1
    return 1


class _Job:
    def __init__(
        self, args: argparse.Namespace, plan: dict[Path, list[Destinations]], progress: Progress
    ) -> None:
        self._args = args
        self._plan = plan
        self._progress = progress
        self._segmenter = open_segmenter(args.model, args)
        self._wants_alpha = args.alpha or args.cutout
        self._guide = args.guide and load_picture(args.guide)
        if self._guide and self._guide.mode == "RGB":
            self._guide = self._guide.convert("L")
        with blaming(args.model):
            self._segmenter.check_options(alpha=self._wants_alpha, guide=self._guide)
        self.written: list[Destinations] = []

    def segment_picture(self, path: Path) -> None:
        destinations = iter(self._plan[path])
        for picture in load_pages(path):
            files = next(destinations, None)
            if files is None:
                raise ArgumentError(
                    f"{path}: the pages after the first could not be counted, and are left out"
                )
            self._progress.note_scaling(path, self._segmenter, picture.height, picture.width)
            result = self._segment(self._segmenter, picture, path)
            for kind, drawn in self._drawings(picture, result):
                write_atomically(files[kind], drawing.png(drawn, is_flat=kind in ("mask", "alpha")))
            self.written.append(files)

    def segment_video(self, path: Path) -> None:
        segmenter = self._segmenter
        if segmenter.classes > _MOST_VIDEO_CLASSES:
            raise ArgumentError(
                f"{path}: a video holds {_MOST_VIDEO_CLASSES} classes, and the model has more"
            )
        if segmenter.takes_guide:
            segmenter = open_segmenter(self._args.model, self._args, video=True)
        [files] = self._plan[path]
        with contextlib.ExitStack() as stack:
            reader = stack.enter_context(contextlib.closing(VideoReader(path)))
            drafts = {kind: stack.enter_context(drafting(file)) for kind, file in files.items()}
            writers = {
                kind: stack.enter_context(contextlib.closing(VideoWriter(drafts[kind], file)))
                for kind, file in files.items()
            }

            def write(frame: VideoFrame, result: Segmentation) -> None:
                for kind, drawn in self._drawings(frame.levels, result):
                    writers[kind].write(np.asarray(drawn), frame)

            # One frame is written while the next is segmented.
            pool = stack.enter_context(ThreadPoolExecutor(1))
            writing: Future[None] | None = None
            for frame in self._progress.bar(reader, reader.expected_frames, "frame"):
                result = self._segment(segmenter, frame.levels, path)
                if writing:
                    writing.result()
                else:
                    self._progress.note_scaling(path, segmenter, *result.labels.shape)
                writing = pool.submit(write, frame, result)
            if writing:
                writing.result()
        self.written.append(files)

    def _segment(self, segmenter: Segmenter, frame: object, path: Path) -> Segmentation:
        with blaming(path):
            return segmenter(frame, alpha=self._wants_alpha, guide=self._guide)

    def _drawings(self, frame: drawing.Picture, result: Segmentation) -> Iterator[tuple[str, Image.Image]]:
        args = self._args
        is_black_and_white = self._segmenter.classes == 2 and self._segmenter.meaning != "labels"
        yield "mask", drawing.mask(result.labels, is_black_and_white)
        if args.overlay:
            names = self._segmenter.class_names
            yield "overlay", drawing.overlay(frame, result.labels, names, args.tint_background)
        if args.alpha and result.alpha is not None:
            yield "alpha", Image.fromarray(result.alpha)
        if args.cutout and result.alpha is not None:
            yield "cutout", drawing.cutout(frame, result.alpha)
