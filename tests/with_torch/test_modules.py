import copy

import numpy as np
import pytest
import torch
from converted import assert_outputs, code_blocks, op_counts, run, tensor_names
from torch import nn
from torch.nn import functional as F
from torch_cases import Function, case, outputs_of, round_trip

import tflite_ops
from tflite_ops.convert.base.layers import resize
from tflite_ops.errors import ArgumentError, ArgumentTypeError, ConversionError


def test_inputs_and_outputs_keep_their_order_and_names():
    class Several(nn.Module):
        def forward(self, z, unread, a):
            values, indices = F.max_pool2d(z, 2, return_indices=True)
            return {"y": F.max_unpool2d(values, indices, 2), "none": None, "x": a, "w": [z + a, values]}

    inputs = tuple(torch.randn(1, 2, 4, 6) for _ in range(3))
    model = tflite_ops.convert(Several(), inputs)
    expected = Several()(*inputs)
    assert_outputs(run(model, *inputs), [y.numpy() for y in (expected["y"], expected["x"], *expected["w"])])
    runner = tflite_ops.Interpreter(model_content=model).get_signature_runner()
    named = runner(**{name: x.numpy() for name, x in zip(["z", "unread", "a"], inputs, strict=True)})
    assert named.keys() == {"y", "x", "w_0", "w_1"}
    np.testing.assert_array_equal(named["y"], expected["y"])


def test_a_tensor_can_be_returned_twice():
    module, x = Function(lambda self, x: (self.pair(x),) * 2, pair=round_trip(2, 2)), torch.randn(1, 2, 4, 6)
    assert_outputs(run(tflite_ops.convert(module, (x,)), x), outputs_of(module, (x,)))


@pytest.mark.parametrize("name", ["returned_indices_1d", "returned_indices_2d", "returned_indices_3d"])
def test_channels_last_moves_every_end(name):
    module, examples, (x,) = case(name)
    model = tflite_ops.convert(module, examples, channels_last=True)
    assert_outputs(run(model, x.movedim(1, -1)), [np.moveaxis(y, 1, -1) for y in outputs_of(module, (x,))])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 4e-3), (torch.float64, 1e-5)])
def test_the_float_type_is_kept(dtype, tolerance):
    module = nn.Sequential(round_trip(2, 2), nn.Conv2d(2, 3, 1)).to(dtype)
    x = torch.rand(1, 2, 4, 6, dtype=dtype)
    assert_outputs(run(tflite_ops.convert(module, (x,)), x), outputs_of(module, (x,)), tolerance)


def test_channels_last_leaves_a_mask_as_it_is():
    module = Function(lambda _, x, mask: (x.argmax(1), x[:, 0] * mask, x * mask[:, None]))
    x, mask = torch.randn(1, 3, 4, 6), torch.randn(1, 4, 6)
    model = tflite_ops.convert(module, (x, mask), channels_last=True)
    labels, matte, scores = outputs_of(module, (x, mask))
    assert_outputs(run(model, x.movedim(1, -1), mask), [labels, matte, np.moveaxis(scores, 1, -1)])


def test_layers_keep_their_names():
    encoder = nn.Sequential(
        nn.Conv2d(2, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 1), nn.PReLU()
    )
    head = nn.Sequential(round_trip(2, 2), nn.Conv2d(4, 3, 1), nn.Upsample(scale_factor=2, mode="bilinear"))
    module = Function(lambda self, x: self.head(self.encoder(x)), encoder=encoder, head=head)
    model = tflite_ops.convert(module, (torch.rand(1, 2, 8, 12),))
    assert tensor_names(model, "CONV_2D") == ["encoder.0", "encoder.3", "head.1"]
    assert tensor_names(model, "PRELU") == ["encoder.4"]
    assert tensor_names(model, "MaxUnpooling2D") == ["head.0.unpool"]
    assert tensor_names(model, "RESIZE_BILINEAR") == ["head.2"]


def test_the_check_sees_past_a_saturated_head(monkeypatch):
    """The first class wins everywhere, whatever the resize does."""
    module = Function(
        lambda _, x: (F.interpolate(x, (7, 9)) + torch.tensor([300.0, 0])[:, None, None]).argmax(1)
    )
    monkeypatch.setitem(resize._ROUNDINGS, "floor", np.ceil)
    monkeypatch.setattr(resize, "_BUILTINS", ())
    with pytest.raises(ConversionError, match="argmax"):
        tflite_ops.convert(module, (torch.zeros(1, 2, 5, 6),))


def test_a_layer_of_ours_on_constants_is_computed_once():
    def forward(self, x):
        return x + F.interpolate(self.table.weight, x.shape[2:], mode="bicubic")

    module, x = Function(forward, table=nn.Conv2d(2, 1, 3)), torch.randn(1, 2, 5, 7)
    model = tflite_ops.convert(module, (x,))
    assert_outputs(run(model, x), outputs_of(module, (x,)))
    assert op_counts(model).keys() <= {"ADD", "TRANSPOSE"}


def test_float64_examples_suit_a_float32_module():
    module, x = nn.Conv2d(2, 3, 1), np.random.default_rng(0).random((1, 2, 4, 6))
    same = torch.from_numpy(x).float()
    assert_outputs(run(tflite_ops.convert(module, (x,)), same), outputs_of(module, (same,)))


@pytest.mark.filterwarnings("ignore:The tensor attribute")
def test_a_module_in_training_is_converted_in_eval_mode_and_left_alone():
    def forward(self, x):
        self.values, self.indices = F.max_pool2d(self.layers(x.relu_()), 2, return_indices=True)
        return F.max_unpool2d(self.values, self.indices, 2)

    module = Function(forward, layers=nn.Sequential(nn.Conv2d(2, 3, 1), nn.BatchNorm2d(3), nn.Dropout()))
    module(torch.randn(2, 2, 4, 6))
    x = torch.randn(1, 2, 4, 6)
    given, state, attributes = x.clone(), copy.deepcopy(module.state_dict()), dict(vars(module))
    model = tflite_ops.convert(module, (given,))
    assert torch.equal(given, x)
    assert all(layer.training for layer in module.modules())
    assert all(weight.requires_grad for weight in module.parameters())
    assert all(vars(module)[name] is value for name, value in attributes.items())
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert_outputs(run(model, x), outputs_of(module.eval(), (given,)))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        return x + self.calls.add_(1)


@pytest.mark.parametrize(
    "layer",
    [
        Function(lambda _, x: x if x.sum() > 0 else -x),
        Function(lambda _, x: torch.linalg.inv(x)),
        Function(lambda _, x: F.dropout(x, training=True)),
        nn.AdaptiveMaxPool2d(3, return_indices=True),
        nn.FractionalMaxPool2d(2, 3),
        nn.Conv2d(7, 2, 1),
        Counter(),
    ],
    ids=["branch", "no_kernel", "dropout", "adaptive", "fractional", "wrong_input", "state"],
)
def test_an_error_names_the_layer(layer):
    module = Function(lambda self, x: self.head(self.body(x)), body=nn.ReLU(), head=nn.Sequential(layer))
    with pytest.raises(ConversionError, match=r"'head\.0"):
        tflite_ops.convert(module, (torch.rand(1, 2, 5, 5),))


def test_a_module_needs_example_inputs():
    with pytest.raises(ArgumentError, match="pass example_inputs"):
        tflite_ops.convert(nn.ReLU())


def test_a_tensor_is_no_source():
    with pytest.raises(ArgumentTypeError, match="Tensor cannot be converted"):
        tflite_ops.convert(torch.zeros(1))


def test_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(code_blocks("pytorch.md")), names := {})
    assert_outputs([names["scores"]], outputs_of(names["network"].eval(), (names["image"],)))
    assert {path.name for path in tmp_path.iterdir()} == {"segnet.tflite", "segnet.pt2"}
