"""Reads a .pt2 file.

`torch.export.load` unpickles parts of the file and evaluates others as Python. The graph and the weights are
plain JSON and raw bytes, though, so this reads those alone and calls nothing but ATen ops and arithmetic.
"""

import json
import operator
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._export.serde import serialize

from tflite_ops.convert.base import Arrays
from tflite_ops.errors import ArgumentError, ConversionError

MAX_BYTES = 4 << 30
_ON_SIZES: dict[str, Any] = {
    f"_operator.{name}": getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "neg", "eq", "ne", "lt", "le", "gt", "ge")
} | {"torch.sym_max": max, "torch.sym_min": min, "torch.sym_float": float, "math.trunc": int}
# These ATen ops reach outside their arguments.
_IMPURE = {"from_file", "save", "_print", "print"}
_ENUMS = {
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT,
}


class SavedProgram(torch.nn.Module):
    """The module that a .pt2 file describes."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            with zipfile.ZipFile(path) as archive:
                self._read(archive)
        except ArgumentError as error:
            raise ArgumentError(f"{path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise ArgumentError(
                f"{path} is damaged, or was not written by torch.export.save of PyTorch 2.9 or later"
            ) from error

    def _read(self, archive: zipfile.ZipFile) -> None:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ArgumentError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
        root = archive.namelist()[0].partition("/")[0]
        saved = json.loads(archive.read(f"{root}/models/model.json"))["graph_module"]
        self._graph = saved["graph"]
        self._output_keys = _keys(json.loads(saved["module_call_graph"][0]["signature"]["out_spec"])[1])
        for kind, spec in map(_tagged, saved["signature"]["output_specs"]):
            if kind != "user_output":
                raise ArgumentError(f"it changes {[*spec.values()][-1]!r} as it runs; export it in eval mode")
        stored = _tensors(archive, root, "weights") | _tensors(archive, root, "constants")
        self._buffer_of: dict[str, str] = {}
        self.input_names: list[str] = []
        for kind, spec in map(_tagged, saved["signature"]["input_specs"]):
            if kind == "user_input":
                self.input_names.append(spec["arg"]["as_tensor"]["name"])
            elif kind != "constant_input":
                name = spec[f"{kind}_name"]
                self._buffer_of[spec["arg"]["name"]] = buffer = f"saved/{name.replace('.', '/')}"
                self.register_buffer(buffer, stored[name])
        self.input_specs = [_spec(self._graph["tensor_values"][name]) for name in self.input_names]

    @property
    def open_axes(self) -> list[list[int]]:
        inputs = (self._graph["tensor_values"][name]["sizes"] for name in self.input_names)
        return [[axis for axis, size in enumerate(sizes) if "as_int" not in size] for sizes in inputs]

    def check_sizes(self, inputs: Arrays) -> None:
        """The graph has its fixed sizes built in, and could run on others and be wrong."""
        if len(inputs) != len(self.input_names):
            raise ArgumentError(f"the model takes {len(self.input_names)} inputs, not {len(inputs)}")
        for name, x in zip(self.input_names, inputs, strict=True):
            sizes = tuple(size.get("as_int") for size in self._graph["tensor_values"][name]["sizes"])
            if x.ndim != len(sizes) or any(a not in (None, b) for a, b in zip(sizes, x.shape, strict=True)):
                raise ArgumentError(f"the input {name!r} has shape {x.shape}, and was exported as {sizes}")

    def forward(self, *inputs: torch.Tensor) -> Any:
        values = {name: getattr(self, buffer) for name, buffer in self._buffer_of.items()}
        outputs = _run(self._graph, values | dict(zip(self.input_names, inputs, strict=True)))
        return dict(zip(self._output_keys, outputs, strict=True)) if self._output_keys else outputs


def _tagged(union: dict[str, Any]) -> tuple[str, Any]:
    [(kind, body)] = union.items()
    return kind, body


def _keys(spec: dict[str, Any]) -> list[str]:
    """The keys of a program that returns a flat dict."""
    is_flat_dict = str(spec["type"]).lower().endswith("dict") and not any(
        child["type"] for child in spec["children_spec"]
    )
    return [str(key) for key in json.loads(spec["context"])] if is_flat_dict else []


def _size(size: dict[str, Any]) -> int:
    """A fixed size, or the one that an open size had when the program was exported."""
    return int((size["as_expr"]["hint"] if "as_expr" in size else size)["as_int"])


def _spec(meta: dict[str, Any]) -> tuple[list[int], torch.dtype]:
    return [_size(size) for size in meta["sizes"]], _ENUMS["as_scalar_type"][meta["dtype"]]


def _tensors(archive: zipfile.ZipFile, root: str, kind: str) -> dict[str, torch.Tensor]:
    folder = f"{root}/data/{kind}"
    contents: dict[str, bytearray] = {}
    tensors = {}
    for name, entry in json.loads(archive.read(f"{folder}/model_{kind}_config.json"))["config"].items():
        if entry["use_pickle"]:
            raise ArgumentError(f"{name!r} is stored as a pickle, which can run code and is never loaded")
        meta, file = entry["tensor_meta"], entry["path_name"]
        if file not in contents:
            contents[file] = bytearray(archive.read(f"{folder}/{file}"))
        shape, dtype = _spec(meta)
        flat = (
            torch.frombuffer(contents[file], dtype=dtype) if contents[file] else torch.empty(0, dtype=dtype)
        )
        strides = [_size(stride) for stride in meta["strides"]]
        tensors[name] = flat.as_strided(shape, strides, _size(meta["storage_offset"]))
    return tensors


def _run(graph: dict[str, Any], values: dict[str, Any]) -> list[Any]:
    for node in graph["nodes"]:
        layer = node["metadata"].get("nn_module_stack", ",").rpartition(";")[2].split(",")[1]
        named = [(given, _value(given["arg"], values)) for given in node["inputs"]]
        args = [value for given, value in named if given["kind"] == serialize.ArgumentKind.POSITIONAL]
        kwargs = {given["name"]: value for given, value in named[len(args) :]}
        with torch.fx.traceback.annotate({"layer": layer}):
            result = _function(node["target"], layer or node.get("name", ""))(*args, **kwargs)
        is_several = len(node["outputs"]) > 1 or node["target"].startswith("torch.ops.higher_order")
        _bind(node["outputs"], result if is_several else [result], values)
    return [_value(output, values) for output in graph["outputs"]]


def _function(target: str, layer: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = _ON_SIZES.get(target)
    match target.split("."):
        case ["torch", "ops", "aten", name, overload] if name not in _IMPURE:
            function = getattr(getattr(torch.ops.aten, name, None), overload, None)
            function = function if isinstance(function, torch._ops.OpOverload) else None
        case ["torch", "ops", "higher_order", "wrap_with_set_grad_enabled"]:
            function = _run_block
    if function is None:
        raise ConversionError(f"the layer {layer!r} calls {target!r}, which a .pt2 file may not")
    return function


def _run_block(_grad_enabled: bool, block: dict[str, Any], *args: Any) -> list[Any]:
    values: dict[str, Any] = {}
    _bind(block["graph"]["inputs"], args, values)
    return _run(block["graph"], values)


def _value(argument: dict[str, Any], values: dict[str, Any]) -> Any:
    kind, body = _tagged(argument)
    if kind in _ENUMS:
        return _ENUMS[kind][body]
    match kind:
        case "as_none":
            return None
        case "as_device":
            return torch.device("cpu")
        case "as_name":
            return values[body]
        case "as_tensor":
            return values[body["name"]]
        case "as_tensors":
            return [values[tensor["name"]] for tensor in body]
        case "as_sym_int" | "as_sym_float" | "as_sym_bool" | "as_optional_tensor":
            return _value(body, values)
        case "as_sym_ints" | "as_sym_floats" | "as_sym_bools" | "as_optional_tensors":
            return [_value(item, values) for item in body]
        # JSON has no infinity, so that is a string.
        case "as_float":
            return float(body)
        case "as_floats":
            return [float(item) for item in body]
    return body


def _bind(arguments: list[dict[str, Any]], results: Any, values: dict[str, Any]) -> None:
    for (kind, body), result in zip(map(_tagged, arguments), results, strict=False):
        if kind == "as_tensor":
            values[body["name"]] = result
        elif kind == "as_tensors":
            values.update((tensor["name"], item) for tensor, item in zip(body, result, strict=True))
        elif kind.startswith("as_sym_") and "as_name" in body:
            values[body["as_name"]] = result
