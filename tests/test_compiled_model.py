"""Our delegate in LiteRT's CompiledModel."""

import ctypes
import importlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import pytest
from running import load, run

import tflite_ops
from tflite_ops import ArgumentError, ModelBuilder, native
from tflite_ops.graph import Tensor, read_model, write_model
from tflite_ops.runtime import groups

INK = Path(__file__).parents[1] / "models" / "ink.tflite"


@pytest.fixture
def litert(runtime, has_compiled_model):
    if runtime != "litert" or not has_compiled_model:
        pytest.skip("CompiledModel is LiteRT's, from 2.3 on")
    return importlib.import_module("ai_edge_litert.compiled_model")


def run_compiled(model, *inputs, signature=0):
    """With new buffers each time, which makes the runtime move the tensors."""
    sources, targets = model.create_input_buffers(signature), model.create_output_buffers(signature)
    for buffer, x in zip(sources, inputs, strict=True):
        buffer.write(x)
    model.run_by_index(signature, sources, targets)
    details = [buffer.get_tensor_details() for buffer in targets]
    return [
        buffer.read(np.prod(detail["shape"]), np.dtype(detail["dtype"])).reshape(detail["shape"])
        for buffer, detail in zip(targets, details, strict=True)
    ]


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def own_pair():
    """Only we can run it."""
    builder = ModelBuilder()
    x = builder.input((1, 2, 2, 1))
    return builder.build(builder.max_unpool(*builder.max_pool_with_argmax(x, index="image"), index="image"))


def assert_same_as_the_interpreter(content, model, shape):
    interpreter = load(content, "litert")
    for seed in range(2):
        x = noise(shape, seed)
        np.testing.assert_array_equal(run_compiled(model, x)[0], run(interpreter, x)[0])
    assert [group.nodes for group in groups(model)] == [group.nodes for group in groups(interpreter)] != []


def test_our_own_ops_run_in_litert_s_own_object(litert):
    model = tflite_ops.CompiledModel(model_content=own_pair())
    assert isinstance(model, litert.CompiledModel)
    assert run_compiled(model, np.float32([1, 4, 2, 3]))[0].ravel().tolist() == [0, 4, 0, 0]


@pytest.mark.parametrize("threads", [None, 2])
def test_enet_gives_the_interpreter_s_results(litert, threads):
    content = networks.enet(size=64)
    model = tflite_ops.CompiledModel(model_content=content, num_threads=threads)
    assert_same_as_the_interpreter(content, model, (1, 64, 64, 3))


@pytest.mark.parametrize("name", ["hair_segmentation", "selfie_segmentation", "from_tensorflow/addons_int64"])
def test_public_models_give_the_interpreter_s_results(litert, shared, name):
    path = shared / "models" / f"{name}.tflite"
    content = path.read_bytes()
    shape = read_model(content).main.inputs[0].shape
    assert_same_as_the_interpreter(content, tflite_ops.CompiledModel(path), shape)


def test_an_open_size_follows_a_resize(litert):
    model = tflite_ops.CompiledModel(INK)
    channels = read_model(INK.read_bytes()).main.inputs[0].shape[3]
    for shape in [(1, 32, 48, channels), (1, 72, 40, channels)]:
        model.resize_input_tensor(0, shape)
        assert_same_as_the_interpreter(INK.read_bytes(), model, shape)


@pytest.mark.parametrize("resized", [True, False], ids=["by a call", "by the input's buffer"])
def test_an_output_buffer_from_before_a_resize_is_refused(litert, resized):
    model, large = tflite_ops.CompiledModel(INK), tflite_ops.CompiledModel(INK)
    model.resize_input_tensor(0, (1, 32, 32, 3))
    stale = model.create_output_buffers(0)
    model.run_by_index(0, model.create_input_buffers(0), stale)
    large.resize_input_tensor(0, shape := (1, 256, 256, 3))
    if resized:
        model.resize_input_tensor(0, shape)
    with pytest.raises(ArgumentError, match="make new buffers after a resize"):
        model.run_by_index(0, large.create_input_buffers(0), stale)
    assert_same_as_the_interpreter(INK.read_bytes(), model, shape)


def test_a_run_by_name(litert):
    model = tflite_ops.CompiledModel(model_content=own_pair())
    [source], [target] = model.create_input_buffers(0), model.create_output_buffers(0)
    source.write(np.float32([1, 4, 2, 3]))
    model.run_by_name("serving_default", {"input_0": source}, {"output_0": target})
    assert target.read(4, np.float32).tolist() == [0, 4, 0, 0]


def test_a_scalar_input(litert):
    builder = ModelBuilder()
    x, offset = builder.input((1, 2, 2, 1)), builder.input(())
    model = tflite_ops.CompiledModel(model_content=builder.build(builder.add(x, offset)))
    assert run_compiled(model, np.float32([1, 4, 2, 3]), np.float32([10]))[0].ravel().tolist() == [
        11,
        14,
        12,
        13,
    ]


def cropping():
    """Its second signature has an open input that a constant reshape then reads."""
    builder = ModelBuilder()
    free, held = builder.input((1, None, None, 1)), builder.input((1, None, None, 1))
    shape = (1, int(np.prod(held.shape)))
    flat = builder.builtin("RESHAPE", [held, builder.constant(shape, "int32")], [Tensor(shape)])[0]
    model = read_model(builder.build(builder.relu(free), flat))
    model.main.signatures[0].key = "second"
    model.graphs.insert(0, read_model(own_pair()).main)
    return write_model(model)


def test_each_way_to_resize_is_checked(litert):
    model = tflite_ops.CompiledModel(model_content=cropping())
    signature = model.get_signature_index("second")
    names = model.get_signature_list()["second"]
    free, held = names["inputs"]
    shape = (1, 6, 10, 1)
    model.resize_input_tensor_by_name("second", free, shape)
    sources = [model.create_input_buffers(signature)[0]] * 2
    targets = model.create_output_buffers(signature)
    by_name = (
        dict(zip(names["inputs"], sources, strict=True)),
        dict(zip(names["outputs"], targets, strict=True)),
    )
    for resize in [
        lambda: model.resize_input_tensor(1, shape, signature),
        lambda: model.resize_input_tensor(1, shape, signature, strict=False),
        lambda: model.resize_input_tensor_by_name("second", held, shape),
        lambda: model.run_by_index(signature, sources, targets),
        lambda: model.run_by_name("second", *by_name),
    ]:
        with pytest.raises(ArgumentError, match=r"size is fixed at .*RESHAPE"):
            resize()


def test_a_file_without_signatures_is_checked(litert, shared):
    model = tflite_ops.CompiledModel(shared / "models" / "selfie_segmentation.tflite")
    with pytest.raises(ArgumentError, match="size is fixed at 256x256"):
        model.resize_input_tensor(0, (1, 480, 640, 3), strict=False)


@pytest.mark.parametrize("hardware", [["GPU"], ["GPU", "CPU"]])
def test_the_gpu_is_not_lost_in_silence(litert, capfd, hardware):
    environment = tflite_ops.CompiledModel(model_content=own_pair()).environment
    asked = litert.HardwareAccelerator(sum(litert.HardwareAccelerator[name] for name in hardware))
    with pytest.raises(RuntimeError):
        litert.CompiledModel.from_buffer(own_pair(), asked, environment)
    assert "tflite-ops has the GPU accelerator's place" in capfd.readouterr().err
    with pytest.raises(ArgumentError, match="the options ask for the GPU"):
        native.fail(native.library().tflite_ops_accelerator_check(None))


def test_other_environments_are_left_alone(litert):
    tflite_ops.CompiledModel(model_content=own_pair())
    builder = ModelBuilder()
    litert.CompiledModel.from_buffer(builder.build(builder.relu(builder.input((1, 2, 2, 1)))))
    assert native.library().tflite_ops_accelerator_check(None) != 0


class Header(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint16) for name in ("size", "major", "minor", "reserved"))


@pytest.mark.parametrize("content", [own_pair(), networks.enet(size=32)], ids=["own ops", "standard ops"])
def test_a_litert_that_refuses_our_version_is_an_error(litert, content):
    """With the standard ops it would go on, and run them in XNNPACK."""
    [path] = Path(native.accelerator_folder()).glob("libLiteRtGpuAccelerator.*")
    header = Header.in_dll(ctypes.CDLL(str(path)), "LiteRtAcceleratorImpl")
    header.major += 1
    try:
        with pytest.raises(tflite_ops.Error, match=r"did not use our accelerator.*ABI 1\.1"):
            tflite_ops.CompiledModel(model_content=content)
    finally:
        header.major -= 1


@pytest.mark.parametrize("header", [Header(400, 1, 0), Header(512, 2, 0)], ids=["LiteRT 2.2", "a later one"])
def test_an_unknown_runtime_is_refused_before_it_is_called(header):
    create_delegate_slot = 5
    create = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)
    slots = ctypes.cast(native.library().tflite_ops_accelerator(), ctypes.POINTER(create))
    assert slots[create_delegate_slot](
        ctypes.byref(header), None, None, None, ctypes.byref(ctypes.c_void_p())
    )
    with pytest.raises(ArgumentError, match=rf"this LiteRT has version {header.major}\.0, but .* ABI 1\.1"):
        native.fail(native.library().tflite_ops_accelerator_check(None))


def test_an_old_litert_is_refused(monkeypatch, has_compiled_model):
    if has_compiled_model:
        monkeypatch.setattr("ai_edge_litert.__version__", "2.2.0")
    with pytest.raises(tflite_ops.Error, match=r"needs ai-edge-litert 2\.3 or later"):
        tflite_ops.CompiledModel(model_content=own_pair())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ArgumentError, "either model_path or model_content"),
        ({"model_path": INK, "model_content": b"x"}, ArgumentError, "either model_path or model_content"),
        ({"model_path": INK, "num_threads": 0}, ArgumentError, "num_threads is 0"),
        ({"model_path": "missing.tflite"}, FileNotFoundError, "missing.tflite"),
        ({"model_content": b"not a model"}, ArgumentError, "not a .tflite model"),
        ({"model_content": INK.read_bytes()[:2000]}, ArgumentError, "cut short"),
    ],
)
def test_bad_arguments(litert, arguments, error, message):
    with pytest.raises(error, match=message):
        tflite_ops.CompiledModel(**arguments)


def test_a_closed_model_has_no_delegate(litert):
    with tflite_ops.CompiledModel(model_content=own_pair()) as model:
        pass
    with pytest.raises(ArgumentError, match="delegate is null"):
        groups(model)


def test_models_are_made_and_dropped_on_several_threads(litert):
    def work(peak):
        model = tflite_ops.CompiledModel(model_content=own_pair())
        return run_compiled(model, np.float32([0, 0, peak, 0]))[0].max(), len(groups(model)) > 0

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(16))) == [(peak, True) for peak in range(16)]
