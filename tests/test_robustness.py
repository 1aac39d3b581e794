"""Limits, memory, threads and fork, on the real runtimes. tests/cc has the same under sanitizers."""

import gc
import mmap
import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import pytest
from flatbuffers import flexbuffers
from running import WAYS, load, run

import tflite_ops
from tflite_ops.graph import Tensor, read_model, write_model

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

X = np.random.default_rng(0).random((1, 64, 64, 3), np.float32)
CELL = np.zeros((1, 1, 1, 1), np.float32)


@pytest.fixture(scope="module")
def network():
    """Large enough to be shared between threads."""
    return networks.segnet_basic(64, width=16, kernel=5, levels=2)


def needs_linux():
    if sys.platform != "linux":
        pytest.skip("it takes Linux's /proc and limits")


def memory():
    """The process's address space and its resident part, in bytes."""
    needs_linux()
    return [int(pages) * mmap.PAGESIZE for pages in Path("/proc/self/statm").read_text().split()[:2]]


def in_a_fork(action):
    """What `action` returns in a child process, or the text of its error."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def report():
        try:
            theirs.send(action())
        except Exception as error:
            theirs.send(str(error))

    child = context.Process(target=report, daemon=True)
    child.start()
    theirs.close()
    assert ours.poll(120), "the child hangs"
    result = ours.recv()
    child.join()
    assert child.exitcode == 0
    return result


def under_caps(action):
    """Gives `action` 256 MB of new memory and 2 seconds of processor time."""
    needs_linux()
    import resource

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + (256 << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
        return action()

    return in_a_fork(capped)


def unpool_model(shape=CELL.shape, **options):
    builder = tflite_ops.ModelBuilder()
    inputs = [builder.input(shape), builder.input(shape)]
    options = bytes(flexbuffers.Dumps({"version": 1, "kernel": [2, 2]} | options))
    return builder.build(*builder.custom("TfliteOpsMaxUnpool", inputs, [Tensor(shape)], options))


TOO_LARGE = [
    ({"kernel": [2] * 4}, "must be 1 to 3 spatial axes"),
    ({"shape": (1,) * 9}, "has rank 9, but must have rank 4"),
    ({"kernel": [2**20 + 1, 1]}, "must be from 1 to 1048576"),
    ({"kernel": [1025, 1024]}, "is too large"),
    ({"stride": [2**31, 1]}, "must be from 1 to 1048576"),
    ({"dilation": [2**20, 1]}, "is too large"),
    ({"output_size": [2**16, 2**15]}, "the limit is 2147483647 elements"),
    ({"output_size": [2**62, 2**62]}, "is too large"),
]


@pytest.mark.parametrize("way", ["interpreter", "resolver"])
@pytest.mark.parametrize(("options", "message"), TOO_LARGE)
def test_a_model_past_a_limit_is_refused_at_once(runtime, way, options, message):
    interpreter = load(unpool_model(**options), runtime, way)
    assert message in under_caps(interpreter.allocate_tensors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel_size": 2**11}, "is too large"),
        ({"output_size": (2**20, 2**20 + 1)}, f"limit is {2**40} elements"),
    ],
)
def test_an_array_past_a_limit_is_refused_at_once(arguments, message):
    assert message in under_caps(lambda: tflite_ops.max_unpool(CELL, CELL, **{"kernel_size": 2} | arguments))


def test_a_transposed_convolution_with_a_huge_stride_is_refused_at_once(runtime):
    builder = tflite_ops.ModelBuilder()
    model = builder.build(builder.transpose_conv_bias(builder.input(CELL.shape), CELL, stride=40_000))
    assert "is too large" in under_caps(load(model, runtime).allocate_tensors)


def test_the_largest_window_runs(runtime):
    interpreter = load(unpool_model(kernel=[1024, 1024]), runtime)
    [y] = run(interpreter, CELL + 7, CELL + 2**20 - 1)
    assert y.shape == (1, 1024, 1024, 1)
    assert y.sum() == y[0, -1, -1, 0] == 7


@pytest.mark.parametrize("way", WAYS)
def test_a_constant_is_refused_as_an_output(runtime, way):
    builder = tflite_ops.ModelBuilder()
    builder.max_unpooling_2d(builder.input(CELL.shape), builder.input(CELL.shape))
    builder.graph.nodes[0].outputs = [builder.constant(np.zeros((1, 2, 2, 1), np.float32))]
    with pytest.raises(RuntimeError, match="is a constant, but an output must be writable"):
        run(load(builder.build(*builder.graph.nodes[0].outputs), runtime, way), CELL, CELL)


def test_running_out_of_memory_is_an_error(runtime):
    builder = tflite_ops.ModelBuilder()
    values, indices = builder.input(CELL.shape), builder.input(CELL.shape)
    # Only a tensor between two of our nodes is large, so the failing allocation is ours.
    large = builder.max_unpool(values, indices, 2, output_size=(2**14, 2**14))
    model = builder.build(*builder.max_pool_with_argmax(large, 2**10))
    assert "out of memory" in under_caps(load(model, runtime).allocate_tensors)


def test_memory_is_given_back_after_a_resize_to_a_smaller_picture(runtime):
    net = networks.Layers(0)
    pooled, _ = net.pool(net.input((1, None, None, 1)))
    wide = net.conv(pooled, 64)
    # The wide tensor must exist whole, since every row of the output reads its first.
    model = net.build(net.conv(net.add(wide, net.slice(wide, [0, 0], size=[1, 1])), 1))
    interpreter = load(model, runtime)
    run(interpreter, np.ones((1, 1024, 1024, 1)))
    large = memory()[1]
    run(interpreter, np.ones((1, 32, 32, 1)))
    assert large - memory()[1] > 48 << 20


def test_eight_interpreters_on_eight_threads(runtime, network):
    ways = WAYS * 2
    expected = [run(load(network, runtime, way, num_threads=2), X)[0] for way in ways]

    def work(way):
        interpreter = load(network, runtime, way, num_threads=2)
        return [run(interpreter, X)[0] for _ in range(10)]

    with ThreadPoolExecutor(8) as threads:
        for results, wanted in zip(threads.map(work, ways, timeout=120), expected, strict=True):
            np.testing.assert_array_equal(results, [wanted] * 10)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_an_interpreter_with_threads_works_after_fork(runtime, network):
    # XNNPACK's own threads do not survive a fork, so every node here is ours.
    interpreter = load(network, runtime, xnnpack=False, num_threads=2)
    [expected] = run(interpreter, X)
    np.testing.assert_array_equal(in_a_fork(lambda: run(interpreter, X)[0]), expected)
    np.testing.assert_array_equal(run(interpreter, X)[0], expected)


def test_10000_lives_leave_no_memory_or_threads(runtime):
    # LiteRT 2.1.2 itself leaks a model's signatures.
    unsigned = read_model(unpool_model())
    unsigned.main.signatures = []
    model = write_model(unsigned)

    def live(count):
        for life in range(1, count + 1):
            run(load(model, runtime, xnnpack=False, num_threads=2), CELL, CELL)
            # ctypes leaves cycles behind, which would pile up and count as growth.
            if life % 500 == 0:
                gc.collect()
        return memory()[1], len(os.listdir("/proc/self/task"))

    (resident, threads), (resident_after, threads_after) = live(1000), live(10_000)
    assert resident_after - resident < 1 << 20
    assert threads_after <= threads
