"""Each kind of mistranslation is caught under each kind of head and example, and a sound twin is not."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from convert.helpers import TARGETS, noise, run
from networks import Layers

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert.base import evaluate
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Tensor, table

SHAPE = (1, 12, 16, 3)
FAULTS = ("shifted resize", "wrong pad", "dropped bias", "swapped channels")
EXAMPLES = {"default": None, "zeros": np.zeros(SHAPE), "ones": np.ones(SHAPE), "noise": noise(*SHAPE)}


def unary(net, op, x, options=None):
    return net.builtin(op, [x], [Tensor(x.shape, shape_signature=x.shape_signature)], options)[0]


def softmax(net, x, beta=1.0):
    return unary(net, "SOFTMAX", x, table("SoftmaxOptions", beta=beta))


def argmax(net, x):
    labels = Tensor(x.shape[:3], np.dtype(np.int64))
    return net.builtin(
        "ARG_MAX", [x, Tensor.constant(3, np.int32)], [labels], table("ArgMaxOptions", outputType=4)
    )[0]


def threshold(net, x):
    return net.builtin("GREATER", [x, net.constant(np.float32(0))], [Tensor(x.shape, np.dtype(bool))])[0]


def resize(net, x, is_shifted=False):
    size = [2 * n for n in x.shape[1:3]]
    options = table("ResizeBilinearOptions", halfPixelCenters=not is_shifted)
    result = Tensor((1, *size, x.shape[3]))
    return net.builtin("RESIZE_BILINEAR", [x, Tensor.constant(size, np.int32)], [result], options)[0]


HEADS = {
    "logits": lambda net, x: x,
    "softmax": softmax,
    "sigmoid": lambda net, x: unary(net, "LOGISTIC", x),
    "cropped sigmoid": lambda net, x: net.slice(
        unary(net, "LOGISTIC", x), [0, 0, 0, 1], size=[*x.shape[:3], 1]
    ),
    "tanh": lambda net, x: unary(net, "TANH", x),
    "argmax": argmax,
    "argmax of a softmax": lambda net, x: argmax(net, softmax(net, x)),
    "threshold": threshold,
    "clamp": lambda net, x: unary(net, "RELU6", x),
    "fused clamp": lambda net, x: net.add(x, np.float32(1), activation="relu6"),
}


def network(head, fault=None):
    """Class 0 wins by far on any input, as background does on noise, so every head hides the fault."""
    net = Layers(0)
    rows = (2, 0) if fault == "wrong pad" else (1, 1)
    x = net.pad(net.input(SHAPE), [(0, 0), rows, (1, 1), (0, 0)])
    x = unary(net, "TANH", net.conv(x, 4, 3, padding="valid"))
    values, unpool = net.pool(x)
    x = unpool(values)
    weights = net.random.normal(size=(3, 1, 1, 4))
    if fault == "swapped channels":
        weights = weights[[0, 2, 1]]
    bias = np.float32([40, -40, -40]) + (0 if fault == "dropped bias" else np.float32([1, -2, 1]))
    x = resize(net, net.conv2d(x, weights, bias), is_shifted=fault == "shifted resize")
    return net.build(HEADS[head](net, x))


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(faulty_export, fault, head, example):
    right, wrong = network(head), network(head, fault)
    if head != "logits":
        np.testing.assert_allclose(*(run(model, noise(*SHAPE))[0] for model in (right, wrong)), atol=1e-9)
    faulty_export(right, wrong)
    with pytest.raises(ConversionError, match="disagrees"):
        convert(b"", EXAMPLES[example])


@pytest.mark.parametrize("quantize", [None, "float16"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("head", HEADS)
def test_the_sound_network_passes(head, target, quantize):
    source, x = network(head), noise(*SHAPE)
    model = convert(source, EXAMPLES["zeros"], target=target, quantize=quantize)
    np.testing.assert_allclose(run(model, x)[0], run(source, x)[0], atol=0.02)


def one_layer(layer, shape=SHAPE):
    net = ModelBuilder()
    return net.build(layer(net, net.input(shape)))


def square(net, x):
    return unary(net, "SQUARE", x)


def overflowing_square(net, x):
    """Infinite from 128 on. A LOG would hide that, as XNNPACK's AVX2 kernel takes infinity to 88."""
    return net.mul(square(net, net.mul(x, np.float32(2**57))), np.float32(2**-114))


def test_an_overflow_that_needs_levels_up_to_255_is_caught(faulty_export):
    faulty_export(one_layer(square), one_layer(overflowing_square))
    with pytest.raises(ConversionError, match=r"picture in 0\.\.255.*inf instead of"):
        convert(b"")


def test_an_overflow_in_the_source_itself_is_not_held_against_the_file(faulty_export):
    faulty_export(one_layer(overflowing_square), one_layer(square))
    convert(b"")


def test_a_constant_example_is_never_all_that_is_checked():
    source = one_layer(lambda net, x: unary(net, "SQRT", net.add(x, np.float32(-1000))))
    with pytest.raises(ConversionError, match="example inputs are constant"):
        convert(source, np.full(SHAPE, 2000.0))
    convert(source, 2000 + noise(*SHAPE))


def test_a_fault_that_needs_negative_values_is_caught(faulty_export):
    faulty_export(one_layer(lambda net, x: net.prelu(x, [0.1] * 3)), one_layer(lambda net, x: net.relu(x)))
    with pytest.raises(ConversionError, match=r"in -1\.\.1"):
        convert(b"")


@pytest.mark.parametrize("head", ["softmax", "sigmoid", "tanh", "argmax"])
def test_an_op_that_has_crept_in_before_the_head_is_caught(faulty_export, head):
    def layers(net, x, is_swapped):
        x = net.add(unary(net, "SIN", x), np.float32([40, -40, -40]))
        if is_swapped:
            order = Tensor.constant([0, 2, 1], np.int32)
            [x] = net.builtin("GATHER", [x, order], [Tensor(x.shape)], table("GatherOptions", axis=3))
        return HEADS[head](net, x)

    faulty_export(*(one_layer(partial(layers, is_swapped=is_swapped)) for is_swapped in (False, True)))
    with pytest.raises(ConversionError, match="disagrees"):
        convert(b"")


def test_a_masked_class_does_not_hide_the_others(faulty_export):
    def masked(offset):
        return one_layer(lambda net, x: softmax(net, net.add(x, np.float32([-1e9, 0, offset]))))

    faulty_export(masked(-40), masked(-45))
    with pytest.raises(ConversionError, match="SOFTMAX"):
        convert(b"")


def test_a_fault_that_needs_another_size_is_caught(faulty_export):
    def halving(padding):
        return one_layer(lambda net, x: net.max_pool(x, 2, 2, padding=padding), (1, None, None, 3))

    faulty_export(halving("same"), halving("valid"))
    with pytest.raises(ConversionError, match=r"\(1, 65, 67, 3\).*the shape is"):
        convert(b"")


def test_a_fault_that_needs_unequal_inputs_is_caught(faulty_export):
    def summed(with_zeros):
        net = ModelBuilder()
        x, like = (net.input((1, None, None, 2)) for _ in range(2))
        return net.build(net.relu(net.add(x, net.mul(like, np.float32(0))) if with_zeros else x))

    faulty_export(summed(True), summed(False))
    with pytest.raises(ConversionError, match=r"\(1, 1, 1, 2\) and \(1, 64, 64, 2\)"):
        convert(b"")


def test_a_fault_that_needs_the_callers_picture_is_caught(faulty_export):
    faulty_export(one_layer(lambda net, x: net.mul(x, np.float32(1))), one_layer(capped))
    convert(b"")
    with pytest.raises(ConversionError, match="input 1 of check_on"):
        convert(b"", check_on=[noise(*SHAPE), 4000 * noise(*SHAPE)])


def capped(net, x):
    return net.builtin("MINIMUM", [x, net.constant(np.float32(1000))], [Tensor(x.shape)])[0]


def test_layers_after_a_head_that_never_varies_are_not_taken_on_trust():
    def mask(net, x):
        return resize(net, net.cast(threshold(net, net.add(x, np.float32(-1000))), "float32"))

    with pytest.raises(ConversionError, match=r"flat on every input.*check_on"):
        convert(one_layer(mask))
    convert(one_layer(mask), check_on=[2000 * noise(*SHAPE)])


def test_the_scores_of_a_later_head_can_prove_them(faulty_export):
    def labels(is_shifted):
        def layers(net, x):
            scores = net.add(unary(net, "TANH", x), np.float32([3, 0, 0]))
            return argmax(net, resize(net, softmax(net, scores), is_shifted))

        return one_layer(layers)

    convert(labels(False))
    faulty_export(labels(False), labels(True))
    with pytest.raises(ConversionError, match="ARG_MAX"):
        convert(b"")


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]])
def test_a_head_may_move_before_a_pixel_shuffle_that_stays_the_same(faulty_export, order):
    def shuffled(is_moved, order):
        def layers(net, x):
            x = net.conv2d(unary(net, "TANH", x), noise(4, 1, 1, 3)[order], np.full(4, -100))
            x = net.relu(x) if is_moved else x
            [x] = net.builtin(
                "DEPTH_TO_SPACE", [x], [Tensor((1, 24, 32, 1))], table("DepthToSpaceOptions", blockSize=2)
            )
            return x if is_moved else net.relu(x)

        return one_layer(layers)

    faulty_export(shuffled(False, [0, 1, 2, 3]), shuffled(True, order))
    with nullcontext() if order == sorted(order) else pytest.raises(ConversionError, match="disagrees"):
        convert(b"")


def test_a_converter_may_fold_a_scale_and_a_shift_into_the_softmax(faulty_export):
    def spelled_out(net, x):
        brightness = net.conv2d(x, np.ones((1, 1, 1, 3)))
        return softmax(net, net.add(net.mul(x, np.float32(2)), brightness))

    faulty_export(one_layer(spelled_out), one_layer(lambda net, x: softmax(net, x, beta=2.0)))
    convert(b"")


def test_rounding_that_the_source_magnifies_too_is_no_fault(faulty_export):
    def waves(*factors):
        def layer(net, x):
            for factor in factors:
                x = net.mul(x, np.float32(factor))
            return unary(net, "SIN", x)

        return one_layer(layer)

    x = np.full(SHAPE, 255) * np.abs(noise(*SHAPE))
    assert np.abs(run(waves(7, 30), x)[0] - run(waves(210), x)[0]).max() > 1e-3
    faulty_export(waves(7, 30), waves(210))
    convert(b"")


@pytest.mark.parametrize("target", TARGETS)
def test_the_file_is_run_as_its_user_will_run_it(monkeypatch, target):
    """Only the runtime that the target is for gets the fault, which no other run would show."""
    right, wrong = (one_layer(lambda net, x, k=k: net.mul(x, np.float32(k))) for k in (2, 3))
    ours, module = evaluate.Interpreter, evaluate.interpreter_module()
    if target == "plugin":
        monkeypatch.setattr(
            evaluate,
            "Interpreter",
            lambda model_content, fuse=True, **rest: ours(
                model_content=wrong if fuse else model_content, **rest
            ),
        )
    else:
        bare = type(
            "Stock", (), {"Interpreter": lambda model_content: module.Interpreter(model_content=wrong)}
        )
        monkeypatch.setattr(evaluate, "interpreter_module", lambda: bare)
    with pytest.raises(ConversionError, match="disagrees"):
        convert(right, target=target)
