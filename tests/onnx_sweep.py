"""ONNX's layers for segmentation, with seeded attributes, including those that PyTorch never exports."""

import itertools
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = 4
SHAPES = {1: (2, CHANNELS, 23), 2: (2, CHANNELS, 19, 26), 3: (1, CHANNELS, 7, 8, 9)}
COORDINATES = ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
ROUNDINGS = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
EXACT_SCALES = (0.25, 0.5, 0.75, 1.25, 1.5, 2, 3)
ROUNDED_SCALES = (0.3, 0.7, 1.1, 1.7)


class Layer:
    """A node that reads the input, or the input made so loud that exp() overflows, and then constants."""

    def __init__(self, op, *constants, source="x", **attributes):
        self.op, self.constants, self.source, self.attributes = op, constants, source, attributes

    def __repr__(self):
        listed = [c if c is None or np.ndim(c) < 2 else np.shape(c) for c in self.constants]
        return f"{self.op} {listed} {self.attributes}"


def draws(count, rng, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def resize(rank, rng, scales, **options):
    yield Layer("Resize", None, np.float32([1, 1, *rng.choices(scales, k=rank)]), **options)
    yield Layer("Resize", None, None, [*SHAPES[rank][:2], *draws(rank, rng, 1, 45)], **options)


def resizes(rank, rng):
    modes = [{"mode": "nearest", "nearest_mode": rounding} for rounding in ROUNDINGS] + [{"mode": "linear"}]
    modes += [{"mode": "cubic", "cubic_coeff_a": -0.5}] * (rank == 2)
    modes += [{"mode": "cubic", "exclude_outside": 1}] * (rank == 2)
    for mode, coordinates in itertools.product(modes, COORDINATES):
        if "nearest_mode" not in mode or coordinates != "half_pixel_symmetric":
            yield from resize(rank, rng, EXACT_SCALES, **mode, coordinate_transformation_mode=coordinates)
    yield Layer("Resize", None, np.float32([2]), axes=[rank + 1], mode="linear")
    yield Layer("Resize", None, np.float32([1, 1, *[2] * rank]))


def window(rank, rng):
    kernel = draws(rank, rng, 2, 4)
    pads = [rng.randint(0, size // 2) for size in kernel * 2]
    return {"kernel_shape": kernel, "strides": draws(rank, rng, 1, 3), "pads": pads}


def same_window(rank, rng, auto_pad, most_stride=2):
    return {
        "kernel_shape": draws(rank, rng, 2, 4),
        "strides": draws(rank, rng, 1, most_stride),
        "auto_pad": auto_pad,
    }


def pools(rank, rng):
    for ceil_mode, counts_padding, _ in itertools.product((0, 1), repeat=3):
        yield Layer("AveragePool", **window(rank, rng), ceil_mode=ceil_mode, count_include_pad=counts_padding)
        yield Layer("MaxPool", **window(rank, rng), ceil_mode=ceil_mode)
    for op in ("AveragePool", "MaxPool"):
        yield Layer(op, **same_window(rank, rng, "SAME_UPPER"))
        yield Layer(op, **same_window(rank, rng, "SAME_LOWER", most_stride=1))
        yield Layer(f"Global{op}")
    yield Layer("AveragePool", kernel_shape=[2] * rank, dilations=[2] * rank, pads=[1] * 2 * rank)


def convolution(op, rng, groups=1, **options):
    values = np.random.default_rng(rng.randrange(1000))
    weights = values.standard_normal((CHANNELS, CHANNELS // groups, *options["kernel_shape"]), np.float32) / 4
    return Layer(op, weights, values.standard_normal(CHANNELS, np.float32), group=groups, **options)


def convolutions(rank, rng):
    for groups in (1, 1, 2, CHANNELS) if rank < 3 else (1,):
        yield convolution("Conv", rng, groups, **window(rank, rng))
        yield convolution("Conv", rng, groups, **window(rank, rng), dilations=draws(rank, rng, 1, 2))
        yield convolution("Conv", rng, groups, **same_window(rank, rng, "SAME_UPPER"))
        yield convolution("Conv", rng, groups, **same_window(rank, rng, "SAME_LOWER", most_stride=1))
        options = window(rank, rng)
        extra = [rng.randrange(stride) for stride in options["strides"]]
        yield convolution("ConvTranspose", rng, groups, **options, output_padding=extra)
    if rank < 3:
        yield convolution("ConvTranspose", rng, **window(rank, rng), dilations=[2] * rank)
        for auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            yield convolution("ConvTranspose", rng, **same_window(rank, rng, auto_pad))


def cell_by_cell(rank, rng):
    for op in ("Softplus", "Mish", "Sigmoid", "Tanh", "Elu", "Selu", "Celu", "HardSwish", "Softsign"):
        yield Layer(op, source="loud")
    yield from (Layer(op, alpha=rng.uniform(0.2, 2)) for op in ("Elu", "Selu", "Celu", "LeakyRelu"))
    yield Layer("HardSigmoid", alpha=rng.random(), beta=rng.random())
    for axis in (1, -1):
        yield Layer("LogSoftmax", source="loud", axis=axis)
        yield Layer("Softmax", source="loud", axis=axis)
        yield Layer("ReduceLogSumExp", [axis], source="loud", keepdims=rng.randint(0, 1))
    yield Layer("InstanceNormalization", *np.float32([draws(CHANNELS, rng, 1, 3) for _ in range(2)]))
    yield Layer("ReduceMean", list(range(2, 2 + rank)), keepdims=rng.randint(0, 1))
    yield Layer("ArgMax", axis=1, keepdims=rng.randint(0, 1))


def rearrangements(rank, rng):
    def pads(low, high):
        return [0, 0, *draws(rank, rng, low, high), 0, 0, *draws(rank, rng, low, high)]

    yield Layer("Pad", pads(0, 3))
    yield Layer("Pad", pads(-2, 2), np.float32(1.5))
    yield from (Layer("Pad", pads(0, 3), mode=mode) for mode in ("reflect", "edge", "wrap"))
    yield Layer("Slice", [1], [-2], [-1])
    yield Layer("Slice", [1], [3], [1])
    if rank == 2:
        yield from (Layer("DepthToSpace", blocksize=2, mode=mode) for mode in ("DCR", "CRD"))


def at_fixed_sizes(rank, rng):
    for rounding, coordinates in itertools.product(ROUNDINGS, COORDINATES):
        yield from resize(
            rank, rng, ROUNDED_SCALES, nearest_mode=rounding, coordinate_transformation_mode=coordinates
        )
    yield from resize(rank, rng, ROUNDED_SCALES, mode="linear")
    for mode, excludes in itertools.product(("linear", "cubic"), (0, 1)) if rank == 2 else ():
        yield from resize(rank, rng, ROUNDED_SCALES, mode=mode, antialias=1, exclude_outside=excludes)
    for op in ("AveragePool", "MaxPool"):
        yield Layer(op, **same_window(rank, rng, "SAME_LOWER"))
    yield Layer("AveragePool", **same_window(rank, rng, "SAME_UPPER"), count_include_pad=1)
    yield Layer("MaxPool", kernel_shape=[2] * rank, dilations=[2] * rank, pads=[1] * 2 * rank)
    yield convolution("Conv", rng, **same_window(rank, rng, "SAME_LOWER"))


def layers(rank, *, resizable=False, seed=0):
    rng = random.Random(seed)
    families = [resizes, pools, convolutions, cell_by_cell, rearrangements] + [at_fixed_sizes] * (
        not resizable
    )
    return [layer for family in families for layer in family(rank, rng)]


def model_of(layers, shape, opset=19):
    """Has an output for each layer. A string in `shape` leaves that size open."""
    nodes = [helper.make_node("Mul", ["x", "volume"], ["loud"])]
    constants = {"volume": np.float32(60)}
    for number, layer in enumerate(layers):
        names = ["" if value is None else f"constant{number}.{n}" for n, value in enumerate(layer.constants)]
        constants |= {name: value for name, value in zip(names, layer.constants, strict=True) if name}
        inputs = [layer.source, *names]
        nodes.append(helper.make_node(layer.op, inputs, [f"y{number}"], f"layer{number}", **layer.attributes))
    graph = helper.make_graph(
        nodes,
        "sweep",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [onnx.ValueInfoProto(name=f"y{number}") for number in range(len(layers))],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
