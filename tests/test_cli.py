"""The inspect and bench commands."""

import json

import networks
import pytest
from commands import save_model
from heads import scores, unary

from tflite_ops import ModelBuilder
from tflite_ops.graph import Tensor, read_model
from tflite_ops.timing import time_interleaved


def test_inspect_shows_the_metadata(cli):
    save_model(scores, notes={"mean": 0.5, "std": (0.2, 0.3, 0.4), "labels": ["sky", "a\x1b[2J", "road"]})
    assert json.loads(cli("inspect", "m.tflite", "--json"))["metadata"] == {
        "mean": [0.5, 0.5, 0.5],
        "std": [0.2, 0.3, 0.4],
        "bgr": False,
        "labels": ["sky", "a\x1b[2J", "road"],
    }
    assert "Metadata\n  mean=0.5,0.5,0.5\n  std=0.2,0.3,0.4\n  labels=sky,a\\x1b[2J,road\n" in cli(
        "inspect", "m.tflite"
    )


def test_inspect_decodes_options_and_places_every_node(cli, tmp_path):
    (tmp_path / "enet.tflite").write_bytes(model := networks.enet((36, 32), width=8))
    report = json.loads(cli("inspect", "enet.tflite", "--json"))
    assert report["inputs"] == [{"name": "image", "type": "float32", "shape": [1, 36, 32, 3]}]
    pool = report["custom_ops"][0]
    assert pool["op"] == "MaxPoolingWithArgmax2D"
    assert pool["options"] == {"kernel": [2, 2], "stride": [2, 2], "padding": "same", "activation": "none"}
    ours = [number for group in report["placement"]["groups"] for number in group["nodes"]]
    assert {node["node"] for node in report["custom_ops"]} <= set(ours)
    assert sorted(ours + report["placement"]["runtime"]["nodes"]) == list(
        range(len(read_model(model).main.nodes))
    )
    text = cli("inspect", "enet.tflite", "--no-fuse")
    assert "kernel=2,2 stride=2,2 padding=same" in text
    assert "Nodes run by tflite-ops: 4\n" in text


def test_inspect_says_why_a_node_stayed(cli):
    save_model(lambda b, x: unary(b, "SIN", b.max_unpool(*b.max_pool_with_argmax(x))))
    [(reason, nodes)] = json.loads(cli("inspect", "m.tflite", "--json"))["placement"]["why_left"].items()
    assert nodes == [2]
    assert f"Why they stayed with the runtime\n  2: {reason}\n" in cli("inspect", "m.tflite")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_inspect_prints_names_as_text(cli, flags):
    name = "a\x1b[2J\x9b\r\u202eb"
    builder = ModelBuilder()
    x = builder.input((1, 2, 2, 1), name=name)
    [y] = builder.custom(name, [x], [Tensor(x.shape)])
    with open("m.tflite", "wb") as file:
        file.write(builder.build(*builder.custom("MaxUnpooling2D", [y, y], [Tensor(x.shape)], b"short")))
    text = cli("inspect", "m.tflite", *flags)
    assert text.replace("\n", "").isprintable()
    assert "[2J" in text
    assert "5 bytes; at least 24" in text


def test_bench_compares_with_the_stock_runtime(cli):
    report = json.loads(cli("bench", "bright.tflite", "--seconds", 0, "--size", "8x6", "--json"))
    assert report["inputs"] == [[1, 8, 6, 3]]
    assert all(0 < report[name]["best_ms"] <= report[name]["median_ms"] for name in ("tflite-ops", "stock"))
    assert "speed-up" in cli("bench", "bright.tflite", "--seconds", 0)


def test_bench_times_groups_of_a_model_that_only_we_run(cli):
    model = save_model(lambda b, x: b.max_unpool(*b.max_pool_with_argmax(x)))
    report = json.loads(cli("bench", model, "--seconds", 0, "--json"))
    assert "TfliteOpsMaxPool" in report["stock"]["error"]
    assert [number for group in report["groups"] for number in group["nodes"]] == [0, 1]
    assert all(group["mean_ms"] > 0 for group in report["groups"])
    assert "cannot run this model" in cli("bench", model, "--seconds", 0)


def test_contenders_take_turns():
    order = []
    timings = time_interleaved({name: lambda name=name: order.append(name) for name in "ab"}, 0, rounds=2)
    assert [name for n, name in enumerate(order) if n == 0 or name != order[n - 1]] == list("abab")
    assert timings["a"].calls == order.count("a") - 2
