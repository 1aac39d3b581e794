"""The last step: the ends for a camera, and the metadata."""

import logging
from dataclasses import replace

from tflite_ops.convert.check.checked import Checked
from tflite_ops.convert.check.ends import check_camera_ends
from tflite_ops.convert.options import Options
from tflite_ops.convert.passes import camera
from tflite_ops.graph import Graph, Model, write_model
from tflite_ops.metadata import Normalization, write_metadata

log = logging.getLogger("tflite_ops.convert")


def with_ends_and_metadata(model: Model, checked: Checked, options: Options) -> bytes:
    graph = model.main
    inner = Graph(list(graph.inputs), list(graph.outputs))
    mask = checked.masks[0] if options.output_type == "labels" else None
    if options.input_type == "uint8":
        camera.take_levels(graph, checked.normalization)
    if options.output_type == "labels":
        camera.give_labels(graph, mask)
    opened = Graph(graph.inputs, graph.outputs, list(graph.nodes))
    graph.prune()
    describe_in_metadata(model, checked.normalization, options)
    if options.target == "mediapipe":
        _warn_for_mediapipe(graph, checked.normalization, options)
    content = write_model(model)
    if options.input_type == "uint8" or mask:
        final = replace(checked.result, content=content, model=model, graph=graph)
        check_camera_ends(final, opened, inner, checked.example, checked.normalization, mask)
    return content


def _warn_for_mediapipe(graph: Graph, normalization: Normalization, options: Options) -> None:
    """Other MediaPipe calculators run such files, so none of this is an error."""
    takes_floats = [tensor.dtype.kind for tensor in graph.inputs] == ["f"]
    differs_by_colour = any(len(set(values or ())) > 1 for values in (normalization.mean, normalization.std))
    refused = None
    if normalization.bgr:
        refused = "a model that takes blue first"
    elif takes_floats and differs_by_colour:
        refused = "a mean or std that differs by colour: input_type uint8 puts them into the graph"
    elif takes_floats and not (normalization.is_stated or options.calibrates_on_pictures):
        refused = "a file with no normalisation: give mean and std"
    if refused:
        log.warning("MediaPipe's ImageSegmenter refuses %s", refused)


def describe_in_metadata(model: Model, normalization: Normalization, options: Options) -> None:
    """The file states what its caller must still do: for raw levels, only to order the colours."""
    if options.input_type == "uint8":
        normalization = Normalization(bgr=normalization.bgr)
    elif options.calibrates_on_pictures:
        normalization = normalization.over(Normalization((0.0,), (1.0,)))
    else:
        normalization = options.normalization
    write_metadata(model, **vars(normalization), labels=options.labels)
