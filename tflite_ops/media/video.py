"""Reads and writes video files through PyAV."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError, Error

_SUFFIXES = ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv"
# FFmpeg would also follow playlists, to other files and to the network.
_READ_OPTIONS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts,ogg", "protocol_whitelist": "file"}
CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_DEFAULT_RATE = Fraction(25)
_QUARTER_TURN = 90
# FFmpeg's codes. Players take an untagged picture to be BT.601 or BT.709 by its size.
_BT601 = 6
_LIMITED_RANGE = 1
_FULL_RANGE = 2


class _Coding(NamedTuple):
    source_format: str
    codec: str
    pixel_format: str
    options: dict[str, str]


# By the number of channels. Grey is lossless, as its levels may be labels.
_CODINGS = {
    1: _Coding("gray", "libx264", "gray", {"qp": "0", "preset": "ultrafast"}),
    3: _Coding("rgb24", "libx264", "yuv420p", {"crf": "20", "preset": "veryfast"}),
    4: _Coding("rgba", "qtrle", "argb", {}),
}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES.split()


@dataclass(frozen=True)
class Timing:
    """What a result needs, to play as its source does."""

    rate: Fraction
    time_base: Fraction
    pixel_aspect: Fraction | None


class VideoFrame(NamedTuple):
    levels: NDArray[np.uint8]  # RGB, upright.
    time: int
    duration: int
    timing: Timing


class VideoReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _failing_as(path):
            self._container = _av().open(str(path.absolute()), container_options=_READ_OPTIONS)
        if not self._container.streams.video:
            self.close()
            raise ArgumentError(f"{path}: the file holds no video")
        self._stream = self._container.streams.video[0]
        self._stream.codec_context.thread_type = "AUTO"
        self._rate = self._stream.average_rate or self._stream.guessed_rate or _DEFAULT_RATE
        seconds = (self._container.duration or 0) / _av().time_base
        self.expected_frames: int | None = self._stream.frames or round(seconds * self._rate) or None

    def __iter__(self) -> Iterator[VideoFrame]:
        time_base = self._stream.time_base
        step = max(1, round(1 / (self._rate * time_base)))
        scaler = _av().video.reformatter.VideoReformatter()
        size = None
        time = -step
        with _failing_as(self._path):
            for frame in self._decoded():
                # A stream may change its size on the way, and the results cannot.
                size = size or (frame.width, frame.height)
                turns = round(frame.rotation / _QUARTER_TURN)
                levels = np.rot90(scaler.reformat(frame, *size, "rgb24").to_ndarray(), turns)
                time = frame.pts if frame.pts is not None and frame.pts > time else time + step
                aspect = self._stream.sample_aspect_ratio or None
                timing = Timing(self._rate, time_base, 1 / aspect if aspect and turns % 2 else aspect)
                yield VideoFrame(levels, time, frame.duration or step, timing)
        if size is None:
            raise ArgumentError(f"{self._path}: the video has no frames")

    def close(self) -> None:
        self._container.close()

    def _decoded(self) -> Iterator[Any]:
        for packet in self._container.demux(self._stream):
            if packet.is_corrupt:
                raise ArgumentError(f"{self._path}: the video is damaged or cut short")
            yield from packet.decode()


class VideoWriter:
    """Takes its size and its kind from the first frame. The file is whole once it is closed."""

    def __init__(self, draft: Path, target: Path) -> None:
        self._target = target
        self._stream: Any = None
        with _failing_as(target, OSError):
            self._container = _av().open(str(draft.absolute()), "w", CONTAINERS[target.suffix.lower()])

    def write(self, levels: NDArray[np.uint8], source: VideoFrame) -> None:
        coding = _CODINGS[levels.shape[2] if levels.ndim == 3 else 1]
        with _failing_as(self._target, OSError):
            self._stream = self._stream or self._add_stream(coding, levels.shape, source.timing)
            frame = _av().VideoFrame.from_ndarray(levels, coding.source_format)
            frame.pts = source.time
            frame.duration = source.duration
            frame.time_base = source.timing.time_base
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with _failing_as(self._target, OSError), contextlib.closing(self._container):
            if self._stream:
                self._container.mux(self._stream.encode())

    def _add_stream(self, coding: _Coding, shape: tuple[int, ...], timing: Timing) -> Any:
        stream = self._container.add_stream(coding.codec, timing.rate, coding.options)
        context = stream.codec_context
        context.height, context.width = shape[:2]
        context.pix_fmt = coding.pixel_format
        context.time_base = timing.time_base
        if coding.pixel_format == "gray":
            context.color_range = _FULL_RANGE
        elif coding.pixel_format == "yuv420p":
            context.color_range = _LIMITED_RANGE
            context.colorspace = _BT601
            # Colours at half the size need an even size.
            if context.height % 2 or context.width % 2:
                context.pix_fmt = "yuv444p"
        if timing.pixel_aspect:
            context.sample_aspect_ratio = timing.pixel_aspect
        return stream


def _av() -> Any:
    try:
        import av
    except ModuleNotFoundError as error:
        raise Error('video needs the video extra: run `pip install ".[video]"` in the checkout') from error
    return av


@contextlib.contextmanager
def _failing_as(path: Path, kind: type[Exception] = ArgumentError) -> Iterator[None]:
    failure = _av().FFmpegError
    try:
        yield
    except failure as error:
        raise kind(f"{path}: {error.strerror}") from error
