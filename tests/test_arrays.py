"""The array functions' arguments, and cases that people have reported."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from tflite_ops import ArgumentError, ArgumentTypeError, max_pool_with_argmax, max_unpool

X = np.random.default_rng(0).normal(size=(2, 6, 8, 5)).astype(np.float32)
VALUES, INDICES = max_pool_with_argmax(X, 2)
Y = max_unpool(VALUES, INDICES, 2)


def image(values, width):
    return np.array(values).reshape(1, -1, width, 1)


def test_padding_of_one_is_not_same():
    x = image(range(16), 4)
    assert max_pool_with_argmax(x, 3, 2, 1)[0].ravel().tolist() == [5, 7, 13, 15]
    assert max_pool_with_argmax(x, 3, 2, "same")[0].ravel().tolist() == [10, 11, 14, 15]


@pytest.mark.parametrize("index", ["window", "plane", "image", "tensor"])
def test_an_odd_width_does_not_slant(index):
    pair = max_pool_with_argmax(image(range(1, 10), 3), 2, padding="same", index=index)
    y = max_unpool(*pair, 2, padding="same", index=index, output_size=(3, 3))
    assert y.ravel().tolist() == [0, 0, 0, 0, 5, 6, 0, 8, 9]


def test_a_kernel_that_does_not_divide_the_size():
    y = max_unpool(image([5, 6, 7, 8], 2), image([6, 8, 16, 18], 2), 2, index="tensor", output_size=5)[
        0, ..., 0
    ]
    assert y[1::2, 1::2].tolist() == [[5, 6], [7, 8]] and np.count_nonzero(y) == 4


@pytest.mark.parametrize(("overlap", "expected"), [("last", 20), ("sum", 30)])
def test_repeated_indices(overlap, expected):
    y = max_unpool([[[10], [20]]], [[[2], [2]]], 3, 2, index="plane", overlap=overlap)
    assert y.ravel().tolist() == [0, 0, expected, 0, 0]


@pytest.mark.parametrize(
    ("padding", "size"), [("valid", (7, 9)), ("same", (6, 8)), (1, (5, 7)), ([(0, 1), 2], (6, 5))]
)
def test_the_default_output_size(padding, size):
    indices = np.zeros(VALUES.shape, np.int32)
    assert max_unpool(VALUES, indices, 3, 2, padding, index="plane").shape[1:3] == size


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        unaligned,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.repeat(a[:, ::-1], 2, 2)[:, ::-1, ::2],
    ],
)
def test_any_memory_layout(disguise):
    np.testing.assert_array_equal(max_pool_with_argmax(disguise(X), 2), (VALUES, INDICES))
    np.testing.assert_array_equal(max_unpool(disguise(VALUES), disguise(INDICES), 2), Y)


@pytest.mark.parametrize("kernel", [[2, 2], (np.int64(2), 2), np.array([2, 2]), np.int32(2)])
def test_any_spelling_of_sizes(kernel):
    np.testing.assert_array_equal(max_pool_with_argmax(X, kernel, padding=[[0, 0], 0])[1], INDICES)


@pytest.mark.parametrize(
    ("shape", "pooled"),
    [((0, 4, 4, 3), (0, 2, 2, 3)), ((2, 4, 4, 0), (2, 2, 2, 0)), ((2, 0, 4, 3), (2, 0, 2, 3))],
)
@pytest.mark.parametrize("index", ["window", "tensor"])
def test_empty_arrays(shape, pooled, index):
    values, indices = max_pool_with_argmax(np.empty(shape), 2, index=index)
    assert values.shape == indices.shape == pooled
    assert max_unpool(values, indices, 2, index=index).shape == shape
    assert not max_unpool(values, indices, 2, index=index, output_size=4).any()


def test_a_window_too_large_for_the_vector_kernels():
    x = np.random.default_rng(0).permutation(1600 * 9).reshape(1, 40, 40, 9)
    values, indices = max_pool_with_argmax(x, 40)
    np.testing.assert_array_equal(indices.ravel(), x.reshape(-1, 9).argmax(0))
    np.testing.assert_array_equal(max_unpool(values, indices, 40), np.where(x == values, x, 0))


def test_out_may_be_strided_or_hold_the_input():
    strided = np.ones((*Y.shape, 2), np.float32)[..., 0]
    assert max_unpool(VALUES, INDICES, 2, out=strided) is strided
    np.testing.assert_array_equal(strided, Y)
    out = np.empty_like(Y)
    inside = out.reshape(-1)[: VALUES.size].reshape(VALUES.shape)
    inside[...] = VALUES
    np.testing.assert_array_equal(max_unpool(inside, INDICES, 2, out=out), Y)


def test_threads_share_a_plan():
    with ThreadPoolExecutor(4) as threads:
        for y in threads.map(lambda n: max_unpool(*max_pool_with_argmax(X * 2**n, 2), 2) / 2**n, range(64)):
            np.testing.assert_array_equal(y, Y)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: max_pool_with_argmax(X[0, 0], 2), ArgumentError, "rank 2"),
        (lambda: max_pool_with_argmax(X > 0, 2), ArgumentTypeError, '"bool" is not one of'),
        (lambda: max_pool_with_argmax(X, 2.5), ArgumentTypeError, "kernel_size is 2.5"),
        (lambda: max_pool_with_argmax(X, {2: 2}), ArgumentTypeError, "not an integer"),
        (lambda: max_pool_with_argmax(X, (2, 2, 2)), ArgumentError, "each of the 2 spatial axes"),
        (lambda: max_pool_with_argmax(X, 2**64 + 2), ArgumentError, "too large"),
        (lambda: max_pool_with_argmax(X, 2, 0), ArgumentError, r"stride is \[0, 0\]"),
        (lambda: max_pool_with_argmax(X, 7), ArgumentError, "spans 7 cells"),
        (lambda: max_pool_with_argmax(X, 2, padding=-1), ArgumentError, r"padding is \[-1, -1\]"),
        (lambda: max_pool_with_argmax(X, 2, padding="full"), ArgumentError, "padding is 'full'"),
        (lambda: max_pool_with_argmax(X, 2, padding=[(1, 1, 1), 0]), ArgumentError, "pair"),
        (
            lambda: max_pool_with_argmax(X, 2, layout="NHWC"),
            ArgumentError,
            '"channels_last", "channels_first"',
        ),
        (
            lambda: max_pool_with_argmax(X, 17, padding="same", index_dtype="uint8"),
            ArgumentError,
            "reach 288",
        ),
        (lambda: max_unpool(VALUES, INDICES[1:], 2), ArgumentError, "must have the values' shape"),
        (lambda: max_unpool(VALUES, INDICES / 1, 2), ArgumentTypeError, "indices are float64"),
        (lambda: max_unpool(VALUES, INDICES, 2, output_size=(5, 8)), ArgumentError, "outside the output"),
        (lambda: max_unpool(VALUES, INDICES, 2, output_size=2**31), ArgumentError, "too large"),
        (lambda: max_unpool(VALUES, INDICES, 2, out=VALUES), ArgumentError, "out has shape"),
        (lambda: max_unpool(VALUES, INDICES, 2, out=Y.astype(float)), ArgumentTypeError, "out is float64"),
        (lambda: max_unpool(VALUES, INDICES, 2, out=np.broadcast_to(Y, Y.shape)), ArgumentError, "read-only"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_import_needs_only_numpy():
    heavy = {"ai_edge_litert", "tflite_runtime", "tensorflow", "keras", "torch", "flatbuffers", "PIL", "tqdm"}
    script = f"import sys, tflite_ops; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("kernel_size", (2, 2), (2.0, 2.0)),
        ("kernel_size", [2, 2], np.array([2.0, 2.0])),
        ("stride", 2, 2.0),
        ("dilation", (1, 1), (1, np.float32(1))),
        ("padding", ((0, 0), 0), ((0, 0.0), 0)),
    ],
)
def test_an_earlier_call_does_not_excuse_a_float(name, good, bad):
    for call in (partial(max_pool_with_argmax, X), partial(max_unpool, VALUES, INDICES)):
        call(**{"kernel_size": 2, name: good})
        with pytest.raises(ArgumentTypeError, match=f"{name} is"):
            call(**{"kernel_size": 2, name: bad})


def test_sizes_are_read_anew_in_each_call():
    class Size:
        def __index__(self):
            return self.value

    size = Size()
    for size.value in (2, 1):
        assert max_pool_with_argmax(X, size)[0].shape[1] == X.shape[1] // size.value


@pytest.mark.parametrize("index", ["window", "plane", "tensor"])
@pytest.mark.parametrize("planes", [1, 40])
def test_a_sum_over_windows_that_tile_keeps_a_negative_zero(index, planes):
    options = {"layout": "channels_first", "index": index}
    values, indices = max_pool_with_argmax(np.full((1, planes, 4, 4), -0.0, np.float32), 2, **options)
    assert np.signbit(max_unpool(values, indices, 2, overlap="sum", **options)).sum() == values.size
