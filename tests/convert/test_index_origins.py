"""The builder, the converter and the delegate agree on what a standard unpool's indices mean."""

import re
from pathlib import Path

import numpy as np
import pytest
from convert.helpers import assert_same, noise, run

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.graph import table
from tflite_ops.graph.origins import ONLY_MOVES_VALUES, standard_index

SHAPE = (2, 4, 4, 3)


def expanded_and_squeezed(emit, x):
    wider = emit.op("EXPAND_DIMS", [x, as_tensor(0)], [1, *x.shape])
    return emit.op("SQUEEZE", [wider], x.shape, options=table("SqueezeOptions", squeezeDims=[0]))


def joined(emit, x):
    halves = [emit.slice(x, [0, row, 0, 0], [2, 1, 2, 3]) for row in (1, 0)]
    return emit.op("CONCATENATION", halves, x.shape, options=table("ConcatenationOptions", axis=1))


def padded(emit, x):
    bounds = map(as_tensor, ([0] * 4, x.shape, [1] * 4))
    wider = emit.pad(x, [(0, 0), (1, 0), (0, 0), (0, 0)])
    return emit.op("STRIDED_SLICE", [wider, *bounds], x.shape, options=table("StridedSliceOptions"))


ROUTES = {
    "straight": lambda emit, x: x,
    "reshaped": lambda emit, x: emit.reshape(emit.flatten(x), x.shape),
    "transposed": lambda emit, x: emit.op("TRANSPOSE", [x, as_tensor([0, 2, 1, 3])]),
    "squeezed": expanded_and_squeezed,
    "joined": joined,
    "padded": padded,
    # Arithmetic hides the origin. What it leaves is an index under any reading.
    "computed": lambda emit, x: emit.binary("MINIMUM", x, 3),
}
POOLS = {
    "window": lambda net, x: net.max_pooling_with_argmax_2d(x),
    "image": lambda net, x: net.tf_max_pool_with_argmax(x, index_type="int32"),
    "tensor": lambda net, x: net.tf_max_pool_with_argmax(x, include_batch_in_index=True, index_type="int32"),
    "own": lambda net, x: net.max_pool_with_argmax(x),
}


@pytest.mark.parametrize("index_type", ["float32", "int32"])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("pool", POOLS)
def test_the_delegate_reads_indices_as_python_says(runtime, pool, route, index_type):
    def network(unpool):
        net, emit = ModelBuilder(), Emitter()
        values, indices = POOLS[pool](net, net.input(SHAPE))
        # They move as floats, since the XNNPACK of tflite-runtime 2.14 fails on a transpose of int32.
        indices = emit.cast(ROUTES[route](emit, emit.cast(indices, np.float32)), index_type)
        net.graph.nodes += emit.nodes
        return net.build(unpool(net, values, indices))

    def spelled_out(net, values, indices):
        return net.max_unpool(values, net.cast(indices, "int32"), index=standard_index(net.graph, indices))

    x, standard = noise(*SHAPE), network(ModelBuilder.max_unpooling_2d)
    expected = run(network(spelled_out), x, runtime=runtime)
    assert np.any(expected[0])
    assert_same(run(standard, x, runtime=runtime), expected)
    assert_same(run(convert(standard), x, runtime=runtime), expected)


def test_both_languages_follow_the_same_ops():
    sources = "".join(path.read_text() for path in (Path(__file__).parents[2] / "cc").rglob("*.cc"))
    [listed] = re.findall(r"kMoves\[\] = \{(.*?)\}", sources, re.DOTALL)
    theirs = {name.upper() for name in re.findall(r"abi::k(\w+)", listed)}
    assert theirs == {name.replace("_", "") for name in ONLY_MOVES_VALUES}
