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


@pytest.mark.parametrize("first_seed", range(0, 8 * CASES_PER_TEST, CASES_PER_TEST))
def test_pool_and_unpool_match_the_definition_and_stay_in_bounds(first_seed):
    for seed in range(first_seed, first_seed + CASES_PER_TEST):
        case = random_case(seed)
        label, at_end = f"seed {seed}: {case}", seed % 4 > 0
        values, indices = tflite_ops.max_pool_with_argmax(
            guarded(case.x, at_end), **case.window, ceil_mode=case.ceil_mode, index_dtype=case.index_dtype
        )
        np.testing.assert_array_equal(indices, case.indices.astype(case.index_dtype), label, strict=True)
        assert values.tobytes() == case.values.tobytes(), label

        for given in [case.indices] + [stray_indices(case, seed)] * (case.window["index"] != "window"):
            out = guarded(np.full_like(case.x, 77), at_end)
            inputs = guarded(values, at_end), guarded(given.astype(case.index_dtype), at_end)
            tflite_ops.max_unpool(
                *inputs, **case.window, output_size=case.size, overlap=case.overlap, out=out
            )
            np.testing.assert_array_equal(out, case.unpooled(given), label)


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


@pytest.mark.parametrize("channels", [8, 16, 20, 41, 48, 50])
@pytest.mark.parametrize("index", ["window", "plane", "image", "tensor"])
@pytest.mark.parametrize("padding", [0, 1])
def test_overlapping_3x3_windows_of_narrow_pixels(channels, index, padding):
    """They have a kernel of their own. The values differ from the pool's, so the order of writes shows."""
    random = np.random.default_rng(channels)
    x = random.normal(size=(2, 9, 12, channels)).astype(np.float32)
    window = {
        "kernel_size": [3, 3],
        "stride": [2, 2],
        "padding": [(padding, padding)] * 2,
        "dilation": [1, 1],
        "layout": "channels_last",
        "index": index,
    }
    _, indices = reference.pool(x, **window)
    values = random.normal(size=indices.shape).astype(np.float32)
    expected = reference.unpool(values, indices, **window, output_size=(9, 12))
    for index_dtype in ["int32", "int64", "float32", *["uint8"] * (index == "window")]:
        out = guarded(np.full_like(x, 77), at_end=True)
        tflite_ops.max_unpool(values, indices.astype(index_dtype), **window, output_size=(9, 12), out=out)
        np.testing.assert_array_equal(out, expected, index_dtype)
