"""Quantizes weights and activations to int8.

ai-edge-quantizer does the builtins that it knows. All else is cut out of the graph, so that its tensors
become inputs and outputs of a model of the rest, and is put back between the int8 ends that come of those:
in int8 where we know how, and otherwise in float.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.emit import sole_reader
from tflite_ops.convert.base.int8 import INT8, INT8_VERSION, LOWEST, Ranges, spanning, stored_values
from tflite_ops.convert.base.pairs import overlaps, unpool_options
from tflite_ops.convert.passes.phases import split_strided
from tflite_ops.convert.passes.transpose_conv import remove_transpose_conv_bias
from tflite_ops.convert.quantize import builtins
from tflite_ops.convert.quantize.calibration import calibrate, pads_a_max_pool
from tflite_ops.convert.quantize.float16 import widen
from tflite_ops.convert.quantize.layers import nodes_named
from tflite_ops.convert.quantize.prelu import is_fusable, quantize_slopes, replace_prelus
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL

# Ops that move stored values, and so need one scale on both sides.
_COPYING = {OWN_POOL, OWN_UNPOOL, "DEPTH_TO_SPACE", "SQUEEZE", "EXPAND_DIMS", "PADV2"}
_RESCALING = {"LEAKY_RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"}
# Their results are integers with no scale.
_READING = {"ARG_MAX", "ARG_MIN", "SHAPE"}
_WITH_ONE_VERSION = {"PRELU", "SQUEEZE", "EXPAND_DIMS", "SHAPE", "RELU_N1_TO_1", "RELU_0_TO_1"}
_CROPS = {"SLICE", "STRIDED_SLICE"}
_CLAMPS = {"RELU": np.inf, "RELU6": 6, "RELU_0_TO_1": 1}


def prepare(model: Model) -> None:
    """Refuses what cannot be quantized, and spells the rest in float32 builtins."""
    if len(model.graphs) > 1:
        raise ConversionError("int8 needs a model of one graph, with one signature and no control flow")
    if any(tensor.quantization for tensor in model.main.tensors()):
        raise ConversionError("the source is quantized already")
    widen(model.main)
    remove_transpose_conv_bias(model.main)


def quantize(model: Model, samples: Iterable[Arrays], keep_float: Sequence[str], is_fused: bool) -> None:
    """For a model that `prepare` has seen. Its inputs and outputs keep their types.

    `is_fused` says that our kernels will run the file, and not XNNPACK.
    """
    graph = model.main
    kept = list(dict.fromkeys([*nodes_named(graph, keep_float), *_on_sizes_alone(graph)]))
    _suit_kernels(graph, kept, is_fused)
    ranges = calibrate(model, samples, kept)
    ours = [node for node in graph.nodes if node not in kept and _is_ours(graph, node, ranges)]
    floating = [
        node
        for node in graph.nodes
        if node in kept or (node not in ours and _uses_floats(node) and not builtins.knows(node.op))
    ]
    _narrow_before_clamps(graph, kept, ranges)
    _share_ranges(ours, ranges)

    # Floats that enter the int8 part, and that leave it.
    known = [*graph.inputs, *(tensor for node in floating for tensor in node.outputs)]
    entering = [t for t in known if any(node not in floating for node in graph.readers(t))]
    wanted = [*graph.outputs, *(tensor for node in floating for tensor in node.inputs)]
    leaving = [t for t in dict.fromkeys(wanted) if t.data is None and t not in (*known, Node.ABSENT)]
    sources = [*entering, *(tensor for node in ours for tensor in node.outputs)]
    sinks = list(dict.fromkeys([*leaving, *(t for node in ours for t in node.inputs if t.data is None)]))
    others = [node for node in graph.nodes if node not in ours and node not in floating]
    if not sinks:
        raise ConversionError("no layer of the model would be int8")
    rest = builtins.quantize_builtins(Graph(sources, sinks, others), ranges)
    written = dict(zip(sources, rest.inputs, strict=True))
    read = dict(zip(sinks, rest.outputs, strict=True))

    # No op of the quantizer's depends on these, and its older releases leave them in float.
    free = {twin: ranges[t] for t, twin in written.items() if t in ranges and not rest.readers(twin)}
    for twin, ends in free.items():
        twin.dtype = INT8
        twin.quantization = spanning(*ends)

    graph.nodes = [*rest.nodes, *floating]
    for node in ours:
        node.inputs = [read.get(tensor, tensor) for tensor in node.inputs]
        node.outputs = [written[tensor] for tensor in node.outputs]
        graph.nodes += _in_int8(node, is_free=node.outputs[0] in free)
    graph.nodes = [_without_relu(node) for node in graph.nodes]
    for tensor in entering:
        _join(graph, "QUANTIZE", tensor, written[tensor])
    for tensor in leaving:
        _join(graph, "DEQUANTIZE", read[tensor], tensor)
    graph.sort()
    graph.prune()


def _on_sizes_alone(graph: Graph) -> list[Node]:
    """The nodes that make floats of sizes, such as an open resize's coordinates. Their range is not fixed."""
    of_sizes: set[Tensor] = set()
    nodes = []
    for node in graph.nodes:
        computed = [tensor for tensor in node.inputs if tensor.data is None and tensor is not Node.ABSENT]
        if node.op == "SHAPE" or (computed and of_sizes.issuperset(computed)):
            of_sizes.update(node.outputs)
            nodes.append(node)
    return [node for node in nodes if node.op != "SHAPE" and _uses_floats(node)]


def _suit_kernels(graph: Graph, kept: list[Node], is_fused: bool) -> None:
    """Rewrites all but the `kept` nodes. What takes a node's place takes its name."""
    inputs = [*graph.inputs, *(tensor for node in kept for tensor in node.outputs)]
    outputs = [*graph.outputs, *(tensor for node in kept for tensor in node.inputs)]
    rest = Graph(inputs, outputs, [node for node in graph.nodes if node not in kept])
    if not is_fused:
        split_strided(rest)
    replace_prelus(rest, spared=[node for node in rest.nodes if is_fused and is_fusable(node)])
    graph.nodes = [*rest.nodes, *kept]
    graph.sort()
    for node in reversed(graph.nodes):
        for tensor in node.inputs:
            if tensor.data is None and not tensor.name and node.outputs:
                tensor.name = node.outputs[0].name


def _is_ours(graph: Graph, node: Node, ranges: Ranges) -> bool:
    if node.op == "PADV2" and not pads_a_max_pool(graph, node):
        return False
    return (node.op in _COPYING | _RESCALING | _READING or is_fusable(node)) and node.inputs[0] in ranges


def _uses_floats(node: Node) -> bool:
    return any(
        tensor.dtype.kind == "f" for tensor in (*node.inputs, *node.outputs) if tensor is not Node.ABSENT
    )


def computes_in_float(node: Node) -> bool:
    return node.op not in ("QUANTIZE", "DEQUANTIZE") and _uses_floats(node)


def _narrow_before_clamps(graph: Graph, kept: list[Node], ranges: dict[Tensor, tuple[float, float]]) -> None:
    """Old runtimes take no activation in a TRANSPOSE_CONV. It need not hold what a RELU after it drops."""
    for node in graph.nodes:
        if node.op != "TRANSPOSE_CONV" or node in kept:
            continue
        passed = [node.outputs[0]]
        while (reader := sole_reader(graph, passed[-1])) and reader.op in _CROPS and reader not in kept:
            passed.append(reader.outputs[0])
        if reader and reader.op in _CLAMPS and reader not in kept:
            ranges.update(dict.fromkeys(passed, ranges[reader.outputs[0]]))


def _share_ranges(nodes: list[Node], ranges: dict[Tensor, tuple[float, float]]) -> None:
    """Sums need their own range."""
    for node in nodes:
        if node.op == "DEPTH_TO_SPACE":
            # Both sides have the same values, and a model's output must keep its outliers.
            ranges[node.inputs[0]] = ranges[node.outputs[0]]
        elif node.op in _COPYING and not _adds_up(node):
            ranges[node.outputs[0]] = ranges[node.inputs[0]]


def _adds_up(node: Node) -> bool:
    options = unpool_options(node) if node.op == OWN_UNPOOL else None
    return (
        options is not None and options.overlap == "sum" and (overlaps(options) or options.index != "window")
    )


def _in_int8(node: Node, is_free: bool) -> list[Node]:
    """For a node whose tensors are int8 already. `is_free` says that its result may take any scale."""
    node.version = 1 if node.is_custom or node.op in _WITH_ONE_VERSION else INT8_VERSION
    if node.op == "PADV2":
        _pad_with_lowest(node)
    if node.op == "PRELU":
        quantize_slopes(node)
    if node.op not in _COPYING:
        return [node]
    if is_free and not _adds_up(node):
        node.outputs[0].quantization = node.inputs[0].quantization
    return _with_one_scale(node)


def _pad_with_lowest(node: Node) -> None:
    """After a RELU the lowest value is zero, which PAD gives. XNNPACK has that op, and not PADV2."""
    x, margins, value = node.inputs
    if x.quantization and x.quantization.zero_point == (LOWEST,):
        node.op, node.inputs, node.options = "PAD", [x, margins], None
    else:
        node.inputs[2] = replace(
            value, dtype=INT8, quantization=x.quantization, data=np.full(value.shape, LOWEST, INT8)
        )


def _without_relu(node: Node) -> Node:
    """XNNPACK has no int8 RELU. Requantizing to a range inside the clamp's does just the same."""
    given = node.outputs[0].quantization if node.op in _CLAMPS else None
    if not given or given.zero_point != (LOWEST,):
        return node
    top = stored_values(node.outputs[0], np.array(_CLAMPS[node.op], np.float32))
    return replace(node, op="QUANTIZE", version=INT8_VERSION) if top == np.iinfo(INT8).max else node


def _with_one_scale(node: Node) -> list[Node]:
    """Adds a QUANTIZE for a sum, or where the quantizer has tied one side's scale to a neighbour's."""
    source, result = node.inputs[0], node.outputs[0]
    if source.quantization == result.quantization:
        return [node]
    if _adds_up(node):
        node.inputs[0] = replace(source, name="", quantization=result.quantization)
        return [Node("QUANTIZE", [source], [node.inputs[0]], version=INT8_VERSION), node]
    node.outputs[0] = replace(result, name="", quantization=source.quantization)
    return [node, Node("QUANTIZE", [node.outputs[0]], [result], version=INT8_VERSION)]


def _join(graph: Graph, op: str, source: Tensor, result: Tensor) -> None:
    """Connects a tensor that keeps its type with its int8 twin."""
    if source.dtype != result.dtype:
        graph.nodes.append(Node(op, [source], [result], version=INT8_VERSION))
        return
    twin, original = (result, source) if op == "QUANTIZE" else (source, result)
    graph.replace_uses(twin, original)
    for node in graph.nodes:
        node.outputs = [original if tensor is twin else tensor for tensor in node.outputs]


def take_int8(graph: Graph) -> None:
    """Makes each float input the int8 tensor that it is quantized to."""
    for position, tensor in enumerate(graph.inputs):
        readers = graph.readers(tensor)
        entry = next((node for node in readers if node.op == "QUANTIZE"), None)
        if tensor.dtype.kind != "f":
            continue
        if entry is None:
            raise ConversionError(f"the input {tensor.name!r} cannot be int8, since no int8 layer reads it")
        stored = graph.inputs[position] = entry.outputs[0]
        stored.name = tensor.name
        graph.replace(entry, [Node("DEQUANTIZE", [stored], [tensor], version=INT8_VERSION)])
    graph.sort()
    graph.prune()


def give_int8(graph: Graph, position: int) -> bool:
    """Makes an output the int8 tensor that it is dequantized from, if there is one."""
    tensor = graph.outputs[position]
    node = graph.producer(tensor)
    if node is None or node.op != "DEQUANTIZE":
        return False
    graph.outputs[position] = node.inputs[0]
    node.inputs[0].name = tensor.name
    graph.prune()
    return True
