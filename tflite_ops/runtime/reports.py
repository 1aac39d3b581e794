"""What our kernels run in a loaded model."""

from typing import Any, NamedTuple

from tflite_ops import native


class Group(NamedTuple):
    """Nodes that our kernels run as one."""

    kernel: str
    nodes: tuple[int, ...]
    seconds: float  # Over all runs since the tensors last changed size.


def groups(model: Any) -> list[Group]:
    """What our kernels run in an `Interpreter` with allocated tensors, or a `CompiledModel` that has run."""
    found: list[Group] = []

    def visit(_: None, kernel: bytes, nodes: Any, count: int, seconds: float) -> None:
        found.append(Group(kernel.decode(), tuple(sorted(nodes[:count])), seconds))

    visitor = native.GroupVisitor(visit)
    if status := native.library().tflite_ops_delegate_groups(model.tflite_ops_delegate, visitor, None):
        native.fail(status)
    return found
