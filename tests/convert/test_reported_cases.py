"""What people have reported in public about converting such models."""

import numpy as np
import pytest
from convert.helpers import TARGETS, assert_same, image, pair, run

from tflite_ops import ModelBuilder, convert

GENERAL_TARGETS = ("plugin", "builtin")


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_maximum_by_rows_wins(runtime, target):
    model = convert(pair((1, 2, 2, 1)), target=target)
    assert_same(run(model, image([[0, 5], [5, 0]]), runtime=runtime), [image([[0, 5], [0, 0]])])


@pytest.mark.parametrize("target", GENERAL_TARGETS)
def test_padding_of_one_is_not_same(runtime, target):
    net = ModelBuilder()
    values, _ = net.max_pool_with_argmax(net.input((1, 4, 4, 1)), 3, 2, 1)
    [got] = run(
        convert(net.build(values), target=target), image(np.arange(16).reshape(4, 4)), runtime=runtime
    )
    assert got.ravel().tolist() == [5, 7, 13, 15]


@pytest.mark.parametrize("target", GENERAL_TARGETS)
@pytest.mark.parametrize(("with_batch", "expected"), [(False, [6, 7, 6, 7]), (True, [6, 7, 14, 15])])
def test_indices_that_are_an_output_keep_their_meaning(runtime, target, with_batch, expected):
    net = ModelBuilder()
    _, indices = net.tf_max_pool_with_argmax(net.input((2, 2, 2, 2)), include_batch_in_index=with_batch)
    x = np.arange(16, dtype=np.float32).reshape(2, 2, 2, 2)
    [got] = run(convert(net.build(indices), target=target), x, runtime=runtime)
    assert (got.dtype, got.ravel().tolist()) == (np.int64, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_an_odd_width_does_not_slant(runtime, target):
    model = convert(pair((1, 3, 3, 1), padding="same", index="image"), target=target)
    got = run(model, image(np.arange(1, 10).reshape(3, 3)), runtime=runtime)
    assert_same(got, [image([[0, 0, 0], [0, 5, 6], [0, 8, 9]])])


def scatter(values, indices, size, overlap, target, runtime):
    inputs = image(values), image(indices).astype(np.int64)
    net = ModelBuilder()
    given = [net.input(array.shape, array.dtype) for array in inputs]
    source = net.build(net.max_unpool(*given, index="plane", output_size=size, overlap=overlap))
    return run(convert(source, inputs, target=target), *inputs, runtime=runtime)[0].squeeze()


@pytest.mark.parametrize("target", GENERAL_TARGETS)
def test_a_kernel_that_does_not_divide_the_size(runtime, target):
    expected = np.zeros((5, 5))
    expected[1::2, 1::2] = [[5, 6], [7, 8]]
    got = scatter([[5, 6], [7, 8]], [[6, 8], [16, 18]], (5, 5), "last", target, runtime)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("target", GENERAL_TARGETS)
@pytest.mark.parametrize(("overlap", "expected"), [("last", 20), ("sum", 30)])
def test_repeated_indices(runtime, target, overlap, expected):
    assert scatter([10, 20], [2, 2], (5,), overlap, target, runtime).tolist() == [0, 0, expected, 0, 0]


@pytest.mark.parametrize("target", TARGETS)
def test_transposed_convolution_with_bias(runtime, target):
    net = ModelBuilder()
    y = net.transpose_conv_bias(net.input((1, 1, 4, 1)), image([[1, 10, 100]]), stride=(1, 2))
    got = run(convert(net.build(y), target=target), image([[1, 2, 3, 4]]), runtime=runtime)
    assert_same(got, [image([[1, 10, 102, 20, 203, 30, 304, 40]])])
