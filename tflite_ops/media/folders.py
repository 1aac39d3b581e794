"""Finds the pictures among files and folders."""

from collections.abc import Iterable
from pathlib import Path

from tflite_ops.errors import ArgumentError
from tflite_ops.media.pictures import is_readable, looks_like_a_picture


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """The files named and the pictures directly inside the folders named, each once.

    That includes pictures which cannot be read, so that they get their error.
    """
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside = [entry for entry in sorted(path.iterdir()) if _is_picture(entry)]
            if not inside:
                raise ArgumentError(f"{path}: the folder holds no pictures")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise ArgumentError(f"{path}: no such file or folder")
    return list({path.absolute(): path for path in found}.values())


def _is_picture(path: Path) -> bool:
    # A link that leads nowhere is due its error too.
    if path.exists() and not path.is_file():
        return False
    # Hidden files with a picture's name are what macOS leaves beside each real one.
    return (looks_like_a_picture(path) and not path.name.startswith(".")) or is_readable(path)
