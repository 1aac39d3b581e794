"""Reading, editing and writing models, and the options' codecs."""

import contextlib
import io
import struct
import zipfile

import flatbuffers
import numpy as np
import pytest

import tflite_ops
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import (
    Graph,
    Model,
    ModelBuilder,
    Node,
    Quantization,
    Tensor,
    flexmap,
    read_model,
    schema,
    table,
    write_model,
)
from tflite_ops.graph import options as ops
from tflite_ops.graph.bounds import check_bounds


@pytest.fixture
def small():
    builder = ModelBuilder()
    x = builder.input((None, 4, 4, 3), name="picture")
    y = builder.conv2d(x, np.arange(15).reshape(5, 1, 1, 3), np.ones(5))
    values, indices = builder.max_pool_with_argmax(y)
    quantized = builder.quantize(values, Quantization((0.5,), (-3,)))
    return builder.build(builder.max_unpool(values, indices), quantized)


def test_a_model_reads_back_as_it_was_built(small):
    graph = read_model(small).main
    assert [node.op for node in graph.nodes] == ["CONV_2D", ops.OWN_POOL, "QUANTIZE", ops.OWN_UNPOOL]
    assert (graph.inputs[0].name, graph.inputs[0].sizes) == ("picture", (None, 4, 4, 3))
    assert graph.outputs[1].quantization == Quantization((0.5,), (-3,))
    np.testing.assert_array_equal(graph.nodes[0].inputs[1].data.ravel(), np.arange(15))
    values = graph.nodes[1].outputs[0]
    assert (graph.producer(values), graph.readers(values)) == (graph.nodes[1], graph.nodes[2:])
    assert write_model(read_model(small)) == small


def test_constants_are_aligned(small):
    root = schema.generated().Model.GetRootAs(small)
    start = np.frombuffer(small, np.uint8).ctypes.data
    offsets = [root.Buffers(n).DataAsNumpy().ctypes.data - start for n in range(1, root.BuffersLength())]
    assert len(offsets) == 2
    assert all(offset % 16 == 0 for offset in offsets)


@pytest.mark.parametrize("name", ["selfie_segmentation", "from_tensorflow/addons_int32"])
def test_a_rewritten_file_computes_the_same(shared, runtime, name):
    original = (shared / "models" / f"{name}.tflite").read_bytes()
    results = []
    for content in (original, write_model(read_model(original))):
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
        interpreter.allocate_tensors()
        [x], [y] = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(x["index"], np.random.default_rng(0).random(x["shape"], np.float32))
        interpreter.invoke()
        results.append((interpreter.get_signature_list(), interpreter.get_tensor(y["index"])))
    np.testing.assert_equal(*results)


def test_metadata_and_associated_files_survive_an_edit(small):
    model = read_model(small)
    model.metadata["TFLITE_METADATA"] = b"\x00\x01"
    file = io.BytesIO(write_model(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "hair\n")
    model = read_model(file.getvalue())
    model.main.inputs[0].name = "a longer name, which moves the archive"
    written = write_model(model)
    assert zipfile.ZipFile(io.BytesIO(written)).read("labels.txt") == b"hair\n"
    assert read_model(written).metadata == {"TFLITE_METADATA": b"\x00\x01"}


def test_replaced_nodes_leave_no_orphans(small):
    model = read_model(small)
    model.main.replace_uses(model.main.nodes[0].outputs[0], model.main.inputs[0])
    model.prune()
    root = schema.generated().Model.GetRootAs(write_model(model))
    assert (root.BuffersLength(), root.OperatorCodesLength(), root.Subgraphs(0).TensorsLength()) == (1, 3, 5)


def test_sort_orders_nodes_and_refuses_a_cycle(small):
    graph = read_model(small).main
    convolution, pool, *_ = graph.nodes
    graph.nodes.reverse()
    graph.sort()
    assert graph.nodes[:2] == [convolution, pool]
    convolution.inputs[0] = graph.outputs[0]
    with pytest.raises(ArgumentError, match="cycle"):
        graph.sort()


def test_prune_renumbers_the_subgraphs_that_are_called():
    x, y = Tensor((1,)), Tensor((1,))
    call = Node("IF", [x], [y], table("IfOptions", thenSubgraphIndex=3, elseSubgraphIndex=2))
    model = Model([Graph([x], [y], [call]), Graph(name="unused"), Graph(name="else"), Graph(name="then")])
    model.prune()
    model = read_model(write_model(model))
    options = model.main.nodes[0].options
    assert [graph.name for graph in model.graphs] == ["main", "else", "then"]
    assert (options.thenSubgraphIndex, options.elseSubgraphIndex) == (2, 1)


def test_absent_inputs_and_types_that_numpy_lacks_pass_through():
    packed = Tensor(
        (4,), schema.dtype_of(schema.enum_code("TensorType", "INT4")), data=np.uint8([0x21, 0x43])
    )
    y = Tensor((4,))
    [node] = read_model(
        write_model(Model([Graph([], [y], [Node("ADD", [packed, Node.ABSENT], [y])])]))
    ).main.nodes
    assert node.inputs[1] is Node.ABSENT
    assert (schema.type_name(node.inputs[0].dtype), node.inputs[0].data.tolist()) == ("int4", [0x21, 0x43])


def test_a_file_that_is_cut_short_is_refused(small):
    # The last four bytes may be a string's terminator and padding.
    for keep in range(len(small) - 4):
        with pytest.raises(ArgumentError, match=r"\.tflite model"):
            check_bounds(small[:keep])


def test_damage_gives_our_error_or_a_model(small):
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        damaged = np.frombuffer(small, np.uint8).copy()
        damaged[random.integers(len(small), size=3)] = random.integers(256, size=3)
        try:
            for node in read_model(damaged.tobytes()).main.nodes:
                ops.decode_options(node)
        except ArgumentError:
            refused += 1
    assert refused > 100


def test_a_small_file_cannot_unfold_without_end():
    generated, builder = schema.generated(), flatbuffers.Builder()

    def repeated(offset):
        builder.StartVector(4, 5000, 4)
        for _ in range(5000):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    tensors = repeated(table("Tensor").Pack(builder))
    generated.SubGraphStart(builder)
    generated.SubGraphAddTensors(builder, tensors)
    subgraphs = repeated(generated.SubGraphEnd(builder))
    generated.ModelStart(builder)
    generated.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(generated.ModelEnd(builder), schema.IDENTIFIER)
    with pytest.raises(ArgumentError, match="broken"):
        read_model(bytes(builder.Output()))


OPTIONS = [
    ops.PoolParams((2, 3), (4, 5), "same", "relu6"),
    ops.TransposeConvParams((2, 3), "valid"),
    ops.ArgmaxOptions((2, 3), (1, 300), "same", True, "int32"),
    ops.MaxPoolOptions((2, 3, 4), dilation=(1, 2, 3), layout="channels_first", index="plane", ceil_mode=True),
    ops.MaxUnpoolOptions((3,), (2,), padding="explicit", pad_after=(1,), overlap="sum", output_size=(70000,)),
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: type(options).__name__)
def test_options_come_back_from_their_bytes(options):
    data = options.encode()
    assert type(options).decode(data) == options
    random = np.random.default_rng(0)
    for _ in range(300):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.integers(256)
        with contextlib.suppress(ArgumentError):
            type(options).decode(bytes(damaged))


@pytest.mark.parametrize("size", [24, 32, 40])
def test_pool_params_list_width_before_height(size):
    data = struct.pack("<6i", 2, 3, 2, 5, 4, 1).ljust(size, b"\xff")
    assert ops.PoolParams.decode(data) == ops.PoolParams((4, 5), (2, 3), "valid", "relu")


@pytest.mark.parametrize(
    ("op", "data", "message"),
    [
        (ops.MEDIAPIPE_POOL, bytes(20), "20 bytes; at least 24"),
        (ops.STANDARD_UNPOOL, struct.pack("<6i", 0, 2, 2, 2, 2, 0), "padding is 0"),
        (ops.TRANSPOSE_CONV_BIAS, struct.pack("<3i", 1, -2, 2), r"stride is \(2, -2\)"),
        (ops.TENSORFLOW_POOL, b"", "not a flat flexbuffer map"),
        (ops.OWN_POOL, {"version": 2, "kernel": [2]}, "format version is 2"),
        (ops.OWN_POOL, {"version": 1}, "kernel is None"),
        (ops.OWN_POOL, {"version": 1, "kernel": [2], "overlap": "sum"}, "'overlap' is unknown"),
        (ops.OWN_UNPOOL, {"version": 1, "kernel": [2], "stride": [2, 2]}, "must list 1 integers"),
    ],
)
def test_bad_options_name_the_op_and_the_rule(op, data, message):
    node = Node(op, [], [], custom_options=flexmap.encode(data) if isinstance(data, dict) else data)
    with pytest.raises(ArgumentError, match=f"{op}: .*{message}"):
        ops.decode_options(node)
