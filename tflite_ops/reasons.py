"""Why the delegate did not take, or did not fuse, a node."""

from collections.abc import Callable
from typing import Any

from tflite_ops import native


def why_left(interpreter: Any) -> dict[int, str]:
    """For each node of a `tflite_ops.Interpreter`'s main graph that stayed with the runtime, the reason."""
    return _reasons(native.library().tflite_ops_delegate_why_left, interpreter)


def why_not_absorbed(interpreter: Any) -> dict[int, str]:
    """For each node of ours that could not join the convolution beside it, the reason.

    The interpreter's tensors must be allocated.
    """
    return _reasons(native.library().tflite_ops_delegate_why_not_absorbed, interpreter)


def _reasons(function: Callable[..., int], interpreter: Any) -> dict[int, str]:
    found: dict[int, str] = {}

    def visit(_: None, node: int, reason: bytes) -> None:
        found.setdefault(node, reason.decode())

    if status := function(interpreter.tflite_ops_delegate, native.ReasonVisitor(visit), None):
        native.fail(status)
    return dict(sorted(found.items()))
