"""The segmenter reads each kind of model rightly, or refuses it."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import skimage.data
from frame_reference import stock_labels
from heads import BRIGHT, FRAME, argmax, linear, logit, model, reshape, scores, softmax, transpose, unary
from PIL import Image

import tflite_ops
from tflite_ops import ArgumentError, ArgumentTypeError
from tflite_ops.graph import Quantization, Tensor, table

PIXELS = BRIGHT.size
OPEN = (1, None, None, 3)


@pytest.fixture
def segmenter(runtime):
    return partial(tflite_ops.Segmenter, runtime=runtime)


def sigmoid(b, x):
    return unary(b, "LOGISTIC", logit(b, x))


def quantized(b, x, dtype, scale, zero_point):
    result = Tensor(x.shape, np.dtype(dtype), quantization=Quantization((scale,), (zero_point,)))
    return b.builtin("QUANTIZE", [x], [result])[0]


def spelled_softmax(b, x):
    powers = unary(b, "EXP", transpose(b, scores(b, x), 0, 3, 1, 2))
    total = Tensor((1, 1, 40, 64))
    b.builtin("SUM", [powers, b.constant([1], "int32")], [total], table("ReducerOptions", keepDims=True))
    return b.builtin("DIV", [powers, total], [Tensor(powers.shape)], table("DivOptions"))[0]


def compared(b, x):
    return b.builtin(
        "GREATER", [logit(b, x), b.constant([0], "float32")], [Tensor((1, 40, 64, 1), np.dtype(bool))]
    )[0]


# Each head, what it means, and the label of what is bright.
HEADS = {
    "logits": (scores, "logits", 2),
    "many classes": (partial(scores, classes=300), "logits", 299),
    "softmax": (lambda b, x: softmax(b, scores(b, x)), "probabilities", 2),
    "softmax on axis 1": (spelled_softmax, "probabilities", 2),
    "channels first": (lambda b, x: transpose(b, scores(b, x), 0, 3, 1, 2), "logits", 2),
    "flattened": (lambda b, x: softmax(b, reshape(b, scores(b, x), 1, PIXELS, 3)), "probabilities", 2),
    "flattened, classes first": (
        lambda b, x: reshape(b, transpose(b, scores(b, x), 0, 3, 1, 2), 1, 3, PIXELS),
        "logits",
        2,
    ),
    "no batch": (lambda b, x: reshape(b, scores(b, x), 40, 64, 3), "logits", 2),
    "int8 scores": (lambda b, x: quantized(b, scores(b, x), "int8", 0.2, 5), "logits", 2),
    "logit": (logit, "logits", 1),
    "sigmoid": (sigmoid, "probabilities", 1),
    "flattened sigmoid": (lambda b, x: reshape(b, sigmoid(b, x), 1, PIXELS), "probabilities", 1),
    "sigmoid with no channel": (lambda b, x: reshape(b, sigmoid(b, x), 1, 40, 64), "probabilities", 1),
    "uint8 sigmoid": (lambda b, x: quantized(b, sigmoid(b, x), "uint8", 1 / 256, 0), "probabilities", 1),
    "sigmoid in levels": (lambda b, x: b.mul(sigmoid(b, x), [255]), "probabilities", 1),
    "sigmoid in bytes": (lambda b, x: b.cast(b.mul(sigmoid(b, x), [255]), "uint8"), "probabilities", 1),
    "hard sigmoid": (lambda b, x: b.mul(unary(b, "RELU6", logit(b, x)), [1 / 6]), "probabilities", 1),
    "tanh": (lambda b, x: unary(b, "TANH", logit(b, x)), "probabilities", 1),
    "linear matte": (lambda b, x: linear(b, x, [1.02], [-0.01]), "probabilities", 1),
    "labels": (lambda b, x: argmax(b, scores(b, x)), "labels", 2),
    "many labels": (lambda b, x: argmax(b, scores(b, x, 300)), "labels", 299),
    "float labels": (lambda b, x: b.cast(argmax(b, scores(b, x)), "float32"), "labels", 2),
    "float labels with a channel": (
        lambda b, x: reshape(b, b.cast(argmax(b, scores(b, x)), "float32"), 1, 1, 40, 64),
        "labels",
        2,
    ),
    "flattened labels": (lambda b, x: reshape(b, argmax(b, scores(b, x)), 1, PIXELS), "labels", 2),
    "comparison": (compared, "labels", 1),
}


@pytest.mark.parametrize("name", HEADS)
def test_each_kind_of_output(segmenter, name):
    head, meaning, label = HEADS[name]
    segment = segmenter(model(head))
    assert segment.meaning == meaning
    # What a picture holds does not change how the next is read.
    for bright in (BRIGHT & False, BRIGHT | True, BRIGHT):
        result = segment(np.uint8(255 * bright), alpha=True)
        assert result.labels.dtype == (np.uint8 if label < 256 else np.uint16)
        np.testing.assert_array_equal(result.labels, bright * label)
        np.testing.assert_allclose(result.alpha, bright * 255, 0, 1)


def test_the_output_has_its_own_layout(segmenter):
    content = model(lambda b, x: scores(b, transpose(b, x, 0, 2, 3, 1)), (1, 3, 40, 64))
    np.testing.assert_array_equal(segmenter(content)(FRAME).labels, 2 * BRIGHT)


def test_an_open_input_that_is_channels_first(segmenter):
    content = model(lambda b, x: b.add(x, np.reshape([0, 0, 0.1], (3, 1, 1))), (1, 3, None, None))
    frame = np.uint8(BRIGHT[..., None] * [0, 255, 0])
    np.testing.assert_array_equal(segmenter(content)(frame).labels, 2 - BRIGHT)


def test_pixels_flattened_at_half_size(segmenter):
    content = model(lambda b, x: reshape(b, scores(b, b.max_pool(x)), 1, PIXELS // 4, 3))
    assert (segmenter(content)(FRAME).labels != 2 * BRIGHT).sum() <= 1


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_the_graph_shows_the_layout_of_a_cube(segmenter, order):
    content = model(lambda b, x: b.add(transpose(b, scores(b, x, 40), *order), [1]), (1, 40, 40, 3))
    np.testing.assert_array_equal(segmenter(content)(FRAME[:, :40]).labels, 39 * BRIGHT[:, :40])


def test_a_cube_of_unknown_layout_needs_the_option(segmenter):
    def head(b, x):
        return reshape(b, transpose(b, reshape(b, scores(b, x, 40), 1600, 40), 1, 0), 1, 40, 40, 40)

    content = model(head, (1, 40, 40, 3))
    with pytest.raises(ArgumentError, match="which axis holds the classes: give layout"):
        segmenter(content)
    labels = segmenter(content, layout="channels_first")(FRAME[:, :40]).labels
    np.testing.assert_array_equal(labels, 39 * BRIGHT[:, :40])


@pytest.mark.parametrize(("slope", "bias"), [(0.1, 0.4), (3, 0), (255, -1), (0.2, -0.1)])
def test_a_lone_score_of_unknown_meaning_needs_an_option(segmenter, slope, bias):
    content = model(lambda b, x: linear(b, x, [slope], [bias]))
    with pytest.raises(ArgumentError, match=r"give meaning .* or a threshold"):
        segmenter(content)
    segment = segmenter(content, threshold=bias + slope / 2)
    np.testing.assert_array_equal(segment(FRAME).labels, BRIGHT)
    with pytest.raises(ArgumentError, match="alpha needs to know"):
        segment(FRAME, alpha=True)
    alpha = segmenter(content, meaning="logits")(FRAME, alpha=True).alpha
    np.testing.assert_allclose(alpha, 255 / (1 + np.exp(-bias - slope * BRIGHT)), 0, 1)


def test_a_threshold_is_in_the_units_of_the_output(segmenter):
    ramp = np.tile(np.arange(0, 256, 4, np.uint8), (40, 1))
    content = model(lambda b, x: b.mul(unary(b, "LOGISTIC", logit(b, x)), [255]))
    expected = 255 / (1 + np.exp(10 - 20 * (ramp / 255))) > 200
    np.testing.assert_array_equal(segmenter(content, threshold=200)(ramp).labels, expected)


def test_a_matte_keeps_its_levels(segmenter):
    ramp = np.tile(np.arange(0, 256, 8, np.uint8).repeat(2), (40, 1))
    np.testing.assert_array_equal(
        segmenter(model(lambda b, x: linear(b, x, [1], [0])))(ramp, alpha=True).alpha, ramp
    )


def grid(b, x, stride, channels):
    return scores(b, x, channels, stride=stride)


NO_MASKS = {
    "boxes and scores": lambda b, x: [
        reshape(b, grid(b, x, 8, 12), 1, 192, 4),
        reshape(b, grid(b, x, 8, 6), 1, 192, 2),
    ],
    "boxes on one grid": lambda b, x: reshape(b, grid(b, x, 4, 4), 1, 256, 4),
    "anchors last": lambda b, x: reshape(b, grid(b, x, 8, 84), 1, 84, 64),
    "a coarse grid": lambda b, x: grid(b, x, 32, 255),
    "two grids": lambda b, x: [grid(b, x, 8, 18), grid(b, x, 16, 18)],
    "a classifier": lambda b, x: reshape(b, grid(b, x, 64, 1024), 1, 1024),
    "a classifier with four axes": lambda b, x: grid(b, x, 64, 10),
    "a crop": lambda b, x: b.conv2d(x, np.ones((2, 21, 21, 3)), padding="valid"),
}


@pytest.mark.parametrize("name", NO_MASKS)
def test_what_is_no_mask_is_refused(segmenter, name):
    with pytest.raises(ArgumentError, match="no mask of the 64x64 input, and may be a detector's"):
        segmenter(model(NO_MASKS[name], (1, 64, 64, 3)))


@pytest.mark.parametrize(
    ("head", "options", "message"),
    [
        (scores, {"threshold": 0.5}, "threshold has no effect"),
        (HEADS["labels"][0], {"threshold": 0.5}, "threshold has no effect"),
        (sigmoid, {"threshold": float("nan")}, "must be a finite number"),
        (sigmoid, {"threshold": 128}, "the output lies from 0 to 1"),
        (scores, {"video": True}, "video has no effect"),
        (scores, {"max_pixels": 100}, "max_pixels has no effect"),
        (scores, {"meaning": "labels"}, "has 3 values for each pixel"),
        (scores, {"meaning": "mask"}, "must be one of"),
        (scores, {"output": 1}, "there is no output 1"),
        (scores, {"output": -1}, "must be from 0"),
        (scores, {"std": (1, 0, 1)}, "std must not be 0"),
        (scores, {"mean": (0, 0)}, "one finite number or three"),
        (scores, {"mean": float("nan")}, "one finite number or three"),
        (scores, {"size": (1, 2, 3)}, "height, width"),
        (scores, {"num_threads": 0}, "must be from 1"),
        (HEADS["flattened"][0], {"size": (20, 32)}, "fixed at 40x64"),
    ],
)
def test_an_option_that_cannot_work_is_an_error(segmenter, head, options, message):
    with pytest.raises(ArgumentError, match=message):
        segmenter(model(head), **options)


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (FRAME / 255, {}, ArgumentTypeError, "must hold uint8"),
        ("in.png", {}, ArgumentTypeError, "uint8 array or a Pillow image"),
        (Image.new("F", (2, 2)), {}, ArgumentTypeError, "no fixed white"),
        (FRAME[None], {}, ArgumentError, r"shape \[1, 40, 64, 3\]"),
        (FRAME.transpose(2, 0, 1), {}, ArgumentError, r"shape \[3, 40, 64\]"),
        (FRAME[:0], {}, ArgumentError, r"shape \[0, 64, 3\]"),
        (FRAME, {"order": "rgba"}, ArgumentError, "order is 'rgba'"),
        (FRAME, {"guide": FRAME[..., 0]}, ArgumentError, "guide has no effect"),
    ],
)
def test_a_bad_frame_is_an_error_and_the_next_works(segmenter, frame, options, error, message):
    segment = segmenter(model(scores))
    with pytest.raises(error, match=message):
        segment(frame, **options)
    np.testing.assert_array_equal(segment(FRAME).labels, 2 * BRIGHT)


def test_nan_is_an_error_and_the_next_frame_works(segmenter):
    def head(b, x):
        ratio = b.builtin("DIV", [x, x], [Tensor(x.shape)], table("DivOptions"))[0]
        return scores(b, ratio)

    segment = segmenter(model(head))
    # The interpreter refuses to run while any array points into it, as one in a kept traceback would.
    with pytest.raises(ArgumentError) as kept:
        segment(FRAME)
    assert (segment(FRAME | 1).labels == 2).all()
    assert "holds NaN" in str(kept.value)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
def test_pillow_images(segmenter, mode):
    picture = Image.fromarray(FRAME.repeat(8, 0).repeat(8, 1)).convert(mode)
    segment = segmenter(model(scores))
    np.testing.assert_array_equal(segment(picture).labels, segment(np.asarray(picture.convert("RGB"))).labels)


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [
        ("uint8", None),
        ("int32", None),
        ("int64", None),
        ("float16", None),
        ("int8", Quantization((1 / 255,), (-128,))),
    ],
)
def test_each_type_of_input(segmenter, dtype, quantization):
    def head(b, x):
        if quantization:
            return scores(b, unary(b, "DEQUANTIZE", x))
        return scores(b, b.mul(b.cast(x, "float32"), [1 if dtype == "float16" else 1 / 255]))

    segment = segmenter(model(head, (2, 40, 64, 3), dtype=dtype, quantization=quantization))
    np.testing.assert_array_equal(segment(np.uint8(120 + 15 * BRIGHT)).labels, 2 * BRIGHT)


def test_the_orders_of_frame_and_model(segmenter):
    content = model(lambda b, x: b.add(x, [0]))
    orange = np.uint8([[[200, 100, 50]]])
    assert segmenter(content)(orange).labels == 0
    assert segmenter(content)(orange, order="bgr").labels == 2
    assert segmenter(content, bgr=True)(orange).labels == 2
    assert segmenter(content, bgr=True, mean=(0.7, 0, 0))(orange[..., ::-1], order="bgr").labels == 1


def fourth_channel(b, x):
    """A matte of the mean of the red and the fourth channel."""
    return unary(b, "RELU6", b.conv2d(x, np.reshape([0.5, 0, 0, 0.5], (1, 1, 1, 4))))


def test_the_fourth_channel(segmenter):
    content = model(fourth_channel, (1, 40, 64, 4))
    white = np.full((80, 128), 255, np.uint8)
    still, video = (segmenter(content, meaning="probabilities", video=video) for video in (False, True))

    def level(segment, **options):
        return segment(white, alpha=True, **options).alpha.mean()

    assert [level(still), level(still)] == pytest.approx([127.5, 127.5], abs=0.5)
    assert [level(video), level(video), level(video)] == pytest.approx([127.5, 191.2, 223.1], abs=1)
    assert level(video, guide=np.full((3, 5), 55, np.uint8)) == 155
    video.reset()
    assert level(video) == level(still)
    np.testing.assert_array_equal(
        still(0 * FRAME, alpha=True, guide=np.uint8(100 * BRIGHT)).alpha, 50 * BRIGHT
    )


def test_a_resizable_model_sees_a_frame_at_its_own_size_up_to_a_limit(segmenter):
    content = model(scores, OPEN)
    fine = np.indices((75, 101)).sum(0) % 2 == 1
    segment = segmenter(content)
    for bright in (fine, BRIGHT, fine[:1, :2]):
        np.testing.assert_array_equal(segment(np.uint8(255 * bright)).labels, 2 * bright)
    assert segment.scaled_down_to(2048, 2048) is None
    assert segment.scaled_down_to(4096, 4096) == (2048, 2048)
    small = segmenter(content, max_pixels=BRIGHT.size / 4)
    assert small.scaled_down_to(*BRIGHT.shape) == (20, 32)
    assert (small(FRAME).labels != 2 * BRIGHT).sum() <= 1


def test_results_are_the_callers(segmenter):
    segment = segmenter(model(scores), num_threads=2)
    frames = [np.roll(FRAME, shift, 1) for shift in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(partial(segment, alpha=True), frames))
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_array_equal(result.labels, frame[..., 0] // 127)
        np.testing.assert_array_equal(result.alpha, frame[..., 0])


def test_a_steady_stream_allocates_only_its_results(segmenter):
    segment = segmenter(model(fourth_channel, (1, 256, 256, 4)), meaning="probabilities", video=True)
    frame = np.zeros((720, 1280, 3), np.uint8)
    segment(frame)
    tracemalloc.start()
    result = segment(frame, alpha=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < result.labels.nbytes + result.alpha.nbytes + 8192


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("Mystery", "needs the custom op 'Mystery', which neither"),
        ("edgetpu-custom-op", "compiled for an Edge TPU"),
        ("TFLite_Detection_PostProcess", "is a detector's"),
    ],
)
def test_an_op_that_cannot_run_is_named(segmenter, op, message):
    with pytest.raises(tflite_ops.Error, match=message):
        segmenter(model(lambda b, x: b.custom(op, [x], [Tensor(x.shape)])[0]))


def test_a_flex_pool_gets_the_way_out(shared):
    with pytest.raises(tflite_ops.Error, match="`tflite-ops convert MODEL"):
        tflite_ops.Segmenter(shared / "models/from_tensorflow/scatter_nd_flex.tflite", runtime="litert")


@pytest.mark.parametrize(
    "name",
    [
        "hair_segmentation",
        "selfie_segmentation",
        "selfie_segmentation_landscape",
        "zoo/deeplab_aiseg_quant513",
        "zoo/deeplabv3_257_mv_gpu",
        "zoo/deeplabv3_mnv2_dm05_pascal_quant",
        "zoo/prisma-net",
        "zoo/slimnet_portrait",
        "zoo/unet_person_08",
    ],
)
def test_public_models_agree_with_pillow_around_stock_litert(shared, name):
    content = (shared / "models" / f"{name}.tflite").read_bytes()
    mean, std = (0.5, 0.5) if "deeplab" in name else (0, 1)
    # Any two sets of 8-bit kernels round apart, the runtime's own too. So both sides get the same ones here,
    # and test_quantized.py has ours.
    fuse = "quant" not in name
    segment = tflite_ops.Segmenter(content, mean=mean, std=std, num_threads=2, runtime="litert", fuse=fuse)
    portrait = Image.fromarray(skimage.data.astronaut())
    for frame in (np.asarray(portrait.resize((480, 900))), np.asarray(portrait.resize((1280, 720)))):
        labels = segment(frame).labels
        assert 0.01 < np.mean(labels > 0) < 0.9
        assert np.mean(labels == stock_labels(content, frame, mean, std)) >= 0.995
