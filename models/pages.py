"""Draws photographs of written pages, each with the mask of its ink."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

OVERSAMPLING = 2
LETTERS = list("abcdefghijklmnopqrstuvwxyz" * 3 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,?" + " " * 22)


def draw_page(seed, size=(256, 256)):
    """An RGB picture of this (width, height), and a boolean array that is true where there is ink."""
    random = np.random.default_rng(seed)
    tilt = random.normal(0, 8)
    ink = _photographed_layer(size, tilt, lambda pen, side: _write(random, pen, side))
    rules = _photographed_layer(size, tilt, lambda pen, side: _rule(random, pen, side))

    page = random.uniform(0.85, 1) - random.uniform(0, (0.04, 0.07, 0.2))
    page = page * (1 - rules * random.uniform(0.05, (0.3, 0.2, 0.12)))
    stains = np.clip((_clouds(random, size, 6) - random.uniform(0.7, 1)) * 12, 0, 1)
    page = page * (1 - stains * np.array([0.12, 0.22, 0.38]) * random.uniform(0.3, 1))
    pen = random.uniform(0.02, 0.3) + random.choice([0, 0, 0.35]) * np.eye(3)[random.choice([0, 2, 2])]
    page = page * (1 - ink * (1 - pen))

    edge = (_clouds(random, size, 3) - random.uniform(0.3, 0.9)) * random.uniform(4, 30)
    shadow = 1 - random.uniform(0, 0.6) * np.clip(edge, 0, 1)
    light = random.uniform(0.6, 1.2) * (1 - random.uniform(0, 0.5) * _clouds(random, size, 2))
    return _through_camera(random, page * shadow * light), ink[..., 0] > 0.5


def _photographed_layer(size, tilt, draw):
    """How much of each pixel `draw` covers, on a sheet that is turned by `tilt` degrees."""
    side = int(np.hypot(*size)) * OVERSAMPLING
    sheet = Image.new("L", (side, side))
    draw(ImageDraw.Draw(sheet), side)
    sheet = sheet.rotate(tilt, Image.Resampling.BILINEAR).reduce(OVERSAMPLING)
    left, top = (sheet.width - size[0]) // 2, (sheet.height - size[1]) // 2
    return np.asarray(sheet.crop((left, top, left + size[0], top + size[1])))[..., None] / 255


def _write(random, pen, side):
    top = 0
    while top < side:
        height = int(np.exp(random.uniform(np.log(14), np.log(64)))) * OVERSAMPLING
        left = random.uniform(0, side / 3)
        kind = random.choice(["print", "script", "blank"], p=[0.45, 0.4, 0.15])
        if kind == "print":
            text = "".join(random.choice(LETTERS, 2 * side // height))
            font = ImageFont.load_default(height)
            pen.text((left, top), text, 255, font, stroke_width=int(random.integers(3)))
        elif kind == "script":
            _scribble(random, pen, left, side, top + height / 2, height)
        top += height * random.uniform(1.05, 1.5)


def _scribble(random, pen, left, right, baseline, height):
    """Words of loops, as a hand makes them."""
    width = int(random.uniform(1.6, 2.5 + height / 30) * OVERSAMPLING)
    while left < right:
        loops = int(random.integers(2, 8))
        turn = np.linspace(0, loops, 24 * loops)
        reach = np.interp(turn, np.linspace(0, loops, 2 * loops), random.uniform(0.05, 0.55, 2 * loops))
        x = left + height * (0.4 * turn + 0.17 * np.sin(2 * np.pi * turn))
        y = baseline + height * reach * np.cos(2 * np.pi * turn)
        pen.line(list(zip(x.tolist(), y.tolist(), strict=True)), 255, width, joint="curve")
        left = x[-1] + height * 0.6


def _rule(random, pen, side):
    kind = random.choice(["plain", "lined", "squared"])
    for place in range(0, side, int(random.integers(20, 50)) * OVERSAMPLING):
        if kind != "plain":
            pen.line((0, place, side, place), 255, 3)
        if kind == "squared":
            pen.line((place, 0, place, side), 255, 3)


def _clouds(random, size, cells):
    coarse = Image.fromarray(random.random((cells, cells), np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))[..., None]


def _through_camera(random, scene):
    picture = Image.fromarray(np.clip(scene * 255, 0, 255).astype(np.uint8))
    levels = np.asarray(picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.9))), np.float32)
    levels += random.normal(0, random.uniform(0, 4), levels.shape)
    file = io.BytesIO()
    Image.fromarray(np.clip(levels, 0, 255).astype(np.uint8)).save(
        file, "JPEG", quality=int(random.integers(75, 96))
    )
    return Image.open(file).convert("RGB")
