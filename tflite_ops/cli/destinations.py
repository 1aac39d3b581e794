"""Names the files that `run` writes, and refuses names that would clash before any work starts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tflite_ops.cli.files import protect
from tflite_ops.errors import ArgumentError
from tflite_ops.media.pictures import looks_like_a_picture
from tflite_ops.media.video import CONTAINERS, is_video

# A page's or a video's file for each kind of result.
Destinations = dict[str, Path]


def plan_destinations(
    pages: Mapping[Path, int], out: Path, kinds: Sequence[str], other_inputs: Sequence[Path]
) -> dict[Path, list[Destinations]]:
    """`pages` counts the pages of each picture or video. The first of the kinds is the mask."""
    is_file = (looks_like_a_picture(out) or is_video(out)) and not out.is_dir()
    if is_file:
        _check_single_file(list(pages), out)
    elif out.exists() and not out.is_dir():
        raise ArgumentError(f"{out} is neither a folder nor a .png file")
    # Names are compared without case, as some file systems do.
    stems = Counter(path.stem.casefold() for path in pages)
    plan: dict[Path, list[Destinations]] = {}
    for path, count in pages.items():
        name = path.stem if stems[path.stem.casefold()] == 1 else path.name
        start = out.with_suffix("") if is_file else out / name
        starts = [start, *(f"{start}_page{number}" for number in range(2, count + 1))]
        plan[path] = [
            {kind: Path(f"{page}_{kind}{_suffix(path, kind)}") for kind in kinds} for page in starts
        ]
        if is_file:
            plan[path][0][kinds[0]] = out
    _check_distinct(plan)
    protect([*pages, *other_inputs], (file for _, file in _files(plan)))
    return plan


def _suffix(source: Path, kind: str) -> str:
    if not is_video(source):
        return ".png"
    # MP4 has no common codec with alpha.
    return ".mov" if kind == "cutout" else ".mp4"


def _files(plan: Mapping[Path, list[Destinations]]) -> list[tuple[Path, Path]]:
    return [(source, file) for source, pages in plan.items() for page in pages for file in page.values()]


def _check_single_file(sources: Sequence[Path], out: Path) -> None:
    if len(sources) > 1:
        raise ArgumentError(f"{out} names one file, but there are {len(sources)} pictures: give a folder")
    if is_video(sources[0]) and out.suffix.lower() not in CONTAINERS:
        raise ArgumentError(f"{out}: a video's masks are written as one of {', '.join(CONTAINERS)}")
    if not is_video(sources[0]) and out.suffix.lower() != ".png":
        raise ArgumentError(f"{out}: masks are written as .png, which keeps every label exact")


def _check_distinct(plan: Mapping[Path, list[Destinations]]) -> None:
    owners: dict[str, Path] = {}
    for source, file in _files(plan):
        if (owner := owners.setdefault(file.name.casefold(), source)) != source:
            raise ArgumentError(f"{owner} and {source} would both write {file.name}: run them separately")
