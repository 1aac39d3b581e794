"""Fused layers against the runtime's own kernels, on seeded random graphs."""

import networks
import numpy as np
import pytest
from running import assert_close, load, run

from tflite_ops.graph import read_model, table
from tflite_ops.graph.builder.base import result
from tflite_ops.reasons import why_left, why_not_absorbed
from tflite_ops.runtime import groups

CHANNELS = [1, 2, 3, 4, 4, 5, 8, 8, 12, 16, 16, 19, 32, 40, 64, 72]


class RandomGraph(networks.Layers):
    """A pool, an unpool, and random layers before and after it."""

    def __init__(self, seed, resizable):
        super().__init__(seed)
        self.resizable, self.tensors = resizable, []
        shape = (
            self.pick(1, 1, 2),
            *(self.pick(2, 4, 6, 16, 32, 64) for _ in "yx"),
            self.pick(*CHANNELS[:9]),
        )
        self.shape = (
            shape
            if resizable
            else (shape[0], shape[1] + self.pick(0, 1), shape[2] + self.pick(0, 1), shape[3])
        )
        image = self.input((None, None, None, shape[3]) if resizable else self.shape, initial=self.shape)
        # Whole numbers up to the pool, so that rounding cannot move an index.
        channels, kernel = self.pick(*CHANNELS), self.pick(1, 3)
        x = self.prelu(
            self.conv2d(image, self.random.integers(-2, 3, (channels, kernel, kernel, shape[3])) / 8),
            [0.5] * channels,
        )
        pooled, unpool = self.pool(x)
        self.tensors += [image, x, pooled]
        for _ in range(self.pick(0, 1, 2)):
            pooled = self.keep(self.same_shape(pooled))
        x = self.keep(unpool(pooled))
        if self.pick(True, False):
            x = self.keep(
                self.conv(
                    x,
                    self.pick(16, 24, 64, 72),
                    (self.pick(1, 3, 4, 7), self.pick(3, 5)),
                    padding=self.padding(x, 7),
                )
            )
        for _ in range(self.pick(3, 6, 10)):
            x = self.keep(
                self.pick(self.same_shape, self.same_shape, self.new_shape)(
                    self.pick(x, x, x, self.earlier())
                )
            )
        self.model = self.build(
            *dict.fromkeys([x, *(self.pick(*self.tensors[1:]) for _ in range(self.pick(0, 1, 3)))])
        )

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def keep(self, x):
        self.tensors.append(x)
        return x

    def earlier(self, like=None, axes=4):
        return self.pick(*(x for x in self.tensors if like is None or x.shape[:axes] == like.shape[:axes]))

    def activation(self):
        return self.pick("none", "none", "none", "relu", "relu6", "relu_n1_to_1")

    def padding(self, x, extent):
        return self.pick("same", "valid") if min(x.shape[1:3]) >= extent and not self.resizable else "same"

    def window(self):
        return self.pick((1, 1), (2, 2), (3, 3), (3, 3), (1, 5), (5, 1), (4, 3))

    def depthwise_layer(self, x, **options):
        channels = x.shape[3]
        weights = self.random.normal(0, 0.4, (1, *self.window(), channels))
        return self.depthwise(
            x, weights, self.random.normal(size=channels), activation=self.activation(), **options
        )

    def same_shape(self, x):
        channels, per_channel = x.shape[3], self.random.normal(size=x.shape[3])
        narrow = self.pick(*(n for n in CHANNELS if n <= channels))
        branch = self.pick(
            lambda: self.act(x),
            lambda: self.relu(x),
            lambda: self.builtin("LEAKY_RELU", [x], [result(x)], table("LeakyReluOptions", alpha=0.3))[0],
            lambda: self.add(self.mul(x, per_channel), per_channel, self.activation()),
            lambda: self.add(x, self.earlier(x), self.activation()),
            lambda: self.act(self.add(self.earlier(x), self.conv(x, channels))),
            lambda: self.act(
                self.add(x, self.conv(self.act(self.conv(self.conv(x, narrow), narrow, 3)), channels))
            ),
            lambda: self.add(
                self.conv(x, channels),
                self.pad(self.conv(x, narrow), [(0, 0)] * 3 + [(0, channels - narrow)]),
            ),
            lambda: self.conv(
                x, channels, self.window(), dilation=self.pick(1, 2, 8), activation=self.activation()
            ),
            lambda: self.depthwise_layer(x, dilation=self.pick(1, 1, 3)),
            lambda: self.conv(self.concat([x, self.earlier(x, 3)]), channels, self.window()),
            lambda: self.conv(self.pad(x, [(0, 0), (2, 0), (1, 1), (0, 0)]), channels, 3, padding="valid"),
        )
        return branch()

    def new_shape(self, x):
        channels, stride = self.pick(*CHANNELS), (self.pick(1, 2, 2, 3), self.pick(1, 2, 2, 3))
        weights, padding = self.weights(x, channels, self.window(), 1.4), self.padding(x, 5)
        choices = [
            lambda: self.conv(x, channels),
            lambda: self.concat([x, self.earlier(x, 3)]),
            lambda: self.slice(x, [0, 0, 0, x.shape[3] // 2], size=[-1] * 4),
        ]
        if self.resizable:
            return self.pick(*choices)()
        choices += [
            lambda: self.conv2d(x, *weights, stride=stride, padding=padding),
            lambda: self.depthwise_layer(x, stride=stride, padding=padding),
            lambda: self.max_pool(x, self.pick(2, 3), stride, padding, self.activation()),
            lambda: self.pad(x, self.random.integers(0, [[1], [3], [3], [3]], (4, 2)).tolist()),
            lambda: self.add(x, self.slice(x, [0, 0, 0], size=[1, 1, self.pick(1, -1)])),
            lambda: self.slice(
                self.conv2d(x, *weights), [0, x.shape[1] // 3, x.shape[2] // 4], size=[-1, 1, -1]
            ),
        ]
        if max(x.shape[1:3]) <= 64:
            up = self.pick(self.transpose_conv, self.transpose_conv_bias)
            choices += [
                lambda: self.act(up(x, *weights, stride=stride, padding=padding)),
                lambda: self.slice(
                    up(x, *self.weights(x, channels, 3, 2), padding="valid"), [0, 1, 1], end=[-1, -1, -2]
                ),
            ]
        return self.pick(*choices)()


def whole_numbers(shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32)


def check(fused, plain, x, label):
    for _ in range(2):  # The second run finds the first one's values in all reused memory.
        for got, expected in zip(run(fused, x), run(plain, x), strict=True):
            assert_close(got, expected, label)


@pytest.mark.parametrize("first_seed", range(0, 300, 50))
def test_fused_matches_unfused(runtime, first_seed):
    for seed in range(first_seed, first_seed + 50):
        graph = RandomGraph(seed, resizable=False)
        fused = load(graph.model, runtime, num_threads=1 + seed % 2)
        check(
            fused,
            load(graph.model, runtime, "unfused", xnnpack=False),
            whole_numbers(graph.shape),
            f"seed {seed}",
        )
        assert why_left(fused) == {}, f"seed {seed}"


def test_a_resize_after_allocation(runtime):
    for seed in range(30):
        graph = RandomGraph(seed, resizable=True)
        fused = load(graph.model, runtime, num_threads=1 + seed % 2)
        for size in (graph.shape[:3], (2, 38, 10), (1, 4, 70), graph.shape[:3]):
            plain = load(graph.model, runtime, "unfused", xnnpack=False)
            check(fused, plain, whole_numbers((*size, graph.shape[3])), f"seed {seed} at {size}")


@pytest.mark.parametrize(
    "make",
    [
        lambda: networks.enet(128),
        lambda: networks.enet((90, 122), batch=2),
        lambda: networks.segnet_basic((44, 60), 32),
    ],
)
def test_threads_do_not_change_the_result(runtime, make):
    one, two = (load(make(), runtime, num_threads=threads) for threads in (1, 2))
    x = whole_numbers(one.get_input_details()[0]["shape"])
    np.testing.assert_array_equal(run(two, x), run(one, x))


@pytest.mark.parametrize("kernel", [3, 5, 7])
@pytest.mark.parametrize(
    ("height", "dilation", "padding"), [(32, 1, "same"), (30, 1, "valid"), (46, 3, "same")]
)
def test_winograds_form_runs_before_and_after_a_pool(runtime, kernel, height, dilation, padding):
    net = networks.Layers(0)
    x = net.input((2, height, 14, 40))
    pooled, unpool = net.pool(net.act(net.conv2d(x, net.random.integers(-2, 3, (40, 3, 3, 40)))))
    y = net.act(net.add(unpool(pooled), x))
    model = net.build(net.act(net.conv(y, 35, kernel, dilation=dilation, padding=padding)))
    fused = load(model, runtime, num_threads=2)
    check(fused, load(model, runtime, "unfused", xnnpack=False), whole_numbers(x.shape), "")
    kernels = " + ".join(group.kernel for group in groups(fused)).split(" + ")
    assert [name for name in kernels if "conv" in name] == ["winograd conv"] * 2


def test_float16_weights_are_fused(runtime):
    net = networks.Layers(0)
    weights = net.dequantize(net.constant(net.random.normal(size=(8, 3, 3, 4)), "float16"))
    pooled, unpool = net.pool(net.input((1, 8, 8, 4)))
    model = net.build(net.act(net.conv2d(unpool(pooled), weights)))
    fused = load(model, runtime)
    check(fused, load(model, runtime, "unfused", xnnpack=False), whole_numbers((1, 8, 8, 4)), "")
    assert nodes_taken(model, fused) >= {"CONV_2D", "PRELU"}


def nodes_taken(model, interpreter):
    interpreter.allocate_tensors()
    nodes = read_model(model).main.nodes
    return {nodes[number].op for group in groups(interpreter) for number in group.nodes}


def test_fusion_can_be_turned_off(runtime):
    model = networks.enet(32)
    assert nodes_taken(model, load(model, runtime, "unfused")) == {"MaxPoolingWithArgmax2D", "MaxUnpooling2D"}
    assert nodes_taken(model, load(model, runtime)) == {node.op for node in read_model(model).main.nodes}


def test_a_model_without_our_ops_is_taken_only_where_we_gain(runtime):
    net = networks.Layers(0)
    x = net.conv(net.image(8, 1), 8)
    plain, with_prelu = net.build(x), net.build(net.act(x))
    assert nodes_taken(plain, load(plain, runtime)) == set()
    assert nodes_taken(with_prelu, load(with_prelu, runtime)) == {"CONV_2D", "PRELU"}


def test_an_unpool_into_a_convolution_builds_no_zeros(runtime):
    interpreter = load(networks.segnet_basic(16, levels=1), runtime)
    interpreter.allocate_tensors()
    kernels = " + ".join(group.kernel for group in groups(interpreter))
    assert "sparse conv" in kernels and "unpool" not in kernels


def test_each_node_that_stays_with_the_runtime_has_its_reason(runtime):
    net = networks.Layers(0)
    pooled, unpool = net.pool(net.input((1, 8, 8, 4)))
    rows = net.concat([unpool(pooled)] * 2, axis=1)
    changing = net.conv2d(rows, net.input((4, 1, 1, 4)))
    model = net.build(net.cast(net.conv(net.cast(net.cast(changing, "int32"), "float32"), 4), "int32"))
    reasons = why_left(load(model, runtime))
    assert list(reasons) == [2, 3, 4, 5, 6, 7]
    assert reasons[2] == "it does not join along the channels"
    assert reasons[3] == "its weights are not float32 or float16 constants"
    assert reasons[4] == "we have no kernel for this op"
    assert reasons[6].startswith("its run of 1 node would take about")
    assert why_left(load(model, runtime, "unfused")) == dict.fromkeys(reasons, "fusion is turned off")


def test_a_layer_that_a_rule_refuses_has_its_reason(runtime):
    net = networks.Layers(0)
    pooled, unpool = net.pool(net.input((1, 8, 8, 4)))
    x = net.conv(unpool(pooled), 4)
    interpreter = load(net.build(net.add(net.act(x), x)), runtime)
    interpreter.allocate_tensors()
    assert why_not_absorbed(interpreter) == {
        1: "the convolution after it is not 3, 5 or 7 columns wide",
        3: "its input is needed elsewhere too",
    }


@pytest.mark.parametrize("kernel", [(7, 7), (5, 5), (7, 3), (4, 5)])
@pytest.mark.parametrize("padding", ["same", "valid"])
def test_a_sparse_convolution_is_right_at_every_width(runtime, kernel, padding):
    x = whole_numbers((2, 9, 11, 37))
    for channels in (52, 64, 80, 96, 112, 128, 150):
        net = networks.Layers(0)
        values, unpool = net.pool(net.input(x.shape))
        model = net.build(net.act(net.conv(unpool(values), channels, kernel, padding=padding)))
        fused = load(model, runtime)
        assert_close(run(fused, x)[0], run(load(model, runtime, "resolver"), x)[0], f"{channels} channels")
        assert "sparse conv" in groups(fused)[-1].kernel


def test_a_bad_index_is_found_when_the_unpool_is_fused(runtime):
    net = networks.Layers(0)
    values, indices = net.input((1, 4, 4, 8)), net.input((1, 4, 4, 8))
    interpreter = load(net.build(net.act(net.conv(net.max_unpooling_2d(values, indices), 64, 7))), runtime)
    offsets = np.zeros((1, 4, 4, 8))
    offsets.flat[77] = 4
    with pytest.raises(RuntimeError, match="MaxUnpooling2D: index 4 at element 77 is outside its window"):
        run(interpreter, np.ones_like(offsets), offsets)


def test_preserved_tensors_hold_their_values(runtime):
    model = networks.enet(16)
    x = whole_numbers((1, 16, 16, 3))
    ours = load(model, runtime, experimental_preserve_all_tensors=True)
    plain = load(model, runtime, "resolver", experimental_preserve_all_tensors=True)
    run(ours, x), run(plain, x)
    for tensor in plain.get_tensor_details():
        if tensor["name"]:
            np.testing.assert_array_equal(ours.get_tensor(tensor["index"]), plain.get_tensor(tensor["index"]))
