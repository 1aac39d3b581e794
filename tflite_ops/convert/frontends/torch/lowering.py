"""Makes each ATen call in the form that litert-torch converts best, and in float32."""

from collections.abc import Container
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.nn import functional
from torch.utils import _pytree as pytree

from tflite_ops.convert.frontends.torch.program import Program, arguments, call, in_float32, op_of, shape_of
from tflite_ops.graph.windows import same_padding

Values = dict[fx.Node, Any]
# A key in the `meta` of a node that the module itself does not call.
IS_ADDED = "is_added"
_BATCH_NORM = "_native_batch_norm_legit_no_training"
_CONVOLUTIONS = {"convolution"} | {f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)}


def separate_padding(program: Program, is_open: bool) -> None:
    """Makes a call of its own of each convolution's padding that litert-torch would mishandle.

    It cannot convert "same" in 1D. And it writes SAME wherever that pads alike at the traced size, which with
    a stride it does not at other sizes.
    """
    for node in program.calls:
        if op_of(node) not in _CONVOLUTIONS or is_transposed_convolution(node):
            continue
        given = arguments(node)
        kernel = shape_of(given["weight"])[2:]
        if isinstance(given["padding"], str):
            dilation = np.broadcast_to(given["dilation"], len(kernel)).tolist()
            extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
            margins = [
                same_padding(1, 1, extent, 1) if given["padding"] == "same" else (0, 0) for extent in extents
            ]
            is_mishandled = len(kernel) == 1
        else:
            margins = [(amount, amount) for amount in np.broadcast_to(given["padding"], len(kernel)).tolist()]
            is_mishandled = is_open and max(given["stride"]) > 1 and bool(np.any(margins))
        if is_mishandled:
            _pad_first(node, given, [amount for margin in reversed(margins) for amount in margin])


def _pad_first(node: fx.Node, given: dict[str, Any], amounts: list[int]) -> None:
    with node.graph.inserting_before(node):
        pad = node.graph.call_function(torch.ops.aten.constant_pad_nd.default, (given["input"], amounts))
    pad.meta = node.meta | {"val": pad.target(given["input"].meta["val"], amounts), IS_ADDED: True}
    node.target = node.target.overloadpacket.default
    node.args = tuple((given | {"input": pad, "padding": [0] * (len(amounts) // 2)}).values())
    node.kwargs = {}


def lower(node: fx.Node, values: Values, cut_out: Container[fx.Node] = ()) -> Any:
    op = op_of(node)
    if not op:
        return call(node, values)
    given = _given(node, values)
    if op in _CONVOLUTIONS:
        return _convolve(node, given)
    if op == _BATCH_NORM:
        return _normalize(given, _folded_convolution(node, cut_out), values), None, None
    if op in ("max_pool1d_with_indices", "max_pool2d_with_indices"):
        # Nothing reads these indices, or the pool would have been cut out.
        return getattr(torch, op.removesuffix("_with_indices"))(*given.values()), None
    if op in ("view", "_unsafe_view"):
        # The inputs are channels-last now, so the strides are not those that were traced.
        return given["self"].reshape(given["size"]) if "size" in given else _call_with(node, given)
    if op == "rsub" and not given["self"].is_floating_point():
        # litert-torch swaps the operands of `size - indices`.
        return given["self"] * -given["alpha"] + given["other"]
    return _call_with(node, given)


def _given(node: fx.Node, values: Values) -> dict[str, Any]:
    given = pytree.tree_map(lambda a: values[a] if isinstance(a, fx.Node) else in_float32(a), arguments(node))
    return dict(given)


def _call_with(node: fx.Node, given: dict[str, Any]) -> Any:
    return node.target(
        *(given[a.name] for a in node.target._schema.arguments if not a.kwarg_only),
        **{key: given[key] for key in node.kwargs},
    )


def is_transposed_convolution(node: fx.Node) -> bool:
    return op_of(node) in _CONVOLUTIONS and arguments(node).get("transposed", "transpose" in op_of(node))


def _along_channels(vector: torch.Tensor, rank: int) -> torch.Tensor:
    return vector.reshape(-1, *[1] * rank)


def _convolve(node: fx.Node, given: dict[str, Any]) -> Any:
    if not is_transposed_convolution(node):
        return _call_with(node, given)
    # litert-torch fills `output_padding` with zeros, where PyTorch crops that much less.
    convolve = getattr(functional, f"conv_transpose{given['weight'].ndim - 2}d")
    options = {key: given[key] for key in ("stride", "groups", "dilation")}
    return _crop(node, convolve(given["input"], given["weight"], **options), given["bias"])


def _crop(node: fx.Node, whole: torch.Tensor, bias: torch.Tensor | None) -> Any:
    """A transposed convolution's output, given what it makes with no padding and no bias."""
    rank = len(arguments(node)["weight"].meta["val"].shape) - 2
    padding = np.broadcast_to(arguments(node)["padding"], rank).tolist()
    axes = zip(padding, node.meta["val"].shape[-rank:], whole.shape[-rank:], strict=True)
    borders = [amount for cut, size, full in reversed(list(axes)) for amount in (-cut, size + cut - full)]
    y = functional.pad(whole, borders) if any(borders) else whole
    return y if bias is None else y + _along_channels(bias, rank)


def _folded_convolution(node: fx.Node, cut_out: Container[fx.Node]) -> fx.Node | None:
    """The convolution that a node goes into, if it is a batch norm that can."""
    if op_of(node) != _BATCH_NORM:
        return None
    source = node.args[0]
    if op_of(source) not in _CONVOLUTIONS or len(source.users) != 1 or source in cut_out:
        return None
    return source if len(shape_of(arguments(source)["weight"])) == len(shape_of(source)) else None


def _normalize(given: dict[str, Any], source: fx.Node | None, values: Values) -> Any:
    """litert-torch folds a batch norm into a plain 2D convolution only, and elsewhere leaves four ops."""
    scale = (1 if given["weight"] is None else given["weight"]) / (given["running_var"] + given["eps"]).sqrt()
    shift = (0 if given["bias"] is None else given["bias"]) - given["running_mean"] * scale
    x = given["input"]
    if source is None or not set(source.all_input_nodes) <= set(values):
        return x * _along_channels(scale, x.ndim - 2) + _along_channels(shift, x.ndim - 2)
    convolution = _given(source, values)
    weight, bias = convolution["weight"], convolution["bias"]
    if is_transposed_convolution(source):
        by_group = weight.unflatten(0, (convolution["groups"], -1))
        weight = (by_group * scale.reshape(len(by_group), 1, -1, *[1] * (x.ndim - 2))).flatten(0, 1)
    else:
        weight = weight * _along_channels(scale, x.ndim - 1)
    bias = shift if bias is None else bias * scale + shift
    return _convolve(source, convolution | {"weight": weight, "bias": bias})
