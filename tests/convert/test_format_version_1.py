"""A file that release 0.1.0 wrote. It must keep running, so never write it again."""

from pathlib import Path

import pytest
from convert.helpers import OWN, assert_same, custom_ops, image, run

from tflite_ops import convert

# Two pairs on one 1x3x3x1 input:
#   2x2, ceil_mode, uint8 window indices, unpooled to a fixed 3x3;
#   3x3, stride 2, explicit padding 1, int64 plane indices, summed with "relu6" to the input's size.
FILE = Path(__file__).parents[1] / "data/format_version_1.tflite"


@pytest.mark.parametrize("target", [None, "plugin", "builtin"])
def test_it_still_runs_and_converts(runtime, target):
    assert custom_ops(FILE.read_bytes()) == OWN
    model = convert(FILE, target=target) if target else FILE.read_bytes()
    tiled, summed, indices = run(model, image([[1, 0, -1], [0, 1.25, -2], [-4, -3, 7]]), runtime=runtime)
    assert_same([tiled], [image([[0, 0, -1], [0, 1.25, 0], [0, -3, 7]])])
    assert_same([summed], [image([[0, 0, 0], [0, 3.75, 0], [0, 0, 6]])])
    assert indices.ravel().tolist() == [4, 4, 4, 8]
