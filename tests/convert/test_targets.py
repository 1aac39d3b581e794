import networks
import numpy as np
import pytest
from convert.helpers import (
    OWN,
    STANDARD,
    TARGETS,
    assert_same,
    custom_ops,
    many_ties,
    noise,
    ops,
    pair,
    run,
    run_on_stock_litert,
)

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert import frontends
from tflite_ops.convert.targets import oldest_runtime
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, Quantization, Tensor, read_model, write_model
from tflite_ops.graph.options import decode_options
from tflite_ops.graph.schema import generated
from tflite_ops.runtime import interpreter_module

# Pairs that padding or cropping makes standard.
UNEVEN = [
    ((1, 5, 7, 3), {}),
    ((2, 5, 7, 3), {"padding": "same"}),
    ((1, 5, 6, 3), {"ceil_mode": True, "index": "plane"}),
    ((1, 6, 7, 2), {"padding": 1, "index": "tensor"}),
    ((1, 7, 10, 2), {"kernel": 3, "padding": "same"}),
    ((None, 7, 7, 2), {"kernel": (3, 2), "index": "image"}),
]
BEYOND_MEDIAPIPE = [
    ((1, 7, 8, 2), {"kernel": 3, "stride": 2, "padding": 1}, "differs from its stride"),
    ((1, 8, 8, 2), {"dilation": 2}, "dilation"),
    ((1, None, None, 2), {}, "not fixed"),
    ((1, 4, 4, 4, 2), {}, "3D"),
    ((1, 2, 4, 4), {"layout": "channels_first"}, "channels_first"),
]


def input_for(shape):
    return many_ties(*(size or 3 + 2 * axis for axis, size in enumerate(shape)))


@pytest.mark.parametrize("index", ["window", "plane", "image", "tensor"])
def test_plugin_has_the_standard_names_where_they_are_exact(index):
    model = convert(pair((2, 4, 6, 3), index=index))
    pool, unpool = read_model(model).main.nodes
    assert (pool.op, unpool.op, pool.outputs[1].dtype) == (
        "MaxPoolingWithArgmax2D",
        "MaxUnpooling2D",
        np.float32,
    )
    assert decode_options(unpool).padding == "valid"
    x = noise(2, 4, 6, 3)
    assert_same(run_on_stock_litert(model, x), run(pair(x.shape), x))


@pytest.mark.parametrize(("shape", "window"), UNEVEN + [case[:2] for case in BEYOND_MEDIAPIPE])
def test_plugin_has_our_names_and_byte_indices_elsewhere(runtime, shape, window):
    source, x = pair(shape, **window), input_for(shape)
    model = convert(source)
    assert set(ops(model)) == OWN
    assert read_model(model).main.nodes[0].outputs[1].dtype == np.uint8
    assert_same(run(model, x, runtime=runtime), run(source, x))


@pytest.mark.parametrize("target", ["mediapipe", "builtin"])
@pytest.mark.parametrize(("shape", "window"), UNEVEN)
def test_uneven_sizes_are_padded_or_cropped(runtime, shape, window, target):
    source, x = pair(shape, **window), input_for(shape)
    model = convert(source, target=target)
    assert custom_ops(model) == (STANDARD if target == "mediapipe" else set())
    assert_same(run(model, x, runtime=runtime), run(source, x))
    # Padding must lose to negative values on a stock runtime too. LiteRT 2.1.2 crashes on a resize.
    x = -np.abs(noise(*read_model(model).main.inputs[0].shape))
    assert_same(run_on_stock_litert(model, x), run(source, x))


@pytest.mark.parametrize(("shape", "window", "reason"), BEYOND_MEDIAPIPE)
def test_mediapipe_names_the_node_and_the_reason(shape, window, reason):
    model = read_model(pair(shape, **window))
    model.main.nodes[0].outputs[0].name = "encoder/pool1"
    with pytest.raises(ConversionError, match=f"encoder/pool1.*mediapipe.*{reason}"):
        convert(write_model(model), target="mediapipe")


def test_indices_that_leave_the_pair_never_get_the_standard_names(runtime):
    net = ModelBuilder()
    values, indices = net.max_pooling_with_argmax_2d(net.input((1, 4, 4, 2)))
    source, x = net.build(net.max_unpooling_2d(values, indices), indices), many_ties(1, 4, 4, 2)
    for target, expected in (("plugin", OWN), ("builtin", set())):
        model = convert(source, target=target)
        assert custom_ops(model) == expected
        assert_same(run(model, x, runtime=runtime), run(source, x), 1e-6)
    with pytest.raises(ConversionError, match="not an unpool"):
        convert(source, target="mediapipe")


def test_a_slanted_source_stays_slanted(runtime):
    net = ModelBuilder()
    values, indices = net.tf_max_pool_with_argmax(net.input((1, 3, 3, 1)))
    source, x = net.build(net.max_unpooling_2d(values, indices, padding="same")), noise(1, 3, 3, 1)
    assert_same(run(convert(source), x, runtime=runtime), run(source, x))
    with pytest.raises(ConversionError, match="back in its window"):
        convert(source, target="mediapipe")


@pytest.mark.parametrize("seed", range(36))
def test_builtin_says_any_pair(runtime, seed):
    random = np.random.default_rng(seed)
    rank = seed % 3 + 1
    kernel = random.integers(1, 4, rank).tolist()
    window = {
        "stride": random.integers(1, 4, rank).tolist(),
        "dilation": random.integers(1, 3, rank).tolist(),
        "padding": ["same", "valid", [(int(random.integers(k)) // 2, k // 2) for k in kernel]][
            random.integers(3)
        ],
        "layout": str(random.choice(["channels_last", "channels_first"])),
        "index": str(random.choice(["window", "plane", "image", "tensor"])),
    }
    shapes = [(batch, *random.integers(5, 9, rank + 1).tolist()) for batch in (2, 3)]
    is_open = seed % 2
    net = ModelBuilder()
    x = net.input([None] * (rank + 2) if is_open else shapes[0], initial=shapes[0])
    values, indices = net.max_pool_with_argmax(x, kernel, ceil_mode=seed % 5 == 0, **window)
    overlap = str(random.choice(["last", "sum"]))
    # Other values than the pool's, so that it shows which of two writes to a cell came last.
    other = net.add(
        values,
        net.cast(
            net.max_pool_with_argmax(x, kernel, ceil_mode=seed % 5 == 0, **window | {"index": "window"})[1],
            "float32",
        ),
    )
    source = net.build(
        net.max_unpool(other, indices, kernel, like=x, overlap=overlap, **window), values, indices
    )
    model = convert(source, (noise(*shapes[0]),), target="builtin")
    assert not custom_ops(model)
    for shape in shapes[: 1 + is_open]:
        assert_same(run(model, many_ties(*shape), runtime=runtime), run(source, many_ties(*shape)))


def test_builtin_tells_apart_values_that_differ_in_the_last_bit(runtime):
    large = np.float32([1e-20, 1, 1e30, -1e30])
    x = np.tile(large, (1, 2, 2, 1))
    x[0, 1, 1] = np.nextafter(large, np.float32(np.inf))
    [got] = run(convert(pair(x.shape), target="builtin"), x, runtime=runtime)
    assert_same([got], [x * np.float32([[0, 0], [0, 1]])[..., None]])


def test_builtin_enet_runs_wholly_in_xnnpack():
    stock = interpreter_module("litert").Interpreter(
        model_content=convert(networks.enet(32, 4), target="builtin")
    )
    stock.allocate_tensors()
    [delegated] = [node for node in stock._get_ops_details() if node["op_name"] == "DELEGATE"]
    assert stock.get_input_details()[0]["index"] in delegated["inputs"]
    assert list(delegated["outputs"]) == [stock.get_output_details()[0]["index"]]


@pytest.mark.parametrize("target", TARGETS)
def test_quantized_pairs_and_activations_move_between_targets(runtime, target):
    net = ModelBuilder()
    x = net.quantize(net.input((1, 4, 4, 2)), Quantization((0.05,), (-20,)))
    values, indices = net.max_pool_with_argmax(x, activation="relu_n1_to_1")
    source = net.build(net.dequantize(net.max_unpool(values, indices, activation="relu")))
    x = noise(1, 4, 4, 2)
    assert_same(run(convert(source, target=target), x, runtime=runtime), run(source, x))


def test_builtin_transposed_convolution_stays_resizable(runtime):
    net = ModelBuilder()
    source = net.build(net.transpose_conv_bias(net.input((None, None, None, 2)), noise(3, 3, 3, 2), noise(3)))
    x = noise(2, 5, 6, 2)
    assert_same(run(convert(source, target="builtin"), x, runtime=runtime), run(source, x), 1e-5)


def test_mediapipe_closes_a_batch_that_would_need_computed_shapes():
    net = ModelBuilder()
    source = net.build(net.crop(net.input((None, 4, 4, 2)), net.input((None, 3, 3, 2))))
    assert ops(convert(source, target="mediapipe")) == {"STRIDED_SLICE": 1}


@pytest.mark.parametrize("target", TARGETS)
def test_every_signature_is_converted(runtime, target):
    model = read_model(pair((1, 4, 4, 1)))
    model.graphs.append(read_model(pair((1, 5, 5, 2))).main)
    model.graphs[1].signatures[0].key = "odd"
    converted = convert(write_model(model), target=target)
    assert [graph.signatures[0].key for graph in read_model(converted).graphs] == ["serving_default", "odd"]
    assert (
        custom_ops(converted) == {"plugin": OWN | STANDARD, "mediapipe": STANDARD, "builtin": set()}[target]
    )


def test_an_unknown_op_is_named():
    net = ModelBuilder()
    source = net.build(*net.custom("Mystery", [net.input((1, 2))], [Tensor((1, 2))]))
    with pytest.raises(ConversionError, match="Mystery"):
        convert(source, target="builtin")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), (3, 2, "same"), (2, 1, [(1, 0), (0, 1)])])
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_a_pool_whose_indices_nobody_reads_is_a_plain_one(runtime, target, window, ceil_mode):
    net = ModelBuilder()
    values, _ = net.max_pool_with_argmax(net.input((1, 8, 7, 2)), *window, ceil_mode=ceil_mode)
    source, x = net.build(values), noise(1, 8, 7, 2) - 5
    model = convert(source, target=target)
    assert set(ops(model)) <= {"PADV2", "MAX_POOL_2D"}
    assert_same(run(model, x, runtime=runtime), run(source, x))


def test_a_refusal_names_the_targets_that_would_work():
    with pytest.raises(
        ConversionError, match=r"differs from its stride.*the plugin or builtin target would work"
    ):
        convert(pair((1, 7, 7, 1), 3, 2), target="mediapipe")


def test_builtin_names_an_op_that_is_too_new_for_tflite_runtime():
    net = ModelBuilder()
    x = net.input((1, 4))
    source = net.build(*net.builtin("STABLEHLO_ADD", [x, x], [Tensor((1, 4), name="sum")]))
    with pytest.raises(ConversionError, match=r"STABLEHLO_ADD 'sum'.*tflite-runtime 2\.14.*the plugin or"):
        convert(source, target="builtin")


def test_what_builtin_allows_loads(runtime):
    """On tflite-runtime itself, the next version of each op must not."""

    def loads(node):
        try:
            interpreter_module(runtime).Interpreter(
                model_content=write_model(Model([Graph([], node.outputs, [node])]))
            )
        except ValueError as error:
            return "Didn't find op" not in str(error) and "out of range" not in str(error)
        return True

    placeholders = {"CUSTOM", "DELEGATE", "CALL", "CONCAT_EMBEDDINGS", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
    for op in {name for name in vars(generated().BuiltinOperator) if name.isupper()} - placeholders:
        nodes = [Node(op, [], [Tensor((1,))], version=version) for version in range(1, 13)]
        allowed = [node for node in nodes if not oldest_runtime.obstacle(node)]
        assert not allowed or loads(allowed[-1]), op
        assert runtime != "tflite_runtime" or not loads(nodes[len(allowed)]), op


@pytest.mark.parametrize(
    ("window", "is_resizable", "reason"),
    [((3, 2), False, "differs from its stride"), ((2, 2), True, "not fixed")],
)
def test_mediapipe_refuses_before_the_slow_export(monkeypatch, window, is_resizable, reason):
    def export(source, examples, channels_last, sizing, vet):
        vet(read_model(source).main.nodes)
        pytest.fail("the export went on")

    monkeypatch.setattr(frontends, "export", export)
    with pytest.raises(ConversionError, match=f"{reason}.*the plugin target would work"):
        convert(pair((1, 7, 7, 1), *window), target="mediapipe", resizable=is_resizable)


def test_the_check_survives_a_new_batch_on_the_stock_runtime():
    """LiteRT 2.1.2 crashes on such a resize once the standard pair is allocated."""
    model = convert(networks.segnet_basic(16, 4, batch=None, levels=2, kernel=3), target="mediapipe")
    assert read_model(model).main.inputs[0].sizes[0] is None
