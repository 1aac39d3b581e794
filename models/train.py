"""Trains the ink segmenter, and writes ink.tflite and page.jpg beside this script.

Needs the keras extra, and takes about four minutes of one core: python models/train.py
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from pages import draw_page

import tflite_ops
from tflite_ops.keras import MaxPoolingWithArgmax2D, MaxUnpooling2D

FOLDER = Path(__file__).parent
WIDTHS = (8, 16, 24)
# Pages are drawn from the seeds below this number. The sample picture and the tests use others.
PAGES = 400
SAMPLE_SEED = 1000
STEPS, BATCH, CROP = 2000, 16, 48


def convolve(x, channels):
    x = keras.layers.Conv2D(channels, 3, padding="same", use_bias=False)(x)
    return keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.95)(x))


def segnet():
    """A SegNet for pictures of any size, with one skip connection to keep the strokes' edges exact."""
    x = picture = keras.Input((None, None, 3), name="picture")
    levels = []
    for channels in WIDTHS:
        features = convolve(x, channels)
        x, indices = MaxPoolingWithArgmax2D()(features)
        levels.append((indices, features))
    for indices, features in reversed(levels):
        x = MaxUnpooling2D()([convolve(x, features.shape[-1]), indices, features])
    x = convolve(convolve(x + features, WIDTHS[0]), WIDTHS[0])
    return keras.Model(picture, {"ink": keras.layers.Conv2D(1, 1, activation="sigmoid")(x)})


def batches():
    random = np.random.default_rng(0)
    pages = np.stack([np.dstack(draw_page(seed)) for seed in range(PAGES)])
    while True:
        corners = random.integers((PAGES, pages.shape[1] - CROP, pages.shape[2] - CROP), size=(BATCH, 3))
        crops = np.float32([pages[page, y : y + CROP, x : x + CROP] for page, y, x in corners])
        yield crops[..., :3] / 255, {"ink": crops[..., 3:]}


def train():
    keras.utils.set_random_seed(0)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model = segnet()
    rate = keras.optimizers.schedules.CosineDecay(0.01, STEPS)
    model.compile(keras.optimizers.Adam(rate), {"ink": "binary_crossentropy"})
    model.fit(batches(), steps_per_epoch=STEPS // 10, epochs=10, shuffle=False, verbose=2)
    return model


def save(model):
    sample, _ = draw_page(SAMPLE_SEED, (640, 480))
    sample.save(FOLDER / "page.jpg", quality=85)
    example = np.float32(sample)[None] / 255
    (FOLDER / "ink.tflite").write_bytes(tflite_ops.convert(model, (example,)))


if __name__ == "__main__":
    save(train())
