"""Runs the command line inside a test."""

import numpy as np
from heads import BRIGHT, model
from PIL import Image

from tflite_ops.cli import main


def prepare(runtime, capfd):
    """Writes in.png and a model, bright.tflite, that finds bright pixels. Returns what runs a command."""
    Image.fromarray(BRIGHT).convert("RGB").save("in.png")
    save_model(lambda b, x: b.conv2d(x, np.full((1, 1, 1, 3), 1 / 3), [-0.5]), name="bright.tflite")

    def cli(*arguments, status=0, messages=None):
        """Returns the messages, of which a failure has one by default, or else the standard output."""
        assert main([*map(str, arguments), "--runtime", runtime]) == status
        out, err = capfd.readouterr()
        assert len(err.splitlines()) == (status != 0 if messages is None else messages), err
        return err or out

    return cli


def save_model(make, shape=(1, None, None, 3), name="m.tflite", **options):
    with open(name, "wb") as file:
        file.write(model(make, shape, **options))
    return name


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture)
