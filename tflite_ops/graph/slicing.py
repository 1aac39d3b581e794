"""The ranges that OpenCV's Slice and Crop layers select, in Python's terms."""

from collections.abc import Sequence
from itertools import pairwise

from tflite_ops.errors import ArgumentError

Sizes = Sequence[int | None]


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ArgumentError(f"axis is {axis}; the tensor has {rank} axes")
    return axis % rank


def slice_ranges(
    shape: Sequence[int], begin: Sequence[int], size: Sequence[int] | None, end: Sequence[int] | None
) -> list[slice]:
    """One range per axis. A size of -1 takes the rest, and an end of -1 keeps the last element."""
    limits = end if size is None else size
    if limits is None or (size is not None and end is not None):
        raise ArgumentError("slice takes exactly one of size and end")
    if not len(begin) == len(limits) <= len(shape):
        raise ArgumentError(
            f"begin {begin} and {limits} must be equally long, with at most {len(shape)} axes"
        )
    ranges = []
    for axis, (start, limit, length) in enumerate(zip(begin, limits, shape, strict=False)):
        if size is not None and limit != -1 and not 0 < limit <= length - start:
            raise ArgumentError(f"size {limit} from {start} does not fit axis {axis}, of length {length}")
        stop = (limit + 1 or None) if limit < 0 else limit if size is None else start + limit
        if start < 0 or not range(length)[start:stop]:
            raise ArgumentError(f"the slice from {start} is empty or outside axis {axis}, of length {length}")
        ranges.append(slice(start, stop))
    return ranges + [slice(0, None)] * (len(shape) - len(ranges))


def cut_ranges(length: int, points: Sequence[int]) -> list[tuple[int, int]]:
    """The begin and size of each part. The last size is -1, the rest."""
    if any(a >= b for a, b in pairwise([0, *points, length])):
        raise ArgumentError(f"the slice points {points} must rise, and lie inside an axis of length {length}")
    starts = [0, *points]
    return [(a, b - a) for a, b in pairwise(starts)] + [(starts[-1], -1)]


def crop_offsets(sizes: Sizes, like: Sizes, axis: int | None, offset: int | Sequence[int]) -> dict[int, int]:
    """The offset on each cropped axis: those from `axis` on, or else all but the first and last."""
    rank = len(sizes)
    if len(like) != rank:
        raise ArgumentError(f"cannot crop a tensor of {rank} axes like one of {len(like)}")
    axes = range(1, rank - 1) if axis is None else range(positive_axis(axis, rank), rank)
    offsets = list(offset) if isinstance(offset, Sequence) else [offset]
    if len(offsets) == 1:
        offsets *= len(axes)
    if not axes or len(offsets) != len(axes) or min(offsets) < 0:
        raise ArgumentError(
            f"offset is {offset}; it must be one number from 0 up, or one for each of {len(axes)} axes"
        )
    for cropped, start in zip(axes, offsets, strict=True):
        have, want = sizes[cropped], like[cropped]
        if have is not None and want is not None and start + want > have:
            raise ArgumentError(
                f"a crop of {want} from {start} passes the end of axis {cropped}, of length {have}"
            )
    return dict(zip(axes, offsets, strict=True))
