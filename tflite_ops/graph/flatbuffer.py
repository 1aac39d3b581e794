"""Reads any flatbuffer by the numbers of its fields, with no schema and no copy."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Data = bytes | mmap.mmap
OFFSET_SIZE = 4
_SLOT_SIZE = 2
# A table's header holds its own size and the table's, and then a slot for each field.
_HEADER_SLOTS = 2


class Table:
    """A field that is absent reads as its default, or as empty.

    `kind` is a format character of `struct`, such as "i" or "f". An offset that leaves the data raises
    ValueError.
    """

    def __init__(self, data: Data, pointer: int = 0) -> None:
        """The table that the offset at `pointer` leads to, by default the root."""
        self._data = data
        self._start = pointer + _read(data, "I", pointer)[0]
        header = self._start - _read(data, "i", self._start)[0]
        header_size, size = _read(data, "HH", header)
        if self._start + size > len(data):
            raise ValueError("a table ends beyond the data")
        # Each field's distance from the start, or 0.
        self._slots = _read(data, f"{header_size // _SLOT_SIZE}H", header)[_HEADER_SLOTS:]

    def scalar(self, field: int, kind: str, default: Any = 0) -> Any:
        place = self._place(field)
        return default if place is None else _read(self._data, kind, place)[0]

    def vector(self, field: int, kind: str) -> NDArray[Any]:
        start, count = self._elements(self._place(field))
        return np.frombuffer(self._data, f"<{kind}", count, start)

    def text(self, field: int) -> str:
        return self._text(self._place(field))

    def texts(self, field: int) -> Iterator[str]:
        return map(self._text, self._pointers(field))

    def table(self, field: int) -> Table | None:
        place = self._place(field)
        return None if place is None else Table(self._data, place)

    def tables(self, field: int) -> list[Table]:
        return [Table(self._data, pointer) for pointer in self._pointers(field)]

    def _pointers(self, field: int) -> range:
        start, count = self._elements(self._place(field))
        return range(start, start + OFFSET_SIZE * count, OFFSET_SIZE)

    def _text(self, place: int | None) -> str:
        start, count = self._elements(place)
        content: bytes = _read(self._data, f"{count}s", start)[0]
        return content.decode(errors="backslashreplace")

    def _place(self, field: int) -> int | None:
        return self._start + self._slots[field] if field < len(self._slots) and self._slots[field] else None

    def _elements(self, place: int | None) -> tuple[int, int]:
        """Where a vector's elements start, and their number."""
        if place is None:
            return 0, 0
        vector = place + _read(self._data, "I", place)[0]
        return vector + OFFSET_SIZE, _read(self._data, "I", vector)[0]


def _read(data: Data, kinds: str, place: int) -> tuple[Any, ...]:
    # `struct` would count a negative place from the end.
    if place >= 0:
        try:
            return struct.unpack_from("<" + kinds, data, place)
        except struct.error:
            pass
    raise ValueError("an offset leads outside the data")
