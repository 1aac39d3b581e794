"""A standard pair in builtins, all of which XNNPACK runs.

XNNPACK has no comparison, selection or scatter, so the choice of a cell is made in float arithmetic that is
exact for finite values. The indices become a mask of the image's size.
"""

import math

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.graph import Graph, Node, Tensor, table
from tflite_ops.graph.schema import enum_code


def suits(pool: Node) -> bool:
    return pool.inputs[0].sizes[3] is not None


def lower(graph: Graph, pool: Node) -> None:
    kernel, image, (values, indices) = pool_options(pool).kernel, pool.inputs[0], pool.outputs
    batch, height, width, channels = values.sizes
    rows = batch and height and batch * height
    # In these two shapes a pooled value broadcasts over its window.
    windows, cells = (rows, kernel[0], width, kernel[1], channels), (rows, 1, width, 1, channels)
    # A power of two, so that every multiple is exact, and small enough to give each cell a rank below 1.
    step = 0.5 ** math.ceil(math.log2(math.prod(kernel)))
    ranks = step * np.arange(math.prod(kernel)).reshape(1, kernel[0], 1, kernel[1], 1)

    emit = Emitter()

    def maximum(x: Tensor) -> Tensor:
        fields = dict(zip(("filterHeight", "filterWidth", "strideH", "strideW"), kernel * 2, strict=True))
        options = table("Pool2DOptions", padding=enum_code("Padding", "VALID"), **fields)
        return emit.op("MAX_POOL_2D", [x], values.sizes, options=options)

    best = maximum(image)
    # 0 for the cells that hold the maximum, and -1 for the rest.
    losing = emit.op(
        "FLOOR", [emit.binary("SUB", emit.reshape(image, windows), emit.reshape(best, cells), "RELU_N1_TO_1")]
    )
    # No two cells of a window have the same score, and the first maximum has the highest.
    scores = emit.binary("SUB", losing, ranks)
    threshold = emit.binary("SUB", maximum(emit.reshape(scores, image.sizes)), step)
    # `step` for the winner, and 0 for the rest.
    mask = emit.binary("SUB", scores, emit.reshape(threshold, cells), "RELU")
    emit.replace(graph, pool, [best])

    for unpool in graph.readers(indices):
        emit = Emitter()
        spread = emit.binary("MUL", mask, emit.reshape(emit.binary("MUL", unpool.inputs[0], 1 / step), cells))
        emit.replace(graph, unpool, [emit.reshape(spread, image.sizes)])
