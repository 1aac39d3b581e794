"""PyTorch modules and .pt2 files, through litert-torch."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import torch
from torch import fx
from torch.utils import _pytree as pytree

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.layout import Ends
from tflite_ops.convert.frontends import Exported, Sizing, Trace, Vet, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import ends_channels_last, with_float_types
from tflite_ops.convert.frontends.stablehlo import mend_scatters
from tflite_ops.convert.frontends.torch.archive import SavedProgram
from tflite_ops.convert.frontends.torch.cut import CutModule, numpy_type
from tflite_ops.convert.frontends.torch.lowering import lower, separate_padding
from tflite_ops.convert.frontends.torch.program import (
    Program,
    failed_layer,
    in_float32,
    is_exported,
    layer_of,
    op_of,
    replica,
    summary,
    tensors_of,
    trace,
)
from tflite_ops.convert.frontends.torch.recording import Recording, record
from tflite_ops.convert.frontends.trials import try_sizes
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Model, read_model, write_model
from tflite_ops.runtime import Interpreter


def export(
    source: Any, example_inputs: Arrays | None, channels_last: bool, sizing: Sizing, vet: Vet
) -> Exported:
    module, inputs = _load(source, example_inputs)
    trials = try_sizes(
        inputs,
        sizing,
        _open_axes(module),
        run=lambda arrays: _record(module, arrays).sizes,
        # At sizes where a crop takes nothing away, PyTorch skips it.
        detail=lambda sizes: len(sizes.calls),
    )
    traced = trials.inputs_to_trace(inputs) if trials else inputs
    program = trace(replica(module), tensors_of(traced))
    separate_padding(program, is_open=bool(trials))
    cut = CutModule(program, is_open=bool(trials))
    vet(cut.gaps.nodes)
    names = module.input_names if isinstance(module, SavedProgram) else [x.name for x in program.inputs]
    move_channels = partial(ends_channels_last, [x.ndim for x in inputs])
    model = _convert(program, cut, names, move_channels(traced))

    opening = None
    if trials:
        extents = cut.extents(trials.seen[trials.traced], trials.seen) if trials.seen else {}
        opening = trials.opening(cut.gaps, lambda gap: extents.get(gap, ()), lambda sizes: sizes.outputs)
    input_types = [x.dtype for x in inputs]
    output_types = [numpy_type(node.meta["val"].dtype) for node in program.outputs.values()]
    to_model_layout = move_channels if channels_last else unchanged
    run = partial(_run, module, input_types, to_model_layout)
    ends = Ends(input_types, output_types, channels_last)
    return Exported(write_model(model), inputs, run, to_model_layout, ends, opening=opening)


def _load(source: Any, inputs: Arrays | None) -> tuple[torch.nn.Module, Arrays]:
    if isinstance(source, Path):
        source = SavedProgram(source)
        inputs = inputs or random_inputs((shape, numpy_type(dtype)) for shape, dtype in source.input_specs)
        source.check_sizes(inputs)
    elif isinstance(source, torch.export.ExportedProgram):
        if inputs is None and source.example_inputs:
            inputs = tuple(x.numpy(force=True) for x in source.example_inputs[0])
        source = source.module()
    if not isinstance(source, torch.nn.Module) or isinstance(source, torch.jit.ScriptModule):
        raise ArgumentTypeError(f"a {type(source).__name__} cannot be converted; pass the torch.nn.Module")
    if inputs is None:
        raise ArgumentError("a torch.nn.Module does not know its input sizes: pass example_inputs")
    float_types = {
        weight.dtype for weight in (*source.parameters(), *source.buffers()) if weight.is_floating_point()
    }
    if len(float_types) == 1:
        inputs = with_float_types(inputs, [numpy_type(*float_types)] * len(inputs))
    return source, inputs


def _open_axes(module: torch.nn.Module) -> list[Collection[int]] | None:
    """For each input of an exported program, the axes that it leaves open."""
    if isinstance(module, SavedProgram):
        return list(module.open_axes)
    if not is_exported(module):
        return None
    values = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
    shapes = [value.shape for value in values if isinstance(value, torch.Tensor)]
    return [[axis for axis, size in enumerate(shape) if not isinstance(size, int)] for shape in shapes]


def _record(module: torch.nn.Module, inputs: Arrays) -> Recording:
    if isinstance(module, SavedProgram):
        module.check_sizes(inputs)
    copied = replica(module)
    try:
        return record(copied, inputs)
    except Exception as error:
        raise ConversionError(
            f"PyTorch cannot run {failed_layer(copied, error)}: {summary(error)}"
        ) from error


def _run(
    module: torch.nn.Module,
    dtypes: list[np.dtype[Any]],
    to_model_layout: Callable[[Arrays], Arrays],
    inputs: Arrays,
) -> Trace:
    recording = _record(module, with_float_types(inputs, dtypes))
    return Trace(to_model_layout(recording.outputs), recording.landmarks, recording.heads)


def _convert(program: Program, cut: CutModule, names: list[str], inputs: Arrays) -> Model:
    entries = [np.zeros(entry.shape, entry.dtype) for entry in cut.gaps.entries]
    try:
        model = _litert(cut, tuple(map(in_float32, tensors_of([*inputs, *entries]))))
    except Exception as error:
        raise ConversionError(f"litert-torch cannot convert {_culprit(program, cut, error)}") from error
    graph, [signature] = model.main, model.main.signatures
    ins = [graph.inputs[signature.inputs[f"args_{n}"]] for n in range(len(signature.inputs))]
    outs = [graph.outputs[signature.outputs[f"output_{n}"]] for n in range(len(signature.outputs))]
    cut.name_after_layers(graph, outs)
    cut.gaps.close(
        graph,
        dict(zip(names, ins, strict=False)),
        dict(zip(program.outputs, outs, strict=False)),
        dict(
            zip(
                cut.gaps.entries + cut.gaps.exits,
                ins[len(inputs) :] + outs[len(program.outputs) :],
                strict=True,
            )
        ),
    )
    return model


def _litert(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Model:
    model = read_model(litert_torch.convert(module.eval(), inputs, enable_x64=True).model_content())
    mend_scatters(model)
    # It writes some ops that have no kernel, and says nothing.
    Interpreter(model_content=write_model(model)).allocate_tensors()
    return model


class _OneCall(torch.nn.Module):
    def __init__(self, node: fx.Node) -> None:
        super().__init__()
        self._node = node

    def forward(self, *inputs: torch.Tensor) -> Any:
        results = lower(self._node, dict(zip(self._node.all_input_nodes, inputs, strict=True)))
        return tuple(result for result in pytree.tree_leaves(results) if result is not None)


def _culprit(program: Program, cut: CutModule, error: Exception) -> str:
    """Finds the layer by converting each kind of call alone, since litert-torch's errors do not name it."""
    kinds: dict[Any, fx.Node] = {}
    for node in program.calls:
        reads = [given.meta.get("val") for given in node.all_input_nodes]
        is_ours = node in cut.cut_out or op_of(node).startswith("_assert")
        if reads and all(isinstance(x, torch.Tensor) for x in reads) and not is_ours:
            kinds.setdefault((node.target, str(fx.map_arg(node.args, lambda _: None))), node)
    for node in kinds.values():
        try:
            reads = [given.meta["val"] for given in node.all_input_nodes]
            _litert(_OneCall(node), tuple(in_float32(torch.zeros(x.shape, dtype=x.dtype)) for x in reads))
        except Exception as own_error:
            return f"the layer {layer_of(node)!r} ({node.target}): {summary(own_error)}"
    return f"the module: {summary(error)}"
