import json
import pickle
import zipfile

import pytest
import torch
from converted import assert_outputs, run
from torch import nn
from torch.nn import functional as F
from torch_cases import outputs_of

import tflite_ops
from tflite_ops.cli import main
from tflite_ops.errors import ArgumentError, ConversionError
from tflite_ops.graph import read_model


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Dropout2d())
        self.pool = nn.MaxPool2d(2, ceil_mode=True, return_indices=True)
        self.gain = torch.tensor(3.0)

    def forward(self, image):
        with torch.no_grad():
            values, indices = self.pool(self.encoder(image))
        swapped = torch.cat(values.split(2, 1)[::-1], 1).clamp(max=float("inf")) * self.gain
        scores = F.max_unpool2d(swapped, indices, 2, output_size=image.shape[2:])
        return {"scores": scores.reshape(image.shape[0] * 2, -1), "indices": indices}


@pytest.fixture
def network():
    return Network().eval()


@pytest.fixture
def image():
    return torch.randn(2, 2, 5, 6)


@pytest.fixture
def saved(network, image, tmp_path):
    program = torch.export.export(network, (image,), dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    torch.export.save(program, tmp_path / "network.pt2")
    return tmp_path / "network.pt2"


def edit(path, suffix, change):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, change(content) if name.endswith(suffix) else content)


def test_the_cli_converts_a_file_at_its_exported_sizes(network, image, saved, tmp_path):
    assert not main(["convert", str(saved), "-o", str(tmp_path / "out.tflite")])
    model = (tmp_path / "out.tflite").read_bytes()
    assert_outputs(run(model, image), outputs_of(network, (image,)))
    [signature] = read_model(model).main.signatures
    assert (signature.inputs, signature.outputs) == ({"image": 0}, {"scores": 0, "indices": 1})


def test_examples_fix_an_open_size(network, saved):
    image = torch.randn(3, 2, 5, 6)
    assert_outputs(run(tflite_ops.convert(saved, (image,)), image), outputs_of(network, (image,)))


def test_examples_cannot_change_a_fixed_size(saved):
    with pytest.raises(ArgumentError, match=r"exported as \(None, 2, 5, 6\)"):
        tflite_ops.convert(saved, (torch.randn(2, 2, 5, 5),))


def test_an_exported_program_is_a_source(network, image):
    model = tflite_ops.convert(torch.export.export(network, (image,)))
    assert_outputs(run(model, image), outputs_of(network, (image,)))


def test_a_decomposed_program(network, image, saved):
    torch.export.save(torch.export.export(network, (image,)).run_decompositions(), saved)
    model = tflite_ops.convert(saved)
    assert_outputs(run(model, image), outputs_of(network, (image,)))


def test_a_file_exported_in_training_mode_is_refused(network, image, saved):
    torch.export.save(torch.export.export(network.train(), (image,)), saved)
    with pytest.raises(tflite_ops.Error, match=r"encoder.1.*eval mode"):
        tflite_ops.convert(saved)


def test_an_error_names_the_saved_layer(saved):
    module = nn.Sequential(nn.ReLU(), nn.Sequential(nn.AdaptiveMaxPool2d(3, return_indices=True)))
    torch.export.save(torch.export.export(module, (torch.rand(1, 1, 5, 5),)), saved)
    with pytest.raises(ConversionError, match=r"'1\.0'"):
        tflite_ops.convert(saved)


def test_neither_pickles_nor_expressions_are_evaluated(network, image, saved, tmp_path):
    mark = tmp_path / "ran"

    class Marker:
        def __reduce__(self):
            return mark.touch, ()

    edit(saved, "sample_inputs/model.pt", lambda _: pickle.dumps(Marker()))
    code = f"open({str(mark)!r}, 'w') and Symbol(".encode()
    edit(saved, "model.json", lambda text: text.replace(b"Symbol(", code))
    assert_outputs(run(tflite_ops.convert(saved), image), outputs_of(network, (image,)))
    assert not mark.exists()


def test_a_pickled_weight_is_refused(saved):
    def pickled(text):
        listed = json.loads(text)
        listed["config"]["encoder.0.bias"]["use_pickle"] = True
        return json.dumps(listed)

    edit(saved, "weights_config.json", pickled)
    with pytest.raises(ArgumentError, match=r"'encoder\.0\.bias' is stored as a pickle"):
        tflite_ops.convert(saved)


@pytest.mark.parametrize(
    "target", ["torch.load", "torch.ops.aten.from_file.default", "torch.ops.aten.cat.__call__"]
)
def test_only_tensor_ops_are_called(saved, target):
    edit(saved, "model.json", lambda text: text.replace(b"torch.ops.aten.cat.default", target.encode()))
    with pytest.raises(ConversionError, match=f"calls '{target}'"):
        tflite_ops.convert(saved)


@pytest.mark.parametrize("suffix", ["model.json", "weights_config.json", "weight_0", None])
def test_a_damaged_file_is_refused(saved, suffix):
    if suffix:
        edit(saved, suffix, lambda content: content[:8])
    else:
        saved.write_bytes(b"text")
    with pytest.raises(ArgumentError, match="damaged"):
        tflite_ops.convert(saved)
