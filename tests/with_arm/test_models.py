"""Models on an ARM build of a stock runtime, against stock LiteRT on this machine.

ARM_PYTHON is a command that starts an ARM Python with tflite-ops and a runtime; see .ci/arm.sh.
"""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from networks import ENetLayers
from running import load, run

ON_ARM = """
import platform, sys, numpy
tests, model, file, way = sys.argv[1:]
sys.path.append(tests)
from running import load, run
assert platform.machine() in ("aarch64", "armv7l")
numpy.save(file, run(load(open(model, "rb").read(), None, way, num_threads=2), numpy.load(file))[0])
"""


@pytest.fixture
def assert_same_on_arm(tmp_path):
    def assert_same(model, shape, way):
        x = np.random.default_rng(0).random(shape, np.float32)
        path, file = tmp_path / "model.tflite", tmp_path / "x.npy"
        path.write_bytes(model)
        np.save(file, x)
        python = shlex.split(os.environ["ARM_PYTHON"])
        subprocess.run([*python, "-c", ON_ARM, Path(__file__).parents[1], path, file, way], check=True)
        np.testing.assert_allclose(
            np.load(file), run(load(model, "litert", "stock"), x)[0], rtol=0, atol=1e-4
        )

    return assert_same


@pytest.mark.parametrize("way", ["interpreter", "resolver"])
def test_a_down_and_an_up_block_of_enet(assert_same_on_arm, way):
    net = ENetLayers(seed=0)
    x, unpool = net.down(net.input((1, 8, 8, 4)), 16)
    assert_same_on_arm(net.build(net.up(x, 4, unpool)), (1, 8, 8, 4), way)


def test_the_hair_model(assert_same_on_arm, shared):
    model = (shared / "models" / "hair_segmentation.tflite").read_bytes()
    assert_same_on_arm(model, (1, 512, 512, 4), "interpreter")
