"""Rewrites MediaPipe's transposed convolution as the builtin, for the targets and for int8."""

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.graph import Graph, Node, table
from tflite_ops.graph.options import TRANSPOSE_CONV_BIAS, TransposeConvParams
from tflite_ops.graph.schema import enum_code

_VERSION_WITH_BIAS = 3


def remove_transpose_conv_bias(graph: Graph) -> None:
    for node in [node for node in graph.nodes if node.op == TRANSPOSE_CONV_BIAS]:
        make_builtin(graph, node)


def make_builtin(graph: Graph, node: Node) -> None:
    given = TransposeConvParams.decode(node.custom_options or b"")
    (x, weights, *bias), output = node.inputs, node.outputs[0]
    emit = Emitter()
    batch, *sizes, _ = emit.sizes_of(x)
    for axis, (stride, kernel) in enumerate(zip(given.stride, weights.shape[1:3], strict=True)):
        grown = sizes[axis] * stride + (0 if given.padding == "same" else kernel - stride)
        sizes[axis] = output.shape[1 + axis] if isinstance(grown, int) else grown
    padding = enum_code("Padding", given.padding.upper())
    options = table("TransposeConvOptions", padding=padding, strideH=given.stride[0], strideW=given.stride[1])
    inputs = [emit.vector([batch, *sizes, weights.shape[0]]), weights, x, *bias]
    builtin = Node("TRANSPOSE_CONV", inputs, [output], options, version=_VERSION_WITH_BIAS)
    graph.replace(node, [*emit.nodes, builtin])
