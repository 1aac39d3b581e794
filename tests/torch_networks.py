"""ENet (Paszke et al., 2016) and SegNet-Basic (Badrinarayanan et al., 2015) in PyTorch, seeded."""

import torch
from torch import nn
from torch.nn import functional as F

CLASSES = 12


def normalized(convolution):
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels))


def branch(outputs, project, *middle):
    """A bottleneck's side branch: project, convolve and expand."""
    width = project.out_channels
    return nn.Sequential(
        normalized(project),
        nn.PReLU(width),
        *middle,
        nn.BatchNorm2d(width),
        nn.PReLU(width),
        normalized(nn.Conv2d(width, outputs, 1, bias=False)),
        nn.Dropout2d(0.1),
    )


class Bottleneck(nn.Module):
    def __init__(self, channels, dilation=1, asymmetric=False):
        super().__init__()
        width = channels // 4
        if asymmetric:
            middle = [nn.Conv2d(width, width, size, padding="same", bias=False) for size in [(5, 1), (1, 5)]]
        else:
            middle = [nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)]
        self.branch = branch(channels, nn.Conv2d(channels, width, 1, bias=False), *middle)
        self.activation = nn.PReLU(channels)

    def forward(self, x):
        return self.activation(x + self.branch(x))


class Down(nn.Module):
    def __init__(self, inputs, outputs, kernel):
        super().__init__()
        width, padding = outputs // 4, (kernel - 1) // 2
        self.pool = nn.MaxPool2d(kernel, 2, padding, return_indices=True)
        project = nn.Conv2d(inputs, width, kernel, 2, padding, bias=False)
        self.branch = branch(outputs, project, nn.Conv2d(width, width, 3, padding=1, bias=False))
        self.activation = nn.PReLU(outputs)

    def forward(self, x):
        side = self.branch(x)
        main, indices = self.pool(x)
        zeros = torch.zeros(side.shape[0], side.shape[1] - main.shape[1], *side.shape[2:])
        return self.activation(torch.cat([main, zeros], 1) + side), indices


class Up(nn.Module):
    def __init__(self, inputs, outputs, kernel):
        super().__init__()
        width = inputs // 4
        self.narrow = normalized(nn.Conv2d(inputs, outputs, 1, bias=False))
        self.unpool = nn.MaxUnpool2d(kernel, 2, (kernel - 1) // 2)
        enlarge = nn.ConvTranspose2d(width, width, 3, 2, padding=1, output_padding=1, bias=False)
        self.branch = branch(outputs, nn.Conv2d(inputs, width, 1, bias=False), enlarge)
        self.activation = nn.PReLU(outputs)

    def forward(self, x, indices):
        side = self.branch(x)
        return self.activation(self.unpool(self.narrow(x), indices, output_size=side.shape) + side)


def context_stage():
    return nn.Sequential(
        *(
            block
            for first, second in [(2, 4), (8, 16)]
            for block in (
                Bottleneck(128),
                Bottleneck(128, first),
                Bottleneck(128, asymmetric=True),
                Bottleneck(128, second),
            )
        )
    )


class ENet(nn.Module):
    def __init__(self, pool_kernel=2):
        super().__init__()
        self.initial = nn.Conv2d(3, 13, 3, 2, padding=1, bias=False)
        self.initial_activation = nn.Sequential(nn.BatchNorm2d(16), nn.PReLU(16))
        self.down1 = Down(16, 64, pool_kernel)
        self.stage1 = nn.Sequential(*(Bottleneck(64) for _ in range(4)))
        self.down2 = Down(64, 128, pool_kernel)
        self.stage2 = context_stage()
        self.stage3 = context_stage()
        self.up4 = Up(128, 64, pool_kernel)
        self.stage4 = nn.Sequential(Bottleneck(64), Bottleneck(64))
        self.up5 = Up(64, 16, pool_kernel)
        self.stage5 = Bottleneck(16)
        self.classify = nn.ConvTranspose2d(16, CLASSES, 2, 2)

    def forward(self, image):
        x = self.initial_activation(torch.cat([self.initial(image), F.max_pool2d(image, 2)], 1))
        x, fine = self.down1(x)
        x, coarse = self.down2(self.stage1(x))
        x = self.stage4(self.up4(self.stage3(self.stage2(x)), coarse))
        return self.classify(self.stage5(self.up5(x, fine)))


class SegNet(nn.Module):
    """SegNet-Basic by default. The decoder has no biases and no ReLU."""

    def __init__(self, rank=2, levels=4, width=64, kernel=7):
        super().__init__()
        convolution, norm = getattr(nn, f"Conv{rank}d"), getattr(nn, f"BatchNorm{rank}d")

        def layer(inputs, bias):
            return [convolution(inputs, width, kernel, padding=kernel // 2, bias=bias), norm(width)]

        self.encoders = nn.ModuleList(
            nn.Sequential(*layer(width if level else 3, True), nn.ReLU(inplace=True))
            for level in range(levels)
        )
        self.decoders = nn.ModuleList(nn.Sequential(*layer(width, False)) for _ in range(levels))
        self.pool = getattr(nn, f"MaxPool{rank}d")(2, return_indices=True)
        self.unpool = getattr(nn, f"MaxUnpool{rank}d")(2)
        self.classify = convolution(width, CLASSES, 1)

    def forward(self, image):
        x, pooled = image, []
        for encoder in self.encoders:
            size = x.shape[2:]
            x, indices = self.pool(encoder(x))
            pooled.append((indices, size))
        for decoder in self.decoders:
            x = decoder(self.unpool(x, pooled[-1][0], output_size=pooled.pop()[1]))
        return self.classify(x)


def seeded(make, shape):
    """The network in eval mode, and an input. Its norms have seen data, so that labels vary."""
    torch.manual_seed(0)
    network = make()
    for layer in network.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
        if isinstance(layer, nn.modules.batchnorm._BatchNorm | nn.PReLU):
            nn.init.uniform_(layer.weight, 0.1, 0.9)
    with torch.no_grad():
        network(torch.rand(2, shape[1], *(min(size, 64) for size in shape[2:])))
    return network.eval(), torch.rand(shape)


PICTURE = (1, 3, 360, 480)
NETWORKS = {
    "enet": (ENet, PICTURE),
    "enet_3x3": (lambda: ENet(pool_kernel=3), PICTURE),
    "segnet_basic": (SegNet, PICTURE),
    "segnet_3d": (lambda: SegNet(rank=3, levels=2, width=8, kernel=3), (1, 3, 9, 14, 16)),
    "segnet_1d": (lambda: SegNet(rank=1, levels=2, width=8, kernel=3), (2, 3, 45)),
}
