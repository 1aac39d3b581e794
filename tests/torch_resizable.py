"""Small networks, each for one way in which a layer's size follows the picture's."""

import torch
from torch import nn
from torch.nn import functional as F
from torch_cases import Function
from torch_networks import SegNet

WIDTH = 8
EXAMPLE = (1, 3, 48, 64)
ANY_SIZES = [(48, 64), (45, 60), (33, 47), (70, 51), (36, 38)]


def convolution(inputs=WIDTH, stride=1):
    return nn.Conv2d(inputs, WIDTH, 3, stride, 1)


class Restoring(nn.Module):
    """As in ENet: the unpool and the transposed convolutions are told the sizes of earlier tensors."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, WIDTH - 3, 3, 2, 1)
        self.shrink = nn.Conv2d(WIDTH, WIDTH, 2, 2)
        self.grow = nn.ConvTranspose2d(WIDTH, WIDTH, 2, 2, bias=False)
        self.norm = nn.BatchNorm2d(WIDTH)
        self.activation = nn.PReLU(WIDTH)
        self.last = nn.ConvTranspose2d(WIDTH, 4, 3, 2, 1)
        nn.init.uniform_(self.norm.running_mean)
        nn.init.uniform_(self.norm.weight)

    def forward(self, image):
        half = torch.cat([self.first(image), F.max_pool2d(image, 3, 2, 1)], 1)
        values, indices = F.max_pool2d(half, 2, return_indices=True)
        quarter = self.activation(values + self.shrink(half))
        main = F.max_unpool2d(quarter, indices, 2, output_size=half.shape)
        side = self.norm(self.grow(quarter, output_size=half.shape)).relu()
        return self.last(self.activation(main + side), output_size=image.shape)


def padded_skip(self, image):
    """As in most U-Nets: what comes up is padded to the size of the skip, on both sides."""
    skip = self.first(image)
    up = self.grow(self.second(F.max_pool2d(skip, 3)))
    rows, columns = skip.shape[2] - up.shape[2], skip.shape[3] - up.shape[3]
    return torch.cat(
        [skip, F.pad(up, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])], 1
    )


def cropped_skip(self, image):
    """As in the first U-Net: the skip is cropped around its middle."""
    skip = self.first(image)
    up = F.interpolate(self.second(F.max_pool2d(skip, 2)), scale_factor=2)
    top, left = (skip.shape[2] - up.shape[2]) // 2, (skip.shape[3] - up.shape[3]) // 2
    return skip[:, :, top : top + up.shape[2], left : left + up.shape[3]] + up


def pyramid(self, image):
    """As in DeepLab: each branch is resized to the features, and the scores to the picture."""
    features = self.first(image)
    whole = F.interpolate(F.adaptive_avg_pool2d(features, 1), features.shape[2:], mode="bilinear")
    coarse = F.interpolate(self.second(features), features.shape[2:])
    return F.interpolate(whole + coarse, image.shape[2:], mode="bilinear", align_corners=True).log_softmax(1)


def in_multiples(self, image):
    """Pads the picture to what the network takes, and crops the result. At some sizes, neither acts."""
    height, width = image.shape[2:]
    padded = F.pad(image, [0, -width % 4, 0, -height % 4])
    return self.grow(self.second(self.first(padded)))[:, :, :height, :width]


def attention(self, image):
    """Joins the height and the width, and restores them. An exported group norm does the same."""
    features = self.norm(self.first(image))
    cells = features.flatten(2)
    weights = (self.keys(cells.transpose(1, 2)) @ cells).softmax(-1)
    return (cells @ weights.transpose(1, 2)).reshape(features.shape)


def resized_if_needed(self, image):
    """A branch on sizes, which the example does not take."""
    skip = self.first(image)
    up = F.interpolate(self.second(F.max_pool2d(skip, 2)), scale_factor=2)
    if up.shape != skip.shape:
        up = F.interpolate(up, skip.shape[2:], mode="bilinear")
    return skip + up


def unsized_unpool(self, image):
    """As in the first SegNets, which take only even widths."""
    values, indices = F.max_pool2d(self.first(image), 2, return_indices=True)
    return self.second(F.max_unpool2d(values, indices, 2))


def scatter_unpool(self, image):
    features = F.softplus(self.first(image))
    values, indices = F.max_pool2d(features, 2, return_indices=True)
    flat = torch.zeros_like(features).flatten(2).scatter_(2, indices.flatten(2), values.flatten(2))
    return self.second(flat.view_as(features))


class Together(nn.Module):
    """Gives each network the picture, so that one conversion serves all."""

    def __init__(self, **networks):
        super().__init__()
        self.networks = nn.ModuleDict(networks)

    def forward(self, image):
        return [network(image) for network in self.networks.values()]


def with_unpools():
    torch.manual_seed(0)
    return Together(enet=Restoring(), segnet=SegNet(levels=3, width=WIDTH, kernel=3)).eval()


def with_computed_sizes():
    torch.manual_seed(0)
    return Together(
        padded=Function(
            padded_skip, first=convolution(3), second=convolution(), grow=nn.ConvTranspose2d(WIDTH, 4, 3, 3)
        ),
        cropped=Function(cropped_skip, first=convolution(3), second=nn.Conv2d(WIDTH, WIDTH, 3)),
        attention=Function(
            attention, first=convolution(3, 8), norm=nn.GroupNorm(2, WIDTH), keys=nn.Linear(WIDTH, WIDTH)
        ),
        pyramid=Function(pyramid, first=convolution(3, 2), second=convolution(stride=2)),
        multiples=Function(
            in_multiples,
            first=convolution(3, 2),
            second=convolution(stride=2),
            grow=nn.ConvTranspose2d(WIDTH, 4, 4, 4),
        ),
    ).eval()
