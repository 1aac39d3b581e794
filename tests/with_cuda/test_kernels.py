"""The CUDA kernels against the NumPy definition, and bit for bit against the CPU's."""

import itertools
import math

import numpy as np
import pytest
import reference
from reference import Case, random_case, random_values, stray_indices

import tflite_ops

FENCE, FILLER = 64, 77


def place(gpu, host, before, after=0):
    """Returns a device buffer with filler on either side of `host`, and the array inside it."""
    whole = gpu.put(np.pad(host.ravel(), (before, after), constant_values=FILLER))
    return whole, whole[before : before + host.size].reshape(host.shape)


def bits(array):
    """A GPU's addition makes a NaN of its own."""
    return (np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array).tobytes()


def check_case(gpu, case, seed, skews=(0, 0, 0, 0)):
    """`skews` move x, values, indices and out off their alignment. Inputs end where a sanitizer sees it."""
    label = f"seed {seed}: {case}"
    _, x = place(gpu, case.x, skews[0])
    values, indices = tflite_ops.max_pool_with_argmax(
        x, **case.window, ceil_mode=case.ceil_mode, index_dtype=case.index_dtype
    )
    np.testing.assert_array_equal(gpu.get(indices), case.indices.astype(case.index_dtype), label, strict=True)
    assert gpu.get(values).tobytes() == case.values.tobytes(), label

    options = {**case.window, "output_size": case.size, "overlap": case.overlap}
    for given in [case.indices] + [stray_indices(case, seed)] * (case.window["index"] != "window"):
        given = given.astype(case.index_dtype)
        (_, values), (_, indices) = place(gpu, case.values, skews[1]), place(gpu, given, skews[2])
        whole, out = place(gpu, np.full_like(case.x, FILLER), FENCE + skews[3], FENCE)
        found = gpu.get(tflite_ops.max_unpool(values, indices, **options, out=out))
        np.testing.assert_array_equal(found, case.unpooled(given), label)
        assert bits(found) == bits(tflite_ops.max_unpool(case.values, given, **options)), label
        assert (np.delete(gpu.get(whole), slice(FENCE + skews[3], -FENCE)) == FILLER).all(), label


def outcome(call):
    try:
        return bits(call())
    except tflite_ops.ArgumentError as error:
        return str(error)


def check_like_cpu(gpu, values, indices, *arguments, **options):
    """Returns the result's bytes, or the error's message."""
    on_cpu = outcome(lambda: tflite_ops.max_unpool(values, indices, *arguments, **options))
    values, indices = gpu.put(values), gpu.put(indices)
    assert outcome(lambda: gpu.get(tflite_ops.max_unpool(values, indices, *arguments, **options))) == on_cpu
    return on_cpu


def test_random_cases_at_any_alignment(gpu):
    for seed in range(1200):
        skews = np.random.default_rng(seed).choice([0, 0, 1, 2, 5], 4) * (seed % 3 == 0)
        check_case(gpu, random_case(seed), seed, skews.tolist())


@pytest.mark.parametrize("dtype", ["float32", "float16", "int16", "int32"])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_shapes_that_take_the_wide_kernels(gpu, dtype, axes):
    windows = [(2, 2, 0), (2, 2, 1), (3, 3, 0), (3, 2, 1)]
    conventions = [
        ("window", "uint8"),
        ("window", "int32"),
        ("plane", "int64"),
        ("image", "float32"),
        ("tensor", "int32"),
    ]
    shapes = [
        (layout, (2, *size[-axes:], 16) if layout == "channels_last" else (2, 3, *size[-axes:]))
        for layout in ("channels_last", "channels_first")
        for size in [(4, 6, 24), (5, 7, 24), (4, 6, 17)]
    ]
    for seed, ((kernel, stride, pad), (index, index_dtype), (layout, shape)) in enumerate(
        itertools.product(windows, conventions, shapes)
    ):
        x = random_values(np.random.default_rng(seed), shape, dtype)
        sizes = {"kernel_size": kernel, "stride": stride, "padding": (pad, pad), "dilation": 1}
        window = {name: [size] * axes for name, size in sizes.items()} | {"layout": layout, "index": index}
        overlap = ["last", "sum"][seed // 7 % 2]
        check_case(gpu, Case(x, window, False, index_dtype, overlap, *reference.pool(x, **window)), seed)


def test_any_output_size_gives_the_result_or_the_error_of_the_cpu(gpu):
    kinds = set()
    for seed in range(600):
        case, random = random_case(seed), np.random.default_rng(seed)
        size = np.maximum(case.size + random.integers(-2, 7, len(case.size)), 0).tolist()
        indices = case.indices.astype(case.index_dtype)
        kinds.add(
            type(
                check_like_cpu(
                    gpu, case.values, indices, **case.window, output_size=size, overlap=case.overlap
                )
            )
        )
    assert kinds == {bytes, str}


def test_the_first_bad_index_is_reported_and_the_device_stays_usable(gpu):
    bad = {
        "uint8": [64, 255],
        "int32": [-1, 2**31 - 1, -(2**31)],
        "int64": [-1, 2**32, 2**32 + 1, 2**63 - 1, -(2**63)],
        "float32": [-0.5, np.nan, np.inf, 2**32, 1e-45],
    }
    for seed in range(400):
        case, random = random_case(seed), np.random.default_rng(seed)
        options = {**case.window, "output_size": case.size, "overlap": case.overlap}
        good, indices = case.indices.astype(case.index_dtype), case.indices.astype(case.index_dtype)
        elements = random.integers(indices.size, size=1 + seed % 2)
        for element in elements:
            indices.flat[element] = random.choice(np.array(bad[case.index_dtype], case.index_dtype))
        assert f" at element {elements.min()} " in check_like_cpu(gpu, case.values, indices, **options)
        assert isinstance(check_like_cpu(gpu, case.values, good, **options), bytes)


@pytest.mark.parametrize("shape", [(1, 4, 8), (1, 8, 1)])
def test_an_index_is_not_cut_to_32_bits(gpu, shape):
    indices = np.zeros(shape, np.int64)
    indices.flat[5] = 2**32 + 1
    assert "at element 5 " in check_like_cpu(gpu, np.ones(shape, np.float32), indices, 2)


@pytest.mark.parametrize("overlap", ["last", "sum"])
def test_stray_indices_keep_their_order_across_batches_of_the_sort(gpu, overlap):
    random, shape = np.random.default_rng(0), (1, 2**22 + 1000, 1)
    values, indices = random.normal(size=shape).astype(np.float32), random.integers(0, 4096, shape)
    result = check_like_cpu(gpu, values, indices, 2, index="plane", overlap=overlap, output_size=4096)
    assert isinstance(result, bytes)


@pytest.mark.parametrize("shape", [(0, 4, 4, 8), (1, 0, 4, 8), (1, 4, 4, 0)])
def test_empty_arrays(gpu, shape):
    x = np.zeros(shape, np.float32)
    values, indices = tflite_ops.max_pool_with_argmax(x, 2)
    assert [tuple(array.shape) for array in tflite_ops.max_pool_with_argmax(gpu.put(x), 2)] == [
        values.shape
    ] * 2
    assert check_like_cpu(gpu, values, indices, 2, output_size=4) == bytes(shape[0] * 16 * shape[-1] * 4)


@pytest.mark.parametrize(
    ("layout", "kernel"), [("channels_last", 2), ("channels_last", 3), ("channels_first", 2)]
)
def test_huge_arrays_past_2_to_the_31_elements(gpu, layout, kernel):
    side = 2**14 + 8
    shape = (1, side, side, 8) if layout == "channels_last" else (1, 8, side, side)
    count, window = (
        math.prod(shape),
        {"kernel_size": kernel, "stride": 2, "padding": "same", "layout": layout, "index": "tensor"},
    )
    x = gpu.zeros(shape, "float16")
    flat, marks = x.reshape((count,)), {3: 1, 2**31 - 1: 2, 2**31: 3, count - 1: 4}

    def check_marks():
        for element, value in marks.items():
            assert gpu.get(flat[element : element + 1]) == value

    for element, value in marks.items():
        flat[element] = value
    values, indices = tflite_ops.max_pool_with_argmax(x, **window)
    assert gpu.get(indices[-1:, -1:, -1:, -1:]).item() == count - 1
    flat[...] = FILLER
    tflite_ops.max_unpool(values, indices, **window, out=x)
    check_marks()
    pieces = (gpu.get(flat[start : start + 2**26]) for start in range(0, count, 2**26))
    assert sum(np.count_nonzero(piece.view(np.int16)) for piece in pieces) == len(marks)

    few = (1, 2, 1, 8) if layout == "channels_last" else (1, 8, 2, 1)
    values, indices = np.resize(np.float16([*marks.values()]), few), np.resize([*marks], few)
    tflite_ops.max_unpool(gpu.put(values), gpu.put(indices), **window, output_size=side, out=x)
    check_marks()
