"""The two ends of a frame against Pillow and NumPy, on seeded sizes, strides, orders and types."""

import numpy as np
import pytest
from frame_reference import foreground, resized, resized_in_order
from PIL import Image

from tflite_ops import ArgumentError
from tflite_ops.segmenter import ends

# Each is the same picture in another place in memory.
VIEWS = {
    "plain": lambda a: a,
    "mirrored": lambda a: a[:, ::-1].copy()[:, ::-1],
    "upside down": lambda a: a[::-1].copy()[::-1],
    "channels reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "planar": lambda a: a.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "on its side": lambda a: np.rot90(np.rot90(a).copy(), -1),
    "cropped": lambda a: np.pad(a, ((1, 2), (3, 4), (0, 1)))[1:-2, 3:-4, :-1],
    "every other": lambda a: a.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "sparse": lambda a: a.repeat(7, 1).repeat(2, 2)[:, ::7, ::2],
}


@pytest.fixture(scope="module", params=[1, 3], ids=["1 thread", "3 threads"])
def scaler(request):
    """One for many cases, so that what it keeps between frames is tested too."""
    return ends.Scaler(request.param)


def random_size(random):
    return tuple(int(random.integers(1, random.choice([3, 20, 70, 330]))) for _ in range(2))


def tensor_of(array, channels_first=False, **fields):
    height, width, channels = np.roll(array.shape, -1) if channels_first else array.shape
    name = ends.type_name(array.dtype)
    return ends.Tensor(array.ctypes.data, name, height, width, channels, channels_first, **fields)


def written(scaler, frame, shape, dtype="float32", guide=None, colours=None, is_bgr=False, **fields):
    """The input as [H, W, C]."""
    first = fields.get("channels_first")
    array = np.full(np.roll(shape, 1) if first else shape, 77, dtype)
    fourth = None if guide is None else ends.Frame.of(guide)
    scaler.write_input(ends.Frame.of(frame, is_bgr), fourth, colours, tensor_of(array, **fields))
    return array.transpose(1, 2, 0) if first else array


def read(scaler, output, size, meaning, threshold=0, classes=0, **fields):
    """Labels and alpha from an output of [H, W, C]."""
    stored = np.ascontiguousarray(output.transpose(2, 0, 1) if fields.get("channels_first") else output)
    labels = np.full(size, 77, np.uint16 if max(classes, output.shape[2]) > 256 else np.uint8)
    alpha = np.full(size, 77, np.uint8)
    reading = ends.Reading(meaning.encode(), threshold, classes)
    scaler.read_output(tensor_of(stored, **fields), reading, labels, alpha)
    return labels, alpha


@pytest.mark.parametrize("view", VIEWS)
def test_a_frame_is_scaled_as_pillow_scales_it(scaler, view):
    for seed in range(25):
        random = np.random.default_rng([seed, *view.encode()])
        frame = random.integers(0, 256, (*random_size(random), random.choice([1, 3, 4])), np.uint8)
        picture, channels = random_size(random), random.choice([1, 3, 4])
        padding = random.integers(0, 9, 2) * random.integers(2)
        is_bgr, to_bgr, channels_first = random.integers(0, 2, 3).tolist()
        mean, std = random.uniform(0, 1, 3), random.uniform(0.2, 1, 3) * random.choice([-1, 1])
        guide = random.integers(0, 256, (*random_size(random), 1), np.uint8)
        guide = guide if channels == 4 and random.integers(2) else None

        rgb = np.broadcast_to(frame[..., :3], (*frame.shape[:2], 3))[..., :: -1 if is_bgr else 1]
        source = np.asarray(Image.fromarray(rgb).convert("L"))[..., None] if channels == 1 else rgb
        expected = np.zeros((*picture, channels))
        levels = resized_in_order(source, picture, False if channels == 1 < frame.shape[2] else None)
        assert np.abs(levels.astype(int) - resized(source, picture)).max() <= 1
        colours = (levels / 255 - mean[:channels]) / std[:channels]
        expected[..., :3] = colours[..., :: -1 if to_bgr else 1]
        if guide is not None:
            expected[..., 3:] = resized_in_order(guide, picture) / 255
        expected = np.pad(expected, [(0, padding[0]), (0, padding[1]), (0, 0)], "edge")

        dtype = random.choice(["float32", "float32", "uint8", "int8", "int16", "int32"])
        scale = np.float32(
            0 if dtype == "float32" or random.integers(4) == 0 else random.uniform(0.005, 0.05)
        )
        zero_point = int(random.integers(0, 100)) if scale else 0
        got = written(
            scaler,
            VIEWS[view](frame),
            expected.shape,
            dtype,
            guide=None if guide is None else VIEWS[view](guide),
            colours=ends.Normalization(tuple(mean), tuple(std), to_bgr),
            is_bgr=is_bgr,
            channels_first=channels_first,
            scale=scale,
            zero_point=zero_point,
            picture_height=picture[0],
            picture_width=picture[1],
        )
        if dtype == "float32":
            np.testing.assert_allclose(got, expected, 0, 1e-5, err_msg=f"seed {seed}")
        else:
            steps = np.clip(
                expected / (scale or 1 / 255) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max
            )
            np.testing.assert_allclose(got, steps, 0, 0.501, err_msg=f"seed {seed}")


@pytest.mark.parametrize("view", VIEWS)
def test_levels_that_are_floats_are_not_rounded(scaler, view):
    random = np.random.default_rng(list(view.encode()))
    for channels in (1, 3):
        frame = random.uniform(0, 255, (*random_size(random), channels)).astype(np.float32)
        size = random_size(random)
        got = written(scaler, VIEWS[view](frame), (*size, channels))
        np.testing.assert_allclose(got, resized(frame, size) / 255, 0, 1e-5)


def test_a_frame_that_repeats_one_pixel(scaler):
    frame = np.broadcast_to(np.uint8([10, 20, 255]), (100, 200, 3))
    assert (written(scaler, frame, (33, 70, 3), "uint8") == [10, 20, 255]).all()


def test_48_megapixels_down_and_up():
    scaler = ends.Scaler(2)
    random = np.random.default_rng(0)
    frame = np.tile(random.integers(0, 256, (1500, 2000, 1), np.uint8), (4, 4, 1))
    for size in [(512, 512), (1, 1)]:
        np.testing.assert_array_equal(
            written(scaler, frame, (*size, 1), "uint8"), resized_in_order(frame, size)
        )
    dot = np.full((1, 1, 1), 9, np.uint8)
    assert (written(scaler, dot, frame.shape, "uint8") == 9).all()
    scores = random.normal(size=(64, 64, 1)).astype(np.float32)
    labels, _ = read(scaler, scores, frame.shape[:2], "logits")
    scaled = resized(scores, frame.shape[:2])[..., 0]
    assert (np.abs(scaled[labels != (scaled > 0)]) < 1e-5).all()
    labels, _ = read(scaler, frame, (1, 1), "probabilities", 0.49, scale=1 / 255)
    assert labels == (resized(frame.astype(np.float32), (1, 1)) > 0.49 * 255)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int16", "int32", "float16", "float64"])
@pytest.mark.parametrize("meaning", ["logits", "probabilities"])
def test_scores_are_scaled_before_a_class_is_chosen(scaler, dtype, meaning):
    for seed in range(15):
        random = np.random.default_rng([seed, *dtype.encode(), *meaning.encode()])
        channels = random.choice([1, 1, 2, 2, 3, 5, 21, 300])
        grid, size = (random_size(random) if channels < 300 else (9, 11)), random_size(random)
        # Smooth scores have areas of one class, and noise has none.
        coarse = random.random((*(grid if random.integers(2) else (3, 4)), channels), np.float32)
        low, high = (-8, 8) if meaning == "logits" else (0, 1)
        real = resized(coarse, grid) * (high - low) + low
        scale, zero_point = 0, 0
        if np.dtype(dtype).kind != "f":
            scale = (high - low) / 255
            zero_point = round(-low / scale) - (0 if dtype == "uint8" else 128)
        stored = (np.floor(real / scale) + zero_point if scale else real).astype(dtype)
        real = ((stored.astype(np.float64) - zero_point) * (scale or 1)).astype(np.float32)
        extent = np.float32(grid * random.uniform(0.5, 1, 2)).tolist() if random.integers(3) == 0 else grid
        threshold = random.uniform(low, high)

        labels, alpha = read(
            scaler,
            stored,
            size,
            meaning,
            threshold,
            channels_first=int(random.integers(2)),
            scale=scale,
            zero_point=zero_point,
            picture_height=extent[0],
            picture_width=extent[1],
        )
        scores = resized(real, size, box=(0, 0, *extent[::-1]))
        np.testing.assert_allclose(alpha, 255 * foreground(scores, meaning), 0, 0.6, err_msg=f"seed {seed}")
        if channels == 1:
            scores = np.concatenate([np.full_like(scores, threshold), scores], -1)
        chosen = np.take_along_axis(scores, labels[..., None].astype(int), -1)[..., 0]
        np.testing.assert_allclose(chosen, scores.max(-1), 0, 1e-5, err_msg=f"seed {seed}")


def test_a_class_that_is_second_on_both_sides_wins_between_them(scaler):
    scores = np.float32([[[1, 0, 0.8], [0, 1, 0.8]]])
    labels, _ = read(scaler, scores, (1, 8), "logits")
    assert labels.tolist() == [[0, 0, 0, 2, 2, 1, 1, 1]]


@pytest.mark.parametrize("classes", [5, 300])
def test_wide_areas_of_one_class_keep_their_borders(scaler, classes):
    blocks = np.array([[classes - 1, 1], [0, classes - 2]]).repeat(5, 0).repeat(6, 1)
    scores = np.eye(classes, dtype=np.float32)[blocks]
    labels, _ = read(scaler, scores, (110, 1404), "logits")
    np.testing.assert_array_equal(labels, blocks.repeat(11, 0).repeat(117, 1))


def test_a_tie_goes_to_the_first_class(scaler):
    labels, _ = read(scaler, np.tile(np.int8([3, 7, 7]), (5, 5, 1)), (40, 90), "logits", scale=0.1)
    assert (labels == 1).all()


def test_a_class_may_be_ruled_out_by_minus_infinity(scaler):
    scores = np.tile(np.float32([-np.inf, 0, -np.inf]), (4, 4, 1))
    labels, alpha = read(scaler, scores, (12, 12), "logits")
    assert (labels == 1).all()
    assert (alpha == 255).all()


@pytest.mark.parametrize("dtype", ["int64", "int32", "int16", "uint8", "bool", "float32"])
def test_labels_take_their_nearest_neighbour(scaler, dtype):
    for seed in range(20):
        random = np.random.default_rng([seed, *dtype.encode()])
        classes = {"bool": 2, "uint8": 256}.get(dtype) or random.choice([2, 21, 257, 30000])
        output, size = random.integers(0, classes, (*random_size(random), 1), np.int32), random_size(random)
        labels, alpha = read(scaler, output.astype(dtype), size, "labels", classes=classes)
        expected = resized(output, size, Image.Resampling.NEAREST)[..., 0]
        np.testing.assert_array_equal(labels, expected, f"seed {seed}")
        np.testing.assert_array_equal(alpha, 255 * (expected > 0), f"seed {seed}")


@pytest.mark.parametrize("channels", [1, 2, 7])
def test_nan_in_any_score_is_an_error(scaler, channels):
    random = np.random.default_rng(channels)
    for _ in range(20):
        scores = np.zeros((*random_size(random), channels), np.float32)
        scores.flat[random.integers(scores.size)] = random.choice([np.nan, -np.nan])
        with pytest.raises(ArgumentError, match="holds NaN"):
            read(scaler, scores, random_size(random), "logits")


@pytest.mark.parametrize("label", [-1, 21, 1 << 32, np.nan])
def test_a_label_that_is_no_class_is_an_error(scaler, label):
    with pytest.raises(ArgumentError, match="between 0 and 20"):
        read(scaler, np.array([[[0], [label]]]), (4, 4), "labels", classes=21)


def test_a_frame_past_the_limit_is_refused(scaler):
    with pytest.raises(ArgumentError, match="limits are 1048576 a side"):
        written(scaler, np.broadcast_to(np.uint8(0), (1 << 21, 1, 1)), (4, 4, 1))
