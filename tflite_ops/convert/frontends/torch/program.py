"""A module as a graph of ATen calls, and runs of that graph."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from traceback import walk_tb
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from tflite_ops.errors import ConversionError


@dataclass(frozen=True)
class Program:
    graph: fx.Graph
    weights: dict[fx.Node, torch.Tensor]
    inputs: list[fx.Node]
    outputs: dict[str, fx.Node]

    @property
    def calls(self) -> list[fx.Node]:
        return [node for node in self.graph.nodes if node.op == "call_function"]

    @cached_property
    def computed(self) -> set[fx.Node]:
        """The nodes that depend on the inputs."""
        nodes = set(self.inputs)
        for node in self.calls:
            if nodes.intersection(node.all_input_nodes):
                nodes.add(node)
        return nodes

    def constant(self, node: fx.Node) -> Any:
        """A node's value, or None if that depends on the inputs."""
        if node in self.computed or node in self.weights:
            return self.weights.get(node)
        return call(node, {given: self.constant(given) for given in node.all_input_nodes})


def in_float32(value: Any) -> Any:
    """TFLite's builtins compute in no other float type."""
    if isinstance(value, torch.dtype):
        return torch.float32 if value.is_floating_point else value
    return value.to(in_float32(value.dtype)) if isinstance(value, torch.Tensor) else value


def tensors_of(arrays: Sequence[Any]) -> tuple[torch.Tensor, ...]:
    """Copies, since a module may write to its input."""
    return tuple(torch.from_numpy(np.array(array, order="C")) for array in arrays)


def replica(module: torch.nn.Module) -> torch.nn.Module:
    """A copy on the CPU and in eval mode, which shares the weights. Tracing leaves its marks on the copy."""
    # deepcopy would double the weights, and it refuses a tensor that an earlier run left in an attribute.
    tensors: dict[int, Any] = {}
    for held in pytree.tree_leaves([vars(layer) for layer in module.modules()]):
        if isinstance(held, torch.nn.Parameter):
            tensors[id(held)] = torch.nn.Parameter(held.detach().cpu(), requires_grad=False)
        elif isinstance(held, torch.Tensor):
            tensors[id(held)] = held.detach().cpu()
    copied = copy.deepcopy(module, tensors)
    # The module of an exported program has no modes.
    return copied if is_exported(copied) else copied.eval()


def is_exported(module: torch.nn.Module) -> bool:
    return isinstance(module, fx.GraphModule) and hasattr(module, "range_constraints")


def trace(module: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Program:
    try:
        with torch.no_grad(), fx.traceback.preserve_node_meta():
            exported = torch.export.export(module, tuple(inputs), strict=False)
        # This takes away in-place calls and `with` blocks, and lists what the module changes in itself.
        exported = exported.run_decompositions({})
    except Exception as error:
        layer = failed_layer(module, error)
        raise ConversionError(f"torch.export cannot trace {layer}: {summary(error)}") from error
    signature = exported.graph_signature
    if changed := list(signature.buffers_to_mutate.values()):
        raise ConversionError(
            f"the module changes {changed[0]!r} as it runs, which a .tflite cannot do; "
            "if it is a .pt2, export it in eval mode"
        )
    nodes = {node.name: node for node in exported.graph.nodes}
    state = exported.state_dict | exported.constants
    weights = {
        nodes[spec.arg.name]: state[spec.target].detach()
        for spec in signature.input_specs
        if spec.kind != InputKind.USER_INPUT
    }
    results = pytree.tree_unflatten(signature.user_outputs, exported.call_spec.out_spec)
    outputs = {}
    for path, result in pytree.tree_leaves_with_path(results):
        if result in nodes:
            outputs[_output_name(path)] = nodes[result]
        elif result is not None:
            raise ConversionError(f"the module returns {result!r}, which is not a tensor")
    if not outputs:
        raise ConversionError("the module returns no tensor")
    return Program(exported.graph, weights, [nodes[name] for name in signature.user_inputs], outputs)


def _output_name(path: Sequence[Any]) -> str:
    keys = [str(key).strip(".[]'") for key in path] or ["0"]
    return "_".join(["output", *keys] if keys[0].isdigit() else keys)


def failed_layer(module: torch.nn.Module, error: Exception) -> str:
    names = {id(layer): name for name, layer in module.named_modules() if name}
    owners = [frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__)]
    running = [f"the layer {names[id(owner)]!r}" for owner in owners if id(owner) in names]
    return running[-1] if running else type(module).__name__


def summary(error: Exception) -> str:
    """The first line of an error, since PyTorch's go on for pages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def layer_of(node: fx.Node) -> str:
    """The path of the module that made a call or, for a call in the outermost `forward`, the call's name."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {"": ("", "")}).values()]
    return str(node.meta.get("custom", {}).get("layer") or paths[-1] or node.name)


def op_of(node: fx.Node) -> str:
    """An ATen op's name without its overload, as "max_pool2d", or "" for any other node."""
    is_aten = getattr(node.target, "namespace", None) == "aten"
    return str(node.target.overloadpacket.__name__) if is_aten else ""


def shape_of(node: Any) -> tuple[int, ...]:
    """That of a node's first result."""
    return tuple(pytree.tree_leaves(node.meta["val"])[0].shape)


def arguments(node: fx.Node) -> dict[str, Any]:
    """All of an ATen call's arguments by name, with their defaults."""
    schema = node.target._schema.arguments
    given = dict(zip((argument.name for argument in schema), node.args, strict=False))
    return {argument.name: argument.default_value for argument in schema} | given | dict(node.kwargs)


def call(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
    args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
    return node.target(*args, **kwargs)
