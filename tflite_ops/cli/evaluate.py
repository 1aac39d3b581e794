"""Score a model against labelled pictures: pixel accuracy, and IoU for each class."""

import argparse
import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.cli.console import printable, quiet_stderr
from tflite_ops.cli.loading import blaming
from tflite_ops.cli.scores import Confusion
from tflite_ops.cli.segmenting import Progress, add_segmenter_arguments, open_segmenter
from tflite_ops.errors import ArgumentError
from tflite_ops.media.folders import find_pictures
from tflite_ops.media.pictures import count_pages, load_picture, load_stored
from tflite_ops.segmenter import Segmenter

Record = dict[str, Any]
_LARGEST_LABEL = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_segmenter_arguments(parser)
    parser.add_argument("pictures", type=Path, metavar="PICTURES", help="a folder of pictures")
    parser.add_argument(
        "labels", type=Path, metavar="LABELS", help="a folder with NAME.png or NAME_mask.png for each picture"
    )
    parser.add_argument(
        "--ignore",
        type=int,
        action="append",
        default=[],
        metavar="N",
        help="a label whose pixels do not count",
    )
    parser.add_argument(
        "--against", type=Path, metavar="MODEL", help="a second model, to show beside the first"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    pairs = _pairs(args.pictures, args.labels)
    models = [args.model, *filter(None, [args.against])]
    with quiet_stderr(not args.verbose) as console:
        progress = Progress(console)
        segmenters = [open_segmenter(model, args) for model in models]
        confusions = [Confusion(segmenter.classes, args.ignore) for segmenter in segmenters]
        lock = threading.Lock()

        def score(path: Path) -> None:
            picture, truth = _load_pair(path, pairs[path])
            progress.note_scaling(path, segmenters[0], picture.height, picture.width)
            with blaming(path):
                found = [segmenter(picture).labels for segmenter in segmenters]
            with lock:
                for confusion, labels in zip(confusions, found, strict=True):
                    confusion.add(truth, labels, pairs[path])

        progress.each(list(pairs), score)
    report = {
        "pictures": len(pairs) - progress.failures,
        "models": [_scores(*parts) for parts in zip(models, segmenters, confusions, strict=True)],
    }
    print(json.dumps(report, indent=2) if args.json else "\n".join(_lines(report)))
    return 1 if progress.failures else 0


def _pairs(pictures: Path, labels: Path) -> dict[Path, Path]:
    """Each picture's labels."""
    if pictures.is_file() and labels.is_file():
        return {pictures: labels}
    by_name = defaultdict(list)
    for path in find_pictures([labels]):
        by_name[path.stem].append(path)
    found = find_pictures([pictures])
    pairs = {}
    for path in found:
        names = (path.stem, f"{path.stem}_mask", f"{path.name}_mask")
        pairs[path] = [file for name in names for file in by_name[name] if file.resolve() != path.resolve()]
    # The two may share a folder.
    used = {file.resolve() for files in pairs.values() for file in files}
    pairs = {path: files for path, files in pairs.items() if files or path.resolve() not in used}
    for path, files in pairs.items():
        if not files:
            raise ArgumentError(f"{path}: {labels} has no {path.stem}.png or {path.stem}_mask.png for it")
        if len(files) > 1 or path.resolve() in used:
            other = files[1] if len(files) > 1 else path
            raise ArgumentError(f"{files[0]} and {other} could both be labels: keep only labels in {labels}")
    return {path: files[0] for path, files in pairs.items()}


def _load_pair(path: Path, label_path: Path) -> tuple[Any, NDArray[np.uint16]]:
    for file in (path, label_path):
        if count_pages(file) > 1:
            raise ArgumentError(f"{file}: it has several pages; save each as a file of its own")
    picture = load_picture(path)
    stored = load_stored(label_path)
    if stored.format in ("JPEG", "MPO"):
        raise ArgumentError(f"{label_path}: JPEG does not keep labels exact: save them as PNG")
    truth = np.asarray(stored)
    if truth.ndim == 3:
        colours = truth[..., : 1 if stored.mode == "LA" else 3]
        if (colours != truth[..., :1]).any():
            raise ArgumentError(
                f"{label_path}: it holds colours, and labels are grey levels or palette numbers"
            )
        truth = truth[..., 0]
    if stored.size != picture.size:
        sizes = [f"{image.height}x{image.width}" for image in (stored, picture)]
        raise ArgumentError(f"{label_path}: the labels are {sizes[0]}, and the picture is {sizes[1]}")
    if truth.dtype.kind == "f" or not 0 <= truth.min() <= truth.max() <= _LARGEST_LABEL:
        raise ArgumentError(f"{label_path}: labels must be whole numbers from 0 to {_LARGEST_LABEL}")
    return picture, truth.astype(np.uint16)


def _scores(model: Path, segmenter: Segmenter, confusion: Confusion) -> Record:
    with blaming(model):
        scores = confusion.scores()
    names = segmenter.class_names or []
    return {
        "model": str(model),
        "pixels": scores.pixels,
        "pixel_accuracy": scores.accuracy,
        "mean_iou": scores.mean_iou,
        "classes": [
            {"label": label, "name": names[label] if label < len(names) else None, "iou": iou}
            for label, iou in scores.ious.items()
        ],
    }


def _lines(report: Record) -> Iterator[str]:
    models: Sequence[Record] = report["models"]
    ious = [{entry["label"]: entry["iou"] for entry in model["classes"]} for model in models]
    entries = [entry for model in models for entry in model["classes"]]
    names: dict[int, str] = {}
    for entry in entries:
        names[entry["label"]] = names.get(entry["label"]) or entry["name"] or ""
    rows = {
        "Pixel accuracy": [model["pixel_accuracy"] for model in models],
        "Mean IoU": [model["mean_iou"] for model in models],
        **{
            printable(f"{label:>5} {names[label]}"): [iou.get(label) for iou in ious]
            for label in sorted(names)
        },
    }
    count = report["pictures"]
    table = [[f"{count} picture{'s' * (count != 1)}", *(printable(model["model"]) for model in models)]]
    table += [[title, *("-" if v is None else f"{v:.2%}" for v in values)] for title, values in rows.items()]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for title, *cells in table:
        yield "  ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
