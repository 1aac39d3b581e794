"""Files as torch.onnx.export writes them, with ScatterND for each unpool."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from converted import assert_each_layer, assert_labels_agree, assert_lean, assert_outputs, op_counts, run

import tflite_ops

FOLDER = Path(__file__).resolve().parents[2] / "build" / "onnx"
CASES = sorted(path.stem for path in FOLDER.glob("case_*.onnx"))


def source_run(name, batch=1):
    """The file, inputs other than those that convert draws, and onnxruntime's outputs for them."""
    path = FOLDER / f"{name}.onnx"
    assert path.exists(), "run export_from_torch.py first"
    session, random = onnxruntime.InferenceSession(path), np.random.default_rng(1)
    feed = {
        end.name: random.random([n if isinstance(n, int) else batch for n in end.shape], np.float32)
        for end in session.get_inputs()
    }
    return path, tuple(feed.values()), session.run(None, feed)


@pytest.mark.parametrize("name", ["enet", "enet_3x3", "segnet_basic", "segnet_3d"])
def test_network_agrees_and_is_lean(name):
    path, inputs, [expected] = source_run(name)
    model = tflite_ops.convert(path)
    assert_labels_agree(*run(model, *inputs), expected)
    assert_lean(model)
    graph = onnx.load(path).graph
    assert op_counts(model)["PRELU"] == sum(node.op_type == "PRelu" for node in graph.node)
    if name != "segnet_3d":
        weights = [onnx.numpy_helper.to_array(weight) for weight in graph.initializer]
        assert len(model) < 1.1 * sum(weight.nbytes for weight in weights if weight.any())


@pytest.mark.parametrize("name", ["segnet_1d", "open_batch", "unoptimized"])
def test_no_index_arithmetic_is_left(name):
    path, inputs, expected = source_run(name, batch=3)
    model = tflite_ops.convert(path, inputs)
    assert_outputs(run(model, *inputs), expected, 1e-4)
    counts = op_counts(model)
    assert counts["TRANSPOSE"] == 2
    assert not counts.keys() & {"SCATTER_ND", "SUB", "SHAPE", "RANGE", "CAST"}


@pytest.mark.parametrize("name", CASES)
def test_case_agrees_on_other_inputs(name):
    path, inputs, expected = source_run(name)
    model = tflite_ops.convert(path)
    assert_outputs(run(model, *inputs), expected)
    assert "SCATTER_ND" not in op_counts(model)


def test_a_sweep_of_pytorchs_layers():
    path, inputs, expected = source_run("sweep")
    assert_each_layer(range(len(expected)), run(tflite_ops.convert(path), *inputs), expected)


@pytest.mark.parametrize("name", ["unpools_fixed", "unpools_open", "computed_open"])
def test_one_file_matches_pytorch_at_five_sizes(name):
    model = tflite_ops.convert(FOLDER / f"{name}.onnx", resizable=name.endswith("fixed"))
    results = list(FOLDER.glob(f"{name}_*.npz"))
    assert len(results) == 5
    for path in results:
        x, *expected = np.load(path).values()
        assert_outputs(run(model, x), expected, 1e-4)


def test_a_plain_pair_gets_the_standard_names():
    model = tflite_ops.convert(source_run("case_2d")[0], channels_last=True)
    assert op_counts(model) == {"MaxPoolingWithArgmax2D": 1, "MUL": 1, "MaxUnpooling2D": 1}
