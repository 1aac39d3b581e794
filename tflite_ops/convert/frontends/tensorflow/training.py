"""Removes what a graph kept from its training: branches that are never taken, and dropouts."""

import copy
import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.convert.frontends.tensorflow.frozen import Frozen
from tflite_ops.convert.frontends.tensorflow.names import downstream_of
from tflite_ops.errors import ConversionError

log = logging.getLogger("tflite_ops.convert")

_RANDOM = ("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal", "Multinomial")
_ADDS = ("Add", "AddV2")
# How far from 1 the rounding of float32 may leave a dropout's scale times the share that it keeps.
_SCALE_TOLERANCE = 1e-5


def for_inference(frozen: Frozen) -> Frozen:
    frozen = _without_control_edges(frozen.rewired(_settled_branches(frozen)))
    return frozen.rewired(_dropouts(frozen))


class _Constants:
    """Computes the tensors that depend neither on an input nor on chance."""

    def __init__(self, frozen: Frozen) -> None:
        self.graph = frozen.imported()
        sources = [op for op in self.graph.get_operations() if op.type in ("Placeholder", *_RANDOM)]
        self._varying = downstream_of(op.outputs[0] for op in sources)

    def scalar(self, tensor: Any) -> float | None:
        if tensor.op in self._varying or tensor.shape.num_elements() not in (1, None):
            return None
        if (value := tf.get_static_value(tensor)) is None:
            with tf.compat.v1.Session(graph=self.graph) as session:
                try:
                    value = session.run(tensor)
                except (tf.errors.OpError, ValueError):
                    # It lies in a loop, or in a branch that is not taken.
                    return None
        return float(np.ravel(value)[0]) if np.size(value) == 1 else None


def _settled_branches(frozen: Frozen) -> dict[str, str]:
    """Rewires each conditional of TensorFlow 1 whose condition is a constant."""
    constants = _Constants(frozen)
    changes: dict[str, str] = {}
    dead: set[Any] = set()
    for op in constants.graph.get_operations():
        live = [x for x in op.inputs if x.name not in dead and x.op not in dead]
        if op.type == "Merge" and live:
            if len(live) == 1 < len(op.inputs):
                changes[op.outputs[0].name] = live[0].name
        elif len(live) < len(op.inputs) or dead.intersection(op.control_inputs):
            dead.add(op)
        elif op.type == "Switch" and (condition := constants.scalar(op.inputs[1])) is not None:
            changes[op.outputs[bool(condition)].name] = op.inputs[0].name
            dead.add(op.outputs[not condition].name)
    return changes


def _without_control_edges(frozen: Frozen) -> Frozen:
    """They tie in assertions and updates of statistics. Only a branch or a loop that remains needs them."""
    if any(node.op == "Switch" for node in frozen.definition.node):
        return frozen
    definition = copy.deepcopy(frozen.definition)
    for node in definition.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
    return replace(frozen, definition=definition).rewired({})


def _dropouts(frozen: Frozen) -> dict[str, str]:
    """Each dropout's result and its input. Keras and PyTorch skip a dropout at inference too."""
    constants = _Constants(frozen)
    changes, dropping = {}, []
    for op in constants.graph.get_operations():
        if op.type not in _RANDOM:
            continue
        if not (found := _dropout(constants, op)):
            raise ConversionError(
                f"{op.name!r} draws random numbers and is no dropout, so no result can be checked"
            )
        result, x, kept = found
        changes[result.name] = x.name
        dropping += [result.op.name] * (kept < 1)
    if dropping:
        log.warning(
            "%s was saved in training mode, and gives other results at each run. "
            "Its dropouts are switched off: %d in all, the first at %r",
            *(frozen.name, len(dropping), dropping[0]),
        )
    return changes


def _dropout(constants: _Constants, random: Any) -> tuple[Any, Any, float] | None:
    """The result, the input and the share kept, if this noise masks a tensor that is scaled to match."""
    if random.type != "RandomUniform":
        return None
    # Follows `noise * scale + shift` to where it is made a mask.
    tensor, scale, shift = random.outputs[0], 1.0, 0.0
    while (op := _sole_reader(tensor)) and op.type in (*_ADDS, "Mul"):
        if (number := constants.scalar(_other_input(op, tensor))) is None:
            return None
        scale, shift = (scale, shift + number) if op.type in _ADDS else (scale * number, shift * number)
        tensor = op.outputs[0]
    if not op or scale != 1:
        return None
    if op.type == "Floor":
        kept = shift
    elif op.type == "GreaterEqual" and (rate := constants.scalar(op.inputs[1])) is not None:
        kept = 1 + shift - rate
    else:
        return None
    while (reader := _sole_reader(op.outputs[0])) and reader.type == "Cast":
        op = reader
    if reader and reader.type == "Mul":
        scaled = _other_input(reader, op.outputs[0])
    elif reader and reader.type == "SelectV2" and constants.scalar(reader.inputs[2]) == 0:
        scaled = reader.inputs[1]
    else:
        return None
    x = _unscaled(constants, scaled, kept) if 0 < kept <= 1 else None
    return None if x is None else (reader.outputs[0], x, kept)


def _unscaled(constants: _Constants, scaled: Any, kept: float) -> Any:
    """The tensor that was divided by `kept` to give `scaled`."""
    op = scaled.op
    if op.type in ("Mul", "RealDiv") and (number := constants.scalar(op.inputs[1])):
        factor = number if op.type == "Mul" else 1 / number
        if math.isclose(factor * kept, 1, rel_tol=_SCALE_TOLERANCE):
            return op.inputs[0]
    return scaled if kept == 1 else None


def _sole_reader(tensor: Any) -> Any:
    readers = tensor.consumers()
    return readers[0] if len(readers) == 1 else None


def _other_input(op: Any, tensor: Any) -> Any:
    return op.inputs[op.inputs[0] is tensor]
