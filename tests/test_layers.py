"""Every fused layer against its NumPy definition, on seeded random graphs."""

import mobile_networks
import numpy as np
import pytest
from float_graphs import MARGIN, RandomGraph
from layer_reference import evaluate
from mobile_networks import MobileLayers
from running import load, run

from tflite_ops.graph import table
from tflite_ops.graph.builder.base import result
from tflite_ops.reasons import why_left
from tflite_ops.runtime import groups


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


@pytest.mark.parametrize("keeps_a_source", [False, True])
@pytest.mark.parametrize("activation", ["none", "relu6"])
def test_enlarged_branches_of_a_concatenation_are_convolved_before_their_resizes(
    runtime, keeps_a_source, activation
):
    net = MobileLayers(0)
    x = net.max_pooling_with_argmax_2d(net.input((2, 72, 88, 12)))[0]
    pooled = [net.average_pool(x, size, size, "valid") for size in (2, 7)] + [net.mean(x)]
    branches = [
        net.scaled_to(net.relu_conv(y, channels), x) for y, channels in zip(pooled, (70, 90, 5), strict=True)
    ]
    branches.insert(1, x if keeps_a_source else branches[0])
    model = net.build(net.conv(net.concat(branches), 20, gain=4, activation=activation))
    interpreter, values = load(model, runtime, num_threads=2), noise((2, 72, 88, 12))
    assert_near(run(interpreter, values)[0], evaluate(model, values)[0], "")
    assert kernels_of(interpreter).count("add") == 3


@pytest.mark.parametrize("place", ["alone", "first", "last"])
@pytest.mark.parametrize(
    ("shape", "channels"), [((2, 7, 9, 35), 40), ((1, 70, 50, 48), 32), ((1, 4, 5, 200), 330)]
)
def test_winograds_form_reads_through_a_resize_that_doubles_pixels(runtime, place, shape, channels):
    net = MobileLayers(0)
    size = 2 * shape[1], 2 * shape[2]
    skip = net.max_pooling_with_argmax_2d(net.input((shape[0], 2 * size[0], 2 * size[1], 19)))[0]
    doubled = net.resize(
        net.add(net.act(net.input(shape)), net.mean(net.conv(skip, shape[3]))), size, nearest=True
    )
    sources = {"alone": [doubled], "first": [doubled, skip], "last": [skip, doubled]}[place]
    model = net.build(net.relu_conv(net.concat(sources), channels, 3))
    inputs = noise((shape[0], 2 * size[0], 2 * size[1], 19)), noise(shape)
    for threads in (1, 2):
        interpreter = load(model, runtime, num_threads=threads)
        assert_near(run(interpreter, *inputs)[0], evaluate(model, *inputs)[0], "")
        assert kernels_of(interpreter)[-1] == "winograd conv" and "resize" not in kernels_of(interpreter)


@pytest.mark.parametrize(("size", "has_a_pass"), [(32, False), (8, True)])
def test_a_gate_scales_the_weights_after_it_where_they_are_fewer_than_the_pixels(runtime, size, has_a_pass):
    net = MobileLayers(0)
    x = net.max_pooling_with_argmax_2d(net.input((1, size, size, 37)))[0]
    model = net.build(net.relu_conv(net.excite(x), 21))
    interpreter = load(model, runtime)
    for values in (noise((1, size, size, 37)), 3 * noise((1, size, size, 37)) - 5):
        assert_near(run(interpreter, values)[0], evaluate(model, values)[0], "")
    assert ("elementwise" in kernels_of(interpreter)) == has_a_pass


@pytest.mark.parametrize("nearest", [False, True])
@pytest.mark.parametrize(("corners", "centres"), [(False, True), (False, False), (True, False)])
@pytest.mark.parametrize("size", [(10, 28), (15, 14), (10, 15)])
def test_a_mean_reads_past_a_resize_that_keeps_it(runtime, nearest, corners, centres, size):
    net = MobileLayers(0)
    x = net.max_pooling_with_argmax_2d(net.input((2, 10, 14, 9)))[0]
    model = net.build(net.mean(net.resize(x, size, nearest, corners, centres)))
    interpreter, values = load(model, runtime), noise((2, 10, 14, 9))
    assert_near(run(interpreter, values)[0], evaluate(model, values)[0], "")
    keeps_mean = size == (10, 28) and not corners and (nearest or centres)
    assert ("resize" not in kernels_of(interpreter)) == keeps_mean


@pytest.mark.parametrize("activation", ["none", "relu"])
def test_a_gate_of_a_decoder_needs_neither_its_sum_nor_its_resize_whole(runtime, activation):
    """As in MediaPipe's selfie models."""
    net = MobileLayers(0)
    skip = net.input((1, 96, 128, 16))
    coarse = net.max_pooling_with_argmax_2d(net.input(skip.shape))[0]
    resized = net.scaled_to(coarse, skip)
    gate = net.logistic(net.conv(net.mean(net.add(resized, skip, activation)), 16, gain=30))
    model = net.build(net.spatial(net.relu_conv(net.add(net.mul(skip, gate), resized), 16), 3))
    inputs = noise(skip.shape), noise(skip.shape) - 0.9
    for threads in (1, 2):
        interpreter = load(model, runtime, num_threads=threads)
        assert_near(run(interpreter, *inputs)[0], evaluate(model, *inputs)[0], "")
        last = groups(interpreter)[-1].kernel
        assert (last == "resize + resize + elementwise + conv + depthwise") == (activation == "none")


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


@pytest.mark.parametrize("shape", [(1, 2, 2, 200), (1, 6, 6, 200), (2, 10, 14, 136), (1, 20, 18, 168)])
def test_threads_share_the_channels_of_layers_whose_weights_outweigh_their_rows(runtime, shape):
    net = MobileLayers(0)
    # With one of our ops in it, the run is taken though it gains nothing at one thread.
    x = net.act(net.conv(net.max_pooling_with_argmax_2d(net.input(shape))[0], 403, 3))
    x = net.add(x, net.conv(net.act(net.conv(x, 520)), 403))
    x = net.spatial(net.act(net.conv(x, 384, 3, dilation=2)), 3)
    x = net.add(x, net.spatial(net.conv(x, 384), 5))
    x = net.spatial(net.spatial(net.conv(x, 204), 3, stride=2), 3)
    model = net.build(net.transpose_conv(x, *net.weights(x, 100, 3, 1), stride=2, padding="valid"))
    one, two = (load(model, runtime, num_threads=threads) for threads in (1, 2))
    values = noise(shape)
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
