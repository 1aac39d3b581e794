"""What every stage of a conversion uses: writing nodes, reading our own, and running part of a graph."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = tuple[Array, ...]
