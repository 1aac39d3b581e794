"""The model in models/ finds the ink on pages that it has not seen."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tflite_ops.cli import main

MODELS = Path(__file__).parents[1] / "models"
draw_page = runpy.run_path(str(MODELS / "pages.py"))["draw_page"]


@pytest.fixture
def iou(runtime, tmp_path):
    def iou(picture, ink):
        out = tmp_path / "mask.png"
        assert (
            main(["run", str(MODELS / "ink.tflite"), str(picture), "-o", str(out), "--runtime", runtime]) == 0
        )
        mask = np.asarray(Image.open(out)) > 0
        return (mask & ink).sum() / (mask | ink).sum()

    return iou


def test_the_model_is_small():
    assert (MODELS / "ink.tflite").stat().st_size < 300_000


def test_unseen_pages(iou, tmp_path):
    scores = []
    for seed in range(5000, 5010):
        picture, ink = draw_page(seed, (301, 203))
        picture.save(tmp_path / "page.bmp")
        scores.append(iou(tmp_path / "page.bmp", ink))
    assert np.mean(scores) >= 0.9


def test_the_sample_picture_has_ink_and_paper(runtime, tmp_path):
    arguments = ["run", MODELS / "ink.tflite", MODELS / "page.jpg", "-o", tmp_path, "--runtime", runtime]
    assert main(list(map(str, arguments))) == 0
    mask = np.asarray(Image.open(tmp_path / "page_mask.png")) > 0
    brightness = np.asarray(Image.open(MODELS / "page.jpg").convert("L"))
    assert 0.05 < mask.mean() < 0.4
    assert brightness[mask].mean() < 0.6 * brightness[~mask].mean()
