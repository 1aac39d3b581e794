import numpy as np
from converted import code_blocks

import tflite_ops


def test_each_example_puts_the_largest_value_back():
    blocks = code_blocks("dialects.md")
    assert blocks
    for block in blocks:
        x = np.zeros((2, 9, 9, 9), np.float32)
        x[1, 4, 4, 4] = 1
        exec(block, names := {"x": x, **vars(tflite_ops)})
        assert np.argwhere(names["y"]).tolist() == [[1, 4, 4, 4]], block
