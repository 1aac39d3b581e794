"""List a model's inputs, outputs and custom ops, and which nodes run where."""

import argparse
import dataclasses
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from tflite_ops.cli.console import number_ranges, one_line, printable, quiet_stderr
from tflite_ops.cli.loading import add_model_arguments, blaming, open_interpreter, read_model_file
from tflite_ops.errors import ArgumentError, Error
from tflite_ops.graph import Model, Node, Tensor, read_model
from tflite_ops.graph.options import decode_options
from tflite_ops.graph.schema import type_name
from tflite_ops.metadata import read_metadata
from tflite_ops.reasons import why_left, why_not_absorbed
from tflite_ops.runtime import groups

Record = dict[str, Any]
_REASON_TITLES = {
    "why_left": "Why they stayed with the runtime",
    "why_not_absorbed": "Why some of our nodes have a pass of their own",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, threads=1)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    content = read_model_file(args.model)
    with blaming(args.model):
        model = read_model(content)
    with quiet_stderr(not args.verbose):
        report = _describe(model) | {"metadata": _metadata(model)}
        report |= {"placement": _placement(content, model, args)}
    # JSON escapes every control character itself.
    print(json.dumps(report, indent=2) if args.json else "\n".join(map(printable, _lines(report))))


def _describe(model: Model) -> Record:
    return {
        "inputs": [_tensor(tensor) for tensor in model.main.inputs],
        "outputs": [_tensor(tensor) for tensor in model.main.outputs],
        "ops": dict(Counter(node.op for graph in model.graphs for node in graph.nodes).most_common()),
        "custom_ops": [
            {"subgraph": subgraph, "node": number} | _custom_op(node)
            for subgraph, graph in enumerate(model.graphs)
            for number, node in enumerate(graph.nodes)
            if node.is_custom
        ],
    }


def _metadata(model: Model) -> Record:
    try:
        metadata = read_metadata(model)
    except ArgumentError as error:
        return {"error": str(error)}
    return dataclasses.asdict(metadata.normalization) | {"labels": metadata.labels}


def _tensor(tensor: Tensor) -> Record:
    record: Record = {"name": tensor.name, "type": type_name(tensor.dtype), "shape": tensor.sizes}
    if given := tensor.quantization:
        scale = [value if math.isfinite(value) else None for value in given.scale]
        record["quantization"] = {"scale": scale, "zero_point": given.zero_point}
    return record


def _custom_op(node: Node) -> Record:
    record: Record = {
        "op": node.op,
        "inputs": [_tensor(tensor) for tensor in node.inputs],
        "outputs": [_tensor(tensor) for tensor in node.outputs],
        "options": None,
    }
    try:
        options = decode_options(node)
    except ArgumentError as error:
        return record | {"error": str(error)}
    return record | ({"options": dataclasses.asdict(options)} if options else {"error": "not an op of ours"})


def _placement(content: bytes, model: Model, args: argparse.Namespace) -> Record:
    try:
        interpreter = open_interpreter(content, args)
        interpreter.allocate_tensors()
    except (Error, ValueError, RuntimeError) as error:
        return {"error": one_line(error)}
    ours = groups(interpreter)
    taken = {number for group in ours for number in group.nodes}

    def nodes(numbers: Iterable[int]) -> Record:
        return {"nodes": list(numbers), "ops": [model.main.nodes[number].op for number in numbers]}

    return {
        "groups": [{"kernel": group.kernel} | nodes(group.nodes) for group in ours],
        "runtime": nodes([number for number in range(len(model.main.nodes)) if number not in taken]),
        "why_left": _by_reason(why_left(interpreter)),
        "why_not_absorbed": _by_reason(why_not_absorbed(interpreter)),
    }


def _by_reason(reasons: dict[int, str]) -> dict[str, list[int]]:
    nodes: dict[str, list[int]] = {}
    for number, reason in reasons.items():
        nodes.setdefault(reason, []).append(number)
    return nodes


def _lines(report: Record) -> Iterator[str]:
    for side in ("inputs", "outputs"):
        yield side.title()
        for tensor in report[side]:
            quantization = _pairs(tensor.get("quantization", {}))
            yield f"  {tensor['name']}  {_type_and_shape(tensor)}  {quantization}".rstrip()
    if stated := {key: value for key, value in report["metadata"].items() if value}:
        yield "Metadata"
        yield from (f"  {_pairs({key: value})}" for key, value in stated.items())
    yield "Custom ops" if report["custom_ops"] else "No custom ops"
    for node in report["custom_ops"]:
        place = f"{node['subgraph']}:{node['node']}" if node["subgraph"] else node["node"]
        inputs, outputs = (", ".join(map(_type_and_shape, node[side])) for side in ("inputs", "outputs"))
        yield f"  {place:>4}  {node['op']}  {inputs} -> {outputs}"
        yield f"        {node.get('error') or _pairs(node['options'])}"
    placement = report["placement"]
    if "error" in placement:
        yield f"The model does not run: {placement['error']}"
        return
    yield f"Nodes run by tflite-ops: {sum(len(group['nodes']) for group in placement['groups'])}"
    for group in placement["groups"]:
        yield f"  {number_ranges(group['nodes']):<14}  {group['kernel']}  [{' '.join(group['ops'])}]"
    rest = placement["runtime"]
    yield f"Nodes run by the stock runtime: {len(rest['nodes'])}"
    for op in dict.fromkeys(rest["ops"]):
        numbers = (number for number, name in zip(rest["nodes"], rest["ops"], strict=True) if name == op)
        yield f"  {op}: {number_ranges(numbers)}"
    for key, title in _REASON_TITLES.items():
        if placement[key]:
            yield title
            yield from (f"  {number_ranges(nodes)}: {reason}" for reason, nodes in placement[key].items())


def _type_and_shape(tensor: Record) -> str:
    return f"{tensor['type']}[{','.join('?' if size is None else str(size) for size in tensor['shape'])}]"


def _pairs(fields: Record) -> str:
    def text(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    return " ".join(f"{key}={text(value)}" for key, value in fields.items() if value is not None)
