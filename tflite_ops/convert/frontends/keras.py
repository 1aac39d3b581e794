"""The front end for Keras 3 and tf-keras models."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import Exported
from tflite_ops.convert.frontends.tensorflow.function import (
    Function,
    blaming,
    examples_for,
    export_function,
    named_outputs,
)
from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.keras.saved import load_model


def export(source: Any, example_inputs: Arrays | None, channels_last: bool) -> Exported:
    model = load_model(source) if isinstance(source, Path) else source
    if not hasattr(model, "layers"):
        raise ArgumentTypeError(f"source must be a Keras model, not a lone {type(model).__name__}")
    specs = _input_specs(model, example_inputs)
    inputs = examples_for(specs, example_inputs)
    if not getattr(model, "inputs", None):
        # Such a model may make its weights at its first call, which a traced function must not.
        with blaming(model.name):
            _call(model, list(map(tf.constant, inputs)))
    layers, scopes = dict(_layers(model)), _Scopes()

    def call(tensors: Sequence[Any]) -> dict[str, Any]:
        with scopes.watching(layers):
            return named_outputs(_call(model, tensors))

    is_first = any(getattr(layer, "data_format", None) == "channels_first" for layer in layers.values())
    return export_function(
        Function(model.name, specs, call, scopes.layer_of, is_first), inputs, channels_last
    )


def _call(model: Any, tensors: Sequence[Any]) -> Any:
    structure = getattr(model, "input", None) if getattr(model, "inputs", None) else None
    if structure is None:
        structure = [0] * len(tensors) if len(tensors) > 1 else 0
    return model(tf.nest.pack_sequence_as(structure, list(tensors)), training=False)


def _input_specs(model: Any, examples: Arrays | None) -> dict[str, Any]:
    if declared := getattr(model, "inputs", None):
        return {x.name: tf.TensorSpec(x.shape, x.dtype) for x in declared}
    if examples is None:
        raise ArgumentError(f"{model.name} declares no inputs: give example_inputs")
    return {
        f"input_{n}": tf.TensorSpec(x.shape, tf.float32 if x.dtype == np.float64 else x.dtype)
        for n, x in enumerate(examples)
    }


def _layers(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each layer with its name, which in a nested model is a path such as "encoder/conv1"."""
    for layer in getattr(model, "layers", ()):
        yield prefix + layer.name, layer
        yield from _layers(layer, f"{prefix}{layer.name}/")


class _Scopes:
    """Learns which name scope is which layer's. Keras numbers scopes, so "conv_1" may be the layer "conv"."""

    def __init__(self) -> None:
        self._layers: dict[tuple[Any, str], str] = {}

    @contextlib.contextmanager
    def watching(self, layers: dict[str, Any]) -> Iterator[None]:
        with contextlib.ExitStack() as patches:
            for name, layer in layers.items():
                patches.enter_context(mock.patch.dict(vars(layer), call=self._noting(name, layer.call)))
            yield

    def _noting(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def noting(*arguments: Any, **keywords: Any) -> Any:
            self._layers[tf.compat.v1.get_default_graph(), tf.get_current_name_scope()] = name
            return call(*arguments, **keywords)

        return noting

    def layer_of(self, op: Any) -> str:
        scopes = [(op.graph, str(scope)) for scope in (op.name, *PurePosixPath(op.name).parents)]
        return next((self._layers[scope] for scope in scopes if scope in self._layers), str(op.name))
