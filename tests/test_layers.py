"""Every fused layer against its NumPy definition, on seeded random graphs."""

import mobile_networks
import numpy as np
import pytest
from layer_reference import evaluate
from mobile_networks import MobileLayers
from running import load, run

from tflite_ops.graph import table
from tflite_ops.graph.builder.base import result
from tflite_ops.reasons import why_left
from tflite_ops.runtime import groups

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
            lambda: self.excite_by_vectors(x),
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


def noise(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def assert_near(got, expected, label, where=True):
    """Within 1e-4 of the largest expected value."""
    assert got.shape == expected.shape, label
    error = np.where(where, np.abs(got - expected), 0)
    assert error.max() <= 1e-4 * max(np.abs(expected).max(), 0.01), label


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_layers_match_their_definitions_and_keep_outliers_in_their_fields(runtime, first_seed):
    for seed in range(first_seed, first_seed + 100):
        graph = RandomGraph(seed)
        interpreter = load(graph.model, runtime, num_threads=1 + seed % 2)
        assert why_left(interpreter) == {}, f"seed {seed}"
        x = noise(graph.shape)
        expected = evaluate(graph.model, x)
        for got, wanted in zip(run(interpreter, x), expected, strict=True):
            assert_near(got, wanted, f"seed {seed}")

        cell = tuple(graph.random.integers(graph.shape))
        x[cell] = np.nan
        fields = [np.isnan(y) for y in evaluate(graph.model, x)]
        x[cell] = graph.pick(np.inf, 3e38, 1e6)
        with np.errstate(invalid="ignore"):
            for got, wanted, field in zip(run(interpreter, x), expected, fields, strict=True):
                assert_near(got, wanted, f"seed {seed} with {x[cell]}", ~field)


def test_layers_match_their_definitions_after_a_resize(runtime):
    for seed in range(40):
        graph = RandomGraph(seed, resizable=True)
        interpreter = load(graph.model, runtime, "delegate", num_threads=1 + seed % 2)
        for size in (graph.shape[:3], (2, 38, 10), (1, 4, 70)):
            x = noise((*size, graph.shape[3]))
            for got, wanted in zip(run(interpreter, x), evaluate(graph.model, x), strict=True):
                assert_near(got, wanted, f"seed {seed} at {size}")


def test_layers_that_run_ahead_into_rings_match_their_definitions(runtime):
    """Only tensors too large for the cache get a ring."""
    chains = set()
    for seed in range(40):
        graph = RandomGraph(seed, shape=(1, (134, 256, 190)[seed % 3], 100, 32))
        interpreter, x = load(graph.model, runtime, num_threads=1 + seed % 2), noise(graph.shape)
        expected = evaluate(graph.model, x)
        for _ in range(2):  # The second run finds the first one's rows in the rings.
            for got, wanted in zip(run(interpreter, x), expected, strict=True):
                assert_near(got, wanted, f"seed {seed}")
        chains |= {group.kernel for group in groups(interpreter)}
    assert any("conv + depthwise" in chain for chain in chains)


def mobile_blocks():
    net = MobileLayers(0)
    x = net.act(net.conv(net.image(192, 1), 16, 3, stride=2))
    for channels, stride in ((16, 1), (24, 2), (24, 1)):
        x = net.inverted_residual(x, channels, stride, expansion=3, swish=True)
    return net.build(net.softmax(net.conv(net.resize(x, (192, 192)), 2)))


@pytest.mark.parametrize("make", [mobile_blocks, lambda: mobile_networks.unet(96, (16, 32, 64))])
def test_a_network_without_our_ops_is_taken_whole_and_threads_do_not_change_it(runtime, make):
    model = make()
    one, two = (load(model, runtime, num_threads=threads) for threads in (1, 2))
    x = noise(one.get_input_details()[0]["shape"])
    assert why_left(one) == {}
    assert_near(run(one, x)[0], evaluate(model, x)[0], "")
    np.testing.assert_array_equal(run(two, x), run(one, x))


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("activation", ["none", "relu6"])
def test_a_pooled_branch_of_a_concatenation_is_convolved_once(runtime, place, activation):
    net = MobileLayers(0)
    x = net.input((2, 9, 11, 12))
    branches = [x, net.act(x)]
    branches.insert(place, net.scaled_to(net.conv(net.mean(x), 7), x))
    model = net.build(net.conv(net.concat(branches), 20, gain=4, activation=activation))
    interpreter, values = load(model, runtime), noise(x.shape)
    assert_near(run(interpreter, values)[0], evaluate(model, values)[0], "")
    kernels = " + ".join(group.kernel for group in groups(interpreter))
    assert kernels.endswith("conv + add") and "resize" not in kernels


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("classes", [1, 2, 7, 21, 50])
def test_an_argmax_takes_the_first_maximum_and_shares_a_stage_with_its_scores(runtime, classes, dtype):
    net = MobileLayers(0)
    model = net.build(net.arg_max(net.resize(net.input((2, 9, 7, classes)), (20, 37), nearest=True), dtype))
    interpreter, x = load(model, runtime), noise((2, 9, 7, classes)).round()
    np.testing.assert_array_equal(run(interpreter, x)[0], evaluate(model, x)[0].astype(dtype), strict=True)
    assert [group.kernel for group in groups(interpreter)][-1] == "resize + argmax"


def test_vectors_keep_their_rank_where_they_enter_and_leave(runtime):
    net = MobileLayers(0)
    pooled = net.max_pooling_with_argmax_2d(net.input((None, 8, 8, 4), initial=(1, 8, 8, 4)))[0]
    gate = net.logistic(net.dense(net.input((None, 5), initial=(1, 5)), 4))
    model = net.build(gate, net.reshape(net.mean(net.mul(pooled, net.reshape(gate, 1, 1, 4))), 4))
    interpreter = load(model, runtime)
    assert why_left(interpreter) == {}
    for batch in (1, 3):
        inputs = noise((batch, 8, 8, 4)), noise((batch, 5))
        for got, wanted in zip(run(interpreter, *inputs), evaluate(model, *inputs), strict=True):
            assert_near(got, wanted, f"batch {batch}")


def test_a_logistic_is_accurate_over_the_whole_range(runtime):
    net = MobileLayers(0)
    x = np.float32([*np.linspace(-100, 100, 1997), -np.inf, np.inf, np.nan]).reshape(1, 1, -1, 1)
    interpreter = load(
        net.build(net.logistic(net.leaky_relu(net.leaky_relu(net.input(x.shape), 1.0), 1.0))), runtime
    )
    np.testing.assert_allclose(
        run(interpreter, x)[0], 1 / (1 + np.exp(-x.astype(float))), rtol=1e-6, atol=2e-38
    )
    assert why_left(interpreter) == {}


@pytest.mark.parametrize("kernel", [3, 5, 7, (1, 3), (4, 1)])
def test_winograds_form_keeps_a_flat_area_tied(runtime, kernel):
    net = MobileLayers(0)
    x = np.tile(noise(64), (1, 32, 32, 1))
    x[:, :5], x[:, :, :6] = noise((1, 5, 32, 64)), noise((1, 32, 6, 64))
    interpreter = load(net.build(net.act(net.conv(net.input(x.shape), 70, kernel))), runtime)
    [y] = run(interpreter, x)
    assert [group.kernel for group in groups(interpreter)] == ["winograd conv"]
    assert not np.ptp(y[0, 8:-3, 9:-3], axis=(0, 1)).any()


@pytest.mark.parametrize(
    ("shape", "channels", "dilation"),
    [((1, 8, 8, 256), 128, 1), ((3, 9, 11, 131), 200, 1), ((1, 22, 20, 300), 470, 2)],
)
def test_winograds_form_with_large_weights_matches_its_definition(runtime, shape, channels, dilation):
    net = MobileLayers(0)
    image = net.input(shape)
    skip = net.conv(image, channels)
    y = net.conv(net.concat([image, net.relu_conv(image, 40)]), channels, 3, dilation=dilation)
    model, x = net.build(net.add(y, skip, "relu")), noise(shape)
    one, two = (load(model, runtime, num_threads=threads) for threads in (1, 2))
    assert_near(run(one, x)[0], evaluate(model, x)[0], "")
    np.testing.assert_array_equal(run(two, x), run(one, x))
    assert any("winograd" in group.kernel for group in groups(one))


def kernels_of(interpreter):
    return [kernel for group in groups(interpreter) for kernel in group.kernel.split(" + ")]


@pytest.mark.parametrize(
    ("make", "kernels"),
    [
        (lambda net, x: net.conv(net.add(net.conv(x, 24, 2, padding="valid"), 0.5), 3), ["conv"]),
        (
            lambda net, x: net.conv(
                net.conv(net.transpose_conv(x, *net.weights(x, 24, (2, 2), 1), stride=2), 9), 2
            ),
            ["transposed conv"],
        ),
        (lambda net, x: net.act(net.conv(net.conv(x, 2), 24)), ["conv", "conv"]),
        (lambda net, x: net.mul(net.logistic(x), x), ["swish"]),
        (lambda net, x: net.max_pool(net.pad(net.relu_conv(x, 8), MARGIN), 3, 2, "valid"), ["conv", "pool"]),
        (
            lambda net, x: net.max_pool(net.pad(net.conv(x, 8), MARGIN), 3, 2, "valid"),
            ["conv", "copy", "pool"],
        ),
    ],
)
def test_layers_become_one_kernel_where_that_is_right_and_cheaper(runtime, make, kernels):
    net = MobileLayers(0)
    model = net.build(make(net, net.max_pooling_with_argmax_2d(net.input((2, 20, 24, 8)))[0]))
    interpreter, x = load(model, runtime), noise((2, 20, 24, 8)) - 2
    assert_near(run(interpreter, x)[0], evaluate(model, x)[0], "")
    assert kernels_of(interpreter) == ["pool", *kernels]


@pytest.mark.parametrize("width", [4099, 6000])
def test_threads_share_the_columns_of_a_model_with_one_row(runtime, width):
    net = MobileLayers(0)
    x = net.act(net.conv(net.input((1, 1, width, 5)), 64, (1, 7), stride=2))
    x = net.add(x, net.conv(net.act(net.conv(x, 64, (1, 9))), 64, (1, 5), dilation=3))
    x = net.spatial(net.act(net.conv(x, 24)), 5)
    model = net.build(net.transpose_conv(x, *net.weights(x, 12, (1, 3), 1), stride=(1, 2), padding="valid"))
    one, two = (load(model, runtime, num_threads=threads) for threads in (1, 2))
    values = noise((1, 1, width, 5))
    assert why_left(two) == {}
    assert_near(run(two, values)[0], evaluate(model, values)[0], "")
    np.testing.assert_array_equal(run(two, values), run(one, values))


def test_a_pad_with_a_third_input_pads_with_it(runtime):
    net = MobileLayers(0)
    pooled = net.max_pooling_with_argmax_2d(net.input((1, 4, 4, 2)))[0]
    y = net.pad(pooled, [(0, 0), (1, 1), (1, 1), (0, 1)])
    net.graph.nodes[-1].inputs.append(net.constant(7, np.float32))
    model, x = net.build(y), noise((1, 4, 4, 2))
    np.testing.assert_array_equal(run(load(model, runtime), x)[0], evaluate(model, x)[0])


def test_a_sum_broadcasts_its_channels_after_a_resize(runtime):
    net = MobileLayers(0)
    pooled = net.max_pooling_with_argmax_2d(net.input((1, 8, 8, 4)))[0]
    model = net.build(net.add(net.input((1, 4, 4, None), initial=(1, 4, 4, 4)), pooled))
    inputs = noise((1, 8, 8, 4)), noise((1, 4, 4, 1))
    assert_near(run(load(model, runtime), *inputs)[0], evaluate(model, *inputs)[0], "")


def test_nodes_that_old_runtimes_get_wrong_are_taken_even_alone(runtime):
    x = noise((1, 4, 4, 1))
    strided, sliced = MobileLayers(0), MobileLayers(0)
    image = sliced.input((1, None, None, 1), initial=(1, 2, 2, 1))
    bounds = [sliced.constant(np.int32(values)) for values in ([0, 1, 0, 0], [-1] * 4)]
    for model in (
        strided.build(strided.conv(strided.input(x.shape), 1, (3, 1), stride=2)),
        sliced.build(*sliced.builtin("SLICE", [image, *bounds], [result(image, (1, 1, 2, 1))])),
    ):
        interpreter = load(model, runtime)
        assert why_left(interpreter) == {}
        assert_near(run(interpreter, x)[0], evaluate(model, x)[0], "")


def test_a_model_that_writes_a_variable_runs_unfused(runtime):
    net = MobileLayers(0)
    pooled = net.max_pooling_with_argmax_2d(net.input((1, 4, 4, 2)))[0]
    state = result(pooled)
    state.extras["isVariable"] = True
    y = net.add(pooled, state)
    net.builtin("RELU", [y], [state])
    interpreter = load(net.build(y), runtime, xnnpack=False)  # That of old runtimes crashes on such a model.
    assert why_left(interpreter) == dict.fromkeys((1, 2), "the model writes a variable")
    for count in (1, 2, 3):
        assert (run(interpreter, np.ones((1, 4, 4, 2)))[0] == count).all()


def test_a_crop_to_the_size_of_another_image_follows_a_resize(runtime):
    net = MobileLayers(0)
    image = net.input((1, None, None, 4), initial=(1, 8, 8, 4))
    x = net.conv(net.pad(net.max_pooling_with_argmax_2d(image)[0], [(0, 0), (1, 1), (2, 0), (0, 0)]), 8, 3)
    like = net.input((1, None, None, 1), initial=(1, 3, 5, 1))
    bounds = [net.constant(np.int32([0] * 4)), net._shape(like), net.constant(np.int32([1] * 4))]
    options = table("StridedSliceOptions", endMask=0b1001)
    model = net.build(*net.builtin("STRIDED_SLICE", [x, *bounds], [result(x, (1, 3, 5, 8))], options))
    interpreter = load(model, runtime)
    assert list(why_left(interpreter)) == [3]  # The SHAPE.
    for inputs in ((1, 8, 8, 4), (1, 3, 5, 1)), ((1, 20, 6, 4), (1, 11, 2, 1)):
        values = [noise(shape) for shape in inputs]
        assert_near(run(interpreter, *values)[0], evaluate(model, *values)[0], str(inputs))
