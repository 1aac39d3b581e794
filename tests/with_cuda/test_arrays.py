"""How device arrays go in and come out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tflite_ops
from tflite_ops import ArgumentError, ArgumentTypeError, max_pool_with_argmax, max_unpool

X = np.random.default_rng(0).normal(size=(2, 6, 8, 8)).astype(np.float32)
VALUES, INDICES = max_pool_with_argmax(X, 2)
Y = max_unpool(VALUES, INDICES, 2)


def test_the_same_kind_of_array_comes_out_and_nothing_is_copied(gpu, monkeypatch):
    for framework in (tflite_ops.arrays.cuda._Torch, tflite_ops.arrays.cuda._CuPy):
        monkeypatch.delattr(framework, "copy")
    values, indices = max_pool_with_argmax(gpu.put(X), 2)
    for found, expected in [(values, VALUES), (indices, INDICES), (max_unpool(values, indices, 2), Y)]:
        assert type(found) is gpu.array_type
        np.testing.assert_array_equal(gpu.get(found), expected, strict=True)


def test_work_is_ordered_in_the_current_stream(gpu):
    with gpu.other_stream():
        source, x, ballast = gpu.put(X), gpu.zeros(X.shape, "float32"), gpu.zeros((2**24,), "float32")
        for index, overlap in [("window", "last"), ("tensor", "sum")] * 2:
            x[...] = 0
            # A kernel in another stream would run during these, and find zeros.
            for value in range(20):
                ballast[...] = value
            x[...] = source
            values, indices = max_pool_with_argmax(x, 2, index=index)
            np.testing.assert_array_equal(
                gpu.get(max_unpool(values, indices, 2, index=index, overlap=overlap)), Y
            )
        indices[...] = 0
        assert gpu.get(max_unpool(values, indices, 2, index="tensor")).flat[0] == VALUES.flat[-1]


def test_strided_arrays(gpu):
    def strided(host):
        return gpu.put(np.repeat(host, 2, axis=2))[:, :, ::2]

    np.testing.assert_array_equal(gpu.get(max_pool_with_argmax(strided(X), 2)[0]), VALUES)
    whole = gpu.put(np.repeat(X, 2, axis=2))
    out = whole[:, :, ::2]
    assert max_unpool(strided(VALUES), strided(INDICES), 2, out=out) is out
    np.testing.assert_array_equal(gpu.get(out), Y)
    np.testing.assert_array_equal(gpu.get(whole)[:, :, 1::2], X)


def test_out_may_hold_the_values(gpu):
    out = gpu.zeros(Y.shape, "float32")
    values = out.reshape((Y.size,))[-VALUES.size :].reshape(VALUES.shape)
    values[...] = gpu.put(VALUES)
    assert max_unpool(values, gpu.put(INDICES), 2, out=out) is out
    np.testing.assert_array_equal(gpu.get(out), Y)


def test_threads_see_only_their_own_bad_indices(gpu):
    values, good, bad = gpu.put(VALUES), gpu.put(INDICES), gpu.put(INDICES + 4)

    def call(number):
        if number % 2:
            with pytest.raises(ArgumentError, match="outside its window"):
                max_unpool(values, bad, 2)
        else:
            np.testing.assert_array_equal(gpu.get(max_unpool(values, good, 2)), Y)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(call, range(200)))


def test_bad_arguments(gpu):
    values, indices = gpu.put(VALUES), gpu.put(INDICES)
    for error, message, arguments, out in [
        (
            ArgumentTypeError,
            "indices is a numpy.ndarray on the host.*device 0, as values is",
            (values, INDICES),
            None,
        ),
        (ArgumentTypeError, "values is a numpy.ndarray on the host.*as indices is", (VALUES, indices), None),
        (ArgumentTypeError, "out is a numpy.ndarray on the host", (values, indices), Y.copy()),
        (ArgumentTypeError, "must be a NumPy array", (VALUES, INDICES), gpu.put(Y)),
        (
            ArgumentTypeError,
            "out is float16, but must be float32",
            (values, indices),
            gpu.zeros(Y.shape, "float16"),
        ),
        (
            ArgumentTypeError,
            '"complex64" is not one of',
            (gpu.zeros(VALUES.shape, "complex64"), indices),
            None,
        ),
        (ArgumentError, "out has shape", (values, indices), values),
        (ArgumentError, "indices have shape", (values, indices[:1]), None),
        (ArgumentError, "has rank 2", (values[0, 0], indices[0, 0]), None),
    ]:
        with pytest.raises(error, match=message):
            max_unpool(*arguments, 2, out=out)


def test_another_frameworks_array_is_refused_with_a_way_in():
    class Foreign:
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(ArgumentTypeError, match=r"Foreign on a CUDA device.*torch\.from_dlpack"):
        max_pool_with_argmax(Foreign(), 2)


def test_torch_gives_the_same_results(torch_gpu):
    torch, x = torch_gpu.torch, torch_gpu.put(X)
    window = {"layout": "channels_first", "index": "plane"}
    values, indices = max_pool_with_argmax(x, 2, **window, index_dtype=torch.int64)
    torch.testing.assert_close(
        (values, indices), torch.nn.functional.max_pool2d(x, 2, return_indices=True), rtol=0, atol=0
    )
    assert torch.equal(
        max_unpool(values, indices, 2, **window), torch.nn.functional.max_unpool2d(values, indices, 2)
    )


def test_torch_tensors_that_cannot_be_used(torch_gpu):
    with pytest.raises(ArgumentError, match=r"x cannot be shared.*detach"):
        max_pool_with_argmax(torch_gpu.put(X).requires_grad_(), 2)
    with pytest.raises(ArgumentTypeError, match='"bfloat16" is not one of'):
        max_pool_with_argmax(torch_gpu.zeros(X.shape, "bfloat16"), 2)
