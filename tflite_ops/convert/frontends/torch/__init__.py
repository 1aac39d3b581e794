"""PyTorch modules and .pt2 files, through litert-torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from tflite_ops.convert.frontends import Exported, Sizing, Trace, random_inputs, unchanged
from tflite_ops.convert.frontends.gaps import all_channels_last, with_float_types
from tflite_ops.convert.frontends.torch.archive import SavedProgram
from tflite_ops.convert.frontends.torch.cut import (
    CutModule,
    is_gap_convolution,
    is_gap_pool,
    numpy_type,
    pooled_image,
)
from tflite_ops.convert.frontends.torch.lowering import in_float32, lower
from tflite_ops.convert.frontends.torch.program import Program, call, layer_of, op_of, replica, summary, trace
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError
from tflite_ops.graph import Model, read_model, write_model
from tflite_ops.runtime import Interpreter


def export(source: Any, example_inputs: Arrays | None, channels_last: bool, sizing: Sizing) -> Exported:
    module, inputs = _load(source, example_inputs)
    to_model_layout = all_channels_last if channels_last else unchanged
    program = trace(replica(module), _tensors(inputs))
    names = module.input_names if isinstance(module, SavedProgram) else [x.name for x in program.inputs]
    model = _convert(program, names, all_channels_last(inputs))
    output_types = [numpy_type(node.meta["val"].dtype) for node in program.outputs.values()]
    ends = Ends([x.dtype for x in inputs], output_types, channels_last)
    return Exported(
        write_model(model), inputs, partial(_run, module, program, to_model_layout), to_model_layout, ends
    )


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


def _tensors(arrays: Sequence[Any]) -> tuple[torch.Tensor, ...]:
    """Copies, since a module may write to its input."""
    return tuple(torch.from_numpy(np.array(array, order="C")) for array in arrays)


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """On more, PyTorch leaves to chance which of two writes to a cell an unpool keeps."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(threads)


@_on_one_thread()
def _run(module: torch.nn.Module, program: Program, to_model_layout: Any, inputs: Arrays) -> Trace:
    inputs = with_float_types(inputs, [numpy_type(node.meta["val"].dtype) for node in program.inputs])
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


def _convert(program: Program, names: list[str], inputs: Arrays) -> Model:
    cut = CutModule(program)
    entries = [np.zeros(entry.shape, entry.dtype) for entry in cut.gaps.entries]
    try:
        model = _litert(cut, tuple(map(in_float32, _tensors([*inputs, *entries]))))
    except Exception as error:
        raise ConversionError(f"litert-torch cannot convert {_culprit(program, error)}") from error
    graph, [signature] = model.main, model.main.signatures
    ins = [graph.inputs[signature.inputs[f"args_{n}"]] for n in range(len(signature.inputs))]
    outs = [graph.outputs[signature.outputs[f"output_{n}"]] for n in range(len(signature.outputs))]
    for tensor in graph.tensors():
        # All have the name of the class above.
        tensor.name = ""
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
    content = litert_torch.convert(module.eval(), inputs, enable_x64=True).model_content()
    # It writes some ops that have no kernel, and says nothing.
    Interpreter(model_content=content).allocate_tensors()
    return read_model(content)


class _OneCall(torch.nn.Module):
    def __init__(self, node: fx.Node) -> None:
        super().__init__()
        self._node = node

    def forward(self, *inputs: torch.Tensor) -> Any:
        results = lower(self._node, dict(zip(self._node.all_input_nodes, inputs, strict=True)))
        return tuple(result for result in pytree.tree_leaves(results) if result is not None)


def _culprit(program: Program, error: Exception) -> str:
    """Finds the layer by converting each kind of call alone, since litert-torch's errors do not name it."""
    kinds: dict[Any, fx.Node] = {}
    for node in program.calls:
        reads = [given.meta.get("val") for given in node.all_input_nodes]
        is_ours = (
            is_gap_pool(node)
            or is_gap_convolution(node, program)
            or op_of(node).startswith(("max_unpool", "_assert"))
        )
        if reads and all(isinstance(x, torch.Tensor) for x in reads) and not is_ours:
            kinds.setdefault((node.target, str(fx.map_arg(node.args, lambda _: None))), node)
    for node in kinds.values():
        try:
            reads = [given.meta["val"] for given in node.all_input_nodes]
            _litert(_OneCall(node), tuple(in_float32(torch.zeros(x.shape, dtype=x.dtype)) for x in reads))
        except Exception as own_error:
            return f"the layer {layer_of(node)!r} ({node.target}): {summary(own_error)}"
    return f"the module: {summary(error)}"
