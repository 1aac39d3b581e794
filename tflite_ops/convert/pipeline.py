"""The steps of a conversion, in order."""

import logging
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

from tflite_ops.convert import finishing, frontends, quantizing
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.evaluate import fused, stock
from tflite_ops.convert.base.pairs import pools
from tflite_ops.convert.check import Candidate, Example, check, unproven_outputs
from tflite_ops.convert.check.checked import Checked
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
from tflite_ops.convert.quantize import float16
from tflite_ops.convert.quantize.builtins import load_quantizer
from tflite_ops.convert.quiet import quietly, stage
from tflite_ops.convert.samples import Fitted, Spool, as_arrays, require_fit
from tflite_ops.convert.targets import vet, write_for
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import Graph, Model, read_model, write_model
from tflite_ops.graph.outline import read_outline
from tflite_ops.metadata import Normalization, read_metadata

log = logging.getLogger("tflite_ops.convert")


def run(source: object, options: Options) -> bytes:
    sizing: Sizing = "open" if options.resizable else "fixed" if options.target == "mediapipe" else "declared"
    exported = _export(source, options, sizing)
    normalization = options.normalization.over(_stored_normalization(exported))
    with TemporaryFile() as file:
        calibration, check_on = (
            _spool(name, options, exported, normalization, file) for name in ("calibration", "check_on")
        )
        try:
            general, files = _convert(exported, options, check_on)
        except ConversionError as error:
            if sizing != "declared" or not exported.opening:
                raise
            log.warning("The file keeps the example's sizes, which the source leaves open: %s", error)
            exported = _export(source, options, "fixed")
            general, files = _convert(exported, options, check_on)
        checked = Checked(general, files[0], exported.to_model_layout(exported.inputs), normalization)
        samples = (Fitted(spool, exported, files[0].graph) for spool in (calibration, check_on))
        return _finish(checked, files[-1], options, *samples)


def _finish(
    checked: Checked, file: Candidate, options: Options, calibration: Fitted, check_on: Fitted
) -> bytes:
    model = file.model
    if options.quantize:
        with stage(f"Quantizing to {options.quantize}"):
            if options.quantize == "int8":
                model = quantizing.to_int8(checked, options, calibration, check_on)
            else:
                quantizing.report_float16(checked, options, file, check_on if check_on.spool else None)
    with quietly():
        return finishing.with_ends_and_metadata(model, checked, options)


def _stored_normalization(exported: Exported) -> Normalization:
    try:
        return read_metadata(read_outline(exported.model)).normalization
    except ArgumentError:
        # Metadata that we cannot read is passed on as it is.
        return Normalization()


def _spool(
    name: str, options: Options, exported: Exported, normalization: Normalization, file: IO[bytes]
) -> Spool | None:
    if (samples := getattr(options, name)) is None:
        return None
    takes_levels = options.input_type == "uint8" or normalization.is_stated
    return Spool(name, samples(exported.inputs, normalization), exported.inputs, file, takes_levels)


def _export(source: object, options: Options, sizing: Sizing) -> Exported:
    given = None if options.example_inputs is None else as_arrays("example_inputs", options.example_inputs)
    early = partial(vet, options.target, options.resizable)
    with stage("Reading the source"):
        if options.quantize == "int8":
            load_quantizer()
        return frontends.export(
            source, given, options.channels_last, sizing, early, **options.tensorflow_choices
        )


def _convert(exported: Exported, options: Options, check_on: Spool | None) -> tuple[bytes, list[Candidate]]:
    """The float model in our own ops, and the checked files for the target: float32, and any float16."""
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
        # Tried on a copy now, so that a mistake in these arguments does not cost the whole conversion.
        finishing.describe_in_metadata(Model([model.main]), options.normalization, options)
        settings = [inputs_read_as_indices(graph) for graph in model.graphs]
        unproven = [unproven_outputs(graph) for graph in model.graphs]
        general = write_model(model)
        files = [_written(model, options.target)]
        if options.quantize == "float16":
            files.append(_written(_halved(read_model(general)), options.target, "float16"))

    with stage("Comparing the result with the source"):
        for number, entry in entries.items():
            candidates = [graphs[number] for graphs in files]
            graph = candidates[0].graph
            given = Fitted(None if number else check_on, entry, graph).as_given()
            callers = (Example(f"input {n} of check_on", entry, sample) for n, sample in enumerate(given))
            example = Example("the example inputs", entry, entry.inputs)
            own = own_examples(example, graph, settings[number])
            check(candidates, chain([example], callers, own), unproven[number])
    return general, [graphs[0] for graphs in files]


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
