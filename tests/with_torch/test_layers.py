import pytest
import torch
from converted import assert_outputs, int8_layer_errors, op_counts, run
from torch import nn
from torch.nn import functional as F
from torch_cases import CASES, Function, case, outputs_of, round_trip

import tflite_ops


@pytest.mark.parametrize("name", CASES)
def test_case_agrees_on_other_inputs(name):
    module, examples, inputs = case(name)
    model = tflite_ops.convert(module, examples)
    expected = outputs_of(module, inputs)
    assert_outputs(run(model, *inputs), expected)
    assert_outputs(run(tflite_ops.convert(model, examples, target="builtin"), *inputs), expected)


def test_padding_of_one_is_not_same():
    x = torch.arange(16.0).reshape(1, 1, 4, 4)
    values, indices = run(tflite_ops.convert(nn.MaxPool2d(3, 2, 1, return_indices=True), (x,)), x)
    assert values.ravel().tolist() == indices.ravel().tolist() == [5, 7, 13, 15]


def test_the_last_repeated_index_wins():
    module = Function(lambda _, values, indices: F.max_unpool1d(values, indices, 3, 2))
    inputs = torch.tensor([[[10.0, 20.0]]]), torch.tensor([[[2, 2]]])
    [y] = run(tflite_ops.convert(module, inputs), *inputs)
    assert y.tolist() == [[[0, 0, 20, 0, 0]]]


@pytest.mark.parametrize("target", ["plugin", "mediapipe", "builtin"])
def test_the_first_maximum_wins_a_tie(target):
    x = torch.tensor([[[[0.0, 5.0], [5.0, 0.0]]]])
    [y] = run(tflite_ops.convert(round_trip(2, 2), (x,), target=target), x)
    assert y.tolist() == [[[[0, 10], [0, 0]]]]


def test_a_plain_pair_gets_the_standard_names():
    module, examples, _ = case("2d")
    model = tflite_ops.convert(module, examples, channels_last=True)
    assert op_counts(model) == {"MaxPoolingWithArgmax2D": 1, "MUL": 1, "MaxUnpooling2D": 1}


def test_adaptive_pool_with_equal_windows():
    module, x = nn.AdaptiveMaxPool2d((2, 3), return_indices=True), torch.randn(1, 2, 6, 6)
    assert_outputs(run(tflite_ops.convert(module, (x,)), x), outputs_of(module, (x,)))


def test_a_write_in_place_after_the_pool_does_not_reach_it():
    def forward(_, x):
        x = x + 1
        with torch.no_grad():
            values, indices = F.max_pool2d(x, 2, return_indices=True)
        return F.max_unpool2d(values, indices, 2) + x.neg_()

    module, x = Function(forward), torch.randn(1, 2, 4, 6)
    assert_outputs(run(tflite_ops.convert(module, (x,)), x), outputs_of(module, (x,)))


def test_int8_values_stay_int8_through_the_pair():
    stem = nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(8, 8, 1)
    module = nn.Sequential(*stem, round_trip(2, 2), nn.Conv2d(8, 4, 1)).eval()
    samples = [(torch.rand(1, 3, 18, 24),) for _ in range(4)]
    # Random weights leave near-ties between classes.
    model = tflite_ops.convert(module, samples[0], quantize="int8", calibration=samples, min_agreement=0)
    counts = op_counts(model)
    assert counts["QUANTIZE"] == counts["DEQUANTIZE"] == counts["TfliteOpsMaxUnpool"] == 1
    errors = int8_layer_errors(model, tflite_ops.convert(module, samples[0]), samples[1][0].numpy())
    assert len(errors) >= 4
    assert max(errors.values()) <= 2
