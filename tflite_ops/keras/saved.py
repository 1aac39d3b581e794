"""Loads a saved Keras model without running code from the file."""

import importlib
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from tflite_ops.errors import ArgumentError, ConversionError

_MAX_CONFIG_BYTES = 64 << 20
_KERAS_PACKAGES = ("keras", "tf_keras", "builtins")
_ADVICE = "build or load the model in Python and pass it to tflite_ops.convert"


def load_model(path: Path) -> Any:
    """Loads a .keras, .h5 or .hdf5 file with the Keras that wrote it."""
    try:
        version, config = _read_h5(path) if path.suffix.lower() in (".h5", ".hdf5") else _read_archive(path)
        objects = list(_objects(json.loads(config)))
    except ArgumentError:
        raise
    except (OSError, KeyError, TypeError, ValueError, RecursionError, zipfile.BadZipFile) as error:
        raise ArgumentError(f"{path} is not a whole saved Keras model: {error}") from error
    is_legacy = version.startswith("2.")
    try:
        keras = importlib.import_module("tf_keras" if is_legacy else "keras")
    except ModuleNotFoundError as error:
        raise ConversionError(f"{path} was saved by Keras {version}: pip install tf-keras") from error
    # Importing our layers registers them.
    importlib.import_module(f"tflite_ops.keras.{'legacy' if is_legacy else 'current'}")
    for entry in objects:
        _refuse_code(path, entry, keras)
    try:
        return keras.models.load_model(str(path), compile=False, safe_mode=True)
    except Exception as error:
        # Keras passes on whatever a layer's constructor raises.
        raise ConversionError(f"Keras cannot load {path}: {root_cause(error)}") from error


def root_cause(error: BaseException) -> str:
    """The start of an error's message, without the tracebacks and colours that TensorFlow and Keras add."""
    text = re.sub(r"\x1b\[\d+m|in user code:|^\s+File \".*\n.*$", "", str(error), flags=re.MULTILINE)
    return " ".join(text.partition("Arguments received")[0].split())[:500]


def _read_archive(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        if any(name.endswith(".npz") for name in archive.namelist()):
            raise ArgumentError(f"{path} keeps its weights in .npz form, which may hold a pickle; {_ADVICE}")
        metadata, config = (
            archive.open(f"{name}.json").read(_MAX_CONFIG_BYTES) for name in ("metadata", "config")
        )
    return str(json.loads(metadata)["keras_version"]), config


def _read_h5(path: Path) -> tuple[str, bytes]:
    with h5py.File(path, "r") as file:
        version = file.attrs["keras_version"]
        return version.decode() if isinstance(version, bytes) else str(version), file.attrs["model_config"]


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = [value for key, value in config.items() if key != "compile_config"]
    if isinstance(config, list):
        for value in config:
            yield from _objects(value)


def _refuse_code(path: Path, entry: dict[str, Any], keras: Any) -> None:
    """`safe_mode` is not enough: tf-keras ignores it for .h5, and imports any module that a file names."""
    kind, config = entry["class_name"], entry.get("config")
    name = config.get("name", kind) if isinstance(config, dict) else config
    if kind == "Lambda":
        raise ConversionError(
            f"{path}: the Lambda layer {name!r} is stored as code, which is never run; {_ADVICE}"
        )
    package = str(entry.get("module") or "keras").partition(".")[0]
    registered = config if kind == "function" else entry.get("registered_name")
    if package not in _KERAS_PACKAGES and not keras.saving.get_registered_object(str(registered)):
        raise ConversionError(
            f"{path}: {name!r} is a custom {kind}, whose code is not in the file; {_ADVICE}"
        )
