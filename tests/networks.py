"""Seeded segmentation networks with random weights, as a good converter writes them: batch norm is folded.

Each function returns a .tflite file. Its input is [batch, height, width, 3], and `size` is (height, width) or
one number for both. Where a pool's input is even the standard pair is used, and otherwise our own ops.
"""

import numpy as np

from tflite_ops.graph import ModelBuilder


class Layers(ModelBuilder):
    """Layers whose weights keep the activations near unit size."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def image(self, size, batch):
        return self.input((batch, *np.broadcast_to(size, 2).tolist(), 3), name="image")

    def weights(self, x, channels, kernel, gain):
        shape = (channels, *np.broadcast_to(kernel, 2), x.shape[3])
        weights = self.random.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        return weights, self.random.normal(0, 0.1, channels)

    def conv(self, x, channels, kernel=1, gain=1.4, **options):
        return self.conv2d(x, *self.weights(x, channels, kernel, gain), **options)

    def deconv(self, x, channels, kernel, gain, like):
        return self.transpose_conv(x, *self.weights(x, channels, kernel, gain), output_size=like.shape[1:3])

    def act(self, x):
        return self.prelu(x, self.random.uniform(0.05, 0.4, (1, 1, x.shape[3])))

    def pool(self, x):
        """The pooled values, and the function that undoes this pool."""
        if x.shape[1] % 2 or x.shape[2] % 2:
            values, indices = self.max_pool_with_argmax(x, padding="same", index_type="uint8")
            return values, lambda y: self.max_unpool(y, indices, padding="same", output_size=x.shape[1:3])
        values, indices = self.max_pooling_with_argmax_2d(x)
        return values, lambda y: self.max_unpooling_2d(y, indices)


class ENetLayers(Layers):
    """The bottlenecks of Paszke et al., arXiv:1606.02147."""

    def join(self, main, branch):
        return self.act(self.add(main, self.conv(self.act(branch), main.shape[3], gain=0.4)))

    def regular(self, x, dilation=1):
        inner = max(1, x.shape[3] // 4)
        return self.join(x, self.conv(self.act(self.conv(x, inner)), inner, 3, dilation=dilation))

    def asymmetric(self, x):
        inner = max(1, x.shape[3] // 4)
        tall = self.conv(self.act(self.conv(x, inner)), inner, (5, 1), gain=1)
        return self.join(x, self.conv(tall, inner, (1, 5)))

    def down(self, x, channels):
        main, unpool = self.pool(x)
        main = self.pad(main, [(0, 0), (0, 0), (0, 0), (0, channels - x.shape[3])])
        branch = self.act(self.conv(x, channels // 4, 2, stride=2))
        return self.join(main, self.conv(branch, channels // 4, 3)), unpool

    def up(self, x, channels, unpool):
        main = unpool(self.conv(x, channels, gain=1))
        inner = max(1, channels // 4)
        return self.join(main, self.deconv(self.act(self.conv(x, inner)), inner, 3, 2.8, like=main))

    def context(self, x):
        for first, second in ((2, 4), (8, 16)):
            x = self.regular(self.asymmetric(self.regular(self.regular(x), first)), second)
        return x


def enet(size=512, width=16, batch=1, classes=12, seed=0):
    """`width` is the channel count after the initial block; the later stages have 4 and 8 times as many."""
    net = ENetLayers(seed)
    image = net.image(size, batch)
    x = net.act(net.concat([net.conv(image, width - 3, 3, stride=2), net.max_pool(image)]))
    x, unpool_first = net.down(x, 4 * width)
    for _ in range(4):
        x = net.regular(x)
    x, unpool_second = net.down(x, 8 * width)
    x = net.context(net.context(x))
    x = net.regular(net.regular(net.up(x, 4 * width, unpool_second)))
    x = net.regular(net.up(x, width, unpool_first))
    return net.build(net.deconv(x, classes, 2, 2, like=image))


def segnet_basic(size=(352, 480), width=64, batch=1, classes=12, seed=0, kernel=7, levels=4):
    """SegNet-Basic of Badrinarayanan et al., arXiv:1511.00561. Its decoder has no activations."""
    net = Layers(seed)
    x, unpools = net.image(size, batch), []
    for _ in range(levels):
        x, unpool = net.pool(net.conv(x, width, kernel, gain=1.2, activation="relu"))
        unpools.append(unpool)
    for unpool in reversed(unpools):
        x = net.conv(unpool(x), width, kernel, gain=2)
    return net.build(net.conv(x, classes, gain=1))


def segnet_vgg(size=(352, 480), width=64, batch=1, classes=12, seed=0):
    """The full SegNet: the thirteen 3x3 convolutions of VGG-16, and their mirror image."""
    net = Layers(seed)
    x, stages = net.image(size, batch), []
    for factor, depth in ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3)):
        channels_before = x.shape[3]
        for _ in range(depth):
            x = net.conv(x, factor * width, 3, activation="relu")
        x, unpool = net.pool(x)
        stages.append((unpool, depth, channels_before))
    for stage, (unpool, depth, channels_before) in reversed(list(enumerate(stages))):
        x = net.conv(unpool(x), x.shape[3], 3, gain=2.8, activation="relu")
        for _ in range(depth - 2):
            x = net.conv(x, x.shape[3], 3, activation="relu")
        x = net.conv(x, channels_before, 3, activation="relu") if stage else net.conv(x, classes, 3)
    return net.build(x)
