"""OpenCV 4's own layers, through its Caffe importer. Its unpool takes a batch of one and no output size."""

import cv2
import numpy as np
import pytest
from converted import run
from peer_cases import assert_same, cases, distinct

from tflite_ops import ModelBuilder, max_pool_with_argmax, max_unpool

OPENCV = {"layout": "channels_first", "index": "plane"}
X = distinct(np.empty((2, 6, 7, 8), np.float32))


def run_layer(kind, parameters, inputs, outputs=1):
    names = [f"x{n}" for n in range(len(inputs))]
    ends = [f'bottom: "{name}"' for name in names] + [f'top: "y{n}"' for n in range(outputs)]
    text = "".join(f'input: "{name}" ' for name in names)
    text += f'layer {{ name: "layer" type: "{kind}" {" ".join(ends)} {parameters} }}'
    net = cv2.dnn.readNetFromCaffe(np.frombuffer(text.encode(), np.uint8))
    for name, x in zip(names, inputs, strict=True):
        net.setInput(x, name)
    return net.forwardAndRetrieve(["layer"])[0]


def window_fields(case, *names):
    sizes = zip(names, case.window, strict=True)
    return " ".join(f"{name}_h: {height} {name}_w: {width}" for name, (height, width) in sizes)


def their_pool(case):
    fields = window_fields(case, "kernel", "stride", "pad")
    return run_layer(
        "Pooling", f"pooling_param {{ pool: MAX {fields} ceil_mode: {case.ceil_mode} }}", [case.x], 2
    )


def test_pool():
    # On an axis with no padding, OpenCV keeps a last window that starts beyond the input.
    for case in (case for case in cases(2) if not case.drops_a_window):
        ours = max_pool_with_argmax(case.x, *case.window, ceil_mode=case.ceil_mode, **OPENCV)
        for got, expected in zip(ours, their_pool(case), strict=True):
            assert_same(got, expected, case)


def test_unpool_with_float_indices():
    random = np.random.default_rng(0)
    for case in cases(2, batch=1):
        size = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(case.size, *case.window, strict=True)]
        values, indices = distinct(case.x), random.integers(np.prod(size), size=case.x.shape).astype("f")
        fields = window_fields(case, "pool_k", "pool_stride", "pool_pad")
        [theirs] = run_layer("MaxUnpool", f"unpool_param {{ {fields} }}", [values, indices])
        assert_same(max_unpool(values, indices, *case.window, **OPENCV), theirs, case)


@pytest.mark.parametrize(
    ("parameters", "axis", "arguments"),
    [
        ("slice_point: 1 slice_point: 4", 1, {"points": [1, 4]}),
        ("axis: 3 slice_point: 7", 3, {"points": [7]}),
        ("slice_point: 2 slice_point: 4", 1, {"parts": 3}),
    ],
)
def test_slice(parameters, axis, arguments):
    builder = ModelBuilder()
    ours = run(builder.build(*builder.split(builder.input(X.shape), axis, **arguments)), X)
    theirs = run_layer("Slice", f"slice_param {{ {parameters} }}", [X], len(ours))
    for got, expected in zip(ours, theirs, strict=True):
        assert_same(got, expected, parameters)


@pytest.mark.parametrize(("axis", "offsets"), [(2, [0]), (2, [1]), (2, [3, 1]), (1, [2, 0, 3]), (-1, [2])])
def test_crop(axis, offsets):
    like, builder = np.zeros((1, 3, 4, 5), np.float32), ModelBuilder()
    cropped = builder.crop(builder.input(X.shape), builder.input(like.shape), axis=axis, offset=offsets)
    fields = " ".join(f"offset: {offset}" for offset in offsets)
    [theirs] = run_layer("Crop", f"crop_param {{ axis: {axis} {fields} }}", [X, like])
    assert_same(*run(builder.build(cropped), X, like), theirs, (axis, offsets))
