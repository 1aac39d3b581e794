"""Fails if an include in cc/ runs against the layering. Run it in the checkout's root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of cc/, lowest first. Each, with its subfolders, includes only itself and lower ones.
LAYERS = ["base", "kernels", "ops", "cuda", "fusion", "tflite", "layers", "delegate", "api"]
SOURCES = {".c", ".cc", ".cu", ".cuh", ".h", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])(.+?)[">]')


def violations(root: Path) -> Iterator[str]:
    for path in sorted(path for path in root.rglob("*") if path.suffix in SOURCES):
        layer = path.relative_to(root).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not among the layers in {__file__}"
            continue
        allowed = [(root / name).resolve() for name in LAYERS[: LAYERS.index(layer) + 1]]
        for number, name, header in includes(path, root):
            if not any(map(header.is_relative_to, allowed)):
                yield f"{path}:{number}: {layer} may not include {name}"


def includes(path: Path, root: Path) -> Iterator[tuple[int, str, Path]]:
    """The line, the name and the file of each include but the system's."""
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if match := INCLUDE.match(line):
            bracket, name = match.groups()
            beside = path.parent / name
            header = beside if bracket == '"' and beside.exists() else root / name
            if bracket == '"' or header.is_file():
                yield number, name, header.resolve()


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("cc").resolve(strict=True))) or None)
