"""Unpools that are spelled with scatter_nd, and scatters that only look like one."""

import numpy as np
import pytest
from convert.helpers import OWN, STANDARD, assert_same, many_ties, noise, ops, run

from tflite_ops import ModelBuilder, convert
from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.errors import ConversionError
from tflite_ops.graph import table


def flat(emit, values, indices, shape):
    size = emit.vector([shape[0] * shape[1] * shape[2] * shape[3]])
    inputs = [emit.reshape(indices, [None, 1]), emit.reshape(values, [None]), size]
    return emit.reshape(emit.op("SCATTER_ND", inputs, [None], np.float32), shape)


def by_coordinates(emit, values, indices, shape, swap=False):
    zeros = emit.binary("MUL", indices, 0)
    batch = emit.binary("ADD", zeros, emit.reshape(emit.count_to(shape[0]), [None, 1, 1, 1]))
    row = emit.binary("FLOOR_DIV", indices, shape[2] * shape[3])
    column = emit.binary("FLOOR_MOD", emit.binary("FLOOR_DIV", indices, shape[3]), shape[2])
    coordinates = [
        batch,
        *((column, row) if swap else (row, column)),
        emit.binary("ADD", zeros, np.arange(shape[3])),
    ]
    packed = emit.op(
        "PACK", coordinates, [*indices.sizes, 4], options=table("PackOptions", valuesCount=4, axis=4)
    )
    sizes = [size if isinstance(size, int) else None for size in shape]
    return emit.op("SCATTER_ND", [packed, values, emit.vector(shape)], sizes, np.float32)


def segnet(shape, spelling, kernel=2, doubled=False, with_batch=False):
    net, emit = ModelBuilder(), Emitter()
    x = net.input(shape)
    values, indices = net.tf_max_pool_with_argmax(x, kernel, 2, include_batch_in_index=with_batch)
    values = net.mul(values, 3.0)
    batch, height, width, channels = emit.sizes_of(values if doubled else x)
    size = [batch, height * (1 + doubled), width * (1 + doubled), channels]
    y = spelling(emit, values, emit.cast(indices, np.int32), size)
    net.graph.nodes += emit.nodes
    return net.build(y)


def converts_exactly(source, shapes, runtime):
    model = convert(source)
    for shape in shapes:
        assert_same(run(model, many_ties(*shape), runtime=runtime), run(source, many_ties(*shape)))
    return set(ops(model)) - {"MUL"}


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize(("spelling", "with_batch"), [(flat, True), (by_coordinates, False)])
def test_fixed_sizes_become_the_standard_pair(runtime, spelling, with_batch, batch):
    source = segnet((batch, 4, 6, 3), spelling, with_batch=with_batch)
    assert converts_exactly(source, [(batch or 5, 4, 6, 3)], runtime) == STANDARD


@pytest.mark.parametrize("doubled", [False, True])
@pytest.mark.parametrize(("spelling", "with_batch"), [(flat, True), (by_coordinates, False)])
def test_open_sizes_stay_open(runtime, spelling, with_batch, doubled):
    source = segnet((None, None, None, 3), spelling, doubled=doubled, with_batch=with_batch)
    assert converts_exactly(source, [(1, 4, 6, 3), (3, 7, 9, 3)], runtime) == OWN


def test_overlapping_writes_add_up(runtime):
    assert converts_exactly(segnet((1, 7, 8, 2), flat, kernel=3), [(1, 7, 8, 2)], runtime) == OWN


def test_a_source_that_scatters_every_image_into_the_first_still_does(runtime):
    assert converts_exactly(segnet((None, 4, 4, 2), flat), [(1, 4, 4, 2), (3, 4, 4, 2)], runtime) == OWN


def test_an_op_before_the_last_reshape(runtime):
    def with_relu(emit, values, indices, shape):
        flat(emit, values, indices, shape)
        return emit.reshape(emit.op("ABS", emit.nodes.pop().inputs[:1]), shape)

    assert converts_exactly(segnet((1, 4, 4, 2), with_relu), [(1, 4, 4, 2)], runtime) == {
        *STANDARD,
        "ABS",
    }


def test_a_scatter_into_zeros_with_int64_division(runtime):
    def into_zeros(emit, values, indices, shape):
        wide = emit.binary("MUL", emit.cast(indices, np.int64), 3)
        divided = emit.binary("FlexFloorDiv", wide, 3)
        emit.nodes[-1].custom_options = b"\0"
        scattered = flat(emit, values, emit.cast(divided, np.int32), shape)
        zeros = emit.op("FILL", [emit.vector(shape), as_tensor(0, np.float32)], scattered.sizes, np.float32)
        return emit.binary("ADD", zeros, scattered)

    model, x = convert(segnet((None, 4, 4, 2), into_zeros, with_batch=True)), noise(3, 4, 4, 2)
    assert set(ops(model)) == {*STANDARD, "MUL"}
    assert_same(run(model, x, runtime=runtime), run(segnet(x.shape, flat, with_batch=True), x))


def transposing(emit, values, indices, shape):
    return by_coordinates(emit, values, indices, shape, swap=True)


def wrong_at_the_last_cell(emit, values, indices, shape):
    return flat(emit, values, emit.binary("FLOOR_MOD", indices, int(np.prod(shape)) - 1), shape)


@pytest.mark.parametrize("spelling", [transposing, wrong_at_the_last_cell])
def test_a_lookalike_is_kept(runtime, spelling):
    source = segnet((1, 16, 16, 2), spelling)
    assert "SCATTER_ND" in converts_exactly(source, [(1, 16, 16, 2)], runtime)
    with pytest.raises(ConversionError, match="not an unpool"):
        convert(source, (noise(1, 16, 16, 2),), target="mediapipe")
