"""Small PyTorch modules, each for one way of using a pool's indices. The ONNX tests convert their exports."""

import torch
from torch import nn
from torch.nn import functional as F


class Function(nn.Module):
    """Calls `function(self, *inputs)`, with `layers` as attributes."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def round_trip(rank, *window, restore=True, **pool_options):
    def forward(self, x):
        values, indices = self.pool(x)
        return self.unpool(values * 2, indices, output_size=x.shape[-rank:] if restore else None)

    pool = getattr(nn, f"MaxPool{rank}d")(*window, return_indices=True, **pool_options)
    return Function(forward, pool=pool, unpool=getattr(nn, f"MaxUnpool{rank}d")(*window))


def other_kernel(_, x):
    values, indices = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    return F.max_unpool2d(values, indices, 2)


def shared_indices(_, x):
    values, indices = F.max_pool2d(x, 2, return_indices=True)
    return F.max_unpool2d(values, indices, 2) - F.max_unpool2d(values.abs(), indices, 2)


def returned_indices(rank):
    def forward(_, x):
        values, indices = getattr(F, f"max_pool{rank}d")(x, 2, return_indices=True)
        return indices, getattr(F, f"max_unpool{rank}d")(values, indices, 2, output_size=x.shape), values

    return Function(forward)


def computed_indices(_, x):
    values, indices = F.max_pool2d(x, 2, return_indices=True)
    return F.max_unpool2d(values, 47 - indices, 2)


def indices_of_another_input(_, guide, values):
    return F.max_unpool2d(values, F.max_pool2d(guide, 2, return_indices=True)[1], 2)


def dilated(_, x):
    values, indices = F.max_pool2d(x, 2, 3, dilation=2, return_indices=True)
    return F.max_unpool2d(values, indices, 3)


def unread_indices(_, x):
    return F.max_pool2d(x, 3, 2, 1, return_indices=True)[0] + 1


def decoder_head(self, x):
    """Ops that care about layout, around a pair."""
    values, indices = F.max_pool2d(self.convolution(x), 2, return_indices=True)
    gated = values * values.mean((2, 3), keepdim=True).sigmoid()
    scores = F.interpolate(F.max_unpool2d(gated, indices, 2), scale_factor=2, mode="bilinear")
    return (
        scores.softmax(1),
        (scores + 1 / (1 + torch.arange(4.0)[:, None, None])).argmax(1),
        values.flatten(1),
    )


def enlarging(rank, *window, **options):
    convolution = getattr(nn, f"ConvTranspose{rank}d")(4, 6, *window, **options)
    norm = getattr(nn, f"BatchNorm{rank}d")(6)
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(values, 0.5, 1.5)
    return nn.Sequential(convolution, norm, nn.PReLU())


# Each case is a function that makes the module, and the shapes of its inputs.
CASES = {
    "2d": (lambda: round_trip(2, 2, restore=False), [(2, 3, 6, 8)]),
    "1d": (lambda: round_trip(1, 3, 2, 1), [(2, 3, 11)]),
    "3d": (lambda: round_trip(3, (2, 3, 2), 2, (0, 1, 1)), [(2, 2, 5, 6, 7)]),
    "odd": (lambda: round_trip(2, 2), [(2, 3, 7, 9)]),
    "one_channel": (lambda: round_trip(2, 2), [(1, 1, 4, 4)]),
    "one_column": (lambda: round_trip(2, (2, 1)), [(1, 3, 6, 1)]),
    "cube": (lambda: round_trip(2, 2), [(4, 4, 4, 4)]),
    "oblong": (lambda: round_trip(2, (3, 2), (2, 1), (1, 0)), [(1, 3, 7, 6)]),
    "ceil_mode": (lambda: round_trip(2, 2, ceil_mode=True), [(2, 3, 5, 7)]),
    "ceil_mode_drops_a_window": (lambda: round_trip(2, 2, 2, 1, ceil_mode=True), [(1, 2, 5, 5)]),
    # PyTorch scatters into the larger size with no error, and so must the converted model.
    "ceil_mode_shears": (lambda: round_trip(2, 2, ceil_mode=True, restore=False), [(1, 2, 5, 5)]),
    "unbatched": (lambda: round_trip(2, 2), [(3, 6, 7)]),
    "other_kernel": (lambda: Function(other_kernel), [(1, 3, 8, 6)]),
    "dilated": (lambda: Function(dilated), [(1, 2, 9, 6)]),
    "shared_indices": (lambda: Function(shared_indices), [(2, 3, 6, 8)]),
    "returned_indices_1d": (lambda: returned_indices(1), [(2, 3, 9)]),
    "returned_indices_2d": (lambda: returned_indices(2), [(2, 3, 6, 7)]),
    "returned_indices_3d": (lambda: returned_indices(3), [(1, 2, 4, 5, 6)]),
    "computed_indices": (lambda: Function(computed_indices), [(2, 3, 6, 8)]),
    "indices_of_another_input": (lambda: Function(indices_of_another_input), [(1, 3, 6, 8), (1, 3, 3, 4)]),
    "unread_indices": (lambda: Function(unread_indices), [(1, 3, 7, 8)]),
    "decoder_head": (lambda: Function(decoder_head, convolution=nn.Conv2d(3, 4, 1)), [(1, 3, 4, 4)]),
    "3d_without_indices": (lambda: nn.MaxPool3d(2), [(1, 2, 4, 5, 6)]),
    "output_padding": (lambda: enlarging(2, 3, 2, 1, output_padding=1), [(1, 4, 5, 6)]),
    "output_padding_past_the_kernel": (lambda: enlarging(2, 2, 2, output_padding=(1, 0)), [(1, 4, 5, 6)]),
    "output_padding_1d": (lambda: enlarging(1, 3, 2, 1, output_padding=1), [(1, 4, 5)]),
    "output_padding_3d": (lambda: enlarging(3, 3, 2, 1, output_padding=1), [(1, 4, 3, 4, 5)]),
    "grouped_transposed": (lambda: enlarging(2, 4, 2, 1, groups=2), [(1, 4, 5, 6)]),
}


def case(name):
    """The module and two sets of inputs: examples to convert with, and others to compare on."""
    torch.manual_seed(0)
    make, shapes = CASES[name]
    return make().eval(), *(tuple(torch.randn(shape) for shape in shapes) for _ in range(2))


@torch.no_grad()
def outputs_of(module, inputs):
    return [y.numpy() for y in torch.utils._pytree.tree_leaves(module(*inputs))]
