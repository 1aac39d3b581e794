"""Checks that a .tflite file's offsets stay inside it, with no schema installed.

tflite-runtime 2.14 follows offsets unchecked, and so crashes on a download that was cut short.
"""

import struct
from collections.abc import Iterator
from typing import Any

from tflite_ops.errors import ArgumentError
from tflite_ops.graph.schema import IDENTIFIER

# The fields that point somewhere, by their number in the schema. A number stands for a vector with elements
# of that size, a dictionary for a table, and a list for a vector of tables.
_NAMED: dict[int, Any] = {0: 1}
_TENSOR = {0: 4, 3: 1, 4: {0: 4, 1: 4, 2: 4, 3: 8}, 7: 4}
_OPERATOR = {1: 4, 2: 4, 4: {}, 5: 1, 8: 4, 12: {}}
_SUBGRAPH = {0: [_TENSOR], 1: 4, 2: 4, 3: [_OPERATOR], 4: 1}
_SIGNATURE = {0: [_NAMED], 1: [_NAMED], 2: 1}
_MODEL = {1: [{1: 1}], 2: [_SUBGRAPH], 3: 1, 4: [{0: 1}], 6: [_NAMED], 7: [_SIGNATURE]}


def check_bounds(data: bytes) -> None:
    if data[4:8] != IDENTIFIER:
        raise ArgumentError("not a .tflite model: the TFL3 mark is missing")
    try:
        # Each offset takes four bytes. More of them than that means that tables are being visited again.
        is_sound = all(end <= len(data) and 4 * n < len(data) for n, end in enumerate(_ends(data, 0, _MODEL)))
    except struct.error:
        is_sound = False
    if not is_sound:
        raise ArgumentError("broken .tflite model: it is cut short or damaged")


def _ends(data: bytes, pointer: int, kind: Any) -> Iterator[int]:
    """Where the object that `pointer` leads to ends, and then each object within it."""
    start = pointer + struct.unpack_from("<I", data, pointer)[0]
    if isinstance(kind, dict):
        slots = start - struct.unpack_from("<i", data, start)[0]
        slots_size, table_size = struct.unpack_from("<2H", data, slots if slots >= 0 else len(data))
        yield max(slots + slots_size, start + table_size)
        for field, inner in kind.items():
            if (slot := 4 + 2 * field) < slots_size and (
                at := struct.unpack_from("<H", data, slots + slot)[0]
            ):
                yield from _ends(data, start + at, inner)
        return
    [count] = struct.unpack_from("<I", data, start)
    yield start + 4 + count * (4 if isinstance(kind, list) else kind)
    if isinstance(kind, list):
        for number in range(count):
            yield from _ends(data, start + 4 + 4 * number, kind[0])
