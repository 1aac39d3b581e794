"""Seeded networks with random weights and none of our ops, after the designs that people ship.

Each function returns a .tflite file whose input is [1, height, width, 3].
"""

import numpy as np
from networks import Layers

from tflite_ops.graph import table
from tflite_ops.graph.builder.base import resizable_axes, result


class MobileLayers(Layers):
    def unary(self, op, x, options=None):
        return self.builtin(op, [x], [result(x)], options)[0]

    def hard_swish(self, x):
        return self.unary("HARD_SWISH", x)

    def logistic(self, x):
        return self.unary("LOGISTIC", x)

    def leaky_relu(self, x, alpha=0.2):
        return self.unary("LEAKY_RELU", x, table("LeakyReluOptions", alpha=alpha))

    def softmax(self, x, beta=1.0):
        return self.unary("SOFTMAX", x, table("SoftmaxOptions", beta=beta))

    def with_size(self, x, size):
        open_batch, _, _, open_channels = resizable_axes(x)
        return result(x, (x.shape[0], *size, x.shape[3]), (open_batch, False, False, open_channels))

    def with_shape(self, x, *shape):
        return result(x, (x.shape[0], *shape), (resizable_axes(x)[0], *[False] * len(shape)))

    def mean(self, x, keep=True):
        y = self.with_size(x, (1, 1)) if keep else self.with_shape(x, x.shape[3])
        inputs = [x, self.constant([1, 2], np.int32)]
        return self.builtin("MEAN", inputs, [y], table("ReducerOptions", keepDims=keep))[0]

    def reshape(self, x, *shape):
        inputs = [x, self.constant([-1, *shape], np.int32)]
        return self.builtin("RESHAPE", inputs, [self.with_shape(x, *shape)])[0]

    def dense(self, x, channels, relu=False, keep=False):
        weights = self.random.normal(0, x.shape[-1] ** -0.5, (channels, x.shape[-1]))
        inputs = [x, *(self.constant(values, np.float32) for values in (weights, weights[:, 0]))]
        y = result(x, (*x.shape[:-1], channels), resizable_axes(x)) if keep else self.with_shape(x, channels)
        options = table("FullyConnectedOptions", fusedActivationFunction=int(relu), keepNumDims=keep)
        return self.builtin("FULLY_CONNECTED", inputs, [y], options, 5)[0]

    def grouped(self, x, groups, outputs_each, kernel=3, **options):
        y = self.conv(x, groups * outputs_each, kernel, gain=groups**0.5, **options)
        node = self.graph.nodes[-1]
        node.inputs[1] = self.constant(node.inputs[1].data[..., : x.shape[3] // groups].copy())
        return y

    def average_pool(self, x, kernel, stride, padding="same"):
        y = self.max_pool(x, kernel, stride, padding)
        self.graph.nodes[-1].op = "AVERAGE_POOL_2D"
        return y

    def resize(self, x, size, nearest=False, corners=False, centres=True):
        op = (
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
            if nearest
            else ("RESIZE_BILINEAR", "ResizeBilinear")
        )
        options = table(f"{op[1]}Options", alignCorners=corners, halfPixelCenters=centres and not corners)
        return self.builtin(op[0], [x, self.constant(size, np.int32)], [self.with_size(x, size)], options, 3)[
            0
        ]

    def arg_max(self, x, dtype="int32"):
        classes = result(x, x.shape[:3], resizable_axes(x)[:3], dtype)
        options = table("ArgMaxOptions", outputType={"int32": 2, "int64": 4}[dtype])
        return self.builtin("ARG_MAX", [x, self.constant(3, np.int32)], [classes], options)[0]

    def relu_conv(self, x, channels, kernel=1, **options):
        return self.conv(x, channels, kernel, activation="relu", **options)

    def spatial(self, x, kernel=3, activation="relu", multiplier=1, **options):
        """A depthwise convolution."""
        channels = multiplier * x.shape[3]
        weights = self.random.normal(0, 1.2 / kernel, (1, kernel, kernel, channels))
        return self.depthwise(
            x, weights, self.random.normal(0, 0.1, channels), activation=activation, **options
        )

    def separable(self, x, channels, stride=1):
        return self.relu_conv(self.spatial(x, stride=stride), channels)

    def excite(self, x):
        squeezed = self.relu_conv(self.mean(x), max(x.shape[3] // 4, 1))
        return self.mul(x, self.logistic(self.conv(squeezed, x.shape[3])))

    def inverted_residual(self, x, channels, stride=1, expansion=6, kernel=3, swish=False):
        y = self.conv(x, expansion * x.shape[3], activation="none" if swish else "relu6")
        if swish:
            y = self.excite(self.hard_swish(self.spatial(self.hard_swish(y), kernel, "none", stride=stride)))
        else:
            y = self.spatial(y, kernel, "relu6", stride=stride)
        y = self.conv(y, channels, gain=0.7)
        return self.add(x, y) if x.shape == y.shape else y

    def resnet18(self, image):
        """The outputs of its four stages."""
        x, stages = self.max_pool(self.relu_conv(image, 64, 7, stride=2), 3, 2, "same"), []
        for channels in (64, 128, 256, 512):
            for stride in (1 if channels == 64 else 2, 1):
                y = self.conv(self.relu_conv(x, channels, 3, stride=stride), channels, 3, gain=0.7)
                x = self.add(
                    y, x if stride == 1 else self.conv(x, channels, stride=2, padding="valid"), "relu"
                )
            stages.append(x)
        return stages

    def scaled_to(self, x, like):
        return self.resize(x, like.shape[1:3])


def unet(size=256, widths=(64, 128, 256, 512)):
    """Ronneberger et al., arXiv:1505.04597, with SAME padding."""
    net = MobileLayers(0)
    x, skips = net.image(size, 1), []
    for width in widths:
        x = net.relu_conv(net.relu_conv(net.max_pool(x) if skips else x, width, 3), width, 3)
        skips.append(x)
    for skip in reversed(skips[:-1]):
        x = net.concat([skip, net.deconv(x, skip.shape[3], 2, 2, like=skip)])
        x = net.relu_conv(net.relu_conv(x, skip.shape[3], 3), skip.shape[3], 3)
    return net.build(net.conv(x, 2))


def mobilenet_unet(size=224):
    """MobileNetV2 under a decoder of separable convolutions."""
    net = MobileLayers(0)
    image = net.image(size, 1)
    x, skips = net.conv(net.spatial(net.relu_conv(image, 32, 3, stride=2)), 16), []
    for widths in ((24, 24), (32, 32, 32), (64, 64, 64, 64, 96, 96, 96), (160, 160, 160, 320)):
        skips.append(x)
        for i, width in enumerate(widths):
            x = net.inverted_residual(x, width, 1 if i else 2)
    for skip in reversed(skips):
        x = net.separable(net.concat([net.resize(x, skip.shape[1:3], nearest=True), skip]), 2 * skip.shape[3])
    return net.build(net.softmax(net.scaled_to(net.conv(x, 2), image)))


def lraspp(size=(256, 512)):
    """MobileNetV3-Small under the Lite R-ASPP head."""
    net = MobileLayers(0)
    image = net.image(size, 1)
    x = net.conv(net.excite(net.spatial(net.hard_swish(net.conv(image, 16, 3, stride=2)), stride=2)), 16)
    x = fine = net.inverted_residual(net.inverted_residual(x, 24, 2, 4), 24, 1, 4)
    for i, width in enumerate((40, 40, 40, 48, 48, 96, 96)):
        x = net.inverted_residual(x, width, 1 if i else 2, 4, 5, swish=True)
    x = net.mul(net.relu_conv(x, 128), net.logistic(net.conv(net.mean(x), 128)))
    x = net.add(net.conv(net.scaled_to(x, fine), 19), net.conv(fine, 19))
    return net.build(net.arg_max(net.scaled_to(x, image)))


def fast_scnn(size=(512, 1024)):
    net = MobileLayers(0)
    x = fine = net.separable(net.separable(net.relu_conv(net.image(size, 1), 32, 3, stride=2), 48, 2), 64, 2)
    for width, stride in ((64, 2), (96, 2), (128, 1)):
        for i in range(3):
            x = net.inverted_residual(x, width, 1 if i else stride)
    pyramid = [net.scaled_to(net.relu_conv(net.average_pool(x, k, k), 32), x) for k in (2, 4, 8, 16)]
    x = net.spatial(net.scaled_to(net.relu_conv(net.concat([x, *pyramid]), 128), fine), dilation=4)
    x = net.add(net.conv(x, 128), net.conv(fine, 128), "relu")
    return net.build(net.conv(net.separable(net.separable(x, 128), 128), 19))


def bisenet(size=(256, 512)):
    net = MobileLayers(0)
    image = detail = net.image(size, 1)
    for kernel in (7, 3, 3):
        detail = net.relu_conv(detail, 64, kernel, stride=2)
    *_, middle, deep = net.resnet18(image)
    x = net.add(net.excite(net.relu_conv(deep, 128, 3)), net.relu_conv(net.mean(deep), 128))
    x = net.add(net.excite(net.relu_conv(middle, 128, 3)), net.relu_conv(net.scaled_to(x, middle), 128, 3))
    x = net.relu_conv(
        net.concat([net.relu_conv(detail, 128), net.relu_conv(net.scaled_to(x, detail), 128, 3)]), 256
    )
    return net.build(net.scaled_to(net.conv(net.relu_conv(net.add(x, net.excite(x)), 256, 3), 19), image))


def linknet(size=256):
    net = MobileLayers(0)
    *skips, x = net.resnet18(net.image(size, 1))

    def double(x, channels, kernel):
        return net.transpose_conv(x, *net.weights(x, channels, kernel, 2), padding="same")

    for skip in (*reversed(skips), None):
        x = net.relu(double(net.relu_conv(x, x.shape[3] // 4), x.shape[3] // 4, 3))
        x = net.add(net.relu_conv(x, skip.shape[3]), skip) if skip else net.relu_conv(x, 32, 3)
    return net.build(net.logistic(double(x, 1, 2)))


def erfnet(size=(256, 512)):
    net = MobileLayers(0)
    x = net.image(size, 1)

    def factorised(x, dilation):
        y = net.relu_conv(net.relu_conv(x, x.shape[3], (3, 1)), x.shape[3], (1, 3))
        y = net.relu_conv(y, x.shape[3], (3, 1), dilation=(dilation, 1))
        return net.add(x, net.conv(y, x.shape[3], (1, 3), gain=0.4, dilation=(1, dilation)), "relu")

    for width, dilations in ((16, ()), (64, (1,) * 5), (128, (2, 4, 8, 16) * 2), (64, (1, 1)), (16, (1, 1))):
        if width > x.shape[3]:
            x = net.relu(net.concat([net.conv(x, width - x.shape[3], 3, stride=2), net.max_pool(x)]))
        else:
            x = net.relu(net.transpose_conv(x, *net.weights(x, width, 3, 2), padding="same"))
        for dilation in dilations:
            x = factorised(x, dilation)
    return net.build(net.transpose_conv(x, *net.weights(x, 19, 2, 2), padding="same"))


def fpn(size=256):
    """A feature pyramid on ResNet-18."""
    net = MobileLayers(0)
    *skips, x = net.resnet18(net.image(size, 1))
    x = net.conv(x, 128)
    for skip in reversed(skips):
        x = net.add(net.resize(x, skip.shape[1:3], nearest=True), net.conv(skip, 128))
    return net.build(net.softmax(net.conv(net.leaky_relu(net.conv(x, 64, 3)), 21)))
