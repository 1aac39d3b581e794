"""TFLite's standard metadata, as far as it bears on segmentation: the normalization and the classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.graph import Model, Tensor
from tflite_ops.graph.flatbuffer import Table
from tflite_ops.metadata import tables
from tflite_ops.metadata.normalization import WHITE, Colours, Normalization
from tflite_ops.metadata.tables import Record

__all__ = ["Metadata", "Normalization", "OutputNotes", "read_metadata", "write_metadata"]

_ENTRY = "TFLITE_METADATA"
_LABEL_FILE = "labels.txt"
# The schema's codes.
_AXIS_LABELS = 2
_VALUE_LABELS = 3
_UNKNOWN_COLOURS = 0
_RGB = 1
_GREY = 2
# MediaPipe's entry. Its first field names an activation that the output still needs, or is 0.
_SEGMENTER = "SEGMENTER_METADATA"
# The schema has no colour space for blue first, so such a file says "unknown", which MediaPipe refuses.
_BLUE_FIRST = "TFLITE_OPS_BGR"
_FIRST_VERSION = "1.0.0"
_VERSION_OF_CUSTOM_ENTRIES = "1.5.0"


@dataclass(frozen=True)
class OutputNotes:
    labels: list[str] | None = None
    holds_logits: bool = False
    holds_boxes: bool = False


@dataclass(frozen=True)
class Metadata:
    normalization: Normalization = field(default_factory=Normalization)
    outputs: Sequence[OutputNotes] = ()

    def output(self, number: int) -> OutputNotes:
        return self.outputs[number] if number < len(self.outputs) else OutputNotes()

    @property
    def mean(self) -> Colours | None:
        return self.normalization.mean

    @property
    def std(self) -> Colours | None:
        return self.normalization.std

    @property
    def labels(self) -> list[str] | None:
        return self.output(0).labels


def read_metadata(model: Model) -> Metadata:
    """Raises ArgumentError if the model has metadata that cannot be read."""
    graph = _unpacked(model).get("graphs", [{}])[0]
    custom = {entry.get("name"): bytes(entry.get("data", ())) for entry in graph.get("custom", ())}
    with _refusing_damage():
        holds_logits = _SEGMENTER in custom and Table(custom[_SEGMENTER]).scalar(0, "b") != 0
        normalization = _read_normalization(graph.get("inputs", [{}])[0], _BLUE_FIRST in custom)
        outputs = [
            OutputNotes(
                labels=_read_labels(model, output),
                holds_logits=holds_logits and number == 0,
                holds_boxes=output.get("content", {}).get("properties_type") == tables.BOXES,
            )
            for number, output in enumerate(graph.get("outputs", ()))
        ]
    return Metadata(normalization, outputs)


def write_metadata(
    model: Model,
    *,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
    bgr: bool = False,
) -> None:
    """Describes the first input and the first output. What the model's metadata says besides is kept."""
    given = Normalization.checked(mean, std, bgr)
    if given == Normalization() and labels is None:
        return
    record = _unpacked(model)
    graph = record.setdefault("graphs", [{}])[0]
    for side, tensors in (("inputs", model.main.inputs), ("outputs", model.main.outputs)):
        described = graph.setdefault(side, [])
        described += [{"name": tensor.name} for tensor in tensors[len(described) :]]
    record.setdefault("min_parser_version", _FIRST_VERSION)

    known = read_metadata(model).normalization
    if given != Normalization():
        _write_normalization(graph["inputs"][0], model.main.inputs[0], given.over(known))
    if given.bgr and not known.bgr:
        graph.setdefault("custom", []).append({"name": _BLUE_FIRST})
        record["min_parser_version"] = _VERSION_OF_CUSTOM_ENTRIES
    if labels is not None:
        _write_labels(model, graph["outputs"][0], labels)
    model.metadata[_ENTRY] = tables.pack(record)


def _unpacked(model: Model) -> Record:
    with _refusing_damage():
        return tables.unpack(model.metadata[_ENTRY]) if _ENTRY in model.metadata else {}


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ArgumentError(f"the model's metadata is damaged: {error}") from None


def _normalizes(unit: Record) -> bool:
    return unit.get("options_type") == tables.NORMALIZATION


def _share(level: float) -> float:
    """Of white, without the digits that a float32 does not hold."""
    return float(f"{level / WHITE:.7g}")


def _read_normalization(notes: Record, bgr: bool) -> Normalization:
    for unit in filter(_normalizes, notes.get("process_units", ())):
        # The file counts in levels, and in the input's own order.
        options = unit.get("options", {})
        mean, std = ([_share(level) for level in options.get(name, ())] for name in ("mean", "std"))
        order = -1 if bgr else 1
        return Normalization.checked(mean[:3][::order], std[:3][::order], bgr)
    return Normalization(bgr=bgr)


def _write_normalization(notes: Record, tensor: Tensor, normalization: Normalization) -> None:
    if len(tensor.shape) != 4:
        raise ArgumentError(f"mean and std describe pictures, and the input has shape {list(tensor.shape)}")
    is_grey = not {tensor.sizes[1], tensor.sizes[3]} & {3, 4}
    mean, std = normalization.per_colour(1 if is_grey else 3)
    colours = _GREY if is_grey else _UNKNOWN_COLOURS if normalization.bgr else _RGB
    notes["content"] = {"properties_type": tables.IMAGE, "properties": {"color_space": colours}}
    if not normalization.is_stated:
        return
    # MediaPipe takes three values only if they divide the input's size, which four channels may not let them.
    if len(set(zip(mean, std, strict=True))) == 1:
        mean, std = mean[:1], std[:1]
    order = -1 if normalization.bgr else 1
    options = {"mean": [WHITE * m for m in mean[::order]], "std": [WHITE * s for s in std[::order]]}
    others = [unit for unit in notes.get("process_units", ()) if not _normalizes(unit)]
    notes["process_units"] = [{"options_type": tables.NORMALIZATION, "options": options}, *others]
    notes.pop("stats", None)


def _names_classes(file: Record) -> bool:
    return file.get("type") in (_AXIS_LABELS, _VALUE_LABELS)


def _read_labels(model: Model, notes: Record) -> list[str] | None:
    for file in filter(_names_classes, notes.get("associated_files", ())):
        if content := model.associated_files.get(file.get("name")):
            return content.decode("utf-8-sig", "backslashreplace").rstrip("\r\n").splitlines()
    return None


def _write_labels(model: Model, notes: Record, labels: Sequence[str]) -> None:
    if not isinstance(labels, list | tuple) or not all(isinstance(name, str) for name in labels):
        raise ArgumentTypeError(f"labels must be a list of class names, not {labels!r}")
    if not labels or any(name.splitlines() != [name] for name in labels):
        raise ArgumentError("labels must hold a name for each class, each one line of text")
    output = model.main.outputs[0]
    holds_labels = output.dtype.kind != "f" and not output.quantization
    sizes = output.sizes[1:]
    # An axis has a score for each class, or a lone score tells two classes apart.
    has_lone_score = 1 in sizes or len(sizes) < 3
    if not (holds_labels or None in sizes or len(labels) in sizes or (has_lone_score and len(labels) <= 2)):
        raise ArgumentError(f"labels has {len(labels)} names, and the output has shape {list(output.shape)}")

    old = list(filter(_names_classes, notes.get("associated_files", ())))
    others = [file for file in notes.get("associated_files", ()) if file not in old]
    for file in old:
        model.associated_files.pop(file.get("name"), None)
    name = _LABEL_FILE
    while name in model.associated_files:
        name = f"_{name}"
    model.associated_files[name] = "".join(f"{label}\n" for label in labels).encode()
    notes["associated_files"] = [
        {"name": name, "type": _VALUE_LABELS if holds_labels else _AXIS_LABELS},
        *others,
    ]
