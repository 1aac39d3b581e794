"""Carries a layer through TensorFlow's converter as one custom op."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tflite_ops.graph import Graph, flexmap
from tflite_ops.graph.options import WindowOptions

# The converter cannot write our options itself. Whoever uses it directly meets this as an unresolved op.
_OP = "UseTfliteOpsConvert"


def call_marked(
    op: str,
    options: WindowOptions,
    body: Callable[..., Sequence[Any]],
    inputs: Sequence[Any],
    shapes: Sequence[Sequence[int | None]],
) -> Sequence[Any]:
    """Calls `body(options, *inputs)`, in a graph through a function that the converter keeps whole."""
    if tf.executing_eagerly():
        return body(options, *inputs)

    def function(*tensors: Any) -> list[Any]:
        return [tf.ensure_shape(y, shape) for y, shape in zip(body(options, *tensors), shapes, strict=True)]

    function.__name__ = op
    texts = {"op": op, "options": options.encode().hex()}
    tag = [f'name: "{_OP}"', 'attr { key: "tfl_fusable_op" value { b: true } }']
    tag += [f'attr {{ key: "{key}" value {{ s: "{text}" }} }}' for key, text in texts.items()]
    outputs: Sequence[Any] = tf.function(function, autograph=False, experimental_implements=" ".join(tag))(
        *inputs
    )
    return outputs


def is_call_of(operation: Any, op: str) -> bool:
    """Whether a TensorFlow operation is a marked call of `op`."""
    return operation.type.endswith("PartitionedCall") and f"_{op}_" in operation.get_attr("f").name


def resolve_marks(graph: Graph) -> None:
    """Turns the marked nodes of a converted graph into our ops."""
    for node in graph.nodes:
        if node.op == _OP and node.custom_options:
            fields = flexmap.decode(node.custom_options)
            node.op, node.custom_options = fields["op"], bytes.fromhex(fields["options"])
