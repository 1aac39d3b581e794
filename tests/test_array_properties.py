"""The array functions against the NumPy definition. test_isas.py repeats this for each instruction set."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
import reference
from reference import random_case, stray_indices

import tflite_ops

CASES_PER_TEST = 150


def forbid(address, size):
    span = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        no_access, before = 1, ctypes.c_ulong()
        assert ctypes.windll.kernel32.VirtualProtect(*span, no_access, ctypes.byref(before))
    else:
        assert ctypes.CDLL(None).mprotect(*span, 0) == 0


def guarded(array, at_end):
    """A copy that starts or ends at a page that may not be touched."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, size + page):
        forbid(memory.ctypes.data + offset, page)
    start = page + (size - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def check(case, seed):
    label, at_end = f"seed {seed}: {case}", seed % 4 > 0
    values, indices = tflite_ops.max_pool_with_argmax(
        guarded(case.x, at_end), **case.window, ceil_mode=case.ceil_mode, index_dtype=case.index_dtype
    )
    np.testing.assert_array_equal(indices, case.indices.astype(case.index_dtype), label, strict=True)
    assert values.tobytes() == case.values.tobytes(), label

    for given in [case.indices] + [stray_indices(case, seed)] * (case.window["index"] != "window"):
        out = guarded(np.full_like(case.x, 77), at_end)
        inputs = guarded(values, at_end), guarded(given.astype(case.index_dtype), at_end)
        tflite_ops.max_unpool(*inputs, **case.window, output_size=case.size, overlap=case.overlap, out=out)
        np.testing.assert_array_equal(out, case.unpooled(given), label)


@pytest.mark.parametrize("first_seed", range(0, 8 * CASES_PER_TEST, CASES_PER_TEST))
def test_pool_and_unpool_match_the_definition_and_stay_in_bounds(first_seed):
    for seed in range(first_seed, first_seed + CASES_PER_TEST):
        check(random_case(seed), seed)


def test_one_bad_index_anywhere_is_found():
    for seed in range(400):
        case, random = random_case(seed), np.random.default_rng(seed)
        indices = case.indices.astype(case.index_dtype)
        bad = {
            "uint8": [64, 255],
            "int32": [-1, 2**31 - 1, -(2**31)],
            "int64": [-1, 2**32, 2**32 + 1, 2**63 - 1, -(2**63)],
            "float32": [-0.5, -1, np.nan, np.inf, 2**32, 1e-45, 3e38],
        }[case.index_dtype]
        element = random.integers(indices.size)
        indices.flat[element] = bad[random.integers(len(bad))]
        with pytest.raises(tflite_ops.ArgumentError, match=rf"max_unpool: index.* at element {element} "):
            tflite_ops.max_unpool(
                case.values, indices, **case.window, output_size=case.size, overlap=case.overlap
            )


@pytest.mark.parametrize(
    ("dtype", "index_dtype"), [("float32", "int32"), ("float32", "uint8"), ("int8", "uint8")]
)
@pytest.mark.parametrize(
    ("layout", "shape"), [("channels_last", (1, 230, 256, 64)), ("channels_first", (1, 64, 230, 256))]
)
def test_large_outputs_that_bypass_the_cache(dtype, index_dtype, layout, shape):
    random = np.random.default_rng(0)
    shape = (4 // np.dtype(dtype).itemsize, *shape[1:])
    x = random.integers(1, 100, shape, np.int8).astype(dtype)
    values, indices = tflite_ops.max_pool_with_argmax(x, 2, layout=layout, index_dtype=index_dtype)
    out = tflite_ops.max_unpool(values, indices, 2, layout=layout, out=guarded(x, at_end=True))
    first = 1 if layout == "channels_last" else 2
    for offset in range(4):
        cells = (*[slice(None)] * first, slice(offset // 2, None, 2), slice(offset % 2, None, 2))
        assert np.array_equal(out[cells], np.where(indices == offset, values, 0))


def test_an_output_that_is_aligned_to_huge_pages():
    values = np.arange(1, 1 + 16 * 16, dtype=np.int64).reshape(1, 16, 16, 1)
    out = tflite_ops.max_unpool(values, np.zeros(values.shape, np.int32), 1, 128, output_size=(2048, 2049))
    assert out.ctypes.data % (2 << 20) == 0
    assert np.array_equal(out[:, ::128, :2048:128], values)
    assert np.count_nonzero(out) == values.size


def overlapping_window(padding, index):
    return {
        "kernel_size": [3, 3],
        "stride": [2, 2],
        "padding": [padding] * 2,
        "dilation": [1, 1],
        "layout": "channels_last",
        "index": index,
    }


@pytest.mark.parametrize("channels", [8, 20, 41, 48, 70])
@pytest.mark.parametrize("index", ["window", "plane", "image", "tensor"])
@pytest.mark.parametrize("padding", [(0, 0), (1, 1), (2, 0)])
def test_overlapping_3x3_windows(channels, index, padding):
    """They have a kernel of their own. The values differ from the pool's, so the order of writes shows."""
    random = np.random.default_rng(channels)
    x = random.normal(size=(2, 9, 12, channels)).astype(np.float32)
    window = overlapping_window(padding, index)
    _, indices = reference.pool(x, **window)
    types = [("float32", index_dtype) for index_dtype in ("int32", "int64", "float32")]
    if index == "window":
        types += [(dtype, "uint8") for dtype in ("float32", "float16", "int8")]
    for dtype, index_dtype in types:
        values = random.integers(1, 100, indices.shape).astype(dtype)
        out = guarded(np.full(x.shape, 77, dtype), at_end=True)
        tflite_ops.max_unpool(values, indices.astype(index_dtype), **window, output_size=(9, 12), out=out)
        expected = reference.unpool(values, indices, **window, output_size=(9, 12))
        np.testing.assert_array_equal(out, expected, f"{dtype}, {index_dtype}")


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_every_offset_into_the_padding_of_3x3_windows_is_found(dtype):
    values = np.ones((1, 3, 3, 70), dtype)
    window = overlapping_window((1, 1), "window")
    for y, x, offset in np.ndindex(3, 3, 10):
        indices = np.full(values.shape, 4, np.uint8)
        indices[0, y, x, -1 - offset] = offset
        cell = 2 * y - 1 + offset // 3, 2 * x - 1 + offset % 3
        if offset < 9 and all(0 <= position < 5 for position in cell):
            assert tflite_ops.max_unpool(values, indices, **window)[(0, *cell, -1 - offset)] == 1
        else:
            with pytest.raises(tflite_ops.ArgumentError, match=f"index {offset} at element"):
                tflite_ops.max_unpool(values, indices, **window)


@pytest.mark.parametrize("index", ["plane", "image"])
def test_flat_indices_just_outside_their_3x3_windows(index):
    random = np.random.default_rng(0)
    window = overlapping_window((1, 1), index)
    values, indices = reference.pool(random.normal(size=(1, 5, 6, 48)).astype(np.float32), **window)
    step = 48 if index == "image" else 1
    for _ in range(100):
        moved, element = indices.astype(np.int32), random.integers(indices.size)
        moved.flat[element] += random.choice([-1, 1]) * random.choice([1, step, 6 * step])
        moved %= 5 * 6 * step
        out = tflite_ops.max_unpool(values, moved, **window, output_size=(5, 6))
        np.testing.assert_array_equal(out, reference.unpool(values, moved, **window, output_size=(5, 6)))


def narrow_case(seed):
    """float32 with few channels or in planes. Most have no NaN, for which a pool turns to other kernels."""
    random = np.random.default_rng(seed)
    while True:
        axes = random.choice([1, 2, 2, 2, 3])
        kernel, stride, pad = [(2, 2, 0), (3, 2, 1), (3, 2, 0), (3, 1, 1), (4, 3, 2)][random.integers(5)]
        window = {
            "kernel_size": [kernel] * axes,
            "stride": [stride] * axes,
            "padding": [(0, 0)] * (axes - 2) + [(pad, pad)] * min(axes, 2),
            "dilation": random.choice([1, 1, 1, 2], axes).tolist(),
            "layout": str(random.choice(["channels_last", "channels_first"])),
            "index": str(random.choice(["window", "plane", "image", "tensor"])),
        }
        size = [random.integers(2, 7)] * (axes - 2) + list(
            random.integers(2, random.choice([9, 18, 130]), min(axes, 2))
        )
        planes = max(random.choice([2_000, 20_000]) // np.prod(size), 1)
        channels = random.integers(1, 9)
        if window["layout"] == "channels_last":
            shape = (max(planes // channels, 1), *size, channels)
        else:
            shape = (2, planes, *size)
        x = random.integers(-4, 5, shape).astype(np.float32)
        x.flat[random.integers(x.size)] = random.choice([np.nan, np.inf, -np.inf, 0])
        ceil_mode = bool(random.integers(2))
        if result := reference.pool(x, **window, ceil_mode=ceil_mode):
            index_dtypes = ["int32", "int64", "float32", *["uint8"] * (window["index"] == "window")]
            overlap = str(random.choice(["last", "last", "sum"]))
            return reference.Case(x, window, ceil_mode, str(random.choice(index_dtypes)), overlap, *result)


@pytest.mark.parametrize("first_seed", range(0, 2 * CASES_PER_TEST, CASES_PER_TEST))
def test_many_small_images_and_narrow_pixels(first_seed):
    """Their vectors run across pixels, rows and images, in several passes over each part of the array."""
    for seed in range(first_seed, first_seed + CASES_PER_TEST):
        check(narrow_case(seed), seed)


@pytest.mark.parametrize("width", [5, 6, 7, 8, 9, 14, 16, 17, 33, 70])
@pytest.mark.parametrize(
    ("kernel", "padding"),
    [((2, 2), (0, 0)), ((2, 2), (0, 1)), ((3, 3), (0, 0)), ((3, 3), (1, 1)), ((2, 2, 2), (0, 1))],
)
def test_ties_and_infinities_at_the_edges_of_planes_and_narrow_pixels(width, kernel, padding):
    """Their vectors read past a row's end, where nothing may win, even against minus infinity."""
    random = np.random.default_rng(width)
    axes = len(kernel)
    for seed, index in enumerate(["window", "plane", "image", "tensor"] * 2):
        size = (*[16] * (axes - 2), random.integers(4, 12), width)
        layout, shape = [
            ("channels_first", (2, 11, *size)),
            ("channels_last", (2, *size, random.integers(2, 5))),
        ][seed // 6]
        x = random.choice(np.array([-np.inf, -0.0, 0.0, 1], np.float32), shape, p=[0.7, 0.1, 0.1, 0.1])
        if seed == 5:
            x.flat[random.integers(x.size, size=3)] = np.nan
        window = {
            "kernel_size": list(kernel),
            "stride": [2] * axes,
            "padding": [padding] * axes,
            "dilation": [1] * axes,
            "layout": layout,
            "index": index,
        }
        index_dtype = random.choice(["int32", "int64", "float32", *["uint8"] * 3 * (index == "window")])
        check(reference.Case(x, window, False, str(index_dtype), "last", *reference.pool(x, **window)), seed)


def test_a_scatter_to_anywhere_in_large_planes():
    """The output is filled only just ahead of the values, which these indices overtake."""
    random = np.random.default_rng(0)
    values = random.normal(size=(3, 60, 70, 3)).astype(np.float32)
    indices = np.sort(random.integers(120 * 140, size=values.shape, dtype=np.int32), axis=1)
    for overlap in ("last", "sum"):
        options = {"index": "plane", "overlap": overlap, "layout": "channels_last", "output_size": (120, 140)}
        out = guarded(np.full((3, 120, 140, 3), 77, np.float32), at_end=True)
        tflite_ops.max_unpool(values, indices, 2, **options, out=out)
        expected = reference.unpool(values, indices, [2, 2], [2, 2], [(0, 0)] * 2, [1, 1], **options)
        np.testing.assert_array_equal(out, expected)
