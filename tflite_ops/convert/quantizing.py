"""Makes the int8 file from a checked float one, and reports or refuses what quantizing has cost."""

import logging
from collections.abc import Iterable, Sequence

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.evaluate import Runner
from tflite_ops.convert.base.pairs import label
from tflite_ops.convert.check import Candidate
from tflite_ops.convert.check.agreement import Agreement
from tflite_ops.convert.check.checked import Checked
from tflite_ops.convert.check.culprits import worst_layers
from tflite_ops.convert.options import Options
from tflite_ops.convert.quantize import int8
from tflite_ops.convert.quantize.calibration import calibrate
from tflite_ops.convert.quantize.layers import nodes_named, weights_left_in_float
from tflite_ops.convert.targets import write_for
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, read_model, write_model

log = logging.getLogger("tflite_ops.convert")

# With layers that int8 cannot take, a file must come below this share of the float one's size.
_WORTHWHILE_SIZE = 0.9
_MOST_NAMED = 5


def to_int8(
    checked: Checked, options: Options, calibration: Iterable[Arrays], others: Iterable[Arrays]
) -> Model:
    """The model for the target. Both iterables can be read more than once."""
    model = read_model(checked.general)
    int8.prepare(model)
    kept = [node.outputs[0] for node in nodes_named(model.main, options.keep_float)]
    int8.quantize(model, calibration, options.keep_float, is_fused=options.target == "plugin")
    graph = model.main
    unasked = [node for node in graph.nodes if node.outputs and node.outputs[0] not in kept]
    _give_int8_ends(graph, options, unasked)
    write_for(options.target, model)
    content = write_model(model)
    _report_float_weights(graph, weights_left_in_float(unasked), len(content) / len(checked.result.content))

    runner = Runner(content, checked.result.load)
    agreements, worst = checked.measure(graph, runner, calibration)
    if options.calibrates_on_pictures and not checked.normalization.is_stated:
        _require_several_labels(agreements)
    _report(checked, options, "the calibration inputs", agreements, worst, calibration)
    agreements, worst = checked.measure(graph, runner, others)
    if worst:
        _report(checked, options, "check_on", agreements, worst, calibration)
    return model


def report_float16(
    checked: Checked, options: Options, file: Candidate, samples: Iterable[Arrays] | None
) -> None:
    """Only the caller's own `samples` can fail it, since the example is often noise."""
    agreements, _ = checked.measure(file.graph, Runner(file.content, file.load), samples or [checked.example])
    if samples and min(agreement.score for agreement in agreements) < options.min_agreement:
        raise ConversionError(
            f"the float16 model falls below min_agreement ({options.min_agreement}) on check_on: "
            f"{_describe(agreements)}"
        )
    name = "check_on" if samples else "the example inputs"
    log.warning("The float16 model against the float32 one, on %s: %s", name, _describe(agreements))


def _describe(agreements: Sequence[Agreement]) -> str:
    return "; ".join(f"output {number}: {agreement}" for number, agreement in enumerate(agreements))


def _report(
    checked: Checked,
    options: Options,
    name: str,
    agreements: Sequence[Agreement],
    worst: Arrays,
    calibration: Iterable[Arrays],
) -> None:
    if min(agreement.score for agreement in agreements) >= options.min_agreement:
        log.warning("The int8 model against the float one, on %s: %s", name, _describe(agreements))
        return
    model = read_model(checked.general)
    int8.prepare(model)
    kept = nodes_named(model.main, options.keep_float)
    ranges = calibrate(model, calibration, kept)
    nodes = [node for node in model.main.nodes if node not in kept and ranges.keys() & node.outputs]
    culprits = ", ".join(worst_layers(model, nodes, ranges, worst, checked.masks))
    raise ConversionError(
        f"the int8 model falls below min_agreement ({options.min_agreement}) on {name}: "
        f"{_describe(agreements)}. "
        f"The layers that hurt most, with the agreement if each alone is int8: {culprits}. "
        "Name layers in keep_float (--keep-float), calibrate on more typical inputs, or lower min_agreement"
    )


def _require_several_labels(agreements: Sequence[Agreement]) -> None:
    if any(agreement.has_one_label for agreement in agreements[:1]):
        raise ConversionError(
            "the model gives one label to every pixel of every calibration picture, which proves nothing: "
            "it may want other values than 0..1. State its normalisation with --mean and --std "
            "(--std 0.00392157 gives 0..255), and use pictures that show what it finds"
        )


def _give_int8_ends(graph: Graph, options: Options, unasked: Sequence[Node]) -> None:
    if options.input_type == "int8":
        int8.take_int8(graph)
    if options.output_type == "labels":
        int8.give_int8(graph, 0)
    if options.output_type == "int8":
        for position, tensor in enumerate(graph.outputs):
            if tensor.dtype.kind == "f" and not int8.give_int8(graph, position):
                raise ConversionError(
                    f"the output {tensor.name!r} cannot be int8, since no int8 layer writes it"
                )
    if options.input_type != "int8" or options.output_type is None:
        return
    floating = [node for node in unasked if node in graph.nodes and int8.computes_in_float(node)]
    if floating:
        raise ConversionError(
            f"the file would not be integer throughout, since these layers have no int8 form: "
            f"{_names(graph, floating)}; name them in keep_float (--keep-float) to allow that"
        )


def _report_float_weights(graph: Graph, nodes: Sequence[Node], size: float) -> None:
    if nodes and size > _WORTHWHILE_SIZE:
        raise ConversionError(
            f"int8 would leave the file at {size:.0%} of its size, since it cannot shrink "
            f"{_names(graph, nodes)}; float16 halves such weights"
        )
    if nodes:
        log.warning("int8 cannot shrink these layers, which stay float: %s", _names(graph, nodes))


def _names(graph: Graph, nodes: Sequence[Node]) -> str:
    more = f" and {len(nodes) - _MOST_NAMED} more" if len(nodes) > _MOST_NAMED else ""
    return ", ".join(label(graph, node) for node in nodes[:_MOST_NAMED]) + more
