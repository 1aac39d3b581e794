"""PyTorch modules and .pt2 files, through litert-torch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import torch
from torch import fx
from torch.utils import _pytree as pytree

from tflite_ops.convert.frontends import Arrays, Exported, Trace, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import all_channels_last, in_source_types, read_runnable
from tflite_ops.convert.frontends.torch.archive import SavedProgram
from tflite_ops.convert.frontends.torch.cut import (
    CutModule,
    is_gap_pool,
    numpy_type,
    pooled_image,
)
from tflite_ops.convert.frontends.torch.lowering import in_float32, lower
from tflite_ops.convert.frontends.torch.program import Program, call, layer_of, op_of, replica, summary, trace
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Model, write_model


def export(source: Any, example_inputs: Arrays | None, channels_last: bool) -> Exported:
    module, inputs = _load(source, example_inputs)
    to_model_layout = all_channels_last if channels_last else unchanged
    program = trace(replica(module), _tensors(inputs))
    model = _convert(program, to_model_layout(inputs), channels_last)
    return Exported(
        write_model(model), inputs, partial(_run, module, program, to_model_layout), to_model_layout
    )


def _load(source: Any, inputs: Arrays | None) -> tuple[torch.nn.Module, Arrays]:
    if isinstance(source, Path):
        source = SavedProgram(source)
        inputs = inputs or random_inputs((shape, numpy_type(dtype)) for shape, dtype in source.input_specs)
    elif isinstance(source, torch.export.ExportedProgram):
        if inputs is None and source.example_inputs:
            inputs = tuple(x.numpy(force=True) for x in source.example_inputs[0])
        source = source.module()
    if not isinstance(source, torch.nn.Module) or isinstance(source, torch.jit.ScriptModule):
        raise ArgumentTypeError(f"a {type(source).__name__} cannot be converted; pass the torch.nn.Module")
    if inputs is None:
        raise ArgumentError("a torch.nn.Module does not know its input sizes: pass example_inputs")
    return source, inputs


def _tensors(arrays: Sequence[Any]) -> tuple[torch.Tensor, ...]:
    """Copies, since a module may write to its input."""
    return tuple(torch.from_numpy(np.array(array, order="C")) for array in arrays)


@torch.no_grad()
def _run(module: torch.nn.Module, program: Program, to_model_layout: Any, inputs: Arrays) -> Trace:
    expected = [
        (tuple(node.meta["val"].shape), numpy_type(node.meta["val"].dtype)) for node in program.inputs
    ]
    if (given := [(x.shape, x.dtype) for x in inputs]) != expected:
        raise ArgumentError(f"the inputs are {given}, but the module was traced with {expected}")
    results = pytree.tree_leaves(replica(module)(*_tensors(inputs)))
    outputs = tuple(result.numpy(force=True) for result in results if result is not None)
    # Only the traced graph shows each pool, whichever way the module spells it.
    values = program.weights | dict(zip(program.inputs, _tensors(inputs), strict=True))
    pools = [node for node in program.calls if is_gap_pool(node)]
    landmarks = []
    for node in program.calls[: program.calls.index(pools[-1]) + 1] if pools else []:
        if node in pools:
            landmarks.append((layer_of(node), in_float32(pooled_image(node, values[node.args[0]])).numpy()))
        values[node] = call(node, values)
    return Trace(to_model_layout(outputs), landmarks)


def _convert(program: Program, inputs: Arrays, channels_last: bool) -> Model:
    cut = CutModule(program, channels_last)
    entries = [np.zeros(entry.shape, entry.dtype) for entry in cut.gaps.entries]
    try:
        model = _litert(cut, tuple(map(in_float32, _tensors([*inputs, *entries]))))
    except Exception as error:
        raise ConversionError(f"litert-torch cannot convert {_culprit(program)}: {summary(error)}") from error
    graph, [signature] = model.main, model.main.signatures
    ins = [graph.inputs[signature.inputs[f"args_{n}"]] for n in range(len(signature.inputs))]
    outs = [graph.outputs[signature.outputs[f"output_{n}"]] for n in range(len(signature.outputs))]
    for tensor in graph.tensors():
        # All have the name of the class above.
        tensor.name = ""
    cut.gaps.close(
        graph,
        dict(zip((node.name for node in program.inputs), ins, strict=False)),
        dict(zip(program.outputs, outs, strict=False)),
        dict(
            zip(
                cut.gaps.entries + cut.gaps.exits,
                ins[len(inputs) :] + outs[len(program.outputs) :],
                strict=True,
            )
        ),
    )
    output_types = [numpy_type(node.meta["val"].dtype) for node in program.outputs.values()]
    in_source_types(graph, [x.dtype for x in inputs], output_types)
    return model


def _litert(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Model:
    return read_runnable(litert_torch.convert(module.eval(), inputs, enable_x64=True).model_content())


class _OneCall(torch.nn.Module):
    def __init__(self, node: fx.Node) -> None:
        super().__init__()
        self._node = node

    def forward(self, *inputs: torch.Tensor) -> Any:
        return lower(self._node, dict(zip(self._node.all_input_nodes, inputs, strict=True)))


def _culprit(program: Program) -> str:
    """Finds the layer by converting each kind of call alone, since litert-torch's errors do not name it."""
    kinds: dict[Any, fx.Node] = {}
    for node in program.calls:
        reads = [given.meta.get("val") for given in node.all_input_nodes]
        is_ours = is_gap_pool(node) or op_of(node).startswith(("max_unpool", "_assert"))
        if reads and all(isinstance(x, torch.Tensor) for x in reads) and not is_ours:
            kinds.setdefault((node.target, str(fx.map_arg(node.args, lambda _: None))), node)
    for node in kinds.values():
        try:
            reads = [given.meta["val"] for given in node.all_input_nodes]
            _litert(_OneCall(node), tuple(in_float32(torch.zeros(x.shape, dtype=x.dtype)) for x in reads))
        except Exception:
            return f"the layer {layer_of(node)!r} ({node.target})"
    return "the module"
