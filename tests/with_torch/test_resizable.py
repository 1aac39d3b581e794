import functools

import pytest
import running
import torch
from converted import assert_outputs, op_counts, open_axes
from torch import nn
from torch.nn import functional as F
from torch_cases import Function, outputs_of
from torch_resizable import (
    ANY_SIZES,
    EXAMPLE,
    Together,
    convolution,
    resized_if_needed,
    scatter_unpool,
    unsized_unpool,
    with_computed_sizes,
    with_unpools,
)

import tflite_ops
from tflite_ops.errors import ConversionError
from tflite_ops.graph import read_model
from tflite_ops.runtime import groups

OPEN = torch.export.Dim.DYNAMIC


def assert_matches(model, module, sizes=ANY_SIZES, batch=1):
    """One interpreter is resized again and again."""
    interpreter = running.load(model, "litert")
    for size in sizes:
        x = torch.randn(batch, 3, *size)
        assert_outputs(running.run(interpreter, x), outputs_of(module, (x,)), 1e-4)


@functools.cache
def unpooling():
    module = with_unpools()
    return module, tflite_ops.convert(module, (torch.zeros(EXAMPLE),), resizable=True)


def test_enet_and_segnet_match_at_five_sizes():
    module, model = unpooling()
    assert read_model(model).main.inputs[0].shape == EXAMPLE
    assert open_axes(model) == [2, 3]
    assert_matches(model, module)


def test_convolutions_crops_and_unpools_are_fused():
    model = unpooling()[1]
    interpreter = running.load(model, "litert")
    running.run(interpreter, torch.rand(1, 3, 45, 60))
    ours = {number for group in groups(interpreter) for number in group.nodes}
    nodes = read_model(model).main.nodes
    left = {node.op for number, node in enumerate(nodes) if number not in ours}
    assert left <= {"TRANSPOSE", "SHAPE", "PADV2"}
    indices = [node.outputs[1] for node in nodes if node.op == "TfliteOpsMaxPool"]
    assert [tensor.dtype.name for tensor in indices] == ["uint8"] * 4
    assert "MUL" not in op_counts(model), "the norm belongs in the transposed convolution"


def test_a_resizable_file_moves_to_builtins():
    module, model = unpooling()
    assert_matches(tflite_ops.convert(model, target="builtin"), module, ANY_SIZES[1:3])


def test_pads_crops_and_resizes_follow_the_picture():
    module = with_computed_sizes()
    model = tflite_ops.convert(module, (torch.rand(EXAMPLE),), resizable=True)
    assert not any(node.is_custom for node in read_model(model).main.nodes)
    assert_matches(model, module)


def test_a_resize_that_only_some_sizes_need():
    module = Function(resized_if_needed, first=convolution(3), second=convolution())
    assert_matches(tflite_ops.convert(module, (torch.rand(EXAMPLE),), resizable=True), module)


def test_other_unpools():
    layers = {"first": convolution(3), "second": convolution()}
    module = Together(unsized=Function(unsized_unpool, **layers), scatter=Function(scatter_unpool, **layers))
    model = tflite_ops.convert(module, (torch.rand(EXAMPLE),), resizable=True)
    unpools = [node for node in read_model(model).main.nodes if node.op == "TfliteOpsMaxUnpool"]
    assert [node.inputs[1].dtype.name for node in unpools] == ["uint8"] * 2
    assert_matches(model, module, [(45, 60), (36, 38)])


def test_an_unpool_that_slants_the_picture_still_does():
    module = Function(
        lambda _, x: F.max_unpool2d(*F.max_pool2d(x, 2, ceil_mode=True, return_indices=True), 2)
    )
    assert_matches(tflite_ops.convert(module, (torch.rand(EXAMPLE),), resizable=True), module)


@pytest.fixture
def saved(tmp_path):
    def save(module, open_sizes=None):
        example = (torch.rand(2, *EXAMPLE[1:]),)
        program = torch.export.export(module, example, dynamic_shapes=open_sizes and [open_sizes])
        torch.export.save(program, tmp_path / "network.pt2")
        return tmp_path / "network.pt2"

    return save


def test_a_saved_program_keeps_its_open_sizes(saved):
    module = with_computed_sizes().networks["pyramid"]
    wrapped = Together(pyramid=module).eval()
    model = tflite_ops.convert(saved(wrapped, {0: OPEN, 2: OPEN, 3: OPEN}))
    assert open_axes(model) == [0, 2, 3]
    assert_matches(model, wrapped, batch=3)
    assert_matches(model, wrapped, batch=1)


def test_a_program_of_fixed_sizes_is_opened_on_request(saved, caplog):
    module = with_unpools().networks["enet"]
    assert_matches(tflite_ops.convert(saved(module), resizable=True), module, batch=2)
    assert "compared with it at those only" in caplog.text


def test_declared_sizes_that_cannot_stay_open_are_fixed(saved, caplog):
    module = Together(grid=Function(with_coordinates))
    model = tflite_ops.convert(saved(module, {2: OPEN, 3: OPEN}))
    assert open_axes(model) == []
    assert "keeps the example's sizes" in caplog.text
    assert_matches(model, module, [EXAMPLE[2:]], batch=2)


def with_coordinates(_, x):
    return x + torch.arange(x.shape[3])


def by_size(_, x):
    return x * 2 if x.shape[2] > 100 else x


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (Function(with_coordinates), "'head.0'.*example's size built in"),
        (Function(lambda _, x: F.pixel_unshuffle(x, 2)), "'head.0'.*splits an open axis"),
        (Function(lambda _, x: x / x.shape[2]), "disagrees with its source"),
        (Function(by_size), "disagrees with its source"),
        (nn.LayerNorm(EXAMPLE[2:]), "hardly any other size.*'head.0'"),
    ],
    ids=["coordinates", "flattened", "scaled_by_size", "branch_on_size", "weights_of_one_size"],
)
def test_what_holds_at_one_size_is_refused(layer, reason):
    module = Function(lambda self, x: self.head(x.sin()), head=nn.Sequential(layer))
    with pytest.raises(ConversionError, match=reason):
        tflite_ops.convert(module, (torch.rand(EXAMPLE),), resizable=True)
