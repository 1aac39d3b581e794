"""Reads picture files."""

import contextlib
import functools
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from tflite_ops.errors import ArgumentError
from tflite_ops.media.greys import settled_grey

# Naming the formats keeps Pillow from handing a file to an outside program, as it does with PostScript.
# The commonest come first, since Pillow loads all its plugins once it gets past those.
_SUFFIXES = {
    "JPEG": ".jpg .jpeg .jpe .jfif .jif .mpo",
    "PNG": ".png .apng",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm .pfm",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
    "AVIF": ".avif .avifs",
    "HEIF": ".heic .heif .hif",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# Many of these start as a TIFF, of which Pillow would read the thumbnail.
_RAW_SUFFIXES = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .nef .nrw .orf .pef .raf .raw .rw2 .sr2 .srw .x3f"
_OTHER_SUFFIXES = ".dcm .dds .eps .exr .hdr .ico .j2k .jp2 .jpx .jxl .jxr .pcx .psd .qoi .svg .tga .xcf"
_RAW = set(_RAW_SUFFIXES.split())
_UNREAD = _RAW | set(_OTHER_SUFFIXES.split())
# What Pillow's decoders raise on a damaged file.
_DAMAGE = (EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError, struct.error)
# The lowest bit of this tag marks a smaller copy of a page.
_TIFF_SUBFILE_TYPE = 254


def looks_like_a_picture(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS or path.suffix.lower() in _UNREAD


def is_readable(path: Path) -> bool:
    """Whether a file starts as a picture, whatever its name."""
    try:
        with _opened(path):
            return True
    except ArgumentError:
        return False


def count_pages(path: Path) -> int:
    with _opened(path) as stored:
        return sum(1 for _ in _pages(stored))


def load_pages(path: Path) -> Iterator[Image.Image]:
    """Each page upright, as 8-bit grey, 16-bit grey or RGB on white. It is valid until the next is read."""
    with _opened(path) as stored:
        for _ in _pages(stored):
            yield _plain(stored)


def load_picture(path: Path) -> Image.Image:
    """The first page."""
    with _opened(path) as stored:
        return _plain(stored)


def load_stored(path: Path) -> Image.Image:
    """The first page upright, with the values that the file stores."""
    with _opened(path) as stored:
        ImageOps.exif_transpose(stored, in_place=True)
        return stored


@functools.cache
def _formats() -> tuple[str, ...]:
    # There is no wheel of it for 32-bit ARM.
    with contextlib.suppress(ModuleNotFoundError):
        import pi_heif

        pi_heif.register_heif_opener()
        return tuple(_SUFFIXES)
    return tuple(name for name in _SUFFIXES if name != "HEIF")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    suffix = path.suffix.lower()
    if suffix in _RAW:
        raise ArgumentError(f"{path}: a camera's raw file is not read: export it as JPEG or PNG")
    # Pillow warns at half the size at which it refuses a picture.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    try:
        with path.open("rb") as file:
            yield Image.open(file, formats=_formats())
    except UnidentifiedImageError:
        if _FORMATS.get(suffix) in _formats():
            reason = (
                f"it is damaged, or a kind of {_FORMATS[suffix]} that is not read: save it as an ordinary PNG"
            )
        else:
            reason = f"not a picture in one of the formats {', '.join(_formats())}"
        raise ArgumentError(f"{path}: {reason}") from None
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise ArgumentError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _pages(stored: Image.Image) -> Iterator[None]:
    """Turns to each page."""
    yield
    # A phone's JPEG holds previews, depth maps and gain maps as further frames.
    if stored.format == "MPO":
        return
    first = stored.tell()
    for number in range(getattr(stored, "n_frames", 1)):
        if number != first:
            stored.seek(number)
            if not getattr(stored, "tag_v2", {}).get(_TIFF_SUBFILE_TYPE, 0) & 1:
                yield


def _plain(stored: Image.Image) -> Image.Image:
    # A photograph may take hundreds of megabytes, so it is copied only if it must be.
    if getattr(stored, "is_animated", False) and stored.format != "MPO":
        picture = ImageOps.exif_transpose(stored)
    else:
        ImageOps.exif_transpose(stored, in_place=True)
        picture = stored
    if picture.mode in ("1", "L", "F") or picture.mode.startswith("I"):
        picture = settled_grey(picture, stored)
        if picture.mode != "L":
            return picture
    if picture.has_transparency_data:
        paper = Image.new("RGB", picture.size, "white")
        picture = picture.convert("RGBA")
        paper.paste(picture, mask=picture)
        return paper
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
