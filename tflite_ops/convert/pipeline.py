"""The steps of a conversion, in order."""

import logging
from collections.abc import Iterator
from itertools import chain

from tflite_ops.convert import frontends
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.evaluate import fused, stock
from tflite_ops.convert.base.pairs import pools
from tflite_ops.convert.check import Candidate, Example, check, outputs_moved_after_a_head
from tflite_ops.convert.check.agreement import describe_agreement
from tflite_ops.convert.check.examples import inputs_read_as_indices, own_examples
from tflite_ops.convert.frontends import Exported, Sizing, tflite
from tflite_ops.convert.options import Options
from tflite_ops.convert.passes import simplify
from tflite_ops.convert.passes.ends import fit_ends
from tflite_ops.convert.passes.own_ops import to_own_ops
from tflite_ops.convert.passes.phases import split_resizable
from tflite_ops.convert.passes.reopen import reopen
from tflite_ops.convert.passes.scatter import recognize_scatters
from tflite_ops.convert.passes.shapes import fix_batch, settle_shapes
from tflite_ops.convert.quantize import float16, int8
from tflite_ops.convert.quiet import stage
from tflite_ops.convert.samples import as_arrays, read_samples, require_fit
from tflite_ops.convert.targets import write_for
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, read_model, write_model

log = logging.getLogger("tflite_ops.convert")


def run(source: object, options: Options) -> bytes:
    sizing: Sizing = "open" if options.resizable else "fixed" if options.target == "mediapipe" else "declared"
    exported = _export(source, options, sizing)
    try:
        general, result = _convert(exported, options)
    except ConversionError as error:
        if sizing != "declared" or not exported.opening:
            raise
        log.warning("The file keeps the example's sizes, which the source leaves open: %s", error)
        exported = _export(source, options, "fixed")
        general, result = _convert(exported, options)
    if options.calibration:
        samples = list(
            read_samples("calibration", options.calibration(exported.inputs), exported, result.graph)
        )
        with stage("Quantizing to int8"):
            model = read_model(general)
            int8.quantize(model, map(exported.to_model_layout, samples))
            result = _written(model, options.target)[0]
            example = Example("calibration input 0", exported, samples[0])
            agreement = describe_agreement(result.run(example.inputs), example.source.outputs)
            log.warning("The int8 model against its source: %s", agreement)
    elif options.quantize:
        with stage("Measuring float16"):
            example = Example("the example inputs", exported, exported.inputs)
            agreement = describe_agreement(result.run(example.inputs), example.source.outputs)
            log.warning("The float16 model against its source: %s", agreement)
    return result.content


def _export(source: object, options: Options, sizing: Sizing) -> Exported:
    given = None if options.example_inputs is None else as_arrays("example_inputs", options.example_inputs)
    with stage("Reading the source"):
        if options.quantize == "int8":
            int8.load_quantizer()
        return frontends.export(source, given, options.channels_last, sizing, **options.tensorflow_choices)


def _convert(exported: Exported, options: Options) -> tuple[bytes, Candidate]:
    """The float model in our own ops, and the checked file for the target."""
    with stage("Rewriting the graph"):
        model = _read(exported)
        entries = _entries(model, exported)
        for number, graph in enumerate(model.graphs):
            to_own_ops(graph, exported.flat_overlap)
            if entry := entries.get(number):
                _find_unpools_and_sizes(model, graph, entry.to_model_layout(entry.inputs), options.target)
            simplify(graph)
        if options.resizable:
            _require_open_sizes(model.main)
        settings = [inputs_read_as_indices(graph) for graph in model.graphs]
        unproven = [outputs_moved_after_a_head(graph) for graph in model.graphs]
        general = write_model(model)
        files = [_written(model, options.target)]
        if options.quantize == "float16":
            files.append(_written(_halved(read_model(general)), options.target, "float16"))

    with stage("Comparing the result with the source"):
        for number, entry in entries.items():
            candidates = [graphs[number] for graphs in files]
            graph = candidates[0].graph
            callers = _callers_examples(entry, graph, options) if number == 0 else ()
            own = own_examples(entry, graph, settings[number])
            example = Example("the example inputs", entry, entry.inputs)
            check(candidates, chain([example], callers, own), unproven[number])
    return general, files[-1][0]


def _read(exported: Exported) -> Model:
    model = tflite.runnable(exported.model)
    if exported.opening:
        reopen(model, exported.opening)
    if exported.ends:
        fit_ends(model.main, exported.ends)
    model.prune()
    require_fit("example_inputs", model.main, exported.to_model_layout(exported.inputs))
    return model


def _entries(model: Model, exported: Exported) -> dict[int, Exported]:
    """The source of each graph that a caller can enter, by its number. Only a .tflite has more than one."""
    entries = {0: exported}
    others = [number for number, graph in enumerate(model.graphs) if number and graph.signatures]
    untouched = read_model(write_model(model)) if others else model
    for number in others:
        graph = untouched.graphs[number]
        entries[number] = Exported(exported.model, tflite.inputs_for(graph), tflite.tracer(untouched, graph))
    return entries


def _find_unpools_and_sizes(model: Model, graph: Graph, inputs: Arrays, target: str) -> None:
    recognize_scatters(model, graph, inputs)
    settle_shapes(model, graph, inputs)
    split_resizable(model, graph, inputs)
    # A GPU delegate cannot compute shapes, which an open batch can make a reshape do.
    if target == "mediapipe" and any(node.op == "SHAPE" for node in graph.nodes):
        fix_batch(model, graph, inputs)


def _require_open_sizes(graph: Graph) -> None:
    if not any(None in tensor.sizes[1:] for tensor in graph.inputs):
        raise ConversionError(
            "the file cannot be resizable, since the source fixes its height and width; "
            "give them as None in a Keras or TensorFlow model's input"
        )


def _halved(model: Model) -> Model:
    for graph in model.graphs:
        float16.quantize(graph)
    return model


def _written(model: Model, target: str, precision: str = "float32") -> list[Candidate]:
    """Rewrites `model` for the target. The result has one item for each graph."""
    pooled = [[node.inputs[0] for node in pools(graph)] for graph in model.graphs]
    write_for(target, model)
    content = write_model(model)
    load = fused if target == "plugin" else stock
    return [
        Candidate(content, model, graph, load, precision, tensors)
        for graph, tensors in zip(model.graphs, pooled, strict=True)
    ]


def _callers_examples(exported: Exported, graph: Graph, options: Options) -> Iterator[Example]:
    if options.check_on:
        samples = read_samples("check_on", options.check_on(exported.inputs), exported, graph)
        for number, sample in enumerate(samples):
            yield Example(f"input {number} of check_on", exported, sample)
