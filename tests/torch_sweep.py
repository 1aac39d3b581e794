"""The layers that segmentation networks use, with seeded options. Many go into one conversion."""

import random
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

CHANNELS = 4
SHAPES = {1: (2, CHANNELS, 23), 2: (2, CHANNELS, 19, 26), 3: (1, CHANNELS, 7, 8, 9)}
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
# Takes values of about 1 past where exp() overflows.
LOUD = 60


class Call(nn.Module):
    def __init__(self, function, *args, **options):
        super().__init__()
        self.call = partial(function, **options)
        self.args = args

    def forward(self, x):
        return self.call(x, *self.args)

    def extra_repr(self):
        return f"{self.call.func.__name__} {self.args} {self.call.keywords}"


def each_axis(rank, draw):
    return tuple(draw() for _ in range(rank))


def resizes(rank, rng):
    modes = [("nearest", None), ("nearest-exact", None), (LINEAR[rank], False), (LINEAR[rank], True)]
    modes += [("bicubic", False), ("bicubic", True)] * (rank == 2)
    for mode, corners in modes:
        resize = partial(Call, F.interpolate, mode=mode, align_corners=corners)
        yield resize(scale_factor=rng.choice([2, 3, 4]))
        yield resize(scale_factor=each_axis(rank, lambda: rng.choice([0.25, 0.5, 0.75, 1.25, 1.5, 2.5])))
        yield resize(scale_factor=rng.choice([0.75, 1.5]), recompute_scale_factor=True)
        yield resize(size=each_axis(rank, lambda: rng.randint(2, 45)))


def window(rank, rng):
    kernel = each_axis(rank, lambda: rng.randint(2, 4))
    return {
        "kernel_size": kernel,
        "stride": each_axis(rank, lambda: rng.randint(1, 3)),
        "padding": tuple(rng.randint(0, size // 2) for size in kernel),
    }


def pools(rank, rng):
    average, largest = getattr(nn, f"AvgPool{rank}d"), getattr(nn, f"MaxPool{rank}d")
    for ceil_mode in (False, True):
        for counts_padding in (False, True):
            yield average(**window(rank, rng), ceil_mode=ceil_mode, count_include_pad=counts_padding)
            yield average(3, rng.randint(1, 2), 1, ceil_mode, counts_padding)
        yield average(2, ceil_mode=ceil_mode)
        if rank < 3:
            yield largest(**window(rank, rng), ceil_mode=ceil_mode)
            yield largest(3, rng.randint(1, 2), 1, ceil_mode=ceil_mode)
    yield getattr(nn, f"AdaptiveAvgPool{rank}d")(1)
    if rank < 3:
        yield getattr(nn, f"AdaptiveMaxPool{rank}d")(1)


def convolutions(rank, rng):
    convolution = partial(getattr(nn, f"Conv{rank}d"), CHANNELS, rng.choice([4, 8]))
    for groups in (1, 2, CHANNELS) if rank < 3 else (1,):
        yield convolution(**window(rank, rng), groups=groups, bias=rng.random() < 0.5)
        kernel = each_axis(rank, lambda: rng.randint(2, 4))
        yield convolution(kernel, padding="same", dilation=rng.randint(1, 2), groups=groups)
    yield convolution(3, 2, 1)
    yield convolution(1, 2)
    yield convolution(2, 2)
    yield convolution(3, padding="valid")
    yield convolution(3, 2, 2, dilation=2)
    if rank < 3:
        yield convolution(3, padding=1, padding_mode="reflect")


def transposed_convolutions(rank, rng):
    transposed = partial(getattr(nn, f"ConvTranspose{rank}d"), CHANNELS, CHANNELS)
    for groups in (1, 1, 2, CHANNELS):
        options = window(rank, rng)
        extra = tuple(rng.randrange(stride) for stride in options["stride"])
        yield transposed(**options, output_padding=extra, groups=groups)
    yield transposed(2, 2)
    yield nn.Sequential(
        transposed(3, 2, 1, 1, bias=False), getattr(nn, f"BatchNorm{rank}d")(CHANNELS), nn.ReLU()
    )
    yield transposed(3, 2, 2, dilation=2)


def on_loud_values(function, *args, **options):
    return nn.Sequential(Call(torch.mul, LOUD), Call(function, *args, **options))


def logarithms(rank, rng):
    yield on_loud_values(F.softplus)
    yield on_loud_values(F.mish)
    yield Call(F.softplus, beta=rng.uniform(0.5, 3), threshold=rng.uniform(0.5, 2))
    for axis in (1, -1):
        yield on_loud_values(F.log_softmax, axis)
        yield on_loud_values(F.softmax, axis)
        yield on_loud_values(torch.logsumexp, axis, keepdim=rng.random() < 0.5)
    yield on_loud_values(torch.logsumexp, tuple(range(2, 2 + rank)))


def activations(rank, rng):
    yield from (
        nn.ReLU6(),
        nn.LeakyReLU(rng.random()),
        nn.PReLU(),
        nn.PReLU(CHANNELS),
        nn.ELU(rng.uniform(0.5, 2)),
    )
    yield from (
        nn.SELU(),
        nn.CELU(),
        nn.GELU(),
        nn.GELU("tanh"),
        nn.Hardswish(),
        nn.Hardsigmoid(),
        nn.Softsign(),
    )
    yield nn.Hardtanh(-rng.random(), rng.random())
    yield from (on_loud_values(function) for function in (F.silu, torch.sigmoid, torch.tanh, F.elu, F.gelu))


def norms(rank, rng):
    yield getattr(nn, f"BatchNorm{rank}d")(CHANNELS)
    yield getattr(nn, f"InstanceNorm{rank}d")(CHANNELS, affine=rng.random() < 0.5)
    yield getattr(nn, f"InstanceNorm{rank}d")(CHANNELS, affine=True, track_running_stats=True)
    yield nn.GroupNorm(rng.choice([1, 2]), CHANNELS)
    yield Call(F.normalize)


def gated(x):
    return x * x.mean(tuple(range(2, x.ndim)), keepdim=True).sigmoid().expand_as(x)


def with_its_mean(x):
    return torch.cat([x, x.mean(tuple(range(2, x.ndim)), keepdim=True).expand_as(x)], 1)


def channel_summary(x):
    return torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)


def swapped_halves(x):
    return torch.cat(x.chunk(2, 1)[::-1], 1)


def shuffled_channels(x):
    return x.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)


def trimmed(x, front, back):
    return x[..., front:-back]


def rearrangements(rank, rng):
    yield Call(F.pad, each_axis(2 * rank, lambda: rng.randint(0, 3)))
    yield Call(F.pad, each_axis(2 * rank, lambda: rng.randint(-2, 2)), value=1.5)
    for mode in ("reflect", "replicate", "circular"):
        yield Call(F.pad, each_axis(2 * rank, lambda: rng.randint(0, 3)), mode)
    yield Call(trimmed, rng.randint(0, 2), rng.randint(1, 3))
    yield from map(Call, (gated, with_its_mean, channel_summary, swapped_halves, shuffled_channels))
    yield Call(torch.argmax, 1)
    yield Call(torch.flip, [-1])
    if rank == 2:
        yield nn.PixelShuffle(2)


def adaptive_pools(rank, rng):
    """Where their windows differ, torch.onnx.export has no one op for them."""
    for _ in range(3):
        yield getattr(nn, f"AdaptiveAvgPool{rank}d")(each_axis(rank, lambda: rng.randint(2, 6)))
    yield Call(F.interpolate, scale_factor=0.5, mode="area")


def with_its_mirror(x):
    return torch.logaddexp(x * LOUD, x.flip(1) * LOUD)


def others_of_pytorch(rank, rng):
    yield Call(with_its_mirror)
    # Its export is a Sigmoid and a Log, which onnxruntime takes to minus infinity.
    yield on_loud_values(F.logsigmoid)
    if rank > 1:
        yield getattr(nn, f"AvgPool{rank}d")(**window(rank, rng), ceil_mode=True, divisor_override=3)


def at_fixed_sizes(rank, rng):
    for mode in ("nearest", "nearest-exact", LINEAR[rank]):
        yield Call(F.interpolate, scale_factor=tuple(rng.choices([0.3, 0.7, 1.3, 1.7], k=rank)), mode=mode)
    yield nn.LayerNorm(SHAPES[rank][-1])
    yield getattr(nn, f"MaxPool{rank}d")(2, rng.randint(1, 2), 1, dilation=2, ceil_mode=True)
    if rank == 2:
        yield Call(F.interpolate, size=(8, 31), mode="bilinear", antialias=True)
        yield Call(F.interpolate, scale_factor=0.4, mode="bicubic", antialias=True)
        yield nn.LocalResponseNorm(3, alpha=1)


_RESIZABLE = (
    resizes,
    pools,
    convolutions,
    transposed_convolutions,
    logarithms,
    norms,
    rearrangements,
)
NOT_IN_ONNX = (adaptive_pools, others_of_pytorch)


class Sweep(nn.Module):
    """Returns what each of its layers makes of the input."""

    def __init__(self, layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        return [layer(x) for layer in self.layers]


def sweep(rank, *, resizable=False, for_onnx=False, seed=0):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    families = _RESIZABLE + (() if for_onnx else NOT_IN_ONNX) + (() if resizable else (at_fixed_sizes,))
    # These know neither axes nor sizes, so one sweep is enough.
    families += (activations,) * (rank == 2 and not resizable)
    module = Sweep([layer for family in families for layer in family(rank, rng)])
    for values in module.state_dict().values():
        if values.ndim == 1:
            values.uniform_(0.5, 1.5)
    return module.eval()
