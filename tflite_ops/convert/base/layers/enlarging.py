"""Transposed convolutions, unpools and pixel shuffles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize, UnfitSizeError
from tflite_ops.convert.base.layers.margins import crop_to, trim
from tflite_ops.graph import Tensor, table
from tflite_ops.graph.options import OWN_UNPOOL, TRANSPOSE_CONV_BIAS, MaxUnpoolOptions, TransposeConvParams
from tflite_ops.graph.schema import enum_code

_VERSION_WITH_BIAS = 3


@dataclass(frozen=True)
class TransposedConvolution(Layer):
    """In 2D, or in 3D with fixed sizes."""

    weights: Array
    """[out, *kernel, in]"""
    bias: Array
    stride: tuple[int, ...]
    cuts: Sequence[tuple[int, int]]
    """The padding of the convolution that this transposes, which this takes away."""
    output_padding: Sequence[int]

    is_told_its_size = True

    @staticmethod
    def of(
        weights: Array,
        bias: Array | None,
        groups: int,
        stride: Sequence[int],
        dilation: Sequence[int],
        cuts: Sequence[tuple[int, int]],
        output_padding: Sequence[int],
    ) -> "TransposedConvolution":
        """From PyTorch's and ONNX's [in, out / groups, *kernel]. Groups and dilation become zeros."""
        if weights.ndim == 3:
            weights, stride, dilation = weights[:, :, None], (1, *stride), (1, *dilation)
            cuts, output_padding = [(0, 0), *cuts], [0, *output_padding]
        inputs, width, *kernel = weights.shape
        extent = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
        dense = np.zeros((groups, width, *extent, groups, inputs // groups), np.float32)
        taps = [slice(None, None, step) for step in dilation]
        for group, part in enumerate(np.split(weights, groups)):
            dense[group, ..., group, :][(slice(None), *taps)] = np.moveaxis(part, 0, -1)
        dense = dense.reshape(groups * width, *extent, inputs)
        bias = np.zeros(len(dense)) if bias is None else bias
        return TransposedConvolution(dense, bias, tuple(stride), cuts, output_padding)

    def followed_by(self, scale: Array, shift: Array) -> "TransposedConvolution":
        """With a factor and a term for each channel."""
        return replace(
            self,
            weights=self.weights * scale.reshape(-1, *[1] * (self.weights.ndim - 1)),
            bias=self.bias * scale + shift,
        )

    def formulas(self, rank: int) -> Sequence[Formula]:
        axes = zip(self._whole(), self.cuts, self.output_padding, strict=True)
        sizes = [whole + (more - sum(cut)) for whole, cut, more in axes]
        return [SAME, *sizes, Formula.constant(len(self.weights))]

    def _whole(self) -> list[Formula]:
        axes = zip(self.weights.shape[1:-1], self.stride, strict=True)
        return [Formula(stride, kernel - stride) for kernel, stride in axes]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        fronts = [front for front, _ in self.cuts]
        formulas = list(size.spatial)
        if None not in (*x.sizes[1:], *(wanted := size.declare(x)[1:-1])):
            axes = zip(x.shape[1:-1], self.stride, wanted, strict=True)
            formulas = [Formula(stride, (after or 0) - before * stride) for before, stride, after in axes]
        is_linear = size.measured is x and all(map(Formula.is_linear, formulas, self.stride))
        if is_linear:
            ends = zip(fronts, formulas, self._whole(), strict=True)
            beyond = [front + formula.plus - whole.plus for front, formula, whole in ends]
        else:
            axes_of_any_size = zip(self.stride, self.output_padding, self.cuts, strict=True)
            beyond = [max(stride - 1, more) - back for stride, more, (_, back) in axes_of_any_size]
        # Cells beyond the last window hold only the bias, as if zeros followed in the input.
        zeros = [max(0, -(-cells // stride)) for cells, stride in zip(beyond, self.stride, strict=True)]
        y = self._convolve(emit, emit.pad(x, [(0, 0), *((0, count) for count in zeros), (0, 0)]))
        if not is_linear:
            return crop_to(emit, y, fronts, size, x)
        backs = np.multiply(zeros, self.stride) - beyond
        return trim(emit, y, list(zip(fronts, backs.tolist(), strict=True)))

    def _convolve(self, emit: Emitter, x: Tensor) -> Tensor:
        spatial = [count and whole(count) for whole, count in zip(self._whole(), x.sizes[1:-1], strict=True)]
        sizes = [x.sizes[0], *spatial, len(self.weights)]
        weights, bias = (Tensor.constant(values, np.float32) for values in (self.weights, self.bias))
        if len(self.stride) == 3:
            return self._convolve_volume(emit, x, sizes)
        if None not in sizes:
            options = table("TransposeConvOptions", padding=enum_code("Padding", "VALID"))
            options.strideH, options.strideW = self.stride
            y = emit.op(
                "TRANSPOSE_CONV", [as_tensor(np.array(sizes)), weights, x, bias], sizes, x.dtype, options
            )
            emit.nodes[-1].version = _VERSION_WITH_BIAS
            return y
        # The builtin takes its output's size as an input, and no delegate runs it unless that is constant.
        y = emit.op(TRANSPOSE_CONV_BIAS, [x, weights, bias], sizes)
        emit.nodes[-1].custom_options = TransposeConvParams(self.stride, "valid").encode()
        return y

    def _convolve_volume(self, emit: Emitter, x: Tensor, sizes: Sequence[int | None]) -> Tensor:
        if None in sizes:
            raise UnfitSizeError("it is a 3D transposed convolution")
        options = table("Conv3DOptions", padding=enum_code("Padding", "VALID"))
        options.strideD, options.strideH, options.strideW = self.stride
        weights = as_tensor(np.moveaxis(self.weights, 0, -2), np.float32)
        inputs = [as_tensor(np.array(sizes)), weights, x, as_tensor(self.bias, np.float32)]
        return emit.op("CONV_3D_TRANSPOSE", inputs, sizes, x.dtype, options)


@dataclass(frozen=True)
class Unpool(Layer):
    options: MaxUnpoolOptions

    is_told_its_size = True

    def formulas(self, rank: int) -> Sequence[Formula]:
        unsized = replace(self.options, output_size=None)
        firsts = unsized.unpooled_size((1,) * (rank - 2))
        axes = zip(unsized.stride, firsts, strict=True)
        return [SAME, *(Formula(stride, first - stride) for stride, first in axes), SAME]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        values, indices = inputs
        sizes = size.declare(values)
        options, inputs = self.options, [values, indices]
        if None in sizes[1:]:
            options = replace(options, output_size=None)
            if size.is_a_copy and not size.kept:
                inputs.append(size.measured)
            elif size.measured is not values or list(size.formulas) != self.formulas(len(sizes)):
                raise UnfitSizeError("its size is neither another tensor's nor what its pool's window gives")
        y = emit.op(OWN_UNPOOL, inputs, sizes)
        emit.nodes[-1].custom_options = options.encode()
        return y


@dataclass(frozen=True)
class PixelShuffle(Layer):
    """PyTorch's, in which the cells of a block come from neighbouring channels."""

    block: int

    def formulas(self, rank: int) -> Sequence[Formula]:
        return [SAME, Formula(self.block), Formula(self.block), SAME // self.block**2]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        order = np.arange(x.shape[-1]).reshape(-1, self.block**2).T.ravel()
        by_cell = emit.op("GATHER", [x, as_tensor(order)], options=table("GatherOptions", axis=3))
        options = table("DepthToSpaceOptions", blockSize=self.block)
        return emit.op("DEPTH_TO_SPACE", [by_cell], size.declare(x), options=options)
