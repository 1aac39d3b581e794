"""The reader that needs no schema, against the one that uses it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tflite_ops import ArgumentError, ModelBuilder
from tflite_ops.graph import Tensor, fields, read_model, schema, table
from tflite_ops.graph.outline import read_outline

INK = Path(__file__).parents[1] / "models" / "ink.tflite"
OPTION_TABLES = {
    "CONV_2D": "Conv2DOptions",
    "CONV_3D": "Conv3DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"), "Pool2DOptions"),
}


def test_the_codes_are_the_schemas():
    for enum, names in [("BuiltinOperator", fields.BUILTIN_OPS), ("TensorType", fields.TENSOR_TYPES)]:
        assert names == {code: schema.enum_name(enum, code) for code in names}
    assert schema.enum_code("Padding", "SAME") == fields.SAME_PADDING


@pytest.mark.parametrize("op", fields.OPTIONS)
@pytest.mark.parametrize("are_set", [False, True])
def test_options_are_read_as_the_schema_writes_them(op, are_set):
    values = {}
    for number, option in enumerate(fields.OPTIONS[op] if are_set else ()):
        values[option.name] = {"?": number != 1, fields.VECTOR: (4, 2)}.get(option.kind, number + 2)
    options = table(OPTION_TABLES.get(op, op.title().replace("_", "") + "Options"), **values)
    builder = ModelBuilder()
    model = builder.build(*builder.builtin(op, [builder.input((1,))], [Tensor((1,))], options))
    found = vars(read_outline(model).main.nodes[0].options)
    assert len(found) == len(fields.OPTIONS[op])
    for name, value in found.items():
        assert value == (() if getattr(options, name) is None else getattr(options, name)), name


def test_real_files_read_alike(shared):
    for path in [INK, *shared.glob("models/**/*.tflite")]:
        outline, model = read_outline(path.read_bytes()), read_model(path.read_bytes())
        assert outline.metadata == model.metadata
        for got, node in zip(outline.main.nodes, model.main.nodes, strict=True):
            assert (got.op, got.custom_options) == (node.op, node.custom_options)
        for got, tensor in zip(outline.main.tensors(), model.main.tensors(), strict=True):
            for name in ("name", "shape", "sizes", "dtype", "quantization"):
                assert getattr(got, name) == getattr(tensor, name)
            assert np.array_equal(got.data, tensor.data)


def test_damage_gives_our_error_or_an_outline():
    random = np.random.default_rng(0)
    builder = ModelBuilder()
    model = builder.build(builder.conv2d(builder.input((None, 4, 4, 3)), np.ones((1, 1, 1, 3))))
    refused = 0
    for _ in range(300):
        damaged = np.frombuffer(model, np.uint8).copy()
        damaged[random.integers(len(model), size=3)] = random.integers(256, size=3)
        try:
            read_outline(damaged.tobytes())
        except ArgumentError:
            refused += 1
    assert refused > 100


def test_it_needs_no_schema():
    script = f"""
import sys
sys.modules["ai_edge_litert"] = None
from tflite_ops.graph.outline import read_outline
print(read_outline(open({str(INK)!r}, "rb").read()).main.nodes[-1].op)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "LOGISTIC"
