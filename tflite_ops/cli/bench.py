"""Time a model with tflite-ops and on the stock runtime, in turns."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from tflite_ops.cli.console import number_ranges, one_line, printable, quiet_stderr
from tflite_ops.cli.loading import (
    add_model_arguments,
    blaming,
    height_and_width,
    open_interpreter,
    read_model_file,
)
from tflite_ops.graph import read_model
from tflite_ops.runtime import groups, interpreter_module
from tflite_ops.segmenter import spatial_axes
from tflite_ops.timing import time_interleaved

_OURS, _STOCK = "tflite-ops", "stock"
_NAME_WIDTH = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, threads=1)
    parser.add_argument("--seconds", type=_seconds, default=3, help="how long to measure (default: 3)")
    parser.add_argument("--size", type=height_and_width, metavar="HxW", help="resize the first input to this")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    content = read_model_file(args.model)
    with quiet_stderr(not args.verbose), blaming(args.model):
        report = _measure(content, args)
    print(json.dumps(report, indent=2) if args.json else "\n".join(_lines(report)))


def _measure(content: bytes, args: argparse.Namespace) -> dict[str, Any]:
    ours = _warmed_up(open_interpreter(content, args), args.size)
    calls, seconds = 0, 0.0

    def invoke_ours() -> None:
        nonlocal calls, seconds
        start = time.perf_counter()
        ours.invoke()
        seconds += time.perf_counter() - start
        calls += 1

    contenders = {_OURS: invoke_ours}
    report: dict[str, Any] = {
        "threads": args.threads,
        "inputs": [details["shape"].tolist() for details in ours.get_input_details()],
    }
    try:
        stock = interpreter_module(args.runtime).Interpreter(model_content=content, num_threads=args.threads)
        contenders[_STOCK] = _warmed_up(stock, args.size).invoke
    except (ValueError, RuntimeError) as error:
        report[_STOCK] = {"error": one_line(error)}
    before = groups(ours)
    for name, timing in time_interleaved(contenders, args.seconds).items():
        report[name] = {"median_ms": 1e3 * timing.median, "best_ms": 1e3 * timing.best, "calls": timing.calls}
    # A layer goes by the name of its output.
    names = [node.outputs[0].name if node.outputs else "" for node in read_model(content).main.nodes]
    report["groups"] = [
        {
            "kernel": group.kernel,
            "nodes": group.nodes,
            "layer": names[group.nodes[-1]] if group.nodes else "",
            "mean_ms": 1e3 * (group.seconds - start.seconds) / calls,
        }
        for start, group in zip(before, groups(ours), strict=True)
    ]
    report["runtime_ms"] = 1e3 * seconds / calls - sum(group["mean_ms"] for group in report["groups"])
    return report


def _warmed_up(interpreter: Any, size: tuple[int, int] | None) -> Any:
    """The interpreter after one run on seeded inputs."""
    if size:
        for details in interpreter.get_input_details()[:1]:
            shape = details["shape"].tolist()
            shape[spatial_axes(shape)] = size
            interpreter.resize_tensor_input(details["index"], shape)
    interpreter.allocate_tensors()
    random = np.random.default_rng(0)
    for details in interpreter.get_input_details():
        # A wide integer may be an index, and 0 is always a valid one.
        top = 127 if details["quantization"][0] else 1
        interpreter.set_tensor(
            details["index"], np.asarray(top * random.random(details["shape"]), details["dtype"])
        )
    interpreter.invoke()
    return interpreter


def _lines(report: dict[str, Any]) -> Iterator[str]:
    shapes = ", ".join("x".join(map(str, shape)) for shape in report["inputs"])
    yield f"Input {shapes}, {report['threads']} thread{'s' * (report['threads'] > 1)}"
    for name in (_OURS, _STOCK):
        row = report[name]
        if "error" in row:
            yield f"{name:<11} cannot run this model: {row['error']}"
        else:
            yield f"{name:<11} {row['median_ms']:9.3f} ms median, {row['best_ms']:.3f} best of {row['calls']}"
    if "error" not in report[_STOCK]:
        yield f"{'speed-up':<11} {report[_STOCK]['median_ms'] / report[_OURS]['median_ms']:9.2f}x"
    shares = [(report["runtime_ms"], "the runtime: its nodes, and its calls to ours")]
    for group in report["groups"]:
        name = printable(group["layer"][-_NAME_WIDTH:])
        nodes = number_ranges(group["nodes"])
        shares.append((group["mean_ms"], f"{name:<{_NAME_WIDTH}}  nodes {nodes:<10}  {group['kernel']}"))
    yield "\nMean time of a frame with tflite-ops, dearest first"
    for milliseconds, what in sorted(shares, reverse=True):
        yield f"{milliseconds:9.3f} ms  {what}"
    yield f"{sum(milliseconds for milliseconds, _ in shares):9.3f} ms  in all"


def _seconds(text: str) -> float:
    if not 0 <= float(text) <= 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 3600")
    return float(text)
