"""Makes each ATen call in the form that litert-torch converts best, and in float32."""

from typing import Any

import numpy as np
import torch
from torch import fx
from torch.nn import functional
from torch.utils import _pytree as pytree

from tflite_ops.convert.frontends.torch.program import arguments, call, op_of

Values = dict[fx.Node, Any]
_CONVOLUTIONS = {"convolution"} | {f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)}


def in_float32(value: Any) -> Any:
    """TFLite's builtins compute in no other float type."""
    if isinstance(value, torch.dtype):
        return torch.float32 if value.is_floating_point else value
    return value.to(in_float32(value.dtype)) if isinstance(value, torch.Tensor) else value


def lower(node: fx.Node, values: Values) -> Any:
    op = op_of(node)
    if not op:
        return call(node, values)
    given = _given(node, values)
    if op in _CONVOLUTIONS:
        return _convolve(node, given)
    if op == "_native_batch_norm_legit_no_training":
        return _normalize(node, given, values), None, None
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
    return crop(node, convolve(given["input"], given["weight"], **options), given["bias"])


def crop(node: fx.Node, whole: torch.Tensor, bias: torch.Tensor | None) -> Any:
    """A transposed convolution's output, given what it makes with no padding and no bias."""
    rank = len(arguments(node)["weight"].meta["val"].shape) - 2
    padding = np.broadcast_to(arguments(node)["padding"], rank).tolist()
    axes = zip(padding, node.meta["val"].shape[-rank:], whole.shape[-rank:], strict=True)
    borders = [amount for cut, size, full in reversed(list(axes)) for amount in (-cut, size + cut - full)]
    y = functional.pad(whole, borders) if any(borders) else whole
    return y if bias is None else y + _along_channels(bias, rank)


def _normalize(node: fx.Node, given: dict[str, Any], values: Values) -> Any:
    """litert-torch folds a batch norm into a plain 2D convolution only, and elsewhere leaves four ops."""
    scale = (1 if given["weight"] is None else given["weight"]) / (given["running_var"] + given["eps"]).sqrt()
    shift = (0 if given["bias"] is None else given["bias"]) - given["running_mean"] * scale
    x, source = given["input"], node.args[0]
    if (
        op_of(source) in _CONVOLUTIONS
        and len(source.users) == 1
        and set(source.all_input_nodes) <= set(values)
    ):
        convolution = _given(source, values)
        weight, bias = convolution["weight"], convolution["bias"]
        # The 3D transposed ones have been cut out.
        if weight.ndim == x.ndim and not (x.ndim == 5 and is_transposed_convolution(source)):
            if is_transposed_convolution(source):
                by_group = weight.unflatten(0, (convolution["groups"], -1))
                weight = (by_group * scale.reshape(len(by_group), 1, -1, *[1] * (x.ndim - 2))).flatten(0, 1)
            else:
                weight = weight * _along_channels(scale, x.ndim - 1)
            bias = shift if bias is None else bias * scale + shift
            return _convolve(source, convolution | {"weight": weight, "bias": bias})
    return x * _along_channels(scale, x.ndim - 2) + _along_channels(shift, x.ndim - 2)
