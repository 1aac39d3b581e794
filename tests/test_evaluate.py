"""The evaluate command, on counts that are worked out by hand."""

import json
import os

import numpy as np
import pytest
from commands import save_model
from heads import BRIGHT, FRAME, scores
from PIL import Image

# The model finds the 20x16 block, of 40x64 pixels. The truth is that block moved 4 to the right.
MOVED = np.roll(BRIGHT, 4, 1)


def save_pair(name, truth, frame=FRAME, suffix=".png"):
    for folder in ("pictures", "labels"):
        os.makedirs(folder, exist_ok=True)
    Image.fromarray(frame).save(f"pictures/{name}.bmp")
    (truth if isinstance(truth, Image.Image) else Image.fromarray(np.uint8(truth))).save(
        f"labels/{name}{suffix}"
    )


def evaluate(cli, model, *flags):
    return json.loads(cli("evaluate", model, "pictures", "labels", "--json", *flags))


def ious(scored):
    return {entry["label"]: entry["iou"] for entry in scored["classes"]}


@pytest.mark.parametrize("form", ["numbers", "black and white", "one bit", "grey as colour", "palette"])
def test_counts_are_summed_over_the_pictures(cli, form):
    def saved(mask):
        numbers = Image.fromarray(np.uint8(mask))
        if form == "palette":
            numbers.putpalette([9, 9, 9, 200, 0, 0])
        one_bit = Image.fromarray(mask)
        others = {
            "black and white": one_bit.convert("L"),
            "one bit": one_bit,
            "grey as colour": one_bit.convert("RGB"),
        }
        return others.get(form, numbers)

    save_pair("a", saved(MOVED))
    save_pair("b", saved(BRIGHT), suffix="_mask.png")
    report = evaluate(cli, "bright.tflite")
    [scored] = report["models"]
    assert (report["pictures"], scored["pixels"]) == (2, 5120)
    assert scored["pixel_accuracy"] == 4960 / 5120
    assert ious(scored) == {0: 4400 / 4560, 1: 560 / 720}
    assert scored["mean_iou"] == pytest.approx((4400 / 4560 + 560 / 720) / 2)


def test_an_ignored_label_and_a_class_that_never_occurs(cli):
    truth = 2 * MOVED
    truth[:, :4] = 255
    save_pair("a", truth)
    save_model(scores)
    assert "give --ignore 255" in cli("evaluate", "m.tflite", "pictures", "labels", status=1)
    [scored] = evaluate(cli, "m.tflite", "--ignore", 255)["models"]
    assert scored["pixels"] == 2400
    assert ious(scored) == {0: 2080 / 2160, 2: 240 / 320}


def test_an_ignored_class_that_the_model_gives_is_a_miss(cli):
    save_pair("a", 2 * MOVED)
    [scored] = evaluate(cli, save_model(scores), "--ignore", 2)["models"]
    assert ious(scored) == {0: 2160 / 2240}


def test_white_beside_a_1_is_no_second_name_for_it(cli):
    save_pair("a", 255 * MOVED)
    save_pair("b", MOVED)
    assert "a.png holds the label 255" in cli("evaluate", "bright.tflite", "pictures", "labels", status=1)


def test_two_models_side_by_side(cli):
    save_pair("a", MOVED)
    save_model(lambda b, x: scores(b, x, 2), notes={"mean": 1, "labels": ["paper", "ink\x1b"]})
    assert cli("evaluate", "bright.tflite", "pictures", "labels", "--against", "m.tflite").splitlines() == [
        "1 picture       bright.tflite  m.tflite",
        "Pixel accuracy         93.75%    87.50%",
        "Mean IoU               76.55%    43.75%",
        "    0 paper            93.10%    87.50%",
        "    1 ink\\x1b          60.00%     0.00%",
    ]


def test_the_masks_that_run_writes_are_labels_even_beside_their_pictures(cli):
    cli("run", "bright.tflite", "in.png", "-o", ".")
    report = json.loads(cli("evaluate", "bright.tflite", ".", ".", "--json"))
    assert (report["pictures"], report["models"][0]["mean_iou"]) == (1, 1)


@pytest.mark.parametrize(
    ("truth", "suffix", "message"),
    [
        (MOVED[:20], ".png", "the labels are 20x64, and the picture is 40x64"),
        (MOVED[..., None] * [255, 0, 0], ".png", "it holds colours"),
        (255 * MOVED, ".jpg", "JPEG does not keep labels exact"),
        (MOVED, "_other.png", "has no b.png or b_mask.png"),
    ],
)
def test_labels_that_cannot_be_used_are_named(cli, truth, suffix, message):
    save_pair("a", MOVED)
    save_pair("b", truth, suffix=suffix)
    assert message in cli("evaluate", "bright.tflite", "pictures", "labels", status=1)
