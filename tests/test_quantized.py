"""Int8 and uint8 layers against TFLite's reference kernels. test_isas.py repeats this for each ISA."""

from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from float_graphs import CHANNELS, RandomGraph
from layer_reference import resize_bilinear
from quantized_graphs import Quantizer, apart, computed, written
from running import load, run
from skimage import data
from test_layers import noise

from tflite_ops.graph import ModelBuilder, Quantization, Tensor, read_model, table
from tflite_ops.graph.builder.base import result
from tflite_ops.reasons import why_left
from tflite_ops.runtime import interpreter_module

OPS = {
    *("ADD", "ARG_MAX", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEQUANTIZE"),
    *(
        "FULLY_CONNECTED",
        "HARD_SWISH",
        "LEAKY_RELU",
        "LOGISTIC",
        "MAX_POOL_2D",
        "MEAN",
        "MUL",
        "PAD",
        "PADV2",
    ),
    *("PRELU", "QUANTIZE", "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SOFTMAX"),
    *("DEPTH_TO_SPACE", "STRIDED_SLICE", "TRANSPOSE_CONV", "TfliteOpsMaxUnpool"),
}


class GraphToQuantize(RandomGraph):
    """With the pool that takes integers, and the layers that move levels."""

    def max_pooling_with_argmax_2d(self, x):
        return self.max_pool_with_argmax(x, padding="same")

    def block(self, x):
        channels, (top, left) = x.shape[3], self.random.integers(x.shape[1:3]) // 2
        wider = [(0, 0), (0, 0), (0, 0), (0, self.pick(*CHANNELS))]
        return self.pick(
            *[lambda: super(GraphToQuantize, self).block(x)] * 3,
            lambda: self.pick(self.relu, lambda y: self.unary("RELU6", y))(
                self.pick(x, self.conv(x, channels))
            ),
            lambda: self.max_pool(x, self.pick(2, 3), self.pick(1, 2), activation=self.activation()),
            lambda: self.conv(self.pad(x, [(0, 0), (1, 2), (3, 0), (0, 0)]), channels, 3, padding="valid"),
            lambda: self.act(self.add(self.conv(x, channels + wider[3][1]), self.pad(x, wider))),
            lambda: self.slice(self.conv(x, channels, 3), [0, top, left, 0], size=[-1] * 4),
            lambda: self.conv(
                self.slice(x, [0, 0, 0, channels // 3], size=[-1] * 4), channels, self.pick(1, 3)
            ),
            lambda: self.conv(self.unpooled(x), channels, 3),
            lambda: self.spread(x, self.pick(1, 2, 3) if max(x.shape[1:3]) <= 40 else 1),
        )()

    def spread(self, x, side):
        batch, height, width, channels = x.shape
        y = result(x, (batch, side * height, side * width, channels))
        options = table("DepthToSpaceOptions", blockSize=side)
        return self.builtin("DEPTH_TO_SPACE", [self.conv(x, side * side * channels)], [y], options)[0]

    def unpooled(self, x):
        values, indices = self.max_pool_with_argmax(x, padding="same")
        return self.max_unpool(
            self.conv(values, x.shape[3]), indices, padding="same", output_size=x.shape[1:3]
        )


@contextmanager
def naming(seed):
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {error}") from error


def quantized_graph(runtime, seed, dtype, shape=None):
    """A graph, and an input for it."""
    net = GraphToQuantize(seed, shape=shape)
    graph = read_model(net.build(net.tensors[-1], net.arg_max(net.pick(*net.tensors)))).main
    floats, x = [tensor for tensor in computed(graph) if tensor.dtype == np.float32], noise(net.shape)
    values = [x, *run(load(written(graph, floats), runtime), x)]
    quantizer = Quantizer(seed, dtype)
    quantizer.quantize(graph, dict(zip([*graph.inputs, *floats], values, strict=True)))
    quantizer.add_ends(graph)
    return graph, quantizer.input_for(graph)


def by_reference_kernels(runtime, graph, values):
    """What each node gives, for the inputs that it has in `values`."""
    model, sources = apart(graph)
    kernels = interpreter_module(runtime).OpResolverType.BUILTIN_REF
    interpreter = load(model, runtime, "unfused", experimental_op_resolver_type=kernels)
    results = dict(zip(computed(graph), run(interpreter, *(values[x] for x in sources)), strict=True))
    for node in graph.nodes:
        # For int8 that kernel rounds its scale to 10 bits, so its positions drift. XNNPACK's do not.
        if node.op == "RESIZE_BILINEAR" and node.outputs[0].dtype == np.int8:
            x, size = node.inputs
            results[node.outputs[0]] = np.rint(
                resize_bilinear(node.options, values[x].astype(float), size.data)
            )
    return results


def check(runtime, graph, x, threads):
    """Returns the ops that we ran."""
    exposed = load(written(graph, computed(graph)), runtime, xnnpack=False)
    values = dict(zip([*graph.inputs, *computed(graph)], [x, *run(exposed, x)], strict=True))
    expected = by_reference_kernels(runtime, graph, values)
    taken = [node for number, node in enumerate(graph.nodes) if number not in why_left(exposed)]
    for node in taken:
        for y in node.outputs:
            error = np.abs(values[y].astype(float) - expected[y]).max()
            assert error <= (1 if y.quantization else 1e-6 * np.abs(values[y]).max()), node.op

    fused = load(written(graph, graph.outputs), runtime, xnnpack=False, num_threads=threads)
    if why_left(fused) != why_left(exposed):
        return []
    for _ in range(2):  # The second run finds the first one's rows in memory.
        for got, y in zip(run(fused, x), graph.outputs, strict=True):
            np.testing.assert_array_equal(got, values[y], strict=True)
    return [node.op for node in taken]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_each_layer_is_within_a_step_of_the_reference_and_fusing_changes_nothing(runtime, dtype):
    ran = Counter()
    for seed in range(100):
        with naming(seed):
            ran.update(check(runtime, *quantized_graph(runtime, seed, dtype), threads=1 + seed % 2))
    assert {op for op, count in ran.items() if count >= 3} >= OPS


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_so_it_is_for_layers_that_run_ahead_into_rings(runtime, dtype):
    """Only tensors too large for the cache get a ring."""
    ran = []
    for seed in range(6):
        with naming(seed):
            graph, x = quantized_graph(runtime, seed, dtype, shape=(1, 280 + 2 * seed, 300, 16))
            ran += check(runtime, graph, x, threads=1 + seed % 2)
    assert "CONV_2D" in ran


def test_an_int8_file_that_release_0_1_wrote_still_runs(runtime, way):
    """It has MUL, ADD and SUB for a PRELU, and a DEPTH_TO_SPACE. Never write it again."""
    model = (Path(__file__).parent / "data/int8_release_0_1.tflite").read_bytes()
    x = noise((1, 8, 8, 3))
    [got], [expected] = (
        run(load(model, runtime, way), x),
        run(load(model, runtime, "unfused", xnnpack=False), x),
    )
    assert np.abs(got - expected).mean() < 0.03 * expected.std()


@pytest.mark.parametrize("name", ["deeplabv3_mnv2_dm05_pascal_quant", "deeplab_aiseg_quant513"])
def test_a_deeplab_in_uint8_is_taken_whole_and_finds_what_the_runtime_finds(runtime, shared, name):
    model = (shared / f"models/zoo/{name}.tflite").read_bytes()
    x = np.pad(data.astronaut(), [(0, 1), (0, 1), (0, 0)], "edge")[None]
    interpreter = load(model, runtime)
    # The runtime's faster kernels round differently from one platform to another.
    kernels = interpreter_module(runtime).OpResolverType.BUILTIN_REF
    reference = load(model, runtime, "stock", experimental_op_resolver_type=kernels)
    [got], [expected] = run(interpreter, x), run(reference, x)
    assert why_left(interpreter) == {}
    assert 0.2 < np.mean(expected > 0) < 0.8
    assert np.mean(got == expected) > 0.98


@pytest.mark.parametrize(
    ("weights", "reason"),
    [
        (Quantization((0.1,), (3,)), "its int8 weights have a zero point"),
        (
            Quantization((0.1, 0.2), (0, 0), 3),
            "its weights have neither one scale, nor one for each output channel",
        ),
    ],
)
def test_weights_whose_meaning_is_in_doubt_stay_with_the_runtime(runtime, weights, reason):
    net = ModelBuilder()
    x = net.input((1, 4, 4, 2), "int8", quantization=Quantization((0.1,), (0,)))
    kernel = net.constant(np.ones((2, 1, 1, 2)), "int8", quantization=weights)
    model = net.build(net.conv2d(net.max_pool_with_argmax(x)[0], kernel))
    assert why_left(load(model, runtime, xnnpack=False)) == {1: reason}


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("shape", [(2, 6, 3), (2, 4, 6, 8, 3)])
def test_a_pool_of_another_rank_shares_a_partition_with_quantized_layers(runtime, shape, dtype):
    net, quantization = ModelBuilder(), Quantization((0.1,), (5,))
    image, other = (net.input(size, dtype, quantization=quantization) for size in ((1, 4, 4, 2), shape))
    pooled = net.max_pool_with_argmax(other, [2] * (len(shape) - 2))[0]
    model = net.build(net.relu(net.max_pool_with_argmax(image)[0]), pooled)
    inputs = [np.random.default_rng(0).integers(100, size=x.shape) for x in (image, other)]
    fused = load(model, runtime)
    assert why_left(fused) == {}
    for got, expected in zip(run(fused, *inputs), run(load(model, runtime, "unfused"), *inputs), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_a_fully_connected_layer_on_a_scalar_stays_with_the_runtime(runtime):
    net = ModelBuilder()
    x = net.input(())
    inputs = [x, net.constant([[2]], np.float32), net.constant([0], np.float32)]
    model = net.build(
        *net.builtin("FULLY_CONNECTED", inputs, [Tensor((1, 1))], table("FullyConnectedOptions"))
    )
    assert "tensor of rank 4" in why_left(load(model, runtime, xnnpack=False))[0]
