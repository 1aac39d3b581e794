import functools

import pytest
from converted import assert_labels_agree, assert_lean, op_counts, run
from torch import nn
from torch_cases import outputs_of
from torch_networks import NETWORKS, seeded

import tflite_ops


@functools.cache
def converted(name):
    network, x = seeded(*NETWORKS[name])
    # The example differs from the input that the labels are compared on.
    return network, x, tflite_ops.convert(network, (1 - x,)), outputs_of(network, (x,))[0]


@pytest.mark.parametrize("name", NETWORKS)
def test_labels_agree(name):
    _, x, model, expected = converted(name)
    assert_labels_agree(*run(model, x), expected)


@pytest.mark.parametrize("name", ["enet", "enet_3x3", "segnet_basic", "segnet_3d"])
def test_the_file_is_lean(name):
    network, _, model, _ = converted(name)
    assert_lean(model)
    assert op_counts(model)["PRELU"] == sum(isinstance(layer, nn.PReLU) for layer in network.modules())
    if name != "segnet_3d":
        assert len(model) < 1.1 * sum(weight.nbytes for weight in network.parameters())


def test_a_1d_network_is_transposed_only_at_its_ends():
    assert op_counts(converted("segnet_1d")[2])["TRANSPOSE"] == 2


@pytest.mark.parametrize("target", ["mediapipe", "builtin"])
def test_enet_in_the_other_targets(target):
    _, x, model, expected = converted("enet")
    moved = tflite_ops.convert(model, (1 - x,), target=target)
    assert not any(op.startswith("TfliteOps") for op in op_counts(moved))
    assert_labels_agree(*run(moved, x), expected)
