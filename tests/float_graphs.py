"""Seeded random graphs of all the float layers that the delegate fuses."""

import numpy as np
from mobile_networks import MobileLayers

CHANNELS = [1, 2, 3, 4, 8, 8, 12, 16, 16, 19, 24, 32, 40, 64]
MARGIN = [(0, 0), (1, 1), (2, 0), (0, 0)]


class RandomGraph(MobileLayers):
    """Random layers behind one of our pools, which makes the delegate take them at any size."""

    def __init__(self, seed, resizable=False, shape=None):
        super().__init__(seed)
        self.resizable = resizable
        self.shape = shape or (
            self.pick(1, 1, 2),
            *(self.pick(2, 6, 14, 24, 40, 66) for _ in "yx"),
            self.pick(*CHANNELS),
        )
        image = self.input((None, None, None, self.shape[3]) if resizable else self.shape, initial=self.shape)
        self.tensors = [self.max_pooling_with_argmax_2d(image)[0]]
        for _ in range(self.pick(3, 6, 10)):
            x = self.pick(*self.tensors[-1:] * 3, self.pick(*self.tensors))
            self.tensors.append(self.pick(self.pointwise, self.windowed, self.windowed, self.block)(x))
        self.model = self.build(*dict.fromkeys([self.tensors[-1], self.pick(*self.tensors)]))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def like(self, x, axes=4):
        return self.pick(
            *(
                y
                for y in self.tensors
                if y.shape[:axes] == x.shape[:axes] and y.sizes[:axes] == x.sizes[:axes]
            )
        )

    def activation(self):
        return self.pick("none", "none", "none", "relu", "relu6")

    def groups_for(self, x):
        return self.pick(*(n for n in (1, 2, 3, 4, 8) if x.shape[3] % n == 0))

    def pointwise(self, x):
        per_channel = self.random.normal(size=x.shape[3])
        return self.pick(
            lambda: self.act(x),
            lambda: self.leaky_relu(x),
            lambda: self.hard_swish(x),
            lambda: self.logistic(x),
            lambda: self.softmax(self.conv(x, self.pick(*CHANNELS)), self.pick(1.0, 0.5)),
            lambda: self.add(self.mul(x, per_channel, self.activation()), per_channel, self.activation()),
            lambda: self.add(x, self.like(x), self.activation()),
            lambda: self.mul(self.logistic(self.like(x)), x, self.activation()),
            lambda: self.pick(self.add, self.mul)(self.conv(x, 1, gain=0.5), x),
            lambda: self.add(self.mean(x), x, self.activation()),
            lambda: self.mul(x, self.mean(self.add(x, self.like(x), self.activation()))),
        )()

    def windowed(self, x):
        channels, dilation = self.pick(*CHANNELS), self.pick(1, 1, 1, 2, (3, 5))
        kernel = self.pick((1, 1), (2, 2), (3, 3), (3, 3), (3, 3), (1, 3), (5, 1), (4, 3), (5, 5), (7, 7))
        stride, size = (self.pick(1, 2, 3), self.pick(1, 2, 3)), self.random.integers(1, 40, 2).tolist()
        padding = self.pick("same", "valid") if min(x.shape[1:3]) >= 7 and not self.resizable else "same"
        choices = [
            lambda: self.conv(x, channels, kernel, dilation=dilation, activation=self.activation()),
            lambda: self.conv(self.concat([x, self.like(x, 3)]), channels, kernel, padding=padding),
            lambda: self.conv(x, channels, kernel, stride=stride, padding=padding),
            lambda: self.spatial(
                x, self.pick(3, 5), self.activation(), stride=self.pick(1, 2), padding=padding
            ),
            lambda: self.spatial(x, 3, self.activation(), dilation=dilation),
            lambda: self.conv(self.spatial(x, multiplier=self.pick(2, 3, 5)), channels),
            lambda: self.grouped(
                x, self.groups_for(x), self.pick(1, 2, 4, 5, 16), kernel, stride=self.pick(1, 1, 2)
            ),
            lambda: self.average_pool(x, kernel, stride, padding),
            lambda: self.resize(
                x, size, self.pick(True, False), self.pick(True, False), self.pick(True, False)
            ),
            lambda: self.conv(self.pad_with(x, self.pick(0, -2)), channels, 3, padding="valid"),
        ]
        if not self.resizable and max(x.shape[1:3]) <= 40:
            weights = self.weights(x, channels, kernel, 1)
            choices += [lambda: self.transpose_conv(x, *weights, stride=stride, padding=padding)] * 2
        return self.pick(*choices)()

    def block(self, x):
        channels, groups = x.shape[3], self.groups_for(x)
        return self.pick(
            lambda: self.excite(x),
            *[lambda: self.excite_by_vectors(x)] * 2,  # The only way to a RESHAPE.
            lambda: self.pyramid(x),
            lambda: self.upsampled(x),
            lambda: self.conv(
                self.conv(x, 24, self.pick(1, 3)), self.pick(2, 12), activation=self.activation()
            ),
            lambda: self.max_pool(self.pad_with(x, self.pick(-np.inf, 0)), 3, 2, "valid"),
            lambda: self.max_pool(self.pad_with(self.relu_conv(x, channels), self.pick(0, 1)), 3, 1, "valid"),
            lambda: self.conv(
                self.spatial(self.act(self.conv(x, self.pick(70, 88))), stride=self.pick(1, 2)), 8
            ),
            lambda: self.dense(x, self.pick(*CHANNELS), self.pick(True, False), keep=True),
            lambda: self.act(self.add(x, self.grouped(x, groups, channels // groups))),
            lambda: self.conv(self.resize(x, (23, 30)), self.pick(channels, 1), activation=self.activation()),
            lambda: self.inverted_residual(
                x, channels, self.pick(1, 1, 2), 2, self.pick(3, 5), self.pick(True, False)
            ),
            lambda: self.act(self.add(x, self.act(self.conv(self.act(self.conv(x, 32)), channels, 3)))),
        )()

    def upsampled(self, x):
        """As in a U-Net's decoder."""
        coarse = self.resize(self.relu_conv(x, self.pick(16, 40)), (6, 9), nearest=True)
        doubled = self.resize(coarse, (12, 18), nearest=True, centres=self.pick(True, False))
        skip = self.resize(self.conv(x, 24), (12, 18))
        sources = self.pick([doubled], [doubled, skip], [skip, doubled], [skip, doubled, skip])
        return self.conv(self.concat(sources), self.pick(*CHANNELS), 3, activation=self.activation())

    def pyramid(self, x):
        pooled = [self.average_pool(x, size, size, "same") for size in (2, 3)]
        branches = [self.resize(self.relu_conv(y, self.pick(8, 70)), (17, 20)) for y in [*pooled, x]]
        return self.conv(self.concat(branches), self.pick(*CHANNELS), activation=self.activation())

    def excite_by_vectors(self, x):
        """As Keras writes it."""
        channels = x.shape[3]
        squeezed = self.mean(x, keep=self.pick(True, False))
        y = self.dense(self.dense(squeezed, self.pick(*CHANNELS), relu=True), channels)
        gate = self.pick(self.logistic, lambda y: self.mul(self.add(y, 3.0, "relu6"), 1 / 6))(y)
        return self.mul(x, self.reshape(gate, 1, 1, channels))

    def pad_with(self, x, value):
        y = self.pad(x, MARGIN)
        self.graph.nodes[-1].op, self.graph.nodes[-1].options = "PADV2", None
        self.graph.nodes[-1].inputs.append(self.constant(value, np.float32))
        return y
